/* The points of a trade as a table. */
#include "report/table.h"
#include "report/terminal.h"
#include "trade/trade.h"

static json_t *row_of(const dnn_trade_point *point)
{
    dnn_report_row row = {0};
    dnn_row_count(&row, "bytes", (int64_t)point->bytes);
    dnn_row_count(&row, "arena_bytes", (int64_t)point->arena_bytes);
    dnn_row_count(&row, "scratch_bytes", (int64_t)point->scratch_bytes);
    dnn_row_count(&row, "macs", (int64_t)point->macs);
    dnn_row_count(&row, "steps", (int64_t)point->steps);
    dnn_row_put(&row, "estimated_cycles",
                point->estimated_cycles ? json_integer((json_int_t)point->estimated_cycles)
                                        : json_null());
    dnn_row_number(&row, "relative_time", point->relative_time);
    dnn_row_text(&row, "options", point->label);
    return dnn_row_finish(&row);
}

bool dnn_write_trade(const dnn_trade *trade, bool as_json, dnn_output *output, dnn_error *error)
{
    static const char *const SPARE_COLUMNS[] = {"scratch_bytes", "arena_bytes",      "steps",
                                                "macs",          "estimated_cycles", NULL};
    dnn_table table = {0};
    for (int i = 0; i < trade->point_count; i++)
        dnn_table_add(&table, row_of(&trade->points[i]));
    dnn_terminal terminal = dnn_terminal_of(output);
    if (terminal.is_present && !as_json && !table.failed)
        dnn_table_fit(&table, terminal.columns, SPARE_COLUMNS, error);
    bool ok = dnn_table_write(&table, as_json, output, error);
    dnn_table_release(&table);
    return ok;
}
