#include "program/strips.h"

/* An input of an operation, in the list of those on one root. The latest comes first. */
typedef struct dnn_reading {
    int op, input;
    const struct dnn_reading *next;
} dnn_reading;

static bool is_state_or_varies(const dnn_program *program, const dnn_op *op)
{
    int end = op->family == &dnn_load_family ? program->input_count : program->model_output_count;
    return dnn_port_of(op)->varies || dnn_port_of(op)->index >= end - program->state_count;
}

static bool reads_every_input(const dnn_op *op, dnn_columns columns)
{
    for (int i = 0; i < op->input_count; i++) {
        dnn_columns read = op->inputs[i] ? dnn_op_columns_read(op, i, columns) : columns;
        if (read.begin >= read.end)
            return false;
    }
    return true;
}

static bool may_be_cut(const dnn_program *program, const dnn_op *op)
{
    return dnn_op_has_columns(op) && dnn_op_rows(op) > 1 && dnn_op_width(op) > 1 &&
           reads_every_input(op, (dnn_columns){0, dnn_op_width(op)}) &&
           !(dnn_op_is_port(op) && is_state_or_varies(program, op));
}

bool dnn_strip_map_start(dnn_strip_map *map, const dnn_program *program, dnn_heap *heap,
                         dnn_error *error)
{
    int roots = program->tensor_count;
    *map = (dnn_strip_map){
        .program = program,
        .readings = dnn_heap_alloc(heap, roots, sizeof(dnn_reading *), error),
        .first_writers = dnn_heap_alloc(heap, roots, sizeof(int), error),
        .may_be_cut = dnn_heap_alloc(heap, program->op_count, sizeof(bool), error),
        .columns = dnn_heap_alloc(heap, program->op_count, sizeof(dnn_columns), error),
        .pieces = dnn_heap_alloc(heap, roots, sizeof(dnn_piece), error),
    };
    if (!map->readings || !map->first_writers || !map->may_be_cut || !map->columns || !map->pieces)
        return false;
    for (int i = 0; i < roots; i++)
        map->first_writers[i] = program->op_count;
    for (int index = 0; index < program->op_count; index++) {
        const dnn_op *op = program->ops[index];
        map->may_be_cut[index] = may_be_cut(program, op);
        for (int i = 0; i < op->output_count; i++) {
            int *first = &map->first_writers[op->outputs[i]->root->index];
            *first = dnn_min(*first, index);
        }
        for (int i = 0; i < op->input_count; i++) {
            if (!dnn_tensor_is_in_arena(op->inputs[i]))
                continue;
            const dnn_reading **list = &map->readings[op->inputs[i]->root->index];
            *list = dnn_heap_copy(heap, &(dnn_reading){index, i, *list}, 1, sizeof **list, error);
            if (!*list)
                return false;
        }
    }
    return true;
}

/* The first from `at` on that reads some of `written`, or NULL. */
static const dnn_reading *next_reading(const dnn_strip_map *map, const dnn_reading *at,
                                       const dnn_tensor *written)
{
    while (at && !dnn_tensors_overlap(written, map->program->ops[at->op]->inputs[at->input]))
        at = at->next;
    return at;
}

static const dnn_reading *latest_reading(const dnn_strip_map *map, const dnn_tensor *written)
{
    return next_reading(map, map->readings[written->root->index], written);
}

bool dnn_is_read_from(const dnn_strip_map *map, int index, int end)
{
    const dnn_op *op = map->program->ops[index];
    const dnn_reading *latest = op->output_count > 0 ? latest_reading(map, op->outputs[0]) : NULL;
    return latest && latest->op >= end;
}

/* Whether it is some channels of all its root's pixels. */
static bool has_roots_pixels(const dnn_tensor *tensor)
{
    const dnn_tensor *root = tensor->root;
    return tensor->rows == root->rows && tensor->width == root->width &&
           tensor->pixel_stride == root->channels;
}

/* A strip must make all that it reads of a root, or none of it. Totals are complete only after the
 * last strip, so none may read them. */
static bool fits_in_strips(const dnn_strip_map *map, const dnn_op *op, int begin)
{
    for (int i = 0; i < op->input_count; i++) {
        if (!dnn_tensor_is_in_arena(op->inputs[i]))
            continue;
        int writer = map->first_writers[op->inputs[i]->root->index];
        if (writer >= begin &&
            (!has_roots_pixels(op->inputs[i]) || op->inputs[i]->root->width == 1))
            return false;
    }
    return op->output_count == 0 || op->family->accumulates ||
           (has_roots_pixels(op->outputs[0]) &&
            map->first_writers[op->outputs[0]->root->index] >= begin);
}

int dnn_strips_span(const dnn_strip_map *map, int begin, int end)
{
    if (begin < 0 || begin >= end || end > map->program->op_count)
        return 0;
    int span = INT32_MAX;
    for (int i = begin; i < end; i++) {
        if (!map->may_be_cut[i] || !fits_in_strips(map, map->program->ops[i], begin))
            return 0;
        span = dnn_min(span, dnn_op_width(map->program->ops[i]));
    }
    return span;
}

/* Where a strip begins, in the columns of the span. */
static int64_t boundary(const dnn_strips *strips, int span, int strip)
{
    if (strip == 0 || strip == strips->count)
        return strip == 0 ? 0 : span;
    int64_t both_edges = span - (int64_t)(strips->count - 2) * strips->width;
    return both_edges / 2 + (int64_t)(strip - 1) * strips->width;
}

dnn_columns dnn_strip_share(const dnn_strips *strips, int span, int strip, const dnn_op *op)
{
    int width = dnn_op_width(op);
    return (dnn_columns){(int)(boundary(strips, span, strip) * width / span),
                         (int)(boundary(strips, span, strip + 1) * width / span)};
}

static dnn_columns hull(dnn_columns a, dnn_columns b)
{
    return a.begin == a.end ? b : (dnn_columns){dnn_min(a.begin, b.begin), dnn_max(a.end, b.end)};
}

/* What the later operations of the strip read of `written`. */
static dnn_columns columns_wanted(const dnn_strip_map *map, const dnn_tensor *written, int end)
{
    dnn_columns wanted = {0};
    for (const dnn_reading *at = latest_reading(map, written); at;
         at = next_reading(map, at->next, written)) {
        const dnn_op *reader = map->program->ops[at->op];
        if (at->op < end)
            wanted = hull(wanted, dnn_op_columns_read(reader, at->input, map->columns[at->op]));
    }
    return wanted;
}

static dnn_columns widened_to_multiples(const dnn_op *op, dnn_columns columns)
{
    int multiple = dnn_max(op->kernel.strip_multiple, 1);
    multiple *= op->family->column_multiple ? op->family->column_multiple(op) : 1;
    return (dnn_columns){
        columns.begin / multiple * multiple,
        (int)dnn_clamp(dnn_divide_up(columns.end, multiple) * multiple, 0, dnn_op_width(op))};
}

static void add_to_piece(dnn_piece *piece, const dnn_tensor *written, dnn_columns columns)
{
    int first = written->row_offset;
    int end = first + written->channels;
    if (piece->channels > 0) {
        end = dnn_max(end, piece->first_channel + piece->channels);
        first = dnn_min(first, piece->first_channel);
    }
    *piece = (dnn_piece){hull(piece->columns, columns), first, end - first, piece->is_kept};
}

bool dnn_map_strip(dnn_strip_map *map, const dnn_strips *strips, int span, int strip)
{
    dnn_op *const *ops = map->program->ops;
    if (strips->count < 2 || strips->width < 1 ||
        (int64_t)(strips->count - 2) * strips->width > span - 2)
        return false;
    for (int i = strips->begin; i < strips->end; i++) {
        if (ops[i]->output_count > 0)
            map->pieces[ops[i]->outputs[0]->root->index] = (dnn_piece){0};
    }
    for (int i = strips->end - 1; i >= strips->begin; i--) {
        const dnn_op *op = ops[i];
        bool has_piece = op->output_count > 0 && !op->family->accumulates;
        bool is_kept = dnn_is_read_from(map, i, strips->end);
        dnn_columns columns = {0};
        if (has_piece)
            columns = columns_wanted(map, op->outputs[0], strips->end);
        if (is_kept || columns.begin == columns.end)
            columns = hull(columns, dnn_strip_share(strips, span, strip, op));
        map->columns[i] = columns = widened_to_multiples(op, columns);
        if (!reads_every_input(op, columns))
            return false;
        if (has_piece) {
            dnn_piece *piece = &map->pieces[op->outputs[0]->root->index];
            add_to_piece(piece, op->outputs[0], columns);
            piece->is_kept |= is_kept;
        }
    }
    return true;
}

uint64_t dnn_strip_macs(const dnn_strip_map *map, int index)
{
    enum { MOST_INPUTS = 8 };
    dnn_op part = *map->program->ops[index];
    if (!part.family->macs || part.input_count > MOST_INPUTS)
        return dnn_op_macs(&part);
    dnn_columns made = map->columns[index];
    dnn_columns read = dnn_op_columns_read(&part, 0, made);
    dnn_tensor image = *part.inputs[0];
    dnn_tensor result = *part.outputs[0];
    image.width = read.end - read.begin;
    result.width = made.end - made.begin;
    dnn_tensor *inputs[MOST_INPUTS] = {&image};
    for (int i = 1; i < part.input_count; i++)
        inputs[i] = part.inputs[i];
    part.inputs = inputs;
    part.outputs = (dnn_tensor *[]){&result};
    return dnn_op_macs(&part);
}
