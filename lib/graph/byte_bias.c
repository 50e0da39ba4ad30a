#include "graph/byte_bias.h"

/* What a node reads: the result of an earlier one, or one of the first few. */
enum {
    NOTHING,
    NUMBER,
    STEP,
    BIAS,
    SUMS,
    BELOW_TOP,
    CLAMPED,
    EXCESS,
    DISTANCE,
    IS_OUTSIDE,
    MINUS_IS_INSIDE,
    MINUS_BIAS,
    BIASED,
    FROM_BOTTOM,
    TURNS,
    WHOLE_TURNS,
    OVERSHOOT,
    WRAPPED,
    RESULT,
};

static const struct {
    const char *kind;
    int left, right;
    float number;
} NODES[RESULT + 1] = {
    [BELOW_TOP] = {"Min", SUMS, NUMBER, 127},
    [CLAMPED] = {"Max", BELOW_TOP, NUMBER, -128},
    [EXCESS] = {"Sub", SUMS, CLAMPED},
    [DISTANCE] = {"Abs", EXCESS},
    [IS_OUTSIDE] = {"Min", DISTANCE, NUMBER, 1},
    [MINUS_IS_INSIDE] = {"Sub", IS_OUTSIDE, NUMBER, 1},
    [MINUS_BIAS] = {"Mul", MINUS_IS_INSIDE, BIAS},
    [BIASED] = {"Sub", CLAMPED, MINUS_BIAS},
    [FROM_BOTTOM] = {"Add", BIASED, NUMBER, 128},
    [TURNS] = {"Div", FROM_BOTTOM, NUMBER, 256},
    [WHOLE_TURNS] = {"Floor", TURNS},
    [OVERSHOOT] = {"Mul", WHOLE_TURNS, NUMBER, 256},
    [WRAPPED] = {"Sub", BIASED, OVERSHOOT},
    [RESULT] = {"Mul", WRAPPED, STEP},
};

_Static_assert(RESULT - SUMS == DNN_BYTE_BIAS_NODES, "the header counts the nodes");

void dnn_build_byte_bias(dnn_builder *builder, const char *name, dnn_byte_bias terms,
                         dnn_value *result)
{
    dnn_value *values[RESULT + 1] = {[BIAS] = terms.bias, [SUMS] = terms.sums};
    for (int i = SUMS + 1; i <= RESULT; i++) {
        int right = NODES[i].right;
        dnn_node *node =
            dnn_build_node(builder, NODES[i].kind, dnn_build_name(builder, name, "byte_bias"),
                           values[NODES[i].left]);
        if (right == NUMBER || right == STEP)
            values[right] = dnn_build_scalar(builder, dnn_build_name(builder, name, "number"),
                                             right == STEP ? terms.step : NODES[i].number);
        if (right != NOTHING)
            dnn_build_input(builder, node, values[right]);
        if (i == RESULT)
            dnn_build_output(builder, node, result);
        values[i] = dnn_build_finish(builder, node);
    }
}

bool dnn_match_byte_bias(const dnn_graph *graph, int first, dnn_byte_bias *terms)
{
    dnn_value *values[RESULT + 1] = {[SUMS] = terms->sums};
    if (first + DNN_BYTE_BIAS_NODES > graph->node_count)
        return false;
    for (int i = SUMS + 1; i <= RESULT; i++) {
        const dnn_node *node = graph->nodes[first++];
        int right = NODES[i].right;
        dnn_error ignored = {0};
        float number = 0;
        if (!dnn_node_is(node, NODES[i].kind) || node->inputs[0] != values[NODES[i].left] ||
            node->input_count != (right == NOTHING ? 1 : 2) ||
            (right >= SUMS && node->inputs[1] != values[right]))
            return false;
        if ((right == NUMBER || right == STEP) && !dnn_node_scalar(node, 1, &number, &ignored))
            return false;
        if (right == NUMBER && number != NODES[i].number)
            return false;
        terms->bias = right == BIAS ? node->inputs[1] : terms->bias;
        terms->step = number;
        values[i] = node->outputs[0];
    }
    return terms->bias->constant != NULL;
}
