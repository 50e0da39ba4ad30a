/* What dnn-emit reports of the C that it wrote. */
#include "export/export.h"
#include "report/plan.h"

static void put_cycles(dnn_report_row *row, uint64_t cycles, bool is_known)
{
    if (is_known)
        dnn_row_count(row, "estimated_cycles", (int64_t)cycles);
    else
        dnn_row_text(row, "estimated_cycles", NULL);
}

static dnn_table table_of_layers(const dnn_emit_figures *figures)
{
    dnn_table table = {0};
    for (int i = 0; figures->layers && i < figures->layer_count; i++) {
        const dnn_emitted_layer *layer = &figures->layers[i];
        dnn_report_row row = {0};
        dnn_row_text(&row, "operation", layer->operation);
        dnn_row_text(&row, "kernel", layer->kernel);
        dnn_row_count(&row, "macs", (int64_t)layer->macs);
        dnn_row_count(&row, "flash_bytes", (int64_t)layer->flash_bytes);
        put_cycles(&row, layer->estimated_cycles, layer->estimated_cycles > 0);
        dnn_row_text(&row, "layer", layer->name);
        dnn_table_add(&table, dnn_row_finish(&row));
    }
    return table;
}

static dnn_report_row row_of_totals(const dnn_emit_figures *figures)
{
    const dnn_plan_figures *plan = &figures->plan;
    dnn_report_row row = {0};
    dnn_row_count(&row, "ram_bytes",
                  (int64_t)(plan->arena_bytes + plan->scratch_bytes + plan->state_bytes));
    dnn_row_count(&row, "arena_bytes", (int64_t)plan->arena_bytes);
    dnn_row_count(&row, "scratch_bytes", (int64_t)plan->scratch_bytes);
    dnn_row_count(&row, "flash_data_bytes", (int64_t)figures->constant_bytes);
    dnn_row_count(&row, "weight_bytes", (int64_t)plan->weight_bytes);
    dnn_row_count(&row, "macs", (int64_t)plan->macs);
    dnn_row_count(&row, "state_bytes", (int64_t)plan->state_bytes);
    dnn_row_count(&row, "flash_bytes", (int64_t)figures->flash_bytes);
    put_cycles(&row, figures->estimated_cycles, figures->untimed_layers == 0);
    return row;
}

bool dnn_firmware_report(const dnn_emit_figures *figures, bool as_json, dnn_output *output,
                         dnn_error *error)
{
    dnn_table layers = table_of_layers(figures);
    bool ok;
    if (figures->layers && !as_json) {
        ok = dnn_table_write(&layers, false, output, error);
    } else {
        dnn_report_row row = row_of_totals(figures);
        dnn_row_memories(&row, &figures->plan, as_json);
        if (figures->layers && layers.failed)
            row.failed = true;
        else if (figures->layers)
            dnn_row_put(&row, "layers", layers.rows ? json_incref(layers.rows) : json_array());
        ok = dnn_row_write(&row, as_json, output, error);
    }
    dnn_table_release(&layers);
    return ok;
}
