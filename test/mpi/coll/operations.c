/* Every predefined operation on every predefined type, against arithmetic done here. */
#include "test/support/harness.h"

#include <limits.h>
#include <string.h>

#define LENGTH_OF(array) (sizeof(array) / sizeof *(array))

enum { COUNT = 301, WIDEST = 32 }; /* long enough for vector loops and their remainders */

enum family { ADDING = 1, ORDERING = 2, BITWISE = 4, LOGICAL = 8, LOCATING = 16 };

static const struct {
    MPI_Op op;
    enum family family;
} operations[] = {
    {MPI_SUM, ADDING},   {MPI_PROD, ADDING},  {MPI_MIN, ORDERING},    {MPI_MAX, ORDERING},
    {MPI_BAND, BITWISE}, {MPI_BOR, BITWISE},  {MPI_BXOR, BITWISE},    {MPI_LAND, LOGICAL},
    {MPI_LOR, LOGICAL},  {MPI_LXOR, LOGICAL}, {MPI_MINLOC, LOCATING}, {MPI_MAXLOC, LOCATING},
    {MPI_REPLACE, 0},    {MPI_NO_OP, 0},      {MPI_OP_NULL, 0},
};

enum number { NONE, SIGNED, UNSIGNED, IEEE, EXTENDED };

/* A complex number or a pair has a `second` part, in the later half unless it is an int. */
static const struct subject {
    MPI_Datatype type;
    unsigned families;
    enum number first, second;
} subjects[] = {
// clang-format off
#define INTEGER(type, sign) {type, ADDING | ORDERING | BITWISE | LOGICAL, sign, NONE}
#define REAL(type, format) {type, ADDING | ORDERING, format, NONE}
#define COMPLEX(type, format) {type, ADDING, format, format}
#define BOOLEAN(type) {type, LOGICAL, UNSIGNED, NONE}
#define PAIR(type, value, index) {type, LOCATING, value, index}
    INTEGER(MPI_CHAR, CHAR_MIN < 0 ? SIGNED : UNSIGNED), INTEGER(MPI_SIGNED_CHAR, SIGNED),
    INTEGER(MPI_SHORT, SIGNED), INTEGER(MPI_INT, SIGNED), INTEGER(MPI_LONG, SIGNED),
    INTEGER(MPI_LONG_LONG, SIGNED), INTEGER(MPI_AINT, SIGNED), INTEGER(MPI_COUNT, SIGNED),
    INTEGER(MPI_OFFSET, SIGNED), INTEGER(MPI_INT8_T, SIGNED), INTEGER(MPI_INT16_T, SIGNED),
    INTEGER(MPI_INT32_T, SIGNED), INTEGER(MPI_INT64_T, SIGNED), INTEGER(MPI_INTEGER, SIGNED),
    INTEGER(MPI_INTEGER1, SIGNED), INTEGER(MPI_INTEGER2, SIGNED), INTEGER(MPI_INTEGER4, SIGNED),
    INTEGER(MPI_INTEGER8, SIGNED), INTEGER(MPI_INTEGER16, SIGNED),
    INTEGER(MPI_UNSIGNED_CHAR, UNSIGNED), INTEGER(MPI_UNSIGNED_SHORT, UNSIGNED),
    INTEGER(MPI_UNSIGNED, UNSIGNED), INTEGER(MPI_UNSIGNED_LONG, UNSIGNED),
    INTEGER(MPI_UNSIGNED_LONG_LONG, UNSIGNED), INTEGER(MPI_UINT8_T, UNSIGNED),
    INTEGER(MPI_UINT16_T, UNSIGNED), INTEGER(MPI_UINT32_T, UNSIGNED),
    INTEGER(MPI_UINT64_T, UNSIGNED),
    REAL(MPI_FLOAT, IEEE), REAL(MPI_DOUBLE, IEEE), REAL(MPI_LONG_DOUBLE, EXTENDED),
    REAL(MPI_REAL, IEEE), REAL(MPI_DOUBLE_PRECISION, IEEE), REAL(MPI_REAL4, IEEE),
    REAL(MPI_REAL8, IEEE), REAL(MPI_REAL16, IEEE),
    COMPLEX(MPI_C_FLOAT_COMPLEX, IEEE), COMPLEX(MPI_C_DOUBLE_COMPLEX, IEEE),
    COMPLEX(MPI_C_LONG_DOUBLE_COMPLEX, EXTENDED), COMPLEX(MPI_CXX_FLOAT_COMPLEX, IEEE),
    COMPLEX(MPI_CXX_DOUBLE_COMPLEX, IEEE), COMPLEX(MPI_CXX_LONG_DOUBLE_COMPLEX, EXTENDED),
    COMPLEX(MPI_COMPLEX, IEEE), COMPLEX(MPI_DOUBLE_COMPLEX, IEEE), COMPLEX(MPI_COMPLEX8, IEEE),
    COMPLEX(MPI_COMPLEX16, IEEE), COMPLEX(MPI_COMPLEX32, IEEE),
#ifdef __FLT16_MAX__
    REAL(MPI_REAL2, IEEE), COMPLEX(MPI_COMPLEX4, IEEE),
#endif
    BOOLEAN(MPI_C_BOOL), BOOLEAN(MPI_CXX_BOOL), BOOLEAN(MPI_LOGICAL), BOOLEAN(MPI_LOGICAL1),
    BOOLEAN(MPI_LOGICAL2), BOOLEAN(MPI_LOGICAL4), BOOLEAN(MPI_LOGICAL8), BOOLEAN(MPI_LOGICAL16),
    PAIR(MPI_FLOAT_INT, IEEE, SIGNED), PAIR(MPI_DOUBLE_INT, IEEE, SIGNED),
    PAIR(MPI_LONG_INT, SIGNED, SIGNED), PAIR(MPI_2INT, SIGNED, SIGNED),
    PAIR(MPI_SHORT_INT, SIGNED, SIGNED), PAIR(MPI_LONG_DOUBLE_INT, EXTENDED, SIGNED),
    PAIR(MPI_2INTEGER, SIGNED, SIGNED), PAIR(MPI_2REAL, IEEE, IEEE),
    PAIR(MPI_2DOUBLE_PRECISION, IEEE, IEEE),
    {MPI_BYTE, BITWISE, UNSIGNED, NONE}, {MPI_PACKED, 0, UNSIGNED, NONE},
    {MPI_WCHAR, 0, UNSIGNED, NONE},
    // clang-format on
};

/* Holds a small whole number in any format. Integers are little-endian on both platforms. */
union any {
    __extension__ __int128 integer;
#ifdef __FLT16_MAX__
    __extension__ _Float16 binary16;
#endif
    float binary32;
    double binary64;
#ifdef __SIZEOF_FLOAT128__
    __extension__ __float128 binary128;
#else
    long double binary128;
#endif
    long double extended;
};

static void store(char *to, enum number number, size_t width, int value)
{
    union any any = {.integer = value};
    if (number == EXTENDED)
        any.extended = value;
    else if (number == IEEE && width == 16)
        any.binary128 = value;
    else if (number == IEEE && width == 8)
        any.binary64 = value;
    else if (number == IEEE && width == 4)
        any.binary32 = (float)value;
#ifdef __FLT16_MAX__
    else if (number == IEEE)
        any.binary16 = value;
#endif
    memcpy(to, &any, width);
}

static bool holds(const char *at, enum number number, size_t width, int value)
{
    union any got = {0}, want = {0};
    memcpy(&got, at, width);
    store((char *)&want, number, width, value);
    if (number == EXTENDED)
        return got.extended == want.extended;
    if (number == IEEE && value == 0)
        ((char *)&got)[width - 1] &= 0x7f; /* a product may be minus zero */
    return got.integer == want.integer;
}

struct value {
    int first, second;
};

static struct value model(MPI_Op op, const struct subject *subject, struct value a, struct value b)
{
    int x = a.first, y = b.first;
    bool below = subject->first == UNSIGNED ? (unsigned)x < (unsigned)y : x < y;
    if (op == MPI_SUM)
        return (struct value){x + y, a.second + b.second};
    if (op == MPI_PROD)
        return (struct value){x * y - a.second * b.second, x * b.second + a.second * y};
    if (x == y && (op == MPI_MINLOC || op == MPI_MAXLOC))
        return a.second < b.second ? a : b;
    if (op == MPI_MIN || op == MPI_MINLOC)
        return below ? a : b;
    if (op == MPI_MAX || op == MPI_MAXLOC)
        return below ? b : a;
    if (op == MPI_BAND || op == MPI_BOR || op == MPI_BXOR)
        return (struct value){op == MPI_BAND ? x & y : op == MPI_BOR ? x | y : x ^ y, 0};
    return (struct value){op == MPI_LAND ? x && y : op == MPI_LOR ? x || y : !x != !y, 0};
}

static void check_pair(const struct subject *subject, MPI_Op op)
{
    int size;
    MPI_Aint lb, extent;
    MPI_Type_size(subject->type, &size);
    MPI_Type_get_extent(subject->type, &lb, &extent);
    size_t second = subject->second == SIGNED ? sizeof(int)
                    : subject->second         ? (size_t)size / 2
                                              : 0;
    size_t first = (size_t)size - second, second_at = first < second ? second : first;

    static _Alignas(WIDEST) char buffers[2][COUNT * WIDEST];
    struct value values[2][COUNT];
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < COUNT; i++) {
            struct value *value = &values[side][i];
            value->first = (int)(test_random() % 9) - 4;
            value->second = second ? (int)(test_random() % 9) - 4 : 0;
            store(&buffers[side][i * extent], subject->first, first, value->first);
            store(&buffers[side][i * extent] + second_at, subject->second, second, value->second);
        }
    }
    MPI_Reduce_local(buffers[0], buffers[1], COUNT, subject->type, op);
    for (int i = 0; i < COUNT; i++) {
        struct value want = model(op, subject, values[0][i], values[1][i]);
        const char *got = &buffers[1][i * extent];
        CHECK(holds(got, subject->first, first, want.first) &&
                  holds(got + second_at, subject->second, second, want.second),
              "element %d is not (%d, %d)", i, want.first, want.second);
    }
}

static void an_operation_works_on_its_types_and_no_others(void)
{
    for (size_t s = 0; s < LENGTH_OF(subjects); s++) {
        for (size_t o = 0; o < LENGTH_OF(operations); o++) {
            _Alignas(WIDEST) char in[WIDEST] = {0}, inout[WIDEST] = {0};
            MPI_Op op = operations[o].op;
            test_context("type %p, operation %p", (void *)subjects[s].type, (void *)op);
            if (subjects[s].families & operations[o].family)
                check_pair(&subjects[s], op);
            else
                CHECK_CLASS(MPI_Reduce_local(in, inout, 1, subjects[s].type, op), MPI_ERR_OP);
        }
    }
}

static void nothing(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
}

static void operations_know_whether_they_commute(void)
{
    int commutes;
    MPI_Op op = MPI_SUM;
    MPI_Op_commutative(op, &commutes);
    CHECK_EQUAL(commutes, true);
    CHECK_CLASS(MPI_Op_free(&op), MPI_ERR_OP);
    CHECK_CLASS(MPI_Op_commutative(MPI_OP_NULL, &commutes), MPI_ERR_OP);
    CHECK_CLASS(MPI_Op_create(NULL, true, &op), MPI_ERR_ARG);
    for (int declared = 0; declared < 3; declared++) {
        MPI_Op_create(nothing, declared, &op);
        MPI_Op_commutative(op, &commutes);
        CHECK_EQUAL(commutes, declared != 0);
        MPI_Op_free(&op);
        CHECK_EQUAL(op, MPI_OP_NULL);
    }
}

const struct test_case test_cases[] = {
    TEST(an_operation_works_on_its_types_and_no_others, 1),
    TEST(operations_know_whether_they_commute, 1),
    {0},
};
