dnn-run(1)

# NAME

dnn-run - run a model on arrays or images

# SYNOPSIS

*dnn-run* [_OPTION_]... [_MODEL_] [_INPUT_]...

# DESCRIPTION

For each input array or image, writes one npy array per model output, in the
model's order, with samples along the leading axis.

It allocates exactly the planned arena, and nothing per pass. A stored plan is
used unless plan options, even *--weight-mode* alone, are given; one that no
longer fits the model is made again, with a note. A plan for a Cortex-M core or
*generic* runs with *--raw*; without it, the same kind of plan is made for the
host, with a note.

Layers that run in integers give the same results on every backend, plan and
thread count. Float results are repeatable and do not depend on the thread count,
but their last bits can differ between backends, processors and weight modes.
Where a model rounds the result of a float layer, such as a float convolution,
those bits can move a level by one, and the integers after it then differ too.

If standard error is a terminal, a run of more than half a second shows its
progress there. It does not when the results go to a pipe, whose reader may be
writing to the same terminal.

# OPTIONS

*--backend* cpu|reference|opencl
	The tuned kernels (the default), slow ones that read like the definitions, or
	an OpenCL device: see *dnn-opencl*(7).

*--device* _N_
	The OpenCL device; implies *--backend opencl*. The default is 0, which is a
	GPU if there is one.

*--list-devices*
	List the OpenCL devices with their numbers, and exit.

*--threads* _N_
	The default is the CPUs that the process's affinity and its cgroup's quota
	allow. Threads sleep while a pipe is idle. With more than one, the next
	file is decoded while a sample runs, unless *--max-rss* or *--repeat* is given.

*--raw*
	Write what the C from *dnn-emit*(1) gives: quantized outputs as integers,
	images as NHWC, and before any trailing float softmax. It applies to *--dump*
	too.

*--dump* _DIR_
	Write the input and every layer's result to _DIR_, on any backend: one npy
	array each, with all the samples along its leading axis. A layer and its
	activation count as one, and a stored plan is not used. See DUMPS.

*--names* _FILE_
	Write each sample's source, one a line, for *dnn-decode*(1).

*--repeat* _N_
	Run each sample _N_ times. A line on standard error then gives the median, least
	and greatest time of a pass, and the time that loading took.

*--max-rss* _SIZE_
	Run in the fastest way that keeps the process within _SIZE_: see LIMITS. If its
	peak RSS passes _SIZE_ all the same, the output and the statistics are still
	written, a message says by how much and which layers make the arena's peak,
	and the status is 1. A missed *--budget* is treated alike.
	Where a photo that must be decoded whole is the cause, the message names that
	instead: see *dnn-inputs*(7).

*--reset-state* file|sample|never
	When a model's state takes its first value again. See STATE.

*--no-fold*
	Run the model's layers as they are.

*--stats* _FILE_
	Write JSON with *arena_bytes* and *scratch_bytes* as allocated,
	*peak_rss_bytes* (VmHWM), *weight_mode*, *load_ms*, *latency_ms* (*min*,
	*median* and *max*, from input tensor to output tensor), *passes*, *backend*,
	*isa*, *threads*, *host_fallbacks* (operations that a device left to the
	host), *state_bytes*, *resident_weight_bytes* (what is packed once, even if
	*weight_mode* is "stream") and *spooled_bytes* (see LIMITS). With OpenCL, *isa* is the device's name and *threads*
	its compute units.

The plan options are in *dnn-plan*(1), the common and model options in
*dnn-tools*(7).

# STATE

A streaming model remembers what it has seen. TFLite's variables and stateful
layers are recognised by themselves. For a model that hands its state back as an
output, name each pair with *--state* (see *dnn-tools*(7)). The state is then
neither given nor written.

It carries from each sample to the next, and by default starts anew with each
file. A pipe is one file, and each array on it is answered before the next is
read, so such a model works as a filter:

```
dnn-fold vad.onnx --state stateN=state -o streaming.onnx
make-frames | dnn-run streaming.onnx - | read-scores
```

With *--repeat*, only the last pass on a sample moves the state on.

# WEIGHTS

With *--weight-mode stream*, each pass reads the weights from the model's file,
a few hundred kB at a time. Layers that run in bands keep theirs from the first
band to the last, up to 6 MiB in all. Any other constant of more than 32 kB is
read by rows, as each step needs them. The file passes through the page cache,
which the kernel can reclaim and RSS does not count. If the file's size or time of
modification changes, the next read of it stops the run with status 2. Renaming a
new file over it does no harm.

With *--weight-mode resident*, they are packed once, which takes memory and
makes every later pass faster. Layers that have the same weights and biases share
them. Most 3x3 and 5x5 float convolutions then go by
Winograd's method, whose weights are up to four times larger and whose results
differ by rounding from those of a streamed run. *--direct* turns that off.

The default is to stream for one sample, and to hold them for several or with
*--repeat*. A pipe that starts with one sample is streamed until a second comes;
the plan then stays, so the results do not change.

With *--stream-rows*, NCHW samples that come from or go to a pipe pass through a
temporary file one at a time, since a band is scattered over their planes.

# LIMITS

Memory is limited by *--max-rss*, by the shell's *ulimit -v*, *-d* and *-m*, and by
what the process's cgroups have left under their *memory.max* or *memory.high*, as in
a container or a CI job. The least of these counts.

If the weights do not all fit, as many as do stay resident and the rest are streamed.
A few plans are compared by an estimate of their time, with Winograd's method for
fewer and fewer layers. If the run would clearly not fit even with all weights streamed,
the arena is made smaller, and then inputs and outputs go by rows. A stored plan, a
schedule or a *--budget* is kept as it is, and *--weight-mode resident* turns all this
off. So the last bits of float results can depend on the limit. When a photo comes
that must be decoded whole, more weights are streamed from then on to make room.

A ulimit or a cgroup ends a run that passes it, and other processes may share the
cgroup. Weights that do not all fit therefore get only half of what these leave, and
a note says so. Under a ulimit, each thread's stack counts whole, so the default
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

Files are named like _007-conv2_1.npy_: the layer's place in the model, then the
name of its result with all but ASCII letters, digits, ".", "-" and "\_"
replaced. The folder changes only after the last sample has run. Files of an
earlier dump there are removed, and no others.

The index, _.layers.json_, has a *version* (1) and *layers*, each with its exact
*name*, its *file*, its *layout* (*model*, or *nhwc* where *--raw* moved the
channels), and for integers their *scale* and *zero_point* (otherwise 0).
*dnn-diff*(1) reads it.

# EXAMPLES

```
dnn-run net.onnx photos/ | dnn-decode net.onnx --top 1
dnn-run net.onnx input.npy --repeat 20 --stats stats.json -o /dev/null
```

# SEE ALSO

*dnn-tools*(7), *dnn-inputs*(7), *dnn-plan*(1), *dnn-decode*(1), *dnn-diff*(1)
