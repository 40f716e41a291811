/* The planner of rails, on simulated links that each carry one piece after another. */
#include "bml/rails.h"
#include "test/unit/unit.h"

enum { RAILS = 3, DEPTH = 4, LONGEST = 512 << 10, LATENCY = 20000, MIB = 1 << 20 };

struct network {
    struct bml_rails rails;
    struct btl_endpoint endpoints[RAILS];
    double speeds[RAILS]; /* bytes per nanosecond */
    bool share_a_bus;     /* which carries one piece at a time */
    uint64_t now, busy_until[RAILS];
    size_t carried[RAILS], count;
    struct pending {
        struct bml_flight flight;
        uint64_t ends;
    } pending[RAILS * DEPTH];
};

static void join(struct network *network, size_t count)
{
    for (size_t i = 0; i + 1 < count; i++)
        network->endpoints[i].next_rail = &network->endpoints[i + 1];
}

static void finish_one(struct network *network)
{
    assert_true(network->count > 0);
    struct pending *first = network->pending;
    for (size_t i = 1; i < network->count; i++)
        first = network->pending[i].ends < first->ends ? &network->pending[i] : first;
    network->now = first->ends;
    bml_flight_end(&first->flight, true, network->now);
    *first = network->pending[--network->count];
}

/* Returns the speed that one message reached. */
static double move(struct network *network, size_t bytes)
{
    uint64_t began = network->now;
    for (size_t remaining = bytes; remaining || network->count;) {
        struct bml_flight flight;
        struct bml_demand demand = {remaining, LONGEST, DEPTH, false};
        if (!remaining ||
            !bml_rails_plan(&network->rails, network->endpoints, demand, network->now, &flight)) {
            finish_one(network);
            continue;
        }
        assert_in_range(flight.bytes, 1, size_min(remaining, LONGEST));
        assert_ptr_equal(bml_rail_at(network->endpoints, flight.index), flight.endpoint);
        assert_true(network->count < LENGTH_OF(network->pending));
        bml_flight_begin(&flight, flight.bytes, network->now);
        uint64_t *busy_until = &network->busy_until[network->share_a_bus ? 0 : flight.index];
        *busy_until = size_max(*busy_until, network->now + LATENCY) +
                      (uint64_t)((double)flight.bytes / network->speeds[flight.index]);
        network->pending[network->count++] = (struct pending){flight, *busy_until};
        network->carried[flight.index] += flight.bytes;
        remaining -= flight.bytes;
    }
    return (double)bytes / (double)(network->now - began);
}

static void the_first_large_message_gets_the_sum_of_the_speeds(void **state)
{
    (void)state;
    static const double speeds[][RAILS] = {{1, 1, 1}, {0.05, 0.0125}, {0.0125, 0.05}, {0.1, 3, 1}};
    for (size_t i = 0; i < LENGTH_OF(speeds); i++) {
        struct network network = {0};
        memcpy(network.speeds, speeds[i], sizeof network.speeds);
        join(&network, speeds[i][2] > 0 ? 3 : 2);
        double sum = speeds[i][0] + speeds[i][1] + speeds[i][2];
        assert_in_range(1000 * move(&network, 16 * (size_t)MIB) / sum, 950, 1000);
    }
}

static void a_very_slow_rail_holds_no_message_up(void **state)
{
    (void)state;
    struct network network = {.speeds = {0.01, 10}};
    join(&network, 2);
    move(&network, MIB);
    for (int i = 0; i < 100; i++)
        assert_true(move(&network, MIB) > 7);
}

static void a_rail_that_recovers_is_used_again(void **state)
{
    (void)state;
    struct network network = {.speeds = {1, 0.001}};
    join(&network, 2);
    move(&network, MIB);
    network.speeds[1] = 1;
    for (int i = 0; i < 300; i++)
        move(&network, MIB);
    assert_true(move(&network, MIB) > 1.8);
}

static void a_rail_that_is_added_later_is_used(void **state)
{
    (void)state;
    struct network network = {.speeds = {1, 1, 1}};
    join(&network, 2);
    move(&network, MIB);
    join(&network, 3);
    move(&network, 30 * (size_t)MIB);
    assert_in_range(network.carried[2], 9 * MIB, 11 * MIB);
}

/* Behind one bus a rail seems as fast as its pieces are long, so a false start could last. */
static void equal_rails_behind_one_bus_carry_equal_shares(void **state)
{
    (void)state;
    for (int percent = 10; percent <= 100; percent += 5) {
        struct network network = {.speeds = {1, percent / 100.0}};
        join(&network, 2);
        move(&network, 4 * (size_t)MIB);
        network.speeds[1] = 1;
        network.share_a_bus = true;
        network.carried[1] = 0;
        move(&network, 100 * (size_t)MIB);
        assert_in_range(network.carried[1], 45 * MIB, 55 * MIB);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_large_message_gets_the_sum_of_the_speeds),
        cmocka_unit_test(a_very_slow_rail_holds_no_message_up),
        cmocka_unit_test(a_rail_that_recovers_is_used_again),
        cmocka_unit_test(a_rail_that_is_added_later_is_used),
        cmocka_unit_test(equal_rails_behind_one_bus_carry_equal_shares),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
