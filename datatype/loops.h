/* The bodies of the kernels that every processor has. A set instantiates them for its instructions,
 * and the compiler makes a loop for each direction and class of block size. */
#ifndef TERN_DATATYPE_LOOPS_H
#define TERN_DATATYPE_LOOPS_H

#include "datatype/kernels.h"

typedef uint32_t four_words __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t two_longs __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t four_longs __attribute__((vector_size(32), aligned(1), may_alias));

#if defined(__x86_64__)
#define AVX2 __attribute__((target("avx2")))
#else
#define AVX2
#endif

enum {
    LONGEST_MOVE = 64,    /* in bytes; a longer block takes a loop of these */
    LONGEST_INLINE = 384, /* past this, memcpy is worth its call */
    TILE = 8,             /* records moved together: enough to pay for choosing a loop */
    FAR_STRIDE = 512,
    BLOCKS_AHEAD = 32,
    BYTES_AHEAD = 2048,
};

/* What is constant within one loop. */
struct variant {
    enum dt_direction direction;
    bool wide;    /* vectors have 32 bytes, not 16 */
    bool indexed; /* the blocks are at listed offsets, not strided */
    bool tiled;   /* a row has TILE blocks, with gaps between them in the stream */
    size_t step;  /* from one block to the next in the stream */
    bool exact;   /* a block is one move, not two that overlap */
    size_t move;  /* bytes; 0 leaves a block to memcpy */
};

static ALWAYS_INLINE void move_fixed(struct variant variant, char *to, const char *from)
{
    if (!variant.wide || variant.move < sizeof(four_longs)) {
        memcpy(to, from, variant.move);
        return;
    }
#pragma GCC unroll 4
    for (size_t at = 0; at < variant.move; at += sizeof(four_longs))
        *(four_longs *)(to + at) = *(const four_longs *)(from + at);
}

static ALWAYS_INLINE void move_block(struct variant variant, char *memory, char *stream,
                                     size_t size)
{
    char *to = variant.direction == DT_PACK ? stream : memory;
    const char *from = variant.direction == DT_PACK ? memory : stream;
    if (!variant.move) {
        memcpy(to, from, size);
        return;
    }
    move_fixed(variant, to, from);
    if (variant.move == LONGEST_MOVE)
        for (size_t at = LONGEST_MOVE; at + LONGEST_MOVE < size; at += LONGEST_MOVE)
            move_fixed(variant, to + at, from + at);
    if (!variant.exact)
        move_fixed(variant, to + size - variant.move, from + size - variant.move);
}

static ALWAYS_INLINE uint32_t load_word(const char *from)
{
    uint32_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

static ALWAYS_INLINE uint64_t load_long(const char *from)
{
    uint64_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

/* Outside a function for AVX2, even one that is inlined there, gcc stores this byte by byte. */
AVX2 static inline void store_four_longs(char *to, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    *(four_longs *)to = (four_longs){a, b, c, d};
}

/* Packs four blocks of 4 or 8 bytes with vector stores. The fewer stores a line takes, the more
 * lines can be on their way from another core at once. */
static ALWAYS_INLINE void pack_four(struct variant variant, char *to, const char *a, const char *b,
                                    const char *c, const char *d)
{
    if (variant.move == 4) {
        *(four_words *)to = (four_words){load_word(a), load_word(b), load_word(c), load_word(d)};
    } else if (variant.wide) {
        store_four_longs(to, load_long(a), load_long(b), load_long(c), load_long(d));
    } else {
        *(two_longs *)to = (two_longs){load_long(a), load_long(b)};
        *(two_longs *)(to + sizeof(two_longs)) = (two_longs){load_long(c), load_long(d)};
    }
}

/* The blocks of a row that are yet to be moved. */
struct cursor {
    char *memory;
    ptrdiff_t stride;
    const uint32_t *offsets;
};

/* Steps by adding, as gcc would otherwise multiply for each block. */
static ALWAYS_INLINE char *next_block(struct variant variant, struct cursor *cursor)
{
    if (variant.indexed)
        return cursor->memory + *cursor->offsets++;
    char *block = cursor->memory;
    cursor->memory = address_add(block, cursor->stride);
    return block;
}

/* With few blocks to a page, the hardware prefetcher never starts, and each store waits for its own
 * TLB miss and cache miss. */
static inline bool has_large_stride(struct dt_grid grid)
{
    return grid.count >= 4 * (size_t)BLOCKS_AHEAD && grid.stride >= FAR_STRIDE &&
           grid.stride <= PTRDIFF_MAX / BLOCKS_AHEAD;
}

/* The hardware prefetcher also stops at the end of each page, so a long row of close blocks is
 * prefetched by this many bytes. For any other row this is 0, so that the loops need no test. */
static inline ptrdiff_t bytes_ahead(struct dt_grid grid)
{
    bool is_dense = grid.stride > 0 && grid.stride <= CACHE_LINE;
    return is_dense && grid.count * (size_t)grid.stride >= 2 * BYTES_AHEAD ? BYTES_AHEAD : 0;
}

static ALWAYS_INLINE void look_ahead(struct variant variant, char *memory, char *stream,
                                     ptrdiff_t ahead)
{
    if (variant.indexed)
        return;
    __builtin_prefetch(address_add(memory, ahead));
    if (variant.direction == DT_UNPACK)
        __builtin_prefetch(address_add(stream, ahead / 2));
}

static ALWAYS_INLINE void move_row(struct variant variant, char *memory, char *stream,
                                   struct dt_grid grid, const uint32_t *offsets)
{
    struct cursor at = {memory, grid.stride, offsets};
    size_t left = grid.count;
    ptrdiff_t ahead = bytes_ahead(grid);
    if (variant.tiled && variant.move && variant.move < LONGEST_MOVE) {
#pragma GCC unroll 8
        for (; left; left--, stream += variant.step)
            move_block(variant, next_block(variant, &at), stream, grid.size);
    } else if (!variant.indexed && !variant.tiled && variant.move && has_large_stride(grid)) {
        for (; left; left--, stream += variant.step) {
            __builtin_prefetch(address_add(at.memory, BLOCKS_AHEAD * grid.stride));
            __builtin_prefetch(address_add(stream, BLOCKS_AHEAD * (ptrdiff_t)variant.step));
            move_block(variant, next_block(variant, &at), stream, grid.size);
        }
    } else if (variant.direction == DT_PACK && variant.exact &&
               (variant.move == 4 || variant.move == 8)) {
        for (; left >= 4; left -= 4, stream += 4 * variant.move) {
            look_ahead(variant, at.memory, stream, ahead);
            const char *a = next_block(variant, &at), *b = next_block(variant, &at);
            const char *c = next_block(variant, &at), *d = next_block(variant, &at);
            pack_four(variant, stream, a, b, c, d);
        }
    } else if (variant.move && variant.move <= 16) {
        for (; left >= 4; left -= 4) {
            look_ahead(variant, at.memory, stream, ahead);
#pragma GCC unroll 4
            for (size_t k = 0; k < 4; k++, stream += variant.step)
                move_block(variant, next_block(variant, &at), stream, grid.size);
        }
    }
    for (; left; left--, stream += variant.step)
        move_block(variant, next_block(variant, &at), stream, grid.size);
}

static ALWAYS_INLINE void move_rows(struct variant variant, size_t move, bool exact, char *memory,
                                    char *stream, struct dt_grid grid, const uint32_t *offsets)
{
    variant.move = move;
    variant.exact = exact;
    if (!variant.tiled)
        variant.step = exact ? move : grid.size;
    for (size_t row = 0; row < grid.rows; row++, stream += grid.count * variant.step)
        move_row(variant, memory + (ptrdiff_t)row * grid.pitch, stream, grid, offsets);
}

static ALWAYS_INLINE void move_by_size(struct variant variant, char *memory, char *stream,
                                       struct dt_grid grid, const uint32_t *offsets)
{
    if (grid.size == 8)
        move_rows(variant, 8, true, memory, stream, grid, offsets);
    else if (grid.size == 4)
        move_rows(variant, 4, true, memory, stream, grid, offsets);
    else if (grid.size == 16)
        move_rows(variant, 16, true, memory, stream, grid, offsets);
    else if (grid.size == 32)
        move_rows(variant, 32, true, memory, stream, grid, offsets);
    else if (grid.size == 2)
        move_rows(variant, 2, true, memory, stream, grid, offsets);
    else if (grid.size == 1)
        move_rows(variant, 1, true, memory, stream, grid, offsets);
    else if (grid.size < 4)
        move_rows(variant, 2, false, memory, stream, grid, offsets);
    else if (grid.size < 8)
        move_rows(variant, 4, false, memory, stream, grid, offsets);
    else if (grid.size < 16)
        move_rows(variant, 8, false, memory, stream, grid, offsets);
    else if (grid.size < 32)
        move_rows(variant, 16, false, memory, stream, grid, offsets);
    else if (grid.size <= 64)
        move_rows(variant, 32, false, memory, stream, grid, offsets);
    else if (grid.size <= LONGEST_INLINE)
        move_rows(variant, LONGEST_MOVE, false, memory, stream, grid, offsets);
    else
        move_rows(variant, 0, false, memory, stream, grid, offsets);
}

static ALWAYS_INLINE void loop_grid(bool wide, enum dt_direction direction, char *memory,
                                    char *stream, const struct dt_grid *grid)
{
    if (direction == DT_PACK)
        move_by_size((struct variant){DT_PACK, .wide = wide}, memory, stream, *grid, NULL);
    else
        move_by_size((struct variant){DT_UNPACK, .wide = wide}, memory, stream, *grid, NULL);
}

static ALWAYS_INLINE void loop_units(bool wide, enum dt_direction direction, char *memory,
                                     char *stream, const uint32_t *offsets, size_t count,
                                     size_t size)
{
    struct dt_grid row = {.size = size, .count = count, .rows = 1};
    if (direction == DT_PACK)
        move_by_size((struct variant){DT_PACK, wide, .indexed = true}, memory, stream, row,
                     offsets);
    else
        move_by_size((struct variant){DT_UNPACK, wide, .indexed = true}, memory, stream, row,
                     offsets);
}

/* Moves a tile of records block by block, so that each block's size is looked at only once. */
static ALWAYS_INLINE void move_tiles(struct variant variant, char *memory, char *stream,
                                     const struct dt_record *record, struct dt_positions positions)
{
    const struct dt_block *end = record->blocks + record->count;
    struct dt_grid column = {.count = TILE, .rows = 1, .stride = positions.stride};
    variant.tiled = true;
    variant.step = record->size;
    size_t done = 0;
    for (; done + TILE <= positions.count; done += TILE, stream += (TILE - 1) * variant.step) {
        char *first = variant.indexed ? memory : memory + (ptrdiff_t)done * positions.stride;
        const uint32_t *offsets = variant.indexed ? positions.offsets + done : NULL;
        for (const struct dt_block *block = record->blocks; block < end; block++) {
            column.size = block->size;
            move_by_size(variant, first + block->offset, stream, column, offsets);
            stream += column.size;
        }
    }
    for (; done < positions.count; done++) {
        char *at = memory + (variant.indexed ? (ptrdiff_t)positions.offsets[done]
                                             : (ptrdiff_t)done * positions.stride);
        for (const struct dt_block *block = record->blocks; block < end; block++) {
            dt_move_bytes(variant.direction, at + block->offset, stream, block->size);
            stream += block->size;
        }
    }
}

static ALWAYS_INLINE void loop_records(bool wide, enum dt_direction direction, char *memory,
                                       char *stream, const struct dt_record *record,
                                       struct dt_positions positions)
{
    if (direction == DT_PACK && positions.offsets)
        move_tiles((struct variant){DT_PACK, wide, .indexed = true}, memory, stream, record,
                   positions);
    else if (direction == DT_PACK)
        move_tiles((struct variant){DT_PACK, .wide = wide}, memory, stream, record, positions);
    else if (positions.offsets)
        move_tiles((struct variant){DT_UNPACK, wide, .indexed = true}, memory, stream, record,
                   positions);
    else
        move_tiles((struct variant){DT_UNPACK, .wide = wide}, memory, stream, record, positions);
}

/* The one kernel that gains nothing from AVX2, as memcpy chooses its own instructions. */
void dt_move_blocks(enum dt_direction direction, char *memory, char *stream,
                    const ptrdiff_t *offsets, const size_t *starts, size_t count);

#endif
