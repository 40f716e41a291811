/* The matcher: which receive gets which message, by MPI's ordering rules.
 *
 * Each queue is a list in order of arrival, whose head is tested first, so traffic that comes in
 * order costs one comparison. A search that has to go further enters each item that it passes
 * into a hash index, and never passes it again: a match costs amortised constant time at any
 * depth, with any wildcards. No operation fails; without memory an index just stays small. */
#ifndef TERN_PML_MATCH_MATCHER_H
#define TERN_PML_MATCH_MATCHER_H

#include "opal/util/compiler.h"
#include "pml/match/index.h"

/* The kinds of match bits: 1 is added for any tag, and 2 for any source. */
enum { MATCH_WILDCARDS = 4 };

struct match_message {
    struct link order;
    struct pml_envelope envelope;
    uint8_t indexed; /* a bit for each kind of wildcard whose index holds it */
    struct index_entry entries[MATCH_WILDCARDS];
};

struct matcher {
    struct link posted, unexpected;
    /* Indexed items are a prefix of their queue. These are the last of each, or the queue. */
    struct link *last_indexed_receive, *last_indexed_message[MATCH_WILDCARDS];
    uint64_t next_age;
    unsigned receive_kinds; /* a bit for each index of receives that is not empty */
    struct index receives[MATCH_WILDCARDS], messages[MATCH_WILDCARDS];
};

void matcher_init(struct matcher *matcher);
void matcher_destroy(struct matcher *matcher);

struct match_receive *matcher_search_receives(struct matcher *matcher,
                                              struct pml_envelope envelope);
struct match_message *matcher_search_messages(struct matcher *matcher, struct pml_envelope bits);
void matcher_unindex_receive(struct matcher *matcher, struct match_receive *receive);
void matcher_unindex_message(struct matcher *matcher, struct match_message *message);

static inline void matcher_add_receive(struct matcher *matcher, struct match_receive *receive,
                                       struct pml_envelope bits)
{
    receive->bits = bits;
    receive->indexed = false;
    list_append(&matcher->posted, &receive->order);
}

static inline void matcher_add_message(struct matcher *matcher, struct match_message *message,
                                       struct pml_envelope envelope)
{
    message->envelope = envelope;
    message->indexed = 0;
    list_append(&matcher->unexpected, &message->order);
}

/* The oldest receive of all, if a message fits it; or null. */
static inline struct match_receive *matcher_first_receive(struct matcher *matcher,
                                                          struct pml_envelope envelope)
{
    if (list_is_empty(&matcher->posted))
        return NULL;
    struct match_receive *head = CONTAINER_OF(matcher->posted.next, struct match_receive, order);
    return match_fits(head->bits, envelope) ? head : NULL;
}

/* The oldest receive that a message fits, left in its queue; or null. */
static inline struct match_receive *matcher_find_receive(struct matcher *matcher,
                                                         struct pml_envelope envelope)
{
    struct match_receive *head = matcher_first_receive(matcher, envelope);
    return head || list_is_empty(&matcher->posted) ? head
                                                   : matcher_search_receives(matcher, envelope);
}

/* The oldest message that fits the match bits, left in its queue; or null. */
static inline struct match_message *matcher_find_message(struct matcher *matcher,
                                                         struct pml_envelope bits)
{
    if (list_is_empty(&matcher->unexpected))
        return NULL;
    struct match_message *head =
        CONTAINER_OF(matcher->unexpected.next, struct match_message, order);
    return match_fits(bits, head->envelope) ? head : matcher_search_messages(matcher, bits);
}

static inline void matcher_remove_receive(struct matcher *matcher, struct match_receive *receive)
{
    if (receive->indexed)
        matcher_unindex_receive(matcher, receive);
    list_remove(&receive->order);
}

static inline void matcher_remove_message(struct matcher *matcher, struct match_message *message)
{
    if (message->indexed)
        matcher_unindex_message(matcher, message);
    list_remove(&message->order);
}

#endif
