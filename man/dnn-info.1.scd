dnn-info(1)

# NAME

dnn-info - say what a model takes, gives and needs

# SYNOPSIS

*dnn-info* [_OPTION_]... [_MODEL_]

# DESCRIPTION

*dnn-info* describes a model of any format without running it: its inputs and outputs, its
operators and size, and whether these tools can run it. It is the first thing to try on a
model that you do not know.

```
dnn-info kws.tflite
```

It needs no weights. It also works on a model that the other tools refuse: it reports all
that it can, and writes the reason for the refusal to standard error. The status is 0 even
then. It is 2 only for bad usage, or for a file that is damaged or is not a model.

# THE REPORT

Each line starts with one of the headings below. The bold words under a heading are the
fields of *--json*.

*format*
	The file's *format*; for ONNX also its *opset* and *producer*. *has_plan* says
	whether *dnn-plan*(1) has stored a plan in it.

*input*, *output*
	The lists *inputs* and *outputs*, in the order in which *dnn-run*(1) takes and
	gives them. Each has a *name*, a *type* and a *shape*. A dimension that the
	model leaves open is shown as "?", or -1 in JSON. What cannot be known is null.

	The shape is the one that the tools use, in which a batch size counts as 1. ONNX
	and TFLite files also have a *declared_shape*, with ONNX's names for the open
	dimensions. A quantized TFLite tensor has its *scale* and *zero_point*.

	A TFLite model's signature gives its inputs and outputs other names and another order.
	Those are *signature_name* and *signature_index*, which counts from 0. The plain
	report shows the same position counted from 1. *--from*, *--to*, *--shape* and
	*--state* take these names too.

*state*
	What a streaming model keeps from one pass to the next. Each entry has the
	fields of an input, and names the *output* that gives its next value.

*preprocessing*, *labels*
	How an image becomes the input, and the names of the classes, if the model says.

*metadata*
	The model's other metadata, as keys and their text. Long texts are cut short, except
	in JSON.

*operators*
	How often the file uses each operator, under the name that its format gives it.

*size*
	*file_bytes* is the size of _MODEL_, without any separate file of weights. *parameters* counts the numbers in its
	weights and biases. *weight_bytes* and *macs*, the multiplications of one pass,
	are those of the folded model, as in *dnn-plan*(1); they are null if the model
	cannot run.

*unsupported*
	The operators that cannot run, at all or in the way that this model uses them.
	The message gives the reasons, and a cut with *--to* that works if there is one.

*runs*
	Whether the model can run. It is null if that depends on open dimensions, which
	*dnn-run* takes from its first input; give *--shape* to find out.

# OPTIONS

*--json*
	Report as one JSON object.

The common and model options are in *dnn-tools*(7).

# EXAMPLES

Count the multiplications of a model at a given input size:

```
dnn-info yolo.onnx --shape 1x3x320x320 --json | jq .macs
```

# SEE ALSO

*dnn-tools*(7), *dnn-plan*(1), *dnn-operators*(7)
