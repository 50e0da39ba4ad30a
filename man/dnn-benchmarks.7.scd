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

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1)
