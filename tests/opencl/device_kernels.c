/* OpenCL device 0 against the reference kernels, on the cases of the kernel harness. */
#include <string.h>

#include "backends/opencl/blocks.h"
#include "backends/opencl/choice.h"
#include "backends/opencl/launch.h"
#include "kernel_trial.h"
#include "ops/conv.h"
#include "ops/interpolate.h"
#include "unit.h"

enum { SEEDS = 12, OUTPUT = DNN_CL_MAX_INPUTS, OPERANDS };

static dnn_cl_device device;
static dnn_cl_programs programs;
static trial current;

/* A buffer per operand, laid out as the trial has it on the host, guard bytes included. */
static dnn_plan plan_like(dnn_tensor *const *tensors, const dnn_view *const *views)
{
    dnn_plan plan = {.buffer_starts = trial_alloc(&current, OPERANDS, sizeof(size_t))};
    int slots = 0;
    for (int i = 0; i < OPERANDS; i++)
        slots += tensors[i] ? tensors[i]->rows : 0;
    plan.offsets = trial_alloc(&current, slots, sizeof(size_t));
    for (int i = 0, slot = 0; i < OPERANDS; i++) {
        if (!tensors[i])
            continue;
        size_t start = plan.buffer_starts[plan.buffer_count++] = plan.arena_bytes;
        tensors[i]->first_slot = slot;
        for (int row = 0; row < tensors[i]->rows; row++) {
            size_t offset = plan.offsets[slot++] = start + views[i]->row_offsets[row];
            plan.arena_bytes = dnn_max_size(plan.arena_bytes,
                                            offset + tensors[i]->width * views[i]->pixel_bytes + 1);
        }
    }
    return plan;
}

/* Every variant in every type would take many minutes to compile. So plain float convolutions take
 * all variants in turn, and each other set of options keeps to one. */
static dnn_cl_variant choose_variant(const dnn_cl_description *description)
{
    static uint64_t turn;
    const dnn_op *op = description->op;
    dnn_cl_variant variants[DNN_CL_MOST_VARIANTS];
    int count = dnn_cl_list_variants(description, variants);
    bool is_plain = count > 1 && dnn_op_is_float(op) && !dnn_conv_of(op)->is_transposed &&
                    op->epilogue.function.kind == DNN_UNARY_NONE;
    return variants[(is_plain ? turn++ : dnn_hash_text(description->variant.options)) % count];
}

static void run_on_device(const dnn_op *op, const dnn_call *call)
{
    dnn_error *error = &current.error;
    dnn_tensor *tensors[OPERANDS] = {[OUTPUT] = op->outputs[0]};
    const dnn_view *views[OPERANDS] = {[OUTPUT] = &call->outputs[0]};
    for (int i = 0; i < op->input_count; i++) {
        tensors[i] = dnn_op_packs(op, i) ? NULL : op->inputs[i];
        views[i] = &call->inputs[i];
    }
    dnn_plan plan = plan_like(tensors, views);
    dnn_cl_arena arena;
    require(dnn_cl_arena_create(&arena, &device, &plan, error), error);
    size_t bytes = 0;
    for (int i = 0, buffer = 0; i < OPERANDS; i++) {
        if (!tensors[i])
            continue;
        bytes = (i == OUTPUT ? plan.arena_bytes : plan.buffer_starts[buffer + 1]) -
                plan.buffer_starts[buffer];
        require(dnn_cl_upload(&device, arena.buffers[buffer++], 0, bytes, views[i]->base, error),
                error);
    }

    dnn_cl_description description = {op, &device, .tables.error = error};
    dnn_cl_describe(&description);
    assert_non_null(description.variant.source);
    dnn_cl_launcher launcher;
    dnn_cl_variant variant = choose_variant(&description);
    require(dnn_cl_launcher_create(&launcher, &description, &device, &arena, error) &&
                dnn_cl_launcher_use(&launcher, &variant, &device, &programs, error) &&
                dnn_cl_launch(&launcher, &device, call->rows, NULL, error),
            error);
    cl_int status =
        device.cl.EnqueueReadBuffer(device.queue, dnn_cl_arena_buffer(&arena, op->outputs[0]),
                                    CL_TRUE, 0, bytes, call->outputs[0].base, 0, NULL, NULL);
    assert_int_equal(status, CL_SUCCESS);
    dnn_cl_description_release(&description);
    dnn_cl_launcher_release(&launcher, &device);
    dnn_cl_arena_release(&arena, &device);
}

static void check_trial(void)
{
    static const dnn_kernel on_device = {"opencl", .run = run_on_device};
    double seconds;
    const double *expected = trial_run(&current, current.op->family->reference, false, &seconds);
    const double *actual = trial_run(&current, &on_device, current.seed % 2, &seconds);
    if (!trial_agrees(&current, actual, expected, current.type == DNN_FLOAT32 ? 2e-5 : 0))
        fail_msg("%s, seed %d", dnn_type_name(current.type), current.seed);
}

static void check_case(void **state)
{
    for (const dnn_type *type = trial_types(*state); *type; type++) {
        for (int seed = 0; seed < SEEDS; seed++) {
            trial_start(&current, *state, *type, seed, false);
            const dnn_op *op = current.op;
            bool is_bf16 = op->family == &dnn_conv_family && dnn_conv_of(op)->is_bf16;
            bool is_for_devices = !is_bf16 && dnn_cl_kernel_name(op) != NULL;
            if (is_for_devices)
                check_trial();
            dnn_heap_release(&current.heap);
            if (!is_for_devices)
                skip();
        }
    }
}

/* The CPU has no tuned kernel for this, so kernel_cases.c lacks it. */
static void float_blend_case(trial *self)
{
    self->type = DNN_UINT8;
    interpolate_case(self);
    self->op->family = &dnn_float_blend_family;
}

int main(void)
{
    dnn_error error = {0};
    require(dnn_cl_device_open(&device, 0, &error), &error);
    kernel_case blend = {"float_blend", float_blend_case};
    struct CMUnitTest tests[TRIAL_MOST_CASES + 1] = {
        {blend.name, check_case, .initial_state = &blend}};
    size_t count = 1 + trial_list_tests(tests + 1, check_case);
    int failures = _cmocka_run_group_tests("device kernels", tests, count, NULL, NULL);
    dnn_cl_programs_release(&programs, &device);
    dnn_cl_device_close(&device);
    return failures;
}
