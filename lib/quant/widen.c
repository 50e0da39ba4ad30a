/* Reaching an SQNR with as few wide tensors as it takes. Each format's own noise is measured with
 * all else in floats. The noisiest are widened first, and each choice is tuned and validated. */
#include <stdlib.h>

#include "base/numbers.h"
#include "quant/search.h"

enum { WIDE_BITS = 16 };

/* In a choice of at most so many, each is tested for whether the others can do without it. */
enum { MOST_TO_PRUNE = 6 };

/* The formats of a group of tensors, or of a layer's weights. */
typedef struct suspect {
    const dnn_node *layer; /* NULL for tensors */
    int leader;
    dnn_pin *pin; /* among the constraints */
    double noise;
    int order;
} suspect;

typedef struct widener {
    dnn_search *search;
    double allowed_noise;
    suspect *suspects;
    int count;
    dnn_error *error;
} widener;

static void add_suspect(widener *self, const dnn_node *layer, int leader, dnn_pin *pin)
{
    self->suspects[self->count] = (suspect){layer, leader, pin, 0, self->count};
    self->count++;
}

static bool is_free(const dnn_pin *pin)
{
    return !pin->bits && !dnn_pins_step(pin);
}

static void list_suspects(widener *self)
{
    dnn_search *search = self->search;
    const dnn_quant_plan *plan = &search->best.plan;
    for (int i = 0; i < search->graph->value_count; i++) {
        int bits = plan->formats[i].bits;
        dnn_pin *pin = &search->constraints.tensor_pins[i];
        if (bits && bits < WIDE_BITS && plan->leaders[i] == i && is_free(pin))
            add_suspect(self, NULL, i, pin);
    }
    for (int i = 0; i < search->graph->node_count; i++) {
        dnn_pin *pin = &search->constraints.weight_pins[i];
        if (plan->layers[i].filters && plan->layers[i].bits < WIDE_BITS && is_free(pin))
            add_suspect(self, search->graph->nodes[i], 0, pin);
    }
}

/* A plan in which nothing but the suspect is rounded. */
static bool isolate(const widener *self, const suspect *one, const dnn_graph *graph,
                    dnn_quant_plan *alone)
{
    const dnn_quant_plan *best = &self->search->best.plan;
    if (!dnn_quant_plan_start(alone, graph, best->options, self->error))
        return false;
    for (int i = 0; i < graph->value_count; i++) {
        alone->leaders[i] = best->leaders[i];
        if (!one->layer && best->leaders[i] == one->leader)
            alone->formats[i] = best->formats[i];
    }
    if (!one->layer)
        return true;
    const dnn_node *node = graph->nodes[one->layer->index];
    dnn_layer_terms terms = dnn_terms_of(best, node);
    return dnn_round_layer(node, &terms, &alone->heap, &alone->layers[node->index], self->error);
}

static int compare_noise(const void *left, const void *right)
{
    const suspect *a = left;
    const suspect *b = right;
    if (a->noise != b->noise)
        return a->noise > b->noise ? -1 : 1;
    return a->order - b->order;
}

static bool rank_suspects(widener *self)
{
    /* About what tuning leaves of the noise of weights that are simply rounded. */
    const double tuned_share = 1.0 / 8;
    dnn_search *search = self->search;
    const dnn_graph *graph = dnn_graph_for(search, search->best.method);
    search->progress = (dnn_progress){&search->options, "measuring each layer", 1, 0};
    bool ok = true;
    for (int i = 0; ok && i < self->count; i++) {
        suspect *one = &self->suspects[i];
        dnn_quant_plan alone;
        dnn_progress_report(&search->progress, (double)i / self->count);
        ok = isolate(self, one, graph, &alone) &&
             dnn_validate(&search->validator, graph, &alone, &one->noise, self->error);
        one->noise *= one->layer && search->best.method.is_tuned ? tuned_share : 1;
        dnn_quant_plan_release(&alone);
    }
    qsort(self->suspects, self->count, sizeof *self->suspects, compare_noise);
    return ok;
}

static void widen_first(const widener *self, int count)
{
    for (int i = 0; i < self->count; i++)
        self->suspects[i].pin->bits = i < count ? WIDE_BITS : 0;
}

/* Keeps the plan from the constraints if it meets the target, or is the closest so far. */
static bool attempt(const widener *self, bool *meets)
{
    dnn_search *search = self->search;
    dnn_candidate candidate;
    search->progress = (dnn_progress){&search->options, "trying wider formats", 1, 0};
    bool ok = dnn_try_method(search, search->best.method, &candidate, self->error);
    *meets = ok && candidate.noise <= self->allowed_noise;
    if (*meets || (ok && candidate.noise < search->best.noise))
        dnn_promote(search, &candidate);
    dnn_quant_plan_release(&candidate.plan);
    return ok;
}

/* Noises add up, which tells roughly how many suspects must go. */
static int estimate_count(const widener *self)
{
    double total = 0;
    for (int i = 0; i < self->count; i++)
        total += self->suspects[i].noise;
    double left = total;
    int count = 0;
    do
        left -= self->suspects[count++].noise;
    while (count < self->count && left * self->search->best.noise > self->allowed_noise * total);
    return count;
}

/* Steps away from the estimate in growing strides until the answer is bracketed, then bisects.
 * The count is above the number of suspects if not even all of them do. */
static bool find_least_count(const widener *self, int *enough)
{
    int too_few = 0;
    int count = estimate_count(self);
    *enough = self->count + 1;
    for (int stride = 1; *enough - too_few > 1; stride *= 2) {
        bool meets;
        widen_first(self, count);
        if (!attempt(self, &meets))
            return false;
        *(meets ? enough : &too_few) = count;
        int middle = (too_few + *enough) / 2;
        count = meets ? dnn_max(count - stride, middle) : dnn_min(count + stride, middle);
    }
    return true;
}

static bool prune(const widener *self, int count)
{
    widen_first(self, count);
    for (int i = count - 2; count <= MOST_TO_PRUNE && i >= 0; i--) {
        bool meets;
        self->suspects[i].pin->bits = 0;
        if (!attempt(self, &meets))
            return false;
        self->suspects[i].pin->bits = meets ? 0 : WIDE_BITS;
    }
    return true;
}

bool dnn_widen(dnn_search *search, double allowed_noise, dnn_error *error)
{
    if (!(search->best.noise > allowed_noise))
        return true;
    size_t most = (size_t)search->graph->value_count + (size_t)search->graph->node_count;
    widener self = {search, allowed_noise, dnn_alloc(most, sizeof(suspect), error), 0, error};
    if (!self.suspects)
        return false;
    list_suspects(&self);
    int enough;
    bool ok = self.count == 0 || (rank_suspects(&self) && find_least_count(&self, &enough) &&
                                  (enough > self.count || prune(&self, enough)));
    free(self.suspects);
    return ok;
}
