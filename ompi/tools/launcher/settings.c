#include "ompi/tools/launcher/settings.h"

#include "ompi/core/params.h"
#include "ompi/tools/launcher/report.h"
#include "opal/param/names.h"
#include "opal/param/sources.h"
#include "pml/pml.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The names that this command line has set, each between spaces. */
static char *given;

/* A null `text` unsets it. */
static void set_variable(const char *prefix, const char *name, const char *text)
{
    char *variable = format_or_exit("%s%s", prefix, name);
    if ((text ? setenv(variable, text, 1) : unsetenv(variable)) != 0)
        report_fatal(EXIT_USAGE, "cannot set the variable '%s': %s", variable, strerror(errno));
    free(variable);
}

void settings_set(const char *name, const char *text)
{
    struct param_name current = param_name_current(name);
    set_variable(PARAM_PREFIX, current.text, NULL);
    set_variable(PARAM_PREFIX, name, text);
    set_variable(PARAM_OPTION_PREFIX, name, text);
    char *earlier = given;
    given = format_or_exit("%s%s ", earlier ? earlier : " ", current.text);
    free(earlier);
}

bool settings_outrank(const char *assignment)
{
    if (!given || strncmp(assignment, PARAM_PREFIX, strlen(PARAM_PREFIX)) != 0)
        return false;
    assignment += strlen(PARAM_PREFIX);
    char name[PARAM_NAME_MAX], word[PARAM_NAME_MAX + 2];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(assignment, "="), assignment);
    snprintf(word, sizeof word, " %s ", param_name_current(name).text);
    return strstr(given, word) != NULL;
}

void settings_set_path(const char *name, const char *path)
{
    char *absolute = absolute_or_exit(path);
    settings_set(name, absolute);
    free(absolute);
}

static void add_file(const char *path)
{
    static size_t own_bytes; /* the rest of the variable was inherited, and ranks lower */
    struct stat file;
    if (stat(path, &file) == 0 && S_ISFIFO(file.st_mode))
        report_fatal(EXIT_USAGE, "--tune needs a file, which every rank reads; %s is a pipe", path);
    char *absolute = absolute_or_exit(path), *escaped = allocate_or_exit(strlen(absolute) + 1, 2);
    for (char *from = absolute, *to = escaped; *from; from++)
        if ((*to++ = *from) == ',')
            *to++ = ',';
    const char *old = getenv(PARAM_TUNE_VARIABLE);
    old = old ? old : "";
    char *list = format_or_exit("%.*s%s,%s", (int)own_bytes, old, escaped, old + own_bytes);
    own_bytes += strlen(escaped) + 1;
    set_variable(PARAM_TUNE_VARIABLE, "", list);
    free(list);
    free(escaped);
    free(absolute);
}

void settings_add_files(char *paths)
{
    if (!paths[strspn(paths, ",")])
        report_fatal(EXIT_USAGE, "--tune names no file");
    for (char *path; (path = strsep(&paths, ","));)
        if (*path)
            add_file(path);
}

void settings_check(bool values)
{
    if ((values ? param_check(library_param_table) : param_sources_load()) != TERN_OK)
        report_fatal(EXIT_USAGE, "%s", status_text());
}

static enum tern_status read_value(const char *name, void *value)
{
    const struct param_table *table;
    const char *source;
    for (size_t i = 0; (table = library_param_table(i)); i++)
        for (const struct param *param = table->params; param < table->params + table->count;
             param++)
            if (strcmp(param->name, name) == 0)
                return param_parse(param, param_text(param, &source), value);
    return TERN_OK;
}

size_t settings_number(const char *name)
{
    size_t number = 0;
    if (read_value(name, &number) != TERN_OK)
        report_fatal(EXIT_USAGE, "%s", status_text());
    return number;
}

bool settings_is_on(const char *name)
{
    bool on = false;
    return read_value(name, &on) == TERN_OK && on;
}
