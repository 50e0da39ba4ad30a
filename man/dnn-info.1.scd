dnn-info(1)

# NAME

dnn-info - say what a model takes, gives and needs

# SYNOPSIS

*dnn-info* [_OPTION_]... [_MODEL_]

# DESCRIPTION

Describes a model of any format without running it. It needs no weights, and it
works on a model that the other tools refuse: it then reports all that it can,
and their message goes to standard error. The status is 0 even so. It is 2 only
for bad usage, or for a file that is damaged or is no model.

Each line starts with one of these headings. The JSON fields are named after them.

*format*
	The file's *format*; for ONNX also its *opset* and *producer*. *has_plan* says
	whether *dnn-plan*(1) has stored a plan in it.

*input*, *output*
	The lists *inputs* and *outputs*, in the order in which *dnn-run*(1) takes and
	gives them. Each has a *name*, a *type* and a *shape*. An open dimension is "?",
	or -1 in JSON, and what cannot be known is null.

	The shape is the one that the tools use, in which a batch size counts as 1. ONNX
	and TFLite files also have a *declared_shape*, with ONNX's names for the open
	dimensions. A quantized TFLite tensor has its *scale* and *zero_point*.

	A TFLite signature has names and an order of its own: *signature_name*, and
	*signature_index* from 0. *--from*, *--to*, *--shape* and *--state* take these
	names too.

*state*
	What a streaming model keeps from one pass to the next. Each entry is like an
	input, and names the *output* that gives its next value.

*preprocessing*, *labels*
	How an image becomes the input, and the names of the classes, if the model says.

*metadata*
	The model's other keys, each with its text. Only the JSON has long ones whole.

*operators*
	How often the file uses each operator, in its format's own words.

*size*
	*file_bytes* is the size of _MODEL_ alone. *parameters* counts the numbers in its
	weights and biases. *weight_bytes* and *macs*, the multiplications of one pass,
	are those of the folded model, as in *dnn-plan*(1); they are null unless it runs.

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

```
dnn-info kws.tflite
dnn-info yolo.onnx --shape 1x3x320x320 --json | jq .macs
```

# SEE ALSO

*dnn-tools*(7), *dnn-plan*(1), *dnn-operators*(7)
