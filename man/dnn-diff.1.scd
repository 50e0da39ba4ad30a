dnn-diff(1)

# NAME

dnn-diff - compare tensors

# SYNOPSIS

*dnn-diff* [_OPTION_]... _A_ _REFERENCE_

# DESCRIPTION

Compares two files, streams or folders of npy arrays, pair by pair. Each row
gives the largest error, the signal-to-noise ratio, how many elements differ and
where the first one is. Without a tolerance, any difference gives status 1.

# OPTIONS

*--tolerance* _R_
	Allow errors of _R_ times the reference's largest magnitude.

*--min-sqnr* _DB_
	Allow errors down to this signal-to-noise ratio.

*--json*
	Report as JSON.

The common options are in *dnn-tools*(7).

# EXAMPLES

```
dnn-run net.onnx input.npy | dnn-diff - expected.npy --tolerance 1e-4
dnn-diff <(dnn-run net8.onnx cat.png) <(dnn-run net.onnx cat.png) --min-sqnr 20
```

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1)
