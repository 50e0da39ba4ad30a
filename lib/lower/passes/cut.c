/* Cuts runs of operations into strips of columns. Each strip has its own copy of every operation,
 * and its own narrow piece of every tensor that it makes. After the last strip, the pieces that are
 * still needed are copied side by side into the tensor that they came from. */
#include "lower/lower.h"
#include "lower/passes/passes.h"
#include "ops/move.h"
#include "program/strips.h"

typedef struct cutter {
    dnn_lowering lowering; /* appends to the new program */
    dnn_program uncut;
    dnn_strip_map map;
    const dnn_strips *strips;
    int span;
    dnn_tensor **pieces; /* by uncut root: those of the current strip */
    dnn_tensor **totals; /* by uncut operation that accumulates: a pixel for each strip */
    dnn_op **joins;      /* the operations that follow the last strip */
    int join_count;
} cutter;

static dnn_tensor *column_view(cutter *self, dnn_tensor *parent, dnn_columns columns,
                               int first_channel, int channels)
{
    if (columns.end - columns.begin == parent->width && channels == parent->channels)
        return parent;
    dnn_tensor *view = dnn_channel_view(&self->lowering, parent, first_channel, channels);
    if (view) {
        view->parent_column = columns.begin;
        view->width = columns.end - columns.begin;
    }
    return view;
}

/* Some columns of an uncut tensor, in the current strip's piece if that has them. */
static dnn_tensor *strip_view(cutter *self, dnn_tensor *tensor, dnn_columns columns)
{
    dnn_tensor *held = self->pieces[tensor->root->index];
    if (!held)
        return column_view(self, tensor, columns, 0, tensor->channels);
    const dnn_piece *piece = &self->map.pieces[tensor->root->index];
    columns.begin -= piece->columns.begin;
    columns.end -= piece->columns.begin;
    return column_view(self, held, columns, tensor->row_offset - piece->first_channel,
                       tensor->channels);
}

static bool add_join(cutter *self, dnn_op *op)
{
    dnn_op **joins = dnn_heap_extend(&self->lowering.work, self->joins, self->join_count,
                                     sizeof(dnn_op *), self->lowering.error);
    if (!joins)
        return false;
    joins[self->join_count++] = op;
    self->joins = joins;
    return true;
}

static bool join_share(cutter *self, const dnn_op *op, int strip)
{
    dnn_tensor *whole = op->outputs[0];
    dnn_columns share = dnn_strip_share(self->strips, self->span, strip, op);
    self->lowering.layer = op->name;
    dnn_op *copy = dnn_new_op(&self->lowering, &dnn_copy_family);
    if (!copy)
        return false;
    copy->inputs[0] = strip_view(self, whole, share);
    copy->outputs[0] = column_view(self, whole, share, 0, whole->channels);
    return copy->inputs[0] && copy->outputs[0] && add_join(self, copy);
}

/* The strips' totals become the pixels of one row, which is then accumulated in turn. */
static dnn_tensor *make_totals(cutter *self, const dnn_op *op)
{
    dnn_lowering *lowering = &self->lowering;
    dnn_tensor *totals = dnn_new_tensor_like(lowering, op->outputs[0], op->outputs[0]->type);
    dnn_op *last = dnn_op_copy(&lowering->program->heap, op, lowering->error);
    if (!totals || !last)
        return NULL;
    totals->width = self->strips->count;
    last->inputs[0] = totals;
    last->formats[0].zero_point = 0;
    return add_join(self, last) ? totals : NULL;
}

static dnn_tensor *make_output(cutter *self, int index, int strip)
{
    const dnn_op *op = self->uncut.ops[index];
    dnn_tensor *whole = op->outputs[0];
    if (op->family->accumulates) {
        dnn_tensor *totals = strip == 0 ? make_totals(self, op) : self->totals[index];
        self->totals[index] = totals;
        dnn_columns pixel = {strip, strip + 1};
        return totals ? column_view(self, totals, pixel, 0, totals->channels) : NULL;
    }
    dnn_tensor **held = &self->pieces[whole->root->index];
    if (!*held) {
        const dnn_piece *piece = &self->map.pieces[whole->root->index];
        *held = dnn_new_tensor_like(&self->lowering, whole->root, whole->type);
        if (!*held)
            return NULL;
        (*held)->width = piece->columns.end - piece->columns.begin;
        (*held)->channels = piece->channels;
        (*held)->must_stay_root = true;
    }
    if (dnn_is_read_from(&self->map, index, self->strips->end) && !join_share(self, op, strip))
        return NULL;
    return strip_view(self, whole, self->map.columns[index]);
}

static bool append_part(cutter *self, int index, int strip)
{
    dnn_heap *heap = &self->lowering.program->heap;
    dnn_error *error = self->lowering.error;
    const dnn_op *op = self->uncut.ops[index];
    dnn_columns columns = self->map.columns[index];
    dnn_op *part = dnn_op_copy(heap, op, error);
    if (!part)
        return false;
    part->whole = op;
    part->strip = strip;
    part->first_column = columns.begin;
    if (op->family->narrow) {
        part->parameters =
            dnn_heap_copy(heap, op->parameters, 1, op->family->parameter_bytes, error);
        if (!part->parameters || !op->family->narrow(part, columns, heap, error))
            return false;
    }
    for (int i = 0; i < op->input_count; i++) {
        if (!op->inputs[i])
            continue;
        part->inputs[i] = strip_view(self, op->inputs[i], dnn_op_columns_read(op, i, columns));
        if (!part->inputs[i])
            return false;
    }
    if (op->output_count > 0 && !(part->outputs[0] = make_output(self, index, strip)))
        return false;
    return dnn_append_op(&self->lowering, part);
}

static bool append_strip(cutter *self, int strip)
{
    const dnn_strips *strips = self->strips;
    dnn_map_strip(&self->map, strips, self->span, strip);
    for (int i = strips->begin; i < strips->end; i++) {
        if (!append_part(self, i, strip))
            return false;
    }
    for (int i = strips->begin; i < strips->end; i++) {
        if (self->uncut.ops[i]->output_count > 0)
            self->pieces[self->uncut.ops[i]->outputs[0]->root->index] = NULL;
    }
    return true;
}

static bool append_all(cutter *self, dnn_op **ops, int begin, int end)
{
    for (int i = begin; i < end; i++) {
        if (!dnn_append_op(&self->lowering, ops[i]))
            return false;
    }
    return true;
}

/* Those of a stored plan may be meant for other operations. */
static bool can_cut(cutter *self, bool streams_rows)
{
    const dnn_strips *strips = self->strips;
    self->span = dnn_strips_span(&self->map, strips->begin, strips->end);
    bool can = self->span > 0 && strips->count >= 2 && strips->count <= DNN_MOST_STRIPS;
    for (int i = strips->begin; can && i < strips->end; i++)
        can = streams_rows || !dnn_op_is_port(self->uncut.ops[i]);
    for (int strip = 0; can && strip < strips->count; strip++)
        can = dnn_map_strip(&self->map, strips, self->span, strip);
    return can;
}

static bool append_cut(cutter *self, const dnn_variant *wanted, bool streams_rows)
{
    dnn_variant *made = &self->lowering.program->variant;
    int done = 0;
    for (int i = 0; i < wanted->cut_count; i++) {
        const dnn_strips *strips = self->strips = &wanted->cuts[i];
        if (strips->begin < done || !can_cut(self, streams_rows))
            continue;
        self->join_count = 0;
        bool ok = append_all(self, self->uncut.ops, done, strips->begin);
        for (int strip = 0; ok && strip < strips->count; strip++)
            ok = append_strip(self, strip);
        if (!ok || !append_all(self, self->joins, 0, self->join_count))
            return false;
        done = strips->end;
        made->cuts[made->cut_count++] = *strips;
    }
    return append_all(self, self->uncut.ops, done, self->uncut.op_count);
}

/* Gives the list of tensors the spare room that appending to it counts on. */
static bool reopen(dnn_program *program, dnn_error *error)
{
    dnn_tensor **tensors = dnn_heap_alloc(&program->heap, 2 * (size_t)program->tensor_count,
                                          sizeof(dnn_tensor *), error);
    for (int i = 0; tensors && i < program->tensor_count; i++)
        tensors[i] = program->tensors[i];
    program->tensors = tensors;
    program->ops = NULL;
    program->op_count = program->slot_count = 0;
    return tensors != NULL;
}

bool dnn_cut_strips(dnn_program *program, const dnn_lower_options *options, dnn_error *error)
{
    cutter self = {.lowering = {.program = program, .error = error}, .uncut = *program};
    dnn_heap *work = &self.lowering.work;
    self.pieces = dnn_heap_alloc(work, program->tensor_count, sizeof(dnn_tensor *), error);
    self.totals = dnn_heap_alloc(work, program->op_count, sizeof(dnn_tensor *), error);
    bool ok = self.pieces && self.totals &&
              dnn_strip_map_start(&self.map, &self.uncut, work, error) && reopen(program, error) &&
              append_cut(&self, &options->variant, options->plan.stream_rows) &&
              dnn_program_finish(program, error);
    dnn_heap_release(work);
    return ok;
}
