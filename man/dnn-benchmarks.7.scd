dnn-benchmarks(7)

# NAME

dnn-benchmarks - measured figures and their methods

# SYNOPSIS

*scripts/bench* [*--model* _NAME_]... [*--rounds* _N_] [_SUITE_]...

# DESCRIPTION

This page has the measured speed, memory and accuracy of the tools, with the method behind
each figure. *scripts/bench* repeats the measurements, one suite at a time. It compares us
with other runtimes and quantizers, the _peers_, which it installs from PyPI in a virtual
environment, and it checks our outputs against theirs.

We and the peers take turns within one run, and the best time of each counts. Speeds are
given as ratios of those times, which hold even on a noisy machine.

The suites *speed*, *cold*, *integer* and *opencl* generate their models, so they run from a
clone. The others need files that are not in the repository:

- *memory* and *accuracy* read published networks and labelled samples from the _zoo_, the
  folder that *DNN_ZOO* names. *race* and *arenas* take their photos and some models
  from there or from beside it.
- *cortex-m* and *cycles* read MLPerf Tiny's models from the zoo, and *cortex-m* needs a table
  of CMSIS-NN's counts beside it.
- *recurrent*, *cycles* and the detector of *accuracy* read models as their makers ship them,
  and COCO's photos, from the folder that *DNN_WILD* names.

Unless a section names another, the machine is two cores of an AMD EPYC (Zen 5),
with Debian 12 and GCC 12. The peers are ONNX Runtime 1.32, OpenVINO 2026.5 and OpenCV 4.14.

# SPEED

*scripts/bench speed*: steady-state fp32 on the models of scripts/make_models.py,
as the least of eight passes in each round. The weights are resident, which is
the fast mode and not the small one; see MEMORY. The kernels were tuned on these
eight models. A figure under a peer's name is its time over ours, and the mean is
against the faster of ONNX Runtime and OpenVINO for each model.

On one thread. *peak* is our rate of multiply-adds, counted as for direct
convolution, over that of a loop of nothing but FMAs in the same run (about 140
billion a second); Winograd takes it past 1. *avx2* is our speed with
DNN_ISA=avx2 over that with AVX-512.

```
model          our_ms  onnxruntime  openvino  opencv  peak  avx2
alexnet          9.76         2.12      1.18    3.26  0.53  0.78
googlenet        8.25         3.41      1.58    4.64  1.33  0.55
squeezenet1.1    2.25         1.41      1.46    4.33  1.24  0.53
resnet50        22.93         1.39      1.23    4.18  1.18  0.53
mobilenet_v1     4.66         1.03      1.07    4.21  0.88  0.51
mobilenet_v2     2.85         1.21      1.15    4.17  0.77  0.52
tiny_yolo_voc   14.61         2.04      1.93    3.14  1.69  0.65
enet             9.51         3.50      6.78    4.25  0.71  0.61
```

The geometric mean is 1.50.

On two threads, with the gain over one in the same run. The gain varies between
runs, since the two virtual cores do not always share a cache.

```
model          our_ms  onnxruntime  openvino  opencv  gain
alexnet          6.14         1.93      1.19    2.59  1.58
googlenet        4.51         3.17      1.52    4.35  1.81
squeezenet1.1    1.21         1.40      1.44    4.07  1.88
resnet50        12.45         1.35      1.22    4.07  1.81
mobilenet_v1     2.75         1.13      1.14    4.28  1.72
mobilenet_v2     2.07         1.33      1.12    4.21  1.39
tiny_yolo_voc    9.60         1.60      1.52    2.67  1.50
enet             6.19         4.05      9.04    5.62  1.53
```

The geometric mean is 1.49.

## Today's networks

*scripts/bench race* exports networks from PyTorch, timm and Ultralytics, and takes
YuNet and MLPerf Tiny's files from the zoo. *--model* also takes any other name of
timm or Ultralytics. The weights are resident.

Each ratio is the time of the fastest of ONNX Runtime, OpenVINO, ncnn, MNN and, for
TFLite files, LiteRT 1.2 over ours, so below 1 we lose. In fp32, no peer may use bfloat16.
In int8, the peers are ONNX Runtime and OpenVINO on ONNX Runtime's quantized file and
OpenVINO on NNCF's; we run the first of those files and our own, and the faster counts.

We ran the race three times, and give the run in which the machine was quickest. Between runs,
most ratios moved by about a tenth, a few by a third or more, and the means by up to 0.2. In the
noisiest run, ESPCN lost in int8, at 0.95, and MobileNetV4 fell to 0.90. The times are for one thread.
Most networks in the first table were profiled while the kernels were tuned.

```
model               fp32_ms  fp32  2 threads  int8_ms  int8
resnet18               8.19  1.73       1.67     3.73  1.01
mobilenet_v3_large     2.37  1.16       1.31     0.88  1.74
efficientnet_b0        4.85  1.26       1.25     1.63  3.15
shufflenet_v2          1.62  1.39       1.54     0.52  2.85
unet-256              14.05  1.80       1.82     6.61  1.14
espcn                  3.61  1.77       2.03     2.10  1.07
yolov8n-320            6.93  1.71       1.61     2.88  1.65
yolo11n-320            6.47  1.34       1.40     2.52  1.90
yunet                  1.44  1.04       1.15     0.68  1.79
convnext_atto          5.10  1.27       1.30        -     -
vit_tiny              11.03  1.10       1.16        -     -
geometric mean               1.39       1.45           1.68
```

Of the next ten networks, only the first two were used in tuning. We gain least where
1x1 convolutions do most of the work, since every runtime runs those near the processor's peak.

```
model                   fp32_ms  fp32
regnety_004                3.75  1.21
efficientvit_b0            1.54  1.02
mobilenetv4_conv_small     1.68  0.98
rexnet_100                 4.76  1.24
dla46_c                    4.67  1.07
fasternet_t0               2.99  1.11
mobilevitv2_050            4.18  1.07
pit_ti_224                 7.45  1.12
tiny_vit_5m_224           13.30  1.18
yolov9t                    7.04  1.70
geometric mean                   1.16
```

On MLPerf Tiny's int8 files the ratios are 1.51 for kws, 1.42 for vww and 1.05 for
ResNet-8, and on its float files 1.20 for vww and 1.36 for ResNet-8. Their mean is
1.30. In the other two runs we lost on the int8 ResNet-8, at 0.86 and 0.90, and in
one of them on the float vww, at 0.99.

Where a processor has bfloat16, OpenVINO uses it by default and can be faster than
our fp32. The last table therefore sets *--precision bf16* against it. The ratio is its time
over ours, and the SQNRs, in dB, are those of each network's worst output against ONNX Runtime's
fp32, on one sample. Our tensors stay float32, which keeps more precision, but each
layer must round its inputs.

```
model               our_ms  ratio  our_db  openvino_db
resnet18              8.76   0.88    58.6         43.6
mobilenet_v3_large    1.84   0.86    36.0         25.5
efficientnet_b0       3.61   1.08    37.7         29.5
shufflenet_v2         1.09   1.38    44.0         39.7
unet-256             16.77   0.79    41.4         39.6
espcn                 4.74   0.87    51.5         47.1
yolov8n-320           6.25   0.94    58.1         53.5
yolo11n-320           5.05   1.00    58.3         53.9
yunet                 1.34   0.87    32.7         25.7
convnext_atto         3.50   1.29    48.0         45.4
vit_tiny              7.81   0.88    41.8         35.5
geometric mean               0.97
```

# COLD START

*scripts/bench cold* times our whole process, from start to exit, on one sample. The weights
are streamed, as they are by default, and the file is in the page cache. Each peer loads the same file and makes one
pass in a new process, whose start, imports and reading of the sample are not
counted. The ratio is the fastest peer's time over ours.

```
                   1 thread      2 threads
model          our_ms  ratio  our_ms  ratio
alexnet          24.8  18.43    23.8  23.85
googlenet        27.2   3.72    20.7   3.77
squeezenet1.1    10.0   2.71     8.0   2.88
resnet50         59.1   4.68    42.6   5.94
mobilenet_v1     14.2   3.73    13.4   3.80
mobilenet_v2     13.6   3.49    12.2   3.86
tiny_yolo_voc    52.7   5.27    35.4   6.55
enet             29.0   2.67    26.5   2.34
geometric mean          4.47           4.92
```

# MEMORY

*scripts/bench memory*: fp32 and one sample, on the zoo's topologies and its
Torch ENet. Each figure is the arena plus scratch, in MB of 10^6 bytes, and does not
depend on the machine. The columns are *--whole-layers*, no option, *--smallest*, that with
*--stream-rows*, *--target device --smallest* and *--separate-buffers*. The
device plans have 107 to 235 steps.

```
model          input    whole default smallest streamed device buffers
alexnet        227x227   2.34    1.07     0.71     0.38   0.72    2.33
googlenet      227x227   5.00    2.25     0.92     0.95   1.28    6.78
inception5h    224x224   4.83    2.19     0.91     0.91   1.28    6.59
squeezenet1.1  227x227   4.08    1.33     0.73     0.31   0.85    4.28
resnet50       224x224   5.17    3.24     1.43     1.43   2.23    5.63
enet           512x256  12.59   10.76    10.51     1.61  10.51   13.64
tiny_yolo_voc  416x416  13.85    2.40     2.27     0.47   2.32   13.85
```

*dnn-plan* takes at most 21 ms for a default plan and 1.3 s for a smallest one,
reading the model included. Those times, and the rest of this section, are from an Intel Xeon (Ice Lake).

## The smallest plans

*scripts/bench arenas* plans networks for microcontrollers and today's larger ones with
*--smallest*. The first five are planned for a Cortex-M4, and the others for the host.

- vww is MLPerf Tiny's int8 file, and mobilenet_v2 is that of scripts/make_models.py.
- The next three are the topologies of msf-CNN's table, with seeded weights. They are counted
  as that paper counts them, without residual sums or a classifier.
- The last five are exported as for *scripts/bench race*. Where they are int8, they come from
  *dnn-quantize --no-tuning*, as mobilenet_v2 does.

Sizes are in kB. *plain* is the arena plus scratch with *--smallest* alone. *arena* and *total*,
which includes the scratch, are with the options of the two columns between: *rows* is
*--stream-rows*, and *again* is the percentage given to *--recompute*. *macs* is the growth in
multiplications, and *s* is the CPU time of *dnn-plan* in seconds.

```
network                    plain  rows  again   arena   total  macs    s
vww, int8                   29.6   yes      -    10.7    12.2    0%  0.1
mobilenet_v2 224, int8     197.9   yes      -   104.4   106.9    0%  0.3
mbv2-0.35 144, int8         65.8   yes     68     8.0    10.0   35%  0.8
mcunet-vww5, int8           23.4   yes     96    11.0    13.3    7%  0.6
mcunet-320k, int8          100.2   yes    169    30.8    33.1  113%  0.7
yolo11n 320, fp32           1333    no      -    1325    1333    0%  1.7
yolov8n 320, int8            722   yes      -     214     228    0%  1.6
efficientnet_b0, int8        555    no     15     240     249   13%  1.1
vit_tiny, fp32               654   yes      -     610     651    0%  0.2
unet 1088x1920, fp32       53185   yes     15    7632    7640   13%  2.2
```

For its three networks, msf-CNN's least is 8.6, 15.4 and 51.2 kB, with 68%, 96% and 169% more
multiplications. It too leaves out the input. In strips, the source of the input must be able
to give each row again.

The suite then emits the first five, and runs each under QEMU as for CORTEX-M, in an arena of
exactly its *total*. The outputs must be those of *dnn-run --raw*, bit for bit. The stack takes
up to 448 bytes more. Each pair of figures is without the options and with them.

```
network          million instructions  growth      flash in kB
vww                     5.96     5.99      0%     129      129
mobilenet_v2          337.79   337.90      0%    3740     3742
mbv2-0.35 144          24.85    36.95     49%     437      517
mcunet-vww5            13.66    14.96      9%     621      639
mcunet-320k            97.59   230.21    136%     870     1073
```

The planner's choices were not tuned on the next networks, which are not part of the suite. They
are in fp32, exported in the same way. Each figure is the arena plus scratch in kB that
*dnn-plan* reports with *--whole-layers*, and with *--smallest --stream-rows*.

```
network                 whole  smallest
yolov5n 320              2875       887
yolov10n 320             2875      1311
yolo12n 320              2900      1492
deit_tiny_distilled      1590       654
edgenext_xx_small        1814      1074
efficientvit_b0          2015       409
ghostnet_100             3420       631
levit_128s               1438       575
mobilenetv4_conv_small   2215       256
mobilevit_xxs            5816       517
pvt_v2_b0                6832       848
regnety_002              3119       658
tiny_vit_5m_224          7233      1027
```

Recomputing does not help every network. Of these, *--recompute 15* saves 25% on
MobileNetV4 and 15% on YOLO12n, and under 1% on the others.

## The process

The table has the memory of a process in MiB, on two threads, with every runtime
reading the same ONNX file. Ours is the peak RSS of the whole process, with streamed
weights. A peer's is only what loading the model and one pass add to a process in which
it has already run a tiny model.

```
model          ours  onnxruntime  openvino  opencv
alexnet         8.2          398       478     524
googlenet       9.1           77        87     115
inception5h     9.2           94       139     170
squeezenet1.1   7.7           25        25      33
resnet50       11.0          256       227     313
enet           16.6           42        61      50
tiny_yolo_voc  11.1          264       148     508
```

That memory and the speeds above belong to different modes. With resident weights, as
under SPEED, *dnn-run --repeat --stats* gives ResNet-50 a peak RSS of 156 MiB. SPEED IN LITTLE
MEMORY has the speed of a small process.

The *rss_bytes* of *dnn-plan* was compared with the peak RSS on one thread, streamed, resident
and with *--smallest*, for these networks and the race's ten exported ones. It is from 0.90 to 1.04
of the measured figure, except for ViT-tiny with streamed weights, where it is up to 14% too high.

# SPEED IN LITTLE MEMORY

*scripts/bench frugal* times the networks of MEMORY, and ResNet-18, U-Net, YOLOv8n and YOLO11n
from the race. The first four columns have the time of a pass with *--smallest* and with
*--whole-layers*, divided by that of the default plan, on one thread and on two. The weights are
resident and there are no other options, so the figure includes what a small plan loses by using
Winograd's rows in place of squares.

The last two columns are for *--max-rss 16M* on one thread: ONNX Runtime's time, with no limit, over
ours, and the peak RSS that we reached, in MiB. U-Net and ENet have a dash because they
exceed the limit.

```
                 --smallest  --whole-layers  --max-rss 16M
model              1      2       1       2   ratio    MiB
resnet18        1.32   1.04    1.02    1.01    1.15   12.6
unet-256        1.49   1.73    0.98    1.01       -      -
yolov8n-320     1.21   1.31    1.00    0.97    1.34   12.6
yolo11n-320     1.09   1.09    0.99    1.01    1.14   12.7
alexnet         1.17   1.25    1.00    0.98    1.21   11.6
googlenet       1.33   1.58    1.00    0.95    2.24   12.7
inception5h     1.34   1.67    1.02    1.11    0.30   12.8
squeezenet1.1   1.25   1.25    1.02    0.98    1.29   12.6
resnet50        1.18   1.31    0.99    0.96    1.00   12.8
enet            1.05   1.09    1.00    1.00       -      -
tiny_yolo_voc   1.69   1.64    1.03    0.96    0.86   12.7
```

Inception's dense layers have a filter in each column, as TensorFlow stores them. Such
weights take many short reads, so they are slow to stream.

# INTEGER SPEED

*scripts/bench integer*: steady-state int8 on one thread with AVX-512 VNNI. ONNX
Runtime's quantizer makes one QDQ file from the folded model, with uint8
activations and int8 weights scaled per channel. A softmax stays in floats. Both run that file. The
peer uses its default kernels where they give the same output as its slower
ones that cannot saturate, as they do with VNNI. Each figure is its time over
ours.

```
model           onnxruntime
resnet50               1.14
mobilenet_v2           1.37
tiny_yolo_voc          1.68
geometric mean         1.38
```

The suite also times one-layer depthwise models with int8 weights, whole passes
from NHWC integers to NHWC integers. Each figure is the reference backend's time
over the tuned kernels'.

```
input      kernel  stride  multiplier  int8  int16
48x48x8       3x3       1           1   148     76
48x48x16      3x3       2           1    69     75
24x24x32      3x3       1           1   186     55
6x6x128       3x3       1           1   177     82
25x5x64       3x3       1           1   186     73
16x16x32      5x5       1           1   208     54
16x16x32      1x7       1           1    47     29
49x40x1      10x8       2           8   218    150
```

The NEON kernels have run only under QEMU, so their speed is not measured.

# RECURRENT MODELS

*scripts/bench recurrent*: one pass of trained models on one thread, beside ONNX
Runtime or, for TFLite files, LiteRT 1.2 with its default delegate. A peer's time
includes its call from Python. The models and their list, models.json, are read
from the folder that DNN_WILD names. On a CPU without VNNI, ONNX Runtime uses its
8-bit kernels that cannot saturate. The ratio is the peer's time over ours, here on
an Ice Lake Xeon, which has VNNI.

```
model                         peer  our_us  ratio
dtln-1-onnx            onnxruntime      72   1.34
gtcrn                  onnxruntime     433   2.01
plcmos                 onnxruntime    3586   2.17
silero-vad-v6          onnxruntime      54   3.00
tashkeel-rawi-dynq     onnxruntime     882   1.14
voicefilter-lite-dynq  onnxruntime     265   1.33
tflm-dtln-int8              litert      15   9.08
tflm-mnist-lstm             litert      10   3.92
```

dtln-1 and voicefilter spend most of a step in fetching their weights, so their
ratios vary most from run to run.

# OPENCL

*scripts/bench opencl*: steady-state fp32 on PoCL 3.1, with both cores. The
ratios are the time of OpenCV's OpenCL target on the same device, and of our CPU
backend, over that of our OpenCL backend. OpenCV's program of activations does
not build on PoCL; its outputs agree with ours all the same. No GPU has been
measured.

The last columns are loading and one pass, from empty caches and then again,
with the programs that each start built.

```
model          our_ms  opencv  our_cpu  first_ms  builds  second_ms  builds
squeezenet1.1    3.50    39.3     0.48      3503       3         57       0
mobilenet_v2     4.23    59.4     0.51      4103       4         90       0
resnet50        24.55    63.0     0.67      3544       3        249       0
```

# CORTEX-M

*scripts/bench cortex-m*: code from *dnn-emit*(1), built by arm-none-eabi-gcc 12.2
with -O2 and run under QEMU 7.2, which counts executed instructions exactly. Every
output is checked against *dnn-run --raw*. The baseline, cmsis_nn_baseline.tsv
beside the zoo, has the best of several builds of CMSIS-NN 7.0 for the same shapes
and per-channel requantization, without an interpreter. Half of vww's
multiplications have a zero weight, and most of those are skipped.

Instructions are not cycles: LDM and the M3's multiplications take several each, so
the gain in time is smaller. CYCLES AND FLASH has our cycles.

Each figure is CMSIS-NN's count of instructions divided by ours. A depthwise case is
named by its height, width, channels,
window, stride and depth multiplier; the networks are MLPerf Tiny's, in int8.

```
case                       M0     M3     M4     M7    M55
int8 48x48x8 3x3         3.07   4.39   4.57   5.08   4.61
int8 48x48x16 3x3 /2     2.86   3.80   3.65   3.99   2.98
int8 24x24x32 3x3        2.90   4.13   4.19   4.59   2.36
int8 6x6x128 3x3         2.65   3.74   3.89   4.33   1.73
int8 25x5x64 3x3         2.68   3.70   3.84   4.26   1.74
  geometric mean         2.83   3.94   4.02   4.43   2.50
int8 16x16x32 5x5        7.45   8.82   6.06   6.25   1.90
int8 16x16x32 1x7        7.20  11.30   6.01   6.50   2.02
int8 49x40x1 10x8 /2 x8  1.63   2.01   2.32   2.38   1.35
int16, mean of all 8     8.22  12.52   6.70   6.41   5.40
kws                      2.00   1.84   2.58   2.69   1.68
vww                      3.33   3.37   3.93   4.09   2.27
resnet8                  1.92   1.59   2.44   2.53   1.58
ad                       1.32   1.55   2.24   2.28   2.32
```

The next table is for the M4, whose code needs the most RAM. The arena is in bytes and
includes the scratch. It is that of *--smallest*, which costs under 1% more instructions
than the default plan. The
stack stays under 500 bytes on every core.

```
network  instructions   arena
kws           2877449    4332
vww           5961048   29568
resnet8      11733533   12800
ad             254303    2048
```

Left in floats, the classifier of testdata/fashion takes 8.5 instructions for each
multiplication on the M4, with its FPU, and 152 on RV32 without one. That is the
count of its self-test under *scripts/run-firmware*.

*scripts/test -m slow -k test_emit_wild* emits the 21 models of *DNN_WILD* that are under
1 MB, after quantizing the 8 that are not int8. Each passes its self-test on an emulated M4
and RV32, but for one that is too large for them and passes on the host.

# CYCLES AND FLASH

*scripts/bench cycles* takes the same code, traces every instruction that it executes, and adds
up their cycles from the timing table in Arm's manual for the core. Memory has no wait states, a
taken branch costs two more cycles, and any other range in the table counts as its
middle. Nothing has been measured on hardware, where flash adds wait states. Flash
is what arm-none-eabi-size gives for the emitted files' objects.

The table has millions of cycles for each core, and the M4's flash in bytes. The last two columns are millions
of instructions on RV32IMC, built by riscv64-unknown-elf-gcc 12.2 with -O2, for
*--cpu rv32imc* and for *--cpu generic*.

```
network     M0     M3     M4   flash  rv32imc  generic
kws      14.94   9.39   3.79   43153     7.68    13.23
vww      26.69  15.63   7.62  128539    12.94    38.33
resnet8  63.62  42.06  15.36  107769    34.47    48.01
ad        1.72   0.95   0.35  293652     0.88     1.00
```

CMSIS-NN's portable C takes 16.3, 48.7 and 65.0 million instructions for the first
three on RV32IMAC, and its M4 code 9.0, 29.0, 35.6 and 0.71 million cycles for the
four. Those baselines were measured once, and the script does not repeat them.

With *--flash-budget 34kB*, kws takes 33,261 bytes and 5.10 million cycles on the M4.
The float vww after *dnn-quantize --weight-bits 4* takes 88 kB. Most of its late
weights are zero; with random ones in their place it takes 162 kB.

The script also checks dnn-emit's estimates on the M0, M3 and M4, with those four
networks and the 13 shipped int8 TFLite models under 1 MB. Four of the 13 were among
the models that the costs of C were fitted to.

- *flash_bytes* is within 2.6% for all 17, and within 0.7% for 14. Outside this
  suite, it was 16% too low for one tiny model with float layers on the M3.
- The 12 with at most 15 million multiplications are traced. One has an LSTM with no
  estimate. The others' *estimated_cycles* are within 4.0%, and within 1% for nine.
- All their 150 layers in assembly are within 3.5%.
- Of their 53 layers in C, 40 are within 10% on the M0, 32 on the M3 and 25 on the M4.
  The worst, a change of format on the M0, is off by 165%. The code that the compiler
  generates for such a layer varies with its constants.

# ACCURACY

*scripts/bench accuracy* quantizes trained models, and measures the SQNR of their logits or
raw detection heads against the float model's, in dB. Each model is calibrated on 100 samples
of the zoo and measured on the rest. The first four have only 100 photos, and calibrate on 50. The peer is ONNX Runtime's static
per-channel int8, with the better of its MinMax and Percentile calibrators.
The next three
columns are our schemes, and 16-bit is the shift scheme with 16-bit weights and activations.

```
model                 peer  qformat  shift  affine  16-bit
tiny-darknet          17.2     21.5   22.6    27.6    62.7
yolo-fastest-1.1      17.1     23.4   24.8    27.0    54.5
yolo-lite-voc         20.9     26.1   26.9    29.0    65.5
ultraface-slim-320    16.7     20.5   26.2    27.1    60.2
mobilenet-v1          14.9     15.9   22.9    24.0    63.9
lenet-mnist           34.3     32.6   32.8    39.5    58.3
mnist-8               37.7     34.4   34.6    37.7    83.4
keywords              30.3     23.8   24.3    34.5    61.0
mean                  23.6     24.8   26.9    30.8    63.7
```

The default scheme, shift, beats the peer on the first five models and loses on
the last three, where its closing report names *--scheme affine*. The keyword model is limited by its input; *--min-sqnr 30* widens
that alone, and gives 32.6 dB. The next table has the top-1 accuracy in percent, and in
brackets how often the float model's top class is kept:

```
model          float         peer        shift       affine
mobilenet-v1    46.3  44.8 (76.8)  44.8 (91.0)  45.3 (94.5)
lenet-mnist     98.7  98.6 (99.8)  98.6 (99.8)  98.6 (99.8)
mnist-8         98.3  98.4 (99.9)  98.4 (99.8)  98.4 (99.9)
keywords        89.5  90.3 (98.8)  89.8 (98.3)  90.3 (99.0)
```

*dnn-quantize* peaks at 368 MB of RSS for the MobileNetV2 of scripts/make_models.py
with the zoo's 100 photos, on one thread.

## Swish, squeeze-and-excite and attention

The same suite measures timm's trained classifiers by the SQNR of their logits, in
dB. They calibrate on the even photos of the zoo and are measured on the odd ones.
ORT is ONNX Runtime 1.32 with its MinMax calibrator. NNCF 3.4 has symmetric
activations by default and asymmetric ones with its preset mixed; for ViT it is in
its transformer mode. The column shift is our default, in which ViT's residual sums and
attention have 16 bits, and the last column adds *--mixed 25*.

```
model                ORT  NNCF  NNCF asymmetric  shift  mixed
efficientnet-b0     -2.6   8.9             12.6   12.4   23.2
mobilenet-v3-large   5.0   6.3              9.9   12.4   22.5
vit-tiny            -2.4  16.7             17.0   18.9   22.8
```

The default beats both peers' defaults on all three, and loses to asymmetric NNCF on
EfficientNet-B0. Swish goes only slightly below zero, so without a zero point it leaves
half of its levels unused.

YOLOX-Nano calibrates on 32 photos of COCO train2017. On the first 128 of val2017,
placed in the top left corner of the input, pycocotools gives an mAP50-95 of 0.341 in
floats, 0.318 with the defaults and 0.335 with *--mixed 25*. ONNX Runtime gets 0.186,
and NNCF does better than our default: 0.323, or 0.336 with asymmetric activations.
On this model, quantizing takes twice as much CPU time with *--mixed 25* as without, and 2.5
times as much with *--min-sqnr 18*.

## Detection

YOLOX-Nano in floats has an mAP50-95 of 0.330 and an mAP50 of 0.512 on the first
128 photos of COCO val2017, with the COCO Consortium's boxes. pycocotools gives the
same to six decimals for the same boxes. The commands are:

```
dnn-fold yolox_nano.onnx --detector yolox --bgr --std 1 --letterbox-fill 114 \\
    -o net.onnx
dnn-run net.onnx images --names names.txt -o out.npy
dnn-decode net.onnx out.npy --names names.txt --truth labels
```

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1)
