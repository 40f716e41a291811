#include "ompi/tools/launcher/env_forward.h"

#include "ompi/tools/launcher/env_blob.h"
#include "ompi/tools/launcher/report.h"
#include "opal/job/wire.h"
#include "opal/param/sources.h"
#include "opal/util/prefix.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Launchers quote some values and not others, and the shell may be csh. */
static bool is_shell_code(const char *text)
{
    for (; *text; text++)
        if (strchr("\"'`$\\!;&|<>()", *text) || iscntrl((unsigned char)*text))
            return true;
    return false;
}

static bool is_launch_parameter(const char *variable)
{
    return BEGINS_WITH(variable, PARAM_PREFIX "plm_", PARAM_PREFIX "oob_");
}

static bool is_pasted_setting(const char *variable, const char *launcher)
{
    if (strcmp(basename(launcher), "mpiexec.hydra") == 0)
        return BEGINS_WITH(variable,
                           "HYDRA_LAUNCHER_EXEC=", "HYDRA_BOOTSTRAP_EXEC=", "HYDRA_IFACE=");
    return is_launch_parameter(variable) ||
           BEGINS_WITH(variable, "OMPI_MCA_plm_", "OMPI_MCA_oob_",
                       "OMPI_MCA_orte_launch_agent=", "PRTE_MCA_", "PMIX_MCA_",
                       "OPAL_PREFIX=", "PRTE_PREFIX=", "PMIX_PREFIX=");
}

void env_forward_check(const char *launcher)
{
    const char *culprit = is_shell_code(launcher) ? launcher : NULL;
    for (char **variable = environ; *variable; variable++)
        if (is_pasted_setting(*variable, launcher) && is_shell_code(*variable))
            culprit = *variable + (is_launch_parameter(*variable) ? strlen(PARAM_PREFIX) : 0);
    if (culprit)
        report_fatal(EXIT_USAGE,
                     "%s would give '%.200s' to a shell on the other hosts; write it without "
                     "quotes, control characters or any of `$\\!;&|<>()",
                     basename(launcher), culprit);
}

struct string_list env_forward_take_rank_variables(const struct options *options)
{
    struct string_list variables = {0};
    for (uint32_t i = 0; i < options->exports.count; i++)
        string_list_add(&variables, "%s=%s", options->exports.items[i],
                        getenv(options->exports.items[i]));
    for (char **variable = environ; *variable; variable++)
        if (BEGINS_WITH(*variable, PARAM_PREFIX, "OMPI_MCA_", PARAM_OPTION_PREFIX,
                        PARAM_TUNE_VARIABLE "=", PARAM_USER_DIR_VARIABLE "=",
                        PARAM_SYSTEM_DIR_VARIABLE "="))
            string_list_add(&variables, "%s", *variable);
    for (uint32_t i = 0; i < variables.count; i++) {
        const char *variable = variables.items[i];
        /* mpirun has dealt with the list, and Open MPI 4 refuses to have one beside -x. */
        if (BEGINS_WITH(variable, "OMPI_MCA_mca_base_env_list") ||
            (BEGINS_WITH(variable, "OMPI_MCA_") && is_shell_code(variable))) {
            char *name = format_or_exit("%.*s", (int)strcspn(variable, "="), variable);
            unsetenv(name);
            free(name);
        }
    }
    return variables;
}

void env_forward_add_launch_parameters(struct string_list *command, bool is_prrte)
{
    for (char **variable = environ; *variable; variable++) {
        if (!is_launch_parameter(*variable))
            continue;
        const char *name = *variable + strlen(PARAM_PREFIX);
        int length = (int)strcspn(name, "=");
        string_list_add(command, is_prrte ? "--prtemca" : "--mca");
        string_list_add(command, "%.*s", length, name);
        if (is_prrte && BEGINS_WITH(name, "plm_rsh_"))
            memcpy(command->items[command->count - 1], "plm_ssh_", strlen("plm_ssh_"));
        string_list_add(command, "%s", name + length + 1);
    }
}

struct string_list env_forward_whole_environment(void)
{
    struct string_list variables = {0};
    for (char **variable = environ; *variable; variable++)
        if (strchr(*variable, '=') &&
            !BEGINS_WITH(*variable, "PMI_", "PMIX_", "OMPI_", "OPAL_", "ORTE_", "PRTE_", "HYDRA_",
                         "SLURM", "SSH_", "HOST=", "HOSTNAME=", "DISPLAY=", ENV_BLOB_PREFIX))
            string_list_add(&variables, "%s", *variable);
    return variables;
}

struct string_list env_forward_shims_names(void)
{
    struct string_list names = {0};
    for (char **variable = environ; *variable; variable++)
        if (BEGINS_WITH(*variable, ENV_BLOB_PREFIX, (WIRE_NO_MAPPING_VARIABLE "="),
                        "PATH=", "LD_LIBRARY_PATH="))
            string_list_add(&names, "%.*s", (int)strcspn(*variable, "="), *variable);
    return names;
}
