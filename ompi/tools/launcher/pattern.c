#include "ompi/tools/launcher/pattern.h"

#include "ompi/tools/launcher/report.h"
#include "opal/sys/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void pattern_check(const char *option, const char *pattern, const char *allowed)
{
    for (const char *at = pattern; (at = strchr(at, '%')); at += 2)
        if (!at[1] || (at[1] != '%' && !strchr(allowed, at[1])))
            report_fatal(EXIT_USAGE,
                         "%s: '%.2s' is unknown; after %% write %% or one of the letters %s",
                         option, at, allowed);
}

bool pattern_has(const char *pattern, const char *specifiers)
{
    for (const char *at = pattern; at && (at = strchr(at, '%')); at += 2)
        if (strchr(specifiers, at[1]))
            return true;
    return false;
}

char *pattern_escape(const char *text)
{
    char *escaped = allocate_or_exit(strlen(text) + 1, 2);
    for (char *to = escaped; *text; text++)
        if ((*to++ = *text) == '%')
            *to++ = '%';
    return escaped;
}

static void print_value(FILE *to, char specifier, const struct pattern_values *values)
{
    char date[32] = "";
    switch (specifier) {
    case 'r':
        fprintf(to, "%u", values->rank);
        break;
    case 'R':
        fprintf(to, "%0*u", snprintf(NULL, 0, "%u", values->ranks), values->rank);
        break;
    case 'h':
        fputs(values->host, to);
        break;
    case 'p':
        fprintf(to, "%u", values->host_index);
        break;
    case 'g':
        fputc('0', to);
        break;
    case 's':
        fputs(values->stream, to);
        break;
    case 't':
        fprintf(to, "%" PRIu64, (clock_nanoseconds() - values->started_at) / SECOND);
        break;
    case 'T':
        strftime(date, sizeof date, "%c", localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
        fputs(date, to);
        break;
    default:
        fputc(specifier, to);
    }
}

char *pattern_expand(const char *pattern, const struct pattern_values *values)
{
    char *text = NULL;
    size_t length = 0;
    FILE *to = open_memstream(&text, &length);
    for (const char *at = pattern; to && *at; at++)
        if (*at == '%')
            print_value(to, *++at, values);
        else
            fputc(*at, to);
    if (!to || fclose(to) != 0)
        report_fatal(EXIT_FAILURE, "out of memory");
    return text;
}
