/* MCA parameters. A module describes its settings structure in one table, which drives parsing,
 * help and the reference in docs/. A value comes from `mpirun --mca`, the environment, a file, or
 * else the table. */
#ifndef TERN_OPAL_PARAM_PARAM_H
#define TERN_OPAL_PARAM_PARAM_H

#include "opal/util/status.h"

#include <stdbool.h>

enum param_type {
    PARAM_SIZE,   /* size_t; a count, or bytes with an optional k, m or g */
    PARAM_BOOL,   /* bool */
    PARAM_CHOICE, /* an enum: the index into `choices` */
    PARAM_TEXT,   /* const char *, valid as long as the environment is unchanged */
    /* Times: a size_t in that unit. The user may write another, as in 90s, 5m or 2h. */
    PARAM_SECONDS,
    PARAM_MICROSECONDS,
};

struct param {
    const char *name;
    enum param_type type;
    size_t offset;        /* of the value in the module's settings */
    const char *fallback; /* the default, as a user would write it */
    size_t min, max;      /* sizes and times */
    union {
        const char *choices; /* PARAM_CHOICE: names separated by commas */
        /* Sizes and times, optional: this host's default, or null where `fallback` holds. */
        const char *(*host_default)(void);
    };
    const char *help;
};

static inline bool param_is_number(const struct param *param)
{
    return param->type == PARAM_SIZE || param->type == PARAM_SECONDS ||
           param->type == PARAM_MICROSECONDS;
}

struct param_table {
    const struct param *params;
    size_t count;
};

/* Fills `settings`. A bad value gives TERN_BAD_VALUE, with a message that names its source and the
 * allowed values. */
enum tern_status param_read(const struct param_table *table, void *settings);

/* Returns the table at `index`, or null past the last. */
typedef const struct param_table *param_tables(size_t index);

/* Fails as param_read would for any of the tables. */
enum tern_status param_check(param_tables *tables);

/* For each of the table's parameters that status_text() mentions, appends where it was set. `table`
 * may be null. */
void param_blame(const struct param_table *table);

/* The default on this host. */
const char *param_default(const struct param *param);

/* The text that is set for a parameter, or else its default, and where it came from: "--mca", a
 * variable, PATH:LINE or "default". `*source` is valid until this thread next looks a parameter up.
 */
const char *param_text(const struct param *param, const char **source);

/* Stores what `text` means at `value`, which has the parameter's type; or gives TERN_BAD_VALUE. */
enum tern_status param_parse(const struct param *param, const char *text, void *value);

/* Sets a value that takes precedence over every other source in later reads, and is reported as
 * coming from `source`. Copies the strings; false if out of memory. */
bool param_override(const char *name, const char *text, const char *source);

/* A module that uses a different number from the one it read records it here, so that tern_info and
 * MPI_T show the value in force. Later reads are not affected. */
void param_adjust(const char *name, size_t value);

#endif
