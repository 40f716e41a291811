/* The options that set variables and parameters. From lowest to highest, a program's variables come
 * from parameter files, -genv, -x and -env. */
#include "ompi/tools/launcher/option_table.h"

#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/settings.h"
#include "opal/param/sources.h"

#include <stdlib.h>
#include <string.h>

static void take_export(struct options *options, char **values)
{
    if (*values[0] == '=')
        report_fatal(EXIT_USAGE, "-x needs a name before '%s'", values[0]);
    /* In an appfile, Open MPI gives it only to the program on its line. */
    struct string_list *assignments =
        options->appfile_words.count ? &option_program(options)->variables : &options->assignments;
    if (strchr(values[0], '='))
        string_list_add(assignments, "%s", values[0]);
    else if (getenv(values[0]))
        string_list_add(&options->exports, "%s", values[0]);
    else
        report("-x %s passes nothing, as that variable is not set", values[0]);
}

static void take_global_variable(struct options *options, const char *assignment)
{
    string_list_add(&options->defaults.variables, "%s", assignment);
}

static void take_local_variable(struct options *options, const char *assignment)
{
    string_list_add(&option_program(options)->variables, "%s", assignment);
}

static void take_global_list(struct options *options, char **values)
{
    options->defaults.forwarding = FORWARD_NAMED;
    for (const char *name; (name = strsep(values, ","));)
        if (getenv(name))
            string_list_add(&options->exports, "%s", name);
}

static void take_local_list(struct options *options, char **values)
{
    struct program *program = option_program(options);
    program->forwarding = FORWARD_NAMED;
    for (const char *name; (name = strsep(values, ","));)
        if (getenv(name)) /* first, so that -env outranks it */
            string_list_insert_first(&program->variables,
                                     format_or_exit("%s=%s", name, getenv(name)));
}

static void take_global_all(struct options *options)
{
    options->defaults.forwarding = FORWARD_ALL;
}

static void take_global_none(struct options *options)
{
    options->defaults.forwarding = FORWARD_NAMED;
}

static void take_local_all(struct options *options)
{
    option_program(options)->forwarding = FORWARD_ALL;
}

static void take_local_none(struct options *options)
{
    option_program(options)->forwarding = FORWARD_NAMED;
}

static void take_parameter(struct options *options, char **values)
{
    (void)options;
    if (strcmp(values[0], "mca_base_envar_file_prefix") == 0) /* Open MPI's name for --tune */
        settings_add_files(values[1]);
    else
        settings_set(values[0], values[1]);
}

static void take_tune_files(struct options *options, char **values)
{
    (void)options;
    settings_add_files(values[0]);
}

const struct option option_variables[] = {
    {"-x", "NAME[=VALUE]", "set a variable, or pass it to other hosts", .take = take_export},
    {"-genv", "NAME VALUE", "set a variable for all programs; also NAME=VALUE",
     .take_variable = take_global_variable, .is_hydras = true},
    {"-env", "NAME VALUE", "set a variable for this program; also NAME=VALUE",
     .take_variable = take_local_variable, .is_hydras = true},
    {"-genvall", "", "pass every variable to other hosts", .take_flag = take_global_all},
    {"-genvnone", "", "pass none", .take_flag = take_global_none},
    {"-genvlist", "NAME,...", "pass only these", .take = take_global_list},
    {"-envall", "", "as -genvall, for this program", .take_flag = take_local_all,
     .is_hydras = true},
    {"-envnone", "", "as -genvnone, for this program", .take_flag = take_local_none,
     .is_hydras = true},
    {"-envlist", "NAME,...", "as -genvlist, for this program", .take = take_local_list,
     .is_hydras = true},
    {"--mca --gmca --omca --prtemca --pmixmca", "NAME VALUE",
     "set a parameter; tern_info lists them", .take = take_parameter},
    {"--tune -am", "FILE,...", "set parameters from files", .take = take_tune_files},
    {0},
};

static bool is_named(const char *variable, char *const *list, uint32_t count)
{
    size_t length = strcspn(variable, "=");
    for (uint32_t i = 0; i < count; i++)
        if (strcspn(list[i], "=") == length && strncmp(list[i], variable, length) == 0)
            return true;
    return false;
}

static void assign_first(struct options *options, const char *assignment)
{
    string_list_insert_first(&options->assignments, format_or_exit("%s", assignment));
    for (uint32_t i = 0; i < options->program_count; i++)
        options->programs[i].assignment_count++;
}

/* The variables of mca_base_env_list and of parameter files act as -x options that come before all
 * others. */
static void add_listed_variables(struct options *options)
{
    const struct param_entry *variable = NULL;
    if (param_variables(&variable) != TERN_OK)
        report_fatal(EXIT_USAGE, "%s", status_text());
    for (uint32_t added = 0; variable; variable = variable->next) {
        if (is_named(variable->name, options->assignments.items, added) ||
            is_named(variable->name, options->exports.items, options->exports.count))
            continue;
        if (strchr(variable->name, '=')) {
            assign_first(options, variable->name);
            added++;
        } else if (getenv(variable->name)) {
            string_list_add(&options->exports, "%s", variable->name);
        } else {
            report("%s (from %s) passes nothing, as that variable is not set", variable->name,
                   variable->source);
        }
    }
}

/* Drops each assignment from `first` to `end` that would replace a parameter set by --mca. Returns
 * how many it dropped. */
static uint32_t drop_outranked(struct string_list *assignments, uint32_t first, uint32_t end,
                               bool *sets_parameters)
{
    uint32_t dropped = 0;
    for (uint32_t i = end; i-- > first;)
        if (settings_outrank(assignments->items[i])) {
            string_list_remove(assignments, i);
            dropped++;
        } else {
            *sets_parameters |= strstr(assignments->items[i], "_MCA_") != NULL;
        }
    return dropped;
}

void option_variables_resolve(struct options *options)
{
    for (uint32_t i = options->defaults.variables.count; i-- > 0;)
        assign_first(options, options->defaults.variables.items[i]);
    add_listed_variables(options);
    if (!options->defaults.forwarding && options->expects_environment)
        options->defaults.forwarding = FORWARD_ALL;

    bool sets_parameters = false;
    for (uint32_t i = 0, first = 0, dropped = 0; i < options->program_count; i++) {
        struct program *program = &options->programs[i];
        dropped += drop_outranked(&options->assignments, first, program->assignment_count - dropped,
                                  &sets_parameters);
        first = program->assignment_count -= dropped;
        drop_outranked(&program->variables, 0, program->variables.count, &sets_parameters);
        if (!program->forwarding)
            program->forwarding = options->defaults.forwarding;
    }
    settings_check(!sets_parameters);
}
