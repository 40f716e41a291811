/* The registration caches of several adapters, as the engine looks after them. */
#include "test/unit/btl/base/rcache_mock.h"

#include "bml/pinning.h"

#include <stdio.h>

static struct btl_caches caches;
static struct exchange exchange;
static struct btl_host host;
static struct adapter {
    struct mock mock;
    struct btl btl;
} adapters[2];

static char *memory;
static bool has_hmm;
static uint64_t buffer_id; /* of `memory` */

static bool gpu_uses_hmm(void)
{
    return has_hmm;
}

static uint64_t pinned_id(const void *address, size_t bytes)
{
    (void)bytes;
    return address == memory ? buffer_id : 0;
}

static PRINTF_LIKE(2, 3) void ignore(const struct btl_host *unused, const char *format, ...)
{
    (void)unused, (void)format;
}

static void open_adapters(uint32_t local_ranks, bool with_hmm)
{
    has_hmm = with_hmm;
    buffer_id = 0;
    exchange.local_count = local_ranks;
    caches = (struct btl_caches){.gpu_uses_hmm = gpu_uses_hmm, .pinned_id = pinned_id};
    list_init(&caches.all);
    host = (struct btl_host){.exchange = &exchange, .note = ignore, .caches = &caches};
    memory = map(NULL, PAGE);
    for (struct adapter *at = adapters; at < adapters + LENGTH_OF(adapters); at++) {
        mock_open(&at->mock, 8, SIZE_MAX);
        at->btl = (struct btl){.host = &host};
        rcache_serve(at->mock.cache, &at->btl);
    }
}

static int close_adapters(void **state)
{
    (void)state;
    for (size_t i = 0; i < LENGTH_OF(adapters); i++)
        mock_close(&adapters[i].mock);
    assert_true(list_is_empty(&caches.all));
    return munmap(memory, PAGE);
}

static bool is_kept(size_t adapter)
{
    hits(&adapters[adapter].mock, memory, PAGE, BTL_TARGET);
    return hits(&adapters[adapter].mock, memory, PAGE, BTL_TARGET);
}

/* That flag is what NVIDIA's driver refuses. */
static bool some_mapping_is_watched(void)
{
    FILE *smaps = fopen("/proc/self/smaps", "r");
    bool found = false;
    for (char line[512]; fgets(line, sizeof line, smaps);)
        found |= strncmp(line, "VmFlags:", 8) == 0 && strstr(line, " uw");
    fclose(smaps);
    return found;
}

static void freed_memory_is_unpinned_without_another_message(void **state)
{
    (void)state;
    open_adapters(1, false);
    assert_true(is_kept(0) && is_kept(1));
    pinning_tidy(&caches);
    assert_int_equal(adapters[0].mock.regions + adapters[1].mock.regions, 2);
    map(memory, PAGE);
    for (int tries = 0; tries < 10000 && adapters[0].mock.regions + adapters[1].mock.regions;
         tries++) {
        usleep(1000);
        pinning_tidy(&caches);
    }
    assert_int_equal(adapters[0].mock.regions + adapters[1].mock.regions, 0);
}

static void a_hosts_ranks_keep_at_most_a_quarter_of_its_memory(void **state)
{
    (void)state;
    open_adapters((uint32_t)(sysconf(_SC_PHYS_PAGES) / 3), false);
    assert_false(is_kept(0));
    hits(&adapters[0].mock, memory, PAGE / 2, BTL_TARGET);
    assert_true(hits(&adapters[0].mock, memory, PAGE / 2, BTL_TARGET));
}

static void another_adapters_idle_regions_make_way(void **state)
{
    (void)state;
    open_adapters(1, false);
    assert_true(is_kept(1));
    adapters[0].mock.refuses_all = true;
    assert_null(rcache_acquire(adapters[0].mock.cache, memory, PAGE, BTL_TARGET));
    assert_int_equal(adapters[1].mock.regions, 0);
}

static void nothing_is_watched_while_a_gpu_may_use_hmm(void **state)
{
    (void)state;
    open_adapters(1, true);
    assert_false(is_kept(0) || some_mapping_is_watched());
    char text[PINNING_TEXT_MAX];
    assert_non_null(strstr(pinning_describe(&adapters[0].btl, text), "HMM"));

    has_hmm = false;
    assert_true(is_kept(0) && is_kept(1) && some_mapping_is_watched());
    assert_int_equal(adapters[1].btl.pinning, BTL_PINS_CACHED);

    has_hmm = true;
    assert_false(is_kept(0) || some_mapping_is_watched());
    assert_int_equal(adapters[1].btl.pinning, BTL_PINS_EACH_TIME);
    assert_int_equal(adapters[1].mock.regions, 0);
}

static void memory_that_cuda_has_pinned_is_kept_by_its_id(void **state)
{
    for (int with_hmm = 0; with_hmm < 2; with_hmm++) {
        if (with_hmm)
            close_adapters(state);
        open_adapters(1, with_hmm);
        assert_ptr_equal(mmap(memory, PAGE, PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
                         memory);
        assert_false(is_kept(0));
        buffer_id = 7;
        assert_true(is_kept(0));
        buffer_id = 8;
        assert_false(hits(&adapters[0].mock, memory, PAGE, BTL_TARGET));
        pinning_tidy(&caches);
        assert_int_equal(adapters[0].mock.regions, 1);
        buffer_id = 0;
        pinning_tidy(&caches);
        assert_int_equal(adapters[0].mock.regions, 0);
    }
}

#define TEST(test) cmocka_unit_test_teardown(test, close_adapters)

int main(void)
{
    if (!kernel_can_watch()) {
        puts("userfaultfd is denied, or the kernel is older than 5.15");
        return 77;
    }
    const struct CMUnitTest tests[] = {TEST(freed_memory_is_unpinned_without_another_message),
                                       TEST(a_hosts_ranks_keep_at_most_a_quarter_of_its_memory),
                                       TEST(another_adapters_idle_regions_make_way),
                                       TEST(nothing_is_watched_while_a_gpu_may_use_hmm),
                                       TEST(memory_that_cuda_has_pinned_is_kept_by_its_id)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
