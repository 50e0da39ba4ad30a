#include "import/settle.h"

#include <string.h>

#include "base/guess.h"
#include "graph/composite/composite.h"
#include "graph/gains.h"
#include "graph/metadata.h"
#include "graph/node.h"
#include "graph/state.h"
#include "graph/takers.h"
#include "import/open_shapes.h"
#include "import/outline.h"
#include "import/unsupported.h"

const dnn_shape *dnn_given_shape(const dnn_model_options *options, const char *name,
                                 bool takes_unnamed)
{
    for (int i = options->shape_count - 1; i >= 0; i--) {
        const dnn_named_shape *given = &options->shapes[i];
        if (given->name ? strcmp(given->name, name) == 0 : takes_unnamed)
            return &given->shape;
    }
    return NULL;
}

/* For a name that the options give. */
static dnn_value *find_or_guess(const dnn_import *import, const char *name, dnn_error *error)
{
    dnn_value *value = dnn_import_find(import, name, error);
    if (value)
        return value;
    dnn_guess guess = {.typed = name};
    dnn_guess_offer_keys(&guess, &import->builder.graph->values);
    dnn_guess_offer_keys(&guess, &import->builder.graph->node_names);
    dnn_guess_offer_keys(&guess, &import->layers);
    error->code = DNN_ERROR_OPTIONS;
    dnn_fail_with_guess(error, &guess);
    return NULL;
}

static dnn_value **find_all(const dnn_import *import, const char *const *names, int count)
{
    dnn_graph *graph = import->builder.graph;
    dnn_error *error = import->builder.error;
    dnn_value **values = dnn_heap_alloc(&graph->heap, count, sizeof(dnn_value *), error);
    for (int i = 0; values && i < count; i++) {
        values[i] = find_or_guess(import, names[i], error);
        if (!values[i])
            return NULL;
    }
    return values;
}

static bool is_inferred(const dnn_value *value)
{
    return !value || (value->type != DNN_NO_TYPE && value->shape.rank != DNN_UNKNOWN_RANK);
}

/* Infers as much as it can, so that tensors which become inputs know their shapes. */
static bool infer_before_cut(dnn_graph *graph, dnn_error *error)
{
    if (!dnn_graph_tidy(graph, error))
        return false;
    for (int i = 0; i < graph->node_count; i++) {
        dnn_node *node = graph->nodes[i];
        bool ok = true;
        for (int j = 0; j < node->input_count; j++)
            ok = ok && is_inferred(node->inputs[j]);
        dnn_error ignored = {0};
        if (ok && dnn_node_infer(graph, node, &ignored))
            continue;
        for (int j = 0; j < node->output_count; j++) {
            node->outputs[j]->type = DNN_FLOAT32;
            node->outputs[j]->shape.rank = DNN_UNKNOWN_RANK;
        }
    }
    return true;
}

static void note_lost_formats(dnn_value *const *inputs, int count, const dnn_error *error)
{
    for (int i = 0; i < count; i++) {
        const dnn_node *node = inputs[i]->producer;
        if (dnn_node_is(node, "DequantizeLinear") && node->input_count > 0 && node->inputs[0])
            dnn_note(error,
                     "'%s' is dequantized, so its readers will work in floats: "
                     "`from` '%s' keeps them in integers",
                     inputs[i]->name, node->inputs[0]->name);
    }
}

static bool cut(const dnn_import *import, dnn_error *error)
{
    dnn_graph *graph = import->builder.graph;
    const dnn_model_options *options = import->options;
    dnn_value **from = find_all(import, options->from, options->from_count);
    dnn_value **to = from ? find_all(import, options->to, options->to_count) : NULL;
    int to_count = options->to_count;
    if (!to || !dnn_keep_state(graph, from, options->from_count, &to, &to_count, error) ||
        !dnn_graph_cut(graph, NULL, 0, to, to_count, error))
        return false;
    if (graph->output_count == 0)
        return dnn_fail(error, "the model has no outputs");
    note_lost_formats(from, options->from_count, error);
    if (!dnn_note_gains(graph, from, options->from_count, error) ||
        !dnn_note_gains(graph, to, options->to_count, error))
        return false;
    return options->from_count == 0 ||
           (infer_before_cut(graph, error) &&
            dnn_graph_cut(graph, from, options->from_count, NULL, 0, error));
}

static bool apply_given_shapes(const dnn_import *import, dnn_error *error)
{
    const dnn_graph *graph = import->builder.graph;
    const dnn_model_options *options = import->options;
    for (int i = 0; i < options->shape_count; i++) {
        const dnn_named_shape *given = &options->shapes[i];
        if (!given->name && dnn_given_count(graph) != 1)
            return dnn_fail_as(error, DNN_ERROR_UNNAMED_SHAPE, "the model has %d inputs",
                               dnn_given_count(graph));
        dnn_value *input =
            given->name ? find_or_guess(import, given->name, error) : graph->inputs[0];
        if (!input)
            return false;
        if (!input->is_input)
            return dnn_fail_as(error, DNN_ERROR_NOT_AN_INPUT, "'%s' is not an input", input->name);
        if (!dnn_shape_from(&input->shape, given->shape.dims, given->shape.rank, error))
            return false;
    }
    return true;
}

/* A cut may name a result that its reader left out, such as Dropout's mask. */
static bool check_outputs(const dnn_graph *graph, dnn_error *error)
{
    for (int i = 0; i < graph->output_count; i++) {
        if (dnn_value_is_unknown(graph->outputs[i]))
            return dnn_fail(error, "'%s' is not computed at inference", graph->outputs[i]->name);
    }
    return true;
}

static bool pair_state(dnn_graph *graph, const dnn_model_options *options, dnn_error *error)
{
    for (int i = 0; i < options->state_count; i++) {
        for (int j = 0; j < i; j++) {
            if (strcmp(options->states[j].input, options->states[i].input) == 0)
                return dnn_fail_as(error, DNN_ERROR_OPTIONS, "`state` names the input '%s' twice",
                                   options->states[i].input);
        }
        if (!dnn_pair_state(graph, options->states[i].output, options->states[i].input, error))
            return false;
    }
    return true;
}

static bool settle_shapes(const dnn_import *import, dnn_error *error)
{
    dnn_graph *graph = import->builder.graph;
    const dnn_model_options *options = import->options;
    return dnn_settle_state(graph, error) && apply_given_shapes(import, error) &&
           dnn_graph_expect_inputs(graph, options->inputs, error) &&
           dnn_take_preferred_size(graph, options->inputs, error) &&
           dnn_fill_open_shapes(graph, options->inputs, 1, error) &&
           (options->shape_count > 0 || graph->state_count > 0 ||
            dnn_graph_single_sample(graph, error)) &&
           dnn_fill_open_shapes(graph, options->inputs, 0, error);
}

static bool reach(const dnn_import *import, dnn_import_stage stage)
{
    if (import->outline)
        import->outline->stage = stage;
    return true;
}

bool dnn_settle(const dnn_import *import, dnn_run_test *can_run)
{
    dnn_graph *graph = import->builder.graph;
    dnn_error *error = import->builder.error;
    reach(import, DNN_STAGE_CUTTING);
    if (!dnn_metadata_check(graph, error) || !pair_state(graph, import->options, error) ||
        !cut(import, error))
        return false;
    reach(import, DNN_STAGE_SETTLING);
    /* Inference drops the branches that are not taken, and a cut can only be tried with shapes.
     * So both come first, though missing operators are the first thing to report. */
    dnn_cut_trial trial = {.can_run = can_run, .named_values = graph->value_count};
    if (import->outline) {
        trial.faults = &import->outline->unsupported;
        trial.faults->heap = &import->outline->heap;
    }
    bool ok = settle_shapes(import, error) && (dnn_graph_infer(graph, error) ||
                                               dnn_blame_lent_size(import->options->inputs, error));
    return dnn_check_support(graph, trial, error) && ok && dnn_expand_composites(graph, error) &&
           check_outputs(graph, error) && dnn_check_state(graph, error) &&
           reach(import, DNN_STAGE_SETTLED);
}
