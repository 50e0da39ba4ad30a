/* Rounding the constants that are no layer's filters: operands of arithmetic and of joins, tables
 * of embeddings, stacks of matrices, and the weights of recurrent layers. */
#include <string.h>

#include "graph/recurrence.h"
#include "quant/qdq.h"

/* Such constants are few beside weights, and as wide as biases they add no noise that shows. */
enum { OPERAND_BITS = 16 };

typedef struct rounder {
    dnn_builder *builder;
    dnn_node *node; /* the one to change */
    const dnn_node *original;
    const dnn_quant_plan *plan;
    dnn_quant_format result;
    dnn_heap work;
} rounder;

static dnn_quant_format format_of(const rounder *self, int input)
{
    return self->plan->formats[self->original->inputs[input]->index];
}

static bool is_float_constant(const dnn_value *value)
{
    return value && value->constant && value->type == DNN_FLOAT32 && value->constant->count > 0 &&
           !dnn_has_role(value->producer, DNN_ROLE_DEQUANTIZE);
}

static float *load(rounder *self, int input)
{
    float *numbers = dnn_data_load(self->node->inputs[input]->constant, DNN_FLOAT32, &self->work,
                                   self->builder->error);
    return dnn_build_check(self->builder, numbers != NULL) ? numbers : NULL;
}

static float largest_magnitude(const float *numbers, size_t count)
{
    float largest = 0;
    for (size_t i = 0; i < count && !isnan(largest); i++)
        largest = fabsf(numbers[i]) <= largest ? largest : fabsf(numbers[i]);
    return largest;
}

static void replace(rounder *self, int input, const float *numbers, dnn_quant_format format)
{
    dnn_value *rounded =
        dnn_build_rounded(self->builder, self->node->inputs[input], numbers, format);
    if (rounded)
        self->node->inputs[input] = rounded;
}

/* The largest magnitude of a format. */
static float reach_of(dnn_quant_format format)
{
    return fmaxf(dnn_level_value(format, dnn_highest_level(format)),
                 -dnn_level_value(format, dnn_lowest_level(format)));
}

/* A divisor becomes a factor. A term is cut to what can show in the result, as a mask's must be. */
static void round_operand(rounder *self, int input)
{
    dnn_node *node = self->node;
    float *numbers = load(self, input);
    if (!numbers)
        return;
    size_t count = node->inputs[input]->constant->count;
    bool inverts = dnn_is_binary(node, DNN_BINARY_DIV) && input == 1;
    bool is_term = !dnn_is_binary(node, DNN_BINARY_DIV) && !dnn_is_binary(node, DNN_BINARY_MUL);
    float limit = is_term ? reach_of(self->result) + reach_of(format_of(self, !input)) : INFINITY;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = inverts ? 1 / numbers[i] : numbers[i];
        numbers[i] = fabsf(numbers[i]) > limit ? copysignf(limit, numbers[i]) : numbers[i];
    }
    float largest = largest_magnitude(numbers, count);
    if (!(largest < dnn_step_of(-DNN_MAX_FRACTION_BITS)))
        return;
    bool is_narrow = self->plan->options->is_uniform && self->result.bits <= 8;
    dnn_quant_format format = {.bits = is_narrow ? 8 : OPERAND_BITS};
    format.step = dnn_step_of(dnn_covering_fraction(format, 0, largest));
    replace(self, input, numbers, format);
    if (inverts) {
        node->op = dnn_operator_named("Mul");
        node->kind = node->op->name;
    }
}

/* As a layer's weights are, without tuning. The shape says which of them share a step. */
static void round_as_weights(rounder *self, int input, dnn_filter_shape shape)
{
    dnn_builder *builder = self->builder;
    size_t count = self->node->inputs[input]->constant->count;
    const float *stored = load(self, input);
    dnn_float_layer floats = {
        .shape = shape,
        .filters = dnn_heap_alloc(&self->work, count, sizeof(float), builder->error),
        .bias = dnn_heap_alloc(&self->work, shape.channels, sizeof(float), builder->error),
    };
    if (!dnn_build_check(builder, floats.filters && floats.bias) ||
        !isfinite(largest_magnitude(stored, count)))
        return;
    dnn_reorder_filters(&shape, false, stored, floats.filters, sizeof(float));
    dnn_quantize_options options = *self->plan->options;
    if (options.scheme == DNN_SCHEME_PIPECNN)
        options.scheme = DNN_SCHEME_QFORMAT;
    const dnn_quant_format plain = {.bits = 8, .step = 1};
    dnn_layer_terms terms = {.options = &options, .input = plain, .output = plain};
    dnn_integer_layer layer;
    if (!dnn_build_check(
            builder, dnn_choose_steps(&floats, &terms, NULL, &self->work, &layer, builder->error)))
        return;
    dnn_round_filters(floats.filters, &layer);
    dnn_value *rounded = dnn_build_weights(builder, self->node->inputs[input], &layer);
    if (rounded)
        self->node->inputs[input] = rounded;
}

/* ONNX has steps along one axis, so the directions share those of a gate's unit. */
static void round_recurrent_weights(rounder *self, int input)
{
    const int64_t *dims = self->node->inputs[input]->shape.dims;
    round_as_weights(self, input,
                     (dnn_filter_shape){.channels = (int)dims[1],
                                        .groups = 1,
                                        .inputs = (int)dims[0],
                                        .taps = (int)dims[2],
                                        .depth = (size_t)(dims[0] * dims[2]),
                                        .axis = 1});
}

/* A fill stays a float, but one that the format holds. */
static void round_fill(rounder *self, int input)
{
    const float *fill = load(self, input);
    if (!fill || isnan(*fill))
        return;
    dnn_quant_format format = self->result;
    float steps = dnn_nearest_level(*fill / format.step,
                                    (float)(dnn_lowest_level(format) - format.zero_point),
                                    (float)(dnn_highest_level(format) - format.zero_point));
    if (steps * format.step == *fill)
        return;
    dnn_builder *builder = self->builder;
    dnn_value *rounded = dnn_build_scalar(
        builder, dnn_build_name(builder, self->node->name, "fill"), steps * format.step);
    if (rounded)
        self->node->inputs[input] = rounded;
}

static bool is_arithmetic(const dnn_node *node)
{
    dnn_binary function = node->op->binary;
    return function && function <= DNN_BINARY_SUB && function != DNN_BINARY_POW &&
           function != DNN_BINARY_PRELU;
}

static void round_input(rounder *self, int input)
{
    const dnn_node *node = self->original;
    size_t count = node->inputs[input]->constant->count;
    if (dnn_has_trait(node, DNN_MOVES_VALUES) && dnn_is_operand(node, input)) {
        const float *numbers = load(self, input);
        if (numbers)
            replace(self, input, numbers, self->result);
    } else if (dnn_has_trait(node, DNN_FILLS) && count == 1) {
        round_fill(self, input);
    } else if (dnn_has_role(node, DNN_ROLE_RECURRENT)) {
        if (format_of(self, DNN_RNN_SEQUENCE).bits && input <= DNN_RNN_STATE_WEIGHTS)
            round_recurrent_weights(self, input);
    } else if (input > 1 || node->input_count < 2 || !node->inputs[!input] ||
               !format_of(self, !input).bits) {
        return;
    } else if (is_arithmetic(node)) {
        round_operand(self, input);
    } else if (dnn_has_role(node, DNN_ROLE_MATMUL) && !dnn_is_weighted(node) &&
               count <= INT32_MAX) {
        round_as_weights(
            self, input,
            (dnn_filter_shape){
                .channels = 1, .groups = 1, .inputs = (int)count, .taps = 1, .depth = count});
    }
}

/* That of the node's first rounded result, past an activation that it can apply. */
static dnn_quant_format result_format(const dnn_quant_plan *plan, const dnn_node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        if (plan->formats[node->outputs[i]->index].bits)
            return plan->formats[node->outputs[i]->index];
    }
    const dnn_value *result = node->outputs[0];
    return dnn_is_fused_away(result) ? plan->formats[result->last_reader->outputs[0]->index]
                                     : (dnn_quant_format){0};
}

void dnn_round_operands(dnn_builder *builder, dnn_node *node, const dnn_node *original,
                        const dnn_quant_plan *plan)
{
    rounder self = {.builder = builder,
                    .node = node,
                    .original = original,
                    .plan = plan,
                    .result = result_format(plan, original)};
    for (int i = 0; self.result.bits && i < original->input_count && !builder->failed; i++) {
        if (is_float_constant(original->inputs[i]))
            round_input(&self, i);
    }
    dnn_heap_release(&self.work);
}
