/* Once cancel slots are reused, a cancel may have to summon the receiver's progress thread. Most
 * programs never get that far, and are faster without a second thread, since the C library then
 * takes no locks. So when half of the slots are used, the sender tells the receiver to start its
 * thread. It reuses none until the receiver has answered.
 *
 * `pause_at` names the step. It is half the number of slots until the next send has written the
 * notice, then all of them until the answer has come, and 0 afterwards. */
#include "bml/background.h"
#include "pml/base/packet.h"
#include "pml/cancel/state.h"

static uint64_t count_slots(const struct bml_peer *peer)
{
    return peer->endpoint->outgoing.count - BTL_WORDS_FIXED;
}

void reuse_on_connected(struct bml_peer *peer)
{
    if (peer->endpoint->outgoing.count && peer->endpoint->btl->ops->summon)
        cancel_peer_of(peer)->pause_at = count_slots(peer) / 2;
}

static void resume(struct bml_peer *peer, uint64_t pause_at)
{
    cancel_peer_of(peer)->pause_at = pause_at;
    bml_resume_bypass(peer);
}

bool cancel_admits(const struct pml_request *send)
{
    struct bml_peer *peer = send->peer;
    if (!peer->bml->background.is_enabled) { /* there is no thread to wait for */
        resume(peer, 0);
        return true;
    }
    if (cancel_peer_of(peer)->pause_at == count_slots(peer))
        return send->stage != PML_QUEUED || !(send->mode & PML_CANCELLABLE);
    struct wire_head *packet = peer->endpoint->reserve(peer->endpoint, sizeof *packet, BTL_ORDERED);
    if (!packet)
        return false;
    *packet = (struct wire_head){.kind = WIRE_REUSE_NOTICE};
    peer->endpoint->commit(peer->endpoint, sizeof *packet);
    resume(peer, count_slots(peer));
    return true;
}

enum btl_verdict reuse_on_notice(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)packet, (void)bytes;
    bml_expect_summonses(peer->bml);
    pml_send_head(peer, WIRE_REUSE_ALLOWED);
    return BTL_TAKEN;
}

enum btl_verdict reuse_on_allowed(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)packet, (void)bytes;
    resume(peer, 0);
    return BTL_TAKEN;
}
