/* A program against the headers of release 0.1.0, which must go on building and printing what it
 * did. Its initializers go by position, so that a field which moves is noticed. The argument is
 * the folder of that release's files. */
#include <dnn/dnn.h>
#include <inttypes.h>
#include <stdlib.h>

_Static_assert(DNN_SCHEDULE_SMALLEST == 3 && DNN_TARGET_CORTEX_M55 == 7 &&
                   DNN_WEIGHTS_RESIDENT == 2 && DNN_BACKEND_OPENCL == 2 &&
                   DNN_SCHEME_PIPECNN == 3 && DNN_RESIZE_LETTERBOX == 3 && DNN_LAYOUT_NHWC == 2 &&
                   DNN_ROUND_TWICE == 4 && DNN_UINT64 == 13 && DNN_MAX_RANK == 8,
               "an enumerator has changed");

enum { MOST_ELEMENTS = 3 * 8 * 8 };

static dnn_error error;
static const char *folder;

static void check(bool ok)
{
    if (ok)
        return;
    fprintf(stderr, "%s\n", error.message);
    exit(2);
}

/* Valid until the next call. */
static const char *kept(const char *name)
{
    static char path[FILENAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static dnn_model *open_model(const char *path, const dnn_model_options *options)
{
    dnn_model *model = dnn_model_open(path, options, &error);
    check(model && dnn_model_fold(model, false, &error));
    return model;
}

static dnn_inputs *open_input(const char *path)
{
    dnn_inputs *inputs = dnn_inputs_open(&path, 1, &error);
    check(inputs);
    return inputs;
}

/* NULL is standard output. */
static dnn_output *open_output(const char *path)
{
    dnn_output *output = path ? dnn_output_open(path, &error) : dnn_output_wrap(stdout, &error);
    check(output && dnn_output_stream(output));
    return output;
}

static void commit(bool ok, dnn_output *output)
{
    check(ok && dnn_output_commit(output, &error));
}

static size_t print_port(dnn_port_info port)
{
    size_t count = 1;
    printf("%s type %d shape", port.name, port.type);
    for (int axis = 0; axis < port.shape.rank; axis++) {
        printf(" %" PRId64, port.shape.dims[axis]);
        count *= (size_t)port.shape.dims[axis];
    }
    puts("");
    return count;
}

static void run_in_memory(const char *name)
{
    dnn_model *model = open_model(kept(name), NULL);
    dnn_plan_options plan = {DNN_SCHEDULE_SMALLEST, 0,   true, DNN_TARGET_HOST, false,
                             DNN_WEIGHTS_STREAM,    true};
    dnn_run_options options = {&plan, DNN_BACKEND_CPU, 1, 0, NULL, 0, false, 0, NULL, NULL};
    dnn_runner *runner = dnn_runner_create(model, &options, &error);
    printf("ports %d %d\n", dnn_model_input_count(model), dnn_model_output_count(model));
    print_port(dnn_model_input(model, 0));
    size_t count = print_port(dnn_model_output(model, 0));
    float input[MOST_ELEMENTS];
    float output[MOST_ELEMENTS];
    for (int i = 0; i < MOST_ELEMENTS; i++)
        input[i] = (float)(i % 13 - 6) / 8;
    dnn_plan_figures figures;
    check(runner && count <= MOST_ELEMENTS &&
          dnn_runner_run(runner, &(const void *){input}, &(void *){output}, &error) &&
          dnn_runner_figures(runner, &figures, &error));
    for (size_t i = 0; i < count; i++)
        printf("%g\n", output[i]);
    dnn_run_stats stats = dnn_runner_stats(runner);
    printf("%s %s threads %d passes %" PRIu64 " macs %" PRIu64 "\n", stats.backend,
           stats.weight_mode, stats.threads, stats.passes, figures.macs);
    dnn_output *report = open_output("stats.json");
    commit(dnn_run_report(&stats, report, &error), report);
    dnn_runner_destroy(runner);
    dnn_model_close(model);
}

static void run_to_file(const dnn_model *model, const char *input, const char *path)
{
    dnn_runner *runner = dnn_runner_create(model, NULL, &error);
    dnn_inputs *inputs = open_input(kept(input));
    dnn_output *output = open_output(path);
    commit(runner && dnn_output_expect_binary(output, &error) &&
               dnn_runner_run_inputs(runner, inputs, output, &error),
           output);
    dnn_inputs_close(inputs);
    dnn_runner_destroy(runner);
}

static void classify_photo(void)
{
    static const float mean[] = {100, 110, 120};
    static const float std[] = {50, 60, 70};
    dnn_named_shape shape = {NULL, {4, {1, 3, 8, 8}}};
    dnn_model_options options = {
        NULL, false, false, &shape,          1,   NULL, NULL, 0, 0, NULL, mean,
        std,  true,  false, DNN_RESIZE_CROP, NULL};
    dnn_model *model = open_model(kept("float.onnx"), &options);
    run_to_file(model, "photo.png", "scores.npy");
    dnn_decode_options decoding = {2, NULL, NULL, NULL, NULL, NULL, false, false};
    dnn_inputs *scores = open_input("scores.npy");
    dnn_output *output = open_output(NULL);
    commit(dnn_decode(model, scores, &decoding, output, &error), output);
    dnn_inputs_close(scores);
    dnn_model_close(model);
}

static void quantize(dnn_model *model)
{
    dnn_quantize_options options = {
        DNN_SCHEME_AFFINE, 8, 16, DNN_ROUND_UP, true, 0, NULL, NULL, 1, NULL, NULL};
    dnn_study_options study = {{0}, false, NULL, NULL};
    dnn_profile_report_options report = {NULL, true, options};
    dnn_profile *profile = dnn_profile_create(&error);
    dnn_inputs *inputs = open_input(kept("input.npy"));
    dnn_output *output = open_output("/dev/null");
    dnn_quantize_summary summary;
    check(profile && dnn_profile_add_file(profile, kept("float.profile"), &error) &&
          dnn_profile_study(profile, model, inputs, &study, &error) &&
          dnn_profile_report(profile, model, &report, output, &error) &&
          dnn_profile_plot(profile, model, NULL, output, &error) &&
          dnn_profile_save(profile, output, &error) &&
          dnn_model_quantize(model, profile, NULL, &options, &summary, &error));
    printf("float_bytes %" PRIu64 " tuned %d\n", summary.float_bytes, summary.is_tuned);
    dnn_output_abandon(output);
    dnn_inputs_close(inputs);
    dnn_profile_destroy(profile);
}

static void quantize_and_compare(void)
{
    dnn_model *model = open_model(kept("float.onnx"), NULL);
    run_to_file(model, "input.npy", "floats.npy");
    quantize(model);
    run_to_file(model, "input.npy", "levels.npy");
    for (int i = 0; i < 2; i++) {
        double least = i == 0 ? 15 : 150;
        dnn_diff_options options = {
            NULL, &least, NULL, NULL, NULL, DNN_LAYOUT_DEFAULT, DNN_LAYOUT_DEFAULT, true};
        dnn_output *output = open_output("diff.json");
        bool is_match = true;
        commit(dnn_diff("levels.npy", "floats.npy", &options, output, &is_match, &error), output);
        printf("within %g dB: %d\n", least, is_match);
    }
    dnn_output *output = open_output("quantized.onnx");
    commit(dnn_model_write(model, output, &error), output);
    dnn_model_close(model);
}

static void plan_and_emit(void)
{
    dnn_model *model = open_model(kept("pipecnn.onnx"), NULL);
    dnn_plan_options plan = {DNN_SCHEDULE_WHOLE_LAYERS, 1, false, DNN_TARGET_GENERIC};
    dnn_emit_options options = {"old", NULL, DNN_TARGET_CORTEX_M4, true, NULL};
    dnn_pipecnn_options pipecnn = {8, NULL};
    dnn_plan_figures missed;
    dnn_emit_figures figures;
    dnn_output *output = open_output("/dev/null");
    check(dnn_model_emit(model, &options, "old", &figures, &error) &&
          dnn_emit_report(&figures, true, output, &error) &&
          dnn_model_emit_pipecnn(model, &pipecnn, "fpga", &error) &&
          dnn_model_plan(model, &plan, &missed, &error) &&
          dnn_plan_report(&missed, false, output, &error) &&
          dnn_plan_report_layers(model, true, output, &error) &&
          dnn_plan_plot(model, output, &error) && dnn_operator_report(output, &error));
    printf("macs %" PRIu64 " misses %d\n", figures.plan.macs,
           missed.excess_bytes == missed.arena_bytes + missed.scratch_bytes - 1);
    dnn_output_abandon(output);
    dnn_model_close(model);
}

int main(int argc, char **argv)
{
    if (argc != 2 || !*dnn_version())
        return 2;
    folder = argv[1];
    run_in_memory("float.onnx");
    run_in_memory("shift.onnx");
    classify_photo();
    quantize_and_compare();
    plan_and_emit();
    printf("absent: %d\n", !dnn_model_open("absent.onnx", NULL, &error) && *error.message);
    return 0;
}
