/* IF and WHILE. A subgraph is read anew each time that it runs, so a loop comes out unrolled. */
#include <string.h>

#include "base/text.h"
#include "graph/control.h"
#include "import/tflite/tflite.h"

enum { IF_TRUE, IF_FALSE };
enum { WHILE_CONDITION, WHILE_BODY };

typedef struct dnn_tflite_subgraph {
    dnn_tflite_tensor *tensors; /* kept from one call to the next, for their constants */
    int last_survey;
    bool is_running;
} subgraph;

/* Copies of tensors, as a call overwrites its own. */
typedef struct values {
    dnn_tflite_tensor *items;
    int count;
} values;

static void *allocate(dnn_tflite *self, size_t count, size_t size)
{
    dnn_builder *builder = self->layer.builder;
    void *items =
        builder->failed ? NULL : dnn_heap_alloc(&self->import->work, count, size, builder->error);
    return dnn_build_check(builder, items != NULL) ? items : NULL;
}

static values copy_values(dnn_tflite *self, dnn_tflite_tensor *const *tensors, int count)
{
    values copy = {allocate(self, count, sizeof *copy.items), count};
    for (int i = 0; copy.items && i < count; i++) {
        if (tensors[i] && (tensors[i]->stored.value || tensors[i]->variable))
            copy.items[i] = *tensors[i];
        else
            dnn_build_fail(self->layer.builder, "a tensor that it hands on has no value");
    }
    return self->layer.builder->failed || !copy.items ? (values){0} : copy;
}

static bool has_unknown(values list)
{
    for (int i = 0; i < list.count; i++) {
        if (dnn_value_is_unknown(list.items[i].stored.value))
            return true;
    }
    return false;
}

/* The subgraph that a field of these options names; NULL after a failure. */
static subgraph *subgraph_at(dnn_tflite *self, dnn_flat_table options, int field, int depth,
                             dnn_flat_table *table)
{
    dnn_builder *builder = self->layer.builder;
    dnn_tflite_calls *calls = self->calls;
    int64_t index = dnn_flat_integer(options, field, DNN_INT32, 0);
    *table = dnn_flat_table_at(self->subgraphs, index);
    if (!calls->subgraphs)
        calls->subgraphs = allocate(self, self->subgraphs.count, sizeof(subgraph));
    if (builder->failed || !calls->subgraphs)
        return NULL;
    if (index == 0 || calls->subgraphs[index].is_running)
        dnn_build_fail(builder, "subgraph %d calls itself", (int)index);
    if (depth > DNN_MAX_NESTING)
        dnn_build_fail(builder, "subgraphs are nested more than %d deep, which is the limit",
                       DNN_MAX_NESTING);
    return builder->failed ? NULL : &calls->subgraphs[index];
}

static void take_value(dnn_tflite *self, dnn_tflite_tensor *tensor, const dnn_tflite_tensor *given)
{
    if (tensor->type != given->type || tensor->is_constant)
        dnn_build_fail(self->layer.builder, "'%s' cannot take the value of '%s'", tensor->name,
                       given->name);
    if (self->layer.builder->failed)
        return;
    tensor->variable = given->variable;
    tensor->stored = given->stored;
    tensor->real = (dnn_nhwc){0};
    if (given->real.value && dnn_tflite_same_scale(tensor->format, given->format))
        tensor->real = given->real;
    /* Weights may come as an argument, and then bring their scales. */
    if (given->stored.value && given->stored.value->constant && given->format.scale != 0) {
        tensor->quantization = given->quantization;
        tensor->format = given->format;
    }
}

static values run(dnn_tflite *inner, dnn_flat_table table, values arguments)
{
    dnn_builder *builder = inner->layer.builder;
    int count;
    dnn_tflite_tensor **ends = dnn_tflite_subgraph_inputs(inner, table, &count);
    if (ends && count != arguments.count)
        dnn_build_fail(builder, "its subgraph takes %d inputs, not %d", count, arguments.count);
    for (int i = 0; ends && i < count && !builder->failed; i++)
        take_value(inner, ends[i], &arguments.items[i]);
    if (!builder->failed)
        dnn_build_check(builder, dnn_tflite_read_operators(inner, table));
    ends = dnn_tflite_subgraph_outputs(inner, table, &count);
    return ends ? copy_values(inner, ends, count) : (values){0};
}

static values call(dnn_tflite *self, int field, values arguments, int result_count)
{
    dnn_builder *builder = self->layer.builder;
    dnn_flat_table table;
    subgraph *callee = subgraph_at(self, self->options, field, self->depth + 1, &table);
    if (!callee)
        return (values){0};
    dnn_tflite inner = *self;
    inner.depth++;
    inner.tensor_tables = dnn_tflite_subgraph_tensors(table);
    if (!dnn_tflite_spend(self, inner.tensor_tables.count))
        return (values){0};
    if (!callee->tensors)
        callee->tensors = allocate(self, inner.tensor_tables.count, sizeof *callee->tensors);
    inner.tensors = callee->tensors;
    for (int i = 0; inner.tensors && i < inner.tensor_tables.count; i++) {
        if (!inner.tensors[i].is_constant)
            inner.tensors[i].stored = inner.tensors[i].real = (dnn_nhwc){0};
    }
    callee->is_running = true;
    values results = builder->failed ? (values){0} : run(&inner, table, arguments);
    callee->is_running = false;
    self->has_integers = inner.has_integers;
    self->has_noted_approximation = inner.has_noted_approximation;
    if (results.count != result_count)
        dnn_build_fail(builder, "its subgraph gives %d outputs, not %d", results.count,
                       result_count);
    return builder->failed ? (values){0} : results;
}

/* Stands in for the operator, as reading these values and then what earlier stand-ins give. */
static void stand_in(dnn_tflite *self, const char *kind, values list)
{
    dnn_nhwc_layer *layer = &self->layer;
    dnn_value *earlier = layer->outputs[0].value;
    const char *name = earlier && kind ? dnn_nhwc_part(layer, kind) : layer->name;
    dnn_node *node = dnn_build_stand_in(layer->builder, kind, name);
    for (int i = 0; i < list.count; i++) {
        const dnn_tflite_tensor *item = &list.items[i];
        dnn_build_input(layer->builder, node,
                        item->real.value ? item->real.value : item->stored.value);
    }
    dnn_build_input(layer->builder, node, earlier);
    for (int i = 0; i < layer->output_count; i++)
        layer->outputs[i] = (dnn_nhwc){dnn_build_unknown(layer->builder, node, layer->name), false};
}

/* Makes a stand-in for each kind of operator in the two subgraphs that is not supported. */
static void survey(dnn_tflite *self, dnn_flat_table options, int depth, values inputs,
                   dnn_map *missing)
{
    dnn_builder *builder = self->layer.builder;
    for (int field = 0; field < 2; field++) {
        dnn_flat_table table;
        subgraph *callee = subgraph_at(self, options, field, depth, &table);
        if (!callee || callee->last_survey == self->calls->surveys)
            continue;
        callee->last_survey = self->calls->surveys;
        dnn_flat_vector operators = dnn_tflite_subgraph_operators(table);
        for (int i = 0; i < operators.count && dnn_tflite_spend(self, 1); i++) {
            dnn_flat_table op = dnn_flat_table_at(operators, i);
            const char *kind = dnn_tflite_kind_of(self, op);
            if (dnn_text_lists(DNN_TFLITE_CONTROL_OPERATORS, kind)) {
                survey(self, dnn_tflite_options_of(op), depth + 1, inputs, missing);
            } else if (!dnn_tflite_operator_named(kind) && !dnn_map_get(missing, kind) &&
                       !dnn_text_lists(DNN_TFLITE_VARIABLE_OPERATORS, kind)) {
                stand_in(self, kind, inputs);
                dnn_build_check(
                    builder, dnn_map_put(missing, &self->import->work, kind, self, builder->error));
            }
        }
    }
}

/* The operator's result, as a value of its own that can take its name. */
static void give(dnn_tflite *self, int index, const dnn_tflite_tensor *result)
{
    dnn_builder *builder = self->layer.builder;
    dnn_tflite_tensor *output = self->outputs[index];
    if (output->type != result->type)
        dnn_build_fail(builder, "'%s' cannot take the value of '%s'", output->name, result->name);
    output->variable = result->variable;
    if (result->stored.value)
        self->layer.outputs[index] = (dnn_nhwc){
            dnn_build_simple(builder, "Identity", output->name, result->stored.value, NULL),
            result->stored.is_planar};
}

static void give_all(dnn_tflite *self, values results)
{
    if (has_unknown(results)) {
        stand_in(self, NULL, results);
        return;
    }
    for (int i = 0; i < results.count; i++)
        give(self, i, &results.items[i]);
}

/* NULL after a failure. An open shape may be all that keeps it from being a constant. */
static dnn_value *condition_in(dnn_tflite *self, values list)
{
    dnn_builder *builder = self->layer.builder;
    dnn_value *condition = list.count > 0 ? list.items[0].stored.value : NULL;
    if (!condition)
        dnn_build_fail(builder, "it has no condition");
    else if (!condition->constant && !dnn_value_is_unknown(condition) && !builder->failed)
        dnn_build_check(builder, dnn_expect_fixed_inputs(builder->graph, builder->error));
    return builder->failed ? NULL : condition;
}

static void choose(dnn_tflite *self, dnn_value *condition, values if_true, values if_false)
{
    dnn_builder *builder = self->layer.builder;
    for (int i = 0; i < if_true.count && i < if_false.count; i++) {
        dnn_nhwc sides[] = {if_true.items[i].stored, if_false.items[i].stored};
        dnn_shape shapes[] = {dnn_nhwc_shape(sides[0]), dnn_nhwc_shape(sides[1])};
        if (!sides[0].value || !sides[1].value || !dnn_shape_equal(&shapes[0], &shapes[1])) {
            stand_in(self, "IF on data with branches of different shapes", if_true);
            return;
        }
        dnn_nhwc_align(builder, sides, 2);
        dnn_node *choice = dnn_build_choice(builder, dnn_nhwc_part(&self->layer, "choice"),
                                            condition, sides[0].value, sides[1].value);
        dnn_tflite_tensor chosen = if_true.items[i];
        chosen.stored = (dnn_nhwc){dnn_build_finish(builder, choice), sides[0].is_planar};
        give(self, i, &chosen);
    }
}

static void read_if(dnn_tflite *self, values inputs)
{
    dnn_value *condition = condition_in(self, inputs);
    if (!condition)
        return;
    values arguments = {inputs.items + 1, inputs.count - 1};
    int count = self->layer.output_count;
    if (condition->constant) {
        int side = dnn_build_truth(self->layer.builder, condition) ? IF_TRUE : IF_FALSE;
        give_all(self, call(self, side, arguments, count));
        return;
    }
    bool was_conditional = self->is_conditional;
    self->is_conditional = true;
    values if_true = call(self, IF_TRUE, arguments, count);
    values if_false = call(self, IF_FALSE, arguments, count);
    self->is_conditional = was_conditional;
    if (has_unknown(if_true) || has_unknown(if_false)) {
        stand_in(self, NULL, if_true);
        stand_in(self, NULL, if_false);
    } else {
        choose(self, condition, if_true, if_false);
    }
}

static void read_while(dnn_tflite *self, values inputs)
{
    dnn_builder *builder = self->layer.builder;
    if (inputs.count != self->layer.output_count)
        dnn_build_fail(builder, "its inputs and outputs differ in number");
    values carried = inputs;
    while (!has_unknown(carried)) {
        values test = call(self, WHILE_CONDITION, carried, 1);
        const dnn_value *condition = condition_in(self, test);
        if (!condition)
            return;
        if (!condition->constant) {
            bool is_unknown = has_unknown(test);
            stand_in(self, is_unknown ? NULL : "WHILE whose length depends on the data",
                     is_unknown ? test : inputs);
            return;
        }
        if (!dnn_build_truth(builder, condition) ||
            !dnn_build_count_step(builder, &self->calls->steps))
            break;
        carried = call(self, WHILE_BODY, carried, inputs.count);
    }
    give_all(self, carried);
}

void dnn_tflite_control(dnn_tflite *self, const char *kind)
{
    dnn_nhwc_layer *layer = &self->layer;
    values inputs = copy_values(self, self->inputs, layer->input_count);
    dnn_map missing = {0};
    self->calls->surveys++;
    survey(self, self->options, self->depth + 1, inputs, &missing);
    if (layer->builder->failed)
        return;
    if (missing.count > 0 || has_unknown(inputs))
        stand_in(self, NULL, inputs);
    else if (strcmp(kind, "IF") == 0)
        read_if(self, inputs);
    else
        read_while(self, inputs);
    for (int i = 0; i < layer->output_count; i++) {
        if (layer->outputs[i].value)
            dnn_tflite_write(self, self->outputs[i], layer->outputs[i]);
    }
}
