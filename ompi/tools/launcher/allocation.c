#include "ompi/tools/launcher/allocation.h"

#include "ompi/tools/launcher/hostfile.h"
#include "ompi/tools/launcher/nodelist.h"
#include "ompi/tools/launcher/report.h"
#include "opal/job/wire.h"
#include "opal/util/text_file.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

/* Null if it is unset or empty. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void add_counted(struct host_list *list, char *name, const char *count, const char *where)
{
    hostfile_add(list, name, hostfile_slots(count ? count : "", where), where);
}

/* ---- Slurm ---- */

/* The shell of `srun --pty`, or of salloc where that makes a step of it, whose number is reserved.
 */
static bool is_interactive_step(void)
{
    const char *step = variable("SLURM_STEP_ID");
    return step && (variable("SLURM_PTY_PORT") || wire_number(step) < 0);
}

/* Counts such as 4(x2),1 have one for each node. */
static struct string_list expand_counts(const char *name)
{
    struct string_list counts = {0};
    char *copy = format_or_exit("%s", variable(name) ? variable(name) : ""), *rest = NULL;
    for (char *count = strtok_r(copy, ",", &rest); count; count = strtok_r(NULL, ",", &rest)) {
        char *repeat = strstr(count, "(x"), *last = count + strlen(count) - 1;
        uint32_t times = 1;
        if (repeat && *last == ')') {
            *repeat = *last = '\0';
            times = hostfile_slots(repeat + 2, name);
        }
        for (; times && counts.count <= RANKS_MAX; times--)
            string_list_add(&counts, "%s", count);
    }
    free(copy);
    return counts;
}

static void read_slurm(struct host_list *list, const char *where)
{
    struct string_list nodes = nodelist_expand(variable(where), where);
    const char *source = "SLURM_TASKS_PER_NODE";
    struct string_list counts = expand_counts(source);
    int32_t cpus_per_task = wire_number(getenv("SLURM_CPUS_PER_TASK"));
    list->cpus_per_slot = cpus_per_task > 0 ? (uint32_t)cpus_per_task : 1;
    /* In a step, the tasks are only the step's. */
    if (counts.count != nodes.count && (!counts.count || variable("SLURM_STEP_ID"))) {
        string_list_free(&counts);
        counts = expand_counts(source = "SLURM_JOB_CPUS_PER_NODE");
        list->cpus_per_slot = 1;
    }
    if (counts.count != nodes.count)
        report_fatal(EXIT_USAGE, "%s has %u nodes, but %s has counts for %u", where, nodes.count,
                     source, counts.count);
    /* A node's name need not be its host's. */
    const char *own = variable("SLURMD_NODENAME");
    for (uint32_t i = 0; i < nodes.count; i++) {
        add_counted(list, nodes.items[i], counts.items[i], source);
        if (own && strcmp(own, nodes.items[i]) == 0)
            list->hosts[list->count - 1].is_local = true;
    }
    string_list_free(&nodes);
    string_list_free(&counts);
}

/* ---- PBS, LSF and Grid Engine ---- */

/* A line for each slot. */
static void read_nodefile(struct host_list *list, const char *where)
{
    hostfile_read(list, where, variable(where));
}

/* HOST SLOTS HOST SLOTS..., or a HOST for each slot. */
static void read_lsf_words(struct host_list *list, const char *where)
{
    bool has_counts = strcmp(where, "LSB_MCPU_HOSTS") == 0;
    char *copy = format_or_exit("%s", variable(where)), *rest = NULL;
    for (char *name = strtok_r(copy, BLANKS, &rest); name; name = strtok_r(NULL, BLANKS, &rest))
        add_counted(list, name, has_counts ? strtok_r(NULL, BLANKS, &rest) : "1", where);
    free(copy);
}

/* Each line is HOST SLOTS QUEUE PROCESSORS. A host may have a line for each queue. */
static void read_grid_engine(struct host_list *list, const char *name)
{
    struct text_file file;
    if (text_file_read(&file, name, variable(name)) != TERN_OK)
        report_fatal(EXIT_USAGE, "%s", status_text());
    for (char *line; (line = text_file_line(&file));) {
        char where[PATH_MAX], *rest = NULL;
        snprintf(where, sizeof where, "%s:%zu", variable(name), file.line_number);
        line[strcspn(line, "#")] = '\0';
        char *host = strtok_r(line, BLANKS, &rest);
        if (host)
            add_counted(list, host, strtok_r(NULL, BLANKS, &rest), where);
    }
    free(file.text);
}

/* ---- Flux ---- */

/* Flux has no variable or file for its resources. Returns the output, from malloc. */
static char *ask_flux(const char *command)
{
    signal(SIGCHLD, SIG_DFL);            /* or pclose would find no status */
    FILE *answer = popen(command, "re"); // NOLINT(cert-env33-c): no user's text is in it
    char *text = NULL;
    size_t room = 0;
    if (!answer || getdelim(&text, &room, '\0', answer) < 0 || pclose(answer) != 0)
        report_fatal(EXIT_USAGE,
                     "FLUX_URI is set, but '%s' gave no answer; name the hosts with --host",
                     command);
    return text;
}

/* Adds the brokers of a set such as rank[0-1]/core[0-3],gpu0 to `cores`. */
static void count_cores(char *set, uint32_t *cores, uint32_t brokers, const char *where)
{
    char *resources = strstr(set, "/core");
    if (!resources || strncmp(set, "rank", strlen("rank")) != 0)
        report_fatal(EXIT_USAGE, "%s: '%.80s' names no brokers and cores", where, set);
    *resources++ = '\0';
    struct string_list ranks = nodelist_expand(set + strlen("rank"), where);
    struct string_list units = nodelist_expand(resources, where);
    uint32_t count = 0;
    for (uint32_t i = 0; i < units.count; i++)
        count += strncmp(units.items[i], "core", strlen("core")) == 0;
    for (uint32_t i = 0; i < ranks.count; i++) {
        int32_t rank = wire_number(ranks.items[i]);
        if (rank < 0 || (uint32_t)rank >= brokers)
            report_fatal(EXIT_USAGE, "%s: broker %s has no host", where, ranks.items[i]);
        cores[rank] += count;
    }
    string_list_free(&ranks);
    string_list_free(&units);
}

static void read_flux(struct host_list *list, const char *name)
{
    (void)name;
    static const char for_hosts[] = "flux getattr hostlist";
    static const char for_cores[] = "flux resource list -s up -n -o {rlist}";
    char *names = ask_flux(for_hosts), *sets = ask_flux(for_cores), *rest = NULL;
    names[strcspn(names, BLANKS)] = '\0';
    struct string_list hosts = nodelist_expand(names, for_hosts);
    uint32_t *cores = allocate_or_exit(hosts.count, sizeof *cores);
    for (char *set = strtok_r(sets, BLANKS, &rest); set; set = strtok_r(NULL, BLANKS, &rest))
        count_cores(set, cores, hosts.count, for_cores);
    for (uint32_t i = 0; i < hosts.count; i++)
        if (cores[i])
            hostfile_add(list, hosts.items[i], cores[i], for_hosts);
    string_list_free(&hosts);
    free(cores);
    free(sets);
    free(names);
}

/* ---- Any of them ---- */

bool allocation_is_taken(void)
{
    /* Tern's mpirun, Open MPI's, Hydra and Flux set these for their ranks. */
    if (variable("OMPI_COMM_WORLD_RANK") || variable("MPI_LOCALRANKID") || variable("FLUX_JOB_ID"))
        return true;
    /* srun may have started the Flux instance, or the user's shell. */
    if (variable("FLUX_URI") || is_interactive_step())
        return false;
    return variable("SLURM_STEP_ID") || variable("PMI_RANK") || variable("PMIX_RANK");
}

struct source {
    const char *variable;
    void (*read)(struct host_list *list, const char *variable);
};

/* Null outside an allocation. */
static const struct source *find_source(void)
{
    /* Flux comes first, as it often runs inside another's allocation. Slurm can mimic PBS. */
    static const struct source sources[] = {
        {"FLUX_URI", read_flux},
        {"SLURM_JOB_NODELIST", read_slurm},
        {"SLURM_NODELIST", read_slurm},
        {"PBS_NODEFILE", read_nodefile},
        {"LSB_MCPU_HOSTS", read_lsf_words},
        {"LSB_DJOB_HOSTFILE", read_nodefile},
        {"LSB_HOSTS", read_lsf_words},
        {"PE_HOSTFILE", read_grid_engine},
    };
    for (size_t i = 0; i < LENGTH_OF(sources); i++)
        if (variable(sources[i].variable))
            return &sources[i];
    return NULL;
}

bool allocation_exists(void)
{
    return find_source() != NULL;
}

void allocation_read(struct host_list *list)
{
    const struct source *source = find_source();
    if (!source)
        return;
    source->read(list, source->variable);
    if (!list->count)
        report_fatal(EXIT_USAGE, "%s names no host", source->variable);
    /* A job on one node needs no launcher, even if the batch system knows it by an alias. */
    if (list->count == 1 && !list->hosts->is_local)
        list->hosts->is_local = hosts_resolves_here(list->hosts->name);
}
