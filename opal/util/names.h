/* Lists of names, separated by commas or spaces. A # begins a comment. */
#ifndef TERN_OPAL_UTIL_NAMES_H
#define TERN_OPAL_UTIL_NAMES_H

#include <string.h>

/* Advances `*list` past the current name, whose `length` is 0 at first, and returns the length of
 * the next one; 0 at the end. */
static inline size_t names_next(const char **list, size_t length)
{
    *list += length;
    *list += strspn(*list, ", ");
    return strcspn(*list, ", #");
}

#endif
