/* An intrusive, circular, doubly linked list. The list itself is a link that holds no item. */
#ifndef TERN_OPAL_LIST_H
#define TERN_OPAL_LIST_H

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

#endif
