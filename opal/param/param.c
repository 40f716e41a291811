#include "opal/param/param.h"

#include "opal/param/sources.h"
#include "opal/sys/clock.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
    suffix += strspn(suffix, " ");
    int unit = position_in("k,kb,kib,m,mb,mib,g,gb,gib", suffix);
    if (errno || (*suffix && unit < 0))
        return false;
    size_t scale = unit < 0 ? 1 : (size_t)1 << (10 * (unit / 3 + 1));
    return !__builtin_mul_overflow(number, scale, value);
}

static bool parse_time(const char *text, uint64_t unit, size_t *value)
{
    static const uint64_t units[] = {MICROSECOND,   MILLISECOND,   SECOND,         SECOND,
                                     60LL * SECOND, 60LL * SECOND, 3600LL * SECOND};
    const char *suffix = text + strspn(text, "0123456789");
    int position = position_in("us,ms,s,sec,m,min,h", suffix + strspn(suffix, " "));
    if (position < 0) /* an m in a time never means mega */
        return !strpbrk(text, "mM") && parse_size(text, value);
    uint64_t nanoseconds;
    if (suffix == text ||
        __builtin_mul_overflow(strtoull(text, NULL, 10), units[position], &nanoseconds))
        return false;
    *value = nanoseconds / unit;
    return nanoseconds % unit == 0;
}

static bool is_in_range(const struct param *param, const size_t *value)
{
    return *value >= param->min && *value <= param->max;
}

/* Stores the value. On failure, `allowed` describes the valid values. */
static bool parse(const struct param *param, const char *text, void *value, char *allowed,
                  size_t room)
{
    int position;
    switch (param->type) {
    case PARAM_SIZE:
        snprintf(allowed, room, "a whole number from %zu to %zu, which may end in k, m or g",
                 param->min, param->max);
        return parse_size(text, value) && is_in_range(param, value);
    case PARAM_SECONDS:
        snprintf(allowed, room, "from %zu to %zu whole seconds, or a time such as 90s, 5m or 2h",
                 param->min, param->max);
        return parse_time(text, SECOND, value) && is_in_range(param, value);
    case PARAM_MICROSECONDS:
        snprintf(allowed, room, "from %zu to %zu whole microseconds, or a time such as 5ms or 2s",
                 param->min, param->max);
        return parse_time(text, MICROSECOND, value) && is_in_range(param, value);
    case PARAM_BOOL:
        snprintf(allowed, room, "true or false");
        position = position_in("0,1,false,true,no,yes,off,on,f,t,n,y,disabled,enabled", text);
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

const char *param_default(const struct param *param)
{
    const char *text = param_is_number(param) && param->host_default ? param->host_default() : NULL;
    return text ? text : param->fallback;
}

static enum tern_status read_one(const struct param *param, void *value)
{
    const char *source, *text = param_text(param, &source);
    char allowed[160];
    if (parse(param, text, value, allowed, sizeof allowed))
        return TERN_OK;
    return status_fail(TERN_BAD_VALUE, "parameter %s is \"%.60s\" (from %s); it must be %s",
                       param->name, text, source, allowed);
}

enum tern_status param_read(const struct param_table *table, void *settings)
{
    enum tern_status status = TERN_OK;
    for (size_t i = 0; status == TERN_OK && i < table->count; i++)
        status = read_one(&table->params[i], (char *)settings + table->params[i].offset);
    return status == TERN_OK ? param_sources_load() : status;
}

enum tern_status param_check(param_tables *tables)
{
    enum tern_status status = param_sources_load();
    const struct param_table *table;
    for (size_t index = 0; status == TERN_OK && (table = tables(index)); index++)
        for (size_t i = 0; status == TERN_OK && i < table->count; i++)
            status = read_one(&table->params[i], &(max_align_t){0});
    return status;
}

void param_blame(const struct param_table *table)
{
    for (size_t i = 0; table && i < table->count; i++) {
        const struct param *param = &table->params[i];
        const char *source, *named = strstr(status_text(), param->name);
        if (named && named[strlen(param->name)] == ' ' &&
            param_text(param, &source) != param_default(param) && !strstr(status_text(), source))
            status_describe("%s (%s is from %s)", status_text(), param->name, source);
    }
}
