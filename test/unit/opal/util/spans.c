/* The span set, against a bitmap. */
#include "opal/util/spans.h"
#include "test/unit/unit.h"

static void spans_agree_with_a_bitmap(void **state)
{
    (void)state;
    enum { RANGE = 300 };
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        struct spans spans = {0};
        char present[RANGE + 12] = {0};
        for (int step = 0; step < 150; step++) {
            size_t begin = draw(&seed, RANGE), bytes = draw(&seed, 12);
            struct span span = {begin, begin + bytes};
            assert_int_equal(spans_cover(&spans, span), !memchr(present + begin, 0, bytes));
            assert_true(spans_add(&spans, span));
            memset(present + begin, 1, bytes);
            if (spans.count && draw(&seed, 8) == 0) {
                span = spans_first(&spans);
                assert_ptr_equal(present + span.begin, memchr(present, 1, sizeof present));
                assert_int_equal(span_bytes(span), strlen(present + span.begin));
                bytes = 1 + draw(&seed, (uint32_t)span_bytes(span));
                spans_drop_first(&spans, bytes);
                memset(present + span.begin, 0, bytes);
            }
        }
        spans_destroy(&spans);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(spans_agree_with_a_bitmap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
