dnn-onnx(7)

# NAME

dnn-onnx - how dnn-tools reads and writes ONNX

# DESCRIPTION

ONNX is the format that the tools write, and the usual way to bring in a model from PyTorch.
Look here when a model is refused, or when another runtime must load what the tools wrote.
For example, this writes an 8-bit model for a toolchain that stops at opset 13:

```
dnn-quantize net.onnx photos/ --opset 13 -o net8.onnx
```

Opsets 6 to 29 are read, and 13 to 29 are written. *dnn-operators*(7) lists the operators.
If an operator, attribute or element type is not supported, the message names it.

# WRITTEN OPSETS

The default is opset 19, or higher if the model needs it: 20 for GELU, and 21 for
16-bit integers and 4-bit weights. *--opset* chooses another, and the IR version is
the oldest that has that opset. Each tool chooses anew, so give the option to the
last in a pipeline.

Weights of 4 bits are written as int4, two to a byte. Below opset 21 the same
levels are written as int8, with a note; the results do not change.

HardSwish needs opset 14, LayerNormalization 17, Mish 18 and Gelu 20. In an older opset they
are spelled out in simpler operators, as Swish always is. The features below cannot be
spelled out. For a lower opset they are refused, and the message names the layer and the
opset that it needs.

[[ 21
:[ 16-bit integers, which every width above 8 and PipeCNN's byte bias use
|  19
:  a dilated AveragePool; Pad in mode wrap; Resize by half_pixel_symmetric
|  18
:  Resize with antialiasing; the Bitwise operators; a scatter that reduces by max or min
|  16
:  GridSample; a scatter that adds or multiplies
|  14
:  Trilu

tests/tools/test_written_models.py loads what the tools write in ONNX Runtime with
its default options, in OpenVINO and in OpenCV. OpenCV 4 needs fixed shapes (give
*--shape*), does not read 16-bit integers, and swaps the axes of an unpooling whose
window is not square.

# SHAPES

Every shape is fixed before a model runs. Open (dynamic) dimensions come from *--shape*
or from the first input, and *dnn-fold* leaves them open if it has neither. Operators
that compute shapes are evaluated as the model is loaded. After that, every input that
decides a shape must be a constant, and so must pads, axes and quantization scales.

Convolutions and pools have one to three axes. A pool in ceil mode drops a window
that would start in the end padding, in every opset. GridSample takes 2-D images,
and holds a whole image while it reads it.

The weights of Conv, ConvTranspose, Gemm and MatMul may be computed at run time, and MatMul
takes batches of matrices. These run by a slower path, in floats or in integers.

The indices that MaxPool gives can be used only by MaxUnpool. BatchNormalization in training
mode is supported only on constants, as in weight standardization. Model-local functions are
refused.

The samples of a batch run one at a time if no layer mixes them, even if the graph moves the
batch axis or computes shapes from it. If the model declares a fixed batch size, that size is
then also removed from Reshape, Resize and Expand, and from constants that are the same for
every sample. If some layer does mix the samples, the whole array runs as one batch.

# BRANCHES AND LOOPS

If, Loop and Scan are replaced by plain layers on load, so a written model has none.
Where that depends on an open shape, the tools ask for *--shape*.

An If whose condition follows from constants and shapes becomes the branch that is
taken, and the other need not be supported. An If on data runs both branches and
selects with Where, so they must give the same shapes. If only one of them can run
on the inputs' shapes, as with a branch for each sample rate, the other's float
results are NaN, and a note says so.

Loop and Scan (from opset 9) are unrolled, and their steps share the weights. The
number of steps must follow from constants and shapes. *dnn-formats*(5) has the
limits. A model cannot be cut inside a loop.

# WHAT EXPORTERS ADD

The metadata key "names" that Ultralytics writes becomes the model's labels, unless the model
has one output and that has scores for another number of classes. Their key "task" tells
*dnn-decode*(1) how to read the outputs.

An export with nms=True filters its boxes before it suppresses them, so its shapes
depend on the data. It is rewritten to give the same result with fixed shapes, unless
you cut it with *--to* or *--from*. Such an export for oriented boxes, or for a batch of
several images, is refused:
export those without nms, and *dnn-decode* suppresses their boxes.

The key "character", in which RapidOCR lists a model's characters, becomes its
labels in the same way.

# COMPOSITE OPERATORS

Attention, Einsum, RMSNormalization, and 3-D convolutions and pools are built from
other operators as the model is read. They are quantized, planned and written in
that form, and their parts are named _LAYER_/MatMul and so on. All but
RMSNormalization need the sizes of their inputs, so give *--shape* where those are
open.

Attention takes masks, grouped heads, a soft cap and past keys. Its output of
scores, nonpad_kv_seqlen, sliding windows and a mask with fewer columns than keys
are refused. Einsum multiplies its operands from left to right.

A 3-D convolution becomes one 2-D convolution, whose input holds a copy of each
slice for each tap along the depth. A 3-D MaxPool cannot give its indices.

# TYPES AND INDICES

Element-wise operators, comparisons, casts, reductions, CumSum, gathers and
scatters run in float32, float64, bool and every integer type, and softmax also in
float64. Convolutions, matrix products, norms and interpolation need float32 or
quantized integers.

Integer arithmetic is exact and wraps on overflow, and Div rounds toward zero. A
cast from floats to integers drops the fraction, and has no defined result for a
number that the type cannot hold.

The indices of gathers, scatters and OneHot may be computed, as may the limits of
Clip and the k of Trilu. A negative index counts from the end of its axis, also in
a TFLite or TensorFlow model. A scatter makes its updates in order, so the last
of several that replace one element stays.

An index outside its axis and an integer division by zero end the run with status
2 and a message that names the layer. OneHot is the exception: as its definition
says, such an index turns no element on.

Since the indices are not known in advance, a gather keeps in memory all the rows that they
could choose, and a scatter keeps its whole tensors.

# RECURRENT LAYERS

RNN, GRU and LSTM run in either direction or both, and in either
layout. Their weights, peepholes and initial states may be computed. The
activations Affine and ScaledTanh are refused, and so is a sequence_lens that is
not a constant equal to the number of steps. *dnn-quantize*(1) can turn these layers into
integers.

A time step is a row, so with *--smallest --stream-rows* a stack of forward layers
needs as much memory for a long sequence as for a short one. The steps of one
direction run on one thread.

ONNX Runtime's DynamicQuantizeLSTM runs in 8 bits, and is written as it is. It
quantizes its input by the range of the whole sequence, so the whole sequence is held in
memory. On a CPU without VNNI, ONNX Runtime's own sums saturate and its results
differ, unless its option session.x64quantprecision is set.

# FLOAT16

A float16 model is computed in float32, without the roundings between its
layers. Its inputs and outputs stay float16. Its weights are written as float32.

# EXTERNAL DATA

External data is read from regular files inside the model's folder. An absolute
path, "..", and a symbolic link that leads out of the folder are refused. A piped
model has no folder, so it cannot have external data.

A model past 2 GiB needs *-o* _FILE_, and its weights are written to _FILE_.data.
Any smaller model is written as one file.

# QUANTIZED MODELS

QDQ models from other quantizers run in integers wherever a layer lies between
DequantizeLinear and QuantizeLinear: convolutions, dense layers, batch norm, sums,
products, pools, nearest and bilinear resizing, activation functions, softmax and
layer norm. A layer that has no integer kernel runs in floats between the same roundings.
Activations have one scale, and weights may have one per output channel.

A float bias is rounded to the scale of its layer's sums. If that could move a result by more
than a sixteenth of a level, the layer runs in floats. Given the same inputs, a layer's
results are within one level of ONNX Runtime's float emulation. The two differ where a value
lies halfway between levels, as is common in average pools and bilinear resizing. Later layers
can enlarge such a difference, so a whole model's outputs may be several levels apart.

Other forms of quantization are converted on reading, as listed below, and are written in
the converted form. Float8 and float4
are refused.

QLinear operators
	These become their QDQ equivalents.

QuantizeLinear, Clip, DequantizeLinear
	Quantization-aware training writes widths under 8 bits in this way. The Clip costs nothing after a
	convolution, a dense layer, a sum or a product.

4-bit integers
	Weights stay two to a byte. Activations are held in 8 bits, and a
	QuantizeLinear keeps their range.

QONNX's Quant and BipolarQuant
	Quant becomes QDQ if it has up to 16 bits, one scale, an even zero point and
	rounds to even. Weights without a zero point may have a scale per channel and
	any rounding. The rest is computed in floats, with the same roundings.

Weights in blocks
	DequantizeLinear with a block size, and MatMulNBits with 4 or 8 bits. The
	weights become floats as they are read, and their layers run in floats.

Dynamic quantization
	DynamicQuantizeLinear rounds as defined. The products of MatMulInteger,
	ConvInteger and ONNX Runtime's fused forms are summed in float32, so they are
	no faster than float layers, and large sums may be off by some 1e-6 of their size.

Resize of plain integers
	This may be nearest, or bilinear on NCHW, which drops the fraction as ONNX Runtime does.

The fused float operators that ONNX Runtime's optimizer writes at its extended level
are taken apart; *dnn-operators*(7) lists them. Its NCHWc layout is refused.

# CONFORMANCE

ONNX 1.12's conformance cases (node, pytorch-converted and pytorch-operator, from
Debian's libonnx-testdata) are run as *dnn-run* model.onnx input_0.pb ... by
tests/tools/test_onnx_conformance.py. 726 of the 1049 pass, and each of the
others is refused by name.

*scripts/test-exports* exports networks with both of PyTorch's exporters and with
Ultralytics, and compares our results with PyTorch's.

# SEE ALSO

*dnn-fold*(1), *dnn-formats*(5), *dnn-operators*(7), *dnn-fixed-point*(7)
