/* A short text file as people save it: with or without a byte-order mark, with the line ends of any
 * system, and with no-break spaces for spaces. */
#ifndef TERN_OPAL_UTIL_TEXT_FILE_H
#define TERN_OPAL_UTIL_TEXT_FILE_H

#include "opal/util/status.h"

struct text_file {
    char *text; /* from malloc; the lines point into it */
    char *rest;
    size_t line_number; /* of the line last returned */
};

/* `kind` is what a message calls the file. */
enum tern_status text_file_read(struct text_file *file, const char *kind, const char *path);

/* The next line without its end, which the caller may cut up; null after the last. */
char *text_file_line(struct text_file *file);

#endif
