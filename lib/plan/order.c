/* A beam search over the sets of operations that can have run. It is exact while no more sets of
 * one size exist than the beam is wide, as in residual and Inception blocks. */
#include "plan/order.h"

#include "plan/lifetime.h"

/* An operation moves forward by less than WINDOW places. */
enum { WINDOW = 64, BEAM_WIDTH = 32, MAX_CHOICES = 8 };

typedef struct state {
    int base;      /* the first operation that has not run */
    uint64_t done; /* bit i: operation base + i has */
    size_t live, peak;
    double strain; /* the sum of the steps' squared peaks, which also tells lesser peaks apart */
    int parent, op;
} state;

typedef struct history {
    int parent, op;
} history;

typedef struct searcher {
    const dnn_program *program;
    int end;
    uint64_t *needs; /* by operation; bit i: it reads what the operation i places before writes */
    /* The readers of each root, latest first: heads by tensor, links by operation and input. */
    int *last_read, *previous_read;
    dnn_writers writers;
} searcher;

bool dnn_tensors_overlap(const dnn_tensor *written, const dnn_tensor *read)
{
    if (!written || !read || written->root != read->root ||
        written->root_row >= read->root_row + read->rows ||
        read->root_row >= written->root_row + written->rows)
        return false;
    return written->pixel_stride != read->pixel_stride ||
           (written->row_offset < read->row_offset + read->channels &&
            read->row_offset < written->row_offset + written->channels);
}

bool dnn_list_writers(const dnn_program *program, dnn_heap *heap, dnn_writers *writers,
                      dnn_error *error)
{
    writers->first = dnn_heap_alloc(heap, program->tensor_count, sizeof(int), error);
    writers->next = dnn_heap_alloc(heap, program->op_count, sizeof(int), error);
    if (!writers->first || !writers->next)
        return false;
    for (int i = 0; i < program->tensor_count; i++)
        writers->first[i] = -1;
    for (int op = program->op_count - 1; op >= 0; op--) {
        const dnn_tensor *output = program->ops[op]->output;
        if (output) {
            writers->next[op] = writers->first[output->root->index];
            writers->first[output->root->index] = op;
        }
    }
    return true;
}

static void link_operations(searcher *self)
{
    const dnn_program *program = self->program;
    for (int i = 0; i < program->tensor_count; i++)
        self->last_read[i] = -1;
    for (int i = 0; i < program->op_count * DNN_MAX_OP_INPUTS; i++) {
        int op = i / DNN_MAX_OP_INPUTS;
        const dnn_tensor *input = program->ops[op]->inputs[i % DNN_MAX_OP_INPUTS];
        if (!dnn_tensor_is_in_arena(input))
            continue;
        self->previous_read[i] = self->last_read[input->root->index];
        self->last_read[input->root->index] = i;
        for (int back = 1; back < WINDOW && back <= op; back++) {
            if (dnn_tensors_overlap(program->ops[op - back]->output, input))
                self->needs[op] |= UINT64_C(1) << back;
        }
    }
}

static bool has_run(const state *at, int op)
{
    return op < at->base || (op - at->base < WINDOW && at->done >> (op - at->base) & 1);
}

static bool can_run(const searcher *self, const state *at, int op)
{
    for (uint64_t needs = self->needs[op]; needs; needs &= needs - 1) {
        if (!has_run(at, op - __builtin_ctzll(needs)))
            return false;
    }
    return !has_run(at, op);
}

static bool is_allocated(const searcher *self, const state *at, const dnn_tensor *root)
{
    int op = self->writers.first[root->index];
    while (op >= 0 && op < at->base + WINDOW && !has_run(at, op))
        op = self->writers.next[op];
    return op >= 0 && has_run(at, op);
}

static bool is_dead(const searcher *self, const state *at, const dnn_tensor *root)
{
    for (int i = self->last_read[root->index]; i >= at->base * DNN_MAX_OP_INPUTS;
         i = self->previous_read[i]) {
        if (!has_run(at, i / DNN_MAX_OP_INPUTS))
            return false;
    }
    return true;
}

static state advance(const searcher *self, const state *from, int index)
{
    const dnn_op *op = self->program->ops[index];
    state next = *from;
    next.op = index;
    for (next.done |= UINT64_C(1) << (index - from->base); next.done & 1; next.done >>= 1)
        next.base++;
    size_t added = op->output && !is_allocated(self, from, op->output->root)
                       ? dnn_tensor_bytes(op->output->root)
                       : 0;
    size_t freed = 0;
    size_t shared = 0;
    for (int i = 0; i < DNN_MAX_OP_INPUTS; i++) {
        const dnn_tensor *input = op->inputs[i];
        if (!dnn_tensor_is_in_arena(input) || !is_dead(self, &next, input->root) ||
            (i > 0 && op->inputs[0] && op->inputs[0]->root == input->root))
            continue;
        freed += dnn_tensor_bytes(input->root);
        if (dnn_can_run_in_place(op, i))
            shared = dnn_min_size(added, dnn_tensor_bytes(input->root));
    }
    size_t peak = from->live + added - shared;
    next.live = from->live + added - freed;
    next.peak = dnn_max_size(next.peak, peak);
    next.strain += (double)peak * (double)peak;
    return next;
}

static bool is_better(const state *a, const state *b)
{
    return a->peak != b->peak ? a->peak < b->peak : a->strain < b->strain;
}

/* Keeps the beam sorted, with one way to each set; of equals, the one that came first. */
static void offer(state *beam, int *count, const state *next)
{
    int place = 0;
    while (place < *count && (beam[place].base != next->base || beam[place].done != next->done))
        place++;
    if (place == *count && *count < BEAM_WIDTH)
        ++*count;
    else if (!is_better(next, &beam[place = dnn_min(place, BEAM_WIDTH - 1)]))
        return;
    for (; place > 0 && is_better(next, &beam[place - 1]); place--)
        beam[place] = beam[place - 1];
    beam[place] = *next;
}

static int extend(const searcher *self, const state *beam, int count, state *longer)
{
    int longer_count = 0;
    for (int i = 0; i < count; i++) {
        int end = dnn_min(self->end, beam[i].base + WINDOW);
        for (int op = beam[i].base, choices = 0; op < end && choices < MAX_CHOICES; op++) {
            if (!can_run(self, &beam[i], op))
                continue;
            state next = advance(self, &beam[i], op);
            next.parent = i;
            offer(longer, &longer_count, &next);
            choices++;
        }
    }
    return longer_count;
}

static void search(const searcher *self, int begin, history (*trail)[BEAM_WIDTH], int *order)
{
    state plain = {0};
    for (int op = 0; op < begin; op++)
        plain = advance(self, &plain, op);
    state beams[2][BEAM_WIDTH];
    beams[begin % 2][0] = plain;
    for (int place = begin, count = 1; place < self->end; place++) {
        state *longer = beams[(place + 1) % 2];
        count = extend(self, beams[place % 2], count, longer);
        for (int i = 0; i < count; i++)
            trail[place][i] = (history){longer[i].parent, longer[i].op};
        plain = advance(self, &plain, place);
    }
    if (!is_better(&beams[self->end % 2][0], &plain))
        return;
    for (int place = self->end - 1, i = 0; place >= begin; i = trail[place--][i].parent)
        order[place] = trail[place][i].op;
}

bool dnn_order_by_search(const dnn_program *program, int begin, int end, int *order,
                         dnn_error *error)
{
    dnn_heap heap = {0};
    size_t ops = (size_t)program->op_count;
    searcher self = {
        .program = program,
        .end = end,
        .needs = dnn_heap_alloc(&heap, ops, sizeof(uint64_t), error),
        .last_read = dnn_heap_alloc(&heap, program->tensor_count, sizeof(int), error),
        .previous_read = dnn_heap_alloc(&heap, ops * DNN_MAX_OP_INPUTS, sizeof(int), error),
    };
    history(*trail)[BEAM_WIDTH] = dnn_heap_alloc(&heap, ops, sizeof *trail, error);
    bool ok = self.needs && self.last_read && self.previous_read && trail &&
              dnn_list_writers(program, &heap, &self.writers, error);
    if (ok) {
        link_operations(&self);
        search(&self, begin, trail, order);
    }
    dnn_heap_release(&heap);
    return ok;
}
