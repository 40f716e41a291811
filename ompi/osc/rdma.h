/* Long puts and gets between hosts, and those between GPUs, by a transport's own. The target's
 * processor has no part in them, once it has given this process a remote key: see keys.h. */
#ifndef TERN_OMPI_OSC_RDMA_H
#define TERN_OMPI_OSC_RDMA_H

#include "ompi/osc/access.h"
#include "ompi/osc/channel.h"

/* The target is connected. False, having started nothing, if the access is to go another way. It
 * releases the lock while it waits for a key. */
bool osc_try_rdma(struct osc_access *access);

/* Whether the channel's transfers up to that number have ended, or have become requests. */
bool osc_transfers_have_ended(const struct osc_channel *channel, uint64_t number);

#endif
