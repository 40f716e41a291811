/* A growing list of strings, such as a command line. Nothing in it is ever freed. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_WORD_LIST_H
#define TERN_OMPI_TOOLS_LAUNCHER_WORD_LIST_H

#include "opal/util/compiler.h"

struct word_list {
    char **words; /* ends with a null */
    uint32_t count;
};

PRINTF_LIKE(2, 3) void word_add(struct word_list *list, const char *format, ...);

/* `words` ends with a null. */
void word_add_all(struct word_list *list, const char *const *words);
#define WORDS_ADD(list, ...) word_add_all(list, (const char *const[]){__VA_ARGS__, NULL})

#endif
