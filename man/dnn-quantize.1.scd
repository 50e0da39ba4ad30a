dnn-quantize(1)

# NAME

dnn-quantize - turn a float model into fixed point

# SYNOPSIS

*dnn-quantize* [_OPTION_]... [_MODEL_] [_INPUT_]...

# DESCRIPTION

Measures every tensor on the inputs, gives each the format with the least
squared error, and writes an ONNX QDQ model that *dnn-run*(1) executes in
integers. The model still takes and gives floats.

Everything that feeds a layer with weights becomes integers. After the last such
layer, integers go on through pools, sums and moves; scores and box arithmetic
stay in floats. A tensor that leaves the integers keeps its whole range.

# OPTIONS

*--scheme* shift|qformat|affine
	*shift*, the default, scales by powers of two, per channel for weights, and
	is unsigned where a tensor cannot be negative. *qformat* is signed, with one
	power of two per tensor. *affine* has any scale and a zero point for
	activations, and symmetric weights with a scale per channel, as TFLite has.

*--weight-bits* _N_, *--activation-bits* _N_
	From 4 to 16; the default is 8. Levels are stored in 8 or 16 bits, and a Clip
	keeps narrower activations within their width.

*--rounding* even|up|floor
	How activations round: halves to even (the default, and ONNX's rule), halves
	up, or down. Other runtimes know only the first.

*--profile* _FILE_
	Ranges from *dnn-profile --save*, in place of inputs.

*--threads* _N_
	The default is the CPUs allowed.

The common and model options are in *dnn-tools*(7).

# EXAMPLES

```
dnn-quantize net.onnx photos/ -o net8.onnx
dnn-fold yolo.cfg | dnn-quantize - photos/ --scheme qformat > yolo8.onnx
```

# SEE ALSO

*dnn-tools*(7), *dnn-profile*(1), *dnn-fixed-point*(7)
