/* Asynchronous copies for the short messages of a GPU, through slots of pinned memory.
 *
 * A send's copy starts at once, even behind other sends, and the send keeps its place in the queue
 * until the copy has ended. A receive is matched as any other, but is done only once its copies
 * are. So a window of messages overlaps, and their order is that of host messages. Without a slot
 * the copy is synchronous. */
#ifndef TERN_PML_BASE_BOUNCE_H
#define TERN_PML_BASE_BOUNCE_H

#include "pml/base/packet.h"

extern const struct bml_client bounce_client;
extern const struct pml_protocol_ops bounce_protocol;

/* ---- Sends from a GPU, to a connected peer ---- */

/* For a PML_QUEUED send with no protocol yet. Until bounce_end_send, it has `bounce_protocol`,
 * unless there is no memory for that. A failed copy gives it TERN_DEVICE. */
void bounce_start_send(struct pml_request *send);

/* The next three also take a send that does not have `bounce_protocol`. */

/* At the send's turn. True while it has to wait for its copy. */
bool bounce_holds_up(struct pml_request *send);

/* Writes all of the send's data. False, with the error's message set, if that fails. */
bool bounce_pack(const struct pml_request *send, void *to);

/* Waits for its copy, and frees its slot. */
void bounce_end_send(struct pml_request *send);

/* ---- Matched receives on a GPU, which are active ---- */

/* As pml_unpack. `from` is not needed afterwards. */
void bounce_unpack(struct pml_request *receive, size_t offset, const void *from, size_t bytes);

/* No more data will come. Completes the receive when its copies have ended; true if that is now. */
bool bounce_complete(struct pml_request *receive);

#endif
