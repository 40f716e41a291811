/* Events, queue lengths and counts, for a tool. */
#include "bml/wait.h"
#include "opal/sys/clock.h"
#include "pml/match/match.h"
#include "pml/observe/observer.h"

#include <stdlib.h>

/* The listener empties the ring whenever the lock is released. */
enum { EVENTS_KEPT = 1 << 15 };
enum { LEAST_TICK = 8 };

const char *const pml_protocol_names[PML_PROTOCOLS] = {"eager", "copy", "get", "put"};
_Static_assert(PML_PUT - PML_EAGER + 1 == PML_PROTOCOLS, "they follow enum pml_protocol");

uint64_t observer_now(struct observer *observer)
{
    uint64_t now = clock_nanoseconds(), least = observer->last_time + LEAST_TICK;
    return observer->last_time = now > least ? now : least;
}

void pml_observe(struct pml *engine, struct pml_interest interest)
{
    struct observer *observer = observer_of(engine);
    pml_lock(engine);
    if (interest.events && !observer->events) /* without memory, they are dropped */
        observer->events = malloc(EVENTS_KEPT * sizeof *observer->events);
    observer->interest = interest;
    observer_update_subscription(engine);
    pml_unlock(engine);
}

void pml_admit_tool_threads(struct pml *engine)
{
    bml_admit_threads(&engine->bml);
}

/* ---- Events ---- */

void observer_tell(struct pml *engine, enum pml_event_kind kind, const struct tracked *item,
                   uint64_t bytes)
{
    struct observer *observer = observer_of(engine);
    if (!(observer->interest.events & 1U << kind))
        return;
    bml_call_after_unlock(&engine->bml, observer->interest.listener);
    if (!observer->events || observer->events_added - observer->events_taken == EVENTS_KEPT) {
        observer->dropped[kind]++;
        return;
    }
    const struct record *record = &item->record;
    observer->events[observer->events_added++ % EVENTS_KEPT] =
        (struct pml_event){.kind = kind,
                           .is_send = record->kind == RECORD_SEND,
                           .time = observer_now(observer),
                           .id = item->id,
                           .bytes = bytes,
                           .context = record->context,
                           .process = record->peer,
                           .tag = record->tag};
}

bool pml_next_event(struct pml *engine, struct pml_event *event, uint64_t dropped[PML_EVENT_KINDS])
{
    struct observer *observer = observer_of(engine);
    pml_lock(engine);
    for (size_t kind = 0; kind < PML_EVENT_KINDS; kind++) {
        dropped[kind] += observer->dropped[kind];
        observer->dropped[kind] = 0;
    }
    bool found = observer->events_taken < observer->events_added;
    if (found)
        *event = observer->events[observer->events_taken++ % EVENTS_KEPT];
    else /* so that the same few lines of memory serve */
        observer->events_taken = observer->events_added = 0;
    pml_unlock(engine);
    return found;
}

/* ---- Queues and traffic ---- */

void pml_queue_lengths(struct pml *engine, enum pml_queue queue, uint32_t context, int32_t first,
                       size_t sources, unsigned lengths[])
{
    bool posted = queue == PML_POSTED_RECEIVES;
    const struct link *list = posted ? match_posted(engine) : match_unexpected(engine);
    memset(lengths, 0, sources * sizeof *lengths);
    pml_lock(engine);
    for (struct link *link = list->next; link != list; link = link->next) {
        struct pml_envelope envelope =
            posted ? CONTAINER_OF(link, struct match_receive, order)->bits
                   : CONTAINER_OF(link, struct match_message, order)->envelope;
        size_t index = (size_t)((int64_t)envelope.source - first);
        if (envelope.context == context && index < sources)
            lengths[index]++;
    }
    pml_unlock(engine);
}

size_t pml_unexpected_bytes(struct pml *engine, bool with_entries)
{
    pml_lock(engine);
    size_t bytes = with_entries ? match_unexpected_bytes(engine) : 0;
    if (!with_entries)
        LIST_EACH (struct pml_message, message, match_unexpected(engine), match.order)
            bytes += message->present;
    pml_unlock(engine);
    return bytes;
}

const char *pml_transport_name(const struct pml *engine, size_t index)
{
    return index < engine->bml.carrier_count ? engine->bml.carriers[index]->name : NULL;
}

static bool is_named(const char *wanted, const char *name)
{
    return !wanted || strcmp(wanted, name) == 0;
}

struct pml_tally pml_traffic(struct pml *engine, bool sent, const char *transport,
                             const char *protocol)
{
    struct pml_tally sum = {0};
    pml_lock(engine);
    for (size_t t = 0; t < engine->bml.carrier_count; t++)
        for (size_t p = 0; p < PML_PROTOCOLS; p++)
            if (is_named(transport, pml_transport_name(engine, t)) &&
                is_named(protocol, pml_protocol_names[p])) {
                sum.messages += observer_of(engine)->traffic[sent][t][p].messages;
                sum.bytes += observer_of(engine)->traffic[sent][t][p].bytes;
            }
    pml_unlock(engine);
    return sum;
}
