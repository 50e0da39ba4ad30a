/* The checker rejects a sound plan after each kind of damage. */
#include <string.h>

#include "api/model.h"
#include "plan/plan.h"
#include "unit.h"

typedef struct fixture {
    dnn_error error;
    dnn_model *model;
    dnn_program program;
    dnn_plan plan;
} fixture;

static int set_up(void **state)
{
    fixture *self = *state = test_calloc(1, sizeof *self);
    dnn_error *error = &self->error;
    dnn_plan_options options = {.schedule = DNN_SCHEDULE_WHOLE_LAYERS};
    self->model = dnn_model_open(TESTDATA "/fashion/model.onnx", NULL, error);
    require(self->model && dnn_model_fold(self->model, false, error) &&
                dnn_lower(&self->model->graph, (dnn_lower_options){0}, &self->program, error) &&
                dnn_plan_make(&self->program, &options, &self->plan, error),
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

static void steps_out_of_order(void **state)
{
    fixture *self = *state;
    dnn_step first = self->plan.steps[1];
    self->plan.steps[1] = self->plan.steps[2];
    self->plan.steps[2] = first;
    expect_rejection(self, "has not been computed");
}

static void arena_too_small(void **state)
{
    fixture *self = *state;
    self->plan.arena_bytes /= 2;
    expect_rejection(self, "outside the arena");
}

static void output_over_its_input(void **state)
{
    fixture *self = *state;
    const dnn_op *op = self->program.ops[self->plan.steps[1].op];
    self->plan.offsets[op->output->first_slot] = self->plan.offsets[op->inputs[0]->first_slot];
    expect_rejection(self, "overwrites a row that this step uses");
}

static void output_never_stored(void **state)
{
    fixture *self = *state;
    self->plan.step_count--;
    expect_rejection(self, "never stored");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(steps_out_of_order, set_up, tear_down),
        cmocka_unit_test_setup_teardown(arena_too_small, set_up, tear_down),
        cmocka_unit_test_setup_teardown(output_over_its_input, set_up, tear_down),
        cmocka_unit_test_setup_teardown(output_never_stored, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
