/* Which of two ranks' adapters talk to each other. */
#include "bml/pairing.h"
#include "test/unit/unit.h"

#include <stdio.h>
#include <string.h>

/* `expected` has "LOW-HIGH " for each pair, with a ? for the - of a standby. */
static void check(struct pairing_end low, struct pairing_end high, const char *expected)
{
    struct pairing pairing = pairing_of((struct pairing_end[]){low, high});
    char text[32] = "";
    for (size_t i = 0; i < pairing.count; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%d%c%d ",
                 pairing.pairs[i].slots[0], pairing.pairs[i].is_standby ? '?' : '-',
                 pairing.pairs[i].slots[1]);
    assert_string_equal(text, expected);
}

static void adapters_on_one_network_pair_in_order(void **unused)
{
    (void)unused;
    check((struct pairing_end){2, 0, {7, 7}}, (struct pairing_end){2, 0, {7, 7}}, "0-0 1-1 ");
    check((struct pairing_end){2, 0, {7, 7}}, (struct pairing_end){1, 0, {7}}, "0-0 ");
    check((struct pairing_end){2, 0, {0, 0}}, (struct pairing_end){2, 0, {0, 0}}, "0-0 1-1 ");
}

static void adapters_pair_within_their_networks(void **unused)
{
    (void)unused;
    check((struct pairing_end){2, 0, {7, 8}}, (struct pairing_end){2, 0, {8, 7}}, "0-1 1-0 ");
    check((struct pairing_end){2, 0, {7, 8}}, (struct pairing_end){2, 0, {8, 9}}, "1-0 ");
}

static void ranks_that_share_no_network_are_taken_to_be_routed(void **unused)
{
    (void)unused;
    check((struct pairing_end){2, 2, {1, 2}}, (struct pairing_end){2, 2, {3, 4}}, "0-0 1?1 ");
}

static void spares_carry_only_what_the_others_cannot(void **unused)
{
    (void)unused;
    check((struct pairing_end){2, 2, {7, 8}}, (struct pairing_end){2, 2, {7, 8}}, "0-0 1?1 ");
    check((struct pairing_end){2, 2, {7, 8}}, (struct pairing_end){2, 2, {8, 7}}, "0-1 1-0 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(adapters_on_one_network_pair_in_order),
        cmocka_unit_test(adapters_pair_within_their_networks),
        cmocka_unit_test(ranks_that_share_no_network_are_taken_to_be_routed),
        cmocka_unit_test(spares_carry_only_what_the_others_cannot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
