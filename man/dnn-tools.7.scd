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

Options may follow operands, of which the first is always _MODEL_. *-* is standard
input, and so is a missing _MODEL_, or missing data when _MODEL_ is a file. Only
one operand can read it, and no two results can go to the same file.

A _SIZE_ is bytes, or has a suffix: *kB*, *MB* and *GB* are powers of 1000; *K*,
*M*, *G*, *KiB*, *MiB* and *GiB* are powers of 1024.

Results go to standard output and messages to standard error. Binary is never
written to a terminal, and a closed pipe ends a tool quietly. Reports are
aligned columns under one header line, or JSON with *--json*. JSON has a model's
names exactly; elsewhere their control characters are replaced. The same input and
options give the same bytes.

A mistyped option or tensor name is answered with the nearest one that exists.
Completion of options and their choices is installed for bash, zsh and fish.

# COMMON OPTIONS

*-o*, *--output* _FILE_
	Write to _FILE_, which is replaced only on success and may be an input. A
	symlink is followed; a FIFO or a device is written in place. Until it is whole
	the new file has no name, so a full disk leaves nothing behind, and neither
	does SIGHUP, SIGINT, SIGQUIT or SIGTERM. The files of a dump, or of emitted
	code, change together. Any other signal, such as SIGKILL, that comes while
	files take their places can leave only some of them replaced, and hidden files
	named .dnn-\* beside them, which may be deleted.

*-h*, *--help*
	Show the options and some examples.

*--version*
	Show the version.

# MODEL OPTIONS

*-w*, *--weights* _FILE_
	Caffe's or Darknet's second file. The default is the sibling with the same
	stem.

*--random-weights*
	Seeded weights for a bare topology. A sibling file is then not read.

*--darknet-bn* training|cpu
	Darknet trains with a batch norm that divides by sqrt(variance + 1e-5), the
	default here. Its CPU code divides by sqrt(variance) + 1e-6.

*--shape* [_NAME_=]1x3x224x224
	Set an input's shape. Open dimensions otherwise come from the first _INPUT_.
	A declared batch size counts as 1 unless it is given here.

*--input-format* auto|raw|tensor|rgb|grey
	All but auto, the default, read samples without headers. See *dnn-inputs*(7).

*--from* _TENSOR_, *--to* _TENSOR_
	Cut the graph: these become its inputs, its outputs. Both are repeatable.
	A layer's name stands for its result. Layers outside the cut need not be
	supported. A refusal lists what is missing, and suggests a cut that has been
	tried on the inputs' shapes. To start a model from *dnn-quantize*(1) in integers, give
	*--from* _TENSOR_/quantized.

The rest are stored in any model that is written, so give them once.

*--state* _OUTPUT_=_INPUT_
	That input starts at zero, and then takes the value that the output had in the
	pass before; neither is given or written any more. It is repeatable. Open
	dimensions of the state, and open batch sizes, count as 1. Profiling and
	quantizing carry the state from sample to sample within each file.

*--mean* _R_,_G_,_B_, *--std* _R_,_G_,_B_
	Images become (pixel - mean) / std, with pixels from 0 to 255, so multiply
	torchvision's figures by 255. One number stands for three. What is not given
	stays as the model has it; Darknet models, Ultralytics' exports and TFLite's
	metadata bring their own defaults. In a model that has none, *--mean* alone implies a std of 1, and with neither, pixels are
	divided by 255 and a note says so.

*--bgr*, *--rgb*
	The order of channels that the model takes. Most Caffe models need *--bgr*.

*--resize* stretch|crop|letterbox
	How an image is fitted to the input. The default is stretch, or crop for a
	Darknet classifier. An Ultralytics model is fitted as its own predictor does it.

*--letterbox-fill* _N_
	The grey of a letterbox's bars, from 0 to 255; the default is 127.5. Without
	*--resize*, it implies a letterbox.

*--crop-fraction* _F_
	Fit the image to the input's size divided by _F_, and take its centre. 0.875
	is the usual resize to 256 before a crop to 224. Without *--resize*, it implies
	a crop.

*--antialias*, *--no-antialias*
	Whether an image is filtered as it shrinks. Pillow and torchvision do that;
	OpenCV, Darknet and the default do not.

*--background* _N_
	The grey that shows through transparent pixels, from 0 to 255. By default
	transparency is dropped, as OpenCV and Pillow drop it, and a note says so.

*--detector* _KIND_
	What the outputs are, for a model that does not say: yolov5, yolov8, yolox,
	end2end, ssd, fomo and others. *dnn-decode*(1) lists them.

*--labels* _FILE_
	Class names: one a line, a table, JSON or a data set's YAML.

# INPUTS

An _INPUT_ is a file of arrays (npy, npz, CSV or an ONNX TensorProto), an image (PNG,
JPEG, PPM, BMP or WebP), a folder of those, or *-* for arrays or frames on a pipe.
*dnn-inputs*(7) says how they become samples, and has the forms of labels.

# RECIPES

*dnn-ci*(7) is a guide to gating a model's memory and accuracy in CI.

These run in a copy of the source's testdata/fashion, with *$src* naming the
source's folder. Each starts from this model:

```
dnn-fold model.onnx --std 255 --labels labels.txt -o net.onnx
```

## Find and fix the layer that ruins an int8 model

Here a guessed format does the damage. The layer at fault is the one with the
least *own_sqnr*; *cumulative_sqnr* stays low in all the layers after it.

```
layer=/net/block1/block1.2/block1.2.0/Conv
printf '%s\\n' 'layer frac_dout' "$layer 7" > formats.txt
dnn-quantize net.onnx samples/ --formats formats.txt -o int8.onnx
dnn-profile int8.onnx samples/ --against net.onnx
```

A terminal shortens names; *| grep worst* shows them whole. If that row's
*clipped* share is large, as here, the layer needs fewer fractional bits, or the
calibration inputs were not typical. Otherwise it needs more bits: *bits_dout* for
its result, or *bits_w* for its weights. A row may name any layer or tensor, the
model's input too, and the table may leave all else open. A width of 32 leaves
floats.

```
printf '%s\\n' 'layer bits_dout' "$layer 16" > formats.txt
dnn-quantize net.onnx samples/ --formats formats.txt -o fixed.onnx
```

Where no layer stands out, the cause is a small error that later layers magnify.
In a YOLO that is usually at the first few Swishes. The warning of *dnn-quantize*
names such tensors, by their harm to the outputs; give each a row like this one.

Or let *dnn-quantize* find what to widen. *--write-formats* shows what it chose.

```
dnn-quantize net.onnx samples/ --min-sqnr 36 -o widened.onnx
```

Many poor depthwise layers under *--scheme qformat*, as in a MobileNet, call for
the default scheme, whose weights have a format per channel.

## Put a model on an emulated Cortex-M4

This needs Debian's gcc-arm-none-eabi, libnewlib-arm-none-eabi and
qemu-system-arm. An int8 TFLite file, such as a keyword spotter, needs no
quantizing: give it to *dnn-emit* with an npy array of its input's type. A float
one is calibrated and tested on arrays of floats.

```
dnn-quantize net.onnx samples/ -o int8.onnx
dnn-emit int8.onnx samples/sneaker.png --cpu cortex-m4 --smallest \\
    --self-test -o net
"$src"/scripts/run-firmware cortex-m4 -Inet net/*.[cS] \\
    "$src"/scripts/firmware/classify.c
```

The firmware prints how many outputs differ from the host's, the sample's class,
and the instructions and stack of one run. Start your own from classify.c, which
expects *--self-test* and the default *--name*.
*scripts/demo-cortex-m* [_CPU_] does all this, and installs the packages.
*dnn-firmware*(7) goes on to firmware of your own.

# ENVIRONMENT

*DNN_ISA*
	Caps the instruction set. From the least to the most capable: scalar, then
	avx2, avxvnni, avx512 and avx512vnni, or on AArch64 neon and neondot.

*DNN_POISON*
	If set, the arena starts out filled with NaN, which shows up any read of
	memory that was not written.

*TMPDIR*
	Where a piped model and outputs that wait their turn are spooled, in files
	that have no name. The default is /tmp, or /var/tmp if only /tmp is in RAM.

*NO_COLOR*
	If set, reports on a terminal have no colour.

# EXIT STATUS

0 when done. 1 when a requested check failed. 2 for bad usage, bad input or an
I/O error, with one line that names the file, the place and the cause.

# SEE ALSO

*dnn-info*(1), *dnn-fold*(1), *dnn-profile*(1), *dnn-quantize*(1), *dnn-plan*(1),
*dnn-run*(1),
*dnn-decode*(1), *dnn-diff*(1), *dnn-emit*(1), *dnn-formats*(5),
*dnn-inputs*(7), *dnn-onnx*(7), *dnn-operators*(7), *dnn-fixed-point*(7), *dnn-pipecnn*(7),
*dnn-rtl*(7), *dnn-opencl*(7), *dnn-benchmarks*(7), *dnn-architecture*(7), *libdnn*(3)
