/* An earlier plan's report, and which layers have grown since. */
#include "dnn/baseline.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/c_locale.h"
#include "base/json.h"
#include "base/numbers.h"
#include "base/text.h"
#include "report/plan.h"

enum { NAMED_LAYERS = 10 };

/* The most that any operation of a layer needs. */
typedef struct layer_needs {
    const char *name, *shape;
    double elements; /* of that shape */
    uint64_t scratch_bytes, live_bytes;
} layer_needs;

typedef struct layer_table {
    dnn_heap heap;
    dnn_map by_name;
    layer_needs *layers; /* has room for all */
    int count;
} layer_table;

struct dnn_baseline {
    json_t *json; /* holds the table's texts */
    uint64_t bytes;
    layer_table table;
};

static double count_elements(const char *shape)
{
    char *end;
    double count = strtod(shape, &end);
    while (*end == 'x')
        count *= strtod(end + 1, &end);
    return count;
}

/* The texts are not copied. */
static bool add_operation(layer_table *table, layer_needs operation, dnn_error *error)
{
    operation.elements = count_elements(operation.shape);
    layer_needs *layer = dnn_map_get(&table->by_name, operation.name);
    if (!layer) {
        layer = &table->layers[table->count++];
        *layer = operation;
        return dnn_map_put(&table->by_name, &table->heap, layer->name, layer, error);
    }
    if (operation.elements > layer->elements) {
        layer->elements = operation.elements;
        layer->shape = operation.shape;
    }
    layer->scratch_bytes = dnn_max_size(layer->scratch_bytes, operation.scratch_bytes);
    layer->live_bytes = dnn_max_size(layer->live_bytes, operation.live_bytes);
    return true;
}

static bool read_bytes(const json_t *object, const char *key, uint64_t *bytes, dnn_error *error)
{
    const json_t *value = json_object_get(object, key);
    double number = json_number_value(value);
    if (!json_is_number(value) || number < 0 || number > 0x1p53 || number != floor(number))
        return dnn_fail(error, "has no '%s' that is a number of bytes", key);
    *bytes = (uint64_t)number;
    return true;
}

static bool read_layer(layer_table *table, const json_t *row, dnn_error *error)
{
    layer_needs operation = {.name = json_string_value(json_object_get(row, "layer")),
                             .shape = json_string_value(json_object_get(row, "shape"))};
    if (!operation.name || !operation.shape)
        return dnn_fail(error, "has no text as its '%s'", operation.name ? "shape" : "layer");
    return read_bytes(row, "scratch_bytes", &operation.scratch_bytes, error) &&
           read_bytes(row, "live_bytes", &operation.live_bytes, error) &&
           add_operation(table, operation, error);
}

static bool read_report(dnn_baseline *self, const char *text, dnn_error *error)
{
    if (!text[strspn(text, " \t\n")])
        return dnn_fail(error, "is empty");
    self->json = dnn_json_load(text, error);
    uint64_t arena_bytes, scratch_bytes;
    if (!self->json || !read_bytes(self->json, "arena_bytes", &arena_bytes, error) ||
        !read_bytes(self->json, "scratch_bytes", &scratch_bytes, error))
        return dnn_fail_at(error, "not a plan's report from `json`");
    self->bytes = arena_bytes + scratch_bytes;
    const json_t *rows = json_object_get(self->json, "layers");
    layer_table *table = &self->table;
    table->layers = dnn_heap_alloc(&table->heap, json_array_size(rows), sizeof(layer_needs), error);
    for (size_t i = 0; table->layers && i < json_array_size(rows); i++) {
        if (!read_layer(table, json_array_get(rows, i), error))
            return dnn_fail_at(error, "entry %zu of 'layers'", i + 1);
    }
    return table->layers != NULL;
}

dnn_baseline *dnn_baseline_open(const char *path, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_heap heap = {0};
    const char *text = dnn_text_read_file(path, &heap, error);
    dnn_baseline *self = text ? dnn_alloc(1, sizeof *self, error) : NULL;
    if (self && !read_report(self, text, error)) {
        dnn_error_locate(error, "%s", strcmp(path, "-") == 0 ? "standard input" : path);
        dnn_baseline_close(self);
        self = NULL;
    }
    dnn_heap_release(&heap);
    return self;
}

void dnn_baseline_close(dnn_baseline *baseline)
{
    if (!baseline)
        return;
    json_decref(baseline->json);
    dnn_heap_release(&baseline->table.heap);
    free(baseline);
}

uint64_t dnn_baseline_bytes(const dnn_baseline *baseline)
{
    return baseline->bytes;
}

typedef struct change {
    const layer_needs *now, *before; /* `before` is NULL for a new layer */
} change;

/* More is alive in all the layers around one that grew, so those are less to blame. */
static bool is_own(const change *self)
{
    return !self->before || self->now->elements > self->before->elements ||
           self->now->scratch_bytes > self->before->scratch_bytes;
}

static int compare_changes(const void *left, const void *right)
{
    const change *a = left, *b = right;
    if (is_own(a) != is_own(b))
        return is_own(a) ? -1 : 1;
    if (a->now->live_bytes != b->now->live_bytes)
        return a->now->live_bytes > b->now->live_bytes ? -1 : 1;
    return (int)(a->now - b->now);
}

static void note_change(const change *self, const dnn_error *error)
{
    const layer_needs *now = self->now, *before = self->before;
    if (!before) {
        dnn_note(error, "layer '%s' is new: its result is %s; %" PRIu64 " bytes are alive",
                 now->name, now->shape, now->live_bytes);
        return;
    }
    char result[128] = "", scratch[96] = "";
    if (now->elements > before->elements)
        snprintf(result, sizeof result, "its result is %s, was %.40s; ", now->shape, before->shape);
    if (now->scratch_bytes > before->scratch_bytes)
        snprintf(scratch, sizeof scratch, "its scratch is %" PRIu64 " bytes, was %" PRIu64 "; ",
                 now->scratch_bytes, before->scratch_bytes);
    dnn_note(error, "layer '%s' grew: %s%s%" PRIu64 " bytes are alive, were %" PRIu64, now->name,
             result, scratch, now->live_bytes, before->live_bytes);
}

static bool note_changes(layer_table *now, const layer_table *before, dnn_error *error)
{
    change *changes = dnn_heap_alloc(&now->heap, now->count, sizeof *changes, error);
    if (!changes)
        return false;
    int count = 0;
    for (const layer_needs *layer = now->layers; layer < now->layers + now->count; layer++) {
        change next = {layer, dnn_map_get(&before->by_name, layer->name)};
        if (is_own(&next) || layer->live_bytes > next.before->live_bytes)
            changes[count++] = next;
    }
    qsort(changes, (size_t)count, sizeof *changes, compare_changes);
    for (int i = 0; i < dnn_min(count, NAMED_LAYERS); i++)
        note_change(&changes[i], error);
    if (count > NAMED_LAYERS)
        dnn_note(error, "%d more grew, and are not listed", count - NAMED_LAYERS);
    if (count == 0)
        dnn_note(error,
                 "no layer grew: the plan only leaves more gaps between the rows in the arena");
    return true;
}

bool dnn_note_plan_growth(const dnn_baseline *baseline, const dnn_program *program,
                          const dnn_plan *plan, dnn_error *error)
{
    if (baseline->table.count == 0) {
        dnn_note(error, "the baseline lists no layers to compare: it is only a summary");
        return true;
    }
    layer_table now = {0};
    dnn_layer_row *rows = dnn_plan_layer_rows(program, plan, error);
    now.layers =
        rows ? dnn_heap_alloc(&now.heap, program->op_count, sizeof *now.layers, error) : NULL;
    bool ok = now.layers != NULL;
    for (int i = 0; ok && i < program->op_count; i++) {
        layer_needs operation = {.name = rows[i].name,
                                 .shape = rows[i].shape,
                                 .scratch_bytes = rows[i].scratch_bytes,
                                 .live_bytes = rows[i].live_bytes};
        ok = add_operation(&now, operation, error);
    }
    ok = ok && note_changes(&now, &baseline->table, error);
    dnn_heap_release(&now.heap);
    free(rows);
    return ok;
}
