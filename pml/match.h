/* The matcher: which receive gets which message, by MPI's ordering rules.
 *
 * Each queue is a list in order of arrival, whose head is tested first, so traffic that comes in
 * order costs one comparison. A search that has to go further enters each item that it passes
 * into a hash index, and never passes it again: a match costs amortised constant time at any
 * depth, for all four patterns. No operation fails; without memory an index just stays small. */
#ifndef TERN_PML_MATCH_H
#define TERN_PML_MATCH_H

#include "opal/util/compiler.h"
#include "pml/index.h"

enum { MATCH_ANY = -1 };

/* Bit 0: any tag. Bit 1: any source. */
enum { MATCH_PATTERNS = 4 };

struct match_receive {
    struct link order;
    struct match_label pattern;
    bool indexed;
    uint64_t age; /* when indexed: smaller is older */
    struct index_entry entry;
};

struct match_message {
    struct link order;
    struct match_label label;
    uint8_t indexed; /* a bit for each pattern whose index holds it */
    struct index_entry entries[MATCH_PATTERNS];
};

struct matcher {
    struct link posted, unexpected;
    /* Indexed items are a prefix of their queue. These are the last of each, or the queue. */
    struct link *last_indexed_receive, *last_indexed_message[MATCH_PATTERNS];
    uint64_t next_age;
    unsigned receive_kinds; /* a bit for each index of receives that is not empty */
    struct index receives[MATCH_PATTERNS], messages[MATCH_PATTERNS];
};

void match_init(struct matcher *matcher);
void match_destroy(struct matcher *matcher);

struct match_receive *match_search_receives(struct matcher *matcher, struct match_label label);
struct match_message *match_search_messages(struct matcher *matcher, struct match_label pattern);
void match_unindex_receive(struct matcher *matcher, struct match_receive *receive);
void match_unindex_message(struct matcher *matcher, struct match_message *message);

static inline bool match_fits(struct match_label pattern, struct match_label label)
{
    return pattern.context == label.context &&
           (pattern.source == label.source || pattern.source == MATCH_ANY) &&
           (pattern.tag == label.tag || pattern.tag == MATCH_ANY);
}

static inline void match_add_receive(struct matcher *matcher, struct match_receive *receive,
                                     struct match_label pattern)
{
    receive->pattern = pattern;
    receive->indexed = false;
    list_append(&matcher->posted, &receive->order);
}

static inline void match_add_message(struct matcher *matcher, struct match_message *message,
                                     struct match_label label)
{
    message->label = label;
    message->indexed = 0;
    list_append(&matcher->unexpected, &message->order);
}

/* The oldest receive of all, if a message fits it; or null. */
static inline struct match_receive *match_first_receive(struct matcher *matcher,
                                                        struct match_label label)
{
    if (list_is_empty(&matcher->posted))
        return NULL;
    struct match_receive *head = CONTAINER_OF(matcher->posted.next, struct match_receive, order);
    return match_fits(head->pattern, label) ? head : NULL;
}

/* The oldest receive that a message fits, left in its queue; or null. */
static inline struct match_receive *match_find_receive(struct matcher *matcher,
                                                       struct match_label label)
{
    struct match_receive *head = match_first_receive(matcher, label);
    return head || list_is_empty(&matcher->posted) ? head : match_search_receives(matcher, label);
}

/* The oldest message that fits a pattern, left in its queue; or null. */
static inline struct match_message *match_find_message(struct matcher *matcher,
                                                       struct match_label pattern)
{
    if (list_is_empty(&matcher->unexpected))
        return NULL;
    struct match_message *head =
        CONTAINER_OF(matcher->unexpected.next, struct match_message, order);
    return match_fits(pattern, head->label) ? head : match_search_messages(matcher, pattern);
}

static inline void match_remove_receive(struct matcher *matcher, struct match_receive *receive)
{
    if (receive->indexed)
        match_unindex_receive(matcher, receive);
    list_remove(&receive->order);
}

static inline void match_remove_message(struct matcher *matcher, struct match_message *message)
{
    if (message->indexed)
        match_unindex_message(matcher, message);
    list_remove(&message->order);
}

#endif
