/* Driving the provider: completions, what the engine hears of them, sleep, and the last flush. */
#include "btl/ofi/ofi.h"

#include "btl/descriptors.h"

#include <poll.h>

enum {
    COMPLETIONS_PER_POLL = 16,
    TICKS_PER_SWEEP = 10,
    NAP = MILLISECOND,   /* where nothing would end a sleep */
    LINGER = SECOND / 2, /* for last packets to peers that need only an answer to their BYE */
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
    for (struct link *link = ofi->stalled.next, *next; link != &ofi->stalled; link = next) {
        next = link->next;
        moved |= ofi_flush(ofi, CONTAINER_OF(link, struct ofi_peer, in_stalled));
    }
    uint64_t ticks = atomic_load_explicit(&ofi->ticks, memory_order_relaxed);
    if (UNLIKELY(ticks != ofi->reviewed)) {
        if (ticks / TICKS_PER_SWEEP != ofi->reviewed / TICKS_PER_SWEEP)
            descriptors_sweep();
        ofi->reviewed = ticks;
        moved |= catch_up(ofi);
        ofi_review_peers(ofi);
    }
    return moved;
}

/* ---- The engine's side ---- */

static COLD void report_loss(struct ofi *ofi, struct ofi_peer *peer)
{
    ofi_drop_held(ofi, peer);
    if (ofi->closing)
        return;
    ofi_report_accesses(ofi);
    ofi_fail_accesses(peer);
    ofi->btl.host->lost(ofi->btl.host, peer->process, *peer->reason ? peer->reason : NULL);
}

static bool serve_ready_peers(struct ofi *ofi)
{
    bool moved = false;
    for (struct link *link = ofi->ready.next, *next; link != &ofi->ready; link = next) {
        struct ofi_peer *peer = CONTAINER_OF(link, struct ofi_peer, in_ready);
        moved |= ofi_deliver_held(ofi, peer);
        if (peer->state == OFI_GONE) {
            report_loss(ofi, peer);
            moved = true;
        }
        next = link->next;
        if (peer->taken == peer->arrived)
            ofi_delist(link);
    }
    return moved;
}

bool ofi_poll(struct btl *btl)
{
    struct ofi *ofi = ofi_enter(btl);
    atomic_store_explicit(&ofi->polled, true, memory_order_relaxed);
    bool moved = ofi_progress(ofi, true);
    if (UNLIKELY(ofi->has_silent_peers))
        ofi_judge_silent_peers(ofi);
    if (!list_is_empty(&ofi->finished)) {
        ofi_report_accesses(ofi);
        moved = true;
    }
    moved |= serve_ready_peers(ofi);
    ofi_leave(ofi);
    return moved;
}

/* ---- Sleep ---- */

struct btl_sleep ofi_plan_sleep(struct ofi *ofi)
{
    const struct ofi_fabric *fabric = &ofi->fabric;
    struct fid *completions = &fabric->completions->fid;
    bool retries = ofi->access_refused || !list_is_empty(&ofi->stalled);
    ofi->access_refused = false;
    if (fabric->descriptor < 0 || fi_trywait(fabric->fabric, &completions, 1) != 0)
        return (struct btl_sleep){-1, NAP};
    return (struct btl_sleep){fabric->descriptor, retries ? NAP : OFI_TICK};
}

struct btl_sleep ofi_arm(struct btl *btl)
{
    struct ofi *ofi = ofi_enter(btl);
    struct btl_sleep sleep = ofi_plan_sleep(ofi);
    ofi_leave(ofi);
    return sleep;
}

/* ---- Closing ---- */

/* True if some peer may still need packets of ours. */
static bool say_goodbyes(struct ofi *ofi)
{
    bool needed = false;
    for (struct link *link = ofi->all.next; link != &ofi->all; link = link->next) {
        struct ofi_peer *peer = CONTAINER_OF(link, struct ofi_peer, in_all);
        if (peer->state != OFI_ALIVE || peer->address == FI_ADDR_NOTAVAIL)
            continue;
        if (!peer->said_bye && (peer->sent || peer->taken))
            ofi_say_bye(ofi, peer);
        needed |= peer->acknowledged != peer->sent;
    }
    return needed;
}

/* The provider's queues end with this process, so a stopped peer is waited for. */
static bool is_out_of_time(const struct ofi *ofi, uint64_t began, uint64_t now)
{
    struct btl_host *host = ofi->btl.host;
    bool may_be_stopped = false;
    if (now - began < host->timeout / 4)
        return false;
    for (struct link *link = ofi->all.next; link != &ofi->all; link = link->next) {
        const struct ofi_peer *peer = CONTAINER_OF(link, struct ofi_peer, in_all);
        if (peer->state == OFI_ALIVE && peer->acknowledged != peer->sent)
            may_be_stopped |= !host->rules_out_stop(host, peer->process, began);
    }
    return now - began >= host->timeout && !may_be_stopped;
}

void ofi_take_leave(struct ofi *ofi)
{
    ofi->closing = true;
    uint64_t began = clock_nanoseconds(), last_needed = began;
    for (uint64_t now = began; !is_out_of_time(ofi, began, now); now = clock_nanoseconds()) {
        bool moved = ofi_progress(ofi, true);
        moved |= serve_ready_peers(ofi);
        if (say_goodbyes(ofi))
            last_needed = now;
        else if (!ofi->outstanding || now - last_needed > LINGER)
            return;
        if (!moved)
            poll(&(struct pollfd){ofi_plan_sleep(ofi).descriptor, POLLIN, 0}, 1, NAP / MILLISECOND);
    }
}
