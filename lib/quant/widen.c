/* Choosing the formats that get 16 bits: those that do the most harm for each multiplication. */
#include <stdlib.h>

#include "quant/harm.h"

/* Each attempt at an SQNR tunes the model again. If all these miss, everything is widened. */
enum { MOST_ATTEMPTS = 3 };

/* Formats stay narrow if together they add no more than this to the noise that is left. */
static const double NEGLIGIBLE_SHARE = 0.03;

/* Each attempt aims below the allowed noise, and the more so the later it comes. */
static const double MARGIN = 0.8;

typedef struct widener {
    dnn_search *search;
    dnn_suspect *suspects; /* the most harm for the cost first */
    dnn_suspect **mildest; /* the same, from the least harm up */
    int count;
    double spare_macs; /* the multiplications that may still get a wide input */
    dnn_error *error;
} widener;

static bool is_wide(const dnn_suspect *one)
{
    return one->pin->bits == DNN_MOST_BITS;
}

/* A tensor that no weights read still costs its memory. */
static double urgency(const dnn_suspect *one)
{
    return one->harm / (double)(one->macs + one->elements);
}

static int compare_urgency(const void *left, const void *right)
{
    const dnn_suspect *a = left;
    const dnn_suspect *b = right;
    if (urgency(a) != urgency(b))
        return urgency(a) > urgency(b) ? -1 : 1;
    if (!a->layer != !b->layer)
        return a->layer ? 1 : -1;
    return a->layer ? a->layer->index - b->layer->index : a->tensor->index - b->tensor->index;
}

static int compare_harm(const void *left, const void *right)
{
    const dnn_suspect *a = *(dnn_suspect *const *)left;
    const dnn_suspect *b = *(dnn_suspect *const *)right;
    if (a->harm != b->harm)
        return a->harm < b->harm ? -1 : 1;
    return a > b ? -1 : 1;
}

/* Noises add up. */
static double narrow_harm(const widener *self)
{
    double total = 0;
    for (int i = 0; i < self->count; i++)
        total += is_wide(&self->suspects[i]) ? 0 : self->suspects[i].harm;
    return total;
}

/* Widens by urgency until no more than that harm is left, as far as the multiplications allow. A
 * negative one widens all that they allow. */
static void widen_down_to(const widener *self, double allowed)
{
    for (int i = 0; i < self->count; i++)
        self->suspects[i].pin->bits = 0;
    double spare = self->spare_macs;
    for (int i = 0; i < self->count && narrow_harm(self) > allowed; i++) {
        const dnn_suspect *one = &self->suspects[i];
        double macs = one->tensor ? (double)one->macs : 0;
        if (macs > 0 && macs > spare)
            continue;
        one->pin->bits = DNN_MOST_BITS;
        spare -= macs;
    }
}

/* Takes the mildest back, while no more than that harm is left. */
static void narrow_up_to(const widener *self, double allowed)
{
    double left = narrow_harm(self);
    for (int i = 0; i < self->count; i++) {
        const dnn_suspect *one = self->mildest[i];
        if (is_wide(one) && left + one->harm <= allowed) {
            one->pin->bits = 0;
            left += one->harm;
        }
    }
}

/* Keeps the plan from the constraints if it has less noise than the best. */
static bool attempt(const widener *self, double *noise)
{
    dnn_search *search = self->search;
    dnn_candidate candidate;
    search->progress = (dnn_progress){&search->options, "trying wider formats", 1, 0};
    bool ok = dnn_try_constraints(search, &candidate, self->error);
    *noise = candidate.noise;
    if (ok && candidate.noise < search->best.noise)
        dnn_promote(search, &candidate);
    dnn_quant_plan_release(&candidate.plan);
    return ok;
}

static bool spend_all(const widener *self)
{
    double noise;
    widen_down_to(self, -1);
    narrow_up_to(self, narrow_harm(self) * (1 + NEGLIGIBLE_SHARE));
    return attempt(self, &noise);
}

/* Each attempt shows how much noise the harm that was left comes to, after tuning. */
static bool reach(const widener *self, double allowed_noise)
{
    double noise = self->search->best.noise;
    double margin = MARGIN;
    for (int round = 0; round <= MOST_ATTEMPTS && noise > allowed_noise; round++) {
        double before = narrow_harm(self);
        double allowed = round < MOST_ATTEMPTS ? before * allowed_noise / noise * margin : -1;
        widen_down_to(self, allowed);
        narrow_up_to(self, allowed);
        if ((round == MOST_ATTEMPTS || narrow_harm(self) < before) && !attempt(self, &noise))
            return false;
        margin *= margin;
    }
    return true;
}

static double spare_macs(const dnn_search *search)
{
    const dnn_quant_plan *plan = &search->best.plan;
    double spare = 0;
    for (int i = 0; i < search->graph->node_count; i++) {
        const dnn_node *node = search->graph->nodes[i];
        if (!dnn_is_weighted(node))
            continue;
        bool is_wide_already = plan->formats[node->inputs[0]->index].bits > 8;
        spare +=
            (double)dnn_layer_macs(node) * (search->options.mixed_percent - 100 * is_wide_already);
    }
    return search->options.is_mixed ? spare / 100 : INFINITY;
}

static double allowed_noise_of(const dnn_search *search)
{
    return pow(10, -search->options.min_sqnr / 10);
}

bool dnn_widen_among(dnn_search *search, dnn_suspects *suspects, dnn_error *error)
{
    if (suspects->count == 0)
        return true;
    widener self = {search, suspects->items, NULL, suspects->count, spare_macs(search), error};
    qsort(self.suspects, self.count, sizeof *self.suspects, compare_urgency);
    self.mildest = dnn_alloc(self.count, sizeof(dnn_suspect *), error);
    if (!self.mildest)
        return false;
    for (int i = 0; i < self.count; i++)
        self.mildest[i] = &self.suspects[i];
    qsort((void *)self.mildest, self.count, sizeof(dnn_suspect *), compare_harm);
    bool ok =
        search->options.min_sqnr != 0 ? reach(&self, allowed_noise_of(search)) : spend_all(&self);
    free((void *)self.mildest);
    return ok;
}

bool dnn_widen(dnn_search *search, dnn_error *error)
{
    bool has_target = search->options.min_sqnr != 0;
    if (has_target ? !(search->best.noise > allowed_noise_of(search)) : !search->options.is_mixed)
        return true;
    dnn_suspects suspects = {0};
    bool ok = dnn_measure_harm(search, has_target, &suspects, error) &&
              dnn_widen_among(search, &suspects, error) && dnn_reconsider_tuning(search, error);
    free(suspects.items);
    return ok;
}
