/* Warnings that many ranks may have cause for, and that the job prints once. Each rank passes the
 * first that it hears of a topic up a binomial tree, and rank 0 prints it. */
#ifndef TERN_BML_NOTICES_H
#define TERN_BML_NOTICES_H

#include "bml/bml.h"

enum notice_topic { NOTICE_USES_TCP, NOTICE_LOST_RAIL, NOTICE_TOPICS };

static inline bool notices_have_had(const struct bml *bml, enum notice_topic topic)
{
    return bml->notices >> topic & 1;
}

/* The text gives the reason. On its way it is cut to what any transport's packet holds. */
COLD PRINTF_LIKE(3, 4) void notices_raise(struct bml *bml, enum notice_topic topic,
                                          const char *format, ...);

/* NOTICE_USES_TCP, because that rank has no transport for RDMA. Rank 0 looks up why. */
COLD void notices_blame(struct bml *bml, uint32_t rank);

extern const struct bml_handler notices_handler;

#endif
