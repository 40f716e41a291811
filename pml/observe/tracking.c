/* The subscriber, which tracks each request through the PML's events. Observation may begin in the
 * middle of a request. Its traffic is then counted all the same, but a tool hears of it only if it
 * has yet to be matched. */
#include "bml/wait.h"
#include "pml/match/match.h"
#include "pml/observe/observer.h"

/* Both ends number a pair's messages, so that the trace can join a send to its receive. */
static struct observer_peer *numbers_of(const struct bml_peer *peer)
{
    return peer->client_state[CLIENT_OBSERVER];
}

static struct record record_of(enum record_kind kind, int32_t peer, struct pml_envelope envelope,
                               size_t bytes)
{
    return (struct record){.kind = kind,
                           .peer = peer,
                           .context = envelope.context,
                           .tag = (int32_t)envelope.tag,
                           .bytes = bytes};
}

/* For the message that has last arrived from the peer. */
static struct record record_of_arrival(const struct bml_peer *peer, struct pml_envelope envelope,
                                       size_t bytes)
{
    struct record record = record_of(RECORD_RECEIVE, (int32_t)peer->process, envelope, bytes);
    record.number = numbers_of(peer)->received;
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

static struct tracked *activate(struct pml *engine, const struct pml_request *request,
                                struct record record)
{
    struct observer *observer = observer_of(engine);
    struct tracked *item = tracked_new(observer, request, record);
    if (!item)
        return NULL;
    item->reported = observer->reporting;
    if (item->reported) {
        item->record.began = observer_now(observer);
        item->record.lane = take_lane(observer, record.kind);
    }
    if (record.kind == RECORD_RECEIVE && observer->under_memcheck &&
        observer->settings.valgrind_marks)
        item->validity = memcheck_hide(&request->data);
    observer_tell(engine, PML_REQUEST_ACTIVATED, item, request->data.bytes);
    return item;
}

static void count(const struct bml_peer *peer, struct tracked *item, bool sent,
                  enum pml_protocol protocol, size_t bytes)
{
    const struct pml *engine = pml_of(peer->bml);
    uint8_t transport = (uint8_t)bml_carrier_index(peer->bml, peer->endpoint->btl->component);
    struct pml_tally *tally = &observer_of(engine)->traffic[sent][transport][protocol - PML_EAGER];
    tally->messages++;
    tally->bytes += bytes;
    if (item) {
        item->record.protocol = (uint8_t)protocol;
        item->record.transport = transport;
    }
}

static void move(struct pml *engine, struct tracked *item, size_t bytes)
{
    if (!item->moving)
        observer_tell(engine, PML_TRANSFER_BEGUN, item, item->record.bytes);
    item->moving = true;
    if (bytes)
        observer_tell(engine, PML_TRANSFER_CONTINUED, item, bytes);
}

static void leave_queue(struct pml *engine, struct tracked *item, enum pml_event_kind kind)
{
    if (item->queued)
        observer_tell(engine, kind, item, item->record.bytes);
    item->queued = false;
}

/* ---- Waits ---- */

struct timed_wait {
    struct link link;
    const struct pml_request *request;  /* null if it is not known what is awaited */
    const struct bml_peer *destination; /* of an awaited send */
    struct record record;               /* its peer is the late sender */
};

static void begin_wait(struct pml *engine, struct timed_wait *wait,
                       const struct pml_request *request)
{
    struct observer *observer = observer_of(engine);
    pml_lock(engine);
    if (observer->reporting) {
        enum pml_stage stage = request ? request->stage : PML_EXTERNAL;
        wait->request = stage == PML_EXTERNAL ? NULL : request;
        wait->destination = stage >= PML_QUEUED ? request->peer : NULL;
        wait->record.began = observer_now(observer);
        wait->record.lane = take_lane(observer, RECORD_WAIT);
        list_append(&observer->waits, &wait->link);
    }
    pml_unlock(engine);
}

void observer_time_wait(struct pml *engine, const struct pml_request *request,
                        bool (*ready)(const void *), const void *argument)
{
    struct timed_wait wait = {.record = {.kind = RECORD_WAIT, .peer = MATCH_ANY}};
    begin_wait(engine, &wait, request);
    if (request)
        bml_wait_for_flag(&engine->bml, &request->done);
    else
        bml_wait_until(&engine->bml, ready, argument);
    if (!wait.record.began)
        return;
    pml_lock(engine);
    list_remove(&wait.link);
    finish_record(observer_of(engine), &wait.record);
    pml_unlock(engine);
}

/* Blames a sender for the waits that its message ends. A wait for a request blames the sender that
 * matches it, and a wait for a send blames its destination, as in an exchange. Any other wait
 * blames whoever caused the last event before its end: nobody, if `sender` is null. */
static void blame(struct observer *observer, const struct bml_peer *sender,
                  const struct pml_request *receive)
{
    LIST_EACH (struct timed_wait, wait, &observer->waits, link)
        if (!wait->request ||
            (receive && (wait->request == receive || wait->destination == sender))) {
            wait->record.met = sender ? observer_now(observer) : 0;
            wait->record.peer = sender ? (int32_t)sender->process : MATCH_ANY;
        }
}

/* ---- One-sided calls ---- */

struct pml_call_start pml_report_call_begins(struct pml *engine)
{
    struct observer *observer = observer_of(engine);
    struct pml_call_start start = {0};
    pml_lock(engine);
    if (observer->reporting)
        start = (struct pml_call_start){observer_now(observer),
                                        take_lane(observer, RECORD_WINDOW_CALL)};
    pml_unlock(engine);
    return start;
}

void pml_report_call_ends(struct pml *engine, struct pml_call_start start,
                          enum pml_window_call call, int32_t process, size_t bytes)
{
    pml_lock(engine);
    finish_record(observer_of(engine), &(struct record){.kind = RECORD_WINDOW_CALL,
                                                        .began = start.time,
                                                        .lane = start.lane,
                                                        .tag = (int32_t)call,
                                                        .peer = process,
                                                        .bytes = bytes});
    pml_unlock(engine);
}

/* ---- Sends ---- */

static void on_send_started(const struct pml_request *send)
{
    const struct bml_peer *peer = send->peer;
    activate(pml_of(peer->bml), send,
             record_of(RECORD_SEND, (int32_t)peer->process, send->send.envelope, send->data.bytes));
}

static void on_envelope_sent(const struct pml_request *send, bool is_eager)
{
    struct pml *engine = pml_of(send->peer->bml);
    struct tracked *item = tracked_find(observer_of(engine), send);
    uint64_t number = ++numbers_of(send->peer)->sent;
    if (is_eager)
        count(send->peer, item, true, PML_EAGER, send->data.bytes);
    if (!item)
        return;
    item->record.number = number;
    item->record.met = item->reported ? observer_now(observer_of(engine)) : 0;
    if (is_eager)
        move(engine, item, 0);
}

/* ---- Messages ---- */

static void on_arrived(struct bml_peer *peer, struct pml_envelope envelope, size_t bytes,
                       struct pml_message *queued)
{
    struct pml *engine = pml_of(peer->bml);
    struct observer *observer = observer_of(engine);
    numbers_of(peer)->received++;
    struct tracked passing = {.id = ++observer->last_id,
                              .record = record_of_arrival(peer, envelope, bytes)};
    observer_tell(engine, PML_MESSAGE_ARRIVED, &passing, bytes);
    if (!queued)
        return;
    blame(observer, peer, NULL);
    struct tracked *item = tracked_new(observer, queued, passing.record);
    if (!item)
        return;
    item->id = passing.id;
    item->queued = true;
    observer_tell(engine, PML_MESSAGE_QUEUED, item, bytes);
}

static void on_dequeued(struct pml_message *message, bool dropped)
{
    struct pml *engine = pml_of(message->arrival.peer->bml);
    struct tracked *item = tracked_find(observer_of(engine), message);
    if (item)
        leave_queue(engine, item, PML_MESSAGE_DEQUEUED);
    if (item && dropped)
        tracked_free(observer_of(engine), item);
}

/* ---- Receives ---- */

static void on_posted(struct pml *engine, const struct pml_request *receive)
{
    struct pml_envelope bits = receive->posted.bits;
    uint32_t process;
    bool named = bits.source != MATCH_ANY &&
                 receive->group->process_of(receive->group, bits.source, &process);
    struct tracked *item = activate(
        engine, receive,
        record_of(RECORD_RECEIVE, named ? (int32_t)process : MATCH_ANY, bits, receive->data.bytes));
    if (!item)
        return;
    item->queued = true;
    observer_tell(engine, PML_REQUEST_QUEUED, item, receive->data.bytes);
}

static void on_taken(const struct pml_request *receive, struct pml_message *message)
{
    const struct pml_arrival *arrival = &message->arrival;
    struct pml *engine = pml_of(arrival->peer->bml);
    const struct tracked *waiting = tracked_find(observer_of(engine), message);
    struct record record =
        record_of_arrival(arrival->peer, message->match.envelope, arrival->bytes);
    record.number = waiting ? waiting->record.number : 0;
    struct tracked *item = activate(engine, receive, record);
    if (item)
        item->record.met = item->record.began;
    on_dequeued(message, true);
}

static void on_matched(const struct pml_request *receive, struct pml_envelope envelope,
                       bool is_eager, size_t exposed)
{
    const struct bml_peer *peer = receive->peer;
    struct pml *engine = pml_of(peer->bml);
    struct observer *observer = observer_of(engine);
    struct record news = record_of_arrival(peer, envelope, receive->result.bytes);
    struct tracked *item = tracked_find(observer, receive);
    if (!item && (item = tracked_new(observer, receive, news)))
        item->queued = true;
    if (is_eager)
        count(peer, item, false, PML_EAGER, news.bytes);
    if (!item)
        return;

    struct record *record = &item->record;
    if (item->queued) {
        leave_queue(engine, item, PML_REQUEST_DEQUEUED);
        blame(observer, peer, receive);
        record->met = item->reported ? observer_now(observer) : 0;
        record->number = news.number;
        record->peer = news.peer;
        record->tag = news.tag;
        record->bytes = news.bytes;
    }
    observer_tell(engine, PML_REQUEST_MATCHED, item, news.bytes);
    move(engine, item, 0);
    if (item->validity)
        memcheck_expose(&receive->data, (struct span){0, exposed});
}

/* ---- Both ---- */

static void on_exposed(const struct pml_request *receive, struct span range)
{
    const struct tracked *item = tracked_find(observer_of(pml_of(receive->peer->bml)), receive);
    if (item && item->validity)
        memcheck_expose(&receive->data, range);
}

static void on_moved(const struct pml_request *request, struct span range)
{
    struct pml *engine = pml_of(request->peer->bml);
    struct tracked *item = tracked_find(observer_of(engine), request);
    if (item)
        move(engine, item, span_bytes(range));
    if (item && item->validity)
        memcheck_expose(&request->data, range);
}

static void on_transferred(const struct pml_request *request, unsigned protocol)
{
    if (protocol <= PML_EAGER || protocol >= PML_EAGER + PML_PROTOCOLS)
        return;
    struct pml *engine = pml_of(request->peer->bml);
    struct tracked *item = tracked_find(observer_of(engine), request);
    bool sent = request->stage != PML_RECEIVING;
    count(request->peer, item, sent, protocol, sent ? request->data.bytes : request->result.bytes);
    if (item)
        move(engine, item, 0);
}

static void on_completed(struct pml *engine, const struct pml_request *request)
{
    struct observer *observer = observer_of(engine);
    struct tracked *item = tracked_find(observer, request);
    if (!item)
        return;
    struct record *record = &item->record;
    enum tern_status status = request->result.status;
    if (request->result.cancelled || (status != TERN_OK && status != TERN_TRUNCATED))
        record->protocol = 0;
    size_t moved = record->protocol ? size_min(record->bytes, request->data.bytes) : 0;

    /* Memcheck does not see what a peer or a device writes. */
    if (record->kind == RECORD_SEND)
        blame(observer, NULL, NULL);
    else if (item->validity || (observer->under_memcheck && record->protocol > PML_EAGER))
        memcheck_settle(&request->data, moved, item->validity);
    item->validity = NULL;

    leave_queue(engine, item, PML_REQUEST_DEQUEUED);
    if (item->moving)
        observer_tell(engine, PML_TRANSFER_ENDED, item, moved);
    observer_tell(engine, PML_REQUEST_COMPLETED, item, moved);
    if (item->reported)
        finish_record(observer, record);
    tracked_free(observer, item);
}

const struct pml_subscriber observer_subscriber = {.send_started = on_send_started,
                                                   .envelope_sent = on_envelope_sent,
                                                   .arrived = on_arrived,
                                                   .dequeued = on_dequeued,
                                                   .posted = on_posted,
                                                   .taken = on_taken,
                                                   .matched = on_matched,
                                                   .exposed = on_exposed,
                                                   .moved = on_moved,
                                                   .transferred = on_transferred,
                                                   .completed = on_completed};
