#include "opal/param_sources.h"

#include "opal/param.h"
#include "opal/param_file.h"
#include "opal/param_names.h"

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
static struct param_entry *from_files;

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
    const char *home = getenv("HOME"), *folder = getenv(PARAM_USER_FOLDER_VARIABLE);
    if (folder && *folder)
        snprintf(paths.user, sizeof paths.user, "%s/mca-params.conf", folder);
    else if (home && *home)
        snprintf(paths.user, sizeof paths.user, "%s/.tern/mca-params.conf", home);
    folder = getenv(PARAM_SYSTEM_FOLDER_VARIABLE);
    snprintf(paths.system, sizeof paths.system, "%s/tern-mca-params.conf",
             folder && *folder ? folder : TERN_SYSCONF_DIR);
    return paths;
}

static void load_last(const char *path)
{
    struct param_entry **end = &from_files;
    while (*end)
        end = &(*end)->next;
    if (load_status == TERN_OK && (load_status = param_file_read(path, end)) != TERN_OK)
        snprintf(load_failure, sizeof load_failure, "%s", status_text());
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
    /* After su, HOME may be a folder that can't be entered. That is as good as no file. */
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

static const char *from_list(const struct param_entry *entry, const char *name, const char **source)
{
    for (; entry; entry = entry->next)
        if (strcmp(param_name_current(entry->name).text, name) == 0) {
            *source = entry->source;
            return param_value_current(entry->name, entry->text);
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
    const char *text = from_list(overrides, param->name, source);
    for (size_t i = 0; !text && i < LENGTH_OF(prefixes); i++) {
        text = from_variable(prefixes[i], param->name, source);
        if (!text && *former.text)
            text = from_variable(prefixes[i], former.text, source);
    }
    if (!text && param_sources_load() == TERN_OK)
        text = from_list(from_files, param->name, source);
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
        for (const struct param_entry *entry = from_files; entry; entry = entry->next)
            visit(entry->name, entry->source, context);
}
