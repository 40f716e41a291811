/* The memory that the processes of one host share: a nameless file with a mailbox for each
 * process, a channel for each ordered pair, and the board. The file is sparse; a channel's pages
 * are reserved by its sender before first use, so that no access can fault for want of memory. */
#ifndef TERN_BTL_SM_SEGMENT_H
#define TERN_BTL_SM_SEGMENT_H

#include "btl/btl.h"
#include "btl/sm/socket.h"

/* Adjacent lines are fetched in pairs, so fields with different writers stay two apart. */
enum { SM_APART = 2 * CACHE_LINE };

struct sm_address {
    uint64_t secret, pid_namespace;
    int32_t pid; /* 0 in the mailbox of a rank that does not use this transport */
    uint32_t allows_single_copy;
    struct sm_socket_name socket;
};

struct sm_mailbox {
    /* The owner's. The segment's creator writes every one before it shares the segment, so no other
     * rank has to look one up. */
    struct sm_address address;
    /* The doorbell. A sender sets its bit in `rung`, then that word's bit (modulo 64) in
     * `summary`, then reads `asleep`. The owner sets `asleep`, then reads `summary`, and clears
     * the bits that it answers. All are sequentially consistent, so one sees the other. */
    _Alignas(SM_APART) _Atomic uint64_t summary;
    atomic_bool asleep;     /* cleared by whoever wakes the owner */
    atomic_bool closed;     /* set by the owner when it reads no more */
    atomic_bool holds_lock; /* set by the owner: see liveness.c */
    /* A bit for each process. As many words again follow, where each sets its bit once it has given
     * up on the owner. */
    _Atomic uint64_t rung[];
};

struct sm_channel {
    /* Written by the receiver: it polls this ring, so the sender need not ring. The sender reads
     * it with no fence after each commit; see poll.c for why that is enough. */
    _Alignas(SM_APART) atomic_bool watched;
    _Alignas(SM_APART) _Atomic uint64_t consumed; /* see ring.h */
    /* Set by a sender that is about to sleep on a full ring, and cleared by the receiver as it
     * wakes it. Both do a read-modify-write of `consumed` in between, so one sees the other. */
    atomic_bool wants_room;
    _Alignas(SM_APART) _Atomic uint64_t words[]; /* struct btl_words; then the ring */
};

/* One process's view. Processes are numbered by local rank. */
struct sm_segment {
    int descriptor;
    char *base;
    size_t bytes;
    uint32_t processes, ring_bytes;
    size_t word_count, mailbox_bytes, channels_at, ring_at, channel_bytes, board_at;
};

/* The ring size at which a process that sends to every other stays within its share of memory. */
uint32_t sm_ring_bytes(uint32_t processes, size_t wanted);

/* Both take the geometry from `processes` and `ring_bytes`. Attaching takes over `descriptor`. */
enum tern_status sm_segment_create(struct sm_segment *segment);
enum tern_status sm_segment_attach(struct sm_segment *segment, int descriptor);
void sm_segment_close(struct sm_segment *segment);

/* False, with errno set, if the system has no memory for the channel. */
bool sm_segment_reserve(const struct sm_segment *segment, const struct sm_channel *channel);

/* Reserves and returns the board of struct btl_ops; or null. */
void *sm_segment_board(const struct sm_segment *segment);

/* Maps a reserved channel's pages in one call, which spares its first lap a fault on each. */
void sm_segment_touch(const struct sm_segment *segment, struct sm_channel *channel);

static inline struct sm_mailbox *sm_mailbox_of(const struct sm_segment *segment, uint32_t owner)
{
    return (void *)(segment->base + owner * segment->mailbox_bytes);
}

static inline struct sm_channel *sm_channel_of(const struct sm_segment *segment, uint32_t sender,
                                               uint32_t receiver)
{
    size_t pair = (size_t)receiver * segment->processes + sender;
    return (void *)(segment->base + segment->channels_at + pair * segment->channel_bytes);
}

#endif
