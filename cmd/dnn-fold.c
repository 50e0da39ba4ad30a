#include "common/model.h"

static bool is_verbose, lists_operators;
static int target = -1;

static const cli_option OPTIONS[] = {
    {"verbose", NULL, cli_parse_flag, &is_verbose, "say what was folded, and what was not and why",
     'v'},
    {"for", "pipecnn", cli_parse_choice, &target,
     "rewrite the model into layers that this FPGA design has", 0},
    {"list-operators", NULL, cli_parse_flag, &lists_operators,
     "list the supported operators of each format", 0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-fold",
    "[MODEL]",
    "Convert a model to ONNX, and merge its batch norms and padding into other layers.",
    "  dnn-fold yolo.cfg -o yolo.onnx\n"
    "  dnn-fold deploy.prototxt -w net.caffemodel --bgr --mean 123,117,104 > net.onnx\n",
    "FILE",
    "write the ONNX model to FILE",
    {OPTIONS, cli_model_options, cli_write_options},
};

int main(int argc, char **argv)
{
    char **operands;
    int count = cli_start(&TOOL, argc, argv, &operands);
    cli_expect_only_model(operands, count);
    dnn_error *error = cli_error();
    if (lists_operators) {
        dnn_output *listing = dnn_output_open(cli_output_path(), error);
        return cli_finish(cli_close(listing, listing && dnn_operator_report(listing, error)));
    }
    cli_will_write_result(".onnx");
    dnn_model *model = cli_open_model(operands, count, NULL, true);
    dnn_output *output = model ? dnn_output_open(cli_output_path(), error) : NULL;
    bool ok = output && dnn_model_fold(model, is_verbose, error) &&
              (target < 0 || dnn_model_rewrite_for_pipecnn(model, error)) &&
              dnn_model_write(model, output, error);
    ok = cli_close(output, ok);
    dnn_model_close(model);
    return cli_finish(ok);
}
