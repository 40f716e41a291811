/* Rings that follow the traffic. Each pair starts in its channel's small home ring, which is always
 * there, so that no peer can starve another. A sender moves a ring that is full or busy to a larger
 * one in its own pool. The pool is shared evenly among the peers that have lately wanted some of
 * it: when it runs out, rings that are idle or above their share go home. */
#ifndef TERN_BTL_SM_POOL_H
#define TERN_BTL_SM_POOL_H

#include "btl/ring.h"
#include "opal/util/list.h"

struct sm;
struct sm_endpoint;

/* An epoch is the period over which demand is counted. */
struct sm_pool {
    struct link rings; /* by offset */
    uint64_t epoch, epoch_began;
    uint32_t users,
        users_before; /* endpoints that wanted a large ring, in this epoch and the last */
    bool ran_out;     /* in this epoch */
};

/* An endpoint's part. */
struct sm_pool_user {
    struct sm_pool_ring *ring; /* null at home */
    uint64_t left_home_at;     /* a position */
    uint64_t counted_in;       /* an epoch */
    uint64_t lap_started;      /* a time */
};

void sm_pool_open(struct sm_pool *pool);
void sm_pool_close(struct sm_pool *pool);

/* The peer could use a larger ring, now or soon. */
void sm_pool_count_demand(struct sm *sm, struct sm_endpoint *peer);

/* Moves the peer's ring to a larger one, in which the packet fits. False if its share, the pool or
 * the system allows none. */
bool sm_pool_grow(struct sm *sm, struct sm_endpoint *peer, size_t packet);

/* The writer has begun a lap. True if the last one was so quick that the ring should grow. */
bool sm_pool_lap_was_quick(struct sm_endpoint *peer);

/* The `on_move` of a struct sm_fifo's ring, and the end of that ring. */
bool sm_pool_follow(struct ring *ring, struct ring_place place);
struct sm_fifo;
void sm_pool_unmap(struct sm_fifo *fifo);

#endif
