dnn-operators(7)

# NAME

dnn-operators - the operators that dnn-tools reads, by format

# DESCRIPTION

These are the operators and layers that the tools read, under the names that each format gives
them. *dnn-fold --list-operators* prints the same lists. Some operators are supported only
in part; *dnn-formats*(5) and *dnn-onnx*(7) give their limits.

To check a model of your own, run *dnn-info*(1) on it. It names whatever is not supported.

# CAFFE

ABSVAL, AbsVal, Axpy, BN, BNLL, BatchNorm, Bias, CONCAT, CONVOLUTION, Clip,
Concat, Convolution, ConvolutionDepthwise, Crop, DECONVOLUTION, DROPOUT,
Deconvolution, DepthwiseConvolution, DetectionOutput, Dropout, ELTWISE, ELU,
EXP, Eltwise, Exp, FLATTEN, Flatten, INNER_PRODUCT, InnerProduct, Input, Interp,
LRN, Log, MVN, Mish, Normalize, POOLING, POWER, PReLU, Permute, Pooling, Power,
PriorBox, RELU, ReLU, ReLU6, Reduction, Reshape, SIGMOID, SILENCE, SLICE,
SOFTMAX, SPLIT, Scale, ShuffleChannel, Sigmoid, Silence, Slice, Softmax, Split,
Swish, TANH, TanH, Tile, Upsample.

# DARKNET

activation, avg, avgpool, batchnorm, conn, connected, conv, convolutional, cost,
crop, detection, dropout, empty, local, local_avgpool, logistic, max, maxpool,
region, reorg, reorg3d, route, sam, scale_channels, shortcut, silence, soft,
softmax, upsample, yolo.

# ONNX

Abs, Acos, Acosh, Add, And, ArgMax, ArgMin, Asin, Asinh, Atan, Atanh, Attention,
AveragePool, BatchNormalization, BitShift, BitwiseAnd, BitwiseNot, BitwiseOr,
BitwiseXor, Cast, CastLike, Ceil, Celu, Clip, Compress, Concat, Constant,
ConstantOfShape, Conv, ConvInteger, ConvTranspose, Cos, Cosh, CumSum,
DepthToSpace, DequantizeLinear, Div, Dropout, DynamicQuantizeLinear, Einsum,
Elu, Equal, Erf, Exp, Expand, Flatten, Floor, GRU, Gather, GatherElements,
GatherND, Gelu, Gemm, GlobalAveragePool, GlobalMaxPool, Greater, GreaterOrEqual,
GridSample, GroupNormalization, HardSigmoid, HardSwish, Hardmax, Identity, If,
InstanceNormalization, IsInf, IsNaN, LRN, LSTM, LayerNormalization, LeakyRelu,
Less, LessOrEqual, Log, LogSoftmax, Loop, LpNormalization, MatMul,
MatMulInteger, Max, MaxPool, MaxUnpool, Mean, Min, Mish, Mod, Mul, Neg,
NonMaxSuppression, Not, OneHot, Or, PRelu, Pad, Pow, QLinearConv, QLinearMatMul,
QuantizeLinear, RMSNormalization, RNN, Reciprocal, ReduceL1, ReduceL2,
ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd,
ReduceSum, ReduceSumSquare, Relu, Reshape, Resize, Round, Scan, Scatter,
ScatterElements, ScatterND, Selu, Shape, Shrink, Sigmoid, Sign, Sin, Sinh, Size,
Slice, Softmax, Softplus, Softsign, SpaceToDepth, Split, Sqrt, Squeeze, Sub,
Sum, Swish, Tan, Tanh, ThresholdedRelu, Tile, TopK, Transpose, Trilu, Unsqueeze,
Upsample, Where, Xor, com.microsoft/BiasGelu, com.microsoft/DequantizeLinear,
com.microsoft/DynamicQuantizeLSTM, com.microsoft/DynamicQuantizeMatMul,
com.microsoft/FastGelu, com.microsoft/FusedConv, com.microsoft/FusedGemm,
com.microsoft/FusedMatMul, com.microsoft/Gelu,
com.microsoft/MatMulIntegerToFloat, com.microsoft/MatMulNBits,
com.microsoft/QGemm, com.microsoft/QLinearAdd, com.microsoft/QLinearAveragePool,
com.microsoft/QLinearConcat, com.microsoft/QLinearGlobalAveragePool,
com.microsoft/QLinearLeakyRelu, com.microsoft/QLinearMul,
com.microsoft/QLinearSigmoid, com.microsoft/QLinearSoftmax,
com.microsoft/QuantizeLinear, com.microsoft/QuickGelu,
com.microsoft/SkipLayerNormalization, finn.custom_op.general/BipolarQuant,
finn.custom_op.general/Quant, onnx.brevitas/BipolarQuant, onnx.brevitas/Quant,
qonnx.custom_op.general/BipolarQuant, qonnx.custom_op.general/IntQuant,
qonnx.custom_op.general/Quant.

On constants and shapes only: Range.

# TENSORFLOW

Abs, Acos, Acosh, Add, AddN, AddV2, All, Any, ArgMax, ArgMin, Asin, Asinh, Atan,
Atan2, Atanh, AvgPool, BatchMatMul, BatchMatMulV2, BatchMatMulV3,
BatchNormWithGlobalNormalization, BatchToSpace, BatchToSpaceND, BiasAdd,
BiasAddV1, BitwiseAnd, BitwiseOr, BitwiseXor, BroadcastTo, Cast, Ceil,
CheckNumerics, ClipByValue, Concat, ConcatV2, Const, Conv2D,
Conv2DBackpropInput, Cos, Cosh, Cumsum, DepthToSpace, DepthwiseConv2dNative,
Dequantize, Div, Elu, EnsureShape, Equal, Erf, Exp, ExpandDims,
FakeQuantWithMinMaxArgs, FakeQuantWithMinMaxVars, Fill, Floor, FloorDiv,
FloorMod, FusedBatchNorm, FusedBatchNormV2, FusedBatchNormV3, Gather, GatherNd,
GatherV2, Greater, GreaterEqual, Identity, IdentityN, IsFinite, IsInf, IsNan,
LRN, LeakyRelu, Less, LessEqual, Log, LogSoftmax, LogicalAnd, LogicalNot,
LogicalOr, MatMul, MatrixBandPart, Max, MaxPool, Maximum, Mean, Merge, Min,
Minimum, MirrorPad, Mod, Mul, Neg, NotEqual, OneHot, Pack, Pad, PadV2,
Placeholder, PlaceholderWithDefault, Pow, PreventGradient, Prod, Range, Rank,
ReadVariableOp, RealDiv, Reciprocal, Relu, Relu6, Reshape, ResizeBilinear,
ResizeNearestNeighbor, ReverseV2, Round, Rsqrt, ScatterNd, Select, SelectV2,
Selu, Shape, Sigmoid, Sign, Sin, Sinh, Size, Slice, Snapshot, Softmax, Softplus,
Softsign, SpaceToBatch, SpaceToBatchND, SpaceToDepth, Split, SplitV, Sqrt,
Square, SquaredDifference, Squeeze, StopGradient, StridedSlice, Sub, Sum,
Switch, Tan, Tanh, TensorScatterAdd, TensorScatterMax, TensorScatterMin,
TensorScatterUpdate, Tile, TopKV2, Transpose, TruncateMod, Unpack, ZerosLike.

# TFLITE

ABS, ADD, ADD_N, ARG_MAX, ARG_MIN, ASSIGN_VARIABLE, ATAN2, AVERAGE_POOL_2D,
BATCH_MATMUL, BATCH_TO_SPACE_ND, BITWISE_XOR, BROADCAST_TO, CALL_ONCE, CAST,
CEIL, CONCATENATION, CONV_2D, CONV_3D, COS, CUMSUM, Convolution2DTransposeBias,
DENSIFY, DEPTHWISE_CONV_2D, DEPTH_TO_SPACE, DEQUANTIZE, DIV,
DYNAMIC_UPDATE_SLICE, ELU, EMBEDDING_LOOKUP, EQUAL, EXP, EXPAND_DIMS, FILL,
FLOOR, FLOOR_DIV, FLOOR_MOD, FULLY_CONNECTED, GATHER, GATHER_ND, GELU, GREATER,
GREATER_EQUAL, HARD_SWISH, IF, L2_NORMALIZATION, LEAKY_RELU, LESS, LESS_EQUAL,
LOCAL_RESPONSE_NORMALIZATION, LOG, LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR,
LOGISTIC, LOG_SOFTMAX, MAXIMUM, MAX_POOL_2D, MEAN, MINIMUM, MIRROR_PAD, MUL,
NEG, NON_MAX_SUPPRESSION_V4, NON_MAX_SUPPRESSION_V5, NOT_EQUAL, ONE_HOT, PACK,
PAD, PADV2, POW, PRELU, QUANTIZE, RANGE, RANK, READ_VARIABLE, REDUCE_ALL,
REDUCE_ANY, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, RELU, RELU6, RELU_0_TO_1,
RELU_N1_TO_1, RESHAPE, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, REVERSE_V2,
ROUND, RSQRT, SCATTER_ND, SELECT, SELECT_V2, SHAPE, SIGN, SIN, SLICE, SOFTMAX,
SPACE_TO_BATCH_ND, SPACE_TO_DEPTH, SPLIT, SPLIT_V, SQRT, SQUARE,
SQUARED_DIFFERENCE, SQUEEZE, STRIDED_SLICE, SUB, SUM, SVDF, TANH,
TFLite_Detection_PostProcess, TILE, TOPK_V2, TRANSPOSE, TRANSPOSE_CONV,
UNIDIRECTIONAL_SEQUENCE_LSTM, UNPACK, VAR_HANDLE, WHILE, ZEROS_LIKE.

# TORCH

Abs, Add, AddConstant, BatchNormalization, CAdd, CAddTable, CDivTable,
CMaxTable, CMinTable, CMul, CMulTable, CSubTable, Clamp, ClippedReLU, Concat,
ConcatTable, Contiguous, Copy, DataParallelTable, DepthConcat, DontCast,
Dropout, ELU, Exp, FlattenTable, GPU, GradientReversal, HardTanh, Identity,
InstanceNormalization, JoinTable, L1Penalty, LeakyReLU, Linear, Log, LogSoftMax,
MapTable, Max, Mean, Mul, MulConstant, Narrow, NarrowTable, Normalize, PReLU,
Padding, Parallel, ParallelTable, PixelShuffle, Power, RReLU, ReLU, ReLU6,
Reshape, Select, SelectTable, Sequential, ShaveImage, Sigmoid, SoftMax,
SoftPlus, SoftSign, SpatialAdaptiveAveragePooling, SpatialAdaptiveMaxPooling,
SpatialAveragePooling, SpatialBatchNormalization, SpatialConvolution,
SpatialConvolutionMM, SpatialConvolutionMap, SpatialCrossMapLRN,
SpatialDilatedConvolution, SpatialDilatedMaxPooling, SpatialDropout,
SpatialFullConvolution, SpatialLPPooling, SpatialLogSoftMax, SpatialMaxPooling,
SpatialMaxUnpooling, SpatialReflectionPadding, SpatialReplicationPadding,
SpatialSoftMax, SpatialSubSampling, SpatialUpSamplingBilinear,
SpatialUpSamplingNearest, SpatialZeroPadding, SplitTable, Sqrt, Square, Squeeze,
Sum, Tanh, Threshold, TotalVariation, Transpose, Unsqueeze, View, gModule.

# SEE ALSO

*dnn-fold*(1), *dnn-formats*(5), *dnn-onnx*(7)
