/* Files of parameters. A line is `NAME = VALUE`, or any number of `--mca NAME VALUE` and
 * `-x NAME[=VALUE]` as in Open MPI's --tune files. A value may be in quotes. Outside those a #
 * begins a comment, unless it is inside a word. */
#ifndef TERN_OPAL_PARAM_FILE_H
#define TERN_OPAL_PARAM_FILE_H

#include "opal/util/status.h"

/* A value that is not in the environment. One block from malloc. */
struct param_entry {
    struct param_entry *next;
    const char *text, *source;
    const char *before_hash; /* the text up to any #, for parameters whose values never hold one */
    char name[];
};

/* Copies the strings. Null if out of memory. */
struct param_entry *param_entry_new(const char *name, const char *text, const char *source);

/* Each in order of precedence. A variable's name is NAME=VALUE or NAME, and it has no text. */
struct param_lists {
    struct param_entry *parameters, *variables;
};

/* Puts the file's entries in front of the lists, the last first. Their source is PATH:LINE. */
enum tern_status param_file_read(const char *path, struct param_lists *lists);

#endif
