/* Finds the integer tensors of a quantized graph, and the layers between them. */
#include <string.h>

#include "export/rtl/rtl.h"

typedef struct reader {
    const dnn_graph *graph;
    dnn_rtl_network *network;
    dnn_rtl_operand *operands; /* by value index; without a tensor for floats */
    bool *is_wanted;           /* by node index, during a walk */
    dnn_heap *heap;
    dnn_error *error;
} reader;

static bool is_same_format(dnn_quant_params a, dnn_quant_params b)
{
    return a.scale == b.scale && a.zero_point == b.zero_point;
}

static bool has_weights(const dnn_node *node)
{
    return dnn_has_role(node, DNN_ROLE_CONVOLUTION) ||
           (dnn_has_role(node, DNN_ROLE_MATMUL) && node->inputs[1]->constant);
}

static bool only_rearranges(const dnn_node *node)
{
    return node->op->only_reshapes || dnn_has_role(node, DNN_ROLE_TRANSPOSE);
}

static bool is_rearrangement(const dnn_rtl_layer *layer)
{
    if (!layer || layer->input_count != 1)
        return false;
    for (int i = 0; i < layer->node_count; i++) {
        if (!only_rearranges(layer->nodes[i]))
            return false;
    }
    const dnn_rtl_operand *input = layer->inputs;
    return input->tensor->type == layer->output->type &&
           is_same_format(input->format, layer->output->format) &&
           is_same_format(input->format, input->tensor->format);
}

static bool reach(reader *self, const dnn_value *value, dnn_rtl_layer *layer, bool *reads_floats)
{
    if (!value || value->constant)
        return true;
    const dnn_rtl_operand *operand = &self->operands[value->index];
    if (!operand->tensor && value->producer)
        self->is_wanted[value->producer->index] = true;
    *reads_floats = *reads_floats || (!operand->tensor && !value->producer);
    for (int i = 0; i < layer->input_count; i++) {
        if (layer->inputs[i].value == value)
            return true;
    }
    if (!operand->tensor)
        return true;
    layer->inputs = dnn_heap_extend(self->heap, layer->inputs, layer->input_count,
                                    sizeof *layer->inputs, self->error);
    if (layer->inputs)
        layer->inputs[layer->input_count++] = *operand;
    return layer->inputs != NULL;
}

static bool take_node(reader *self, const dnn_node *node, dnn_rtl_layer *layer, bool *reads_floats)
{
    layer->nodes = dnn_heap_extend(self->heap, (void *)layer->nodes, layer->node_count,
                                   sizeof(dnn_node *), self->error);
    if (!layer->nodes)
        return false;
    memmove((void *)(layer->nodes + 1), (void *)layer->nodes,
            layer->node_count++ * sizeof(dnn_node *));
    layer->nodes[0] = node;
    layer->weighted = has_weights(node) ? node : layer->weighted;
    for (int i = 0; i < node->input_count; i++) {
        if (!reach(self, node->inputs[i], layer, reads_floats))
            return false;
    }
    return true;
}

/* Collects the wanted nodes up to number `last`, and all between them and integer tensors. */
static bool walk_back(reader *self, int last, dnn_rtl_layer *layer, bool *reads_floats)
{
    for (int i = last; i >= 0; i--) {
        if (self->is_wanted[i] && !take_node(self, self->graph->nodes[i], layer, reads_floats))
            return false;
        self->is_wanted[i] = false;
    }
    return true;
}

static bool refuse_floats(const reader *self, const dnn_node *node)
{
    return dnn_fail_as(self->error, DNN_ERROR_NOT_QUANTIZED, "layer '%s' (%s) computes in floats",
                       node->name, node->kind);
}

/* For the nodes before the first integers or after the last. */
static bool leave_out(const reader *self, const dnn_rtl_layer *floats, const char *where)
{
    if (floats->weighted)
        return refuse_floats(self, floats->weighted);
    for (int i = 0; i < floats->node_count; i++) {
        if (!only_rearranges(floats->nodes[i])) {
            dnn_note(self->error, "the float layers %s are left out, from '%s' on", where,
                     floats->nodes[i]->name);
            break;
        }
    }
    return true;
}

/* The tensor that `node` writes to `value`. The design starts after the inputs' rearrangements. */
static bool add_tensor(reader *self, const dnn_node *node, const dnn_value *value, dnn_type type,
                       dnn_quant_params format)
{
    dnn_rtl_network *network = self->network;
    dnn_rtl_tensor *tensor = dnn_heap_alloc(self->heap, 1, sizeof *tensor, self->error);
    dnn_rtl_layer *layer = dnn_heap_alloc(self->heap, 1, sizeof *layer, self->error);
    network->tensors = dnn_heap_extend(self->heap, (void *)network->tensors, network->count,
                                       sizeof(dnn_rtl_tensor *), self->error);
    if (!tensor || !layer || !network->tensors)
        return false;
    *tensor = (dnn_rtl_tensor){.name = value->name, .value = value, .type = type, .format = format};
    network->tensors[network->count++] = layer->output = tensor;
    bool reads_floats = false;
    bool converts =
        dnn_has_role(node, DNN_ROLE_QUANTIZE) || dnn_has_role(node, DNN_ROLE_DEQUANTIZE);
    self->is_wanted[node->index] = !converts;
    if ((converts && !reach(self, node->inputs[0], layer, &reads_floats)) ||
        !walk_back(self, node->index, layer, &reads_floats))
        return false;
    self->operands[value->index] =
        (dnn_rtl_operand){.tensor = tensor, .value = value, .format = format};
    if (layer->input_count == 0)
        return leave_out(self, layer, "before the first integers");
    if (reads_floats)
        return refuse_floats(self, layer->nodes[0]);
    tensor->maker = is_rearrangement(layer) && !layer->inputs->tensor->maker ? NULL : layer;
    return true;
}

static bool add_conversion(reader *self, const dnn_node *node)
{
    bool quantizes = dnn_has_role(node, DNN_ROLE_QUANTIZE);
    const dnn_value *levels = quantizes ? node->outputs[0] : node->inputs[0];
    const dnn_value *result = node->outputs[0];
    dnn_channel_scales scales;
    if (!dnn_node_channel_scales(node, self->heap, &scales, self->error))
        return dnn_node_failed(node, self->error);
    if (scales.count != 1 || !dnn_type_is_quantized(levels->type))
        return dnn_fail(self->error, "'%s' is not of 8 or 16 bits with one scale", levels->name);
    dnn_quant_params format = {.scale = (float)scales.scales[0],
                               .zero_point = (int32_t)scales.zero_points[0]};
    dnn_rtl_tensor *tensor = self->operands[levels->index].tensor;
    if (!tensor)
        return add_tensor(self, node, result, levels->type, format);
    self->operands[result->index] =
        (dnn_rtl_operand){.tensor = tensor, .value = result, .format = format};
    /* A dump knows the integers by this name. */
    if (dnn_value_sole_reader(levels))
        tensor->name = result->name;
    return true;
}

/* The operand whose integers the node only moves, like those of all its others; or NULL. */
static const dnn_rtl_operand *moved_operand(const reader *self, const dnn_node *node)
{
    if (!dnn_has_trait(node, DNN_MOVES_VALUES) || dnn_has_trait(node, DNN_FILLS))
        return NULL;
    const dnn_rtl_operand *first = &self->operands[node->inputs[0]->index];
    for (int i = 0; first->tensor && i < node->input_count; i++) {
        if (i > 0 && !dnn_is_operand(node, i) && node->op->max_inputs != DNN_MANY)
            continue;
        const dnn_rtl_operand *other = &self->operands[node->inputs[i]->index];
        if (!other->tensor || other->tensor->type != first->tensor->type ||
            !is_same_format(other->format, first->format))
            return NULL;
    }
    return first->tensor ? first : NULL;
}

static bool add_node(reader *self, const dnn_node *node)
{
    if (node->outputs[0]->constant)
        return true;
    if (dnn_has_role(node, DNN_ROLE_QUANTIZE) || dnn_has_role(node, DNN_ROLE_DEQUANTIZE))
        return add_conversion(self, node);
    const dnn_rtl_operand *moved = moved_operand(self, node);
    for (int i = 0; moved && i < node->output_count; i++) {
        const dnn_value *result = node->outputs[i];
        bool is_rounded_again = dnn_has_role(dnn_value_sole_reader(result), DNN_ROLE_QUANTIZE);
        if (result->type == moved->value->type && !is_rounded_again &&
            !add_tensor(self, node, result, moved->tensor->type, moved->format))
            return false;
    }
    return true;
}

static bool find_outputs(reader *self)
{
    const dnn_graph *graph = self->graph;
    dnn_rtl_layer rest = {0};
    bool reads_floats = false;
    for (int i = 0; i < graph->output_count; i++) {
        if (!reach(self, graph->outputs[i], &rest, &reads_floats))
            return false;
    }
    if (!walk_back(self, graph->node_count - 1, &rest, &reads_floats) ||
        !leave_out(self, &rest, "after the last integers"))
        return false;
    bool has_layers = false;
    for (int i = 0; i < rest.input_count; i++) {
        dnn_rtl_tensor *tensor = rest.inputs[i].tensor;
        while (is_rearrangement(tensor->maker))
            tensor = tensor->maker->inputs->tensor;
        tensor->is_needed = tensor->is_output = true;
        has_layers = has_layers || tensor->maker;
    }
    return has_layers ||
           dnn_fail_as(self->error, DNN_ERROR_NOT_QUANTIZED, "no layer computes in integers");
}

/* Rearranges `*order`, which has a number for each element of the layer's input, likewise. */
static bool follow(const reader *self, const dnn_rtl_layer *layer, const int32_t **order)
{
    for (int i = 0; *order && i < layer->node_count; i++) {
        const dnn_node *node = layer->nodes[i];
        if (node->op->only_reshapes)
            continue;
        dnn_layout layout = dnn_layout_plain(&node->inputs[0]->shape);
        size_t count = (size_t)dnn_shape_count(&layout.shape);
        dnn_memory_data before = dnn_data_borrow(DNN_INT32, count, *order);
        if (!node->op->select(node, 0, &layout, self->error))
            return false;
        const dnn_data *after = dnn_data_strided(self->heap, &before.data, &layout, self->error);
        *order = after ? dnn_data_load(after, DNN_INT32, self->heap, self->error) : NULL;
    }
    return *order != NULL;
}

/* A dense layer reads the tensor that was flattened for it. */
static bool skip_flattening(const reader *self, dnn_rtl_layer *layer)
{
    dnn_rtl_operand *input = layer->inputs;
    size_t count = (size_t)dnn_shape_count(&input->value->shape);
    int32_t *start = dnn_heap_alloc(self->heap, count, sizeof *start, self->error);
    const dnn_rtl_layer **steps =
        dnn_heap_alloc(self->heap, self->network->count, sizeof(dnn_rtl_layer *), self->error);
    if (!start || !steps)
        return false;
    for (size_t i = 0; i < count; i++)
        start[i] = (int32_t)i;
    int depth = 0;
    for (; is_rearrangement(input->tensor->maker); depth++) {
        steps[depth] = input->tensor->maker;
        input->tensor = steps[depth]->inputs->tensor;
    }
    layer->row_order = start;
    while (depth > 0) {
        if (!follow(self, steps[--depth], &layer->row_order))
            return false;
    }
    return true;
}

static bool keep_what_is_needed(reader *self)
{
    dnn_rtl_network *network = self->network;
    for (int i = network->count - 1; i >= 0; i--) {
        dnn_rtl_layer *layer = network->tensors[i]->is_needed ? network->tensors[i]->maker : NULL;
        if (layer && dnn_has_role(layer->weighted, DNN_ROLE_MATMUL) &&
            !skip_flattening(self, layer))
            return false;
        for (int j = 0; layer && j < layer->input_count; j++)
            layer->inputs[j].tensor->is_needed = true;
    }
    int kept = 0;
    for (int i = 0; i < network->count; i++) {
        network->tensors[i]->number = kept;
        if (network->tensors[i]->is_needed)
            network->tensors[kept++] = network->tensors[i];
    }
    network->count = kept;
    return true;
}

bool dnn_rtl_read(const dnn_graph *graph, dnn_heap *heap, dnn_rtl_network *network,
                  dnn_error *error)
{
    *network = (dnn_rtl_network){0};
    reader self = {
        .graph = graph,
        .network = network,
        .operands = dnn_heap_alloc(heap, graph->value_count, sizeof *self.operands, error),
        .is_wanted = dnn_heap_alloc(heap, graph->node_count, sizeof *self.is_wanted, error),
        .heap = heap,
        .error = error,
    };
    bool ok = self.operands && self.is_wanted;
    for (int i = 0; ok && i < graph->input_count; i++) {
        const dnn_value *input = graph->inputs[i];
        if (dnn_shape_is_open(&input->shape))
            return dnn_fail_as(error, DNN_ERROR_OPEN_SHAPE, "'%s' has the open shape %s",
                               input->name, dnn_shape_format(&input->shape).text);
    }
    for (int i = 0; ok && i < graph->node_count; i++)
        ok = add_node(&self, graph->nodes[i]);
    return ok && find_outputs(&self) && keep_what_is_needed(&self);
}
