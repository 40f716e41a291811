/* Lists of names, separated by commas or spaces. No name has a #, so one begins a comment. */
#ifndef TERN_OPAL_UTIL_NAMES_H
#define TERN_OPAL_UTIL_NAMES_H

#include <string.h>

/* Steps past a name of `length` bytes, 0 at first, to the next one, and returns its length; 0 at
 * the end. */
static inline size_t names_next(const char **list, size_t length)
{
    *list += length;
    *list += strspn(*list, ", ");
    return strcspn(*list, ", #");
}

#endif
