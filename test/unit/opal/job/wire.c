#include "opal/job/wire.h"
#include "opal/util/compiler.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static void a_field_is_found_by_its_whole_key_in_any_order(void **state)
{
    (void)state;
    const char *line = "keylen=9 my_key=no  key=a=b+/ empty= last=z\n";
    assert_true(wire_field_is(line, "key", "a=b+/"));
    assert_true(wire_field_is(line, "empty", ""));
    assert_true(wire_field_is(line, "last", "z"));
    char value[5];
    assert_false(wire_field(line, "len", value, sizeof value));
    assert_false(wire_field(line, "key", value, sizeof value));
}

static void only_plain_numbers_are_numbers(void **state)
{
    (void)state;
    assert_int_equal(wire_number("0"), 0);
    assert_int_equal(wire_number("2147483647"), INT32_MAX);
    const char *others[] = {NULL, "", "-1", "+1", " 1", "1x", "2147483648", "99999999999999999999"};
    for (size_t i = 0; i < LENGTH_OF(others); i++)
        assert_int_equal(wire_number(others[i]), -1);
}

static void expect_local(const char *mapping, uint32_t rank, uint32_t size, const char *expected)
{
    uint32_t ranks[16];
    uint32_t count = wire_local_ranks(mapping, rank, size, ranks);
    assert_int_equal(wire_local_ranks(mapping, rank, size, NULL), count);
    char text[64] = "";
    for (uint32_t i = 0, at = 0; i < count; i++)
        at += (uint32_t)snprintf(text + at, sizeof text - at, i ? " %u" : "%u", ranks[i]);
    assert_string_equal(text, expected);
}

static void a_mapping_repeats_until_it_covers_the_job(void **state)
{
    (void)state;
    expect_local("(vector,(0,1,1))", 1, 3, "0 1 2");
    expect_local("(vector,(0,2,1))", 3, 5, "1 3");
    expect_local("(vector,(0,2,2))", 4, 5, "0 1 4");
    expect_local("(vector,(0,1,3),(1,2,1))", 9, 11, "4 9");
    expect_local("(vector,(1,1,1),(0,2,2))", 0, 7, "0 3 4 5");
    expect_local("(vector,(0,2147483647,2147483647))", 1, 2, "0 1");
}

static void a_mapping_may_have_lone_hosts_and_repeats(void **state)
{
    (void)state;
    expect_local("(vector,0)", 0, 1, "0");
    expect_local("(vector,(0,1,2),1)", 2, 3, "2");
    expect_local("(vector,[(0,2,1)]x2)", 1, 4, "1 3");
    expect_local("(vector,2,[(0,1,2),1]x2,0,[2,1]x2)", 3, 12, "3 6 9 11");
    expect_local("(vector,[0,1]x1,1)", 0, 7, "0 3 6");
    expect_local("(vector,[0]x2147483647)", 1, 2, "0 1");
}

static void a_node_is_found_without_walking_through_the_repeats(void **state)
{
    (void)state;
    const char *mapping = "(vector,2,[(0,1,2),1]x2,0,[2,1]x2)", *nodes = "200100102121";
    for (uint32_t rank = 0; rank < 36; rank++)
        assert_int_equal(wire_node_of(mapping, rank), nodes[rank % 12] - '0');
    for (uint32_t rank = INT32_MAX - 100000; rank < INT32_MAX; rank++) {
        assert_int_equal(wire_node_of("(vector,(0,3,1))", rank), rank % 3);
        assert_int_equal(wire_node_of("(vector,[0,1]x2147483647,2)", rank), rank % 2);
    }
    assert_true(wire_node_of("(vector,[0]x0,1)", 1) < 0);
}

static void all_nodes_are_listed_as_each_is_found(void **state)
{
    (void)state;
    const char *mappings[] = {"(vector,2,[(0,1,2),1]x2,0,[2,1]x2)", "(vector,(1,1,1),(0,2,2))",
                              "(vector,(2147483647,2147483647,3))", "(vector,[0,1]x2147483647)"};
    for (size_t i = 0; i < LENGTH_OF(mappings); i++) {
        uint32_t nodes[29];
        wire_list_nodes(mappings[i], LENGTH_OF(nodes), nodes);
        for (uint32_t rank = 0; rank < LENGTH_OF(nodes); rank++)
            assert_int_equal(nodes[rank], wire_node_of(mappings[i], rank));
    }
}

static void a_malformed_mapping_lists_nobody(void **state)
{
    (void)state;
    const char *mappings[] = {"",
                              "(vector)",
                              "(vector,(0,1,1)",
                              "(vector,(0,0,1))",
                              "(vector,(0,1",
                              "(vector,(0,1,0))",
                              "(vector,(-1,1,1))",
                              "(list,(0,1,1))",
                              "(vector,[0)",
                              "(vector,[0]x0,1)",
                              "(vector,0]x2)",
                              "(vector,[[0]x2]x2)",
                              "(vector,0,)"};
    for (size_t i = 0; i < LENGTH_OF(mappings); i++)
        expect_local(mappings[i], 0, 2, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_field_is_found_by_its_whole_key_in_any_order),
        cmocka_unit_test(only_plain_numbers_are_numbers),
        cmocka_unit_test(a_mapping_repeats_until_it_covers_the_job),
        cmocka_unit_test(a_mapping_may_have_lone_hosts_and_repeats),
        cmocka_unit_test(a_node_is_found_without_walking_through_the_repeats),
        cmocka_unit_test(all_nodes_are_listed_as_each_is_found),
        cmocka_unit_test(a_malformed_mapping_lists_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
