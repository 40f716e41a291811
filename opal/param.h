/* MCA parameters. A module describes its settings structure in one table, which drives parsing,
 * help and the reference in docs/. A value comes from `mpirun --mca`, the environment, a file, or
 * else the table. */
#ifndef TERN_OPAL_PARAM_H
#define TERN_OPAL_PARAM_H

#include "opal/status.h"

#include <stdbool.h>

enum param_type {
    PARAM_SIZE,   /* size_t; a count, or bytes with an optional k, m or g */
    PARAM_BOOL,   /* bool */
    PARAM_CHOICE, /* an enum: the index into `choices` */
    PARAM_TEXT,   /* const char *, valid as long as the environment is unchanged */
};

struct param {
    const char *name;
    enum param_type type;
    size_t offset;        /* of the value in the module's settings */
    const char *fallback; /* the default, as a user would write it */
    size_t min, max;      /* PARAM_SIZE */
    const char *choices;  /* PARAM_CHOICE: names separated by commas */
    const char *help;
};

struct param_table {
    const struct param *params;
    size_t count;
};

/* Fills `settings`. A bad value gives TERN_BAD_VALUE, worded with its source and what is allowed.
 */
enum tern_status param_read(const struct param_table *table, void *settings);

/* Gives table after table, and null past the last. */
typedef const struct param_table *param_tables(size_t index);

/* Fails as param_read would for any of the tables. */
enum tern_status param_check(param_tables *tables);

/* Adds to status_text() where the table's parameters that it names were set. `table` may be null.
 */
void param_blame(const struct param_table *table);

/* The text in force for a parameter, and where it came from: "--mca", a variable, PATH:LINE or
 * "default". `*source` is valid until this thread next looks a parameter up. */
const char *param_text(const struct param *param, const char **source);

/* Stores what `text` means at `value`, which has the parameter's type; or gives TERN_BAD_VALUE. */
enum tern_status param_parse(const struct param *param, const char *text, void *value);

/* Outranks every other source in later reads, as `source`. Copies all; false if out of memory. */
bool param_override(const char *name, const char *text, const char *source);

#endif
