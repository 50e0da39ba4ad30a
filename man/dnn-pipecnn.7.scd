dnn-pipecnn(7)

# NAME

dnn-pipecnn - fixed point for the PipeCNN FPGA design

# SYNOPSIS

```
dnn-quantize net.prototxt photos/ --scheme pipecnn \\
    --write-formats formats.txt -o net8.onnx
dnn-emit net8.onnx cat.png --format pipecnn -o data
```

# DESCRIPTION

PipeCNN (github.com/doonny/PipeCNN) is an OpenCL design that runs a chain of
8-bit convolutions. This page is about its commit 392692b, built without RESNET.
The files are tested against a separate reader with that arithmetic, not on an
FPGA.

# ARITHMETIC

Activations and weights are signed bytes with one power of two per tensor. With
rnd(v, n) = floor(v / 2^n + 1/2), a layer with a *byte* bias computes:

```
a = rnd(sum of x * w, frac_w + frac_din - frac_dout)
y = 127 if a > 127, and -128 if a < -128; otherwise
y = a + rnd(bias, frac_w - frac_dout), wrapped to 8 bits
```

That bias has 8 bits at frac_w, and can wrap a large result to the other sign. A
*wide* bias avoids both: it is part of the sum, and the result saturates.

*dnn-quantize* gives a layer a wide bias, unless a table of formats pins its
frac_w and frac_dout and the bias then fits a byte. The table's column bias
overrides that. Formats chain, and both shifts lie from 1 to 32. *dnn-run*
computes either kind exactly.

The scheme also takes layers that the stock design lacks, so that a modified one
has golden outputs: *dnn-run --raw --dump* writes each layer's. Leaky ReLU works
on the 8-bit result, so a negative y becomes rnd(y \* 13, 7) for a slope of 0.1.
Pooling, at any stride, keeps the format. Other layers are as in qformat.

# FILES

*weights.dat*
	For each layer, int8 weights by output, input, row and column, then a bias
	byte per output.

*image.dat*, *golden.dat*
	The first sample of _INPUT_, or noise without one, and its result, both by
	channel, row and column. A trailing softmax is left to the host.

*layer_config.h*
	Replaces the host's: layer_config, precision_config, input_config and
	output_config. It also defines LAYER_NUM, CONV_NUM and the files' sizes, in
	place of those in main.cpp, and says how large the design's buffers must be.

Every layer's outputs are padded with zero channels to a multiple of 16, or of
*--channel-multiple*, which VEC_SIZE and LANE_NUM must divide. The model's
channels come first; with two groups, first in each half.

A wide bias becomes the weights of extra input channels that hold 64 or 1. The
layer before makes those from its bias bytes. Its row of precision_config then
reads {frac_dout + 1, frac_w + frac_din - frac_dout - 1, frac_dout}, which gives
the same shift; a comment has the true formats. For the first layer the
constants follow the image's channels in image.dat: keep them when you put in
another image.

# LIMITS

The export takes one chain of convolutions and dense layers, each with an
optional ReLU and an optional 2x2 or 3x3 max pool of stride 2 on a square map.
It refuses, naming each layer and the reason:

- activations other than ReLU, LRN, sums, concatenation and upsampling;
- padded, stride-1, average or global pooling;
- more than two groups, dilation, uneven padding, transposed convolution;
- maps wider or higher than 255, and kernels of more than 255 taps.

Since December 2020 the design's reader sends surplus data for some output
widths that are no multiple of 7: with 1x1 kernels, and with 3x3 kernels of
stride 1 at remainders 1 and 2. The export notes such layers. The reader of
commit 116eb73 does so only for 1x1 kernels of stride 2.

# SEE ALSO

*dnn-quantize*(1), *dnn-emit*(1), *dnn-diff*(1), *dnn-fixed-point*(7)
