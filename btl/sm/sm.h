/* The shared-memory transport's private state. */
#ifndef TERN_BTL_SM_SM_H
#define TERN_BTL_SM_SM_H

#include "btl/ring.h"
#include "btl/sm/fill.h"
#include "btl/sm/heaps.h"
#include "btl/sm/method.h"
#include "btl/sm/pool.h"
#include "btl/sm/segment.h"
#include "btl/sm/settings.h"

#include <sys/types.h>

enum sm_fate { SM_ALIVE, SM_LEFT, SM_DIED, SM_GAVE_UP, SM_STARVED };

struct sm_endpoint {
    struct ring_endpoint ring;
    struct sm_channel *channel;
    struct sm_mailbox *mailbox; /* the peer's */
    uint32_t withheld;          /* room that is known of, but kept from the fast path */
    uint32_t polls_at_stretch;
    uint64_t prefetched;       /* the position up to which lines have been taken from the reader */
    pid_t pid;                 /* 0 unless it is known to be in our namespace */
    enum sm_reserved reserved; /* of the channel */
    uint64_t refused_since;    /* since when more has been refused; or 0 */
    enum sm_fate fate;
    bool reported, was_offered_heap;
    uint32_t local_rank;
    struct sm_endpoint *next;
    struct sm_pool_user in_pool;
    uint8_t times_cramped;           /* see sm_is_cramped */
    struct estimator copier, packer; /* for contiguous data, and for the rest */
    struct sm_methods methods;
};

/* The receive FIFO: the reading end of the ring from one peer. */
struct sm_fifo {
    struct ring ring; /* with no base until the peer first rings the doorbell */
    struct sm_channel *channel;
    uint32_t process;
    bool polled;       /* it is in sm.polled */
    bool is_abandoned; /* the engine has given up on its sender */
    bool is_stalled;   /* its ring has moved, and could not be mapped */
    uint64_t position_at_review;
    struct sm *sm;
};

struct sm {
    struct btl btl;
    struct sm_mailbox *mailbox;
    struct sm_endpoint *streaming; /* it has been sent a whole stretch since the last poll */
    struct sm_endpoint *warming;   /* it was last sent long packets */
    size_t bytes_to_warm, longest_warmed;
    struct sm_fifo **polled; /* the fifos that have been busy lately */
    uint32_t polled_count, next_polled;
    uint32_t polls_until_review;
    uint32_t next_swept;
    struct sm_fifo *fifos; /* by local rank */
    uint32_t local_rank;
    int socket;
    int probe;                   /* for local_socket_is_gone */
    uint8_t reviews_until_drain; /* then wake-ups are read off the socket */
    bool has_unwatched;          /* some ring's `watched` was cleared since the last sm_arm */
    bool owes_sweep;             /* the same, before that sm_arm */
    bool warned;
    bool has_losses; /* some peer is gone, and that has not been reported */
    struct sm_endpoint *endpoints;
    struct sm_segment segment;
    struct sm_pool pool;
    struct sm_heaps heaps;
    struct sm_settings settings;
    struct btl_region everything;
};

static inline struct sm *sm_of(struct btl *btl)
{
    return (struct sm *)btl;
}

static inline struct sm_endpoint *sm_endpoint_of(struct btl_endpoint *endpoint)
{
    return (struct sm_endpoint *)endpoint;
}

static inline struct ring sm_home_ring(const struct sm *sm, struct sm_channel *channel)
{
    uint32_t bytes = (uint32_t)sm->segment.home_bytes;
    struct ring ring = ring_make((char *)channel - bytes, bytes, &channel->consumed);
    ring.moved_at = ring.offset = bytes - SM_FIRST_LAP;
    return ring;
}

/* Wakes the mailbox's owner if it sleeps. Follows a sequentially consistent write. */
static inline void sm_wake(const struct sm *sm, struct sm_mailbox *mailbox)
{
    if (atomic_load(&mailbox->asleep) && atomic_exchange(&mailbox->asleep, false))
        local_socket_wake(sm->socket, mailbox->address.socket);
}

/* send.c */
/* False if the system has no memory for the channel to the peer. */
bool sm_reserve_channel(struct sm *sm, struct sm_endpoint *peer, enum sm_reserved part);
void *sm_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order);
void sm_commit(struct btl_endpoint *endpoint, size_t bytes);
void sm_ring_doorbell(struct ring_endpoint *endpoint);
void sm_summon(struct btl_endpoint *endpoint);
void sm_end_summons(struct btl_endpoint *endpoint);
/* At a pause in a stream the reader catches up, and its prefetcher takes back the lines ahead. This
 * makes the next send take them again. */
void sm_end_stream(struct sm *sm);
/* For an idle poll: takes a few of the lines that the next long message will fill. */
void sm_warm(struct sm *sm);

/* policy.c */
void sm_policy_open(struct sm *sm);
bool sm_is_cramped(struct btl_endpoint *endpoint, size_t bytes);
void sm_policy_init(struct sm_endpoint *peer, enum sm_uncached setting);
bool sm_fill(struct btl_endpoint *endpoint, const struct btl_source *from, void *to, size_t bytes);
enum btl_method sm_choose_method(struct btl_endpoint *endpoint, size_t bytes);
void sm_record_method(struct btl_endpoint *endpoint, enum btl_method method, size_t bytes,
                      uint64_t began);
enum btl_method sm_advise_method(struct btl_endpoint *endpoint, size_t bytes);

/* poll.c */
bool sm_poll(struct btl *btl);
struct btl_sleep sm_arm(struct btl *btl);
bool sm_is_drained(struct btl *btl);

/* area.c: these work as in struct btl_ops */
bool sm_has_areas(struct btl *btl);
void *sm_area_head(struct btl *btl, uint32_t local_rank);
void *sm_area(struct btl *btl, uint32_t local_rank);
bool sm_reserve_area(struct btl *btl, uint32_t local_rank, size_t offset, size_t bytes);
uint32_t sm_domain_of(struct btl *btl, uint32_t local_rank);

/* liveness.c */
void sm_show_life(struct sm *sm);
void sm_watch(struct btl_endpoint *endpoint);
void sm_abandon(struct btl_endpoint *endpoint);
/* For `lost`. */
const char *sm_reason_of(enum sm_fate fate);

/* cma.c */
enum tern_status sm_cma_get(struct btl_endpoint *endpoint, const struct btl_access *access);
enum tern_status sm_cma_put(struct btl_endpoint *endpoint, const struct btl_access *access);
enum { SM_CMA_SEGMENTS = 256, SM_CMA_BYTES = 1 << 30 };

#endif
