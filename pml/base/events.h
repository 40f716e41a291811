/* The events of a message's life. Counters, traces and tools subscribe to them, and change nothing
 * that the protocols see. The fast paths raise no events, so they are closed while there is a
 * subscriber. */
#ifndef TERN_PML_BASE_EVENTS_H
#define TERN_PML_BASE_EVENTS_H

#include "opal/util/spans.h"
#include "pml/base/protocol.h"

struct pml_subscriber {
    void (*send_started)(const struct pml_request *send);
    void (*envelope_sent)(const struct pml_request *send, bool is_eager);

    /* `queued` is null unless the message is unexpected. */
    void (*arrived)(struct bml_peer *peer, struct pml_envelope envelope, size_t bytes,
                    struct pml_message *queued);
    /* If it is not `dropped`, a probe has taken it. */
    void (*dequeued)(struct pml_message *message, bool dropped);

    /* A receive is posted or takes an unexpected message, and is then matched. The first `exposed`
     * bytes of its buffer may be written at once. */
    void (*posted)(struct pml *engine, const struct pml_request *receive);
    void (*taken)(const struct pml_request *receive, struct pml_message *message);
    void (*matched)(const struct pml_request *receive, struct pml_envelope envelope, bool is_eager,
                    size_t exposed);
    /* A transport may now write this range of a receive's buffer. */
    void (*exposed)(const struct pml_request *receive, struct span range);

    /* A range of a send or receive moves. If the engine is to unpack it, this comes first. */
    void (*moved)(const struct pml_request *request, struct span range);
    /* All the data of a rendezvous has moved, at last by that enum pml_protocol. The value may come
     * from a peer, unchecked. */
    void (*transferred)(const struct pml_request *request, unsigned protocol);
    void (*completed)(struct pml *engine, const struct pml_request *request);
};

#define PML_EVENT(engine, event, ...)                                                              \
    (UNLIKELY((engine)->subscriber) ? (engine)->subscriber->event(__VA_ARGS__) : (void)0)

/* Does a blocking call's wait, without the lock: for the request, or if that is null, until
 * `ready`.
 */
typedef void pml_wait_function(struct pml *engine, const struct pml_request *request,
                               bool (*ready)(const void *), const void *argument);

#endif
