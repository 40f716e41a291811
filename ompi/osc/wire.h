/* The packets of one-sided communication. A packet is a head and any number of records, each padded
 * to 8 bytes. A record stands alone: a long operation is a run of them, each with its place in the
 * stream, so a target keeps no state for an operation. Packets arrive in the order written. */
#ifndef TERN_OMPI_OSC_WIRE_H
#define TERN_OMPI_OSC_WIRE_H

#include "pml/base/wire.h"

enum osc_packet_flag {
    OSC_WANTS_ACK = 1, /* `number` is that of the item which this packet ends */
    OSC_ACKS = 2,      /* the items up to `number` are done, and their answers have been sent */
    OSC_OFFERED = 4,   /* these three: see offer.c */
    OSC_RECALLED = 8,
    OSC_RETURNED = 16,
};

struct osc_packet {
    enum wire_kind kind;
    uint8_t flags;
    uint16_t unused;
    uint32_t number; /* modulo 2^32 */
};

enum __attribute__((packed)) osc_record_kind {
    OSC_PUT,
    OSC_GET,    /* with an extent, of all its bytes */
    OSC_UPDATE, /* `op` and `type` are those of a struct osc_update */
    OSC_ANSWER, /* the next bytes for the oldest get or fetching update */
    OSC_FAULT, /* an operation has failed: the error's class is in `offset`, and its text follows */
    OSC_LAYOUT, /* a part of a description, for the extent's slot */

    OSC_LOCK, /* `op` is an enum osc_lock_mode */
    OSC_GRANT,
    OSC_UNLOCK,
    OSC_POST,
    OSC_COMPLETE,

    OSC_KEY_WANTED, /* `op` is a use: see keys.c. A struct btl_segment follows, of offsets */
    OSC_KEY,        /* the same, and then the remote key. The part's address is in `offset` */
    OSC_KEY_ENDED,  /* no get or put is under way with the key for use `op`, and none will come */
    OSC_RECORD_KINDS
};

enum osc_record_flag {
    OSC_EXTENDED = 1,  /* a struct osc_extent comes before the payload */
    OSC_CONTINUES = 2, /* it is not the first of its operation */
    OSC_FETCHES = 4,
    OSC_VOID = 8, /* an answer, grant or key that cannot be given */
};

struct osc_record {
    enum osc_record_kind kind;
    uint8_t flags, op, type;
    uint32_t context; /* names the window at the recipient */
    uint64_t offset;  /* of the target buffer in the target's part, modulo 2^64 */
    uint32_t length;  /* of the range of the stream. A void answer has 0 for all that is left */
    uint32_t payload; /* the bytes that follow */
};

/* The whole target buffer, and the record's position in its stream. */
struct osc_extent {
    uint64_t position, bytes;
    uint64_t size, span; /* these four are its layout's; all 0 if it is contiguous */
    int64_t offset, extent;
    uint64_t slot;      /* where the layout's node is kept, from 1; or 0: see layouts.h */
    uint64_t unused[4]; /* so that a fragment starts on a cache line of a ring */
};

enum {
    OSC_FRAGMENT_AT =
        sizeof(struct osc_packet) + sizeof(struct osc_record) + sizeof(struct osc_extent),
    OSC_SHORT = 2048,        /* a target answers a get of at most this length at once */
    OSC_LONGEST = 256 << 10, /* of the range of one record */
};

_Static_assert(OSC_FRAGMENT_AT % CACHE_LINE == WIRE_DATA_AT, "see `unused`");
_Static_assert(sizeof(struct osc_packet) + sizeof(struct osc_record) == 32,
               "so that a word's put is one cache line");
_Static_assert(32 + sizeof(struct btl_segment) + BTL_KEY_MAX <= BTL_PACKET_MIN,
               "any transport carries a key");

static inline size_t osc_record_bytes(const struct osc_record *record)
{
    return sizeof *record + (record->flags & OSC_EXTENDED ? sizeof(struct osc_extent) : 0) +
           size_round_up(record->payload, sizeof(uint64_t));
}

static inline const struct osc_extent *osc_extent_of(const struct osc_record *record)
{
    return record->flags & OSC_EXTENDED ? (const struct osc_extent *)(record + 1) : NULL;
}

static inline void *osc_payload_of(const struct osc_record *record)
{
    return address_add(record + 1, record->flags & OSC_EXTENDED ? sizeof(struct osc_extent) : 0);
}

#endif
