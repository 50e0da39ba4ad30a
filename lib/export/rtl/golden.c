/* Every tensor's integers for one sample, from a run of the model. */
#include <math.h>

#include "export/export.h"
#include "export/rtl/rtl.h"
#include "graph/copy.h"
#include "graph/metadata.h"
#include "run/engine.h"

typedef struct golden_run {
    const dnn_graph *original;
    const dnn_rtl_network *network;
    dnn_graph graph; /* whose outputs are the network's tensors */
    dnn_engine engine;
    dnn_heap *heap;
    dnn_error *error;
} golden_run;

static bool expose_tensors(golden_run *self)
{
    const dnn_rtl_network *network = self->network;
    dnn_graph *graph = &self->graph;
    dnn_value **values =
        dnn_heap_alloc(self->heap, network->count, sizeof(dnn_value *), self->error);
    if (!values || !dnn_graph_copy(self->original, graph, self->error))
        return false;
    for (int i = 0; i < network->count; i++)
        values[i] = dnn_map_get(&graph->values, network->tensors[i]->value->name);
    return dnn_graph_cut(graph, NULL, 0, values, network->count, self->error) &&
           dnn_graph_set_property(graph, DNN_KEY_PLAN, NULL, self->error);
}

/* Over all that the first integers made of the input can hold. */
static const dnn_data *make_noise(const golden_run *self, const dnn_value *input, uint64_t seed)
{
    const dnn_value *levels = input;
    while (dnn_type_is_float(levels->type) && levels->last_reader)
        levels = levels->last_reader->outputs[0];
    double low = (double)dnn_clamp(dnn_type_min(levels->type), INT16_MIN, 0);
    double high = (double)dnn_clamp(dnn_type_max(levels->type), 1, UINT16_MAX);
    if (dnn_has_role(levels->producer, DNN_ROLE_QUANTIZE)) {
        dnn_channel_scales format;
        if (!dnn_node_channel_scales(levels->producer, self->heap, &format, self->error))
            return NULL;
        low = (low - format.zero_points[0]) * format.scales[0];
        high = (high - format.zero_points[0]) * format.scales[0];
    }
    size_t count = (size_t)dnn_shape_count(&input->shape);
    const dnn_data *noise =
        dnn_data_random(self->heap, seed, count, (float)low, (float)high, self->error);
    return dnn_data_converted(self->heap, noise, input->type, self->error);
}

static bool bind_inputs(golden_run *self, dnn_inputs *inputs)
{
    const dnn_graph *original = self->original;
    const dnn_data **sample =
        inputs ? dnn_export_sample(original, inputs, self->heap, self->error) : NULL;
    if (inputs && !sample)
        return false;
    for (int i = 0, bound = 0; i < original->input_count && bound < self->graph.input_count; i++) {
        const dnn_value *input = original->inputs[i];
        if (self->graph.inputs[bound]->index != input->index)
            continue;
        const dnn_data *data = sample ? sample[i] : make_noise(self, input, (uint64_t)i);
        if (!data)
            return false;
        self->engine.inputs[bound++] = (dnn_input_binding){.data = data};
    }
    return true;
}

typedef struct level_sink {
    dnn_sink sink;
    dnn_rtl_tensor *tensor;
} level_sink;

static bool keep_levels(dnn_sink *sink, size_t first, size_t count, const void *elements,
                        dnn_error *error)
{
    (void)error;
    const dnn_rtl_tensor *tensor = ((level_sink *)sink)->tensor;
    dnn_type type = tensor->value->type;
    for (size_t i = 0; i < count; i++) {
        double number = dnn_element_real(type, elements, i);
        if (dnn_type_is_float(type))
            number = rint(number / tensor->format.scale) + tensor->format.zero_point;
        tensor->golden[first + i] = (int32_t)number;
    }
    return true;
}

static bool bind_outputs(golden_run *self)
{
    for (int i = 0; i < self->network->count; i++) {
        dnn_rtl_tensor *tensor = self->network->tensors[i];
        size_t count = (size_t)dnn_shape_count(&tensor->value->shape);
        level_sink *sink = dnn_heap_alloc(self->heap, 1, sizeof *sink, self->error);
        tensor->golden = dnn_heap_alloc(self->heap, count, sizeof *tensor->golden, self->error);
        if (!sink || !tensor->golden)
            return false;
        *sink = (level_sink){.sink = {.write = keep_levels}, .tensor = tensor};
        self->engine.outputs[i] = (dnn_output_binding){.sink = &sink->sink};
    }
    return true;
}

bool dnn_rtl_run(const dnn_graph *graph, dnn_inputs *inputs, dnn_heap *heap,
                 const dnn_rtl_network *network, dnn_error *error)
{
    golden_run self = {.original = graph, .network = network, .heap = heap, .error = error};
    dnn_run_options options = {.threads = 1};
    bool ok = expose_tensors(&self) &&
              dnn_engine_start(&self.engine, &self.graph, (dnn_lower_options){0}, &options, error);
    ok = dnn_export_locate(graph, ok, error) && bind_inputs(&self, inputs) && bind_outputs(&self) &&
         dnn_engine_pass(&self.engine, error);
    dnn_engine_release(&self.engine);
    dnn_graph_release(&self.graph);
    return ok;
}
