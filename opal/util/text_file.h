/* Reads a short text file, such as a hostfile. It accepts a byte-order mark, the line endings of
 * any system, and no-break spaces in place of spaces. */
#ifndef TERN_OPAL_UTIL_TEXT_FILE_H
#define TERN_OPAL_UTIL_TEXT_FILE_H

#include "opal/util/status.h"

struct text_file {
    char *text; /* from malloc; the lines point into it */
    char *rest;
    size_t line_number; /* of the line last returned */
};

/* `kind` names the file in error messages, as in "hostfile". */
enum tern_status text_file_read(struct text_file *file, const char *kind, const char *path);

/* The next line without its line ending, or null after the last. The caller may modify it. */
char *text_file_line(struct text_file *file);

#endif
