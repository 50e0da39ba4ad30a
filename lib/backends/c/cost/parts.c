/* Least-squares fits to the traces and the objects of many layers, built by GCC 12 with -O2.
 * `scripts/bench cycles` shows how far the sums are off for each kind of layer. */
#include "backends/c/cost/parts.h"

enum { M0, M3, M4, RV32 };

static const struct {
    double cycles[RV32];
    int bytes[RV32 + 1];
} PARTS[] = {
    [DNN_PART_RUNNER] = {{0, 0, 0}, {142, 142, 138, 227}},
    [DNN_PART_STREAMED_RUNNER] = {{0, 0, 0}, {254, 226, 234, 346}},
    [DNN_PART_PORT_STEP] = {{22, 18, 18}, {0, 0, 0, 0}},
    [DNN_PART_PORT_ROW] = {{53, 45, 45}, {41, 37, 36, 32}},
    [DNN_PART_STRIP_CALL] = {{18, 14, 14}, {32, 36, 36, 28}},
    [DNN_PART_MATHEMATICS] = {{0, 0, 0}, {800, 800, 800, 800}},
    [DNN_PART_DETECTOR] = {{0, 0, 0}, {5500, 5500, 5500, 6500}},
    [DNN_PART_STEP] = {{54, 27, 23.1}, {9, 35, 0, 0}},
    [DNN_PART_SCALING_STEP] = {{265, 148, 179}, {58, 2, 0, 0}},
    [DNN_PART_ROW] = {{0, 13.7, 13.6}, {0, 0, 0, 0}},
    [DNN_PART_PIXEL] = {{14.2, 7.5, 3.9}, {55, 39, 35, 34}},
    [DNN_PART_CHANNEL] = {{9.2, 3.9, 1.7}, {72, 65, 66, 64}},
    [DNN_PART_TILED_STEP] = {{58, 53, 51}, {94, 96, 96, 149}},
    [DNN_PART_TILED_CALL] = {{26.5, 19, 18.8}, {0, 0, 0, 0}},
    [DNN_PART_TILED_TAP] = {{10.6, 7.3, 7.4}, {16, 16, 15, 23}},
    [DNN_PART_TILED_PADDED_TAP] = {{2.7, 4.8, 4.8}, {22, 13, 14, 35}},
    [DNN_PART_TILED_TURN] = {{11.9, 5.3, 1.4}, {49, 35, 34, 60}},
    [DNN_PART_TILED_FINISH] = {{30, 10.2, 12.4}, {66, 49, 9, 39}},
    [DNN_PART_SCALE_BY_SHIFT] = {{0, 16.1, 0}, {24, 0, 0, 0}},
    [DNN_PART_SCALE_BY_CONSTANT] = {{53, 17.1, 1.6}, {20, 12, 31, 46}},
    [DNN_PART_SCALE_BY_SIGN] = {{34, 0, 0}, {0, 0, 75, 78}},
    [DNN_PART_SCALE_BY_CHANNEL] = {{63, 26.6, 22.2}, {93, 114, 182, 222}},
    [DNN_PART_SCALE_WIDE_SUM] = {{110, 5.9, 1.6}, {50, 12, 17, 0}},
    [DNN_PART_CONSTANT_SHORT_SHIFT] = {{15.1, 0, 3.2}, {23, 9, 32, 43}},
    [DNN_PART_CONSTANT_TO_EVEN] = {{2.7, 0, 9.5}, {0, 0, 0, 15}},
    [DNN_PART_CONSTANT_TWICE] = {{0, 0.8, 8.6}, {3, 15, 10, 0}},
    [DNN_PART_VARIABLE_SHORT_SHIFT] = {{42, 14.2, 12.3}, {0, 0, 0, 7}},
    [DNN_PART_VARIABLE_TO_EVEN] = {{30, 11.9, 11.6}, {74, 40, 15, 12}},
    [DNN_PART_VARIABLE_TWICE] = {{4.2, 0, 0}, {52, 30, 0, 0}},
    [DNN_PART_DIVIDE] = {{0, 0, 0}, {152, 194, 196, 168}},
    [DNN_PART_DIVIDE_LONG] = {{855, 66, 55}, {153, 215, 218, 252}},
    [DNN_PART_LOOKUP] = {{5.3, 6.3, 9}, {20, 0, 40, 50}},
    [DNN_PART_CONVERT] = {{15.3, 1.3, 3.5}, {0, 0, 0, 0}},
    [DNN_PART_SUM_OF_TABLES] = {{7.7, 12.7, 20.5}, {64, 75, 104, 134}},
    [DNN_PART_SUM_OF_WEIGHTS] = {{54, 3.6, 4.4}, {43, 34, 38, 28}},
    [DNN_PART_PRODUCT] = {{0, 8.1, 14.5}, {36, 26, 57, 80}},
    [DNN_PART_QUOTIENT] = {{701, 152, 129}, {190, 209, 209, 240}},
    [DNN_PART_COPY_INLINE] = {{0.3, 3.2, 3.3}, {0, 13, 47, 50}},
    [DNN_PART_COPY] = {{60, 0, 0}, {15, 9, 52, 68}},
    [DNN_PART_COPY_WORD] = {{5.2, 4.8, 4.1}, {0, 0, 0, 0}},
    [DNN_PART_COPY_BYTE] = {{9.2, 2.5, 2.8}, {5, 2, 0, 0}},
    [DNN_PART_TRANSPOSE] = {{10.2, 0, 0}, {82, 54, 82, 75}},
    [DNN_PART_TRANSPOSE_DIVISION] = {{65, 0, 0}, {0, 0, 0, 0}},
    [DNN_PART_TRANSPOSE_AXIS] = {{8.8, 10.4, 9.6}, {0, 0, 0, 0}},
    [DNN_PART_TRANSPOSE_LOOPED_AXIS] = {{65, 15, 12.7}, {41, 49, 49, 56}},
    [DNN_PART_REMAP] = {{12.4, 10.5, 14.2}, {78, 32, 80, 111}},
    [DNN_PART_RESIZE] = {{491, 80, 64}, {269, 223, 241, 374}},
    [DNN_PART_MAX_POOL] = {{0, 3.2, 5.6}, {47, 64, 105, 86}},
    [DNN_PART_MAX_POOL_ROW] = {{15.1, 13.4, 13.4}, {42, 35, 36, 60}},
    [DNN_PART_MAX_POOL_TAP] = {{2.1, 0.6, 0.7}, {0, 0, 0, 0}},
    [DNN_PART_MEAN_POOL] = {{150, 9.1, 14.5}, {94, 0, 0, 86}},
    [DNN_PART_MEAN_POOL_TAP] = {{8.7, 5.8, 4.7}, {0, 0, 0, 0}},
    [DNN_PART_PADDED_POOL_TAP] = {{16.3, 15.6, 15.5}, {18, 0, 0, 0}},
    [DNN_PART_TOTAL] = {{11, 9.5, 10.1}, {105, 68, 103, 91}},
    [DNN_PART_TOTAL_TAP] = {{9.9, 7.9, 7.8}, {0, 0, 0, 0}},
    [DNN_PART_TOTAL_UNROLLED_TAP] = {{3.9, 3.3, 2.8}, {0, 0, 0, 0}},
    [DNN_PART_MEAN_BY_SHIFT] = {{79, 41, 41}, {219, 113, 113, 124}},
    [DNN_PART_MEAN_BY_SHIFT_LONG] = {{166, 42, 39}, {235, 135, 135, 160}},
    [DNN_PART_MEAN] = {{185, 52, 50}, {213, 206, 210, 258}},
    [DNN_PART_MEAN_LONG] = {{1054, 79, 69}, {223, 249, 247, 291}},
    [DNN_PART_SOFTMAX_PIXEL] = {{1004, 271, 254}, {603, 570, 607, 819}},
    [DNN_PART_SOFTMAX] = {{202, 104, 102}, {341, 0, 0, 0}},
    [DNN_PART_WIDE_SOFTMAX] = {{246, 123, 105}, {0, 0, 0, 0}},
    [DNN_PART_LEVEL_SOFTMAX_PIXEL] = {{809, 96, 86}, {167, 112, 121, 219}},
    [DNN_PART_LEVEL_SOFTMAX] = {{140, 35, 37}, {0, 0, 0, 0}},
    [DNN_PART_LOGARITHM] = {{865, 491, 459}, {99, 92, 98, 76}},
    [DNN_PART_NORM_PIXEL] = {{3685, 875, 772}, {577, 755, 810, 1011}},
    [DNN_PART_NORM] = {{343, 67, 61}, {0, 0, 0, 0}},
    [DNN_PART_GATE] = {{547, 170, 173}, {729, 487, 487, 560}},
    [DNN_PART_GATE_PRODUCT] = {{78, 12.1, 8.1}, {93, 111, 111, 128}},
    [DNN_PART_BLOCK] = {{37, 0, 3.6}, {179, 147, 176, 161}},
    [DNN_PART_BLOCK_TAP] = {{21, 9.5, 8.5}, {325, 260, 236, 324}},
    [DNN_PART_BLOCK_INPUT] = {{7.4, 5.4, 5.5}, {0, 0, 0, 0}},
    [DNN_PART_BLOCK_PRODUCT] = {{5.2, 4.3, 3.3}, {0, 0, 0, 0}},
    [DNN_PART_BLOCK_NIBBLE] = {{0, 1.2, 1}, {0, 0, 0, 0}},
    [DNN_PART_CONV] = {{9.8, 16.6, 22.1}, {86, 98, 91, 138}},
    [DNN_PART_CONV_TAP] = {{13.4, 9.9, 9}, {115, 68, 91, 120}},
    [DNN_PART_CONV_PRODUCT] = {{19.8, 9.6, 8.4}, {0, 0, 0, 0}},
    [DNN_PART_CONV_WIDE_PRODUCT] = {{57, 2.4, 0}, {0, 12, 11, 64}},
    [DNN_PART_CONV_COMPUTED_WEIGHT] = {{4.9, 2.5, 2.1}, {92, 75, 75, 86}},
    [DNN_PART_REFERENCE] = {{0, 0, 0}, {224, 215, 200, 283}},
    [DNN_PART_REFERENCE_CONVERT] = {{0, 0, 0}, {171, 186, 160, 246}},
    [DNN_PART_REFERENCE_UNARY] = {{0, 0, 0}, {232, 210, 238, 300}},
    [DNN_PART_REFERENCE_ARITHMETIC] = {{0, 0, 0}, {216, 216, 184, 294}},
    [DNN_PART_REFERENCE_PRODUCT] = {{0, 0, 0}, {358, 336, 306, 428}},
    [DNN_PART_REFERENCE_COPY] = {{0, 0, 0}, {63, 71, 72, 109}},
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
    bool is_m3 =
        dnn_target_has(target, DNN_HAS_THUMB2) && !dnn_target_has(target, DNN_HAS_PAIRED_MULTIPLY);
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
