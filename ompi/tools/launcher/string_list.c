#include "ompi/tools/launcher/string_list.h"

#include "ompi/tools/launcher/report.h"

#include <stdlib.h>

void string_list_add(struct string_list *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    list->items = (char **)reallocarray((void *)list->items, list->count + 2, sizeof(char *));
    if (!list->items || vasprintf(&list->items[list->count++], format, arguments) < 0)
        report_fatal(EXIT_FAILURE, "out of memory");
    list->items[list->count] = NULL;
    va_end(arguments);
}

void string_list_add_all(struct string_list *list, const char *const *items)
{
    while (*items)
        string_list_add(list, "%s", *items++);
}

void string_list_free(struct string_list *list)
{
    for (uint32_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free((void *)list->items);
    *list = (struct string_list){0};
}
