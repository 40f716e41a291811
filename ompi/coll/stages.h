/* What the hierarchical algorithms share. Each takes its data through three stages: up, within each
 * group; across, among the groups' leaders; and down, within each group again. So data passes
 * between two groups as few times as among single processes. Each stage chooses its own algorithm.
 *
 * Long data goes a segment at a time. Between hosts, one segment goes across while the next goes up
 * and the last comes down, and several leaders each take a stripe of it. */
#ifndef TERN_OMPI_COLL_STAGES_H
#define TERN_OMPI_COLL_STAGES_H

#include "ompi/coll/operands.h"

struct stages;
typedef void stage_function(struct coll *coll, struct stages *stages, size_t segment);

/* An algorithm puts this at the start of its own state. */
struct stages {
    const struct split *split;
    struct team whole;
    struct spares spares, *outer_spares;

    /* For stages_run. Data for `across` needs room for two segments, used in turn. */
    size_t segments;
    bool leads, may_overlap;
    stage_function *up, *across, *down;
};

/* Between these two, the steps' team is the stages' to set. */
void stages_begin(struct coll *coll, struct stages *stages);
void stages_end(struct coll *coll, struct stages *stages);

/* Before each algorithm of a stage. It may reuse the spare memory of the one before. */
void stage_within(struct coll *coll, const struct stages *stages);
void stage_across(struct coll *coll, const struct stages *stages);

void stages_run(struct coll *coll, struct stages *stages);

/* ---- Vectors ---- */

/* For a vector of `bytes`, a multiple of `unit`. */
size_t stages_segment_bytes(const struct stages *stages, size_t bytes, size_t unit);

/* The leaders that share such segments. A single one is the root, if that can be; it may be null.
 * Sets `stages->leads`, and gives this process's stripe or -1. */
struct stripes stages_stripes(struct stages *stages, size_t segment_bytes, const struct seat *root,
                              int *own);

/* The stage down: every stripe of the vector, from its owner to the whole group. */
void stage_spread(struct coll *coll, const struct stages *stages, const struct stripes *stripes,
                  struct dt_buffer vector);

/* ---- Blocks, one for each rank ---- */

/* Short blocks are packed, sorted by group, and taken across by one leader. Long or many ones go in
 * rounds, in each of which a leader takes the blocks of one index: that member's of every group. */
enum { STAGES_LONG_BLOCK = 8 << 10 };

static inline bool stages_take_rounds(const struct stages *stages, size_t total)
{
    return total / (size_t)stages->whole.size >= STAGES_LONG_BLOCK ||
           total > runtime.settings.coll.segment_bytes;
}

static inline size_t stages_rounds(const struct split *split)
{
    return ((size_t)split->groups->largest - 1) / (size_t)split->leaders + 1;
}

static inline int round_index(const struct split *split, size_t round, int leader)
{
    return (int)round * split->leaders + leader;
}

/* How the chunks lie in a vector that is sorted by group. */
struct sorted_chunks {
    struct chunks groups;  /* one for each group */
    struct chunks members; /* those of this process's group, from its start, */
    size_t own_at;         /* which is here */
};

struct sorted_chunks stages_sort(struct coll *coll, const struct stages *stages,
                                 const struct chunks *chunks);

enum sorting { SORT, UNSORT };

/* Copies chunks in host memory from a vector in rank order to one that is sorted, or back. */
void stages_shuffle(struct coll *coll, const struct stages *stages, enum sorting sorting,
                    const struct chunks *chunks, void *vector, void *sorted);

/* Room for the sorted form of a vector, which is the vector itself if the groups are consecutive.
 * stages_shuffle then does nothing. */
void *stages_sorted_room(struct coll *coll, const struct stages *stages, void *vector,
                         size_t bytes);

/* ---- The algorithms ---- */

void bcast_hierarchical(struct coll *coll, struct dt_buffer data, int root);
void reduce_hierarchical(struct coll *coll, const struct operands *operands, int root);
void scan_hierarchical(struct coll *coll, const struct operands *operands, bool exclusive);
void reduce_scatter_hierarchical(struct coll *coll, const struct chunks *chunks,
                                 const struct operands *operands, bool in_place);
void rooted_hierarchical(struct coll *coll, enum direction direction, struct dt_buffer own,
                         const struct blocks *all, size_t each, int root);
void allgather_hierarchical(struct coll *coll, struct dt_buffer own, const struct blocks *all);
void alltoall_hierarchical(struct coll *coll, const struct blocks *sent,
                           const struct blocks *received);

#endif
