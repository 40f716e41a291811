/* The loops that move whole blocks between memory and the packed stream, in one set for each kind
 * of processor. None reads or writes a byte that its arguments don't select. */
#ifndef TERN_DATATYPE_KERNELS_H
#define TERN_DATATYPE_KERNELS_H

#include "datatype/index.h"
#include "opal/util/copy.h"

#include <stdbool.h>

enum dt_direction { DT_PACK, DT_UNPACK };

static inline void dt_move_bytes(enum dt_direction direction, char *memory, char *stream,
                                 size_t bytes)
{
    if (direction == DT_PACK)
        copy_bytes(stream, memory, bytes);
    else
        copy_bytes(memory, stream, bytes);
}

/* Rows of `count` blocks of `size` bytes. In memory, blocks are `stride` apart and rows `pitch`. */
struct dt_grid {
    size_t size, count, rows;
    ptrdiff_t stride, pitch;
};

enum { DT_RECORD_BLOCKS = 8, DT_WINDOW = 64 };

/* A record: an item with so few blocks, like a small struct, that its repetitions are best moved
 * together. */
struct dt_record {
    size_t size, count;
    struct dt_block blocks[DT_RECORD_BLOCKS];
};

/* Where `count` records lie: at `offsets` or, if that is null, `stride` apart. */
struct dt_positions {
    size_t count;
    ptrdiff_t stride;
    const uint32_t *offsets;
};

/* The records at one end of a copy between two layouts. The target's count holds for both ends. */
struct dt_place {
    char *memory;
    struct dt_positions positions;
};

static inline char *dt_place_at(const struct dt_place *place, size_t index)
{
    const struct dt_positions *at = &place->positions;
    return place->memory + (at->offsets ? at->offsets[index] : (ptrdiff_t)index * at->stride);
}

/* For a count from 1 to 64. */
static inline uint64_t dt_low_bits(size_t count)
{
    return UINT64_MAX >> (64 - count);
}

struct dt_kernels {
    const char *name;
    bool (*usable)(void);

    void (*grid)(enum dt_direction direction, char *memory, char *stream,
                 const struct dt_grid *grid);

    void (*records)(enum dt_direction direction, char *memory, char *stream,
                    const struct dt_record *record, const struct dt_positions *positions);

    /* `count` blocks of one size. */
    void (*units)(enum dt_direction direction, char *memory, char *stream, const uint32_t *offsets,
                  size_t count, size_t size);

    /* `count` blocks, of which number i has starts[i + 1] - starts[i] bytes. */
    void (*blocks)(enum dt_direction direction, char *memory, char *stream,
                   const ptrdiff_t *offsets, const size_t *starts, size_t count);

    /* As `records`, for a record that fits a *window*: DT_WINDOW bytes, of which `mask` has a bit
     * for each that is selected. Null where the processor has no masked moves. */
    void (*windows)(enum dt_direction direction, char *memory, char *stream, uint64_t mask,
                    const struct dt_positions *positions);

    /* From windows to windows whose masks select as many bytes. Null where `windows` is. */
    void (*copy_windows)(const struct dt_place *to, uint64_t to_mask, const struct dt_place *from,
                         uint64_t from_mask);
};

/* Every set in this build, the fastest first, and then null. */
extern const struct dt_kernels *const dt_kernel_sets[];

/* The first usable set. Tests and benchmarks may put another in its place. */
extern const struct dt_kernels *dt_kernels;

extern const struct dt_kernels dt_kernels_avx512, dt_kernels_avx2;

#endif
