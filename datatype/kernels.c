/* The kernels for any processor, and the choice among the sets. Their 16-byte vectors become SSE2
 * on x86-64 and NEON on aarch64, which every such processor has. */
#include "datatype/loops.h"

static bool always(void)
{
    return true;
}

static void move_grid(enum dt_direction direction, char *memory, char *stream,
                      const struct dt_grid *grid)
{
    loop_grid(false, direction, memory, stream, grid);
}

static void move_records(enum dt_direction direction, char *memory, char *stream,
                         const struct dt_record *record, const struct dt_positions *positions)
{
    loop_records(false, direction, memory, stream, record, *positions);
}

static void move_units(enum dt_direction direction, char *memory, char *stream,
                       const uint32_t *offsets, size_t count, size_t size)
{
    loop_units(false, direction, memory, stream, offsets, count, size);
}

static ALWAYS_INLINE void loop_blocks(enum dt_direction direction, char *memory, char *stream,
                                      const ptrdiff_t *offsets, const size_t *starts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t size = starts[i + 1] - starts[i];
        move_block((struct variant){.direction = direction}, memory + offsets[i], stream, size);
        stream += size;
    }
}

void dt_move_blocks(enum dt_direction direction, char *memory, char *stream,
                    const ptrdiff_t *offsets, const size_t *starts, size_t count)
{
    if (direction == DT_PACK)
        loop_blocks(DT_PACK, memory, stream, offsets, starts, count);
    else
        loop_blocks(DT_UNPACK, memory, stream, offsets, starts, count);
}

static const struct dt_kernels baseline = {"baseline", always,         move_grid, move_records,
                                           move_units, dt_move_blocks, NULL,      NULL};

const struct dt_kernels *const dt_kernel_sets[] = {
#if defined(__x86_64__)
    &dt_kernels_avx512, &dt_kernels_avx2,
#endif
    &baseline, NULL};

const struct dt_kernels *dt_kernels = &baseline;

__attribute__((constructor)) static void choose_kernels(void)
{
    const struct dt_kernels *const *set = dt_kernel_sets;
    while (set[1] && !(*set)->usable())
        set++;
    dt_kernels = *set;
}
