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
    const dnn_access **writes;
    const dnn_access **reads; /* by root, latest first */
} searcher;

static bool put_first(const dnn_access **lists, int op, const dnn_tensor *tensor, dnn_heap *heap,
                      dnn_error *error)
{
    const dnn_access **list = &lists[tensor->root->index];
    *list = dnn_heap_copy(heap, &(dnn_access){op, tensor, *list}, 1, sizeof **list, error);
    return *list != NULL;
}

const dnn_access **dnn_list_writes(const dnn_program *program, dnn_heap *heap, dnn_error *error)
{
    const dnn_access **lists =
        dnn_heap_alloc(heap, program->tensor_count, sizeof(dnn_access *), error);
    for (int index = program->op_count - 1; lists && index >= 0; index--) {
        const dnn_op *op = program->ops[index];
        for (int i = 0; i < op->output_count; i++) {
            if (!put_first(lists, index, op->outputs[i], heap, error))
                return NULL;
        }
    }
    return lists;
}

static bool writes_any_of(const dnn_op *op, const dnn_tensor *read)
{
    for (int i = 0; i < op->output_count; i++) {
        if (dnn_tensors_overlap(op->outputs[i], read))
            return true;
    }
    return false;
}

static bool link_operation(searcher *self, int index, dnn_heap *heap, dnn_error *error)
{
    dnn_op *const *ops = self->program->ops;
    for (int i = 0; i < ops[index]->input_count; i++) {
        const dnn_tensor *input = ops[index]->inputs[i];
        if (!dnn_tensor_is_in_arena(input))
            continue;
        if (!put_first(self->reads, index, input, heap, error))
            return false;
        for (int back = 1; back < WINDOW && back <= index; back++) {
            if (writes_any_of(ops[index - back], input))
                self->needs[index] |= UINT64_C(1) << back;
        }
    }
    return true;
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
    const dnn_access *write = self->writes[root->index];
    while (write && write->op < at->base + WINDOW && !has_run(at, write->op))
        write = write->next;
    return write && has_run(at, write->op);
}

static bool is_dead(const searcher *self, const state *at, const dnn_tensor *root)
{
    const dnn_access *read = self->reads[root->index];
    while (read && read->op >= at->base && has_run(at, read->op))
        read = read->next;
    return !read || read->op < at->base;
}

/* Whether an earlier tensor of the list has the same root as tensor `index`. */
static bool repeats_root(dnn_tensor *const *tensors, int index)
{
    for (int i = 0; i < index; i++) {
        if (tensors[i] && tensors[i]->root == tensors[index]->root)
            return true;
    }
    return false;
}

static state advance(const searcher *self, const state *from, int index)
{
    const dnn_op *op = self->program->ops[index];
    state next = *from;
    next.op = index;
    for (next.done |= UINT64_C(1) << (index - from->base); next.done & 1; next.done >>= 1)
        next.base++;
    size_t added = 0;
    for (int i = 0; i < op->output_count; i++) {
        const dnn_tensor *root = op->outputs[i]->root;
        if (!is_allocated(self, from, root) && !repeats_root(op->outputs, i))
            added += dnn_tensor_bytes(root);
    }
    size_t freed = 0;
    size_t shared = 0;
    for (int i = 0; i < op->input_count; i++) {
        const dnn_tensor *input = op->inputs[i];
        if (!dnn_tensor_is_in_arena(input) || !is_dead(self, &next, input->root) ||
            repeats_root(op->inputs, i))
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
        .writes = dnn_list_writes(program, &heap, error),
        .reads = dnn_heap_alloc(&heap, program->tensor_count, sizeof(dnn_access *), error),
    };
    history(*trail)[BEAM_WIDTH] = dnn_heap_alloc(&heap, ops, sizeof *trail, error);
    bool ok = self.needs && self.writes && self.reads && trail;
    for (int i = 0; ok && i < program->op_count; i++)
        ok = link_operation(&self, i, &heap, error);
    if (ok)
        search(&self, begin, trail, order);
    dnn_heap_release(&heap);
    return ok;
}
