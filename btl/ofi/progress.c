/* Driving the provider: completions, what the engine hears of them, sleep, and the goodbye. */
#include "btl/ofi/ofi.h"

#include "btl/base/descriptors.h"

enum {
    COMPLETIONS_PER_POLL = 16,
    SWEEP_PERIOD = SECOND / 2,
    LINGER = SECOND / 2, /* at close, for the answers to peers' BYEs to leave */
};

static void complete(struct ofi *ofi, struct ofi_operation *operation, size_t bytes, int error)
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
    ofi_accept(ofi, buffer);
}

/* A failed inject has no context. It leaves a gap, which both ends notice. */
static COLD bool read_error(struct ofi *ofi)
{
    struct ofi_error_entry padded = {0};
    struct fi_cq_err_entry *entry = &padded.known;
    if (fi_cq_readerr(ofi->fabric.completions, entry, 0) != 1)
        return false;
    if (entry->op_context)
        complete(ofi, entry->op_context, 0, entry->err ? entry->err : FI_EOTHER);
    return true;
}

static bool read_completions(struct ofi *ofi)
{
    struct fi_cq_msg_entry entries[COMPLETIONS_PER_POLL];
    ssize_t count = fi_cq_read(ofi->fabric.completions, entries, LENGTH_OF(entries));
    for (ssize_t i = 0; i < count; i++)
        if (entries[i].op_context)
            complete(ofi, entries[i].op_context, entries[i].len, 0);
    return count > 0 || (count == -FI_EAVAIL && read_error(ofi));
}

/* A PING or its answer may lie behind a window of packets from every peer, which a program that
 * polls only now and then would not get through in time. */
static COLD bool catch_up(struct ofi *ofi)
{
    size_t reads = 0, most = (size_t)ofi->btl.host->exchange->size * OFI_WINDOW;
    do
        ofi_post_receives(ofi);
    while (read_completions(ofi) && ++reads < most);
    return reads > 0;
}

/* ---- Ticks ---- */

static void sweep(struct ofi *ofi, uint64_t now)
{
    ofi->swept_at = now;
    descriptors_sweep();
}

/* They name no peer. If one has cost a packet, the liveness check finds that out. */
static void note_stray_errors(const struct ofi *ofi)
{
    struct fid_eq *errors = ofi->fabric.errors;
    struct fi_eq_err_entry entry = {0};
    for (; errors && fi_eq_readerr(errors, &entry, 0) > 0; entry = (struct fi_eq_err_entry){0})
        ofi->btl.host->note(ofi->btl.host, "ofi's provider reports: %s",
                            ofi_error_text(ofi, entry.err));
}

/* True if anything moved. */
static COLD bool on_tick(struct ofi *ofi)
{
    uint64_t now = clock_coarse_nanoseconds();
    ofi->checked_tick = ofi->ticks;
    if (now - ofi->swept_at >= SWEEP_PERIOD)
        sweep(ofi, now);
    bool moved = catch_up(ofi);
    note_stray_errors(ofi);
    ofi_check_liveness(ofi);
    return moved;
}

/* ---- Polling ---- */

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
            /* The engine gives its buffers back as soon as it hears. */
            ofi_renew_device_keys(ofi);
            if (ofi->has_condemned_keys)
                continue;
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
    struct ofi *ofi = ofi_of(btl);
    /* Receives are replaced one call late, when the answer to a message has already left. */
    ofi_post_receives(ofi);
    bool moved = read_completions(ofi);
    LIST_EACH (struct ofi_peer, peer, &ofi->backlogged, in_backlogged)
        moved |= ofi_flush(ofi, peer);
    if (UNLIKELY(ofi_now(ofi) != ofi->checked_tick))
        moved |= on_tick(ofi);
    if (!list_is_empty(&ofi->unconfirmed))
        ofi_confirm_puts(ofi);
    if (!list_is_empty(&ofi->finished) && !ofi->peers.closing) {
        ofi_report_accesses(ofi);
        moved = true;
    }
    moved |= serve_busy_peers(ofi);
    if (moved)
        ofi->idle_naps = 0;
    if (UNLIKELY(!list_is_empty(&ofi->backlogged)))
        btl_leave_output(btl->host);
    return moved;
}

/* ---- Sleep ---- */

/* Any poll may have made the provider open a socket, so a sleep without limit follows a sweep. */
static uint64_t sweep_before_sleep(struct ofi *ofi)
{
    uint64_t now = clock_coarse_nanoseconds();
    if (ofi->fabric.medium != OFI_SOCKETS)
        return UINT64_MAX;
    if (now - ofi->swept_at < SWEEP_PERIOD / 2)
        return ofi->swept_at + SWEEP_PERIOD / 2 + OFI_TICK - now;
    sweep(ofi, now);
    return UINT64_MAX;
}

struct btl_sleep ofi_arm(struct btl *btl)
{
    struct ofi *ofi = ofi_of(btl);
    const struct ofi_fabric *fabric = &ofi->fabric;
    struct fid *completions = &fabric->completions->fid;
    bool retries = ofi->access_refused || !list_is_empty(&ofi->unconfirmed) ||
                   !list_is_empty(&ofi->backlogged) || !list_is_empty(&ofi->peers.busy) ||
                   !ofi->receives;
    ofi->access_refused = false;
    if (fabric->descriptor < 0 || fi_trywait(fabric->fabric, &completions, 1) != 0)
        return (struct btl_sleep){-1, btl_next_nap(btl->host, &ofi->idle_naps)};
    if (retries)
        return (struct btl_sleep){fabric->descriptor, btl_next_nap(btl->host, &ofi->idle_naps)};
    bool needs_ticks = ofi->has_suspects || ofi->outstanding;
    return (struct btl_sleep){fabric->descriptor, needs_ticks ? OFI_TICK : sweep_before_sleep(ofi)};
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
