dnn-opencl(7)

# NAME

dnn-opencl - running models on OpenCL devices

# SYNOPSIS

```
dnn-run --list-devices
dnn-run net.onnx cat.png --backend opencl -o out.npy
dnn-run net.onnx cat.png --device 1 --separate-buffers -o out.npy
```

# DEVICES

The backend needs an ICD loader and a little-endian device with OpenCL 1.2, a
compiler and 64-bit integers. A device that lacks one of these is refused by name before
anything is built. On Debian, *pocl-opencl-icd* makes the CPU such a
device. The loader is opened only when a device is asked for, so other runs
neither need nor load it. *meson setup -Dopencl=disabled* builds without
the backend.

Devices are numbered across all platforms from 0, GPUs first.

*No GPU has been measured.* The backend is tested on PoCL 3.1 on an x86-64 CPU with
AVX-512, on Mesa 22.3's rusticl with llvmpipe, and on the Oclgrind 21.10 simulator.
The kernels for GPUs give the right results on all three, and Intel's CPU runtime has
been tried by hand.

# MEMORY

The activations take exactly what *dnn-plan --target device* reports as
*arena_bytes*, with the same plan options: one buffer, or several with
*--separate-buffers*, for devices that limit the size of one. A stored plan for
another target is made again, with a note.

Each layer has one read-only buffer more, with its weights, its tables and the
offsets of its rows. It is uploaded once, a part at a time. Each group's
filters are padded to whole tiles of 8 to 64 output channels.

A pass copies the inputs to the device and the outputs back, and nothing else.
The host has no copy of the arena, only room for the largest input or output,
where it changes their layout and type.

# RESULTS

Integer operations give the CPU's bits. Floats are summed in another order and
in single precision; the tests hold them within 1e-4 of the largest value.

A quantized model may keep a float layer, such as a local response
normalization, between integer ones. A device with doubles computes its
functions in double and rounds once, as the CPU does there. Without doubles, or
after a convolution or a mean kept in floats, a difference in a float's last
bits can move the next integer by one.

To find the first layer that differs from the CPU:

```
dnn-run net.onnx cat.png --dump cpu -o /dev/null
dnn-run net.onnx cat.png --dump device --backend opencl -o /dev/null
dnn-diff device cpu --tolerance 1e-4
```

*dnn-profile --backend opencl* measures ranges on the device. With *--time*, a
kernel's time comes from its events, and a load's or store's from the host's
clock.

# HOST FALLBACKS

The layers of convolutional networks and of attention have kernels, for floats
and for 8- and 16-bit integers. The host's reference kernel takes over for:

- An operation for which *dnn-plan --target device* shows the kernel *host*, such
  as TopK, comparisons, CumSum, computed indices, and arithmetic on anything but
  float32 and quantized integers.
- Quantizing a float inside the model, on a device that has neither doubles nor
  a correctly rounded division.
- On llvmpipe, an operation with a loop that cannot be made short enough (see
  *LONG LOOPS*).
- A tensor of about 2^31 elements or more. A convolution on one is refused.

Each such layer is named on standard error and counted in *host_fallbacks*.

# KERNELS

The kernels are the files in lib/backends/opencl/kernels/. A layer's shape is passed to
them as data, so a model needs only a few programs, and models share them.

On a CPU, vectors have the native width, and each work item is its own work group. A
convolution's item keeps a tile of pixels by channels in registers.

A GPU needs many thousands of work items, even for a layer with few outputs:

- A convolution or dense layer is a matrix product that is tiled through local
  memory, with aligned vector loads. A group of 256 items computes a block of pixels by
  channels. In small blocks, the items also split the depth of the sums between them.
- 8-bit layers use the device's dot product of four bytes, if it has NVIDIA's *dp4a* or
  *cl_khr_integer_dot_product*.
- A work group shares each softmax, normalization and pooling window of 32 values or
  more.

The best size of block depends on the layer and the device. When a model is loaded, the
sizes that give at least 16,384 work items are timed on each new shape of layer, and the
fastest is kept in the cache. So the first start on a GPU is slow. The choice changes the
order of float sums, and with it their last bits, but never an integer.

A device that allows fewer than 256 items in a group, or has less than 32 KiB of local
memory, runs convolutions with the CPU's kernel.

# LONG LOOPS

Mesa's llvmpipe silently ends all loops once a work item has made 65,535 turns. On
every device, work is therefore cut so that no item makes that many: a deep sum is split
over a work group, and a long sequence goes in several launches. What cannot be cut,
such as an LRN over thousands of channels, runs on the host if the device is llvmpipe.
A convolution of more than four million weights for each output is refused there.

# THE CACHE

Compiled programs and the chosen sizes of block are kept in _$XDG_CACHE_HOME/dnn-tools/opencl_, by default
under _~/.cache_, keyed by their source, options, device and driver. Runs may
share the folder, and it may be deleted at any time. A damaged entry is built
again. If the folder cannot be written, the run goes on, with a note. PoCL has a
cache of its own there, and builds nothing new unless it can write to that;
*POCL_CACHE_DIR* moves it.

# ENVIRONMENT

*DNN_OPENCL_TUNING*
	*cpu* or *gpu*: use the kernels for that kind of device.

# SEE ALSO

*dnn-run*(1), *dnn-plan*(1), *dnn-profile*(1), *dnn-benchmarks*(7)
