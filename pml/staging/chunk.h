/* What the two ends of a chunk have in common. */
#ifndef TERN_PML_STAGING_CHUNK_H
#define TERN_PML_STAGING_CHUNK_H

#include "datatype/device.h"
#include "pml/staging/staging.h"

enum chunk_stage {
    CHUNK_WAITING,   /* for a buffer at the sender, and for the announcement at the receiver */
    CHUNK_ON_DEVICE, /* being packed or unpacked */
    CHUNK_MOVING,
};

struct chunk {
    struct link link;
    enum chunk_stage stage;
    struct pml_peer *peer;
    uint64_t id; /* the receiver's */
    struct span range;
    enum accelerator_place place;
    struct accelerator_context *context;
    char *buffer; /* null: a part of the program's buffer serves */
    struct accelerator_event *event;
    struct dt_view view;
    struct pml_request request;
    union {
        uint64_t send_id;
        struct pml_transfer *transfer;
    };
};

/* Null without memory. */
struct chunk *chunk_new(struct pml_peer *peer, struct link *list, struct span range,
                        enum accelerator_place place);
void chunk_free(struct chunk *chunk);

/* As accelerator_take_buffer. But buffers may all be held for peers that are outside MPI, so once
 * none has come back for a while, a chunk that `is_alone` is told to go without. */
enum tern_status staging_take_buffer(struct pml *engine, struct accelerator_context *context,
                                     enum accelerator_place place,
                                     enum accelerator_stream direction, bool is_alone,
                                     char **buffer);

/* Sets what the chunk's own request reads or writes. */
void chunk_aim(struct chunk *chunk, const struct dt_buffer *whole);

/* Each is true if anything moved. */
bool inbound_progress(struct pml *engine);
bool outbound_progress(struct pml *engine);

#endif
