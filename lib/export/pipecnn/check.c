/* What the stock design cannot express, node by node. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "export/export.h"
#include "export/pipecnn/pipecnn.h"
#include "fold/pipecnn.h"
#include "graph/byte_bias.h"
#include "graph/metadata.h"
#include "graph/operator.h"

static const char TOO_LARGE[] = "a width, height or kernel above 255";

static const struct {
    const char *kinds, *reason;
} MISSING[] = {
    {"LeakyRelu PRelu", "leaky ReLU"},
    {"Add Sub", "a sum of tensors"},
    {"Concat", "concatenation"},
    {"ConvTranspose", "transposed convolution"},
    {"MaxUnpool Resize", "upsampling"},
    {"AveragePool GlobalAveragePool ReduceMean", "average pooling"},
    {"GlobalMaxPool ReduceMax", "global pooling"},
    {"LRN", "LRN (the design only approximates it, from a table)"},
    {"Pad", "padding as a layer"},
    {"LogSoftmax Softmax", "a softmax that is not last"},
};

/* The design slides a window from the start, and stops where it no longer fits. */
static bool fits_without_end_padding(const dnn_window_axis *axis, int64_t input, int64_t output)
{
    int64_t room = input + 2 * (int64_t)axis->pad_before - axis->size;
    return room >= 0 && room / axis->stride + 1 == output;
}

static const char *window_fault(const dnn_node *node, int most_size, dnn_window *window)
{
    dnn_error ignored = {0};
    const int64_t *input = node->inputs[0]->shape.dims;
    const int64_t *output = node->outputs[0]->shape.dims;
    if (node->inputs[0]->shape.rank != 4 || input[0] != 1 ||
        !dnn_node_window(node, window, &ignored))
        return "anything but one two-dimensional image";
    if (window->y.dilation != 1 || window->x.dilation != 1)
        return "dilation";
    if (window->y.stride != window->x.stride)
        return "unequal strides";
    if (dnn_node_is(node, "MaxPool") && window->x.stride != 2)
        return window->x.stride == 1 ? "stride-1 pooling" : "a pooling stride other than 2";
    if (window->y.pad_before != window->x.pad_before ||
        !fits_without_end_padding(&window->y, input[2], output[2]) ||
        !fits_without_end_padding(&window->x, input[3], output[3]))
        return dnn_node_is(node, "MaxPool") ? "padded pooling" : "uneven padding";
    if (input[2] > most_size || input[3] > most_size || output[2] > most_size ||
        output[3] > most_size)
        return TOO_LARGE;
    bool fits_bytes = window->x.stride <= UINT8_MAX && window->x.pad_before <= UINT8_MAX &&
                      (int64_t)window->y.size * window->x.size <= UINT8_MAX;
    return fits_bytes ? NULL : TOO_LARGE;
}

static const char *pool_fault(const dnn_node *node, int most_size)
{
    dnn_window window;
    const char *fault = window_fault(node, most_size, &window);
    const int64_t *input = node->inputs[0]->shape.dims;
    if (fault)
        return fault;
    if (window.x.pad_before != 0)
        return "padded pooling";
    if (window.y.size != window.x.size || window.x.size < 2 || window.x.size > 3)
        return "a pooling window other than 2x2 or 3x3";
    return input[2] != input[3] ? "pooling a map that is not square" : NULL;
}

static const char *fault_of(const dnn_node *node, int most_size)
{
    dnn_window window;
    const dnn_value *result = node->outputs[0];
    if (result->constant || node->op->only_reshapes ||
        dnn_text_lists("DequantizeLinear Gemm MatMul QuantizeLinear Relu Transpose", node->kind))
        return NULL;
    if (dnn_node_is(node, "MaxPool"))
        return pool_fault(node, most_size);
    if (dnn_node_is(node, "Conv"))
        return dnn_node_int(node, "group", 1) > 2 ? "more than two groups"
                                                  : window_fault(node, most_size, &window);
    if (dnn_text_lists("LogSoftmax Softmax", node->kind)) {
        while (dnn_value_sole_reader(result) && result->last_reader->op->select)
            result = result->last_reader->outputs[0];
        if (result->reader_count == 0)
            return NULL;
    }
    for (int i = 0; i < DNN_COUNT(MISSING); i++) {
        if (dnn_text_lists(MISSING[i].kinds, node->kind))
            return MISSING[i].reason;
    }
    return node->op->unary.kind != DNN_UNARY_NONE ? "an activation other than ReLU" : node->kind;
}

/* Lists the nodes by reason. Returns false if they do not fit. */
static bool list_faults(const dnn_graph *graph, const char **faults, char *text, size_t size)
{
    size_t used = 0;
    for (int first = 0; first < graph->node_count && used < size; first++) {
        bool is_new = faults[first] != NULL;
        for (int i = 0; is_new && i < first; i++)
            is_new = faults[i] != faults[first];
        for (int i = first; is_new && i < graph->node_count && used < size; i++) {
            if (i == first)
                used += (size_t)snprintf(text + used, size - used, "%s%s in '%s'", used ? "; " : "",
                                         faults[i], graph->nodes[i]->name);
            else if (faults[i] == faults[first])
                used += (size_t)snprintf(text + used, size - used, ", '%s'", graph->nodes[i]->name);
        }
    }
    return used < size;
}

static bool refuse(const dnn_graph *graph, const char **faults, int count, dnn_error *error)
{
    dnn_error_code code = DNN_ERROR_OTHER;
    for (int i = 0; i < graph->node_count; i++) {
        if (faults[i] && dnn_is_rewritten_for_pipecnn(graph->nodes[i]))
            code = DNN_ERROR_NEEDS_REWRITE;
    }
    char text[sizeof error->message * 3 / 4];
    if (list_faults(graph, faults, text, sizeof text))
        return dnn_fail_as(error, code, "PipeCNN cannot express %s", text);
    for (int i = 0; i < graph->node_count; i++) {
        if (faults[i])
            dnn_note(error, "layer '%s': PipeCNN cannot express %s", graph->nodes[i]->name,
                     faults[i]);
    }
    return dnn_fail_as(error, code, "PipeCNN cannot express the %d layers named above", count);
}

bool dnn_pipecnn_check_layers(const dnn_graph *graph, const dnn_pipecnn_variant *variant,
                              dnn_error *error)
{
    const char **faults = dnn_alloc(graph->node_count, sizeof *faults, error);
    int count = 0;
    for (int i = 0; faults && i < graph->node_count; i++) {
        dnn_byte_bias terms = {.sums = graph->nodes[i]->inputs[0]};
        if (dnn_match_byte_bias(graph, i, &terms))
            i += DNN_BYTE_BIAS_NODES - 1;
        else
            count += (faults[i] = fault_of(graph->nodes[i], variant->most_size)) != NULL;
    }
    bool ok = faults && (count == 0 || refuse(graph, faults, count, error));
    free((void *)faults);
    return ok;
}

bool dnn_pipecnn_check(const dnn_graph *graph, const dnn_pipecnn_variant *variant, dnn_error *error)
{
    dnn_rounding rounding;
    if (!dnn_pipecnn_check_layers(graph, variant, error) ||
        !dnn_metadata_rounding(graph, &rounding, error))
        return false;
    if (rounding != DNN_ROUND_UP)
        return dnn_fail(error, "the model lacks PipeCNN's arithmetic: quantize the float model "
                               "with `scheme` pipecnn");
    return (graph->input_count == 1 && graph->output_count == 1) ||
           dnn_fail(error,
                    "PipeCNN has one input and one output: choose them with `from` and `to`");
}

bool dnn_prepare_for_pipecnn(dnn_graph *graph, dnn_error *error)
{
    if (!dnn_export_locate(graph, dnn_rewrite_for_pipecnn(graph, error), error))
        return false;
    for (int i = 0; i < graph->input_count; i++) {
        if (dnn_shape_is_open(&graph->inputs[i]->shape))
            return true;
    }
    /* Sizes are left to the export, which knows the design. */
    dnn_error rest = {.on_note = error->on_note, .context = error->context};
    if (!dnn_pipecnn_check_layers(graph, dnn_pipecnn_variant_of(DNN_PIPECNN_QWIK), &rest))
        dnn_note(error, "even so, %s", rest.message);
    return true;
}
