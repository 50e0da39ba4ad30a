#include "common/model.h"

static bool as_json;

static const cli_option OPTIONS[] = {
    {"json", NULL, cli_parse_flag, &as_json, "report as JSON", 0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-plan",
    "[MODEL]",
    "Report a model's memory plan. With -o, write the model with its plan instead.",
    "  dnn-plan deploy.prototxt --json\n"
    "  dnn-fold yolo.cfg | dnn-plan -o - > planned.onnx\n",
    {OPTIONS, cli_plan_options, cli_model_options},
};

static bool write_model(const dnn_model *model, dnn_error *error)
{
    dnn_output *output = dnn_output_open(cli_output_path(), error);
    return cli_close(output, output && dnn_model_write(model, output, error));
}

int main(int argc, char **argv)
{
    char **operands;
    int count = cli_start(&TOOL, argc, argv, &operands);
    if (count > 1)
        cli_usage_error("takes one model, but '%s' follows it", operands[1]);
    dnn_error *error = cli_error();
    bool writes_model = cli_output_path() != NULL;
    dnn_model *model = cli_open_model(operands, count, NULL, writes_model);
    dnn_plan_figures figures;
    bool ok = model && dnn_model_fold(model, false, error) &&
              dnn_model_plan(model, cli_given_plan(), &figures, error) &&
              (!writes_model || write_model(model, error));
    dnn_output *report = ok ? dnn_output_wrap(writes_model ? stderr : stdout, error) : NULL;
    ok = cli_close(report, report && dnn_plan_report(&figures, as_json, report, error));
    dnn_model_close(model);
    return cli_finish(ok);
}
