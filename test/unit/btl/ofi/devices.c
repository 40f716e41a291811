/* A GPU's memory on the ofi transport. The areas stand for it. */
#include "test/unit/btl/ofi/ranks.h"

#include <fcntl.h>

static void device_memory_is_taken_only_where_wanted_and_offered(void **state)
{
    static const struct {
        const char *wish, *excluded;
        bool offered, taken;
    } trials[] = {{"true", "", true, true},
                  {"true", "", false, false},
                  {"true", "mlx5_0", true, false},
                  {"auto", "", true, false},
                  {"false", "", true, false}};
    for (size_t i = 0; i < LENGTH_OF(trials); i++) {
        mock_reset(MOCK_HARDWARE_MODES);
        mock.has_devices = trials[i].offered;
        setenv("TERN_MCA_btl_ofi_device_memory", trials[i].wish, 1);
        setenv("TERN_MCA_btl_ofi_domain_exclude", trials[i].excluded, 1);
        assert_int_equal(open_rank(0, true), TERN_OK);
        unsetenv("TERN_MCA_btl_ofi_device_memory");
        unsetenv("TERN_MCA_btl_ofi_domain_exclude");
        struct btl *btl = ranks[0].btl;
        assert_int_equal(btl->ops->register_device_memory != NULL, trials[i].taken);
        if (btl->ops->register_device_memory) {
            struct btl_device_memory memory = {areas[0], AREA, 1, 3, .plain = false};
            assert_null(btl->ops->register_device_memory(btl, &memory));
            memory.plain = true;
            struct btl_region *region = btl->ops->register_device_memory(btl, &memory);
            assert_true(region && region->key_bytes && mock.last_device == 3);
            btl->ops->deregister_device_memory(btl, region);
        }
        assert_int_equal(end(state), 0);
    }
}

enum { OFFSET = 4096 };
static int last_descriptor;

static int export_dmabuf(const struct btl_device_memory *memory, uint64_t *offset)
{
    (void)memory;
    *offset = OFFSET;
    return last_descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static int export_nothing(const struct btl_device_memory *memory, uint64_t *offset)
{
    (void)memory;
    *offset = 0;
    return -1;
}

static void reset_with_devices(enum mock_provider provider)
{
    mock_reset_to(provider);
    mock.offers[1] = (struct mock_offer){provider, .domain = "mlx5_0"};
    mock.has_devices = true;
    set_variable("TERN_MCA_btl_ofi_device_memory", "true");
}

static struct btl_region *register_on_device(uint32_t number, bool plain)
{
    memset(areas[number], (int)number + 1, AREA);
    const struct btl_device_memory memory = {areas[number], AREA, 1, 0, plain};
    return ranks[number].btl->ops->register_device_memory(ranks[number].btl, &memory);
}

static void deregister(struct btl_region *regions[2])
{
    for (size_t i = 0; i < 2; i++)
        if (regions[i])
            ranks[i].btl->ops->deregister_device_memory(ranks[i].btl, regions[i]);
}

static void device_memory_goes_by_dmabuf_where_library_and_driver_allow(void **state)
{
    static const struct {
        uint32_t version;
        bool exports, plain, lacks_peer_memory, taken, by_dmabuf;
    } trials[] = {{FI_VERSION(2, 6), true, true, true, true, true},
                  {FI_VERSION(1, 20), true, false, false, true, true},
                  {FI_VERSION(2, 6), false, true, false, true, false},
                  {FI_VERSION(2, 6), false, false, false, false, false},
                  {FI_VERSION(1, 19), true, true, false, true, false},
                  {FI_VERSION(1, 17), true, true, true, false, false}};
    for (size_t i = 0; i < LENGTH_OF(trials); i++) {
        reset_with_devices(MOCK_VERBS);
        mock.version = trials[i].version;
        mock.lacks_peer_memory = trials[i].lacks_peer_memory;
        job.export_dmabuf = trials[i].exports ? export_dmabuf : export_nothing;
        open_pair();
        last_descriptor = -1;
        struct btl_region *regions[] = {register_on_device(0, trials[i].plain),
                                        register_on_device(1, trials[i].plain)};
        assert_int_equal(regions[0] && regions[1], trials[i].taken);
        assert_int_equal(mock.dmabufs, trials[i].by_dmabuf ? 2 : 0);
        assert_int_equal(fcntl(last_descriptor, F_GETFD), -1);
        if (regions[0] && regions[1]) {
            struct result result;
            assert_int_equal(move_area(0, true, regions[0], regions[1], &result), TERN_PENDING);
            poll_both(SETTLING_POLLS);
            assert_true(result.status == TERN_OK && areas[0][0] == 2 && areas[0][AREA - 1] == 2);
        }
        deregister(regions);
        assert_int_equal(end(state), 0);
    }
}

static void cxi_takes_device_memory_by_its_address(void **state)
{
    (void)state;
    reset_with_devices(MOCK_CXI);
    job.export_dmabuf = export_dmabuf;
    open_pair();
    struct btl_region *regions[] = {register_on_device(0, true), register_on_device(1, true)};
    struct result result;
    assert_int_equal(move_area(0, false, regions[0], regions[1], &result), TERN_PENDING);
    poll_both(SETTLING_POLLS);
    assert_true(result.status == TERN_OK && areas[1][0] == 1 && areas[1][AREA - 1] == 1);
    deregister(regions);
}

static void a_lost_peer_cannot_write_to_device_memory(void **state)
{
    static const enum mock_provider providers[] = {MOCK_VERBS, MOCK_EFA, MOCK_CXI};
    for (size_t i = 0; i < LENGTH_OF(providers); i++) {
        reset_with_devices(providers[i]);
        open_pair();
        struct btl_region *regions[] = {register_on_device(0, true), register_on_device(1, true)};
        const struct btl_region known_to_peer = *regions[0];
        mock.link_is_down = ranks[1].is_stopped = true;
        ofi_abandon(ranks[0].to_peer);
        struct result result;
        assert_int_equal(move_area(1, false, regions[1], &known_to_peer, &result), TERN_PENDING);
        mock.link_is_down = ranks[1].is_stopped = false;
        pass_ticks(TIMEOUT_TICKS / 4, false);
        assert_true(result.calls == 1 && result.status == TERN_FAILED && areas[0][0] == 1);
        assert_true(ranks[0].has_new_keys && mock_honours(0, key_of(regions[0])));
        deregister(regions);
        assert_int_equal(end(state), 0);
    }
}

static bool has_lost_third_rank;

static void lose_third_rank(struct btl_host *host, uint32_t process, const char *reason)
{
    (void)host, (void)reason;
    assert_int_equal(process, 2);
    has_lost_third_rank = true;
}

static void a_loss_is_reported_only_once_accesses_to_others_let_the_key_end(void **state)
{
    (void)state;
    reset_with_devices(MOCK_EFA);
    job.size = 3;
    open_pair();
    ranks[0].host.lost = lose_third_rank;
    struct btl_region *regions[] = {register_on_device(0, true), register_on_device(1, true)};
    const uint64_t old_key = key_of(regions[0]);
    struct result first, second;
    mock.holds_accesses = true;
    assert_int_equal(move_area(0, true, regions[0], regions[1], &first), TERN_PENDING);
    ofi_abandon(&ofi_find_peer(ofi_of(ranks[0].btl), 2)->endpoint);
    pass_ticks(TIMEOUT_TICKS / 4, false);
    assert_true(!has_lost_third_rank && mock_honours(0, old_key));
    assert_int_equal(move_area(0, true, regions[0], regions[1], &second), TERN_RETRY);

    mock.holds_accesses = false;
    poll_both(SETTLING_POLLS);
    assert_true(first.calls == 1 && first.status == TERN_OK);
    assert_true(has_lost_third_rank && !mock_honours(0, old_key));
    assert_int_equal(move_area(0, true, regions[0], regions[1], &second), TERN_PENDING);
    poll_both(SETTLING_POLLS);
    assert_true(second.calls == 1 && second.status == TERN_OK);
    deregister(regions);
}

int test_devices(void)
{
    const struct CMUnitTest tests[] = {
        TEST(device_memory_is_taken_only_where_wanted_and_offered),
        TEST(device_memory_goes_by_dmabuf_where_library_and_driver_allow),
        TEST(cxi_takes_device_memory_by_its_address),
        TEST(a_lost_peer_cannot_write_to_device_memory),
        TEST(a_loss_is_reported_only_once_accesses_to_others_let_the_key_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
