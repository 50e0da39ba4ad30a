/* Every tuned kernel that this CPU can run, against the reference. With --time, their speed. */
#include <stdio.h>
#include <string.h>

#include "cpu/kernels.h"
#include "kernel_trial.h"
#include "unit.h"

enum { SEEDS = 24, MOST_CASES = 64 };

static const dnn_type types[] = {DNN_FLOAT32, DNN_INT8, DNN_UINT8, DNN_INT16, DNN_UINT16};

static void start(trial *self, const kernel_case *kind, dnn_type type, int seed, bool is_large)
{
    *self = (trial){.random_state = 1000U * seed + type,
                    .seed = seed,
                    .is_large = is_large,
                    .input_range = 1,
                    .type = type};
    kind->build(self);
    trial_fill_inputs(self);
}

static bool agree(const trial *self, const double *actual, const double *expected, double tolerance)
{
    const dnn_tensor *output = self->op.output;
    for (int i = 0; i < output->rows * output->width * output->channels; i++) {
        if (!(fabs(actual[i] - expected[i]) <= tolerance * fmax(1, fabs(expected[i])))) {
            print_error("element %d is %.9g, not %.9g\n", i, actual[i], expected[i]);
            return false;
        }
    }
    return true;
}

/* Returns how many tuned kernels took the operation. */
static int check_trial(trial *self, int seed)
{
    double seconds;
    const dnn_kernel *reference = dnn_choose_kernel(NULL, &self->op);
    const double *expected = trial_run(self, reference, false, &seconds);
    int checked = 0;
    for (const dnn_isa *isa = dnn_isas; isa->name; isa++) {
        const dnn_kernel *kernel =
            isa->is_supported() ? dnn_choose_kernel(isa, &self->op) : reference;
        if (kernel == reference)
            continue;
        const double *whole = trial_run(self, kernel, false, &seconds);
        if (!agree(self, whole, expected, self->type == DNN_FLOAT32 ? 2e-5 : 0) ||
            !agree(self, trial_run(self, kernel, true, &seconds), whole, 0))
            fail_msg("%s, %s, %s, seed %d", kernel->name, isa->name, dnn_type_name(self->type),
                     seed);
        checked++;
    }
    return checked;
}

static int type_count(const kernel_case *kind)
{
    return kind->is_float_only ? 1 : DNN_COUNT(types);
}

static void check_case(void **state)
{
    const kernel_case *kind = *state;
    int checked = 0;
    for (int type = kind->is_integer_only; type < type_count(kind); type++) {
        for (int seed = 0; seed < SEEDS; seed++) {
            trial self;
            start(&self, kind, types[type], seed, false);
            checked += check_trial(&self, seed);
            dnn_pool_release(&self.pool);
        }
    }
    assert_true(checked >= SEEDS);
}

static void time_case(const kernel_case *kind, dnn_type type)
{
    trial self;
    double slow, fast;
    start(&self, kind, type, 0, true);
    trial_run(&self, dnn_choose_kernel(NULL, &self.op), false, &slow);
    for (const dnn_isa *isa = dnn_isas; isa->name; isa++) {
        if (!isa->is_supported())
            continue;
        const dnn_kernel *kernel = dnn_choose_kernel(isa, &self.op);
        trial_run(&self, kernel, false, &fast);
        printf("%-12s %-8s %-12s %-22s %9.1f %8.1f\n", kind->name, dnn_type_name(type), isa->name,
               kernel->name, fast * 1e6, slow / fast);
    }
    dnn_pool_release(&self.pool);
}

int main(int argc, char **argv)
{
    const kernel_case *const tables[] = {kernel_cases, integer_cases};
    struct CMUnitTest tests[MOST_CASES];
    size_t count = 0;
    for (int i = 0; i < DNN_COUNT(tables); i++) {
        for (const kernel_case *kind = tables[i]; kind->name; kind++)
            tests[count++] =
                (struct CMUnitTest){kind->name, check_case, .initial_state = (void *)kind};
    }
    if (argc < 2 || strcmp(argv[1], "--time") != 0)
        return _cmocka_run_group_tests("kernels", tests, count, NULL, NULL);
    printf("%-12s %-8s %-12s %-22s %9s %8s\n", "case", "type", "isa", "kernel", "us", "speedup");
    for (size_t i = 0; i < count; i++) {
        const kernel_case *kind = tests[i].initial_state;
        for (int type = kind->is_integer_only; type < type_count(kind); type++)
            time_case(kind, types[type]);
    }
    return 0;
}
