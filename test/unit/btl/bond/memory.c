/* Registering with a bond's members, and getting over its rails. */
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rail_has_its_own_keys_and_a_standby_pins_nothing),
        cmocka_unit_test(a_buffer_that_one_adapter_refuses_goes_by_the_other),
        cmocka_unit_test(after_a_failed_get_nothing_moves_until_both_ends_have_closed_its_rail),
        cmocka_unit_test(a_loss_is_reported_only_after_the_last_get),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
