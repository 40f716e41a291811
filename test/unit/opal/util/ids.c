/* Checked ids, also when a slot's generation wraps. */
#include "opal/util/ids.h"
#include "test/unit/unit.h"

static void a_released_id_finds_nothing(void **state)
{
    (void)state;
    struct ids ids = {0};
    int items[100];
    uint64_t names[100];
    assert_null(ids_find(&ids, 0));
    for (size_t i = 0; i < 100; i++)
        names[i] = ids_add(&ids, &items[i]);
    ids.slots[0].generation = UINT32_MAX;
    names[0] = (uint64_t)UINT32_MAX << 32;
    for (size_t i = 0; i < 100; i++) {
        assert_ptr_equal(ids_find(&ids, names[i]), &items[i]);
        ids_release(&ids, names[i]);
        assert_int_not_equal(ids_add(&ids, &items[i]), 0);
        assert_null(ids_find(&ids, names[i]));
    }
    assert_null(ids_find(&ids, UINT64_MAX));
    ids_destroy(&ids);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_released_id_finds_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
