#include "base/numbers.h"
#include "graph/metadata.h"
#include "ops/conv.h"
#include "profile/study.h"
#include "quant/layer.h"

/* Watches one tensor, for either purpose or both. */
typedef struct watcher {
    dnn_sink sink;
    dnn_integer_tally *rounded; /* of the tensor that this is rounded into */
    dnn_quant_format format;
    dnn_rounding rounding;
    dnn_integer_tally *summed; /* of the layer whose sums these are */
    dnn_channel_scales weights;
    double input_step;
} watcher;

static void count_saturated(const watcher *self, const float *values, size_t count)
{
    dnn_quant_format format = self->format;
    float lowest = dnn_level_value(format, dnn_lowest_level(format));
    float highest = dnn_level_value(format, dnn_highest_level(format));
    dnn_rounding rounding = self->rounding == DNN_ROUND_TWICE ? DNN_ROUND_AWAY : self->rounding;
    for (size_t i = 0; i < count; i++) {
        if (values[i] >= lowest && values[i] <= highest)
            continue;
        int32_t level = dnn_quantize_value(
            values[i], (dnn_quant_params){format.step, format.zero_point}, DNN_INT32, rounding);
        self->rounded->saturated +=
            level < dnn_lowest_level(format) || level > dnn_highest_level(format);
    }
}

static void measure_sums(const watcher *self, size_t first, const float *values, size_t count)
{
    const dnn_channel_scales *weights = &self->weights;
    double largest = 0; /* as a positive number of as many bits: -128 counts as 127 */
    for (size_t done = 0, end; done < count; done = end) {
        size_t run = (first + done) / weights->run;
        end = weights->count == 1 ? count : dnn_min_size((run + 1) * weights->run - first, count);
        float low = 0;
        float high = 0;
        for (size_t i = done; i < end; i++) {
            low = values[i] < low ? values[i] : low;
            high = values[i] > high ? values[i] : high;
        }
        double unit = self->input_step * weights->scales[run % weights->count];
        largest = fmax(largest, fmax(rint(high / unit), rint(-low / unit) - 1));
    }
    int bits = 1 + dnn_bit_length((uint64_t)fmin(largest, 0x1p62));
    self->summed->seen_bits = dnn_max(self->summed->seen_bits, bits);
}

static bool watch(dnn_sink *sink, size_t first, size_t count, const void *values, dnn_error *error)
{
    (void)error;
    const watcher *self = (const watcher *)sink;
    if (self->rounded)
        count_saturated(self, values, count);
    if (self->summed)
        measure_sums(self, first, values, count);
    return true;
}

/* The bound on a layer's sums is what lowering proved. */
static void watch_sums(const dnn_study *study, const dnn_op *op, watcher *watchers)
{
    const dnn_node *node = dnn_map_get(&study->graph->node_names, op->name);
    if (op->family != &dnn_conv_family || dnn_conv_of(op)->sum_bits == 0 || !node ||
        !dnn_is_weighted(node))
        return;
    const dnn_value *sums = node->outputs[0];
    const dnn_stored_format *weights = &study->formats[node->inputs[1]->index];
    dnn_quant_format input = study->formats[node->inputs[0]->index].format;
    dnn_profile_entry *entry = dnn_entry_near(study->profile, sums);
    if (!entry || weights->scales.count == 0 || input.bits == 0)
        return;
    entry->tally.sum_bits = dnn_conv_of(op)->sum_bits;
    watcher *self = &watchers[sums->index];
    self->summed = &entry->tally;
    self->input_step = input.step;
    self->weights = weights->scales;
    self->weights.run = dnn_has_role(node, DNN_ROLE_MATMUL)
                            ? 1
                            : (size_t)dnn_shape_product(&sums->shape, 2, sums->shape.rank);
}

bool dnn_study_saturation(dnn_study *study, dnn_error *error)
{
    const dnn_graph *graph = study->graph;
    watcher *watchers = dnn_heap_alloc(&study->heap, graph->value_count, sizeof *watchers, error);
    dnn_replay_role *roles = dnn_heap_alloc(&study->heap, graph->value_count, sizeof *roles, error);
    dnn_rounding rounding;
    if (!watchers || !roles || !dnn_metadata_rounding(graph, &rounding, error))
        return false;
    for (int i = 0; i < study->subject_count; i++) {
        dnn_subject *subject = &study->subjects[i];
        const dnn_value *value = subject->value;
        const dnn_stored_format *stored = &study->formats[value->index];
        if (value->type == DNN_FLOAT32 &&
            !(roles[value->index].given = dnn_study_keep(study, subject, error)))
            return false;
        if (!stored->unrounded || stored->format.bits == 0 || stored->unrounded->constant ||
            stored->unrounded->type != DNN_FLOAT32 || watchers[stored->unrounded->index].rounded)
            continue;
        subject->entry->tally.is_counted = true;
        watchers[stored->unrounded->index] =
            (watcher){.rounded = &subject->entry->tally, stored->format, rounding};
    }
    for (int i = 0; i < study->engine.program.op_count; i++)
        watch_sums(study, study->engine.program.ops[i], watchers);
    for (int i = 0; i < graph->value_count; i++) {
        watchers[i].sink.write = watch;
        roles[i].watcher = watchers[i].rounded || watchers[i].summed ? &watchers[i].sink : NULL;
    }
    return dnn_replay_start(&study->unrounded, graph, roles, study->samples, study->run.threads,
                            error);
}
