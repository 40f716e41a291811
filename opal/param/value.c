#include "opal/param/value.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct adjustment {
    struct adjustment *next;
    size_t value;
    char name[];
} * adjustments;

static struct adjustment *find(const char *name)
{
    struct adjustment *found = adjustments;
    while (found && strcmp(found->name, name) != 0)
        found = found->next;
    return found;
}

void param_adjust(const char *name, size_t value)
{
    pthread_mutex_lock(&lock);
    struct adjustment *adjustment = find(name);
    if (!adjustment && (adjustment = malloc(sizeof *adjustment + strlen(name) + 1))) {
        stpcpy(adjustment->name, name);
        adjustment->next = adjustments;
        adjustments = adjustment;
    }
    if (adjustment)
        adjustment->value = value;
    pthread_mutex_unlock(&lock);
}

enum tern_status param_in_force(const struct param *param, union param_value *value)
{
    const char *source;
    enum tern_status status = param_parse(param, param_text(param, &source), value);
    pthread_mutex_lock(&lock);
    const struct adjustment *adjustment = find(param->name);
    if (adjustment)
        value->number = adjustment->value;
    pthread_mutex_unlock(&lock);
    return status;
}

struct param_number_text param_format_number(const struct param *param, size_t number)
{
    static const struct unit {
        enum param_type type;
        size_t scale;
        const char *suffix;
    } units[] = {{PARAM_SIZE, 1 << 30, "g"},
                 {PARAM_SIZE, 1 << 20, "m"},
                 {PARAM_SIZE, 1 << 10, "k"},
                 {PARAM_SECONDS, 3600, "h"},
                 {PARAM_SECONDS, 60, "m"},
                 {PARAM_SECONDS, 1, "s"},
                 {PARAM_MICROSECONDS, 3600000000, "h"},
                 {PARAM_MICROSECONDS, 1000000, "s"}};
    struct unit unit = {.scale = 1, .suffix = ""};
    for (size_t i = 0; number && !*unit.suffix && i < LENGTH_OF(units); i++)
        if (units[i].type == param->type && number % units[i].scale == 0)
            unit = units[i];
    struct param_number_text formatted;
    snprintf(formatted.text, sizeof formatted.text, "%zu%s", number / unit.scale, unit.suffix);
    return formatted;
}
