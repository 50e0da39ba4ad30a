/* Model files, carried on through folding, lowering, planning and writing. */
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "fuzz.h"

/* A few bytes may rightly describe gigabytes of weights, which only take time to write. */
enum { MOST_WRITTEN_BYTES = 1 << 16 };

static const dnn_plan_options *const PLANS[] = {
    &(const dnn_plan_options){0},
    &(const dnn_plan_options){.schedule = DNN_SCHEDULE_WHOLE_LAYERS,
                              .weight_mode = DNN_WEIGHTS_RESIDENT},
    &(const dnn_plan_options){.stream_rows = true},
    &(const dnn_plan_options){.target = DNN_TARGET_DEVICE, .separate_buffers = true},
    &(const dnn_plan_options){.target = DNN_TARGET_CORTEX_M4,
                              .schedule = DNN_SCHEDULE_WHOLE_LAYERS},
};

/* The input's size picks the kind of plan, so that every input stays a plain model file. */
static bool carry_on(fuzz_bytes file, const dnn_model_options *options, dnn_output *sink,
                     dnn_error *error)
{
    dnn_model *model = dnn_model_open(fuzz_save("model", file), options, error);
    dnn_plan_figures figures;
    bool ok = model && dnn_model_fold(model, true, error) &&
              dnn_model_plan(model, PLANS[file.size % DNN_COUNT(PLANS)], &figures, error) &&
              (figures.weight_bytes + figures.unshared_bytes > MOST_WRITTEN_BYTES ||
               dnn_model_write(model, sink, error));
    dnn_model_close(model);
    return ok;
}

bool fuzz_one_file(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    return carry_on(input, NULL, sink, error);
}

bool fuzz_torch(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    dnn_named_shape shape = {NULL, {4, {2, 4, 7, 10}}};
    return carry_on(input, &(dnn_model_options){.shapes = &shape, .shape_count = 1}, sink, error);
}

static fuzz_bytes take_part(fuzz_bytes *rest)
{
    static const char SEPARATOR[] = "\n%%\n";
    const uint8_t *end = memmem(rest->data, rest->size, SEPARATOR, strlen(SEPARATOR));
    fuzz_bytes part = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    size_t taken = part.size + (end ? strlen(SEPARATOR) : 0);
    *rest = (fuzz_bytes){rest->data + taken, rest->size - taken};
    return part;
}

/* Lines of "%%" part the topology, any weights and any Darknet tree. */
bool fuzz_two_files(fuzz_bytes input, dnn_output *sink, dnn_error *error)
{
    fuzz_bytes topology = take_part(&input);
    fuzz_bytes weights = take_part(&input);
    dnn_model_options options = {.random_weights = weights.size == 0};
    if (weights.size > 0)
        options.weights = fuzz_save("weights", weights);
    if (input.size > 0)
        fuzz_save("net.tree", input);
    bool ok = carry_on(topology, &options, sink, error);
    unlink("net.tree");
    return ok;
}
