/* Models and samples from memory give what their files give. */
#include <math.h>
#include <string.h>

#include "dnn/dnn.h"
#include "unit.h"

#define KEPT TESTDATA "/releases/0.1.0"

/* Of input.npy. */
enum { HEADER_BYTES = 128, SAMPLE_FLOATS = 3 * 8 * 8 };

typedef struct buffer {
    char *bytes;
    size_t size;
} buffer;

static buffer read_file(const char *path)
{
    enum { MOST_BYTES = 1 << 20 };
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    buffer contents = {malloc(MOST_BYTES)};
    contents.size = fread(contents.bytes, 1, MOST_BYTES, file);
    fclose(file);
    return contents;
}

/* Closes both handles. */
static buffer quantize(dnn_model *model, dnn_inputs *inputs, dnn_error *error)
{
    buffer written = {0};
    require(model && inputs, error);
    FILE *stream = open_memstream(&written.bytes, &written.size);
    dnn_output *output = dnn_output_wrap(stream, error);
    require(output && dnn_model_quantize(model, NULL, inputs, NULL, NULL, error) &&
                dnn_model_write(model, output, error) && dnn_output_commit(output, error),
            error);
    fclose(stream);
    dnn_inputs_close(inputs);
    dnn_model_close(model);
    return written;
}

static void memory_gives_the_same_model_as_files(void **state)
{
    (void)state;
    dnn_error error = {0};
    const char *path = KEPT "/input.npy";
    buffer expected = quantize(dnn_model_open(KEPT "/float.onnx", NULL, &error),
                               dnn_inputs_open(&path, 1, &error), &error);
    buffer model = read_file(KEPT "/float.onnx");
    buffer samples = read_file(path);
    const char *first = samples.bytes + HEADER_BYTES;
    const dnn_memory_array arrays[] = {
        {DNN_FLOAT32, {4, {1, 3, 8, 8}}, first},
        {DNN_FLOAT32, {3, {3, 8, 8}}, first + SAMPLE_FLOATS * sizeof(float)},
    };
    buffer ours = quantize(dnn_model_open_memory(model.bytes, model.size, NULL, &error),
                           dnn_inputs_open_memory(arrays, DNN_COUNT(arrays), &error), &error);
    assert_int_equal(ours.size, expected.size);
    assert_memory_equal(ours.bytes, expected.bytes, ours.size);
    free(ours.bytes);
    free(samples.bytes);
    free(model.bytes);
    free(expected.bytes);
}

static void bad_memory_is_refused_with_its_place(void **state)
{
    (void)state;
    dnn_error error = {0};
    buffer bytes = read_file(KEPT "/float.onnx");
    assert_null(dnn_model_open_memory(NULL, 0, NULL, &error));
    assert_string_equal(error.message, "the model in memory: is empty");
    assert_null(dnn_model_open_memory(bytes.bytes, bytes.size / 2, NULL, &error));

    float values[SAMPLE_FLOATS] = {1, NAN};
    dnn_memory_array array = {DNN_FLOAT32, {3, {3, -1, 8}}, values};
    assert_null(dnn_inputs_open_memory(&array, 1, &error));
    assert_string_equal(error.message, "array 0: a dimension is negative");

    array.shape.dims[1] = 8;
    dnn_inputs *inputs = dnn_inputs_open_memory(&array, 1, &error);
    dnn_model *model = dnn_model_open_memory(bytes.bytes, bytes.size, NULL, &error);
    require(inputs && model, &error);
    assert_false(dnn_model_quantize(model, NULL, inputs, NULL, NULL, &error));
    assert_non_null(strstr(error.message, "array 0: sample 0 is NaN"));
    dnn_model_close(model);
    dnn_inputs_close(inputs);
    free(bytes.bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_gives_the_same_model_as_files),
        cmocka_unit_test(bad_memory_is_refused_with_its_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
