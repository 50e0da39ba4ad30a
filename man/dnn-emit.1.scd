dnn-emit(1)

# NAME

dnn-emit - write a quantized model as standalone C, or for an FPGA

# SYNOPSIS

*dnn-emit* [_OPTION_]... *-o* _DIR_ [_MODEL_] [_INPUT_]...

# DESCRIPTION

Turns a model that runs in integers (from *dnn-quantize*, ONNX QDQ or TFLite)
into source files for a firmware project. The code gives the same bits as
*dnn-run --raw*. It is C99, uses no heap, no floating point and no libc beyond
memcpy and memset, keeps its weights constant, and needs under 1 kB of stack.

The conversions from and to floats and a trailing float softmax are left out,
with a note. Any other layer that needs floats is refused by name; *--from* and
*--to* cut it off.

*--format pipecnn* writes files for that FPGA design instead, and *--format rtl*
for any other; see *dnn-pipecnn*(7) and *dnn-rtl*(7).

# FILES

_DIR_ is made if its parent exists. Compile the .c and .S files directly in it,
best with -O2. All names start with _NAME_, so several models can share a folder
and an image.

```
net.h              the interface; it can be included from C++
net.c              a description of each layer, and net_run
net_constants.h    weights, tables and the plan, included by net.c
net_kernels.S      each layer's kernel; not for --cpu generic
net_kernels/       the kernels' sources, included by those two
net_self_test.c    with --self-test
```

The files are replaced only on success. A net_kernels.S or net_self_test.c of an
earlier run is removed if it is no longer wanted.

# INTERFACE

```
static uint32_t arena[(NET_ARENA_BYTES + 3) / 4];
uint8_t *bytes = (uint8_t *)arena;

memcpy(bytes + NET_INPUT0_OFFSET, sample, NET_INPUT0_BYTES);
net_run(arena);
const NET_OUTPUT0_TYPE *scores = (void *)(bytes + NET_OUTPUT0_OFFSET);
```

The arena belongs to the caller, is aligned to 4 bytes, and holds all the state:
runs on different arenas may overlap. A run destroys its inputs.

For each input and output, net.h defines *OFFSET*, *BYTES*, *TYPE*, *RANK*,
*SHAPE*, *SCALE* and *ZERO_POINT*. Elements lie without gaps, images as NHWC, and
an element _q_ means (_q_ - ZERO_POINT) × SCALE.

# CORES

```
generic                                portable C, for any other
cortex-m0, cortex-m0plus, cortex-m23   MULS
cortex-m3                              MLA; also for an M33 without DSP
cortex-m4, cortex-m7, cortex-m33       SMLAD and SMLAxy, of the DSP extension
cortex-m55, cortex-m85                 Helium, once it is enabled in CPACR
rv32imc                                32-bit RISC-V with the M extension
```

On a core, convolutions, depthwise convolutions and dense layers are assembly
macros that unroll themselves for each layer's shape. They take 8- and 16-bit
data with any window, stride, padding, dilation, groups and depth multiplier, and
need GCC or Clang with a matching -mcpu. Their speed does not depend on the
weights: zeros are not skipped.

These take the slower portable C: transposed convolutions, filters that are
computed, and layers whose weights allow a sum beyond 32 bits. Unsigned 16-bit
inputs cannot use SMLAD. On the M0, and for means, the compiler's support library
supplies long multiplication and division.

# REPORT

*ram_bytes*
	NET_ARENA_BYTES: the sum of *arena_bytes* and *scratch_bytes*, which
	*dnn-plan --target* _CPU_ reports too.

*flash_data_bytes*
	The constants, as they are packed. Code comes on top, about 1 to 2 kB for each
	convolution.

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
	differ from the reference kernels'.

*--json*
	Report as JSON.

The plan options are in *dnn-plan*(1). Without any, a stored plan is used, or made
again for the core with its schedule and budget. A missed *--budget* gives status
1 and no files. The common and model options are in *dnn-tools*(7).

# EXAMPLE

```
dnn-emit kws.tflite --cpu cortex-m4 --smallest --name kws -o kws
```

*dnn-tools*(7) has a recipe that builds the result and runs it under QEMU.

# SEE ALSO

*dnn-tools*(7), *dnn-plan*(1), *dnn-fixed-point*(7), *dnn-benchmarks*(7)
