dnn-plan(1)

# NAME

dnn-plan - plan a model's memory

# SYNOPSIS

*dnn-plan* [_OPTION_]... [_MODEL_]

# DESCRIPTION

Decides when each layer runs and where each row of each tensor lives, in one
block of memory: the arena. Groups of layers run interleaved, a band of rows at
a time, so that the tensors between them are never whole. Unless you allow it,
nothing is computed twice. The results are those of whole layers, bit for bit. Branches are
reordered; concatenations, slices and reshapes are views where the layout
allows; element-wise layers work in place. An independent checker proves every
plan.

A signal, a sequence of tokens and an image of one row are one row at first,
which is fastest. If such a tensor is in the peak of a plan that is to be small
(*--smallest*, *--stream-rows*, or a *--budget* that is missed), the rows are
also tried _turned_: each time step, token or column becomes a row, and
attention goes by tokens. The smaller plan is kept. Turned rows take longer to
plan and to run, and in emitted C each costs four bytes of flash.

A concatenation whose parts are views is held whole from its first part on, which
is wasteful where that part comes from far back, as a skip connection does. In
such plans, each large concatenation near the peak is therefore also tried with
its parts copied in just before it is read.

A plan depends on the model and the options alone, never on the machine. A plan
that the model already carries is replaced.

The report is a table of the layers, and a summary goes to standard error; it
needs no weights. With *-o*, the model is written with its weights and its plan,
in place of the table.

# OPTIONS

*dnn-run* and *dnn-emit* take those up to *--direct* as well.

With no option, the plan is the smallest whose bands add under 0.3% to the time
of a pass, by an estimate. It is the plan that *dnn-run* uses for one sample.

*--budget* _SIZE_
	The fastest plan whose arena and scratch fit in _SIZE_. If none is found, the
	smallest is reported, a message says by how much it misses and which layers
	make its peak, no model is written, and the status is 1. A second message says
	whether *--stream-rows* or *--recompute* would meet the budget. With one of the next
	three options, that plan is only checked against _SIZE_.

*--smallest*
	The smallest plan that is found, with the tallest bands that fit in it. This is
	the smallest arena, and may well be a larger process: layers that are interleaved
	hold their weights at once, and the search itself takes memory. Compare
	*rss_bytes*, or let *dnn-run --max-rss* choose the plan.

*--whole-layers*
	One step per layer.

*--no-reuse*
	One step per layer, and a place of its own for every tensor.

*--stream-rows*
	Read the inputs and write the outputs a band at a time. Otherwise all inputs
	are whole at the start, and all outputs at the end. For the host only.

*--recompute* _PERCENT_
	Allow up to _PERCENT_ more multiplications in return for memory; the default is 0. A
	large tensor that has several readers is then computed again for the last one,
	from a smaller tensor, so that it is never whole. This helps most in
	squeeze-and-excite blocks, where a mean must be known before a product. The
	results stay the same, bit for bit, and *macs* counts the added work. With *--budget*, only
	a plan that would miss it recomputes.

*--target* _NAME_
	*host* is the default. On a *device* every step is a launch, so a plan has at
	most 250 steps, or a quarter more than its operations if that is more. For
	*generic*, *cortex-m0*, *cortex-m0plus*, *cortex-m3*, *cortex-m4*, *cortex-m7*,
	*cortex-m23*, *cortex-m33*, *cortex-m55*, *cortex-m85* and *rv32imc*,
	arena, scratch and state add up to the arena of *dnn-emit*(1).

*--separate-buffers*
	For devices that limit one allocation: whole layers, and each tensor whole in
	one of a few buffers that are reused. Implies *--target device*.

*--weight-mode* *stream*|*resident*
	Interleaved layers need their weights at once. For *stream*, which is assumed,
	the default plan makes the sum of the arena and these weights least. For
	*resident* it weighs the arena alone; the default and whole-layer plans may
	then use Winograd's convolution for floats.

*--direct*
	Never use Winograd's convolution, which is faster, but takes more scratch and
	up to four times the memory for its weights, and rounds differently.

*--json*
	Report as one JSON object: the summary, with the table as *layers*. With *-o*,
	the summary alone, on standard error.

*--baseline* _FILE.json_
	Compare with an earlier report from *--json*, which should have been made with the
	same options. A message says how arena and scratch together have changed. If they
	grew, up to ten more name the layers that did: first those that are new or have a
	larger result or scratch, then those that only have more alive around them.
	If the growth is more than *--allow*, no model is written and the status is 1.

*--allow* _SIZE_
	The growth that *--baseline* accepts. The default is 0.

*--opset* _N_
	The ONNX opset of the written model, as for *dnn-fold*(1).

*--plot* _FILE.svg_
	Draw the arena over time, with a colour for each tensor. A browser names the
	rows under the pointer.

The common and model options are in *dnn-tools*(7).

# THE SUMMARY

*arena_bytes*
	Inputs, outputs and all activations.

*scratch_bytes*
	All other working memory of one thread, weights aside.

*lower_bound_bytes*
	The most that is alive at once. No placement of these steps needs less.

*unshared_bytes*
	All tensors together.

*weight_bytes*, *held_weight_bytes*
	All weights, each once, and the most that interleaved layers need at once.

*macs*, *tensors*, *steps*, *buffers*
	The multiplications of one pass, and how many tensors, steps and buffers the
	plan has.

*state_bytes*
	What a streaming model keeps from pass to pass, beside the arena. For emitted
	C, a budget covers it too.

*rss_bytes*
	An estimate of the peak RSS of *dnn-run*(1) with the same options, on one thread
	and one npy sample. It is for streamed weights, unless *--weight-mode resident* is
	given, as it should be to foresee a run on several samples; it then depends on this
	machine's instruction set. Other targets than the host have none.
	*dnn-benchmarks*(7) says how close it comes.

# THE TABLE

One row per operation, in the order in which they start; an operation may be
several layers fused. Beside its *macs*, *weight_bytes*, *steps* and
*scratch_bytes*, it has:

*shape*
	Of its result: rows, width, channels.

*live_bytes*
	The most that is alive during its steps.

*arena_bytes*
	How far up the arena its result reaches.

*kernel*
	What will run it. On the host, *reference* is a slow kernel that reads like
	the definition: the operation has no tuned one, or it computes floats between
	the integers of a quantized model, which must be the same on every machine. On
	a device, *host* marks an operation that the CPU runs. For emitted C, it is
	*portable*, an assembly kernel (unless the weights turn out to need 64-bit
	sums), or *reference*. Loads and stores have *port*.

In the column *operation*, *correlate* is a product or convolution whose right
side is computed, *gather* is a transposing copy, and *remap* pads or picks by a
table. In a batch from *--shape*, a convolution has a row for each sample.

The last row, *total*, has the plan's figures: its *live_bytes* is the lower
bound.

On a terminal, the table and the summary are laid out for reading. Sizes have units,
which are powers of 1000. A bar shows what is alive during each operation, and
"peak" marks those with the most, in red unless *NO_COLOR* is set. Shapes are the
model's own: NCHW, or NHWC for a TFLite or TensorFlow file. To fit the width, long
names keep only their end, and lesser columns are left out. A pipe, even to *cat*,
gets all the columns above, with exact numbers.

# EXAMPLES

The total and the five operations with the most alive, and a picture:

```
dnn-plan net.onnx --smallest --plot arena.svg | sort -k7,7nr | head -6
```

Keep a model from growing. Commit memory.json, run the second line in CI, and run the
first again when a growth is meant:

```
dnn-plan yolo8.onnx --smallest --json > memory.json
dnn-plan yolo8.onnx --smallest --baseline memory.json
```

*dnn-ci*(7) has a whole CI job.

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1), *dnn-emit*(1), *dnn-benchmarks*(7),
*dnn-formats*(5)
