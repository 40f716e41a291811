/* What the convertor's unit tests share. They also run on other processors, by check-cross, so they
 * use no more of cmocka than cross/cmocka.h has. */
#ifndef TEST_UNIT_DATATYPE_UNIT_H
#define TEST_UNIT_DATATYPE_UNIT_H

#include "datatype/kernels.h"
#include "datatype/layout.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static uint64_t unit_seed, unit_state;

#define EXPECT(condition, format, ...)                                                             \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s is false with seed %llu and the %s kernels: " format, #condition,         \
                     (unsigned long long)unit_seed, dt_kernels->name, __VA_ARGS__);                \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define EXPECT_EQUAL(got, want)                                                                    \
    expect_equal(#got " == " #want, __LINE__, (long long)(got), (long long)(want))

static inline void expect_equal(const char *what, int line, long long got, long long want)
{
    EXPECT(got == want, "line %d, %s: %lld, not %lld", line, what, got, want);
}

/* A failure's seed, given as TERN_TEST_SEED, makes it the first round. */
static inline void begin_round(uint64_t round)
{
    const char *text = getenv("TERN_TEST_SEED");
    unit_seed = round + (text ? strtoull(text, NULL, 0) : 0);
    unit_state = (unit_seed + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

/* From `low` to `high`, both included. */
static inline ptrdiff_t draw(ptrdiff_t low, ptrdiff_t high)
{
    unit_state = unit_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return low + (ptrdiff_t)((unit_state >> 33) % (uint64_t)(high - low + 1));
}

static inline void scribble(void *memory, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)memory)[i] = (unsigned char)draw(0, 255);
}

static inline char *scribbled(size_t size)
{
    char *memory = malloc(size ? size : 1);
    EXPECT(memory, "%zu bytes", size);
    scribble(memory, size);
    return memory;
}

/* Runs a check once with each set of kernels that this processor can use. */
static inline void with_every_kernel_set(void (*check)(void))
{
    const struct dt_kernels *chosen = dt_kernels;
    for (const struct dt_kernels *const *set = dt_kernel_sets; *set; set++) {
        dt_kernels = *set;
        if (dt_kernels->usable())
            check();
    }
    dt_kernels = chosen;
}

/* Gives up the caller's reference to `item`. */
static inline struct dt_layout strided(struct dt_layout item, size_t count, ptrdiff_t stride)
{
    struct dt_layout result;
    item.extent = stride;
    EXPECT_EQUAL(dt_layout_repeat(&item, count, &result), TERN_OK);
    dt_layout_release(&item);
    return result;
}

static inline struct dt_layout listed(const struct dt_block *blocks, size_t count)
{
    struct dt_list list = {0};
    struct dt_layout byte = dt_layout_block(1), result;
    for (size_t i = 0; i < count; i++)
        EXPECT_EQUAL(dt_list_add(&list, &byte, blocks[i].size, blocks[i].offset), TERN_OK);
    EXPECT_EQUAL(dt_list_finish(&list, &result), TERN_OK);
    return result;
}

#endif
