/* Offers: requests to a created or dynamic window on this host, which either end can carry out.
 *
 * A target that is inside MPI serves a packet sooner than the kernel makes a single copy, and
 * shares a long put's work with the origin. So the origin first offers the request as packets. If
 * the target does not take them within microseconds, the origin recalls them, and uses single copy.
 */
#ifndef TERN_OMPI_OSC_OFFER_H
#define TERN_OMPI_OSC_OFFER_H

#include "ompi/osc/access.h"
#include "ompi/osc/channel.h"

enum { OSC_LONGEST_PATIENCE = 150 * MICROSECOND }; /* by then an offer is taken or recalled */

/* ---- The origin ---- */

/* Whether single copy can reach the target's part, as far as is known. */
bool osc_can_single_copy(const struct osc_target *target);

/* Whether the origin could carry out the access by plain single copies, if it has to recall it. */
static inline bool osc_may_offer(const struct osc_access *access)
{
    enum { LONGEST_GET = 16 << 20 }; /* it would be copied without a pause */
    size_t bytes = access->there.bytes;
    bool is_plain = access->kind == OSC_GET ? !access->result.layout && bytes <= LONGEST_GET
                                            : !access->origin.layout && !access->result.bytes;
    return !access->there.layout && (bytes <= OSC_SHORT || is_plain) &&
           osc_can_single_copy(access->target);
}

/* For the first request, which `may_offer`. It becomes the offer, or goes by single copy, or as any
 * other request. */
void osc_choose_offer(struct osc_channel *channel, struct osc_item *item);

/* False while the target has yet to take any of a stream that has filled much of its ring. */
bool osc_offer_may_go_on(struct osc_channel *channel);

/* For an offer that has not been seen to move for that many nanoseconds. True if it has moved after
 * all, or is now recalled. */
bool osc_review_offer(struct osc_channel *channel, uint64_t idle_for);

/* Does a part of the item, and is true if that was the last. If single copy fails, the rest of the
 * item is an ordinary request. */
bool osc_copy_for_target(struct osc_channel *channel, struct osc_item *item);

/* It has been acknowledged. */
void osc_end_offer(struct osc_channel *channel);

/* The target has dropped the packets that were recalled. False if none were. */
bool osc_on_returned(struct osc_channel *channel);

/* ---- The target ---- */

/* False if the packet has been recalled. Otherwise the caller serves it, and then calls the second
 * with the sum of its records' lengths. */
bool osc_take_offer(const struct osc_channel *channel);
void osc_finish_taking(const struct osc_channel *channel, size_t amount);

#endif
