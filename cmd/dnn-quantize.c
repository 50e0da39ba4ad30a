#include <math.h>

#include "common/model.h"
#include "common/progress.h"

enum { OPSET_OF_16_BITS = 21 };

static const char *profile_path, *formats_path, *table_path;
static bool is_uniform;
static int rounding = -1, threads;
static bool integer_only, skips_tuning;
static cli_real min_sqnr, mixed;

static const cli_option OPTIONS[] = {
    {"rounding", "even|up|floor", cli_parse_choice, &rounding,
     "how activations round (default: even)", 0},
    {"mixed", "PERCENT", cli_parse_real, &mixed,
     "use 16 bits where it helps most, for up to PERCENT of the work", 0},
    {"min-sqnr", "DB", cli_parse_real, &min_sqnr,
     "use 16 bits until the signal-to-noise ratio reaches DB", 0},
    {"integer-only", NULL, cli_parse_flag, &integer_only, "leave no layer in floats, or fail", 0},
    {"write-formats", "FILE", cli_parse_text, &table_path,
     "write each layer's fixed-point format as a table", 0},
    {"formats", "FILE", cli_parse_text, &formats_path,
     "use the formats in such a table, and choose the rest", 0},
    {"no-tuning", NULL, cli_parse_flag, &skips_tuning,
     "only round the weights, which is faster but less accurate", 0},
    {"uniform", NULL, cli_parse_flag, &is_uniform,
     "use 16 bits only where asked, for 8-bit hardware", 0},
    {"profile", "FILE", cli_parse_text, &profile_path,
     "take the ranges from a file of dnn-profile --save", 0},
    {"threads", "N", cli_parse_count, &threads, "use N threads (default: one per available CPU)",
     0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-quantize",
    "[MODEL] [INPUT]...",
    "Turn a float model into an integer one. Give 30 to 100 typical inputs to calibrate on.",
    "  dnn-quantize net.onnx photos/ -o net8.onnx\n"
    "  dnn-fold yolo.cfg | dnn-quantize - photos/ --scheme qformat > yolo8.onnx\n"
    "  dnn-quantize kws.tflite words.npy --min-sqnr 30 -o kws8.onnx\n"
    "  dnn-quantize net.cfg photos/ --scheme pipecnn --write-formats formats.txt -o net8.onnx\n",
    "FILE",
    "write the ONNX model to FILE",
    {OPTIONS, cli_format_options, cli_model_options, cli_write_options},
};

static void print_parts(const dnn_quantize_summary *summary)
{
    for (int i = 0; summary->part_count > 1 && i < summary->part_count; i++) {
        const dnn_part_sqnr *one = &summary->parts[i];
        char figure[64] = "only zeros in the float model, so not measured";
        if (!isnan(one->sqnr))
            snprintf(figure, sizeof figure, "SQNR %.1f dB", one->sqnr);
        cli_note("'%s'%s%s: %s", one->output, one->part ? ", " : "", one->part ? one->part : "",
                 figure);
    }
}

static void print_agreement(dnn_agreement agreement)
{
    double percent = agreement.answers > 0 ? floor(100.0 * agreement.kept / agreement.answers) : 0;
    if (agreement.kind == DNN_AGREEMENT_TOP_CLASS)
        cli_note("top-1 agreement with the float model: %d of %d (%.0f%%)", agreement.kept,
                 agreement.answers, percent);
    else if (agreement.kind == DNN_AGREEMENT_BOXES && agreement.answers > 0)
        cli_note("boxes of the float model that survive: %d of %d (%.0f%%), and %d new",
                 agreement.kept, agreement.answers, percent, agreement.added);
    else if (agreement.kind == DNN_AGREEMENT_BOXES)
        cli_note("the float model finds no boxes to compare in these samples; this one finds %d",
                 agreement.added);
}

static void print_closing_line(const dnn_quantize_summary *summary, bool has_inputs)
{
    fprintf(stderr, "%s: weights %.1f kB, from %.1f kB", TOOL.name, (double)summary->bytes / 1000,
            (double)summary->float_bytes / 1000);
    if (summary->widened > 0)
        fprintf(stderr, "; %d widened", summary->widened);
    int held_out = summary->held_out_samples;
    if (isnan(summary->sqnr))
        fprintf(stderr, "; not tuned or measured, which needs %s",
                has_inputs ? "an output of floats" : "inputs");
    else if (held_out == 0)
        fprintf(stderr, "; output SQNR %.1f dB on the only sample; tuning needs more",
                summary->sqnr);
    else
        fprintf(stderr, "; output SQNR %.1f dB on %d held-out sample%s", summary->sqnr, held_out,
                held_out > 1 ? "s" : "");
    if (summary->is_tuned)
        fprintf(stderr, "; tuned%s, up from %.1f dB", summary->is_equalised ? " and equalised" : "",
                summary->untuned_sqnr);
    else if (held_out > 0 && !isnan(summary->sqnr))
        fputs(skips_tuning ? "; not tuned" : "; tuning did not help", stderr);
    fputc('\n', stderr);
}

static void print_summary(const dnn_quantize_summary *summary, bool has_inputs)
{
    print_parts(summary);
    print_agreement(summary->agreement);
    if (summary->warning)
        cli_note("warning: %s", summary->warning);
    if (summary->advice)
        cli_note("%s", summary->advice);
    print_closing_line(summary, has_inputs);
}

static bool lacks_16_bits(void)
{
    return cli_given_opset() > 0 && cli_given_opset() < OPSET_OF_16_BITS;
}

static bool quantize(dnn_model *model, dnn_inputs *inputs, dnn_output *table,
                     dnn_quantize_summary *summary)
{
    dnn_error *error = cli_error();
    dnn_quantize_options options = cli_given_formats();
    options.rounding = rounding < 0 ? DNN_ROUND_EVEN : (dnn_rounding)rounding;
    options.integer_only = integer_only;
    options.skips_tuning = skips_tuning;
    options.min_sqnr = min_sqnr.value;
    options.is_mixed = mixed.given;
    options.mixed_percent = mixed.value;
    options.formats = formats_path;
    options.formats_table = table;
    options.threads = threads;
    options.is_uniform = is_uniform || lacks_16_bits();
    options.on_progress = cli_show_task;
    dnn_profile *profile = profile_path ? dnn_profile_create(error) : NULL;
    bool ok = (!profile_path || (profile && dnn_profile_add_file(profile, profile_path, error))) &&
              dnn_model_fold(model, false, error) &&
              dnn_model_quantize(model, profile, inputs, &options, summary, error);
    dnn_profile_destroy(profile);
    cli_erase_status_line();
    return ok;
}

static void check_options(void)
{
    if (cli_given_formats().scheme == DNN_SCHEME_PIPECNN && rounding >= 0 &&
        rounding != DNN_ROUND_UP)
        cli_usage_error("PipeCNN rounds halves up: leave out --rounding");
}

int main(int argc, char **argv)
{
    char **operands;
    int count = cli_start(&TOOL, argc, argv, &operands);
    dnn_error *error = cli_error();
    check_options();
    cli_will_read(formats_path);
    cli_will_write_result(".onnx");
    cli_will_write("--write-formats", table_path, NULL);
    cli_will_read(profile_path);
    bool has_inputs = count > 1 || !profile_path;
    dnn_inputs *inputs = has_inputs ? cli_open_inputs(operands, count) : NULL;
    dnn_model *model = inputs || !has_inputs ? cli_open_model(operands, count, inputs, true) : NULL;
    dnn_output *output = model ? dnn_output_open(cli_output_path(), error) : NULL;
    dnn_output *table = output && table_path ? dnn_output_open(table_path, error) : NULL;
    dnn_quantize_summary summary = {0};
    bool ok = output && (table || !table_path) && dnn_output_expect_binary(output, error) &&
              quantize(model, inputs, table, &summary);
    bool misses = ok && min_sqnr.given && summary.sqnr < min_sqnr.value;
    if (ok && !misses && summary.widened > 0 && lacks_16_bits() && (min_sqnr.given || mixed.given))
        cli_note("%s has chosen 16 bits for some formats: leave out either it or --opset",
                 min_sqnr.given ? "--min-sqnr" : "--mixed");
    ok = cli_close(output, ok && !misses && dnn_model_write(model, output, error));
    ok = cli_close(table, ok);
    if (ok)
        print_summary(&summary, has_inputs);
    dnn_model_close(model);
    dnn_inputs_close(inputs);
    if (misses) {
        cli_note("%g dB is out of reach: the best found is %.1f dB, with %d widened",
                 min_sqnr.value, summary.sqnr, summary.widened);
        return CLI_CHECK_FAILED;
    }
    return cli_finish(ok);
}
