#include "ompi/tools/tuner/rules_file.h"

#include "ompi/coll/catalogue.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/tuner/output.h"
#include "opal/param/file.h"
#include "opal/util/text_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLANKS " \t"

char *rules_parameter(enum collective_kind collective)
{
    return format_or_exit("coll_%s_algorithm", collective_entry(collective).name);
}

/* Not for such as /dev/stdout, which can only be written. */
static bool has_contents(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static void free_entries(struct param_entry *entry)
{
    for (struct param_entry *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
}

char *rules_file_read(const char *path, enum collective_kind collective)
{
    struct param_lists lists = {0};
    if (has_contents(path) && param_file_read(path, &lists) != TERN_OK)
        report_fatal(EXIT_FAILURE, "%s", status_text());
    char *name = rules_parameter(collective), *rules = NULL;
    for (const struct param_entry *entry = lists.parameters; entry && !rules; entry = entry->next)
        if (strcmp(entry->name, name) == 0)
            rules = format_or_exit("%s", entry->text);
    free(name);
    free_entries(lists.parameters);
    free_entries(lists.variables);
    return rules;
}

/* ---- Lists of rules ---- */

/* Whether the rule has `:KEY=VALUE`, with any blanks between those parts. */
static bool has_condition(const char *rule, const char *key, int value)
{
    while ((rule = strchr(rule, ':'))) {
        rule += 1 + strspn(rule + 1, BLANKS);
        if (strncmp(rule, key, strlen(key)) != 0)
            continue;
        char *end;
        long found = strtol(rule + strlen(key) + strspn(rule + strlen(key), BLANKS "="), &end, 10);
        end += strspn(end, BLANKS);
        if (found == value && (!*end || *end == ':'))
            return true;
    }
    return false;
}

char *rules_join(const char *first, const char *second)
{
    return format_or_exit("%s%s%s", first, *first && *second ? "," : "", second);
}

char *rules_for_other_shapes(const char *rules, struct shape shape)
{
    char *copy = format_or_exit("%s", rules), *rest = copy, *kept = format_or_exit("%s", "");
    for (const char *rule; (rule = strsep(&rest, ","));) {
        if (has_condition(rule, "ranks", shape.ranks) && has_condition(rule, "hosts", shape.hosts))
            continue;
        char *more = rules_join(kept, rule);
        free(kept);
        kept = more;
    }
    free(copy);
    return kept;
}

/* ---- Writing ---- */

static char *note_start(enum collective_kind collective, struct shape shape)
{
    return format_or_exit("# tern_tune: %s, ranks=%d hosts=%d: ", collective_entry(collective).name,
                          shape.ranks, shape.hosts);
}

char *rules_note(enum collective_kind collective, struct shape shape, const char *text)
{
    char *start = note_start(collective, shape), *note = format_or_exit("%s%s\n", start, text);
    free(start);
    return note;
}

/* A --mca line may set other parameters too. It stays, and the later line overrides it. */
static bool is_replaced(const char *line, enum collective_kind collective, struct shape shape,
                        struct rules_change change)
{
    char *note = note_start(collective, shape), *name = rules_parameter(collective);
    line += strspn(line, BLANKS);
    bool is_note = strncmp(line, note, strlen(note)) == 0;
    bool is_rules = strcspn(line, BLANKS "=") == strlen(name) && !strncmp(line, name, strlen(name));
    free(note);
    free(name);
    return (is_note && change.notes) || (is_rules && change.rules);
}

static void copy_other_lines(FILE *to, const char *path, struct shape shape,
                             const struct rules_change changes[])
{
    struct text_file file;
    if (text_file_read(&file, "parameter file", path) != TERN_OK)
        report_fatal(EXIT_FAILURE, "%s", status_text());
    for (const char *line; (line = text_file_line(&file));) {
        enum collective_kind each = 0;
        while (each < COLLECTIVE_KINDS && !is_replaced(line, each, shape, changes[each]))
            each++;
        if (each == COLLECTIVE_KINDS)
            fprintf(to, "%s\n", line);
    }
    free(file.text);
}

/* The room is claimed first, so that a full disk does not cost the file's earlier rules. */
static void overwrite(const char *path, const char *text, size_t length)
{
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    bool is_regular = has_contents(path);
    if (file < 0 ||
        (is_regular && fallocate(file, FALLOC_FL_KEEP_SIZE, 0, (off_t)length) &&
         (errno == ENOSPC || errno == EDQUOT)) ||
        dprintf(file, "%s", text) < 0 || (is_regular && ftruncate(file, (off_t)length)) ||
        close(file))
        output_refuse(path);
}

void rules_file_write(const char *path, struct shape shape,
                      const struct rules_change changes[COLLECTIVE_KINDS])
{
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        output_refuse(path);
    if (has_contents(path))
        copy_other_lines(stream, path, shape, changes);
    for (enum collective_kind each = 0; each < COLLECTIVE_KINDS; each++) {
        char *name = rules_parameter(each);
        if (changes[each].notes)
            fputs(changes[each].notes, stream);
        if (changes[each].rules)
            fprintf(stream, "%s = %s\n", name, *changes[each].rules ? changes[each].rules : "\"\"");
        free(name);
    }
    if (fclose(stream) != 0)
        output_refuse(path);
    overwrite(path, text, length);
    free(text);
}
