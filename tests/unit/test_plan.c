/* The checker rejects a sound plan after each kind of damage. */
#include <string.h>

#include "api/model.h"
#include "backends/compile.h"
#include "unit.h"

typedef struct fixture {
    dnn_error error;
    dnn_model *model;
    dnn_program program;
    dnn_plan plan;
} fixture;

/* The state comes in as the plan's options. */
static int set_up(void **state)
{
    dnn_lower_options lowering = {.plan = *(const dnn_plan_options *)*state};
    fixture *self = *state = test_calloc(1, sizeof *self);
    dnn_error *error = &self->error;
    self->model = dnn_model_open(TESTDATA "/fashion/model.onnx", NULL, error);
    require(
        self->model && dnn_model_fold(self->model, false, error) &&
            dnn_compile(&self->model->graph, lowering, NULL, &self->program, &self->plan, error),
        error);
    return 0;
}

static int tear_down(void **state)
{
    fixture *self = *state;
    dnn_plan_release(&self->plan);
    dnn_program_release(&self->program);
    dnn_model_close(self->model);
    test_free(self);
    return 0;
}

static void expect_rejection(fixture *self, const char *cause)
{
    assert_false(dnn_plan_check(&self->program, &self->plan, &self->error));
    require(strstr(self->error.message, cause), &self->error);
}

/* Operation 0 is the load, and the next two are 3x3 convolutions. */
static size_t *offsets_of(const fixture *self, int op)
{
    return self->plan.offsets + self->program.ops[op]->outputs[0]->first_slot;
}

static dnn_step *second_band(const fixture *self)
{
    dnn_step *step = self->plan.steps;
    while (step < self->plan.steps + self->plan.step_count && step->rows.begin == 0)
        step++;
    assert_true(step < self->plan.steps + self->plan.step_count);
    return step;
}

/* Cuts a step in two at `row`. */
static void split_step(fixture *self, int index, int row)
{
    dnn_plan *plan = &self->plan;
    dnn_step *steps = dnn_alloc((size_t)plan->step_count + 1, sizeof *steps, &self->error);
    require(steps, &self->error);
    for (int i = 0; i <= plan->step_count; i++)
        steps[i] = plan->steps[i - (i > index)];
    steps[index].rows.end = steps[index + 1].rows.begin = row;
    free(plan->steps);
    plan->steps = steps;
    plan->step_count++;
}

static void unknown_operation(void **state)
{
    fixture *self = *state;
    self->plan.steps[1].op = self->program.op_count;
    expect_rejection(self, "there is no operation");
}

static void rows_past_the_end(void **state)
{
    fixture *self = *state;
    self->plan.steps[1].rows.end++;
    expect_rejection(self, "there are no rows");
}

static void empty_band(void **state)
{
    fixture *self = *state;
    split_step(self, 1, 0);
    expect_rejection(self, "there are no rows");
}

static void steps_out_of_order(void **state)
{
    fixture *self = *state;
    dnn_step first = self->plan.steps[1];
    self->plan.steps[1] = self->plan.steps[2];
    self->plan.steps[2] = first;
    expect_rejection(self, "has not been computed");
}

static void band_before_the_last_row_of_its_window(void **state)
{
    fixture *self = *state;
    split_step(self, 1, self->plan.steps[1].rows.end - 1);
    dnn_step last_row = self->plan.steps[2];
    self->plan.steps[2] = self->plan.steps[3];
    self->plan.steps[3] = last_row;
    expect_rejection(self, "has not been computed");
}

static void row_computed_twice(void **state)
{
    second_band(*state)->rows.begin--;
    expect_rejection(*state, "computed twice");
}

static void row_skipped(void **state)
{
    dnn_step *step = second_band(*state);
    step->rows = (dnn_rows){step->rows.begin + 1, step->rows.end + 1};
    expect_rejection(*state, "is skipped");
}

static void band_off_its_multiple(void **state)
{
    fixture *self = *state;
    for (int i = 0; i < self->program.op_count; i++)
        self->program.ops[i]->kernel.band_multiple = 2;
    split_step(self, 1, 2);
    require(dnn_plan_check(&self->program, &self->plan, &self->error), &self->error);
    split_step(self, 2, 3);
    expect_rejection(self, "no band may begin at row 3");
}

static void output_never_stored(void **state)
{
    fixture *self = *state;
    self->plan.step_count--;
    expect_rejection(self, "never stored");
}

static void arena_too_small(void **state)
{
    fixture *self = *state;
    self->plan.arena_bytes -= self->program.target->alignment;
    expect_rejection(self, "outside the arena");
}

static void offset_that_wraps_around(void **state)
{
    offsets_of(*state, 1)[0] = SIZE_MAX - (DNN_CACHE_LINE - 1);
    expect_rejection(*state, "outside the arena");
}

static void row_not_aligned(void **state)
{
    fixture *self = *state;
    offsets_of(self, 1)[0] = self->plan.arena_bytes + sizeof(float);
    self->plan.arena_bytes *= 2;
    expect_rejection(self, "not aligned");
}

static void output_over_its_input(void **state)
{
    offsets_of(*state, 2)[0] = offsets_of(*state, 1)[0];
    expect_rejection(*state, "overwrites a row that this step uses");
}

static void two_rows_in_one_place(void **state)
{
    offsets_of(*state, 1)[1] = offsets_of(*state, 1)[0];
    expect_rejection(*state, "overwritten before it is complete");
}

static void row_overwritten_while_needed(void **state)
{
    fixture *self = *state;
    split_step(self, 2, 1);
    offsets_of(self, 2)[0] = offsets_of(self, 1)[10];
    expect_rejection(self, "has been overwritten");
}

static void in_place_but_one_row_off(void **state)
{
    fixture *self = *state;
    int sum = 0;
    while (self->program.ops[sum]->input_count < 2 || !self->program.ops[sum]->inputs[1])
        sum++;
    const size_t *addend = self->plan.offsets + self->program.ops[sum]->inputs[1]->first_slot;
    offsets_of(self, sum)[0] = addend[0];
    require(dnn_plan_check(&self->program, &self->plan, &self->error), &self->error);
    offsets_of(self, sum)[0] = addend[1];
    expect_rejection(self, "overwrites a row that this step uses");
}

static void input_loaded_in_parts(void **state)
{
    split_step(*state, 0, 1);
    expect_rejection(*state, "rows are not streamed");
}

static void port_with_a_gap(void **state)
{
    fixture *self = *state;
    offsets_of(self, 0)[1] = self->plan.arena_bytes;
    self->plan.arena_bytes *= 2;
    expect_rejection(self, "not contiguous");
}

static void buffers_missing(void **state)
{
    fixture *self = *state;
    self->plan.buffer_count = 0;
    expect_rejection(self, "do not match the options");
}

static void buffers_out_of_order(void **state)
{
    fixture *self = *state;
    self->plan.buffer_starts[1] = 0;
    expect_rejection(self, "starts in the wrong place");
}

static void tensor_across_two_buffers(void **state)
{
    fixture *self = *state;
    self->plan.buffer_starts[1] += DNN_CACHE_LINE;
    expect_rejection(self, "more than one buffer");
}

#define DAMAGE(test, options) \
    cmocka_unit_test_prestate_setup_teardown(test, set_up, tear_down, &(options))

int main(void)
{
    dnn_plan_options apart = {.schedule = DNN_SCHEDULE_NO_REUSE};
    dnn_plan_options banded = {.schedule = DNN_SCHEDULE_SMALLEST};
    dnn_plan_options emitted = {.target = DNN_TARGET_GENERIC};
    dnn_plan_options buffers = {.target = DNN_TARGET_DEVICE, .separate_buffers = true};
    const struct CMUnitTest tests[] = {
        DAMAGE(unknown_operation, apart),
        DAMAGE(rows_past_the_end, apart),
        DAMAGE(empty_band, apart),
        DAMAGE(steps_out_of_order, apart),
        DAMAGE(band_before_the_last_row_of_its_window, apart),
        DAMAGE(row_computed_twice, banded),
        DAMAGE(row_skipped, banded),
        DAMAGE(band_off_its_multiple, apart),
        DAMAGE(output_never_stored, banded),
        DAMAGE(arena_too_small, banded),
        DAMAGE(offset_that_wraps_around, banded),
        DAMAGE(row_not_aligned, banded),
        DAMAGE(output_over_its_input, apart),
        DAMAGE(two_rows_in_one_place, apart),
        DAMAGE(row_overwritten_while_needed, apart),
        DAMAGE(in_place_but_one_row_off, apart),
        DAMAGE(input_loaded_in_parts, apart),
        DAMAGE(port_with_a_gap, emitted),
        DAMAGE(buffers_missing, buffers),
        DAMAGE(buffers_out_of_order, buffers),
        DAMAGE(tensor_across_two_buffers, buffers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
