/* Parameter names that are not in Tern's tables: Open MPI 4's names for parameters that Tern has,
 * Open MPI's names for features that Tern lacks, and typos. */
#ifndef TERN_OPAL_PARAM_NAMES_H
#define TERN_OPAL_PARAM_NAMES_H

#include "opal/param/param.h"

enum { PARAM_NAME_MAX = 128 };

struct param_name {
    char text[PARAM_NAME_MAX];
};

/* btl_vader_X is btl_sm_X. Any other name stays as it is. */
struct param_name param_name_current(const char *name);

/* The reverse; "" for a parameter that has had no other name. */
struct param_name param_name_former(const char *name);

/* Translates a value of Open MPI's parameter `name` into Tern's equivalent. */
const char *param_value_current(const char *name, const char *text);

/* Calls `warn` for each parameter that is set, is in none of the tables, and is not Open MPI's own.
 * `modules` is called only if `built_in` lacks a name. */
void param_report_unknown(param_tables *built_in, param_tables *modules,
                          void (*warn)(const char *line));

#endif
