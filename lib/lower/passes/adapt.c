/* Rewrites that a target asks for, once every node has been lowered. */
#include "lower/passes/passes.h"
#include "ops/elementwise.h"
#include "ops/float_product.h"
#include "ops/matmul.h"
#include "ops/move.h"
#include "ops/pool.h"
#include "ops/recurrent.h"
#include "ops/typed.h"

static bool spans(const dnn_window_axis *axis, int size)
{
    return axis->size == size && axis->dilation == 1 && axis->pad_before == 0;
}

static bool can_accumulate(const dnn_op *op)
{
    if (op->family != &dnn_pool_family || dnn_pooling_of(op)->kind == DNN_POOL_ARGMAX)
        return false;
    const dnn_pooling *pooling = dnn_pooling_of(op);
    const dnn_tensor *input = op->inputs[0];
    if (input->rows == 1 || op->outputs[0]->rows != 1 || op->outputs[0]->width != 1 ||
        !spans(&pooling->window.y, input->rows) || !spans(&pooling->window.x, input->width))
        return false;
    if (input->type == DNN_FLOAT32)
        return dnn_op_is_float(op) && (pooling->kind == DNN_POOL_MAX || !pooling->is_turned);
    int64_t count = (int64_t)input->rows * input->width;
    return dnn_type_is_quantized(input->type) && dnn_type_is_quantized(op->outputs[0]->type) &&
           count * dnn_largest_distance(input->type, op->formats[0].zero_point) <= INT32_MAX;
}

static bool accumulate(dnn_lowering *self, dnn_op *op)
{
    op->family = &dnn_accumulate_family;
    if (dnn_pooling_of(op)->kind == DNN_POOL_MAX)
        return dnn_append_op(self, op);
    self->layer = op->name;
    dnn_op *mean = dnn_new_op(self, &dnn_mean_family);
    if (!mean)
        return false;
    dnn_mean_of(mean)->count = dnn_pool_divisor(op, 0, 0);
    mean->epilogue = op->epilogue;
    mean->formats[0] = op->formats[0];
    mean->outputs[0] = op->outputs[0];
    dnn_type type = dnn_op_is_float(op) ? DNN_FLOAT32 : DNN_INT32;
    op->outputs[0] = mean->inputs[0] = dnn_new_tensor_like(self, mean->outputs[0], type);
    return op->outputs[0] && dnn_append_op(self, op) && dnn_append_op(self, mean);
}

static bool is_float_product(const dnn_op *op)
{
    return (op->family == &dnn_conv_family || op->family == &dnn_matmul_family) &&
           dnn_op_is_float(op);
}

static bool append_float_product(dnn_lowering *self, const dnn_op *op)
{
    self->layer = op->name;
    dnn_op *product = dnn_new_op(self, &dnn_float_product_family);
    if (!product)
        return false;
    product->parameters = op->parameters;
    product->epilogue = op->epilogue;
    product->outputs[0] = op->outputs[0];
    for (int i = 0; i < op->input_count; i++) {
        bool is_right = op->family == &dnn_matmul_family && i == DNN_MATMUL_RIGHT;
        product->inputs[is_right ? DNN_FLOAT_PRODUCT_RIGHT : i] = op->inputs[i];
    }
    return dnn_append_op(self, product);
}

/* The operation just before, if it makes floats of bytes and `op` is one function of all those. */
static const dnn_op *dequantizer_of(const dnn_program *program, const dnn_op *op)
{
    if (op->family != &dnn_unary_family || dnn_unary_of(op)->kind == DNN_UNARY_NONE ||
        op->epilogue.activation.slopes || program->op_count == 0)
        return NULL;
    const dnn_op *last = program->ops[program->op_count - 1];
    bool is_source = last->family == &dnn_convert_family && last->outputs[0] == op->inputs[0];
    return is_source && dnn_type_size(last->inputs[0]->type) == 1 ? last : NULL;
}

/* A final sigmoid, say, has only 256 results. */
static bool append_float_table(dnn_lowering *self, const dnn_op *op, const dnn_op *dequantizer)
{
    self->layer = op->name;
    dnn_op *lookup = dnn_new_op(self, &dnn_lookup_family);
    float *table = dnn_lower_alloc(self, UINT8_MAX + 1, sizeof *table);
    if (!lookup || !table)
        return false;
    lookup->inputs[0] = dequantizer->inputs[0];
    lookup->outputs[0] = op->outputs[0];
    dnn_lookup_of(lookup)->table = table;
    int32_t lowest = (int32_t)dnn_type_min(lookup->inputs[0]->type);
    for (int i = 0; i <= UINT8_MAX; i++) {
        float value = dnn_dequantize_value(lowest + i, dequantizer->formats[0]);
        table[i] = dnn_activate(&op->epilogue.activation, 0,
                                (float)dnn_unary_apply(dnn_unary_of(op), value));
    }
    return dnn_append_op(self, lookup);
}

/* Puts a new operation between a store and what it stored. */
static dnn_op *insert_before(dnn_lowering *self, dnn_op *store, const dnn_family *family,
                             dnn_type type)
{
    self->layer = store->name;
    dnn_op *op = dnn_new_op(self, family);
    if (!op)
        return NULL;
    op->inputs[0] = store->inputs[0];
    op->formats[0] = dnn_port_of(store)->format;
    op->outputs[0] = store->inputs[0] = dnn_new_tensor_like(self, op->inputs[0], type);
    return op->outputs[0] && dnn_append_op(self, op) ? op : NULL;
}

static bool insert_format_table(dnn_lowering *self, dnn_op *store, const dnn_op *load)
{
    dnn_type type = load->outputs[0]->type;
    dnn_op *op = insert_before(self, store, &dnn_lookup_family, type);
    void *table = op ? dnn_lower_alloc(self, dnn_op_table_bytes(op), 1) : NULL;
    if (!table)
        return false;
    dnn_type from = op->inputs[0]->type;
    for (int64_t level = dnn_type_min(from); level <= dnn_type_max(from); level++)
        dnn_level_set(type, table, (size_t)(level - dnn_type_min(from)),
                      dnn_quantize_value(dnn_dequantize_value((int32_t)level, op->formats[0]),
                                         dnn_port_of(load)->format, type, self->rounding));
    dnn_lookup_of(op)->table = table;
    return true;
}

/* Does what a store and the next pass's load would do to the state, through floats or a cast. */
static bool convert_state(dnn_lowering *self, dnn_op *store, const dnn_op *load)
{
    dnn_quant_params from = dnn_port_of(store)->format;
    dnn_quant_params to = dnn_port_of(load)->format;
    dnn_type type = load->outputs[0]->type;
    if (from.scale > 0 && to.scale > 0 && dnn_type_size(store->inputs[0]->type) == 1)
        return insert_format_table(self, store, load);
    if (from.scale > 0 && !insert_before(self, store, &dnn_convert_family, DNN_FLOAT32))
        return false;
    if (to.scale > 0) {
        dnn_op *rounding = insert_before(self, store, &dnn_convert_family, type);
        if (rounding)
            dnn_conversion_of(rounding)->result_format = to;
        return rounding != NULL;
    }
    dnn_type outer = dnn_port_of(store)->type;
    return (store->inputs[0]->type == outer ||
            insert_before(self, store, &dnn_function_family, outer)) &&
           (outer == type || insert_before(self, store, &dnn_function_family, type));
}

/* Gives the state the type and the format that its load has, so that copying it is enough. */
static bool match_state(dnn_lowering *self, int index)
{
    const dnn_op *load = dnn_state_port(self->program, &dnn_load_family, index);
    dnn_op *store = dnn_state_port(self->program, &dnn_store_family, index);
    dnn_port *port = dnn_port_of(store);
    dnn_quant_params wanted = dnn_port_of(load)->format;
    bool is_alike = store->inputs[0]->type == load->outputs[0]->type &&
                    port->format.scale == wanted.scale &&
                    port->format.zero_point == wanted.zero_point && port->type != DNN_FLOAT16;
    if (!is_alike && !convert_state(self, store, load))
        return false;
    port->format = wanted;
    port->meaning = dnn_port_of(load)->meaning;
    return true;
}

/* No concatenation may take the port's tensor in, and one that is some channels of another is
 * copied out. */
static bool make_contiguous(dnn_lowering *self, dnn_op *port)
{
    dnn_tensor *tensor = dnn_op_result(port);
    dnn_tensor *root = dnn_root_of(tensor);
    if (!root->constant && dnn_row_bytes(root) == dnn_row_bytes(tensor)) {
        root->must_stay_root = true;
        return true;
    }
    return insert_before(self, port, &dnn_copy_family, tensor->type) != NULL;
}

static bool stores_model_output(const dnn_program *program, const dnn_op *op)
{
    return op->family == &dnn_store_family && dnn_port_of(op)->index < program->model_output_count;
}

static bool append_adapted(dnn_lowering *self, dnn_op *op)
{
    const dnn_target *target = self->program->target;
    if (dnn_target_has(target, DNN_ACCUMULATES_POOLS) && can_accumulate(op))
        return accumulate(self, op);
    if (!dnn_target_has(target, DNN_HAS_SLOW_FLOATS))
        return dnn_append_op(self, op);
    if (is_float_product(op))
        return append_float_product(self, op);
    if (op->family == &dnn_recurrent_family)
        dnn_recurrent_of(op)->sums_in_floats = true;
    const dnn_op *dequantizer = dequantizer_of(self->program, op);
    return dequantizer ? append_float_table(self, op, dequantizer) : dnn_append_op(self, op);
}

/* A small core aligns rows to 4 bytes, which is too little for an int64 or a double. */
static bool align_wide_elements(dnn_lowering *self)
{
    dnn_program *program = self->program;
    for (int i = 0; i < program->tensor_count; i++) {
        size_t size = dnn_type_size(program->tensors[i]->type);
        if (size <= program->target->alignment || program->tensors[i]->constant)
            continue;
        dnn_target *wider =
            dnn_heap_copy(&program->heap, program->target, 1, sizeof *wider, self->error);
        if (!wider)
            return false;
        wider->alignment = size;
        program->target = wider;
    }
    return true;
}

bool dnn_adapt_to_target(dnn_lowering *self)
{
    dnn_program *program = self->program;
    bool has_contiguous_ports = dnn_target_has(program->target, DNN_CONTIGUOUS_PORTS);
    for (int i = 0; has_contiguous_ports && i < program->state_count; i++) {
        if (!match_state(self, i))
            return false;
    }
    dnn_op **ops = program->ops;
    int count = program->op_count;
    program->ops = NULL;
    program->op_count = 0;
    for (int i = 0; i < count; i++) {
        if (!stores_model_output(program, ops[i]) &&
            ((has_contiguous_ports && dnn_op_is_port(ops[i]) && !make_contiguous(self, ops[i])) ||
             !append_adapted(self, ops[i])))
            return false;
    }
    for (int i = 0; has_contiguous_ports && i < count; i++) {
        if (stores_model_output(program, ops[i]) && !make_contiguous(self, ops[i]))
            return false;
    }
    for (int i = 0; i < count; i++) {
        if (stores_model_output(program, ops[i]) && !dnn_append_op(self, ops[i]))
            return false;
    }
    return align_wide_elements(self);
}
