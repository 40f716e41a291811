/* Secrets, and the check of a remote key's range. */
#include "btl/base/secret.h"
#include "btl/base/segment.h"
#include "test/unit/unit.h"

static void secrets_differ(void **state)
{
    (void)state;
    uint64_t one[2] = {0}, other[2] = {0};
    assert_true(secret_draw(one, sizeof one) && secret_draw(other, sizeof other));
    assert_true(one[0] != other[0] && one[1] != other[1]);
}

static void an_access_must_lie_in_its_region_even_if_its_end_wraps(void **state)
{
    (void)state;
    const struct btl_segment region = {1000, 100};
    const struct btl_segment inside[] = {{1000, 100}, {1099, 1}, {1050, 0}};
    const struct btl_segment outside[] = {{999, 2},  {1000, 101},        {1100, 1},
                                          {1101, 0}, {1001, UINT64_MAX}, {UINT64_MAX, 1002}};
    for (size_t i = 0; i < LENGTH_OF(inside); i++)
        assert_true(segment_covers(region, inside[i]));
    for (size_t i = 0; i < LENGTH_OF(outside); i++)
        assert_false(segment_covers(region, outside[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_differ),
        cmocka_unit_test(an_access_must_lie_in_its_region_even_if_its_end_wraps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
