#include "ompi/tools/launcher/string_list.h"

#include "ompi/tools/launcher/report.h"

#include <stdlib.h>
#include <string.h>

/* The room, with the final null, doubles whenever it is full. */
static void make_room(struct string_list *list)
{
    size_t used = (size_t)list->count + 1;
    if (!(used & (used - 1)))
        list->items = (char **)reallocate_or_exit((void *)list->items, 2 * used, sizeof(char *));
}

void string_list_add(struct string_list *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    make_room(list);
    if (vasprintf(&list->items[list->count++], format, arguments) < 0)
        report_fatal(EXIT_FAILURE, "out of memory");
    list->items[list->count] = NULL;
    va_end(arguments);
}

void string_list_add_all(struct string_list *list, const char *const *items)
{
    while (*items)
        string_list_add(list, "%s", *items++);
}

char *string_list_join(const struct string_list *list)
{
    size_t bytes = 1;
    for (uint32_t i = 0; i < list->count; i++)
        bytes += strlen(list->items[i]) + 1;
    char *text = allocate_or_exit(bytes, 1), *end = text;
    for (uint32_t i = 0; i < list->count; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), list->items[i]);
    return text;
}

void string_list_insert_first(struct string_list *list, char *item)
{
    make_room(list);
    memmove((void *)(list->items + 1), (void *)list->items, list->count++ * sizeof(char *));
    list->items[0] = item;
    list->items[list->count] = NULL;
}

void string_list_remove(struct string_list *list, uint32_t index)
{
    char **item = list->items + index;
    free(*item);
    memmove((void *)item, (void *)(item + 1), (list->count-- - index) * sizeof *item);
}

char **string_list_borrow(const struct string_list *list)
{
    char **items = (char **)allocate_or_exit(list->count + 1, sizeof *items);
    return (char **)memcpy((void *)items, (void *)list->items, list->count * sizeof *items);
}

void string_list_free(struct string_list *list)
{
    for (uint32_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free((void *)list->items);
    *list = (struct string_list){0};
}
