dnn-fold(1)

# NAME

dnn-fold - write a model as plain, folded ONNX

# SYNOPSIS

*dnn-fold* [_OPTION_]... [_MODEL_]

# DESCRIPTION

*dnn-fold* converts a model of any format in *dnn-formats*(5) to ONNX, and simplifies it for
inference. It is also the usual place to say how images are prepared and what the classes
are called. The written model remembers that, so the other tools need no such options:

```
dnn-fold model.onnx --mean 124,116,104 --std 58,57,57 --labels classes.txt -o net.onnx
```

To _fold_ a layer is to merge it into a neighbour. Batch norms, scales and biases are
folded into the weights of the layer before them, and padding into the convolution or pool
after it. Whatever depends only on constants is computed once. If an exporter has spelled
out SiLU, GELU, Mish, hard-swish, hard-sigmoid or layer norm in several operators, each
becomes one layer again.

A fold is made only if the results stay the same, up to float rounding. For example, a
batch norm stays if the result of the layer before it is also an output or is read by
another layer. Layers and tensors keep their names. The other tools fold a model as they
read it, so you need this one only to convert, to store options or to see what is folded.

If a model has unsupported operators, one message names them all, and gives the *--to*
options that keep the part before them. If they come first, like an audio front end, start
after them with *--from*.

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

Convert a Darknet model, whose weights are in yolo.weights, and a Caffe model:

```
dnn-fold yolo.cfg -o yolo.onnx
dnn-fold deploy.prototxt -w net.caffemodel --bgr --mean 123,117,104 > net.onnx
```

# SEE ALSO

*dnn-tools*(7), *dnn-formats*(5), *dnn-operators*(7), *dnn-pipecnn*(7)
