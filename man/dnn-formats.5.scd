dnn-formats(5)

# NAME

dnn-formats - the files that dnn-tools reads and writes

# ONNX

Opsets 6 to 29 are read, and opset 21 is written; see *dnn-onnx*(7). The
operators of every format are in *dnn-operators*(7).

# DARKNET

A cfg file and its weights, with the sections activation, avgpool, connected,
convolutional, cost, dropout, maxpool, region, reorg, route, shortcut, softmax,
upsample and yolo. Layers are named by section and index: convolutional120.

A detector's outputs are its raw heads, what enters each [yolo] or [region], in
the cfg's order.

# CAFFE

A prototxt and its caffemodel, with the layers AbsVal, BatchNorm, Bias, Concat,
Convolution, Deconvolution, Dropout, ELU, Eltwise, Flatten, InnerProduct, Input,
LRN, PReLU, Permute, Pooling, Power, ReLU, Reshape, Scale, Sigmoid, Slice,
Softmax, Split and TanH.

# METADATA

What ONNX cannot say is in the model's metadata_props.

*dnn.version*
	1. A model with a later version is refused.

*dnn.preprocess*
	JSON: mean and std (red, green, blue), bgr, resize, and align_corners, which
	selects Darknet's way of resizing.

*dnn.labels*
	Class names, one a line.

*dnn.heads*
	JSON, by output name: kind (yolo or region), classes, softmax, scale_xy and
	anchors (width, height).

*dnn.rounding*
	How the QuantizeLinear nodes round: even, up or floor.

*dnn.plan*
	See below.

# STORED PLANS

Text. A step computes the rows _BEGIN_ to _END_ - 1 of one operation. The offsets
of all rows in the arena follow, in runs that are _GAP_ bytes apart.

```
dnn-plan 1
schedule NAME
arena BYTES
steps COUNT
OPERATION BEGIN END
...
rows COUNT
LENGTH OFFSET GAP
...
```

A plan is checked whenever it is loaded.

# PROFILES

JSON with *dnn_profile* (the version, 1), *samples* and *tensors*. Each tensor
has *name*, *min*, *max*, the counts *zeros* and *not_finite*, and the lists
*positive* and *negative* of [bin, count]. Bins go by magnitude: each power of
two from 2^-40 to 2^40 is cut into 16.

# SEE ALSO

*dnn-tools*(7), *dnn-fixed-point*(7)
