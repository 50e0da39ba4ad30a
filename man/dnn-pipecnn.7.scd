dnn-pipecnn(7)

# NAME

dnn-pipecnn - porting a network to the PipeCNN FPGA design

# SYNOPSIS

```
dnn-fold yolo.cfg --for pipecnn |
    dnn-quantize - photos/ --scheme pipecnn -o yolo8.onnx
dnn-emit yolo8.onnx dog.jpg --format pipecnn -o data
dnn-run yolo8.onnx dog.jpg |
    dnn-decode yolo8.onnx --image dog.jpg --draw boxes.png
```

# DESCRIPTION

PipeCNN (github.com/doonny/PipeCNN) is an FPGA design, written in OpenCL, that runs a chain
of 8-bit convolutions. This page shows how to put a network of your own on it. The commands
above rewrite a Darknet detector into layers that the design has, quantize it with the
design's arithmetic, write the files that its host program loads, and draw the boxes that
the board should find.

There are three versions of the design, and *dnn-emit --design* chooses one. One of their
differences is the _reader_, the kernel that fetches each layer's input from memory.

*392692b*
	PipeCNN at this commit, built without RESNET. It is the default.

*116eb73*
	PipeCNN at this earlier commit, whose reader handles more shapes.

*qwik*
	The branch yolo of github.com/hammadj/Qwik-e-Classifier, a fork of 2018 for
	tiny-YOLO. It has no pool buffer. Its input image may be wider than 255 pixels,
	provided that the first layer's result is not.

The files of one version give wrong results on another.

# ARITHMETIC

Activations and weights are signed bytes, and each tensor has one scale, a power of two.
frac_w, frac_din and frac_dout are the fractional bits of a layer's weights, input and
output. Let rnd(v, n) = floor(v / 2^n + 1/2). The design's own bias is one *byte*, and with
that a layer computes:

```
a = rnd(sum of x * w, frac_w + frac_din - frac_dout)
y = 127 if a > 127, and -128 if a < -128; otherwise
y = a + rnd(bias, frac_w - frac_dout), wrapped to 8 bits
```

A byte bias has two drawbacks: it has only 8 bits, with frac_w of them fractional, and adding
it can wrap a large result around to the other sign. A *wide* bias avoids both, because it
is part of the sum and the result saturates. FILES says how it runs on the unchanged design.

*dnn-quantize* gives a layer a wide bias, unless a table of formats sets its frac_w and
frac_dout and the bias then fits a byte. The table's column *bias* overrides that choice.
Each layer's frac_din is the frac_dout of the layer before, and both shifts in the formula
must lie from 1 to 32. *dnn-run* computes either kind of bias exactly.

*--scheme pipecnn* also quantizes layers that the stock design lacks. If you add those to the
design, *dnn-run --raw --dump* gives the golden (expected) output of each layer. Leaky ReLU works
on the 8-bit result, so a negative y becomes rnd(y \* 13, 7) for a slope of 0.1.
Pooling, at any stride, keeps the format. Other layers are as in qformat.

# REWRITING

*dnn-fold --for pipecnn* replaces two kinds of layer that the design lacks with convolutions
and ReLUs. The results stay the same up to float rounding, and so do the outputs'
names, the anchors and the preprocessing. A note gives the cost in
multiplications, and another names the layers that the design still lacks.

*Leaky ReLU and PReLU*
	A 1x1 layer with a ReLU splits each channel into its positive and its
	negative part. The next convolution reads both, with twice the weights; where
	none follows, a second 1x1 layer adds them. A max pool that follows the
	activation is done before the split.

*A 2x2 max pool of stride 1 that keeps the map's size*
	Since max(a, b) = a + relu(b - a), one 3x3 layer takes the maximum along the
	width and one along the height. Each computes the difference at b's pixel, so
	that beyond the edge the next layer's zero padding is the right answer.

After this rewriting, YOLO-LITE takes 2.05 times the multiplications, and tiny-yolo-voc 3.24 times.
Calibrated on six of Darknet's photos, YOLO-LITE's output for a seventh, dog.jpg,
has an SQNR of 25.1 dB, against 25.6 dB on a design that had a leaky ReLU of its own.

# FILES

*weights.dat*
	For each layer, int8 weights by output, input, row and column, then a bias
	byte per output.

*image.dat*, *golden.dat*
	The first sample of _INPUT_, or noise without one, and its result, both by
	channel, row and column. A trailing softmax is left to the host.

*layer_config.h*
	This replaces the host program's header, and has layer_config, precision_config, input_config and
	output_config. It also defines LAYER_NUM, CONV_NUM and the files' sizes, so
	delete those from main.cpp, and put the three files' paths there.

*buffers.json*
	What *dnn-diff* and *dnn-decode* need to read the board's buffers. Its
	*version* is 1. Each of its *layers* has a *name*, the model's *tensor* with
	the same values, its *buffer*, *height*, *width* and *frac_bits*. Its channels
	are one or two *parts*, each with *channels* of the model's and then one for
	every value in *padding*. *output* names the model's output, and
	*output_order* lists its elements if they are not in the last layer's order.

Every layer's outputs are padded with zero channels to a multiple of 16, or of
*--channel-multiple*, which VEC_SIZE and LANE_NUM must divide. The model's own
channels come first, or first in each half if the layer has two groups.

To run a wide bias, a layer gets extra input channels that hold the constant 64 or 1, and
the bias becomes the weights of those channels. The layer before makes the constants with
its bias bytes. Its row of precision_config then
reads {frac_dout + 1, frac_w + frac_din - frac_dout - 1, frac_dout}, which gives
the same shift; a comment has the true formats. For the first layer the
constants follow the image's channels in image.dat: keep them when you put in
another image.

No layer reads a buffer that it writes. In 392692b and 116eb73 every pooled result
lands in buffer 4, so the export puts a 1x1 layer that changes nothing between
two pooled layers. Its name ends in /pass_through.

# SETTINGS

The comment at the top of layer_config.h states what the network needs of each
setting. *dnn-emit* prints a note for each one that must change from what the
design comes with; for 392692b and 116eb73, that is their ALEXNET build. A wrong
setting in hw_param.cl stops the host's build with an #error. The header cannot
check those in main.cpp: MAX_LAYER_NUM, IN_BUF_SIZE, OUT_BUF_SIZE and
POOL_BUF_SIZE.

The reader works through a row of outputs in runs of G = CONV_GP_SIZE_X, which is 7 in the
stock design. For some shapes it sends too much, too little or the wrong data, and the
export asks for the largest G up to 7 that suits every layer. Let a layer have
the stride s, a kernel k wide and h high, and r outputs in the last run of a row.
If the row has more than one output, the reader is wrong where:

```
all versions       G > 1, the row has several runs, and s > k
                   k + (G - 1) * s or k * r is over 255
                   a layer with two groups has one row of one run
392692b, 116eb73   G > 1, the row has several runs, and h <= s < k
392692b            k + (G - 1) * s > k * r
qwik               there are several rows, of one run each
```

# THE WAY BACK FROM THE BOARD

A buffer holds its bytes by channel / VEC_SIZE, row, column and channel %
VEC_SIZE. To save each layer's, include <vector> in main.cpp, make a folder named
board, and put this in the loop over the layers, before memRd_time is added to:

```
unsigned *row = layer_config[j];
vector<char> bytes(row[pool_x] * row[pool_y] * row[pool_z]);
cl_mem result = row[memwr_dst] ? output_buf[0] : data_buf[0];
#ifdef POOL_BUF_SIZE
if (row[pool_on]) result = pool_buf[0];
#endif
clEnqueueReadBuffer(que_memWr[0], result, CL_TRUE, 0, bytes.size(),
                    bytes.data(), 0, NULL, NULL);
ofstream("board/" + to_string(j + 1) + ".bin", ios::binary)
    .write(bytes.data(), bytes.size());
```

These commands then name the first layer that is wrong, with an element and both its values.
Give the design's VEC_SIZE, which is 16 in the stock design and 8 in qwik:

```
dnn-run yolo8.onnx dog.jpg --raw --dump golden -o /dev/null
dnn-diff board golden --pipecnn data --vec-size 16
```

*dnn-decode* turns the last buffer into boxes or classes. It reads golden.dat too, with
*--vec-size 1*.

```
dnn-decode yolo8.onnx board/13.bin --pipecnn data --vec-size 16 \\
    --image dog.jpg --draw boxes.png
```

A file may be longer than its layer's result, as the dump of a whole buffer is.

# LIMITS

The export takes one chain of convolutions and dense layers, each with an
optional ReLU and an optional 2x2 or 3x3 max pool of stride 2 on a square map.
It refuses, naming each layer and the reason:

- activations other than ReLU, LRN, sums, concatenation and upsampling;
- padded, stride-1, average or global pooling;
- more than two groups, dilation, uneven padding, transposed convolution;
- maps wider or higher than 255, and kernels of more than 255 taps;
- a wide bias in a layer all of whose taps read padding somewhere;
- for qwik, a result of several rows that is one pixel wide.

# WHAT WAS CHECKED

Nothing has run on an FPGA. The host program and the kernels of each version were
compiled for a CPU, with queues for the channels and with variables that start at
zero, which qwik's pool relies on. The host got the changes that this page
describes, and the settings that the notes asked for. On each version, these
matched golden.dat bit for bit, matched *dnn-run* in every layer, and left no data
in a channel:

- LeNet and YOLO-LITE, with their trained weights;
- AlexNet without LRN, and tiny-yolo-voc at 224x224, with random weights;
- 20 seeded chains of random layers, of which qwik can express 19;
- on qwik alone, tiny-yolo-voc at 416x416.

The test suite runs the files on its own simulation of each version's buffers,
reader and arithmetic.

# SEE ALSO

*dnn-fold*(1), *dnn-quantize*(1), *dnn-emit*(1), *dnn-diff*(1), *dnn-decode*(1),
*dnn-fixed-point*(7), *dnn-rtl*(7)
