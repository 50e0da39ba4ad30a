#include "decode/reading.h"

#include <inttypes.h>
#include <math.h>

#include "base/numbers.h"
#include "graph/detector.h"
#include "graph/operator.h"
#include "graph/varying.h"
#include "io/preprocess.h"

/* The node before those that only move its results. */
static const dnn_node *source_of(const dnn_value *value)
{
    const dnn_node *node = value->producer;
    while (node && node->op->select)
        node = node->inputs[0]->producer;
    return node;
}

const dnn_node *dnn_trailing_softmax_of(const dnn_value *output)
{
    const dnn_node *node = source_of(output);
    return dnn_type_is_float(output->type) && dnn_has_role(node, DNN_ROLE_SOFTMAX) ? node : NULL;
}

/* Follows an integer array back to where the model says what its levels mean. */
static bool find_scale(dnn_reading *reading, const dnn_value *output, const dnn_item *item,
                       dnn_error *error)
{
    bool is_raw = dnn_type_is_float(output->type);
    reading->softmax = dnn_trailing_softmax_of(output);
    const dnn_node *node = source_of(reading->softmax ? reading->softmax->inputs[0] : output);
    if (!dnn_has_role(node, is_raw ? DNN_ROLE_DEQUANTIZE : DNN_ROLE_QUANTIZE)) {
        reading->holds_indices = true;
        return !is_raw ||
               dnn_fail(error, "%s: an array of %s is not output '%s', which is %s", item->name,
                        dnn_type_name(item->data->type), output->name, dnn_type_name(output->type));
    }
    dnn_heap heap = {0};
    dnn_channel_scales scales;
    bool ok =
        dnn_node_channel_scales(node, &heap, &scales, error) &&
        (scales.count == 1 || dnn_fail(error, "output '%s' has a scale per channel", output->name));
    if (ok) {
        reading->scale = scales.scales[0];
        reading->zero_point = scales.zero_points ? scales.zero_points[0] : 0;
    }
    dnn_heap_release(&heap);
    return ok;
}

static bool fits(const dnn_value *output, const dnn_shape *given)
{
    bool ok = output->shape.rank == given->rank;
    for (int axis = 1; ok && axis < given->rank; axis++)
        ok = axis == dnn_varying_axis(output) ||
             dnn_sizes_agree(output->shape.dims[axis], given->dims[axis]);
    return ok;
}

/* How much of the array's first axis is one sample. Besides a batch, that axis may be the classes
 * of a list, the steps of a text, or the boxes of a detector. */
static int64_t sample_length(const dnn_graph *graph, const dnn_value *output,
                             const dnn_shape *given)
{
    int64_t declared = output->shape.rank == given->rank ? output->shape.dims[0] : 1;
    const dnn_shape *input = dnn_given_count(graph) > 0 ? &graph->inputs[0]->shape : NULL;
    bool may_lack_batch = dnn_graph_property(graph, DNN_KEY_DETECTOR) && input && input->rank > 0 &&
                          input->dims[0] != declared;
    if (dnn_varying_axis(output) == 0)
        return given->dims[0];
    if (given->rank > 1 && !may_lack_batch)
        return 1;
    return declared == DNN_OPEN ? given->dims[0] : declared;
}

/* Whether an output of that shape is NHWC. The input's height and width may show it; if they do
 * not, and `may_assume`, a model gives images in the order in which it takes them. */
static bool is_interleaved(const dnn_graph *graph, const dnn_shape *output, bool may_assume)
{
    dnn_image_shape input;
    if (dnn_given_count(graph) == 0 || !dnn_image_shape_of(&graph->inputs[0]->shape, &input))
        return false;
    bool fits_interleaved = output->dims[1] == input.height && output->dims[2] == input.width;
    bool fits_planar = output->dims[2] == input.height && output->dims[3] == input.width;
    return fits_interleaved != fits_planar ? fits_interleaved : may_assume && !input.is_planar;
}

bool dnn_reading_start(dnn_reading *reading, const dnn_graph *graph, const dnn_value *output,
                       const dnn_item *item, dnn_error *error)
{
    const dnn_shape *given = &item->shape;
    *reading = (dnn_reading){.shape = *given, .sample_count = 1, .scale = 1};
    bool is_integer = !dnn_type_is_float(item->data->type);
    if (is_integer && !find_scale(reading, output, item, error))
        return false;
    bool is_declared = fits(output, given);
    bool is_moved = false;
    if (given->rank == 4) {
        dnn_shape planar = {4, {given->dims[0], given->dims[3], given->dims[1], given->dims[2]}};
        bool is_raw = !is_declared || (is_integer && dnn_type_is_float(output->type));
        is_moved = is_raw && fits(output, &planar);
        if (is_moved && !is_declared && is_interleaved(graph, &planar, false))
            return dnn_fail(error,
                            "%s: the axes of output '%s', which is NHWC, have been moved: run the "
                            "model without --raw",
                            item->name, output->name);
        reading->is_interleaved = is_moved || is_interleaved(graph, given, true);
        reading->shape = reading->is_interleaved ? planar : *given;
    }
    bool is_whole = true;
    if (given->rank > 0) {
        int64_t length = reading->shape.dims[0] = sample_length(graph, output, given);
        reading->sample_count = length > 0 ? given->dims[0] / length : 1;
        is_whole = reading->sample_count * length == given->dims[0];
    }
    if ((is_declared || is_moved) && is_whole && dnn_shape_count(&reading->shape) <= INT32_MAX)
        return true;
    return dnn_fail(error, "%s: an array of %s is not output '%s' of %s", item->name,
                    dnn_shape_format(given).text, output->name,
                    dnn_shape_format(&output->shape).text);
}

float *dnn_read_sample(const dnn_reading *reading, const dnn_item *item, int64_t sample,
                       dnn_heap *heap, dnn_error *error)
{
    size_t count = (size_t)dnn_shape_count(&reading->shape);
    size_t channels = reading->is_interleaved ? (size_t)reading->shape.dims[1] : 1;
    float *values = dnn_heap_alloc(heap, count, sizeof *values, error);
    float part[1024];
    for (size_t done = 0; values && done < count; done += DNN_COUNT(part)) {
        size_t length = dnn_min_size(DNN_COUNT(part), count - done);
        if (!dnn_data_read(item->data, (size_t)sample * count + done, length, DNN_FLOAT32, part,
                           error))
            return NULL;
        for (size_t i = 0; i < length; i++) {
            if (isnan(part[i])) {
                dnn_error_set(error, "%s: its sample %" PRId64 " holds NaN", item->name, sample);
                return NULL;
            }
            size_t at = done + i;
            values[at % channels * (count / channels) + at / channels] =
                (float)((part[i] - reading->zero_point) * reading->scale);
        }
    }
    return values;
}
