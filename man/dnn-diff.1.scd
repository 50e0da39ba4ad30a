dnn-diff(1)

# NAME

dnn-diff - compare tensors

# SYNOPSIS

*dnn-diff* [_OPTION_]... _A_ _REFERENCE_

# DESCRIPTION

*dnn-diff* checks results against a reference, and shows where they first differ. Use it to
compare these tools with another framework, a quantized model with the float one, or a
board with the host:

```
dnn-run net.onnx input.npy | dnn-diff - expected.npy --tolerance 1e-4
```

_A_ and _REFERENCE_ are files, pipes or folders of npy arrays, which are compared pair by
pair. The status is 1 if any pair differs by more than *--tolerance* or *--min-sqnr* allows.
Without those options, the arrays must be equal. A message then names the first array or
layer that fails, with its first wrong element and both values.

The report has a row for each pair. It gives the *max_error*, the *relative_error* (that
error over the reference's largest magnitude), the SQNR as *sqnr_db*, and how many elements
are *differing*. *first_at* is the index of the first of them, in the reference's order of
axes, and *result* is ok or differs.

*dnn-run* writes separate arrays for each input file. So the reference for a folder of
images must also hold one array after another, and not one stacked array.

If _REFERENCE_ is a dump from *dnn-run --dump*, _A_ may be:

*Another dump*
	Layers are paired by name. The integers of a raw dump are compared as the real numbers
	that they stand for, and its NHWC images are reordered. So a quantized model's dump can
	be compared with the float model's. If the model was equalized (see *dnn-quantize*(1)),
	dump it without *--raw*. A note counts the layers that only one dump has.

*A folder*
	Each file is named after a layer, with any extension: _conv2.bin_, or as in
	the dump, _007-conv2.bin_. Layers without a file are left out.

*A file*
	It holds all the layers one after another, or the one that *--layer* names.

# OPTIONS

*--tolerance* _R_
	Allow errors of _R_ times the reference's largest magnitude.

*--min-sqnr* _DB_
	Allow errors as long as the SQNR is at least _DB_; see *dnn-tools*(7).

*--layer* _NAME_
	Compare only this layer of the reference dump. A dump names each layer after the
	tensor that it writes.

*--type* int8|uint8|int16|uint16|int32|float16|float32
	_A_ has no npy header, only little-endian elements of this type, as in a board's
	memory. Their shape is taken from the reference, and their number must match it.
	The type applies to all of _A_, so compare layers of different types one at a time, with
	*--layer*.

*--frac-bits* _N_
	An integer _q_ of _A_ means _q_ / 2^_N_. Without this option, integers are
	taken to have the same format as those of the reference.

*--layout* nchw|nhwc
	How _A_'s images, the tensors with four axes, are laid out. The default is the reference's layout.

*--reference-layout* nchw|nhwc
	How the reference's images are laid out. A dump records its layout; otherwise the default is
	NHWC for integers and NCHW for floats, as *dnn-run* writes them with and
	without *--raw*.

*--trace*
	_A_ is a log of what emitted code's *net_trace* sent, and _REFERENCE_ is a raw
	dump of the same sample; see *dnn-emit*(1). The log may contain other lines and time
	stamps. If it has several runs, the first is compared. Lost or damaged lines are refused. If the
	board counted cycles, each row ends with the layer's *cycles*.

*--pipecnn* _DIR_
	_A_ comes from a PipeCNN board that runs the export in _DIR_, and _REFERENCE_ is
	a raw dump of the same sample; see *dnn-pipecnn*(7). A folder has a file for
	each buffer, named by its layer's number from 1, as in _3.bin_, or by its name.
	A single file is the last layer's, unless *--layer* gives a number or a name.
	A layer also differs if one of its padding channels is wrong.

*--vec-size* _N_
	The design's VEC_SIZE, which *--pipecnn* needs. Give 1 for files in the order
	of golden.dat.

*--json*
	Report as JSON.

The common options are in *dnn-tools*(7).

# EXAMPLES

Check that a quantized model stays close to the float one:

```
dnn-diff <(dnn-run net8.onnx cat.png) <(dnn-run net.onnx cat.png) --min-sqnr 20
```

Find where a board first goes wrong, from one file of its memory per layer:

```
dnn-run net8.onnx cat.png --raw --dump golden -o /dev/null
dnn-diff board/ golden --type int8 --layout nchw
```

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1), *dnn-pipecnn*(7)
