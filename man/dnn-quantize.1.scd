dnn-quantize(1)

# NAME

dnn-quantize - turn a float model into fixed point

# SYNOPSIS

*dnn-quantize* [_OPTION_]... [_MODEL_] [_INPUT_]...

# DESCRIPTION

*dnn-quantize* turns a trained float model into one that computes in integers. With the
default of 8 bits, its weights and activations take a quarter of the memory. This is
post-training quantization: it needs no retraining and no labels, only 30 to 100 typical
inputs.

```
dnn-quantize net.onnx photos/ -o net8.onnx
```

It runs the model on the inputs to find the range of every tensor, chooses a fixed-point
format for each, and tunes the weights to make up for the rounding. At the end it reports
how much accuracy is left. A terminal shows its progress.

Start without options, and read that closing report. If the result is poor, the report
says what to try next, which is most often *--mixed 25*. If your hardware dictates the
formats, give a table of them; *dnn-fpga*(7) is a guide to that.

The result is an ONNX model with QuantizeLinear and DequantizeLinear nodes (the QDQ form),
which *dnn-run*(1) executes in integers. Its inputs and outputs are still floats.
*dnn-tools*(7) defines level, format and SQNR, and *dnn-fixed-point*(7) has the arithmetic.

# OPTIONS

*--scheme* shift|qformat|affine|pipecnn
	The kind of formats to choose from; *dnn-fixed-point*(7) compares them. The default
	is *shift*, whose scales are powers of two. *affine* allows any scale and zero point,
	and is usually the most accurate. *qformat* needs the least hardware.

*--weight-bits* _N_, *--activation-bits* _N_
	The width of the integers, from 4 to 16; the default is 8. Weights of 4 bits are
	stored two to a byte, as ONNX's int4, unless *--opset* is below 21. The CPU backend
	keeps them so in memory too, except in depthwise layers. All other widths are stored
	in 8 or 16 bits, and a Clip keeps narrower activations within their range.

*--rounding* even|up|floor
	How activations are rounded: to the nearest level with ties to even (the default, and
	ONNX's rule), to the nearest with ties upward, or always down. Other runtimes know
	only the first.

*--mixed* _PERCENT_
	Use mixed precision: give 16 bits to the tensors that lose the most at 8. At most
	_PERCENT_ of the multiplications by weights may then have a 16-bit input; 25 is a good
	start. See MIXING 8 AND 16 BITS. The scheme pipecnn does not allow this.

*--min-sqnr* _DB_
	Widen tensors and weights to 16 bits until the SQNR in the report's last line reaches
	_DB_. With *--mixed*, stay within its limit. The model is tuned up to four more times,
	the last time with everything wide. If _DB_ is not reached, nothing is written and
	the status is 1. If the float model gives only zeros, there is no SQNR, and the status is 2.

*--integer-only*
	Leave no layer in floats, as for a core without an FPU. The layers after the last one
	with weights, such as a softmax, then get 16-bit integers. An input that would be
	normalized in floats gets 16 bits too, provided that each channel then still has 5
	bits of precision. If a layer needs floats even so, a message names it, nothing is
	written and the status is 2.

*--write-formats* _FILE_
	Write the formats that were chosen; see THE TABLE OF FORMATS.

*--formats* _FILE_
	Use the formats in such a table, and choose only those that it leaves out.

*--opset* _N_
	The ONNX opset of the written model, as for *dnn-fold*(1).

*--no-tuning*
	Only round each weight to the nearest level. This is faster; see TUNING.

*--uniform*
	Give 16 bits to no tensor or constant unless another option asks for it. This is for
	runtimes and accelerators that have only 8 bits. It costs accuracy, most of all in a
	transformer, and equalization no longer reaches through Swish and similar functions.
	An *--opset* below 21, which has no 16-bit levels, implies this option.

*--profile* _FILE_
	Take the ranges from a file that *dnn-profile --save* wrote, in place of inputs or in
	addition to them.

*--threads* _N_
	The default is the number of CPUs that the process may use.

The common and model options are in *dnn-tools*(7).

# THE CLOSING REPORT

At the end, a comparison with the float model goes to standard error. It is made on a fifth of the samples, which are _held out_: no weight is fitted to them.
They do count for the ranges, and they decide between the methods of tuning.

In a model with state, rounding errors add up from one sample to the next. To include them,
the float and the quantized model each run through the samples in order, keeping their own
state. This uses only the first 4096 samples, or fewer if the inputs are large. A warning
says when samples are left out; *dnn-profile --against* measures on all of them.

Each output has its own SQNR. If an output concatenates unlike things, each part has its
own, since errors in the scores would otherwise be hidden by the much larger box
coordinates beside them. A softmax is measured at its logits, and a model that sorts its
results is measured before the sort. The last line gives the size of the weights, and the
lowest of these SQNRs before and after tuning.

A classifier also gets its *top-1 agreement*: the number of samples for which both models
choose the same class. A model counts as one if its only output is a list. The exception is a
list that is as long as the input, as in a denoiser, and that has neither labels nor a
softmax. Ignore the figure for other lists that are not scores, such as an embedding.

A detector that *dnn-decode*(1) can read, if need be with *--detector*, gets the number of
boxes that *survive*. A box of the float model survives if the quantized model finds one
of the same class whose intersection over union with it is 0.5 or more. Both use the
default score threshold. Boxes that only the quantized model finds are counted as new.

A few samples give only a rough figure. To measure the accuracy on labelled data, use
*dnn-decode --truth*.

# WARNINGS AND ADVICE

A result is called *poor*, in a warning, if any of these holds:

- its lowest SQNR is under 15 dB, or under your limit if you gave *--min-sqnr*;
- the top class changes on more samples than a tenth of them plus one;
- more boxes are lost or new than a fifth of them plus two.

The model is written all the same, and the status is 0. To fail a build, use *--min-sqnr*.

The warning names up to three tensors, or layers' weights, whose rounding does the most
harm. Beside each is the SQNR that the output would have if only that one were rounded.
You can use these names in a table of formats.

Other options are then tried on the held-out samples, starting with those whose model
would run fastest: another scheme, 8 bits for whatever has fewer, *--mixed 25*, wider
activations, and wider weights as well. Each trial changes only the options that it names.
It is reported only if it beats all before it by 1.5 dB. Most trials skip tuning and say
so; a real run with that option then usually does better. For a poor result, the trials
can more than double the time. There are none if a run reaches its *--min-sqnr* and keeps
its classes or boxes.

Unless you give a table of formats, the default scheme is compared with *--scheme affine*
even if the result is good. Scales that are powers of two can leave many levels unused,
which costs small models several dB.

# CHECKS OF THE INPUTS

A sample that holds NaN or an infinity is refused. The faults below get a warning,
and the samples are used all the same. Each message names the file, and the
sample's place in it, counted from 0.

Constant samples
	All elements of a sample, or all pixels of an image, are equal. If every sample is
	constant, the ranges and the report say nothing about real data.

Outliers
	A sample's largest value is 8 times that of nine in ten of the other samples, or one
	value is 16 times as large as 99.9% of all values.

Another scale
	Photos are normalized, but arrays are used as they are, so it is easy to give an array
	in the wrong units. If the model, *--mean* or *--std* says how images are normalized,
	an array is expected to have the range of normalized pixels. It gets a warning if it
	exceeds that range by a quarter, or if all samples together use less than 1/32 of it.
	The input's range in a saved profile is checked in the same way.
	For other models the expected range is unknown, and there is no check.

# MIXING 8 AND 16 BITS

A few tensors usually cause nearly all the error. *--mixed* and *--min-sqnr* find them by a
sensitivity analysis: they round one tensor, leave all others in floats, and compare the
outputs on some held-out samples. Tensors between which values are only moved count as
one. The cost of widening a tensor is the number of multiplications that read it. Those
with the most harm for their cost get 16 bits first, and the model is then tuned again.

A tensor that is not multiplied by weights costs nothing by that measure, so even
*--mixed 0* helps. But a wide tensor takes twice the memory, and an activation function
with a 16-bit input needs a table of 65,536 entries. So the least harmful tensors stay
narrow, as long as together they add less than 3% to the remaining noise. For a
microcontroller, check the result's size with *dnn-plan*(1) and *dnn-emit*(1).

# THE TABLE OF FORMATS

*--write-formats* writes the formats that were chosen, and *--formats* reads those
that you want. With the same inputs and options, a table that you have not changed gives the
same model again. It already holds what *--mixed* or *--min-sqnr* chose, so leave those
options out, or they may widen more.

```
# dnn-quantize formats 1
layer  frac_w  frac_din  frac_dout  equalised
conv1       7         7          5        yes
conv2       8         5          3         no
```

A row gives the formats of a layer's weights (\_w), input (\_din) and output
(\_dout). Leave a row or a column out, or write -, to let the tool choose.

*layer*
	The name of any layer or tensor, as *dnn-profile*(1) shows it. If a row names a tensor,
	the \_dout columns apply to it. A layer with weights may also be given by its number
	among such layers, counted from 1; a scaling of the channels by constants counts as
	one of them. If a tensor's name is such a number, the number wins. A table without
	this column must list all layers with weights, in order.

*frac_w*, *frac_din*, *frac_dout*
	Fractional bits. In the scheme shift, each channel of the weights has its own, and a
	range such as 5..9 limits them.

*scale_din*, *zero_din*, *scale_dout*, *zero_dout*
	Scales and zero points, which the affine scheme has in place of fractional
	bits. A zero point needs its scale. The weights' scales are always chosen.

*bits_w*, *bits_din*, *bits_dout*
	Widths from 4 to 16, or 32 for floats. With a *bits_w* of 32 the layer keeps
	its weights and computes in floats, between rounded tensors. A tensor of 32 bits
	is not rounded, so the layers that read it compute in floats too. Fractional
	bits and scales are ignored where the width is 32.

*equalised*
	Whether the layer's result has a gain for each channel; see CROSS-LAYER EQUALIZATION.
	A yes in any row turns equalization on for the model, and a no exempts that layer's
	result. Without this column, the model is equalized if that makes it better.

*bias*
	For the scheme pipecnn, whether the bias is a byte or wide; see *dnn-pipecnn*(7).

A tensor has only one format, and pooling, reshaping and concatenation keep it. So one
layer's frac_dout is the next one's frac_din, and rows that disagree on a tensor are
refused. So is a shift, frac_w + frac_din - frac_dout, outside 0 to 32 (for 8 bits). The
message gives the line and the fix. A format that clips over 1% of the calibration values
gets a note. If a row gives a frac_w for a scaling by constants that turns out to need no
weights, that row is skipped, with a note.

A written table has a row for each layer with weights, and then one for each other
tensor that was widened or given a format. It has the columns of widths only if some
width is not 8. Its
first line says version 2 if it has scales, a width of 32 or such further rows.

Cells may be separated by tabs, spaces, commas or semicolons, and quoted as in
CSV. The columns may have any order and case; other columns, blank lines, titles
above the header, and comments from # or // are skipped.

# WHAT BECOMES INTEGERS

Everything that leads to a layer with weights, or to the next pass's state, is computed in
integers. That includes softmax, layer and instance norm, attention, recurrent layers and
constants. After the last layer with weights, only pools, sums and layers that move values
stay in integers. A final softmax and a detector's box arithmetic are left in floats,
unless *--integer-only* is given.

Each tensor gets the format with the least mean squared error on the inputs. Such a format
may clip rare values, but an error from clipping counts four times. The last integer
tensors before the outputs are never clipped, since that would change the answer. A
model's state is calibrated as the model runs through each file, and has the same format
in every pass.

Some layers magnify small errors: norms, softmax, roots, logarithms, divisions, the grid
of a GridSample and the state of a recurrent layer. Their inputs therefore get 16 bits,
and so does the arithmetic that leads to them, such as a transformer's residual sums. The
result of attention's softmax gets 16 bits too, because 8 would round most of it to zero.
The report's last line counts these tensors as widened. All other inputs of convolutions
and matrix products keep the width of *--activation-bits*. With *--uniform*, all tensors do.

Some models start by shifting and scaling their input. If rounding the input before that
would cost more than a bit of precision, as when its channels have large offsets or
different units, the shifting and scaling is done in floats first.

A note names the layers that stay in floats. These do so even between integer layers: LRN,
GridSample, MaxUnpool, cubic resizing, comparisons, a power or a Clip whose second input
is computed, rare reductions such as products and running sums, and recurrent layers with
peepholes or with functions other than the logistic and tanh.

# TUNING

Rounding each weight to the nearest level is seldom the best choice. Tuning is layer-wise
reconstruction: it takes the layers in order, feeds each one what the quantized layers
before it give, and fits it to give the float model's result. It makes three corrections,
from the samples that are not held out:

- Bias correction moves the mean error into the layer's bias.
- A least-squares change of the weights removes as much of the rest as it can.
- The weights are rounded one input at a time, and those not yet rounded are adjusted to
  make up for each error. This is the method of GPTQ.

The held-out samples decide how much of each correction is kept. An equalized copy of the
model, which the next section describes, is tuned in the same way. The untuned, the tuned
and the equalized model then run on the held-out samples, and the best is written. The
fewer those samples are, the more clearly a tuned model must win. With only one sample, or
only a *--profile*, you get the untuned model.

To bound its memory, tuning uses a seeded random subset of the samples: at most 512, and
no more than fit in 128 MiB. If the samples are large, it still takes up to 40, as far as
they fit in 512 MiB. All samples count for the ranges, except in tensors that have gains.
The first layers, whose tensors are large, are fitted on only a part of the subset, and
more samples join as the tensors shrink. The activations that tuning holds take about
128 MiB, or up to 1 GiB where a layer with few positions lies between large tensors. The
output is the same on every run and for any number of threads.

# CROSS-LAYER EQUALIZATION

A tensor has one format, but its channels can differ a hundredfold in range, which leaves
the small ones with only a few levels. Equalization multiplies each channel by a *gain* in
the layer that makes it, and divides by that gain in the layers that read it. The float
results stay the same, but each channel uses more of the levels. In effect this gives the
tensor a scale for each channel, and moves outliers from the activations into the weights.
Gains can pass through ReLU and its variants, pools, sums, gates, concatenations, and
reshapes or transposes that keep the channels on one axis.

The schemes shift and affine go further, for activations of up to 8 bits:

- The result of a layer norm gets gains through the norm's scale and shift.
- Gains cannot pass through Swish, hard-swish, GELU, Mish or ELU. So a Mul by constants
  removes them before the function, and another applies new ones after it. The three
  nodes run as one table lookup. Gains are rounded so that many channels share a table; a layer typically
  has 10 to 40 tables of 256 bytes.
- The product in a squeeze-and-excite block gets new gains, without an extra rounding.
- A skip connection after such an activation gets a Mul, and one more rounding,
  if its channels' ranges differ much from those of the sum that it joins.

In an equalized model, a tensor's format also leaves out the values for which the function
that reads it is flat: those below -3 for hard-swish, and below about -8 for Swish.
*dnn-profile*(1) counts such values as saturated, although they do no harm.

The model's inputs and outputs never have gains. *dnn-run --dump* and
*dnn-profile --against* divide them out of the other tensors, but *--raw* and *--to* show
those with their gains.

# EXAMPLES

Quantize a detector in mixed precision, and a Darknet model for simple hardware:

```
dnn-quantize yolox.onnx photos/ --detector yolox --mixed 25 -o mixed.onnx
dnn-fold yolo.cfg | dnn-quantize - photos/ --scheme qformat > yolo8.onnx
```

# SEE ALSO

*dnn-tools*(7), *dnn-profile*(1), *dnn-fixed-point*(7), *dnn-fpga*(7),
*dnn-pipecnn*(7)
