/* The names that people give: Open MPI 4's for parameters that Tern has, Open MPI's for things that
 * Tern lacks, and mistakes. */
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

/* The text that means to Tern what `text` meant to Open MPI's parameter `name`. */
const char *param_value_current(const char *name, const char *text);

/* Says a line for each name that is set, is in none of the tables, and is not Open MPI's own.
 * `modules` is called only if `built_in` lacks a name. */
void param_report_unknown(param_tables *built_in, param_tables *modules,
                          void (*say)(const char *line));

#endif
