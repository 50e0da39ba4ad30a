dnn-tools(7)

# NAME

dnn-tools - make a trained convolutional network fit

# SYNOPSIS

*dnn-*_TOOL_ [_OPTION_]... [_MODEL_] [_INPUT_]...

# DESCRIPTION

Every tool reads every model format of *dnn-formats*(5), recognised by content.
Models leave as standard ONNX and tensors as npy arrays, so the tools chain:

```
dnn-fold yolo.cfg | dnn-quantize - photos/ | dnn-plan -o - > yolo8.onnx
dnn-run yolo8.onnx dog.jpg | dnn-decode yolo8.onnx --image dog.jpg --draw boxes.png
```

Options may follow operands. *-* is standard input, and so is a missing _MODEL_,
or missing data when _MODEL_ is a file. Only one operand can read it.

Results go to standard output and messages to standard error. Binary is never
written to a terminal, and a closed pipe ends a tool quietly. Reports are
aligned columns under one header line, or JSON with *--json*. The same input and
options give the same bytes.

# COMMON OPTIONS

*-o*, *--output* _FILE_
	Write to _FILE_, which is replaced only on success.

*-h*, *--help*
	Show the options and some examples.

*--version*
	Show the version.

# MODEL OPTIONS

*-w*, *--weights* _FILE_
	Caffe's or Darknet's second file. The default is the sibling with the same
	stem.

*--random-weights*
	Seeded weights for a bare topology.

*--darknet-bn* training|cpu
	Darknet trains with a batch norm that divides by sqrt(variance + 1e-5), the
	default here. Its CPU code divides by sqrt(variance) + 1e-6.

*--shape* [_NAME_=]1x3x224x224
	Set an input's shape. Open dimensions otherwise come from the first _INPUT_.
	A declared batch size counts as 1 unless it is given here.

*--from* _TENSOR_, *--to* _TENSOR_
	Cut the graph: these become its inputs, its outputs. Both are repeatable.
	Layers outside the cut need not be supported.

The rest are stored in any model that is written, so give them once.

*--mean* _R_,_G_,_B_, *--std* _R_,_G_,_B_
	Images become (pixel - mean) / std, with pixels from 0 to 255. One number
	stands for three. *--mean* alone implies a std of 1. With neither, pixels are
	divided by 255, and a note says so. Darknet models bring their own defaults.

*--bgr*, *--rgb*
	The order of channels that the model takes. Most Caffe models need *--bgr*.

*--resize* stretch|crop|letterbox
	How an image is fitted to the input. The default is stretch, or crop for a
	Darknet classifier.

*--labels* _FILE_
	Class names, one a line; blank lines and # comments are skipped. A table with
	commas, semicolons or tabs needs a header with a column called name, label or
	class.

# INPUTS

An _INPUT_ is an npy file, a PNG or JPEG image, a directory of those in name
order, or *-* for concatenated npy arrays or one image. A model with several
inputs takes them in its own order.

An array's leading axis may hold many samples, which run one at a time where
every operator treats that axis independently. A uint8 array shaped N,H,W,C
counts as images. Other integer arrays are refused for a float input.

An integer input, as in a quantized TFLite model, takes arrays of its own type.
An image's pixels are spread over that type, with a note; with *--mean* or
*--std*, the result is rounded to the input's scale and zero point instead.

# ENVIRONMENT

*DNN_ISA*
	Caps the instruction set. From the least to the most capable: scalar, then
	avx2, avxvnni, avx512 and avx512vnni, or on AArch64 neon and neondot.

*DNN_POISON*
	If set, the arena starts out filled with NaN, which shows up any read of
	memory that was not written.

*TMPDIR*
	Where a piped model and outputs that wait their turn are spooled, in files
	that have no name.

# EXIT STATUS

0 when done. 1 when a requested check failed. 2 for bad usage, bad input or an
I/O error, with one line that names the file, the place and the cause.

# SEE ALSO

*dnn-fold*(1), *dnn-profile*(1), *dnn-quantize*(1), *dnn-plan*(1), *dnn-run*(1),
*dnn-decode*(1), *dnn-diff*(1), *dnn-emit*(1), *dnn-formats*(5),
*dnn-fixed-point*(7), *dnn-benchmarks*(7), *dnn-architecture*(7)
