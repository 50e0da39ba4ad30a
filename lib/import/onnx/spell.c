#include "import/onnx/spell.h"

#include "base/text.h"
#include "graph/control.h"
#include "graph/operator.h"
#include "import/settle.h"

static const dnn_spelling *const TABLES[] = {
    dnn_narrow_spellings,  dnn_qonnx_spellings, dnn_block_spellings,
    dnn_dynamic_spellings, dnn_fused_spellings,
};

static const dnn_spelling *spelling_at(int index)
{
    for (int i = 0; i < DNN_COUNT(TABLES); i++) {
        for (const dnn_spelling *row = TABLES[i]; row->spell; row++) {
            if (index-- == 0)
                return row;
        }
    }
    return NULL;
}

const char *dnn_onnx_spelled_kinds(int index)
{
    if (index == 0)
        return "com.microsoft/FusedMatMul";
    const dnn_spelling *row = spelling_at(index - 1);
    return row ? row->kinds : NULL;
}

static bool fits(const dnn_spelling *row, const dnn_node *node)
{
    if (!dnn_text_lists(row->kinds, node->kind) || node->input_count > row->max_inputs ||
        node->output_count != row->outputs)
        return false;
    for (int i = 0; i < row->min_inputs; i++) {
        if (!dnn_node_input(node, i))
            return false;
    }
    return true;
}

static void spell_node(dnn_builder *builder, dnn_node *node)
{
    for (int i = 0; i < DNN_COUNT(TABLES); i++) {
        for (const dnn_spelling *row = TABLES[i]; row->spell && !builder->failed; row++) {
            if (fits(row, node))
                row->spell(builder, node);
        }
    }
}

/* Gives the results an unknown rank where it cannot tell. */
static void infer_if_possible(dnn_graph *graph, dnn_node *node)
{
    bool is_ready = !dnn_node_is_control(node) && node->op != &dnn_step_operator;
    for (int i = 0; i < node->input_count; i++)
        is_ready &= !node->inputs[i] || node->inputs[i]->shape.rank != DNN_UNKNOWN_RANK;
    dnn_error ignored = {0};
    if (is_ready && dnn_node_infer(graph, node, &ignored))
        return;
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i]->shape.rank = DNN_UNKNOWN_RANK;
}

/* The shapes are worked out again once the inputs' are settled. */
static void spell_products(dnn_builder *builder, int opset)
{
    dnn_graph *graph = builder->graph;
    if (builder->failed || !dnn_build_check(builder, dnn_graph_tidy(graph, builder->error)))
        return;
    int count = graph->node_count;
    for (int n = 0; n < count && !builder->failed; n++) {
        dnn_node *node = graph->nodes[n];
        int first_step = graph->node_count;
        if (dnn_onnx_needs_ranks(node, opset))
            dnn_onnx_spell_product(builder, node);
        for (int step = first_step; step < graph->node_count && !builder->failed; step++)
            infer_if_possible(graph, graph->nodes[step]);
        if (!builder->failed)
            infer_if_possible(graph, node);
    }
    for (int n = 0; n < graph->node_count; n++) {
        for (int i = 0; i < graph->nodes[n]->output_count; i++)
            graph->nodes[n]->outputs[i]->constant = NULL;
    }
}

void dnn_onnx_spell(dnn_builder *builder, int opset)
{
    int count = builder->graph->node_count;
    bool needs_ranks = false;
    for (int n = 0; n < count && !builder->failed; n++) {
        dnn_node *node = builder->graph->nodes[n];
        if (node->output_count > 0 && node->outputs[0]->producer == node)
            spell_node(builder, node);
        needs_ranks |= dnn_onnx_needs_ranks(node, opset);
    }
    if (needs_ranks)
        spell_products(builder, opset);
}

void dnn_onnx_replace_output(dnn_node *node, int output, dnn_value *result)
{
    if (!result)
        return;
    dnn_node *step = result->producer;
    step->outputs[0] = node->outputs[output];
    step->outputs[0]->producer = step;
    node->outputs[output] = result;
    result->producer = node;
}

void dnn_onnx_become(dnn_builder *builder, dnn_node *node, dnn_value *result)
{
    if (result && !result->producer)
        result = dnn_onnx_step(builder, node, "Identity", result, NULL);
    if (builder->failed || !result)
        return;
    const dnn_node *step = result->producer;
    dnn_onnx_set_kind(node, step->kind);
    node->inputs = step->inputs;
    node->input_count = step->input_count;
    node->attributes = step->attributes;
    node->attribute_count = step->attribute_count;
    result->producer = NULL;
    builder->graph->node_count--;
}

dnn_value *dnn_onnx_number(dnn_builder *builder, const dnn_node *owner, float number)
{
    return dnn_build_scalar(builder, dnn_build_name(builder, owner->name, "number"), number);
}

dnn_value *dnn_onnx_step_by(dnn_builder *builder, const dnn_node *owner, const char *kind,
                            dnn_value *input, float number)
{
    return dnn_onnx_step(builder, owner, kind, input, dnn_onnx_number(builder, owner, number));
}

dnn_value *dnn_onnx_cast(dnn_builder *builder, const dnn_node *owner, dnn_value *input,
                         dnn_type type)
{
    dnn_value *result = dnn_onnx_step(builder, owner, "Cast", input, NULL);
    dnn_build_int(builder, dnn_onnx_producer(result), "to", type);
    return result;
}

dnn_value *dnn_onnx_clip(dnn_builder *builder, const dnn_node *owner, dnn_value *input, float low,
                         float high)
{
    dnn_value *result = dnn_onnx_step_by(builder, owner, "Clip", input, low);
    dnn_build_input(builder, dnn_onnx_producer(result), dnn_onnx_number(builder, owner, high));
    return result;
}

dnn_value *dnn_onnx_convert(dnn_builder *builder, const dnn_node *owner, const char *kind,
                            dnn_value *input, dnn_value *scale, dnn_value *zero_point)
{
    dnn_value *result = dnn_onnx_step(builder, owner, kind, input, scale);
    if (zero_point)
        dnn_build_input(builder, dnn_onnx_producer(result), zero_point);
    return result;
}

bool dnn_onnx_read_number(const dnn_value *value, float *number)
{
    dnn_error ignored = {0};
    return value && value->constant && value->constant->count == 1 &&
           dnn_data_read(value->constant, 0, 1, DNN_FLOAT32, number, &ignored);
}
