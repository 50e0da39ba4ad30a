#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/advice.h"
#include "common/budget.h"
#include "common/model.h"

enum { FORMAT_C, FORMAT_PIPECNN, FORMAT_RTL };

static dnn_emit_options options;
static int format, cpu = -1, design = -1, channel_multiple;
static int memory_format = -1, layout = -1, word_bits;
static bool as_json;

static const cli_option OPTIONS[] = {
    {"format", "c|pipecnn|rtl", cli_parse_choice, &format,
     "write C (the default), or files for an FPGA", 0},
    {"name", "NAME", cli_parse_text, &options.name,
     "the prefix of files and symbols (default: net)", 0},
    {"cpu", CLI_CPU_NAMES, cli_parse_choice, &cpu, "the core to write code for (default: generic)",
     0},
    {"self-test", NULL, cli_parse_flag, &options.has_self_test,
     "add a function that checks the code on a sample of INPUT", 0},
    {"integer-only", NULL, cli_parse_flag, &options.integer_only,
     "refuse a model that needs floats", 0},
    {"flash-budget", "SIZE", cli_parse_size, &options.flash_budget,
     "write the fastest code that fits in SIZE, or exit with 1", 0},
    {"layers", NULL, cli_parse_flag, &options.lists_layers, "report each layer's flash and cycles",
     0},
    {"json", NULL, cli_parse_flag, &as_json, "report as JSON", 0},
    {"channel-multiple", "N", cli_parse_count, &channel_multiple,
     "for PipeCNN: pad channels to a multiple of N (default: 16)", 0},
    {"design", "392692b|116eb73|qwik", cli_parse_choice, &design,
     "for PipeCNN: its version (default: 392692b)", 0},
    {"memory-format", "hex|coe|mif", cli_parse_choice, &memory_format,
     "for RTL: the files' format (default: hex, for $readmemh)", 0},
    {"word-bits", "N", cli_parse_count, &word_bits,
     "for RTL: pack words of N bits (default: one element each)", 0},
    {"layout", "nchw|nhwc", cli_parse_choice, &layout,
     "for RTL: the order of tensors and filters (default: nhwc)", 0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-emit",
    "-o DIR [MODEL] [INPUT]...",
    "Write a model as C for a microcontroller, or as memory files for an FPGA.",
    "  dnn-emit kws.tflite --cpu cortex-m4 --name kws --smallest -o kws\n"
    "  dnn-quantize net.onnx photos/ | dnn-emit - cat.png --self-test -o net\n"
    "  dnn-emit net8.onnx cat.png --format pipecnn -o data\n"
    "  dnn-emit net8.onnx cat.png --format rtl --word-bits 64 -o memories\n",
    "DIR",
    "write the files to DIR, whose parent must exist",
    {OPTIONS, cli_plan_options, cli_model_options},
};

/* For the messages that name an option of dnn-quantize. */
static const cli_option QUANTIZER_OPTIONS[] = {{.name = "scheme"}, {0}};
static const cli_tool QUANTIZER = {.options = {QUANTIZER_OPTIONS}};

static void settle_options(int operand_count)
{
    const char *folder = cli_output_path();
    if (!folder || !*folder || strcmp(folder, "-") == 0)
        cli_usage_error("needs a folder for its files: give -o DIR");
    bool has_c_options = options.name || cpu >= 0 || options.has_self_test ||
                         options.integer_only || options.flash_budget || options.lists_layers ||
                         as_json || cli_given_plan();
    if (format != FORMAT_C && has_c_options)
        cli_usage_error("--name, --cpu, --self-test, --integer-only, --flash-budget, --layers, "
                        "--json and plan options are for --format c");
    if (format != FORMAT_PIPECNN && channel_multiple > 0)
        cli_usage_error("--channel-multiple is for --format pipecnn");
    if (format != FORMAT_PIPECNN && design >= 0)
        cli_usage_error("--design is for --format pipecnn");
    if (format != FORMAT_RTL && (memory_format >= 0 || word_bits > 0 || layout >= 0))
        cli_usage_error("--memory-format, --word-bits and --layout are for --format rtl");
    if (format == FORMAT_C && operand_count > 1 && !options.has_self_test)
        cli_usage_error("takes an input only with --self-test");
    options.lists_layers |= as_json;
    options.plan = cli_given_plan();
    if (cpu >= 0)
        options.cpu = (dnn_target_kind)(DNN_TARGET_GENERIC + cpu);
    if (cpu >= 0 && options.plan && options.plan->target != DNN_TARGET_HOST &&
        options.plan->target != options.cpu)
        cli_usage_error("--cpu and --target differ: give only --cpu");
}

static bool emit(const dnn_model *model, dnn_emit_figures *figures, dnn_error *error)
{
    if (format == FORMAT_PIPECNN) {
        dnn_pipecnn_options pipecnn = {
            .channel_multiple = channel_multiple,
            .inputs = options.inputs,
            .design = design < 0 ? DNN_PIPECNN_392692B : (dnn_pipecnn_design)design,
        };
        return dnn_model_emit_pipecnn(model, &pipecnn, cli_output_path(), error);
    }
    if (format == FORMAT_RTL) {
        dnn_rtl_options rtl = {
            .memory_format = memory_format < 0 ? DNN_MEMORY_HEX : (dnn_memory_format)memory_format,
            .word_bits = word_bits,
            .layout = (dnn_image_layout)(DNN_LAYOUT_NCHW + layout),
            .inputs = options.inputs,
        };
        return dnn_model_emit_rtl(model, &rtl, cli_output_path(), error);
    }
    return dnn_model_emit(model, &options, cli_output_path(), figures, error);
}

static bool meets_flash_budget(const dnn_emit_figures *figures)
{
    if (figures->excess_flash_bytes == 0)
        return true;
    cli_note("the smallest code needs %" PRIu64 " bytes of flash, %" PRIu64
             " over the budget of %" PRIu64 "; %" PRIu64 " of them are constants",
             figures->flash_bytes, figures->excess_flash_bytes, options.flash_budget,
             figures->constant_bytes);
    return false;
}

static bool meets_budget(dnn_model *model, const dnn_emit_figures *figures)
{
    if (cli_meets_budget(&figures->plan))
        return true;
    cli_advise_on_budget(model, &figures->plan_options, &figures->plan);
    if (!options.plan)
        cli_note("that limit comes from the model's stored plan: to add an option, give the other "
                 "options of that plan again too");
    return false;
}

int main(int argc, char **argv)
{
    char **operands;
    int count = cli_start(&TOOL, argc, argv, &operands);
    settle_options(count);
    dnn_error *error = cli_error();
    options.inputs = count > 1 ? cli_open_inputs(operands, count) : NULL;
    dnn_model *model =
        options.inputs || count <= 1 ? cli_open_model(operands, count, options.inputs, true) : NULL;
    dnn_emit_figures figures = {0};
    bool ok = model && dnn_model_fold(model, false, error) && emit(model, &figures, error);
    bool fails_check = ok && format == FORMAT_C &&
                       (!meets_budget(model, &figures) || !meets_flash_budget(&figures));
    dnn_model_close(model);
    dnn_inputs_close(options.inputs);
    cli_name_flags(error->message, &QUANTIZER);
    if (format != FORMAT_C)
        return cli_finish(ok);
    if (fails_check)
        return CLI_CHECK_FAILED;
    dnn_output *report = ok ? dnn_output_open(NULL, error) : NULL;
    ok = cli_close(report, report && dnn_emit_report(&figures, as_json, report, error));
    free(figures.layers);
    return cli_finish(ok);
}
