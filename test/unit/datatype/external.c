/* The conversion to external32 against fixed bytes, which are the same on every processor. */
#include "test/unit/datatype/unit.h"

#include "datatype/external.h"

#include <float.h>
#include <math.h>

static void convert(enum dt_direction direction, struct dt_scalar scalar, void *native,
                    void *external)
{
    struct dt_conversion conversion;
    dt_convert_begin(&conversion, direction, &(struct dt_buffer){native, NULL, scalar.size},
                     external);
    dt_convert(&conversion, scalar, 1);
    dt_convert_end(&conversion);
}

static void expect_bytes(const void *got, const void *want, size_t size)
{
    for (size_t i = 0; i < size; i++)
        EXPECT_EQUAL(((const unsigned char *)got)[i], ((const unsigned char *)want)[i]);
}

static void expect_coded(struct dt_scalar scalar, void *value, const char *bytes)
{
    char external[16], native[16];
    convert(DT_PACK, scalar, value, external);
    expect_bytes(external, bytes, scalar.external_size);
    convert(DT_UNPACK, scalar, native, external);
    expect_bytes(native, value, scalar.size);
}

static void integers_and_ieee_values_are_big_endian(void **state)
{
    (void)state;
    expect_coded((struct dt_scalar){DT_SIGNED, 1, 1}, &(int8_t){-2}, "\xfe");
    expect_coded((struct dt_scalar){DT_SIGNED, 2, 2}, &(int16_t){-258}, "\xfe\xfe");
    expect_coded((struct dt_scalar){DT_BITS, 2, 2}, &(uint16_t){0x1234}, "\x12\x34");
    expect_coded((struct dt_scalar){DT_BITS, 4, 4}, &(float){-1.5F}, "\xbf\xc0\0\0");
    expect_coded((struct dt_scalar){DT_BITS, 8, 8}, &(double){0.1},
                 "\x3f\xb9\x99\x99\x99\x99\x99\x9a");
    expect_coded((struct dt_scalar){DT_SIGNED, 16, 16}, &(__int128){(__int128)0x102 << 64 | 3},
                 "\0\0\0\0\0\0\x01\x02\0\0\0\0\0\0\0\x03");
}

static void narrowed_integers_come_back_with_their_sign(void **state)
{
    (void)state;
    expect_coded((struct dt_scalar){DT_SIGNED, 8, 4}, &(int64_t){-3}, "\xff\xff\xff\xfd");
    expect_coded((struct dt_scalar){DT_SIGNED, 8, 4}, &(int64_t){0x7f010203}, "\x7f\x01\x02\x03");
    expect_coded((struct dt_scalar){DT_BITS, 8, 4}, &(uint64_t){0xfffffffd}, "\xff\xff\xff\xfd");
    expect_coded((struct dt_scalar){DT_BITS, 4, 2}, &(uint32_t){0xac01}, "\xac\x01");
}

static void any_bit_of_a_logical_comes_back_as_one(void **state)
{
    (void)state;
    const struct dt_scalar scalar = {DT_LOGICAL, 4, 4};
    expect_coded(scalar, &(uint32_t){0}, "\0\0\0\0");
    expect_coded(scalar, &(uint32_t){1}, "\0\0\0\x01");
    for (size_t bit = 0; bit < 32; bit++) {
        uint32_t value;
        convert(DT_UNPACK, scalar, &value, &(uint32_t){UINT32_C(1) << bit});
        EXPECT_EQUAL(value, 1);
    }
}

static void long_doubles_are_binary128(void **state)
{
    (void)state;
    const struct dt_scalar scalar = {DT_LONG_DOUBLE, sizeof(long double), 16};
    const struct {
        long double value;
        unsigned char bytes[16];
    } cases[] = {
        {1, {0x3f, 0xff}}, {-2.5L, {0xc0, 0x00, 0x40}}, {1 + 0x1p-63L, {0x3f, 0xff, [9] = 0x02}},
        {-0.0L, {0x80}},   {INFINITY, {0x7f, 0xff}},    {LDBL_MIN / 4, {0x00, 0x00, 0x40}},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        long double value = cases[i].value, back;
        unsigned char external[16];
        convert(DT_PACK, scalar, &value, external);
        expect_bytes(external, cases[i].bytes, sizeof external);
        convert(DT_UNPACK, scalar, &back, external);
        EXPECT(back == value && !signbit(back) == !signbit(value), "%La, not %La", back, value);
    }
}

/* Records of a byte and an unaligned int64_t, whose scalars straddle the end of the stage. */
static void a_long_mixed_stream_converts_and_leaves_the_gaps(void **state)
{
    (void)state;
    enum { COUNT = 2000, EXTENT = 12 };
    begin_round(0);
    struct dt_layout record = listed((struct dt_block[]){{0, 1}, {3, 8}}, 2);
    record.extent = EXTENT;
    char *memory = scribbled(COUNT * EXTENT), *copy = scribbled(COUNT * EXTENT);
    char *external = scribbled(COUNT * 9);
    for (size_t i = 0; i < COUNT; i++) {
        memcpy(memory + i * EXTENT + 3, &(int64_t){(int64_t)i}, 8);
        memcpy(copy + i * EXTENT + 1, memory + i * EXTENT + 1, 2);
        copy[i * EXTENT + 11] = memory[i * EXTENT + 11];
    }
    for (enum dt_direction direction = DT_PACK; direction <= DT_UNPACK; direction++) {
        struct dt_conversion conversion;
        struct dt_buffer buffer = {direction == DT_PACK ? memory : copy, &record, COUNT * 9};
        dt_convert_begin(&conversion, direction, &buffer, external);
        for (size_t i = 0; i < COUNT; i++) {
            dt_convert(&conversion, (struct dt_scalar){DT_BITS, 1, 1}, 1);
            dt_convert(&conversion, (struct dt_scalar){DT_SIGNED, 8, 8}, 1);
        }
        dt_convert_end(&conversion);
    }
    for (size_t i = 0; i < COUNT; i++)
        expect_bytes(external + 9 * i, (char[9]){memory[i * EXTENT], [7] = (char)(i >> 8), (char)i},
                     9);
    expect_bytes(copy, memory, COUNT * EXTENT);
    dt_layout_release(&record);
    free(memory);
    free(copy);
    free(external);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_and_ieee_values_are_big_endian),
        cmocka_unit_test(narrowed_integers_come_back_with_their_sign),
        cmocka_unit_test(any_bit_of_a_logical_comes_back_as_one),
        cmocka_unit_test(long_doubles_are_binary128),
        cmocka_unit_test(a_long_mixed_stream_converts_and_leaves_the_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
