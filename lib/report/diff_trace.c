/* The layers that a board has sent, against those of a dump. */
#include <string.h>

#include "base/map.h"
#include "io/trace.h"
#include "report/diff.h"

typedef struct trace_pairing {
    dnn_comparison *comparison;
    const char *path, *dump_folder;
    dnn_trace trace;
    dnn_heap heap;
    dnn_error *error;
} trace_pairing;

static bool compare_item(const trace_pairing *self, const dnn_traced_layer *traced,
                         const dnn_item *item, const dnn_dump_layer *dumped)
{
    dnn_memory_data elements =
        dnn_data_borrow(traced->type, (size_t)dnn_shape_count(&traced->shape), traced->bytes);
    dnn_compared array = {
        .file = self->path,
        .shape = traced->shape,
        .data = &elements.data,
        .is_nhwc = traced->layer.has_moved_channels,
        .scale = traced->layer.scale,
        .zero_point = traced->layer.zero_point,
        .cycles = self->trace.has_cycles ? &traced->cycles : NULL,
    };
    dnn_compared reference = {
        .file = item->name,
        .layer = dumped->name,
        .shape = item->shape,
        .data = item->data,
        .is_nhwc = dumped->has_moved_channels,
        .scale = dumped->scale,
        .zero_point = dumped->zero_point,
    };
    return dnn_compare(self->comparison, &array, &reference, self->error);
}

static bool compare_layer(trace_pairing *self, const dnn_traced_layer *traced,
                          const dnn_dump_layer *dumped)
{
    const char *path =
        dnn_heap_printf(&self->heap, self->error, "%s/%s", self->dump_folder, dumped->file);
    dnn_inputs *inputs =
        path ? dnn_inputs_create(&path, 1, self->comparison->other_format, self->error) : NULL;
    dnn_item *item = NULL;
    bool ok = inputs && dnn_inputs_next(inputs, &item, self->error) &&
              (item || dnn_fail(self->error, "%s: holds no array", path)) &&
              compare_item(self, traced, item, dumped);
    dnn_item_free(item);
    dnn_inputs_close(inputs);
    return ok;
}

static bool compare_layers(trace_pairing *self, const dnn_dump_index *dump)
{
    const char *only = self->comparison->options->layer;
    dnn_map traced = {0};
    for (int i = 0; i < self->trace.count; i++) {
        dnn_traced_layer *layer = &self->trace.layers[i];
        if (!dnn_map_put(&traced, &self->heap, layer->layer.name, layer, self->error))
            return false;
    }
    int paired = 0;
    for (const dnn_dump_layer *dumped = dump->layers; dumped < dump->layers + dump->count;
         dumped++) {
        const dnn_traced_layer *layer = dnn_map_get(&traced, dumped->name);
        if (!layer || (only && strcmp(only, dumped->name) != 0))
            continue;
        if (!compare_layer(self, layer, dumped))
            return false;
        paired++;
    }
    if (paired == 0 && only)
        return dnn_fail(self->error, "%s and %s do not both have layer '%s'", self->path,
                        self->dump_folder, only);
    if (paired == 0)
        return dnn_fail(self->error, "%s: has no layer of %s: dump the model that was emitted",
                        self->path, self->dump_folder);
    if (!only && paired < self->trace.count)
        dnn_note(self->error, "compared %d of the %d layers in %s; %s lacks the others", paired,
                 self->trace.count, self->path, self->dump_folder);
    return true;
}

bool dnn_compare_trace(dnn_comparison *comparison, const char *path, const char *dump,
                       dnn_error *error)
{
    const dnn_diff_options *options = comparison->options;
    if (options->type || options->fractional_bits || options->layout || options->reference_layout ||
        options->pipecnn)
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "a trace says what it holds: leave out `type`, `frac_bits`, `layout`, "
                           "`reference_layout` and `pipecnn`");
    if (!dnn_dump_has_index(dump))
        return dnn_fail(error,
                        "%s: is no dump, which `trace` needs: make one by running the model with "
                        "`raw` and `dump`",
                        dump);
    trace_pairing self = {
        .comparison = comparison, .path = path, .dump_folder = dump, .error = error};
    dnn_dump_index index;
    bool ok = dnn_trace_read(path, &self.heap, &self.trace, error) &&
              dnn_dump_read_index(dump, &self.heap, &index, error) && compare_layers(&self, &index);
    dnn_heap_release(&self.heap);
    return ok;
}
