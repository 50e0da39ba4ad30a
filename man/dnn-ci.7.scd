dnn-ci(7)

# NAME

dnn-ci - gate a model's memory and accuracy in continuous integration

# DESCRIPTION

This guide goes from a trained model to a CI job that fails when the model needs
more memory or loses accuracy. A tool whose check fails exits with status 1, and
says by how much. Status 2 means that it could not check at all.

The commands run in a copy of the source's testdata/fashion, which has a small
classifier and a folder of photos. Put your own model and inputs in their place.
*dnn-tools*(7) defines the terms used here.

# 1. LOOK AT THE MODEL

```
dnn-info model.onnx
dnn-plan model.onnx
```

The first says whether the model can run. If its input has open dimensions, add
*--shape* to these commands and to *dnn-fold* below. The second shows how much memory it
needs: the arena, and the scratch beside it. On a terminal, the layers that decide the
arena's size are marked "peak".

# 2. CHOOSE WHAT TO GATE

Each of these options makes a tool fail if its condition is not met.

*dnn-plan --baseline*
	Arena and scratch must not grow beyond those of an earlier report, which you commit.
	You need not choose a number, and a failure names the layers that grew.

*dnn-plan --budget*
	Arena and scratch must fit a size, such as the free RAM of a microcontroller.

*dnn-run --max-rss*
	The whole process must fit, with its code and whatever weights it holds.

*dnn-decode --min-accuracy*
	A classifier's top-1 accuracy, a detector's mAP or a segmenter's mean IoU must
	reach a figure.

Arena and scratch are the same on every machine, so gate them exactly. RSS varies by
a few hundred kB from run to run, and grows with the number of threads. So give
*--threads*, and allow a tenth more than the *rss* that *dnn-plan* estimates.

# 3. RECORD THE BASELINE AND THE TRUTH

The _baseline_ is a report of the memory that the model needs today, and the _truth_ has the
right answer for each test photo. Commit both files. Write the baseline again whenever the
model is meant to grow, and after upgrading the tools. Always use the same options as in the
gate.

```
mkdir -p ci
dnn-plan model.onnx --smallest --json > ci/memory.json
```

For a classifier, the truth is a line for each photo with the number or name of its class. *dnn-decode*(1)
has the other forms, such as class folders, YOLO's labels and COCO's JSON. Use a few
hundred photos that the model was not trained or calibrated on.

```
printf '%s\\n' 'ankle-boot.png 9' 'bag.png 8' 'pullover.png 2' \\
    'sneaker.png 7' 'trouser.png 1' > ci/truth.txt
```

# 4. WRITE THE GATE

Save this as ci/gate.sh. It checks the float model's memory against the baseline, quantizes
the model, and then checks that the result fits a Cortex-M4 with 8 KiB, runs in a process of
10 MiB, and is 90% accurate. Keep the checks that you need. *--std* and *--labels* describe
this model, so change them for yours. Calibrate and test on different photos; here the five
samples have to do for both.

Without *pipefail*, the shell
would overlook a failure in the first half of a pipeline.

```
set -euo pipefail
dnn-plan model.onnx --smallest --baseline ci/memory.json > /dev/null

dnn-fold model.onnx --std 255 --labels labels.txt -o net.onnx
dnn-quantize net.onnx samples/ -o int8.onnx
dnn-plan int8.onnx --target cortex-m4 --budget 8K > /dev/null

dnn-run int8.onnx samples/ --threads 1 --max-rss 10M \\
    --names names.txt -o out.npy
dnn-decode int8.onnx out.npy --names names.txt --truth ci/truth.txt \\
    --min-accuracy 0.9
```

# 5. RUN IT IN CI

*scripts/package* in the source makes a tarball of tools that need nothing installed.
Build it once, on a system no newer than your CI's, and keep it where the job can get
it; here it is committed as ci/dnn-tools.tar.gz. For GitHub Actions, save the following as
.github/workflows/model.yml. Any other service needs only the last three lines.

```
name: model
on: [push, pull_request]
jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
      - run: |
          mkdir tools
          tar -xf ci/dnn-tools.tar.gz -C tools --strip-components 1
          PATH="$PWD/tools/bin:$PATH" bash ci/gate.sh
```

# WHEN THE GATE FAILS

A missed baseline or budget names the layers at fault; *dnn-plan --plot arena.svg*
draws them. If the input or the output makes the peak, try *--stream-rows*.

If *--max-rss* fails, *dnn-run* has already streamed the weights and tried smaller
plans, so what remains is a smaller input or a quantized model. Do not add
*--smallest* there: it makes the arena smaller, and often the process larger.

If only the quantized model loses accuracy, *dnn-tools*(7) has a recipe for finding
the layer that is to blame.

# SEE ALSO

*dnn-tools*(7), *dnn-info*(1), *dnn-plan*(1), *dnn-run*(1), *dnn-decode*(1)
