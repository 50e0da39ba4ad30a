dnn-benchmarks(7)

# NAME

dnn-benchmarks - measured figures and their methods

# SYNOPSIS

*scripts/bench* [*--model* _NAME_]... [*--rounds* _N_] [_SUITE_]...

# DESCRIPTION

The script installs the peers from PyPI in a virtual environment. Contestants
take turns within one run and the least time of each counts, so a figure is a
ratio that holds on a noisy machine. Outputs are checked against each peer's.

The machine is two cores of an AMD EPYC (Zen 4), with Debian 12 and GCC 12. The
peers are ONNX Runtime 1.32, OpenVINO 2026.5 and OpenCV 4.14.

# SPEED

*scripts/bench speed*: steady-state fp32 on one thread, on the models of
scripts/make_models.py. Each figure is the peer's time over ours.

```
model          onnxruntime  openvino  opencv
alexnet               1.49      0.86    2.23
googlenet             1.16      0.62    1.71
squeezenet1.1         0.88      1.14    2.89
resnet50              0.74      0.65    2.33
mobilenet_v1          0.91      0.95    3.51
mobilenet_v2          0.94      0.94    2.93
tiny_yolo_voc         0.86      0.79    1.35
enet                  1.09      2.14    1.38
```

# INTEGER SPEED

*scripts/bench integer*: steady-state int8 on one thread with AVX-512 VNNI. ONNX
Runtime's quantizer makes one QDQ file from the folded model, with uint8
activations and int8 weights scaled per channel, and both run that file. The
peer uses its default kernels where they give the same output as its slower
ones that cannot saturate, as they do with VNNI. Each figure is its time over
ours.

```
model           onnxruntime
resnet50               1.06
mobilenet_v2           1.33
tiny_yolo_voc          1.43
geometric mean         1.26
```

The suite also times one-layer depthwise models with int8 weights, whole passes
from NHWC integers to NHWC integers. Each figure is the reference backend's time
over the tuned kernels'.

```
input      kernel  stride  multiplier  int8  int16
48x48x8       3x3       1           1   107     31
48x48x16      3x3       2           1   127     47
24x24x32      3x3       1           1   206     37
6x6x128       3x3       1           1   178     53
25x5x64       3x3       1           1   165     37
16x16x32      5x5       1           1    70     63
16x16x32      1x7       1           1    54     32
49x40x1      10x8       2           8    43     39
```

The NEON kernels have run only under QEMU, so their speed is not measured.

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1)
