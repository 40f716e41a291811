/* The failure of a peer, and the liveness check that finds it.
 *
 * A transport reports a peer as lost, or a client gives up on it. The peer is then BML_FAILING
 * until it can no longer touch this process's buffers; only then do the clients hear that it has
 * failed, and complete their requests.
 *
 * Nothing waits for ever for a peer that is gone. Once a second, each peer that some operation
 * waits for is watched: its transport looks for its death, or the loss of the link. */
#ifndef TERN_BML_FAILURE_H
#define TERN_BML_FAILURE_H

#include "bml/bml.h"

/* For a packet that breaks the protocol: gives up on the peer, and returns BTL_TAKEN. */
COLD enum btl_verdict bml_reject(struct bml_peer *peer, const char *fault);

/* Gives up on the peer, because this process has no memory for `what`. */
COLD void bml_fail_for_memory(struct bml_peer *peer, const char *what);

/* The same for a process that may not have a peer, or a route, yet. */
COLD void bml_fail_process_for_memory(struct bml *bml, uint32_t process, const char *what);

/* Gives up on a peer that has closed a gate: see rdma.h. */
COLD void bml_fail_at_gate(struct bml_peer *peer);

/* Records the error that operations with the peer fail with, and counts a loss. The peer's state
 * does not change, but nothing bypasses its queue any more. */
COLD PRINTF_LIKE(3, 4) void bml_set_error(struct bml_peer *peer, enum tern_status status,
                                          const char *format, ...);

/* The transports' `lost`. */
void bml_on_lost(struct btl_host *host, uint32_t process, const char *reason);

/* Has the peer's transport look for its loss, once in each liveness check. It may be null. */
void bml_watch(struct bml_peer *peer);

/* Has waiting operations look whether they need this peer, which has got a lasting error. */
void bml_count_loss(struct bml_peer *peer);

#endif
