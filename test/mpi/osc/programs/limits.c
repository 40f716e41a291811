/* What windows take of a process, and what happens when there is no more of it. test_limits.py runs
 * these cases. They do not work under a sanitizer. */
#include "test/mpi/osc/programs/flavor.h"

#include <dirent.h>
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { MIB = 1 << 20 };

/* ---- What the process has ---- */

/* It leaves out two that a process makes once, at first need: the progress thread's eventfd, and
 * the file of its heap. */
static int count_descriptors(void)
{
    int count = 0;
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory != NULL, "cannot list the descriptors");
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        char target[32] = "";
        count += readlinkat(dirfd(directory), entry->d_name, target, sizeof target - 1) > 0 &&
                 !strstr(target, "[eventfd]") && !strstr(target, "memfd:tern-heap");
    }
    closedir(directory);
    return count;
}

/* Of the mappings whose line in /proc/self/maps has that text. */
static size_t mapped_bytes(const char *name)
{
    char line[4096], *dash;
    size_t bytes = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps != NULL, "cannot read the memory map");
    while (fgets(line, sizeof line, maps)) {
        const size_t begin = strtoull(line, &dash, 16);
        bytes += strstr(line, name) ? strtoull(dash + 1, NULL, 16) - begin : 0;
    }
    fclose(maps);
    return bytes;
}

static size_t segment_bytes(void)
{
    return mapped_bytes("tern-window");
}

static long heap_bytes(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return (long)(heap.uordblks + heap.hblkhd);
}

/* Returns the limit that it replaces. */
static rlim_t set_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    CHECK_EQUAL(setrlimit(resource, &(struct rlimit){value, limit.rlim_max}), 0);
    return limit.rlim_cur;
}

/* ---- Many windows ---- */

/* Connections take descriptors and memory of their own. So does the first unexpected message, which
 * otherwise comes at a time that depends on the scheduler. */
static void connect_all(void)
{
    MPI_Request unexpected;
    MPI_Isend(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, &unexpected);
    MPI_Probe(0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Wait(&unexpected, MPI_STATUS_IGNORE);
    for (int step = 1; step < world_size; step++)
        MPI_Sendrecv(NULL, 0, MPI_BYTE, (world_rank + step) % world_size, 0, NULL, 0, MPI_BYTE,
                     (world_rank + world_size - step) % world_size, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

/* Swaps a word into the next rank's part and out again. */
static void use(MPI_Win win, MPI_Aint start)
{
    MPI_Group group;
    int rank, size;
    MPI_Win_get_group(win, &group);
    MPI_Group_rank(group, &rank);
    MPI_Group_size(group, &size);
    MPI_Group_free(&group);
    const int next = (rank + 1) % size;
    long word = (long)(test_random() >> 1), back = -1;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    MPI_Accumulate(&word, 1, MPI_LONG, next, start, 1, MPI_LONG, MPI_REPLACE, win);
    MPI_Fetch_and_op(NULL, &back, MPI_LONG, next, start, MPI_NO_OP, win);
    MPI_Win_unlock(next, win);
    CHECK_EQUAL(back, word);
}

static MPI_Win make_used_window(enum flavor flavor, MPI_Comm comm)
{
    static long word;
    void *base = &word;
    MPI_Win win;
    make_window(flavor, sizeof word, comm, &base, &win);
    if (flavor != DYNAMIC)
        use(win, 0);
    return win;
}

static void thousands_of_windows_take_no_descriptors(void)
{
    enum { WINDOWS = 3000 };
    static MPI_Win wins[WINDOWS];
    connect_all();
    const int descriptors = count_descriptors();
    set_limit(RLIMIT_NOFILE, (rlim_t)descriptors + 8);
    for (int i = 0; i < WINDOWS; i++)
        wins[i] = make_used_window(i % FLAVORS, WORLD);
    CHECK_EQUAL(count_descriptors(), descriptors);
    /* None has done without shared memory. A shared window's parts begin on a second page. */
    CHECK_EQUAL(segment_bytes(), (WINDOWS + WINDOWS / FLAVORS) * getpagesize());
    for (int i = 0; i < WINDOWS; i++)
        MPI_Win_free(&wins[i]);
    CHECK_EQUAL(segment_bytes(), 0);
}

static void create_and_free(int times)
{
    MPI_Info aligned;
    MPI_Info_create(&aligned);
    MPI_Info_set(aligned, "mpi_minimum_memory_alignment", "1048576");
    for (int i = 0; i < times; i++) {
        MPI_Win win = make_used_window(i % FLAVORS, WORLD);
        MPI_Win_free(&win);
        MPI_Win_allocate(8 + world_rank, 1, aligned, WORLD, &(void *){0}, &win);
        MPI_Win_free(&win);
    }
    MPI_Info_free(&aligned);
}

/* The allowances are less than the smallest allocation, and than a page, for each window. */
static void creating_and_freeing_leaks_nothing(void)
{
    enum { TIMES = 1000 };
    connect_all();
    create_and_free(100);
    const long heap = heap_bytes(), mapped = (long)mapped_bytes("");
    const int descriptors = count_descriptors();
    create_and_free(TIMES);
    CHECK_EQUAL(segment_bytes(), 0);
    CHECK_EQUAL(count_descriptors(), descriptors);
    CHECK(heap_bytes() - heap < 24 * TIMES, "the heap grew by %ld bytes", heap_bytes() - heap);
    const long growth = (long)mapped_bytes("") - mapped;
    CHECK(growth < 2048 * TIMES, "the mappings grew by %ld bytes", growth);
}

struct cost {
    long heap, segment;
};

static struct cost cost_of_a_window(MPI_Comm comm)
{
    enum { WINDOWS = 60 };
    MPI_Win wins[WINDOWS];
    struct cost cost;
    for (int round = 0; round < 2; round++) { /* the first fills the pools */
        const long heap = heap_bytes();
        for (int i = 0; i < WINDOWS; i++)
            wins[i] = make_used_window(i % FLAVORS, comm);
        cost = (struct cost){(heap_bytes() - heap) / WINDOWS, (long)segment_bytes() / WINDOWS};
        for (int i = 0; i < WINDOWS; i++)
            MPI_Win_free(&wins[i]);
    }
    return cost;
}

/* A pool may grow at any time, but not on every rank. */
static void a_window_costs_the_same_on_any_number_of_ranks(void)
{
    enum { CONTROL_AND_PART = 256 + 64 };
    MPI_Comm pair;
    MPI_Comm_split(WORLD, world_rank / 2, 0, &pair);
    connect_all();
    struct cost costs[] = {cost_of_a_window(pair), cost_of_a_window(WORLD)};
    MPI_Allreduce(MPI_IN_PLACE, costs, 4, MPI_LONG, MPI_MIN, WORLD);
    CHECK(costs[0].heap > 0 && costs[0].heap < 4096 &&
              costs[1].heap - costs[0].heap < 4L * (world_size - 2),
          "a window takes %ld bytes of heap on 2 ranks, and %ld on %d", costs[0].heap,
          costs[1].heap, world_size);
    CHECK(costs[1].segment <= world_size * CONTROL_AND_PART + getpagesize(),
          "a segment has %ld bytes", costs[1].segment);
    MPI_Comm_free(&pair);
}

/* ---- Limits ---- */

/* Only the rank that is at fault, or the leader of its host, need know the reason. */
static void check_refused(enum flavor flavor, MPI_Aint bytes, int class, const char *reason)
{
    char text[MPI_MAX_ERROR_STRING];
    void *base = NULL;
    MPI_Win win;
    const int code = CHECK_CLASS(make_window(flavor, bytes, WORLD, &base, &win), class);
    CHECK_EQUAL(win, MPI_WIN_NULL);
    MPI_Error_string(code, text, &(int){0});
    int knows = strstr(text, reason) != NULL;
    MPI_Allreduce(MPI_IN_PLACE, &knows, 1, MPI_INT, MPI_LOR, WORLD);
    CHECK(knows, "no rank's message says \"%s\"; this one's is: %s", reason, text);
}

static void absurd_sizes_fail_on_every_rank(void)
{
    const MPI_Aint sizes[] = {(MPI_Aint)1 << 59, INTPTR_MAX / 2, INTPTR_MAX};
    connect_all();
    const int descriptors = count_descriptors();
    for (int greedy = 0; greedy <= world_size; greedy++) /* the last is every rank */
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
            const MPI_Aint bytes = greedy == world_rank || greedy == world_size ? sizes[i] : 8;
            test_context("rank %d wants %td bytes", greedy, sizes[i]);
            check_refused(ALLOCATED, bytes, MPI_ERR_NO_MEM, "cannot allocate");
            check_refused(SHARED, bytes, MPI_ERR_NO_MEM, "cannot allocate");
        }
    CHECK_EQUAL(segment_bytes(), 0);
    CHECK_EQUAL(count_descriptors(), descriptors);
    MPI_Win win = make_used_window(SHARED, WORLD);
    MPI_Win_free(&win);
}

enum { PART = 64 * MIB };

static void check_private_memory_serves(int resource, rlim_t limit, int limited, int class,
                                        const char *reason)
{
    const int descriptors = count_descriptors();
    MPI_Win win;
    char *base;
    test_context("rank %d has the limit %llu", limited, (unsigned long long)limit);
    const rlim_t before = world_rank == limited ? set_limit(resource, limit) : 0;
    check_refused(SHARED, PART, class, reason);
    MPI_Win_allocate(PART, 1, MPI_INFO_NULL, WORLD, (void *)&base, &win);
    use(win, PART - sizeof(long));
    if (world_rank == limited)
        set_limit(resource, before);
    CHECK_EQUAL(segment_bytes(), 0);
    MPI_Win_free(&win);
    CHECK_EQUAL(count_descriptors(), descriptors);
}

/* There is room for a rank's own part, but not for all. */
static void without_address_space_only_a_shared_window_fails(void)
{
    connect_all();
    for (int rank = 0; rank < world_size; rank++)
        check_private_memory_serves(RLIMIT_AS, mapped_bytes("") + 3 * PART / 2, rank,
                                    MPI_ERR_NO_MEM, "cannot map");
}

static void with_a_limit_on_files_only_a_shared_window_fails(void)
{
    connect_all();
    check_private_memory_serves(RLIMIT_FSIZE, MIB, 0, MPI_ERR_RMA_SHARED, "`ulimit -f`");
}

static rlim_t first_free_descriptor(void)
{
    const int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return (rlim_t)descriptor;
}

/* The progress thread would compete for the last descriptor, so test_limits.py turns it off. */
static void without_descriptors_only_a_shared_window_fails(void)
{
    connect_all();
    for (int rank = 0; rank < world_size; rank++)
        for (int spare = 0; spare < 2; spare++) /* it takes a socket and a file */
            check_private_memory_serves(RLIMIT_NOFILE, first_free_descriptor() + spare, rank,
                                        MPI_ERR_RMA_SHARED,
                                        rank && spare ? "`ulimit -n`" : strerror(EMFILE));
}

/* ---- An allocation that fails ---- */

/* The allocation that brings this to 0 fails. */
static _Thread_local int allocations_left;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) void *aligned_alloc(size_t alignment, size_t size)
{
    if (allocations_left == 0 || --allocations_left > 0)
        return memalign(alignment, size);
    errno = ENOMEM;
    return NULL;
}

__attribute__((visibility("default"))) void *malloc(size_t size)
{
    void *(*volatile allocate)(size_t, size_t) = aligned_alloc; /* or gcc would call malloc */
    return allocate(_Alignof(max_align_t), size);
}

__attribute__((visibility("default"))) void *calloc(size_t count, size_t size)
{
    void *(*volatile allocate)(size_t) = malloc; /* or gcc would call calloc */
    void *memory = __builtin_mul_overflow(count, size, &size) ? NULL : allocate(size);
    return memory ? memset(memory, 0, size) : NULL;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* Collective. Whether the allocation that was to fail has come. */
static bool end_failing(bool was_armed)
{
    int has_failed = was_armed && allocations_left == 0;
    allocations_left = 0;
    MPI_Allreduce(MPI_IN_PLACE, &has_failed, 1, MPI_INT, MPI_LOR, WORLD);
    return has_failed;
}

static void check_done_or_out_of_memory(int code)
{
    CHECK_CLASS(code, code ? MPI_ERR_NO_MEM : MPI_SUCCESS);
}

static bool create_failing_at(enum flavor flavor, int rank, int step)
{
    static long words[MOST_RANKS];
    void *base = words;
    MPI_Win win;
    test_context("flavor %d, and allocation %d of rank %d fails", flavor, step, rank);
    allocations_left = world_rank == rank ? step : 0;
    test_expect_error();
    const int code = make_window(flavor, 8L * (1 + world_rank), WORLD, &base, &win);
    const bool has_failed = end_failing(world_rank == rank);
    check_done_or_out_of_memory(code);
    int refusals = code != MPI_SUCCESS;
    MPI_Allreduce(MPI_IN_PLACE, &refusals, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK(!refusals || (has_failed && refusals == world_size), "%d ranks have failed", refusals);
    if (!code && flavor != DYNAMIC)
        use(win, 0);
    if (!code)
        MPI_Win_free(&win);
    CHECK_EQUAL(win, MPI_WIN_NULL);
    CHECK_EQUAL(segment_bytes(), 0);
    return has_failed;
}

static void creation_fails_everywhere_or_nowhere_whichever_allocation_fails(void)
{
    connect_all();
    create_and_free(FLAVORS);
    for (enum flavor flavor = 0; flavor < FLAVORS; flavor++)
        for (int rank = 0; rank < world_size; rank++) {
            int step = 1;
            while (create_failing_at(flavor, rank, step))
                step++;
            CHECK(step > 3, "only %d allocations were seen", step - 1);
        }
}

/* Rank 0 adds 1 to every second word of rank 1's part, twice. Returns how often that succeeded. */
static long add_twice(const struct window *window, MPI_Datatype strided, int words)
{
    static long ones[MIB / sizeof(long)], before[MIB / sizeof(long)];
    MPI_Win win = window->win;
    MPI_Request request;
    for (int i = 0; i < words; i++)
        ones[i] = 1;
    const int locked = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    check_done_or_out_of_memory(locked);
    if (locked)
        return 0;
    const int codes[] = {
        MPI_Accumulate(ones, words, MPI_LONG, 1, window->starts[1], 1, strided, MPI_SUM, win),
        MPI_Rget_accumulate(ones, words, MPI_LONG, before, words, MPI_LONG, 1, window->starts[1], 1,
                            strided, MPI_SUM, win, &request)};
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Win_unlock(1, win), MPI_SUCCESS);
    check_done_or_out_of_memory(codes[0]);
    check_done_or_out_of_memory(codes[1]);
    return !codes[0] + !codes[1];
}

static bool operate_failing_at(int blocks, int step)
{
    struct window window = open_window(WORLD, MIB);
    MPI_Datatype pair, strided;
    MPI_Type_vector(2, 1, 2, MPI_LONG, &pair);
    MPI_Type_create_hvector(blocks, 1, 4 * sizeof(long), pair, &strided);
    MPI_Type_commit(&strided);
    MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
    test_context("%d blocks, and allocation %d fails", blocks, step);
    allocations_left = world_rank == 0 ? step : 0;
    long sum = world_rank == 0 ? add_twice(&window, strided, 2 * blocks) : 0;
    const bool has_failed = end_failing(world_rank == 0);
    MPI_Bcast(&sum, 1, MPI_LONG, 0, WORLD);
    for (int i = 0; world_rank == 1 && i < 4 * blocks; i++)
        CHECK_EQUAL(((long *)window.base)[i], i % 2 ? 0 : sum);
    CHECK(has_failed || sum == 2, "a call failed although no allocation did");
    CHECK_EQUAL(close_window(&window), MPI_SUCCESS);
    MPI_Type_free(&strided);
    MPI_Type_free(&pair);
    return has_failed;
}

static void an_operation_is_done_wholly_or_not_at_all_whichever_allocation_fails(void)
{
    connect_all();
    for (int blocks = 2; blocks <= 2048; blocks *= 1024) {
        int step = 1;
        while (operate_failing_at(blocks, step))
            step++;
        CHECK(step > 1, "no allocation was seen");
    }
}

const struct test_case test_cases[] = {
    TEST(thousands_of_windows_take_no_descriptors, 2),
    TEST(creating_and_freeing_leaks_nothing, 2),
    TEST(a_window_costs_the_same_on_any_number_of_ranks, 16),
    TEST(absurd_sizes_fail_on_every_rank, 3),
    TEST(without_address_space_only_a_shared_window_fails, 3),
    TEST(with_a_limit_on_files_only_a_shared_window_fails, 3),
    TEST(without_descriptors_only_a_shared_window_fails, 3),
    TEST(creation_fails_everywhere_or_nowhere_whichever_allocation_fails, 3),
    TEST(an_operation_is_done_wholly_or_not_at_all_whichever_allocation_fails, 2),
    {0},
};
