dnn-formats(5)

# NAME

dnn-formats - the files that dnn-tools reads and writes

# DESCRIPTION

The tools read models in ONNX, TFLite, TensorFlow, Darknet, Caffe and Torch7 format, and
write only ONNX. To see what they make of a file, run *dnn-info*(1) on it.

The first half of this page says what is read of each format, and what is refused. ONNX
has a page of its own, *dnn-onnx*(7), and *dnn-operators*(7) lists the operators of
every format. The second half describes what the tools store, and their size limits.

# DARKNET

A Darknet model is a cfg file and its weights, from the original Darknet or from the
YOLOv4 fork. A layer is named by its section and index, as in convolutional120. An option that would change the
result and is not implemented, such as *xnor* or *antialiasing*, is refused.

A detector's outputs are its raw heads, in the cfg's order. These are the tensors that
enter its [yolo], [region] and [detection] sections; *dnn-decode*(1) turns them into boxes.

The weights file must have exactly the size that the cfg needs. A shorter one is
accepted if it ends after a whole layer and *--to* cuts off the layers without
weights. Two variants are recognised by the file's
size: the shorter header that 32-bit builds write, and the biases that the YOLOv4
fork stores for [batchnorm].

A [maxpool] follows current Darknet: *padding* is the total for both sides, and is size - 1
by default. Builds from November 2016 to August 2018 rounded odd sizes down instead. For
a 2x2 pool of stride 2, *padding=0* gives that behaviour.

A 1x1 convolution takes its stride and padding like any other, as in OpenCV; the
original's CPU code ignores them.

The path of a *tree* file is tried relative to the current folder, then to the cfg's
folder, and then to its parent.

# CAFFE

A Caffe model is a prototxt, with *layer* or V1 *layers*, and a caffemodel of any version.
Their layers are matched by name. A layer that finds no weights, or two sets of them, is
an error. The network is read in its TEST phase, and its outputs are the blobs
that nothing reads.

These layers from forks of Caffe are read too: BN with *bn_mode: INFERENCE*, Upsample with
or without a pool's mask, Axpy, ConvolutionDepthwise, Interp, Mish, Normalize, Permute,
ReLU6 and ShuffleChannel.

In a prototxt for training, the data layer becomes an input, which needs *--shape*. Cut
off the losses with *--to*. A prototxt does not say how images are prepared; most
Caffe models need *--bgr* and a *--mean*.

# TORCH7

A Torch7 model is a file from Lua's torch.save, binary or ASCII, that holds an nn or
nngraph network or a table with one. (Export a PyTorch model to ONNX instead.) cudnn
classes and CUDA tensors are read like the plain ones. Functions in the file are
skipped, and nothing in it is run. The network is read as in evaluation mode. A layer
is named by its class and its place among all the modules, counted from 0, as in
SpatialConvolution2. If the result is a table, each of its tensors is an output.

The file does not record the input's shape, so that comes from *--shape*, or else from
the first INPUT. Without either, its dimensions are open and its rank is 4, or 2 for a
network that starts with Linear. A module's dimensions are counted as Torch counts them
for that rank, so a network made for samples without a batch axis needs a shape such as
3x32x32. A network
that starts with a ParallelTable has the inputs input1, input2 and so on.

A module that works in place is refused if what it overwrites is read later.

Two things differ from Torch: View keeps the axis of a batch of one, and Threshold
with its default of 1e-6 is ReLU.

# TFLITE

The first subgraph of a .tflite file is read. It may be float, hybrid, int8, uint8 or
int16x8, and its weights may be float16, int4 or sparse. Inputs, outputs and the ends of a cut
keep TFLite's layout (NHWC) and type. Integer results are those of TFLite's
reference kernels; see *dnn-fixed-point*(7). A hybrid model (integer weights, float
activations) runs wholly in floats, whereas TFLite would also quantize the inputs of
its layers. As in TFLite, 8-bit tensors are
compared after their values are rounded to multiples of 1/256.

Of the custom operators, MediaPipe's Convolution2DTransposeBias is read, and so is
TFLite_Detection_PostProcess, with its fast or its regular suppression. Unused
slots for detections are filled with zeros. The same holds for NON_MAX_SUPPRESSION_V4
and V5, which need constant limits and cannot use soft suppression.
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

The model's metadata gives the mean and std of the first image input. If applying them
and quantizing to 8 bits would change no pixel by more than one level, the input gets
the pixels unchanged. The labels
come from the zip file at the model's end, if they name the values of an output or
an axis of every output. Options override both. The settings that Ultralytics
puts in that zip file count as they do in ONNX. Metadata that cannot be read is
skipped with a note, as are the labels in a build without minizip.

# TENSORFLOW

A TensorFlow model is a frozen GraphDef, binary or text. A SavedModel or a graph with variables must be
frozen first. Inputs, outputs and the ends of a cut keep TensorFlow's layout, and
are named _NODE_ or _NODE_:_PORT_. The inputs are the placeholders and the outputs
are the nodes that nothing reads, both in the file's order. A placeholder without a
shape is assumed to take images.

Nodes that only serve training are removed. A boolean placeholder, such as is_training,
counts as false, with a note, and Switch and Merge take that branch. Dropout is skipped,
and so is the input that gives its rate. Summaries, savers and assertions do not count as
outputs. A FusedBatchNorm with *is_training* uses the
statistics of its input, as in TensorFlow.

Weights that pass through Dequantize become floats. In TensorFlow and TFLite alike, SpaceToBatchND and
BatchToSpaceND around a 2-D convolution become its dilation. Axes, paddings and
slice bounds must be constants or follow from shapes; then those shapes must be
known.

A graph whose filters all lack values is a topology without weights, which runs with
*--random-weights*.

# METADATA

The tools store what ONNX itself cannot express under these keys of the model's
metadata_props. Other runtimes ignore them.

*dnn.version*
	The version of these keys, which is 1. A model with a later version is refused.

*dnn.preprocess*
	How an image becomes the input, as JSON. It has mean and std (red, green, blue), bgr,
	resize, and align_corners, which selects Darknet's way of resizing. These fields are
	present only if they are set: letterbox_fill, crop_fraction, antialias, background,
	and round_size, which rounds a fitted image's size to the nearest pixel.

*dnn.labels*
	Class names, one a line.

*dnn.heads*
	The heads of a Darknet detector, as JSON by output name: kind (yolo, region or detection), classes, softmax,
	activated (Darknet's new_coords), root_sizes (its sqrt), scale_xy and anchors
	(width, height). Where nms_kind counts the distance between boxes,
	distance_power is its exponent.

*dnn.detector*
	How to read the outputs, as JSON. It has kind, as *--detector* names it. A pose
	model also has keypoints: their number, and whether each has 2 or 3 values. The kind is empty in a model that
	was cut before its outputs.

*dnn.trees*
	Darknet's trees of classes, as JSON by output name: the parent of each class, or -1.

*dnn.rounding*
	How the QuantizeLinear nodes round: even, up, floor or away (from zero); or
	tflite, for all of TFLite's arithmetic.

*dnn.gains*
	The gains of cross-layer equalization (see *dnn-quantize*(1)), as JSON by tensor name.
	Each channel of that tensor holds the float model's values times its gain. The gains
	are a list if the channels are axis 1, and otherwise an object with *axis* and *gains*.

*dnn.state*
	The state of a streaming model, as JSON by input name. Each entry names the output
	that the input takes in the next pass, and has start, the value of its elements in
	the first pass. To any other reader, both are
	ordinary inputs and outputs.

*dnn.cell_clips*
	JSON, by layer name: the largest magnitude of an LSTM's cell state, from TFLite.
	Other readers do not limit it.

*dnn.plan*
	The memory plan; see STORED PLANS.

# STORED PLANS

A plan is stored as text, in the form below. The options come first: a budget of 0 means
none, and stream-rows, separate-buffers and direct are 0 or 1. Each line under *steps*
computes the rows _BEGIN_ to _END_ - 1 of one operation. The lines under *rows* give
every row's offset in the arena; each stands for _LENGTH_ rows that start at _OFFSET_
and lie _GAP_ bytes apart. The lines under *buffers* give the offsets at which any
separate buffers start.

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

Other lines may come before *arena*, in this order. *recompute* _PARTS_
is the allowance of *--recompute* in millionths, so that 15% is 150000.
Each *memory* _BYTES_ _NAME_ is a *--memory* option, whose name is the rest of the line.
*fused* says that convolutions apply the Swish, GELU or similar function that follows
them, and that such a function of bytes is a table. Without this line, each such function
is computed by an operation of its own.
*kept* says that tensors keep their rows through reshapes and transposes.
*turned* says that the rows are turned (see
*dnn-plan*(1)). Each *relieved* _TENSOR_ gives the number of a tensor that is never
held whole, because its parts are copied in late or it is computed twice.
Each *strips* _BEGIN_ _END_ _COUNT_ _WIDTH_ cuts a run of operations into _COUNT_ strips of
columns. The run is from _BEGIN_ up to _END_, in the order in which the uncut operations
would start. The inner strips are _WIDTH_ columns of the run's narrowest operation, and
the outer two share the rest. The steps then count the operations of the strips.
*turned* needs version 2 and the others version 3; a plan is
written in the lowest version that has all its lines.

A plan with memories has more lines at its end. The arena is their rows end to end.
*homes* _SCRATCH_ _STATE_ gives the memories that also hold those two, counted from 0.
After the word *memories* comes the offset at which each starts, one a line.

A plan is checked whenever it is loaded. If it does not fit the operations that
this release makes of the model, a note says so, and the model is planned again
with the stored options.

# PROFILES

A profile from *dnn-profile --save* is JSON with *dnn_profile* (the version, 1), *samples*
and *tensors*. Each tensor has its *name*, *min* and *max*, and the counts *zeros* and
*not_finite*. Its histogram is the lists *positive* and *negative*, of [bin, count]. The
bins are logarithmic: each power of two from 2^-40 to 2^40 is cut into 16. In a quantized model's profile, rounded
tensors also have *saturated*, and layers with sums *acc_bits* and *acc_seen*.

# VERSIONS

Metadata, plans, profiles, format tables and the index of a dump each carry a
version. Plans go up to 3 and format tables to 2; the others are at 1.
Later releases open these files whole. A version that
is later than the tools know is refused.

# LIMITS

If a file exceeds one of these limits, or its header promises more than it holds, the tools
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
