dnn-operators(7)

# NAME

dnn-operators - the operators that dnn-tools reads, by format

# DESCRIPTION

*dnn-fold --list-operators* prints these lists. The limits of single operators
are in *dnn-formats*(5) and *dnn-onnx*(7).

# CAFFE

ABSVAL, AbsVal, Axpy, BN, BNLL, BatchNorm, Bias, CONCAT, CONVOLUTION, Clip,
Concat, Convolution, ConvolutionDepthwise, Crop, DECONVOLUTION, DROPOUT,
Deconvolution, DepthwiseConvolution, Dropout, ELTWISE, ELU, EXP, Eltwise, Exp,
FLATTEN, Flatten, INNER_PRODUCT, InnerProduct, Input, Interp, LRN, Log, MVN,
Mish, Normalize, POOLING, POWER, PReLU, Permute, Pooling, Power, RELU, ReLU,
ReLU6, Reduction, Reshape, SIGMOID, SILENCE, SLICE, SOFTMAX, SPLIT, Scale,
ShuffleChannel, Sigmoid, Silence, Slice, Softmax, Split, Swish, TANH, TanH,
Tile, Upsample.

# DARKNET

activation, avg, avgpool, batchnorm, conn, connected, conv, convolutional, cost,
crop, detection, dropout, empty, local, local_avgpool, logistic, max, maxpool,
region, reorg, reorg3d, route, sam, scale_channels, shortcut, silence, soft,
softmax, upsample, yolo.

# ONNX

Abs, Acos, Acosh, Add, And, ArgMax, ArgMin, Asin, Asinh, Atan, Atanh,
AveragePool, BatchNormalization, BitShift, BitwiseAnd, BitwiseNot, BitwiseOr,
BitwiseXor, Cast, Ceil, Celu, Clip, Concat, Constant, ConstantOfShape, Conv,
ConvInteger, ConvTranspose, Cos, Cosh, CumSum, DepthToSpace, DequantizeLinear,
Div, Dropout, DynamicQuantizeLinear, Elu, Equal, Erf, Exp, Expand, Flatten,
Floor, GRU, Gather, GatherElements, GatherND, Gelu, Gemm, GlobalAveragePool,
GlobalMaxPool, Greater, GreaterOrEqual, GroupNormalization, HardSigmoid,
HardSwish, Identity, InstanceNormalization, IsInf, IsNaN, LRN, LSTM,
LayerNormalization, LeakyRelu, Less, LessOrEqual, Log, LogSoftmax,
LpNormalization, MatMul, MatMulInteger, Max, MaxPool, MaxUnpool, Mean, Min,
Mish, Mod, Mul, Neg, Not, Or, PRelu, Pad, Pow, QLinearConv, QLinearMatMul,
QuantizeLinear, RNN, Reciprocal, ReduceL1, ReduceL2, ReduceLogSum,
ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum,
ReduceSumSquare, Relu, Reshape, Resize, Round, ScatterElements, ScatterND, Selu,
Shape, Shrink, Sigmoid, Sign, Sin, Sinh, Size, Slice, Softmax, Softplus,
Softsign, SpaceToDepth, Split, Sqrt, Squeeze, Sub, Sum, Swish, Tan, Tanh,
ThresholdedRelu, Tile, TopK, Transpose, Unsqueeze, Upsample, Where, Xor,
com.microsoft/BiasGelu, com.microsoft/DequantizeLinear,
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

Abs, Add, AddN, AddV2, ArgMax, ArgMin, AvgPool, BatchMatMul, BatchMatMulV2,
BatchMatMulV3, BatchNormWithGlobalNormalization, BatchToSpace, BatchToSpaceND,
BiasAdd, BiasAddV1, Cast, Ceil, CheckNumerics, ClipByValue, Concat, ConcatV2,
Const, Conv2D, Conv2DBackpropInput, Cos, DepthToSpace, DepthwiseConv2dNative,
Dequantize, Div, Elu, EnsureShape, Equal, Erf, Exp, ExpandDims,
FakeQuantWithMinMaxArgs, FakeQuantWithMinMaxVars, Fill, Floor, FloorDiv,
FloorMod, FusedBatchNorm, FusedBatchNormV2, FusedBatchNormV3, Gather, GatherV2,
Greater, GreaterEqual, Identity, IdentityN, LRN, LeakyRelu, Less, LessEqual,
Log, LogSoftmax, MatMul, Max, MaxPool, Maximum, Mean, Merge, Min, Minimum,
MirrorPad, Mul, Neg, Pack, Pad, PadV2, Placeholder, PlaceholderWithDefault, Pow,
PreventGradient, Prod, Range, Rank, ReadVariableOp, RealDiv, Reciprocal, Relu,
Relu6, Reshape, ResizeBilinear, ResizeNearestNeighbor, Round, Rsqrt, SelectV2,
Selu, Shape, Sigmoid, Sign, Sin, Size, Slice, Snapshot, Softmax, Softplus,
Softsign, SpaceToBatch, SpaceToBatchND, SpaceToDepth, Split, SplitV, Sqrt,
Square, SquaredDifference, Squeeze, StopGradient, StridedSlice, Sub, Sum,
Switch, Tanh, Tile, Transpose, Unpack.

# TFLITE

ABS, ADD, ADD_N, ARG_MAX, ARG_MIN, ASSIGN_VARIABLE, AVERAGE_POOL_2D,
BATCH_MATMUL,
BATCH_TO_SPACE_ND, CALL_ONCE, CAST, CEIL, CONCATENATION, CONV_2D, COS,
Convolution2DTransposeBias, DENSIFY, DEPTHWISE_CONV_2D, DEPTH_TO_SPACE,
DEQUANTIZE, DIV, ELU, EXP, EXPAND_DIMS, FILL, FLOOR, FULLY_CONNECTED, GATHER,
GELU, HARD_SWISH, L2_NORMALIZATION, LEAKY_RELU, LOCAL_RESPONSE_NORMALIZATION,
LOG, LOGISTIC, LOG_SOFTMAX, MAXIMUM, MAX_POOL_2D, MEAN, MINIMUM, MIRROR_PAD,
MUL, NEG, PACK, PAD, PADV2, POW, PRELU, QUANTIZE, READ_VARIABLE, REDUCE_MAX,
REDUCE_MIN,
REDUCE_PROD, RELU, RELU6, RELU_0_TO_1, RELU_N1_TO_1, RESHAPE, RESIZE_BILINEAR,
RESIZE_NEAREST_NEIGHBOR, ROUND, RSQRT, SHAPE, SIGN, SIN, SLICE, SOFTMAX,
SPACE_TO_BATCH_ND, SPACE_TO_DEPTH, SPLIT, SPLIT_V, SQRT, SQUARE,
SQUARED_DIFFERENCE, SQUEEZE, STRIDED_SLICE, SUB, SUM, TANH, TILE, TRANSPOSE,
TRANSPOSE_CONV, UNPACK, VAR_HANDLE.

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
