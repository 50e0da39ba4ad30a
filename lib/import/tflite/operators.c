/* The table of operators, and their options. Field numbers are those of TFLite's schema. */
#include <string.h>

#include "graph/operator.h"
#include "import/tflite/tflite.h"

/* By code. Later codes are StableHLO's. */
static const char NAMES[] =
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE "
    "EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D "
    "LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 "
    "RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS "
    "SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER "
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE "
    "UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT "
    "LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG "
    "PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE "
    "EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD "
    "REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV "
    "REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU "
    "SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE "
    "RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE "
    "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM "
    "BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D "
    "IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL "
    "CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS "
    "RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE "
    "RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 "
    "UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT ";

const char *dnn_tflite_operator_name(int64_t code, dnn_builder *builder)
{
    const char *name = code >= 0 ? NAMES : "";
    for (int64_t i = 0; i < code && *name; i++)
        name = strchr(name, ' ') + 1;
    dnn_heap *heap = &builder->graph->heap;
    name = *name ? dnn_heap_printf(heap, builder->error, "%.*s", (int)strcspn(name, " "), name)
                 : dnn_heap_printf(heap, builder->error, "builtin code %d", (int)code);
    return dnn_build_check(builder, name != NULL) ? name : "";
}

static int int_at(dnn_flat_table options, int field, int fallback)
{
    return (int)dnn_flat_integer(options, field, DNN_INT32, fallback);
}

static bool flag_at(dnn_flat_table options, int field)
{
    return dnn_flat_integer(options, field, DNN_UINT8, 0) != 0;
}

static void strides(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    settings->pads_same = !flag_at(options, 0);
    settings->window.x.stride = int_at(options, 1, 0);
    settings->window.y.stride = int_at(options, 2, 0);
}

static void conv(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    strides(options, settings);
    settings->window.x.dilation = int_at(options, 4, 1);
    settings->window.y.dilation = int_at(options, 5, 1);
}

static void depthwise(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    strides(options, settings);
    settings->window.x.dilation = int_at(options, 5, 1);
    settings->window.y.dilation = int_at(options, 6, 1);
}

static void pool(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    strides(options, settings);
    settings->window.x.size = int_at(options, 3, 0);
    settings->window.y.size = int_at(options, 4, 0);
}

static void lrn(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    settings->radius = int_at(options, 0, 0);
    settings->bias = dnn_flat_float(options, 1);
    settings->alpha = dnn_flat_float(options, 2);
    settings->beta = dnn_flat_float(options, 3);
}

static void bilinear(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    settings->aligns_corners = flag_at(options, 2);
    settings->has_half_pixels = flag_at(options, 3);
}

static void nearest(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    settings->aligns_corners = flag_at(options, 0);
    settings->has_half_pixels = flag_at(options, 1);
}

static void block(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    settings->block = int_at(options, 0, 0);
}

static void axis(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    settings->axis = int_at(options, 0, 0);
}

static void count_and_axis(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    settings->axis = int_at(options, 1, 0);
}

static void gather(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    axis(options, settings);
    settings->batch_axes = int_at(options, 1, 0);
}

static void running_sum(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    settings->is_exclusive = flag_at(options, 0);
    settings->is_reversed = flag_at(options, 1);
}

static void dims(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    dnn_flat_vector list = dnn_flat_numbers(options, 0, DNN_INT32);
    if (list.count > DNN_MAX_RANK)
        dnn_build_fail(options.file->builder, "more than %d axes are not supported", DNN_MAX_RANK);
    for (int i = 0; i < list.count && i < DNN_MAX_RANK; i++)
        settings->dims.items[settings->dims.count++] = dnn_flat_integer_at(list, i);
}

static void reducer(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    settings->keeps_dims = flag_at(options, 0);
}

static void masks(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    settings->begin_mask = int_at(options, 0, 0);
    settings->end_mask = int_at(options, 1, 0);
    settings->ellipsis_mask = int_at(options, 2, 0);
    settings->new_axis_mask = int_at(options, 3, 0);
    settings->shrink_axis_mask = int_at(options, 4, 0);
    if (flag_at(options, 5))
        dnn_build_fail(options.file->builder, "ends that are offsets are not supported");
}

static void slope(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    settings->alpha = dnn_flat_float(options, 0);
}

static void adjoints(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    settings->flips[0] = flag_at(options, 0);
    settings->flips[1] = flag_at(options, 1);
}

static void mirror(dnn_flat_table options, dnn_nhwc_settings *settings)
{
    settings->repeats_edge = flag_at(options, 0);
}

#define EXACT DNN_TFLITE_EXACT
#define APPROXIMATE DNN_TFLITE_APPROXIMATE
#define MOVES DNN_TFLITE_MOVES
#define BLENDS DNN_TFLITE_BLENDS
#define BY_ITSELF DNN_TFLITE_BY_ITSELF

static const dnn_tflite_operator OPERATORS[] = {
    {"ABS", 1, 1, dnn_nhwc_unary, "Abs", APPROXIMATE},
    {"ADD", 2, 2, dnn_tflite_arithmetic, "Add", BY_ITSELF, 1},
    {"ADD_N", 2, DNN_MANY, dnn_nhwc_combine, "Add", APPROXIMATE},
    {"ARG_MAX", 2, 2, dnn_nhwc_arg_extreme, "ArgMax", EXACT},
    {"ARG_MIN", 2, 2, dnn_nhwc_arg_extreme, "ArgMin", EXACT},
    {"ATAN2", 2, 2, dnn_nhwc_atan2, NULL, APPROXIMATE},
    {"AVERAGE_POOL_2D", 1, 1, dnn_nhwc_pool, "AveragePool", BLENDS, 6, pool},
    {"BATCH_MATMUL", 2, 2, dnn_tflite_matmul, NULL, BY_ITSELF, 0, adjoints},
    {"BATCH_TO_SPACE_ND", 3, 3, dnn_nhwc_batch_to_space, NULL, MOVES},
    {"BITWISE_XOR", 2, 2, dnn_nhwc_combine, "BitwiseXor", MOVES},
    {"BROADCAST_TO", 2, 2, dnn_nhwc_broadcast, NULL, MOVES},
    {"CAST", 1, 1, dnn_nhwc_convert, NULL, MOVES},
    {"CEIL", 1, 1, dnn_nhwc_unary, "Ceil", APPROXIMATE},
    {"CONCATENATION", 1, DNN_MANY, dnn_tflite_concat, NULL, MOVES, 2, axis},
    {"CONV_2D", 2, 3, dnn_tflite_conv, NULL, BY_ITSELF, 4, conv},
    {"CONV_3D", 2, 3, dnn_tflite_conv_3d, NULL, APPROXIMATE, 5},
    {"COS", 1, 1, dnn_nhwc_unary, "Cos", APPROXIMATE},
    {"CUMSUM", 2, 2, dnn_nhwc_running_sum, NULL, APPROXIMATE, 0, running_sum},
    {"Convolution2DTransposeBias", 3, 3, dnn_tflite_mediapipe_transposed_conv, NULL, BY_ITSELF},
    {"DENSIFY", 1, 1, dnn_tflite_keep, NULL, BY_ITSELF},
    {"DEPTHWISE_CONV_2D", 2, 3, dnn_tflite_depthwise, NULL, BY_ITSELF, 5, depthwise},
    {"DEPTH_TO_SPACE", 1, 1, dnn_nhwc_blocks, "DepthToSpace", MOVES, 0, block},
    {"DEQUANTIZE", 1, 1, dnn_tflite_convert, NULL, BY_ITSELF},
    {"DIV", 2, 2, dnn_nhwc_combine, "Div", APPROXIMATE, 1},
    {"DYNAMIC_UPDATE_SLICE", 3, 3, dnn_nhwc_update_slice, NULL, MOVES},
    {"ELU", 1, 1, dnn_nhwc_unary, "Elu", EXACT},
    {"EMBEDDING_LOOKUP", 2, 2, dnn_tflite_embedding, NULL, EXACT},
    {"EQUAL", 2, 2, dnn_tflite_compare, "Equal", BY_ITSELF},
    {"EXP", 1, 1, dnn_nhwc_unary, "Exp", APPROXIMATE},
    {"EXPAND_DIMS", 2, 2, dnn_nhwc_expand_dims, NULL, MOVES},
    {"FILL", 2, 2, dnn_nhwc_fill, NULL, MOVES},
    {"FLOOR", 1, 1, dnn_nhwc_unary, "Floor", APPROXIMATE},
    {"FLOOR_DIV", 2, 2, dnn_tflite_floor_divide, NULL, APPROXIMATE},
    {"FLOOR_MOD", 2, 2, dnn_nhwc_floored_rest, "Mod", APPROXIMATE},
    {"FULLY_CONNECTED", 2, 3, dnn_tflite_dense, NULL, BY_ITSELF, 1},
    {"GATHER", 2, 2, dnn_nhwc_gather, NULL, MOVES, 0, gather},
    {"GATHER_ND", 2, 2, dnn_nhwc_gather_slices, NULL, MOVES},
    {"GELU", 1, 1, dnn_tflite_gelu, NULL, APPROXIMATE},
    {"GREATER", 2, 2, dnn_tflite_compare, "Greater", BY_ITSELF},
    {"GREATER_EQUAL", 2, 2, dnn_tflite_compare, "GreaterOrEqual", BY_ITSELF},
    {"HARD_SWISH", 1, 1, dnn_nhwc_unary, "HardSwish", EXACT},
    {"L2_NORMALIZATION", 1, 1, dnn_tflite_l2_normalize, NULL, APPROXIMATE, 1},
    {"LEAKY_RELU", 1, 1, dnn_nhwc_leaky_relu, NULL, EXACT, 0, slope},
    {"LESS", 2, 2, dnn_tflite_compare, "Less", BY_ITSELF},
    {"LESS_EQUAL", 2, 2, dnn_tflite_compare, "LessOrEqual", BY_ITSELF},
    {"LOCAL_RESPONSE_NORMALIZATION", 1, 1, dnn_nhwc_lrn, NULL, APPROXIMATE, 0, lrn},
    {"LOG", 1, 1, dnn_nhwc_unary, "Log", APPROXIMATE},
    {"LOGICAL_AND", 2, 2, dnn_nhwc_combine, "And", MOVES},
    {"LOGICAL_NOT", 1, 1, dnn_nhwc_unary, "Not", MOVES},
    {"LOGICAL_OR", 2, 2, dnn_nhwc_combine, "Or", MOVES},
    {"LOGISTIC", 1, 1, dnn_nhwc_unary, "Sigmoid", EXACT},
    {"LOG_SOFTMAX", 1, 1, dnn_nhwc_softmax, "LogSoftmax", APPROXIMATE},
    {"MAXIMUM", 2, 2, dnn_nhwc_combine, "Max", MOVES},
    {"MAX_POOL_2D", 1, 1, dnn_nhwc_pool, "MaxPool", MOVES, 6, pool},
    {"MEAN", 2, 2, dnn_nhwc_reduce, "ReduceMean", EXACT, 0, reducer},
    {"MINIMUM", 2, 2, dnn_nhwc_combine, "Min", MOVES},
    {"MIRROR_PAD", 2, 2, dnn_nhwc_mirror_pad, NULL, MOVES, 0, mirror},
    {"MUL", 2, 2, dnn_tflite_arithmetic, "Mul", BY_ITSELF, 1},
    {"NEG", 1, 1, dnn_nhwc_unary, "Neg", APPROXIMATE},
    {"NON_MAX_SUPPRESSION_V4", 5, 5, dnn_tflite_suppress, NULL, EXACT},
    {"NON_MAX_SUPPRESSION_V5", 6, 6, dnn_tflite_suppress, NULL, EXACT},
    {"NOT_EQUAL", 2, 2, dnn_tflite_compare, NULL, BY_ITSELF},
    {"ONE_HOT", 4, 4, dnn_nhwc_one_hot, NULL, MOVES, 0, axis},
    {"PACK", 1, DNN_MANY, dnn_nhwc_pack, NULL, MOVES, 0, count_and_axis},
    {"PAD", 2, 2, dnn_nhwc_pad, NULL, MOVES},
    {"PADV2", 2, 3, dnn_nhwc_pad, NULL, MOVES},
    {"POW", 2, 2, dnn_nhwc_combine, "Pow", APPROXIMATE},
    {"PRELU", 2, 2, dnn_tflite_prelu, "PRelu", BY_ITSELF},
    {"QUANTIZE", 1, 1, dnn_tflite_convert, NULL, BY_ITSELF},
    {"RANGE", 3, 3, dnn_nhwc_range, NULL, MOVES},
    {"RANK", 1, 1, dnn_nhwc_rank, NULL, MOVES},
    {"REDUCE_ALL", 2, 2, dnn_nhwc_reduce_bools, "ReduceMin", MOVES, 0, reducer},
    {"REDUCE_ANY", 2, 2, dnn_nhwc_reduce_bools, "ReduceMax", MOVES, 0, reducer},
    {"REDUCE_MAX", 2, 2, dnn_nhwc_reduce, "ReduceMax", MOVES, 0, reducer},
    {"REDUCE_MIN", 2, 2, dnn_nhwc_reduce, "ReduceMin", MOVES, 0, reducer},
    {"REDUCE_PROD", 2, 2, dnn_nhwc_reduce, "ReduceProd", APPROXIMATE, 0, reducer},
    {"RELU", 1, 1, dnn_nhwc_unary, "Relu", EXACT},
    {"RELU6", 1, 1, dnn_nhwc_relu6, NULL, EXACT},
    {"RELU_0_TO_1", 1, 1, dnn_tflite_relu_0_to_1, NULL, EXACT},
    {"RELU_N1_TO_1", 1, 1, dnn_tflite_relu_n1_to_1, NULL, EXACT},
    {"RESHAPE", 1, 2, dnn_tflite_reshape, NULL, MOVES, 0, dims},
    {"RESIZE_BILINEAR", 2, 2, dnn_nhwc_resize_linear, NULL, BLENDS, 0, bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", 2, 2, dnn_nhwc_resize_nearest, NULL, MOVES, 0, nearest},
    {"REVERSE_V2", 2, 2, dnn_nhwc_reverse, NULL, MOVES},
    {"ROUND", 1, 1, dnn_nhwc_unary, "Round", APPROXIMATE},
    {"RSQRT", 1, 1, dnn_nhwc_rsqrt, NULL, APPROXIMATE},
    {"SCATTER_ND", 3, 3, dnn_nhwc_scatter_into_zeros, NULL, BLENDS},
    {"SELECT", 3, 3, dnn_nhwc_select_rows, NULL, MOVES},
    {"SELECT_V2", 3, 3, dnn_nhwc_select, NULL, MOVES},
    {"SHAPE", 1, 1, dnn_nhwc_measure, "Shape", MOVES},
    {"SIGN", 1, 1, dnn_nhwc_unary, "Sign", APPROXIMATE},
    {"SIN", 1, 1, dnn_nhwc_unary, "Sin", APPROXIMATE},
    {"SLICE", 3, 3, dnn_nhwc_slice, NULL, MOVES},
    {"SOFTMAX", 1, 1, dnn_tflite_softmax, "Softmax", EXACT},
    {"SPACE_TO_BATCH_ND", 3, 3, dnn_nhwc_space_to_batch, NULL, MOVES},
    {"SPACE_TO_DEPTH", 1, 1, dnn_nhwc_blocks, "SpaceToDepth", MOVES, 0, block},
    {"SPLIT", 2, 2, dnn_nhwc_split, NULL, MOVES},
    {"SPLIT_V", 3, 3, dnn_nhwc_split_sizes, NULL, MOVES},
    {"SQRT", 1, 1, dnn_nhwc_unary, "Sqrt", APPROXIMATE},
    {"SQUARE", 1, 1, dnn_nhwc_square, NULL, APPROXIMATE},
    {"SQUARED_DIFFERENCE", 2, 2, dnn_nhwc_squared_difference, NULL, APPROXIMATE},
    {"SQUEEZE", 1, 1, dnn_nhwc_squeeze, NULL, MOVES, 0, dims},
    {"STRIDED_SLICE", 4, 4, dnn_nhwc_strided_slice, NULL, MOVES, 0, masks},
    {"SUB", 2, 2, dnn_tflite_arithmetic, "Sub", BY_ITSELF, 1},
    {"SUM", 2, 2, dnn_nhwc_reduce, "ReduceSum", EXACT, 0, reducer},
    {"SVDF", 3, 5, dnn_tflite_svdf, NULL, BY_ITSELF, .state_inputs = 1U << 4},
    {"TANH", 1, 1, dnn_nhwc_unary, "Tanh", EXACT},
    {"TFLite_Detection_PostProcess", 3, 3, dnn_tflite_detect, NULL, EXACT},
    {"TILE", 2, 2, dnn_nhwc_tile, NULL, MOVES},
    {"TOPK_V2", 2, 2, dnn_tflite_top_k, NULL, MOVES},
    {"TRANSPOSE", 2, 2, dnn_nhwc_transpose, NULL, MOVES},
    {"TRANSPOSE_CONV", 3, 4, dnn_tflite_transposed_conv, NULL, BY_ITSELF, 4, strides},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", 1, 24, dnn_tflite_lstm, NULL, BY_ITSELF,
     .state_inputs = 3U << 18},
    {"UNPACK", 1, 1, dnn_nhwc_unpack, NULL, MOVES, 0, count_and_axis},
    {"ZEROS_LIKE", 1, 1, dnn_nhwc_zeros_like, NULL, BLENDS},
};

const dnn_tflite_operator *dnn_tflite_operator_named(const char *name)
{
    for (int i = 0; i < DNN_COUNT(OPERATORS); i++) {
        if (strcmp(OPERATORS[i].name, name) == 0)
            return &OPERATORS[i];
    }
    return NULL;
}

void dnn_tflite_list_operators(dnn_kind_list *list)
{
    for (int i = 0; i < DNN_COUNT(OPERATORS); i++)
        dnn_list_kinds(list, OPERATORS[i].name);
    dnn_list_kinds(list,
                   "CALL_ONCE " DNN_TFLITE_CONTROL_OPERATORS " " DNN_TFLITE_VARIABLE_OPERATORS);
}
