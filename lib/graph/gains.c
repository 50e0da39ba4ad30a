#include "graph/gains.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/json.h"

static const char KEY[] = "dnn.gains";

static bool add_tensor(json_t *all, const dnn_value *value, const double *gains)
{
    json_t *list = json_array();
    bool ok = json_object_set_new_nocheck(all, value->name, list) == 0;
    for (int64_t c = 0; ok && c < value->shape.dims[1]; c++)
        ok = json_array_append_new(list, json_real(gains[c])) == 0;
    return ok;
}

bool dnn_metadata_set_gains(dnn_graph *graph, double *const *gains, dnn_error *error)
{
    json_t *all = json_object();
    bool ok = all != NULL;
    for (int i = 0; ok && i < graph->node_count; i++) {
        const dnn_value *value = graph->nodes[i]->outputs[0];
        ok = !gains[value->index] || add_tensor(all, value, gains[value->index]);
    }
    char *text = ok ? dnn_json_dump(all, JSON_COMPACT | JSON_REAL_PRECISION(9)) : NULL;
    ok = text ? dnn_graph_set_property(graph, KEY, text, error)
              : dnn_fail(error, "cannot store metadata '%s'", KEY);
    free(text);
    json_decref(all);
    return ok;
}

bool dnn_metadata_has_gains(const dnn_graph *graph, const char *tensor)
{
    const char *text = dnn_graph_property(graph, KEY);
    json_t *all = text ? json_loads(text, 0, NULL) : NULL;
    bool has_gains = json_object_get(all, tensor) != NULL;
    json_decref(all);
    return has_gains;
}

static bool read_tensor(const json_t *list, const dnn_value *value, dnn_pool *pool, double **gains,
                        dnn_error *error)
{
    size_t count = json_array_size(list);
    bool fits = value->shape.rank >= 2 && (int64_t)count == value->shape.dims[1];
    *gains = dnn_pool_alloc(pool, count, sizeof **gains, error);
    if (!*gains)
        return false;
    for (size_t c = 0; fits && c < count; c++) {
        (*gains)[c] = json_number_value(json_array_get(list, c));
        fits = (*gains)[c] > 0;
    }
    return fits || dnn_fail(error, "metadata '%s' does not fit tensor '%s'", KEY, value->name);
}

dnn_gain_table dnn_metadata_gains(const dnn_graph *graph, dnn_pool *pool, dnn_error *error)
{
    const char *text = dnn_graph_property(graph, KEY);
    dnn_gain_table gains = dnn_pool_alloc(pool, graph->value_count, sizeof *gains, error);
    if (!gains || !text)
        return gains;
    json_t *all = json_loads(text, 0, NULL);
    bool ok = json_is_object(all) || dnn_fail(error, "metadata '%s' is malformed", KEY);
    for (void *entry = json_object_iter(all); ok && entry;
         entry = json_object_iter_next(all, entry)) {
        const dnn_value *value = dnn_map_get(&graph->values, json_object_iter_key(entry));
        bool is_cut_off = !value || value->shape.rank == 0;
        ok = is_cut_off ||
             read_tensor(json_object_iter_value(entry), value, pool, &gains[value->index], error);
    }
    json_decref(all);
    return ok ? gains : NULL;
}
