#include "plan/plan.h"

#include <stdlib.h>

#include "api/model.h"
#include "graph/metadata.h"
#include "report/table.h"

bool dnn_model_plan(dnn_model *model, const dnn_plan_options *options, dnn_plan_figures *figures,
                    dnn_error *error)
{
    dnn_program program = {0};
    dnn_plan plan = {0};
    dnn_lower_options lowering = {.plan = options ? *options : (dnn_plan_options){0}};
    bool ok = dnn_lower(&model->graph, lowering, &program, error) &&
              dnn_plan_make(&program, &lowering.plan, &plan, error) &&
              (!figures || dnn_plan_figures_of(&program, &plan, figures, error));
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
    json_t *row = json_pack("{sIsIsIsIsIsIsI}", "arena_bytes", (json_int_t)figures->arena_bytes,
                            "scratch_bytes", (json_int_t)figures->scratch_bytes,
                            "lower_bound_bytes", (json_int_t)figures->lower_bound_bytes,
                            "unshared_bytes", (json_int_t)figures->unshared_bytes, "weight_bytes",
                            (json_int_t)figures->weight_bytes, "macs", (json_int_t)figures->macs,
                            "tensors", (json_int_t)figures->tensors);
    if (as_json)
        return dnn_json_write(row, output, error);
    dnn_table table = {0};
    dnn_table_add(&table, row);
    bool ok = dnn_table_write(&table, false, output, error);
    dnn_table_release(&table);
    return ok;
}
