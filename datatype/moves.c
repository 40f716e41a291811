#include "datatype/moves.h"

/* How many records all the passes go over before the next batch, so that they stay in the L1 cache.
 */
enum { BATCH = 96 };

static void insert(struct dt_pass *pass, size_t count, size_t width, ptrdiff_t in_memory,
                   ptrdiff_t in_stream)
{
    for (; count && pass->widths[count - 1] < width; count--) {
        pass->widths[count] = pass->widths[count - 1];
        pass->in_memory[count] = pass->in_memory[count - 1];
        pass->in_stream[count] = pass->in_stream[count - 1];
    }
    pass->widths[count] = (uint8_t)width;
    pass->in_memory[count] = in_memory;
    pass->in_stream[count] = in_stream;
}

struct dt_moves dt_moves_of(const struct dt_record *record)
{
    struct dt_moves moves = {.size = record->size};
    for (size_t i = 0, start = 0; i < record->count; start += record->blocks[i++].size) {
        struct dt_block block = record->blocks[i];
        for (size_t done = 0, width; done < block.size; done += width) {
            if (moves.count == DT_PASSES * DT_PASS_MOVES)
                return (struct dt_moves){0};
            /* One move finishes the block if it can, by going back over bytes already moved. */
            for (width = DT_WIDEST_MOVE; width > block.size || width / 2 >= block.size - done;)
                width /= 2;
            done = size_min(done, block.size - width);
            insert(&moves.passes[moves.count / DT_PASS_MOVES], moves.count % DT_PASS_MOVES, width,
                   block.offset + (ptrdiff_t)done, (ptrdiff_t)(start + done));
            moves.count++;
        }
    }
    return moves;
}

/* The records at one end of a copy: `step` apart or, at the end that is indexed, at the offsets. */
struct end {
    char *base;
    ptrdiff_t step;
    const ptrdiff_t *moves;
};

struct copy {
    struct end to, from;
    const struct dt_positions *positions;
    const uint8_t *widths;
};

enum indexed_end { NEITHER, SOURCE, DESTINATION };

/* Hundreds of instrumented or unoptimised loops would take a minute to compile. */
#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define SPECIALISED ALWAYS_INLINE
#else
#define SPECIALISED NOINLINE
#endif

/* Here and below, `widths` is a constant with a byte for each move, the last one lowest. */
static SPECIALISED void loop(enum indexed_end indexed, uint32_t widths, const struct copy *copy)
{
    ptrdiff_t to_at[DT_PASS_MOVES], from_at[DT_PASS_MOVES];
#pragma GCC unroll 4
    for (size_t k = 0; k < DT_PASS_MOVES; k++) {
        to_at[k] = copy->to.moves[k] - copy->to.moves[0];
        from_at[k] = copy->from.moves[k] - copy->from.moves[0];
    }
    char *to_base = address_add(copy->to.base, copy->to.moves[0]);
    char *from_base = address_add(copy->from.base, copy->from.moves[0]);
    ptrdiff_t to_step = copy->to.step, from_step = copy->from.step;
    const uint32_t *offsets = copy->positions->offsets;
    for (size_t i = 0, count = copy->positions->count; i < count; i++) {
        char *to = to_base + (indexed == DESTINATION ? offsets[i] : 0);
        const char *from = from_base + (indexed == SOURCE ? offsets[i] : 0);
#pragma GCC unroll 4
        for (size_t k = 0; k < DT_PASS_MOVES; k++)
            memcpy(to + to_at[k], from + from_at[k], widths >> 8 * (DT_PASS_MOVES - 1 - k) & 0xff);
        to_base = address_add(to_base, indexed == DESTINATION ? 0 : to_step);
        from_base = address_add(from_base, indexed == SOURCE ? 0 : from_step);
    }
}

/* Defines a function that makes one more width a constant. As the widths descend, the compiler
 * drops the branches for those wider than the last. */
#define CHOOSE_WIDTH(name, move, next)                                                             \
    static SPECIALISED void name(enum indexed_end indexed, uint32_t widths,                        \
                                 const struct copy *copy)                                          \
    {                                                                                              \
        size_t last = widths & 0xff, width = copy->widths[move];                                   \
        if (last >= 16 && width == 16)                                                             \
            next(indexed, widths << 8 | 16, copy);                                                 \
        else if (last >= 8 && width == 8)                                                          \
            next(indexed, widths << 8 | 8, copy);                                                  \
        else if (last >= 4 && width == 4)                                                          \
            next(indexed, widths << 8 | 4, copy);                                                  \
        else if (last >= 2 && width == 2)                                                          \
            next(indexed, widths << 8 | 2, copy);                                                  \
        else if (last >= 1 && width == 1)                                                          \
            next(indexed, widths << 8 | 1, copy);                                                  \
        else                                                                                       \
            next(indexed, widths << 8, copy);                                                      \
    }

CHOOSE_WIDTH(choose_fourth, 3, loop)
CHOOSE_WIDTH(choose_third, 2, choose_fourth)
CHOOSE_WIDTH(choose_second, 1, choose_third)
CHOOSE_WIDTH(choose_first, 0, choose_second)

static void run_pass(enum dt_direction direction, char *memory, char *stream, size_t size,
                     const struct dt_pass *pass, const struct dt_positions *positions)
{
    struct end spread = {memory, positions->stride, pass->in_memory};
    struct end packed = {stream, (ptrdiff_t)size, pass->in_stream};
    bool pack = direction == DT_PACK;
    struct copy copy = {pack ? packed : spread, pack ? spread : packed, positions, pass->widths};
    if (!positions->offsets)
        choose_first(NEITHER, DT_WIDEST_MOVE, &copy);
    else if (pack)
        choose_first(SOURCE, DT_WIDEST_MOVE, &copy);
    else
        choose_first(DESTINATION, DT_WIDEST_MOVE, &copy);
}

void dt_move_small_records(enum dt_direction direction, char *memory, char *stream,
                           const struct dt_moves *moves, const struct dt_positions *positions)
{
    struct dt_positions batch = *positions;
    for (size_t done = 0; done < positions->count; done += batch.count) {
        batch.count =
            size_min(positions->count - done, moves->count > DT_PASS_MOVES ? BATCH : SIZE_MAX);
        batch.offsets = positions->offsets ? positions->offsets + done : NULL;
        char *first = positions->offsets ? memory : memory + (ptrdiff_t)done * positions->stride;
        for (size_t i = 0; i * DT_PASS_MOVES < moves->count; i++)
            run_pass(direction, first, stream + done * moves->size, moves->size, &moves->passes[i],
                     &batch);
    }
}
