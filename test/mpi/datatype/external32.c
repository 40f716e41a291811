/* Every predefined datatype against the bytes that the standard gives it in external32. */
#include "test/support/harness.h"

#include <string.h>

/* The ABI's range of predefined datatypes. */
enum { FIRST_HANDLE = 0x200, HANDLES = 0x100 };

static bool covered[HANDLES];

/* `value` has zeros wherever it has padding. */
static void expect(MPI_Datatype type, const void *value, const char *bytes, MPI_Aint size)
{
    char packed[32], unpacked[32] = {0}, name[MPI_MAX_OBJECT_NAME];
    MPI_Aint got, lb, extent;
    MPI_Type_get_name(type, name, &(int){0});
    test_context("%s", name);
    covered[MPI_Type_toint(type) - FIRST_HANDLE] = true;
    MPI_Pack_external_size("external32", 1, type, &got);
    CHECK_EQUAL(got, size);
    MPI_Pack_external("external32", value, 1, type, packed, size, &(MPI_Aint){0});
    for (int i = 0; i < size; i++)
        CHECK(packed[i] == bytes[i], "packed byte %d is %d, not %d", i, packed[i], bytes[i]);
    MPI_Unpack_external("external32", bytes, size, &(MPI_Aint){0}, unpacked, 1, type);
    MPI_Type_get_true_extent(type, &lb, &extent);
    CHECK(memcmp(unpacked, value, (size_t)extent) == 0, "%d bytes came back wrong", (int)extent);
}

/* Its arguments are the bytes, how many there are, the value, and the types that hold it. */
#define EXPECT_EACH(bytes, size, value, ...)                                                       \
    for (const MPI_Datatype *type = (MPI_Datatype[]){__VA_ARGS__, NULL}; *type; type++)            \
    expect(*type, value, bytes, size)

static void expect_integers(void)
{
    EXPECT_EACH("\xfe", 1, &(int8_t){-2}, MPI_PACKED, MPI_BYTE, MPI_CHAR, MPI_CHARACTER,
                MPI_SIGNED_CHAR, MPI_UNSIGNED_CHAR, MPI_INT8_T, MPI_UINT8_T, MPI_INTEGER1);
    EXPECT_EACH("\xff\xfe", 2, &(int16_t){-2}, MPI_SHORT, MPI_UNSIGNED_SHORT, MPI_INT16_T,
                MPI_UINT16_T, MPI_INTEGER2);
    EXPECT_EACH("\x81\x02\x03\x04", 4, &(uint32_t){0x81020304}, MPI_INT, MPI_UNSIGNED, MPI_INT32_T,
                MPI_UINT32_T, MPI_INTEGER, MPI_INTEGER4);
    EXPECT_EACH("\x81\x02\x03\x04\x05\x06\x07\x08", 8, &(uint64_t){0x8102030405060708}, MPI_AINT,
                MPI_COUNT, MPI_OFFSET, MPI_LONG_LONG, MPI_UNSIGNED_LONG_LONG, MPI_INT64_T,
                MPI_UINT64_T, MPI_INTEGER8);
    expect(MPI_INTEGER16, &(__int128){(__int128)1 << 64 | 2}, (char[16]){[7] = 1, [15] = 2}, 16);
    expect(MPI_LONG, &(long){-2}, "\xff\xff\xff\xfe", 4);
    expect(MPI_UNSIGNED_LONG, &(unsigned long){0x81020304}, "\x81\x02\x03\x04", 4);
    expect(MPI_WCHAR, &(wchar_t){0xac01}, "\xac\x01", 2);
}

static void expect_logicals(void)
{
    EXPECT_EACH("\x01", 1, &(bool){true}, MPI_C_BOOL, MPI_CXX_BOOL, MPI_LOGICAL1);
    EXPECT_EACH("\0\0\0\x01", 4, &(int32_t){1}, MPI_LOGICAL, MPI_LOGICAL4);
    expect(MPI_LOGICAL2, &(int16_t){1}, "\0\x01", 2);
    expect(MPI_LOGICAL8, &(int64_t){1}, (char[8]){[7] = 1}, 8);
    expect(MPI_LOGICAL16, &(__int128){1}, (char[16]){[15] = 1}, 16);
}

/* 1 and 3 in each format. A real is the first half of a complex. */
static const float floats[] = {1, 3};
static const double doubles[] = {1, 3};
static const long double long_doubles[] = {1, 3};
static const char binary32[8] = "\x3f\x80\0\0\x40\x40",
                  binary64[16] = "\x3f\xf0\0\0\0\0\0\0\x40\x08";
static const char binary128[32] = {0x3f, (char)0xff, [16] = 0x40, 0, (char)0x80};

static void expect_reals(void)
{
    static const uint16_t halves[] = {0x3c00, 0x4200};
    static const __int128 quads[] = {(__int128)0x3fff << 112, (__int128)0x400080 << 104};
    expect(MPI_REAL2, halves, "\x3c\0", 2);
    expect(MPI_COMPLEX4, halves, "\x3c\0\x42\0", 4);
    EXPECT_EACH(binary32, 4, floats, MPI_FLOAT, MPI_REAL, MPI_REAL4);
    EXPECT_EACH(binary32, 8, floats, MPI_C_FLOAT_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_COMPLEX,
                MPI_COMPLEX8, MPI_2REAL);
    EXPECT_EACH(binary64, 8, doubles, MPI_DOUBLE, MPI_DOUBLE_PRECISION, MPI_REAL8);
    EXPECT_EACH(binary64, 16, doubles, MPI_C_DOUBLE_COMPLEX, MPI_CXX_DOUBLE_COMPLEX,
                MPI_DOUBLE_COMPLEX, MPI_COMPLEX16, MPI_2DOUBLE_PRECISION);
    expect(MPI_REAL16, quads, binary128, 16);
    expect(MPI_COMPLEX32, quads, binary128, 32);
    expect(MPI_LONG_DOUBLE, long_doubles, binary128, 16);
    EXPECT_EACH(binary128, 32, long_doubles, MPI_C_LONG_DOUBLE_COMPLEX,
                MPI_CXX_LONG_DOUBLE_COMPLEX);
}

// clang-format off
#define PAIR(type) struct { type value; int index; }
// clang-format on

static void expect_pairs(void)
{
    static const PAIR(short) with_short = {1, 2};
    static const PAIR(int) with_int = {1, 2};
    static const PAIR(long) with_long = {-1, 2};
    static const PAIR(float) with_float = {1, 2};
    static const PAIR(double) with_double = {1, 2};
    static const PAIR(long double) with_long_double = {1, 2};
    expect(MPI_SHORT_INT, &with_short, "\0\x01\0\0\0\x02", 6);
    EXPECT_EACH("\0\0\0\x01\0\0\0\x02", 8, &with_int, MPI_2INT, MPI_2INTEGER);
    expect(MPI_LONG_INT, &with_long, "\xff\xff\xff\xff\0\0\0\x02", 8);
    expect(MPI_FLOAT_INT, &with_float, "\x3f\x80\0\0\0\0\0\x02", 8);
    expect(MPI_DOUBLE_INT, &with_double, (char[12]){0x3f, (char)0xf0, [11] = 2}, 12);
    expect(MPI_LONG_DOUBLE_INT, &with_long_double, (char[20]){0x3f, (char)0xff, [19] = 2}, 20);
}

static void every_predefined_type_has_the_standards_size_and_bytes(void)
{
    expect_integers();
    expect_logicals();
    expect_reals();
    expect_pairs();
    for (int i = 0; i < HANDLES; i++) {
        test_context("the handle %#x", FIRST_HANDLE + i);
        CHECK_CLASS(MPI_Type_size((MPI_Datatype)(uintptr_t)(FIRST_HANDLE + i), &(int){0}),
                    covered[i] ? MPI_SUCCESS : MPI_ERR_TYPE);
    }
}

/* A bool that held another value would be neither true nor false to the compiler. */
static void any_nonzero_logical_is_unpacked_as_one(void)
{
    unsigned char bools[3];
    int32_t logicals[2];
    MPI_Unpack_external("external32", "\x02\0\xff", 3, &(MPI_Aint){0}, bools, 3, MPI_C_BOOL);
    CHECK(bools[0] == 1 && !bools[1] && bools[2] == 1, "%d, %d, %d", bools[0], bools[1], bools[2]);
    MPI_Unpack_external("external32", "\xff\xff\xff\xff\0\x01\0\0", 8, &(MPI_Aint){0}, logicals, 2,
                        MPI_LOGICAL);
    CHECK(logicals[0] == 1 && logicals[1] == 1, "%d, %d", logicals[0], logicals[1]);
}

static void check_refused(MPI_Datatype type, const void *values)
{
    char packed[8];
    MPI_Aint position = 0;
    CHECK_CLASS(MPI_Pack_external("external32", values, 2, type, packed, sizeof packed, &position),
                MPI_ERR_CONVERSION);
    CHECK_EQUAL(position, 0);
}

static void a_value_that_does_not_fit_is_an_error(void)
{
    expect(MPI_LONG, &(long){INT32_MAX}, "\x7f\xff\xff\xff", 4);
    expect(MPI_LONG, &(long){INT32_MIN}, "\x80\0\0\0", 4);
    check_refused(MPI_LONG, (long[]){5000000000, 0});
    check_refused(MPI_LONG, (long[]){0, INT32_MAX + 1L});
    check_refused(MPI_LONG, (long[]){0, INT32_MIN - 1L});
    check_refused(MPI_UNSIGNED_LONG, (unsigned long[]){0, UINT32_MAX + 1UL});
    check_refused(MPI_UNSIGNED_LONG, (unsigned long[]){0, UINT64_MAX});
    check_refused(MPI_WCHAR, (wchar_t[]){0x1f600, 0});
}

const struct test_case test_cases[] = {
    TEST(every_predefined_type_has_the_standards_size_and_bytes, 1),
    TEST(any_nonzero_logical_is_unpacked_as_one, 1),
    TEST(a_value_that_does_not_fit_is_an_error, 1),
    {0},
};
