#include "ops/grid_sample.h"

#include <math.h>
#include <string.h>

enum { MAX_TAPS = 4 };

/* The pixels along one axis that a place is blended from. Those that are zeros are left out. */
typedef struct taps {
    int count;
    int pixels[MAX_TAPS];
    float weights[MAX_TAPS];
} taps;

/* Moves a position into the image, unless the margin is zeros. */
static float confine(const dnn_grid_sample *self, float position, int size)
{
    if (self->margin == DNN_GRID_ZEROS)
        return position;
    float low = self->aligns_corners ? 0 : -0.5F;
    float span = (float)(self->aligns_corners ? size - 1 : size);
    if (self->margin == DNN_GRID_REFLECTION && span > 0) {
        float distance = fmodf(fabsf(position - low), 2 * span);
        position = low + (distance <= span ? distance : 2 * span - distance);
    }
    return fminf(fmaxf(position, 0), (float)(size - 1));
}

static void add_tap(const dnn_grid_sample *self, taps *list, float pixel, float weight, int size)
{
    pixel = confine(self, pixel, size);
    if (pixel >= 0 && pixel < (float)size) {
        list->pixels[list->count] = (int)pixel;
        list->weights[list->count++] = weight;
    }
}

/* Keys' kernel, with PyTorch's coefficient. */
static float cubic_weight(float distance)
{
    const float a = -0.75F;
    if (distance <= 1)
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

static taps find_taps(const dnn_grid_sample *self, float place, int size)
{
    float position = self->aligns_corners ? (place + 1) / 2 * (float)(size - 1)
                                          : ((place + 1) * (float)size - 1) / 2;
    /* ONNX rounds to the nearest pixel before it reflects, which decides a tie. */
    if (self->mode == DNN_GRID_LINEAR)
        position = confine(self, position, size);
    float before = floorf(position);
    float fraction = position - before;
    taps list = {0};
    if (self->mode == DNN_GRID_NEAREST) {
        add_tap(self, &list, nearbyintf(position), 1, size);
    } else if (self->mode == DNN_GRID_LINEAR) {
        add_tap(self, &list, before, 1 - fraction, size);
        add_tap(self, &list, before + 1, fraction, size);
    } else {
        for (int i = -1; i < MAX_TAPS - 1; i++)
            add_tap(self, &list, before + (float)i, cubic_weight(fabsf(fraction - (float)i)), size);
    }
    return list;
}

static int image_height(const dnn_op *op)
{
    return op->inputs[DNN_GRID_IMAGE]->rows / dnn_grid_sample_of(op)->samples;
}

/* The first row of the image that a row of the result is taken from. */
static int image_top(const dnn_op *op, int row)
{
    return row / (op->outputs[0]->rows / dnn_grid_sample_of(op)->samples) * image_height(op);
}

static void sample_pixel(const dnn_op *op, const dnn_call *call, int y, int x)
{
    const dnn_tensor *image = op->inputs[DNN_GRID_IMAGE];
    const float *place = dnn_pixel(&call->inputs[DNN_GRID_PLACES], y, x);
    taps across = find_taps(dnn_grid_sample_of(op), place[0], image->width);
    taps down = find_taps(dnn_grid_sample_of(op), place[1], image_height(op));
    float *out = dnn_pixel(&call->outputs[0], y, x);
    memset(out, 0, image->channels * sizeof *out);
    for (int i = 0; i < down.count; i++) {
        for (int j = 0; j < across.count; j++) {
            const float *in = dnn_pixel(&call->inputs[DNN_GRID_IMAGE],
                                        image_top(op, y) + down.pixels[i], across.pixels[j]);
            float weight = down.weights[i] * across.weights[j];
            for (int c = 0; c < image->channels; c++)
                out[c] += weight * in[c];
        }
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            sample_pixel(op, call, y, x);
    }
}

static dnn_rows rows_read(const dnn_op *op, int input, dnn_rows output)
{
    if (input == DNN_GRID_PLACES)
        return output;
    return (dnn_rows){image_top(op, output.begin),
                      image_top(op, output.end - 1) + image_height(op)};
}

static const dnn_kernel reference = {.name = "reference", .run = run};

const dnn_family dnn_grid_sample_family = {
    .name = "grid_sample",
    .input_count = DNN_GRID_INPUTS,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_grid_sample),
    .reference = &reference,
    .rows_read = rows_read,
};
