/* Model files, carried on through folding, lowering and planning, and if small, to their use. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "fuzz.h"
#include "tensor/shape.h"
#include "tensor/type.h"

/* A few bytes may rightly describe gigabytes of weights, which only take time to write or run. */
enum { MOST_BYTES = 1 << 16, MOST_MACS = 1 << 18, MOST_PORTS = 4 };

static const dnn_plan_options *const PLANS[] = {
    &(const dnn_plan_options){0},
    &(const dnn_plan_options){.schedule = DNN_SCHEDULE_WHOLE_LAYERS,
                              .weight_mode = DNN_WEIGHTS_RESIDENT},
    &(const dnn_plan_options){.stream_rows = true},
    &(const dnn_plan_options){.memories = {{"fast", 600}, {"slow", 1 << 30}}, .memory_count = 2},
    &(const dnn_plan_options){.target = DNN_TARGET_DEVICE, .separate_buffers = true},
    &(const dnn_plan_options){.target = DNN_TARGET_CORTEX_M4,
                              .schedule = DNN_SCHEDULE_WHOLE_LAYERS},
};

/* Each input is a ramp of bytes, and each array is as large as its port and no larger. */
static bool run_once(const dnn_model *model, dnn_runner *runner, dnn_error *error)
{
    int input_count = dnn_model_input_count(model);
    int count = input_count + dnn_model_output_count(model);
    void *arrays[MOST_PORTS] = {0};
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        dnn_port_info port =
            i < input_count ? dnn_model_input(model, i) : dnn_model_output(model, i - input_count);
        size_t size = (size_t)dnn_shape_count(&port.shape) * dnn_type_size(port.type);
        uint8_t *bytes = arrays[i] = dnn_alloc(size, 1, error);
        for (size_t at = 0; bytes && at < size; at++)
            bytes[at] = (uint8_t)(at * 37);
        ok = bytes != NULL;
    }
    ok = ok && dnn_runner_run(runner, (const void *const *)arrays, arrays + input_count, error);
    for (int i = 0; i < count; i++)
        free(arrays[i]);
    return ok;
}

static bool run(const dnn_model *model, size_t choice, dnn_error *error)
{
    if (dnn_model_input_count(model) + dnn_model_output_count(model) > MOST_PORTS)
        return true;
    dnn_plan_options plan = {
        .schedule = choice & 1 ? DNN_SCHEDULE_SMALLEST : DNN_SCHEDULE_DEFAULT,
        .weight_mode = choice & 2 ? DNN_WEIGHTS_STREAM : DNN_WEIGHTS_RESIDENT,
        .budget = choice & 4 ? 1000 : 0,
    };
    dnn_run_options options = {
        .plan = &plan,
        .backend = choice % 3 ? DNN_BACKEND_CPU : DNN_BACKEND_REFERENCE,
        .threads = 1,
    };
    dnn_runner *runner = dnn_runner_create(model, &options, error);
    bool ok = runner && run_once(model, runner, error);
    dnn_runner_destroy(runner);
    return ok;
}

static bool use(const dnn_model *model, const dnn_plan_options *plan, size_t choice,
                dnn_output *sink, dnn_error *error)
{
    dnn_emit_figures figures;
    if (!dnn_model_write(model, sink, error))
        return false;
    bool is_emitted = plan->target == DNN_TARGET_CORTEX_M4;
    if (is_emitted && !dnn_model_emit(model, NULL, "emitted", &figures, error))
        return false;
    return run(model, choice, error);
}

/* The input's size makes the choices, so that every input stays a plain model file. */
static bool carry_on(fuzz_bytes file, const dnn_model_options *options, dnn_output *sink,
                     dnn_error *error)
{
    const char *path = fuzz_save("model", file);
    if (file.size % 4 == 0)
        dnn_model_report(path, options, file.size % 8, sink, &(dnn_error){0}, &(dnn_error){0});
    dnn_model *model = dnn_model_open(path, options, error);
    const dnn_plan_options *plan = PLANS[file.size % DNN_COUNT(PLANS)];
    dnn_plan_figures figures;
    bool ok =
        model && dnn_model_fold(model, true, error) && dnn_model_plan(model, plan, &figures, error);
    if (ok && figures.weight_bytes + figures.unshared_bytes <= MOST_BYTES &&
        figures.macs <= MOST_MACS)
        ok = use(model, plan, file.size, sink, error);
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
