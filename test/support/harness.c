#include "test/support/harness.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, EXIT_SKIPPED = 77, TEXT_BYTES = 1024 };

int world_rank, world_size;

static const char *case_name;
static uint64_t seed = 1;
static _Thread_local uint64_t random_position;
static _Thread_local char context[TEXT_BYTES];
static _Thread_local bool error_expected;

static bool mpi_is_running(void)
{
    int started = 0;
    int finished = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    return started && !finished;
}

void test_fail(const char *file, int line, const char *what, const char *format, ...)
{
    char details[TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(details, sizeof details, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: %s failed on rank %d of %d (TERN_TEST_SEED=%" PRIu64 ")\n", file, line,
            case_name, world_rank, world_size, seed);
    fprintf(stderr, "  %s: %s\n", what, details);
    if (context[0] != '\0')
        fprintf(stderr, "  context: %s\n", context);
    if (mpi_is_running())
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    _Exit(EXIT_FAILURE);
}

void test_skip(const char *format, ...)
{
    if (world_rank == 0) {
        va_list arguments;
        va_start(arguments, format);
        fputs("skipped: ", stdout);
        vprintf(format, arguments);
        putchar('\n');
        va_end(arguments);
        fflush(stdout);
    }
    if (mpi_is_running()) {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Finalize();
    }
    _Exit(EXIT_SKIPPED);
}

void test_check_equal(const char *file, int line, const char *what, int64_t got, int64_t want)
{
    if (got != want)
        test_fail(file, line, what, "got %" PRId64 ", wanted %" PRId64, got, want);
}

void test_need_buffering(void)
{
    if (getenv("TERN_MCA_pml_no_buffering"))
        test_skip("it leaves messages unreceived on purpose, and their sends would never end");
}

void test_expect_error(void)
{
    error_expected = true;
}

int test_check_class(const char *file, int line, const char *what, int code, int want)
{
    int got = MPI_SUCCESS;
    error_expected = false;
    if (code != MPI_SUCCESS)
        MPI_Error_class(code, &got);
    if (got != want) {
        char text[MPI_MAX_ERROR_STRING];
        int length = 0;
        MPI_Error_string(code, text, &length);
        test_fail(file, line, what, "got class %d (%s), wanted %d", got, text, want);
    }
    return code;
}

void test_context(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
}

static uint64_t scramble(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

/* SplitMix64. */
uint64_t test_random(void)
{
    random_position += UINT64_C(0x9e3779b97f4a7c15);
    return scramble(scramble(seed) + random_position);
}

void test_random_stream(uint64_t stream)
{
    random_position = scramble(stream);
}

void *test_alloc(size_t bytes)
{
    void *memory = calloc(bytes > 0 ? bytes : 1, 1);
    CHECK(memory != NULL, "no memory for %zu bytes", bytes);
    return memory;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the standard fixes the signature
static void fail_unless_expected(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    if (!error_expected)
        test_check_class(__FILE__, __LINE__, "an MPI call", *code, MPI_SUCCESS);
}

static void start_mpi(const struct test_case *test)
{
    if (test->start == TEST_START_THREADED) {
        int provided = MPI_THREAD_SINGLE;
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
        CHECK_EQUAL(provided, MPI_THREAD_MULTIPLE);
    } else {
        MPI_Init(NULL, NULL);
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);

    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_create_errhandler(fail_unless_expected, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
}

static void run(const struct test_case *test)
{
    const char *chosen_seed = getenv("TERN_TEST_SEED");
    if (chosen_seed != NULL)
        seed = strtoull(chosen_seed, NULL, 0);
    case_name = test->name;
    if (test->start != TEST_START_BARE && test->start != TEST_START_BARE_THREADED)
        start_mpi(test);
    test->run();
    if (mpi_is_running())
        MPI_Finalize();
}

int main(int argc, char **argv)
{
    const bool listing = argc == 2 && strcmp(argv[1], "--list") == 0;
    for (const struct test_case *test = test_cases; argc == 2 && test->name != NULL; test++) {
        if (listing) {
            printf("%s %d%s\n", test->name, test->ranks,
                   test->start != TEST_START_SINGLE && test->start != TEST_START_BARE ? " threaded"
                                                                                      : "");
        } else if (strcmp(argv[1], test->name) == 0) {
            run(test);
            return EXIT_SUCCESS;
        }
    }
    if (listing)
        return EXIT_SUCCESS;
    fprintf(stderr, "usage: %s --list | CASE, where --list names the cases\n", argv[0]);
    return EXIT_USAGE;
}
