/* What tells the versions of the design apart. */
#include "base/numbers.h"
#include "export/pipecnn/pipecnn.h"

/* The sizes of the first two are those of their AlexNet build. */
static const dnn_pipecnn_variant VARIANTS[] = {
    [DNN_PIPECNN_392692B] =
        {
            .name = "392692b",
            .pool_buffer = 4,
            .most_size = UINT8_MAX,
            .reader = {.sends_past_row = true, .steps_by_window = true},
            .shipped =
                {.vec_size = 16, .layers = 54, .map_bytes = 256 * 256 * 128, .local_bytes = 9216},
        },
    [DNN_PIPECNN_116EB73] =
        {
            .name = "116eb73",
            .pool_buffer = 4,
            .most_size = UINT8_MAX,
            .reader = {.steps_by_window = true},
            .shipped =
                {.vec_size = 16, .layers = 54, .map_bytes = 256 * 256 * 128, .local_bytes = 9216},
        },
    [DNN_PIPECNN_QWIK] =
        {
            .name = "qwik",
            .most_size = UINT16_MAX,
            .reader = {.needs_two_runs = true},
            .shipped =
                {.vec_size = 8, .layers = 16, .map_bytes = 512 * 512 * 64, .local_bytes = 27648},
        },
};

const dnn_pipecnn_variant *dnn_pipecnn_variant_of(dnn_pipecnn_design design)
{
    return (unsigned)design < DNN_COUNT(VARIANTS) ? &VARIANTS[design] : NULL;
}

/* The reader cuts a row of outputs into runs. In each step of a run it sends one column of the
 * kernel for one output, and loads one column of the next run's window. */
bool dnn_pipecnn_reads_right(const dnn_pipecnn_variant *variant, const dnn_pipecnn_layer *layer,
                             int run_width)
{
    int width = layer->convolved.width;
    int kernel = layer->kernel_width;
    int runs = (int)dnn_divide_up(width, run_width);
    /* Such a reader loads the wrong row; every reader loads the wrong half of the channels. */
    if (runs == 1 &&
        (layer->convolved.height > 1 ? variant->reader.needs_two_runs : layer->groups == 2))
        return false;
    int window = dnn_pipecnn_window_width(layer, run_width);
    int last_sends = (width - (runs - 1) * run_width) * kernel;
    if (window > UINT8_MAX || last_sends > UINT8_MAX ||
        (variant->reader.sends_past_row && window > last_sends))
        return false;
    bool has_long_stride = layer->stride >= dnn_min(kernel, layer->kernel_height);
    int sends = run_width * kernel;
    int steps = variant->reader.steps_by_window && has_long_stride ? window : sends;
    return runs == 1 || (steps == sends && steps >= window);
}

const dnn_pipecnn_layer *dnn_pipecnn_misread(const dnn_pipecnn_network *network, int run_width)
{
    for (int i = 0; i < network->layer_count; i++) {
        if (!dnn_pipecnn_reads_right(network->variant, &network->layers[i], run_width))
            return &network->layers[i];
    }
    return NULL;
}
