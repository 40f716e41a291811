#include "opal/param/file.h"

#include "opal/util/text_file.h"

#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

struct param_entry *param_entry_new(const char *name, const char *text, const char *source)
{
    size_t before_hash = strcspn(text, "#");
    struct param_entry *entry =
        calloc(1, sizeof *entry + strlen(name) + strlen(text) + strlen(source) + before_hash + 4);
    if (!entry)
        return NULL;
    char *text_at = stpcpy(entry->name, name) + 1, *source_at = stpcpy(text_at, text) + 1;
    entry->before_hash = memcpy(stpcpy(source_at, source) + 1, text, before_hash);
    entry->text = text_at;
    entry->source = source_at;
    return entry;
}

struct span {
    const char *at;
    int length;
};

enum form { ASSIGNMENT, PARAMETER_OPTION, VARIABLE_OPTION };

struct setting {
    enum form form;
    struct span name, value; /* a -x may have no value, and then `at` is null */
};

static const char *after_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

static bool is_at_end(const char *text)
{
    return !*text || *text == '#';
}

/* The length of a word that is not in quotes. It may hold a # that has no blank beside it. */
static size_t bare_length(const char *word, const char *stops)
{
    size_t length = 0;
    for (; word[length] && !strchr(stops, word[length]); length++)
        if (word[length] == '#' && (!length || isblank((unsigned char)word[length - 1]) ||
                                    isblank((unsigned char)word[length + 1])))
            break;
    while (length && isblank((unsigned char)word[length - 1]))
        length--;
    return length;
}

/* Takes what is in quotes, or else up to one of `stops`. False if a quote is not closed. */
static bool take_word(const char **line, const char *stops, struct span *word)
{
    /* Text pasted from a word processor or a web page has curly quotes. */
    static const char *const quotes[][2] = {
        {"\"", "\""}, {"'", "'"}, {u8"\u201c", u8"\u201d"}, {u8"\u2018", u8"\u2019"}};
    for (size_t i = 0; i < LENGTH_OF(quotes); i++) {
        if (strncmp(*line, quotes[i][0], strlen(quotes[i][0])) != 0)
            continue;
        const char *start = *line + strlen(quotes[i][0]), *end = strstr(start, quotes[i][1]);
        if (!end)
            return false;
        *word = (struct span){start, (int)(end - start)};
        *line = after_blanks(end + strlen(quotes[i][1]));
        return true;
    }
    *word = (struct span){*line, (int)bare_length(*line, stops)};
    *line = after_blanks(*line + word->length);
    return true;
}

static bool take_option(const char **line, const char *option)
{
    const char *name = *line + strspn(*line, "-");
    size_t length = strlen(option);
    if (name == *line || strncmp(name, option, length) != 0 ||
        !isblank((unsigned char)name[length]))
        return false;
    *line = after_blanks(name + length);
    return true;
}

static bool is_name(struct span word)
{
    for (int i = 0; i < word.length; i++)
        if (!isalnum((unsigned char)word.at[i]) && word.at[i] != '_' && (!i || word.at[i] != '-'))
            return false;
    return word.length > 0;
}

/* Steps past one setting. Returns null, or what is wrong with it. */
static const char *take_setting(const char **line, struct setting *setting)
{
    static const char open_quote[] = "has a quote that is not closed";
    enum form form = take_option(line, "mca") || take_option(line, "gmca") ? PARAMETER_OPTION
                     : take_option(line, "x")                              ? VARIABLE_OPTION
                                                                           : ASSIGNMENT;
    const char *not_understood = form == VARIABLE_OPTION
                                     ? "is not understood; write -x NAME or -x NAME=VALUE"
                                     : "is not understood; write NAME = VALUE";
    *setting = (struct setting){.form = form};
    struct span *name = &setting->name, *value = &setting->value;
    if (!take_word(line, BLANKS "=#", name))
        return open_quote;
    const char *equals = memchr(name->at, '=', (size_t)name->length);
    if (form == VARIABLE_OPTION && equals) { /* -x "NAME=VALUE" */
        *value = (struct span){equals + 1, (int)(name->at + name->length - equals - 1)};
        name->length = (int)(equals - name->at);
    }
    if (!is_name(*name))
        return not_understood;

    bool has_equals = **line == '=' && !value->at;
    if (has_equals)
        *line = after_blanks(*line + 1);
    else if (form != VARIABLE_OPTION && is_at_end(*line))
        return "has no value; write NAME = VALUE";
    if (form == VARIABLE_OPTION && has_equals && **line == '-' &&
        isblank((unsigned char)(*line)[-1]))
        *value = (struct span){"", 0}; /* -x NAME= -x ... */
    else if ((has_equals || form != VARIABLE_OPTION) &&
             !take_word(line, form == ASSIGNMENT ? "" : BLANKS, value))
        return open_quote;

    if (is_at_end(*line) || (form != ASSIGNMENT && **line == '-'))
        return NULL;
    if (form != PARAMETER_OPTION || !memchr(value->at, '#', (size_t)value->length))
        return not_understood;
    /* The rest of the line can only be a comment, as in: --mca NAME 1#some words */
    value->length = (int)strcspn(value->at, "#");
    *line += strlen(*line);
    return NULL;
}

static bool add_entry(const struct setting *setting, const char *where, struct param_lists *lists)
{
    struct span name = setting->name, value = setting->value;
    const char *home = getenv("HOME"), *before = "";
    if (home && value.length >= 2 && strncmp(value.at, "~/", 2) == 0) {
        before = home;
        value = (struct span){value.at + 1, value.length - 1};
    }
    char *text;
    if (asprintf(&text, "%.*s=%s%.*s", name.length, name.at, before, value.length,
                 value.at ? value.at : "") < 0)
        return false;
    bool is_variable = setting->form == VARIABLE_OPTION;
    if (!is_variable || !value.at)
        text[name.length] = '\0';
    struct param_entry *entry =
        param_entry_new(text, is_variable ? "" : text + name.length + 1, where);
    free(text);
    if (!entry)
        return false;
    struct param_entry **list = is_variable ? &lists->variables : &lists->parameters;
    entry->next = *list;
    *list = entry;
    return true;
}

static enum tern_status parse_line(const char *line, const char *where, struct param_lists *lists)
{
    line = after_blanks(line);
    if (strncmp(line, "//", 2) == 0) /* Open MPI's files may have these comments too */
        return TERN_OK;
    while (!is_at_end(line)) {
        struct setting setting;
        const char *start = line, *problem = take_setting(&line, &setting);
        if (problem)
            return status_fail(TERN_BAD_VALUE, "%s: '%.80s' %s", where, start, problem);
        if (!add_entry(&setting, where, lists))
            return status_fail(TERN_NO_MEMORY, "out of memory");
    }
    return TERN_OK;
}

enum tern_status param_file_read(const char *path, struct param_lists *lists)
{
    struct text_file file;
    enum tern_status status = text_file_read(&file, "parameter file", path);
    for (char *line; status == TERN_OK && (line = text_file_line(&file));) {
        char where[PATH_MAX + 24];
        snprintf(where, sizeof where, "%s:%zu", path, file.line_number);
        status = parse_line(line, where, lists);
    }
    free(file.text);
    return status;
}
