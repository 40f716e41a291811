/* A sender need not be idle while its RTS is answered. If the receiver's last CTS says that its
 * receive was already posted, and wanted fragments, the sender guesses the same of the next
 * message, and sends its first fragments at once: a *prefix*. A receiver that has no use for them
 * drops them. Its CTS says whether it has, so that the sender knows where to go on. */
#ifndef TERN_PML_RNDV_PREFIX_H
#define TERN_PML_RNDV_PREFIX_H

#include "pml/rndv/send.h"

/* Right after the RTS. */
void prefix_send(struct rndv_send *send);

/* For each CTS. Returns how many bytes from the start must not be moved again: the receive could be
 * over before they came. */
size_t prefix_on_cts(const struct rndv_send *send, const struct wire_cts *cts);

#endif
