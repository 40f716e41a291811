/* Flow control, for a sender that has been throttled (see match/match.h).
 *
 * A tiny message takes less memory at the receiver than its RTS would, so it still goes eagerly.
 * Each uses one of the sender's credits, which returns when the message is received. With no credit
 * left, the message is sent synchronously, and then earns one. Otherwise a few messages that stay
 * unreceived, holding all the credits, would make each later one cost a round trip. None is earned
 * while the receiver already holds many messages on credit. */
#include "bml/progress.h"
#include "pml/eager/state.h"
#include "pml/match/match.h"

enum { CREDITS = 256, CREDIT_BATCH = 64, MOST_HELD_ON_CREDIT = 4 * CREDITS };

/* A sender that never waits would never see a THROTTLE, so it polls once per this many bytes. */
enum { BYTES_BETWEEN_POLLS = 64 << 10 };

static NOINLINE void poll_for_throttle(struct bml_peer *peer)
{
    eager_peer_of(peer)->until_poll = BYTES_BETWEEN_POLLS;
    bml_poll(peer->bml);
}

void eager_count_sent(struct bml_peer *peer, size_t bytes)
{
    if (UNLIKELY((eager_peer_of(peer)->until_poll -= (ptrdiff_t)match_cost(bytes)) < 0))
        poll_for_throttle(peer);
}

enum btl_verdict eager_on_flow_control(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)bytes;
    struct eager_peer *eager = eager_peer_of(peer);
    enum wire_kind kind = ((const struct wire_head *)packet)->kind;
    if (kind == WIRE_CREDIT) {
        eager->credits = (uint32_t)size_min(eager->credits + CREDIT_BATCH, CREDITS);
    } else {
        eager->is_throttled = kind == WIRE_THROTTLE;
        eager->credits = CREDITS;
        eager_update_bypass(peer);
    }
    return BTL_TAKEN;
}

NOINLINE void eager_acknowledge(struct bml_peer *peer, uint64_t send_id)
{
    struct eager_peer *eager = eager_peer_of(peer);
    if (send_id != WIRE_ON_CREDIT)
        pml_send_notice(peer, (struct wire_notice){.head.kind = WIRE_ACK, .send_id = send_id});
    if ((send_id == WIRE_ON_CREDIT ||
         (match_throttles(peer) && eager->held_on_credit < MOST_HELD_ON_CREDIT)) &&
        ++eager->credits_owed == CREDIT_BATCH) {
        eager->credits_owed = 0;
        pml_send_head(peer, WIRE_CREDIT);
    }
}
