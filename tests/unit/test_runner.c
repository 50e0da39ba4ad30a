/* The runner through the public interface. The linker routes allocations through this file. */
#include <stdatomic.h>

#include "dnn/dnn.h"
#include "unit.h"

static atomic_int allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define COUNT_CALLS(result, name, parameters, arguments) \
    result __real_##name parameters;                     \
    result __wrap_##name parameters;                     \
    result __wrap_##name parameters                      \
    {                                                    \
        allocations++;                                   \
        return __real_##name arguments;                  \
    }

COUNT_CALLS(void *, malloc, (size_t size), (size))
COUNT_CALLS(void *, calloc, (size_t count, size_t size), (count, size))
COUNT_CALLS(void *, realloc, (void *old, size_t size), (old, size))
COUNT_CALLS(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
COUNT_CALLS(int, posix_memalign, (void **block, size_t alignment, size_t size),
            (block, alignment, size))
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

static void a_pass_allocates_nothing_and_the_arena_is_the_plans(void **state)
{
    (void)state;
    dnn_error error = {0};
    dnn_plan_figures figures;
    dnn_model *model = dnn_model_open(TESTDATA "/fashion/model.onnx", NULL, &error);
    require(model && dnn_model_fold(model, false, &error) &&
                dnn_model_plan(model, NULL, &figures, &error),
            &error);
    dnn_runner *runner = dnn_runner_create(model, &(dnn_run_options){.threads = 2}, &error);
    require(runner, &error);
    assert_int_equal(dnn_runner_stats(runner).arena_bytes, figures.arena_bytes);

    float image[28 * 28] = {0};
    float scores[10];
    assert_true(allocations > 0);
    allocations = 0;
    require(dnn_runner_run(runner, (const void *[]){image}, (void *[]){scores}, &error), &error);
    assert_int_equal(allocations, 0);

    float total = 0;
    for (int i = 0; i < 10; i++)
        total += scores[i];
    assert_float_equal(total, 1, 1e-5);
    dnn_runner_destroy(runner);
    dnn_model_close(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pass_allocates_nothing_and_the_arena_is_the_plans),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
