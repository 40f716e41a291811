/* A parameter's value as tools show it. */
#ifndef TERN_OPAL_PARAM_VALUE_H
#define TERN_OPAL_PARAM_VALUE_H

#include "opal/param/param.h"

union param_value {
    size_t number;
    bool truth;
    int choice;
    const char *text;
};

/* The value that was set, or a module's adjustment of it: see param_adjust. Fails as param_parse
 * does. */
enum tern_status param_in_force(const struct param *param, union param_value *value);

struct param_number_text {
    char text[32];
};

/* A size or a time as a user would write it, such as 64k or 5m. */
struct param_number_text param_format_number(const struct param *param, size_t number);

#endif
