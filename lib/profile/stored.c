#include "profile/stored.h"

#include "base/numbers.h"

static bool read_format(const dnn_node *node, dnn_type type, dnn_heap *heap,
                        dnn_stored_format *stored, dnn_error *error)
{
    if (!dnn_node_channel_scales(node, heap, &stored->scales, error))
        return dnn_node_failed(node, error);
    dnn_quant_format *format = &stored->format;
    *format = (dnn_quant_format){8 * (int)dnn_type_size(type), dnn_type_min(type) == 0};
    for (size_t i = 0; i < stored->scales.count; i++) {
        format->step = fmaxf(format->step, (float)stored->scales.scales[i]);
        format->zero_point = (int)stored->scales.zero_points[i];
    }
    if (!isnormal(format->step))
        format->bits = 0;
    return true;
}

/* A Clip to exactly the levels of a narrower format is part of the rounding, not of the layer. */
static bool take_clip(dnn_stored_format *stored, dnn_error *error)
{
    const dnn_node *clip = stored->unrounded->producer;
    dnn_unary limits;
    if (!dnn_is_unary(clip, DNN_UNARY_CLIP) || dnn_has_varying_weights(clip))
        return true;
    if (!dnn_node_unary(clip, &limits, error))
        return dnn_node_failed(clip, error);
    dnn_quant_format narrow = stored->format;
    while (--narrow.bits > 1 && narrow.bits % 8 != 0) {
        if (limits.alpha == dnn_level_value(narrow, dnn_lowest_level(narrow)) &&
            limits.beta == dnn_level_value(narrow, dnn_highest_level(narrow))) {
            stored->format = narrow;
            stored->unrounded = clip->inputs[0];
            break;
        }
    }
    return true;
}

/* What only moves or picks levels stays as narrow as its input. */
static void inherit_width(const dnn_stored_format *formats, dnn_stored_format *stored)
{
    const dnn_node *node = stored->unrounded->producer;
    if (!dnn_only_picks(node))
        return;
    dnn_quant_format before = formats[node->inputs[0]->index].format;
    if (before.bits > 0 && before.step == stored->format.step &&
        before.is_unsigned == stored->format.is_unsigned)
        stored->format.bits = dnn_min(before.bits, stored->format.bits);
}

static bool read_node(dnn_stored_format *formats, const dnn_node *node, dnn_heap *heap,
                      dnn_error *error)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *result = node->outputs[0];
    dnn_stored_format *stored = &formats[result->index];
    if (dnn_has_role(node, DNN_ROLE_QUANTIZE)) {
        stored->unrounded = input;
        if (!read_format(node, result->type, heap, stored, error) || !take_clip(stored, error))
            return false;
        inherit_width(formats, stored);
    } else if (dnn_has_role(node, DNN_ROLE_DEQUANTIZE)) {
        if (!read_format(node, input->type, heap, stored, error))
            return false;
        dnn_quant_format own = stored->format;
        if (formats[input->index].format.step == own.step)
            *stored = formats[input->index];
        stored->offset = (float)(own.zero_point - stored->format.zero_point) * own.step;
    } else if (node->op->select && dnn_type_is_quantized(result->type)) {
        *stored = formats[input->index];
    } else if (node->op->select) {
        stored->format = formats[input->index].format;
    }
    return true;
}

dnn_stored_format *dnn_stored_formats(const dnn_graph *graph, dnn_heap *heap, dnn_error *error)
{
    dnn_stored_format *formats = dnn_heap_alloc(heap, graph->value_count, sizeof *formats, error);
    for (int i = 0; formats && i < graph->node_count; i++) {
        if (graph->nodes[i]->input_count > 0 && !read_node(formats, graph->nodes[i], heap, error))
            return NULL;
    }
    return formats;
}

bool dnn_is_unclipped(const dnn_stored_format *formats, const dnn_value *value)
{
    const dnn_node *clip = dnn_value_sole_reader(value);
    const dnn_node *next =
        dnn_is_unary(clip, DNN_UNARY_CLIP) ? dnn_value_sole_reader(clip->outputs[0]) : NULL;
    return next && dnn_has_role(next, DNN_ROLE_QUANTIZE) &&
           formats[next->outputs[0]->index].unrounded == value;
}
