#include <math.h>

#include "common/advice.h"
#include "common/files.h"

enum { MOST_FRACTIONAL_BITS = 64 };

static const dnn_type TYPES[] = {DNN_INT8,  DNN_UINT8,   DNN_INT16,  DNN_UINT16,
                                 DNN_INT32, DNN_FLOAT16, DNN_FLOAT32};

static dnn_diff_options options;
static cli_real tolerance, min_sqnr, fractional_bits;
static int type = -1, layout = -1, reference_layout = -1;

static const cli_option OPTIONS[] = {
    {"tolerance", "R", cli_parse_real, &tolerance,
     "allow errors of R times the largest reference value", 0},
    {"min-sqnr", "DB", cli_parse_real, &min_sqnr,
     "allow errors while the signal-to-noise ratio is DB or more", 0},
    {"layer", "NAME", cli_parse_text, &options.layer, "compare only this layer of a dump", 0},
    {"type", "int8|uint8|int16|uint16|int32|float16|float32", cli_parse_choice, &type,
     "A has no npy header, only elements of this type", 0},
    {"frac-bits", "N", cli_parse_real, &fractional_bits, "A's integers have N fractional bits", 0},
    {"layout", "nchw|nhwc", cli_parse_choice, &layout,
     "the layout of A's images (default: the reference's)", 0},
    {"reference-layout", "nchw|nhwc", cli_parse_choice, &reference_layout,
     "the layout of the reference, unless it is a dump", 0},
    {"json", NULL, cli_parse_flag, &options.as_json, "report as JSON", 0},
    {"trace", NULL, cli_parse_flag, &options.trace, "A is a log of emitted code's net_trace", 0},
    {"pipecnn", "DIR", cli_parse_text, &options.pipecnn,
     "A holds PipeCNN's buffers for the export in DIR", 0},
    {"vec-size", "N", cli_parse_count, &options.vec_size, "the design's VEC_SIZE; 1 for golden.dat",
     0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-diff",
    "A REFERENCE",
    "Compare two files, pipes, folders or dumps of arrays. Exit with 1 if they differ.",
    "  dnn-run net.onnx input.npy | dnn-diff - expected.npy --tolerance 1e-4\n"
    "  dnn-diff <(dnn-run net8.onnx cat.png) <(dnn-run net.onnx cat.png) --min-sqnr 20\n"
    "  dnn-diff board.bin dump/ --layer conv2 --type int8 --layout nchw --frac-bits 4\n"
    "  dnn-diff board/ dump/ --pipecnn data --vec-size 16\n",
    "FILE",
    "write the report to FILE",
    {OPTIONS},
};

/* For the messages that name an option of dnn-run. */
static const cli_option RUNNER_OPTIONS[] = {{.name = "raw"}, {.name = "dump"}, {0}};
static const cli_tool RUNNER = {.options = {RUNNER_OPTIONS}};

int main(int argc, char **argv)
{
    char **operands;
    if (cli_start(&TOOL, argc, argv, &operands) != 2)
        cli_usage_error("takes two operands, A and REFERENCE");
    if (tolerance.value < 0)
        cli_usage_error("--tolerance must not be negative");
    if (fabs(fractional_bits.value) > MOST_FRACTIONAL_BITS ||
        fractional_bits.value != rint(fractional_bits.value))
        cli_usage_error("--frac-bits must be a whole number from -%d to %d", MOST_FRACTIONAL_BITS,
                        MOST_FRACTIONAL_BITS);
    if (!options.pipecnn != !options.vec_size)
        cli_usage_error("--pipecnn and --vec-size go together");
    int bits = (int)fractional_bits.value;
    dnn_diff_options given = options;
    given.tolerance = tolerance.given ? &tolerance.value : NULL;
    given.min_sqnr = min_sqnr.given ? &min_sqnr.value : NULL;
    given.type = type >= 0 ? &TYPES[type] : NULL;
    given.fractional_bits = fractional_bits.given ? &bits : NULL;
    given.layout = (dnn_image_layout)(DNN_LAYOUT_NCHW + layout);
    given.reference_layout = (dnn_image_layout)(DNN_LAYOUT_NCHW + reference_layout);
    cli_will_read(operands[0]);
    cli_will_read(operands[1]);
    dnn_error *error = cli_error();
    dnn_output *output = dnn_output_open(cli_output_path(), error);
    bool is_match = false;
    bool ok = cli_close(
        output, output && dnn_diff(operands[0], operands[1], &given, output, &is_match, error));
    cli_name_flags(error->message, &RUNNER);
    return ok && !is_match ? CLI_CHECK_FAILED : cli_finish(ok);
}
