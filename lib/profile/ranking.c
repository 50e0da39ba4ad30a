/* The layers' costs in order, and added up. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "profile/rows.h"
#include "report/units.h"

enum { NAMED_KINDS = 4 };

static double cost_by(const dnn_profile_row *row, dnn_layer_order order)
{
    dnn_layer_cost cost = row->entry ? row->entry->cost : (dnn_layer_cost){0};
    switch (order) {
    case DNN_LAYERS_BY_MS:
        return cost.ms;
    case DNN_LAYERS_BY_MACS:
        return (double)cost.macs;
    case DNN_LAYERS_BY_WEIGHT_BYTES:
        return (double)cost.weight_bytes;
    case DNN_LAYERS_BY_LIVE_BYTES:
        return (double)cost.live_bytes;
    default:
        return 0;
    }
}

static int compare_rows(const void *left, const void *right)
{
    const dnn_profile_row *a = left, *b = right;
    return a->rank == b->rank ? a->number - b->number : (a->rank < b->rank) - (a->rank > b->rank);
}

void dnn_rows_sort(dnn_profile_rows *rows, dnn_layer_order order)
{
    for (int i = 0; i < rows->count; i++)
        rows->items[i].rank = cost_by(&rows->items[i], order);
    if (rows->count > 0)
        qsort(rows->items, (size_t)rows->count, sizeof *rows->items, compare_rows);
}

typedef struct kind_time {
    const char *kind;
    double ms;
} kind_time;

static int compare_kinds(const void *left, const void *right)
{
    double excess = ((const kind_time *)left)->ms - ((const kind_time *)right)->ms;
    return (excess < 0) - (excess > 0);
}

/* Fills `kinds`, the slowest first, and returns their number. */
static int time_kinds(const dnn_profile_rows *rows, kind_time *kinds)
{
    int count = 0;
    for (const dnn_profile_row *row = rows->items; row < rows->items + rows->count; row++) {
        int at = 0;
        while (at < count && strcmp(kinds[at].kind, row->kind) != 0)
            at++;
        count = dnn_max(count, at + 1);
        kinds[at] = (kind_time){row->kind, kinds[at].ms + cost_by(row, DNN_LAYERS_BY_MS)};
    }
    qsort(kinds, (size_t)count, sizeof *kinds, compare_kinds);
    return count;
}

bool dnn_rows_note_totals(const dnn_profile_rows *rows, dnn_error *error)
{
    dnn_layer_cost total = {0};
    for (const dnn_profile_row *row = rows->items; row < rows->items + rows->count; row++) {
        if (!row->entry)
            continue;
        total.ms += row->entry->cost.ms;
        total.macs += row->entry->cost.macs;
        total.weight_bytes += row->entry->cost.weight_bytes;
        total.live_bytes = dnn_max_size(total.live_bytes, row->entry->cost.live_bytes);
    }
    kind_time *kinds = dnn_alloc(rows->count, sizeof *kinds, error);
    if (!kinds)
        return false;
    char shares[256] = "";
    int count = dnn_min(time_kinds(rows, kinds), NAMED_KINDS);
    for (int i = 0; i < count && kinds[i].ms > 0; i++) {
        size_t used = strlen(shares);
        snprintf(shares + used, sizeof shares - used, "%s%.40s %.0f%%%s", i ? ", " : " (",
                 kinds[i].kind, 100 * kinds[i].ms / total.ms,
                 i + 1 == count || kinds[i + 1].ms == 0 ? ")" : "");
    }
    free(kinds);
    dnn_note(error, "total: %.4g ms%s, %s MACs, %s of weights, at most %s alive", total.ms, shares,
             dnn_format_count(total.macs).text, dnn_format_bytes(total.weight_bytes).text,
             dnn_format_bytes(total.live_bytes).text);
    return true;
}
