/* The registration cache with device memory, on transports that only count. */
#include "btl/base/rcache.h"
#include "test/unit/unit.h"

enum { IDLE_LIMIT = 3 };

static struct counter {
    struct btl btl;
    size_t made, alive;
    bool refuses;
} counters[2];

static struct rcache *cache;
static uint64_t freed_id;

static struct btl_region *register_device(struct btl *btl, const struct btl_device_memory *memory)
{
    (void)memory;
    struct counter *counter = (struct counter *)btl;
    if (counter->refuses)
        return NULL;
    counter->made++;
    counter->alive++;
    return malloc(sizeof(struct btl_region));
}

static void deregister_device(struct btl *btl, struct btl_region *region)
{
    ((struct counter *)btl)->alive--;
    free(region);
}

static bool was_freed(const void *address, uint64_t id)
{
    assert_ptr_equal(address, &cache);
    return id == freed_id;
}

/* Every allocation has the same address, as if each had replaced the last. */
static struct btl_region *acquire(size_t transport, uint64_t id)
{
    const struct btl_device_memory memory = {&cache, 1, .id = id};
    return rcache_acquire_device(cache, &counters[transport].btl, &memory, &cache, was_freed);
}

static void use(size_t transport, uint64_t id)
{
    assert_true(rcache_release(cache, acquire(transport, id)));
}

static int begin(void **state)
{
    (void)state;
    static const struct btl_ops ops = {.register_device_memory = register_device,
                                       .deregister_device_memory = deregister_device};
    counters[0] = counters[1] = (struct counter){.btl.ops = &ops};
    freed_id = 0;
    cache = rcache_open((struct rcache_driver){0}, (struct rcache_limits){IDLE_LIMIT, SIZE_MAX});
    return !cache;
}

static int end(void **state)
{
    (void)state;
    rcache_close(cache);
    return counters[0].alive || counters[1].alive;
}

static void a_region_is_reused_only_for_its_own_id_and_transport(void **state)
{
    (void)state;
    for (int round = 0; round < 2; round++) {
        use(0, 1);
        use(0, 2);
        use(1, 1);
        assert_true(counters[0].made == 2 && counters[1].made == 1);
    }
}

static void a_new_allocation_drops_the_idle_regions_of_freed_ones(void **state)
{
    (void)state;
    use(0, 1);
    struct btl_region *in_use = acquire(1, 1);
    freed_id = 1;
    use(0, 2);
    assert_true(counters[0].alive == 1 && counters[1].alive == 1);
    assert_true(rcache_release(cache, in_use));
}

static void idle_regions_are_bounded_and_the_least_recently_used_goes(void **state)
{
    (void)state;
    for (uint64_t id = 2; id < 20; id++) {
        use(0, 1);
        use(0, id);
    }
    assert_true(counters[0].made == 19 && counters[0].alive == IDLE_LIMIT);
}

static void a_refusal_is_not_kept_and_a_foreign_region_is_not_released(void **state)
{
    (void)state;
    counters[0].refuses = true;
    assert_null(acquire(0, 1));
    counters[0].refuses = false;
    use(0, 1);
    assert_false(rcache_release(cache, &(struct btl_region){0}));
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_region_is_reused_only_for_its_own_id_and_transport),
        TEST(a_new_allocation_drops_the_idle_regions_of_freed_ones),
        TEST(idle_regions_are_bounded_and_the_least_recently_used_goes),
        TEST(a_refusal_is_not_kept_and_a_foreign_region_is_not_released),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
