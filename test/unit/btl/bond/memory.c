/* Registering with a bond's members, and getting over its rails. */
#include "btl/bond/state.h"
#include "test/unit/btl/bond/wires.h"

static struct btl_region *regions[2];
static size_t successes, failures;

static void count(struct btl_completion *completion, enum tern_status status)
{
    (void)completion;
    ++*(status == TERN_OK ? &successes : &failures);
}

static void register_both(void)
{
    static char memory[8];
    successes = failures = 0;
    for (size_t r = 0; r < 2; r++) {
        struct btl *btl = wires_endpoint(&ranks[r])->btl;
        regions[r] = btl->ops->register_memory(btl, memory, sizeof memory, BTL_TARGET);
        assert_non_null(regions[r]);
    }
}

static void end(void)
{
    for (size_t r = 0; r < 2; r++)
        ranks[r].endpoint->btl->ops->deregister_memory(ranks[r].endpoint->btl, regions[r]);
    wires_close();
}

static enum tern_status get(struct btl_endpoint *lane, size_t key_bytes)
{
    static struct btl_completion completion = {count};
    return lane->btl->ops->get(lane, &(struct btl_access){.local_region = regions[0],
                                                          .key = regions[1]->key,
                                                          .key_bytes = key_bytes,
                                                          .completion = &completion});
}

static void complete(struct port *port, enum tern_status status)
{
    port->access->done(port->access, status);
}

static void each_rail_has_its_own_keys_and_a_standby_pins_nothing(void **unused)
{
    (void)unused;
    wires_open(3, 1, true);
    register_both();
    struct btl_endpoint *lane = ranks[0].endpoint;
    for (size_t wire = 0; wire < 2; wire++, lane = lane->next_rail) {
        assert_int_equal(get(lane, regions[1]->key_bytes), TERN_PENDING);
        assert_int_equal(ranks[0].ports[wire].gets, 1);
        complete(&ranks[0].ports[wire], TERN_OK);
    }
    assert_null(lane);
    assert_int_equal(successes, 2);
    assert_int_equal(ranks[0].ports[2].regions + ranks[0].ports[TCP_WIRE].regions, 0);
    for (size_t bytes = 0; bytes < 2 * sizeof(uint64_t); bytes++)
        assert_int_equal(get(ranks[0].endpoint, bytes), TERN_UNAVAILABLE);
    end();
}

static void a_buffer_that_one_adapter_refuses_goes_by_the_other(void **unused)
{
    (void)unused;
    for (size_t r = 0; r < 2; r++) {
        wires_open(2, 0, false);
        ranks[r].ports[0].refuses_memory = true;
        register_both();
        assert_int_equal(get(ranks[0].endpoint, regions[1]->key_bytes), TERN_PENDING);
        assert_int_equal(ranks[0].ports[1].gets, 1);
        complete(&ranks[0].ports[1], TERN_OK);
        end();
    }
}

static void after_a_failed_get_nothing_moves_until_both_ends_have_closed_its_rail(void **unused)
{
    (void)unused;
    wires_open(2, 0, false);
    register_both();
    struct btl_endpoint *lane = ranks[0].endpoint;
    assert_int_equal(get(lane, regions[1]->key_bytes), TERN_PENDING);
    complete(&ranks[0].ports[0], TERN_FAILED);
    wires_poll(&ranks[0]);
    assert_true(failures == 1 && ranks[0].ports[0].is_abandoned);
    assert_null(lane->reserve(lane, 8, BTL_ORDERED));
    assert_int_equal(get(lane, regions[1]->key_bytes), TERN_RETRY);

    wires_run();
    assert_true(ranks[1].ports[0].is_abandoned);
    assert_true(ranks[0].revocations == 1 && ranks[1].revocations == 1);
    assert_int_equal(ranks[0].news[BOND_LOST_RAIL], 1);
    assert_int_equal(get(lane, regions[1]->key_bytes), TERN_PENDING);
    complete(&ranks[0].ports[1], TERN_OK);
    end();
}

static void tick(size_t times, bool peer_answers)
{
    while (times--) {
        ranks[0].bonds->next_tick = 0;
        peer_answers ? wires_run() : (void)wires_poll(&ranks[0]);
    }
}

/* The timeout is 30 ticks. */
static void a_rail_that_holds_a_get_is_closed_only_if_the_peer_answers(void **unused)
{
    (void)unused;
    wires_open(2, 0, false);
    register_both();
    struct btl_endpoint *lane = ranks[0].endpoint->next_rail;
    struct port *port = &ranks[0].ports[1];
    for (size_t slow = 0; slow < 3; slow++) {
        assert_int_equal(get(lane, regions[1]->key_bytes), TERN_PENDING);
        tick(25, true);
        complete(port, TERN_OK);
    }
    wires_cut(1);
    assert_int_equal(get(lane, regions[1]->key_bytes), TERN_PENDING);
    tick(100, false);
    tick(25, true);
    assert_false(port->is_abandoned);
    tick(10, true);
    assert_true(port->is_abandoned && !ranks[0].ports[0].is_abandoned);
    complete(port, TERN_FAILED);
    wires_run();
    assert_true(ranks[0].news[BOND_LOST_RAIL] == 1 && ranks[0].losses == 0);
    end();
}

static void the_only_rail_may_take_any_time_over_a_get(void **unused)
{
    (void)unused;
    wires_open(1, 0, false);
    register_both();
    assert_int_equal(get(ranks[0].endpoint, regions[1]->key_bytes), TERN_PENDING);
    for (size_t i = 0; i < 100; i++) {
        bond_start_timer(((struct bond_lane *)ranks[0].endpoint)->bond);
        bond_watch(ranks[0].endpoint);
        tick(1, true);
    }
    assert_false(ranks[0].ports[0].is_abandoned);
    complete(&ranks[0].ports[0], TERN_OK);
    end();
}

static void a_loss_is_reported_only_after_the_last_get(void **unused)
{
    (void)unused;
    wires_open(2, 0, false);
    register_both();
    assert_int_equal(get(ranks[0].endpoint, regions[1]->key_bytes), TERN_PENDING);
    wires_report(&ranks[0].ports[0]);
    wires_report(&ranks[0].ports[1]);
    wires_run();
    assert_int_equal(ranks[0].losses, 0);
    complete(&ranks[0].ports[0], TERN_FAILED);
    wires_run();
    assert_int_equal(ranks[0].losses, 1);
    end();
}

/* ---- Device memory ---- */

static struct btl_region device_parts[2][WIRES], last_key;

static struct btl_region *register_on_device(struct btl *btl,
                                             const struct btl_device_memory *memory)
{
    (void)memory;
    const struct port *port = (struct port *)btl;
    const size_t wire = (size_t)(port - port->rank->ports);
    struct btl_region *part = &device_parts[port->rank - ranks][wire];
    *part = (struct btl_region){4, {(unsigned char)(wire + 1)}};
    return part;
}

static void deregister_on_device(struct btl *btl, struct btl_region *region)
{
    (void)btl, (void)region;
}

static enum tern_status record_key(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    (void)endpoint;
    memcpy(last_key.key, access->key, last_key.key_bytes = access->key_bytes);
    return TERN_OK;
}

static void check_that_each_rail_gets_its_own_key(void)
{
    struct btl_endpoint *lane = ranks[0].endpoint;
    for (size_t wire = 0; wire < 2; wire++, lane = lane->next_rail) {
        assert_int_equal(get(lane, regions[1]->key_bytes), TERN_OK);
        assert_int_equal(last_key.key_bytes, device_parts[1][wire].key_bytes);
        assert_true(memcmp(last_key.key, device_parts[1][wire].key, last_key.key_bytes) == 0);
    }
}

static void a_device_region_follows_a_members_new_keys(void **unused)
{
    static const struct btl_region keys[] = {{0, ""}, {20, "longer than the old"}, {4, "new"}};
    (void)unused;
    wires_open(2, 0, false);
    struct btl_ops ops = *ranks[0].ports[0].btl.ops;
    ops.register_device_memory = register_on_device;
    ops.deregister_device_memory = deregister_on_device;
    ops.get = record_key;
    for (size_t r = 0; r < 2; r++) {
        ranks[r].ports[0].btl.ops = ranks[r].ports[1].btl.ops = &ops;
        struct btl *btl = wires_endpoint(&ranks[r])->btl;
        regions[r] = btl->ops->register_device_memory(btl, &(struct btl_device_memory){0});
        assert_non_null(regions[r]);
    }
    check_that_each_rail_gets_its_own_key();
    for (size_t i = 0; i < 2 * LENGTH_OF(keys); i++) {
        struct btl_host *host = &ranks[1].ports[i % 2].member.host;
        device_parts[1][i % 2] = keys[i / 2];
        host->on_new_keys(host);
        check_that_each_rail_gets_its_own_key();
    }
    for (size_t r = 0; r < 2; r++)
        ranks[r].endpoint->btl->ops->deregister_device_memory(ranks[r].endpoint->btl, regions[r]);
    wires_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rail_has_its_own_keys_and_a_standby_pins_nothing),
        cmocka_unit_test(a_buffer_that_one_adapter_refuses_goes_by_the_other),
        cmocka_unit_test(after_a_failed_get_nothing_moves_until_both_ends_have_closed_its_rail),
        cmocka_unit_test(a_rail_that_holds_a_get_is_closed_only_if_the_peer_answers),
        cmocka_unit_test(the_only_rail_may_take_any_time_over_a_get),
        cmocka_unit_test(a_loss_is_reported_only_after_the_last_get),
        cmocka_unit_test(a_device_region_follows_a_members_new_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
