#include "ompi/coll/kernels.h"

#include <limits.h>

/* An element of the result depends only on the same element of each operand, so a loop may be
 * vectorised even where the result overwrites an operand. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* Each kernel is built twice. The choice is made by hand, because the resolvers that
 * target_clones makes run before a sanitizer's runtime is ready. */
#ifdef __x86_64__
#define WIDE __attribute__((target("avx2")))
#define HAS_WIDE_VECTORS __builtin_cpu_supports("avx2")
#else
#define WIDE
#define HAS_WIDE_VECTORS false
#endif

/* The types that a compiler may lack. Their kernels are then left out. */
#ifdef __FLT16_MAX__
__extension__ typedef _Float16 half;
#define HAS_HALF
#endif
#if defined(__SIZEOF_FLOAT128__)
__extension__ typedef __float128 quad;
#define HAS_QUAD
#elif __LDBL_MANT_DIG__ == 113
typedef long double quad;
#define HAS_QUAD
#endif
__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;
typedef long double extended;

typedef void combine_one(char *out, const char *left, const char *right);

static ALWAYS_INLINE void sweep(char *out, const char *left, const char *right, size_t bytes,
                                size_t width, combine_one *combine)
{
    /* A fixed trip count is what lets the compiler vectorise at -O2. */
    enum { RUN = 16 * 16 };
    size_t at = 0;
    for (; RUN % width == 0 && bytes - at >= RUN; at += RUN) {
        INDEPENDENT
        for (size_t i = 0; i < RUN / width; i++)
            combine(out + at + i * width, left + at + i * width, right + at + i * width);
    }
    for (; at < bytes; at += width)
        combine(out + at, left + at, right + at);
}

/* Defines the kernels `name` and `name_wide`, from an expression of two elements a and b. */
#define KERNEL(name, type, ...)                                                                    \
    static ALWAYS_INLINE void name##_one(char *out, const char *left, const char *right)           \
    {                                                                                              \
        type a, b;                                                                                 \
        memcpy(&a, left, sizeof a);                                                                \
        memcpy(&b, right, sizeof b);                                                               \
        type result = __VA_ARGS__;                                                                 \
        memcpy(out, &result, sizeof result);                                                       \
    }                                                                                              \
    static void name(void *out, const void *left, const void *right, size_t bytes)                 \
    {                                                                                              \
        sweep(out, left, right, bytes, sizeof(type), name##_one);                                  \
    }                                                                                              \
    WIDE static void name##_wide(void *out, const void *left, const void *right, size_t bytes)     \
    {                                                                                              \
        sweep(out, left, right, bytes, sizeof(type), name##_one);                                  \
    }

#define ORDER_KERNELS(type)                                                                        \
    KERNEL(min_##type, type, a < b ? a : b)                                                        \
    KERNEL(max_##type, type, a > b ? a : b)

/* Signed integers share the unsigned arithmetic, which wraps around. */
#define INTEGER_KERNELS(type)                                                                      \
    ORDER_KERNELS(type)                                                                            \
    ORDER_KERNELS(u##type)                                                                         \
    KERNEL(sum_##type, u##type, (u##type)(a + b))                                                  \
    KERNEL(prod_##type, u##type, (u##type)(1U * a * b))                                            \
    KERNEL(land_##type, u##type, (a != 0) & (b != 0))                                              \
    KERNEL(lor_##type, u##type, (a | b) != 0)                                                      \
    KERNEL(lxor_##type, u##type, (a != 0) != (b != 0))

#define REAL_KERNELS(type)                                                                         \
    struct complex_##type {                                                                        \
        type re, im;                                                                               \
    };                                                                                             \
    ORDER_KERNELS(type)                                                                            \
    KERNEL(sum_##type, type, a + b)                                                                \
    KERNEL(prod_##type, type, (a) * (b))                                                           \
    KERNEL(complex_prod_##type, struct complex_##type,                                             \
           {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re})

#define PAIR_KERNELS(name, value_type, index_type)                                                 \
    struct __attribute__((packed)) pair_##name {                                                   \
        value_type value;                                                                          \
        index_type index;                                                                          \
    };                                                                                             \
    KERNEL(minloc_##name, struct pair_##name,                                                      \
           a.value < b.value || (a.value == b.value && a.index < b.index) ? a : b)                 \
    KERNEL(maxloc_##name, struct pair_##name,                                                      \
           a.value > b.value || (a.value == b.value && a.index < b.index) ? a : b)

KERNEL(band, uint8_t, (uint8_t)(a &b))
KERNEL(bor, uint8_t, (uint8_t)(a | b))
KERNEL(bxor, uint8_t, (uint8_t)(a ^ b))
INTEGER_KERNELS(int8_t)
INTEGER_KERNELS(int16_t)
INTEGER_KERNELS(int32_t)
INTEGER_KERNELS(int64_t)
INTEGER_KERNELS(int128)
REAL_KERNELS(float)
REAL_KERNELS(double)
REAL_KERNELS(extended)
#ifdef HAS_HALF
REAL_KERNELS(half)
#endif
#ifdef HAS_QUAD
REAL_KERNELS(quad)
#endif
PAIR_KERNELS(short_int, short, int)
PAIR_KERNELS(int_int, int, int)
PAIR_KERNELS(long_int, long, int)
PAIR_KERNELS(float_int, float, int)
PAIR_KERNELS(double_int, double, int)
PAIR_KERNELS(extended_int, long double, int)
PAIR_KERNELS(float_float, float, float)
PAIR_KERNELS(double_double, double, double)

/* A predefined operation's distance from MPI_OP_NULL in the ABI. */
enum operation {
    SUM = 0x1,
    MIN,
    MAX,
    PROD,
    BAND = 0x8,
    BOR,
    BXOR,
    LAND = 0x10,
    LOR,
    LXOR,
    MINLOC = 0x18,
    MAXLOC,
    OPERATIONS
};

/* The kernels for one kind and width of element. */
struct row {
    struct {
        reduction_kernel *plain, *wide;
    } of[OPERATIONS];
};

// clang-format off
#define BOTH(name) {name, name##_wide}
#define ARITHMETIC(type, ordered) [SUM] = BOTH(sum_##type), [PROD] = BOTH(prod_##type), \
                                  [MIN] = BOTH(min_##ordered), [MAX] = BOTH(max_##ordered)
#define BITWISE [BAND] = BOTH(band), [BOR] = BOTH(bor), [BXOR] = BOTH(bxor)
#define LOGIC(type) [LAND] = BOTH(land_##type), [LOR] = BOTH(lor_##type), [LXOR] = BOTH(lxor_##type)

#define ROW(...) &(const struct row){{__VA_ARGS__}}
#define SIGNED_ROW(type) ROW(ARITHMETIC(type, type), BITWISE, LOGIC(type))
#define UNSIGNED_ROW(type) ROW(ARITHMETIC(type, u##type), BITWISE, LOGIC(type))
#define LOGICAL_ROW(type) ROW(LOGIC(type))
#define REAL_ROW(type) ROW(ARITHMETIC(type, type))
#define COMPLEX_ROW(type) ROW([SUM] = BOTH(sum_##type), [PROD] = BOTH(complex_prod_##type))
#define PAIR_ROW(name) ROW([MINLOC] = BOTH(minloc_##name), [MAXLOC] = BOTH(maxloc_##name))

#define EACH_INTEGER(row) {[1] = row(int8_t), [2] = row(int16_t), [4] = row(int32_t), \
                           [8] = row(int64_t), [16] = row(int128)}
// clang-format on

enum { WIDEST = 32 };

static const struct row *const rows_by_width[TYPE_PAIR][WIDEST + 1] = {
    [TYPE_SIGNED] = EACH_INTEGER(SIGNED_ROW),
    [TYPE_UNSIGNED] = EACH_INTEGER(UNSIGNED_ROW),
    [TYPE_LOGICAL] = EACH_INTEGER(LOGICAL_ROW),
    [TYPE_BYTE][1] = ROW(BITWISE),
/* The standard doesn't reduce characters, but programs do. */
#if CHAR_MIN < 0
    [TYPE_CHARACTER][1] = SIGNED_ROW(int8_t),
#else
    [TYPE_CHARACTER][1] = UNSIGNED_ROW(int8_t),
#endif
    [TYPE_REAL][4] = REAL_ROW(float),
    [TYPE_REAL][8] = REAL_ROW(double),
    [TYPE_COMPLEX][8] = COMPLEX_ROW(float),
    [TYPE_COMPLEX][16] = COMPLEX_ROW(double),
    [TYPE_LONG_DOUBLE][sizeof(extended)] = REAL_ROW(extended),
    [TYPE_LONG_DOUBLE_COMPLEX][2 * sizeof(extended)] = COMPLEX_ROW(extended),
#ifdef HAS_HALF
    [TYPE_REAL][2] = REAL_ROW(half),
    [TYPE_COMPLEX][4] = COMPLEX_ROW(half),
#endif
#ifdef HAS_QUAD
    [TYPE_REAL][16] = REAL_ROW(quad),
    [TYPE_COMPLEX][32] = COMPLEX_ROW(quad),
#endif
};

static const struct {
    MPI_Datatype type;
    const struct row *row;
} pair_rows[] = {
    {MPI_DOUBLE_INT, PAIR_ROW(double_int)},
    {MPI_2INT, PAIR_ROW(int_int)},
    {MPI_FLOAT_INT, PAIR_ROW(float_int)},
    {MPI_LONG_INT, PAIR_ROW(long_int)},
    {MPI_SHORT_INT, PAIR_ROW(short_int)},
    {MPI_LONG_DOUBLE_INT, PAIR_ROW(extended_int)},
    {MPI_2INTEGER, PAIR_ROW(int_int)},
    {MPI_2REAL, PAIR_ROW(float_float)},
    {MPI_2DOUBLE_PRECISION, PAIR_ROW(double_double)},
};

static const struct row *row_of(const struct type *type)
{
    if (LIKELY(type->element.kind != TYPE_PAIR))
        return rows_by_width[type->element.kind][type->element.width];
    for (size_t i = 0; i < LENGTH_OF(pair_rows); i++)
        if (pair_rows[i].type == type->basic)
            return pair_rows[i].row;
    return NULL;
}

static size_t operation_of(MPI_Op op)
{
    return (uintptr_t)op - (uintptr_t)MPI_OP_NULL;
}

reduction_kernel *kernel_find(MPI_Op op, const struct type *type)
{
    size_t operation = operation_of(op);
    const struct row *row = row_of(type);
    if (operation >= OPERATIONS || !row)
        return NULL;
    return HAS_WIDE_VECTORS ? row->of[operation].wide : row->of[operation].plain;
}

const char *kernel_op_name(MPI_Op op)
{
    static const char *const names[OPERATIONS] = {
        [SUM] = "MPI_SUM",   [MIN] = "MPI_MIN",   [MAX] = "MPI_MAX",       [PROD] = "MPI_PROD",
        [BAND] = "MPI_BAND", [BOR] = "MPI_BOR",   [BXOR] = "MPI_BXOR",     [LAND] = "MPI_LAND",
        [LOR] = "MPI_LOR",   [LXOR] = "MPI_LXOR", [MINLOC] = "MPI_MINLOC", [MAXLOC] = "MPI_MAXLOC",
    };
    return operation_of(op) < OPERATIONS ? names[operation_of(op)] : NULL;
}
