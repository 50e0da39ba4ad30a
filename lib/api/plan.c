#include <stdlib.h>

#include "api/model.h"
#include "backends/compile.h"
#include "base/c_locale.h"
#include "graph/metadata.h"
#include "report/plan.h"
#include "run/footprint.h"

static bool add_up(const dnn_model *model, const dnn_program *program, const dnn_plan *plan,
                   dnn_plan_figures *figures, dnn_error *error)
{
    bool ok = dnn_plan_figures_of(program, plan, figures, error);
    figures->rss_bytes = model->rss_bytes;
    return ok;
}

bool dnn_model_plan(dnn_model *model, const dnn_plan_options *options, dnn_plan_figures *figures,
                    dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_program program = {0};
    dnn_plan plan = {0};
    dnn_lower_options lowering = {.plan = options ? *options : (dnn_plan_options){0}};
    bool ok = dnn_compile(&model->graph, lowering, NULL, &program, &plan, error) &&
              dnn_predict_rss(&model->graph, &program, &plan, &model->rss_bytes, error) &&
              (!figures || add_up(model, &program, &plan, figures, error));
    char *text = ok ? dnn_plan_encode(&program, &plan, error) : NULL;
    ok = text && dnn_graph_set_property(&model->graph, DNN_KEY_PLAN, text, error);
    free(text);
    dnn_plan_release(&plan);
    dnn_program_release(&program);
    return dnn_model_locate(model, ok, error);
}

bool dnn_plan_report(const dnn_plan_figures *figures, bool as_json, dnn_output *output,
                     dnn_error *error)
{
    DNN_USE_C_LOCALE;
    return dnn_write_plan_figures(figures, as_json, output, error);
}

bool dnn_plan_report_layers(const dnn_model *model, bool as_json, dnn_output *output,
                            dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_program program = {0};
    dnn_plan plan = {0};
    dnn_plan_figures figures;
    dnn_plan_origin origin = {&model->graph, model->is_channels_last};
    bool ok = dnn_model_locate(model, dnn_compile_as_planned(&model->graph, &program, &plan, error),
                               error) &&
              add_up(model, &program, &plan, &figures, error) &&
              dnn_write_plan_layers(&program, &plan, &figures, &origin, as_json, output, error);
    dnn_plan_release(&plan);
    dnn_program_release(&program);
    return ok;
}

bool dnn_plan_plot(const dnn_model *model, dnn_output *output, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_program program = {0};
    dnn_plan plan = {0};
    bool ok = dnn_model_locate(model, dnn_compile_as_planned(&model->graph, &program, &plan, error),
                               error) &&
              dnn_plan_draw(&program, &plan, output, error);
    dnn_plan_release(&plan);
    dnn_program_release(&program);
    return ok;
}

bool dnn_baseline_note_growth(const dnn_baseline *baseline, const dnn_model *model,
                              dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_program program = {0};
    dnn_plan plan = {0};
    bool ok = dnn_model_locate(model, dnn_compile_as_planned(&model->graph, &program, &plan, error),
                               error) &&
              dnn_note_plan_growth(baseline, &program, &plan, error);
    dnn_plan_release(&plan);
    dnn_program_release(&program);
    return ok;
}
