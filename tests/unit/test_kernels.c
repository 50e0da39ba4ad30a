/* Every tuned kernel that this CPU can run, against the reference. With --time, their speed. */
#include <stdio.h>
#include <string.h>

#include "backends/cpu/kernels.h"
#include "kernel_trial.h"
#include "unit.h"

enum { SEEDS = 24 };

/* Returns how many tuned kernels took the operation. */
static int check_trial(trial *self, int seed)
{
    double seconds;
    const dnn_kernel *reference = self->op->family->reference;
    const double *expected = trial_run(self, reference, false, &seconds);
    int checked = 0;
    for (const dnn_isa *isa = dnn_isas; isa->name; isa++) {
        if (!isa->is_supported())
            continue;
        const dnn_kernel *kernel = dnn_isa_kernel(isa, NULL, self->op);
        assert_string_equal(kernel->name, dnn_cpu_kernel_for(self->op)->name);
        if (kernel == reference)
            continue;
        bool may_differ = self->type == DNN_FLOAT32 && !kernel->is_exact;
        const double *whole = trial_run(self, kernel, false, &seconds);
        if (!trial_agrees(self, whole, expected, may_differ ? 2e-5 : 0) ||
            !trial_agrees(self, trial_run(self, kernel, true, &seconds), whole, 0))
            fail_msg("%s, %s, %s, seed %d", kernel->name, isa->name, dnn_type_name(self->type),
                     seed);
        checked++;
    }
    return checked;
}

static void check_case(void **state)
{
    const kernel_case *kind = *state;
    int checked = 0;
    for (const dnn_type *type = trial_types(kind); *type; type++) {
        for (int seed = 0; seed < SEEDS; seed++) {
            trial self;
            trial_start(&self, kind, *type, seed, false);
            checked += check_trial(&self, seed);
            dnn_heap_release(&self.heap);
        }
    }
    assert_true(checked >= SEEDS);
}

static void time_case(const kernel_case *kind, dnn_type type)
{
    trial self;
    double slow, fast;
    trial_start(&self, kind, type, 0, true);
    trial_run(&self, self.op->family->reference, false, &slow);
    for (const dnn_isa *isa = dnn_isas; isa->name; isa++) {
        if (!isa->is_supported())
            continue;
        const dnn_kernel *kernel = dnn_isa_kernel(isa, NULL, self.op);
        trial_run(&self, kernel, false, &fast);
        printf("%-12s %-8s %-12s %-22s %9.1f %8.1f\n", kind->name, dnn_type_name(type), isa->name,
               kernel->name, fast * 1e6, slow / fast);
    }
    dnn_heap_release(&self.heap);
}

int main(int argc, char **argv)
{
    struct CMUnitTest tests[TRIAL_MOST_CASES];
    size_t count = trial_list_tests(tests, check_case);
    if (argc < 2 || strcmp(argv[1], "--time") != 0)
        return _cmocka_run_group_tests("kernels", tests, count, NULL, NULL);
    printf("%-12s %-8s %-12s %-22s %9s %8s\n", "case", "type", "isa", "kernel", "us", "speedup");
    for (size_t i = 0; i < count; i++) {
        const kernel_case *kind = tests[i].initial_state;
        for (const dnn_type *type = trial_types(kind); *type; type++)
            time_case(kind, *type);
    }
    return 0;
}
