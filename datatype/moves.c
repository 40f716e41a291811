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

/* The records at one end of a copy: at `offsets` or, if that is null, `step` apart. */
struct end {
    char *base;
    ptrdiff_t step;
    const uint32_t *offsets;
    const ptrdiff_t *moves;
};

struct copy {
    struct end to, from;
    size_t count;
    const uint8_t *widths;
};

enum indexed_end { NEITHER, SOURCE, DESTINATION, BOTH = SOURCE | DESTINATION };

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
    const uint32_t *to_offsets = copy->to.offsets, *from_offsets = copy->from.offsets;
    size_t i = 0, count = copy->count;
    /* With one move to a record, the loop's own instructions would take most of the time. */
    for (size_t width = widths >> 24; widths == width << 24 && count - i >= 4;) {
#pragma GCC unroll 4
        for (size_t k = 0; k < 4; k++, i++) {
            memcpy(to_base + (indexed & DESTINATION ? to_offsets[i] : 0),
                   from_base + (indexed & SOURCE ? from_offsets[i] : 0), width);
            to_base = address_add(to_base, indexed & DESTINATION ? 0 : to_step);
            from_base = address_add(from_base, indexed & SOURCE ? 0 : from_step);
        }
    }
    for (; i < count; i++) {
        char *to = to_base + (indexed & DESTINATION ? to_offsets[i] : 0);
        const char *from = from_base + (indexed & SOURCE ? from_offsets[i] : 0);
#pragma GCC unroll 4
        for (size_t k = 0; k < DT_PASS_MOVES; k++)
            memcpy(to + to_at[k], from + from_at[k], widths >> 8 * (DT_PASS_MOVES - 1 - k) & 0xff);
        to_base = address_add(to_base, indexed & DESTINATION ? 0 : to_step);
        from_base = address_add(from_base, indexed & SOURCE ? 0 : from_step);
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

static NOINLINE void run_pass(const struct copy *copy)
{
    if (!copy->to.offsets && !copy->from.offsets)
        choose_first(NEITHER, DT_WIDEST_MOVE, copy);
    else if (!copy->to.offsets)
        choose_first(SOURCE, DT_WIDEST_MOVE, copy);
    else if (!copy->from.offsets)
        choose_first(DESTINATION, DT_WIDEST_MOVE, copy);
    else
        choose_first(BOTH, DT_WIDEST_MOVE, copy);
}

/* The records from number `first` on. */
static ALWAYS_INLINE struct end end_of(const struct dt_place *place, size_t first,
                                       const ptrdiff_t *moves)
{
    const struct dt_positions *at = &place->positions;
    return at->offsets ? (struct end){place->memory, 0, at->offsets + first, moves}
                       : (struct end){dt_place_at(place, first), at->stride, NULL, moves};
}

/* An end whose moves are null is the packed stream. */
static ALWAYS_INLINE void run_passes(const struct dt_place *to, const struct dt_moves *to_moves,
                                     const struct dt_place *from, const struct dt_moves *from_moves,
                                     const struct dt_moves *moves)
{
    size_t count = to->positions.count, batch = moves->count > DT_PASS_MOVES ? BATCH : count;
    for (size_t done = 0; done < count; done += batch) {
        for (size_t i = 0; i * DT_PASS_MOVES < moves->count; i++) {
            const struct dt_pass *pass = &moves->passes[i];
            run_pass(&(struct copy){
                end_of(to, done, to_moves ? to_moves->passes[i].in_memory : pass->in_stream),
                end_of(from, done, from_moves ? from_moves->passes[i].in_memory : pass->in_stream),
                size_min(count - done, batch), pass->widths});
        }
    }
}

void dt_move_small_records(enum dt_direction direction, char *memory, char *stream,
                           const struct dt_moves *moves, const struct dt_positions *positions)
{
    struct dt_place spread = {memory, *positions};
    struct dt_place packed = {stream, {positions->count, (ptrdiff_t)moves->size, NULL}};
    if (direction == DT_PACK)
        run_passes(&packed, NULL, &spread, moves, moves);
    else
        run_passes(&spread, moves, &packed, NULL, moves);
}

void dt_copy_small_records(const struct dt_place *to, const struct dt_moves *to_moves,
                           const struct dt_place *from, const struct dt_moves *from_moves)
{
    run_passes(to, to_moves, from, from_moves, to_moves);
}
