dnn-run(1)

# NAME

dnn-run - run a model on arrays or images

# SYNOPSIS

*dnn-run* [_OPTION_]... [_MODEL_] [_INPUT_]...

# DESCRIPTION

*dnn-run* runs a model, in floats or in integers, and writes its outputs as npy arrays.
Pipe them to *dnn-decode*(1) to see classes or boxes, or keep them for a program of
your own:

```
dnn-run net.onnx photos/ | dnn-decode net.onnx --top 1
dnn-run net.onnx input.npy -o output.npy
```

For each input array or image, it writes one array for each output of the model, in
the model's order. If an input array holds several samples, their results lie along
the leading axis. *dnn-inputs*(7) describes the inputs, and *dnn-tools*(7) defines
the terms used here.

It allocates exactly the arena that the memory plan needs, and allocates nothing
during a pass. If *dnn-plan*(1) has stored a plan in the model, that plan is used,
unless you give any plan option, even just *--weight-mode*. A stored plan that no
longer fits the model is made again, with a note. A plan for a Cortex-M core or for
*generic* is used only with *--raw*; otherwise a plan of the same kind is made for
the host, with a note.

Layers that run in integers give the same results with every backend, plan and number
of threads. Float results are repeatable and do not depend on the number of threads,
but their last bits can differ between backends, processors and weight modes. If a
model quantizes the result of a float layer, such as a float convolution, those bits
can change an integer by one, and the integers after it then differ too. On the CPU, a
float softmax may give 0 for a share below about 1e-38, since arithmetic on such numbers
is slow.

If standard error is a terminal, a run of more than half a second shows its progress
there. It does not when the results go to a pipe, since the reader may be writing to
the same terminal.

# OPTIONS

*--backend* cpu|reference|opencl
	Which kernels run the model. *cpu*, the default, has the fast ones. *reference* has
	slow, plain ones that the others are tested against. *opencl* uses a GPU or another
	OpenCL device; see *dnn-opencl*(7).

*--device* _N_
	The OpenCL device; implies *--backend opencl*. The default is 0, which is a
	GPU if there is one.

*--list-devices*
	List the OpenCL devices with their numbers, and exit.

*--threads* _N_
	The default is the number of CPUs that the process's affinity and its cgroup's
	quota allow. Threads sleep while a pipe is idle. With more than one thread, the next
	file is decoded while a sample runs, unless *--max-rss* or *--repeat* is given.

*--raw*
	Write the outputs as the C code from *dnn-emit*(1) gives them. Quantized outputs
	stay integers, images are NHWC, and a float softmax at the model's end is left out.
	This applies to *--dump* too.

*--dump* _DIR_
	Write the input and every layer's result to _DIR_, on any backend: one npy
	array each, with all the samples along its leading axis. A layer and its
	activation count as one, and a stored plan is not used. See DUMPS.

*--names* _FILE_
	Write the path of each sample's file to _FILE_, one a line, so that
	*dnn-decode*(1) can name its answers.

*--repeat* _N_
	Run each sample _N_ times. A line on standard error then gives the median, least
	and greatest time of a pass, and the time that loading took.

*--max-rss* _SIZE_
	Run in the fastest way that keeps the peak RSS of the process within _SIZE_; see
	LIMITS. If the RSS exceeds _SIZE_ all the same, the status is 1, but the output and
	the statistics are still written. A message says by how much, and names the cause:
	the layers at the arena's peak, or a photo that had to be decoded whole (see
	*dnn-inputs*(7)). A missed *--budget* is reported in the same way.

*--precision* f32|bf16
	The type in which float layers multiply. The default is f32; see BFLOAT16.

*--reset-state* file|sample|never
	When a streaming model forgets its state: before each file (the default), before
	each sample, or never. See STATE.

*--no-fold*
	Run the model's layers as they are, without the folding of *dnn-fold*(1).

*--stats* _FILE_
	Write the run's memory and times as JSON. For memory, the fields are *arena_bytes*
	and *scratch_bytes* as allocated, *state_bytes*, *peak_rss_bytes* (the kernel's
	VmHWM), *weight_mode*, *resident_weight_bytes* (weights that are packed once and
	kept, which some may be even in the mode "stream") and *spooled_bytes* (see LIMITS).

	For time, they are *load_ms*, *passes* and *latency_ms*, which has the *min*,
	*median* and *max* from input tensor to output tensor. *backend*, *isa* and
	*threads* say what ran the model. With OpenCL, *isa* is the device's name, *threads*
	counts its compute units, and *host_fallbacks* counts the operations that it left
	to the CPU.

The plan options are in *dnn-plan*(1), the common and model options in
*dnn-tools*(7).

# STATE

A streaming model, such as a voice detector, keeps state from one sample to the next.
TFLite's variables and stateful layers are recognised as state without any option.
Other models have an output that must be fed back to an input; name each such pair
with *--state* (see *dnn-tools*(7)). You then give no data for that input, and that
output is not written.

By default the state starts anew with each file. A pipe counts as one file, and each
array on it is answered before the next is read, so such a model works as a filter:

```
dnn-fold vad.onnx --state stateN=state -o streaming.onnx
make-frames | dnn-run streaming.onnx - | read-scores
```

With *--repeat*, only the last pass on each sample updates the state.

# WEIGHTS

The weights are often much larger than the arena, so there are two ways to keep them.
By default they are streamed for a single sample, and resident for several samples or
with *--repeat*. A pipe that starts with one sample streams them until a second sample
comes. The plan then stays as it is, so that the results do not change.

*--weight-mode stream* takes the least memory. Each pass reads the weights from the
model's file, a few hundred kB at a time. Layers that run in bands keep theirs from
the first band to the last, up to 6 MiB in all. Any other constant of more than 32 kB
is read by rows, as each step needs them. The file passes through the page cache,
which Linux can reclaim and which RSS does not count. If the file's size or
modification time changes, the next read stops the run with status 2. It is safe to
replace the file by renaming a new one over it.

*--weight-mode resident* is the fastest. The weights are rearranged for the kernels
(packed) once, and kept in memory; layers with the same weights and biases share one
copy. Most 3x3 and 5x5 float convolutions then use Winograd's method, which has two forms:

- By _squares_, a 3x3 layer needs a quarter of the multiplications. It takes more
  scratch, bands of four rows, and up to four times the memory for its weights. The
  default plan, *--whole-layers* and *--no-reuse* use it where the image is large enough.
- By _rows_, a 3x3 layer needs half of them. It takes no scratch and no larger weights,
  and its bands may have any height; it keeps up to 40 kB on each thread's stack. It serves the
  other 3x3 layers of stride 1. With *--smallest*, *--budget* or *--stream-rows*, or where
  the plan must shrink to fit *--memory*, it also replaces squares. Layers with few
  channels gain nothing by it, and are convolved directly.

Each form rounds in its own way, so results differ in their last bits between these two
groups of plans, and from those of a streamed run. Within a group they are the same.
*--direct* turns both forms off.

With *--stream-rows*, NCHW samples that come from or go to a pipe pass through a
temporary file one at a time, since a band is scattered over their planes. So does any
sample that *--recompute* has cut into strips.

# BFLOAT16

bfloat16 is a float with only 8 significant bits. With *--precision bf16*, convolutions
and dense layers round their weights and inputs to it, and add the products up in float32.
Their resident weights are then half as large as in the model, and never use Winograd's
method. All tensors stay float32, and every plan gives the same bits. Results keep 32 to 59 dB
on the networks in *dnn-benchmarks*(7), so check your own:

```
dnn-run net.onnx input.npy -o f32.npy
dnn-run net.onnx input.npy --precision bf16 -o bf16.npy
dnn-diff f32.npy bf16.npy
```

These stay in f32: layers with fewer than 16 input or output channels in a group, such as
depthwise ones and most first layers; products of two computed tensors; recurrent steps; and
the floats between the integers of a quantized model. The option is refused for OpenCL, and
with a plan for another target than the host.

It uses AVX512_BF16 on x86-64 and BFDOT on AArch64, but not AMX. Any other CPU widens the
values to floats again, which saves the same memory but is slower than f32, and a note says
so. The AArch64 form has run only under QEMU, so its speed is not known. With AVX512_BF16, most
networks run faster than in f32. Those made of 3x3 convolutions run slower, since f32 has
Winograd's method.

# LIMITS

*dnn-run* keeps within the lowest of these limits: *--max-rss*; the shell's
*ulimit -v*, *-d* and *-m*; and what the process's cgroups have left under their
*memory.max* or *memory.high*, as in a container or a CI job.

If the weights do not all fit, as many as do stay resident and the rest are streamed.
A few plans, which use Winograd's rows in place of squares for more and more layers, are
compared by their estimated time. If the run would clearly not fit even with all weights streamed,
it takes a smaller arena, and as a last resort it uses *--stream-rows*. When a photo
must be decoded whole, more weights are streamed from then on to make room for it.

The last bits of float results can therefore depend on the limit. A plan that you
chose is never changed, whether it is stored in the model or given by an option such
as *--smallest* or *--budget*. *--weight-mode resident* turns all these adjustments off.

A run that exceeds a ulimit or a cgroup's limit is ended, and other processes may share
the cgroup. So if the weights do not all fit, they get only half of the memory that
such a limit leaves, and a note says so. Under a ulimit, each thread's stack counts whole, so the default
number of threads may be lower.

A model that comes through a pipe is copied to a file under *TMPDIR*. If that is a
tmpfs, the copy takes RAM that RSS does not show. It is then reported as
*spooled_bytes*, it counts towards *--max-rss*, and from 4 MiB on it gets a note.

# READING THE RESULTS FROM PYTHON

The output is several npy arrays, one after another: one for each output of the
model, and those again for each input file. Given its name, *numpy.load* returns
only the first array and does not mention the rest. This reads them all, from a
file or from a pipe, and hands on each as soon as it has arrived:

```
import math
import numpy as np

def arrays(stream):
    while stream.peek(1):
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        data = stream.read(math.prod(shape) * dtype.itemsize)
        yield np.frombuffer(data, dtype).reshape(shape)
```

Give it *open("out.npy", "rb")*, *sys.stdin.buffer*, or the *stdout* of a
*subprocess.Popen*. With _N_ outputs, every _N_ arrays belong to one input file.

# DUMPS

A dump has a file for each layer, named like _007-conv2_1.npy_. The number is the
layer's place in the model. The rest is the name of its result, in which anything but
ASCII letters, digits, ".", "-" and "\_" is replaced. The folder changes only after
the last sample has run. The files of an earlier dump are then removed from it, and
all others are left alone.

*dnn-diff*(1) reads the dump's index, _.layers.json_. That has a *version* (1) and a
list of *layers*. Each layer has its exact *name*, its *file*, and its *layout*, which
is *model*, or *nhwc* if *--raw* moved the channels. Its *scale* and *zero_point* are
0 unless it holds integers.

# EXAMPLES

Time a model, and then run it in at most 10 MiB:

```
dnn-run net.onnx input.npy --repeat 20 --stats stats.json -o /dev/null
dnn-run net.onnx cat.png --max-rss 10M -o out.npy
```

# SEE ALSO

*dnn-tools*(7), *dnn-inputs*(7), *dnn-plan*(1), *dnn-decode*(1), *dnn-diff*(1)
