#include "ompi/tools/launcher/handover.h"

#include "config.h"
#include "ompi/tools/launcher/env_forward.h"
#include "ompi/tools/launcher/handover_hosts.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/search_path.h"
#include "ompi/tools/launcher/settings.h"
#include "ompi/tools/launcher/shim.h"
#include "ompi/tools/launcher/streams.h"
#include "opal/job/wire.h"
#include "opal/param/sources.h"
#include "opal/sys/clock.h"
#include "opal/sys/watchdog.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { REPORT_LEAD = 5 };  /* seconds before the timeout at which the ranks report */
enum { HYDRA_GRACE = 2 };  /* seconds for Hydra to act on the timeout by itself */
enum { STACK_GRACE = 10 }; /* seconds after the timeout for gdb to print the stacks */

/* In order of preference. None is called mpirun or mpiexec, which may be Tern's. */
static const struct launcher launchers[] = {
    {"srun", SLURM},   {"prterun", PRRTE},       {"mpirun.openmpi", ORTE},
    {"orterun", ORTE}, {"mpiexec.hydra", HYDRA},
};

#ifdef HAVE_PMIX
static const bool has_pmix = true;
#else
static const bool has_pmix = false;
#endif

static bool is_other_program(const char *path)
{
    struct stat file, self;
    return search_path_is_program(path) && stat(path, &file) == 0 &&
           (stat("/proc/self/exe", &self) != 0 || file.st_dev != self.st_dev ||
            file.st_ino != self.st_ino);
}

/* Searches PATH, which posix_spawnp or execvp cannot do for us: the choice of launcher depends on
 * what is installed, Tern's own mpirun must be skipped, and Open MPI's launchers find their daemons
 * from the full path in argv[0]. */
static bool find_program(const char *name, struct string_list *command)
{
    char *path = search_path(getenv("PATH"), name, is_other_program);
    if (path)
        string_list_add(command, "%s", path);
    free(path);
    return command->count;
}

static const struct launcher *find_chosen(const char *choice, struct string_list *command)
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
                 "a path to one, or a method of Hydra's such as ssh, not '%s'",
                 choice);
}

static const struct launcher *find_installed(struct string_list *command, bool needs_ssh)
{
    for (size_t i = 0; i < LENGTH_OF(launchers); i++) {
        enum family family = launchers[i].family;
        if ((has_pmix || family == HYDRA) &&
            (family != SLURM || (getenv("SLURM_JOB_ID") && !needs_ssh)) &&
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

/* Hydra's -launcher names a way to reach the hosts, rather than a program. */
static const struct launcher *find_launcher(const struct options *options,
                                            struct string_list *command)
{
    static const char *const hydras_methods[] = {"rsh", "fork", "ll", "lsf", "sge", "pbs"};
    const char *choice = options->launcher;
    if (!choice || strcmp(choice, "ssh") == 0) {
        if (choice || options->ssh) { /* even inside an allocation */
            setenv("HYDRA_LAUNCHER", "ssh", 1);
            setenv("OMPI_MCA_plm", "rsh", 1);
            setenv("PRTE_MCA_plm", "ssh", 1);
        }
        return find_installed(command, choice || options->ssh);
    }
    for (size_t i = 0; i < LENGTH_OF(hydras_methods); i++)
        if (strcmp(choice, hydras_methods[i]) == 0) {
            setenv("HYDRA_LAUNCHER", choice, 1);
            return find_chosen("mpiexec.hydra", command);
        }
    return find_chosen(strcmp(choice, "slurm") == 0 ? "srun" : choice, command);
}

static void tell_how_to_reach_hosts(const struct options *options, enum family family)
{
    if (options->ssh && family == HYDRA)
        setenv("HYDRA_LAUNCHER_EXEC", options->ssh, 1);
    else if (options->ssh)
        settings_set("plm_rsh_agent", options->ssh);
    if (options->interface && family == HYDRA)
        setenv("HYDRA_IFACE", options->interface, 1);
    else if (options->interface)
        settings_set("oob_tcp_if_include", options->interface);
}

/* Whether all that is asked for is the launcher's own kind of tag, which takes no further
 * processes. */
static bool has_launchers_tags(const struct options *options, enum family family)
{
    struct output_policy rest = options->output;
    if (!rest.spawned_number) /* the launcher's tags would not have that number */
        rest.has_tags = false;
    if (family == HYDRA && !options->output.has_tags && rest.prefix &&
        strcmp(rest.prefix, OUTPUT_RANK_PREFIX) == 0)
        rest.prefix = NULL;
    return streams_are_filtered(&options->output) && !streams_are_filtered(&rest);
}

static bool has_forwarding(const struct options *options, enum forwarding forwarding)
{
    for (uint32_t i = 0; i < options->program_count; i++)
        if (options->programs[i].forwarding == forwarding)
            return true;
    return false;
}

static bool forwards_by_default(enum family family)
{
    return family == SLURM || family == HYDRA;
}

static bool passes_environment(const struct options *options, enum family family)
{
    return forwards_by_default(family) && !has_forwarding(options, FORWARD_NAMED);
}

static void add_exports(struct string_list *command, const struct options *options,
                        enum family family)
{
    if (passes_environment(options, family)) {
        STRING_LIST_ADD(command, family == SLURM ? "--export=ALL" : "-genvall");
        return;
    }
    struct string_list names = env_forward_shims_names();
    char *list = string_list_join(&names);
    if (family == SLURM) {
        string_list_add(command, "--export=%s", list);
    } else if (family == HYDRA) {
        STRING_LIST_ADD(command, "-genvlist", list);
        /* Hydra 4.0 overlooks the last variable of its environment, so that must not be a listed
         * one. */
        unsetenv("TERN_LAST_VARIABLE");
        setenv("TERN_LAST_VARIABLE", "", 1);
    } else {
        for (uint32_t i = 0; i < names.count; i++)
            STRING_LIST_ADD(command, "-x", names.items[i]);
    }
    free(list);
    string_list_free(&names);
}

static void add_input(struct string_list *command, const struct options *options,
                      enum family family)
{
    uint32_t rank = options->input_rank == RANKS_MAX ? 0 : options->input_rank;
    if (family == HYDRA && rank)
        report_fatal(EXIT_USAGE,
                     "mpiexec.hydra gives the standard input only to rank 0, not to rank %u; "
                     "choose another --launcher",
                     rank);
    if (family == SLURM) {
        string_list_add(command, "--input=%u", rank);
        if (options->debugged_rank != RANKS_MAX) /* for gdb's prompt */
            string_list_add(command, "--unbuffered");
    } else if (rank) {
        string_list_add(command, "--stdin");
        string_list_add(command, "%u", rank);
    }
}

/* One rank for each line of the hostfile, unbound. Ends with the option that takes that file. */
static void add_options(struct string_list *command, const struct options *options,
                        enum family family)
{
    static const char *const tagging[][3] = {[SLURM] = {"--label"},
                                             [PRRTE] = {"--output", "tag"},
                                             [ORTE] = {"--tag-output"},
                                             [HYDRA] = {"-prepend-rank"}};
    if (has_launchers_tags(options, family))
        string_list_add_all(command, tagging[family]);
    add_input(command, options, family);
    add_exports(command, options, family);
    switch (family) {
    case SLURM:
        /* Or srun would wait for the allocation's other steps to end. Slurm before 20.11 never
         * does, and lacks the option. */
        setenv("SLURM_OVERLAP", "1", 0);
        STRING_LIST_ADD(command, "--mpi=pmix", "--overcommit", "--kill-on-bad-exit",
                        "--cpu-bind=none", "--distribution=arbitrary", "--nodelist");
        break;
    case PRRTE:
        env_forward_add_launch_parameters(command, family == PRRTE);
        STRING_LIST_ADD(command, "--allow-run-as-root", "--bind-to", "none", "--map-by",
                        "seq:oversubscribe", "--hostfile");
        break;
    case ORTE:
        env_forward_add_launch_parameters(command, family == PRRTE);
        STRING_LIST_ADD(command, "--allow-run-as-root", "--bind-to", "none", "--oversubscribe",
                        "--map-by", "seq", "--hostfile");
        break;
    case HYDRA:
        STRING_LIST_ADD(command, "-bind-to", "none", "-f");
        break;
    }
}

static uint32_t launchers_timeout(const struct options *options)
{
    return (uint32_t)size_min(options->timeout + (options->prints_stacks ? STACK_GRACE : 0),
                              INT32_MAX);
}

static void prepare_environment(const struct options *options)
{
    /* If a rank runs this mpirun, the new ranks must not take its launcher for theirs. */
    unsetenv("PMI_FD");
    unsetenv(WIRE_LIFELINE_VARIABLE);
    unsetenv(WIRE_SLOTS_VARIABLE);
    /* All but srun read this. */
    char seconds[16];
    snprintf(seconds, sizeof seconds, "%u", launchers_timeout(options));
    if (options->timeout)
        setenv("MPIEXEC_TIMEOUT", seconds, 1);
    else
        unsetenv("MPIEXEC_TIMEOUT");
    /* mpirun will be gone by the timeout, so the ranks report their pending operations themselves.
     */
    if (options->timeout && !getenv(PARAM_PREFIX "pml_report_after")) {
        uint32_t early = options->timeout > 2 * REPORT_LEAD ? REPORT_LEAD : options->timeout / 2;
        snprintf(seconds, sizeof seconds, "%u", options->timeout - early);
        settings_set("pml_report_after", seconds);
    }
}

/* A job of one rank, such as a pool's manager, has the rest of its hosts to spawn on. Several ranks
 * would each be adopted by an mpirun of their own, and all would take the same slots. */
static void offer_slots(const struct options *options, struct string_list *variables)
{
    enum { MOST_BYTES = 64 << 10 }; /* half of what a variable may hold */
    const struct host_list *list = options->host_lists;
    struct string_list entries = {0};
    uint32_t slots = 0;
    for (size_t bytes = 0; entries.count < list->count && bytes < MOST_BYTES;) {
        const struct host *host = &list->hosts[entries.count];
        string_list_add(&entries, "%s slots=%u", host->name, host->slots);
        bytes += strlen(entries.items[entries.count - 1]) + 1;
        slots += host->slots;
    }
    char *text = string_list_join(&entries);
    string_list_add(variables, WIRE_SLOTS_VARIABLE "=%s", text);
    if (!getenv(WIRE_UNIVERSE_VARIABLE))
        string_list_add(variables, WIRE_UNIVERSE_VARIABLE "=%u", slots);
    free(text);
    string_list_free(&entries);
}

static void describe_job(const struct options *options, enum family family)
{
    struct shim_settings settings = {
        .rank_variable = family == HYDRA ? "PMI_RANK" : "PMIX_RANK",
        /* prterun 3.0 hangs if a rank ends before its host has reported the launch. */
        .holds_output = family == PRRTE,
        .forwards_by_default = forwards_by_default(family),
        .filters_output = !has_launchers_tags(options, family)};
    if (!passes_environment(options, family)) {
        settings.variables = env_forward_take_rank_variables(options);
        if (has_forwarding(options, FORWARD_ALL) ||
            (settings.forwards_by_default && has_forwarding(options, FORWARD_DEFAULT)))
            settings.environment = env_forward_whole_environment();
    }
    /* srun warns if this disagrees with the job, but the ranks' scripts may read it. */
    static const char per_node[] = "SLURM_NTASKS_PER_NODE";
    if (family == SLURM && getenv(per_node)) {
        string_list_add(&settings.variables, "%s=%s", per_node, getenv(per_node));
        unsetenv(per_node);
    }
    if (family == SLURM && options->ranks == 1 && !options->placement.rankfile)
        offer_slots(options, &settings.variables);
    shim_describe_job(options, settings);
}

static void add_shim(struct string_list *command, const struct options *options, enum family family)
{
    /* srun's own limit is in whole minutes. */
    if (family == SLURM && options->timeout) {
        STRING_LIST_ADD(command, "timeout", "--foreground", "-k", "1");
        string_list_add(command, "%u", launchers_timeout(options));
    }
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        report_fatal(EXIT_FAILURE, "cannot find mpirun's own file: %s", strerror(errno));
    STRING_LIST_ADD(command, self, SHIM_OPTION);
    free(self);
}

/* Hydra starts its timer only once every host has answered, and waits for ever for one that ssh
 * cannot reach. So a child process enforces the timeout, and dies with Hydra. */
static void enforce_timeout_for_hydra(uint32_t seconds)
{
    pid_t launcher = getpid();
    if (fork() != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == launcher) {
        sleep(seconds + HYDRA_GRACE);
        report("timed out after %u s, and the launcher has not ended the job", seconds);
        kill(launcher, SIGTERM);
        sleep(1);
        kill(launcher, SIGKILL);
    }
    _exit(EXIT_SUCCESS);
}

_Noreturn void handover_job(const struct options *options)
{
    struct string_list command = {0};
    const struct launcher *launcher = find_launcher(options, &command);
    enum family family = launcher->family;
    tell_how_to_reach_hosts(options, family);
    if (family != SLURM)
        env_forward_check(command.items[0]);
    prepare_environment(options);
    describe_job(options, family);
    int hosts = handover_hosts_write(options, launcher);
    add_options(&command, options, family);
    string_list_add(&command, "/proc/self/fd/%d", hosts);
    string_list_add(&command, "-n");
    string_list_add(&command, "%u", options->ranks);
    add_shim(&command, options, family);
    streams_empty_shared_files(&options->output, &options->map);
    if (family == HYDRA && options->timeout)
        enforce_timeout_for_hydra(launchers_timeout(options));
    if (family == PRRTE || family == ORTE)
        watchdog_start(getpid(), settings_number("btl_base_timeout") * SECOND);
    execv(command.items[0], command.items);
    report_fatal(EXIT_CANNOT_RUN, "cannot run %s: %s", command.items[0], strerror(errno));
}
