#!/usr/bin/env bash
# A script against the manual of release 0.1.0, which must go on printing what it did. The argument
# is the folder of that release's files. Sizes of plans and times may change, so it prints none.
set -euo pipefail
export LC_ALL=C
cp -r "$1"/. .

status_of() {
    local status=0
    "$@" >/dev/null 2>&1 || status=$?
    echo "status $status: $*"
}

# The names of a report's columns, or of its JSON fields.
header() { awk 'NR == 1'; }
fields() { grep -o '"[a-z_0-9]*":' | tr -d '":' | sort -u | sed 's/^/has /'; }

for model in float shift affine qformat-floor wide narrow-up pipecnn; do
    dnn-run $model.onnx photo.png --names names.txt -o scores.npy
    dnn-decode $model.onnx scores.npy --top 2 --names names.txt
done
dnn-run yolo.onnx photo.png | dnn-decode yolo.onnx --top 2 --threshold 0.1 --image photo.png --draw a.png
dnn-run shift.onnx photo.png --raw --dump layers --stats stats.json | dnn-decode shift.onnx --text
fields <stats.json
ls layers
dnn-fold float.onnx --mean 100,110,120 --std 50 --bgr --resize letterbox |
    dnn-plan --smallest -o - >folded.onnx
dnn-run folded.onnx photo.png --threads 1 --repeat 2 | dnn-decode folded.onnx --json | fields
dnn-run folded.onnx photo.png --backend reference --no-fold | dnn-decode folded.onnx --text

dnn-run float.onnx input.npy -o floats.npy
dnn-run shift.onnx input.npy -o levels.npy
dnn-diff levels.npy floats.npy --min-sqnr 10
dnn-diff levels.npy floats.npy --tolerance 0.5 --json | fields
dnn-diff layers layers | header

dnn-profile float.onnx input.npy --layers 1:3
dnn-profile shift.onnx input.npy --against float.onnx --time | header
dnn-profile float.onnx --merge float.profile --json | fields
dnn-quantize float.onnx input.npy --scheme qformat --no-tuning --write-formats table.txt -o q.onnx
grep -v '^#' table.txt
dnn-fold --list-operators | header

dnn-plan float.onnx --whole-layers | header
dnn-plan float.onnx --target cortex-m4 --json | fields
dnn-emit shift.onnx --cpu cortex-m0 -o m0 | header
dnn-emit plan-smallest.onnx --self-test --json -o net | fields
grep -E '^#define NET_(IN|OUT)PUT0_(BYTES|TYPE|RANK|SHAPE|SCALE|ZERO_POINT) ' net/net.h
cat >main.c <<END
#include <stdio.h>
#include "net.h"
static uint32_t arena[(NET_ARENA_BYTES + 3) / 4];
int main(void)
{
    uint8_t *bytes = (uint8_t *)arena;
    printf("wrong %d\n", (int)net_self_test(arena));
    for (int i = 0; i < NET_INPUT0_BYTES; i++)
        bytes[NET_INPUT0_OFFSET + i] = (uint8_t)(i * 7);
    net_run(arena);
    const NET_OUTPUT0_TYPE *scores = (void *)(bytes + NET_OUTPUT0_OFFSET);
    for (size_t i = 0; i < NET_OUTPUT0_BYTES / sizeof *scores; i++)
        printf("%d\n", scores[i]);
}
END
cc -Inet main.c net/*.c -o firmware
./firmware
dnn-emit pipecnn.onnx photo.png --format pipecnn --channel-multiple 8 -o fpga
cksum fpga/*.dat

status_of dnn-diff levels.npy floats.npy
status_of dnn-plan float.onnx --budget 1
status_of dnn-emit shift.onnx --budget 1 -o none
status_of dnn-run float.onnx input.npy --max-rss 1K
status_of dnn-run absent.onnx input.npy
status_of dnn-plan float.onnx --smallest --whole-layers
