dnn-tools(7)

# NAME

dnn-tools - make a trained neural network fit

# SYNOPSIS

*dnn-*_TOOL_ [_OPTION_]... [_MODEL_] [_INPUT_]...

# DESCRIPTION

dnn-tools is a set of small programs that make a trained neural network fit its
hardware. They turn it into integers, plan its memory, run it, and write it as C for a
microcontroller or as memory files for an FPGA.

```
dnn-info      say what a model takes, gives and needs
dnn-fold      convert a model of any format to plain ONNX
dnn-profile   report each layer's range, time and error
dnn-quantize  turn a float model into fixed point
dnn-plan      plan a model's memory
dnn-run       run a model on arrays or images
dnn-decode    turn outputs into classes, boxes, masks or text
dnn-diff      compare tensors
dnn-emit      write a model as C, or as files for an FPGA
```

The tools read every model format of *dnn-formats*(5), and recognise it by the file's
content. They write models as standard ONNX and tensors as NumPy's npy arrays, so they
can be chained with pipes. The first line here makes an 8-bit detector from a Darknet
model and a folder of typical photos. The second draws what it finds in another photo.

```
dnn-fold yolo.cfg | dnn-quantize - photos/ | dnn-plan -o - > yolo8.onnx
dnn-run yolo8.onnx dog.jpg | dnn-decode yolo8.onnx --image dog.jpg --draw boxes.png
```

Three guides each lead from a trained model to a result: *dnn-firmware*(7) for a
microcontroller, *dnn-fpga*(7) for an FPGA, and *dnn-ci*(7) for checking memory and
accuracy in CI. This page has the terms, rules and options that all tools share.

# TERMS

*Sample*, *pass*
	A sample is one input to the model, such as a photo. A pass is one run of the
	model on one sample.

*Activation*
	A tensor that is computed during a pass, as opposed to a weight.

*Level*, *format*
	A level is a quantized integer. The level _q_ stands for the real number
	(_q_ - zero point) × scale. A tensor's format is its scale and zero point, with
	the width and sign of its levels. See *dnn-fixed-point*(7).

*Calibration*
	Running the float model on typical samples, to find the range of each tensor.

*SQNR*
	The signal-to-quantization-noise ratio, which says how close a quantized tensor is
	to the float one. It is the sum of the squared values over the sum of the squared
	errors, in dB, so higher is better. At 0 dB the error is as large as the signal, at
	20 dB it is a tenth of it, and each further bit of precision adds 6 dB.

*Arena*, *scratch*
	The arena is the one block of memory that holds a model's inputs, outputs and
	activations during a pass. Scratch is the small working memory that the kernels
	need beside it. Neither includes the weights.

*Row*, *band*, *step*
	A row is one line of a tensor, with all its columns and channels. A band is a few
	consecutive rows. A step computes one band of one layer's result. Layers that take
	turns, a band at a time, need far less memory than layers that each run whole.

*Plan*, *peak*
	A plan is the order of the steps, and the place of every row in the arena. A row is
	_alive_ from the step that writes it to the last step that reads it. The peak is
	the moment when the most data is alive, which decides the size of the arena.

*Kernel*
	The code that computes one kind of layer. Every kind has a slow, plain _reference_
	kernel, against which the fast ones are tested.

*MACs*
	Multiply-accumulates: the number of multiplications in a pass.

*RSS*
	The resident set size: the RAM that a whole process occupies, with its code, its
	arena and the weights that it holds.

# COMMAND LINES

The first operand is _MODEL_, and options may come before or after the operands. The
name *-* means standard input. If you leave out _MODEL_, it is read from there. If
_MODEL_ is a file and you leave out the data, that is read from there. Only one operand
can read standard input, and no two results can go to the same file. An option that writes text beside the
main result, such as *--stats* or *--plot*, refuses to replace an operand or a binary file.

A _SIZE_ is a number of bytes, with or without a suffix. *kB*, *MB* and *GB* are powers
of 1000; *K*, *M*, *G*, *KiB*, *MiB* and *GiB* are powers of 1024.

Results go to standard output, and messages to standard error. A _note_ is a message
that does not stop the tool. Binary data is never written to a terminal, and a tool ends
quietly when its pipe is closed. The same input and options give the same bytes.

Reports are aligned columns under one header line, or JSON with *--json*. JSON has the
names of a model's tensors exactly; elsewhere their control characters are replaced.

If you mistype an option or a tensor's name, the message suggests the nearest one.
Completion of options and their values is installed for bash, zsh and fish.

# COMMON OPTIONS

*-o*, *--output* _FILE_
	Write the result to _FILE_, which may also be one of the inputs. A symbolic link is
	followed, and a FIFO or a device is written in place.

	A regular file is replaced only if the tool succeeds. A full disk leaves nothing
	behind, and neither does SIGHUP, SIGINT, SIGQUIT or SIGTERM. The files of a dump, or
	of emitted code, are replaced together. Any other signal, such as SIGKILL, is harmful
	only while the finished files are being moved into place. It can then leave some of
	them replaced and others not, and hidden files named .dnn-\*, which you may delete.

*-h*, *--help*
	Show the options and some examples.

*--version*
	Show the version.

# MODEL OPTIONS

Every tool but *dnn-diff* takes these. The first group says how to read the model.

*-w*, *--weights* _FILE_
	The weights of a Caffe or Darknet model. The default is the file beside _MODEL_
	that has the same name with the weights' extension.

*--random-weights*
	Use random weights, the same on every run, so that a network can be measured
	before it is trained. A weights file beside _MODEL_ is then not read.

*--darknet-bn* training|cpu
	Which of Darknet's two formulas for batch norm to use. Its training divides by
	sqrt(variance + 1e-5), which is the default here. Its CPU inference divides by
	sqrt(variance) + 1e-6.

*--shape* [_NAME_=]1x3x224x224
	Set the shape of an input. Without this option, dimensions that the model leaves
	open (dynamic) are taken from the first _INPUT_, and a batch size that the model
	declares counts as 1. Sizes that are constants inside the model, such as those of a
	Resize, stay as they are. Folding makes such constants, so give a new shape to the
	original model, not to one that was folded for another shape.

*--input-format* auto|raw|tensor|rgb|grey
	How to read _INPUT_. The default, auto, recognises a file by its header. The others
	read raw samples that have no header; see *dnn-inputs*(7).

*--from* _TENSOR_, *--to* _TENSOR_
	Use only a part of the model: the tensors of *--from* become its inputs, and those
	of *--to* its outputs. Both options are repeatable, and a layer's name stands for
	its result. The layers that are cut off need not be supported. So when a model is
	refused for an operator, the message suggests a cut, which it has tried on the
	inputs' shapes. To feed integers into the middle of a model from *dnn-quantize*(1),
	give *--from* _TENSOR_/quantized.

The remaining options describe the model's inputs and outputs. A tool that writes a model
stores them in it, so you need give them only once, usually to *dnn-fold*(1).

*--state* _OUTPUT_=_INPUT_
	Feed an output back to an input, as a streaming or recurrent model needs; repeatable.
	The input starts at zero, and then takes the value that the output had in the pass
	before. You no longer give that input, and that output is no longer written. Open
	dimensions of the state, and open batch sizes, count as 1. *dnn-profile* and
	*dnn-quantize* carry the state from sample to sample within each file.

*--mean* _R_,_G_,_B_, *--std* _R_,_G_,_B_
	Normalize images as (pixel - mean) / std. Pixels run from 0 to 255, so multiply
	torchvision's figures by 255. One number stands for all three channels.

	Darknet models, Ultralytics' exports and TFLite files with metadata bring their own
	values, and keep whichever you do not give. A model that was saved with any image
	option, even just *--resize*, has stored values too. For other models, *--mean* alone
	implies a std of 1. With neither option, pixels are divided by 255, and a note says so.

*--bgr*, *--rgb*
	The order of channels that the model takes. Most Caffe models need *--bgr*.

*--resize* stretch|crop|letterbox
	How an image is fitted to the input: by stretching it, by cutting off its edges, or by
	adding grey bars. The default is stretch, or crop for a Darknet classifier. For an
	Ultralytics model, it is what their own predictor does.

*--letterbox-fill* _N_
	The grey of a letterbox's bars, from 0 to 255; the default is 127.5. Without
	*--resize*, it implies a letterbox.

*--crop-fraction* _F_
	Resize the image to the input's size divided by _F_, and take its centre. 0.875
	is the usual resize to 256 before a crop to 224. Without *--resize*, it implies
	a crop. A fraction that is stored in the model still applies when you give another
	*--resize*; *--crop-fraction 1* turns it off.

*--antialias*, *--no-antialias*
	Whether an image is smoothed as it shrinks. Pillow and torchvision do that;
	OpenCV, Darknet and the default do not.

*--background* _N_
	The grey that shows through transparent pixels, from 0 to 255. By default
	transparency is dropped, as OpenCV and Pillow drop it, and a note says so.

*--detector* _KIND_
	How to read the outputs of a model whose metadata does not say: yolov5, yolov8,
	yolox, end2end, ssd, fomo and others. *dnn-decode*(1) lists them.

*--labels* _FILE_
	The names of the classes: a list with one on each line, a table, JSON, or a data
	set's YAML. See *dnn-inputs*(7).

# INPUTS

An _INPUT_ is a file of arrays (npy, npz, CSV or an ONNX TensorProto), an image (PNG,
JPEG, PPM, BMP or WebP), a folder of those, or *-* for arrays or frames on a pipe.
*dnn-inputs*(7) says how they become samples.

# RECIPES

These commands run in a copy of the source's testdata/fashion, with *$src* set to the
source's folder. Each recipe starts from this model:

```
dnn-fold model.onnx --std 255 --labels labels.txt -o net.onnx
```

## Find and fix the layer that ruins an int8 model

To have something to find, this recipe first forces a bad format on one layer. It then
compares each layer with the float model. The layer at fault has the lowest *own_sqnr*,
which counts only the error that this layer adds. *cumulative_sqnr* includes the errors
of earlier layers, so it stays low in all the layers after it.

```
layer=/net/block1/block1.2/block1.2.0/Conv
printf '%s\\n' 'layer frac_dout' "$layer 7" > formats.txt
dnn-quantize net.onnx samples/ --formats formats.txt -o int8.onnx
dnn-profile int8.onnx samples/ --against net.onnx
```

The worst rows are marked. A terminal shortens their names, but *| grep worst* shows them
whole. If the worst row has a large share of *clipped* values, as here, either the layer
needs fewer fractional bits or the calibration samples were not typical. Otherwise the
layer needs more bits. Ask for them in a table of formats, with *bits_dout* for its
result or *bits_w* for its weights; a width of 32 keeps floats. A row may name any layer
or tensor, including the model's input, and *dnn-quantize* chooses all that the table
leaves out.

```
printf '%s\\n' 'layer bits_dout' "$layer 16" > formats.txt
dnn-quantize net.onnx samples/ --formats formats.txt -o fixed.onnx
```

If no layer stands out, the cause is a small error that later layers magnify. In a YOLO,
that is usually in the first few Swish activations. The warning of *dnn-quantize* names
the tensors that harm the outputs most; give each a row like the one above.

Or let *dnn-quantize* find what to widen. *--write-formats* shows what it chose.

```
dnn-quantize net.onnx samples/ --min-sqnr 36 -o widened.onnx
```

If many depthwise layers are poor under *--scheme qformat*, as in a MobileNet, use the
default scheme, whose weights have a format for each channel.

## Put a model on an emulated Cortex-M4

This needs Debian's gcc-arm-none-eabi, libnewlib-arm-none-eabi and
qemu-system-arm. An int8 TFLite file, such as a keyword spotter, needs no
quantizing: give it to *dnn-emit* with an npy array of its input's type. For a float
model that does not take images, use npy arrays of floats in both commands.

```
dnn-quantize net.onnx samples/ -o int8.onnx
dnn-emit int8.onnx samples/sneaker.png --cpu cortex-m4 --smallest \\
    --self-test -o net
"$src"/scripts/run-firmware cortex-m4 -Inet net/*.[cS] \\
    "$src"/scripts/firmware/classify.c
```

The firmware prints how many outputs differ from the host's, the sample's class,
and the instructions and stack of one run. You can start your own program from
classify.c, which expects *--self-test* and the default *--name*.
*scripts/demo-cortex-m* [_CPU_] installs the packages and does all this, and
*dnn-firmware*(7) goes on from here.

# ENVIRONMENT

*DNN_ISA*
	The most capable instruction set that the kernels may use. In rising order, the
	values are scalar, then avx2, avxvnni, avx512 and avx512vnni on x86-64, or neon and
	neondot on AArch64. Only the last of each list uses a CPU's bfloat16 instructions.

*DNN_POISON*
	If set, the arena starts out filled with NaN, which exposes any read of
	memory that was not written.

*TMPDIR*
	The folder for temporary files, which hold a piped model and results that cannot be
	written yet. They have no names, so none is left behind. The default is /tmp, or
	/var/tmp if /tmp is in RAM and /var/tmp is not.

*NO_COLOR*
	If set, reports on a terminal have no colour.

# EXIT STATUS

The status is 0 on success, and 1 if a check that you asked for failed, such as a memory
budget. It is 2 for bad usage, bad input or an I/O error; one line then names the file,
the place in it and the cause.

# SEE ALSO

*dnn-info*(1), *dnn-fold*(1), *dnn-profile*(1), *dnn-quantize*(1), *dnn-plan*(1),
*dnn-run*(1), *dnn-decode*(1), *dnn-diff*(1), *dnn-emit*(1), *dnn-firmware*(7),
*dnn-fpga*(7), *dnn-ci*(7), *dnn-formats*(5), *dnn-inputs*(7), *dnn-onnx*(7),
*dnn-operators*(7), *dnn-fixed-point*(7), *dnn-pipecnn*(7), *dnn-rtl*(7),
*dnn-opencl*(7), *dnn-benchmarks*(7), *dnn-architecture*(7), *libdnn*(3)
