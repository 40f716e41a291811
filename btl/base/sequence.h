/* Ordering and credits for packets that a network may reorder or refuse. The sender numbers its
 * packets, and keeps those that find no room in a backlog. The receiver holds those that come early
 * or that the engine refuses, until their turn. Numbers wrap around. Nothing here allocates. */
#ifndef TERN_BTL_BASE_SEQUENCE_H
#define TERN_BTL_BASE_SEQUENCE_H

#include "opal/util/compiler.h"
#include "opal/util/list.h"

static inline bool sequence_is_after(uint32_t one, uint32_t other)
{
    return (int32_t)(one - other) > 0;
}

/* ---- Sending ---- */

struct sequence_out {
    uint32_t next;
    uint32_t acknowledged; /* the receiver's `next`, as last heard */
    struct link backlog;
};

/* Whether another packet may be sent, if at most `window` may be unacknowledged. */
static inline bool sequence_has_credit(const struct sequence_out *out, uint32_t window)
{
    return out->next - out->acknowledged < window;
}

/* True if that returned any credit. A packet that was overtaken brings an older count. */
static inline bool sequence_acknowledge(struct sequence_out *out, uint32_t count)
{
    bool is_new = count - out->acknowledged - 1 < out->next - out->acknowledged;
    if (is_new)
        out->acknowledged = count;
    return is_new;
}

/* Hands the backlog's packets over in order, until `transmit` refuses one. True if any went. */
static inline bool sequence_flush(struct sequence_out *out, bool (*transmit)(struct link *packet))
{
    bool moved = false;
    for (; !list_is_empty(&out->backlog); moved = true) {
        struct link *packet = list_take_first(&out->backlog);
        if (!transmit(packet)) {
            list_append(out->backlog.next, packet);
            break;
        }
    }
    return moved;
}

/* ---- Receiving ---- */

/* Part of a packet that is held. */
struct sequence_item {
    struct link link;
    uint32_t number;
};

struct sequence_in {
    uint32_t next; /* the number to deliver next */
    uint32_t held_count;
    struct link held; /* in order */
};

/* The link after which a packet of that number belongs. Null for a duplicate, or for one that is
 * not among the next `window`. The search is from the end, where nearly all belong. */
static inline struct link *sequence_place(struct sequence_in *in, uint32_t number, uint32_t window)
{
    if (number - in->next >= window)
        return NULL;
    struct link *place = in->held.previous;
    for (; place != &in->held; place = place->previous) {
        uint32_t held = CONTAINER_OF(place, struct sequence_item, link)->number;
        if (!sequence_is_after(held, number))
            return held == number ? NULL : place;
    }
    return place;
}

/* The item's number is one that `sequence_place` accepts. */
static inline void sequence_hold(struct sequence_in *in, struct sequence_item *item)
{
    list_append(sequence_place(in, item->number, UINT32_MAX)->next, &item->link);
    in->held_count++;
}

/* The held packet whose turn it is; or null. */
static inline struct sequence_item *sequence_due(struct sequence_in *in)
{
    struct sequence_item *first =
        list_item(&in->held, in->held.next, offsetof(struct sequence_item, link));
    return first && first->number == in->next ? first : NULL;
}

/* Counts the next packet as delivered. If it was held, it leaves the list. */
static inline void sequence_advance(struct sequence_in *in, bool was_held)
{
    if (was_held) {
        list_take_first(&in->held);
        in->held_count--;
    }
    in->next++;
}

/* Empties the list of held packets, which the caller has freed. */
static inline void sequence_forget(struct sequence_in *in)
{
    list_init(&in->held);
    in->held_count = 0;
}

/* The first number that is neither delivered nor held. */
static inline uint32_t sequence_first_missing(const struct sequence_in *in)
{
    uint32_t missing = in->next;
    LIST_EACH (const struct sequence_item, item, &in->held, link)
        missing += item->number == missing;
    return missing;
}

#endif
