dnn-fold(1)

# NAME

dnn-fold - write a model as plain, folded ONNX

# SYNOPSIS

*dnn-fold* [_OPTION_]... [_MODEL_]

# DESCRIPTION

Reads a model in any format of *dnn-formats*(5) and writes it as ONNX. Batch
norm, scales and biases are folded into the layer before them, padding into the
window after it, and constant subgraphs into constants.

A fold is made only where the result stays the same, up to float rounding. So a
layer whose result has a second reader, or is an output, keeps its batch norm.
Layer and tensor names survive.

The other tools fold for themselves; use this one to convert or to inspect.

# OPTIONS

*-v*, *--verbose*
	Say what was folded, and what was not and why.

The common and model options are in *dnn-tools*(7).

# EXAMPLES

```
dnn-fold yolo.cfg -o yolo.onnx
dnn-fold deploy.prototxt -w net.caffemodel --bgr --mean 123,117,104 > net.onnx
```

# SEE ALSO

*dnn-tools*(7), *dnn-formats*(5)
