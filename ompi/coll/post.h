/* The steps of algorithms within a host: see pml/slots/slots.h.
 *
 * They go in turns, which every member of the team counts. In a turn a process posts at most once,
 * and then reads, and only after its reads may it wait: a post, like a send, may not be complete
 * until it has been read. A post first waits for every send and post before it. */
#ifndef TERN_OMPI_COLL_POST_H
#define TERN_OMPI_COLL_POST_H

#include "ompi/coll/coll.h"

/* The most that a post should copy, unless it may stream. */
enum { COLL_POST_BYTES = 256 << 10 };

static inline void coll_next_turn(struct coll *coll)
{
    coll->turns[coll->team.id]++;
}

/* Members of the team: `count` of them, `step` apart from `first`. */
static inline struct pml_readers coll_readers(const struct coll *coll, int first, int step,
                                              int count)
{
    int offset = coll->team.rank - first;
    bool is_among = offset >= 0 && offset % step == 0 && offset / step < count;
    return (struct pml_readers){coll->team.ranks, first, step, count,
                                is_among ? offset / step : -1};
}

static inline struct pml_readers coll_everybody(const struct coll *coll)
{
    return (struct pml_readers){coll->team.ranks, 0, 1, coll->team.size, coll->team.rank};
}

static inline struct pml_parts parts_whole(size_t bytes)
{
    return (struct pml_parts){0, bytes};
}

/* With a stride, `data` is contiguous or a view. `mode` is a combination of enum pml_post_mode. */
void coll_post(struct coll *coll, struct pml_readers readers, struct dt_buffer data,
               struct pml_parts parts, unsigned mode);

/* Reads a part of what the member `writer` posts in this turn. It is complete at once. */
void coll_read(struct coll *coll, int writer, struct post_portion portion, struct dt_buffer to);

/* The same, and combines: out = other op part, or the reverse if the part `is_left`. `spare` has
 * room for the part, and is neither operand. */
void coll_read_and_combine(struct coll *coll, int writer, struct post_portion portion, void *spare,
                           struct operand_step operands);

/* A hint that this turn's posts will be read from every other member. */
void coll_expect_posts(const struct coll *coll);

/* ---- For schedule.c ---- */

/* Nothing is pending. False if the caller is to wait, and call again. */
bool post_try(struct coll *coll, const struct post_step *step);

/* Between these two, the caller waits for `coll->reading.transfer`. */
void read_begin(struct coll *coll, const struct read_step *step);
void read_end(struct coll *coll, const struct read_step *step);

#endif
