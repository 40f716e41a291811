#include "ompi/tools/launcher/hostfile.h"

#include "ompi/tools/launcher/report.h"
#include "opal/job/wire.h"
#include "opal/util/text_file.h"

#include <ctype.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"

struct entry {
    const char *where; /* for messages */
    const char *name;
    const char *user, *address;      /* null unless given */
    uint32_t slots, max_slots, port; /* 0 unless given */
};

static _Noreturn void refuse(const struct entry *entry, const char *text, const char *problem)
{
    report_fatal(EXIT_USAGE, "%s: '%.80s' %s", entry->where, text, problem);
}

uint32_t hostfile_slots(const char *text, const char *where)
{
    int32_t number = wire_number(text);
    if (number < 1 || number > RANKS_MAX)
        report_fatal(EXIT_USAGE, "%s: slots need a whole number from 1 to %d, not '%.80s'", where,
                     RANKS_MAX, text);
    return (uint32_t)number;
}

static void take_count(const struct entry *entry, const char *text, uint32_t *count)
{
    uint32_t number = hostfile_slots(text, entry->where);
    if (*count)
        refuse(entry, entry->name, "has its slots given twice");
    *count = number;
}

static bool is_ipv6_address(const char *text)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_family = AF_INET6};
    struct addrinfo *address = NULL;
    if (getaddrinfo(text, NULL, &hints, &address) != 0)
        return false;
    freeaddrinfo(address);
    return true;
}

/* A name ends up among ssh's arguments, so it must not pass for an option. */
static bool is_host_name(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == text || !strchr("-._", *at)))
            return false;
    return *text;
}

static void check_host(const struct entry *entry, const char *word)
{
    if (strlen(word) >= HOST_NAME_BYTES || !(is_host_name(word) || is_ipv6_address(word)))
        refuse(entry, word, "is not a host's name or address");
}

static void take_user(struct entry *entry, const char *word)
{
    if (!is_host_name(word + strspn(word, "_")))
        refuse(entry, word, "is not a user's name");
    entry->user = word;
}

/* HOST, HOST:N, IPV6, [IPV6] or [IPV6]:N, perhaps after USER@. */
static void take_host(struct entry *entry, char *word)
{
    if (strchr(word, '@'))
        take_user(entry, strsep(&word, "@"));
    char *colon = strrchr(word, ':');
    bool has_count = colon && colon > word && (colon == strchr(word, ':') || colon[-1] == ']');
    if (has_count)
        *colon = '\0';
    size_t length = strlen(word);
    if (*word == '[' && word[length - 1] == ']' && strchr(word, ':')) {
        word[length - 1] = '\0';
        word++;
    }
    check_host(entry, word);
    entry->name = word;
    if (has_count)
        take_count(entry, colon + 1, &entry->slots);
}

static void take_port(struct entry *entry, const char *word)
{
    int32_t port = wire_number(word);
    if (port < 1 || port > UINT16_MAX)
        refuse(entry, word, "is not a port from 1 to 65535");
    entry->port = (uint32_t)port;
}

static void take_setting(struct entry *entry, const char *key, const char *value)
{
    if (!strcasecmp(key, "slots") || !strcasecmp(key, "cpu") || !strcasecmp(key, "count"))
        take_count(entry, value, &entry->slots);
    else if (!strcasecmp(key, "max_slots") || !strcasecmp(key, "max-slots"))
        take_count(entry, value, &entry->max_slots);
    else if (!strcasecmp(key, "user") || !strcasecmp(key, "username"))
        take_user(entry, value);
    else if (!strcasecmp(key, "port"))
        take_port(entry, value);
    else if (!strcasecmp(key, "ifhn"))
        check_host(entry, entry->address = value);
    else
        refuse(entry, key,
               "is not understood; write HOST or HOST:N, and perhaps slots=, max_slots=, user=, "
               "port= or ifhn=");
}

/* Returns whether the host had no other. */
static bool set_once(char **own, const char *given)
{
    if (given && !*own)
        *own = format_or_exit("%s", given);
    return !given || strcmp(*own, given) == 0;
}

static struct host *add_entry(struct host_list *list, const struct entry *entry)
{
    struct host *host =
        hosts_add(list, entry->name, entry->slots, entry->max_slots ? entry->max_slots : RANKS_MAX);
    if (!set_once(&host->user, entry->user) || !set_once(&host->address, entry->address) ||
        (host->port && entry->port && host->port != entry->port))
        refuse(entry, entry->name, "has another user, port or ifhn already");
    host->port = entry->port ? entry->port : host->port;
    return host;
}

uint32_t hostfile_add(struct host_list *list, char *name, uint32_t slots, const char *where)
{
    struct entry entry = {.where = where};
    take_host(&entry, name);
    entry.slots = slots;
    const struct host *host = add_entry(list, &entry);
    return (uint32_t)(host - list->hosts);
}

/* No name or number holds a blank, so quotes change nothing. */
static void drop_quotes(const struct entry *entry, char *text)
{
    for (char *open; (open = strpbrk(text, "\"'"));) {
        char *close = strchr(open + 1, *open);
        if (!close)
            refuse(entry, open, "has a quote that is not closed");
        memmove(close, close + 1, strlen(close));
        memmove(open, open + 1, strlen(open));
    }
}

static void parse_entry(struct host_list *list, char *text, const char *where)
{
    struct entry entry = {.where = where};
    drop_quotes(&entry, text);
    char *rest = NULL, *word = strtok_r(text, BLANKS, &rest);
    if (!word)
        return;
    take_host(&entry, word);
    while ((word = strtok_r(NULL, BLANKS "=", &rest))) {
        const char *value = strtok_r(NULL, BLANKS "=", &rest);
        take_setting(&entry, word, value ? value : "");
    }
    if (!entry.slots)
        entry.slots = entry.max_slots ? entry.max_slots : 1;
    if (entry.max_slots && entry.max_slots < entry.slots)
        refuse(&entry, entry.name, "has more slots than max_slots");
    add_entry(list, &entry);
}

void hostfile_parse_option(struct host_list *list, char *text)
{
    uint32_t slots_before = list->slots;
    while (text)
        parse_entry(list, strsep(&text, ","), "--host");
    if (list->slots == slots_before)
        report_fatal(EXIT_USAGE, "--host names no host");
}

void hostfile_read(struct host_list *list, const char *kind, const char *path)
{
    struct text_file file;
    if (text_file_read(&file, kind, path) != TERN_OK)
        report_fatal(EXIT_USAGE, "%s", status_text());
    uint32_t slots_before = list->slots;
    for (char *line; (line = text_file_line(&file));) {
        char where[PATH_MAX];
        snprintf(where, sizeof where, "%s:%zu", path, file.line_number);
        line[strcspn(line, "#")] = '\0';
        parse_entry(list, line, where);
    }
    free(file.text);
    if (list->slots == slots_before)
        report_fatal(EXIT_USAGE, "the %s %s names no host", kind, path);
}
