/* Moves small records one after another, with the loop that one would write by hand: there is one
 * for each combination of field widths. This is faster than going field by field across the
 * records, where every store goes to a different cache line. */
#ifndef TERN_DATATYPE_MOVES_H
#define TERN_DATATYPE_MOVES_H

#include "datatype/kernels.h"

enum { DT_PASS_MOVES = 4, DT_PASSES = 3, DT_WIDEST_MOVE = 16 };

/* What one loop does for each record: moves whose widths are powers of two, the widest first. Those
 * left over have width 0. */
struct dt_pass {
    uint8_t widths[DT_PASS_MOVES];
    ptrdiff_t in_memory[DT_PASS_MOVES], in_stream[DT_PASS_MOVES];
};

/* A record of `size` bytes as `count` moves, or as none if it needs too many. */
struct dt_moves {
    size_t size, count;
    struct dt_pass passes[DT_PASSES];
};

struct dt_moves dt_moves_of(const struct dt_record *record);

void dt_move_small_records(enum dt_direction direction, char *memory, char *stream,
                           const struct dt_moves *moves, const struct dt_positions *positions);

/* From records to records whose blocks have the same sizes, and so the same passes. */
void dt_copy_small_records(const struct dt_place *to, const struct dt_moves *to_moves,
                           const struct dt_place *from, const struct dt_moves *from_moves);

#endif
