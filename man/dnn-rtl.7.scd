dnn-rtl(7)

# NAME

dnn-rtl - memory files and golden vectors for a hardware design of your own

# SYNOPSIS

```
dnn-quantize net.onnx photos/ -o net8.onnx
dnn-emit net8.onnx cat.png --format rtl --word-bits 64 -o memories
```

# DESCRIPTION

If you design your own accelerator, *dnn-emit --format rtl* gives you the contents of its
memories and the vectors for its test bench. It writes each layer's weights, biases and
shifts, and each integer tensor's _golden_ values: those that the hardware must compute for
one sample. *dnn-fpga*(7) is a guide that starts from the float model.

The model must run in integers; it may come from *dnn-quantize*, ONNX QDQ or TFLite. Here a
layer is everything between one integer tensor and the next. The sample is the first of
_INPUT_, or else seeded noise, and the values are those of *dnn-run*(1).

Conversions and transposes at the model's ends are left out. So are float layers
before the first integers and after the last, with a note. A layer with weights
is refused if it needs floats, and so is a dense layer that is applied to several rows of
input.

As a check, the export recomputes each layer with weights from the numbers in its files, by
the formula below. If that does not give the golden output, the layer is refused. A refusal
leaves the folder as it was.

# FILES

manifest.json describes all the other files. Files that an earlier export left in the folder
are neither listed nor removed.

```
000-image_dequantized.golden.hex   a tensor: the input of a layer
001-relu1.golden.hex               the layer's output, and the next one's input
001-relu1.weights.hex              the constants of the layer that makes it
001-relu1.biases.hex
001-relu1.multipliers.hex
001-relu1.shifts.hex
```

A file has one word a line, in hexadecimal, for Verilog's $readmemh.
*--memory-format* coe writes Xilinx's format instead, and mif Intel's.

Elements are in two's complement if their type is signed. A word holds one, or
with *--word-bits* _N_ as many whole elements as fit in _N_ bits, the first in the
lowest bits. Spare bits, and the rest of the last word, are zero. An array whose
elements are wider than _N_ keeps one element to a word.

Images are stored by row, column and channel, and filters by output, row, column
and input. A signal is stored by position and channel. With *--layout* nchw, the channel comes before the row or the position in all of them. A dense
layer reads the image that was flattened for it, and its filters are in that
image's order.

# THE MANIFEST

Its *version* is 1. *tensors* and *layers* are lists in the order of computing.
*inputs* and *outputs* are lists of indices into *tensors*, counted from 0.

Each array, whether a tensor or a layer's constant, has these fields:

*file*, *words*, *word_bits*, *per_word*
	The file's name, its number of words, their width, and the elements in each word.

*type*
	The type of the elements: int8, uint8, int16, uint16, int32 or int64.

*shape*, *order*
	The shape as ONNX has it, with the channels second, and the order of its axes
	in the file, slowest first: 0, 2, 3, 1 for an image as NHWC.

A tensor also has a *name*, a *scale* and a *zero_point*: the integer q means
(q - zero_point) \* scale.

A layer has a *name*, a *kind*, a *rounding*, the index of its *output*, and a list
of *inputs*. Each input has the index of a *tensor*, and the *scale* and
*zero_point* with which the layer reads it.

## Layers with weights

The kinds convolution, transposed_convolution and dense have *weights*, and for
each output channel *biases*, *multipliers* and *shifts*. With x an input and w a
weight:

```
sum    = bias + sum of (x - input's zero_point) * (w - weight_zero_point)
scaled = round(sum * multiplier / 2^shift)
output = clamp(scaled + output's zero_point, low, high)
```

The product fits 64 bits. A shift is always at least 1. If all scales are powers of two,
the multiplier is 1, except where the sum would need a shift of 0 or a shift to the left. *low* and
*high* include a ReLU. *weight_zero_points* is there only if one is not 0. With a
leaky activation, a negative sum takes *negative_multipliers* and
*negative_shifts*.

A convolution also has *groups*, *strides* and *dilations* (down, across), and
*pads* (top, left, bottom, right). Padding adds nothing to a sum. Its weights have
the shape outputs, inputs of a group, rows, columns. In a transposed one, the input
at position p adds to the output at p \* stride + tap \* dilation - pad.

*rounding* says what is added to the product before an arithmetic shift right,
with h = 2^(shift - 1):

```
even     h - 1, and 1 more if bit number shift of the product is set
up       h
floor    0
away     h, or h - 1 for a negative product
twice    h; if shift > 31, 2^30 more, or for a negative product less
```

## Other layers

Pools, sums, concatenations and activation functions have the kind other, and a list of *nodes*. Each
has an ONNX *operator*, its *attributes*, and the names of its *inputs* and
*outputs*; a constant input is an object with a *shape* and *values*. The last
node's result is rounded to the output's format. *dnn-fixed-point*(7) says how
these are computed in integers.

# A TEST BENCH

tests/rtl/conv_bench.v in the source computes one convolution from these files,
and counts the outputs that differ from the golden ones. Its parameters come from
the manifest. The tests run it under Icarus Verilog.

# HLS4ML

To build the design with hls4ml instead, quantize with the scheme qformat. hls4ml reads QONNX,
so the Python below first converts the model with the package qonnx, and then compares
hls4ml's C simulation with *dnn-run*.

```
dnn-quantize net.onnx samples.npy --scheme qformat -o net8.onnx
dnn-run net8.onnx samples.npy -o golden.npy
```

```
import hls4ml
import numpy as np
from onnx.helper import make_attribute
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.channels_last import ConvertToChannelsLastAndClean
from qonnx.transformation.gemm_to_matmul import GemmToMatMul
from qonnx.transformation.qcdq_to_qonnx import QCDQToQuant
from qonnx.util.cleanup import cleanup_model

model = cleanup_model(ModelWrapper("net8.onnx")).transform(QCDQToQuant())
# qonnx needs the attributes that ONNX lets a file leave out.
for node in model.graph.node:
    if node.op_type in ("Conv", "MaxPool"):
        usual = {"strides": [1, 1], "pads": [0, 0, 0, 0]}
        if node.op_type == "Conv":
            kernel = model.get_tensor_shape(node.input[1])[2:]
            usual.update(kernel_shape=kernel, dilations=[1, 1], group=1)
        for name in usual.keys() - {given.name for given in node.attribute}:
            node.attribute.append(make_attribute(name, usual[name]))
model = cleanup_model(model.transform(GemmToMatMul()))
model = cleanup_model(model.transform(
    ConvertToChannelsLastAndClean(make_input_channels_last=True)))

config = hls4ml.utils.config_from_onnx_model(
    model, granularity="name", backend="Vitis")
design = hls4ml.converters.convert_from_onnx_model(
    model, hls_config=config, backend="Vitis", io_type="io_stream")
design.compile()

# Round the input as the model does, before the design's port truncates it.
first = model.find_consumer(model.graph.input[0].name)
step = model.get_initializer(first.input[1])
samples = np.load("samples.npy").transpose(0, 2, 3, 1)
samples = np.clip(np.rint(samples / step), -128, 127) * step
golden = np.load("golden.npy")
outputs = design.predict(np.ascontiguousarray(samples, np.float32))
print(np.sum(outputs.reshape(golden.shape) != golden), "outputs differ")
```

Rounding the input, in the last step, matters. hls4ml gives the input port the type ap_fixed<16,6>, which
cuts a value to 10 fractional bits before the model's own rounding. A value just
above a half then becomes a tie, and may go down. The port also wraps beyond 32.
Rounded inputs within that range pass it unchanged; for larger inputs, widen the port's type.

This was tried in C simulation with hls4ml 1.3.1 and qonnx 1.0.0, on LeNet without
its softmax and on a small network with random weights. For 100 samples each, all
1,000 outputs matched. Without the last step, 340 of the small network's differed.
Nothing was synthesized.

# SEE ALSO

*dnn-emit*(1), *dnn-quantize*(1), *dnn-fixed-point*(7), *dnn-pipecnn*(7)
