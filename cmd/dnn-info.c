#include "common/advice.h"
#include "common/model.h"

static bool as_json;

static const cli_option OPTIONS[] = {
    {"json", NULL, cli_parse_flag, &as_json, "report as JSON", 0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-info",
    "[MODEL]",
    "Show a model's inputs, outputs, operators and size, and whether it can run.",
    "  dnn-info kws.tflite\n"
    "  dnn-info yolo.onnx --shape 1x3x320x320 --json\n",
    "FILE",
    "write the report to FILE",
    {OPTIONS, cli_model_options},
};

int main(int argc, char **argv)
{
    char **operands;
    int count = cli_start(&TOOL, argc, argv, &operands);
    cli_expect_only_model(operands, count);
    cli_will_write("-o", cli_output_path(), as_json ? ".json" : ".txt");
    const char *path = count > 0 ? operands[0] : "-";
    dnn_model_options options = cli_given_model(path, false);
    dnn_error *error = cli_error();
    dnn_error refusal = {0};
    dnn_output *output = dnn_output_open(cli_output_path(), error);
    bool ok = output && dnn_model_report(path, &options, as_json, output, &refusal, error);
    if (output && !ok)
        cli_explain_misplaced_data(path, error);
    ok = cli_close(output, ok);
    if (ok && *refusal.message)
        cli_note("%s%s", refusal.message, cli_advice(refusal.code));
    return cli_finish(ok);
}
