/* A message that is short enough to go eagerly, from a buffer that the receiver can map. It moves
 * by one copy, yet its sender waits neither for the receive nor for the receiver. */
#ifndef TERN_PML_RNDV_BUFFERED_H
#define TERN_PML_RNDV_BUFFERED_H

#include "pml/rndv/send.h"

enum btl_verdict buffered_on_rts(struct bml_peer *peer, const void *packet, size_t bytes);

/* Stops waiting for receivers that are slow to open an RTS. True if that ended any send. */
bool buffered_progress(struct rndv *rndv);

/* The same at once, for one peer, and beyond the bound on memory. */
bool buffered_move_data(struct rndv_peer *state);

/* For a buffered send that is ending. */
void buffered_forget(struct rndv_send *send);

/* Frees the copy that buffered_move_data made, if the peer has read it or has failed. True if there
 * is none now. */
bool buffered_free_moved(struct rndv_peer *state);
void buffered_free_all_moved(struct bml *bml);

#endif
