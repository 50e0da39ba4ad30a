/* From a chain of QDQ nodes to the design's layers. */
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "export/pipecnn/pipecnn.h"
#include "graph/byte_bias.h"
#include "graph/operator.h"

enum { MOST_SHIFT = 32, MOST_TAPS = 255 };

typedef struct walker {
    const dnn_graph *graph;
    dnn_pipecnn_network *network;
    dnn_heap *heap;
    dnn_error *error;
    const dnn_value *value; /* the end of the chain so far */
    int32_t *order;         /* for each of its elements, that of the last map or of the input */
    bool is_rounded;        /* since the last layer */
    bool awaits_byte_bias;
    bool is_past_end; /* of what the design computes */
    int fraction;
} walker;

static dnn_pipecnn_layer *last_layer(const walker *self)
{
    const dnn_pipecnn_network *network = self->network;
    return network->layer_count ? &network->layers[network->layer_count - 1] : NULL;
}

static bool reset_order(walker *self, const dnn_value *value)
{
    int64_t count = dnn_shape_count(&value->shape);
    if (count < 1 || count > INT32_MAX)
        return dnn_fail_as(self->error, DNN_ERROR_OPEN_SHAPE, "'%s' has the shape %s", value->name,
                           dnn_shape_format(&value->shape).text);
    self->order = dnn_heap_alloc(self->heap, (size_t)count, sizeof *self->order, self->error);
    for (int32_t i = 0; self->order && i < count; i++)
        self->order[i] = i;
    return self->order != NULL;
}

static bool transpose(walker *self, const dnn_node *node)
{
    dnn_layout layout = dnn_layout_plain(&self->value->shape);
    dnn_memory_data order =
        dnn_data_borrow(DNN_INT32, (size_t)dnn_shape_count(&layout.shape), self->order);
    const dnn_data *moved = node->op->select(node, 0, &layout, self->error)
                                ? dnn_data_strided(self->heap, &order.data, &layout, self->error)
                                : NULL;
    self->order = moved ? dnn_data_load(moved, DNN_INT32, self->heap, self->error) : NULL;
    return self->order != NULL;
}

static dnn_pipecnn_map map_of(const dnn_value *value)
{
    const int64_t *dims = value->shape.dims;
    if (value->shape.rank == 4)
        return (dnn_pipecnn_map){(int)dims[1], (int)dims[2], (int)dims[3]};
    return (dnn_pipecnn_map){(int)dnn_shape_count(&value->shape), 1, 1};
}

static bool is_in_order(const walker *self)
{
    int64_t count = dnn_shape_count(&self->value->shape);
    for (int32_t i = 0; i < count; i++) {
        if (self->order[i] != i)
            return false;
    }
    return true;
}

static bool expect_last_map(const walker *self)
{
    dnn_pipecnn_map map = map_of(self->value);
    const dnn_pipecnn_map *made = &last_layer(self)->output;
    bool is_same = map.channels == made->channels && map.width == made->width && is_in_order(self);
    return is_same || dnn_fail(self->error, "PipeCNN cannot rearrange a map before it");
}

/* Of a QuantizeLinear or DequantizeLinear node with that type of levels. */
static bool read_fraction(const walker *self, const dnn_node *node, dnn_type type, int *fraction)
{
    dnn_channel_scales format;
    bool is_quantize = dnn_node_is(node, "QuantizeLinear");
    bool ok = is_quantize || dnn_node_is(node, "DequantizeLinear");
    if (ok && !dnn_node_channel_scales(node, self->heap, &format, self->error))
        return false;
    ok = ok && (is_quantize ? node->outputs : node->inputs)[0]->type == type && format.count == 1 &&
         format.zero_points[0] == 0 && frexp(format.scales[0], fraction) == 0.5;
    *fraction = ok ? 1 - *fraction : 0;
    return ok || dnn_fail(self->error, "its format is not one of `scheme` pipecnn");
}

static bool read_wide_bias(const walker *self, const dnn_value *bias, dnn_pipecnn_layer *layer)
{
    const double *reals = dnn_data_load(bias->constant, DNN_FLOAT64, self->heap, self->error);
    int channels = layer->convolved.channels;
    layer->wide_bias = dnn_heap_alloc(self->heap, channels, sizeof(int64_t), self->error);
    if (!reals || !layer->wide_bias)
        return false;
    for (int c = 0; c < channels; c++) {
        double level =
            ldexp(reals[(size_t)c % bias->constant->count], layer->frac_w + layer->frac_din);
        if (!(fabs(level) < 0x1p24) || level != rint(level))
            return dnn_fail(self->error, "its bias does not fit 24 bits at frac_w + frac_din");
        layer->wide_bias[c] = (int64_t)level;
    }
    return true;
}

/* A dense layer is a convolution whose kernel covers the last map. */
static bool read_filters(const walker *self, const dnn_node *node, dnn_pipecnn_layer *layer)
{
    const dnn_node *source = node->inputs[1]->producer;
    const dnn_value *bias = dnn_node_input(node, 2);
    if (!source || !node->inputs[1]->constant || (bias && !bias->constant))
        return dnn_fail(self->error, "its weights are not quantized constants");
    if (!read_fraction(self, source, DNN_INT8, &layer->frac_w))
        return false;
    const dnn_data *data = source->inputs[0]->constant;
    int8_t *stored = dnn_data_load(data, DNN_INT8, self->heap, self->error);
    layer->filters =
        layer->is_dense ? dnn_heap_alloc(self->heap, data->count, 1, self->error) : stored;
    layer->bias = dnn_heap_alloc(self->heap, layer->convolved.channels, 1, self->error);
    if (!stored || !layer->filters || !layer->bias)
        return false;
    size_t outputs = (size_t)layer->convolved.channels;
    size_t depth = dnn_pipecnn_depth(layer);
    bool has_rows = dnn_node_int(node, "transB", 0) != 0;
    for (size_t c = 0; layer->is_dense && c < outputs; c++) {
        for (size_t i = 0; i < depth; i++)
            layer->filters[c * depth + (last_layer(self) ? (size_t)self->order[i] : i)] =
                stored[has_rows ? c * depth + i : i * outputs + c];
    }
    return !bias || read_wide_bias(self, bias, layer);
}

static bool shape_dense(const walker *self, const dnn_node *node, dnn_pipecnn_layer *layer)
{
    const dnn_shape *input = &self->value->shape;
    if (input->dims[input->rank - 1] != dnn_shape_count(input) || dnn_node_int(node, "transA", 0) ||
        dnn_node_float(node, "alpha", 1) != 1 || dnn_node_float(node, "beta", 1) != 1)
        return dnn_fail(self->error, "PipeCNN multiplies only one plain row by a matrix");
    layer->input = last_layer(self) ? last_layer(self)->output
                                    : (dnn_pipecnn_map){(int)dnn_shape_count(input), 1, 1};
    layer->convolved = (dnn_pipecnn_map){(int)dnn_shape_count(&node->outputs[0]->shape), 1, 1};
    layer->kernel_height = layer->input.height;
    layer->kernel_width = layer->input.width;
    return dnn_pipecnn_taps(layer) <= MOST_TAPS ||
           dnn_fail(self->error, "PipeCNN cannot flatten a map of more than %d pixels", MOST_TAPS);
}

static bool shape_convolution(const walker *self, const dnn_node *node, dnn_pipecnn_layer *layer)
{
    dnn_window window;
    if (!dnn_node_window(node, &window, self->error))
        return false;
    layer->input = map_of(self->value);
    layer->convolved = map_of(node->outputs[0]);
    layer->kernel_height = window.y.size;
    layer->kernel_width = window.x.size;
    layer->stride = window.x.stride;
    layer->padding = window.x.pad_before;
    layer->groups = (int)dnn_node_int(node, "group", 1);
    if (last_layer(self))
        return expect_last_map(self);
    return layer->groups == 1 || dnn_fail(self->error, "PipeCNN's first layer has one group");
}

static bool add_layer(walker *self, const dnn_node *node)
{
    dnn_pipecnn_network *network = self->network;
    dnn_pipecnn_layer *layer = &network->layers[network->layer_count];
    *layer = (dnn_pipecnn_layer){
        .name = node->name,
        .is_dense = !dnn_node_is(node, "Conv"),
        .stride = 1,
        .groups = 1,
        .frac_din = self->fraction,
    };
    if (!self->is_rounded)
        return dnn_fail(self->error, "its input is not quantized: use `scheme` pipecnn");
    if (!(layer->is_dense ? shape_dense : shape_convolution)(self, node, layer) ||
        !read_filters(self, node, layer))
        return false;
    layer->output = layer->convolved;
    if (network->layer_count++ == 0)
        network->input_order = self->order;
    self->is_rounded = false;
    return reset_order(self, node->outputs[0]);
}

static bool add_pool(walker *self, const dnn_node *node)
{
    dnn_pipecnn_layer *layer = last_layer(self);
    dnn_window window;
    if (!layer || layer->pool_size)
        return dnn_fail(self->error, "PipeCNN pools only once after each convolution");
    if (!expect_last_map(self) || !dnn_node_window(node, &window, self->error))
        return false;
    layer->pool_size = window.x.size;
    layer->result = NULL;
    layer->output = map_of(node->outputs[0]);
    return reset_order(self, node->outputs[0]);
}

/* The first rounding after a layer sets its format, and nothing may then change that. */
static bool add_rounding(walker *self, const dnn_node *node)
{
    dnn_pipecnn_layer *layer = last_layer(self);
    bool is_first = !self->is_rounded;
    self->awaits_byte_bias = is_first && layer && node->outputs[0]->type == DNN_INT16;
    int fraction;
    if (!read_fraction(self, node, self->awaits_byte_bias ? DNN_INT16 : DNN_INT8, &fraction))
        return false;
    if (!is_first && fraction != self->fraction)
        return dnn_fail(self->error, "PipeCNN changes formats only in a convolution");
    self->fraction = fraction;
    self->is_rounded = true;
    if (!is_first || !layer)
        return true;
    layer->frac_dout = fraction;
    layer->frac_bias = layer->frac_w > fraction && layer->frac_w - fraction <= MOST_SHIFT
                           ? layer->frac_w
                           : fraction + 1;
    int shift = dnn_pipecnn_shift(layer);
    return (shift >= 1 && shift <= MOST_SHIFT) ||
           dnn_fail(self->error, "the shift of layer '%s' is %d, and must be from 1 to %d",
                    layer->name, shift, MOST_SHIFT);
}

/* The graph has the bias after its own rounding; these bytes round to that again. */
static bool add_byte_bias(walker *self, int first)
{
    dnn_pipecnn_layer *layer = last_layer(self);
    dnn_byte_bias terms = {self->graph->nodes[first]->inputs[0]};
    if (!dnn_match_byte_bias(self->graph, first, &terms) ||
        terms.step != ldexpf(1, -self->fraction) ||
        terms.bias->constant->count != (size_t)layer->convolved.channels || layer->wide_bias ||
        layer->has_relu || layer->pool_size)
        return dnn_fail(self->error, "its format is not one of `scheme` pipecnn");
    const double *levels =
        dnn_data_load(terms.bias->constant, DNN_FLOAT64, self->heap, self->error);
    int shift = layer->frac_bias - layer->frac_dout;
    for (int c = 0; levels && c < layer->convolved.channels; c++) {
        layer->bias[c] = (int8_t)fmax(INT8_MIN, fmin(ldexp(levels[c], shift), INT8_MAX));
        if ((double)dnn_pipecnn_round(layer->bias[c], shift) != levels[c])
            return dnn_fail(self->error, "its bias does not fit a byte");
    }
    self->awaits_byte_bias = false;
    return levels != NULL;
}

static bool add_node(walker *self, const dnn_node *node)
{
    int fraction;
    if (dnn_text_lists("Conv Gemm MatMul", node->kind))
        return add_layer(self, node);
    if (dnn_node_is(node, "MaxPool"))
        return add_pool(self, node);
    if (dnn_node_is(node, "QuantizeLinear"))
        return add_rounding(self, node);
    if (dnn_node_is(node, "DequantizeLinear"))
        return read_fraction(self, node, self->awaits_byte_bias ? DNN_INT16 : DNN_INT8,
                             &fraction) &&
               ((self->is_rounded && fraction == (self->awaits_byte_bias ? 0 : self->fraction)) ||
                dnn_fail(self->error, "PipeCNN changes formats only in a convolution"));
    if (dnn_node_is(node, "Relu") && !last_layer(self))
        return dnn_fail(self->error, "PipeCNN has no ReLU before its first convolution");
    if (dnn_node_is(node, "Relu")) {
        last_layer(self)->has_relu = true;
        last_layer(self)->result = NULL;
    }
    if (dnn_text_lists("LogSoftmax Softmax", node->kind)) {
        dnn_note(self->error, "the trailing softmax '%s' is left to the host", node->name);
        self->is_past_end = true;
    }
    return !dnn_node_is(node, "Transpose") || transpose(self, node);
}

/* Takes the first tensor that a dump has, and that holds the layer's output. */
static void name_result(const walker *self)
{
    dnn_pipecnn_layer *layer = last_layer(self);
    const dnn_value *value = self->value;
    bool is_final = self->is_rounded && !self->awaits_byte_bias && !self->is_past_end;
    bool is_dumped =
        value->type == DNN_FLOAT32 && !dnn_node_is(dnn_value_sole_reader(value), "QuantizeLinear");
    if (layer && !layer->result && is_final && is_dumped && is_in_order(self))
        layer->result = value->name;
}

static bool walk(walker *self)
{
    const dnn_graph *graph = self->graph;
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        if (node->outputs[0]->constant)
            continue;
        bool ok = node->inputs[0] == self->value ||
                  dnn_fail(self->error, "PipeCNN runs one chain of layers, without branches");
        if (ok && self->awaits_byte_bias && self->value->type == DNN_FLOAT32) {
            ok = add_byte_bias(self, i);
            i += DNN_BYTE_BIAS_NODES - 1;
        } else if (ok) {
            ok = (!node->op->binary || dnn_fail(self->error, "PipeCNN cannot express it")) &&
                 add_node(self, node);
        }
        if (!ok)
            return dnn_node_failed(node, self->error);
        self->value = graph->nodes[i]->outputs[0];
        name_result(self);
    }
    self->network->output_order = is_in_order(self) ? NULL : self->order;
    return (last_layer(self) && self->is_rounded && !self->awaits_byte_bias) ||
           dnn_fail(self->error, "the model does not end in a layer of `scheme` pipecnn");
}

bool dnn_pipecnn_read(const dnn_graph *graph, dnn_heap *heap, dnn_pipecnn_network *network,
                      dnn_error *error)
{
    network->layers = dnn_heap_alloc(heap, graph->node_count, sizeof(dnn_pipecnn_layer), error);
    walker self = {
        .graph = graph,
        .network = network,
        .heap = heap,
        .error = error,
        .value = graph->inputs[0],
    };
    return network->layers && reset_order(&self, self.value) && walk(&self);
}
