dnn-decode(1)

# NAME

dnn-decode - turn a model's outputs into classes, boxes, masks or text

# SYNOPSIS

*dnn-decode* [_OPTION_]... _MODEL_ [_TENSORS_]...

# DESCRIPTION

Reads what *dnn-run*(1) wrote for _MODEL_, with or without *--raw*. Integers are
given the scale that the model has for them, and images may be NCHW or NHWC. A
float model's raw output looks like any other, so its scores stay logits.

Repeat the model options that *dnn-run* got: boxes are misplaced under another
*--resize*. A model from *dnn-fold*(1) carries them.

*A YOLO detector*
	Its anchors travel with the model, and it gives boxes. Of two boxes of one
	class that overlap by more than 0.45 of their union, the weaker is dropped.

*A classifier*
	One list of scores gives the best classes.

*A segmenter*
	One image of scores, or of class numbers, gives a mask. Each class in it is
	listed with its share of the pixels as its score.

With a Darknet *tree*, a classifier's leaves score the product along their path.
A box gets the narrowest class whose product is over 0.5, and scores its
objectness.

# OPTIONS

*--top* _N_
	The most per sample. The default is 5 for a classifier, and otherwise all.

*--threshold* _P_
	The least score. The default is 0.25 for boxes. For a mask of one plane it is
	where class 1 begins, by default 0.5.

*--names* _FILE_
	Sample names, from *dnn-run --names*.

*--image* _FILE_
	Give boxes and masks in this photo's pixels, and not in the model's. A crop or
	a letterbox is undone.

*--draw* _FILE.png_
	Write that photo with its labelled boxes, its best classes, or its mask and a
	legend. Without *--image*, a mask is written alone, as a palette image whose
	pixel values are the class numbers.

*--truth* _LABELS.npy_
	Report the accuracy against these class numbers, one per sample: *samples*,
	*correct*, *accuracy*, and *top_accuracy* for the best *top* classes.

*--pipecnn* _DIR_
	Each of _TENSORS_ is the last buffer of a PipeCNN board that runs the export in
	_DIR_; see *dnn-pipecnn*(7). A buffer with wrong padding channels is refused.

*--vec-size* _N_
	The design's VEC_SIZE, which *--pipecnn* needs. Give 1 for files in the order
	of golden.dat.

*--text*
	Print the tensors' numbers instead.

*--json*
	One line per sample, with *sample* (its number or name) and a list, *classes*
	or *boxes*. Items have *index*, *label* and *score*; boxes also *x*, *y* (the
	top left corner), *width* and *height*.

The common and model options, *--labels* among them, are in *dnn-tools*(7).

# EXAMPLES

```
dnn-run net.onnx cat.png | dnn-decode net.onnx --labels classes.txt
dnn-run net.onnx images.npy | dnn-decode net.onnx --truth labels.npy
dnn-run enet.onnx a.png | dnn-decode enet.onnx --image a.png --draw b.png
```

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1), *dnn-pipecnn*(7)
