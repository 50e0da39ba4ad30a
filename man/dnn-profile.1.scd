dnn-profile(1)

# NAME

dnn-profile - report the range of every tensor

# SYNOPSIS

*dnn-profile* [_OPTION_]... [_MODEL_] [_INPUT_]...

# DESCRIPTION

*dnn-profile* runs a model on some inputs and shows what happens in each layer. It answers
three questions: what range does each tensor have, where does the time go, and which layer
of a quantized model loses the accuracy?

```
dnn-profile net.onnx photos/
dnn-profile net.onnx cat.png --sort ms
dnn-profile net8.onnx photos/ --against net.onnx
```

If standard error is a terminal, a long run shows its progress there. *dnn-tools*(7)
defines the terms used here.

# THE TABLE

The table has a row for each input, weight, bias and activation, with these columns:

*min*, *p0.1*, *median*, *p99.9*, *max*
	The range of the values. The percentiles come from a histogram with 16 bins per power of two.

*not_finite*
	How many values were NaN or infinite.

*type*, *frac_bits*
	The tensor's format: an integer q stands for q / 2^frac_bits. For a float model, this
	is the format that *dnn-quantize*(1) would choose without tuning. If each channel has
	its own format, the coarsest is shown. Affine formats add the columns *scale* and
	*zero_point*.

*clipped*
	The share of the values that this format cannot hold.

*acc_bits*
	The width of an accumulator that holds this layer's sums for any input.

A quantized model has two more columns. To fill them, each layer is computed again, in
floats and without rounding, from the same levels that it got in the integer run.

*saturated*
	How many elements were too large or too small for the format. What a ReLU or a Clip
	cuts off does not count.

*acc_seen*
	The accumulator width that the layer's finished sums needed on these inputs.

On a terminal each row has a small *histogram* from min to max, with logarithmic
heights. A row is red if it clips over 1% of its values or has some that are not finite,
unless *NO_COLOR* is set. Empty columns are left out, and so are the less important ones
if the lines would not fit.

# OPTIONS

*--layers* _FIRST_:_LAST_
	Show only the rows from _FIRST_ to _LAST_, given by name or number. Either end may be left out.

*--time*
	Add each layer's *ms*, *time_share*, *macs*, *weight_bytes* and *live_bytes*
	(all the activations alive while it runs), in the plan that *dnn-run*(1) would
	use. Times are the best of several passes over the first sample. A layer that
	is fused into another is counted with that one. Weights get no rows. Unless the report is
	JSON, a line on standard error gives the totals of the rows, and the kinds of
	layer that take the most time.

*--sort* ms|macs|weight_bytes|live_bytes
	Like *--time*, with the layers that have the most in that column first.

*--against* _FLOAT_MODEL_
	Compare a quantized model with the float model that it came from. Each tensor gets two
	SQNRs, in dB, against the float tensor of the same name. *cumulative_sqnr* includes the
	errors of all earlier layers, and those that earlier samples have left in the state. *own_sqnr* has only this layer's error, because the float
	layer is given the quantized model's inputs. The column *mark* says "worst" for up to
	three layers with the lowest *own_sqnr*. Weights get no rows. The model options apply
	to both models.

*--plot* _FILE.svg_
	Draw the magnitudes of each row's values, over the range that its format can hold.

*--save* _FILE_
	Save the profile, for *--merge* and for *dnn-quantize --profile*.

*--merge* _FILE_
	Add a saved profile; repeatable. Profiles merge exactly, in any order.

*--scheme* _NAME_, *--weight-bits* _N_, *--activation-bits* _N_
	The formats to report, as in *dnn-quantize*(1).

*--backend* _NAME_, *--device* _N_
	Where the model runs, as in *dnn-run*(1).

*--threads* _N_
	The default is the number of CPUs that the process may use.

*--json*
	Report as JSON.

The common and model options are in *dnn-tools*(7).

# LARGE SETS

To profile a large data set, split it into parts and merge their profiles. A profile holds
only counts and extremes, so the merged file is exactly what one run over all the inputs
would save, in any order and any grouping. GNU parallel can spread the parts over cores:

```
find photos -type f | parallel -N100 \\
	dnn-profile net.onnx {} --threads 1 --save part{#}.json -o /dev/null
dnn-profile net.onnx $(printf -- '--merge %s ' part*.json) --save all.json
dnn-quantize net.onnx --profile all.json -o net8.onnx
```

To spread them over other hosts that have the tools, add *--sshlogin*, *--basefile net.onnx*,
*--transferfile {}* and *--return part{#}.json*. A float model's values can differ
in their last bits between instruction sets; set *DNN_ISA* alike on all hosts to
get the same bytes as from one host.

# EXAMPLES

```
dnn-profile yolo.cfg photos/ --layers convolutional2:convolutional6
dnn-profile net.onnx cat.png --time --plot ranges.svg
dnn-profile net.onnx --merge day.json --merge night.json --save all.json
```

# SEE ALSO

*dnn-tools*(7), *dnn-quantize*(1), *dnn-fixed-point*(7)
