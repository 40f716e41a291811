/* Files of parameters. A line is `NAME = VALUE`, or any number of `--mca NAME VALUE` as in Open
 * MPI's --tune files. A value may be in quotes, and outside those a # begins a comment. */
#ifndef TERN_OPAL_PARAM_FILE_H
#define TERN_OPAL_PARAM_FILE_H

#include "opal/status.h"

/* A value that is not in the environment. One block from malloc. */
struct param_entry {
    struct param_entry *next;
    const char *text, *source;
    char name[];
};

/* Copies the strings. Null if out of memory. */
struct param_entry *param_entry_new(const char *name, const char *text, const char *source);

/* Puts the file's entries in front of `*list`, the last line first. Their source is PATH:LINE. */
enum tern_status param_file_read(const char *path, struct param_entry **list);

#endif
