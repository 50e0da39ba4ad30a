/* Trading flash for speed. Each layer takes the kernel with the least sum of its cycles and its
 * bytes at a price, and the price is raised until everything fits. */
#include <math.h>
#include <stdlib.h>

#include "backends/c/emit.h"

/* Prices are powers of this. */
#define PRICE_STEP 1.25
enum { LOWEST_POWER = -10, HIGHEST_POWER = 54 };

/* The compiler's code is only estimated, so room is left for this share more of it, if there is
 * any. */
#define COMPILER_MARGIN 0.1

/* Without a budget, 1% of the flash is worth about 0.1% of the time, and at most this much. */
#define MOST_DEFAULT_PRICE 8.0

static double default_price(const dnn_plan_figures *plan)
{
    return fmin(0.1 * (double)plan->macs / ((double)plan->weight_bytes + 1), MOST_DEFAULT_PRICE);
}

static bool try_price(const dnn_c_job *job, int power, dnn_c_totals *totals, dnn_error *error)
{
    dnn_error quiet = {0}; /* notes are made when the files are kept */
    dnn_c_attempt attempt = {pow(PRICE_STEP, power)};
    return dnn_write_c(job, attempt, totals, &quiet) || dnn_fail_like(error, &quiet);
}

static double flash_bytes_of(const dnn_c_totals *totals)
{
    return round((double)totals->constant_bytes + totals->assembly_bytes + totals->compiled_bytes);
}

/* The lowest that keeps the flash within a limit, as the highest does. */
static bool find_price(const dnn_c_job *job, double limit, double *price, dnn_error *error)
{
    int low = LOWEST_POWER;
    int high = HIGHEST_POWER;
    while (low < high) {
        int middle = low + (high - low) / 2;
        dnn_c_totals totals;
        if (!try_price(job, middle, &totals, error))
            return false;
        if (flash_bytes_of(&totals) <= limit)
            high = middle;
        else
            low = middle + 1;
    }
    *price = pow(PRICE_STEP, high);
    return true;
}

static void take_totals(const dnn_c_totals *totals, dnn_emit_figures *figures)
{
    figures->constant_bytes = totals->constant_bytes;
    figures->flash_bytes = (uint64_t)flash_bytes_of(totals);
    figures->layer_count = totals->layer_count;
    figures->untimed_layers = totals->untimed_layers;
    figures->estimated_cycles = totals->cycles;
}

bool dnn_emit_c(const dnn_c_job *job, const dnn_emit_options *options, dnn_emit_figures *figures,
                dnn_error *error)
{
    uint64_t budget = options->flash_budget;
    dnn_c_attempt attempt = {default_price(&figures->plan), .keeps_files = job->folder != NULL};
    dnn_c_totals totals;
    if (budget > 0) {
        if (!try_price(job, HIGHEST_POWER, &totals, error))
            return false;
        take_totals(&totals, figures);
        if (figures->flash_bytes > budget) {
            figures->excess_flash_bytes = figures->flash_bytes - budget;
            return true;
        }
        double margin = fmin(COMPILER_MARGIN * totals.compiled_bytes,
                             (double)(budget - figures->flash_bytes) / 2);
        if (!find_price(job, (double)budget - margin, &attempt.byte_price, error))
            return false;
    }
    if (options->lists_layers) {
        attempt.layers = dnn_alloc((size_t)job->program->op_count, sizeof *attempt.layers, error);
        if (!attempt.layers)
            return false;
    }
    if (!dnn_write_c(job, attempt, &totals, error)) {
        free(attempt.layers);
        return false;
    }
    take_totals(&totals, figures);
    figures->layers = attempt.layers;
    return true;
}
