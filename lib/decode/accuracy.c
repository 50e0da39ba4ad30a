#include "decode/accuracy.h"

#include <inttypes.h>

#include "io/npy.h"

static bool read_truth(dnn_accuracy *self, dnn_source *source, dnn_heap *heap, dnn_error *error)
{
    uint8_t head[DNN_SOURCE_PEEK_BYTES];
    size_t count = sizeof head;
    if (!dnn_source_spool(source, error) || !dnn_source_peek(source, 0, head, &count, error))
        return false;
    if (!dnn_npy_probe(head, count))
        return dnn_fail(error, "not an npy array");
    dnn_npy_header header;
    if (!dnn_npy_read_header(source, 0, &header, error))
        return false;
    if (dnn_type_is_float(header.type))
        return dnn_fail(error, "class numbers must be integers");
    const dnn_data *data = dnn_npy_data(heap, source, &header, error);
    if (!data)
        return false;
    self->truth = dnn_data_load(data, DNN_INT64, heap, error);
    self->truth_count = data->count;
    return self->truth != NULL;
}

bool dnn_accuracy_start(dnn_accuracy *self, const char *path, dnn_heap *heap, dnn_error *error)
{
    *self = (dnn_accuracy){path};
    dnn_source *source = dnn_source_open(path, error);
    if (!source)
        return false;
    bool ok = read_truth(self, source, heap, error);
    dnn_source_close(source);
    return ok || dnn_fail_at(error, "%s", path);
}

bool dnn_accuracy_add(dnn_accuracy *self, const dnn_findings *best, int class_count,
                      dnn_error *error)
{
    size_t sample = self->samples++;
    if (sample >= self->truth_count)
        return true; /* the report refuses that, once it knows both counts */
    int64_t truth = self->truth[sample];
    if (truth < 0 || truth >= class_count)
        return dnn_fail(error, "%s: sample %zu has class %" PRId64 ", but the model's are 0 to %d",
                        self->path, sample, truth, class_count - 1);
    for (size_t i = 0; i < best->count; i++) {
        bool is_true = best->items[i].index == truth;
        self->correct += is_true && i == 0;
        self->correct_in_top += is_true;
    }
    return true;
}

bool dnn_accuracy_report(const dnn_accuracy *self, size_t top, dnn_table *table, dnn_error *error)
{
    if (self->truth_count != self->samples || self->samples == 0)
        return dnn_fail(error, "%s has %zu class numbers, but there are %zu samples", self->path,
                        self->truth_count, self->samples);
    double accuracy = (double)self->correct / (double)self->samples;
    double top_accuracy = (double)self->correct_in_top / (double)self->samples;
    dnn_table_add(table, json_pack("{sIsIsfsIsf}", "samples", (json_int_t)self->samples, "correct",
                                   (json_int_t)self->correct, "accuracy", accuracy, "top",
                                   (json_int_t)top, "top_accuracy", top_accuracy));
    return true;
}
