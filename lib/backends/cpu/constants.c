#include "backends/cpu/constants.h"

enum {
    MOST_LOADED_BYTES = 32 << 10, /* a constant this small is not worth a read for each step */
    WINDOW_BYTES = 256 << 10,     /* stays in the second-level cache from reading to use */
};

static bool is_constant(const dnn_op *op, int input)
{
    return op->inputs[input] && op->inputs[input]->root->storage == DNN_CONSTANT &&
           !dnn_op_packs(op, input);
}

static bool is_streamed(const dnn_cpu_constants *self, const dnn_op *op, int input)
{
    return self->streams && is_constant(op, input) &&
           dnn_tensor_bytes(op->inputs[input]->root) > MOST_LOADED_BYTES;
}

static size_t part_bytes(const dnn_tensor *tensor, dnn_rows rows)
{
    return dnn_round_up((size_t)(rows.end - rows.begin) * dnn_row_bytes(tensor->root),
                        DNN_CACHE_LINE);
}

static size_t window_bytes(const dnn_cpu_constants *self, const dnn_op *op, dnn_rows rows)
{
    size_t bytes = 0;
    for (int i = 0; i < op->input_count; i++) {
        if (is_streamed(self, op, i))
            bytes += part_bytes(op->inputs[i], dnn_op_rows_read(op, i, rows));
    }
    return bytes;
}

/* As many of the rows as fit the window, or as need no more than the first alone. */
static dnn_rows first_rows(const dnn_cpu_constants *self, const dnn_cpu_op *prepared, dnn_rows rows)
{
    dnn_rows taken = {rows.begin, dnn_min(rows.begin + prepared->row_multiple, rows.end)};
    size_t room = dnn_max_size(window_bytes(self, prepared->op, taken), WINDOW_BYTES);
    while (taken.end < rows.end) {
        dnn_rows twice = {rows.begin, dnn_min(2 * taken.end - rows.begin, rows.end)};
        if (window_bytes(self, prepared->op, twice) > room)
            break;
        taken = twice;
    }
    return taken;
}

/* At the start of a cache line, as rows in the arena are. */
static uint8_t *load_aligned(dnn_heap *heap, const dnn_tensor *root, dnn_error *error)
{
    uint8_t *block = dnn_heap_alloc(heap, dnn_tensor_bytes(root) + DNN_CACHE_LINE, 1, error);
    if (!block)
        return NULL;
    block += dnn_round_up((uintptr_t)block, DNN_CACHE_LINE) - (uintptr_t)block;
    bool ok = dnn_data_read(root->constant, 0, root->constant->count, root->type, block, error);
    return ok ? block : NULL;
}

static bool make_view(dnn_cpu_constants *self, dnn_cpu_op *prepared, int input, dnn_error *error)
{
    const dnn_tensor *tensor = prepared->op->inputs[input];
    const dnn_tensor *root = tensor->root;
    uint8_t **elements = &self->loaded[root->index];
    if (is_streamed(self, prepared->op, input))
        elements = &self->window;
    else if (!*elements)
        *elements = load_aligned(self->heap, root, error);
    size_t *offsets = dnn_heap_alloc(self->heap, tensor->rows, sizeof *offsets, error);
    if (!*elements || !offsets)
        return false;
    for (int row = 0; row < tensor->rows; row++)
        offsets[row] = (size_t)(tensor->root_row + row) * dnn_row_bytes(root);
    size_t size = dnn_type_size(tensor->type);
    prepared->views[input] =
        (dnn_view){*elements + tensor->row_offset * size, offsets, tensor->pixel_stride * size};
    return true;
}

static size_t largest_window(const dnn_cpu_constants *self, dnn_cpu_op *ops, const dnn_plan *plan)
{
    size_t most = 0;
    for (const dnn_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        dnn_cpu_op *prepared = &ops[step->op];
        for (int i = 0; i < prepared->op->input_count; i++)
            prepared->streams_constants |= is_streamed(self, prepared->op, i);
        for (dnn_rows rest = step->rows; prepared->streams_constants && rest.begin < rest.end;) {
            dnn_rows rows = first_rows(self, prepared, rest);
            most = dnn_max_size(most, window_bytes(self, prepared->op, rows));
            rest.begin = rows.end;
        }
    }
    return most;
}

bool dnn_place_constants(dnn_cpu_constants *constants, dnn_cpu_op *ops, const dnn_plan *plan,
                         dnn_error *error)
{
    const dnn_program *program = constants->program;
    constants->loaded =
        dnn_heap_alloc(constants->heap, program->tensor_count, sizeof(uint8_t *), error);
    constants->window =
        dnn_heap_alloc(constants->heap, largest_window(constants, ops, plan), 1, error);
    if (!constants->loaded || !constants->window)
        return false;
    for (dnn_cpu_op *at = ops; at < ops + program->op_count; at++) {
        for (int i = 0; i < at->op->input_count; i++) {
            if (is_constant(at->op, i) && !make_view(constants, at, i, error))
                return dnn_fail_at(error, "layer '%s'", at->op->name);
        }
    }
    return true;
}

bool dnn_measure_constants(const dnn_cpu_constants *constants, dnn_cpu_op *ops,
                           const dnn_plan *plan, size_t *bytes, dnn_error *error)
{
    const dnn_program *program = constants->program;
    bool *is_loaded = dnn_heap_alloc(constants->heap, program->tensor_count, sizeof(bool), error);
    *bytes = largest_window(constants, ops, plan);
    for (const dnn_cpu_op *at = ops; is_loaded && at < ops + program->op_count; at++) {
        for (int i = 0; i < at->op->input_count; i++) {
            if (!is_constant(at->op, i) || is_streamed(constants, at->op, i))
                continue;
            const dnn_tensor *root = at->op->inputs[i]->root;
            *bytes += is_loaded[root->index] ? 0 : dnn_tensor_bytes(root);
            is_loaded[root->index] = true;
        }
    }
    return is_loaded != NULL;
}

bool dnn_stream_constants(const dnn_cpu_constants *constants, const dnn_cpu_op *prepared,
                          dnn_rows *rows, dnn_error *error)
{
    const dnn_op *op = prepared->op;
    *rows = first_rows(constants, prepared, *rows);
    size_t used = 0;
    for (int i = 0; i < op->input_count; i++) {
        if (!is_streamed(constants, op, i))
            continue;
        const dnn_tensor *tensor = op->inputs[i];
        const dnn_tensor *root = tensor->root;
        dnn_rows read = dnn_op_rows_read(op, i, *rows);
        size_t length = (size_t)root->width * (size_t)root->channels;
        if (!dnn_data_read(root->constant, (tensor->root_row + read.begin) * length,
                           (read.end - read.begin) * length, root->type, constants->window + used,
                           error))
            return dnn_fail_at(error, "layer '%s'", op->name);
        size_t *offsets = (size_t *)prepared->views[i].row_offsets; /* make_view's own */
        for (int row = read.begin; row < read.end; row++)
            offsets[row] = used + (row - read.begin) * dnn_row_bytes(root);
        used += part_bytes(tensor, read);
    }
    return true;
}
