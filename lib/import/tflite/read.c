/* The model's first subgraph: its inputs, its operators in their stored order, and its outputs. */
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "graph/metadata.h"
#include "graph/operator.h"
#include "import/outline.h"
#include "import/tflite/tflite.h"

enum { MODEL_VERSION, MODEL_CODES, MODEL_SUBGRAPHS, MODEL_BUFFERS = 4 };
enum { GRAPH_TENSORS, GRAPH_INPUTS, GRAPH_OUTPUTS, GRAPH_OPERATORS };
enum { OPERATOR_CODE, OPERATOR_INPUTS, OPERATOR_OUTPUTS, OPERATOR_OPTIONS = 4 };
enum { CODE_OLD, CODE_CUSTOM, CODE_NEW = 3 };
enum { SCHEMA_VERSION = 3, CUSTOM = 32, MAX_TENSORS_OF_OPERATOR = 1 << 12, MAX_WORK = 1 << 21 };

static bool probe(const dnn_import *import)
{
    return import->head_count >= 8 && memcmp(import->head + 4, "TFL3", 4) == 0;
}

static void make_input(dnn_tflite *self, dnn_tflite_tensor *tensor, dnn_shape shape, int index)
{
    if (tensor->type == DNN_NO_TYPE)
        dnn_build_fail(self->layer.builder, "input '%s' does not hold numbers", tensor->name);
    dnn_tflite_write(self, tensor,
                     dnn_nhwc_input(self->import, tensor->name, tensor->type, shape, index));
}

/* Codes from 127 on have a wider field; old files have only the narrow one. */
const char *dnn_tflite_kind_of(dnn_tflite *self, dnn_flat_table op)
{
    dnn_flat_table entry =
        dnn_flat_table_at(self->codes, dnn_flat_integer(op, OPERATOR_CODE, DNN_UINT32, 0));
    int code = dnn_max((int)dnn_flat_integer(entry, CODE_OLD, DNN_INT8, 0),
                       (int)dnn_flat_integer(entry, CODE_NEW, DNN_INT32, 0));
    return code == CUSTOM ? dnn_flat_string(entry, CODE_CUSTOM)
                          : dnn_tflite_operator_name(code, self->layer.builder);
}

dnn_flat_table dnn_tflite_options_of(dnn_flat_table op)
{
    return dnn_flat_child(op, OPERATOR_OPTIONS);
}

bool dnn_tflite_spend(dnn_tflite *self, int count)
{
    self->calls->work += count;
    if (self->calls->work > MAX_WORK)
        dnn_build_fail(self->layer.builder,
                       "unrolled, it has more than %d operators and tensors, which is the limit",
                       MAX_WORK);
    return !self->layer.builder->failed;
}

/* An index of -1 is an absent input. */
static dnn_tflite_tensor **read_tensors(dnn_tflite *self, dnn_flat_vector indices,
                                        bool may_be_absent)
{
    dnn_builder *builder = self->layer.builder;
    if (indices.count > MAX_TENSORS_OF_OPERATOR)
        dnn_build_fail(builder, "a list of %d tensors is not supported", indices.count);
    if (!dnn_tflite_spend(self, self->depth > 0 ? 1 + indices.count : 0))
        return NULL;
    dnn_tflite_tensor **tensors =
        dnn_heap_alloc(&self->import->work, (size_t)dnn_max(indices.count, 4),
                       sizeof(dnn_tflite_tensor *), builder->error);
    for (int i = 0; tensors && i < indices.count; i++) {
        int64_t index = dnn_flat_integer_at(indices, i);
        tensors[i] = index == -1 && may_be_absent ? NULL : dnn_tflite_tensor_at(self, index);
    }
    return dnn_build_check(builder, tensors != NULL) ? tensors : NULL;
}

dnn_tflite_tensor **dnn_tflite_subgraph_inputs(dnn_tflite *self, dnn_flat_table graph, int *count)
{
    dnn_flat_vector indices = dnn_flat_numbers(graph, GRAPH_INPUTS, DNN_INT32);
    *count = indices.count;
    return read_tensors(self, indices, false);
}

dnn_tflite_tensor **dnn_tflite_subgraph_outputs(dnn_tflite *self, dnn_flat_table graph, int *count)
{
    dnn_flat_vector indices = dnn_flat_numbers(graph, GRAPH_OUTPUTS, DNN_INT32);
    *count = indices.count;
    return read_tensors(self, indices, false);
}

dnn_flat_vector dnn_tflite_subgraph_tensors(dnn_flat_table graph)
{
    return dnn_flat_tables(graph, GRAPH_TENSORS);
}

dnn_flat_vector dnn_tflite_subgraph_operators(dnn_flat_table graph)
{
    return dnn_flat_tables(graph, GRAPH_OPERATORS);
}

static void check_tensors(dnn_tflite *self, const dnn_tflite_operator *op)
{
    dnn_builder *builder = self->layer.builder;
    int count = self->layer.input_count;
    if (count < op->min_inputs || count > op->max_inputs)
        dnn_build_fail(builder, "%d inputs are not supported", count);
    for (int i = 0; i < count; i++) {
        const dnn_tflite_tensor *input = self->inputs[i];
        if (!input && (i < op->min_inputs || op->max_inputs == DNN_MANY))
            dnn_build_fail(builder, "input %d is missing", i + 1);
        else if (input && input->type == DNN_NO_TYPE)
            dnn_build_fail(builder, "the type of '%s' is not supported", input->name);
        else if (input && !input->stored.value && !(i < 32 && op->state_inputs >> i & 1))
            dnn_build_fail(builder, "'%s' has no data, and no earlier layer writes it",
                           input->name);
    }
    for (int i = 0; i < self->layer.output_count; i++) {
        if (self->outputs[i]->type == DNN_NO_TYPE)
            dnn_build_fail(builder, "the type of '%s' is not supported", self->outputs[i]->name);
    }
}

static void build_operator(dnn_tflite *self, const char *kind)
{
    dnn_nhwc_layer *layer = &self->layer;
    if (dnn_text_lists(DNN_TFLITE_CONTROL_OPERATORS, kind)) {
        dnn_tflite_control(self, kind);
        return;
    }
    const dnn_tflite_operator *op = dnn_tflite_operator_named(kind);
    for (int i = 0; i < layer->input_count; i++) {
        const dnn_tflite_tensor *input = self->inputs[i];
        if (input)
            layer->inputs[i] = input->real.value ? input->real : input->stored;
    }
    if (!op || dnn_nhwc_reads_unknown(layer)) {
        dnn_nhwc_stand_in(layer, op ? NULL : kind);
        for (int i = 0; i < layer->output_count; i++)
            dnn_tflite_write(self, self->outputs[i], layer->outputs[i]);
        return;
    }
    check_tensors(self, op);
    if (!layer->builder->failed)
        dnn_tflite_apply(self, op);
}

/* The subgraph that gives the variables their first values. */
static bool run_once(dnn_tflite *self)
{
    dnn_builder *builder = self->layer.builder;
    if (self->initializes || self->has_initialized)
        return dnn_fail(builder->error, "CALL_ONCE is supported only once");
    dnn_flat_table graph =
        dnn_flat_table_at(self->subgraphs, dnn_flat_integer(self->options, 0, DNN_INT32, 0));
    self->has_initialized = true;
    dnn_tflite once = *self;
    once.initializes = true;
    once.tensor_tables = dnn_flat_tables(graph, GRAPH_TENSORS);
    once.tensors = dnn_heap_alloc(&self->import->work, once.tensor_tables.count,
                                  sizeof *once.tensors, builder->error);
    return once.tensors && dnn_tflite_read_operators(&once, graph);
}

static bool read_operator(dnn_tflite *self)
{
    dnn_builder *builder = self->layer.builder;
    const char *kind = dnn_tflite_kind_of(self, self->table);
    dnn_flat_vector inputs = dnn_flat_numbers(self->table, OPERATOR_INPUTS, DNN_INT32);
    dnn_flat_vector outputs = dnn_flat_numbers(self->table, OPERATOR_OUTPUTS, DNN_INT32);
    self->options = dnn_tflite_options_of(self->table);
    self->inputs = read_tensors(self, inputs, true);
    self->outputs = read_tensors(self, outputs, false);
    if (!self->inputs || !self->outputs || builder->failed)
        return false;
    if (strcmp(kind, "CALL_ONCE") == 0)
        return run_once(self);
    if (dnn_text_lists(DNN_TFLITE_VARIABLE_OPERATORS, kind)) {
        dnn_tflite_use_variable(self, kind, inputs.count, outputs.count);
        return !builder->failed || dnn_fail_at(builder->error, "%s", kind);
    }
    if (outputs.count == 0 && dnn_text_lists(DNN_TFLITE_CONTROL_OPERATORS, kind))
        return dnn_fail(builder->error, "%s without outputs is not supported", kind);
    if (outputs.count == 0) /* it fills a table, say, and what reads that is refused */
        return true;
    const char *name = self->outputs[0]->name;
    if (dnn_nhwc_start(&self->layer, name, inputs.count, outputs.count, &self->import->work))
        build_operator(self, kind);
    for (int i = 0; i < outputs.count && self->depth == 0 && !builder->failed; i++) {
        dnn_tflite_tensor *output = self->outputs[i];
        bool is_known = output->stored.value && output->stored.value->type != DNN_NO_TYPE;
        if (dnn_nhwc_is_cut_from(self->import, output->name))
            make_input(self, output,
                       is_known ? dnn_nhwc_shape(output->stored) : dnn_tflite_shape(self, output),
                       -1);
    }
    return !builder->failed || dnn_fail_at(builder->error, "layer '%s' (%s)", name, kind);
}

bool dnn_tflite_read_operators(dnn_tflite *self, dnn_flat_table graph)
{
    dnn_flat_vector operators = dnn_tflite_subgraph_operators(graph);
    for (int i = 0; i < operators.count; i++) {
        self->table = dnn_flat_table_at(operators, i);
        if (!read_operator(self))
            return false;
    }
    return !self->layer.builder->failed;
}

static void read_outputs(dnn_tflite *self, dnn_flat_table graph)
{
    dnn_builder *builder = self->layer.builder;
    for (int i = 0; i < self->tensor_tables.count; i++) {
        const dnn_tflite_tensor *tensor = &self->tensors[i];
        if (tensor->stored.value && dnn_nhwc_is_cut_to(self->import, tensor->name))
            dnn_nhwc_expose(builder, tensor->stored, tensor->name);
    }
    if (self->import->options->to_count > 0)
        return;
    int count;
    dnn_tflite_tensor **outputs = dnn_tflite_subgraph_outputs(self, graph, &count);
    for (int i = 0; outputs && i < count; i++) {
        if (!outputs[i]->stored.value)
            dnn_build_fail(builder, "no layer writes the output '%s'", outputs[i]->name);
        dnn_build_mark_output(builder,
                              dnn_nhwc_expose(builder, outputs[i]->stored, outputs[i]->name));
    }
}

static void count_operators(dnn_tflite *self)
{
    for (int i = 0; i < self->subgraphs.count && !self->layer.builder->failed; i++) {
        dnn_flat_vector operators =
            dnn_tflite_subgraph_operators(dnn_flat_table_at(self->subgraphs, i));
        for (int j = 0; j < operators.count && dnn_tflite_spend(self, 1); j++)
            dnn_outline_count(self->import,
                              dnn_tflite_kind_of(self, dnn_flat_table_at(operators, j)));
    }
}

static void declare_ports(dnn_tflite *self, dnn_flat_table graph, dnn_flat_table signature,
                          bool are_outputs)
{
    int count;
    dnn_tflite_tensor **ports = are_outputs ? dnn_tflite_subgraph_outputs(self, graph, &count)
                                            : dnn_tflite_subgraph_inputs(self, graph, &count);
    for (int i = 0; ports && i < count && !self->layer.builder->failed; i++) {
        dnn_declared_port port = {
            .name = ports[i]->name,
            .is_output = are_outputs,
            .type = ports[i]->type,
            .shape = dnn_tflite_shape(self, ports[i]),
            .scale = ports[i]->format.scale,
            .zero_point = ports[i]->format.zero_point,
        };
        port.signature_name = dnn_tflite_signature_name(self, signature, are_outputs, ports[i],
                                                        &port.signature_place);
        dnn_outline_declare(self->import, port);
    }
}

static bool read_model(dnn_import *import)
{
    dnn_builder *builder = &import->builder;
    if (import->options->weights)
        return dnn_fail_as(builder->error, DNN_ERROR_WEIGHTS_UNWANTED,
                           "a TFLite model holds its own weights");
    dnn_flat_file file = {import->source, builder};
    dnn_flat_table model = dnn_flat_root(&file);
    int64_t version = dnn_flat_integer(model, MODEL_VERSION, DNN_UINT32, 0);
    if (version != SCHEMA_VERSION)
        dnn_build_fail(builder, "version %d of TFLite's schema is not supported", (int)version);
    dnn_flat_table graph = dnn_flat_table_at(dnn_flat_tables(model, MODEL_SUBGRAPHS), 0);
    struct dnn_tflite_variable *variables = NULL;
    dnn_tflite self = {
        .layer = {builder},
        .import = import,
        .buffers = dnn_flat_tables(model, MODEL_BUFFERS),
        .tensor_tables = dnn_flat_tables(graph, GRAPH_TENSORS),
        .subgraphs = dnn_flat_tables(model, MODEL_SUBGRAPHS),
        .codes = dnn_flat_tables(model, MODEL_CODES),
        .calls = &(dnn_tflite_calls){0},
        .variables = &variables,
    };
    if (builder->failed)
        return false;
    self.tensors = dnn_heap_alloc(&import->work, self.tensor_tables.count, sizeof *self.tensors,
                                  builder->error);
    if (!self.tensors)
        return false;

    dnn_flat_table signature = dnn_tflite_read_signature(&self, model, graph);
    if (import->outline) {
        count_operators(&self);
        declare_ports(&self, graph, signature, false);
        declare_ports(&self, graph, signature, true);
    }
    int count;
    dnn_tflite_tensor **inputs = dnn_tflite_subgraph_inputs(&self, graph, &count);
    for (int i = 0; inputs && i < count; i++)
        make_input(&self, inputs[i], dnn_tflite_shape(&self, inputs[i]), i);
    if (!dnn_tflite_read_operators(&self, graph))
        return false;
    read_outputs(&self, graph);
    dnn_tflite_read_metadata(&self, model, graph);
    dnn_tflite_keep_variables(&self);
    return !builder->failed &&
           (!self.has_integers ||
            dnn_metadata_set_rounding(builder->graph, DNN_ROUND_TWICE, builder->error));
}

const dnn_model_format dnn_tflite_format = {
    probe, read_model, "tflite", .list = dnn_tflite_list_operators, .is_channels_last = true};
