#include "common/model.h"

static const char *profile_path;
static int rounding, threads;

static const cli_option OPTIONS[] = {
    {"rounding", "even|up|floor", cli_parse_choice, &rounding,
     "how activations round (default: even)", 0},
    {"profile", "FILE", cli_parse_text, &profile_path,
     "ranges from dnn-profile --save, in place of inputs", 0},
    {"threads", "N", cli_parse_count, &threads, "default: the CPUs allowed", 0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-quantize",
    "[MODEL] [INPUT]...",
    "Turn a float model into a fixed-point QDQ model, with formats chosen on the inputs.",
    "  dnn-quantize net.onnx photos/ -o net8.onnx\n"
    "  dnn-fold yolo.cfg | dnn-quantize - photos/ --scheme qformat > yolo8.onnx\n",
    {cli_format_options, OPTIONS, cli_model_options},
};

int main(int argc, char **argv)
{
    char **operands;
    int count = cli_start(&TOOL, argc, argv, &operands);
    dnn_error *error = cli_error();
    dnn_quantize_options options = cli_given_formats();
    options.rounding = (dnn_rounding)rounding;
    cli_will_read(profile_path);
    bool has_inputs = count > 1 || !profile_path;
    dnn_inputs *inputs = has_inputs ? cli_open_inputs(operands, count) : NULL;
    dnn_model *model = inputs || !has_inputs ? cli_open_model(operands, count, inputs, true) : NULL;
    dnn_output *output = model ? dnn_output_open(cli_output_path(), error) : NULL;
    dnn_profile *profile = output ? dnn_profile_create(error) : NULL;
    bool ok = profile && dnn_model_fold(model, false, error) &&
              (!profile_path || dnn_profile_add_file(profile, profile_path, error)) &&
              (!inputs || dnn_profile_add_inputs(profile, model, inputs, threads, error)) &&
              dnn_model_quantize(model, profile, &options, error) &&
              dnn_model_write(model, output, error);
    ok = cli_close(output, ok);
    dnn_profile_destroy(profile);
    dnn_model_close(model);
    dnn_inputs_close(inputs);
    return cli_finish(ok);
}
