dnn-plan(1)

# NAME

dnn-plan - plan a model's memory

# SYNOPSIS

*dnn-plan* [_OPTION_]... [_MODEL_]

# DESCRIPTION

*dnn-plan* tells you how much memory a model needs, and makes that amount as small
as you ask. Use it to see which layers need the most, to check that a model fits a
device, or to store a plan in the model for *dnn-run*(1) and *dnn-emit*(1):

```
dnn-plan net.onnx
dnn-plan net.onnx --budget 2MB -o planned.onnx
```

The first command prints a table of the layers, and a summary on standard error. It
works even if the model's weights are missing. The second finds the fastest plan that
fits in 2 MB, and writes the model with its weights and that plan in place of the
table. Any plan that the model already has is replaced.

A plan says when each layer runs, and where each row of each tensor lies in the arena.
It depends only on the model and the options, never on the machine that makes it.
*dnn-tools*(7) defines arena, band, step and the other terms used here.

# HOW A PLAN SAVES MEMORY

Consecutive layers can run interleaved, a band of rows at a time, so that the tensors
between them are never in memory whole. This is also known as depth-first or
fused-layer execution. The results are the same, bit for bit, as when each layer runs
whole, and nothing is computed twice unless you allow it. The exception is a float model
with resident weights, whose small plans use another form of Winograd's convolution;
with *--direct*, it too gives the same bits under every plan.

The planner also chooses the order of the branches, and lets element-wise layers
overwrite their input. Where the layout allows, a concatenation, slice or reshape is
a _view_: it shares the memory of another tensor, and copies nothing. A separate
checker replays every plan, to prove that no value is overwritten while it is needed.

A tensor keeps its rows when it is reshaped or transposed, as long as the next layer takes
each pixel by itself. A vision transformer therefore runs a few tokens at a time, and its
attention holds only the queries, keys and values whole. A detector that joins its levels
into one list of anchors decodes a few anchors at a time, and upsampling that is written as
Tile and Reshape also goes by bands. A list that is ordered by anchor shape first, as
YOLOv5's is, still needs each level whole. So does a sort or a suppression of all the boxes.

With *--smallest* or *--stream-rows*, or when a *--budget* would be missed, the planner
also tries the changes below, and keeps the smallest plan.

*Turning the rows*
	An input that is a signal, a sequence of tokens or an image of height 1 is normally stored
	as a single row. That is fastest, but cannot be cut into bands. If such a tensor is
	part of the peak, each time step, token or column becomes a row of its own.
	Such a plan takes longer to make
	and to run, and in emitted C each row costs four bytes of flash.

*Copying the parts of a concatenation late*
	If the parts are views, a whole row of the concatenation takes memory from the moment
	that its first part is written. That is wasteful when this part is made much earlier, as
	in a skip connection. So the parts of a large concatenation near the peak may stay
	apart, and be copied together just before they are read.

Up to 4096 operations can run interleaved, and all the layers together may have 2^21 rows.
A message says so if either limit may have kept a plan from being smaller.

# RECOMPUTING

*--recompute* allows two more changes, which add work. The results stay the same, bit for
bit, and *macs* counts the added multiplications.

*Computing a tensor twice*
	A large tensor that has several readers is computed again for the last one, from
	a smaller tensor, so that it is never whole. This helps most in
	squeeze-and-excite blocks, where a mean must be known before a product.

*Strips of columns*
	Bands still hold a few whole rows of every tensor, which is much for a wide image.
	So a run of layers may be cut into up to 32 strips, which run one after the other
	from left to right, each from top to bottom. A strip also computes its _halo_, the
	columns of its neighbours that its windows reach. The planner chooses the runs and
	their numbers of strips, and the table has a line for each strip of a layer.

	Convolutions, pools, resizing, padding, concatenations and shuffles of channels, depth
	to space and its reverse, and layers that work on single pixels can be cut. Other
	layers end a run, such as attention, a global mean of floats, or any layer of a batch
	of several images.

	Layers with few channels take long for their multiplications. So strips are also
	limited to an estimated time of _PERCENT_ plus 10 percent more, and may leave some
	of the allowance unused.

With *--stream-rows*, strips may begin at an input, which saves the most. *The source must
then be able to give each row again*, once for every strip. Strips that end at an output
likewise write it a part of a row at a time. *dnn-run* passes such a sample through a
temporary file if it comes from a pipe or goes to one. For firmware, see *dnn-emit*(1).

# MEMORY AGAINST TIME

A smaller plan is usually a slower one. To see the whole choice before you set a budget,
use *--trade*:

```
dnn-plan net8.onnx --target cortex-m4 --trade --stream-rows --recompute 30 \\
    --plot trade.svg
```

In place of one plan's layers, it lists plans from the fastest to the smallest. It tries the
default plan, the smallest, and up to ten budgets between those, and leaves out any plan
that another beats in both memory and time. Here *--stream-rows* and *--recompute* say
what a plan may use, and plans without them are tried too. It takes several times as long as
*--smallest*.

*bytes*
	What a *--budget* covers: the arena, the scratch and, for emitted C, the state.

*arena_bytes*, *scratch_bytes*, *macs*, *steps*
	As in the summary.

*estimated_cycles*
	What *dnn-emit*(1) reports for this plan, if it has an estimate for the core and for
	every layer.

*relative_time*
	The estimated time, where the first plan has 1. It follows the cycles if there are
	any. Otherwise it is a rough count of multiplications, moved bytes and steps, which
	knows nothing of caches or threads; measure your choice with *dnn-run --repeat*.

*options*
	The plan options with which *dnn-plan*, *dnn-run* and *dnn-emit* make exactly this
	plan. The default plan for the host has none.

With *--json*, the report is a list of these rows. *--plot* draws them as a curve, with
their options below it.

# SEVERAL MEMORIES

A microcontroller often has a little fast RAM and more that is slow. Name each with
*--memory*, the fastest first, and one plan is spread over them all:

```
dnn-plan net8.onnx --target cortex-m7 --memory dtcm=64K --memory psram=8M
```

The busiest rows go in the fastest memory: those whose elements are read and written
most often, where each multiplication counts as a read. A tensor's rows may lie in
different memories, but no row is split, and neither is a whole input or output of
emitted C. The scratch goes in the fastest memory that has room for it. In emitted C, the
state goes wherever it displaces the least. Where a row lies does not change a bit of the
results.

If the default plan does not fit, ever smaller ones are tried, as for *--budget*. For emitted
C, the default plan may also get shorter bands, so that the layers work in the fastest memory
while the input waits in a slower one. A slow memory is used freely up to its size, so the
total may be more than one arena would need; a *--budget* limits that total. An allowance
from *--recompute* is used only if the plan would not otherwise fit the fastest memory.

If nothing fits, the status is 1. The message gives a size for the last memory with
which the plan does fit, and a second one says whether *--stream-rows* or *--recompute*
would help.

Only emitted C keeps the memories apart, with a pointer for each. *dnn-run* runs the same
plan on any backend, with the memories end to end in one allocation.

# OPTIONS

The options from *--budget* to *--direct* are the _plan options_, which *dnn-run* and
*dnn-emit* take as well.

With no option, you get the smallest plan whose bands are estimated to add less than
0.3% to the time of a pass. *dnn-run* uses this plan for a single sample.

*--budget* _SIZE_
	Find the fastest plan whose arena and scratch fit in _SIZE_. If none is found, the
	smallest plan is reported, no model is written, and the status is 1. A message
	says by how much that plan misses and which layers make its peak, and a second one
	says whether *--stream-rows* or *--recompute* would meet the budget. Together with
	*--smallest*, *--whole-layers* or *--no-reuse*, this option only checks that plan
	against _SIZE_.

*--smallest*
	Find the smallest arena, and then use the tallest bands that fit in it. The
	process as a whole may well grow, because interleaved layers need their weights at
	the same time and the search itself takes memory. To limit the process, compare
	*rss_bytes*, or let *dnn-run --max-rss* choose the plan.

*--whole-layers*
	Run each layer whole, in one step, without bands.

*--no-reuse*
	Run each layer whole, and give every tensor memory of its own.

*--stream-rows*
	Read the inputs and write the outputs a band at a time. Otherwise all inputs
	are whole at the start, and all outputs at the end. In emitted C, the rows pass
	through functions that the firmware supplies; see *dnn-emit*(1).

*--recompute* _PERCENT_
	Allow up to _PERCENT_ more multiplications in return for memory, from 0, the default,
	to 10000; see *RECOMPUTING*. With *--budget*, only a plan that would miss it
	recomputes, and then about as little as it must.

*--memory* _NAME_=_SIZE_
	A memory that the plan may use; see *SEVERAL MEMORIES*. Give up to 8, the fastest
	first. _NAME_ is any printable text of up to 63 bytes. This option does not go
	with *--separate-buffers*.

*--target* _NAME_
	The machine to plan for. The default, *host*, is the CPU that runs *dnn-run*. On an
	OpenCL *device* every step is a kernel launch, so the plan is limited to 250 steps,
	or to 1.25 times the number of operations if that is more. For
	*generic*, *cortex-m0*, *cortex-m0plus*, *cortex-m3*, *cortex-m4*, *cortex-m7*,
	*cortex-m23*, *cortex-m33*, *cortex-m55*, *cortex-m85* and *rv32imc*,
	the plan is that of *dnn-emit*(1), whose one block of RAM holds the arena, the
	scratch and the state.

*--separate-buffers*
	Use a few separate buffers in place of one arena, for devices that limit the size
	of an allocation. Layers run whole, each tensor lies whole in one buffer, and the
	buffers are reused. Implies *--target device*.

*--weight-mode* *stream*|*resident*
	Whether the run will read the weights as it needs them or hold them all; see
	*dnn-run*(1). Interleaved layers need their weights at the same time. So for
	*stream*, which is assumed, the default plan minimizes the arena plus those
	weights. For *resident* it minimizes the arena alone, and float convolutions may
	use Winograd's method.

*--direct*
	Never use Winograd's method, which is faster but rounds differently; see WEIGHTS in
	*dnn-run*(1). All plans and both weight modes then give the same bits.

*--json*
	Report as one JSON object, which has the summary's fields and the table as *layers*.
	With *-o*, only the summary is reported, on standard error.

*--trade*
	List the plans from the fastest to the smallest; see *MEMORY AGAINST TIME*. It does
	not go with *-o*, *--baseline*, or the options that choose one plan.

*--baseline* _FILE.json_
	Compare the plan with an earlier report from *--json*, which should have been made
	with the same options. A message says how the sum of arena and scratch has changed.
	If it grew, up to ten layers are named: first those that are new or have a larger
	result or scratch, then those during which other tensors take more memory. If it
	grew by more than *--allow*, no model is written and the status is 1.

*--allow* _SIZE_
	The growth that *--baseline* accepts. The default is 0.

*--opset* _N_
	The ONNX opset of the written model, as for *dnn-fold*(1).

*--plot* _FILE.svg_
	Draw the arena over time, with a colour for each tensor. In a browser, point at
	a rectangle to see which rows it stands for. Several memories are drawn one above the
	other, with the fastest at the bottom.

The common and model options are in *dnn-tools*(7).

# THE SUMMARY

*arena_bytes*
	The size of the arena, which holds the inputs, the outputs and all activations.

*scratch_bytes*
	The other working memory of one thread, not counting weights.

*lower_bound_bytes*
	The most data that is alive at one time. With these steps, no arena can be smaller.

*unshared_bytes*
	The size of all tensors together, as if no memory were reused.

*weight_bytes*, *held_weight_bytes*
	The size of all weights, with shared ones counted once; and the most that
	interleaved layers need at the same time.

*macs*, *tensors*, *steps*, *buffers*
	The multiplications of one pass, and how many tensors, steps and buffers the
	plan has.

*state_bytes*
	What a streaming model keeps from pass to pass, beside the arena. For emitted
	C, a budget covers it too.

*rss_bytes*
	An estimate of the peak RSS of *dnn-run*(1) with the same options, on one thread
	and one npy sample. It assumes streamed weights. To estimate a run on several
	samples, give *--weight-mode resident*; the figure then depends on this machine's
	instruction set. Only the target *host* has an estimate.
	*dnn-benchmarks*(7) says how close it comes.

*memories*
	Only with *--memory*. In JSON it is a list, with each memory's *name*, the *bytes* that
	are used, its size as *limit_bytes*, and the estimated *accesses* to its rows in a pass.
	The *bytes* add up to the arena and the scratch, with the state of emitted C. In
	columns, it is written like "dtcm=65280,psram=150528".

# THE TABLE

The table has a row for each operation, in the order in which they start. An operation
may be several layers fused into one. Beside its *macs*, *weight_bytes*, *steps* and
*scratch_bytes*, a row has these columns:

*shape*
	The shape of the operation's result, as rows, width and channels.

*live_bytes*
	The most data that is alive during any of its steps.

*arena_bytes*
	The highest offset in the arena that its result reaches.

*kernel*
	The code that will run it. On the host, *reference* is the slow, plain version.
	It is used if the operation has no tuned kernel, or if it computes floats between
	the integers of a quantized model, since those must be the same on every machine.
	On a device, *host* marks an operation that is left to the CPU. In emitted C, the
	kernel is *portable* C, *reference*, or the name of an assembly kernel, which is
	replaced if the weights turn out to need 64-bit sums. *port* marks the loading of
	an input or the storing of an output.

*memory*
	Only with *--memory*: the memories that hold its result, joined by "+".

Three names in the column *operation* need explaining. *correlate* is a matrix product
or a convolution whose second operand is computed and not constant. *gather* is a copy
that transposes. *remap* pads a tensor, or picks its elements by a table. If *--shape*
sets a batch size, a convolution has a row for each sample.

The last row, *total*, has the figures of the whole plan; its *live_bytes* is the
lower bound.

On a terminal, the table and the summary are laid out for reading. Sizes have units,
which are powers of 1000. A bar shows what is alive during each operation, and
"peak" marks those with the most, in red unless *NO_COLOR* is set. Shapes are the
model's own: NCHW, or NHWC for a TFLite or TensorFlow file. To fit the width, long
names are cut at the front and the less important columns are left out. A pipe, even to *cat*,
gets all the columns above, with exact numbers.

# EXAMPLES

Draw the smallest plan, and list its total and the five operations that have the
most data alive:

```
dnn-plan net.onnx --smallest --plot arena.svg | sort -k7,7nr | head -6
```

Keep a model from growing. Commit memory.json, run the second line in CI, and run the
first again whenever the model is meant to grow:

```
dnn-plan yolo8.onnx --smallest --json > memory.json
dnn-plan yolo8.onnx --smallest --baseline memory.json
```

*dnn-ci*(7) has a whole CI job.

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1), *dnn-emit*(1), *dnn-benchmarks*(7),
*dnn-formats*(5)
