/* Which activations become integers, and in which formats. */
#include <stdlib.h>

#include "base/numbers.h"
#include "graph/operator.h"
#include "quant/plan.h"
#include "quant/sets.h"
#include "quant/uses.h"

typedef struct tensor_facts {
    const dnn_value *value;
    bool is_rounded;
    bool is_never_negative; /* whatever the input */
    bool is_score;          /* it is rounded only because no float may be left */
} tensor_facts;

typedef struct chooser {
    const dnn_graph *graph;
    const dnn_profile *profile;
    dnn_quant_plan *plan;
    tensor_facts *facts; /* by value index */
    bool *is_backbone;
    const dnn_tensor_use *uses; /* by value index */
    dnn_error *error;
} chooser;

static bool is_computed_float(const dnn_value *value)
{
    return value && !value->constant && value->type == DNN_FLOAT32;
}

static bool all_operands(const chooser *self, const dnn_node *node, bool wants_sign)
{
    for (int i = 0; i < node->input_count; i++) {
        if (!dnn_is_operand(node, i))
            continue;
        const tensor_facts *facts = &self->facts[node->inputs[i]->index];
        if (!(wants_sign ? facts->is_never_negative : facts->is_rounded && !facts->is_score))
            return false;
    }
    return true;
}

static bool is_never_negative(const chooser *self, const dnn_node *node)
{
    return dnn_has_trait(node, DNN_NEVER_NEGATIVE) ||
           (dnn_has_trait(node, DNN_KEEPS_SIGN) && all_operands(self, node, true));
}

/* Everything that a weighted layer depends on is rounded. After the last, integers go on only
 * through pools, sums and moves, so that scores and box arithmetic stay in floats. */
static bool rounds_result(const chooser *self, const dnn_node *node)
{
    if (self->is_backbone[node->index])
        return true;
    /* A tensor that the profile lacks lies between a layer and the activation fused with it. */
    const dnn_value *input = node->inputs[0];
    if (is_computed_float(input) && !dnn_profile_find(self->profile, input->name) &&
        input->producer)
        return rounds_result(self, input->producer);
    return (dnn_has_trait(node, DNN_MOVES_VALUES | DNN_AVERAGES) ||
            dnn_is_binary(node, DNN_BINARY_ADD)) &&
           all_operands(self, node, false);
}

/* In PipeCNN, only a layer with weights changes the format. */
static bool shares_format(const chooser *self, const dnn_node *node)
{
    bool is_pipecnn = self->plan->options->scheme == DNN_SCHEME_PIPECNN;
    bool is_rectifier =
        dnn_is_unary(node, DNN_UNARY_RELU) || dnn_is_unary(node, DNN_UNARY_LEAKY_RELU);
    return dnn_has_trait(node, DNN_MOVES_VALUES) || (is_pipecnn && is_rectifier);
}

static void study_node(chooser *self, const dnn_node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        const dnn_value *value = node->outputs[i];
        if (!is_computed_float(value))
            continue;
        tensor_facts *facts = &self->facts[value->index];
        facts->value = value;
        facts->is_never_negative = is_never_negative(self, node);
        bool is_usual = rounds_result(self, node);
        facts->is_score = !is_usual && self->plan->options->integer_only;
        facts->is_rounded = dnn_profile_find(self->profile, value->name) &&
                            !self->uses[value->index].exemption && (is_usual || facts->is_score);
        bool is_shared = facts->is_rounded && shares_format(self, node);
        for (int j = 0; is_shared && j < node->input_count; j++) {
            if (dnn_is_operand(node, j) && self->facts[node->inputs[j]->index].is_rounded)
                dnn_sets_join(self->plan->leaders, node->inputs[j]->index, value->index);
        }
    }
}

static bool check_range(const chooser *self, const dnn_value *value, dnn_error *error)
{
    const dnn_histogram *histogram = dnn_profile_find(self->profile, value->name);
    if (!histogram && !dnn_is_fused_away(value))
        return dnn_fail(error, "the profile is of another model: it has no tensor '%s'",
                        value->name);
    if (histogram && histogram->not_finite > 0 && self->facts[value->index].is_rounded &&
        !dnn_may_be_masked(self->uses, value))
        return dnn_fail(error,
                        "tensor '%s' is NaN or infinite on the calibration data: check the inputs "
                        "and their preprocessing",
                        value->name);
    return true;
}

/* State comes back in the format that it left in, so that passing it on rounds nothing. */
static void join_state(const chooser *self)
{
    const dnn_graph *graph = self->graph;
    for (int back = 1; back <= graph->input_count && back <= graph->output_count; back++) {
        const dnn_value *before = graph->inputs[graph->input_count - back];
        const dnn_value *after = graph->outputs[graph->output_count - back];
        if (before->is_state && after->is_state && self->facts[before->index].is_rounded &&
            self->facts[after->index].is_rounded)
            dnn_sets_join(self->plan->leaders, before->index, after->index);
    }
}

static bool study(chooser *self, dnn_error *error)
{
    const dnn_graph *graph = self->graph;
    dnn_sets_start(self->plan->leaders, graph->value_count);
    for (int i = 0; i < graph->input_count; i++) {
        const dnn_value *input = graph->inputs[i];
        const dnn_histogram *histogram = dnn_profile_find(self->profile, input->name);
        if (input->type != DNN_FLOAT32)
            continue;
        /* Nothing but the data can tell an input's sign. */
        self->facts[input->index] =
            (tensor_facts){.value = input,
                           .is_rounded = !self->uses[input->index].exemption,
                           .is_never_negative = histogram && histogram->min >= 0};
        if (!check_range(self, input, error))
            return false;
    }
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        study_node(self, node);
        if (is_computed_float(node->outputs[0]) && !check_range(self, node->outputs[0], error))
            return false;
        for (int j = 1; j < node->output_count; j++) {
            const dnn_value *other = node->outputs[j];
            if (self->facts[other->index].is_rounded && !check_range(self, other, error))
                return false;
        }
    }
    join_state(self);
    return true;
}

/* Clipping a score changes the answer, so what leaves the integers keeps its whole range. What is
 * still to be averaged is no score yet. */
static bool is_final(const chooser *self, const dnn_value *value)
{
    const dnn_node *reader = value->last_reader;
    return value->is_output ||
           (reader && !self->is_backbone[reader->index] && !dnn_has_trait(reader, DNN_AVERAGES));
}

/* PipeCNN saturates before the activation, which then shrinks the negative levels. */
static double leak_of(const dnn_value *value)
{
    const dnn_node *node = value->producer;
    if (!dnn_is_unary(node, DNN_UNARY_LEAKY_RELU))
        return 1;
    float slope = dnn_node_float(node, "alpha", node->op->unary.alpha);
    return slope > 0 && slope < 1 ? slope : 1;
}

/* Scores that a mask has pushed far down need only stay well below the others. A mask itself
 * must outweigh any score that it is added to. */
static void drop_masked_scores(dnn_histogram *scores, bool is_sum)
{
    const double masked = 0x1p11;
    const float margin = is_sum ? 24 : 256;
    if (scores->max < -masked / 2 || (scores->min > -masked && scores->not_finite == 0))
        return;
    double lowest = 0;
    for (int bin = 0; bin < DNN_BIN_COUNT; bin++) {
        if (dnn_bin_edge(bin) >= masked) {
            scores->count -= scores->bins[1][bin];
            scores->bins[1][bin] = 0;
        } else if (scores->bins[1][bin]) {
            lowest = -dnn_bin_edge(bin + 1);
        }
    }
    scores->min = (float)lowest - margin;
}

/* With those of the constants that are moved into it. */
static bool add_values(const chooser *self, const dnn_value *value, dnn_histogram *all)
{
    const dnn_node *node = value->producer;
    dnn_histogram_merge(all, dnn_profile_find(self->profile, value->name));
    for (int i = 0; dnn_has_trait(node, DNN_MOVES_VALUES) && i < node->input_count; i++) {
        if (dnn_is_operand(node, i) && node->inputs[i]->constant &&
            !dnn_histogram_add_data(all, node->inputs[i]->constant, self->error))
            return false;
    }
    return true;
}

static int width_for_group(const chooser *self, int leader, const int *next_member)
{
    const dnn_quantize_options *options = self->plan->options;
    dnn_tensor_use use = {0};
    for (int member = leader; member >= 0; member = next_member[member]) {
        use.wants_precision |= self->uses[member].wants_precision || self->facts[member].is_score;
        use.is_multiplied |= self->uses[member].is_multiplied && !self->facts[member].is_score;
    }
    bool may_widen = !options->is_uniform && options->scheme != DNN_SCHEME_PIPECNN;
    return dnn_is_wide(use) && may_widen ? DNN_MOST_BITS : options->activation_bits;
}

static bool choose_for_group(const chooser *self, int leader, const int *next_member)
{
    const dnn_quantize_options *options = self->plan->options;
    dnn_histogram all = {0};
    dnn_demand demand = {&all, false, 1};
    bool may_be_masked = true;
    bool is_sum = false;
    const dnn_pin *pin = &self->plan->tensor_pins[leader];
    if (pin->bits == DNN_FLOAT_BITS)
        return true;
    dnn_quant_format format = {pin->bits ? pin->bits : width_for_group(self, leader, next_member),
                               options->scheme == DNN_SCHEME_SHIFT};
    for (int member = leader; member >= 0; member = next_member[member]) {
        const tensor_facts *facts = &self->facts[member];
        if (!add_values(self, facts->value, &all))
            return false;
        may_be_masked = may_be_masked && dnn_may_be_masked(self->uses, facts->value);
        is_sum = is_sum || dnn_has_role(facts->value->last_reader, DNN_ROLE_SOFTMAX);
        format.is_unsigned = format.is_unsigned && facts->is_never_negative;
        if (options->scheme == DNN_SCHEME_PIPECNN)
            demand.negative_reach = fmin(demand.negative_reach, leak_of(facts->value));
        demand.keeps_range = demand.keeps_range || is_final(self, facts->value);
    }
    if (may_be_masked)
        drop_masked_scores(&all, is_sum);
    if (options->scheme == DNN_SCHEME_AFFINE)
        dnn_fit_affine(&demand, &format);
    else
        dnn_fit_power_of_two(&demand, &format);
    if (pin->has_fractions)
        format.step = dnn_step_of((int)dnn_clamp(dnn_fraction_bits(format.step),
                                                 pin->least_fraction, pin->most_fraction));
    if (pin->step > 0) {
        format.step = pin->step;
        format.zero_point = pin->zero_point;
        if (!pin->has_zero_point)
            dnn_fit_zero_point(&all, &format);
    }
    for (int member = leader; member >= 0; member = next_member[member])
        self->plan->formats[member] = format;
    return true;
}

static bool choose(const chooser *self, int *next_member)
{
    int count = self->graph->value_count;
    for (int i = 0; i < count; i++)
        next_member[i] = -1;
    for (int i = 0; i < count; i++) {
        int leader = self->plan->leaders[i] = dnn_set_leader(self->plan->leaders, i);
        if (leader != i) {
            next_member[i] = next_member[leader];
            next_member[leader] = i;
        }
    }
    for (int i = 0; i < count; i++) {
        if (self->facts[i].is_rounded && self->plan->leaders[i] == i &&
            !choose_for_group(self, i, next_member))
            return false;
    }
    return true;
}

/* PipeCNN shifts right by at least one bit, so an output may have to be coarser than it would. */
static bool leave_room_for_shifts(dnn_quant_plan *plan, const dnn_node *node,
                                  const int *next_member, dnn_error *error)
{
    int leader = plan->leaders[dnn_rounded_result(plan, node->outputs[0])->index];
    dnn_layer_terms terms = dnn_terms_of(plan, node);
    dnn_histogram weights = {0};
    if (!dnn_histogram_add_data(&weights, node->inputs[1]->constant, error))
        return false;
    int fraction = terms.pin.has_fractions
                       ? terms.pin.least_fraction
                       : dnn_covering_fraction((dnn_quant_format){8}, weights.min, weights.max);
    float finest = dnn_step_of(fraction - 1 + dnn_min(dnn_fraction_bits(terms.input.step), 0));
    for (int i = leader; i >= 0 && !plan->tensor_pins[leader].has_fractions; i = next_member[i])
        plan->formats[i].step = fmaxf(plan->formats[i].step, finest);
    return true;
}

bool dnn_choose_formats(const dnn_graph *graph, const dnn_profile *profile, dnn_quant_plan *plan,
                        dnn_error *error)
{
    dnn_heap work = {0};
    chooser self = {
        .graph = graph,
        .profile = profile,
        .plan = plan,
        .facts = dnn_heap_alloc(&work, graph->value_count, sizeof *self.facts, error),
        .is_backbone = dnn_find_backbone(graph, error),
        .uses = dnn_find_uses(graph, profile, plan->options, &work, error),
        .error = error,
    };
    int *next_member = dnn_heap_alloc(&work, graph->value_count, sizeof *next_member, error);
    bool ok = self.facts && self.is_backbone && self.uses && next_member && study(&self, error) &&
              choose(&self, next_member);
    for (int i = 0; plan->options->scheme == DNN_SCHEME_PIPECNN && i < graph->node_count; i++)
        ok = ok && (!dnn_rounds_weights(plan, graph->nodes[i]) ||
                    leave_room_for_shifts(plan, graph->nodes[i], next_member, error));
    free(self.is_backbone);
    dnn_heap_release(&work);
    return ok;
}
