/* Every tuned kernel that this CPU can run, against the reference. With --time, their speed. */
#include <stdio.h>
#include <string.h>

#include "backends/cpu/kernels.h"
#include "kernel_trial.h"
#include "program/port.h"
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
        const dnn_kernel *lean = dnn_isa_kernel(isa, DNN_LEAN_CONV, self->op);
        if (lean != reference &&
            !trial_agrees(self, trial_run(self, lean, true, &seconds), whole, 0))
            fail_msg("%s, %s, %s, seed %d", lean->name, isa->name, dnn_type_name(self->type), seed);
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

enum { LOOPED_VALUES = 53, WIDEST_STEP = 6 };

/* The bytes between the levels must stay as they were. */
static void check_loops(const dnn_level_loops *loops, const float *values, dnn_quant_params format,
                        dnn_type type, size_t step)
{
    uint16_t levels[LOOPED_VALUES * WIDEST_STEP / 2], expected[DNN_COUNT(levels)];
    float reals[LOOPED_VALUES];
    memset(levels, 0xa5, sizeof levels);
    memset(expected, 0xa5, sizeof expected);
    loops->quantize(values, LOOPED_VALUES, format, type, DNN_ROUND_EVEN, levels, step);
    loops->dequantize(levels, step, LOOPED_VALUES, format, type, reals);
    for (size_t i = 0; i < LOOPED_VALUES; i++) {
        int32_t level = dnn_quantize_value(values[i], format, type, DNN_ROUND_EVEN);
        dnn_level_set(type, (uint8_t *)expected + i * step, 0, level);
        assert_true(reals[i] == dnn_dequantize_value(level, format));
    }
    assert_memory_equal(levels, expected, sizeof levels);
}

static void loads_and_stores_convert_at_any_spacing(void **state)
{
    (void)state;
    static const dnn_type types[] = {DNN_INT8, DNN_UINT8, DNN_INT16, DNN_UINT16};
    trial self = {0};
    for (int seed = 0; seed < 4 * SEEDS; seed++) {
        dnn_type type = types[seed % 4];
        dnn_quant_params format = {seed / 4 % 2 ? 0.25F : 0.3F, trial_level(&self, type)};
        float values[LOOPED_VALUES] = {NAN, INFINITY, -INFINITY, 1e30F};
        for (int i = 4; i < LOOPED_VALUES; i++)
            values[i] = (float)trial_between(&self, -600, 600) * format.scale / 2;
        size_t size = dnn_type_size(type);
        for (const dnn_isa *isa = dnn_isas; isa->name; isa++) {
            for (size_t step = size; isa->is_supported() && step <= WIDEST_STEP; step += size)
                check_loops(isa->level_loops, values, format, type, step);
        }
    }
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
    struct CMUnitTest tests[TRIAL_MOST_CASES + 1];
    size_t count = trial_list_tests(tests, check_case);
    tests[count] = (struct CMUnitTest)cmocka_unit_test(loads_and_stores_convert_at_any_spacing);
    if (argc < 2 || strcmp(argv[1], "--time") != 0)
        return _cmocka_run_group_tests("kernels", tests, count + 1, NULL, NULL);
    printf("%-12s %-8s %-12s %-22s %9s %8s\n", "case", "type", "isa", "kernel", "us", "speedup");
    for (size_t i = 0; i < count; i++) {
        const kernel_case *kind = tests[i].initial_state;
        for (const dnn_type *type = trial_types(kind); *type; type++)
            time_case(kind, *type);
    }
    return 0;
}
