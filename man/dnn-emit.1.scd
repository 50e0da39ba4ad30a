dnn-emit(1)

# NAME

dnn-emit - write a model as standalone C, or a quantized one for an FPGA

# SYNOPSIS

*dnn-emit* [_OPTION_]... *-o* _DIR_ [_MODEL_] [_INPUT_]...

# DESCRIPTION

Turns a model into source files for a firmware project. It takes every model that
*dnn-run* does, and gives the same integers as *dnn-run --raw --target* _CPU_. The
code is C99 that also compiles as C++. It uses no heap and no libc beyond memcpy,
memmove and memset, keeps its weights constant, and needs under 1 kB of stack, or
2 kB with reference kernels.

The conversions from and to floats at a quantized model's ends are left out, with
a note, and so is a trailing float softmax. A model that runs in integers between
those ends (from *dnn-quantize*, ONNX QDQ or TFLite) uses no floating point. See
*FLOATS* for any other.

*--format pipecnn* writes files for that FPGA design instead, and *--format rtl*
for any other; see *dnn-pipecnn*(7) and *dnn-rtl*(7).

# FILES

_DIR_ is made if its parent exists. Compile the .c and .S files directly in it,
best with -O2. All names start with _NAME_, so several models can share a folder
and an image.

```
CMakeLists.txt     a library for each model in the folder
net.h              the interface
net.c              a description of each layer, and net_run
net_constants.h    weights, tables and the plan, included by net.c
net_kernels.S      each layer's kernel; not for --cpu generic
net_kernels/       the kernels' sources, included by those two
net_reference.h    the reference kernels that net.c needs, if any
net_boxes.c        for a detector: decoding and suppression
net_self_test.c    with --self-test
```

The files are replaced only on success. Those of an earlier run are removed if
they are no longer wanted. A CMakeLists.txt of your own stays, with a note.

With CMake, the Pico SDK or Zephyr, call *add_subdirectory(*_DIR_*)* and link the
library _NAME_ to the firmware. In ESP-IDF, _DIR_ is a component. The sources
get -O2, unless the CMake variable *DNN_OPTIMIZATION* has other options. It
has been built with plain CMake and with the Pico SDK 2.2, but not with the other two.

Code for a core stops with one #error in each file if the compiler's options name
a core that cannot run it.

# INTERFACE

```
static NET_ARENA(arena);
uint8_t *bytes = (uint8_t *)arena;

net_reset(arena);
memcpy(bytes + NET_INPUT0_OFFSET, sample, NET_INPUT0_BYTES);
net_run(arena);
const NET_OUTPUT0_TYPE *scores = (void *)(bytes + NET_OUTPUT0_OFFSET);
```

The arena belongs to the caller. It has NET_ARENA_BYTES, aligned to
NET_ARENA_ALIGNMENT, which is 4, or 8 for a model with 64-bit elements. Nothing
else is ever written, so runs on different arenas may overlap. A run destroys its
inputs.

*Inputs and outputs*
	For each, net.h defines *OFFSET*, *BYTES*, *TYPE*, *RANK*, *SHAPE*, *SCALE* and
	*ZERO_POINT*. Elements lie without gaps, images as NHWC, and an element _q_
	means (_q_ - ZERO_POINT) × SCALE. *net_input0_from_real* and
	*net_output0_to_real* convert one. An output whose length varies has its count,
	an int64_t, at *LENGTH_OFFSET*. For one of four axes, *IS_TRANSPOSED* says
	whether the model's axis 1 has been moved to the end.

*Images*
	*net_input0_from_pixels(arena, first, count, pixels)* fills some pixels of the
	input from RGB or grey bytes, exactly as *dnn-run* would. It applies the model's
	mean, std and channel order by a table, without floats. The photo must have the
	input's *WIDTH* and *HEIGHT*; *RESIZE* says how *dnn-run* gets it there. *MEAN*,
	*STD* and *IS_BGR* are defined too.

*Labels*
	If the model has them, or got them from *--labels*, *NET_LABELS* initializes an
	array of *NET_LABEL_COUNT* strings.

*State*
	A model with state takes one frame in each run. Call *net_reset* before the
	first, and to start a new stream. The state lies in the arena's last
	*NET_STATE_BYTES*; the rest is free between runs.

*Running in steps*
	*net_step* computes one row of one layer, and returns 0 once the run is
	complete. Between calls, the firmware may do anything but touch the arena:

	```
	net_progress progress = {0, 0};
	while (net_step(arena, &progress))
	    poll_the_radio();
	```

*Sections*
	Define *NET_CONSTANTS_SECTION* or *NET_ARENA_SECTION* as a string when
	compiling, as in -DNET_CONSTANTS_SECTION='".qspi"'. The weights and tables, or
	what *NET_ARENA* defines, then go in that section.

# DETECTORS

A model for which *dnn-decode*(1) gives boxes, by its metadata or by *--detector*,
gets a function that finds the same ones after a run:

```
net_box boxes[20];
int count = net_find_boxes(arena, NET_THRESHOLD, NET_IOU, boxes, 20);
```

They come best first, each with the *index* of its class, its *score*, and *left*,
*top*, *right* and *bottom* in the input's pixels. The list is all the memory that
it needs, and a short one gets the best boxes. Key points and masks are not
decoded; *row* says where a box has them in the output.

It computes in floats, so *--integer-only* leaves it out, and the report does not
count it. Oriented boxes, YOLOv1, trees of classes and DIoU suppression get a note
instead of code.

# TRACING

If net.c is compiled with -DNET_TRACE, *net_trace(arena, send, read_clock)* runs the
network and reports each layer. *send* takes a string, for example to write it to
a UART. *read_clock* returns a 32-bit count of cycles, or is NULL; the time spent
sending is not counted. Log the text, and compare it with a dump of the same input:

```
dnn-run net8.onnx cat.png --raw --dump golden -o /dev/null
dnn-diff uart.log golden --trace
```

A layer whose result is in no dump, such as a copy, adds its cycles to the next.
Float layers need a *--tolerance*.

# FLOATS

A layer that has no integer kernel, such as box arithmetic or all of a float
model, gets the C of *dnn-run*'s reference kernel. A note says how many such layers
there are, which does the most, and what they compute. *--integer-only* refuses
them instead.

Products are summed in single precision, and a function of 8-bit integers, such as a
final sigmoid, is a table. Otherwise functions such as exp and tanh are
taken in double precision, which a core without it does in software at a few
thousand instructions each. The code has its own, and needs no libm. It
refuses -ffast-math. Floats match *dnn-run*'s to about 1e-5 of an output's largest value.

Where *dnn-run* stops at a bad value, firmware goes on: an index outside its axis
is taken as the nearest one, and an integer divided by zero gives 0.

# CORES

```
generic                                portable C, for any other
cortex-m0, cortex-m0plus, cortex-m23   MULS
cortex-m3                              MLA; also for an M33 without DSP
cortex-m4, cortex-m7, cortex-m33       SMLAD and SMLAxy, of the DSP extension
cortex-m55, cortex-m85                 Helium, once it is enabled in CPACR
rv32imc                                32-bit RISC-V with the M extension
```

On a core, convolutions, depthwise convolutions and dense layers are assembly that
is written for each layer's shape. It takes 8- and 16-bit data with any window,
stride, padding, dilation, groups and depth multiplier, and needs GCC or Clang with
a matching -mcpu or -march. Each layer gets the tiling that counts the fewest
cycles, unless that costs much flash for little time, and layers that would have
the same code share it. Max pools are assembly too, and so are sums, products and
changes of format, if they scale all channels alike and, with 16-bit data, fit 32
bits.

The weights' values count too. Those that all lie from -8 to 7, as after
*dnn-quantize --weight-bits 4*, take half a byte each; they get a whole one in
Helium's depthwise layers, in recurrent layers and in the slower C below. If a
layer has no groups and most of its 8-bit weights are zero, its kernel may skip
those; on the M4 that pays from about two thirds.

These take slower C on every core: transposed convolutions, filters that are
computed, windows of more than 64 rows, and layers whose weights allow a sum beyond
32 bits. Unsigned 16-bit inputs cannot use SMLAD. On the M0, and for means, the
compiler's support library supplies long multiplication and division.

# REPORT

*ram_bytes*
	NET_ARENA_BYTES: the sum of *arena_bytes*, *scratch_bytes* and *state_bytes*,
	which *dnn-plan --target* _CPU_ reports too. A *--budget* covers all three.

*flash_data_bytes*
	The constants, as they are packed.

*flash_bytes*
	Those and the code, as *size* counts the objects after GCC with -O2. The self-test
	and what the C library and the compiler's own supply are left out. Constants and
	assembly are counted, and the code in C is estimated; for *generic*, as on an M4.

*estimated_cycles*
	Of one run on a Cortex-M0, M3 or M4 whose memory has no wait states; slow flash
	adds to it. Layers in assembly are counted by the core's timing table. Those in C
	are estimated, and one of them alone can be far off, as *dnn-benchmarks*(7) shows.
	There is no estimate for other cores, or for some kinds of layer, such as all those
	in floats. The total is then "-" or null; a note gives that of any other layers.

*weight_bytes*, *macs*
	The model's own weights and biases, and the multiplications of one run.

# OPTIONS

*--cpu* _CORE_
	One of those under CORES. By default that of *--target* or of the stored plan, else generic.

*--name* _NAME_
	Starts the names of files, functions and, in upper case, macros. The default
	is net.

*--format* c|pipecnn|rtl
	What to write.

*--channel-multiple* _N_
	For PipeCNN: a multiple of the design's VEC_SIZE and LANE_NUM; 16 by default.

*--design* 392692b|116eb73|qwik
	For PipeCNN: its version; 392692b by default.

*--memory-format* hex|coe|mif
	For RTL: files for $readmemh (the default), for Xilinx's tools or for Intel's.

*--word-bits* _N_
	For RTL: the width of a memory's words, up to 4096. By default a word holds one
	element.

*--layout* nchw|nhwc
	For RTL: the order of images and filters; nhwc by default.

*--self-test*
	Adds *uint32_t net_self_test(void \*arena)*, which runs the first sample of
	_INPUT_, or else seeded noise, and returns the number of output elements that
	differ from the reference kernels'. A float may differ by 1e-5 of its output's
	largest. A model with state runs the sample three times, and is reset afterwards.

*--integer-only*
	Refuse a model that needs floats, naming the layer that needs them most.

*--flash-budget* _SIZE_
	Writes the fastest code whose *flash_bytes* are at most _SIZE_, by trading
	unrolling and the form of the constants for size. If even the smallest is too
	large, the status is 1 and no files are written. *generic* has only one size.

*--layers*
	Report each layer's *operation*, *kernel*, *macs*, *flash_bytes* and
	*estimated_cycles* in place of the totals.

*--json*
	Report the totals as JSON, with those rows as *layers*.

The plan options are in *dnn-plan*(1). Without any, a stored plan is used, or made
again for the core with its schedule and budget. A missed *--budget* gives status
1 and no files. The common and model options are in *dnn-tools*(7).

# EXAMPLE

```
dnn-emit kws.tflite --cpu cortex-m4 --smallest --name kws -o kws
```

*dnn-firmware*(7) is a guide from a trained model to firmware that runs under QEMU.

# SEE ALSO

*dnn-tools*(7), *dnn-plan*(1), *dnn-fixed-point*(7), *dnn-benchmarks*(7)
