dnn-quantize(1)

# NAME

dnn-quantize - turn a float model into fixed point

# SYNOPSIS

*dnn-quantize* [_OPTION_]... [_MODEL_] [_INPUT_]...

# DESCRIPTION

Measures every tensor on the inputs, gives each the format with the least
squared error (in which clipping counts fourfold), tunes the weights, and writes
an ONNX QDQ model that *dnn-run*(1) executes in integers. The model still takes
and gives floats. The inputs need no labels; 30 to 100 typical ones are enough.

A terminal shows progress. A closing line on standard error gives the size of
the weights and the SQNR of the worst output against the float model, before and
after tuning. For a softmax, that is the SQNR of its logits.

# WHAT BECOMES INTEGERS

Everything that feeds a layer with weights, or the next pass's state, becomes
integers: also softmax, layer and instance norm, attention, recurrent layers and
constants. After the last such layer, integers go on through pools, sums and
moves; scores and box arithmetic stay in floats, unless *--integer-only* is given.
A tensor that leaves the integers keeps its whole range. A model's state is
calibrated as it runs through each file, and keeps one format from pass to pass.

Some layers magnify small errors: a norm, a softmax, a root, a logarithm, a
division, the grid of a GridSample and the state of a recurrent layer. What they
read has 16 bits, as has the arithmetic that leads to it, such as a transformer's
residual sums. Those tensors count as widened in the closing line. The inputs of
convolutions and matrix products keep the width of *--activation-bits*.

A model may start by shifting and scaling its input. If rounding the input first
would cost more than a bit, as when channels have large offsets or unlike units,
that is done in floats before the rounding.

A note names the layers that stay in floats. Between integers, those are LRN,
GridSample, MaxUnpool, cubic resizing, comparisons, a power or a Clip whose
second input is computed, and rare reductions such as products and running sums.
So is a recurrent layer with peepholes, or with other functions than the logistic
and tanh.

# TUNING

Tuning is GPTQ-style error feedback. A fifth of the samples is held out. On the
rest, each layer in turn is fitted to what the quantized layers before it give:

- its bias takes up the mean error;
- a least-squares change of its weights takes up what it can of the rest;
- each weight's rounding error is passed on to the weights not yet rounded.

The held-out samples decide how much of each is kept. The same is then done for
an *equalised* model. That is cross-layer equalization: a channel is multiplied
by a gain in one layer and divided by it in the next, so that it uses more of its
tensor's levels (see *dnn-fixed-point*(7)).
Gains pass through ReLU and its kin, pools, sums and concatenation. The model's
inputs and outputs never have gains. *dnn-run --dump* and *dnn-profile --against*
take them out of other tensors; *--raw* and *--to* show them as they are.

The untuned, the tuned and the equalised model run on the held-out samples, and
the best is written. The fewer those are, the more clearly tuning must win. One
sample, or a profile alone, gives the untuned model.

All inputs count for the ranges. Tuning uses a seeded random subset of at most
512 samples, fewer if their activations would exceed 1 GiB. The output is the same
on every run and for any number of threads.

# THE TABLE OF FORMATS

```
# dnn-quantize formats 1
layer  frac_w  frac_din  frac_dout  equalised
conv1       7         7          5        yes
conv2       8         5          3         no
```

A row gives the fractional bits of a layer's weights, input and output. It names
the layer, its result, or its number among the layers with weights (not its row in
*dnn-profile*). Leave a row out, or write -, to leave the choice open. With the
same inputs and options, an unchanged table gives the same model.

*frac_w*
	A range such as 5..9 limits the channels of the shift scheme.

*bits_w*, *bits_din*, *bits_dout*
	Widths, written if any is not 8. A width of 32 means floats.

*scale_din*, *zero_din*, *scale_dout*, *zero_dout*
	The affine scheme has these in place of fractional bits.

*equalised*
	yes: the row is for the equalised model, which is then used. no: the layer's
	result gets no gains. Without the column, the better model is taken.

*bias*
	byte or wide; see *dnn-pipecnn*(7).

Cells may be separated by tabs, spaces, commas or semicolons, and quoted as in
CSV. The columns may have any order and case; other columns, blank lines, titles
above the header, and comments from # or // are skipped. A table without the
column layer lists all layers in order.

A tensor has one format, which pooling, reshaping and concatenation keep. Rows
that differ on it are refused, as is a shift frac_w + frac_din - frac_dout
outside 0 to 32 (for 8 bits). The message has the line and the fix. A format
that clips over 1% of the calibration values gets a note.

# OPTIONS

*--scheme* shift|qformat|affine|pipecnn
	*shift*, the default, scales by powers of two, per channel for weights, and
	is unsigned where a tensor cannot be negative. *qformat* is signed, with one
	power of two per tensor. *affine* has any scale and a zero point for
	activations, and symmetric weights with a scale per channel, as TFLite has.
	*pipecnn* is qformat with the arithmetic of *dnn-pipecnn*(7).

*--weight-bits* _N_, *--activation-bits* _N_
	From 4 to 16; the default is 8. Weights of 4 bits are stored two to a byte, as
	ONNX's int4, and the CPU keeps them so in memory, except in depthwise layers.
	With an *--opset* below 21 they take a byte each. Other levels are
	stored in 8 or 16 bits, and a Clip keeps narrower activations within their width.

*--rounding* even|up|floor
	How activations round: halves to even (the default, and ONNX's rule), halves
	up, or down. Other runtimes know only the first.

*--min-sqnr* _DB_
	Widens tensors and weights to 16 bits, the noisiest first, until the closing
	line's SQNR is _DB_. Tensors that only move values count as one. If that
	cannot be reached, nothing is written and the status is 1.

*--integer-only*
	Rounds the layers after the last with weights too, to 16 bits, and gives 16
	bits to an input that would be normalised in floats. If a layer still needs
	floats, it is named, nothing is written and the status is 2.

*--write-formats* _FILE_
	Writes the table of formats.

*--formats* _FILE_
	Keeps the formats in such a table, and chooses the rest.

*--opset* _N_
	The ONNX opset of the written model, as for *dnn-fold*(1).

*--no-tuning*
	Only rounds each weight to the nearest level.

*--profile* _FILE_
	Ranges from *dnn-profile --save*, in place of inputs or beside them.

*--threads* _N_
	The default is the CPUs allowed.

The common and model options are in *dnn-tools*(7).

# EXAMPLES

```
dnn-quantize net.onnx photos/ -o net8.onnx
dnn-fold yolo.cfg | dnn-quantize - photos/ --scheme qformat > yolo8.onnx
```

# SEE ALSO

*dnn-tools*(7), *dnn-profile*(1), *dnn-fixed-point*(7), *dnn-pipecnn*(7)
