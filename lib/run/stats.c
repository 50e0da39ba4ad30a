#include "run/stats.h"

#include "report/table.h"

bool dnn_write_run_stats(const dnn_run_stats *stats, dnn_output *output, dnn_error *error)
{
    dnn_report_row latency = {0};
    dnn_row_put(&latency, "min", json_real(stats->min_latency_ms));
    dnn_row_put(&latency, "median", json_real(stats->median_latency_ms));
    dnn_row_put(&latency, "max", json_real(stats->max_latency_ms));
    dnn_report_row row = {0};
    dnn_row_count(&row, "arena_bytes", (int64_t)stats->arena_bytes);
    dnn_row_count(&row, "scratch_bytes", (int64_t)stats->scratch_bytes);
    dnn_row_count(&row, "peak_rss_bytes", (int64_t)stats->peak_rss_bytes);
    dnn_row_text(&row, "weight_mode", stats->weight_mode);
    dnn_row_put(&row, "load_ms", json_real(stats->load_ms));
    dnn_row_put(&row, "latency_ms", dnn_row_finish(&latency));
    dnn_row_count(&row, "passes", (int64_t)stats->passes);
    dnn_row_text(&row, "backend", stats->backend);
    dnn_row_text(&row, "isa", stats->isa);
    dnn_row_count(&row, "threads", stats->threads);
    dnn_row_count(&row, "host_fallbacks", stats->host_fallbacks);
    dnn_row_count(&row, "state_bytes", (int64_t)stats->state_bytes);
    dnn_row_count(&row, "resident_weight_bytes", (int64_t)stats->resident_weight_bytes);
    dnn_row_count(&row, "spooled_bytes", (int64_t)stats->spooled_bytes);
    return dnn_row_write(&row, true, output, error);
}
