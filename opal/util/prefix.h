/* Tests a text against several beginnings. */
#ifndef TERN_OPAL_UTIL_PREFIX_H
#define TERN_OPAL_UTIL_PREFIX_H

#include <string.h>

#define PREFIXES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define BEGINS_WITH(text, ...) (prefix_find(text, PREFIXES(__VA_ARGS__)) != NULL)

/* The first of the prefixes that the text begins with; or null, which also ends the list. */
static inline const char *prefix_find(const char *text, const char *const *prefixes)
{
    while (*prefixes && strncmp(text, *prefixes, strlen(*prefixes)) != 0)
        prefixes++;
    return *prefixes;
}

#endif
