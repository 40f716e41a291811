/* The layout of a process's area of shared memory, and what the files of pml/slots/ share.
 *
 * An area is 64 units. The first few hold the slots, and after them each slot's acknowledgements,
 * one byte for each reader. The rest are buffers for the data that does not fit a slot. */
#ifndef TERN_PML_SLOTS_STATE_H
#define TERN_PML_SLOTS_STATE_H

#include "pml/base/engine.h"
#include "pml/slots/slots.h"

enum { SLOT_COUNT = 128, SLOT_INLINE_BYTES = 40, AREA_UNITS = 64 };

enum __attribute__((packed)) slot_kind { SLOT_INLINE, SLOT_BUFFERED, SLOT_LENT };

/* Only the area's owner writes a slot. It stores the stamp last, with release, and writes the slot
 * again only after it has acquired each reader's ACK_DONE. */
struct slot {
    _Alignas(CACHE_LINE) _Atomic uint64_t stamp;
    uint64_t bytes;
    enum slot_kind kind;
    /* The writer has lost a reader, and gone on. It is set before a lent buffer can change. */
    atomic_bool is_withdrawn;
    union {
        _Alignas(8) char payload[SLOT_INLINE_BYTES];
        struct {
            uint64_t offset;         /* in the area; or, if it is lent, in the writer's heap */
            uint64_t ring;           /* byte i is at i modulo this */
            _Atomic uint64_t filled; /* released after each piece */
        };
    };
};
_Static_assert(sizeof(struct slot) == CACHE_LINE, "a short post crosses between cores as one line");

/* A reader stores ACK_DONE, with release, when it has finished with the slot. Until then, in a post
 * that is longer than its ring, it stores how many pieces it has read, modulo ACK_PIECES. */
typedef _Atomic uint8_t slot_ack;
enum { ACK_PIECES = 128, ACK_DONE = 255, LONGEST_PIECE = 32 << 10 };

static inline size_t slot_piece_bytes(size_t ring)
{
    return size_min(LONGEST_PIECE, size_max(ring / 4, 1));
}

/* The part of an area that is there from the start. */
enum { SLEEPER_WORDS = 16 };
struct area_head {
    /* By the owner, with release: the context and the tag of the latest operation of the sequence
     * that it is known to have begun. */
    _Atomic uint64_t reached;
    /* Who sleeps until the owner posts or acknowledges, by local rank modulo their number. Sleepers
     * set bits and the owner clears them: see watch.c. */
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t sleepers[SLEEPER_WORDS];
};
_Static_assert(sizeof(struct area_head) <= BTL_AREA_HEAD, "the transport has room for it");

/* What a writer remembers of one of its slots. */
struct slot_use {
    struct link link; /* among those taken, oldest first */
    bool is_taken;
    bool is_pending;     /* its post is, so it is not to be reclaimed */
    bool is_stuck;       /* a reader may never come, so nobody waits for it */
    uint64_t generation; /* counts its posts */
    uint32_t context;
    int32_t tag;
    struct pml_readers readers;
    uint64_t units; /* a bit for each */
};

struct slots {
    bool has_looked;
    struct btl *btl;        /* null if the host shares no memory */
    struct area_head *head; /* this process's */
    uint32_t local_rank, sleeper_words;
    size_t unit, ack_bytes, table_units; /* `unit` is 0 if the areas are too small */
    char **areas;                        /* by local rank; each is null until first used */

    struct link watches;
    size_t watch_count;

    struct slot_use *uses; /* null until the first post */
    struct link taken;
    size_t taken_count;
    uint64_t free_units, reserved_units;
};

static inline struct slots *slots_of(const struct pml *engine)
{
    return engine->bml.client_state[CLIENT_SLOTS];
}

static inline uint64_t slot_stamp(struct pml_post_name name)
{
    return name.serial + name.context * UINT64_C(0xd6e8feb86659fd93);
}

static inline size_t slot_index(struct pml_post_name name)
{
    return (name.position + (name.context * UINT32_C(0x9e3779b9) >> 16)) % SLOT_COUNT;
}

static inline struct slot *slot_at(char *area, size_t index)
{
    return (struct slot *)(void *)area + index;
}

static inline slot_ack *slot_acks(const struct slots *slots, char *area, size_t index)
{
    return (slot_ack *)(area + SLOT_COUNT * sizeof(struct slot) + index * slots->ack_bytes);
}

/* ---- area.c ---- */

COLD void slots_look(struct pml *engine);

static inline struct slots *slots_opened(struct pml *engine)
{
    if (UNLIKELY(!slots_of(engine)->has_looked))
        slots_look(engine);
    return slots_of(engine);
}

COLD char *slots_open_area(struct pml *engine, uint32_t local_rank);

/* Null without memory. */
static inline char *slots_area(struct pml *engine, uint32_t local_rank)
{
    char **areas = slots_of(engine)->areas;
    return LIKELY(areas && areas[local_rank]) ? areas[local_rank]
                                              : slots_open_area(engine, local_rank);
}

/* ---- room.c: the writer's slots and buffers ---- */

/* False without memory. */
bool room_open(struct pml *engine);

/* The first reader from `reader` on that has not finished with the slot; or their number. */
int room_first_unread(const struct slots *slots, const struct slot_use *use, int reader);

/* Takes the slot and a buffer of `bytes`, whose offset in the area it gives. False if not both can
 * be had. */
bool room_take(struct slots *slots, struct slot_use *use, size_t bytes, size_t *offset);

/* Gives back an old slot or two. This is for after a post, when the writer has time. */
void room_tidy(struct slots *slots);

/* ---- watch.c ---- */

struct watch_ops {
    bool (*is_ready)(struct pml *engine, struct pml_watch *watch);
    void (*advance)(struct pml *engine, struct pml_watch *watch); /* only if it is ready */
    /* It is not ready, and never will be. The sentinel's result and peer say why. */
    void (*fail)(struct pml *engine, struct pml_watch *watch);
};

/* The caller has set `local_rank`, `group`, `bits`, `bytes` and `is_writers`. */
void watch_start(struct pml *engine, struct pml_watch *watch, const struct watch_ops *ops);
void watch_stop(struct pml *engine, struct pml_watch *watch);

bool watch_progress(struct bml *bml);
void watch_post_sentinels(struct bml *bml);
uint64_t watch_before_sleep(struct pml *engine);
COLD void watch_wake_sleepers(struct pml *engine);

/* After each store that another process may be waiting for. */
static inline void slots_announce(struct pml *engine)
{
    const struct slots *slots = slots_of(engine);
    atomic_signal_fence(memory_order_seq_cst);
    for (uint32_t word = 0; word < slots->sleeper_words; word++)
        if (UNLIKELY(atomic_load_explicit(&slots->head->sleepers[word], memory_order_relaxed)))
            watch_wake_sleepers(engine);
}

/* ---- skipped.c ---- */

void slots_show_progress(struct pml *engine, struct pml_envelope bits);

/* Fails the receives whose source has skipped their operation. True if there were any. */
bool slots_review_receives(struct pml *engine);

#endif
