dnn-formats(5)

# NAME

dnn-formats - the files that dnn-tools reads and writes

# ONNX

See *dnn-onnx*(7). The operators of every format are in *dnn-operators*(7).

# DARKNET

A cfg file and its weights, from the original or from the YOLOv4 fork. Layers are
named by section and index: convolutional120. An option that would change the
result and is not implemented, such as *xnor* or *antialiasing*, is refused.

A detector's outputs are its raw heads, in the cfg's order: what enters each
of [yolo], [region] and [detection].

The weights must have exactly the size that the cfg needs, unless they end with a
layer and *--to* cuts within them. Two variants are recognised by the file's
size: the shorter header that 32-bit builds write, and the biases that the YOLOv4
fork stores for [batchnorm].

The rule for [maxpool] is today's: *padding* is the total, by default size - 1.
Builds from November 2016 to August 2018 rounded odd sizes down; *padding=0* gives
that for a 2x2 pool of stride 2.

A 1x1 convolution takes its stride and padding like any other, as in OpenCV; the
original's CPU code ignores them.

A *tree* file is sought from the current folder, then from the cfg's and the one
above it.

# CAFFE

A prototxt with *layer* or V1 *layers*, and a caffemodel of any version, whose
layers are matched by name. A layer that finds no weights, or two sets of them, is
an error. The network is read in its TEST phase, and its outputs are the blobs
that nothing reads.

From forks come BN with *bn_mode: INFERENCE*, Upsample with a pool's mask or
without, Axpy, ConvolutionDepthwise, Interp, Mish, Normalize, Permute, ReLU6 and
ShuffleChannel.

A training file's data layer is an input that needs *--shape*; cut before the
losses with *--to*. A deploy file does not say how it takes images: most want
*--bgr* and a *--mean*.

# TORCH7

A file from torch.save, binary or ASCII, that holds an nn or nngraph network or a
table with one. cudnn classes and CUDA tensors are read like the plain ones.
Functions in the file are stepped over, and nothing in it is run. The network is
read as in evaluation mode. Layers are named by class and by their place among
all the modules, from 0: SpatialConvolution2. A table of results gives an output
for each tensor.

The file records no input. Its rank and size come from *--shape*, or else from the
first INPUT; without either they are open, and the rank is 4, or 2 for a network
that starts with Linear. Dimensions count as Torch counts them for that rank, so a
network made for samples without a batch needs a shape such as 3x32x32. A network
that starts with a ParallelTable has the inputs input1, input2 and so on.

A module that works in place is refused if what it overwrites is read later.

Two things differ from Torch: View keeps the axis of a batch of one, and Threshold
with its default of 1e-6 is ReLU.

# TFLITE

The first subgraph of a .tflite file: float, hybrid, int8, uint8 or int16x8, with
weights that may be float16, int4 or sparse. Inputs, outputs and the ends of a cut
keep TFLite's layout (NHWC) and type. Integer results are those of TFLite's
reference kernels; see *dnn-fixed-point*(7). A hybrid model runs in floats, where
TFLite would also round the inputs of its layers. As in TFLite, 8-bit tensors are
compared after their values are rounded to multiples of 1/256.

Of the custom operators, MediaPipe's Convolution2DTransposeBias is read, and so is
TFLite_Detection_PostProcess, with its fast or its regular suppression. Zeros fill
the places of detections that were not made, also in NON_MAX_SUPPRESSION_V4 and
V5, whose limits must be constants and whose suppression must not be soft.
Blockwise quantization is refused.

UNIDIRECTIONAL_SEQUENCE_LSTM and SVDF run in floats or int8. Their variable tensors
are state, which lasts from one sample to the next; see *dnn-run*(1). An LSTM is
refused if it has a projection, layer normalization, diagonal weights or no input
gate, or peepholes in int8.

IF and WHILE are treated as ONNX's If and Loop are; see *dnn-onnx*(7). That covers
the loops that Keras writes for its recurrent layers. Both branches of an IF must be
supported, and a branch on data cannot assign a variable.

The names in the first subgraph's signature work in *--from*, *--to*, *--shape* and
*--state*, unless a tensor has the same name. Without *--from* and *--to*, inputs and
outputs are in the subgraph's order, and a note lists it if the signature's differs.

The model's metadata gives the mean and std of the first image input. An 8-bit input
that they bring to within a step of the pixels gets the pixels exactly. The labels
come from the zip file at the model's end, if they name the values of an output or
an axis of every output. Options override both. The settings that Ultralytics
puts in that zip file count as they do in ONNX. Metadata that cannot be read is
skipped with a note, as are the labels in a build without minizip.

# TENSORFLOW

A frozen GraphDef, binary or text; a SavedModel or a graph with variables must be
frozen first. Inputs, outputs and the ends of a cut keep TensorFlow's layout, and
are named _NODE_ or _NODE_:_PORT_. The inputs are the placeholders and the outputs
are the nodes that nothing reads, both in the file's order. A placeholder without a
shape is taken for images.

What training left is taken out. A boolean placeholder counts as false, with a
note; Switch and Merge follow it. Dropout is skipped with its rate, and summaries,
savers and assertions are no outputs. A FusedBatchNorm with *is_training* uses the
statistics of its input, as in TensorFlow.

Dequantize'd weights become floats. In both formats, SpaceToBatchND and
BatchToSpaceND around a 2-D convolution become its dilation. Axes, paddings and
slice bounds must be constants or follow from shapes; then those shapes must be
known.

A graph whose filters all lack values is a bare topology, for *--random-weights*.

# METADATA

What ONNX cannot say is in the model's metadata_props.

*dnn.version*
	1. A model with a later version is refused.

*dnn.preprocess*
	JSON: mean and std (red, green, blue), bgr, resize, and align_corners, which
	selects Darknet's way of resizing. Present only where they are set:
	letterbox_fill, crop_fraction, antialias, background, and round_size, which
	rounds a fitted image's size to nearest.

*dnn.labels*
	Class names, one a line.

*dnn.heads*
	JSON, by output name: kind (yolo, region or detection), classes, softmax,
	activated (Darknet's new_coords), root_sizes (its sqrt), scale_xy and anchors
	(width, height). Where nms_kind counts the distance between boxes,
	distance_power is its exponent.

*dnn.detector*
	JSON: kind, as *--detector* names it, and for a pose model keypoints, which is
	their number and the 2 or 3 values of each. The kind is empty in a model that
	was cut before its outputs.

*dnn.trees*
	JSON, by output name: the parent of each class, or -1.

*dnn.rounding*
	How the QuantizeLinear nodes round: even, up, floor or away (from zero); or
	tflite, for all of TFLite's arithmetic.

*dnn.gains*
	A JSON object with, for each equalised tensor, a gain per channel. The tensor
	holds the float model's values times these. A list runs along axis 1; for another
	axis, an object has *axis* and the list as *gains*.

*dnn.state*
	JSON, by input name: the output whose value it takes for the next pass, and
	start, the value of its elements in the first. To any other reader, both are
	ordinary inputs and outputs.

*dnn.cell_clips*
	JSON, by layer name: the largest magnitude of an LSTM's cell state, from TFLite.
	Other readers do not limit it.

*dnn.plan*
	See below.

# STORED PLANS

Text. The options come first; the last three of them are 0 or 1, and a budget of
0 means none. A step computes the rows _BEGIN_ to _END_ - 1 of one operation. The
offsets of all rows in the arena follow, in runs that are _GAP_ bytes apart, and
then the offsets at which any separate buffers start.

```
dnn-plan 1
schedule default|whole-layers|no-reuse|smallest
target NAME
weight-mode default|stream|resident
budget BYTES
stream-rows 0
separate-buffers 0
direct 0
arena BYTES
steps COUNT
OPERATION BEGIN END
...
rows COUNT
LENGTH OFFSET GAP
...
buffers COUNT
OFFSET
...
```

Three kinds of line may come before *arena*, in this order. *recompute* _PARTS_
is the allowance of *--recompute* in millionths, so that 15% is 150000.
*turned* says that the rows are turned (see
*dnn-plan*(1)). Each *relieved* _TENSOR_ gives the number of a tensor that is never
held whole, because its parts are copied in late or it is computed twice.
*turned* needs version 2 and the others version 3; a plan is
written in the lowest version that has all its lines.

A plan is checked whenever it is loaded. If it does not fit the operations that
this release makes of the model, a note says so, and the model is planned again
with the stored options.

# PROFILES

JSON with *dnn_profile* (the version, 1), *samples* and *tensors*. Each tensor
has *name*, *min*, *max*, the counts *zeros* and *not_finite*, and the lists
*positive* and *negative* of [bin, count]. Bins go by magnitude: each power of
two from 2^-40 to 2^40 is cut into 16. In a quantized model's profile, rounded
tensors also have *saturated*, and layers with sums *acc_bits* and *acc_seen*.

# VERSIONS

Metadata, plans, profiles, format tables and the index of a dump each carry a
version. Plans go up to 3 and format tables to 2; the others are at 1.
Later releases open these files whole. A version that
is later than the tools know is refused.

# LIMITS

Past one of these, or when a header promises more than its file holds, the tools
end with status 2 and the cause.

[[ *What*
:[ *At most*
|  Rank
:  8
|  One dimension
:  2^31 - 1
|  Elements of a tensor
:  2^40 as read, 2^31 - 1 in one that is computed at run time
|  Elements of a constant that is worked out in memory
:  2^28
|  Nodes, also after folding and quantizing
:  2^17
|  Nesting of branches and loops
:  8 levels
|  Steps of all loops together
:  4096
|  Operators and tensors that TFLite's subgraphs unroll to
:  2^21
|  Labels inside a TFLite model
:  16 MiB
|  Inputs of one node
:  4096
|  Rows (batch times height) of all layers together
:  2^21
|  Positions along an axis that is padded, gathered or resized
:  2^24
|  Taps of a pool's window
:  2^31 - 1
|  Protobuf, binary or text
:  32 levels; 2^21 messages, or in text 2^21 fields
|  Torch7 tables
:  4096 levels; 2^21 entries in all
|  Torch7 modules
:  64 levels; 2^16 in all
|  Lines of a cfg
:  2^19
|  A cfg, prototxt, CSV file, format table or file of labels
:  64 MiB
|  YAML
:  32 levels
|  A PPM header
:  4096 bytes
|  An npy header
:  10000 bytes
|  Pixels of an image
:  2^28

Within them, a small file may still describe a model that needs gigabytes, or
seconds to plan.

# SEE ALSO

*dnn-tools*(7), *dnn-fixed-point*(7)
