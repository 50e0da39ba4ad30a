/* How a model takes images, and the names of its classes. They lie in a flatbuffer of their own,
 * by the metadata_schema.fbs of TensorFlow Lite Support, and in a zip file after the model. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "graph/metadata.h"
#include "import/tflite/tflite.h"
#include "import/ultralytics.h"
#include "io/zip.h"

enum { MODEL_METADATA = 6 };
enum { ENTRY_NAME, ENTRY_BUFFER };
enum { BUFFER_DATA, BUFFER_OFFSET };
enum { ROOT_SUBGRAPHS = 3 };
enum { GRAPH_INPUTS = 2, GRAPH_OUTPUTS };
enum { TENSOR_PROCESS_UNITS = 4, TENSOR_FILES = 6 };
enum { UNIT_KIND, UNIT_OPTIONS };
enum { NORMALIZATION = 1 };
enum { NORMALIZATION_MEAN, NORMALIZATION_STD };
enum { FILE_NAME, FILE_KIND = 2 };
enum { AXIS_LABELS = 2, VALUE_LABELS };
enum { MOST_ITEMS = 256, MOST_LABEL_BYTES = 16 << 20 };

/* The root of the metadata; absent if there is none. */
static dnn_flat_table find_root(dnn_flat_table model, dnn_flat_vector buffers)
{
    dnn_flat_vector entries = dnn_flat_tables(model, MODEL_METADATA);
    for (int i = 0; i < entries.count; i++) {
        dnn_flat_table entry = dnn_flat_table_at(entries, i);
        if (!dnn_flat_string_is(entry, ENTRY_NAME, "TFLITE_METADATA"))
            continue;
        dnn_flat_table buffer =
            dnn_flat_table_at(buffers, dnn_flat_integer(entry, ENTRY_BUFFER, DNN_UINT32, 0));
        uint64_t start = (uint64_t)dnn_flat_integer(buffer, BUFFER_OFFSET, DNN_INT64, 0);
        dnn_flat_vector bytes = dnn_flat_numbers(buffer, BUFFER_DATA, DNN_UINT8);
        if (start > 1 || bytes.count > 0)
            return dnn_flat_root_at(model.file, start > 1 ? start : bytes.position);
    }
    return (dnn_flat_table){.file = model.file};
}

/* One number stands for three. */
static void read_channels(dnn_flat_table options, int field, float channels[3])
{
    dnn_flat_vector numbers = dnn_flat_numbers(options, field, DNN_FLOAT32);
    if (numbers.count != 1 && numbers.count != 3)
        dnn_build_fail(options.file->builder, "it normalizes %d channels", numbers.count);
    for (int c = 0; c < 3; c++) {
        channels[c] = dnn_flat_float_at(numbers, numbers.count == 1 ? 0 : c);
        if (field == NORMALIZATION_STD ? !isnormal(channels[c]) : !isfinite(channels[c]))
            dnn_build_fail(options.file->builder, "it normalizes by %g", channels[c]);
    }
}

/* Returns whether the tensor is normalized. */
static bool read_normalization(dnn_flat_table tensor, dnn_preprocess *preprocess)
{
    dnn_flat_vector units = dnn_flat_tables(tensor, TENSOR_PROCESS_UNITS);
    for (int i = 0; i < units.count; i++) {
        dnn_flat_table unit = dnn_flat_table_at(units, i);
        if (dnn_flat_integer(unit, UNIT_KIND, DNN_UINT8, 0) != NORMALIZATION)
            continue;
        dnn_flat_table options = dnn_flat_child(unit, UNIT_OPTIONS);
        read_channels(options, NORMALIZATION_MEAN, preprocess->mean);
        read_channels(options, NORMALIZATION_STD, preprocess->std);
        return !tensor.file->builder->failed;
    }
    return false;
}

/* Integers without a scale are the pixels themselves. */
static bool takes_normalized_images(dnn_tflite *self, const dnn_tflite_tensor *input)
{
    dnn_shape shape = dnn_tflite_shape(self, input);
    dnn_image_shape image;
    return dnn_image_shape_of(&shape, &image) &&
           (input->type == DNN_FLOAT32 || input->format.scale != 0);
}

/* Bytes that were meant to be the pixels themselves come out a step off where the file's figures
 * are rounded, as with a std of 127.5 and a scale of 1/128. */
static void keep_pixels(const dnn_tflite_tensor *input, dnn_preprocess *preprocess)
{
    dnn_tflite_scale format = input->format;
    if (format.scale == 0 || dnn_type_size(input->type) != 1 || !isnormal(1 / format.scale))
        return;
    float mean = (float)(format.zero_point - dnn_type_min(input->type));
    for (int c = 0; c < 3; c++) {
        for (int pixel = 0; pixel <= UINT8_MAX; pixel += UINT8_MAX) {
            float real = ((float)pixel - preprocess->mean[c]) / preprocess->std[c];
            if (fabsf(roundf(real / format.scale) + mean - (float)pixel) > 1)
                return;
        }
    }
    for (int c = 0; c < 3; c++) {
        preprocess->mean[c] = mean;
        preprocess->std[c] = 1 / format.scale;
    }
}

/* The first image input's normalization serves for all. */
static bool find_normalization(dnn_tflite *self, dnn_flat_table graph, dnn_flat_table description,
                               dnn_preprocess *preprocess)
{
    int count;
    dnn_tflite_tensor **inputs = dnn_tflite_subgraph_inputs(self, graph, &count);
    dnn_flat_vector tensors = dnn_flat_tables(description, GRAPH_INPUTS);
    for (int i = 0; inputs && i < count && i < tensors.count; i++) {
        if (!takes_normalized_images(self, inputs[i]))
            continue;
        if (!read_normalization(dnn_flat_table_at(tensors, i), preprocess))
            return false;
        keep_pixels(inputs[i], preprocess);
        return true;
    }
    return false;
}

/* Ultralytics' file of "labels" is a dictionary of all its settings. */
static const char *labels_in(dnn_import *import, char *text, dnn_builder *builder)
{
    dnn_heap *heap = &builder->graph->heap;
    if (*text == '{' && strstr(text, "'names':")) {
        dnn_build_check(builder, dnn_ultralytics_read_dictionary(import, text, builder->error));
        return import->labels;
    }
    char *lines = dnn_heap_alloc(heap, strlen(text) + 2, 1, builder->error);
    char *end = lines;
    /* A blank line keeps its class's place, unless no name follows. */
    for (char *line; end && (line = dnn_text_next(&text, '\n'));)
        end = stpcpy(stpcpy(end, line), "\n");
    while (end > lines && (end - 1 == lines || end[-2] == '\n'))
        *--end = '\0';
    return dnn_build_check(builder, lines != NULL) && end > lines ? lines : NULL;
}

static const char *read_labels(dnn_tflite *self, dnn_flat_table file)
{
    dnn_builder *builder = file.file->builder;
    const char *name = dnn_flat_string(file, FILE_NAME);
    char *text = builder->failed ? NULL
                                 : dnn_zip_read(self->import->source, name, MOST_LABEL_BYTES,
                                                &self->import->work, builder->error);
    if (!dnn_build_check(builder, text != NULL) || !text)
        return NULL;
    return labels_in(self->import, text, builder);
}

/* A model has one list of labels, so those of an axis count only if no other output could be meant.
 * Where a file comes in several languages, the first is the default. */
static const char *find_labels(dnn_tflite *self, dnn_flat_table description)
{
    dnn_flat_vector tensors = dnn_flat_tables(description, GRAPH_OUTPUTS);
    dnn_flat_table chosen = {0};
    int labelled = 0;
    for (int i = 0; i < tensors.count && i < MOST_ITEMS; i++) {
        dnn_flat_vector files = dnn_flat_tables(dnn_flat_table_at(tensors, i), TENSOR_FILES);
        for (int j = 0; j < files.count && j < MOST_ITEMS; j++) {
            dnn_flat_table file = dnn_flat_table_at(files, j);
            int64_t kind = dnn_flat_integer(file, FILE_KIND, DNN_INT8, 0);
            if (kind == VALUE_LABELS)
                return read_labels(self, file);
            if (kind != AXIS_LABELS)
                continue;
            chosen = labelled++ == 0 ? file : chosen;
            break;
        }
    }
    return labelled > 0 && labelled == tensors.count ? read_labels(self, chosen) : NULL;
}

/* Later versions of Ultralytics append only this file. Most models have no zip file at all. */
static void read_bare_settings(dnn_import *import, dnn_builder *builder)
{
    dnn_error absent = {0};
    const char *text =
        dnn_zip_read(import->source, "metadata.json", MOST_LABEL_BYTES, &import->work, &absent);
    if (text)
        dnn_build_check(builder, dnn_ultralytics_read_dictionary(import, text, builder->error));
    else if (absent.code == DNN_ERROR_OUT_OF_MEMORY)
        dnn_build_check(builder, dnn_fail_like(builder->error, &absent));
}

void dnn_tflite_read_metadata(dnn_tflite *self, dnn_flat_table model, dnn_flat_table graph)
{
    dnn_builder *builder = self->layer.builder;
    if (builder->failed)
        return;
    /* A model runs without its metadata, so a fault in there is only noted. */
    dnn_error fault = {0};
    dnn_builder lenient = {.graph = builder->graph, .error = &fault};
    model.file->builder = &lenient;
    dnn_flat_vector graphs = dnn_flat_tables(find_root(model, self->buffers), ROOT_SUBGRAPHS);
    dnn_preprocess preprocess = {.resize = DNN_RESIZE_STRETCH};
    bool is_normalized = false;
    if (graphs.count > 0) {
        dnn_flat_table description = dnn_flat_table_at(graphs, 0);
        is_normalized = find_normalization(self, graph, description, &preprocess);
        self->import->labels = find_labels(self, description);
    } else {
        read_bare_settings(self->import, &lenient);
    }
    model.file->builder = builder;
    if (fault.code == DNN_ERROR_OUT_OF_MEMORY)
        dnn_build_check(builder, dnn_fail_like(builder->error, &fault));
    else if (lenient.failed)
        dnn_note(builder->error, "skipped %s the model's metadata: %s",
                 is_normalized ? "the labels in" : "all of", fault.message);
    if (is_normalized && !builder->failed)
        dnn_build_check(builder,
                        dnn_metadata_set_preprocess(builder->graph, &preprocess, builder->error));
}
