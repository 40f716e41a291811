/* The packets that two engines exchange. Requests are named by checked ids, never by pointers.
 *
 *   eager       EAGER; or EAGER_LONG, MORE..., answered by DONE if synchronous
 *   rendezvous  ANNOUNCE, then the receiver gets, or ASKs for FRAGMENTs or for puts and PUT_DONE;
 *               then DONE
 *   staged      ANNOUNCE; for each chunk an ASK, and a rendezvous of its own; then DONE
 *
 * Packets arrive in the order written, but for FRAGMENT and PUT_DONE, which may come in any. No
 * envelope comes between an EAGER_LONG and its last MORE, or the CANCEL that cuts it short. */
#ifndef TERN_PML_WIRE_H
#define TERN_PML_WIRE_H

#include "btl/btl.h"
#include "pml/index.h"

enum __attribute__((packed)) wire_kind {
    WIRE_EAGER,         /* wire_envelope, the payload */
    WIRE_EAGER_LONG,    /* wire_long_envelope, padding, the start of the payload */
    WIRE_MORE,          /* wire_data with only its head set, the payload's next bytes */
    WIRE_ANNOUNCE,      /* wire_long_envelope, perhaps a map of the whole buffer */
    WIRE_ASK,           /* wire_ask; with a map of the range if it is to be put */
    WIRE_FRAGMENT,      /* wire_data, the bytes */
    WIRE_PUT_DONE,      /* wire_range */
    WIRE_DONE,          /* wire_notice: the send was matched and its buffer is free */
    WIRE_CANCEL,        /* wire_notice: with an id it is a question, without it is news */
    WIRE_CANCEL_ANSWER, /* wire_notice */
    WIRE_THROTTLE,      /* wire_head: announce every message, or no longer */
    WIRE_CREDIT,        /* wire_head: CREDIT_BATCH messages on credit have been received */
    WIRE_SUSPECT,       /* wire_suspect: see suspects.h */
    WIRE_FAREWELL,      /* wire_head: a request for one, or with WIRE_YES, see farewell.h */
    WIRE_FAILURE,       /* wire_long_envelope of no bytes, with a code for its `send_id` */
    WIRE_FAULT,         /* wire_range, a text: why that range, or with no id a message, fails */
};

enum wire_flag {
    WIRE_TICKET = 1,        /* an envelope: it has the sender's next ticket; see ticket.h */
    WIRE_CAN_PUT = 2,       /* ANNOUNCE */
    WIRE_CONTIGUOUS = 4,    /* ANNOUNCE */
    WIRE_SHARED = 8,        /* ASK: move only the chunks that you can claim; see claim.h */
    WIRE_YES = 16,          /* CANCEL_ANSWER and THROTTLE */
    WIRE_PADDED = 32,       /* EAGER_LONG: the payload starts at WIRE_DATA_AT */
    WIRE_ADVISES_COPY = 64, /* ANNOUNCE; see chooser.h */
    WIRE_ADVISES_DIRECT = 128,

    /* For staging.h, in bits that ANNOUNCE and ASK have free. */
    WIRE_DEVICE_PATH = 8, /* ANNOUNCE: the sender has a device endpoint for the receiver */
    WIRE_CHUNK = 16,      /* both; the announcement's label is the ask's id */
    WIRE_ON_DEVICE = 32,  /* ANNOUNCE: the buffer is. ASK: the chunk should be */
};

struct wire_head {
    enum wire_kind kind;
    uint8_t flags;
    uint16_t key_bytes; /* of the map that follows */
};

struct wire_envelope {
    struct wire_head head;
    uint32_t context;
    int32_t source, tag;
};

struct wire_long_envelope {
    struct wire_envelope envelope;
    uint64_t bytes;
    uint64_t send_id; /* 0 if the sender wants no DONE; in an ANNOUNCE, as it has failed */
};

/* As an eager message's `send_id`: its match frees a credit. See unexpected.h. */
static const uint64_t WIRE_ON_CREDIT = UINT64_MAX;

struct wire_range {
    struct wire_head head;
    uint32_t rail; /* ASK: the place of the rail to use; see rails.h */
    uint64_t receive_id, offset, bytes;
};

/* After a ring's stamp, this much header puts bulk data at the start of a cache line. */
enum { WIRE_DATA_AT = 56 };

struct wire_data {
    struct wire_range range;
    char padding[WIRE_DATA_AT - sizeof(struct wire_range)];
};

struct wire_ask {
    struct wire_range range;
    uint64_t send_id;
    uint64_t chunk_bytes; /* these three if WIRE_SHARED */
    uint32_t counter, generation;
};

struct wire_notice {
    struct wire_head head;
    uint32_t unused;
    uint64_t send_id, ticket;
};

struct wire_suspect {
    struct wire_head head;
    uint32_t process;
};

static inline struct match_label wire_label(const struct wire_envelope *envelope)
{
    return (struct match_label){envelope->context, envelope->source, envelope->tag};
}

static inline struct wire_envelope wire_envelope_of(struct wire_head head, struct match_label label)
{
    return (struct wire_envelope){head, label.context, label.source, (int32_t)label.tag};
}

static inline struct match_label wire_label_of_chunk(uint64_t id)
{
    return (struct match_label){(uint32_t)(id >> 32), (int32_t)id, 0};
}

static inline uint64_t wire_chunk_of(const struct wire_envelope *envelope)
{
    return (uint64_t)envelope->context << 32 | (uint32_t)envelope->source;
}

_Static_assert(sizeof(struct wire_envelope) == 16, "a small payload shares its cache line");
_Static_assert(sizeof(struct wire_long_envelope) == 32, "and so does a synchronous one");
_Static_assert(sizeof(struct wire_range) == 32 && sizeof(struct wire_data) == WIRE_DATA_AT, "");
_Static_assert(sizeof(struct wire_ask) == 56 && sizeof(struct wire_notice) == 24, "");
_Static_assert(sizeof(struct wire_ask) + BTL_KEY_MAX + sizeof(struct btl_segment) <= BTL_PACKET_MIN,
               "every transport can carry a map of one segment");

#endif
