/* The staged protocol, for a message with an end on a GPU that cannot go straight from buffer to
 * buffer.
 *
 * The receiver requests it chunk by chunk. Each chunk is a rendezvous of its own, between a staging
 * buffer or a part of the program's buffer at either end, and so has every other protocol, rail and
 * fall-back. Several are under way at once: while one is packed, another travels and a third is
 * unpacked. */
#ifndef TERN_PML_RNDV_STAGING_H
#define TERN_PML_RNDV_STAGING_H

#include "datatype/device.h"
#include "pml/rndv/state.h"

/* At the sender they come in this order, and at the receiver the last two are swapped. */
enum chunk_stage {
    CHUNK_WAITING,   /* for a buffer at the sender, and for the CHUNK_RTS at the receiver */
    CHUNK_ON_DEVICE, /* being packed or unpacked */
    CHUNK_MOVING,
};

struct chunk {
    struct link link;
    enum chunk_stage stage;
    uint64_t id; /* the receiver's */
    struct span range;
    enum accelerator_place place;
    struct accelerator_context *context;
    char *buffer; /* null: a part of the program's buffer serves */
    struct accelerator_event *event;
    struct dt_view view;
    struct pml_request request; /* of its own rendezvous */
    union {                     /* of the whole message */
        struct rndv_send *send;
        struct rndv_receive *receive;
    };
};

/* ---- staging.c ---- */

/* Null without memory. */
struct chunk *chunk_new(struct bml_peer *peer, struct link *list, struct span range,
                        enum accelerator_place place);
void chunk_free(struct chunk *chunk);

/* Sets what the chunk's own request reads or writes. */
void chunk_set_data(struct chunk *chunk, const struct dt_buffer *whole);

/* As accelerator_take_buffer. But all the buffers may be held for peers that are outside MPI. So
 * once none has come back for a while, a chunk that `is_alone` is told to go without. */
enum tern_status staging_take_buffer(struct rndv *rndv, struct accelerator_context *context,
                                     enum accelerator_place place,
                                     enum accelerator_stream direction, bool is_alone,
                                     char **buffer);

static inline bool staging_has_work(const struct rndv *rndv)
{
    return !list_is_empty(&rndv->outbound) || !list_is_empty(&rndv->inbound) ||
           !list_is_empty(&rndv->requesting);
}

/* True if anything moved. */
bool staging_progress(struct rndv *rndv);
void staging_close(struct rndv *rndv);

/* ---- staging_send.c ---- */

/* Makes a buffer on a GPU ready to be read, and returns the flags for its RTS. */
uint8_t staging_prepare_send(struct pml_request *request);
enum btl_verdict staging_on_cts(struct bml_peer *peer, const void *packet, size_t bytes);
bool staging_progress_sends(struct rndv *rndv);

/* ---- staging_receive.c ---- */

/* Chooses the path, and sets `receive->staged` if it can. True if gets and puts may be tried. */
bool staging_plan(struct rndv_receive *receive);

/* The request of the chunk that a CHUNK_RTS answers; null if no such chunk waits. */
struct pml_request *staging_take_chunk(struct bml_peer *peer, const struct wire_long_match *rts);

/* Keeps a FAULT packet's text, as the message of the error that follows. */
COLD void staging_record_fault(struct bml_peer *peer, const struct wire_range *packet,
                               size_t bytes);
bool staging_progress_receives(struct rndv *rndv);

#endif
