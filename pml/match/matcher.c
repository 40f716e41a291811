#include "pml/match/matcher.h"

enum { ANY_TAG_BIT = 1, ANY_SOURCE_BIT = 2 };

static unsigned kind_of(struct pml_envelope bits)
{
    return (bits.tag == MATCH_ANY ? ANY_TAG_BIT : 0) |
           (bits.source == MATCH_ANY ? ANY_SOURCE_BIT : 0);
}

static size_t message_entry_offset(unsigned kind)
{
    return offsetof(struct match_message, entries) + kind * sizeof(struct index_entry);
}

void matcher_init(struct matcher *matcher)
{
    list_init(&matcher->posted);
    list_init(&matcher->unexpected);
    matcher->last_indexed_receive = &matcher->posted;
    matcher->next_age = 0;
    matcher->receive_kinds = 0;
    for (unsigned kind = 0; kind < MATCH_WILDCARDS; kind++) {
        bool any_source = kind & ANY_SOURCE_BIT, any_tag = kind & ANY_TAG_BIT;
        matcher->last_indexed_message[kind] = &matcher->unexpected;
        index_init(&matcher->receives[kind],
                   (ptrdiff_t)offsetof(struct match_receive, bits) -
                       (ptrdiff_t)offsetof(struct match_receive, entry),
                   any_source, any_tag);
        index_init(&matcher->messages[kind],
                   (ptrdiff_t)offsetof(struct match_message, envelope) -
                       (ptrdiff_t)message_entry_offset(kind),
                   any_source, any_tag);
    }
}

void matcher_destroy(struct matcher *matcher)
{
    for (unsigned kind = 0; kind < MATCH_WILDCARDS; kind++) {
        index_destroy(&matcher->receives[kind]);
        index_destroy(&matcher->messages[kind]);
    }
}

/* Searches past the indexed receives, and indexes those that it passes. */
static NOINLINE FLATTEN struct match_receive *walk_receives(struct matcher *matcher,
                                                            struct pml_envelope envelope)
{
    for (struct link *link = matcher->last_indexed_receive->next; link != &matcher->posted;
         link = link->next) {
        struct match_receive *receive = CONTAINER_OF(link, struct match_receive, order);
        if (match_fits(receive->bits, envelope))
            return receive;
        unsigned kind = kind_of(receive->bits);
        receive->indexed = true;
        receive->age = matcher->next_age++;
        index_add(&matcher->receives[kind], &receive->entry);
        matcher->receive_kinds |= 1U << kind;
        matcher->last_indexed_receive = link;
    }
    return NULL;
}

struct match_receive *matcher_search_receives(struct matcher *matcher, struct pml_envelope envelope)
{
    struct match_receive *oldest = NULL;
    for (unsigned kinds = matcher->receive_kinds; kinds; kinds &= kinds - 1) {
        struct index_entry *entry =
            index_oldest(&matcher->receives[__builtin_ctz(kinds)], envelope);
        struct match_receive *receive =
            entry ? CONTAINER_OF(entry, struct match_receive, entry) : NULL;
        if (receive && (!oldest || receive->age < oldest->age))
            oldest = receive;
    }
    return oldest ? oldest : walk_receives(matcher, envelope);
}

static NOINLINE FLATTEN struct match_message *walk_messages(struct matcher *matcher,
                                                            struct pml_envelope bits)
{
    unsigned kind = kind_of(bits);
    for (struct link *link = matcher->last_indexed_message[kind]->next;
         link != &matcher->unexpected; link = link->next) {
        struct match_message *message = CONTAINER_OF(link, struct match_message, order);
        if (match_fits(bits, message->envelope))
            return message;
        message->indexed |= 1U << kind;
        index_add(&matcher->messages[kind], &message->entries[kind]);
        matcher->last_indexed_message[kind] = link;
    }
    return NULL;
}

struct match_message *matcher_search_messages(struct matcher *matcher, struct pml_envelope bits)
{
    unsigned kind = kind_of(bits);
    struct index_entry *entry = index_oldest(&matcher->messages[kind], bits);
    return entry ? address_add(entry, -(ptrdiff_t)message_entry_offset(kind))
                 : walk_messages(matcher, bits);
}

void matcher_unindex_receive(struct matcher *matcher, struct match_receive *receive)
{
    unsigned kind = kind_of(receive->bits);
    index_remove(&matcher->receives[kind], &receive->entry);
    if (matcher->receives[kind].envelopes == 0)
        matcher->receive_kinds &= ~(1U << kind);
    if (matcher->last_indexed_receive == &receive->order)
        matcher->last_indexed_receive = receive->order.previous;
}

void matcher_unindex_message(struct matcher *matcher, struct match_message *message)
{
    for (unsigned kinds = message->indexed; kinds; kinds &= kinds - 1) {
        unsigned kind = (unsigned)__builtin_ctz(kinds);
        index_remove(&matcher->messages[kind], &message->entries[kind]);
        if (matcher->last_indexed_message[kind] == &message->order)
            matcher->last_indexed_message[kind] = message->order.previous;
    }
}
