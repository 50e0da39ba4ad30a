dnn-architecture(7)

# NAME

dnn-architecture - the source of dnn-tools, and how to extend it

# DESCRIPTION

This page is for someone who wants to change the source. It follows a model through the
library, says what each folder does, and shows how to add an operator, a kernel or a
format. *dnn-tools*(7) defines the terms that users see too.

# THE WAY DATA FLOWS

A model takes three forms on its way from a file to a result:

```
file --import--> Graph --fold, quantize--> Graph --write--> ONNX
                   |
                 lower --> Program --plan--> Plan --> cpu | opencl | C
```

A *Graph* says what the model computes, in ONNX's terms and NCHW order. Each importer makes
its framework's conventions explicit, so later code never asks where a model came from.
Constants stay in their file until something reads a part of them. Each operator states
its role and its _traits_, such as that it only moves values or that it keeps their sign.
Passes ask for the traits, and never test an operator's name. An operator without traits
gets the safe treatment when it is quantized: it is computed in floats, and its input
and result have signed formats of their own.

A *Program* is what will run: a list of operations on tensors that are laid out as rows,
pixels and channels. Each operation belongs to a _family_, such as convolution or pooling,
whose header declares its parameters. It has lists of inputs and outputs, and its weights
are constant inputs. Its _epilogue_ is the activation and requantization that it applies
to each result.

A *Plan* is a list of steps and the arena offset of every row. A kernel computes
a range of rows and channels, never allocates, and never assumes that rows are
adjacent.

In all three forms, state that lasts between passes is a pair of an input and an output.
lib/run keeps its values and feeds the output back, so backends need not know of it.
Emitted code keeps it at the end of its arena, in the format of the first layers that
read it. With streamed rows, its loads and stores are steps that call the firmware
(lib/backends/c/stream.c), and the state is stored last, since it has only one copy.

Under a limit on memory, lib/run/choice.c compiles a few candidates, asks the CPU
backend what each would allocate and cost, and keeps the fastest that fits.

# LOWERING

Lowering turns the Graph into a Program. Each node is offered to tables of rules, and a
rule answers that it failed, declined the node or is done with it. The tables of the
_dialects_ come first. They hold TFLite's and PipeCNN's special arithmetic, so that no
other code need know of it. Reshapes, transposes and slices only change the description
of a value's layout. Its elements are moved only when a rule asks for another
_arrangement_, that is, another mapping of its axes to rows, width and channels.

Most operations take each pixel by itself, so their rules ask lib/lower/keep.c for an
arrangement that follows the rows which the value already has. A concatenation along the
axis of those rows joins its parts as rows. This is all that makes attention, detection
heads and repeats go by bands. Where it has changed a Program, the Graph is also compiled
without it, and the smaller plan is taken.

An operation works on levels if its inputs are dequantized and its result is
quantized next; otherwise it works in floats. The quantizer therefore decides only
where to round (lib/quant/uses.c and activations.c), and then lowers its result to
learn what is left in floats. A _curve_ is a run of element-wise nodes on one
tensor: lib/graph/curves.c finds them for the quantizer and for lowering, and each becomes a lookup table.

Passes then adapt the Program to its target, mark the float operations that must
be exact because integers come before or after them, and remove needless copies.
Where the target can, a float convolution also takes the Swish, GELU or similar function
after it into its epilogue, unless that could raise the peak of memory.
A target is a row of feature bits and costs in lib/program/target.c.

lib/backends/compile.c has the target's backend choose each operation's kernel
and scratch, once, and makes the plan. The choice is the same on every machine:
each instruction set has kernels of the same names. Where memory counts, it also
lowers the Graph in _variants_, and keeps the smallest plan. A variant may turn the
rows, and may relieve the large tensors that lib/plan/burdens.c finds near the peak:
lib/lower/passes/relieve.c copies their parts late, or computes them twice.

Last, a variant may cut runs of operations into _strips_ of columns. A family takes part by
saying which columns it reads, and how its parameters change for a strip.
lib/program/strips.c works out each strip's halos from that, lib/plan/strips.c chooses the
runs by an estimate of their peaks, and lib/lower/passes/cut.c copies their operations. The
result is an ordinary Program, so only loads, stores and the C emitter know of strips.

A product whose right side is constant is a convolution, whose filters are packed
at load time or streamed. Otherwise it is a matmul, which has the same parameters
and packs its right side a small panel at a time, on the stack. It can read that side
_flipped_, and its rule can swap the sides, so attention needs no transposing copy.

# THE PLANNER

The planner knows no operator. It knows only what each family states, such as which input
rows an output row reads, and the costs in the target's row. Its stages are in lib/plan:

. order.c and depth_first.c each order the operations; flow.c keeps the better.
. sweep.c schedules a group of adjacent operations for a given size of band,
  pulling rows on demand.
. groups.c cuts the order into groups of interleaved operations. For a given peak of
  memory, the cut that adds the least time is a shortest path; a binary search finds
  the lowest peak.
. place.c puts rows in the arena by first fit, in several orders; buffers.c puts
  tensors in separate buffers, and spans.c streamed weights in theirs.
. spread.c places the rows again where there are several memories. These are
  ranges of the one arena, so only the C emitter knows of them. shorten.c then
  tries bands that fit the fastest.
. check.c replays the steps, and tracks which row owns each byte of the arena.

choose.c says what each kind of plan asks of these.

# FOLDERS

A folder may include headers from only some of those above it; scripts/check_layers.py says which.

```
lib/base      errors, heaps, byte sources, atomic output, worker threads
lib/tensor    types, shapes, layouts, lazy data
lib/io        arrays, folders and dumps; photo/ decodes by rows; labels/
lib/graph     the Graph and its metadata; operators/ has shape rules and traits
lib/program   operation, tensor, target, and the contract of a kernel
lib/ops       the families: parameters, rows read, cost, reference kernel
lib/fold      Graph to simpler Graph
lib/lower     Graph to Program: rules/, dialects/ and passes/
lib/plan      Program to Plan; the checker
lib/report    tables, JSON and plots
lib/import    one folder per model format; nhwc/ serves TensorFlow and TFLite
lib/backends  cpu/ (f32/ and int/ are compiled per instruction set, over simd/),
              opencl/, and c/ (portable/ and parts of shared/ go into emitted code)
lib/run       a model ready to run, its state, and feeding it samples
lib/decode    outputs to answers, by decoders/; drawings; truth/ measures accuracy
lib/export    firmware, PipeCNN and memory files
lib/info      dnn-info's description, from a reader's outline of the file
lib/quant     ranges, the choice of formats, rewriting the Graph, the closing
              report; refit/ tunes the weights and finds the gains
lib/profile   dnn-profile's runs, table and plot
lib/trade     the plans from the fastest to the smallest; their table and plot
lib/api       thin wrappers that implement include/dnn/
cmd           the tools, which use include/dnn/ alone
```

lib/base/linux.c has all that is particular to Linux. No other system has been tried.

The library never prints or exits, and has no global mutable state. Its messages
name no flags: cmd/common/advice.c adds what to do for each error's code.

# ADDING AN OPERATOR

Take TopK as an example, which has two outputs, one of them indices. It appears in these
places, and neither the planner nor the quantizer knows of it:

. lib/graph/operators/reduce.c has its row. The shape rule gives both outputs K
  along the axis. Its traits say that it moves values and keeps their sign, so
  the quantizer lets the values share the input's format.
. lib/import/onnx/upgrade.c turns the attribute of opset 9 into today's input. An
  operator that changed after opset 13 would also need a row in downgrade.c.
. lib/ops/top_k.h declares its parameters and its family. top_k.c has the
  reference kernel, and the family's facts: one input, two outputs, and that
  each row reads the same row. That is enough for it to run in bands.
. lib/lower/rules/select.c has its rule, which fetches the input with the axis as
  the channels, makes the two outputs and binds them to the node's. A new file of
  rules is listed in rules.c.
. tests/tools/test_selection.py compares it with ONNX Runtime, and
  *dnn-operators*(7) lists it.

It then runs on the CPU, and on the host for OpenCL. For dnn-emit, it has a row in
lib/backends/c/parameters.c, and its files are listed in meson.build there. excerpt.c
then copies the reference kernel, with all that it calls, into the emitted code. So
such a kernel must also be C++, call no function that calls it back, and read only
the fields that shared/operation.h has.

An operator that is a composition of others needs no family, only a rule. A kernel
cannot fail. So if some input values are invalid, such as an index outside its axis, the
family has a _check_ that backends call before each step.

# ADDING OTHER THINGS

*An operator that others can express*
	Give its row a _recipe_, as in lib/graph/composite/attention.c. This is a function
	that builds it from other operators once the shapes are known. It serves as the
	shape rule too.

*A tuned kernel*
	Add it to lib/backends/cpu/f32/ or int/, and to table.c there. It is written
	once over simd/simd.h. What it accepts must not depend on the instruction set.
	tests/unit/test_kernels.c then compares it with the reference on the
	operations of kernel_cases.c and integer_cases.c;
	*build/tests/test_kernels --time* times it.

*An OpenCL kernel*
	Add a file to lib/backends/opencl/kernels/, with the type of its parameters at
	the top. choice.c and sources.c name it, and describe.c fills the parameters
	in. It may have up to six inputs and one output. If it has a long loop, describe.c
	must count its turns, and may have a team of work items share it (team.cl).

*A kernel for emitted code*
	A family needs one only where its reference kernel is too slow on a small core.
	Add C to lib/backends/c/portable/, and the description of its layer to
	layers.c. Convolutions are written in assembly by assembly/, over the few
	instructions of machine.h, which cortex_m/ and riscv/ spell and count. choice.c
	counts every tiling and keeps the best, and records.c packs its weights.
	cost/layers.c sums a layer in C from measured parts; without an entry there, it
	has no estimate of cycles. *scripts/run-firmware* builds and runs the result under QEMU.

*A kind of output for dnn-decode*
	Add a file to lib/decode/decoders/, whose function turns one sample's results
	into an answer, and a row to decoder.c. *--detector* then takes its name, and
	reports, drawings and accuracy follow from the kind of answer.

*A target*
	Append it to dnn_target_kind, and give it a row in lib/program/target.c and a
	name in the tools' options. It has only the features that its row lists.

*An image format*
	Add a reader of rows to lib/io/photo/, and a row with its probe to photo.c. It must
	not wait for bytes past its image's end, so that frames on a pipe are answered at
	once. lib/io/resample.c does the turning and resizing for all formats.

*A model format*
	Add a folder in lib/import/ and a row in import.c, with its probe and the list
	of its operators. The reader counts the file's operators into the _outline_, from
	which *dnn-info* describes even a model that cannot run. Give it a fuzz target and
	seeds.

# TESTS

*scripts/test* runs the cmocka programs of tests/unit/ and the pytest files of
tests/tools/, which drive the tools through pipes. Its arguments go to pytest.
Tests on real models read the folder that *DNN_ZOO* names, by default
../shared/zoo, and the models as their makers ship them in *DNN_WILD*, by default
../shared/wild. If the zoo is missing, those tests are skipped, unless *CI* is set.

*scripts/test-aarch64* cross-builds the kernel harness and runs it under QEMU,
with and without Arm's dot products and bfloat16. Nothing else is tested on AArch64.

*scripts/test-threads* runs the tests that start threads under ThreadSanitizer.

*scripts/test-exports* installs PyTorch, Ultralytics and TensorFlow, which take several GB,
and checks a sample of the files that they export against the frameworks themselves.
With *-m slow*, it checks larger networks instead.

tests/faults/ has preloaded libraries that fail allocations, fill the disk and send
signals. By default a sample of the allocations fails; *scripts/test -m slow* fails
each in turn, alone and with all that follow it.

testdata/releases/ keeps a file of every kind that each release stored, and every
later one must open them. tests/tools/keep_release.py writes a new set.
tests/releases/ has a C program and a shell script that were written against a
release. They must still print what they did with it, which is kept in that set.

*scripts/lint* runs the formatters' checks, the linters and mypy, and rejects an
include that points up the folders, and a pass that tests an operator's name.
*scripts/check-install* installs from a clone, from a source tarball and from the
two packages of *scripts/package*, and uses all four.
*.ci/run* runs all of these, with warnings as errors, and the tests again under
ASan and UBSan.

# FUZZING

```
scripts/fuzz TARGET SECONDS [LIBFUZZER OPTION]...
```

builds with Clang, and runs one target of tests/fuzz/ under libFuzzer, ASan and
UBSan. The targets *caffe*, *darknet*, *onnx*, *tensorflow*, *tensorflow-text*,
*tflite* and *torch* read, fold, lower and plan a model, and write, run or emit a
small one. *arrays*, *baseline*, *dump*, *formats*, *labels*, *metadata*, *photos*,
*trace*, *plan* and *profile*
read the other files that the tools take. *results*, *settings*, *truth-classes*, *truth-coco*,
*truth-masks* and *truth-yolo* read what dnn-decode does. A target also fails if a
refusal is not one printable line, or reports an internal error.

tests/tools/fuzz_seeds.py makes the seeds. Faults are saved in
build-fuzz/runs/_TARGET_/found/; once one is fixed, put its input in
testdata/fuzz/_TARGET_/. *scripts/test* replays those, the seeds and some seeded
mutations through a driver that needs no libFuzzer.

# SEE ALSO

*dnn-tools*(7), *dnn-formats*(5)
