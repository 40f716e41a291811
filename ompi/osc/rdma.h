/* Long puts and gets between hosts, by the transport's own. The target's processor then has no part
 * in them, once it has given this process a remote key to its part of the window. */
#ifndef TERN_OMPI_OSC_RDMA_H
#define TERN_OMPI_OSC_RDMA_H

#include "ompi/osc/access.h"
#include "ompi/osc/channel.h"

/* The target is connected. False, having started nothing, if the access is to go another way. It
 * releases the lock while it waits for a key. */
bool osc_try_rdma(struct osc_access *access);

/* Whether the channel's transfers up to that number have ended, or have become requests. */
bool osc_transfers_have_ended(const struct osc_channel *channel, uint64_t number);

/* For a record about keys. False if it makes no sense. */
bool osc_on_key_record(struct osc_target *sender, const struct osc_record *record);

/* Ends the keys that the rank was given, and forgets those that it gave. */
void osc_forget_keys(struct osc_target *target);

/* Ends the keys that a peer which has failed was given. */
void osc_revoke_keys(struct osc_channel *channel);

#endif
