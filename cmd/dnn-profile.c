#include "common/backend.h"
#include "common/model.h"
#include "common/progress.h"

static dnn_profile_report_options report;
static dnn_study_options study;
static cli_list merged;
static int order = -1;
static const char *save_path, *plot_path, *against_path;

static const cli_option OPTIONS[] = {
    {"layers", "FIRST:LAST", cli_parse_text, &report.layers,
     "show only these rows, given by name or number", 0},
    {"time", NULL, cli_parse_flag, &study.times_layers, "add each layer's time, MACs and memory",
     0},
    {"sort", "ms|macs|weight_bytes|live_bytes", cli_parse_choice, &order,
     "like --time, with the costliest layers first", 0},
    {"against", "FLOAT_MODEL", cli_parse_text, &against_path,
     "add each layer's error (SQNR) against the float model", 0},
    {"plot", "FILE.svg", cli_parse_text, &plot_path, "draw the ranges against the formats", 0},
    {"save", "FILE", cli_parse_text, &save_path, "save the profile, for --merge or dnn-quantize",
     0},
    {"merge", "FILE", cli_parse_list, &merged, "add a saved profile; repeatable", 0},
    {"threads", "N", cli_parse_count, &study.run.threads,
     "use N threads (default: one per available CPU)", 0},
    {"json", NULL, cli_parse_flag, &report.as_json, "report as JSON", 0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-profile",
    "[MODEL] [INPUT]...",
    "Run a model on some inputs, and show each layer's range, time or quantization error.",
    "  dnn-profile yolo.cfg photos/ --layers convolutional2:convolutional6\n"
    "  dnn-profile net8.onnx photos/ --against net.onnx\n"
    "  dnn-profile net.onnx --merge day.json --merge night.json --save all.json\n",
    "FILE",
    "write the report to FILE",
    {OPTIONS, cli_backend_options, cli_format_options, cli_model_options},
};

static bool add_inputs(dnn_profile *profile, const dnn_model *model, dnn_inputs *inputs,
                       dnn_error *error)
{
    char *operand = (char *)against_path;
    dnn_model *against = against_path ? cli_open_model(&operand, 1, inputs, true) : NULL;
    study.against = against;
    study.layers = report.layers;
    study.run.on_progress = cli_show_passes;
    bool ok = (!against_path || (against && dnn_model_fold(against, false, error))) &&
              dnn_profile_study(profile, model, inputs, &study, error);
    cli_erase_status_line();
    dnn_model_close(against);
    return ok;
}

static bool close_if_open(dnn_output *output, bool ok)
{
    return output ? cli_close(output, ok) : ok;
}

/* The files come first, so that a reader who has seen enough of the table does not lose them. */
static bool write_results(const dnn_profile *profile, const dnn_model *model, dnn_output *saved,
                          dnn_output *plot, dnn_output *table, bool ok)
{
    dnn_error *error = cli_error();
    report.formats = cli_given_formats();
    ok = ok && (!plot || dnn_profile_plot(profile, model, &report, plot, error)) &&
         (!saved || dnn_profile_save(profile, saved, error));
    ok = close_if_open(saved, close_if_open(plot, ok));
    return close_if_open(
        table, ok && (!table || dnn_profile_report(profile, model, &report, table, error)));
}

static bool profile_model(const dnn_model *model, dnn_inputs *inputs, dnn_error *error)
{
    /* A profile or a plot sent down a pipe is not followed by the table. */
    bool has_table = cli_output_path() ||
                     !(cli_is_standard_output(save_path) || cli_is_standard_output(plot_path));
    dnn_output *saved = NULL, *plot = NULL, *table = NULL;
    dnn_profile *profile = dnn_profile_create(error);
    bool ok = profile && (!save_path || (saved = dnn_output_open(save_path, error))) &&
              (!plot_path || (plot = dnn_output_open(plot_path, error))) &&
              (!has_table || (table = dnn_output_open(cli_output_path(), error)));
    for (int i = 0; ok && i < merged.count; i++)
        ok = dnn_profile_add_file(profile, merged.items[i], error);
    ok = ok && (!inputs || add_inputs(profile, model, inputs, error));
    ok = write_results(profile, model, saved, plot, table, ok);
    dnn_profile_destroy(profile);
    return ok;
}

int main(int argc, char **argv)
{
    char **operands;
    int count = cli_start(&TOOL, argc, argv, &operands);
    dnn_error *error = cli_error();
    cli_choose_backend(&study.run);
    report.order = (dnn_layer_order)(DNN_LAYERS_BY_MS + order);
    study.times_layers |= order >= 0;
    for (int i = 0; i < merged.count; i++)
        cli_will_read(merged.items[i]);
    bool has_inputs = count > 1 || merged.count == 0;
    if (!has_inputs && (against_path || study.times_layers))
        cli_usage_error(
            "--against and --time need inputs to run the model on: give photos or arrays after it");
    cli_will_write("-o", cli_output_path(), NULL);
    cli_will_write("--save", save_path, NULL);
    cli_will_write("--plot", plot_path, ".svg");
    dnn_inputs *inputs = has_inputs ? cli_open_inputs(operands, count) : NULL;
    dnn_model *model = inputs || !has_inputs ? cli_open_model(operands, count, inputs, true) : NULL;
    bool ok = model && dnn_model_fold(model, false, error) && profile_model(model, inputs, error);
    dnn_model_close(model);
    dnn_inputs_close(inputs);
    return cli_finish(ok);
}
