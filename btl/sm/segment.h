/* The memory that the processes of one host share: a sparse, nameless file with a mailbox for each
 * process, the board, a channel for each ordered pair, and for each process a pool of large rings
 * and an area for collectives.
 *
 * A process maps only its own channels and pool, those of its nearest ranks, and the rings that it
 * reads. A sender reserves pages before their first use, so that they lie on its NUMA node and no
 * access can fault for want of memory. */
#ifndef TERN_BTL_SM_SEGMENT_H
#define TERN_BTL_SM_SEGMENT_H

#include "btl/btl.h"
#include "btl/sm/netns.h"
#include "btl/sm/socket.h"

/* Adjacent lines are fetched in pairs, so fields with different writers stay two apart. */
enum { SM_APART = 2 * CACHE_LINE, SM_SMALL_PAGE = 4 << 10 };

struct sm_address {
    uint64_t secret, pid_namespace;
    int32_t pid; /* 0 in the mailbox of a rank that does not use this transport */
    uint32_t allows_single_copy;
    uint32_t domain; /* see opal/sys/domain.h */
    struct local_socket_name socket, heap_socket, summons_socket;
    struct sm_netns netns;
};

struct sm_mailbox {
    /* The owner's. The segment's creator writes every one before it shares the segment, so no other
     * rank has to look one up. */
    struct sm_address address;
    _Alignas(SM_APART) char area_head[BTL_AREA_HEAD];
    /* The doorbell. A sender sets its bit in `rung`, then that word's bit (modulo 64) in
     * `summary`, then reads `asleep`. The owner sets `asleep`, then reads `summary`, and clears
     * the bits that it answers. All are sequentially consistent, so one sees the other. */
    _Alignas(SM_APART) _Atomic uint64_t summary;
    atomic_bool asleep;         /* cleared by whoever wakes the owner */
    atomic_bool closed;         /* set by the owner when it reads no more */
    atomic_bool holds_lock;     /* set by the owner: see liveness.c */
    atomic_bool has_grants;     /* set before ringing, and cleared by the owner: see heaps.c */
    _Atomic uint32_t summonses; /* changed by peers, who then send a datagram: see btl.h */
    /* A bit for each process. As many words again follow, where each sets its bit once it has given
     * up on the owner. */
    _Atomic uint64_t rung[];
};

/* A channel's home ring lies just before it, and the ring's first lap is a short one at its end. So
 * one page serves a pair that exchanges only a few short messages, as most on a wide host do. */
enum { SM_FIRST_LAP = SM_SMALL_PAGE / 2, SM_HOME_RING = 2 * SM_SMALL_PAGE + SM_FIRST_LAP };
enum sm_reserved { SM_NOTHING, SM_FIRST_PAGE, SM_WHOLE };

struct sm_channel {
    /* Written by the receiver: it polls this ring, so the sender need not ring. The sender reads
     * it with no fence after each commit; see poll.c for why that is enough. */
    _Alignas(SM_APART) atomic_bool watched;
    /* Written once by the receiver, when the sender's heap has reached it: see heaps.c. */
    atomic_bool has_heap, refuses_heap;
    _Alignas(SM_APART) _Atomic uint64_t consumed; /* see ring.h */
    /* Set by a sender that is about to sleep on a full ring, and cleared by the receiver as it
     * wakes it. Both do a read-modify-write of `consumed` in between, so one sees the other. */
    atomic_bool wants_room;
    _Alignas(SM_APART) _Atomic uint64_t words[]; /* struct btl_words */
};

/* One process's view. Processes are numbered by local rank. */
struct sm_segment {
    struct sm_geometry geometry;
    uint32_t local_rank;
    int descriptor;
    char *base; /* of one range of addresses, which has the mailboxes, the board and these four */
    char *outgoing, *incoming, *pool, *areas;
    size_t mapped_bytes;

    size_t page, word_count, mailbox_bytes;
    size_t home_bytes, channel_bytes; /* a channel's home ring, and the whole channel */
    size_t group_size, group_bytes;   /* see segment.c */
    size_t board_at, channels_at, pools_at, areas_at, bytes;
};

/* Sets all sizes and offsets from `geometry`, and rounds that to what can be had. */
void sm_segment_lay_out(struct sm_segment *segment);

/* Both need `geometry` and `local_rank`. Attaching takes over `descriptor`. */
enum tern_status sm_segment_create(struct sm_segment *segment);
enum tern_status sm_segment_attach(struct sm_segment *segment, int descriptor);
void sm_segment_close(struct sm_segment *segment);

/* Reserves pages of the channel to that process. False, with errno set, without memory. */
bool sm_segment_reserve_channel(const struct sm_segment *segment, uint32_t receiver,
                                enum sm_reserved part);

/* Reserves and returns the board of struct btl_ops; or null. */
void *sm_segment_board(const struct sm_segment *segment);

/* Reserves whole pages of this process's pool, and gives them back. Null without memory. */
void *sm_segment_reserve_ring(const struct sm_segment *segment, size_t offset, size_t bytes);
void sm_segment_release_ring(const struct sm_segment *segment, size_t offset, size_t bytes);

/* Maps a ring in another process's pool, for munmap to end; or returns null. */
void *sm_segment_map_ring(const struct sm_segment *segment, uint32_t owner, uint64_t offset,
                          size_t bytes);

/* Reserves a part of a process's area. False without memory. */
bool sm_segment_reserve_area(const struct sm_segment *segment, uint32_t owner, size_t offset,
                             size_t bytes);

static inline char *sm_area_of(const struct sm_segment *segment, uint32_t owner)
{
    return segment->areas + (size_t)owner * segment->geometry.area_bytes;
}

static inline struct sm_mailbox *sm_mailbox_of(const struct sm_segment *segment, uint32_t owner)
{
    return (void *)(segment->base + owner * segment->mailbox_bytes);
}

static inline struct sm_channel *sm_channel_to(const struct sm_segment *segment, uint32_t receiver)
{
    return (void *)(segment->outgoing + receiver * segment->group_bytes +
                    segment->local_rank % segment->group_size * segment->channel_bytes +
                    SM_HOME_RING);
}

static inline struct sm_channel *sm_channel_from(const struct sm_segment *segment, uint32_t sender)
{
    return (void *)(segment->incoming + sender / segment->group_size * segment->group_bytes +
                    sender % segment->group_size * segment->channel_bytes + SM_HOME_RING);
}

#endif
