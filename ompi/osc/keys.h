/* Remote keys to a target's memory, for the transport's gets and puts.
 *
 * A target registers memory for each origin and use when that origin first asks, so a window that
 * only short operations reach pins nothing. The key lasts as long as the window. A dynamic window's
 * key reaches one region, and lasts only while the origin has a transfer that uses it: until then,
 * a correct program cannot have detached that region. */
#ifndef TERN_OMPI_OSC_KEYS_H
#define TERN_OMPI_OSC_KEYS_H

#include "bml/rdma.h"
#include "ompi/osc/channel.h"

struct osc_key {
    uint64_t base;            /* the address of the target's part */
    struct btl_segment range; /* that the key reaches, as an offset in the part */
    size_t bytes;
    unsigned char key[BTL_KEY_MAX];
};

/* ---- The origin ---- */

/* A key that reaches the target buffer, in a GPU's memory or in the host's; or null. It releases
 * the lock while it waits for one. The key is valid until it is returned. */
const struct osc_key *osc_obtain_key(struct osc_target *target, enum bml_direction direction,
                                     bool is_on_device, const struct dt_buffer *there);

/* After a failure, the target's keys are not used again. True for the last key to be returned after
 * one: the target then ends them before it does any later request, so that no put can land late. */
bool osc_return_key(struct osc_target *target, const struct osc_key *key, bool has_failed);
bool osc_keys_have_failed(const struct osc_target *target);

/* ---- Both ends ---- */

/* For a record about keys. False if it makes no sense. */
bool osc_on_key_record(struct osc_target *sender, const struct osc_record *record);

/* Ends the keys that the rank was given, and forgets those that it gave. */
void osc_forget_keys(struct osc_target *target);

/* Ends the keys that a peer which has failed was given. */
void osc_revoke_keys(struct osc_channel *channel);

#endif
