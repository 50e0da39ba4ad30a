/* Which weights stay in memory when not all can, and what the rest cost to stream. */
#include <stdlib.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/step.h"
#include "ops/conv.h"

/* In the time of a multiplication, roughly: reading and packing a byte of weights, and the share of
 * its multiplications that a convolution takes by Winograd's squares and rows. */
static const double STREAMED_BYTE_COST = 8, WINOGRAD_SHARE = 0.45, WINOGRAD_ROWS_SHARE = 0.65;

bool dnn_op_uses_winograd(const dnn_op *op)
{
    return op->family == &dnn_conv_family && dnn_conv_of(op)->winograd_size > 0;
}

/* Winograd's weights must be transformed, and those of an operation that runs in bands are held for
 * long or read many times. */
static bool is_dear_to_stream(const dnn_cpu_op *prepared)
{
    return dnn_op_uses_winograd(prepared->op) || prepared->first_step < prepared->last_step;
}

/* Small weights come before large ones, as each read has a fixed cost too. */
static int compare_claims(const void *left, const void *right)
{
    const dnn_cpu_op *a = *(dnn_cpu_op *const *)left, *b = *(dnn_cpu_op *const *)right;
    if (is_dear_to_stream(a) != is_dear_to_stream(b))
        return is_dear_to_stream(a) ? -1 : 1;
    if (dnn_packed_bytes(a) != dnn_packed_bytes(b))
        return dnn_packed_bytes(a) < dnn_packed_bytes(b) ? -1 : 1;
    return (int)(a - b);
}

/* The strips of an operation share the weights that the first one holds. */
static void follow_first_strips(dnn_cpu_op *ops, int count)
{
    for (int i = 0; i < count; i++) {
        int before = i - 1;
        if (ops[i].op->strip == 0)
            continue;
        while (ops[before].op->whole != ops[i].op->whole)
            before--;
        ops[i].is_resident = ops[before].is_resident;
    }
}

bool dnn_choose_residents(dnn_cpu_op *ops, int count, uint64_t limit, uint64_t *bytes,
                          dnn_error *error)
{
    dnn_cpu_op **claims = dnn_alloc(count, sizeof(dnn_cpu_op *), error);
    if (!claims)
        return false;
    for (int i = 0; i < count; i++)
        claims[i] = &ops[i];
    qsort(claims, (size_t)count, sizeof(dnn_cpu_op *), compare_claims);
    *bytes = 0;
    for (int i = 0; i < count; i++) {
        if (claims[i]->op->strip > 0)
            continue;
        claims[i]->is_resident = dnn_packed_bytes(claims[i]) <= limit - *bytes;
        *bytes += claims[i]->is_resident ? dnn_packed_bytes(claims[i]) : 0;
    }
    follow_first_strips(ops, count);
    free(claims);
    return true;
}

static double share_of_macs(const dnn_op *op)
{
    if (dnn_op_uses_winograd(op))
        return WINOGRAD_SHARE;
    return op->family == &dnn_conv_family && dnn_conv_of(op)->has_winograd_rows
               ? WINOGRAD_ROWS_SHARE
               : 1;
}

double dnn_estimate_pass(const dnn_cpu_op *ops, const dnn_plan *plan)
{
    enum { TRANSFORM_COST = 4 };
    double cost = 0;
    for (int step = 0; step < plan->step_count; step++) {
        const dnn_cpu_op *prepared = &ops[plan->steps[step].op];
        bool is_first = step == prepared->first_step;
        bool is_winograd = dnn_op_uses_winograd(prepared->op);
        if (is_first)
            cost += (double)dnn_op_macs(prepared->op) * share_of_macs(prepared->op);
        if (!prepared->is_resident && (is_first || prepared->tile_blocks > 0))
            cost += (double)dnn_packed_bytes(prepared) * STREAMED_BYTE_COST *
                    (is_winograd ? TRANSFORM_COST : 1);
    }
    return cost;
}
