#include "ompi/tools/launcher/handover.h"

#include "config.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/script.h"
#include "ompi/tools/launcher/settings.h"
#include "opal/clock.h"
#include "opal/job_wire.h"
#include "opal/param_sources.h"
#include "opal/watchdog.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { REPORT_LEAD = 5 }; /* seconds; the ranks start later than the launcher's clock */

enum family { SLURM, PRRTE, ORTE, HYDRA };

/* In order of preference. None is called mpirun or mpiexec, which may be Tern's. */
static const struct launcher {
    const char *name;
    enum family family;
} launchers[] = {
    {"srun", SLURM},   {"prterun", PRRTE},       {"mpirun.openmpi", ORTE},
    {"orterun", ORTE}, {"mpiexec.hydra", HYDRA},
};

#ifdef HAVE_PMIX
static const bool has_pmix = true;
#else
static const bool has_pmix = false;
#endif

/* The launcher's arguments; the first is its path. */
struct command {
    char **words;
    size_t count;
};

static PRINTF_LIKE(2, 3) void add(struct command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    command->words =
        (char **)reallocarray((void *)command->words, command->count + 2, sizeof(char *));
    if (!command->words || vasprintf(&command->words[command->count++], format, arguments) < 0)
        report_fatal(EXIT_FAILURE, "out of memory");
    command->words[command->count] = NULL;
    va_end(arguments);
}

#define ADD_ALL(command, ...) add_all(command, (const char *const[]){__VA_ARGS__, NULL})

static void add_all(struct command *command, const char *const *words)
{
    while (*words)
        add(command, "%s", *words++);
}

static bool is_other_program(const char *path)
{
    struct stat file, self;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0 &&
           (stat("/proc/self/exe", &self) != 0 || file.st_dev != self.st_dev ||
            file.st_ino != self.st_ino);
}

/* By its whole path, from which Open MPI's launchers learn where their daemons are. */
static bool find_program(const char *name, struct command *command)
{
    if (strchr(name, '/')) {
        if (is_other_program(name))
            add(command, "%s", name);
        return command->count;
    }
    for (const char *folder = getenv("PATH"); folder && *folder && !command->count;) {
        char path[PATH_MAX];
        size_t length = strcspn(folder, ":");
        snprintf(path, sizeof path, "%.*s/%s", (int)length, folder, name);
        if (length && is_other_program(path))
            add(command, "%s", path);
        folder += length + (folder[length] == ':');
    }
    return command->count;
}

static const struct launcher *find_chosen(const char *choice, struct command *command)
{
    for (size_t i = 0; i < LENGTH_OF(launchers); i++) {
        if (strcmp(basename(choice), launchers[i].name) != 0)
            continue;
        if (!has_pmix && launchers[i].family != HYDRA)
            report_fatal(EXIT_USAGE, "%s needs PMIx, which Tern was built without", choice);
        if (!find_program(choice, command))
            report_fatal(EXIT_NOT_FOUND, "cannot find the launcher '%s'", choice);
        return &launchers[i];
    }
    report_fatal(EXIT_USAGE,
                 "the launcher must be srun, prterun, mpirun.openmpi, orterun or mpiexec.hydra, "
                 "or a path to one, not '%s'",
                 choice);
}

static const struct launcher *find_installed(struct command *command)
{
    for (size_t i = 0; i < LENGTH_OF(launchers); i++) {
        enum family family = launchers[i].family;
        if ((has_pmix || family == HYDRA) && (family != SLURM || getenv("SLURM_JOB_ID")) &&
            find_program(launchers[i].name, command))
            return &launchers[i];
    }
    report_fatal(EXIT_NOT_FOUND,
                 "a job on other hosts needs a launcher, and none is on PATH. On every host, "
                 "install MPICH's mpiexec.hydra (Debian: mpich)%s",
                 has_pmix ? ", Open MPI's mpirun (Debian: openmpi-bin) or PRRTE's prterun; or run "
                            "inside a Slurm allocation"
                          : "; the others need PMIx, which Tern was built without");
}

static void write_host(int file, struct host host, const struct launcher *launcher)
{
    if (!host.ranks)
        return;
    /* Open MPI's launchers know this host by its own name alone. */
    bool open_mpi = launcher->family == PRRTE || launcher->family == ORTE;
    if (open_mpi && (host.is_local || hosts_resolves_here(host.name)))
        gethostname(host.name, sizeof host.name);
    if (strchr(host.name, ':') && launcher->family != PRRTE)
        report_fatal(EXIT_USAGE, "%s cannot take the IPv6 address %s; give that host's name",
                     launcher->name, host.name);
    int written = 0;
    if (launcher->family == HYDRA)
        written = dprintf(file, "%s:%u\n", host.name, host.ranks);
    else
        for (uint32_t i = 0; i < host.ranks && written >= 0; i++)
            written = dprintf(file, "%s\n", host.name);
    if (written < 0)
        report_fatal(EXIT_FAILURE, "cannot list the hosts: %s", strerror(errno));
}

/* The hosts of the ranks, in order. The file has no name, as nobody would be left to remove it. */
static void add_hostfile(struct command *command, const struct options *options,
                         const struct launcher *launcher)
{
    int file = memfd_create("hosts", 0);
    if (file < 0)
        report_fatal(EXIT_FAILURE, "cannot list the hosts: %s", strerror(errno));
    for (uint32_t i = 0; i < options->host_list_count; i++)
        for (uint32_t j = 0; j < options->host_lists[i].count; j++)
            write_host(file, options->host_lists[i].hosts[j], launcher);
    add(command, "/proc/self/fd/%d", file);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Hydra and srun pass the whole environment on. Open MPI's launchers pass only what is named. */
static void add_exports(struct command *command, const struct options *options)
{
    for (uint32_t i = 0; i < options->export_count; i++)
        ADD_ALL(command, "-x", options->exports[i]);
    for (char **variable = environ; *variable; variable++)
        if (starts_with(*variable, "TERN_MCA_") || starts_with(*variable, "OMPI_MCA_") ||
            starts_with(*variable, PARAM_OPTION_PREFIX) ||
            starts_with(*variable, PARAM_TUNE_VARIABLE "=") ||
            starts_with(*variable, PARAM_USER_FOLDER_VARIABLE "=") ||
            starts_with(*variable, PARAM_SYSTEM_FOLDER_VARIABLE "=") ||
            starts_with(*variable, "PATH=") || starts_with(*variable, "LD_LIBRARY_PATH=")) {
            add(command, "-x");
            add(command, "%.*s", (int)strcspn(*variable, "="), *variable);
        }
}

/* How to reach a host is the launcher's business, so those parameters are given to it as well. */
static void add_launch_parameters(struct command *command, enum family family)
{
    for (char **variable = environ; *variable; variable++)
        if (starts_with(*variable, "TERN_MCA_plm_") || starts_with(*variable, "TERN_MCA_oob_")) {
            const char *name = *variable + strlen("TERN_MCA_");
            int length = (int)strcspn(name, "=");
            add(command, family == PRRTE ? "--prtemca" : "--mca");
            add(command, "%.*s", length, name);
            if (family == PRRTE && starts_with(name, "plm_rsh_"))
                memcpy(command->words[command->count - 1], "plm_ssh_", strlen("plm_ssh_"));
            add(command, "%s", name + length + 1);
        }
}

/* One rank for each line of the hostfile, unbound. Ends with the option that takes that file. */
static void add_options(struct command *command, const struct options *options, enum family family)
{
    static const char *const tagging[][3] = {[SLURM] = {"--label"},
                                             [PRRTE] = {"--output", "tag"},
                                             [ORTE] = {"--tag-output"},
                                             [HYDRA] = {"-prepend-rank"}};
    if (options->tags_output)
        add_all(command, tagging[family]);
    switch (family) {
    case SLURM:
        ADD_ALL(command, "--mpi=pmix", "--overcommit", "--kill-on-bad-exit", "--input=0",
                "--export=ALL", "--cpu-bind=none", "--distribution=arbitrary", "--nodelist");
        break;
    case PRRTE:
        add_launch_parameters(command, family);
        add_exports(command, options);
        ADD_ALL(command, "--allow-run-as-root", "--bind-to", "none", "--map-by",
                "seq:oversubscribe", "--hostfile");
        break;
    case ORTE:
        add_launch_parameters(command, family);
        add_exports(command, options);
        ADD_ALL(command, "--allow-run-as-root", "--bind-to", "none", "--oversubscribe", "--map-by",
                "seq", "--hostfile");
        break;
    case HYDRA:
        ADD_ALL(command, "-bind-to", "none", "-f");
        break;
    }
}

static void prepare_environment(const struct options *options)
{
    /* If a rank runs this mpirun, the new ranks must not take its launcher for theirs. */
    unsetenv("PMI_FD");
    unsetenv(WIRE_LIFELINE_VARIABLE);
    /* All but srun read this. */
    char seconds[16];
    snprintf(seconds, sizeof seconds, "%u", options->timeout);
    if (options->timeout)
        setenv("MPIEXEC_TIMEOUT", seconds, 1);
    else
        unsetenv("MPIEXEC_TIMEOUT");
    /* mpirun will not be there to ask, so the ranks say by themselves what they wait for. */
    if (options->timeout && !getenv(PARAM_PREFIX "pml_report_after")) {
        uint32_t early = options->timeout > 2 * REPORT_LEAD ? REPORT_LEAD : options->timeout / 2;
        snprintf(seconds, sizeof seconds, "%u", options->timeout - early);
        settings_set("pml_report_after", seconds);
    }
}

_Noreturn void handover_job(const struct options *options)
{
    struct command command = {0};
    const struct launcher *launcher =
        options->launcher ? find_chosen(options->launcher, &command) : find_installed(&command);
    enum family family = launcher->family;
    prepare_environment(options);
    add_options(&command, options, family);
    add_hostfile(&command, options, launcher);
    add(&command, "-n");
    add(&command, "%u", options->ranks);
    /* srun's own limit is in whole minutes. */
    /* prterun 3.0 hangs if a rank ends before its host has reported the launch. */
    struct script_duties duties = {.rank_variable = family == HYDRA ? "PMI_RANK" : "PMIX_RANK",
                                   .keeps_time = family == SLURM,
                                   .lingers = family == PRRTE};
    char *script = script_for_ranks(options, duties);
    ADD_ALL(&command, "/bin/sh", "-c", script, "mpirun");
    free(script);
    if (family == PRRTE || family == ORTE)
        watchdog_start(getpid(), settings_number("btl_base_timeout") * SECOND);
    execv(command.words[0], command.words);
    report_fatal(EXIT_CANNOT_RUN, "cannot run %s: %s", command.words[0], strerror(errno));
}
