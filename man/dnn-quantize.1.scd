dnn-quantize(1)

# NAME

dnn-quantize - turn a float model into fixed point

# SYNOPSIS

*dnn-quantize* [_OPTION_]... [_MODEL_] [_INPUT_]...

# DESCRIPTION

Runs the model on the inputs to find the range of every tensor, chooses a
fixed-point format for each, tunes the weights, and reports how much accuracy is
left. The inputs need no labels; 30 to 100 typical ones are enough. A terminal
shows progress.

The result is an ONNX model with QuantizeLinear and DequantizeLinear nodes (QDQ),
which *dnn-run*(1) executes in integers. It still takes and gives floats.
*dnn-fixed-point*(7) explains formats, levels and the arithmetic.

Start without options, and read the closing report. If the result is poor, it says
what to try next, which is most often *--mixed 25*. To dictate formats, as for
hardware of your own, give a table of them; *dnn-fpga*(7) is a guide to that.

# OPTIONS

*--scheme* shift|qformat|affine|pipecnn
	The kind of formats; *dnn-fixed-point*(7) compares them. The default is *shift*,
	whose scales are powers of two. *affine* is usually the most accurate, and
	*qformat* needs the least hardware.

*--weight-bits* _N_, *--activation-bits* _N_
	From 4 to 16; the default is 8. Weights of 4 bits are stored two to a byte, as
	ONNX's int4, and the CPU keeps them so in memory, except in depthwise layers.
	With an *--opset* below 21 they take a byte each. Other levels are stored in 8
	or 16 bits, and a Clip keeps narrower activations within their width.

*--rounding* even|up|floor
	How activations round: halves to even (the default, and ONNX's rule), halves
	up, or down. Other runtimes know only the first.

*--mixed* _PERCENT_
	Chooses 8 or 16 bits for each tensor, so that at most this share of the
	multiplications by weights has a 16-bit input. 25 is a good start. Not for the
	scheme pipecnn.

*--min-sqnr* _DB_
	Widens tensors and weights to 16 bits until the closing line's SQNR is _DB_,
	within the share of *--mixed* if that is given too. It tunes the model up to
	four more times, the last with everything wide. If _DB_ is not reached, nothing
	is written and the status is 1.

*--integer-only*
	Rounds the layers after the last with weights too, to 16 bits. An input that would
	be normalised in floats gets 16 bits, if that leaves each channel 5 or more. If a
	layer still needs floats, it is named, nothing is written and the status is 2.

*--write-formats* _FILE_
	Writes the table of formats.

*--formats* _FILE_
	Keeps the formats in such a table, and chooses the rest.

*--opset* _N_
	The ONNX opset of the written model, as for *dnn-fold*(1).

*--no-tuning*
	Only rounds each weight to the nearest level.

*--uniform*
	Gives 16 bits to no tensor or constant unless another option asks for it. This is
	for runtimes and accelerators that have 8 bits only. It costs accuracy, most of
	all in a transformer, and gains then stop at Swish and its kin. An *--opset*
	below 21, which has no 16-bit levels, implies it.

*--profile* _FILE_
	Ranges from *dnn-profile --save*, in place of inputs or beside them.

*--threads* _N_
	The default is the CPUs allowed.

The common and model options are in *dnn-tools*(7).

# THE CLOSING REPORT

Standard error gets a comparison with the float model. It is made on a fifth of
the samples, which are held out: they count for the ranges and decide between the
methods of tuning, but no weight is fitted to them.

The measure is the signal-to-quantization-noise ratio, or *SQNR*: the squares of
the float model's values over the squares of the errors, in dB. A bit of
precision is worth 6 dB, and at 0 dB the error is as large as the signal.

Each output has its own SQNR. So has each part of an output that concatenates
unlike things, since boxes in pixels would hide all damage to the scores beside
them. A softmax is measured at its logits, and a model that sorts its results is
measured before it does. The last line gives the size of the weights and the
lowest of these figures, before and after tuning.

A model whose only output is a list is taken for a classifier, and also gets its
*top-1 agreement*: on how many samples both models choose the same class. A
detector that *dnn-decode*(1) can read, if need be with *--detector*, gets the
number of boxes that *survive*. A box of the float model survives if the quantized
one has a box of the same class with an intersection over union of 0.5 or more,
at the usual threshold. Boxes that only the quantized model has are counted as
new.

A few samples give only a rough figure. For the accuracy on labelled data, use
*dnn-decode --truth*.

# WARNINGS AND ADVICE

A result is called *poor* if its lowest SQNR is under 15 dB, if the top class
changes on more than a tenth of the samples plus one, or if more than a fifth of the
boxes plus two are lost or new. With *--min-sqnr*, your limit replaces the first
rule. The model is written all the same, and the status is 0; to fail a build, use
*--min-sqnr*.

The warning names up to three tensors or layers' weights whose rounding does the
most harm, each with the SQNR that it alone would leave. A table of formats takes
these names.

Other options are then tried on the held-out samples, from the cheapest to run up:
another scheme, 8 bits for what has fewer, *--mixed 25*, wider activations, and
wider weights as well. Each trial changes only what it names, and is mentioned
only if it gains 1.5 dB over all before it. Most trials skip tuning and say so;
the real run then usually does better. For a poor result, all this can more than
double the time. A run that reaches its *--min-sqnr* and keeps its answers makes
no trials.

Without a table, the default scheme is compared with *--scheme affine* even if the
result is good. Its powers of two can leave many levels unused, which costs small
models several dB.

# CHECKS OF THE INPUTS

A sample that holds NaN or an infinity is refused. The faults below get a warning,
and the samples are used all the same. Each message names the file, and the
sample's place in it, counted from 0.

Constant samples
	All elements are equal, or in an image all pixels. If every sample is
	constant, the ranges and the report say nothing about real data.

Outliers
	A sample reaches 8 times as far as nine in ten of the others, or a value is 16
	times as large as all but a thousandth of the values.

Another scale
	Arrays are used as they are, while photos are preprocessed. If the model says
	how it takes images, or *--mean* or *--std* does, an array is expected within
	the range that pixels then have. It gets a warning if it leaves that range by a
	quarter, or if all samples together use less than a 32nd of it. For other
	models no range is known.

# MIXING 8 AND 16 BITS

A few tensors usually do nearly all the harm. *--mixed* and *--min-sqnr* measure each
tensor's harm in one pass: they round it alone, leave all else in floats, and compare
the outputs on some held-out samples. Tensors that only move values count as one. Those with
the most harm for each multiplication that reads them get 16 bits first, and the
model is then tuned again.

A tensor that no weights read costs no multiplications, so even *--mixed 0* helps.
It still takes twice the memory, and an activation with a 16-bit input has a table
of 65,536 entries. So tensors stay narrow if together they would add less than 3%
to the noise that is left. On a microcontroller, check the result with
*dnn-plan*(1) and *dnn-emit*(1).

# THE TABLE OF FORMATS

*--write-formats* writes the formats that were chosen, and *--formats* reads those
that you want. With the same inputs and options, an unchanged table gives the same
model. It holds what *--mixed* or *--min-sqnr* chose, so leave those out, or they may
widen more.

```
# dnn-quantize formats 1
layer  frac_w  frac_din  frac_dout  equalised
conv1       7         7          5        yes
conv2       8         5          3         no
```

A row gives the formats of a layer's weights (\_w), input (\_din) and output
(\_dout). Leave a row or a column out, or write -, to leave that choice open.

*layer*
	The name of any layer or tensor, as *dnn-profile*(1) shows it; a tensor is its
	row's output. A layer with weights may also be given by its number among those
	layers, from 1; a scaling of the channels by constants counts as one.
	That reading wins if a tensor is named like the number. A table
	without this column lists all layers with weights, in order.

*frac_w*, *frac_din*, *frac_dout*
	Fractional bits. For weights, a range such as 5..9 limits the channels of the
	shift scheme.

*scale_din*, *zero_din*, *scale_dout*, *zero_dout*
	Scales and zero points, which the affine scheme has in place of fractional
	bits. A zero point needs its scale. The weights' scales are always chosen.

*bits_w*, *bits_din*, *bits_dout*
	Widths from 4 to 16, or 32 for floats. With a *bits_w* of 32 the layer keeps
	its weights and computes in floats, between rounded tensors. A tensor of 32 bits
	is not rounded, so the layers that read it compute in floats too. Fractional
	bits and scales beside a 32 do not count.

*equalised*
	Whether the layer's result has a scale for each channel, as described below.
	A yes in any row selects the equalised model, and a no keeps gains off that
	layer's result. Without the column, the better model is taken.

*bias*
	byte or wide; see *dnn-pipecnn*(7).

A tensor has one format, which pooling, reshaping and concatenation keep. Rows
that differ on it are refused, as is a shift frac_w + frac_din - frac_dout
outside 0 to 32 (for 8 bits). The message has the line and the fix. A format
that clips over 1% of the calibration values gets a note. So does a row with a
frac_w for a scaling by constants that needs no weights; that row is skipped.

A written table has a row for each layer with weights, and then one for each other
tensor that was widened or given a format. It has widths only if any is not 8. Its
first line says version 2 if it has scales, a width of 32 or such further rows.

Cells may be separated by tabs, spaces, commas or semicolons, and quoted as in
CSV. The columns may have any order and case; other columns, blank lines, titles
above the header, and comments from # or // are skipped.

# WHAT BECOMES INTEGERS

Everything that feeds a layer with weights, or the next pass's state, becomes
integers. That includes softmax, layer and instance norm, attention, recurrent
layers and constants. After the last layer with weights, integers go on through
pools, sums and layers that only move values. Scores and box arithmetic stay in
floats, unless *--integer-only* is given.

Each tensor gets the format with the least squared error on the inputs. That may
clip rare values, but an error from clipping counts fourfold. Where the integers
end, nothing is clipped, since that would change the answer. A model's state is
calibrated as it runs through each file, and keeps one format from pass to pass.

Some layers magnify small errors: a norm, a softmax, a root, a logarithm, a
division, the grid of a GridSample and the state of a recurrent layer. What they
read has 16 bits, as has the arithmetic that leads to it, such as a transformer's
residual sums. So has the result of attention's softmax, most of which 8 bits would
round to zero. Those tensors count as widened in the closing line. All other inputs of
convolutions and matrix products keep the width of *--activation-bits*, and with
*--uniform* all tensors do.

A model may start by shifting and scaling its input. If rounding the input first
would cost more than a bit, as when channels have large offsets or unlike units,
that is done in floats before the rounding.

A note names the layers that stay in floats. Between integers, those are LRN,
GridSample, MaxUnpool, cubic resizing, comparisons, a power or a Clip whose
second input is computed, and rare reductions such as products and running sums.
So is a recurrent layer with peepholes, or with other functions than the logistic
and tanh.

# TUNING

Rounding each weight to the nearest level is seldom the best choice. Tuning fits
each layer in turn, so that it gives the float model's result from what the
quantized layers before it give. It uses the samples that are not held out:

- its bias takes up the mean error;
- a least-squares change of its weights takes up what it can of the rest;
- each weight's rounding error is passed on to the weights not yet rounded, as
  GPTQ does.

The held-out samples decide how much of each correction is kept. The same is then
done for an *equalised* model, which the next section describes. The untuned, the
tuned and the equalised model run on the held-out samples, and the best is
written. The fewer those are, the more clearly tuning must win. One sample, or a
profile alone, gives the untuned model.

Tuning keeps a seeded random subset of the inputs: as many as fit in 128 MiB, and
at most 512. Of large inputs it keeps up to 40, within 512 MiB. All inputs count
for the ranges of tensors without gains. The first layers, whose tensors are
large, are fitted on a part of the subset, and the rest joins as the tensors
shrink. Their activations take about 128 MiB, and up to 1 GiB where a layer with
few positions lies between large tensors. The output is the same on every run and
for any number of threads.

# A SCALE FOR EACH CHANNEL

A tensor has one format, but its channels can differ a hundredfold in range. In the
equalised model, a channel is multiplied by a *gain* in one layer and divided by it
in the next, so that it uses more of the levels. This is cross-layer equalization.
It moves outliers out of the activations and into the weights, and amounts to a
scale for each channel. Gains pass through ReLU and its kin, pools, sums, gates,
concatenation, and moves that keep the channels on one axis.

The schemes shift and affine go further, for activations of up to 8 bits:

- A layer norm gives its result gains through its scale and shift.
- Before Swish, hard-swish, GELU, Mish and ELU, a Mul by a constant takes the gains
  off, and another after it puts new ones on. The three nodes run as one table
  lookup. Gains are rounded so that many channels share a table; a layer typically
  has 10 to 40 tables of 256 bytes.
- The product of squeeze-and-excite gets new gains, within its own rounding.
- A skip connection after such an activation gets a Mul, and one more rounding,
  where its channels' ranges are very unlike those of the sum.

In the equalised model, a format also ends where the function that reads it is flat:
at -3 for hard-swish, and at about -8 for Swish. *dnn-profile*(1) counts the values
beyond as saturated, although they do no harm.

The model's inputs and outputs never have gains. *dnn-run --dump* and
*dnn-profile --against* take them out of other tensors; *--raw* and *--to* show them
as they are.

# EXAMPLES

```
dnn-quantize net.onnx photos/ -o net8.onnx
dnn-quantize yolox.onnx photos/ --detector yolox --mixed 25 -o mixed.onnx
dnn-fold yolo.cfg | dnn-quantize - photos/ --scheme qformat > yolo8.onnx
```

# SEE ALSO

*dnn-tools*(7), *dnn-profile*(1), *dnn-fixed-point*(7), *dnn-fpga*(7),
*dnn-pipecnn*(7)
