/* The sample from which an export's golden results are made. */
#include "export/export.h"
#include "run/feed.h"

static const dnn_data *hold(const dnn_value *input, dnn_input_binding binding, dnn_heap *heap,
                            dnn_error *error)
{
    size_t count = (size_t)dnn_shape_count(&input->shape);
    void *elements = dnn_heap_alloc(heap, count, dnn_type_size(input->type), error);
    if (!elements ||
        !dnn_data_read(binding.data, binding.first, count, input->type, elements, error))
        return NULL;
    return dnn_data_in_memory(heap, input->type, count, elements, error);
}

const dnn_data **dnn_export_sample(const dnn_graph *graph, dnn_inputs *inputs, dnn_heap *heap,
                                   dnn_error *error)
{
    const dnn_data **sample = dnn_heap_alloc(heap, graph->input_count, sizeof(dnn_data *), error);
    dnn_input_binding *bindings = dnn_heap_alloc(heap, graph->input_count, sizeof *bindings, error);
    dnn_feed feed = {0};
    bool ok = sample && bindings && dnn_feed_start(&feed, graph, inputs, error) &&
              dnn_feed_next_batch(&feed, error) &&
              (feed.sample_count > 0 || dnn_fail(error, "the inputs hold no sample")) &&
              dnn_feed_bind(&feed, 0, bindings, error);
    for (int i = 0; ok && i < graph->input_count; i++) {
        sample[i] = hold(graph->inputs[i], bindings[i], heap, error);
        ok = sample[i] != NULL;
    }
    dnn_feed_release(&feed);
    return ok ? sample : NULL;
}
