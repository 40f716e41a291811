#include "opal/param_file.h"

#include "opal/text_file.h"

#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

struct param_entry *param_entry_new(const char *name, const char *text, const char *source)
{
    struct param_entry *entry =
        malloc(sizeof *entry + strlen(name) + strlen(text) + strlen(source) + 3);
    if (!entry)
        return NULL;
    char *text_at = stpcpy(entry->name, name) + 1, *source_at = stpcpy(text_at, text) + 1;
    stpcpy(source_at, source);
    entry->next = NULL;
    entry->text = text_at;
    entry->source = source_at;
    return entry;
}

struct span {
    char *at;
    size_t length;
};

static char *after_blanks(char *text)
{
    return text + strspn(text, BLANKS);
}

static bool is_at_end(const char *text)
{
    return !*text || *text == '#';
}

/* Takes what is in quotes, or else up to one of `stops`. False if a quote is not closed. */
static bool take_word(char **line, const char *stops, struct span *word)
{
    char *at = *line, *end;
    if (*at == '"' || *at == '\'') {
        if (!(end = strchr(at + 1, *at)))
            return false;
        *line = after_blanks(end + 1);
        at++;
    } else {
        end = at + strcspn(at, stops);
        *line = after_blanks(end);
        while (end > at && isblank((unsigned char)end[-1]))
            end--;
    }
    *word = (struct span){at, (size_t)(end - at)};
    return true;
}

static bool take_option(char **line)
{
    char *name = *line + strspn(*line, "-");
    if (name == *line || strncmp(name, "mca", 3) != 0 || !isblank((unsigned char)name[3]))
        return false;
    *line = after_blanks(name + 3);
    return true;
}

static bool is_name(struct span word)
{
    for (size_t i = 0; i < word.length; i++)
        if (!isalnum((unsigned char)word.at[i]) && (i == 0 || !strchr("_-", word.at[i])))
            return false;
    return word.length > 0;
}

/* Steps past one setting. Returns null, or what is wrong with it. */
static const char *take_setting(char **line, struct span *name, struct span *value)
{
    static const char not_understood[] = "is not understood; write NAME = VALUE";
    static const char open_quote[] = "has a quote that is not closed";
    bool is_option = take_option(line);
    if (strncmp(*line, "-x", 2) == 0)
        return "sets a variable, which only mpirun's own -x can";
    if (!take_word(line, BLANKS "=#", name))
        return open_quote;
    if (!is_name(*name))
        return not_understood;
    if (**line == '=')
        *line = after_blanks(*line + 1);
    else if (is_at_end(*line))
        return "has no value; write NAME = VALUE";
    if (!take_word(line, is_option ? BLANKS "#" : "#", value))
        return open_quote;
    return is_at_end(*line) || (is_option && **line == '-') ? NULL : not_understood;
}

static enum tern_status parse_line(char *line, const char *where, struct param_entry **list)
{
    line = after_blanks(line);
    if (strncmp(line, "//", 2) == 0) /* Open MPI's files may have these comments too */
        return TERN_OK;
    while (!is_at_end(line)) {
        struct span name, value;
        const char *start = line, *problem = take_setting(&line, &name, &value);
        if (problem)
            return status_fail(TERN_BAD_VALUE, "%s: '%.80s' %s", where, start, problem);
        name.at[name.length] = value.at[value.length] = '\0';
        struct param_entry *entry = param_entry_new(name.at, value.at, where);
        if (!entry)
            return status_fail(TERN_NO_MEMORY, "out of memory");
        entry->next = *list;
        *list = entry;
    }
    return TERN_OK;
}

enum tern_status param_file_read(const char *path, struct param_entry **list)
{
    struct text_file file;
    enum tern_status status = text_file_read(&file, "parameter file", path);
    for (char *line; status == TERN_OK && (line = text_file_line(&file));) {
        char where[PATH_MAX + 24];
        snprintf(where, sizeof where, "%s:%zu", path, file.line_number);
        status = parse_line(line, where, list);
    }
    free(file.text);
    return status;
}
