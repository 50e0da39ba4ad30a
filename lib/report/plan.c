#include "report/plan.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ops/matmul.h"
#include "ops/move.h"
#include "plan/memories.h"
#include "report/terminal.h"

static json_t *list_of_memories(const dnn_plan_figures *figures)
{
    dnn_table table = {0};
    for (int i = 0; i < figures->memory_count; i++) {
        const dnn_memory_figures *memory = &figures->memories[i];
        dnn_report_row row = {0};
        dnn_row_text(&row, "name", memory->given.name);
        dnn_row_count(&row, "bytes", (int64_t)memory->bytes);
        dnn_row_count(&row, "limit_bytes", (int64_t)dnn_min_size(memory->given.bytes, INT64_MAX));
        dnn_row_count(&row, "accesses", (int64_t)memory->accesses);
        dnn_table_add(&table, dnn_row_finish(&row));
    }
    json_t *list = table.failed ? NULL : json_incref(table.rows);
    dnn_table_release(&table);
    return list;
}

void dnn_row_memories(dnn_report_row *row, const dnn_plan_figures *figures, bool as_json)
{
    if (figures->memory_count == 0)
        return;
    char text[DNN_MAX_MEMORIES * (DNN_MAX_MEMORY_NAME + sizeof ",=18446744073709551615")];
    for (int i = 0, length = 0; i < figures->memory_count; i++)
        length +=
            snprintf(text + length, sizeof text - (size_t)length, "%s%s=%" PRIu64, i > 0 ? "," : "",
                     figures->memories[i].given.name, figures->memories[i].bytes);
    dnn_row_put(row, "memories", as_json ? list_of_memories(figures) : dnn_json_text(text));
}

static dnn_report_row row_of_figures(const dnn_plan_figures *figures, bool as_json)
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
    dnn_row_put(&row, "rss_bytes",
                figures->rss_bytes ? json_integer((json_int_t)figures->rss_bytes) : json_null());
    dnn_row_memories(&row, figures, as_json);
    return row;
}

bool dnn_write_plan_figures(const dnn_plan_figures *figures, bool as_json, dnn_output *output,
                            dnn_error *error)
{
    dnn_report_row row = row_of_figures(figures, as_json);
    if (as_json || row.failed || !dnn_terminal_of(output).is_present)
        return dnn_row_write(&row, as_json, output, error);
    bool ok = dnn_show_plan_figures(figures, row.json, output, error);
    json_decref(row.json);
    return ok;
}

static void add_row(dnn_table *table, const dnn_layer_row *layer)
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
    if (layer->memory[0])
        dnn_row_text(&row, "memory", layer->memory);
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

static void name_memories(const dnn_plan *plan, const dnn_tensor *tensor, dnn_layer_row *row)
{
    bool is_used[DNN_MAX_MEMORIES] = {false};
    for (int i = 0; i < tensor->rows && dnn_tensor_is_in_arena(tensor); i++)
        is_used[dnn_plan_memory_at(plan, plan->offsets[tensor->first_slot + i])] = true;
    row->memory[0] = '-';
    for (int i = 0, length = 0; i < plan->options.memory_count; i++) {
        if (is_used[i])
            length += snprintf(row->memory + length, sizeof row->memory - (size_t)length, "%s%s",
                               length > 0 ? "+" : "", plan->options.memories[i].name);
    }
}

static dnn_layer_row describe(const dnn_plan *plan, const dnn_op *op)
{
    const dnn_tensor *tensor = dnn_op_result(op);
    dnn_layer_row row = {
        .op = op,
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
    if (plan->options.memory_count > 0)
        name_memories(plan, tensor, &row);
    return row;
}

dnn_layer_row *dnn_plan_layer_rows(const dnn_program *program, const dnn_plan *plan,
                                   dnn_error *error)
{
    size_t *live = dnn_plan_live_bytes(program, plan, error);
    int *places = live ? dnn_alloc(program->op_count, sizeof *places, error) : NULL;
    dnn_layer_row *rows =
        places ? dnn_alloc((size_t)program->op_count + 1, sizeof *rows, error) : NULL;
    for (int s = 0, count = 0; rows && s < plan->step_count; s++) {
        int op = plan->steps[s].op;
        if (plan->steps[s].rows.begin == 0) {
            places[op] = count++;
            rows[places[op]] = describe(plan, program->ops[op]);
        }
        dnn_layer_row *row = &rows[places[op]];
        row->steps++;
        row->live_bytes = dnn_max_size(row->live_bytes, live[s]);
    }
    free(places);
    free(live);
    return rows;
}

static dnn_layer_row total_of(const dnn_plan_figures *figures)
{
    return (dnn_layer_row){
        .name = "total",
        .operation = "-",
        .kernel = "-",
        .shape = "-",
        .memory = {figures->memory_count > 0 ? '-' : '\0'},
        .macs = figures->macs,
        .weight_bytes = figures->weight_bytes,
        .steps = figures->steps,
        .scratch_bytes = figures->scratch_bytes,
        .live_bytes = figures->lower_bound_bytes,
        .arena_bytes = figures->arena_bytes,
    };
}

/* As JSON, the figures take the place of the last row, the total. */
static bool write_rows(const dnn_layer_row *rows, int count, const dnn_plan_figures *figures,
                       bool as_json, dnn_output *output, dnn_error *error)
{
    dnn_table table = {0};
    for (int i = 0; i < count - as_json; i++)
        add_row(&table, &rows[i]);
    dnn_report_row summary = as_json ? row_of_figures(figures, true) : (dnn_report_row){0};
    if (as_json)
        dnn_row_put(&summary, "layers", table.failed ? NULL : json_incref(table.rows));
    bool ok = as_json ? dnn_row_write(&summary, true, output, error)
                      : dnn_table_write(&table, false, output, error);
    dnn_table_release(&table);
    return ok;
}

bool dnn_write_plan_layers(const dnn_program *program, const dnn_plan *plan,
                           const dnn_plan_figures *figures, const dnn_plan_origin *origin,
                           bool as_json, dnn_output *output, dnn_error *error)
{
    dnn_layer_row *rows = dnn_plan_layer_rows(program, plan, error);
    if (!rows)
        return false;
    int count = program->op_count + 1;
    rows[count - 1] = total_of(figures);
    bool ok = !as_json && dnn_terminal_of(output).is_present
                  ? dnn_show_plan_layers(rows, count, origin, output, error)
                  : write_rows(rows, count, figures, as_json, output, error);
    free(rows);
    return ok;
}
