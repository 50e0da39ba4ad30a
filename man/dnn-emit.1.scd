dnn-emit(1)

# NAME

dnn-emit - write a model as standalone C, or a quantized one for an FPGA

# SYNOPSIS

*dnn-emit* [_OPTION_]... *-o* _DIR_ [_MODEL_] [_INPUT_]...

# DESCRIPTION

*dnn-emit* turns a model into source files that you add to a firmware project. They
need no runtime library and no operating system. This writes a keyword spotter for a
Cortex-M4 into the folder kws, and reports the RAM and flash that it needs:

```
dnn-emit kws.tflite --cpu cortex-m4 --smallest --name kws -o kws
```

*dnn-firmware*(7) is a guide from a trained model to firmware that runs under QEMU,
and *dnn-tools*(7) defines the terms used here. For an FPGA, *--format pipecnn* and
*--format rtl* write memory files in place of C; see *dnn-pipecnn*(7) and *dnn-rtl*(7).

Any model that *dnn-run* takes can be emitted, and the code gives the same integers as
*dnn-run --raw --target* _CPU_. It is C99 that also compiles as C++. It uses no heap,
and nothing of libc but memcpy, memmove and memset. Its weights are constants, so they
can stay in flash. It needs under 1 kB of stack, or 2 kB if it has reference kernels.

The code of a quantized model takes and gives integers. The conversions from and to
floats at the model's ends are left out, with a note, and so is a float softmax at
its end. If all layers between run in integers, as in most models from *dnn-quantize*,
ONNX QDQ or TFLite, the code uses no floating point. FLOATS covers the other models.

# FILES

_DIR_ is created if need be, but its parent must exist. Compile the .c and .S files that
lie directly in it, preferably with -O2. All names start with the _NAME_ of *--name*,
so several models can share a folder and be linked into one program.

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
they are no longer wanted. A CMakeLists.txt that you wrote yourself is left alone,
with a note.

With CMake, the Pico SDK or Zephyr, call *add_subdirectory(*_DIR_*)* and link the
library _NAME_ to the firmware. In ESP-IDF, _DIR_ is a component. The sources are
compiled with -O2, unless you put other options in the CMake variable
*DNN_OPTIMIZATION*. The CMake file has been tried with plain CMake and with the Pico
SDK 2.2, but not with Zephyr or ESP-IDF.

If the compiler's options name a core that cannot run the code, each file stops with
an #error.

# INTERFACE

```
static NET_ARENA(arena);
uint8_t *bytes = (uint8_t *)arena;

net_reset(arena);
memcpy(bytes + NET_INPUT0_OFFSET, sample, NET_INPUT0_BYTES);
net_run(arena);
const NET_OUTPUT0_TYPE *scores = (void *)(bytes + NET_OUTPUT0_OFFSET);
```

You provide the arena: NET_ARENA_BYTES of RAM, aligned to NET_ARENA_ALIGNMENT, which is
4, or 8 for a model with 64-bit elements. The code writes to no other memory but its
stack, so runs on different arenas may go on at the same time. A run overwrites its
inputs.

*Inputs and outputs*
	For each of them, net.h defines *OFFSET*, *BYTES*, *TYPE*, *RANK*, *SHAPE*, *SCALE*
	and *ZERO_POINT*, as in NET_INPUT0_OFFSET. The elements are contiguous, and images
	are NHWC. The integer _q_ stands for (_q_ - ZERO_POINT) × SCALE;
	*net_input0_from_real* and *net_output0_to_real* convert one element. If an
	output's length varies, that length is an int64_t at *LENGTH_OFFSET*. For an output
	with four axes, *IS_TRANSPOSED* says whether the model's axis 1, usually the
	channels, has been moved to the end.

*Images*
	*net_input0_from_pixels(arena, first, count, pixels)* fills some pixels of the
	input from RGB or grey bytes, exactly as *dnn-run* would. It applies the model's
	mean, std and channel order by a table, without floats. The photo must already
	have the input's *WIDTH* and *HEIGHT*; *RESIZE* says how *dnn-run* would resize it.
	*MEAN*, *STD* and *IS_BGR* are defined too.

*Labels*
	If the model has them, or got them from *--labels*, *NET_LABELS* initializes an
	array of *NET_LABEL_COUNT* strings. If the number of labels is not the number of
	classes, a note says so and the labels are left out. A detector then gets no code
	for its boxes either.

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

# STREAMED ROWS

An image is often most of the arena. With *--stream-rows*, inputs and outputs are never
whole in it. The code asks for each row of an input just before it is needed, and hands
over each row of an output when it is done. net.h then defines *NET_STREAMS_ROWS*, and
*net_run*, *net_step* and *net_trace* take your two functions after the arena:

```
int read(void *context, int input, int32_t row,
         int32_t first_column, int32_t columns, void *elements);
int write(void *context, int output, int32_t row,
          int32_t first_column, int32_t columns, const void *elements);

const net_io io = {.read = read, .write = write, .context = &camera};
net_run(arena, &io);
```

*Rows and columns*
	In place of *OFFSET*, each input and output has *ROWS*, *COLUMNS* and
	*COLUMN_BYTES*. Its elements keep their order, so a call's place in the whole is
	(row × COLUMNS + first_column) × COLUMN_BYTES. In an NHWC image, a row is a line and
	a column is a pixel. *elements* points into the arena, is aligned for one element,
	and is valid during the call only.

*Tables*
	A detector makes its table an anchor at a time, though the model has it as
	1 × fields × anchors. Such an output comes with its last two axes swapped, so that a
	column is one anchor and can be judged and dropped at once. *SHAPE* is then the
	swapped one, and *IS_TRANSPOSED*, which streamed ports of three axes have too, is 1.

*Order*
	If *NET_ROWS_IN_ORDER* is 1, each row is moved once and whole, and the rows of one
	input or output come from first to last. Calls for different inputs and outputs are
	interleaved.

*Strips*
	It is 0 only with *--recompute*, which may cut the layers at an input or an output
	into strips of columns; see *dnn-plan*(1). The calls then go through all the rows
	once for each strip, with that strip's *first_column* and *columns*. An output's
	strips do not overlap, but an input's do. *NET_REREADS_ROWS* is 1, and a note says so,
	if an input goes by strips. *Your source must then be able to give each row again*,
	as a frame buffer, external RAM or a camera with a readable FIFO can. For a camera
	that sends each line only once, leave out *--recompute*.

	The strips of a layer share its weights, and those of one shape share their code.
	The flash still grows, by the code for the outer strips and by the tables of rows
	and steps. A trace leaves out the layers that go by strips.

*Waiting*
	A function returns nonzero when it has moved the row. If it returns 0, the same call
	comes again: at once from *net_run*, or in the next *net_step*. The network sets the
	pace, and does much work between two rows. A camera must therefore be able to wait,
	or have a FIFO, or be clocked slowly enough.

*Pixels*
	*net_input0_row_from_pixels(elements, columns, pixels)* takes the place of
	*net_input0_from_pixels*. For an input of 8-bit elements it may convert in place, so
	a camera's line can go straight to *elements*.

*Whole outputs*
	*net_collect* is a ready-made *write*, whose context is a *net_outputs*. That is a
	struct with the arrays *output0*, *output1* and so on, and it is what
	*net_find_boxes* takes in place of the arena. It is not part of *ram_bytes*.

*Lengths that vary*
	If an output's length along its *VARYING_AXIS* varies, net_io has a third function,
	*set_length(context, output, length)*, which is called before that output's first
	row. All its rows follow, filled or not. *net_collect_length* keeps the length in
	*length0*, *length1* and so on of a net_outputs.

State stays in the arena, and the self-test is called as usual. *estimated_cycles*
leaves out the time spent in your functions. A plan that is stored for a core keeps its
*--stream-rows*, but one that is stored for the host or a device does not.

# SEVERAL MEMORIES

With two or more *--memory* options, the arena is in pieces, which *dnn-plan*(1) fills with
the busiest rows in the fastest. Every function then takes an array of pointers in place
of the arena, one for each memory and in the order of the options:

```
static NET_MEMORY0(fast);
static NET_MEMORY1(slow) __attribute__((section(".psram")));
static void *const arena[NET_MEMORIES] = {fast, slow};

uint8_t *input = (uint8_t *)arena[NET_INPUT0_MEMORY] + NET_INPUT0_OFFSET;
memcpy(input, sample, NET_INPUT0_BYTES);
net_run(arena);
```

In place of NET_ARENA and NET_ARENA_BYTES, net.h has *NET_MEMORY0*, *NET_MEMORY0_BYTES*, the
string *NET_MEMORY0_NAME*, and so on. The pointers may also come from a heap, if they are
aligned to NET_ARENA_ALIGNMENT. A memory that is not needed has 0 bytes.

Each *OFFSET* has a *MEMORY* beside it, which says where that offset is; a whole input
often lies in a slow one. The state is at the end of memory *NET_STATE_MEMORY*.
*estimated_cycles* counts neither a slow memory's wait states nor the few instructions that
find each row's memory.

# DETECTORS

If *dnn-decode*(1) can read a model's outputs as boxes, from its metadata or with
*--detector*, the code gets a function that finds the same boxes after a run:

```
net_box boxes[20];
int count = net_find_boxes(arena, NET_THRESHOLD, NET_IOU, boxes, 20);
```

The boxes come best first. Each has the *index* of its class, its *score*, and its
*left*, *top*, *right* and *bottom* in the input's pixels. The function needs no memory
but your array; if that is too short for all the boxes, it gets the best ones. Key
points and masks are not decoded, but a box's *row* says where they are in the output.

This function computes in floats, so *--integer-only* leaves it out. The report does not
count it. It is not written for oriented boxes, YOLOv1, trees of classes or DIoU
suppression, and a note then says so.

# TRACING

A trace finds the first layer in which a board differs from the host. If net.c is
compiled with -DNET_TRACE, *net_trace(arena, send, read_clock)* runs the network and
reports each layer's result as text. You supply both functions. *send* takes a string,
and might write it to a UART. *read_clock* returns a 32-bit count of cycles, or is
NULL; the time spent in sending is not counted. Log the text, and compare it with a
dump of the same input:

```
dnn-run net8.onnx cat.png --raw --dump golden -o /dev/null
dnn-diff uart.log golden --trace
```

The cycles of a step that has no file in the dump, such as a copy, are added to the
next layer. To compare float layers, give *dnn-diff* a *--tolerance*.

# FLOATS

A layer that has no integer kernel, such as a detector's box arithmetic or any layer of
a float model, is emitted as the C of *dnn-run*'s reference kernel. A note says how
many such layers there are, what they compute, and which of them does the most work.
With *--integer-only*, such a model is refused.

Products are summed in single precision. A function of 8-bit integers, such as a final
sigmoid, becomes a lookup table. Otherwise exp, tanh and the like are computed in
double precision, at a few thousand instructions each on a core without hardware for
it. The code has its own versions of these functions and needs no libm, but it refuses
to compile with -ffast-math. Its floats match *dnn-run*'s to about 1e-5 of an output's
largest value.

Where *dnn-run* stops at a bad value, firmware goes on: an index outside its axis
is taken as the nearest one, and an integer divided by zero gives 0.

# CORES

These are the values of *--cpu*, with the instructions that their kernels rely on:

```
generic                                portable C, for any other
cortex-m0, cortex-m0plus, cortex-m23   MULS
cortex-m3                              MLA; also for an M33 without DSP
cortex-m4, cortex-m7, cortex-m33       SMLAD and SMLAxy, of the DSP extension
cortex-m55, cortex-m85                 Helium, once it is enabled in CPACR
rv32imc                                32-bit RISC-V with the M extension
```

For every core but *generic*, convolutions, depthwise convolutions and dense layers are
assembly that is generated for each layer's shape. Build it with GCC or Clang and a
matching -mcpu or -march. It handles 8- and 16-bit data with any window, stride,
padding, dilation, groups and depth multiplier. Each layer gets the tiling with the
fewest cycles, unless that takes much more flash to save little time. Layers that would
have the same code share it. Max pools are assembly too. So are element-wise sums,
products and requantizations, provided that they scale all channels alike and, for
16-bit data, that their intermediate values fit 32 bits.

The code also depends on the values of the weights. If all of a layer's weights lie
from -8 to 7, as after *dnn-quantize --weight-bits 4*, they take half a byte each. The
exceptions are Helium's depthwise layers, recurrent layers and the slower C below. If a
layer has no groups and most of its 8-bit weights are zero, its kernel may skip the
zeros; on the M4 that pays once about two thirds are zero.

These layers use slower C on every core: transposed convolutions, convolutions whose
filters are computed at run time, windows of more than 64 rows, and layers whose sums
could exceed 32 bits. Unsigned 16-bit inputs cannot use SMLAD. On the M0, and for means, the
compiler's support library supplies long multiplication and division.

# REPORT

*ram_bytes*
	The RAM that the code needs beside its stack, which is NET_ARENA_BYTES. It is the sum
	of *arena_bytes*, *scratch_bytes* and *state_bytes*, which *dnn-plan --target* _CPU_
	reports too. A *--budget* covers all three. With *--memory*, the last field, *memories*,
	has each memory's share, as in *dnn-plan*(1).

*flash_data_bytes*
	The size of the weights and the other constants, as they are stored.

*flash_bytes*
	The constants and the code together, as *size* would count them after GCC with -O2.
	It leaves out the self-test, the C library and the compiler's support library. The
	size of constants and assembly is counted, and that of the C code is estimated; for
	*generic*, the estimate is for an M4.

*estimated_cycles*
	The cycles of one run on a Cortex-M0, M3 or M4 whose memory has no wait states; slow
	flash adds to this. Layers in assembly are counted from the core's timing table.
	Layers in C are estimated, and a single one can be far off, as *dnn-benchmarks*(7)
	shows. There is no estimate for other cores, or for some kinds of layer, such as
	those in floats. The total is then "-", or null in JSON, and a note gives the sum
	for the layers that do have one.

*weight_bytes*, *macs*
	The size of the model's own weights and biases, and the multiplications of one run.

# OPTIONS

*--cpu* _CORE_
	The core to write code for; see CORES. The default is the core of *--target* or of
	the stored plan, or else generic.

*--name* _NAME_
	The prefix of the names of files, functions and, in upper case, macros. The default
	is net.

*--format* c|pipecnn|rtl
	Write C (the default), files for PipeCNN, or memory files for any other hardware.

*--channel-multiple* _N_
	For PipeCNN: pad each layer's channels to a multiple of _N_, which the design's
	VEC_SIZE and LANE_NUM must divide. The default is 16.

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
	Add *uint32_t net_self_test(void \*arena)*, which runs the first sample of
	_INPUT_, or else seeded noise, and returns the number of output elements that
	differ from what the host computed. A float may differ by 1e-5 of its output's
	largest value. A model with state runs the sample three times, and is reset afterwards.

*--integer-only*
	Refuse a model that needs floats, naming the layer that needs them most.

*--flash-budget* _SIZE_
	Write the fastest code whose *flash_bytes* are at most _SIZE_. To save flash, loops
	are unrolled less and constants are stored more compactly. If even the smallest code
	is too large, the status is 1 and no files are written. *generic* has only one size.

*--layers*
	Report each layer's *operation*, *kernel*, *macs*, *flash_bytes* and
	*estimated_cycles* in place of the totals.

*--json*
	Report the totals as JSON, with those rows as *layers*.

The plan options are in *dnn-plan*(1). If you give none, a plan that is stored in the
model is used; one for another target is made again for this core, with the same
schedule, budget, *--recompute* and memories. A missed *--budget* or *--memory* gives status
1 and no files. The common and model options are in *dnn-tools*(7).

# SEE ALSO

*dnn-tools*(7), *dnn-firmware*(7), *dnn-plan*(1), *dnn-fixed-point*(7), *dnn-benchmarks*(7)
