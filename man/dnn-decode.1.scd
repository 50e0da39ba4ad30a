dnn-decode(1)

# NAME

dnn-decode - turn a model's outputs into classes, boxes or text

# SYNOPSIS

*dnn-decode* [_OPTION_]... _MODEL_ [_TENSORS_]...

# DESCRIPTION

Reads what *dnn-run*(1) wrote for _MODEL_. A YOLO detector, whose anchors travel
with the model, gives boxes; of two boxes of one class that overlap by more than
0.45 of their union, the weaker is dropped. A model with one list of scores gives
its best classes.

# OPTIONS

*--top* _N_
	The most per sample. The default is 5 classes, or all boxes.

*--threshold* _P_
	The least score. The default is 0.25 for boxes.

*--names* _FILE_
	Sample names, from *dnn-run --names*.

*--image* _FILE_
	Give boxes in this photo's pixels, and not in the model input's.

*--draw* _FILE.png_
	Write that photo with its boxes.

*--truth* _LABELS.npy_
	Report the accuracy against these class numbers, one per sample.

*--text*
	Print the tensors' numbers.

*--json*
	One line per sample, {"classes": [...]} or {"boxes": [...]}. Items have
	*index*, *label* and *score*; boxes also *x*, *y* (the top left corner),
	*width* and *height*.

The common and model options, *--labels* among them, are in *dnn-tools*(7).

# EXAMPLES

```
dnn-run net.onnx cat.png | dnn-decode net.onnx --labels classes.txt
dnn-run net.onnx images.npy | dnn-decode net.onnx --truth labels.npy
```

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1)
