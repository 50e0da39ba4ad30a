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
compiler and 64-bit integers. On Debian, *pocl-opencl-icd* makes the CPU such a
device. The loader is opened only when a device is asked for, so other runs
neither need nor load it. *meson setup -Dopencl=disabled* builds without
the backend.

Devices are numbered across all platforms from 0, GPUs first.

*It is tested on two devices only*: PoCL 3.1 on an x86-64 CPU with AVX-512, and
the Oclgrind 21.10 simulator. It has never run on a GPU. The work sizes for GPUs
give the right results on those two, but their speed is unmeasured.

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
- A tensor of about 2^31 elements or more. A convolution on one is refused.

Each such layer is named on standard error and counted in *host_fallbacks*.

# KERNELS AND THEIR CACHE

The kernels are the files in lib/backends/opencl/kernels/. Shapes are data to them, so a
model needs only a few programs, and models share them.

A convolution's work item keeps a tile of pixels by channels in registers. On a
CPU, vectors have the native width and each item is its own work group. On any
other device, vectors have 4 lanes, groups have up to 64 items, and neighbouring
items read adjacent channels and weights.

Compiled programs are kept in _$XDG_CACHE_HOME/dnn-tools/opencl_, by default
under _~/.cache_, keyed by their source, options, device and driver. Runs may
share the folder, and it may be deleted at any time. A damaged entry is built
again. If the folder cannot be written, the run goes on, with a note. PoCL has a
cache of its own there, and builds nothing new unless it can write to that;
*POCL_CACHE_DIR* moves it.

# ENVIRONMENT

*DNN_OPENCL_TUNING*
	*cpu* or *gpu*: use the vectors and work sizes for that kind of device.

# BUGS

Mesa's rusticl on llvmpipe ends a loop after 65,535 turns without an error, so a dense
layer with 100,000 inputs gives 0 there. Use *--backend cpu* in its place.

# SEE ALSO

*dnn-run*(1), *dnn-plan*(1), *dnn-profile*(1), *dnn-benchmarks*(7)
