/* Claiming a transfer's chunks from both ends. */
#include "pml/rndv/claim.h"
#include "test/unit/unit.h"

static void each_chunk_is_claimed_once(void **state)
{
    (void)state;
    const size_t lengths[] = {1, 4096, 4097, 1000000, (size_t)5 << 32};
    _Atomic uint64_t word = (uint64_t)(CLAIM_GENERATIONS - 3) << 2 * CLAIM_BITS;
    struct claim earlier = claim_begin(&word, 1, 1);
    uint64_t seed = 1;
    for (size_t i = 0; i < LENGTH_OF(lengths); i++) {
        struct claim claim = claim_begin(&word, lengths[i], 4096);
        assert_int_equal(span_bytes(claim_take(&earlier, CLAIM_FRONT, 0)), 0);
        for (struct span left = {0, lengths[i]}; span_bytes(left);) {
            enum claim_end end = draw(&seed, 2) ? CLAIM_FRONT : CLAIM_BACK;
            struct span taken = claim_take(&claim, end, draw(&seed, 200000));
            assert_in_range(span_bytes(taken), 1, span_bytes(left));
            assert_true(end == CLAIM_FRONT ? taken.begin == left.begin : taken.end == left.end);
            left = end == CLAIM_FRONT ? (struct span){taken.end, left.end}
                                      : (struct span){left.begin, taken.begin};
        }
        assert_int_equal(span_bytes(claim_take(&claim, CLAIM_BACK, SIZE_MAX)), 0);
        earlier = claim;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_chunk_is_claimed_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
