#include "graph/gains.h"

#include "graph/metadata.h"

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
    if (!ok)
        json_decref(all);
    return dnn_metadata_store(graph, KEY, ok ? all : NULL, error);
}

bool dnn_note_gains(const dnn_graph *graph, dnn_value *const *values, int count, dnn_error *error)
{
    if (count == 0)
        return true;
    json_t *all = dnn_metadata_load(graph, KEY, error);
    bool ok = all != NULL;
    for (int i = 0; i < count; i++) {
        if (json_object_get(all, values[i]->name))
            dnn_note(error, "'%s' is equalised: each channel has a gain over the float model's",
                     values[i]->name);
    }
    json_decref(all);
    return ok;
}

static bool read_tensor(const json_t *list, const dnn_value *value, dnn_heap *heap, double **gains,
                        dnn_error *error)
{
    size_t count = json_array_size(list);
    bool fits = value->shape.rank >= 2 && (int64_t)count == value->shape.dims[1];
    *gains = dnn_heap_alloc(heap, count, sizeof **gains, error);
    if (!*gains)
        return false;
    for (size_t c = 0; fits && c < count; c++) {
        (*gains)[c] = json_number_value(json_array_get(list, c));
        fits = (*gains)[c] > 0;
    }
    return fits || dnn_fail(error, "metadata '%s' does not fit tensor '%s'", KEY, value->name);
}

dnn_gain_table dnn_metadata_gains(const dnn_graph *graph, dnn_heap *heap, dnn_error *error)
{
    dnn_gain_table gains = dnn_heap_alloc(heap, graph->value_count, sizeof *gains, error);
    json_t *all = gains ? dnn_metadata_load(graph, KEY, error) : NULL;
    bool ok = all != NULL;
    for (void *entry = json_object_iter(all); ok && entry;
         entry = json_object_iter_next(all, entry)) {
        const dnn_value *value = dnn_map_get(&graph->values, json_object_iter_key(entry));
        bool is_cut_off = !value || value->shape.rank == 0;
        ok = is_cut_off ||
             read_tensor(json_object_iter_value(entry), value, heap, &gains[value->index], error);
    }
    json_decref(all);
    return ok ? gains : NULL;
}
