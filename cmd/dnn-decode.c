#include "common/model.h"

static dnn_decode_options options;
static cli_real threshold;

static const cli_option OPTIONS[] = {
    {"top", "N", cli_parse_count, &options.top,
     "the most per sample (default: 5 classes, all boxes)", 0},
    {"threshold", "P", cli_parse_real, &threshold, "the least score (default: 0.25 for boxes)", 0},
    {"names", "FILE", cli_parse_text, &options.names, "sample names, from dnn-run --names", 0},
    {"image", "FILE", cli_parse_text, &options.image, "give boxes and masks in this photo's pixels",
     0},
    {"draw", "FILE.png", cli_parse_text, &options.draw,
     "write the photo with what was found, or a mask", 0},
    {"truth", "LABELS.npy", cli_parse_text, &options.truth,
     "report the accuracy against these classes", 0},
    {"text", NULL, cli_parse_flag, &options.as_text, "print the tensors' numbers", 0},
    {"json", NULL, cli_parse_flag, &options.as_json, "one line of JSON per sample", 0},
    {"pipecnn", "DIR", cli_parse_text, &options.pipecnn,
     "read PipeCNN's last buffer for the export in DIR", 0},
    {"vec-size", "N", cli_parse_count, &options.vec_size, "the design's VEC_SIZE; 1 for golden.dat",
     0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-decode",
    "MODEL [TENSORS]...",
    "Turn what dnn-run wrote for a model into classes, boxes, masks or text.",
    "  dnn-run net.onnx cat.png | dnn-decode net.onnx --labels classes.txt\n"
    "  dnn-run yolo.onnx dog.jpg | dnn-decode yolo.onnx --image dog.jpg --draw boxes.png\n"
    "  dnn-run enet.onnx street.png | dnn-decode enet.onnx --draw mask.png\n",
    "FILE",
    "write the report to FILE",
    {OPTIONS, cli_model_options},
};

static void name_buffers(char **operands, int count)
{
    static const char *const standard_input[] = {"-"};
    if (count == 0)
        cli_usage_error("needs a model and its data, and only one can come from standard input");
    options.buffers = count > 1 ? (const char *const *)operands + 1 : standard_input;
    options.buffer_count = count > 1 ? count - 1 : 1;
    for (int i = 0; i < options.buffer_count; i++)
        cli_will_read(options.buffers[i]);
}

int main(int argc, char **argv)
{
    char **operands;
    int count = cli_start(&TOOL, argc, argv, &operands);
    dnn_error *error = cli_error();
    options.threshold = threshold.given ? &threshold.value : NULL;
    if (options.as_text && (options.as_json || options.draw || options.truth))
        cli_usage_error("--text excludes --json, --draw and --truth");
    if (!options.pipecnn != !options.vec_size)
        cli_usage_error("--pipecnn and --vec-size go together");
    cli_will_read(options.names);
    cli_will_read(options.image);
    cli_will_read(options.truth);
    cli_will_write_result(NULL);
    cli_will_write("--draw", options.draw, ".png");
    if (options.pipecnn)
        name_buffers(operands, count);
    dnn_inputs *tensors = options.pipecnn ? NULL : cli_open_inputs(operands, count);
    dnn_model *model =
        tensors || options.pipecnn ? cli_open_model(operands, count, NULL, false) : NULL;
    dnn_output *output = model ? dnn_output_open(cli_output_path(), error) : NULL;
    bool ok = cli_close(output, output && dnn_decode(model, tensors, &options, output, error));
    dnn_model_close(model);
    dnn_inputs_close(tensors);
    return cli_finish(ok);
}
