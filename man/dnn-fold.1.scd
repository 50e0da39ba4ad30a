dnn-fold(1)

# NAME

dnn-fold - write a model as plain, folded ONNX

# SYNOPSIS

*dnn-fold* [_OPTION_]... [_MODEL_]

# DESCRIPTION

Reads a model in any format of *dnn-formats*(5) and writes it as ONNX. Batch
norm, scales and biases are folded into the layer before them, padding into the
window after it, and constant subgraphs into constants. SiLU, GELU, Mish,
hard-swish, hard-sigmoid and layer norm that an exporter spelled out become one
layer each.

A fold is made only where the result stays the same, up to float rounding. So a
layer whose result has a second reader, or is an output, keeps its batch norm.
Layer and tensor names survive.

A model that cannot run is refused with one line, which names all its unsupported
operators and gives the *--to* options that keep the part before them.
If they come first, like an audio front end, start after them with *--from*.

The other tools fold for themselves; use this one to convert or to inspect.

# OPTIONS

*-v*, *--verbose*
	Say what was folded, and what was not and why.

*--opset* _N_
	The ONNX opset to write, from 13 to 29. The default is 19, or higher if the
	model needs it; see *dnn-onnx*(7).

*--for* pipecnn
	Also rewrite a float model's leaky ReLUs and 2x2 pools of stride 1 as layers
	that PipeCNN has, with the same results; see *dnn-pipecnn*(7). A note gives the
	cost in multiplications.

*--list-operators*
	List the operators that are read, as in *dnn-operators*(7). The columns are
	the format, the operator, and whether its inputs must be constant.

The common and model options are in *dnn-tools*(7).

# EXAMPLES

```
dnn-fold yolo.cfg -o yolo.onnx
dnn-fold deploy.prototxt -w net.caffemodel --bgr --mean 123,117,104 > net.onnx
```

# SEE ALSO

*dnn-tools*(7), *dnn-formats*(5), *dnn-operators*(7), *dnn-pipecnn*(7)
