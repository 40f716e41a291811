/* The C library's allocator, as a program sees it under mpirun --shared-heap. */
#include "test/support/harness.h"
#include "test/support/pages.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <ucontext.h>

/* Keeps the compiler from reasoning about an allocation. */
static char *opaque(void *address)
{
    void *volatile hidden = address;
    return hidden;
}

static void check_block(void *address, size_t bytes, size_t alignment, bool shared)
{
    CHECK_EQUAL(is_shared(address), shared);
    CHECK_EQUAL((uintptr_t)address % alignment, 0);
    CHECK(malloc_usable_size(address) >= bytes, "%zu are usable", malloc_usable_size(address));
    memset(opaque(address), 1, malloc_usable_size(address));
    errno = EDOM;
    free(address);
    CHECK_EQUAL(errno, EDOM);
}

static void check_every_function(size_t bytes, bool shared)
{
    test_context("%zu bytes", bytes);
    void *aligned;
    CHECK_EQUAL(posix_memalign(&aligned, 256, bytes), 0);
    check_block(aligned, bytes, 256, shared);
    check_block(opaque(malloc(bytes)), bytes, 16, shared);
    check_block(opaque(calloc(bytes / 8, 8)), bytes, 16, shared);
    check_block(opaque(realloc(opaque(NULL), bytes)), bytes, 16, shared);
    check_block(opaque(reallocarray(NULL, bytes / 8, 8)), bytes, 16, shared);
    check_block(opaque(aligned_alloc(512, bytes)), bytes, 512, shared);
    check_block(opaque(memalign(4 * MIB, bytes)), bytes, 4 * MIB, shared);
    check_block(opaque(valloc(bytes)), bytes, 4096, shared);
}

static void large_blocks_are_shared(void)
{
    check_every_function(31 * KIB, false);
    check_every_function(32 * KIB, true);
    check_every_function(MIB + 512, true);
}

static void they_are_before_and_after_mpi_too(void)
{
    large_blocks_are_shared();
    MPI_Init(NULL, NULL);
    MPI_Finalize();
    large_blocks_are_shared();
}

static void the_threshold_is_a_parameter(void)
{
    setenv("TERN_MCA_mpi_shared_heap_threshold", "1m", 1);
    MPI_Init(NULL, NULL);
    check_every_function(512 * KIB, false);
    check_every_function(MIB, true);
    MPI_Finalize();
}

static void bad_requests_fail_as_before(void)
{
    volatile size_t most = SIZE_MAX;
    void *block = memset(opaque(malloc(MIB)), 1, MIB), *aligned;
    CHECK(!opaque(malloc(most)) && errno == ENOMEM, "malloc");
    CHECK(!opaque(calloc(most / 2 + MIB, 2)), "calloc");
    CHECK(!opaque(realloc(opaque(block), most / 4)) && all_are(block, MIB, 1), "realloc");
    CHECK_EQUAL(posix_memalign(&aligned, 24, MIB), EINVAL);
    CHECK_EQUAL(posix_memalign(&aligned, 4, MIB), EINVAL);
    free(block);
}

static void calloc_gives_zeros_and_touches_no_fresh_page(void)
{
    char *fresh = opaque(calloc(1000, MIB));
    CHECK_EQUAL(resident(fresh, 1000 * MIB), 0);
    free(fresh);
    for (size_t bytes = 40 * KIB; bytes < 40 * MIB; bytes *= 3) {
        free(opaque(memset(opaque(malloc(bytes)), 1, bytes)));
        char *again = opaque(calloc(1, bytes));
        CHECK(all_are(again, bytes, 0), "%zu bytes are not zero", bytes);
        free(again);
    }
}

static void realloc_keeps_the_bytes_between_allocators(void)
{
    const size_t sizes[] = {100, 20 * KIB, 50 * KIB, 3 * MIB, 200, 9 * KIB, MIB, 40 * KIB};
    char *block = NULL;
    for (size_t i = 0, had = 0; i < sizeof sizes / sizeof *sizes; had = sizes[i++]) {
        block = opaque(realloc(block, sizes[i]));
        CHECK(all_are(block, had < sizes[i] ? had : sizes[i], (int)i), "lost at %zu", sizes[i]);
        CHECK(sizes[i] < 32 * KIB || is_shared(block), "%zu bytes are private", sizes[i]);
        memset(block, (int)i + 1, sizes[i]);
    }
    free(block);
}

static void trimmed_buffers_keep_little_more_than_their_bytes(void)
{
    enum { COUNT = 400 };
    static char *kept[COUNT];
    const size_t sizes[][2] = {{64 * KIB, 50}, {MIB, 40 * KIB}};
    for (size_t k = 0; k < sizeof sizes / sizeof *sizes; k++) {
        size_t before = address_space(), bytes = sizes[k][1];
        for (int i = 0; i < COUNT; i++)
            kept[i] = opaque(realloc(memset(opaque(malloc(sizes[k][0])), i, bytes), bytes));
        CHECK(address_space() < before + 2 * bytes * COUNT + 16 * MIB, "it grew by %zu KiB",
              (address_space() - before) / KIB);
        for (int i = 0; i < COUNT; i++) {
            CHECK(all_are(kept[i], bytes, i), "block %d is wrong", i);
            CHECK(malloc_usable_size(kept[i]) < 2 * bytes, "block %d is too large", i);
            free(kept[i]);
        }
    }
}

static void discarded_pages_are_zero_and_none_is_remapped(void)
{
    char *block = memset(opaque(valloc(4 * MIB)), 1, 4 * MIB);
    CHECK_EQUAL(madvise(block, MIB, MADV_DONTNEED), 0);
    CHECK_EQUAL(madvise(block + 3 * MIB, MIB, MADV_FREE), 0);
    CHECK(all_are(block, MIB, 0) && all_are(block + MIB, 2 * MIB, 1), "wrong after madvise");
    CHECK(mremap(block, 4 * MIB, 8 * MIB, MREMAP_MAYMOVE) == MAP_FAILED && errno == ENOMEM,
          "moved");
    free(block);

    char *own = mmap(NULL, 2 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *own = 1;
    CHECK_EQUAL(mremap(own, MIB, MIB, MREMAP_MAYMOVE | MREMAP_FIXED, own + MIB), own + MIB);
    CHECK(own[MIB] == 1 && madvise(own + MIB, MIB, MADV_DONTNEED) == 0 && !own[MIB], "own mapping");
}

static void there_is_one_heap(void)
{
    char *from_mpi, *from_malloc = opaque(malloc(100 * KIB));
    MPI_Alloc_mem(100 * KIB, MPI_INFO_NULL, (void *)&from_mpi);
    CHECK(is_shared(from_mpi) && malloc_usable_size(from_mpi) >= 100 * KIB,
          "malloc does not know it");
    MPI_Free_mem(from_mpi);
    free(from_malloc);
}

static void a_child_has_a_private_copy(void)
{
    char *block = memset(opaque(malloc(100 * KIB)), 1, 100 * KIB);
    volatile int on_stack = 1;
    pid_t child = fork();
    if (child == 0) {
        on_stack = 2;
        block = opaque(realloc(block, MIB));
        bool right = all_are(block, 100 * KIB, 1) && opaque(malloc(MIB)) && !heap_mappings(NULL);
        free(block);
        _exit(!right);
    }
    CHECK_EQUAL(status_of(child), 0);
    CHECK(on_stack == 1 && all_are(block, 100 * KIB, 1), "the child wrote to its parent");
    free(block);
}

static void a_coroutine_may_fork_on_a_stack_from_malloc(void)
{
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = malloc(256 * KIB), .ss_size = 256 * KIB};
    coroutine.uc_link = &caller;
    CHECK(is_shared(coroutine.uc_stack.ss_sp), "the stack is private");
    makecontext(&coroutine, a_child_has_a_private_copy, 0);
    swapcontext(&caller, &coroutine);
    free(coroutine.uc_stack.ss_sp);
    a_child_has_a_private_copy();
}

static void *wait_for(void *barrier)
{
    pthread_barrier_wait(barrier);
    return NULL;
}

static void another_thread_may_have_a_stack_from_malloc(void)
{
    pthread_barrier_t barrier;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_attr_init(&attributes);
    void *stack = valloc(MIB);
    pthread_attr_setstack(&attributes, stack, MIB);
    CHECK_EQUAL(pthread_create(&thread, &attributes, wait_for, &barrier), 0);
    a_child_has_a_private_copy();
    wait_for(&barrier);
    pthread_join(thread, NULL);
    free(stack);
}

static pthread_barrier_t flushing;

/* Runs with the lock on the list of streams, and lets a fork start meanwhile. */
static ssize_t write_by_allocating(void *cookie, const char *text, size_t bytes)
{
    (void)cookie, (void)text;
    wait_for(&flushing);
    usleep(100000);
    free(opaque(malloc(MIB)));
    return (ssize_t)bytes;
}

static void *flush_all(void *unused)
{
    fflush(NULL);
    return unused;
}

static void flush_in_another_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, flush_all, NULL);
    pthread_join(thread, NULL);
}

static void another_thread_may_allocate_inside_stdio_during_a_fork(void)
{
    pthread_t thread;
    pthread_barrier_init(&flushing, NULL, 2);
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_by_allocating});
    fputc('x', stream);
    CHECK_EQUAL(pthread_create(&thread, NULL, flush_all, NULL), 0);
    wait_for(&flushing);
    pid_t child = fork();
    flush_in_another_thread(); /* neither process has kept the lock */
    if (child == 0)
        _exit(0);
    CHECK_EQUAL(status_of(child), 0);
    pthread_join(thread, NULL);
    fclose(stream);
}

/* Looking a function up at its first use would clear the error, or free it inside dlerror. */
static void the_loaders_error_outlasts_allocations(void)
{
    CHECK(!dlopen("libtern_absent.so", RTLD_NOW), "a library that does not exist was loaded");
    check_every_function(128, false);
    const char *error = dlerror();
    CHECK(error && strstr(error, "libtern_absent.so"), "the error is %s", error ? error : "gone");
}

const struct test_case test_cases[] = {
    TEST(large_blocks_are_shared, 1),
    TEST_BARE(they_are_before_and_after_mpi_too, 1),
    TEST_BARE(the_threshold_is_a_parameter, 1),
    TEST(bad_requests_fail_as_before, 1),
    TEST(calloc_gives_zeros_and_touches_no_fresh_page, 1),
    TEST(realloc_keeps_the_bytes_between_allocators, 1),
    TEST(trimmed_buffers_keep_little_more_than_their_bytes, 1),
    TEST(discarded_pages_are_zero_and_none_is_remapped, 1),
    TEST(there_is_one_heap, 1),
    TEST_BARE(the_loaders_error_outlasts_allocations, 1),
    TEST(a_child_has_a_private_copy, 1),
    TEST(a_coroutine_may_fork_on_a_stack_from_malloc, 1),
    TEST(another_thread_may_have_a_stack_from_malloc, 1),
    TEST(another_thread_may_allocate_inside_stdio_during_a_fork, 1),
    {0},
};
