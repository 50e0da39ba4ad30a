#include "quant/uses.h"

#include <stdlib.h>

#include "graph/curves.h"
#include "graph/operator.h"
#include "quant/plan.h"

/* A normalisation may stretch its input's range to this many times its result's. Beyond that, the
 * input's steps would be coarser than the result's. */
enum { MOST_STRETCH = 2 };

/* An input in integers is of no use if it leaves the normalised values fewer bits. */
enum { FEWEST_USEFUL_BITS = 5 };

typedef struct surveyor {
    const dnn_graph *graph;
    const dnn_profile *profile;
    const dnn_quantize_options *options;
    dnn_tensor_use *uses;
    bool *is_backbone;
    dnn_heap *heap;
    dnn_error *error;
} surveyor;

const dnn_value *dnn_linear_input(const dnn_node *node)
{
    if (dnn_has_role(node, DNN_ROLE_BATCH_NORM))
        return dnn_has_varying_weights(node) ? NULL : node->inputs[0];
    bool divides = dnn_is_binary(node, DNN_BINARY_DIV);
    if (!divides && !dnn_is_binary(node, DNN_BINARY_ADD) && !dnn_is_binary(node, DNN_BINARY_SUB) &&
        !dnn_is_binary(node, DNN_BINARY_MUL))
        return NULL;
    if (node->inputs[1]->constant)
        return node->inputs[0];
    return node->inputs[0]->constant && !divides ? node->inputs[1] : NULL;
}

static void mark_products(const surveyor *self, const dnn_node *node)
{
    float factor;
    if (dnn_bias_sum(node) || dnn_only_rescales(node, &factor))
        self->uses[node->outputs[0]->index].exemption = DNN_EXEMPT_IN_PRODUCT;
}

/* Multiplies `*gain` by the largest factor of a linear node. */
static bool apply_gain(const surveyor *self, const dnn_node *node, double *gain)
{
    const double *factors = NULL;
    size_t count = 0;
    bool divides = dnn_is_binary(node, DNN_BINARY_DIV);
    if (dnn_has_role(node, DNN_ROLE_BATCH_NORM)) {
        dnn_affine affine;
        if (!dnn_node_affine(node, self->heap, &affine, self->error))
            return false;
        factors = affine.scales;
        count = affine.channels;
    } else if (divides || dnn_is_binary(node, DNN_BINARY_MUL)) {
        const dnn_data *constant = node->inputs[!node->inputs[0]->constant]->constant;
        factors = dnn_data_load(constant, DNN_FLOAT64, self->heap, self->error);
        count = constant->count;
    } else {
        return true;
    }
    double largest = 0;
    for (size_t i = 0; factors && i < count; i++)
        largest = fmax(largest, fabs(divides ? 1 / factors[i] : factors[i]));
    *gain *= largest;
    return factors != NULL;
}

/* What a format has to cover; NaN if that is not known. */
static double span_of(const surveyor *self, const dnn_value *value)
{
    const dnn_histogram *histogram = dnn_profile_find(self->profile, value->name);
    return histogram ? fmax(histogram->max, 0) - fmin(histogram->min, 0) : NAN;
}

static bool passes_values_on(const dnn_node *node, const dnn_value *value)
{
    return node && node->inputs[0] == value && node->output_count == 1 &&
           (node->op->select || dnn_has_role(node, DNN_ROLE_CAST));
}

/* Follows an input through moves and linear steps. If rounding it first would lose much, as when
 * channels have large offsets or unlike units, all before the last step stays in floats. */
static bool mark_normalisation(const surveyor *self, const dnn_value *input)
{
    const dnn_value *end = input;
    double stretched = NAN;
    for (const dnn_value *value = input;; value = value->last_reader->outputs[0]) {
        const dnn_node *node = dnn_value_sole_reader(value);
        if (isnan(stretched))
            stretched = span_of(self, value);
        if (passes_values_on(node, value))
            continue;
        if (!dnn_linear_input(node) || !self->is_backbone[node->index])
            break;
        if (!apply_gain(self, node, &stretched))
            return false;
        end = node->outputs[0];
    }
    double span = span_of(self, end);
    if (isnan(span) && dnn_is_fused_away(end))
        span = span_of(self, end->last_reader->outputs[0]);
    if (!(stretched > MOST_STRETCH * span))
        return true;
    int bits = self->options->is_uniform ? self->options->activation_bits : DNN_MOST_BITS;
    bool is_rounded =
        self->options->integer_only && stretched <= ldexp(span, bits - FEWEST_USEFUL_BITS);
    for (const dnn_value *value = input; value != end; value = value->last_reader->outputs[0]) {
        self->uses[value->index].wants_precision = true;
        if (!is_rounded)
            self->uses[value->index].exemption = DNN_EXEMPT_AS_RAW;
    }
    return true;
}

static bool multiplies(const dnn_node *node, int input)
{
    return dnn_has_role(node, DNN_ROLE_CONVOLUTION) || dnn_has_role(node, DNN_ROLE_MATMUL) ||
           (dnn_has_role(node, DNN_ROLE_RECURRENT) && input == 0);
}

/* Attention spreads its weight over many tokens, most of whose shares 8 bits would round to zero.
 */
static bool weighs_values(const dnn_node *node, int input)
{
    const dnn_node *source = node->inputs[input]->producer;
    while (source && source->op->select)
        source = source->inputs[0]->producer;
    return dnn_has_role(node, DNN_ROLE_MATMUL) && !dnn_node_has_fixed_filters(node) &&
           dnn_has_role(source, DNN_ROLE_SOFTMAX);
}

static bool magnifies(const dnn_node *node, int input)
{
    if (dnn_has_role(node, DNN_ROLE_RECURRENT))
        return input > 0; /* the errors of a state add up */
    int last = dnn_has_trait(node, DNN_HAS_ONE_OPERAND) ? 0 : node->input_count - 1;
    return input == last && dnn_has_trait(node, DNN_MAGNIFIES_ERRORS);
}

/* After the last layer with weights, integers have 16 bits. A quotient reaches that many only from
 * a dividend that is as wide. */
static bool is_late_dividend(const surveyor *self, const dnn_node *node, int input)
{
    return self->options->integer_only && !self->is_backbone[node->index] && input == 0 &&
           dnn_is_binary(node, DNN_BINARY_DIV) && !node->inputs[1]->constant;
}

static bool passes_scores(const surveyor *self, const dnn_node *node)
{
    if (dnn_has_role(node, DNN_ROLE_SOFTMAX))
        return !dnn_has_trait(node, DNN_IS_LOGARITHMIC);
    bool passes = dnn_has_trait(node, DNN_MOVES_VALUES) || dnn_has_role(node, DNN_ROLE_CAST) ||
                  dnn_is_binary(node, DNN_BINARY_ADD);
    return passes && node->output_count == 1 && dnn_may_be_masked(self->uses, node->outputs[0]);
}

/* The want of precision goes back through arithmetic, as far as a product or what one reads. */
static void pass_back(const surveyor *self, const dnn_node *node)
{
    dnn_tensor_use results = {0};
    bool moves = dnn_has_trait(node, DNN_MOVES_VALUES);
    for (int i = 0; i < node->output_count; i++) {
        const dnn_tensor_use *use = &self->uses[node->outputs[i]->index];
        results.wants_precision |= dnn_is_wide(*use);
        results.is_multiplied |=
            use->is_multiplied && (moves || use->exemption == DNN_EXEMPT_IN_PRODUCT);
    }
    bool is_score = passes_scores(self, node);
    bool is_needed = self->is_backbone[node->index];
    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i] || node->inputs[i]->constant)
            continue;
        dnn_tensor_use *use = &self->uses[node->inputs[i]->index];
        use->softmax_readers += is_score;
        if (is_needed && weighs_values(node, i)) {
            use->wants_precision = true;
            continue;
        }
        use->is_multiplied |= results.is_multiplied || multiplies(node, i);
        use->wants_precision |=
            is_needed && !multiplies(node, i) && (results.wants_precision || magnifies(node, i));
        use->wants_precision |= is_late_dividend(self, node, i);
    }
}

static bool survey(const surveyor *self)
{
    const dnn_graph *graph = self->graph;
    const dnn_value **sources = dnn_find_curves(graph, false, self->heap, self->error);
    if (!sources)
        return false;
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        if (sources[node->outputs[0]->index])
            self->uses[node->outputs[0]->index].exemption = DNN_EXEMPT_IN_CURVE;
        else if (!self->uses[node->inputs[0]->index].exemption)
            mark_products(self, node);
    }
    if (self->options->scheme == DNN_SCHEME_PIPECNN)
        return true;
    for (int i = 0; i < dnn_given_count(graph); i++) {
        if (!mark_normalisation(self, graph->inputs[i]))
            return false;
    }
    for (int i = graph->node_count - 1; i >= 0; i--)
        pass_back(self, graph->nodes[i]);
    for (int i = 0; self->options->is_uniform && i < graph->value_count; i++)
        self->uses[i].wants_precision = false;
    return true;
}

dnn_tensor_use *dnn_find_uses(const dnn_graph *graph, const dnn_profile *profile,
                              const dnn_quantize_options *options, dnn_heap *heap, dnn_error *error)
{
    surveyor self = {
        .graph = graph,
        .profile = profile,
        .options = options,
        .uses = dnn_heap_alloc(heap, graph->value_count, sizeof *self.uses, error),
        .is_backbone = dnn_find_backbone(graph, error),
        .heap = heap,
        .error = error,
    };
    bool ok = self.uses && self.is_backbone && survey(&self);
    free(self.is_backbone);
    return ok ? self.uses : NULL;
}
