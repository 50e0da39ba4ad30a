#include "graph/gains.h"

#include "graph/metadata.h"

static const char KEY[] = "dnn.gains";

/* A list for axis 1, and otherwise an object with the list and its axis. */
static bool add_tensor(json_t *all, const dnn_value *value, dnn_gains gains)
{
    json_t *list = json_array();
    json_t *entry = gains.axis == 1 ? list : json_pack("{siso}", "axis", gains.axis, "gains", list);
    bool ok = json_object_set_new_nocheck(all, value->name, entry) == 0;
    for (int64_t c = 0; ok && c < value->shape.dims[gains.axis]; c++)
        ok = json_array_append_new(list, json_real(gains.factors[c])) == 0;
    return ok;
}

bool dnn_metadata_set_gains(dnn_graph *graph, const dnn_gains *gains, dnn_error *error)
{
    json_t *all = json_object();
    bool ok = all != NULL;
    for (int i = 0; i < graph->node_count; i++) {
        for (int j = 0; ok && j < graph->nodes[i]->output_count; j++) {
            const dnn_value *value = graph->nodes[i]->outputs[j];
            ok = !gains[value->index].factors || add_tensor(all, value, gains[value->index]);
        }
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
            dnn_note(error,
                     "'%s' is equalised: each channel holds the float model's values times a gain "
                     "of its own",
                     values[i]->name);
    }
    json_decref(all);
    return ok;
}

static bool read_tensor(const json_t *entry, const dnn_value *value, dnn_heap *heap,
                        dnn_gains *gains, dnn_error *error)
{
    bool is_list = json_is_array(entry);
    const json_t *list = is_list ? entry : json_object_get(entry, "gains");
    json_int_t axis = is_list ? 1 : json_integer_value(json_object_get(entry, "axis"));
    size_t count = json_array_size(list);
    bool fits = axis >= 0 && axis < value->shape.rank && (int64_t)count == value->shape.dims[axis];
    *gains = (dnn_gains){dnn_heap_alloc(heap, count, sizeof(double), error), (int)axis};
    if (!gains->factors)
        return false;
    for (size_t c = 0; fits && c < count; c++) {
        gains->factors[c] = json_number_value(json_array_get(list, c));
        fits = gains->factors[c] > 0;
    }
    return fits || dnn_fail(error, "metadata '%s' does not fit tensor '%s'", KEY, value->name);
}

dnn_gains *dnn_metadata_gains(const dnn_graph *graph, dnn_heap *heap, dnn_error *error)
{
    dnn_gains *gains = dnn_heap_alloc(heap, graph->value_count, sizeof *gains, error);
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
