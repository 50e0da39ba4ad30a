#include "ops/typed.h"

static dnn_elements operand_at(const dnn_op *op, const dnn_call *call, int input, int y, int x)
{
    const dnn_tensor *tensor = op->inputs[input];
    if (!tensor)
        return (dnn_elements){DNN_NO_TYPE};
    return (dnn_elements){
        .type = tensor->type,
        .first =
            dnn_pixel(&call->inputs[input], tensor->rows == 1 ? 0 : y, tensor->width == 1 ? 0 : x),
        .repeats = tensor->channels == 1,
    };
}

static void run_function(const dnn_op *op, const dnn_call *call)
{
    const dnn_tensor *output = op->outputs[0];
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < output->width; x++)
            dnn_apply_function(dnn_function_of(op), operand_at(op, call, 0, y, x),
                               operand_at(op, call, 1, y, x), output->type,
                               dnn_pixel(&call->outputs[0], y, x), (size_t)output->channels);
    }
}

static bool check_divisors(const dnn_op *op, const dnn_call *call, dnn_error *error)
{
    const dnn_tensor *divisors = op->inputs[1];
    if (!divisors)
        return true;
    dnn_rows rows = dnn_same_rows(op, 1, call->rows);
    for (int y = rows.begin; y < rows.end; y++) {
        for (int x = 0; x < divisors->width; x++) {
            if (dnn_divides_by_zero(dnn_function_of(op), operand_at(op, call, 1, y, x),
                                    (size_t)divisors->channels))
                return dnn_fail(error, "an integer is divided by zero");
        }
    }
    return true;
}

static void run_reduce(const dnn_op *op, const dnn_call *call)
{
    const dnn_reducing *self = dnn_reducing_of(op);
    const dnn_tensor *input = op->inputs[0];
    size_t count = (size_t)input->channels;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < input->width; x++) {
            const void *terms = dnn_pixel(&call->inputs[0], y, x);
            void *result = dnn_pixel(&call->outputs[0], y, x);
            if (self->finds_position)
                *(int64_t *)result = dnn_find_extreme(self->reduction.combine, self->takes_last,
                                                      input->type, terms, count);
            else
                dnn_reduce_elements(&self->reduction, input->type, terms, count, result);
        }
    }
}

static void run_running_sum(const dnn_op *op, const dnn_call *call)
{
    const dnn_tensor *input = op->inputs[0];
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < input->width; x++)
            dnn_sum_running(*dnn_running_sum_of(op), input->type, dnn_pixel(&call->inputs[0], y, x),
                            (size_t)input->channels, dnn_pixel(&call->outputs[0], y, x));
    }
}

static const dnn_kernel function_reference = {.name = "reference", .run = run_function};
static const dnn_kernel reduce_reference = {.name = "reference", .run = run_reduce};
static const dnn_kernel running_sum_reference = {.name = "reference", .run = run_running_sum};

const dnn_family dnn_function_family = {
    .name = "function",
    .input_count = 2,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_function),
    .reference = &function_reference,
    .rows_read = dnn_same_rows,
    .check = check_divisors,
    .pointwise_inputs = 3,
};

const dnn_family dnn_reduce_family = {
    .name = "reduce",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_reducing),
    .reference = &reduce_reference,
    .rows_read = dnn_same_rows,
};

const dnn_family dnn_running_sum_family = {
    .name = "running_sum",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_running_sum),
    .reference = &running_sum_reference,
    .rows_read = dnn_same_rows,
};
