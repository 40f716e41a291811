/* The kernels for AVX2 and AVX-512. A masked move neither touches nor faults on the bytes outside
 * its mask, so one can take all of a record's fields, or a block of any short length. */
#include "datatype/loops.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX512 __attribute__((target("avx512f,avx512bw,avx512vbmi,avx512vbmi2,bmi2,popcnt")))

static bool has_avx2(void)
{
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2");
}

/* VBMI2 also rules out the early processors that slow their clock for 64-byte vectors. */
static bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vbmi2") &&
           __builtin_cpu_supports("bmi2");
}

AVX2 static void move_grid(enum dt_direction direction, char *memory, char *stream,
                           const struct dt_grid *grid)
{
    loop_grid(true, direction, memory, stream, grid);
}

AVX2 static void move_units(enum dt_direction direction, char *memory, char *stream,
                            const uint32_t *offsets, size_t count, size_t size)
{
    loop_units(true, direction, memory, stream, offsets, count, size);
}

AVX2 static void move_records(enum dt_direction direction, char *memory, char *stream,
                              const struct dt_record *record, const struct dt_positions *positions)
{
    loop_records(true, direction, memory, stream, record, *positions);
}

/* Returns the end of the window's bytes in the stream. */
AVX512 static ALWAYS_INLINE char *move_window(enum dt_direction direction, char *memory,
                                              char *stream, uint64_t mask)
{
    unsigned size = (unsigned)__builtin_popcountll(mask);
    uint64_t packed = _bzhi_u64(UINT64_MAX, size);
    /* The merging forms, since on AMD the zeroing ones wait for their register's last value. */
    if (direction == DT_PACK) {
        __m512i bytes = _mm512_maskz_loadu_epi8(mask, memory);
        _mm512_mask_storeu_epi8(stream, packed, _mm512_mask_compress_epi8(bytes, mask, bytes));
    } else {
        __m512i bytes = _mm512_maskz_loadu_epi8(packed, stream);
        _mm512_mask_storeu_epi8(memory, mask, _mm512_mask_expand_epi8(bytes, mask, bytes));
    }
    return stream + size;
}

/* How many records fit in a window without overlapping. */
static size_t group_of(uint64_t mask, ptrdiff_t stride)
{
    return stride > 0 && stride <= DT_WINDOW / 2 && !(mask >> stride) ? DT_WINDOW / (unsigned)stride
                                                                      : 1;
}

static uint64_t mask_of_group(uint64_t mask, ptrdiff_t stride, size_t group)
{
    uint64_t all = mask;
    while (--group)
        all = all << stride | mask;
    return all;
}

AVX512 static ALWAYS_INLINE void loop_windows(enum dt_direction direction, char *memory,
                                              char *stream, uint64_t mask,
                                              struct dt_positions positions)
{
    size_t done = 0;
    ptrdiff_t stride = positions.stride;
    size_t group = group_of(mask, stride);
    if (positions.offsets) {
        for (; done < positions.count; done++)
            stream = move_window(direction, memory + positions.offsets[done], stream, mask);
    } else if (group > 1) {
        uint64_t group_mask = mask_of_group(mask, stride, group);
        for (; done + group <= positions.count; done += group) {
            char *window = memory + (ptrdiff_t)done * stride;
            __builtin_prefetch(address_add(window, (ptrdiff_t)BLOCKS_AHEAD * DT_WINDOW));
            __builtin_prefetch(address_add(stream, (ptrdiff_t)BLOCKS_AHEAD * DT_WINDOW / 2));
            stream = move_window(direction, window, stream, group_mask);
        }
    }
    for (; done < positions.count; done++)
        stream = move_window(direction, memory + (ptrdiff_t)done * stride, stream, mask);
}

AVX512 static void move_windows(enum dt_direction direction, char *memory, char *stream,
                                uint64_t mask, const struct dt_positions *positions)
{
    if (direction == DT_PACK)
        loop_windows(DT_PACK, memory, stream, mask, *positions);
    else
        loop_windows(DT_UNPACK, memory, stream, mask, *positions);
}

/* Copies the records from `first` to `end`, `group` to a window. One permutation takes each
 * selected byte from its place in one window to its place in the other. */
AVX512 static ALWAYS_INLINE void loop_copy(struct dt_place to, uint64_t to_mask,
                                           struct dt_place from, uint64_t from_mask, size_t group,
                                           size_t first, size_t end)
{
    uint8_t numbers[DT_WINDOW];
    for (size_t i = 0; i < DT_WINDOW; i++)
        numbers[i] = (uint8_t)i;
    __m512i order = _mm512_maskz_expand_epi8(
        to_mask, _mm512_maskz_compress_epi8(from_mask, _mm512_loadu_si512(numbers)));
    for (size_t i = first; i < end; i += group) {
        __m512i bytes = _mm512_maskz_loadu_epi8(from_mask, dt_place_at(&from, i));
        _mm512_mask_storeu_epi8(dt_place_at(&to, i), to_mask,
                                _mm512_permutexvar_epi8(order, bytes));
    }
}

AVX512 static void copy_windows(const struct dt_place *to, uint64_t to_mask,
                                const struct dt_place *from, uint64_t from_mask)
{
    ptrdiff_t to_stride = to->positions.stride, from_stride = from->positions.stride;
    size_t count = to->positions.count, done = 0;
    if (!to->positions.offsets && !from->positions.offsets) {
        size_t group = size_min(group_of(to_mask, to_stride), group_of(from_mask, from_stride));
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a group has at least one record
        done = count - count % group;
        loop_copy(*to, mask_of_group(to_mask, to_stride, group), *from,
                  mask_of_group(from_mask, from_stride, group), group, 0, done);
    }
    if (done < count)
        loop_copy(*to, to_mask, *from, from_mask, 1, done, count);
}

AVX512 static void move_blocks(enum dt_direction direction, char *memory, char *stream,
                               const ptrdiff_t *offsets, const size_t *starts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t size = starts[i + 1] - starts[i];
        char *to = direction == DT_PACK ? stream : memory + offsets[i];
        const char *from = direction == DT_PACK ? memory + offsets[i] : stream;
        if (size <= DT_WINDOW) {
            uint64_t mask = _bzhi_u64(UINT64_MAX, (unsigned)size);
            _mm512_mask_storeu_epi8(to, mask, _mm512_maskz_loadu_epi8(mask, from));
        } else {
            memcpy(to, from, size);
        }
        stream += size;
    }
}

const struct dt_kernels dt_kernels_avx2 = {"avx2",     has_avx2,       move_grid, move_records,
                                           move_units, dt_move_blocks, NULL,      NULL};
const struct dt_kernels dt_kernels_avx512 = {"avx512",   has_avx512,  move_grid,    move_records,
                                             move_units, move_blocks, move_windows, copy_windows};
#endif
