/* The registration cache notices each way of losing pages, and the program notices nothing. */
#include "test/unit/btl/base/rcache_mock.h"

#include "opal/heap/heap.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/shm.h>
#include <sys/wait.h>

static struct mock mock;
static char *memory;
#define BYTES (4 * PAGE)

static int set_up(void **state)
{
    (void)state;
    mock_open(&mock, 64, SIZE_MAX);
    memory = map(NULL, BYTES);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    mock_close(&mock);
    return munmap(memory, BYTES);
}

static void keep(void *address, size_t bytes)
{
    hits(&mock, address, bytes, BTL_TARGET);
    assert_true(hits(&mock, address, bytes, BTL_TARGET));
}

static void unmap_and_map(char *page)
{
    munmap(page, PAGE);
    map(page, PAGE);
}

static void map_over(char *page)
{
    map(page, PAGE);
}

static void move_away(char *page)
{
    munmap(mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, map(NULL, PAGE)), PAGE);
    map(page, PAGE);
}

static void move_only_the_pages(char *page)
{
    munmap(mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL), PAGE);
}

static void shrink(char *page)
{
    assert_ptr_equal(mremap(page - PAGE, 2 * PAGE, PAGE, 0), page - PAGE);
    map(page, PAGE);
}

static void discard(char *page)
{
    madvise(page, PAGE, MADV_DONTNEED);
}

static void discard_lazily(char *page)
{
    madvise(page, PAGE, MADV_FREE);
}

static void a_lost_page_ends_its_regions_only_even_those_in_use(void **state)
{
    (void)state;
    void (*const ways[])(char *) = {unmap_and_map, map_over, move_away,     move_only_the_pages,
                                    shrink,        discard,  discard_lazily};
    for (size_t i = 0; i < 2 * LENGTH_OF(ways); i++) {
        memset(map(memory, BYTES), 1, BYTES);
        keep(memory, PAGE);
        keep(memory + PAGE, PAGE + 1);
        struct btl_region *held =
            i % 2 ? rcache_acquire(mock.cache, memory + PAGE, PAGE, BTL_TARGET) : NULL;
        ways[i / 2](memory + 2 * PAGE);
        if (hits(&mock, memory + PAGE, PAGE + 1, BTL_SOURCE))
            fail_msg("way %zu went unnoticed", i / 2);
        assert_true(hits_after_grace(&mock, memory + PAGE, PAGE + 1, BTL_SOURCE));
        assert_true(hits(&mock, memory, PAGE, BTL_TARGET));
        assert_int_equal(mock.regions, held ? 3 : 2);
        if (held)
            rcache_release(mock.cache, held);
        assert_int_equal(mock.regions, 2);
    }
}

/* The kernel reports nothing of this. */
static void attach_over(char *page)
{
    int id = shmget(IPC_PRIVATE, PAGE, 0600);
    assert_ptr_equal(shmat(id, page, SHM_REMAP), page);
    assert_int_equal(shmctl(id, IPC_RMID, NULL), 0);
}

static void a_segment_attached_over_a_buffer_is_noticed(void **state)
{
    (void)state;
    for (size_t page = 0; page < BYTES / PAGE; page++) {
        keep(map(memory, BYTES), BYTES);
        attach_over(memory + page * PAGE);
        assert_false(hits(&mock, memory, BYTES, BTL_TARGET));
        assert_int_equal(mock.regions, 0);
    }
}

static void a_segment_that_came_and_went_is_noticed_though_the_range_is_watched_again(void **state)
{
    (void)state;
    struct mock other;
    mock_open(&other, 8, SIZE_MAX);
    for (int by_moving = 0; by_moving < 2; by_moving++) {
        char *page = memory + PAGE, *elsewhere = map(NULL, PAGE);
        keep(memory, BYTES);
        attach_over(page);
        assert_int_equal(shmdt(page), 0);
        hits(&other, by_moving ? elsewhere : map(page, PAGE), PAGE, BTL_TARGET);
        if (by_moving)
            assert_ptr_equal(mremap(elsewhere, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page),
                             page);
        assert_false(hits(&mock, memory, BYTES, BTL_TARGET));
    }
    mock_close(&other);
}

/* As ibv_fork_init's marks do. */
static void splitting_a_mapping_loses_no_region(void **state)
{
    (void)state;
    keep(memory, BYTES);
    assert_int_equal(madvise(memory + PAGE, PAGE, MADV_DONTFORK), 0);
    assert_true(hits(&mock, memory, BYTES, BTL_TARGET));
}

static void a_shrinking_heap_is_noticed(void **state)
{
    (void)state;
    intptr_t bytes = (intptr_t)BYTES;
    char *top = sbrk(bytes);
    keep(top + 2 * PAGE, PAGE);
    assert_ptr_equal(sbrk(-bytes), top + bytes);
    assert_ptr_equal(sbrk(bytes), top);
    assert_false(hits(&mock, top + 2 * PAGE, PAGE, BTL_TARGET));
}

static void memory_that_others_can_drop_is_not_kept(void **state)
{
    (void)state;
    int file = memfd_create("test", 0);
    assert_int_equal(ftruncate(file, (off_t)PAGE), 0);
    const int kinds[] = {MAP_SHARED, MAP_PRIVATE, MAP_SHARED | MAP_ANONYMOUS};
    for (size_t i = 0; i < LENGTH_OF(kinds); i++) {
        char *page = memory + PAGE;
        assert_ptr_equal(mmap(page, PAGE, PROT_READ, kinds[i] | MAP_FIXED, file, 0), page);
        hits(&mock, page, PAGE, BTL_SOURCE);
        hits(&mock, memory, BYTES, BTL_SOURCE);
        assert_int_equal(mock.regions, 0);
    }
    close(file);

    /* The first of these has the inode number 0, as private memory has. */
    int id = shmget(IPC_PRIVATE, PAGE, 0600);
    void *segment = shmat(id, NULL, 0);
    assert_int_equal(shmctl(id, IPC_RMID, NULL), 0);
    hits(&mock, segment, PAGE, BTL_SOURCE);
    assert_int_equal(mock.regions, 0);
    assert_int_equal(shmdt(segment), 0);
}

static void the_heap_is_kept_until_it_frees_the_pages(void **state)
{
    (void)state;
    struct utsname system;
    if (uname(&system) != 0 || strverscmp(system.release, "5.19") < 0)
        skip(); /* userfaultfd cannot watch shared memory in this mode */
    enum { PART = 1 << 20, PARTS = 200 };
    char *parts[PARTS];
    for (size_t i = 0; i < PARTS; i++)
        parts[i] = heap_allocate(PART, PAGE);
    char *freed = parts[PARTS - 3], *held = parts[PARTS - 2];
    uint64_t offset = 0;
    assert_true(heap_locate(freed, PART, &offset));
    keep(held, PART);
    keep(memset(freed, 1, PART), PART);

    /* The other frees push it out of the heap's cache. Its neighbour keeps it mapped. */
    heap_free(freed);
    for (size_t i = 0; i < PARTS / 2; i++)
        heap_free(parts[i]);
    assert_int_equal(*(volatile char *)freed, 0);
    assert_false(hits(&mock, freed, PART, BTL_SOURCE));
    assert_true(hits(&mock, held, PART, BTL_SOURCE));

    /* A peer's view of the same pages would hear of no free. */
    assert_true(heap_locate(held, PART, &offset));
    assert_ptr_equal(
        mmap(memory, PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, heap_descriptor(), (off_t)offset),
        memory);
    hits(&mock, memory, PAGE, BTL_SOURCE);
    assert_false(hits(&mock, memory, PAGE, BTL_SOURCE));
    for (size_t i = PARTS / 2; i < PARTS; i++)
        if (parts[i] != freed)
            heap_free(parts[i]);
}

static void changes_beyond_the_log_are_not_missed(void **state)
{
    (void)state;
    keep(memory, PAGE);
    discard(memory);
    for (int i = 0; i < 3000; i++)
        discard(memory + PAGE);
    assert_false(hits(&mock, memory, PAGE, BTL_TARGET));
}

static void every_cache_hears_of_a_change(void **state)
{
    (void)state;
    struct mock other;
    mock_open(&other, 8, SIZE_MAX);
    keep(memory, PAGE);
    hits(&other, memory, PAGE, BTL_TARGET);
    assert_true(hits(&other, memory, PAGE, BTL_TARGET));
    discard(memory);
    assert_false(hits(&other, memory, PAGE, BTL_TARGET));
    mock_close(&other);
    assert_false(hits(&mock, memory, PAGE, BTL_TARGET));
}

static void watched_memory_still_faults_and_moves(void **state)
{
    (void)state;
    keep(memory + PAGE, PAGE);
    int zeros = open("/dev/zero", O_RDONLY);
    assert_int_equal(read(zeros, memory + PAGE, PAGE), PAGE);
    close(zeros);
    memset(memory, 1, BYTES);
    char *grown = mremap(memory, BYTES, 1000 * BYTES, MREMAP_MAYMOVE);
    assert_ptr_not_equal(grown, MAP_FAILED);
    memory = mremap(grown, 1000 * BYTES, BYTES, 0);
}

static void a_fork_ends_every_region_on_both_sides(void **state)
{
    (void)state;
    keep(memory, PAGE);
    pid_t child = fork();
    if (child == 0) {
        bool hit = hits(&mock, memory, PAGE, BTL_TARGET);
        munmap(memory, BYTES);
        rcache_close(mock.cache);
        _exit(hit);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_false(hits(&mock, memory, PAGE, BTL_TARGET));
    keep(memory, PAGE);
    discard(memory);
    assert_false(hits(&mock, memory, PAGE, BTL_TARGET));
}

static void a_child_does_not_stall_unmapping_after_close(void **state)
{
    keep(memory, PAGE);
    pid_t child = fork();
    if (child == 0)
        _exit((int)sleep(20));
    tear_down(state);
    assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    set_up(state);
}

/* ---- Other threads ---- */

enum { ROUNDS = 2000 };
static atomic_int round_asked, round_done;

static void *map_over_when_asked(void *unused)
{
    for (int round = 1; round <= ROUNDS; round++) {
        while (round_asked < round)
            sched_yield();
        /* Not through a sanitizer, which would see the race that is wanted here. */
        syscall(SYS_mmap, memory, PAGE, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0L);
        round_done = round;
    }
    return unused;
}

/* The new page is in use here while the other thread still waits for its event to be read. */
static void a_change_counts_before_its_call_returns(void **state)
{
    (void)state;
    pthread_t thread;
    int stale = 0;
    assert_int_equal(pthread_create(&thread, NULL, map_over_when_asked, NULL), 0);
    for (int round = 1; round <= ROUNDS; round++) {
        volatile char *mark = memory;
        *mark = 1;
        keep(memory, PAGE);
        round_asked = round;
        for (int spins = 0; *mark; spins++)
            if (spins > 10000)
                sched_yield();
        stale += hits(&mock, memory, PAGE, BTL_TARGET);
        while (round_done < round)
            sched_yield();
    }
    pthread_join(thread, NULL);
    assert_int_equal(stale, 0);
}

static atomic_bool may_end;

static void *discard_all_and_spin(void *unused)
{
    madvise(memory, BYTES, MADV_DONTNEED);
    while (!may_end)
        continue;
    return unused;
}

/* The kernel acts after it has reported. This test's own userfaultfd, on the last page, holds the
 * other thread inside its call, so the cache cannot know how far that has come. */
static void nothing_is_kept_from_a_range_until_its_discard_has_returned(void **state)
{
    (void)state;
    int holder = (int)syscall(SYS_userfaultfd, O_NONBLOCK | 1 /* UFFD_USER_MODE_ONLY */);
    struct uffdio_api api = {UFFD_API, .features = UFFD_FEATURE_EVENT_REMOVE};
    struct uffdio_register last = {{(uintptr_t)memory + BYTES - PAGE, PAGE},
                                   .mode = UFFDIO_REGISTER_MODE_WP};
    assert_int_equal(ioctl(holder, UFFDIO_API, &api), 0);
    assert_int_equal(ioctl(holder, UFFDIO_REGISTER, &last), 0);
    char *elsewhere = map(NULL, PAGE);
    keep(memory, PAGE);
    pthread_t thread;
    may_end = false;
    assert_int_equal(pthread_create(&thread, NULL, discard_all_and_spin, NULL), 0);
    assert_int_equal(poll(&(struct pollfd){holder, POLLIN, 0}, 1, 60000), 1);

    hits(&mock, memory, PAGE, BTL_TARGET);
    bool was_kept = hits(&mock, memory, PAGE, BTL_TARGET);
    keep(elsewhere, PAGE);
    struct uffd_msg event;
    assert_int_equal(read(holder, &event, sizeof event), sizeof event);
    /* The thread never blocks again, so only its time in user mode can show that it is out. */
    bool is_kept_later = hits_after_grace(&mock, memory, PAGE, BTL_TARGET);
    may_end = true;
    pthread_join(thread, NULL);
    close(holder);
    munmap(elsewhere, PAGE);
    assert_false(was_kept);
    assert_true(is_kept_later);
}

/* The sizes make the allocator trim its heaps, and unmap, while it holds its locks. */
static void *churn(void *own)
{
    struct mock *cache = own;
    uint64_t random = (uintptr_t)own;
    for (int round = 0; round < ROUNDS / 10; round++) {
        size_t bytes = (size_t)1 << (10 + draw(&random, 17));
        char *block = malloc(bytes);
        hits(cache, block, bytes, BTL_TARGET);
        free(block);
    }
    return NULL;
}

static void allocators_and_caches_do_not_deadlock(void **state)
{
    (void)state;
    struct mock caches[2];
    pthread_t threads[LENGTH_OF(caches)];
    for (size_t i = 0; i < LENGTH_OF(caches); i++) {
        mock_open(&caches[i], 8, SIZE_MAX);
        assert_int_equal(pthread_create(&threads[i], NULL, churn, &caches[i]), 0);
    }
    churn(&mock);
    for (size_t i = 0; i < LENGTH_OF(caches); i++) {
        pthread_join(threads[i], NULL);
        mock_close(&caches[i]);
    }
}

/* Last, since the filter stays. */
static void mappings_are_found_without_procmap_query(void **state)
{
    uint32_t low_half = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(uint32_t) : 0;
    assert_true(deny(offsetof(struct seccomp_data, args[1]) + low_half, _IOWR('f', 17, char[104])));
    memory_that_others_can_drop_is_not_kept(state);
    a_lost_page_ends_its_regions_only_even_those_in_use(state);
    the_heap_is_kept_until_it_frees_the_pages(state);
}

#define WITH_CACHE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    if (!kernel_can_watch()) {
        puts("userfaultfd is denied, or the kernel is older than 5.15");
        return 77;
    }
    const struct CMUnitTest tests[] = {
        WITH_CACHE(a_lost_page_ends_its_regions_only_even_those_in_use),
        WITH_CACHE(a_segment_attached_over_a_buffer_is_noticed),
        WITH_CACHE(a_segment_that_came_and_went_is_noticed_though_the_range_is_watched_again),
        WITH_CACHE(splitting_a_mapping_loses_no_region),
        WITH_CACHE(a_shrinking_heap_is_noticed),
        WITH_CACHE(memory_that_others_can_drop_is_not_kept),
        WITH_CACHE(the_heap_is_kept_until_it_frees_the_pages),
        WITH_CACHE(changes_beyond_the_log_are_not_missed),
        WITH_CACHE(every_cache_hears_of_a_change),
        WITH_CACHE(watched_memory_still_faults_and_moves),
        WITH_CACHE(a_fork_ends_every_region_on_both_sides),
        WITH_CACHE(a_child_does_not_stall_unmapping_after_close),
        WITH_CACHE(a_change_counts_before_its_call_returns),
        WITH_CACHE(nothing_is_kept_from_a_range_until_its_discard_has_returned),
        WITH_CACHE(allocators_and_caches_do_not_deadlock),
        WITH_CACHE(mappings_are_found_without_procmap_query)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
