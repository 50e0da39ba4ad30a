#include <inttypes.h>
#include <string.h>

#include "common/budget.h"
#include "common/model.h"

static bool as_json, lists_trade;
static const char *plot_path, *baseline_path;
static struct {
    uint64_t bytes;
    bool given;
} allowance;

static const char *parse_allowance(const cli_option *option, char *argument)
{
    allowance.given = true;
    allowance.bytes = 0;
    return strcmp(argument, "0") == 0 ? NULL : cli_parse_size(option, argument);
}

static const cli_option OPTIONS[] = {
    {"json", NULL, cli_parse_flag, &as_json, "report as JSON", 0},
    {"plot", "FILE.svg", cli_parse_text, &plot_path, "draw how the memory is used over time", 0},
    {"trade", NULL, cli_parse_flag, &lists_trade, "list the plans from fastest to smallest", 0},
    {"baseline", "FILE.json", cli_parse_text, &baseline_path,
     "exit with 1 if memory has grown since this --json report", 0},
    {"allow", "SIZE", parse_allowance, &allowance.bytes,
     "the growth that --baseline accepts (default: 0)", 0},
    {0},
};

static const cli_tool TOOL = {
    "dnn-plan",
    "[MODEL]",
    "Show how much memory a model needs, layer by layer, and plan how to use less.",
    "  dnn-plan deploy.prototxt --smallest --plot arena.svg\n"
    "  dnn-plan kws.tflite --target cortex-m4 --budget 8K --json\n"
    "  dnn-plan net8.onnx --target cortex-m4 --trade --stream-rows --plot trade.svg\n"
    "  dnn-plan yolo8.onnx --smallest --baseline memory.json --allow 4K\n"
    "  dnn-fold yolo.cfg | dnn-plan --budget 3MB -o - > planned.onnx\n",
    "FILE",
    "write the model with its plan, in place of the table",
    {OPTIONS, cli_plan_options, cli_model_options, cli_write_options},
};

static bool write_model(const dnn_model *model, dnn_error *error)
{
    dnn_output *output = dnn_output_open(cli_output_path(), error);
    return cli_close(output, output && dnn_model_write(model, output, error));
}

static bool write_layers(const dnn_model *model, dnn_error *error)
{
    dnn_output *output = dnn_output_open(NULL, error);
    return cli_close(output, output && dnn_plan_report_layers(model, as_json, output, error));
}

static bool write_summary(const dnn_plan_figures *figures, dnn_error *error)
{
    dnn_output *output = dnn_output_wrap(stderr, error);
    return cli_close(output, output && dnn_plan_report(figures, as_json, output, error));
}

static uint64_t total_of(const dnn_plan_figures *figures)
{
    return figures->arena_bytes + figures->scratch_bytes;
}

static bool outgrows(const dnn_plan_figures *figures, const dnn_baseline *baseline)
{
    return baseline && total_of(figures) > dnn_baseline_bytes(baseline) + allowance.bytes;
}

static bool note_change(const dnn_model *model, const dnn_plan_figures *figures,
                        const dnn_baseline *baseline, dnn_error *error)
{
    uint64_t now = total_of(figures), before = dnn_baseline_bytes(baseline);
    if (now == before)
        cli_note("arena and scratch take %" PRIu64 " bytes, as in the baseline", now);
    else if (now < before)
        cli_note("arena and scratch shrank by %" PRIu64 " bytes, from %" PRIu64 " to %" PRIu64,
                 before - now, before, now);
    else
        cli_note("arena and scratch grew by %" PRIu64 " bytes, from %" PRIu64 " to %" PRIu64
                 ", which is %s the %" PRIu64 " of --allow",
                 now - before, before, now, outgrows(figures, baseline) ? "over" : "within",
                 allowance.bytes);
    return now <= before || dnn_baseline_note_growth(baseline, model, error);
}

/* A model that misses its budget, or outgrows its baseline, is not written. */
static bool report(const dnn_model *model, const dnn_plan_figures *figures,
                   const dnn_baseline *baseline, dnn_error *error)
{
    dnn_output *plot = plot_path ? dnn_output_open(plot_path, error) : NULL;
    bool ok = !plot_path || (plot && dnn_plan_plot(model, plot, error));
    if (cli_output_path())
        ok = ok && write_summary(figures, error);
    else
        ok = ok && write_layers(model, error) && (as_json || write_summary(figures, error));
    ok = ok && (!baseline || note_change(model, figures, baseline, error));
    if (cli_output_path() && figures->excess_bytes == 0 && !outgrows(figures, baseline))
        ok = ok && write_model(model, error);
    return cli_close(plot, ok);
}

static int report_trade(char **operands, int count, const dnn_plan_options *allowed)
{
    if (cli_output_path() || baseline_path)
        cli_usage_error("--trade only lists plans: give -o or --baseline with one plan's options");
    if (allowed && (allowed->schedule != DNN_SCHEDULE_DEFAULT || allowed->budget ||
                    allowed->memory_count > 0 || allowed->separate_buffers))
        cli_usage_error(
            "--trade makes its own choice of plans, so it takes no --budget, --smallest, "
            "--whole-layers, --no-reuse, --memory or --separate-buffers");
    static dnn_trade trade;
    dnn_error *error = cli_error();
    dnn_model *model = cli_open_model(operands, count, NULL, false);
    bool ok = model && dnn_model_fold(model, false, error) &&
              dnn_model_trade(model, allowed, &trade, error);
    dnn_model_close(model);
    for (dnn_trade_point *point = trade.points; point < trade.points + trade.point_count; point++)
        cli_spell_plan(&point->options, point->label, sizeof point->label);
    dnn_output *plot = ok && plot_path ? dnn_output_open(plot_path, error) : NULL;
    ok = ok && (!plot_path || (plot && dnn_trade_plot(&trade, plot, error)));
    dnn_output *output = ok ? dnn_output_open(NULL, error) : NULL;
    ok = cli_close(output, output && dnn_trade_report(&trade, as_json, output, error));
    return cli_finish(cli_close(plot, ok));
}

int main(int argc, char **argv)
{
    char **operands;
    int count = cli_start(&TOOL, argc, argv, &operands);
    cli_expect_only_model(operands, count);
    if (allowance.given && !baseline_path)
        cli_usage_error("--allow is for --baseline");
    cli_will_write_result(".onnx");
    cli_will_write("--plot", plot_path, ".svg");
    cli_will_read(baseline_path);
    const dnn_plan_options *options = cli_given_plan();
    if (lists_trade)
        return report_trade(operands, count, options);
    dnn_error *error = cli_error();
    dnn_baseline *baseline = baseline_path ? dnn_baseline_open(baseline_path, error) : NULL;
    dnn_model *model = baseline || !baseline_path
                           ? cli_open_model(operands, count, NULL, cli_output_path() != NULL)
                           : NULL;
    dnn_plan_figures figures;
    bool ok = model && dnn_model_fold(model, false, error) &&
              dnn_model_plan(model, options, &figures, error) &&
              report(model, &figures, baseline, error);
    bool fails_check = ok && (!cli_meets_budget(&figures) || outgrows(&figures, baseline));
    if (ok && figures.excess_bytes > 0)
        cli_advise_on_budget(model, options, &figures);
    dnn_model_close(model);
    dnn_baseline_close(baseline);
    return fails_check ? CLI_CHECK_FAILED : cli_finish(ok);
}
