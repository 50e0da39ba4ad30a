/* Least-squares fits to the traces and the objects of many layers, built by GCC 12 with -O2.
 * `scripts/bench cycles` shows how far the sums are off for each kind of layer. */
#include "backends/c/cost/parts.h"

enum { M0, M3, M4, RV32 };

static const struct {
    double cycles[RV32];
    int bytes[RV32 + 1];
} PARTS[] = {
    [DNN_PART_RUNNER] = {{0, 0, 0}, {142, 142, 138, 226}},
    [DNN_PART_STEP] = {{54, 33, 21.8}, {0, 35, 27, 0}},
    [DNN_PART_SCALING_STEP] = {{36, 53, 174}, {88, 23, 0, 0}},
    [DNN_PART_ROW] = {{0, 9.7, 15.7}, {0, 0, 0, 0}},
    [DNN_PART_PIXEL] = {{14.6, 9.4, 4.4}, {64, 41, 26, 33}},
    [DNN_PART_CHANNEL] = {{9.5, 5.5, 2.4}, {66, 62, 57, 61}},
    [DNN_PART_TILED_STEP] = {{58, 53, 52}, {94, 96, 96, 149}},
    [DNN_PART_TILED_CALL] = {{26.2, 18.7, 18.1}, {0, 0, 0, 0}},
    [DNN_PART_TILED_TAP] = {{10.6, 7.3, 7.5}, {15, 15, 15, 24}},
    [DNN_PART_TILED_PADDED_TAP] = {{2.5, 4.7, 4.9}, {23, 14, 14, 35}},
    [DNN_PART_TILED_TURN] = {{12.7, 5.7, 1.4}, {49, 36, 34, 60}},
    [DNN_PART_TILED_FINISH] = {{29, 9.9, 12.1}, {79, 52, 46, 40}},
    [DNN_PART_SCALE_BY_SHIFT] = {{0, 16.3, 7.3}, {14, 0, 0, 0}},
    [DNN_PART_SCALE_BY_CONSTANT] = {{20.6, 17.6, 11.5}, {0, 1, 33, 54}},
    [DNN_PART_SCALE_BY_SIGN] = {{0, 0, 0}, {34, 16, 58, 82}},
    [DNN_PART_SCALE_BY_CHANNEL] = {{36, 27.2, 20}, {131, 143, 141, 222}},
    [DNN_PART_SCALE_WIDE_SUM] = {{151, 5.6, 0}, {59, 22, 26, 0}},
    [DNN_PART_CONSTANT_SHORT_SHIFT] = {{19.4, 0, 2.5}, {19, 1, 14, 34}},
    [DNN_PART_CONSTANT_TO_EVEN] = {{0, 0, 3.3}, {0, 0, 7, 21}},
    [DNN_PART_CONSTANT_TWICE] = {{36, 0.9, 0}, {5, 17, 0, 0}},
    [DNN_PART_VARIABLE_SHORT_SHIFT] = {{42, 13.9, 12.6}, {0, 0, 0, 6}},
    [DNN_PART_VARIABLE_TO_EVEN] = {{58, 11.7, 14}, {17, 5, 14, 13}},
    [DNN_PART_VARIABLE_TWICE] = {{36, 0, 0}, {0, 0, 0, 0}},
    [DNN_PART_DIVIDE] = {{160, 32, 0}, {165, 162, 154, 144}},
    [DNN_PART_DIVIDE_LONG] = {{1068, 64, 49}, {151, 234, 231, 261}},
    [DNN_PART_LOOKUP] = {{4.9, 4.4, 8.2}, {31, 2, 20, 53}},
    [DNN_PART_CONVERT] = {{25, 0, 0.1}, {0, 0, 0, 0}},
    [DNN_PART_SUM_OF_TABLES] = {{7.5, 11.5, 18.6}, {62, 63, 99, 129}},
    [DNN_PART_SUM_OF_WEIGHTS] = {{52, 1.8, 3.5}, {36, 20, 35, 35}},
    [DNN_PART_SUM_OF_SCALED] = {{0, 0, 0}, {0, 0, 0, 0}},
    [DNN_PART_PRODUCT] = {{0, 6.5, 12.3}, {27, 13, 47, 74}},
    [DNN_PART_QUOTIENT] = {{693, 151, 128}, {181, 198, 198, 227}},
    [DNN_PART_COPY_INLINE] = {{0, 3.7, 4.9}, {0, 12, 29, 52}},
    [DNN_PART_COPY] = {{29.4, 0, 0}, {0, 0, 0, 69}},
    [DNN_PART_COPY_WORD] = {{8.3, 4.6, 3.9}, {15, 8, 8, 9}},
    [DNN_PART_COPY_BYTE] = {{9.2, 1.8, 2.4}, {21, 0, 27, 0}},
    [DNN_PART_TRANSPOSE] = {{8.6, 0, 0}, {93, 50, 55, 73}},
    [DNN_PART_TRANSPOSE_DIVISION] = {{11.8, 0, 0}, {0, 0, 0, 0}},
    [DNN_PART_TRANSPOSE_AXIS] = {{12.7, 12.1, 11.7}, {0, 0, 0, 0}},
    [DNN_PART_TRANSPOSE_LOOPED_AXIS] = {{65, 16.7, 14.2}, {38, 55, 55, 63}},
    [DNN_PART_REMAP] = {{11.8, 9.1, 14}, {82, 33, 66, 113}},
    [DNN_PART_RESIZE] = {{0, 0, 0}, {0, 0, 0, 0}},
    [DNN_PART_MAX_POOL] = {{22.6, 21.7, 24.6}, {65, 62, 90, 89}},
    [DNN_PART_MAX_POOL_ROW] = {{7.9, 4.6, 4.7}, {38, 48, 48, 63}},
    [DNN_PART_MAX_POOL_TAP] = {{0, 0, 0}, {0, 0, 0, 0}},
    [DNN_PART_MEAN_POOL] = {{0, 0, 0}, {74, 0, 0, 0}},
    [DNN_PART_MEAN_POOL_TAP] = {{0, 6.8, 5.8}, {0, 0, 0, 0}},
    [DNN_PART_PADDED_POOL_TAP] = {{9.4, 8.9, 9.1}, {8, 0, 0, 0}},
    [DNN_PART_TOTAL] = {{41, 22.6, 26}, {63, 12, 25, 39}},
    [DNN_PART_TOTAL_TAP] = {{8.1, 6.6, 6.5}, {0, 0, 0, 0}},
    [DNN_PART_SOFTMAX_PIXEL] = {{1003, 269, 253}, {958, 573, 589, 822}},
    [DNN_PART_SOFTMAX] = {{201, 102, 101}, {0, 0, 0, 0}},
    [DNN_PART_WIDE_SOFTMAX] = {{0, 0, 0}, {0, 0, 0, 0}},
    [DNN_PART_LEVEL_SOFTMAX_PIXEL] = {{44, 12.8, 10.9}, {210, 125, 125, 144}},
    [DNN_PART_LEVEL_SOFTMAX] = {{439, 66, 56}, {0, 0, 0, 0}},
    [DNN_PART_LOGARITHM] = {{399, 406, 345}, {65, 80, 80, 92}},
    [DNN_PART_NORM_PIXEL] = {{3475, 896, 762}, {577, 631, 631, 726}},
    [DNN_PART_NORM] = {{354, 67, 57}, {0, 0, 0, 0}},
    [DNN_PART_GATE] = {{0, 0, 0}, {729, 487, 487, 560}},
    [DNN_PART_GATE_PRODUCT] = {{108, 21.8, 18.6}, {99, 113, 113, 129}},
    [DNN_PART_BLOCK] = {{35, 2.5, 2.2}, {154, 101, 133, 167}},
    [DNN_PART_BLOCK_TAP] = {{19.6, 11.7, 8.4}, {286, 246, 252, 324}},
    [DNN_PART_BLOCK_INPUT] = {{11.7, 4.9, 5.6}, {0, 0, 0, 0}},
    [DNN_PART_BLOCK_PRODUCT] = {{4.6, 4.3, 3.3}, {0, 0, 0, 0}},
    [DNN_PART_BLOCK_NIBBLE] = {{0, 0, 0}, {0, 0, 0, 0}},
    [DNN_PART_CONV] = {{19.7, 17.8, 25.9}, {78, 89, 108, 138}},
    [DNN_PART_CONV_TAP] = {{7.5, 9.7, 8.3}, {118, 67, 90, 120}},
    [DNN_PART_CONV_PRODUCT] = {{21.7, 9.4, 8.5}, {0, 0, 0, 0}},
    [DNN_PART_CONV_WIDE_PRODUCT] = {{56, 2.6, 0}, {0, 2, 9, 68}},
    [DNN_PART_CONV_COMPUTED_WEIGHT] = {{5.9, 2.3, 1.9}, {103, 78, 78, 90}},
    [DNN_PART_REFERENCE] = {{0, 0, 0}, {224, 215, 200, 283}},
    [DNN_PART_REFERENCE_CONVERT] = {{0, 0, 0}, {171, 186, 160, 246}},
    [DNN_PART_REFERENCE_UNARY] = {{0, 0, 0}, {232, 210, 238, 300}},
    [DNN_PART_REFERENCE_ARITHMETIC] = {{0, 0, 0}, {216, 216, 184, 294}},
    [DNN_PART_REFERENCE_PRODUCT] = {{0, 0, 0}, {358, 336, 306, 428}},
    [DNN_PART_REFERENCE_COPY] = {{0, 0, 0}, {0, 0, 0, 0}},
    [DNN_PART_REFERENCE_MOVE] = {{0, 0, 0}, {63, 71, 72, 109}},
    [DNN_PART_REFERENCE_POOL] = {{0, 0, 0}, {328, 300, 272, 368}},
    [DNN_PART_REFERENCE_RECURRENT] = {{0, 0, 0}, {1484, 1460, 1436, 1936}},
};

/* Later cores, and unknown ones, count as an M4. */
static int column_of(const dnn_target *target)
{
    if (dnn_target_has(target, DNN_HAS_RV32IM))
        return RV32;
    if (dnn_target_has(target, DNN_HAS_THUMB1_ONLY))
        return M0;
    bool is_m3 = dnn_target_has(target, DNN_HAS_THUMB2) && !dnn_target_has(target, DNN_HAS_PAIRED_MULTIPLY);
    return is_m3 ? M3 : M4;
}

void dnn_count_part(dnn_layer_cost *cost, dnn_code_part part, double times)
{
    int column = column_of(cost->target);
    if (times == 0)
        return;
    cost->compiled_bytes += PARTS[part].bytes[column];
    if (column != RV32)
        cost->cycles += times * PARTS[part].cycles[column];
}
