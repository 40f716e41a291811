/* The rendezvous protocols, for messages that do not go eagerly. The sender sends only an RTS. When
 * that is matched, the receiver chooses how the data moves, since it alone knows both layouts, and
 * it ends the rendezvous with a FIN. send.c and receive.c are the two ends' state machines. */
#ifndef TERN_PML_RNDV_RNDV_H
#define TERN_PML_RNDV_RNDV_H

#include "pml/base/engine.h"

extern const struct bml_client rndv_client;

/* The work of a send whose turn in the queue has come. Once this has been called for a send, no
 * other protocol may take it. */
enum bml_outcome rndv_send(struct pml_request *request);

/* For a send that may go eagerly: whether a rendezvous would be faster. */
bool rndv_beats_eager(const struct pml_request *request);

/* For a send that may go eagerly: sends a buffered RTS instead if the receiver can map the data. */
enum rndv_buffering {
    RNDV_BUFFERED,
    RNDV_FULL, /* try again after a poll */
    RNDV_UNSUITED,
};
enum rndv_buffering rndv_send_buffered(struct pml_request *request);

/* The same as rndv_send, for a send of mode PML_FAILURE. */
COLD enum bml_outcome rndv_send_failure(struct pml_request *request);

#endif
