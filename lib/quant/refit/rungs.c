/* Rounding gains to few and short numbers. Few mean few tables; short ones give products that
 * floats hold exactly, so that other runtimes get our integers. */
#include <stdlib.h>

#include "base/numbers.h"
#include "quant/refit/equalise.h"

/* Gain nodes multiply by the rungs of a ladder: 1, 1.5, 2, 3, 4, 6 and so on. Channels on the same
 * rungs share a table. */
enum { MOST_RUNGS = 12 };

/* A product's gains become those of its operand times short numbers, within a span that 16-bit
 * levels can hold. */
void dnn_simplify_product_gains(dnn_equaliser *equaliser)
{
    const double span = 1 << (14 - DNN_GAIN_BITS);
    for (int i = 0; i < equaliser->grouping.tensor_count; i++) {
        const dnn_grouped_tensor *tensor = &equaliser->grouping.tensors[i];
        if (!tensor->loose_operand || dnn_needs_equal_gains(tensor->value->producer))
            continue;
        const double *from = equaliser->gains[tensor->loose_operand->index].factors;
        double *to = equaliser->gains[i].factors;
        double least = INFINITY;
        for (int c = 0; c < tensor->channels; c++)
            least = fmin(least, to[c] / from[c]);
        for (int c = 0; c < tensor->channels; c++)
            to[c] = from[c] * dnn_shortened(fmin(to[c] / from[c], least * span));
    }
}

/* Rung 0 is 1. The reciprocals of a ladder are 1, 4/3, 2 and so on. */
static double rung_gain(int rung, bool is_divided)
{
    double between = is_divided ? 4.0 / 3 : 1.5;
    return ldexp(rung & 1 ? between : 1, rung >> 1);
}

static int rung_below(double gain, bool is_divided)
{
    int rung = 2 * ilogb(gain);
    return rung + (rung_gain(rung + 1, is_divided) <= gain);
}

bool dnn_simplify_gains(dnn_equaliser *equaliser, dnn_error *error)
{
    const dnn_grouping *grouping = &equaliser->grouping;
    double *least = dnn_alloc(grouping->tensor_count, sizeof *least, error); /* by leader */
    for (int i = 0; least && i < grouping->tensor_count; i++) {
        double *own = &least[grouping->tensors[i].leader];
        for (int c = 0; c < grouping->tensors[i].channels; c++)
            *own = fmin(*own > 0 ? *own : INFINITY, equaliser->gains[i].factors[c]);
    }
    for (int i = 0; least && i < grouping->tensor_count; i++) {
        const dnn_grouped_tensor *tensor = &grouping->tensors[i];
        bool is_divided = grouping->tensors[tensor->leader].is_divided;
        bool needs_rungs = is_divided || grouping->tensors[tensor->leader].is_multiplied;
        double *gains = equaliser->gains[i].factors;
        for (int c = 0; c < tensor->channels; c++) {
            int top = rung_below(least[tensor->leader], is_divided) + MOST_RUNGS - 1;
            int rung = dnn_min(rung_below(gains[c], is_divided), top);
            /* Before a sum, the ratio of two gains must be short too. */
            rung &= grouping->tensors[tensor->leader].has_loose_sums ? ~1 : ~0;
            gains[c] = needs_rungs ? rung_gain(rung, is_divided) : dnn_shortened(gains[c]);
        }
    }
    bool ok = least != NULL;
    if (ok)
        dnn_simplify_product_gains(equaliser);
    free(least);
    return ok;
}
