#include "base/numbers.h"
#include "decode/decode.h"
#include "io/inputs.h"

static bool print_array(const dnn_item *item, dnn_output *output, dnn_error *error)
{
    FILE *stream = dnn_output_stream(output);
    const dnn_data *data = item->data;
    size_t line_length = item->shape.rank ? (size_t)item->shape.dims[item->shape.rank - 1] : 1;
    int digits = data->type == DNN_FLOAT32 || data->type == DNN_FLOAT16 ? 9 : 17;
    fprintf(stream, "# %s %s\n", dnn_type_name(data->type), dnn_shape_format(&item->shape).text);
    double values[1024];
    for (size_t done = 0; done < data->count; done += DNN_COUNT(values)) {
        size_t count = dnn_min_size(DNN_COUNT(values), data->count - done);
        if (!dnn_data_read(data, done, count, DNN_FLOAT64, values, error))
            return false;
        for (size_t i = 0; i < count; i++)
            fprintf(stream, "%.*g%c", digits, values[i], (done + i + 1) % line_length ? ' ' : '\n');
    }
    return dnn_output_flush(output, error);
}

bool dnn_print_tensors(dnn_inputs *tensors, dnn_output *output, dnn_error *error)
{
    for (;;) {
        dnn_item *item;
        if (!dnn_inputs_next(tensors, &item, error))
            return false;
        if (!item)
            return true;
        bool ok = print_array(item, output, error);
        dnn_item_free(item);
        if (!ok)
            return false;
    }
}
