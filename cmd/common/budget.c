#include "common/budget.h"

#include <math.h>

#include "common/model.h"

enum { MOST_RECOMPUTE = 10000 }; /* percent; the library takes no more */

static bool fits(dnn_model *model, const dnn_plan_options *options, dnn_plan_figures *figures)
{
    dnn_error quiet = {0};
    return dnn_model_plan(model, options, figures, &quiet) && figures->excess_bytes == 0;
}

/* A share of recomputation with which the plan fits, or 0. A plan for the budget alone adds only
 * the multiplications that it needs, but the share also bounds other work, and so may have to be
 * more. */
static double recompute_that_fits(dnn_model *model, dnn_plan_options options,
                                  const dnn_plan_figures *missed)
{
    dnn_plan_figures figures;
    dnn_plan_options unbounded = options;
    unbounded.schedule = DNN_SCHEDULE_DEFAULT;
    unbounded.recompute = MOST_RECOMPUTE;
    for (int i = 0; i < options.memory_count && !options.budget; i++)
        unbounded.budget += options.memories[i].bytes;
    if (!fits(model, &unbounded, &figures))
        return 0;
    double added = 100 * ((double)figures.macs / fmax((double)missed->macs, 1) - 1);
    options.recompute = fmin(options.recompute + fmax(ceil(added), 1), MOST_RECOMPUTE);
    while (!fits(model, &options, &figures)) {
        if (options.recompute == MOST_RECOMPUTE)
            return 0;
        options.recompute = fmin(ceil(1.5 * options.recompute) + 2, MOST_RECOMPUTE);
    }
    return options.recompute;
}

void cli_advise_on_budget(dnn_model *model, const dnn_plan_options *options,
                          const dnn_plan_figures *missed)
{
    bool has_bands =
        options->schedule == DNN_SCHEDULE_DEFAULT || options->schedule == DNN_SCHEDULE_SMALLEST;
    if (!has_bands || options->separate_buffers)
        return;
    const char *goal = cli_overfilled_memory(missed) ? "fit these memories" : "meet the budget";
    dnn_plan_options streamed = *options;
    streamed.stream_rows = true;
    dnn_plan_figures figures;
    if (!options->stream_rows && fits(model, &streamed, &figures)) {
        cli_note("--stream-rows would %s", goal);
        return;
    }
    double percent = recompute_that_fits(model, *options, missed);
    if (percent > 0) {
        cli_note("--recompute %g would %s", percent, goal);
        return;
    }
    percent = options->stream_rows ? 0 : recompute_that_fits(model, streamed, missed);
    if (percent > 0)
        cli_note("--stream-rows with --recompute %g would %s", percent, goal);
    else
        cli_note("neither streaming rows nor recomputing would %s", goal);
}
