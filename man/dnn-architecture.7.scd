dnn-architecture(7)

# NAME

dnn-architecture - the source of dnn-tools, and how to extend it

# THE WAY DATA FLOWS

```
file --read--> Graph --fold, quantize--> Graph --write--> ONNX
                 |
               lower --> Program --plan--> Plan --> backend
```

A *Graph* is what the model means: ONNX semantics, NCHW, with each framework's
conventions made explicit by its importer. Constants stay in their file until
something reads a part of them.

A *Program* is what will run: fused operations on NHWC tensors. Bias, residual
sum, activation and requantization are a convolution's epilogue.

A *Plan* is a list of steps and the arena offset of every row. A kernel computes
a range of rows and channels, never allocates, and never assumes that rows are
adjacent.

# THE PLANNER

It knows operations only by their family's facts, and machines by the constants
in lib/lower/target.c. In lib/plan:

. order.c and depth_first.c each order the operations; flow.c keeps the better.
. sweep.c schedules a group of adjacent operations for a given size of band,
  pulling rows on demand.
. groups.c cuts the order into groups, as the shortest path in added time that
  stays under a peak, and bisects on that peak.
. place.c puts rows in the arena by first fit, in several orders; buffers.c puts
  tensors in separate buffers.
. check.c replays the result over who owns each byte.

choose.c says what each kind of plan asks of these.

# FOLDERS

Each may use only those above it.

```
lib/base      errors, memory, byte sources, atomic output, threads
lib/tensor    types, shapes, lazy data, npy, images, preprocessing
lib/graph     the Graph, its metadata, the table of operators
lib/ops       the Program's operations and their reference kernels
lib/formats   one folder per model format; nhwc/ serves TensorFlow and TFLite
lib/fold      Graph to simpler Graph
lib/lower     Graph to Program
lib/plan      Program to Plan; the checker
lib/cpu       the CPU backend; floats/ and tuned/ are compiled per instruction set
lib/opencl    the OpenCL backend; kernels/ is embedded at build time
lib/emit      writes C; kernels/ is for the target, and is embedded likewise
lib/run       a model ready to run; feeding it samples
lib/report    tables and JSON
lib/quant     ranges, the choice of formats, rewriting the Graph; tune/ refits it
lib/profile   dnn-profile's runs, table and plot
lib/decode    classes, boxes and masks
lib/api       implements include/dnn/
cmd           the tools, which use include/dnn/ alone
```

The library never prints or exits, and has no global mutable state.

# EXTENDING

*An operator*
	Add its row and shape rule in lib/graph/operators/, and its lowering in
	lib/lower/. If no operation fits, add a family with a reference kernel in
	lib/ops/. Test it against an independent runtime, and list it in
	*dnn-operators*(7).

*A kernel*
	Add it to lib/cpu/floats/, or for integers to lib/cpu/tuned/, and to table.c
	there. It is written once over tuned/simd.h, and compiled per instruction set.
	tests/unit/test_kernels.c then compares it with the reference on the
	operations of kernel_cases.c and integer_cases.c;
	*build/tests/test_kernels --time* times it.

*A kernel for emitted code*
	Add portable C to lib/emit/kernels/, and the description of its layer to
	lib/emit/layers.c. The .inc files there are assembly macros;
	lib/lower/cortex_m.c chooses among them, and lib/emit/records.c packs their
	weights. *scripts/run-firmware* builds and runs the result under QEMU.

*A format*
	Add a folder in lib/formats/ and a row in import.c, with its probe and the
	list of its operators. Give it a fuzz target and seeds.

# TESTS

*scripts/test* runs the cmocka programs of tests/unit/ and the pytest files of
tests/tools/, which drive the tools through pipes. Its arguments go to pytest.
Tests on real models read the folder that *DNN_ZOO* names, by default
../shared/zoo; they are skipped without it, unless *CI* is set.

*scripts/test-aarch64* cross-builds the kernel harness and runs it under QEMU,
with and without Arm's dot products. Nothing else is tested on AArch64.

*scripts/test-threads* runs the tests that start threads under ThreadSanitizer.

tests/faults/ has preloaded libraries that fail allocations, fill the disk and send
signals. By default a sample of the allocations fails; *scripts/test -m slow* fails
each in turn, alone and with all that follow it.

testdata/releases/ keeps a file of every kind that each release stored, and every
later one must open them. tests/tools/keep_release.py writes a new set.

*scripts/lint* runs the formatters' checks, the linters and mypy, and rejects an
include that points up the folders.
*scripts/check-install* installs from a clone and from a tarball, and uses both.
*.ci/run* runs all of these, with warnings as errors, and the tests again under
ASan and UBSan.

# FUZZING

```
scripts/fuzz TARGET SECONDS [LIBFUZZER OPTION]...
```

builds with Clang, and runs one target of tests/fuzz/ under libFuzzer, ASan and
UBSan. The targets *caffe*, *darknet*, *onnx*, *tensorflow*, *tensorflow-text*,
*tflite* and *torch* read, fold, lower and plan a model, and write, run or emit a
small one. *arrays*, *dump*, *formats*, *labels*, *metadata*, *plan* and *profile*
read what comes with one. A refusal must be one printable line, and no internal
error.

tests/tools/fuzz_seeds.py makes the seeds. Faults are saved in
build-fuzz/runs/found/; once one is fixed, put its input in
testdata/fuzz/_TARGET_/. *scripts/test* replays those, the seeds and some seeded
mutations through a driver that needs no libFuzzer.

# SEE ALSO

*dnn-tools*(7), *dnn-formats*(5)
