/* An intrusive, circular, doubly linked list. The list itself is a link that holds no item. */
#ifndef TERN_OPAL_UTIL_LIST_H
#define TERN_OPAL_UTIL_LIST_H

#include <stdbool.h>

struct link {
    struct link *next, *previous;
};

static inline void list_init(struct link *list)
{
    list->next = list->previous = list;
}

static inline bool list_is_empty(const struct link *list)
{
    return list->next == list;
}

static inline void list_append(struct link *list, struct link *item)
{
    struct link *last = list->previous;
    item->next = list;
    item->previous = last;
    last->next = item;
    list->previous = item;
}

static inline void list_remove(struct link *item)
{
    struct link *next = item->next, *previous = item->previous;
    previous->next = next;
    next->previous = previous;
}

/* The list is not empty. */
static inline struct link *list_take_first(struct link *list)
{
    struct link *first = list->next;
    list->next = first->next;
    first->next->previous = list;
    return first;
}

/* Appends the items of `from`, which is then empty. */
static inline void list_move_all(struct link *list, struct link *from)
{
    if (list_is_empty(from))
        return;
    from->next->previous = list->previous;
    list->previous->next = from->next;
    from->previous->next = list;
    list->previous = from->previous;
    list_init(from);
}

#endif
