#include "fold/stencil.h"

/* Two groups halve the work, unless the halves need more padding on the device. */
enum { LEAST_HALF = 16 };

/* Nearly all weights are zero, so they are worked out when they are read. */
typedef struct stencil_weights {
    dnn_data data;
    dnn_stencil_layer layer;
    size_t inputs; /* of a filter */
    size_t size;   /* of its kernel, along each axis */
} stencil_weights;

dnn_stencil dnn_stencil_of_part(int part)
{
    dnn_stencil stencil = {0};
    stencil.taps[part][1][1] = 1;
    return stencil;
}

void dnn_stencil_add(dnn_stencil *sum, const dnn_stencil *term, float factor, int down, int right)
{
    for (int part = 0; part < DNN_MAX_PARTS; part++) {
        for (int tap = 0; tap < 9; tap++) {
            float weight = term->taps[part][tap / 3][tap % 3];
            if (weight != 0)
                sum->taps[part][tap / 3 + down][tap % 3 + right] += factor * weight;
        }
    }
}

static float weight_at(const stencil_weights *self, size_t index)
{
    const dnn_stencil_layer *layer = &self->layer;
    size_t size = self->size;
    size_t input = index / (size * size) % self->inputs;
    size_t output = index / (size * size) / self->inputs;
    size_t channel = output / layer->output_parts;
    size_t part = input % layer->input_parts;
    if (input / layer->input_parts != channel % (self->inputs / layer->input_parts))
        return 0;
    size_t margin = (3 - size) / 2;
    const dnn_stencil *stencil = &layer->outputs[output % layer->output_parts];
    float weight = stencil->taps[part][index / size % size + margin][index % size + margin];
    if (layer->input_factors && (input + 1) % layer->input_parts == 0)
        weight *= layer->input_factors[channel];
    if (layer->output_factors && (output + 1) % layer->output_parts == 0)
        weight *= layer->output_factors[channel];
    return weight;
}

static bool read_weights(const dnn_data *data, size_t first, size_t count, void *elements,
                         dnn_error *error)
{
    (void)error;
    for (size_t i = 0; i < count; i++)
        ((float *)elements)[i] = weight_at((const stencil_weights *)data, first + i);
    return true;
}

static bool reads_neighbours(const dnn_stencil_layer *layer)
{
    for (int output = 0; output < layer->output_parts; output++) {
        for (int tap = 0; tap < 9 * layer->input_parts; tap++) {
            if (tap % 9 != 4 && layer->outputs[output].taps[tap / 9][tap / 3 % 3][tap % 3] != 0)
                return true;
        }
    }
    return false;
}

dnn_value *dnn_build_stencil(dnn_builder *builder, const char *name, dnn_value *input,
                             const dnn_stencil_layer *layer, dnn_value *result)
{
    stencil_weights *weights = dnn_build_alloc(builder, 1, sizeof *weights);
    if (!weights)
        return NULL;
    bool is_image = input->shape.rank == 4;
    int size = reads_neighbours(layer) ? 3 : 1;
    bool may_split = size > 1 && input->producer && layer->channels % (2 * LEAST_HALF) == 0;
    int groups = may_split ? 2 : 1;
    int64_t outputs = (int64_t)layer->channels * layer->output_parts;
    int64_t inputs = (int64_t)layer->channels / groups * layer->input_parts;
    dnn_shape shape = {.rank = input->shape.rank, .dims = {outputs, inputs}};
    for (int axis = 2; axis < shape.rank; axis++)
        shape.dims[axis] = size;
    *weights = (stencil_weights){
        .data = {.type = DNN_FLOAT32,
                 .count = (size_t)dnn_shape_count(&shape),
                 .read = read_weights},
        .layer = *layer,
        .inputs = (size_t)inputs,
        .size = (size_t)size,
    };

    dnn_node *node = dnn_build_node(builder, is_image ? "Conv" : "Gemm", name, input);
    const char *weights_name = dnn_build_name(builder, name, "weights");
    dnn_build_input(builder, node,
                    dnn_build_constant(builder, weights_name, shape, &weights->data));
    if (is_image) {
        dnn_window_axis axis = {.size = size,
                                .stride = 1,
                                .dilation = 1,
                                .pad_before = size / 2,
                                .pad_after = size / 2};
        dnn_build_window(builder, node, &(dnn_window){.y = axis, .x = axis});
        dnn_build_int(builder, node, "group", groups);
    } else {
        dnn_build_int(builder, node, "transB", 1);
    }
    if (result)
        dnn_build_output(builder, node, result);
    return dnn_build_finish(builder, node);
}
