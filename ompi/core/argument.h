/* Checks and conversions for the arguments that many calls have in common. */
#ifndef TERN_OMPI_CORE_ARGUMENT_H
#define TERN_OMPI_CORE_ARGUMENT_H

#include "ompi/core/error.h"

#include <string.h>

/* For the pointers that entry points leave unchecked. */
static inline int argument_check_pointer(const char *name, const void *pointer)
{
    return pointer ? MPI_SUCCESS
                   : error_fail(MPI_ERR_ARG, "the argument '%s' is a null pointer", name);
}

/* An empty array may be null. */
static inline int argument_check_array(const char *name, const void *array, int64_t length)
{
    if (length < 0)
        return error_fail(MPI_ERR_ARG, "the length of '%s' is negative: %lld", name,
                          (long long)length);
    return length ? argument_check_pointer(name, array) : MPI_SUCCESS;
}

/* Copies as much of `text` as fits in `room` bytes, a terminator included; returns its length. */
static inline int argument_copy_text(char *to, size_t room, const char *text)
{
    size_t length = strnlen(text, room - 1);
    memcpy(to, text, length);
    to[length] = '\0';
    return (int)length;
}

#endif
