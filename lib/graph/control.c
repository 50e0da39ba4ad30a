/* Inference on demand, so that a branch which is not taken need not fit the shapes. */
#include "graph/control.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "graph/operator.h"

/* No list of inputs fits these, so dnn_node_infer refuses them. */
const dnn_operator dnn_branch_operator = {.name = "If", .min_inputs = 1};
const dnn_operator dnn_loop_operator = {.name = "Loop", .min_inputs = 1};
const dnn_operator dnn_step_operator = {.name = "Loop", .min_inputs = 1};

typedef struct loop {
    dnn_node step;   /* its outputs are what the next step gets */
    dnn_node **body; /* the nodes that depend on those, each after its producers */
    int body_count;
    dnn_value **results; /* of all steps so far, less those that are carried */
    int step_count, result_count;
} loop;

typedef struct progress {
    bool is_settled;
    const dnn_node *culprit; /* the node that keeps it from being inferred, if any */
    const dnn_error *cause;  /* of a culprit */
    int ready_inputs;
    loop *loop;
    int search;           /* the last search for a body that reached it */
    const dnn_node *copy; /* in the step that is being built, if that search kept it */
} progress;

typedef struct unroller {
    dnn_builder builder;
    dnn_heap work;
    progress *progress; /* by node index */
    int known_nodes;
    int steps, searches;
} unroller;

bool dnn_node_is_control(const dnn_node *node)
{
    const dnn_operator *op = node->op;
    return op == &dnn_branch_operator || op == &dnn_loop_operator || op == &dnn_step_operator;
}

bool dnn_graph_has_control(const dnn_graph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        if (dnn_node_is_control(graph->nodes[i]))
            return true;
    }
    return false;
}

bool dnn_expect_fixed_inputs(const dnn_graph *graph, dnn_error *error)
{
    for (int i = 0; i < graph->input_count; i++) {
        const dnn_value *input = graph->inputs[i];
        if (dnn_shape_is_open(&input->shape))
            return dnn_fail_as(error, DNN_ERROR_OPEN_SHAPE,
                               "needs the shape of input '%s', which is %s", input->name,
                               dnn_shape_format(&input->shape).text);
    }
    return true;
}

bool dnn_build_truth(dnn_builder *builder, const dnn_value *constant)
{
    uint8_t truth = 0;
    if (builder->failed)
        return false;
    if (constant->constant->count != 1)
        dnn_build_fail(builder, "the condition '%s' has %zu values", constant->name,
                       constant->constant->count);
    else
        dnn_build_check(builder,
                        dnn_data_read(constant->constant, 0, 1, DNN_BOOL, &truth, builder->error));
    return truth != 0;
}

bool dnn_build_count_step(dnn_builder *builder, int *steps)
{
    if (++*steps > DNN_MAX_LOOP_STEPS)
        dnn_build_fail(builder, "the model's loops have more than %d steps, which is the limit",
                       DNN_MAX_LOOP_STEPS);
    return !builder->failed;
}

dnn_node *dnn_build_choice(dnn_builder *builder, const char *name, dnn_value *condition,
                           dnn_value *if_true, dnn_value *if_false)
{
    if (!builder->failed && dnn_shape_count(&condition->shape) != 1)
        dnn_build_fail(builder, "the condition '%s' has the shape %s", condition->name,
                       dnn_shape_format(&condition->shape).text);
    if (!builder->failed && condition->shape.rank > 0)
        condition = dnn_build_reshape(builder, dnn_build_name(builder, name, "condition"),
                                      condition, (dnn_shape){0});
    dnn_node *choice = dnn_build_node(builder, "Where", name, condition);
    dnn_build_input(builder, choice, if_true);
    dnn_build_input(builder, choice, if_false);
    return builder->failed ? NULL : choice;
}

static void *extend(unroller *self, void *items, int count, size_t size)
{
    void *longer = self->builder.failed
                       ? NULL
                       : dnn_heap_extend(&self->work, items, count, size, self->builder.error);
    return dnn_build_check(&self->builder, longer != NULL) ? longer : NULL;
}

static void *allocate(unroller *self, int count, size_t size)
{
    void *items =
        self->builder.failed ? NULL : dnn_heap_alloc(&self->work, count, size, self->builder.error);
    return dnn_build_check(&self->builder, items != NULL) ? items : NULL;
}

static void push_node(unroller *self, dnn_node ***list, int *count, dnn_node *node)
{
    dnn_node **longer = extend(self, *list, *count, sizeof(dnn_node *));
    if (longer) {
        longer[(*count)++] = node;
        *list = longer;
    }
}

/* Numbers the nodes that have been built since the last call. */
static bool adopt_new_nodes(unroller *self)
{
    const dnn_graph *graph = self->builder.graph;
    for (; self->known_nodes < graph->node_count; self->known_nodes++) {
        progress *longer = extend(self, self->progress, self->known_nodes, sizeof *longer);
        if (!longer)
            return false;
        self->progress = longer;
        longer[self->known_nodes] = (progress){0};
        graph->nodes[self->known_nodes]->index = self->known_nodes;
    }
    return !self->builder.failed;
}

static progress *progress_of(const unroller *self, const dnn_node *node)
{
    return &self->progress[node->index];
}

/* The first producer of these values that is not settled; NULL if there is none. */
static dnn_node *awaited(const unroller *self, dnn_value *const *values, int count)
{
    for (int i = 0; i < count; i++) {
        dnn_node *producer = values[i] ? values[i]->producer : NULL;
        if (producer && !progress_of(self, producer)->is_settled)
            return producer;
    }
    return NULL;
}

static const dnn_node *culprit_of(const unroller *self, dnn_value *const *values, int count)
{
    for (int i = 0; i < count; i++) {
        const dnn_node *producer = values[i] ? values[i]->producer : NULL;
        if (producer && progress_of(self, producer)->culprit)
            return progress_of(self, producer)->culprit;
    }
    return NULL;
}

/* Returns NULL, as the node awaits nothing more. */
static dnn_node *settle(unroller *self, const dnn_node *node, const dnn_node *culprit)
{
    progress_of(self, node)->is_settled = true;
    progress_of(self, node)->culprit = culprit;
    return NULL;
}

static dnn_node *fail(unroller *self, const dnn_node *node, dnn_error *cause)
{
    if (cause->code == DNN_ERROR_OUT_OF_MEMORY)
        dnn_build_check(&self->builder, dnn_fail_like(self->builder.error, cause));
    dnn_node_failed(node, cause);
    dnn_error *kept = allocate(self, 1, sizeof *kept);
    if (kept)
        *kept = *cause;
    progress_of(self, node)->cause = kept;
    return settle(self, node, node);
}

static dnn_node *refuse(unroller *self, dnn_node *node, const char *kind)
{
    dnn_error cause = {0};
    dnn_error_set_as(&cause, DNN_ERROR_UNSUPPORTED, "%s is not supported", kind);
    fail(self, node, &cause);
    node->op = NULL;
    node->kind = kind;
    return NULL;
}

static dnn_node *advance_plain(unroller *self, dnn_node *node)
{
    for (int *ready = &progress_of(self, node)->ready_inputs; *ready < node->input_count;
         ++*ready) {
        dnn_node *producer = awaited(self, &node->inputs[*ready], 1);
        if (producer)
            return producer;
    }
    const dnn_node *culprit = culprit_of(self, node->inputs, node->input_count);
    dnn_error cause = {0};
    if (node->op == &dnn_step_operator)
        dnn_error_set(&cause, "the model cannot be cut inside a loop");
    else if (culprit || dnn_node_infer(self->builder.graph, node, &cause))
        return settle(self, node, culprit);
    return fail(self, node, &cause);
}

static void pass_on(unroller *self, dnn_value *value, dnn_value *output)
{
    dnn_builder *builder = &self->builder;
    dnn_build_output(builder, dnn_build_node(builder, "Identity", output->name, value), output);
}

/* Whether the branch with this culprit has only what is supported, and NaN can stand for it. */
static bool is_void(const unroller *self, const dnn_node *culprit, dnn_value *const *other_branch,
                    int count)
{
    dnn_error ignored = {0};
    if (!dnn_node_check_signature(culprit, &ignored) || culprit_of(self, other_branch, count))
        return false;
    for (int i = 0; i < count; i++) {
        if (other_branch[i]->type != DNN_FLOAT32)
            return false;
    }
    return true;
}

static bool have_same_forms(dnn_value *const *a, dnn_value *const *b, int count)
{
    for (int i = 0; i < count; i++) {
        if (a[i]->type != b[i]->type || !dnn_shape_equal(&a[i]->shape, &b[i]->shape))
            return false;
    }
    return true;
}

/* Both branches run. A model may have one for each size of its input, of which only one fits. */
static dnn_node *select_branch(unroller *self, dnn_node *node)
{
    dnn_builder *builder = &self->builder;
    int count = node->output_count;
    dnn_value **branches[] = {node->inputs + 1, node->inputs + 1 + count};
    const dnn_node *culprits[] = {culprit_of(self, branches[0], count),
                                  culprit_of(self, branches[1], count)};
    for (int side = 0; side < 2; side++) {
        if (culprits[side] && !is_void(self, culprits[side], branches[!side], count))
            return settle(self, node, culprits[side]);
        if (culprits[side])
            dnn_note(builder->error,
                     "layer '%s' gives NaN whenever '%s' is %s, as that branch cannot run on "
                     "these shapes: %s",
                     node->name, node->inputs[0]->name, side == 0 ? "true" : "false",
                     progress_of(self, culprits[side])->cause->message);
    }
    if (!culprits[0] && !culprits[1] && !have_same_forms(branches[0], branches[1], count))
        return refuse(self, node, "If on data with branches of different shapes");
    for (int i = 0; i < count; i++) {
        const char *name = node->outputs[i]->name;
        dnn_value *options[2];
        for (int side = 0; side < 2; side++)
            options[side] =
                culprits[side]
                    ? dnn_build_scalar(builder, dnn_build_name(builder, name, "nan"), NAN)
                    : branches[side][i];
        dnn_node *choice = dnn_build_choice(builder, name, node->inputs[0], options[0], options[1]);
        dnn_build_output(builder, choice, node->outputs[i]);
    }
    return settle(self, node, NULL);
}

static dnn_node *advance_branch(unroller *self, dnn_node *node)
{
    dnn_node *producer = awaited(self, node->inputs, 1);
    if (producer)
        return producer;
    if (culprit_of(self, node->inputs, 1))
        return settle(self, node, culprit_of(self, node->inputs, 1));
    if (node->inputs[0]->constant) {
        int first = dnn_build_truth(&self->builder, node->inputs[0]) ? 1 : 1 + node->output_count;
        for (int i = 0; i < node->output_count; i++)
            pass_on(self, node->inputs[first + i], node->outputs[i]);
        return settle(self, node, NULL);
    }
    dnn_error cause = {0};
    if (!dnn_expect_fixed_inputs(self->builder.graph, &cause))
        return fail(self, node, &cause);
    producer = awaited(self, node->inputs, node->input_count);
    return producer ? producer : select_branch(self, node);
}

static int carried_count(const dnn_node *node)
{
    return node->inputs[DNN_LOOP_STEP]->producer->output_count - DNN_STEP_CARRIED;
}

static int by_index(const void *a, const void *b)
{
    return (*(dnn_node *const *)a)->index - (*(dnn_node *const *)b)->index;
}

/* What is settled depends on no step, so the search ends there. */
static void reach(unroller *self, dnn_value *const *values, int count, loop *state)
{
    for (int i = 0; i < count; i++) {
        dnn_node *producer = awaited(self, &values[i], 1);
        if (producer && progress_of(self, producer)->search != self->searches) {
            progress_of(self, producer)->search = self->searches;
            push_node(self, &state->body, &state->body_count, producer);
        }
    }
}

static bool is_marked(const unroller *self, const dnn_value *value)
{
    return value && value->producer && progress_of(self, value->producer)->search == self->searches;
}

static void find_body(unroller *self, const dnn_node *node, loop *state)
{
    self->searches++;
    reach(self, node->inputs + DNN_LOOP_STEP, node->input_count - DNN_LOOP_STEP, state);
    for (int i = 0; i < state->body_count; i++)
        reach(self, state->body[i]->inputs, state->body[i]->input_count, state);
    if (self->builder.failed || !state->body)
        return;
    qsort(state->body, state->body_count, sizeof(dnn_node *), by_index);
    progress_of(self, node->inputs[DNN_LOOP_STEP]->producer)->search = ++self->searches;
    int kept = 0;
    for (int i = 0; i < state->body_count; i++) {
        dnn_node *candidate = state->body[i];
        bool varies = false;
        for (int j = 0; j < candidate->input_count; j++)
            varies = varies || is_marked(self, candidate->inputs[j]);
        if (varies) {
            progress_of(self, candidate)->search = self->searches;
            state->body[kept++] = candidate;
        }
    }
    state->body_count = kept;
}

/* What a value of the body is in the step that is being built. */
static dnn_value *in_step(const unroller *self, dnn_value *value)
{
    if (!is_marked(self, value))
        return value;
    int output = 0;
    while (value->producer->outputs[output] != value)
        output++;
    return progress_of(self, value->producer)->copy->outputs[output];
}

static void mark_copy(unroller *self, const dnn_node *original, const dnn_node *copy)
{
    progress_of(self, original)->search = self->searches;
    progress_of(self, original)->copy = copy;
}

static void copy_node(unroller *self, const dnn_node *original, const char *suffix)
{
    dnn_builder *builder = &self->builder;
    dnn_node *copy = dnn_build_node(builder, original->kind,
                                    dnn_build_name(builder, original->name, suffix), NULL);
    if (!copy)
        return;
    copy->op = original->op;
    for (int i = 0; i < original->input_count; i++)
        dnn_build_input(builder, copy, in_step(self, original->inputs[i]));
    for (int i = 0; i < original->output_count; i++) {
        const char *name = dnn_build_name(builder, original->outputs[i]->name, suffix);
        dnn_build_output(builder, copy, dnn_build_value(builder, name));
    }
    for (int i = 0; i < original->attribute_count; i++)
        dnn_build_attribute(builder, copy, original->attributes[i]);
    mark_copy(self, original, copy);
}

static void build_step(unroller *self, const dnn_node *node, loop *state)
{
    dnn_builder *builder = &self->builder;
    if (!dnn_build_count_step(builder, &self->steps))
        return;
    if (state->step_count == 0)
        find_body(self, node, state);
    char suffix[32];
    snprintf(suffix, sizeof suffix, "step%d", state->step_count);
    dnn_value **given = state->step.outputs;
    given[DNN_STEP_NUMBER] =
        dnn_build_array(builder, dnn_build_name(builder, node->name, suffix), DNN_INT64,
                        (dnn_shape){0}, &(int64_t){state->step_count++});
    self->searches++;
    mark_copy(self, node->inputs[DNN_LOOP_STEP]->producer, &state->step);
    for (int i = 0; i < state->body_count && !builder->failed; i++)
        copy_node(self, state->body[i], suffix);
    dnn_value **next = allocate(self, state->step.output_count, sizeof(dnn_value *));
    if (!next)
        return;
    dnn_value *goes_on = in_step(self, node->inputs[DNN_LOOP_GOES_ON]);
    next[DNN_STEP_CONDITION] = goes_on ? goes_on : given[DNN_STEP_CONDITION];
    int carried = carried_count(node);
    dnn_value *const *results = node->inputs + DNN_LOOP_CARRIED + carried;
    for (int i = 0; i < carried; i++)
        next[DNN_STEP_CARRIED + i] = in_step(self, results[i]);
    for (int i = carried; i < node->output_count; i++) {
        state->results = extend(self, state->results, state->result_count, sizeof(dnn_value *));
        if (state->results)
            state->results[state->result_count++] = in_step(self, results[i]);
    }
    state->step.outputs = next;
}

static int64_t item_of(const dnn_node *node, const char *name, int index)
{
    const dnn_attribute *list = dnn_node_attribute(node, name);
    return list ? list->ints[index] : 0;
}

static void stack_results(unroller *self, const dnn_node *node, const loop *state, int index)
{
    dnn_builder *builder = &self->builder;
    int stacks = node->output_count - carried_count(node);
    dnn_value *output = node->outputs[carried_count(node) + index];
    int64_t axis = item_of(node, "axes", index);
    dnn_value *axes =
        dnn_build_int64s(builder, dnn_build_name(builder, output->name, "axis"), &axis, 1);
    dnn_value **parts = allocate(self, state->step_count, sizeof(dnn_value *));
    for (int i = 0; parts && i < state->step_count; i++) {
        const char *name = dnn_build_name(builder, output->name, "part");
        dnn_node *widen =
            dnn_build_node(builder, "Unsqueeze", name, state->results[i * stacks + index]);
        dnn_build_input(builder, widen, axes);
        int place = item_of(node, "reversed", index) ? state->step_count - 1 - i : i;
        parts[place] = dnn_build_value(builder, name);
        dnn_build_output(builder, widen, parts[place]);
    }
    dnn_node *join = dnn_build_node(builder, "Concat", output->name, NULL);
    for (int i = 0; parts && i < state->step_count; i++)
        dnn_build_input(builder, join, parts[i]);
    dnn_build_int(builder, join, "axis", axis);
    dnn_build_output(builder, join, output);
}

static dnn_node *finish_loop(unroller *self, dnn_node *node, const loop *state)
{
    int carried = carried_count(node);
    if (state->step_count == 0 && node->output_count > carried)
        return refuse(self, node, "Loop that stacks the results of no steps");
    for (int i = 0; i < carried; i++)
        pass_on(self, state->step.outputs[DNN_STEP_CARRIED + i], node->outputs[i]);
    for (int i = carried; i < node->output_count; i++)
        stack_results(self, node, state, i - carried);
    return settle(self, node, NULL);
}

static loop *start_loop(unroller *self, const dnn_node *node)
{
    dnn_builder *builder = &self->builder;
    int count = DNN_STEP_CARRIED + carried_count(node);
    loop *state = allocate(self, 1, sizeof *state);
    dnn_value **given = allocate(self, count, sizeof(dnn_value *));
    if (!state || !given)
        return NULL;
    state->step = (dnn_node){.outputs = given, .output_count = count};
    given[DNN_STEP_CONDITION] = node->inputs[DNN_LOOP_STARTS];
    if (!given[DNN_STEP_CONDITION])
        given[DNN_STEP_CONDITION] =
            dnn_build_array(builder, dnn_build_name(builder, node->name, "true"), DNN_BOOL,
                            (dnn_shape){0}, &(uint8_t){1});
    for (int i = DNN_STEP_CARRIED; i < count; i++)
        given[i] = node->inputs[DNN_LOOP_CARRIED + i - DNN_STEP_CARRIED];
    return builder->failed ? NULL : state;
}

static bool is_at_limit(unroller *self, const dnn_value *limit, int steps)
{
    dnn_builder *builder = &self->builder;
    int64_t most = INT64_MAX;
    if (limit && limit->constant->count != 1)
        dnn_build_fail(builder, "its count '%s' is no single number", limit->name);
    else if (limit)
        dnn_build_check(builder,
                        dnn_data_read(limit->constant, 0, 1, DNN_INT64, &most, builder->error));
    return steps >= most;
}

/* Builds one step at most, and returns the node itself to be called again. */
static dnn_node *advance_loop(unroller *self, dnn_node *node)
{
    if (!progress_of(self, node)->loop)
        progress_of(self, node)->loop = start_loop(self, node);
    loop *state = progress_of(self, node)->loop;
    if (!state)
        return NULL;
    /* Until the next step is numbered, its place holds the limit, which must be known too. */
    dnn_value **given = state->step.outputs;
    const dnn_value *limit = given[DNN_STEP_NUMBER] = node->inputs[DNN_LOOP_LIMIT];
    dnn_node *producer = awaited(self, given, state->step.output_count);
    if (producer)
        return producer;
    const dnn_node *culprit = culprit_of(self, given, state->step.output_count);
    if (culprit)
        return settle(self, node, culprit);
    if ((limit && !limit->constant) || !given[DNN_STEP_CONDITION]->constant) {
        dnn_error cause = {0};
        return dnn_expect_fixed_inputs(self->builder.graph, &cause)
                   ? refuse(self, node, "Loop whose length depends on the data")
                   : fail(self, node, &cause);
    }
    if (is_at_limit(self, limit, state->step_count) ||
        !dnn_build_truth(&self->builder, given[DNN_STEP_CONDITION]))
        return finish_loop(self, node, state);
    build_step(self, node, state);
    return node;
}

/* Returns the node that has to be settled first, or NULL once this one is. */
static dnn_node *advance(unroller *self, dnn_node *node)
{
    if (node->op == &dnn_branch_operator)
        return advance_branch(self, node);
    return node->op == &dnn_loop_operator ? advance_loop(self, node) : advance_plain(self, node);
}

/* Without recursion, since graphs can be deep. */
static bool settle_outputs(unroller *self)
{
    dnn_builder *builder = &self->builder;
    const dnn_graph *graph = builder->graph;
    dnn_node **stack =
        dnn_alloc(DNN_MAX_NODES, sizeof(dnn_node *), builder->error); /* mostly untouched */
    int depth = 0;
    while (dnn_build_check(builder, stack != NULL) && stack && adopt_new_nodes(self)) {
        if (depth == 0)
            stack[depth++] = awaited(self, graph->outputs, graph->output_count);
        dnn_node *node = stack[depth - 1];
        if (!node)
            break;
        dnn_node *first = advance(self, node);
        if (builder->failed)
            dnn_node_failed(node, builder->error);
        else if (!first)
            depth--;
        else if (first != node)
            stack[depth++] = first;
    }
    free(stack);
    return !builder->failed;
}

bool dnn_graph_unroll(dnn_graph *graph, dnn_error *error)
{
    unroller self = {.builder = {.graph = graph, .error = error}};
    bool ok = settle_outputs(&self);
    const dnn_node *culprit = ok ? culprit_of(&self, graph->outputs, graph->output_count) : NULL;
    const dnn_error *cause = culprit ? progress_of(&self, culprit)->cause : NULL;
    dnn_error untidy = {0};
    if (!dnn_graph_tidy(graph, &untidy))
        ok = ok && dnn_fail_like(error, &untidy);
    else if (cause)
        ok = dnn_fail_like(error, cause);
    dnn_heap_release(&self.work);
    return ok;
}
