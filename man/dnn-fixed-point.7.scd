dnn-fixed-point(7)

# NAME

dnn-fixed-point - the integer arithmetic of dnn-tools

# DESCRIPTION

This page says exactly what a quantized model computes. Read it to choose a scheme for
*dnn-quantize*(1), to build hardware that gives the same integers, or to learn why another
runtime's results differ.

# FORMATS

A tensor's format says what its levels, the quantized integers, mean: the level q stands
for (q - zero_point) \* scale. A scale of 2^-n is also called n *fractional bits*. For
example, with 8 signed bits, 5 of them fractional, the levels -128 to 127 stand for -4 to
3.97, in steps of 1/32.

Values beyond a format *saturate*: they become its lowest or highest level. NaN
becomes the zero point, so a quantized model hides a NaN in its input.

# SCHEMES

A *scheme* says which formats *dnn-quantize*(1) may choose. Weights are always
signed, with a zero point of 0.

shift
	Scales are powers of two, so a layer ends in a shift and needs no multiplier.
	Weights have a scale for each output channel. Zero points are 0, and a tensor
	that cannot be negative is unsigned.

qformat
	Like shift, but every tensor is signed, and all of a layer's weights share one
	scale. This is the Q format of most FPGA designs and DSP libraries.

affine
	Activations are signed, and have any scale and zero point. Weights have any
	scale for each output channel. This is the scheme of TFLite and of most accelerators.

pipecnn
	Like qformat, but with the arithmetic of the PipeCNN design; see *dnn-pipecnn*(7).

# THE MODEL'S FILE

A quantized model is ONNX in the QDQ form: the float layers remain, and a
QuantizeLinear and a DequantizeLinear node stand wherever a tensor is rounded. For a rounded
tensor _T_, the value before rounding is named _T_/unrounded, and the integers
_T_/quantized. Every
QuantizeLinear is one rounding, and running in integers never adds or removes one.

# A LAYER WITH WEIGHTS

A convolution subtracts the zero points from its inputs and weights, sums their products,
and adds an integer bias that has the same scale as the sum. The sum is exact: its
accumulator has 32 bits if no input can overflow that, and 64 otherwise. A bias too wide for int32 is
stored as two tensors, high \* 2^24 + low.

The sum is then brought to the result's format, which is called requantizing:

```
product = sum * multiplier
result  = clamp(round(product / 2^shift) + zero_point, low, high)
```

Each channel has its own multiplier and shift; for powers of two the multiplier
is 1. A ReLU or Clip after the layer only sets low and high. Leaky ReLU and PReLU give
negative sums a second multiplier and shift, so they cost no extra rounding.
*dnn-quantize*(1) rounds their slopes to as many bits as an activation has, and at least
8, so that 0.1 becomes 13/128. In the affine scheme with activations of up to 8 bits, the
slopes are not rounded.

ONNX's MatMul has no bias. If the Add of a constant follows it with no rounding between
them, that constant is used as its bias.

# OTHER LAYERS

Element-wise sums, products, maxima and minima also round only once, and so do means and
linear resizing. *dnn-quantize* gives 16 bits to the constants among their operands, and
turns a division by constants into a product.

A chain of element-wise operators that depends on only one tensor and on scalar constants
becomes one lookup table. That covers any activation function, however the exporter
spelled it out. A table has 256 entries for an 8-bit input and 65,536 for a 16-bit
one. Multiplying by a positive scalar before a softmax, or before a product of two
tensors, only changes a scale and needs no table.

Equalization may put a multiplication by per-channel constants before and after an
activation function. If the input has 8 bits, all three are still one lookup, and channels
with the same constants share a table. Per-channel constants after a product of two tensors
become part of that product's multipliers.

The layers below work with more bits than their result has, and then round once.
A result that is very close to a tie may therefore differ from the exact one by one
level. Even so, every backend gives the same bits.

Softmax
	Exponentials come from a table for each byte of the input, with 30 bits of
	fraction, and are multiplied by the reciprocal of their sum.

Layer norm, instance norm, ReduceL2
	Sums and sums of squares are exact, and their root has up to 31 bits.

Division
	A quotient has 24 bits of fraction. Dividing by zero saturates, and 0 / 0 is 0.

RNN, GRU and LSTM
	The products with the input and with the hidden state are exact. Gates and the cell state have 16 bits of fraction, and
	tanh is interpolated in a table of 513 points. From step to step the hidden
	state has 16 bits, whatever the format of the layer's result.

# TFLITE MODELS

A model from TFLite keeps the arithmetic of TFLite 2.19's reference kernels, bit
for bit, also after *dnn-fold*(1). ONNX cannot express that arithmetic, so other runtimes run the
folded model with their own rounding. These are the rules:

Convolutions, dense layers, matrix and other products, means, rectifiers, requantizing
	The product with a 31-bit multiplier is rounded twice: half up at bit 31,
	then half away from zero. For example, 7984 \* 1583594044 / 2^40 is 11.499, but
	gives 12.
	An int16 layer has a 15-bit multiplier and rounds half up, unless its bias or
	its quantized_bias_type is int32.

Sums
	Each input is first rounded to a multiple of 2^-19 times the larger of the two scales,
	or of 2^-14 times it for int16.

Average pools, bilinear resizing, quantizing floats
	Halves go away from zero. The first two work on levels, zero point included.

Softmax, logistic, tanh, hard-swish, ELU
	These use the same fixed-point series and tables as TFLite.

LSTM
	Each of a gate's two products is rounded twice to 16 bits, of which 12 are
	the fraction. Logistic, tanh and the cell state are in 16-bit fixed point.

Other quantized functions, such as DIV, RSQRT, SQUARED_DIFFERENCE and SVDF, are
rounded from their exact result and may differ from TFLite's by one level; a note says so. So may
an int16 layer whose 32-bit sums could overflow. SUM is exact also for signed
types, which that version's reference kernel misreads.

TFLite's own results depend on the kernels: its optimized ones and its delegates
round differently in places, and so do the reference dense layers of LiteRT 1.4 and
2.4.

# AGREEMENT WITH OTHER RUNTIMES

ONNX Runtime, with its graph optimisations off, runs a QDQ model in floats. With
powers of two and rounding to even, that gives our integers bit for bit as long
as a layer's sums stay below 2^24, as they do in most 8-bit layers. Beyond that,
its floats round and our sums do not.

Linear resizing agrees bit for bit if its weights are short binary fractions, as
when 8-bit levels are enlarged 2, 4 or 8 times about the pixels' centres. Other
weights are rounded, to 16 bits here and to floats there, so a result that is
close to a tie may differ by one level.

# SEE ALSO

*dnn-quantize*(1), *dnn-profile*(1), *dnn-fpga*(7), *dnn-pipecnn*(7),
*dnn-formats*(5)
