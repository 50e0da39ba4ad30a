#include "common/model.h"

static dnn_decode_options options;
static cli_real threshold, iou, min_accuracy;
static double accuracy;

static const cli_option OPTIONS[] = {
    {"top", "N", cli_parse_count, &options.top,
     "at most N answers per sample (default: 5 for classes)", 0},
    {"threshold", "P", cli_parse_real, &threshold,
     "drop answers that score less (default: 0.25 for boxes)", 0},
    {"iou", "F", cli_parse_real, &iou, "the overlap limit of box suppression (default: 0.45)", 0},
    {"names", "FILE", cli_parse_text, &options.names,
     "name the samples, from the file of dnn-run --names", 0},
    {"image", "PATH", cli_parse_text, &options.image,
     "the photo, folder or stream that the model ran on", 0},
    {"draw", "PATH", cli_parse_text, &options.draw, "draw the answers: to FILE.png, DIR/ or a pipe",
     0},
    {"truth", "PATH", cli_parse_text, &options.truth,
     "report the accuracy against these classes, boxes or masks", 0},
    {"per-class", NULL, cli_parse_flag, &options.per_class,
     "with --truth, report each class on its own", 0},
    {"min-accuracy", "F", cli_parse_real, &min_accuracy,
     "exit with 1 if the accuracy, mAP or mIoU is under F", 0},
    {"text", NULL, cli_parse_flag, &options.as_text, "print the numbers, without decoding them", 0},
    {"json", NULL, cli_parse_flag, &options.as_json, "print one line of JSON per sample", 0},
    {"pipecnn", "DIR", cli_parse_text, &options.pipecnn,
     "read PipeCNN's last buffer for the export in DIR", 0},
    {"vec-size", "N", cli_parse_count, &options.vec_size, "the design's VEC_SIZE; 1 for golden.dat",
     0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-decode",
    "MODEL [TENSORS]...",
    "Turn what dnn-run wrote for a model into classes, boxes, masks, text or images.",
    "  dnn-run net.onnx cat.png | dnn-decode net.onnx --labels classes.txt\n"
    "  dnn-run yolo.onnx dog.jpg | dnn-decode yolo.onnx --image dog.jpg --draw boxes.png\n"
    "  dnn-run enet.onnx street.png | dnn-decode enet.onnx --draw mask.png\n"
    "  dnn-run yolo.onnx photos | dnn-decode yolo.onnx --image photos --truth labels\n",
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

static void check_options(void)
{
    if (options.as_text && (options.as_json || options.draw || options.truth))
        cli_usage_error("--text excludes --json, --draw and --truth");
    if (!options.pipecnn != !options.vec_size)
        cli_usage_error("--pipecnn and --vec-size go together");
    if (!options.truth && (options.per_class || min_accuracy.given))
        cli_usage_error("--%s needs --truth", options.per_class ? "per-class" : "min-accuracy");
    if (min_accuracy.value < 0 || min_accuracy.value > 1)
        cli_usage_error("--min-accuracy must be from 0 to 1");
}

int main(int argc, char **argv)
{
    char **operands;
    int count = cli_start(&TOOL, argc, argv, &operands);
    dnn_error *error = cli_error();
    options.threshold = threshold.given ? &threshold.value : NULL;
    options.iou = iou.given ? &iou.value : NULL;
    options.accuracy = &accuracy;
    check_options();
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
    if (!ok || accuracy >= min_accuracy.value)
        return cli_finish(ok);
    cli_note("the accuracy is %.6g, under the --min-accuracy of %g", accuracy, min_accuracy.value);
    return CLI_CHECK_FAILED;
}
