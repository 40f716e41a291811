#include "opal/job/own_mpirun.h"
#include "opal/job/pmix_client.h"

#include <stdlib.h>
#include <string.h>

struct place {
    pmix_info_t directives[2];
};

/* To these launchers a list of hosts is only a choice, so each HOST:COUNT is an application. And
 * the daemons of Open MPI 4 disagree on the ranks of an application that wraps round from the last
 * host to the first, so there each process is one. */
static size_t count_applications(uint32_t processes, const char *hosts)
{
    if (!hosts)
        return getenv("OMPI_MCA_orte_hnp_uri") ? processes : 1;
    size_t count = 1;
    for (; *hosts; hosts++)
        count += *hosts == ',';
    return count;
}

static void place_application(pmix_app_t *application, struct place *place, const char *host)
{
    /* Without the second, a host that the launcher was not given would end the run. */
    *place = (struct place){
        {pmix_text_directive(PMIX_HOST, host), pmix_text_directive(PMIX_ADD_HOST, host)}};
    application->maxprocs = wire_number(strrchr(host, ':') + 1);
    application->info = place->directives;
    application->ninfo = LENGTH_OF(place->directives);
}

static enum tern_status pmix_start_relays(struct job_client *client, const char *id,
                                          uint32_t processes, char *hosts)
{
    struct pmix *self = CONTAINER_OF(client, struct pmix, client);
    size_t count = count_applications(processes, hosts);
    pmix_app_t *applications = calloc(count, sizeof *applications);
    struct place *places = calloc(hosts ? count : 1, sizeof *places);
    if (!applications || !places) {
        free(applications);
        free(places);
        return status_fail(TERN_NO_MEMORY, "no memory to spawn");
    }
    char variable[sizeof WIRE_SPAWN_KEY + JOB_SPAWN_ID_MAX + sizeof self->process.nspace];
    snprintf(variable, sizeof variable, WIRE_SPAWN_KEY "=%s:%s", id, self->process.nspace);
    char *arguments[] = {(char *)own_mpirun_path, WIRE_RELAY_OPTION, NULL};
    char *variables[] = {variable, NULL};
    for (size_t i = 0; i < count; i++) {
        applications[i] = (pmix_app_t){.cmd = arguments[0],
                                       .argv = arguments,
                                       .env = variables,
                                       .cwd = "/",
                                       .maxprocs = (int)(processes / count)};
        if (hosts)
            place_application(&applications[i], &places[i], strsep(&hosts, ","));
    }
    /* As Tern's mpirun, which allows more processes than slots and binds none unless asked. */
    const pmix_info_t directives[] = {pmix_text_directive(PMIX_MAPBY, "slot:OVERSUBSCRIBE"),
                                      pmix_text_directive(PMIX_BINDTO, "none")};
    pmix_nspace_t name;
    pmix_status_t result =
        self->spawn(directives, LENGTH_OF(directives), applications, count, name);
    free(applications);
    free(places);
    if (result == PMIX_SUCCESS)
        pmix_watch_relative(self, name);
    return pmix_if_supported(self, "PMIx_Spawn", result);
}

/* The variable also names the parent's job. */
static bool pmix_read_id(struct job_client *client, char id[JOB_SPAWN_ID_MAX])
{
    const char *text = getenv(WIRE_SPAWN_KEY), *colon = text ? strchr(text, ':') : NULL;
    if (!colon)
        return false;
    snprintf(id, JOB_SPAWN_ID_MAX, "%.*s", (int)(colon - text), text);
    pmix_watch_relative(CONTAINER_OF(client, struct pmix, client), colon + 1);
    return true;
}

const struct job_spawner pmix_spawner = {pmix_start_relays, pmix_read_id};
