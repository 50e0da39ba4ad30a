dnn-profile(1)

# NAME

dnn-profile - report the range of every tensor

# SYNOPSIS

*dnn-profile* [_OPTION_]... [_MODEL_] [_INPUT_]...

# DESCRIPTION

Runs the model on the inputs and prints a row for each input, weight, bias and
activation.

*min*, *p0.1*, *median*, *p99.9*, *max*
	The range. Percentiles come from a histogram with 16 bins per power of two.

*not_finite*
	How many values were NaN or infinite.

*type*, *frac_bits*
	The format that *dnn-quantize*(1) would choose. An integer q means
	q / 2^frac_bits.

*clipped*
	The share of the values that this format cannot hold.

*acc_bits*
	The width that the layer's sums can need, for any input.

# OPTIONS

*--layers* _FIRST_:_LAST_
	Only these rows, inclusive, by name or number. Either end may be left out.

*--save* _FILE_
	Keep the profile, for *--merge* and for *dnn-quantize --profile*.

*--merge* _FILE_
	Add a saved profile; repeatable. Profiles merge exactly, in any order.

*--scheme* _NAME_, *--weight-bits* _N_, *--activation-bits* _N_
	The formats to report, as in *dnn-quantize*(1).

*--threads* _N_
	The default is the CPUs allowed.

*--json*
	Report as JSON.

The common and model options are in *dnn-tools*(7).

# EXAMPLES

```
dnn-profile yolo.cfg photos/ --layers convolutional2:convolutional6
dnn-profile net.onnx --merge day.json --merge night.json --save all.json
```

# SEE ALSO

*dnn-tools*(7), *dnn-quantize*(1), *dnn-fixed-point*(7)
