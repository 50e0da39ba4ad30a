dnn-firmware(7)

# NAME

dnn-firmware - put a model on a microcontroller

# DESCRIPTION

This guide goes from a trained model to firmware that classifies a photo, and
runs it on an emulated Cortex-M4. It needs Debian's gcc-arm-none-eabi,
libnewlib-arm-none-eabi and qemu-system-arm, and ffmpeg to stand in for a camera.
*dnn-tools*(7) defines the terms used here.

The commands run in a copy of the source's testdata/fashion, which has a small
classifier and a folder of photos, with *$src* set to the source's folder. Put your
own model and inputs in their place.

# 1. MAKE IT INTEGERS

Say how photos are normalized and what the classes are called; the model remembers both.
This one was trained on pixel / 255, so its *--std* is 255. Then quantize it on typical
inputs, of which a real model should get 30 to 100:

```
dnn-fold model.onnx --std 255 --labels labels.txt |
    dnn-quantize - samples/ -o int8.onnx
```

The last lines say how close the result is to the float model; see *dnn-quantize*(1). For a
model that takes sensor readings, leave out *--std* and give npy arrays or a CSV file in
place of the photos.

If the model is already quantized, as an int8 TFLite file or a QDQ ONNX file is, run only
*dnn-fold*, with *-o int8.onnx*. A float model can be emitted as it is too, but it takes four
times the memory and is several times slower, or far more without an FPU.

# 2. MAKE IT FIT

Name the core, and the RAM that the model may use. The photo is for the self-test, which
the next step explains.

```
dnn-emit int8.onnx samples/sneaker.png --cpu cortex-m4 --budget 12kB \\
    --self-test -o net
```

In the report, *ram_bytes* and *flash_bytes* are what the code needs. If the budget cannot be
met, the status is 1, and the message names the tensors that take the most memory at the
peak; *dnn-plan*(1) shows more. A note says if any layer still needs floats.

To see what less RAM would cost in cycles, run *dnn-plan int8.onnx --target cortex-m4 --trade*.

If the board has fast and slow RAM, name both in place of the budget, as in
*--memory sram=8K --memory psram=1M*. The busiest rows go in the first, and the code takes a
pointer to each; *dnn-emit*(1) shows the few lines that change in the next step.

# 3. CALL IT

net/net.h has the whole interface. The network works in an arena that you define.
Here the photo comes from a file of grey or RGB bytes, in place of a camera. board.h comes with
*scripts/run-firmware*, and lets the emulated core read a file and print.

```
cat > main.c << END
#include "board.h"
#include "net.h"

static NET_ARENA(arena);
enum { PIXELS = NET_INPUT0_HEIGHT * NET_INPUT0_WIDTH };
static uint8_t photo[PIXELS * NET_INPUT0_CHANNELS];
static const char *const labels[] = NET_LABELS;

int main(void)
{
    if (net_self_test(arena) != 0)
        return 1;
    board_read_file("photo.raw", photo, sizeof photo);
    net_input0_from_pixels(arena, 0, PIXELS, photo);
#ifdef NET_TRACE
    net_trace(arena, board_print, NULL);
#else
    net_run(arena);
#endif
    const NET_OUTPUT0_TYPE *scores =
        (const void *)((uint8_t *)arena + NET_OUTPUT0_OFFSET);
    int best = 0;
    for (int i = 1; i < NET_LABEL_COUNT; i++)
        best = scores[i] > scores[best] ? i : best;
    board_print(labels[best]);
    return 0;
}
END
```

The self-test runs the photo of step 2, and proves that this compiler and this core give the
same results as the host. Leave it out of the product, since its sample takes flash.

For sensor readings, convert each value with *net_input0_from_real*, and store the results
from NET_INPUT0_OFFSET on, in the order of NET_INPUT0_SHAPE. A streaming model,
such as a wake-word detector, needs *net_reset* once and then one run for each
frame. A detector has *net_find_boxes*. If a run is too long for the main loop,
*net_step* does it in pieces. *dnn-emit*(1) describes them all.

# 4. TRY IT UNDER QEMU

The firmware does not resize. So give *-s* the width and height of the input, which are in
net.h, and for a colour model write rgb24 in place of gray.

```
ffmpeg -v error -i samples/bag.png -s 28x28 -f rawvideo -pix_fmt gray photo.raw
"$src"/scripts/run-firmware cortex-m4 -Inet main.c net/*.[cS]
```

This prints "bag".

# 5. ADD IT TO YOUR PROJECT

Copy the folder net/ into the project. With CMake, the Pico SDK or Zephyr, add
*add_subdirectory(net)*, and link the library *net* to your program with
*target_link_libraries*. In ESP-IDF, put the folder in components/, and emit for
*rv32imc* or, on an Xtensa, for *generic*. In an IDE, compile the .c and .S files
that lie directly in the folder, with -O2.

# 6. IF THE BOARD DISAGREES

If the self-test fails, suspect the build or the memory: an arena that something else
overwrites, or a stack that is too small. If it passes but your own inputs give wrong
answers, suspect how they are prepared. Either way, a trace finds the first layer that
differs from the host's. Send the trace's text to a UART, log it, and compare the log:

```
"$src"/scripts/run-firmware cortex-m4 -DNET_TRACE -Inet main.c net/*.[cS] > uart.log
dnn-run int8.onnx samples/bag.png --raw --dump golden -o /dev/null
dnn-diff uart.log golden --trace
```

The table's first row is the input itself. It will differ a little if the photo had to be
resized, because ffmpeg and *dnn-run* resize differently; to avoid that, give *dnn-run* the
file photo.raw with *--input-format grey* or *rgb*. If *net_trace* gets a function that reads the
core's cycle counter, the table also shows where the time goes.

# 7. IF THE PHOTO ITSELF IS TOO LARGE

A colour photo can be most of the arena. With *--stream-rows*, the network asks for
each line when it needs it, and no buffer holds the whole photo:

```
dnn-emit int8.onnx --cpu cortex-m4 --smallest --stream-rows -o small
```

The firmware now gives *net_run* two functions. The first has the camera put its next
line straight into the arena, and converts the pixels there. The second is ready-made,
and collects the scores. In camera.c, the file stands in for the sensor:

```
cat > camera.c << END
#include <string.h>
#include "board.h"

void camera_next_line(uint8_t *pixels)
{
    static uint8_t scene[28][28];
    static int line;
    if (line == 0)
        board_read_file("photo.raw", scene, sizeof scene);
    memcpy(pixels, scene[line], sizeof scene[line]);
    line = (line + 1) % 28;
}
END
cat > lines.c << END
#include "board.h"
#include "net.h"

#if !NET_ROWS_IN_ORDER
#error "The camera gives each line only once."
#endif

void camera_next_line(uint8_t *pixels);

static NET_ARENA(arena);
static const char *const labels[] = NET_LABELS;

static int read_line(void *context, int input, int32_t row,
                     int32_t first_column, int32_t columns, void *elements)
{
    (void)context, (void)input, (void)row, (void)first_column;
    camera_next_line(elements);
    net_input0_row_from_pixels(elements, columns, elements);
    return 1;
}

int main(void)
{
    net_outputs outputs;
    net_io io = {.read = read_line, .write = net_collect, .context = &outputs};
    net_run(arena, &io);
    int best = 0;
    for (int i = 1; i < NET_LABEL_COUNT; i++)
        best = outputs.output0[i] > outputs.output0[best] ? i : best;
    board_print(labels[best]);
    return 0;
}
END
"$src"/scripts/run-firmware cortex-m4 -Ismall lines.c camera.c small/*.[cS]
```

This prints "bag" again. The network computes between one line and the next, so the
camera must be able to wait for it, or have a FIFO. A function whose line has not come
yet may return 0, and *net_step* then returns to the main loop. An output that is an
image, such as a mask, can leave by rows in the same way; see *dnn-emit*(1).

# SEE ALSO

*dnn-emit*(1), *dnn-quantize*(1), *dnn-plan*(1), *dnn-diff*(1), *dnn-benchmarks*(7)
