#include "opal/param.h"

#include <ctype.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *const PREFIXES[] = {"TERN_MCA_", "OMPI_MCA_"};
static const char DEFAULT_SOURCE[] = "default";

/* Newest first, and never freed: settings may point into them. */
static struct override {
    struct override *next;
    const char *text;
    char name[];
} * _Atomic overrides;

bool param_override(const char *name, const char *text)
{
    struct override *override = malloc(sizeof *override + strlen(name) + strlen(text) + 2);
    if (!override)
        return false;
    override->text = strcpy(stpcpy(override->name, name) + 1, text);
    override->next = overrides;
    while (!atomic_compare_exchange_weak(&overrides, &override->next, override)) {
    }
    return true;
}

const char *param_text(const struct param *param, const char **source)
{
    *source = "MPI_T";
    for (const struct override *override = overrides; override; override = override->next)
        if (strcmp(override->name, param->name) == 0)
            return override->text;
    for (size_t i = 0; i < LENGTH_OF(PREFIXES); i++) {
        char variable[128];
        snprintf(variable, sizeof variable, "%s%s", PREFIXES[i], param->name);
        const char *text = getenv(variable);
        if (text) {
            *source = PREFIXES[i];
            return text;
        }
    }
    *source = DEFAULT_SOURCE;
    return param->fallback;
}

/* The position of `word` in a list separated by commas, in any case; or -1. */
static int position_in(const char *list, const char *word)
{
    for (int position = 0; *list; position++) {
        size_t length = strcspn(list, ",");
        if (length == strlen(word) && strncasecmp(list, word, length) == 0)
            return position;
        list += length + (list[length] == ',');
    }
    return -1;
}

static bool parse_size(const char *text, size_t *value)
{
    if (!isdigit((unsigned char)*text))
        return false;
    char *suffix;
    errno = 0;
    unsigned long long number = strtoull(text, &suffix, strncasecmp(text, "0x", 2) ? 10 : 16);
    int unit = position_in("k,kb,kib,m,mb,mib,g,gb,gib", suffix);
    if (errno || (*suffix && unit < 0))
        return false;
    size_t scale = unit < 0 ? 1 : (size_t)1 << (10 * (unit / 3 + 1));
    return !__builtin_mul_overflow(number, scale, value);
}

/* Stores the value, or says what would have been allowed. */
static bool parse(const struct param *param, const char *text, void *value, char *allowed,
                  size_t room)
{
    int position;
    switch (param->type) {
    case PARAM_SIZE:
        snprintf(allowed, room, "a whole number from %zu to %zu, which may end in k, m or g",
                 param->min, param->max);
        return parse_size(text, value) && *(size_t *)value >= param->min &&
               *(size_t *)value <= param->max;
    case PARAM_BOOL:
        snprintf(allowed, room, "true or false");
        position = position_in("0,1,false,true,no,yes,off,on", text);
        *(bool *)value = position % 2 == 1;
        return position >= 0;
    case PARAM_CHOICE:
        snprintf(allowed, room, "one of %s", param->choices);
        position = position_in(param->choices, text);
        memcpy(value, &position, sizeof position);
        return position >= 0;
    case PARAM_TEXT:
        *(const char **)value = text;
        return true;
    }
    return false;
}

enum tern_status param_parse(const struct param *param, const char *text, void *value)
{
    char allowed[160];
    if (parse(param, text, value, allowed, sizeof allowed))
        return TERN_OK;
    return status_fail(TERN_BAD_VALUE, "parameter %s is \"%.60s\"; it must be %s", param->name,
                       text, allowed);
}

enum tern_status param_read(const struct param_table *table, void *settings)
{
    for (size_t i = 0; i < table->count; i++) {
        const struct param *param = &table->params[i];
        const char *source, *text = param_text(param, &source);
        char allowed[160];
        if (!parse(param, text, (char *)settings + param->offset, allowed, sizeof allowed))
            return status_fail(TERN_BAD_VALUE,
                               "parameter %s is \"%.60s\" (from %s%s); it must be %s", param->name,
                               text, source, param->name, allowed);
    }
    return TERN_OK;
}
