#include "ompi/tools/launcher/nodelist.h"

#include "ompi/tools/launcher/hosts.h"
#include "ompi/tools/launcher/report.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DIGITS = 9 };

static bool take_number(const char **at, unsigned long *number)
{
    size_t digits = strspn(*at, "0123456789");
    *number = strtoul(*at, NULL, 10);
    *at += digits;
    return digits && digits <= MOST_DIGITS;
}

/* Adds each name that begins with `start` and goes on as `text` does, up to its first comma outside
 * brackets. Returns where that is, or null for a mistake. */
static const char *expand(struct string_list *names, const char *start, const char *text)
{
    int plain = (int)strcspn(text, "[],");
    const char *at = text + plain;
    if (*at == ']' || strlen(start) + (size_t)plain >= HOST_NAME_BYTES || names->count == RANKS_MAX)
        return NULL;
    if (*at != '[') {
        string_list_add(names, "%s%.*s", start, plain, text);
        return at;
    }
    const char *close = strchr(at, ']'), *end = NULL;
    while (close && at != close) {
        const char *digits = ++at;
        unsigned long first = 0, last = 0;
        if (!take_number(&at, &first))
            return NULL;
        int width = (int)(at - digits);
        last = first;
        if (*at == '-' && (at++, !take_number(&at, &last) || last < first))
            return NULL;
        if (*at != ',' && at != close)
            return NULL;
        for (; first <= last; first++) {
            char longer[HOST_NAME_BYTES + MOST_DIGITS];
            snprintf(longer, sizeof longer, "%s%.*s%0*lu", start, plain, text, width, first);
            if (!(end = expand(names, longer, close + 1)))
                return NULL;
        }
    }
    return end;
}

struct string_list nodelist_expand(const char *text, const char *where)
{
    struct string_list names = {0};
    const char *at = text;
    while ((at = expand(&names, "", at)) && *at)
        at++;
    if (!at || !*text)
        report_fatal(EXIT_USAGE, "%s: '%.80s' is not a list such as node[01-03,7],other", where,
                     text);
    return names;
}
