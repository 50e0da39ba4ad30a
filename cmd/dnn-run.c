#include <inttypes.h>
#include <sys/stat.h>

#include "common/backend.h"
#include "common/model.h"
#include "common/progress.h"

static dnn_run_options options;
static int reset_state, precision;
static bool skips_folding, lists_devices;
static const char *names_path, *stats_path;

static const cli_option OPTIONS[] = {
    {"threads", "N", cli_parse_count, &options.threads,
     "use N threads (default: one per available CPU)", 0},
    {"raw", NULL, cli_parse_flag, &options.raw,
     "write outputs as emitted C does: NHWC integers, no softmax", 0},
    {"dump", "DIR", cli_parse_text, &options.dump, "write every layer's result to DIR", 0},
    {"names", "FILE", cli_parse_text, &names_path,
     "write each sample's path to FILE, for dnn-decode", 0},
    {"repeat", "N", cli_parse_count, &options.repeat,
     "run each sample N times, and say how long a pass takes", 0},
    {"stats", "FILE", cli_parse_text, &stats_path, "write memory and times as JSON", 0},
    {"max-rss", "SIZE", cli_parse_size, &options.max_rss,
     "keep the whole process within SIZE, or exit with 1", 0},
    {"precision", "f32|bf16", cli_parse_choice, &precision,
     "bf16 halves the weights, and loses accuracy (default: f32)", 0},
    {"reset-state", "file|sample|never", cli_parse_choice, &reset_state,
     "when a streaming model forgets its state (default: file)", 0},
    {"no-fold", NULL, cli_parse_flag, &skips_folding,
     "do not merge batch norms and padding into other layers", 0},
    {"list-devices", NULL, cli_parse_flag, &lists_devices, "list the OpenCL devices, and exit", 0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-run",
    "[MODEL] [INPUT]...",
    "Run a model on arrays or images, and write its outputs as npy arrays.",
    "  dnn-run net.onnx cat.png > out.npy\n"
    "  dnn-run net.onnx photos/ | dnn-decode net.onnx --top 1\n"
    "  dnn-run net.onnx input.npy --repeat 20 --stats stats.json -o /dev/null\n"
    "  dnn-run net.onnx cat.png --max-rss 10M -o out.npy\n"
    "  dnn-run net.onnx cat.png --backend opencl -o out.npy\n",
    "FILE",
    "write the npy arrays to FILE",
    {OPTIONS, cli_backend_options, cli_plan_options, cli_model_options},
};

/* Opens `path`, if there is one. */
static bool open_optional(const char *path, dnn_output **output, dnn_error *error)
{
    *output = path ? dnn_output_open(path, error) : NULL;
    return !path || *output;
}

static bool meets_max_rss(const dnn_run_stats *stats, const dnn_plan_figures *figures)
{
    uint64_t bytes = stats->peak_rss_bytes + stats->spooled_bytes;
    if (options.max_rss == 0 || bytes <= options.max_rss)
        return true;
    cli_note("peak RSS%s is %" PRIu64 " bytes, %" PRIu64 " over the limit of %" PRIu64
             " (weight mode: %s); the arena takes %" PRIu64 ", and its peak holds %s",
             stats->spooled_bytes ? ", with the piped model's copy in TMPDIR," : "", bytes,
             bytes - options.max_rss, options.max_rss, stats->weight_mode, stats->arena_bytes,
             figures->peak_layers);
    return false;
}

/* Says so if a large photo took the run past its limit, or makes most of a peak that is past it. */
static bool blames_photo(const dnn_run_stats *stats)
{
    enum { LARGE_PHOTO_BYTES = 1 << 20 };
    uint64_t peak = stats->peak_rss_bytes;
    uint64_t photo = stats->whole_photo_bytes;
    if (options.max_rss == 0 || peak <= options.max_rss || photo < LARGE_PHOTO_BYTES ||
        (photo < peak - options.max_rss && photo < peak / 2))
        return false;
    cli_note("peak RSS is %" PRIu64 " bytes, %" PRIu64 " over the limit of %" PRIu64
             "; %s, must be decoded whole, which takes %" PRIu64
             ": a baseline JPEG or a non-interlaced PNG would be decoded a row at a time",
             peak, peak - options.max_rss, options.max_rss, stats->whole_photo, photo);
    return true;
}

static void note_times(const dnn_run_stats *stats)
{
    cli_note("%.4g ms a pass (the median of %" PRIu64
             ", from %.4g to %.4g), %.4g ms to load; %s, %d %s%s",
             stats->median_latency_ms, stats->passes, stats->min_latency_ms, stats->max_latency_ms,
             stats->load_ms, stats->isa, stats->threads,
             options.backend == DNN_BACKEND_OPENCL ? "compute unit" : "thread",
             stats->threads == 1 ? "" : "s");
}

/* The next tool of a pipeline may be writing to the same terminal. */
static bool may_show_progress(const dnn_output *output)
{
    struct stat status;
    return fstat(fileno(dnn_output_stream(output)), &status) == 0 && !S_ISFIFO(status.st_mode) &&
           !S_ISSOCK(status.st_mode);
}

/* Writes the statistics, if `file` is given, and compares them with the limits. */
static bool report(const dnn_runner *runner, dnn_output *file, bool *fits, dnn_error *error)
{
    dnn_plan_figures figures = {0};
    dnn_run_stats stats = dnn_runner_stats(runner);
    cli_erase_status_line();
    if (options.repeat > 0 && stats.passes > 0)
        note_times(&stats);
    bool has_limits = options.max_rss ||
                      (options.plan && (options.plan->budget || options.plan->memory_count > 0));
    if ((has_limits && !dnn_runner_figures(runner, &figures, error)) ||
        (file && !dnn_run_report(&stats, file, error)))
        return false;
    bool meets_budget = cli_meets_budget(&figures);
    *fits = !blames_photo(&stats) && meets_max_rss(&stats, &figures) && meets_budget;
    return true;
}

static bool run(dnn_model *model, dnn_inputs *inputs, bool *fits, dnn_error *error)
{
    dnn_output *stats_file = NULL;
    dnn_output *output = dnn_output_open(cli_output_path(), error);
    bool ok = output && open_optional(names_path, &options.names, error) &&
              open_optional(stats_path, &stats_file, error) &&
              (skips_folding || dnn_model_fold(model, false, error));
    options.inputs = inputs;
    options.on_progress = ok && may_show_progress(output) ? cli_show_passes : NULL;
    dnn_runner *runner = ok ? dnn_runner_create(model, &options, error) : NULL;
    ok = runner && dnn_runner_run_inputs(runner, inputs, output, error) &&
         report(runner, stats_file, fits, error);
    dnn_runner_destroy(runner);
    ok = cli_close(options.names, ok);
    ok = cli_close(stats_file, ok);
    return cli_close(output, ok);
}

int main(int argc, char **argv)
{
    char **operands;
    int count = cli_start(&TOOL, argc, argv, &operands);
    if (lists_devices) {
        dnn_output *output = dnn_output_open(cli_output_path(), cli_error());
        return cli_finish(cli_close(output, output && dnn_device_report(output, cli_error())));
    }
    cli_will_write_result(".npy");
    cli_will_write("--names", names_path, NULL);
    cli_will_write("--stats", stats_path, NULL);
    cli_choose_backend(&options);
    options.plan = cli_given_plan();
    options.precision = (dnn_precision)precision;
    options.reset_state = (dnn_state_reset_rule)reset_state;
    dnn_inputs *inputs = cli_open_inputs(operands, count);
    dnn_model *model = inputs ? cli_open_model(operands, count, inputs, true) : NULL;
    bool fits = true;
    bool ok = model && run(model, inputs, &fits, cli_error());
    dnn_model_close(model);
    dnn_inputs_close(inputs);
    return ok && !fits ? CLI_CHECK_FAILED : cli_finish(ok);
}
