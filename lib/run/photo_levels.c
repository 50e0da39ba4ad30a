#include "run/photo_levels.h"

#include "graph/operator.h"

enum { CHUNK_ELEMENTS = 1024 };

static bool read_levels(const dnn_data *data, size_t first, size_t count, void *elements,
                        dnn_error *error)
{
    const dnn_photo_levels *self = (const dnn_photo_levels *)data;
    float reals[CHUNK_ELEMENTS];
    for (size_t done = 0; done < count; done += CHUNK_ELEMENTS) {
        size_t part = dnn_min_size(CHUNK_ELEMENTS, count - done);
        if (!dnn_data_read(self->reals, first + done, part, DNN_FLOAT32, reals, error))
            return false;
        for (size_t i = 0; i < part; i++)
            dnn_level_set(data->type, elements, done + i,
                          dnn_quantize_value(reals[i], self->format, data->type, DNN_ROUND_AWAY));
    }
    return true;
}

static bool read_input_format(const dnn_value *input, dnn_quant_params *format, dnn_error *error)
{
    const dnn_node *reader = input->last_reader;
    while (reader && reader->op->select)
        reader = reader->outputs[0]->last_reader;
    if (!dnn_has_role(reader, DNN_ROLE_DEQUANTIZE))
        return dnn_fail_as(error, DNN_ERROR_OPTIONS,
                           "input '%s' takes plain %s pixels, so `mean` and `std` do not apply",
                           input->name, dnn_type_name(input->type));
    float zero_point = 0;
    if (!dnn_node_scalar(reader, 1, &format->scale, error) ||
        !dnn_node_scalar(reader, 2, &zero_point, error))
        return false;
    format->zero_point = (int32_t)zero_point;
    return true;
}

bool dnn_photo_levels_start(dnn_photo_levels *levels, const dnn_value *input,
                            const dnn_preprocess *preprocess, const dnn_data *reals,
                            dnn_error *error)
{
    int32_t lowest = (int32_t)dnn_type_min(input->type);
    *levels = (dnn_photo_levels){
        {input->type, (size_t)dnn_shape_count(&input->shape), false, read_levels},
        reals,
        {1 / (float)(dnn_type_max(input->type) - lowest), lowest},
        true,
    };
    for (int c = 0; c < DNN_COUNT(preprocess->mean); c++)
        levels->fills_type =
            levels->fills_type && preprocess->mean[c] == 0 && preprocess->std[c] == UINT8_MAX;
    return levels->fills_type || read_input_format(input, &levels->format, error);
}
