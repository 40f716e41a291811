/* The harness of an MPI test program. It provides main:
 *
 *     prog --list               prints "CASE RANKS" lines, with "threaded" after one for TSan
 *     mpirun -n RANKS prog CASE runs one case: 0 is a pass, 77 a skip, anything else a failure
 *
 * A case runs between MPI_Init and MPI_Finalize, which it may call itself. MPI_COMM_WORLD and
 * MPI_COMM_SELF carry an error handler that fails the case, except inside CHECK_CLASS, so calls
 * that should succeed need no check. TERN_TEST_SEED changes the seed of test_random. */
#ifndef TEST_SUPPORT_HARNESS_H
#define TEST_SUPPORT_HARNESS_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum test_start {
    TEST_START_SINGLE,        /* MPI_Init */
    TEST_START_THREADED,      /* MPI_Init_thread, with MPI_THREAD_MULTIPLE */
    TEST_START_BACKGROUND,    /* MPI_Init, for a case in which Tern's own threads work */
    TEST_START_BARE,          /* nothing: the case starts MPI, and world_rank isn't set */
    TEST_START_BARE_THREADED, /* the same, for a case with threads */
};

struct test_case {
    const char *name;
    void (*run)(void);
    int ranks;
    enum test_start start;
};

// clang-format off
#define TEST(function, ranks) {#function, function, ranks, TEST_START_SINGLE}
#define TEST_THREADED(function, ranks) {#function, function, ranks, TEST_START_THREADED}
#define TEST_BACKGROUND(function, ranks) {#function, function, ranks, TEST_START_BACKGROUND}
#define TEST_BARE(function, ranks) {#function, function, ranks, TEST_START_BARE}
#define TEST_BARE_THREADED(function, ranks) {#function, function, ranks, TEST_START_BARE_THREADED}
// clang-format on

/* Each program defines this, ending with {0}. */
extern const struct test_case test_cases[];

extern int world_rank, world_size;

#define TEST_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

#define CHECK(condition, ...)                                                                      \
    ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, #condition, __VA_ARGS__))

/* For integers, pointers and handles. */
#define CHECK_EQUAL(got, want)                                                                     \
    test_check_equal(__FILE__, __LINE__, #got " == " #want, (int64_t)(got), (int64_t)(want))

/* Checks the class of the code that a call returns, and yields that code. */
#define CHECK_CLASS(call, error_class)                                                             \
    test_check_class(__FILE__, __LINE__, #call, (test_expect_error(), (call)), error_class)

/* Says what this thread is doing now; a failure prints it. */
void test_context(const char *format, ...) TEST_PRINTF(1);

/* Every rank and thread draws the same sequence, until it picks another with test_random_stream. */
uint64_t test_random(void);
void test_random_stream(uint64_t stream);

/* Zeroed memory, never null, to be released with free. */
void *test_alloc(size_t bytes) __attribute__((malloc, returns_nonnull));

/* Ends the case as skipped. Every rank must call it. */
_Noreturn void test_skip(const char *format, ...) TEST_PRINTF(1);

/* For a case that leaves short messages unreceived on purpose: skips it under pml_no_buffering. */
void test_need_buffering(void);

_Noreturn void test_fail(const char *file, int line, const char *what, const char *format, ...)
    TEST_PRINTF(4);
void test_check_equal(const char *file, int line, const char *what, int64_t got, int64_t want);
void test_expect_error(void);
int test_check_class(const char *file, int line, const char *what, int code, int want);

#endif
