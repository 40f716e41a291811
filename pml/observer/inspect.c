/* Events, queue lengths and counts, for a tool. */
#include "opal/sys/clock.h"
#include "pml/observer/observer.h"
#include "pml/unexpected.h"

#include <stdlib.h>

/* The listener empties the ring whenever the lock is let go. */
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
    struct observer *observer = engine->observer;
    pml_lock(engine);
    if (interest.events && !observer->events) /* without memory, they are dropped */
        observer->events = malloc(EVENTS_KEPT * sizeof *observer->events);
    observer->interest = interest;
    observer_reroute(engine);
    pml_unlock(engine);
}

void pml_admit_tool_threads(struct pml *engine)
{
    engine->lock.enabled = true;
}

/* ---- Events ---- */

void observer_tell(struct pml *engine, enum pml_event_kind kind, const struct watch *watch,
                   uint64_t bytes)
{
    struct observer *observer = engine->observer;
    if (!(observer->interest.events & 1U << kind))
        return;
    observer->has_news = engine->has_sleepers = true;
    if (!observer->events || observer->events_added - observer->events_taken == EVENTS_KEPT) {
        observer->dropped[kind]++;
        return;
    }
    const struct record *record = &watch->record;
    observer->events[observer->events_added++ % EVENTS_KEPT] =
        (struct pml_event){.kind = kind,
                           .is_send = record->kind == RECORD_SEND,
                           .time = observer_now(observer),
                           .id = watch->id,
                           .bytes = bytes,
                           .context = record->context,
                           .process = record->peer,
                           .tag = record->tag};
}

void observer_unlock(struct pml *engine)
{
    struct observer *observer = engine->observer;
    void (*listener)(void) = observer->has_news ? observer->interest.listener : NULL;
    observer->has_news = false;
    pml_unlock_and_wake(engine);
    if (listener)
        listener();
}

bool pml_next_event(struct pml *engine, struct pml_event *event, uint64_t dropped[PML_EVENT_KINDS])
{
    struct observer *observer = engine->observer;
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
    const struct link *list = posted ? &engine->matcher.posted : &engine->matcher.unexpected;
    memset(lengths, 0, sources * sizeof *lengths);
    pml_lock(engine);
    for (struct link *link = list->next; link != list; link = link->next) {
        struct match_label label = posted ? CONTAINER_OF(link, struct match_receive, order)->pattern
                                          : CONTAINER_OF(link, struct match_message, order)->label;
        size_t place = (size_t)((int64_t)label.source - first);
        if (label.context == context && place < sources)
            lengths[place]++;
    }
    pml_unlock(engine);
}

size_t pml_unexpected_bytes(struct pml *engine, bool with_entries)
{
    const struct link *list = &engine->matcher.unexpected;
    pml_lock(engine);
    size_t bytes = with_entries ? engine->unexpected_bytes : 0;
    for (struct link *link = list->next; !with_entries && link != list; link = link->next)
        bytes += unexpected_of(CONTAINER_OF(link, struct match_message, order))->present;
    pml_unlock(engine);
    return bytes;
}

const char *pml_transport_name(const struct pml *engine, size_t index)
{
    return index < engine->bml.count ? engine->bml.transports[index]->component->name : NULL;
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
    for (size_t t = 0; t < engine->bml.count; t++)
        for (size_t p = 0; p < PML_PROTOCOLS; p++)
            if (is_named(transport, pml_transport_name(engine, t)) &&
                is_named(protocol, pml_protocol_names[p])) {
                sum.messages += engine->observer->traffic[sent][t][p].messages;
                sum.bytes += engine->observer->traffic[sent][t][p].bytes;
            }
    pml_unlock(engine);
    return sum;
}
