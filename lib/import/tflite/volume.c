/* Convolutions of NDHWC volumes. */
#include "import/tflite/tflite.h"

enum { RANK = 5, AXES = 3 };

/* Filters are depth, height, width, input, output. The options list depth, width, height. */
dnn_nhwc dnn_tflite_conv_3d(dnn_nhwc_layer *layer)
{
    enum { PADDING = 0, STRIDES = 1, DILATIONS = 5 };
    static const int option_of_axis[AXES] = {0, 2, 1};
    const dnn_tflite *self = (dnn_tflite *)layer;
    dnn_builder *builder = layer->builder;
    dnn_value *input = dnn_nhwc_plain(builder, layer->inputs[0]);
    dnn_value *filters = dnn_nhwc_plain(builder, layer->inputs[1]);
    if (!builder->failed && (input->shape.rank != RANK || filters->shape.rank != RANK))
        dnn_build_fail(builder, "its input and its filters need %d axes", RANK);
    input = dnn_nhwc_permute(builder, dnn_nhwc_part(layer, "planar"), input,
                             (dnn_order){{0, 4, 1, 2, 3}});
    filters = dnn_nhwc_permute(builder, dnn_nhwc_part(layer, "filters"), filters,
                               (dnn_order){{4, 3, 0, 1, 2}});
    dnn_node *node = dnn_build_node(builder, "Conv", layer->name, input);
    dnn_build_input(builder, node, filters);
    if (layer->inputs[2].value)
        dnn_build_input(builder, node, layer->inputs[2].value);
    int64_t strides[AXES], dilations[AXES];
    for (int i = 0; i < AXES; i++) {
        strides[i] = dnn_flat_integer(self->options, STRIDES + option_of_axis[i], DNN_INT32, 0);
        dilations[i] = dnn_flat_integer(self->options, DILATIONS + option_of_axis[i], DNN_INT32, 1);
    }
    dnn_build_ints(builder, node, "strides", strides, AXES);
    dnn_build_ints(builder, node, "dilations", dilations, AXES);
    if (dnn_flat_integer(self->options, PADDING, DNN_UINT8, 0) == 0)
        dnn_build_string(builder, node, "auto_pad", "SAME_UPPER");
    dnn_value *planar = dnn_build_finish(builder, node);
    return (dnn_nhwc){dnn_nhwc_permute(builder, dnn_nhwc_part(layer, "interleaved"), planar,
                                       (dnn_order){{0, 2, 3, 4, 1}}),
                      false};
}
