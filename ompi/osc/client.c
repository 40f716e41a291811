/* One-sided communication as a client of the BML: its packets, its progress, and failure. */
#include "ompi/osc/osc.h"

#include "bml/failure.h"
#include "bml/process.h"
#include "bml/rdma.h"
#include "ompi/osc/flush.h"
#include "ompi/osc/free.h"
#include "ompi/osc/keys.h"
#include "ompi/osc/layouts.h"
#include "ompi/osc/lock.h"
#include "ompi/osc/message.h"
#include "ompi/osc/offer.h"
#include "ompi/osc/serve.h"
#include "ompi/osc/wait.h"
#include "opal/sys/process.h"

#include <stdio.h>
#include <stdlib.h>

enum { LINGER = 50 * MILLISECOND, DROWSY_SLEEP = 20 * MICROSECOND };

/* ---- Packets ---- */

static void on_fault(struct osc_window *window, const struct osc_record *record)
{
    int error = record->offset && record->offset <= MPI_ERR_PROC_ABORTED ? (int)record->offset
                                                                         : MPI_ERR_OTHER;
    osc_note_fault(window, error_fail(error, "an earlier operation failed at its target: %.*s",
                                      (int)record->payload, (const char *)osc_payload_of(record)));
}

static bool on_notice(struct osc_channel *channel, struct osc_window *window, int rank,
                      const struct osc_record *record)
{
    struct osc_target *sender;
    if (osc_target_of(window, rank, &sender)) {
        bml_fail_for_memory(channel->peer, "its place in a window");
        return true;
    }
    sender->channel = channel;
    if (record->kind >= OSC_KEY_WANTED)
        return osc_on_key_record(sender, record);
    if (record->kind != OSC_POST && record->kind != OSC_COMPLETE)
        return osc_on_lock_record(sender, record);
    ++*(record->kind == OSC_POST ? &sender->posts : &sender->completions);
    return true;
}

/* Returns what is wrong with the record, or null. */
static const char *on_record(struct osc_channel *channel, const struct osc_record *record)
{
    if (record->kind == OSC_ANSWER)
        return osc_on_answer(channel, record) ? NULL
                                              : "an answer that no one-sided operation waits for";
    if (record->kind == OSC_LAYOUT)
        return osc_on_layout(channel, record) ? NULL : "a malformed datatype";
    struct osc_entry *entry = osc_table_find(&osc.windows, record->context);
    if (!entry &&
        (record->kind == OSC_POST || record->kind == OSC_KEY_ENDED)) /* nothing waits for these */
        return NULL;
    struct osc_window *window = entry ? CONTAINER_OF(entry, struct osc_window, entry) : NULL;
    int rank = window ? group_rank(window->comm->peers, channel->peer->process) : MPI_UNDEFINED;
    if (rank == MPI_UNDEFINED)
        return "a one-sided operation for no window of its";
    bool makes_sense = record->kind < OSC_RECORD_KINDS;
    if (record->kind <= OSC_UPDATE)
        makes_sense = osc_serve_access(channel, window, rank, record);
    else if (record->kind == OSC_FAULT)
        on_fault(window, record);
    else if (makes_sense)
        makes_sense = on_notice(channel, window, rank, record);
    return makes_sense ? NULL : "a malformed one-sided operation";
}

static const char *on_records(struct osc_channel *channel, const char *records, size_t bytes,
                              size_t *amount)
{
    const char *fault = NULL;
    for (size_t at = 0; !fault && at < bytes && bml_is_connected(channel->peer);) {
        const struct osc_record *record = (const void *)(records + at);
        if (bytes - at < sizeof *record || bytes - at < osc_record_bytes(record))
            return "a one-sided operation that is cut short";
        fault = on_record(channel, record);
        *amount += record->length;
        at += osc_record_bytes(record);
    }
    return fault;
}

static const char *on_head(struct osc_channel *channel, struct osc_packet head)
{
    if ((head.flags & OSC_ACKS && !osc_on_ack(channel, head.number)) ||
        (head.flags & OSC_RETURNED && !osc_on_returned(channel)))
        return "an acknowledgement that nothing has asked for";
    if (head.flags & OSC_WANTS_ACK)
        osc_acknowledge(channel, head.number);
    if (head.flags & OSC_RECALLED)
        bml_send_control(channel->peer, &(struct osc_packet){WIRE_OWNERS, .flags = OSC_RETURNED},
                         sizeof head);
    return NULL;
}

/* An origin that has had to summon the progress thread is likely to need it again. A thread that
 * stays on the transports is woken at once, where a new summons waits for a busy core's next time
 * slice. */
static COLD void linger(void)
{
    osc.lingers_until = clock_coarse_nanoseconds() + LINGER;
    osc_become_busy();
}

static enum btl_verdict on_packet(struct bml_peer *peer, const void *packet, size_t bytes)
{
    const struct osc_packet head = *(const struct osc_packet *)packet;
    struct osc_channel *channel = osc_channel_of(peer);
    if (UNLIKELY(!channel))
        return BTL_REFUSED;
    bool is_offered = head.flags & OSC_OFFERED;
    if (is_offered && !channel->has_single_copy)
        return bml_reject(peer, "an offer that it could not recall");
    if (is_offered && !osc_take_offer(channel))
        return BTL_TAKEN;
    size_t amount = 0;
    const char *fault =
        on_records(channel, (const char *)packet + sizeof head, bytes - sizeof head, &amount);
    if (is_offered)
        osc_finish_taking(channel, amount);
    if (UNLIKELY(fault) || (bml_is_connected(peer) && (fault = on_head(channel, head))))
        return bml_reject(peer, fault);
    osc_push(channel);
    if (peer->bml->host.in_background && channel->is_local && !is_offered &&
        head.flags & OSC_WANTS_ACK)
        linger();
    peer->bml->background.controls++; /* the origin may be waiting for what this has done */
    return head.flags & OSC_ACKS ? BTL_TAKEN_LAST : BTL_TAKEN;
}

/* ---- Progress ---- */

static bool progress(struct bml *bml)
{
    bool moved = false;
    LIST_EACH (struct osc_channel, channel, &osc.active_channels, in_active)
        moved |= osc_tend_channel(channel);
    if (!list_is_empty(&osc.contested))
        moved |= osc_grant_locks();
    moved |= osc_end_waits();
    if (UNLIKELY(osc.lingers_until) &&
        (!bml->host.in_background || clock_coarse_nanoseconds() > osc.lingers_until))
        osc.lingers_until = 0;
    if (!osc.lingers_until && list_is_empty(&osc.active_channels) &&
        list_is_empty(&osc.contested) && list_is_empty(&osc.waits))
        bml->busy &= ~(1U << CLIENT_OWNER);
    return moved;
}

static uint64_t before_sleep(struct bml *bml, uint64_t idle_since)
{
    (void)bml;
    LIST_EACH (struct osc_channel, channel, &osc.active_channels, in_active)
        if (channel->is_local && (!channel->has_summoned || channel->offer)) {
            channel->is_drowsy = true;
            return DROWSY_SLEEP;
        }
    return size_min(osc_lock_before_sleep(idle_since), osc.lingers_until ? LINGER : UINT64_MAX);
}

static bool holds_buffers(struct bml *bml)
{
    (void)bml;
    return osc.windows.count > 0;
}

/* ---- Failure and hangs ---- */

static bool is_under_way(const struct osc_channel *channel)
{
    return !channel->has_failed &&
           (channel->item_count || channel->fetch_count || channel->transfer_count ||
            channel->acknowledged < channel->asked);
}

static struct osc_window *window_at(struct osc_entry *entry)
{
    return CONTAINER_OF(entry, struct osc_window, entry);
}

/* Nothing waits for an operation on mapped memory, but the program may spin on it. */
static void watch_mapped_targets(struct osc_entry *window, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < OSC_RECENT; i++) {
        const struct osc_target *target = window_at(window)->recent[i];
        if (target && target->memory)
            osc_watch(target->process);
    }
}

/* The next operation on it then leaves the fast path, and gets the error. */
static void close_epoch_to(struct osc_entry *window, void *peer)
{
    for (size_t i = 0; i < OSC_RECENT; i++) {
        struct osc_target *target = window_at(window)->recent[i];
        if (target && target->process == ((const struct bml_peer *)peer)->process)
            target->stamp = 0;
    }
}

static void check_liveness(struct bml *bml)
{
    osc_table_each(&osc.windows, watch_mapped_targets, NULL);
    LIST_EACH (struct osc_channel, channel, &osc.channels, in_all)
        if (is_under_way(channel))
            bml_watch(channel->peer);
    LIST_EACH (struct osc_wait, wait, &osc.waits, link) {
        osc_watch(wait->target->process);
        if (osc_awaits_mapped_lock(wait))
            osc_watch_holders(wait->target->window, wait->target->control);
    }
    osc_watch_guests();
    osc_watch(osc.polled_process);
    osc.polled_process = bml->host.exchange->rank;
}

static bool revoke_access(struct bml_peer *peer)
{
    if (!osc.windows.count || !peer->endpoint)
        return true;
    bool is_quiet = bml_close_gates(&peer->endpoint->incoming);
    return bml_close_gates(&peer->endpoint->outgoing) && is_quiet;
}

static void on_failed(struct bml_peer *peer)
{
    osc_table_each(&osc.windows, close_epoch_to, peer);
    struct osc_channel *channel = osc_find_channel(peer);
    if (!channel)
        return;
    osc_revoke_keys(channel);
    osc_break_locks_of(peer->process);
    osc_fail_channel(channel);
}

static void forget_peer(struct bml_peer *peer)
{
    if (osc_find_channel(peer))
        osc_free_channel(osc_find_channel(peer));
    if (osc.polled_process == peer->process)
        osc.polled_process = peer->bml->host.exchange->rank;
}

static void describe_channel(const void *identity, char *text, size_t room)
{
    const struct osc_channel *channel = identity;
    snprintf(text, room, "one-sided operations on %s",
             runtime_name_of(channel->peer->process).text);
}

static bool each_operation(hangs_visitor *visit, void *argument)
{
    if (!osc_each_wait(visit, argument))
        return false;
    LIST_EACH (struct osc_channel, channel, &osc.channels, in_all)
        if (is_under_way(channel) &&
            !visit(&(struct hangs_operation){.kind = HANGS_OWNERS,
                                             .identity = channel,
                                             .process = channel->peer->process,
                                             .describe = describe_channel},
                   argument))
            return false;
    return true;
}

/* ---- Beginning and ending ---- */

static enum tern_status open_client(struct bml *bml)
{
    osc = (struct osc){.engine = pml_of(bml), .polled_process = bml->host.exchange->rank};
    osc.pid_namespace = process_namespace();
    list_init(&osc.waits);
    list_init(&osc.channels);
    list_init(&osc.active_channels);
    list_init(&osc.guests);
    list_init(&osc.contested);
    return TERN_OK;
}

void osc_show_operations(void)
{
    pml_lock(osc.engine);
    hangs_add_operations(osc.engine, each_operation);
    pml_unlock(osc.engine);
}

static void flush_window(struct osc_entry *window, void *unused)
{
    (void)unused;
    osc_flush_all(window_at(window), OSC_REMOTELY);
}

void osc_begin_close(void)
{
    pml_lock(osc.engine);
    osc_table_each(&osc.windows, flush_window, NULL);
    pml_unlock(osc.engine);
}

static void close_client(struct bml *bml)
{
    (void)bml;
    osc_drop_windows();
    LIST_EACH (struct osc_channel, channel, &osc.channels, in_all)
        osc_free_channel(channel);
    free(osc.spare_batch);
}

static const struct bml_handler handler = {WIRE_OWNERS, sizeof(struct osc_packet), on_packet};

const struct bml_client osc_client = {.peer_bytes = sizeof(struct osc_channel *),
                                      .handlers = &handler,
                                      .handler_count = 1,
                                      .open = open_client,
                                      .close = close_client,
                                      .progress = progress,
                                      .before_sleep = before_sleep,
                                      .holds_buffers = holds_buffers,
                                      .check_liveness = check_liveness,
                                      .revoke = revoke_access,
                                      .failed = on_failed,
                                      .forget = forget_peer};
