#include "common/model.h"

static bool as_json;
static const char *plot_path;

static const cli_option OPTIONS[] = {
    {"json", NULL, cli_parse_flag, &as_json, "report as JSON", 0},
    {"plot", "FILE.svg", cli_parse_text, &plot_path, "draw the arena over time", 0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-plan",
    "[MODEL]",
    "Report a model's memory plan. With -o, write the model with its plan instead.",
    "  dnn-plan deploy.prototxt --smallest --plot arena.svg\n"
    "  dnn-plan kws.tflite --target cortex-m4 --budget 8K --json\n"
    "  dnn-fold yolo.cfg | dnn-plan --budget 3MB -o - > planned.onnx\n",
    "FILE",
    "write the planned ONNX model, and not the table",
    {OPTIONS, cli_plan_options, cli_model_options, cli_write_options},
};

static bool write_model(const dnn_model *model, dnn_error *error)
{
    dnn_output *output = dnn_output_open(cli_output_path(), error);
    return cli_close(output, output && dnn_model_write(model, output, error));
}

static bool write_layers(const dnn_model *model, dnn_error *error)
{
    dnn_output *output = dnn_output_open(NULL, error);
    return cli_close(output, output && dnn_plan_report_layers(model, as_json, output, error));
}

static bool write_summary(const dnn_plan_figures *figures, dnn_error *error)
{
    dnn_output *output = dnn_output_wrap(stderr, error);
    return cli_close(output, output && dnn_plan_report(figures, as_json, output, error));
}

/* A model that misses its budget is not written. */
static bool report(const dnn_model *model, const dnn_plan_figures *figures, dnn_error *error)
{
    dnn_output *plot = plot_path ? dnn_output_open(plot_path, error) : NULL;
    bool ok = !plot_path || (plot && dnn_plan_plot(model, plot, error));
    if (cli_output_path())
        ok = ok && write_summary(figures, error) &&
             (figures->excess_bytes > 0 || write_model(model, error));
    else
        ok = ok && write_layers(model, error) && (as_json || write_summary(figures, error));
    return cli_close(plot, ok);
}

int main(int argc, char **argv)
{
    char **operands;
    int count = cli_start(&TOOL, argc, argv, &operands);
    cli_expect_only_model(operands, count);
    cli_will_write_result(".onnx");
    cli_will_write("--plot", plot_path, ".svg");
    const dnn_plan_options *options = cli_given_plan();
    dnn_error *error = cli_error();
    dnn_model *model = cli_open_model(operands, count, NULL, cli_output_path() != NULL);
    dnn_plan_figures figures;
    bool ok = model && dnn_model_fold(model, false, error) &&
              dnn_model_plan(model, options, &figures, error) && report(model, &figures, error);
    dnn_model_close(model);
    return ok && !cli_meets_budget(&figures) ? CLI_CHECK_FAILED : cli_finish(ok);
}
