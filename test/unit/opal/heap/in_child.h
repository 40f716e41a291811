/* Runs a test in a forked child, which has a heap and limits of its own. */
#ifndef TEST_UNIT_OPAL_HEAP_IN_CHILD_H
#define TEST_UNIT_OPAL_HEAP_IN_CHILD_H

#include "opal/heap/heap.h"
#include "test/support/pages.h"
#include "test/unit/unit.h"

#include <signal.h>
#include <sys/stat.h>

/* cmocka's own assertions would go on with the next test in the child. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition), _exit(1)))

static inline void run_in_child(void **state)
{
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        ((void (*)(void)) * state)();
        _exit(0);
    }
    assert_int_equal(status_of(child), 0);
}

// clang-format off
#define IN_CHILD(test) {#test, run_in_child, NULL, NULL, (void *)(test)}
// clang-format on

static inline bool is_located(const void *address, size_t bytes)
{
    uint64_t offset;
    return heap_locate(address, bytes, &offset);
}

static inline char *filled(size_t bytes, int value)
{
    char *block = heap_allocate(bytes, 0);
    REQUIRE(block);
    return memset(block, value, bytes);
}

/* The memory that the heap's file takes. */
static inline size_t file_bytes(void)
{
    struct stat file;
    REQUIRE(fstat(heap_descriptor(), &file) == 0);
    return (size_t)file.st_blocks * 512;
}

#endif
