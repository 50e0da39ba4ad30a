dnn-ci(7)

# NAME

dnn-ci - gate a model's memory and accuracy in continuous integration

# DESCRIPTION

This guide goes from a trained model to a CI job that fails when the model needs
more memory or loses accuracy. A tool whose check fails exits with status 1, and
says by how much. Status 2 means that it could not check at all.

The commands run in a copy of the source's testdata/fashion, which has a small
classifier and a folder of photos. Put your own model and inputs in their place.

# 1. LOOK AT THE MODEL

```
dnn-info model.onnx
dnn-plan model.onnx
```

The first says whether the model can run. If its input has open dimensions, add
*--shape* to these commands and to *dnn-fold* below. The second shows its memory
plan. The _arena_ is the one block that holds the inputs, the outputs and every
layer's result, and _scratch_ is the kernels' working memory. The layers that are
marked as the peak decide the arena's size.

# 2. CHOOSE WHAT TO GATE

*--baseline*
	Arena and scratch may not grow beyond a report that you commit. This needs no
	number, and it names the layers that grew.

*--budget*
	Arena and scratch must fit a size, such as the free RAM of a microcontroller.

*--max-rss*
	The whole process must fit, with its code and whatever weights it holds.

*--min-accuracy*
	A classifier's top-1 accuracy, a detector's mAP or a segmenter's mean IoU must
	reach a figure.

Arena and scratch are the same on every machine, so gate them exactly. RSS varies by
a few hundred kB from run to run, and grows with the number of threads. So fix
*--threads*, and allow a tenth more than the *rss* that *dnn-plan* foresees.

# 3. RECORD THE BASELINE AND THE TRUTH

Commit both files. Write the baseline again whenever a growth is meant, or after
upgrading the tools, and always with the options that the gate uses.

```
mkdir -p ci
dnn-plan model.onnx --smallest --json > ci/memory.json
```

For a classifier, the truth is a line for each photo with its class. *dnn-decode*(1)
has the other forms, such as class folders, YOLO's labels and COCO's JSON. Use a few
hundred photos that the model was not trained or calibrated on.

```
printf '%s\\n' 'ankle-boot.png 9' 'bag.png 8' 'pullover.png 2' \\
    'sneaker.png 7' 'trouser.png 1' > ci/truth.txt
```

# 4. WRITE THE GATE

This is ci/gate.sh. Keep the checks that you need. Without *pipefail*, the shell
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
it; here it is committed as ci/dnn-tools.tar.gz. For GitHub Actions, this is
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

Under *--max-rss*, *dnn-run* has already streamed the weights and tried smaller
plans, so what remains is a smaller input or a quantized model. Do not add
*--smallest* there: it makes the arena smaller, and often the process larger.

If only the quantized model loses accuracy, *dnn-tools*(7) has a recipe for finding
the layer that is to blame.

# SEE ALSO

*dnn-tools*(7), *dnn-info*(1), *dnn-plan*(1), *dnn-run*(1), *dnn-decode*(1)
