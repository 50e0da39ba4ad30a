#include "quant/remedy.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "quant/harm.h"

/* In dB. Networks start to lose at their task below the first, and hardly do above the second. */
static const double POOR_SQNR = 15, GOOD_SQNR = 20;

/* An option is named if it gains so many dB. */
static const double WORTHWHILE_GAIN = 1.5;

enum { NAMED_SUSPECTS = 3 };

static const char POOR[] = "the result is poor";

typedef struct doctor {
    const dnn_search *search;
    dnn_quantize_summary *summary;
    dnn_search trial; /* borrows all but its options, constraints and best plan */
    dnn_suspects suspects;
    const char *trials;                  /* those that did better, in words */
    double best_sqnr;                    /* of the result and the trials */
    bool has_tuned, has_advised_16_bits; /* in one of those */
    dnn_error *error;
} doctor;

/* A few answers at the edge of a decision change with any rounding. */
static bool loses_answers(dnn_agreement agreement)
{
    int wrong = agreement.answers - agreement.kept;
    if (agreement.kind == DNN_AGREEMENT_BOXES)
        return dnn_max(wrong, agreement.added) > 2 + agreement.answers / 5;
    return wrong > 1 + agreement.answers / 10;
}

static int compare_harm(const void *left, const void *right)
{
    double a = ((const dnn_suspect *)left)->harm;
    double b = ((const dnn_suspect *)right)->harm;
    return (a < b) - (a > b);
}

/* Gives the names that a table of formats takes. The trial has no pins yet, so that those of a
 * table are suspects too. */
static bool warn(doctor *self)
{
    dnn_heap *heap = &self->search->graph->heap;
    const dnn_quantize_options *options = &self->search->options;
    /* Tuned weights of 8 bits with a scale per channel are hardly ever at fault. */
    bool suspects_weights = !self->summary->is_tuned || options->weight_bits < 8 ||
                            !dnn_has_channel_steps(options->scheme) || options->formats ||
                            options->activation_bits > 8;
    if (!dnn_measure_harm(&self->trial, suspects_weights, &self->suspects, self->error)) {
        self->suspects.count = 0;
        self->summary->warning = POOR;
        return self->error->code != DNN_ERROR_OUT_OF_MEMORY;
    }
    qsort(self->suspects.items, self->suspects.count, sizeof(dnn_suspect), compare_harm);
    const char *text = POOR;
    for (int i = 0; text && i < NAMED_SUSPECTS && i < self->suspects.count; i++) {
        const dnn_suspect *one = &self->suspects.items[i];
        if (!(one->harm > self->suspects.items[0].harm / 100))
            break;
        text = dnn_heap_printf(heap, self->error, "%s%s %s'%s' (%.1f dB%s)", text,
                               i == 0 ? "; rounding does the most harm at" : ",",
                               one->layer ? "the weights of " : "",
                               one->layer ? one->layer->name : one->tensor->name,
                               dnn_decibels_of(one->harm), i == 0 ? " from this alone" : "");
    }
    self->summary->warning = text;
    return text != NULL;
}

/* Starts again from the result. Its plan is borrowed, and so has no heap. */
static void reset_trial(doctor *self)
{
    dnn_search *trial = &self->trial;
    dnn_quant_plan_release(&trial->best.plan);
    trial->best = self->search->best;
    trial->best.plan.heap = (dnn_heap){0};
}

/* Leaves the suspects that `mixed` may widen. */
static void keep_free_tensors(dnn_suspects *suspects)
{
    int count = 0;
    for (int i = 0; i < suspects->count; i++) {
        const dnn_suspect *one = &suspects->items[i];
        if (one->tensor && !one->pin->bits && !dnn_pins_step(one->pin))
            suspects->items[count++] = *one;
    }
    suspects->count = count;
}

/* Options that the model cannot take give NaN, and no failure. */
static bool run_trial(doctor *self, bool is_tuned, double *sqnr)
{
    dnn_search *trial = &self->trial;
    reset_trial(self);
    trial->best.method.is_tuned = is_tuned;
    trial->progress = (dnn_progress){&trial->options, "trying other options", 1, 0};
    dnn_copy_pins(&self->search->constraints, trial->graph, &trial->constraints);
    bool ok;
    if (trial->options.is_mixed && !self->search->options.is_mixed) {
        keep_free_tensors(&self->suspects);
        ok = dnn_widen_among(trial, &self->suspects, self->error);
        *sqnr = dnn_decibels_of(trial->best.noise);
    } else {
        dnn_candidate candidate;
        ok = dnn_try_constraints(trial, &candidate, self->error);
        *sqnr = dnn_decibels_of(candidate.noise);
        dnn_quant_plan_release(&candidate.plan);
    }
    *sqnr = ok ? *sqnr : NAN;
    return ok || self->error->code != DNN_ERROR_OUT_OF_MEMORY;
}

/* Tuning takes long, so a trial has it only if wider formats have shown no gain without. The
 * result's own weights will not do: they are fitted to its errors. */
static bool consider(doctor *self, dnn_quantize_options options, const char *words)
{
    double needed = self->best_sqnr + WORTHWHILE_GAIN;
    double sqnr;
    self->trial.options = options;
    if (!run_trial(self, false, &sqnr))
        return false;
    bool tunes = !(sqnr > needed) && self->summary->is_tuned &&
                 options.scheme == self->search->options.scheme;
    if (tunes && !run_trial(self, true, &sqnr))
        return false;
    if (!(sqnr > needed))
        return true;
    self->best_sqnr = sqnr;
    self->has_tuned = tunes;
    const dnn_quantize_options *asked = &self->search->options;
    bool has_16_bits = asked->is_mixed || asked->activation_bits > 8;
    self->has_advised_16_bits |= !has_16_bits && (options.is_mixed || options.activation_bits > 8);
    self->trials =
        dnn_heap_printf(&self->search->graph->heap, self->error, "%s%s %s gave %.1f dB%s",
                        self->trials ? self->trials : "in a trial,", self->trials ? ";" : "", words,
                        sqnr, tunes || options.skips_tuning ? "" : " before tuning");
    return self->trials != NULL;
}

/* A scheme other than the default was chosen for some hardware, and is questioned only if poor. */
static bool try_scheme(doctor *self)
{
    dnn_quantize_options options = self->search->options;
    bool is_usual = options.scheme == DNN_SCHEME_SHIFT;
    if (options.formats || options.scheme == DNN_SCHEME_AFFINE ||
        (!is_usual && !self->summary->warning))
        return true;
    options.scheme = is_usual ? DNN_SCHEME_AFFINE : DNN_SCHEME_SHIFT;
    return consider(self, options, is_usual ? "`scheme` affine" : "`scheme` shift");
}

static bool has_answer(const doctor *self)
{
    return self->has_tuned || (self->trials && self->best_sqnr >= GOOD_SQNR);
}

static bool try_mixing(doctor *self)
{
    dnn_quantize_options options = self->search->options;
    if (options.is_mixed || options.min_sqnr != 0 || options.activation_bits > 8 ||
        has_answer(self))
        return true;
    options.is_mixed = true;
    options.mixed_percent = 25;
    return consider(self, options, "`mixed` 25");
}

static int next_width(int bits)
{
    return bits < 8 ? 8 : DNN_MOST_BITS;
}

static bool try_widths(doctor *self, int weight_bits, int activation_bits)
{
    dnn_quantize_options options = self->search->options;
    bool has_wider_weights = weight_bits > options.weight_bits;
    bool has_wider_activations = activation_bits > options.activation_bits;
    bool ends_mixing = options.is_mixed && activation_bits > 8;
    if (has_answer(self) || (!has_wider_weights && !has_wider_activations))
        return true;
    char weights[32] = "", activations[32] = "", words[128];
    if (has_wider_weights)
        snprintf(weights, sizeof weights, "`weight_bits` %d", weight_bits);
    if (has_wider_activations)
        snprintf(activations, sizeof activations, "`activation_bits` %d", activation_bits);
    snprintf(words, sizeof words, "%s%s%s%s", weights, *weights && *activations ? " " : "",
             activations, ends_mixing ? " in place of `mixed`" : "");
    options.weight_bits = weight_bits;
    options.activation_bits = activation_bits;
    options.is_mixed = options.is_mixed && !ends_mixing;
    return consider(self, options, words);
}

/* From the cheapest to run up, until one is enough. */
static bool try_more_bits(doctor *self)
{
    int weights = self->search->options.weight_bits;
    int activations = self->search->options.activation_bits;
    return try_widths(self, dnn_max(weights, 8), dnn_max(activations, 8)) && try_mixing(self) &&
           try_widths(self, weights, next_width(activations)) &&
           try_widths(self, next_width(weights), DNN_MOST_BITS);
}

static bool advise(doctor *self)
{
    const dnn_quantize_options *options = &self->search->options;
    dnn_quantize_summary *summary = self->summary;
    reset_trial(self);
    bool is_poor = summary->sqnr < POOR_SQNR || loses_answers(summary->agreement);
    if ((is_poor && !warn(self)) || !try_scheme(self) ||
        (summary->warning && options->scheme != DNN_SCHEME_PIPECNN && !try_more_bits(self)))
        return false;
    summary->advice = self->trials;
    if (summary->warning && !self->trials)
        summary->advice =
            options->formats ? "no option did better in a trial: change those formats in the table"
                             : "no option did better in a trial: check that the inputs are typical";
    if (options->is_uniform && self->has_advised_16_bits)
        summary->advice = dnn_heap_printf(&self->search->graph->heap, self->error,
                                          "%s; 16 bits need `opset` 21 or more", self->trials);
    return summary->advice || !self->trials;
}

bool dnn_find_remedies(const dnn_search *search, dnn_quantize_summary *summary, dnn_error *error)
{
    /* Who asks for an SQNR has been told whether it is reached. */
    if (search->options.min_sqnr != 0 &&
        (summary->sqnr < search->options.min_sqnr || !loses_answers(summary->agreement)))
        return true;
    dnn_error quiet = {0}; /* the trials' notes are about models that nobody gets */
    doctor self = {.search = search,
                   .summary = summary,
                   .trial = *search,
                   .best_sqnr = summary->sqnr,
                   .error = &quiet};
    dnn_search *trial = &self.trial;
    trial->best = (dnn_candidate){0};
    bool ok = dnn_quant_plan_start(&trial->constraints, search->graph, &trial->options, &quiet) &&
              advise(&self);
    free(self.suspects.items);
    dnn_quant_plan_release(&trial->best.plan);
    dnn_quant_plan_release(&trial->constraints);
    return ok || dnn_fail_like(error, &quiet);
}
