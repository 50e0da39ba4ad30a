dnn-profile(1)

# NAME

dnn-profile - report the range of every tensor

# SYNOPSIS

*dnn-profile* [_OPTION_]... [_MODEL_] [_INPUT_]...

# DESCRIPTION

Runs the model on the inputs and prints a row for each input, weight, bias and
activation. If standard error is a terminal, a long run shows its progress there.

*min*, *p0.1*, *median*, *p99.9*, *max*
	The range. Percentiles come from a histogram with 16 bins per power of two.

*not_finite*
	How many values were NaN or infinite.

*type*, *frac_bits*
	The format of a quantized model; for a float one, what *dnn-quantize*(1) would
	choose without tuning. An integer q means q / 2^frac_bits. Where channels have
	formats of their own, this is the coarsest. Affine formats add *scale* and
	*zero_point*.

*clipped*
	The share of the values that this format cannot hold.

*acc_bits*
	The width that the layer's sums can need, for any input.

A quantized model has two more columns. For them each layer is computed again, in
floats and unrounded, from the very levels that it got in the integer run.

*saturated*
	How many elements rounded to a level beyond the format. What a ReLU or a Clip
	cuts off does not count.

*acc_seen*
	The width that the layer's finished sums needed on these inputs.

On a terminal each row has a small *histogram* from min to max, with logarithmic
heights. Rows that clip over 1% or are not finite are red, unless *NO_COLOR* is
set. Empty columns are left out, and so are lesser ones until the lines fit.

# OPTIONS

*--layers* _FIRST_:_LAST_
	Only these rows, inclusive, by name or number. Either end may be left out.

*--time*
	Add each layer's *ms*, *time_share*, *macs*, *weight_bytes* and *live_bytes*
	(all the activations alive while it runs), in the plan that *dnn-run*(1) would
	use. Times are the best of several passes over the first sample. A layer that
	is fused into another counts there. Weights get no rows. Unless the report is
	JSON, a line on standard error gives the totals of the rows, and the kinds of
	layer that take the most time.

*--sort* ms|macs|weight_bytes|live_bytes
	Like *--time*, with the layers that have the most in that column first.

*--against* _FLOAT_MODEL_
	Add the SQNR, in dB, against the float tensor of the same name.
	*cumulative_sqnr* compares the two models' whole runs. *own_sqnr* gives the float
	layer this model's inputs, so that only the layer's own error is left. *mark*
	says "worst" for up to three layers with the least of it. Weights get no rows.
	The model options apply to both models.

*--plot* _FILE.svg_
	Draw each row's magnitudes over the span that its format holds.

*--save* _FILE_
	Keep the profile, for *--merge* and for *dnn-quantize --profile*.

*--merge* _FILE_
	Add a saved profile; repeatable. Profiles merge exactly, in any order.

*--scheme* _NAME_, *--weight-bits* _N_, *--activation-bits* _N_
	The formats to report, as in *dnn-quantize*(1).

*--backend* _NAME_, *--device* _N_
	Where the model runs, as in *dnn-run*(1).

*--threads* _N_
	The default is the CPUs allowed.

*--json*
	Report as JSON.

The common and model options are in *dnn-tools*(7).

# LARGE SETS

A saved profile holds only counts and extremes, so parts merge to the very bytes
that one run over all the inputs saves, in any order and any grouping. GNU
parallel can spread the parts over cores:

```
find photos -type f | parallel -N100 \\
	dnn-profile net.onnx {} --threads 1 --save part{#}.json -o /dev/null
dnn-profile net.onnx $(printf -- '--merge %s ' part*.json) --save all.json
dnn-quantize net.onnx --profile all.json -o net8.onnx
```

For hosts that have the tools, add *--sshlogin*, *--basefile net.onnx*,
*--transferfile {}* and *--return part{#}.json*. A float model's values can differ
in their last bits between instruction sets; set *DNN_ISA* alike on all hosts to
get the same bytes as from one.

# EXAMPLES

```
dnn-profile yolo.cfg photos/ --layers convolutional2:convolutional6
dnn-profile net8.onnx photos/ --against net.onnx
dnn-profile net.onnx cat.png --time --plot ranges.svg
dnn-profile net.onnx --merge day.json --merge night.json --save all.json
```

# SEE ALSO

*dnn-tools*(7), *dnn-quantize*(1), *dnn-fixed-point*(7)
