#include "base/numbers.h"
#include "decode/decode.h"
#include "io/inputs.h"

bool dnn_print_array(const dnn_item *item, dnn_output *output, dnn_error *error)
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
