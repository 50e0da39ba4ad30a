#include "quant/refit/stage.h"

#include <stdlib.h>
#include <string.h>

#include "graph/copy.h"
#include "graph/operator.h"
#include "quant/refit/apply.h"
#include "quant/refit/patches.h"

static const int64_t TO_PIXELS[] = {0, 2, 3, 1}, TO_PLANES[] = {0, 3, 1, 2};

static bool is_stored(const dnn_value *value)
{
    return value->type == DNN_FLOAT32 || !value->producer;
}

static bool is_made_within(const dnn_refit_stage *stage, const dnn_value *value)
{
    for (int i = 0; i < stage->node_count; i++) {
        if (value->producer == stage->nodes[i])
            return true;
    }
    return false;
}

static bool append(dnn_heap *heap, const dnn_value ***list, int *count, const dnn_value *value,
                   dnn_error *error)
{
    for (int i = 0; i < *count; i++) {
        if ((*list)[i] == value)
            return true;
    }
    *list = dnn_heap_extend(heap, (void *)*list, *count, sizeof(dnn_value *), error);
    if (*list)
        (*list)[(*count)++] = value;
    return *list != NULL;
}

static bool list_ports(dnn_refit_stage *stage, dnn_heap *heap, dnn_error *error)
{
    bool ok = true;
    for (int i = 0; i < stage->node_count; i++) {
        const dnn_node *node = stage->nodes[i];
        for (int j = 0; ok && j < node->input_count; j++) {
            const dnn_value *input = node->inputs[j];
            ok = !input || input->constant || is_made_within(stage, input) ||
                 append(heap, &stage->inputs, &stage->input_count, input, error);
        }
    }
    const dnn_node *last = stage->nodes[stage->node_count - 1];
    for (int i = 0; ok && i < last->output_count; i++)
        ok = !is_stored(last->outputs[i]) ||
             append(heap, &stage->outputs, &stage->output_count, last->outputs[i], error);
    return ok;
}

static bool append_node(dnn_refit_stage *stage, const dnn_node *node, dnn_heap *heap,
                        dnn_error *error)
{
    stage->nodes =
        dnn_heap_extend(heap, (void *)stage->nodes, stage->node_count, sizeof(dnn_node *), error);
    if (stage->nodes)
        stage->nodes[stage->node_count++] = node;
    return stage->nodes != NULL;
}

static int compare_places(const void *left, const void *right)
{
    return (*(const dnn_node *const *)left)->index - (*(const dnn_node *const *)right)->index;
}

static bool bring_along(dnn_refit_stage *stage, dnn_heap *heap, dnn_error *error)
{
    for (int i = 0; i < stage->node_count; i++) {
        const dnn_node *node = stage->nodes[i];
        for (int j = 0; j < node->input_count; j++) {
            const dnn_value *input = node->inputs[j];
            if (input && !input->constant && !is_stored(input) && !is_made_within(stage, input) &&
                !append_node(stage, input->producer, heap, error))
                return false;
        }
    }
    qsort((void *)stage->nodes, stage->node_count, sizeof(dnn_node *), compare_places);
    return true;
}

/* Whether the value goes unrounded to a node that is fused with its producer. */
static bool is_passed_on(const dnn_quant_plan *plan, const dnn_value *value)
{
    return value->producer->output_count == 1 && is_stored(value) &&
           !plan->formats[value->index].bits &&
           (dnn_is_fused_away(value) || dnn_is_beside_gains(value));
}

dnn_refit_stage *dnn_find_stages(const dnn_graph *graph, const dnn_quant_plan *plan, dnn_heap *heap,
                                 int *count, dnn_error *error)
{
    dnn_refit_stage *stages = dnn_heap_alloc(heap, graph->node_count, sizeof *stages, error);
    bool *is_due = stages ? dnn_find_backbone(graph, error) : NULL;
    bool ok = is_due != NULL;
    *count = 0;
    for (int i = 0; ok && i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        const dnn_value *result = node->outputs[0];
        if (!is_due[i] || result->constant)
            continue;
        dnn_refit_stage *stage = &stages[(*count)++];
        stage->layer = node;
        ok = append_node(stage, node, heap, error);
        for (; ok && is_passed_on(plan, result); result = result->last_reader->outputs[0]) {
            ok = append_node(stage, result->last_reader, heap, error);
            is_due[result->last_reader->index] = false;
        }
        ok = ok && bring_along(stage, heap, error) && list_ports(stage, heap, error);
    }
    free(is_due);
    return ok ? stages : NULL;
}

/* A stage as a graph of its own. Its values have the names of their originals. */
typedef struct stage_graph {
    dnn_graph graph;
    dnn_builder builder;
    dnn_map twins;
} stage_graph;

static void set_twin(stage_graph *self, const dnn_value *original, dnn_value *twin)
{
    if (!self->builder.failed)
        dnn_build_check(&self->builder, dnn_map_put(&self->twins, &self->graph.heap, original->name,
                                                    twin, self->builder.error));
}

static dnn_value *build_transpose(dnn_builder *builder, dnn_value *value, const int64_t *order)
{
    dnn_node *node = dnn_build_node(builder, "Transpose", "transpose", value);
    dnn_build_ints(builder, node, "perm", order, 4);
    return dnn_build_finish(builder, node);
}

static void add_input(stage_graph *self, const dnn_value *original)
{
    dnn_value *input = dnn_build_value(&self->builder, original->name);
    if (!input)
        return;
    input->type = original->type;
    input->shape = original->shape;
    dnn_build_mark_input(&self->builder, input);
    if (dnn_is_kept_as_pixels(original)) {
        for (int axis = 0; axis < 4; axis++)
            input->shape.dims[axis] = original->shape.dims[TO_PIXELS[axis]];
        input = build_transpose(&self->builder, input, TO_PLANES);
    }
    set_twin(self, original, input);
}

static void add_node(stage_graph *self, const dnn_node *original, const dnn_quant_plan *plan)
{
    dnn_builder *builder = &self->builder;
    dnn_node *node = dnn_build_node(builder, original->kind, original->name, NULL);
    for (int i = 0; i < original->input_count; i++) {
        const dnn_value *input = original->inputs[i];
        dnn_value *twin = input ? dnn_map_get(&self->twins, input->name) : NULL;
        if (input && input->constant)
            twin = dnn_build_constant(builder, input->name, input->shape, input->constant);
        dnn_build_input(builder, node, twin);
    }
    for (int i = 0; i < original->attribute_count; i++)
        dnn_build_attribute(builder, node, original->attributes[i]);
    for (int i = 0; i < original->output_count; i++) {
        dnn_value *output = dnn_build_value(builder, original->outputs[i]->name);
        dnn_build_output(builder, node, output);
        set_twin(self, original->outputs[i], output);
    }
    if (plan && !builder->failed)
        dnn_round_constants(builder, node, original, plan);
    dnn_build_finish(builder, node);
}

static bool build_stage(stage_graph *self, const dnn_refit_stage *stage, const dnn_quant_plan *plan)
{
    dnn_builder *builder = &self->builder;
    for (int i = 0; i < stage->input_count; i++)
        add_input(self, stage->inputs[i]);
    for (int i = 0; i < stage->node_count; i++)
        add_node(self, stage->nodes[i], plan);
    for (int i = 0; i < stage->output_count; i++) {
        dnn_value *output = dnn_map_get(&self->twins, stage->outputs[i]->name);
        if (dnn_is_kept_as_pixels(stage->outputs[i]))
            output = build_transpose(builder, output, TO_PIXELS);
        dnn_build_mark_output(builder, output);
    }
    return !builder->failed && dnn_graph_tidy(&self->graph, builder->error);
}

void dnn_round_values(const float *values, size_t count, dnn_quant_format format,
                      dnn_rounding rounding, float *rounded)
{
    float low = (float)(dnn_lowest_level(format) - format.zero_point);
    float high = (float)(dnn_highest_level(format) - format.zero_point);
    float per_step = 1 / format.step;
    /* The other rules round to the nearest from a little to one side. */
    const float nudge = 0x1p-12F;
    float offset =
        rounding == DNN_ROUND_EVEN ? 0 : nudge - (rounding == DNN_ROUND_FLOOR ? 0.5F : 0);
    for (size_t i = 0; i < count; i++)
        rounded[i] = dnn_nearest_level(values[i] * per_step + offset, low, high) * format.step;
}

typedef struct rounding_sink {
    dnn_memory_sink memory;
    dnn_quant_format format;
    dnn_rounding rounding;
} rounding_sink;

static bool write_rounded(dnn_sink *sink, size_t first, size_t count, const void *elements,
                          dnn_error *error)
{
    (void)error;
    const rounding_sink *self = (const rounding_sink *)sink;
    dnn_round_values(elements, count, self->format, self->rounding,
                     (float *)self->memory.elements + first);
    return true;
}

static bool run_samples(const dnn_refit_stage *stage, const dnn_quant_plan *plan,
                        dnn_tensor_store store, int sample_count, dnn_engine *engine,
                        dnn_heap *heap, dnn_error *error)
{
    dnn_memory_data *data = dnn_heap_alloc(heap, stage->input_count, sizeof *data, error);
    rounding_sink *sinks = dnn_heap_alloc(heap, stage->output_count, sizeof *sinks, error);
    bool ok = data && sinks;
    for (int sample = 0; ok && sample < sample_count; sample++) {
        for (int i = 0; i < stage->input_count; i++) {
            const dnn_value *input = stage->inputs[i];
            data[i] = dnn_data_borrow(input->type, (size_t)dnn_shape_count(&input->shape),
                                      store[input->index][sample]);
            engine->inputs[i] = (dnn_input_binding){&data[i].data, 0};
        }
        for (int i = 0; i < stage->output_count; i++) {
            const dnn_value *output = stage->outputs[i];
            sinks[i].memory = dnn_sink_to_memory(output->type, store[output->index][sample]);
            if (plan && plan->formats[output->index].bits) {
                sinks[i].memory.sink = (dnn_sink){.write = write_rounded};
                sinks[i].format = plan->formats[output->index];
                sinks[i].rounding = plan->options->rounding;
            }
            engine->outputs[i] = (dnn_output_binding){&sinks[i].memory.sink, 0};
        }
        ok = dnn_engine_pass(engine, error);
    }
    return ok;
}

bool dnn_run_stage(const dnn_refit_stage *stage, const dnn_quant_plan *plan, dnn_tensor_store store,
                   int sample_count, int threads, dnn_error *error)
{
    stage_graph self = {0};
    self.builder = (dnn_builder){&self.graph, error, false};
    dnn_engine engine = {0};
    dnn_run_options options = {.plan = &(dnn_plan_options){DNN_SCHEDULE_WHOLE_LAYERS},
                               .threads = threads};
    bool ok = build_stage(&self, stage, plan) &&
              dnn_engine_start(&engine, &self.graph, (dnn_lower_options){0}, &options, error) &&
              run_samples(stage, plan, store, sample_count, &engine, &self.graph.heap, error);
    dnn_engine_release(&engine);
    dnn_graph_release(&self.graph);
    return ok;
}

/* Keeps every input, which cutting the graph would not. */
static bool end_at(dnn_graph *graph, const dnn_value *const *values, int count, dnn_error *error)
{
    dnn_builder builder = {graph, error, false};
    for (int i = 0; i < graph->output_count; i++)
        graph->outputs[i]->is_output = graph->outputs[i]->is_state = false;
    graph->output_count = 0;
    graph->outputs = NULL;
    for (int i = 0; i < count; i++) {
        dnn_value *output = dnn_map_get(&graph->values, values[i]->name);
        if (dnn_is_kept_as_pixels(output))
            output = build_transpose(&builder, output, TO_PIXELS);
        dnn_build_mark_output(&builder, output);
    }
    return !builder.failed && dnn_graph_tidy(graph, error);
}

bool dnn_run_up_to(const dnn_graph *graph, const dnn_quant_plan *plan,
                   const dnn_value *const *values, int count, const dnn_samples *samples,
                   int threads, dnn_tensor_store store, dnn_error *error)
{
    dnn_graph copy;
    dnn_engine engine = {0};
    dnn_run_options options = {.plan = &(dnn_plan_options){DNN_SCHEDULE_WHOLE_LAYERS},
                               .threads = threads};
    bool ok = dnn_graph_copy(graph, &copy, error) &&
              (!plan || dnn_apply_quant_plan(&copy, plan, error)) &&
              end_at(&copy, values, count, error) &&
              dnn_engine_start(&engine, &copy, (dnn_lower_options){0}, &options, error);
    dnn_memory_sink *sinks = ok ? dnn_heap_alloc(&copy.heap, count, sizeof *sinks, error) : NULL;
    ok = sinks != NULL;
    for (int sample = 0; ok && sample < samples->count; sample++) {
        for (int i = 0; i < count; i++) {
            sinks[i] = dnn_sink_to_memory(DNN_FLOAT32, store[values[i]->index][sample]);
            engine.outputs[i] = (dnn_output_binding){&sinks[i].sink, 0};
        }
        ok = dnn_samples_run(samples, sample, &engine, error);
    }
    dnn_engine_release(&engine);
    dnn_graph_release(&copy);
    return ok;
}
