/* For model.c: the predefined types, and what each operation does to them. Arrays of elements are
 * laid out as in C, and may be unaligned. */
#ifndef TEST_MPI_OSC_MODEL_ELEMENTS_H
#define TEST_MPI_OSC_MODEL_ELEMENTS_H

#include "test/support/harness.h"

#include <float.h>
#include <string.h>

#define LENGTH_OF(array) (sizeof(array) / sizeof *(array))

static size_t below(size_t limit)
{
    return test_random() % limit;
}

static bool one_in(size_t odds)
{
    return below(odds) == 0;
}

/* From 1 to `most`, as often small as large. */
static size_t up_to(size_t most)
{
    const size_t shift = below(64 - (size_t)__builtin_clzll(most));
    return 1 + below(most >> shift);
}

static void fill_randomly(char *memory, size_t bytes)
{
    const uint64_t step = test_random() | 1;
    uint64_t word = test_random();
    size_t at = 0;
    for (; at + sizeof word <= bytes; at += sizeof word, word += step)
        memcpy(memory + at, &word, sizeof word);
    memcpy(memory + at, &word, bytes - at);
}

struct element {
    const char *name;
    MPI_Datatype type;
    enum { SIGNED, UNSIGNED, BITS, REAL, COMPLEX } kind;
    size_t width;    /* of a value, or of each half of a complex one */
    size_t index_at; /* of a pair's int; otherwise 0 */
    size_t extent;
};

// clang-format off
#define SCALAR(type, kind, c_type) {#type, type, kind, sizeof(c_type), 0, sizeof(c_type)}
#define PAIR(type, kind, c_type) {#type, type, kind, sizeof(c_type), \
    sizeof(union { c_type v; int i; }), sizeof(struct { c_type v; int i; })}
// clang-format on

static const struct element elements[] = {
    SCALAR(MPI_BYTE, BITS, char),
    SCALAR(MPI_INT8_T, SIGNED, int8_t),
    SCALAR(MPI_UNSIGNED_CHAR, UNSIGNED, char),
    SCALAR(MPI_SHORT, SIGNED, short),
    SCALAR(MPI_UINT16_T, UNSIGNED, uint16_t),
    SCALAR(MPI_INT, SIGNED, int),
    SCALAR(MPI_UNSIGNED, UNSIGNED, unsigned),
    SCALAR(MPI_LONG, SIGNED, long),
    SCALAR(MPI_UINT64_T, UNSIGNED, uint64_t),
    SCALAR(MPI_FLOAT, REAL, float),
    SCALAR(MPI_DOUBLE, REAL, double),
    SCALAR(MPI_LONG_DOUBLE, REAL, long double),
    {"MPI_C_FLOAT_COMPLEX", MPI_C_FLOAT_COMPLEX, COMPLEX, sizeof(float), 0, 2 * sizeof(float)},
    {"MPI_C_DOUBLE_COMPLEX", MPI_C_DOUBLE_COMPLEX, COMPLEX, sizeof(double), 0, 2 * sizeof(double)},
    PAIR(MPI_SHORT_INT, SIGNED, short),
    PAIR(MPI_2INT, SIGNED, int),
    PAIR(MPI_LONG_INT, SIGNED, long),
    PAIR(MPI_FLOAT_INT, REAL, float),
    PAIR(MPI_DOUBLE_INT, REAL, double),
    PAIR(MPI_LONG_DOUBLE_INT, REAL, long double),
};

static bool is_integer(const struct element *element)
{
    return element->kind <= BITS && !element->index_at;
}

/* Of a value's bytes, those that arithmetic defines. */
static size_t significant_bytes(const struct element *element)
{
    return LDBL_MANT_DIG == 64 && element->width == sizeof(long double) ? 10 : element->width;
}

/* ---- Values ---- */

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a type
#define LOAD(type, from) (*(type *)memcpy(&(type){0}, from, sizeof(type)))
#define STORE(type, to, value) memcpy(to, &(type){(type)(value)}, sizeof(type))
// NOLINTEND(bugprone-macro-parentheses)

static uint64_t load_integer(size_t width, const char *from)
{
    return width == 1   ? LOAD(uint8_t, from)
           : width == 2 ? LOAD(uint16_t, from)
           : width == 4 ? LOAD(uint32_t, from)
                        : LOAD(uint64_t, from);
}

static void store_integer(size_t width, char *to, uint64_t value)
{
    if (width == 1)
        STORE(uint8_t, to, value);
    else if (width == 2)
        STORE(uint16_t, to, value);
    else if (width == 4)
        STORE(uint32_t, to, value);
    else
        STORE(uint64_t, to, value);
}

/* Real numbers and the values of pairs are small integers, so sums are exact in any order. */
static int load_number(const struct element *element, const char *from)
{
    if (element->kind == SIGNED)
        return (int)load_integer(element->width, from);
    return element->width == sizeof(float)    ? (int)LOAD(float, from)
           : element->width == sizeof(double) ? (int)LOAD(double, from)
                                              : (int)LOAD(long double, from);
}

static void store_number(const struct element *element, char *to, int value)
{
    if (element->kind == SIGNED)
        store_integer(element->width, to, (uint64_t)value);
    else if (element->width == sizeof(float))
        STORE(float, to, value);
    else if (element->width == sizeof(double))
        STORE(double, to, value);
    else
        memcpy(to, &(long double){value}, significant_bytes(element));
}

static void draw_values(const struct element *element, char *values, size_t count)
{
    fill_randomly(values, count * element->extent);
    if (is_integer(element))
        return;
    for (char *value = values; count--; value += element->extent) {
        const uint64_t bits = test_random();
        store_number(element, value, element->index_at ? (int)(bits % 8) : (int)(bits % 999) - 499);
        if (element->kind == COMPLEX)
            store_number(element, value + element->width, (int)(bits >> 56));
    }
}

/* Leaves the holes in pairs alone. */
static void copy_values(const struct element *element, char *to, const char *from, size_t count)
{
    if (!element->index_at) {
        memcpy(to, from, count * element->extent);
        return;
    }
    for (; count--; to += element->extent, from += element->extent) {
        memcpy(to, from, element->width);
        memcpy(to + element->index_at, from + element->index_at, sizeof(int));
    }
}

/* An update may leave anything in the padding of a long double. */
static void copy_padding(const struct element *element, char *to, const char *from, size_t count)
{
    const size_t start = significant_bytes(element), bytes = element->width - start;
    for (size_t at = start; bytes && count--; at += element->extent)
        memcpy(to + at, from + at, bytes);
}

static uint64_t hash_value(const struct element *element, const char *value, uint64_t hash)
{
    const size_t bytes = element->kind == COMPLEX ? element->extent : significant_bytes(element);
    for (size_t at = 0; at < bytes; at++)
        hash = ((hash ^ hash >> 29) + (unsigned char)value[at]) * UINT64_C(0xbf58476d1ce4e5b9);
    return element->index_at ? hash * (LOAD(unsigned, value + element->index_at) | 1) : hash;
}

/* ---- Operations ---- */

/* The result is commutative and associative. */
static MPI_Op draw_op(const struct element *element)
{
    static const MPI_Op ops[] = {MPI_SUM,  MPI_SUM,  MPI_MIN, MPI_MAX,  MPI_SUM,  MPI_PROD,
                                 MPI_LAND, MPI_LXOR, MPI_LOR, MPI_BXOR, MPI_BAND, MPI_BOR};
    if (element->index_at)
        return one_in(2) ? MPI_MINLOC : MPI_MAXLOC;
    if (element->kind == BITS)
        return ops[LENGTH_OF(ops) - 1 - below(3)];
    return ops[below(element->kind == COMPLEX ? 1 : element->kind == REAL ? 4 : LENGTH_OF(ops))];
}

static uint64_t combine_integers(MPI_Op op, uint64_t a, uint64_t b, uint64_t sign)
{
    return op == MPI_SUM    ? a + b
           : op == MPI_BXOR ? a ^ b
           : op == MPI_BAND ? a & b
           : op == MPI_BOR  ? a | b
           : op == MPI_PROD ? a * b
           : op == MPI_LAND ? a && b
           : op == MPI_LOR  ? a || b
           : op == MPI_LXOR ? !a != !b
                            : (((a ^ sign) < (b ^ sign)) == (op == MPI_MIN) ? a : b);
}

static void combine(const struct element *element, MPI_Op op, char *value, const char *operand)
{
    const size_t width = element->width, index_at = element->index_at;
    if (is_integer(element)) {
        const uint64_t sign = (uint64_t)(element->kind == SIGNED) << (8 * width - 1);
        store_integer(
            width, value,
            combine_integers(op, load_integer(width, value), load_integer(width, operand), sign));
        return;
    }
    const int old = load_number(element, value), other = load_number(element, operand);
    if (op == MPI_SUM)
        store_number(element, value, old + other);
    else if (old == other ? index_at && LOAD(int, operand + index_at) < LOAD(int, value + index_at)
                          : (other < old) == (op == MPI_MIN || op == MPI_MINLOC))
        copy_values(element, value, operand, 1);
    if (element->kind == COMPLEX)
        store_number(element, value + width,
                     load_number(element, value + width) + load_number(element, operand + width));
}

static void apply_op(const struct element *element, MPI_Op op, char *values, const char *operands,
                     size_t count)
{
    if (op == MPI_REPLACE)
        copy_values(element, values, operands, count);
    else if (op != MPI_NO_OP)
        for (size_t at = 0; at < count * element->extent; at += element->extent)
            combine(element, op, values + at, operands + at);
}

#endif
