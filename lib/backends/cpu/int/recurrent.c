/* Recurrent layers on levels. Only the products are tuned, as loops that compilers vectorise. */
#include "backends/cpu/int/integers.h"
#include "ops/level_recurrent.h"

/* So many products of a byte and a level, less its zero point, fit 32 bits. */
enum { RUN = 256 };

static bool accepts(const dnn_op *op)
{
    return op->inputs[DNN_LEVEL_INPUT_WEIGHTS]->type == DNN_INT8 &&
           op->inputs[DNN_LEVEL_STATE_WEIGHTS]->type == DNN_INT8 &&
           dnn_largest_distance(op->inputs[DNN_LEVEL_SEQUENCE]->type,
                                op->formats[DNN_LEVEL_SEQUENCE].zero_point) <= UINT16_MAX;
}

DNN_INLINE int64_t dot_of(const dnn_level_vector *vector, const dnn_type type, const bool is_short,
                          const int8_t *weights)
{
    int32_t zero_point = vector->zero_point;
    int64_t total = 0;
    for (int first = 0; first < vector->count; first += RUN) {
        int32_t sum = 0;
        for (int i = first, end = dnn_min(first + RUN, vector->count); i < end; i++) {
            int32_t centred = dnn_level_at(type, vector->levels, i) - zero_point;
            sum += (is_short ? (int16_t)centred : centred) * weights[i];
        }
        total += sum;
    }
    return total;
}

static int64_t dot_product(const dnn_level_vector *vector, dnn_type type, const void *weights)
{
    (void)type;
    bool is_byte_sized = vector->zero_point >= INT8_MIN && vector->zero_point <= UINT8_MAX;
    if (vector->type == DNN_INT16 && vector->zero_point == 0)
        return dot_of(vector, DNN_INT16, true, weights);
    if (vector->type == DNN_INT8 && is_byte_sized)
        return dot_of(vector, DNN_INT8, true, weights);
    if (vector->type == DNN_UINT8 && is_byte_sized)
        return dot_of(vector, DNN_UINT8, true, weights);
    return dot_of(vector, vector->type, false, weights);
}

static void run(const dnn_op *op, const dnn_call *call)
{
    dnn_run_level_recurrent(op, call, dot_product);
}

const dnn_kernel DNN_PER_ISA(dnn_recurrent_integer) = {
    .name = "recurrent_integer",
    .family = &dnn_level_recurrent_family,
    .accepts = accepts,
    .run = run,
};
