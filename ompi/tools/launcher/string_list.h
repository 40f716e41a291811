/* A growing list of strings, such as a command line. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_STRING_LIST_H
#define TERN_OMPI_TOOLS_LAUNCHER_STRING_LIST_H

#include "opal/util/compiler.h"

struct string_list {
    char **items; /* ends with a null */
    uint32_t count;
};

PRINTF_LIKE(2, 3) void string_list_add(struct string_list *list, const char *format, ...);

/* `items` ends with a null. */
void string_list_add_all(struct string_list *list, const char *const *items);
#define STRING_LIST_ADD(list, ...)                                                                 \
    string_list_add_all(list, (const char *const[]){__VA_ARGS__, NULL})

/* Text from malloc: the items, with commas between them. */
char *string_list_join(const struct string_list *list);

/* Takes over `item`, which is from malloc. */
void string_list_insert_first(struct string_list *list, char *item);
void string_list_remove(struct string_list *list, uint32_t index);

/* A copy, from malloc, of the pointers alone. */
char **string_list_borrow(const struct string_list *list);

void string_list_free(struct string_list *list);

#endif
