#include "run/dump.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/interrupts.h"
#include "base/map.h"
#include "graph/gains.h"
#include "graph/node.h"
#include "graph/operator.h"
#include "io/npy.h"

typedef struct dnn_dump_part {
    dnn_sink sink;
    const dnn_dump *dump;
    const dnn_port *port;
    const char *name;
    uint64_t offset, bytes; /* within a sample */
    dnn_gains gains;        /* of an equalised tensor */
} part;

dnn_shape dnn_port_stacked_shape(const dnn_port *port, int64_t count)
{
    dnn_shape shape = port->shape;
    if (shape.rank == 0 && count > 1)
        shape = (dnn_shape){1, {1}};
    shape.dims[0] *= count;
    return shape;
}

static bool spool_part(dnn_sink *sink, size_t first, size_t count, const void *elements,
                       dnn_error *error)
{
    const part *self = (const part *)sink;
    const dnn_dump *dump = self->dump;
    size_t size = dnn_type_size(self->port->type);
    uint64_t offset = (uint64_t)dump->sample_count * dump->sample_bytes + self->offset;
    return dnn_temporary_write(dump->spool.descriptor, offset + first * size, count * size,
                               elements, error);
}

/* Gives an equalised tensor the float model's units again. */
static bool spool_without_gains(dnn_sink *sink, size_t first, size_t count, const void *elements,
                                dnn_error *error)
{
    const part *self = (const part *)sink;
    const dnn_shape *shape = &self->port->shape;
    int axis = dnn_gains_axis(self->gains, self->port->has_moved_channels);
    size_t run = (size_t)dnn_shape_product(shape, axis + 1, shape->rank);
    float values[1024];
    for (size_t done = 0; done < count; done += DNN_COUNT(values)) {
        size_t length = dnn_min_size(DNN_COUNT(values), count - done);
        for (size_t i = done; i < done + length; i++) {
            double gain = self->gains.factors[(first + i) / run % (size_t)shape->dims[axis]];
            values[i - done] = (float)(((const float *)elements)[i] / gain);
        }
        if (!spool_part(sink, first + done, length, values, error))
            return false;
    }
    return true;
}

/* Returns whether the part has gains that stay in it, as they must in integers. */
static bool set_gains(part *self, const dnn_graph *graph, const dnn_gains *gains)
{
    const dnn_value *value = dnn_map_get(&graph->values, self->port->name);
    self->gains = value ? gains[value->index] : (dnn_gains){0};
    if (self->gains.factors && self->port->type == DNN_FLOAT32)
        self->sink.write = spool_without_gains;
    return self->gains.factors && self->port->type != DNN_FLOAT32;
}

static bool make_folder(const char *folder, dnn_error *error)
{
    struct stat status;
    if (stat(folder, &status) == 0 && !S_ISDIR(status.st_mode))
        return dnn_fail(error, "%s: is not a folder", folder);
    if ((mkdir(folder, 0777) != 0 && errno != EEXIST) || access(folder, W_OK | X_OK) != 0)
        return dnn_fail(error, "%s: cannot write: %s", folder, strerror(errno));
    return true;
}

bool dnn_dump_start(dnn_dump *dump, dnn_engine *engine, const char *folder, dnn_error *error)
{
    const dnn_program *program = &engine->program;
    *dump = (dnn_dump){folder, .part_count = program->output_count - program->model_output_count};
    dump->parts = dnn_heap_alloc(&dump->heap, dump->part_count, sizeof *dump->parts, error);
    const dnn_gains *gains = dnn_metadata_gains(engine->graph, &dump->heap, error);
    if (!dump->parts || !gains || !make_folder(folder, error))
        return false;
    if (dnn_dump_has_index(folder) && !dnn_dump_read_index(folder, &dump->heap, &dump->old, error))
        return false;
    bool keeps_gains = false;
    for (int i = 0; i < dump->part_count; i++) {
        const dnn_port *port = program->outputs[program->model_output_count + i];
        uint64_t bytes = (uint64_t)dnn_shape_count(&port->shape) * dnn_type_size(port->type);
        const char *name = dnn_name_in_dump(engine->graph, port->name);
        dump->parts[i] = (part){{.write = spool_part}, dump, port, name, dump->sample_bytes, bytes};
        keeps_gains |= set_gains(&dump->parts[i], engine->graph, gains);
        dump->sample_bytes += bytes;
        engine->outputs[port->index] = (dnn_output_binding){&dump->parts[i].sink, 0};
    }
    if (keeps_gains)
        dnn_note(error,
                 "the model is equalised, so each channel of these integers has a gain: they match "
                 "a board's, but to compare with the float model, dump without `raw`");
    dump->spool = (dnn_source){.descriptor = dnn_temporary_file(error), .size = UINT64_MAX};
    dump->spool.owns_descriptor = dump->spool.descriptor >= 0;
    return dump->spool.owns_descriptor;
}

void dnn_dump_release(dnn_dump *dump)
{
    if (dump->spool.owns_descriptor)
        close(dump->spool.descriptor);
    dnn_heap_release(&dump->heap);
    *dump = (dnn_dump){0};
}

static bool stage_layer(dnn_dump *dump, const part *layer, const char *file, dnn_output **staged,
                        dnn_error *error)
{
    const char *path = dnn_heap_printf(&dump->heap, error, "%s/%s", dump->folder, file);
    dnn_output *output = *staged = path ? dnn_output_open(path, error) : NULL;
    dnn_shape shape = dnn_port_stacked_shape(layer->port, dump->sample_count);
    bool ok = output && dnn_npy_write_header(output, layer->port->type, &shape, error);
    for (int64_t sample = 0; ok && sample < dump->sample_count; sample++)
        ok = dnn_output_copy(output, &dump->spool,
                             (uint64_t)sample * dump->sample_bytes + layer->offset, layer->bytes,
                             error);
    return ok && dnn_output_stage(output, error);
}

/* `files` gets each layer's and then the index's, and `written` their names. */
static bool stage_files(dnn_dump *dump, dnn_output **files, dnn_map *written, dnn_error *error)
{
    dnn_heap *heap = &dump->heap;
    dnn_dump_index index = {dnn_heap_alloc(heap, dump->part_count, sizeof *index.layers, error),
                            dump->part_count};
    if (!index.layers)
        return false;
    for (int i = 0; i < index.count; i++) {
        const dnn_port *port = dump->parts[i].port;
        const char *name = dump->parts[i].name;
        const char *file = dnn_dump_file_name(heap, i, index.count, name, error);
        index.layers[i] = (dnn_dump_layer){name, file, port->has_moved_channels, 0, 0};
        if (port->type != DNN_FLOAT32) {
            index.layers[i].scale = port->meaning.scale;
            index.layers[i].zero_point = port->meaning.zero_point;
        }
        if (!file || !dnn_map_put(written, heap, file, &index.layers[i], error) ||
            !stage_layer(dump, &dump->parts[i], file, &files[i], error))
            return false;
    }
    files[index.count] = dnn_dump_write_index(dump->folder, &index, error);
    return files[index.count] != NULL;
}

/* Only files that the old index lists are ours to remove. */
static bool remove_stale(const dnn_dump *dump, const dnn_map *written, dnn_error *error)
{
    for (int i = 0; i < dump->old.count; i++) {
        const char *file = dump->old.layers[i].file;
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", dump->folder, file);
        if (!dnn_map_get(written, file) && unlink(path) != 0 && errno != ENOENT)
            return dnn_fail(error, "%s: cannot remove: %s", path, strerror(errno));
    }
    return true;
}

bool dnn_dump_finish(dnn_dump *dump, dnn_error *error)
{
    int count = dump->part_count + 1;
    dnn_output **files = dnn_heap_alloc(&dump->heap, count, sizeof *files, error);
    if (!files)
        return false;
    dnn_map written = {0};
    sigset_t interrupts = dnn_interrupts_hold();
    bool ok = stage_files(dump, files, &written, error);
    ok = dnn_outputs_commit(files, count, ok, error) && remove_stale(dump, &written, error);
    dnn_interrupts_restore(&interrupts);
    return ok;
}
