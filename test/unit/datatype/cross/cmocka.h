/* The little of cmocka that this directory's unit tests use, for targets that have no copy of it.
 * The first failure ends the program. */
#ifndef TEST_UNIT_DATATYPE_CROSS_CMOCKA_H
#define TEST_UNIT_DATATYPE_CROSS_CMOCKA_H

#include <stdio.h>
#include <stdlib.h>

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
};

// clang-format off
#define cmocka_unit_test(function) {#function, function}
// clang-format on
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
    run_tests(tests, sizeof(tests) / sizeof((tests)[0]))
#define fail_msg(format, ...)                                                                      \
    (printf("FAILED at %s:%d: " format "\n", __FILE__, __LINE__, __VA_ARGS__), exit(1))

static inline int run_tests(const struct CMUnitTest *tests, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        printf("%s\n", tests[i].name);
        tests[i].run(NULL);
    }
    return 0;
}

#endif
