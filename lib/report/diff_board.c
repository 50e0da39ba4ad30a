/* The buffers of a PipeCNN board against the layers of a dump. */
#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "io/board.h"
#include "io/dump.h"
#include "report/diff.h"

typedef struct board_pairing {
    dnn_comparison *comparison;
    const dnn_diff_options *options;
    const char *dump_folder;
    dnn_dump_index dump;
    dnn_board_index board;
    const char **paths; /* of each layer's buffer; NULL where there is none */
    dnn_heap heap;
    dnn_error *error;
} board_pairing;

/* By its number from 1, as the host prints it, or else by its name. -1 if there is none. */
static int find_layer(const dnn_board_index *board, const char *word)
{
    int64_t number;
    if (dnn_text_to_integer(word, &number) && number >= 1 && number <= board->count)
        return (int)number - 1;
    for (int i = 0; i < board->count; i++) {
        if (strcmp(board->layers[i].name, word) == 0)
            return i;
    }
    return -1;
}

static bool add_file(board_pairing *self, const char *folder, const char *file)
{
    const char *dot = strrchr(file, '.');
    int length = (int)(dot ? (size_t)(dot - file) : strlen(file));
    const char *stem = dnn_heap_printf(&self->heap, self->error, "%.*s", length, file);
    const char *path = dnn_heap_printf(&self->heap, self->error, "%s/%s", folder, file);
    if (!stem || !path)
        return false;
    int layer = find_layer(&self->board, stem);
    if (layer < 0)
        return dnn_fail(self->error, "%s: is named after no layer of %s, which has layers 1 to %d",
                        path, self->options->pipecnn, self->board.count);
    if (self->paths[layer])
        return dnn_fail(self->error, "%s: two files are for layer %d", folder, layer + 1);
    self->paths[layer] = path;
    return true;
}

static bool add_folder(board_pairing *self, const char *folder)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return dnn_fail(self->error, "%s: %s", folder, strerror(errno));
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(entries));)
        ok = entry->d_name[0] == '.' || add_file(self, folder, entry->d_name);
    closedir(entries);
    return ok;
}

static bool find_buffers(board_pairing *self, const char *path)
{
    const char *name = self->options->layer;
    int count = self->board.count;
    int chosen = name ? find_layer(&self->board, name) : count - 1;
    if (chosen < 0)
        return dnn_fail(self->error, "%s: has no layer '%s'; its layers are 1 to %d",
                        self->options->pipecnn, name, count);
    self->paths = dnn_heap_alloc(&self->heap, count, sizeof *self->paths, self->error);
    if (!self->paths)
        return false;
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        self->paths[chosen] = path;
    else if (!add_folder(self, path))
        return false;
    for (int i = 0; name && i < count; i++)
        self->paths[i] = i == chosen ? self->paths[i] : NULL;
    return true;
}

static bool compare_item(board_pairing *self, int number, const dnn_item *item,
                         const dnn_dump_layer *dumped)
{
    const dnn_board_layer *layer = &self->board.layers[number];
    size_t count = dnn_board_count(layer);
    if (item->data->count != count)
        return dnn_fail(self->error,
                        "%s: has the shape %s, but layer %d of %s has %zu elements: dump one "
                        "sample of the model that was exported",
                        item->name, dnn_shape_format(&item->shape).text, number + 1,
                        self->options->pipecnn, count);
    dnn_board_map map;
    if (!dnn_board_read_map(self->paths[number], layer, self->options->vec_size, &self->heap, &map,
                            self->error))
        return false;
    dnn_compared reference = {
        .file = item->name,
        .layer = layer->name,
        .shape = item->shape,
        .data = item->data,
        .is_nhwc = dumped->has_moved_channels,
        .scale = dumped->scale,
        .zero_point = dumped->zero_point,
    };
    dnn_layout layout = dnn_layout_plain(&item->shape);
    if (reference.is_nhwc && item->shape.rank == 4)
        layout = dnn_layout_transposed(&layout, (dnn_order){{0, 3, 1, 2}});
    dnn_memory_data levels = dnn_data_borrow(DNN_INT8, count, map.levels);
    dnn_compared array = {
        .file = self->paths[number],
        .shape = layout.shape,
        .data = &levels.data,
        .scale = ldexp(1, -layer->frac_bits),
        .flaw = map.flaw,
    };
    return dnn_compare(self->comparison, &array, &reference, self->error);
}

static const dnn_dump_layer *find_dumped(const board_pairing *self, const char *tensor)
{
    for (int i = 0; i < self->dump.count; i++) {
        if (strcmp(self->dump.layers[i].name, tensor) == 0)
            return &self->dump.layers[i];
    }
    return NULL;
}

static bool compare_layer(board_pairing *self, int number)
{
    const dnn_board_layer *layer = &self->board.layers[number];
    if (!layer->tensor) {
        dnn_note(self->error, "%s: is left out, since no tensor of the model is in its order",
                 self->paths[number]);
        return true;
    }
    const dnn_dump_layer *dumped = find_dumped(self, layer->tensor);
    if (!dumped)
        return dnn_fail(self->error, "%s: has no layer '%s': dump the model that was exported",
                        self->dump_folder, layer->tensor);
    const char *path =
        dnn_heap_printf(&self->heap, self->error, "%s/%s", self->dump_folder, dumped->file);
    dnn_inputs *inputs =
        path ? dnn_inputs_create(&path, 1, self->comparison->other_format, self->error) : NULL;
    dnn_item *item = NULL;
    bool ok = inputs && dnn_inputs_next(inputs, &item, self->error) &&
              (item || dnn_fail(self->error, "%s: holds no array", path)) &&
              compare_item(self, number, item, dumped);
    dnn_item_free(item);
    dnn_inputs_close(inputs);
    return ok;
}

bool dnn_compare_board(dnn_comparison *comparison, const char *path, const char *dump,
                       dnn_error *error)
{
    const dnn_diff_options *options = comparison->options;
    if (options->type || options->fractional_bits || options->layout || options->reference_layout)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "`pipecnn` says what the buffers hold: leave out `type`, `frac_bits`, "
                           "`layout` and `reference_layout`");
    if (!dnn_dump_has_index(dump))
        return dnn_fail(error,
                        "%s: is no dump, which `pipecnn` needs: make one by running the model with "
                        "`raw` and `dump`",
                        dump);
    board_pairing self = {
        .comparison = comparison, .options = options, .dump_folder = dump, .error = error};
    bool ok = dnn_board_read_index(options->pipecnn, &self.heap, &self.board, error) &&
              dnn_dump_read_index(dump, &self.heap, &self.dump, error) && find_buffers(&self, path);
    for (int i = 0; ok && i < self.board.count; i++)
        ok = !self.paths[i] || compare_layer(&self, i);
    if (ok && !comparison->table.rows && !comparison->table.failed)
        ok = dnn_fail(error, "%s: has no buffer to compare", path);
    dnn_heap_release(&self.heap);
    return ok;
}
