dnn-diff(1)

# NAME

dnn-diff - compare tensors

# SYNOPSIS

*dnn-diff* [_OPTION_]... _A_ _REFERENCE_

# DESCRIPTION

Compares two files, streams or folders of npy arrays, pair by pair. Each row
gives *max_error*, *relative_error* (of the reference's largest magnitude),
*sqnr_db*, how many elements are *differing*, where the first is (*first_at*, in
the reference's order of axes), and the *result*, ok or differs. A message names
the first array or layer that fails, with that element and both its values.
Without a tolerance, any difference gives status 1.

*dnn-run* writes arrays per input file, so a reference for a folder of images
holds them one after another too, and not stacked.

If _REFERENCE_ is a dump from *dnn-run --dump*, _A_ may be:

*Another dump*
	Layers are paired by name, and integers and NHWC images of a raw dump are
	compared by what they mean. So a quantized model's dump can be compared with
	the float model's; for an equalised model, dump without *--raw*. A note counts
	the layers that only one of them has.

*A folder*
	Each file is named after a layer, with any extension: _conv2.bin_, or as in
	the dump, _007-conv2.bin_. Layers without a file are left out.

*A file*
	It holds all the layers one after another, or the one that *--layer* names.

# OPTIONS

*--tolerance* _R_
	Allow errors of _R_ times the reference's largest magnitude.

*--min-sqnr* _DB_
	Allow errors down to this signal-to-noise ratio.

*--layer* _NAME_
	Compare only this layer of the reference dump, which names it by its result.

*--type* int8|uint8|int16|uint16|int32|float16|float32
	_A_ holds bare little-endian elements, as a board's memory does. Their shape
	comes from the reference, and their number must be exact.

*--frac-bits* _N_
	An integer _q_ of _A_ means _q_ / 2^_N_. Without it, integers have the format
	of an integer reference.

*--layout* nchw|nhwc
	How _A_'s images are laid out. The default is as the reference's are.

*--reference-layout* nchw|nhwc
	How the reference's are. A dump says that itself; otherwise the default is
	NHWC for integers and NCHW for floats, as *dnn-run* writes them with and
	without *--raw*.

*--trace*
	_A_ is a log of what emitted code's *net_trace* sent, and _REFERENCE_ is a raw
	dump of the same sample; see *dnn-emit*(1). The log may have other lines and time
	stamps, and its first run is compared. Lost or damaged lines are refused. If the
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

```
dnn-run net.onnx input.npy | dnn-diff - expected.npy --tolerance 1e-4
dnn-diff <(dnn-run net8.onnx cat.png) <(dnn-run net.onnx cat.png) --min-sqnr 20
```

Find where a board first goes wrong, from one file of its memory per layer:

```
dnn-run net8.onnx cat.png --raw --dump golden -o /dev/null
dnn-diff board/ golden --type int8 --layout nchw
```

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1), *dnn-pipecnn*(7)
