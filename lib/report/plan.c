#include "report/plan.h"

#include <stdlib.h>

#include "ops/matmul.h"
#include "ops/move.h"
#include "report/table.h"

static dnn_report_row row_of_figures(const dnn_plan_figures *figures)
{
    dnn_report_row row = {0};
    dnn_row_count(&row, "arena_bytes", (int64_t)figures->arena_bytes);
    dnn_row_count(&row, "scratch_bytes", (int64_t)figures->scratch_bytes);
    dnn_row_count(&row, "lower_bound_bytes", (int64_t)figures->lower_bound_bytes);
    dnn_row_count(&row, "unshared_bytes", (int64_t)figures->unshared_bytes);
    dnn_row_count(&row, "weight_bytes", (int64_t)figures->weight_bytes);
    dnn_row_count(&row, "held_weight_bytes", (int64_t)figures->held_weight_bytes);
    dnn_row_count(&row, "macs", (int64_t)figures->macs);
    dnn_row_count(&row, "tensors", (int64_t)figures->tensors);
    dnn_row_count(&row, "steps", (int64_t)figures->steps);
    dnn_row_count(&row, "buffers", (int64_t)figures->buffers);
    dnn_row_count(&row, "state_bytes", (int64_t)figures->state_bytes);
    return row;
}

bool dnn_write_plan_figures(const dnn_plan_figures *figures, bool as_json, dnn_output *output,
                            dnn_error *error)
{
    dnn_report_row row = row_of_figures(figures);
    return dnn_row_write(&row, as_json, output, error);
}

/* One operation, or the total. Bytes that change from step to step are the most. */
typedef struct layer_row {
    const char *name, *operation, *kernel;
    char shape[40];
    uint64_t macs, weight_bytes, steps, scratch_bytes, live_bytes, arena_bytes;
} layer_row;

static void add_row(dnn_table *table, const layer_row *layer)
{
    dnn_report_row row = {0};
    dnn_row_text(&row, "operation", layer->operation);
    dnn_row_text(&row, "shape", layer->shape);
    dnn_row_count(&row, "macs", (int64_t)layer->macs);
    dnn_row_count(&row, "weight_bytes", (int64_t)layer->weight_bytes);
    dnn_row_count(&row, "steps", (int64_t)layer->steps);
    dnn_row_count(&row, "scratch_bytes", (int64_t)layer->scratch_bytes);
    dnn_row_count(&row, "live_bytes", (int64_t)layer->live_bytes);
    dnn_row_count(&row, "arena_bytes", (int64_t)layer->arena_bytes);
    dnn_row_text(&row, "layer", layer->name);
    dnn_row_text(&row, "kernel", layer->kernel);
    dnn_table_add(table, dnn_row_finish(&row));
}

/* Scripts match these words, which are older than the families' names. */
static const char *operation_word(const dnn_family *family)
{
    if (family == &dnn_matmul_family)
        return "correlate";
    if (family == &dnn_transpose_family)
        return "gather";
    return family == &dnn_gather_family ? "remap" : family->name;
}

static layer_row describe(const dnn_plan *plan, const dnn_op *op)
{
    const dnn_tensor *tensor = dnn_op_result(op);
    layer_row row = {
        .name = op->name,
        .operation = operation_word(op->family),
        .kernel = op->kernel.name,
        .macs = dnn_op_macs(op),
        .weight_bytes = dnn_op_weight_bytes(op),
        .scratch_bytes = op->kernel.scratch_bytes,
    };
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
            *row = describe(plan, program->ops[plan->steps[s].op]);
        row->steps++;
        row->live_bytes = dnn_max_size(row->live_bytes, live[s]);
    }
    for (int s = 0; rows && s < plan->step_count; s++) {
        if (plan->steps[s].rows.begin == 0)
            add_row(table, &rows[plan->steps[s].op]);
    }
    bool ok =
        rows && (!table->failed || dnn_fail_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory"));
    free(rows);
    free(live);
    return ok;
}

static bool write_layers(dnn_table *table, const dnn_plan_figures *figures, bool as_json,
                         dnn_output *output, dnn_error *error)
{
    if (as_json) {
        dnn_report_row row = row_of_figures(figures);
        dnn_row_put(&row, "layers", json_incref(table->rows));
        return dnn_row_write(&row, true, output, error);
    }
    layer_row total = {
        .name = "total",
        .operation = "-",
        .kernel = "-",
        .shape = "-",
        .macs = figures->macs,
        .weight_bytes = figures->weight_bytes,
        .steps = figures->steps,
        .scratch_bytes = figures->scratch_bytes,
        .live_bytes = figures->lower_bound_bytes,
        .arena_bytes = figures->arena_bytes,
    };
    add_row(table, &total);
    return dnn_table_write(table, false, output, error);
}

bool dnn_write_plan_layers(const dnn_program *program, const dnn_plan *plan, bool as_json,
                           dnn_output *output, dnn_error *error)
{
    dnn_table table = {0};
    dnn_plan_figures figures;
    bool ok = dnn_plan_figures_of(program, plan, &figures, error) &&
              tabulate(program, plan, &table, error) &&
              write_layers(&table, &figures, as_json, output, error);
    dnn_table_release(&table);
    return ok;
}
