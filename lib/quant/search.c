#include "quant/search.h"

#include "graph/copy.h"
#include "quant/refit/refit.h"

void dnn_search_release(dnn_search *search)
{
    dnn_quant_plan_release(&search->best.plan);
    dnn_heap_release(&search->equalised_profile.heap);
    dnn_graph_release(&search->equalised_graph);
    dnn_equaliser_release(&search->equaliser);
    dnn_validator_release(&search->validator);
    dnn_samples_release(&search->samples);
    dnn_heap_release(&search->profile.heap);
    dnn_quant_plan_release(&search->constraints);
}

static bool try_method(dnn_search *self, dnn_method method, float **peaks, dnn_candidate *candidate,
                       dnn_error *error)
{
    const dnn_graph *graph = dnn_graph_for(self, method);
    const dnn_profile *profile = dnn_profile_for(self, method);
    dnn_quant_plan *plan = &candidate->plan;
    *candidate = (dnn_candidate){method, .noise = NAN};
    bool ok = dnn_quant_plan_start(plan, graph, &self->options, error);
    if (ok)
        dnn_copy_pins(&self->constraints, self->graph, plan);
    ok = ok && dnn_choose_formats(graph, profile, plan, error) &&
         (method.is_tuned ? dnn_tune(graph, &self->samples, plan, peaks, &self->progress, error)
                          : dnn_round_layers(graph, plan, error)) &&
         (self->validator.tensor_count == 0 ||
          dnn_validate(&self->validator, graph, plan, &candidate->noise, error));
    return ok;
}

bool dnn_try_method(dnn_search *search, dnn_method method, dnn_candidate *candidate,
                    dnn_error *error)
{
    return try_method(search, method, NULL, candidate, error);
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

static bool compete(dnn_search *self, dnn_method method, float **peaks, dnn_error *error)
{
    dnn_candidate candidate;
    bool ok = try_method(self, method, peaks, &candidate, error);
    if (ok && (is_clearly_better(self, &candidate) || (method.is_equalised && self->must_equalise)))
        dnn_promote(self, &candidate);
    dnn_quant_plan_release(&candidate.plan);
    return ok;
}

bool dnn_search_methods(dnn_search *search, dnn_error *error)
{
    dnn_equaliser *equaliser = &search->equaliser;
    if (!dnn_try_method(search, (dnn_method){0}, &search->best, error))
        return false;
    search->untuned_noise = search->best.noise;
    if (search->options.skips_tuning || search->validator.tensor_count == 0 ||
        search->samples.fitting_count == search->samples.count)
        return !search->must_equalise ||
               dnn_fail(error, "the table of formats is of an equalised model, so it needs tuning, "
                               "on the inputs that it was made with");
    if (!dnn_equaliser_start(equaliser, search->graph, &search->best.plan, error))
        return false;
    search->progress = (dnn_progress){&search->options, "tuning", equaliser->has_groups ? 2 : 1, 0};
    if (!compete(search, (dnn_method){true, false}, equaliser->peaks, error))
        return false;
    return !equaliser->has_groups ||
           (dnn_equalise(equaliser, &search->best.plan, &search->samples,
                         &search->equalised_profile, error) &&
            dnn_graph_copy(search->graph, &search->equalised_graph, error) &&
            dnn_apply_gains(equaliser, &search->equalised_graph, error) &&
            compete(search, (dnn_method){true, true}, NULL, error));
}
