#include "common/cli.h"

static dnn_diff_options options;
static cli_real tolerance, min_sqnr;

static const cli_option OPTIONS[] = {
    {"tolerance", "R", cli_parse_real, &tolerance,
     "allow errors of R times the largest reference value", 0},
    {"min-sqnr", "DB", cli_parse_real, &min_sqnr, "allow errors down to this signal-to-noise ratio",
     0},
    {"json", NULL, cli_parse_flag, &options.as_json, "report as JSON", 0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-diff",
    "A REFERENCE",
    "Compare two files, streams or folders of arrays. The status is 1 if they differ.",
    "  dnn-run net.onnx input.npy | dnn-diff - expected.npy --tolerance 1e-4\n"
    "  dnn-diff <(dnn-run net8.onnx cat.png) <(dnn-run net.onnx cat.png) --min-sqnr 20\n",
    {OPTIONS},
};

int main(int argc, char **argv)
{
    char **operands;
    if (cli_start(&TOOL, argc, argv, &operands) != 2)
        cli_usage_error("takes two operands, A and REFERENCE");
    if (tolerance.value < 0)
        cli_usage_error("--tolerance must not be negative");
    dnn_error *error = cli_error();
    options.tolerance = tolerance.given ? &tolerance.value : NULL;
    options.min_sqnr = min_sqnr.given ? &min_sqnr.value : NULL;
    const char *const paths[] = {operands[0], operands[1]};
    cli_will_read(paths[0]);
    cli_will_read(paths[1]);
    dnn_inputs *arrays = dnn_inputs_open(&paths[0], 1, error);
    dnn_inputs *references = arrays ? dnn_inputs_open(&paths[1], 1, error) : NULL;
    dnn_output *output = references ? dnn_output_open(cli_output_path(), error) : NULL;
    bool is_match = false;
    bool ok = cli_close(output,
                        output && dnn_diff(arrays, references, &options, output, &is_match, error));
    dnn_inputs_close(arrays);
    dnn_inputs_close(references);
    return ok && !is_match ? CLI_CHECK_FAILED : cli_finish(ok);
}
