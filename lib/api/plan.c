#include "api/plan.h"

#include <stdlib.h>

#include "api/model.h"
#include "base/c_locale.h"
#include "graph/metadata.h"
#include "plan/lifetime.h"
#include "report/table.h"

bool dnn_model_plan(dnn_model *model, const dnn_plan_options *options, dnn_plan_figures *figures,
                    dnn_error *error)
{
    DNN_USE_C_LOCALE;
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

static json_t *json_of_figures(const dnn_plan_figures *figures)
{
    return json_pack("{sIsIsIsIsIsIsIsIsIsI}", "arena_bytes", (json_int_t)figures->arena_bytes,
                     "scratch_bytes", (json_int_t)figures->scratch_bytes, "lower_bound_bytes",
                     (json_int_t)figures->lower_bound_bytes, "unshared_bytes",
                     (json_int_t)figures->unshared_bytes, "weight_bytes",
                     (json_int_t)figures->weight_bytes, "held_weight_bytes",
                     (json_int_t)figures->held_weight_bytes, "macs", (json_int_t)figures->macs,
                     "tensors", (json_int_t)figures->tensors, "steps", (json_int_t)figures->steps,
                     "buffers", (json_int_t)figures->buffers);
}

bool dnn_plan_report(const dnn_plan_figures *figures, bool as_json, dnn_output *output,
                     dnn_error *error)
{
    DNN_USE_C_LOCALE;
    if (as_json)
        return dnn_json_write(json_of_figures(figures), output, error);
    dnn_table table = {0};
    dnn_table_add(&table, json_of_figures(figures));
    bool ok = dnn_table_write(&table, false, output, error);
    dnn_table_release(&table);
    return ok;
}

/* One operation, or the total. Bytes that change from step to step are the most. */
typedef struct layer_row {
    const char *name, *kind;
    char shape[40];
    uint64_t macs, weight_bytes, steps, scratch_bytes, live_bytes, arena_bytes;
} layer_row;

static void add_row(dnn_table *table, const layer_row *row)
{
    dnn_table_add(table,
                  json_pack("{sssssIsIsIsIsIsIso}", "operation", row->kind, "shape", row->shape,
                            "macs", (json_int_t)row->macs, "weight_bytes",
                            (json_int_t)row->weight_bytes, "steps", (json_int_t)row->steps,
                            "scratch_bytes", (json_int_t)row->scratch_bytes, "live_bytes",
                            (json_int_t)row->live_bytes, "arena_bytes",
                            (json_int_t)row->arena_bytes, "layer", dnn_json_text(row->name)));
}

static layer_row describe(const dnn_program *program, const dnn_plan *plan, const dnn_op *op)
{
    const dnn_tensor *tensor = op->output ? op->output : op->inputs[0];
    layer_row row = {op->name, op->family->name, .macs = dnn_op_macs(op),
                     .weight_bytes = dnn_op_weight_bytes(op),
                     .scratch_bytes = program->target->scratch_bytes(program->target, op)};
    snprintf(row.shape, sizeof row.shape, "%dx%dx%d", tensor->rows, tensor->width,
             tensor->channels);
    for (int i = 0; i < tensor->rows && dnn_tensor_is_in_arena(tensor); i++)
        row.arena_bytes = dnn_max_size(row.arena_bytes, plan->offsets[tensor->first_slot + i] +
                                                            dnn_row_bytes(tensor->root));
    return row;
}

/* In the order in which the operations start. */
static bool tabulate(const dnn_program *program, const dnn_plan *plan, dnn_table *table,
                     dnn_error *error)
{
    size_t *live = dnn_plan_live_bytes(program, plan, error);
    layer_row *rows = live ? dnn_alloc(program->op_count, sizeof *rows, error) : NULL;
    for (int s = 0; rows && s < plan->step_count; s++) {
        layer_row *row = &rows[plan->steps[s].op];
        if (plan->steps[s].rows.begin == 0)
            *row = describe(program, plan, program->ops[plan->steps[s].op]);
        row->steps++;
        row->live_bytes = dnn_max_size(row->live_bytes, live[s]);
    }
    for (int s = 0; rows && s < plan->step_count; s++) {
        if (plan->steps[s].rows.begin == 0)
            add_row(table, &rows[plan->steps[s].op]);
    }
    bool ok = rows && (!table->failed || dnn_fail(error, "out of memory"));
    free(rows);
    free(live);
    return ok;
}

static bool write_layers(dnn_table *table, const dnn_plan_figures *figures, bool as_json,
                         dnn_output *output, dnn_error *error)
{
    if (as_json) {
        json_t *report = json_of_figures(figures);
        if (json_object_set(report, "layers", table->rows) == 0)
            return dnn_json_write(report, output, error);
        json_decref(report);
        return dnn_fail(error, "out of memory");
    }
    add_row(table,
            &(layer_row){"total", "-", "-", figures->macs, figures->weight_bytes, figures->steps,
                         figures->scratch_bytes, figures->lower_bound_bytes, figures->arena_bytes});
    return dnn_table_write(table, false, output, error);
}

static bool restore(const dnn_model *model, dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    const char *text = dnn_graph_property(&model->graph, DNN_KEY_PLAN);
    dnn_lower_options lowering = {0};
    bool ok = (text || dnn_fail(error, "has no plan")) &&
              dnn_plan_stored_options(text, &lowering.plan, error) &&
              dnn_lower(&model->graph, lowering, program, error) &&
              dnn_plan_restore(program, text, plan, error);
    return dnn_model_locate(model, ok, error) && ok;
}

bool dnn_plan_report_layers(const dnn_model *model, bool as_json, dnn_output *output,
                            dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_program program = {0};
    dnn_plan plan = {0};
    dnn_table table = {0};
    dnn_plan_figures figures;
    bool ok = restore(model, &program, &plan, error) &&
              dnn_plan_figures_of(&program, &plan, &figures, error) &&
              tabulate(&program, &plan, &table, error) &&
              write_layers(&table, &figures, as_json, output, error);
    dnn_table_release(&table);
    dnn_plan_release(&plan);
    dnn_program_release(&program);
    return ok;
}

bool dnn_plan_plot(const dnn_model *model, dnn_output *output, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_program program = {0};
    dnn_plan plan = {0};
    bool ok =
        restore(model, &program, &plan, error) && dnn_plan_draw(&program, &plan, output, error);
    dnn_plan_release(&plan);
    dnn_program_release(&program);
    return ok;
}
