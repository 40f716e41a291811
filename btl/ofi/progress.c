/* Driving the provider: completions, what the engine hears of them, sleep, and the goodbye. */
#include "btl/ofi/ofi.h"

#include "btl/base/descriptors.h"

enum {
    COMPLETIONS_PER_POLL = 16,
    TICKS_PER_SWEEP = 10,
    SHORT_SLEEP = MILLISECOND, /* where no descriptor would end a sleep */
    LINGER = SECOND / 2,       /* at close, for the answers to peers' BYEs to leave */
};

static void complete(struct ofi *ofi, struct ofi_operation *operation, size_t bytes, int error,
                     bool may_deliver)
{
    if (operation->role == OFI_GET || operation->role == OFI_PUT) {
        ofi_access_ended(ofi, CONTAINER_OF(operation, struct ofi_access, operation), error);
        return;
    }
    struct ofi_buffer *buffer = CONTAINER_OF(operation, struct ofi_buffer, operation);
    if (operation->role == OFI_SEND) {
        ofi_send_ended(ofi, buffer, error);
        return;
    }
    ofi->receives--;
    buffer->bytes = error ? 0 : bytes;
    ofi_accept(ofi, buffer, may_deliver);
}

/* A failed inject has no context. It leaves a gap, which both ends notice. */
static COLD bool read_error(struct ofi *ofi)
{
    struct fi_cq_err_entry entry = {0};
    if (fi_cq_readerr(ofi->fabric.completions, &entry, 0) != 1)
        return false;
    if (entry.op_context)
        complete(ofi, entry.op_context, 0, entry.err ? entry.err : FI_EOTHER, false);
    return true;
}

static bool read_completions(struct ofi *ofi, bool may_deliver)
{
    struct fi_cq_msg_entry entries[COMPLETIONS_PER_POLL];
    ssize_t count = fi_cq_read(ofi->fabric.completions, entries, LENGTH_OF(entries));
    for (ssize_t i = 0; i < count; i++)
        if (entries[i].op_context)
            complete(ofi, entries[i].op_context, entries[i].len, 0, may_deliver);
    return count > 0 || (count == -FI_EAVAIL && read_error(ofi));
}

/* A PING or its answer may lie behind a window of packets from every peer, which a program that
 * polls only now and then would not get through in time. */
static COLD bool catch_up(struct ofi *ofi)
{
    size_t reads = 0, most = (size_t)ofi->btl.host->exchange->size * OFI_WINDOW;
    do
        ofi_post_receives(ofi);
    while (read_completions(ofi, false) && ++reads < most);
    return reads > 0;
}

bool ofi_progress(struct ofi *ofi, bool may_deliver)
{
    /* Receives are replaced one call late, when the answer to a message has already left. */
    ofi_post_receives(ofi);
    bool moved = read_completions(ofi, may_deliver);
    LIST_EACH (struct ofi_peer, peer, &ofi->backlogged, in_backlogged)
        moved |= ofi_flush(ofi, peer);
    uint64_t ticks = atomic_load_explicit(&ofi->ticks, memory_order_relaxed);
    if (UNLIKELY(ticks != ofi->checked_tick)) {
        if (ticks / TICKS_PER_SWEEP != ofi->checked_tick / TICKS_PER_SWEEP)
            descriptors_sweep();
        ofi->checked_tick = ticks;
        moved |= catch_up(ofi);
        ofi_check_liveness(ofi);
    }
    return moved;
}

/* ---- The engine's side ---- */

static COLD void report_loss(struct ofi *ofi, struct ofi_peer *peer)
{
    ofi_drop_held(ofi, peer);
    if (ofi->peers.closing)
        return;
    ofi_report_accesses(ofi);
    ofi_fail_accesses(peer);
    btl_peer_report_loss(&peer->base);
}

static bool serve_busy_peers(struct ofi *ofi)
{
    bool moved = false;
    LIST_EACH (struct ofi_peer, peer, &ofi->peers.busy, base.in_busy) {
        moved |= ofi_deliver_held(ofi, peer);
        if (peer->state == OFI_GONE) {
            report_loss(ofi, peer);
            moved = true;
        }
        if (!sequence_due(&peer->in))
            list_leave(&peer->base.in_busy);
    }
    return moved;
}

bool ofi_poll(struct btl *btl)
{
    struct ofi *ofi = ofi_enter(btl);
    atomic_store_explicit(&ofi->polled, true, memory_order_relaxed);
    bool moved = ofi_progress(ofi, true);
    if (UNLIKELY(ofi->has_silent_peers) && !ofi->peers.closing)
        ofi_fail_silent_peers(ofi);
    if (!list_is_empty(&ofi->finished) && !ofi->peers.closing) {
        ofi_report_accesses(ofi);
        moved = true;
    }
    moved |= serve_busy_peers(ofi);
    ofi_leave(ofi);
    return moved;
}

/* ---- Sleep ---- */

struct btl_sleep ofi_plan_sleep(struct ofi *ofi)
{
    const struct ofi_fabric *fabric = &ofi->fabric;
    struct fid *completions = &fabric->completions->fid;
    bool retries = ofi->access_refused || !list_is_empty(&ofi->backlogged);
    ofi->access_refused = false;
    if (fabric->descriptor < 0 || fi_trywait(fabric->fabric, &completions, 1) != 0)
        return (struct btl_sleep){-1, SHORT_SLEEP};
    return (struct btl_sleep){fabric->descriptor, retries ? SHORT_SLEEP : OFI_TICK};
}

struct btl_sleep ofi_arm(struct btl *btl)
{
    struct ofi *ofi = ofi_enter(btl);
    struct btl_sleep sleep = ofi_plan_sleep(ofi);
    ofi_leave(ofi);
    return sleep;
}

/* ---- Closing ---- */

static bool say_goodbye(struct btl_peer *base, bool check_liveness)
{
    (void)check_liveness; /* the ticks see to that */
    struct ofi_peer *peer = (struct ofi_peer *)base;
    if (peer->state != OFI_ALIVE || peer->address == FI_ADDR_NOTAVAIL)
        return true;
    if (!peer->said_bye && (peer->out.next || peer->in.next))
        ofi_say_bye(ofi_of(peer->endpoint.btl), peer);
    return peer->out.acknowledged == peer->out.next;
}

void ofi_say_goodbye(struct ofi *ofi)
{
    ofi->peers.closing = true;
    ofi_poll(&ofi->btl); /* a peer whose BYE has come needs none */
    if (!btl_peers_close(&ofi->peers, &ofi->btl, say_goodbye))
        return;
    uint64_t end = clock_nanoseconds() + size_min(LINGER, ofi->btl.host->timeout);
    while (ofi->outstanding && clock_nanoseconds() < end)
        btl_poll_or_sleep(&ofi->btl);
}
