/* Messages with an end on a GPU that cannot go straight from buffer to buffer.
 *
 * The receiver asks for them chunk by chunk. Each chunk is a rendezvous of its own, between a
 * staging buffer or a part of the program's buffer at either end, and so has every protocol, rail
 * and fall-back. Several are under way at once: while one is packed, another travels and a third
 * is unpacked. */
#ifndef TERN_PML_STAGING_STAGING_H
#define TERN_PML_STAGING_STAGING_H

#include "pml/transfer.h"

/* ---- The sender ---- */

/* The announcement's flags for a buffer on a GPU, which this makes ready to be read. */
uint8_t staging_announce(struct pml_request *send);

/* The ask's range has been checked. */
enum btl_verdict staging_on_ask(struct pml_request *send, const struct wire_range *asked);

/* Fails a send whose buffer could not be read, and tells the receiver why. With an id, the range
 * then counts as moved. */
COLD void staging_fail_send(struct pml_request *send, uint64_t receive_id, struct span range);

/* ---- The receiver ---- */

static inline bool staging_concerns(const struct pml_transfer *transfer)
{
    return UNLIKELY(transfer->offers & WIRE_ON_DEVICE || transfer->on_device);
}

/* Plans the path of such a message. True if it may go by get or put. */
bool staging_plan(struct pml_transfer *transfer);

/* For one that has been given an `inbound`. The first takes on what is unasked. */
void staging_receive(struct pml_transfer *transfer);
void staging_forget(struct pml_transfer *transfer);

/* For a chunk's announcement, and for FAULT. */
enum btl_verdict staging_on_chunk(struct pml_transfer *moving,
                                  const struct wire_long_envelope *packet);
enum btl_verdict staging_on_fault(struct pml_peer *peer, const struct wire_range *packet,
                                  size_t bytes);

/* ---- Both ---- */

/* Gives a request the error that was just worded. */
COLD void staging_fail(struct pml_request *request);

/* For as long as `device_work` is not 0, this needs polling. True if anything moved. */
bool staging_progress(struct pml *engine);

void staging_open(struct pml *engine);
void staging_close(struct pml *engine);

#endif
