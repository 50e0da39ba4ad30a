#include <string.h>

#include "common/model.h"

static dnn_profile_report_options report;
static cli_list merged;
static const char *save_path;
static int threads;

static const cli_option OPTIONS[] = {
    {"layers", "FIRST:LAST", cli_parse_text, &report.layers, "only these rows, by name or number",
     0},
    {"save", "FILE", cli_parse_text, &save_path, "keep the profile in FILE", 0},
    {"merge", "FILE", cli_parse_list, &merged, "add a saved profile; repeatable", 0},
    {"threads", "N", cli_parse_count, &threads, "default: the CPUs allowed", 0},
    {"json", NULL, cli_parse_flag, &report.as_json, "report as JSON", 0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-profile",
    "[MODEL] [INPUT]...",
    "Report the range of every tensor over the inputs, and the fixed-point format that suits it.",
    "  dnn-profile yolo.cfg photos/ --layers convolutional2:convolutional6\n"
    "  dnn-profile net.onnx --merge day.json --merge night.json --save all.json\n",
    {OPTIONS, cli_format_options, cli_model_options},
};

static bool write_results(const dnn_profile *profile, const dnn_model *model, dnn_error *error)
{
    report.formats = cli_given_formats();
    dnn_output *saved = save_path ? dnn_output_open(save_path, error) : NULL;
    if (save_path && !cli_close(saved, saved && dnn_profile_save(profile, saved, error)))
        return false;
    /* A profile sent down a pipe is not followed by the table. */
    if (save_path && strcmp(save_path, "-") == 0 && !cli_output_path())
        return true;
    dnn_output *output = dnn_output_open(cli_output_path(), error);
    return cli_close(output, output && dnn_profile_report(profile, model, &report, output, error));
}

int main(int argc, char **argv)
{
    char **operands;
    int count = cli_start(&TOOL, argc, argv, &operands);
    dnn_error *error = cli_error();
    for (int i = 0; i < merged.count; i++)
        cli_will_read(merged.items[i]);
    bool has_inputs = count > 1 || merged.count == 0;
    dnn_inputs *inputs = has_inputs ? cli_open_inputs(operands, count) : NULL;
    dnn_model *model = inputs || !has_inputs ? cli_open_model(operands, count, inputs, true) : NULL;
    dnn_profile *profile = model ? dnn_profile_create(error) : NULL;
    bool ok = profile && dnn_model_fold(model, false, error);
    for (int i = 0; ok && i < merged.count; i++)
        ok = dnn_profile_add_file(profile, merged.items[i], error);
    ok = ok && (!inputs || dnn_profile_add_inputs(profile, model, inputs, threads, error)) &&
         write_results(profile, model, error);
    dnn_profile_destroy(profile);
    dnn_model_close(model);
    dnn_inputs_close(inputs);
    return cli_finish(ok);
}
