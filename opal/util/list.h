/* An intrusive, circular, doubly linked list. The list itself is a link that holds no item. */
#ifndef TERN_OPAL_UTIL_LIST_H
#define TERN_OPAL_UTIL_LIST_H

#include <stdbool.h>
#include <stddef.h>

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

/* These two are for an item that `list_init` has linked to itself. It is so whenever it is in no
 * list, and either may be repeated. */
static inline void list_join(struct link *list, struct link *item)
{
    if (list_is_empty(item))
        list_append(list, item);
}

static inline void list_leave(struct link *item)
{
    list_remove(item);
    list_init(item);
}

/* The structure that has `link` at `offset`; null at the end of the list. */
static inline void *list_item(const struct link *list, struct link *link, size_t offset)
{
    return link == list ? NULL : (char *)link - offset;
}

/* A loop over the list, whose items are linked by `member`. The body may remove or free the current
 * item, and no other. */
// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are a type and names
#define LIST_EACH(type, item, list, member)                                                        \
    for (type *item = list_item(list, (list)->next, offsetof(type, member)), *item##_next;         \
         item && (item##_next = list_item(list, item->member.next, offsetof(type, member)), true); \
         item = item##_next)
// NOLINTEND(bugprone-macro-parentheses)

#endif
