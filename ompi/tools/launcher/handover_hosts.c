#include "ompi/tools/launcher/handover_hosts.h"

#include "ompi/tools/launcher/report.h"
#include "opal/job/wire.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The name of each of the map's hosts, as this launcher needs it. */
static struct string_list names_for(const struct host_list *list, const struct launcher *launcher)
{
    struct string_list names = {0};
    for (uint32_t i = 0; i < list->count; i++) {
        struct host host = list->hosts[i];
        /* Open MPI's launchers know this host by its own name alone. */
        bool open_mpi = launcher->family == PRRTE || launcher->family == ORTE;
        if (open_mpi && (host.is_local || hosts_resolves_here(host.name)))
            gethostname(host.name, sizeof host.name);
        if (strchr(host.name, ':') && launcher->family != PRRTE)
            report_fatal(EXIT_USAGE, "%s cannot take the IPv6 address %s; give that host's name",
                         launcher->name, host.name);
        string_list_add(&names, "%s", host.name);
    }
    return names;
}

/* Hydra's hostfile has no ports, but all its ssh commands can have the same one. */
static void give_hydra_the_port(const struct host_list *list)
{
    const struct host *first = NULL;
    for (const struct host *host = list->hosts; host < list->hosts + list->count; host++) {
        if (host->is_local)
            continue;
        first = first ? first : host;
        if (host->port != first->port)
            report_fatal(
                EXIT_USAGE,
                "mpiexec.hydra takes one port for all hosts, but %s and %s differ; put the "
                "ports in ~/.ssh/config, or choose another --launcher",
                first->name, host->name);
    }
    if (!first || !first->port)
        return;
    static const char variable[] = "HYDRA_LAUNCHER_EXTRA_ARGS";
    char *arguments =
        format_or_exit("-p %u %s", first->port, getenv(variable) ? getenv(variable) : "");
    setenv(variable, arguments, 1);
    free(arguments);
}

/* Hydra goes round its list until it has enough ranks. It takes a host on two lines for two hosts,
 * so a placement that repeats is written only once, and in any other the ranks compare their hosts
 * themselves. */
static void write_for_hydra(FILE *file, const struct options *options, const char *const *hosts)
{
    const struct rank_map *map = &options->map;
    uint32_t end = map->hosts.count > 1 ? rank_map_period(hosts, map->ranks) : map->ranks,
             lines = 0;
    for (uint32_t rank = 0, run; rank < end; rank += run, lines++) {
        const struct host *host = rank_map_host(map, rank);
        run = (uint32_t)size_min(rank_map_run(map, rank), end - rank);
        fprintf(file, "%s:%u%s%s\n", hosts[rank], run, host->user ? " user=" : "",
                host->user ? host->user : "");
    }
    if (lines > map->hosts.count)
        setenv(WIRE_NO_MAPPING_VARIABLE, "1", 1);
    give_hydra_the_port(&map->hosts);
}

/* Open MPI's sequential mapper reads a second word as a binding, so these go on further lines,
 * which get no rank. */
static void write_logins(FILE *file, const struct host_list *list, char *const *names)
{
    for (uint32_t i = 0; i < list->count; i++) {
        if (list->hosts[i].user)
            fprintf(file, "%s username=%s\n", names[i], list->hosts[i].user);
        if (list->hosts[i].port)
            fprintf(file, "%s port=%u\n", names[i], list->hosts[i].port);
    }
}

/* srun does not log in, so a port does not matter to it. */
static void check_users_for_slurm(const struct host_list *list)
{
    for (const struct host *host = list->hosts; host < list->hosts + list->count; host++) {
        const struct passwd *own = host->user ? getpwuid(getuid()) : NULL;
        if (own && strcmp(own->pw_name, host->user) != 0)
            report_fatal(EXIT_USAGE,
                         "srun runs every rank as %s, not as %s on %s; add --launcher ssh",
                         own->pw_name, host->user, host->name);
    }
}

int handover_hosts_write(const struct options *options, const struct launcher *launcher)
{
    const struct rank_map *map = &options->map;
    struct string_list names = names_for(&map->hosts, launcher);
    const char **hosts = rank_map_spread(map, names.items);
    int descriptor = memfd_create("hosts", 0);
    FILE *file = fdopen(dup(descriptor), "w");
    if (!file)
        report_fatal(EXIT_FAILURE, "cannot list the hosts: %s", strerror(errno));
    if (launcher->family == HYDRA) {
        write_for_hydra(file, options, hosts);
    } else {
        for (uint32_t rank = 0; rank < map->ranks; rank++)
            fprintf(file, "%s\n", hosts[rank]);
        if (launcher->family == SLURM)
            check_users_for_slurm(&map->hosts);
        else
            write_logins(file, &map->hosts, names.items);
    }
    if (ferror(file) || fclose(file) != 0)
        report_fatal(EXIT_FAILURE, "cannot list the hosts: %s", strerror(errno));
    free((void *)hosts);
    string_list_free(&names);
    return descriptor;
}
