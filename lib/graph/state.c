/* The metadata is an object with, under the name of each input, "output" and "start". */
#include "graph/state.h"

#include <string.h>

#include "base/guess.h"
#include "graph/metadata.h"

static bool store_pair(dnn_graph *graph, const char *output, const char *input, double start,
                       dnn_error *error)
{
    json_t *pairs = dnn_metadata_load(graph, DNN_KEY_STATE, error);
    if (!pairs)
        return false;
    if (json_object_set_new(pairs, input, json_pack("{sssf}", "output", output, "start", start)) !=
        0) {
        json_decref(pairs);
        pairs = NULL;
    }
    return dnn_metadata_store(graph, DNN_KEY_STATE, pairs, error);
}

void dnn_build_state(dnn_builder *builder, dnn_value *before, dnn_value *after, double start)
{
    if (!builder->failed && !before->is_input)
        dnn_build_mark_input(builder, before);
    dnn_build_mark_output(builder, after);
    if (!builder->failed)
        dnn_build_check(
            builder, store_pair(builder->graph, after->name, before->name, start, builder->error));
}

/* `what` says which the `ports` are. */
static bool expect_port(dnn_value *const *ports, int count, const char *name, const char *what,
                        dnn_error *error)
{
    dnn_guess guess = {.typed = name};
    for (int i = 0; i < count; i++) {
        if (strcmp(ports[i]->name, name) == 0)
            return true;
        dnn_guess_offer(&guess, ports[i]->name);
    }
    dnn_error_set_as(error, DNN_ERROR_OPTIONS,
                     "`state` takes an output and then an input, and '%s' is no %s", name, what);
    return dnn_fail_with_guess(error, &guess);
}

bool dnn_pair_state(dnn_graph *graph, const char *output, const char *input, dnn_error *error)
{
    return expect_port(graph->outputs, graph->output_count, output, "output", error) &&
           expect_port(graph->inputs, graph->input_count, input, "input", error) &&
           store_pair(graph, output, input, 0, error);
}

/* NULL if the value is no state's input, or the graph lacks that output. */
static dnn_value *output_for(const dnn_graph *graph, const json_t *pairs, const dnn_value *input)
{
    const char *name =
        json_string_value(json_object_get(json_object_get(pairs, input->name), "output"));
    return name && input->is_input ? dnn_map_get(&graph->values, name) : NULL;
}

typedef struct search {
    bool *is_seen; /* by value index */
    dnn_value **stack;
    int depth;
} search;

static void visit(search *self, dnn_value *value)
{
    if (value && !self->is_seen[value->index]) {
        self->is_seen[value->index] = true;
        self->stack[self->depth++] = value;
    }
}

/* A state's output is not written, so one that is asked for is handed back through a copy. */
static dnn_value *copy_for_state(dnn_graph *graph, const json_t *pairs, const dnn_value *before,
                                 dnn_value *after, dnn_error *error)
{
    dnn_builder builder = {.graph = graph, .error = error};
    const char *name = dnn_build_name(&builder, after->name, "state");
    dnn_node *node = dnn_build_node(&builder, "Identity", name, after);
    dnn_value *copy = dnn_build_value(&builder, name);
    dnn_build_output(&builder, node, copy);
    double start =
        json_number_value(json_object_get(json_object_get(pairs, before->name), "start"));
    return !builder.failed && store_pair(graph, copy->name, before->name, start, error) ? copy
                                                                                        : NULL;
}

static bool lists(dnn_value *const *values, int count, const dnn_value *value)
{
    for (int i = 0; i < count; i++) {
        if (values[i] == value)
            return true;
    }
    return false;
}

static bool add_needed_state(dnn_graph *graph, const json_t *pairs, search *self, dnn_value **to,
                             int *count, dnn_error *error)
{
    while (self->depth > 0) {
        const dnn_value *value = self->stack[--self->depth];
        for (int i = 0; value->producer && i < value->producer->input_count; i++)
            visit(self, value->producer->inputs[i]);
        dnn_value *after = output_for(graph, pairs, value);
        if (!after)
            continue;
        visit(self, after);
        if (lists(to, *count, after))
            after = copy_for_state(graph, pairs, value, after, error);
        if (!after)
            return false;
        to[(*count)++] = after;
    }
    return true;
}

/* The outputs that are not handed back. */
static int list_results(const dnn_graph *graph, const json_t *pairs, dnn_value **results)
{
    int count = 0;
    for (int i = 0; i < graph->output_count; i++) {
        bool is_state = false;
        for (int j = 0; j < graph->input_count; j++)
            is_state |= output_for(graph, pairs, graph->inputs[j]) == graph->outputs[i];
        if (!is_state)
            results[count++] = graph->outputs[i];
    }
    return count;
}

static bool unpair(dnn_graph *graph, dnn_value *const *inputs, int count, dnn_error *error)
{
    json_t *pairs = dnn_metadata_load(graph, DNN_KEY_STATE, error);
    for (int i = 0; pairs && i < count; i++)
        json_object_del(pairs, inputs[i]->name);
    return pairs && dnn_metadata_store(graph, DNN_KEY_STATE, pairs, error);
}

bool dnn_keep_state(dnn_graph *graph, dnn_value *const *from, int from_count, dnn_value ***to,
                    int *to_count, dnn_error *error)
{
    if (from_count + *to_count == 0 || !dnn_graph_property(graph, DNN_KEY_STATE))
        return true;
    json_t *pairs = dnn_metadata_load(graph, DNN_KEY_STATE, error);
    dnn_heap work = {0};
    search self = {
        .is_seen = dnn_heap_alloc(&work, graph->value_count, sizeof(bool), error),
        .stack = dnn_heap_alloc(&work, graph->value_count, sizeof(dnn_value *), error),
    };
    size_t most = (size_t)*to_count + graph->output_count + graph->input_count;
    dnn_value **longer = dnn_heap_alloc(&graph->heap, most, sizeof(dnn_value *), error);
    bool ok = pairs && self.is_seen && self.stack && longer;
    for (int i = 0; ok && i < from_count; i++)
        self.is_seen[from[i]->index] = true;
    for (int i = 0; ok && i < *to_count; i++)
        longer[i] = (*to)[i];
    if (ok && *to_count == 0)
        *to_count = list_results(graph, pairs, longer);
    for (int i = 0; ok && i < *to_count; i++)
        visit(&self, longer[i]);
    ok = ok && add_needed_state(graph, pairs, &self, longer, to_count, error) &&
         unpair(graph, from, from_count, error);
    *to = longer;
    json_decref(pairs);
    dnn_heap_release(&work);
    return ok;
}

static void move_to_end(dnn_value **values, int count, dnn_value *value)
{
    int at = 0;
    while (values[at] != value)
        at++;
    for (; at + 1 < count; at++)
        values[at] = values[at + 1];
    values[at] = value;
    value->is_state = true;
}

static bool settle_pair(dnn_graph *graph, const json_t *pairs, const char *name, bool *is_kept,
                        dnn_error *error)
{
    const json_t *pair = json_object_get(pairs, name);
    if (!json_is_string(json_object_get(pair, "output")) ||
        !json_is_number(json_object_get(pair, "start")))
        return dnn_fail(error, "metadata '%s' is malformed", DNN_KEY_STATE);
    dnn_value *before = dnn_map_get(&graph->values, name);
    *is_kept = before && lists(graph->inputs, graph->input_count, before);
    if (!*is_kept)
        return true;
    dnn_value *after = output_for(graph, pairs, before);
    if (!after || !lists(graph->outputs, graph->output_count, after))
        return dnn_fail(error, "the state '%s' has no output to take its value from", name);
    if (after->is_state || before->is_state || after == before)
        return dnn_fail(error, "the output '%s' can be fed back to one other input only",
                        after->name);
    move_to_end(graph->inputs, graph->input_count, before);
    move_to_end(graph->outputs, graph->output_count, after);
    graph->state_count++;
    return true;
}

static void take_one_sample(dnn_graph *graph)
{
    for (int i = 0; i < graph->input_count; i++) {
        dnn_value *input = graph->inputs[i];
        for (int axis = 0; axis < input->shape.rank && (axis == 0 || input->is_state); axis++) {
            if (input->shape.dims[axis] == DNN_OPEN)
                input->shape.dims[axis] = 1;
        }
    }
}

bool dnn_settle_state(dnn_graph *graph, dnn_error *error)
{
    if (!dnn_graph_property(graph, DNN_KEY_STATE))
        return true;
    json_t *pairs = dnn_metadata_load(graph, DNN_KEY_STATE, error);
    bool ok = pairs != NULL;
    for (void *at = json_object_iter(pairs); ok && at;) {
        const char *name = json_object_iter_key(at);
        bool is_kept = true;
        at = json_object_iter_next(pairs, at);
        ok = settle_pair(graph, pairs, name, &is_kept, error);
        if (!is_kept)
            json_object_del(pairs, name);
    }
    if (!ok || graph->state_count == 0) {
        json_decref(pairs);
        return ok && dnn_graph_set_property(graph, DNN_KEY_STATE, NULL, error);
    }
    take_one_sample(graph);
    return dnn_metadata_store(graph, DNN_KEY_STATE, pairs, error) &&
           (dnn_result_count(graph) > 0 ||
            dnn_fail(error, "the model has no outputs but its state"));
}

bool dnn_check_state(const dnn_graph *graph, dnn_error *error)
{
    for (int i = 0; i < graph->state_count; i++) {
        const dnn_value *before = graph->inputs[dnn_given_count(graph) + i];
        const dnn_value *after = graph->outputs[dnn_result_count(graph) + i];
        if (after->type != before->type ||
            (!dnn_shape_is_open(&after->shape) && !dnn_shape_equal(&after->shape, &before->shape)))
            return dnn_fail(
                error, "output '%s' (%s, %s) cannot be the next value of input '%s' (%s, %s)",
                after->name, dnn_type_name(after->type), dnn_shape_format(&after->shape).text,
                before->name, dnn_type_name(before->type), dnn_shape_format(&before->shape).text);
    }
    return true;
}

bool dnn_state_start(const dnn_graph *graph, int index, double *start, dnn_error *error)
{
    json_t *pairs = dnn_metadata_load(graph, DNN_KEY_STATE, error);
    const char *name = graph->inputs[dnn_given_count(graph) + index]->name;
    bool ok = pairs != NULL;
    *start = json_number_value(json_object_get(json_object_get(pairs, name), "start"));
    json_decref(pairs);
    return ok;
}
