/* The packets that two PMLs exchange. Requests are named by checked ids, never by pointers.
 *
 *   eager       EAGER; or EAGER_FIRST, EAGER_MORE..., answered by ACK if synchronous
 *   rendezvous  RTS; then the receiver gets, or sends CTS for FRAGMENTs or for puts and PUT_DONE;
 *               then FIN
 *   buffered    BUFFERED_RTS; then as a rendezvous, or nothing if the sender has moved the data
 *   staged      RTS; for each chunk a CTS_CHUNK, answered by a rendezvous that CHUNK_RTS begins;
 *               then FIN. On one host also CTS_CHUNK_READ, CHUNK_READY and CHUNK_READ; or
 *               CTS_CHUNK_WRITE and CHUNK_WRITTEN
 *
 * Packets arrive in the order written, but for FRAGMENT and PUT_DONE, which may come in any. */
#ifndef TERN_PML_BASE_WIRE_H
#define TERN_PML_BASE_WIRE_H

#include "bml/client.h"
#include "pml/base/envelope.h"

enum __attribute__((packed)) wire_kind {
    WIRE_EAGER = BML_FIRST_CLIENT_KIND, /* wire_match, perhaps padding, the payload */
    WIRE_EAGER_FIRST,                   /* wire_long_match, padding, the start of the payload */
    WIRE_EAGER_MORE,                    /* wire_data with only its kind set, the next bytes */
    WIRE_EAGER_STOP,                    /* wire_head: no more of a cancelled message will come */
    WIRE_ACK,                           /* wire_notice: an eager message was matched */
    WIRE_THROTTLE,                      /* wire_head: send by rendezvous from now on */
    WIRE_RESUME,                        /* wire_head: that is no longer needed */
    WIRE_CREDIT,                        /* wire_head: a batch of credits returns */

    WIRE_RTS,          /* wire_long_match, perhaps the whole buffer: see bml/rdma.h */
    WIRE_BUFFERED_RTS, /* wire_buffered: see rndv/buffered.c */
    WIRE_CHUNK_RTS,    /* an RTS with the id from the CTS_CHUNK in place of an envelope */
    WIRE_FAILURE,      /* wire_long_match of no bytes, with an error code for its `send_id` */
    WIRE_CTS,          /* wire_cts: copy this range, or put it if a remote buffer follows */
    WIRE_CTS_SHARED,   /* the same, but only the chunks that you can claim: see rndv/claim.h */
    WIRE_CTS_CHUNK,    /* wire_cts: stage this range */
    WIRE_FRAGMENT,     /* wire_data, the bytes */
    WIRE_PREFIX,       /* the same with no id, for the last RTS: see rndv/prefix.h */
    WIRE_PUT_DONE,     /* wire_range */
    WIRE_FAULT, /* wire_range, a text: why that range, or with no id the next message, fails */
    WIRE_FIN,   /* wire_notice: the receiver is done with the send's buffer */

    WIRE_CTS_CHUNK_READ,  /* a CTS_CHUNK whose sender's GPU can read pinned memory of yours */
    WIRE_CTS_CHUNK_WRITE, /* wire_chunk_cts: your GPU may write the chunk there */
    WIRE_CHUNK_READY,     /* wire_chunk_ready: answered by one of the next two */
    WIRE_CHUNK_READ,      /* wire_chunk with the sender's id */
    WIRE_CHUNK_REFUSED,   /* the same: send a CHUNK_RTS instead */
    WIRE_CHUNK_WRITTEN,   /* wire_chunk with the receiver's id */

    WIRE_CANCELLED,       /* wire_notice: the sender has won the cancel slot */
    WIRE_CANCEL_REQUEST,  /* wire_notice: answered by one of the next two */
    WIRE_CANCEL_GRANTED,  /* wire_notice */
    WIRE_CANCEL_TOO_LATE, /* wire_notice */
    WIRE_REUSE_NOTICE,    /* wire_head: see cancel/reuse.c */
    WIRE_REUSE_ALLOWED,   /* wire_head */

    WIRE_FAREWELL_REQUEST, /* wire_head: see collectives.h */
    WIRE_FAREWELL,         /* wire_head */

    WIRE_WAKE, /* wire_head: see slots/watch.c */

    WIRE_OWNERS, /* for the client of the engine's owner: see pml_open_with_client */
};

enum wire_flag {
    WIRE_CANCELLABLE = 1,  /* the message has the sender's next cancel id */
    WIRE_PADDED = 2,       /* the payload starts at WIRE_DATA_AT */
    WIRE_CONTIGUOUS = 4,   /* the buffer is contiguous */
    WIRE_ON_DEVICE = 8,    /* the buffer is on a GPU */
    WIRE_DEVICE_PATH = 16, /* the sender has a device endpoint for the receiver */
    WIRE_CAN_PUT = 32,     /* the sender can answer a CTS by puts */
    WIRE_ADVICE = 192,     /* these two bits hold an enum wire_advice */
};

enum wire_advice {
    WIRE_ADVISES_COPY = 64, /* these two: see `advise_method` in btl.h, and rndv/registration.h */
    WIRE_ADVISES_RDMA = 128,
    WIRE_ADVISES_PUT = 192, /* the data is mapped and PML_FRESH */
};

struct wire_head {
    enum wire_kind kind;
    uint8_t flags;
    uint16_t key_bytes; /* of the remote key that follows the header */
};

struct wire_match {
    struct wire_head head;
    uint32_t context;
    int32_t source, tag;
};

struct wire_long_match {
    struct wire_match match;
    uint64_t bytes;
    uint64_t send_id; /* 0 if the sender wants no answer; in an RTS, because the send has failed */
};

struct wire_buffered {
    struct wire_long_match rts;
    uint64_t offset; /* of the data, in the file of the sender's heap */
};

/* As an eager message's `send_id`: its match returns a credit. See eager/flow.c. */
static const uint64_t WIRE_ON_CREDIT = UINT64_MAX;

struct wire_range {
    struct wire_head head;
    uint32_t rail; /* in a CTS: the index of the rail to use */
    uint64_t receive_id, offset, bytes;
};

/* After a ring's stamp, this much header puts bulk data at the start of a cache line. */
enum { WIRE_DATA_AT = 56 };

struct wire_data {
    struct wire_range range;
    char padding[WIRE_DATA_AT - sizeof(struct wire_range)];
};

struct wire_cts {
    struct wire_range range;
    uint64_t send_id;
    uint64_t chunk_bytes; /* these three in a CTS_SHARED */
    uint32_t generation;
    uint16_t counter;
    uint16_t takes_prefix; /* see rndv/prefix.h */
};

/* Whole pages of a heap's file: see rndv/staging_pinned.h. */
struct wire_block {
    uint64_t offset, bytes, stamp;
};

struct wire_pinnable {
    struct wire_block block;
    uint64_t at; /* where the chunk begins in it */
};

struct wire_chunk_cts {
    struct wire_cts cts;
    struct wire_pinnable target;
};

struct wire_chunk {
    struct wire_head head;
    uint32_t unused;
    uint64_t id;
};

struct wire_chunk_ready {
    struct wire_chunk chunk; /* with the receiver's id */
    uint64_t senders_id;
    struct wire_pinnable source;
};

struct wire_notice {
    struct wire_head head;
    uint32_t protocol; /* in a FIN: the enum pml_protocol that moved the data */
    uint64_t send_id;
    union {
        uint64_t cancel_id;
        uint64_t nanoseconds; /* in a FIN: see rndv/registration.h; or 0 */
    };
};

static inline struct pml_envelope wire_envelope_of(const struct wire_match *match)
{
    return (struct pml_envelope){match->context, match->source, match->tag};
}

static inline struct wire_match wire_match_of(struct wire_head head, struct pml_envelope envelope)
{
    return (struct wire_match){head, envelope.context, envelope.source, (int32_t)envelope.tag};
}

_Static_assert(sizeof(struct wire_match) == 16, "a small payload shares its cache line");
_Static_assert(sizeof(struct wire_long_match) == 32, "and so does a synchronous one");
_Static_assert(sizeof(struct wire_range) == 32 && sizeof(struct wire_data) == WIRE_DATA_AT, "");
_Static_assert(sizeof(struct wire_cts) == 56 && sizeof(struct wire_notice) == 24, "");
_Static_assert(sizeof(struct wire_cts) + BTL_KEY_MAX + sizeof(struct btl_segment) <= BTL_PACKET_MIN,
               "every transport can carry a remote iovec of one segment");

#endif
