/* The kernels for AVX2 and AVX-512. A masked move neither touches nor faults on the bytes outside
 * its mask, so one can take all of a record's fields, or a block of any short length. */
#include "datatype/loops.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX512 __attribute__((target("avx512f,avx512bw,avx512vbmi2,bmi2,popcnt")))

static bool has_avx2(void)
{
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2");
}

/* VBMI2 also rules out the early processors that slow their clock for 64-byte vectors. */
static bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("bmi2");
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

/* Takes several records at a time if they fit in a window without overlapping. */
AVX512 static ALWAYS_INLINE void loop_windows(enum dt_direction direction, char *memory,
                                              char *stream, uint64_t mask,
                                              struct dt_positions positions)
{
    size_t done = 0;
    ptrdiff_t stride = positions.stride;
    if (positions.offsets) {
        for (; done < positions.count; done++)
            stream = move_window(direction, memory + positions.offsets[done], stream, mask);
    } else if (stride > 0 && stride <= DT_WINDOW / 2 && !(mask >> stride)) {
        size_t group = DT_WINDOW / (unsigned)stride;
        uint64_t group_mask = 0;
        for (size_t i = 0; i < group; i++)
            group_mask = group_mask << stride | mask;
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
                                           move_units, dt_move_blocks, NULL};
const struct dt_kernels dt_kernels_avx512 = {"avx512",   has_avx512,  move_grid,   move_records,
                                             move_units, move_blocks, move_windows};
#endif
