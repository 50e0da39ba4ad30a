#include "quant/search.h"

#include "graph/copy.h"
#include "quant/refit/apply.h"
#include "quant/refit/refit.h"

void dnn_search_release(dnn_search *search)
{
    dnn_quant_plan_release(&search->best.plan);
    dnn_equaliser_release(&search->equaliser);
    dnn_validator_release(&search->validator);
    dnn_samples_release(&search->samples);
    dnn_heap_release(&search->profile.heap);
    dnn_quant_plan_release(&search->constraints);
}

/* The float model that plans are made for. */
typedef struct subject {
    const dnn_graph *graph;
    const dnn_profile *profile;
    const dnn_quant_plan *constraints;
} subject;

static subject own_subject(const dnn_search *self)
{
    return (subject){self->graph, &self->profile, &self->constraints};
}

/* With gains, every channel reaches the end of its tensor's range, and other samples take some far
 * beyond. A widened tensor has the bits to spare for those. */
static void add_headroom(const dnn_equaliser *equaliser, dnn_quant_plan *plan)
{
    const float headroom = 8;
    for (int i = 0; plan->options->activation_bits <= 8 && i < equaliser->grouping.tensor_count;
         i++) {
        if (equaliser->gains[i].factors && plan->formats[i].bits == DNN_MOST_BITS &&
            !dnn_pins_step(&plan->tensor_pins[plan->leaders[i]]))
            plan->formats[i].step *= headroom;
    }
}

static bool try_method(dnn_search *self, subject model, dnn_method method, dnn_candidate *candidate,
                       dnn_error *error)
{
    const dnn_graph *graph = model.graph;
    dnn_quant_plan *plan = &candidate->plan;
    *candidate = (dnn_candidate){method, .noise = NAN};
    if (!dnn_quant_plan_start(plan, graph, &self->options, error))
        return false;
    dnn_copy_pins(model.constraints, graph, plan);
    if (!dnn_choose_formats(graph, model.profile, plan, error))
        return false;
    if (method.is_equalised)
        add_headroom(&self->equaliser, plan);
    dnn_settle_gain_formats(graph, plan);
    return (method.is_tuned ? dnn_tune(graph, &self->samples, plan, &self->progress, error)
                            : dnn_round_layers(graph, plan, error)) &&
           (self->validator.tensor_count == 0 ||
            dnn_validate(&self->validator, graph, plan, &candidate->noise, error));
}

bool dnn_try_constraints(dnn_search *search, dnn_candidate *candidate, dnn_error *error)
{
    return try_method(search, own_subject(search), search->best.method, candidate, error);
}

void dnn_promote(dnn_search *search, dnn_candidate *candidate)
{
    dnn_candidate former = search->best;
    search->best = *candidate;
    *candidate = former;
}

/* Few samples for checking, or few values in each, give an uncertain figure. A method must then
 * win by more decibels. */
static bool is_clearly_better(const dnn_search *self, const dnn_candidate *candidate)
{
    int checks = self->samples.count - self->samples.fitting_count;
    double margin = (1 + 8 / sqrt((double)self->validator.fewest_values)) / checks;
    return dnn_decibels_of(candidate->noise) > dnn_decibels_of(self->best.noise) + margin;
}

static bool compete(dnn_search *self, subject model, dnn_method method, dnn_error *error)
{
    dnn_candidate candidate;
    bool ok = try_method(self, model, method, &candidate, error);
    if (ok && (is_clearly_better(self, &candidate) || (method.is_equalised && self->must_equalise)))
        dnn_promote(self, &candidate);
    dnn_quant_plan_release(&candidate.plan);
    return ok;
}

/* The same pins for the graph with its gains, in which the nodes have other indices. */
static bool carry_constraints(const dnn_search *self, const dnn_graph *equalised,
                              dnn_quant_plan *constraints, dnn_error *error)
{
    const dnn_graph *graph = self->graph;
    if (!dnn_quant_plan_start(constraints, equalised, &self->options, error))
        return false;
    for (int i = 0; i < graph->value_count; i++)
        constraints->tensor_pins[i] = self->constraints.tensor_pins[i];
    for (int i = 0; i < equalised->node_count; i++) {
        const dnn_value *result = equalised->nodes[i]->outputs[0];
        if (dnn_is_made_for_gains(result))
            constraints->tensor_pins[result->index].bits =
                dnn_is_beside_gains(result) ? DNN_MOST_BITS : self->options.activation_bits;
        if (!dnn_is_weighted(equalised->nodes[i]))
            continue;
        const dnn_value *original = dnn_map_get(&graph->values, result->name);
        constraints->weight_pins[i] = self->constraints.weight_pins[original->producer->index];
    }
    return true;
}

static bool try_equalising(dnn_search *self, dnn_error *error)
{
    dnn_graph graph = {0};
    dnn_profile profile = {0};
    dnn_quant_plan constraints = {0};
    bool ok =
        dnn_equalise(&self->equaliser, &self->best.plan, &self->samples, &profile, error) &&
        dnn_graph_copy(self->graph, &graph, error) &&
        dnn_apply_gains(&self->equaliser, &graph, error) &&
        carry_constraints(self, &graph, &constraints, error) &&
        compete(self, (subject){&graph, &profile, &constraints}, (dnn_method){true, true}, error);
    dnn_graph_release(&graph);
    bool has_won = ok && self->best.method.is_equalised;
    dnn_heap_release(has_won ? &self->profile.heap : &profile.heap);
    dnn_quant_plan_release(has_won ? &self->constraints : &constraints);
    if (!has_won)
        return ok;
    self->profile = profile;
    self->constraints = constraints;
    return dnn_apply_gains(&self->equaliser, self->graph, error);
}

static bool can_tune(const dnn_search *self)
{
    return !self->options.skips_tuning && self->validator.tensor_count > 0 &&
           self->samples.fitting_count < self->samples.count;
}

bool dnn_reconsider_tuning(dnn_search *search, dnn_error *error)
{
    if (search->best.method.is_tuned || !can_tune(search))
        return true;
    search->progress = (dnn_progress){&search->options, "tuning", 1, 0};
    return compete(search, own_subject(search), (dnn_method){true, false}, error);
}

bool dnn_search_methods(dnn_search *search, dnn_error *error)
{
    dnn_equaliser *equaliser = &search->equaliser;
    if (!try_method(search, own_subject(search), (dnn_method){0}, &search->best, error))
        return false;
    search->untuned_noise = search->best.noise;
    if (!can_tune(search))
        return !search->must_equalise ||
               dnn_fail(error, "the table of formats is of an equalised model, so it needs tuning, "
                               "on the inputs that it was made with");
    if (!dnn_equaliser_start(equaliser, search->graph, &search->profile, &search->best.plan, error))
        return false;
    search->progress = (dnn_progress){&search->options, "tuning", equaliser->has_groups ? 2 : 1, 0};
    return compete(search, own_subject(search), (dnn_method){true, false}, error) &&
           (!equaliser->has_groups || try_equalising(search, error));
}
