/* As much of cmocka as the kernel harness uses, for CPUs that the library is not installed for.
 * The first failure ends the program. */
#ifndef DNN_TESTS_BARE_CMOCKA_H
#define DNN_TESTS_BARE_CMOCKA_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CMUnitTest {
    const char *name;
    void (*test_func)(void **state);
    void *initial_state;
};

#define print_error(...) fprintf(stderr, __VA_ARGS__)
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), exit(EXIT_FAILURE))
#define assert_true(condition) \
    ((condition) ? (void)0 : fail_msg("%s:%d: not %s", __FILE__, __LINE__, #condition))
#define assert_int_equal(a, b) assert_true((a) == (b))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_memory_equal(a, b, bytes) assert_true(memcmp(a, b, bytes) == 0)
#define cmocka_unit_test(function) ((struct CMUnitTest){.name = #function, .test_func = (function)})

/* NOLINTNEXTLINE(bugprone-reserved-identifier): cmocka's name */
static inline int _cmocka_run_group_tests(const char *group, struct CMUnitTest *tests, size_t count,
                                          const void *setup, const void *teardown)
{
    (void)setup, (void)teardown;
    for (size_t i = 0; i < count; i++)
        tests[i].test_func(&tests[i].initial_state);
    printf("%s: %zu tests passed\n", group, count);
    return 0;
}

#endif
