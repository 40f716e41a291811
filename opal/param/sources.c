#include "opal/param/sources.h"

#include "opal/param/names.h"
#include "opal/param/param.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef TERN_SYSCONF_DIR
#define TERN_SYSCONF_DIR "/etc"
#endif

static const char *const prefixes[] = {PARAM_PREFIX, "OMPI_MCA_"};

/* Each in order of precedence, and never freed: settings may point into them. */
static struct param_entry *_Atomic overrides;
static struct param_lists from_files;

static enum tern_status load_status;
static char load_failure[STATUS_TEXT_MAX];

bool param_override(const char *name, const char *text, const char *source)
{
    struct param_entry *entry = param_entry_new(name, text, source);
    if (!entry)
        return false;
    while (!atomic_compare_exchange_weak(&overrides, &entry->next, entry))
        continue;
    return true;
}

/* ---- Files ---- */

struct param_paths param_paths(void)
{
    struct param_paths paths = {0};
    const char *home = getenv("HOME"), *directory = getenv(PARAM_USER_DIR_VARIABLE);
    if (directory && *directory)
        snprintf(paths.user, sizeof paths.user, "%s/mca-params.conf", directory);
    else if (home && *home)
        snprintf(paths.user, sizeof paths.user, "%s/.tern/mca-params.conf", home);
    directory = getenv(PARAM_SYSTEM_DIR_VARIABLE);
    snprintf(paths.system, sizeof paths.system, "%s/tern-mca-params.conf",
             directory && *directory ? directory : TERN_SYSCONF_DIR);
    return paths;
}

static void append(struct param_entry **list, struct param_entry *more)
{
    while (*list)
        list = &(*list)->next;
    *list = more;
}

static void load_last(const char *path)
{
    struct param_lists lists = {0};
    if (load_status == TERN_OK && (load_status = param_file_read(path, &lists)) != TERN_OK)
        snprintf(load_failure, sizeof load_failure, "%s", status_text());
    append(&from_files.parameters, lists.parameters);
    append(&from_files.variables, lists.variables);
}

static void load(void)
{
    for (const char *list = getenv(PARAM_TUNE_VARIABLE); list && *list; list += *list == ',') {
        char path[PATH_MAX + 1];
        size_t length = 0;
        for (; *list && (*list != ',' || list[1] == ','); list += 1 + (*list == ','))
            if (length < PATH_MAX)
                path[length++] = *list;
        path[length] = '\0';
        if (length)
            load_last(path);
    }
    /* After su, HOME may be a directory that cannot be entered. That counts as having no file. */
    struct param_paths paths = param_paths();
    if (access(paths.user, F_OK) == 0)
        load_last(paths.user);
    if (access(paths.system, F_OK) == 0)
        load_last(paths.system);
}

enum tern_status param_sources_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return load_status == TERN_OK ? TERN_OK : status_fail(load_status, "%s", load_failure);
}

/* ---- Looking up ---- */

static const char *from_list(const struct param_entry *entry, const struct param *param,
                             const char **source)
{
    /* Numbers, choices and transport names never contain a #, so in those it begins a comment. */
    bool keeps_hash = param->type == PARAM_TEXT && strcmp(param->name, "btl") != 0;
    for (; entry; entry = entry->next)
        if (strcmp(param_name_current(entry->name).text, param->name) == 0) {
            *source = entry->source;
            return param_value_current(entry->name, keeps_hash ? entry->text : entry->before_hash);
        }
    return NULL;
}

/* Stores the source even if the variable is not set. */
static const char *from_variable(const char *prefix, const char *name, const char **source)
{
    static _Thread_local char variable[PARAM_NAME_MAX + sizeof PARAM_OPTION_PREFIX];
    snprintf(variable, sizeof variable, "%s%s", prefix, name);
    *source = variable;
    const char *text = getenv(variable);
    if (!text)
        return NULL;
    char twin[sizeof variable];
    snprintf(twin, sizeof twin, PARAM_OPTION_PREFIX "%s", name);
    const char *given = getenv(twin);
    if (given && strcmp(given, text) == 0)
        *source = "--mca";
    return param_value_current(name, text);
}

const char *param_text(const struct param *param, const char **source)
{
    struct param_name former = param_name_former(param->name);
    const char *text = from_list(overrides, param, source);
    for (size_t i = 0; !text && i < LENGTH_OF(prefixes); i++) {
        text = from_variable(prefixes[i], param->name, source);
        if (!text && *former.text)
            text = from_variable(prefixes[i], former.text, source);
    }
    if (!text && param_sources_load() == TERN_OK)
        text = from_list(from_files.parameters, param, source);
    if (!text)
        *source = "default";
    return text ? text : param_default(param);
}

void param_sources_visit(param_visitor *visit, void *context)
{
    for (size_t i = 0; i < LENGTH_OF(prefixes); i++)
        for (char **variable = environ; variable && *variable; variable++) {
            if (strncmp(*variable, prefixes[i], strlen(prefixes[i])) != 0)
                continue;
            const char *at = *variable + strlen(prefixes[i]), *source;
            struct param_name name;
            snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(at, "="), at);
            from_variable(prefixes[i], name.text, &source);
            visit(name.text, source, context);
        }
    if (param_sources_load() == TERN_OK)
        for (const struct param_entry *entry = from_files.parameters; entry; entry = entry->next)
            visit(entry->name, entry->source, context);
}

/* ---- Variables for the ranks ---- */

static enum tern_status variables_status;

static const struct param env_list_params[] = {
    {"mca_base_env_list", PARAM_TEXT, .fallback = "",
     .help = "Environment variables for the ranks. As with mpirun -x, NAME=VALUE sets one, and "
             "NAME passes one on to other hosts."},
    {"mca_base_env_list_delimiter", PARAM_TEXT, .fallback = ";",
     .help = "The character that separates the entries of mca_base_env_list."},
};
const struct param_table param_env_list_table = {env_list_params, LENGTH_OF(env_list_params)};

static void add_env_list(void)
{
    const char *source, *delimiters = param_text(&env_list_params[1], &source);
    char *copy = strdup(param_text(&env_list_params[0], &source));
    variables_status = copy ? TERN_OK : TERN_NO_MEMORY;
    for (char *rest = copy, *item; (item = strsep(&rest, delimiters));) {
        item += strspn(item, " \t");
        if (!*item)
            continue;
        struct param_entry *entry = *item == '=' ? NULL : param_entry_new(item, "", source);
        if (!entry) {
            variables_status = *item == '=' ? TERN_BAD_VALUE : TERN_NO_MEMORY;
            break;
        }
        entry->next = from_files.variables;
        from_files.variables = entry;
    }
    free(copy);
}

enum tern_status param_variables(const struct param_entry **list)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    enum tern_status status = param_sources_load();
    if (status != TERN_OK)
        return status;
    pthread_once(&once, add_env_list);
    *list = from_files.variables;
    if (variables_status == TERN_BAD_VALUE)
        return status_fail(TERN_BAD_VALUE, "mca_base_env_list has a value with no name before it");
    return variables_status == TERN_OK ? TERN_OK : status_fail(variables_status, "out of memory");
}
