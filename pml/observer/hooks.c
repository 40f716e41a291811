/* The life of a request, as the hooks tell it. Observation may begin in the middle of one: traffic
 * is counted all the same, but it has no watch, and so no events, unless it has yet to match. */
#include "pml/observer/observer.h"
#include "pml/transfer.h"
#include "pml/unexpected.h"

static struct record record_of(enum record_kind kind, int32_t peer, struct match_label label,
                               size_t bytes)
{
    return (struct record){.kind = kind,
                           .peer = peer,
                           .context = label.context,
                           .tag = (int32_t)label.tag,
                           .bytes = bytes};
}

static struct record record_of_arrival(const struct pml_arrival *arrival, struct match_label label)
{
    const struct pml_peer *peer = arrival->peer;
    struct record record = record_of(RECORD_RECEIVE, (int32_t)peer->process, label, arrival->bytes);
    record.envelope = peer->envelopes_received + 1;
    return record;
}

static uint8_t take_lane(struct observer *observer, enum record_kind kind)
{
    uint32_t *in_use = &observer->lanes_in_use[kind];
    unsigned lane = (unsigned)__builtin_ctz(~*in_use | UINT32_C(1) << CROWDED_LANE);
    *in_use |= UINT32_C(1) << lane;
    return (uint8_t)lane;
}

static void finish_record(struct observer *observer, struct record *record)
{
    record->ended = observer_now(observer);
    observer->lanes_in_use[record->kind] &= ~(UINT32_C(1) << record->lane);
    if (observer->report)
        report_add(observer->report, record);
}

static struct watch *activate(struct pml *engine, const struct pml_request *request,
                              struct record record)
{
    struct observer *observer = engine->observer;
    struct watch *watch = watch_new(observer, request, record);
    if (!watch)
        return NULL;
    watch->reported = observer->reporting;
    if (watch->reported) {
        watch->record.began = observer_now(observer);
        watch->record.lane = take_lane(observer, record.kind);
    }
    if (record.kind == RECORD_RECEIVE && observer->under_memcheck &&
        observer->settings.valgrind_marks)
        watch->validity = marks_hide(&request->data);
    observer_tell(engine, PML_REQUEST_ACTIVATED, watch, request->data.bytes);
    return watch;
}

static void count(const struct pml_peer *peer, struct watch *watch, bool sent,
                  enum pml_protocol protocol, size_t bytes)
{
    const struct pml *engine = peer->engine;
    uint8_t transport = 0;
    while (engine->bml.transports[transport] != peer->route.endpoint->btl)
        transport++;
    struct pml_tally *tally = &engine->observer->traffic[sent][transport][protocol - PML_EAGER];
    tally->messages++;
    tally->bytes += bytes;
    if (watch) {
        watch->record.protocol = (uint8_t)protocol;
        watch->record.transport = transport;
    }
}

static void move(struct pml *engine, struct watch *watch, size_t bytes)
{
    if (!watch->moving)
        observer_tell(engine, PML_TRANSFER_BEGUN, watch, watch->record.bytes);
    watch->moving = true;
    if (bytes)
        observer_tell(engine, PML_TRANSFER_CONTINUED, watch, bytes);
}

static void leave_queue(struct pml *engine, struct watch *watch, enum pml_event_kind kind)
{
    if (watch->queued)
        observer_tell(engine, kind, watch, watch->record.bytes);
    watch->queued = false;
}

/* ---- Waits ---- */

void observer_block(struct pml *engine, struct observer_wait *wait,
                    const struct pml_request *request)
{
    struct observer *observer = engine->observer;
    *wait = (struct observer_wait){.late_sender = MATCH_ANY};
    pml_lock(engine);
    if (observer->reporting) {
        enum pml_stage stage = request ? request->stage : PML_EXTERNAL;
        wait->request = stage == PML_EXTERNAL ? NULL : request;
        wait->destination = stage >= PML_QUEUED ? request->peer : NULL;
        wait->began = observer_now(observer);
        wait->lane = take_lane(observer, RECORD_WAIT);
        list_append(&observer->waits, &wait->link);
    }
    pml_unlock(engine);
}

void observer_unblock(struct pml *engine, struct observer_wait *wait)
{
    if (!wait->began)
        return;
    pml_lock(engine);
    list_remove(&wait->link);
    finish_record(engine->observer, &(struct record){.kind = RECORD_WAIT,
                                                     .began = wait->began,
                                                     .met = wait->met,
                                                     .peer = wait->late_sender,
                                                     .lane = wait->lane});
    pml_unlock(engine);
}

/* A sender is late for a wait on the `receive` that it matches, and for one on a send to it, as in
 * an exchange. A wait for anything is put down to what ends it: no sender, if that is null. */
static void blame(struct observer *observer, const struct pml_peer *sender,
                  const struct pml_request *receive)
{
    for (struct link *link = observer->waits.next; link != &observer->waits; link = link->next) {
        struct observer_wait *wait = CONTAINER_OF(link, struct observer_wait, link);
        if (!wait->request ||
            (receive && (wait->request == receive || wait->destination == sender))) {
            wait->met = sender ? observer_now(observer) : 0;
            wait->late_sender = sender ? (int32_t)sender->process : MATCH_ANY;
        }
    }
}

/* ---- Sends ---- */

void observer_send(const struct pml_request *send)
{
    const struct pml_peer *peer = send->peer;
    activate(peer->engine, send,
             record_of(RECORD_SEND, (int32_t)peer->process, send->send.label, send->data.bytes));
}

void observer_depart(const struct pml_request *send, bool eager)
{
    struct pml_peer *peer = send->peer;
    struct observer *observer = peer->engine->observer;
    struct watch *watch = watch_find(observer, send);
    if (send->mode & PML_CHUNK)
        return;
    peer->envelopes_sent++;
    if (eager)
        count(peer, watch, true, PML_EAGER, send->data.bytes);
    if (!watch)
        return;
    watch->record.envelope = peer->envelopes_sent;
    watch->record.met = watch->reported ? observer_now(observer) : 0;
    if (eager)
        move(peer->engine, watch, 0);
}

/* ---- Messages ---- */

void observer_arrive(const struct pml_arrival *arrival, struct match_label label)
{
    struct pml *engine = arrival->peer->engine;
    struct watch passing = {.id = ++engine->observer->last_id,
                            .record = record_of_arrival(arrival, label)};
    observer_tell(engine, PML_MESSAGE_ARRIVED, &passing, arrival->bytes);
}

void observer_queue(const struct pml_message *message)
{
    const struct pml_arrival *arrival = &message->arrival;
    struct pml *engine = arrival->peer->engine;
    struct observer *observer = engine->observer;
    blame(observer, arrival->peer, NULL);
    uint64_t id = observer->last_id; /* as observer_arrive has just named it */
    struct watch *watch =
        watch_new(observer, message, record_of_arrival(arrival, message->match.label));
    if (!watch)
        return;
    watch->id = id;
    watch->queued = true;
    observer_tell(engine, PML_MESSAGE_QUEUED, watch, arrival->bytes);
}

void observer_dequeue(const struct pml_message *message, bool dropped)
{
    struct pml *engine = message->arrival.peer->engine;
    struct watch *watch = watch_find(engine->observer, message);
    if (watch)
        leave_queue(engine, watch, PML_MESSAGE_DEQUEUED);
    if (watch && dropped)
        watch_free(engine->observer, watch);
}

/* ---- Receives ---- */

void observer_post(struct pml *engine, const struct pml_request *receive)
{
    struct match_label pattern = receive->posted.pattern;
    uint32_t process;
    bool named = pattern.source != MATCH_ANY &&
                 receive->group->process_of(receive->group, pattern.source, &process);
    struct watch *watch = activate(engine, receive,
                                   record_of(RECORD_RECEIVE, named ? (int32_t)process : MATCH_ANY,
                                             pattern, receive->data.bytes));
    if (!watch)
        return;
    watch->queued = true;
    observer_tell(engine, PML_REQUEST_QUEUED, watch, receive->data.bytes);
}

void observer_take(const struct pml_request *receive, const struct pml_message *message)
{
    struct pml *engine = message->arrival.peer->engine;
    const struct watch *waiting = watch_find(engine->observer, message);
    struct record record = record_of_arrival(&message->arrival, message->match.label);
    record.envelope = waiting ? waiting->record.envelope : 0;
    struct watch *watch = activate(engine, receive, record);
    if (watch)
        watch->record.met = watch->record.began;
    observer_dequeue(message, true);
}

void observer_match(const struct pml_request *receive, const struct pml_arrival *arrival,
                    struct match_label label, size_t present)
{
    const struct pml_peer *peer = arrival->peer;
    struct pml *engine = peer->engine;
    struct observer *observer = engine->observer;
    struct record news = record_of_arrival(arrival, label);
    struct watch *watch = watch_find(observer, receive);
    if (!watch && (watch = watch_new(observer, receive, news)))
        watch->queued = true;
    if (!arrival->transfer)
        count(peer, watch, false, PML_EAGER, arrival->bytes);
    if (!watch)
        return;

    struct record *record = &watch->record;
    if (watch->queued) {
        leave_queue(engine, watch, PML_REQUEST_DEQUEUED);
        blame(observer, peer, receive);
        record->met = watch->reported ? observer_now(observer) : 0;
        record->envelope = news.envelope;
        record->peer = news.peer;
        record->tag = news.tag;
        record->bytes = news.bytes;
    }
    observer_tell(engine, PML_REQUEST_MATCHED, watch, arrival->bytes);
    move(engine, watch, 0);
    /* A GPU's chunks are written by requests of their own. */
    bool staged = arrival->transfer && arrival->transfer->offers & WIRE_ON_DEVICE;
    if (watch->validity)
        marks_expose(&receive->data, (struct span){0, staged ? arrival->bytes : present});
}

/* ---- Both ---- */

void observer_expose(const struct pml_request *receive, struct span range)
{
    const struct watch *watch = watch_find(receive->peer->engine->observer, receive);
    if (watch && watch->validity)
        marks_expose(&receive->data, range);
}

void observer_move(const struct pml_request *request, size_t offset, size_t bytes)
{
    struct pml *engine = request->peer->engine;
    struct watch *watch = watch_find(engine->observer, request);
    if (watch)
        move(engine, watch, bytes);
    if (watch && watch->validity)
        marks_expose(&request->data, (struct span){offset, offset + bytes});
}

void observer_settle(const struct pml_request *request, unsigned protocol)
{
    if (protocol <= PML_EAGER || protocol >= PML_EAGER + PML_PROTOCOLS)
        return;
    struct pml *engine = request->peer->engine;
    struct watch *watch = watch_find(engine->observer, request);
    bool sent = request->stage != PML_RECEIVING;
    count(request->peer, watch, sent, protocol, sent ? request->data.bytes : request->result.bytes);
    if (watch)
        move(engine, watch, 0);
}

void observer_complete(struct pml *engine, const struct pml_request *request)
{
    struct observer *observer = engine->observer;
    struct watch *watch = watch_find(observer, request);
    if (!watch)
        return;
    struct record *record = &watch->record;
    enum tern_status status = request->result.status;
    if (request->result.cancelled || (status != TERN_OK && status != TERN_TRUNCATED))
        record->protocol = 0;
    size_t moved = record->protocol ? size_min(record->bytes, request->data.bytes) : 0;

    /* Memcheck does not see what a peer or a device writes. */
    if (record->kind == RECORD_SEND)
        blame(observer, NULL, NULL);
    else if (watch->validity || (observer->under_memcheck && record->protocol > PML_EAGER))
        marks_settle(&request->data, moved, watch->validity);
    watch->validity = NULL;

    leave_queue(engine, watch, PML_REQUEST_DEQUEUED);
    if (watch->moving)
        observer_tell(engine, PML_TRANSFER_ENDED, watch, moved);
    observer_tell(engine, PML_REQUEST_COMPLETED, watch, moved);
    if (watch->reported)
        finish_record(observer, record);
    watch_free(observer, watch);
}
