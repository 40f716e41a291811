#include "ompi/tools/launcher/server.h"

#include "ompi/tools/launcher/child_jobs.h"
#include "ompi/tools/launcher/report.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each MPI program that a script runs in turn has a store of its own. */
#define STORE_NAME "tern-%d-%u"
#define ONE_HOST "(vector,(0,1,%u))"

static uint32_t universe(const struct launch *launch)
{
    const struct options *options = &launch->options;
    const struct host_list *hosts = options->host_lists;
    return (uint32_t)size_max(options->ranks,
                              hosts && hosts->count > 1 ? hosts->slots : options->processors);
}

static void serve_init(struct launch *launch, struct rank *rank, const char *line)
{
    if (rank->phase != RANK_STARTED && rank->phase != RANK_FINALIZED) {
        launch_fail(launch, EXIT_FAILURE,
                    "%s started a second MPI program before its first called MPI_Finalize",
                    launch_name(launch, rank).text);
        return;
    }
    rank->phase = RANK_JOINED;
    rank->joins++;
    rank->member = wire_number_field(line, "pid");
    rank_socket_answer(
        rank,
        "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1 kvsname=" STORE_NAME
        " appnum=%u size=%u " WIRE_JOINS_KEY "=%u " WIRE_ABORTS_KEY "=1 " WIRE_MAPPING_KEY
        "=" ONE_HOST "\n",
        launch->pid, rank->joins, rank->program, universe(launch), rank->joins,
        launch->options.ranks);
}

/* An entry of the store is "JOINS KEY", a null, and the value. */
enum { ENTRY_KEY_MAX = WIRE_KEY_MAX + 16 };

static int compare_entries(const void *a, const void *b)
{
    return strcmp(a, b);
}

static bool entry_key(const struct rank *rank, const char *line, char key[ENTRY_KEY_MAX])
{
    int length = snprintf(key, ENTRY_KEY_MAX, "%u ", rank->joins);
    return wire_field(line, "key", key + length, WIRE_KEY_MAX);
}

static void serve_put(struct launch *launch, struct rank *rank, const char *line)
{
    char key[ENTRY_KEY_MAX], value[WIRE_VALUE_MAX];
    if (!entry_key(rank, line, key) || !wire_field(line, "value", value, sizeof value)) {
        rank_socket_answer(rank, "cmd=put_result rc=1 msg=key_or_value_missing_or_too_long\n");
        return;
    }
    size_t key_bytes = strlen(key) + 1, value_bytes = strlen(value) + 1;
    char *entry = allocate_or_exit(1, key_bytes + value_bytes);
    memcpy(entry, key, key_bytes);
    memcpy(entry + key_bytes, value, value_bytes);
    char **slot = tsearch(entry, &launch->stores[rank->joins % 2], compare_entries);
    if (!slot)
        report_fatal(EXIT_FAILURE, "out of memory");
    if (*slot != entry) {
        free(*slot);
        *slot = entry;
    }
    rank_socket_answer(rank, "cmd=put_result rc=0\n");
}

static void serve_get(struct launch *launch, struct rank *rank, const char *line)
{
    char key[ENTRY_KEY_MAX];
    char **slot = entry_key(rank, line, key)
                      ? tfind(key, &launch->stores[rank->joins % 2], compare_entries)
                      : NULL;
    if (slot)
        rank_socket_answer(rank, "cmd=get_result rc=0 value=%s\n", *slot + strlen(*slot) + 1);
    else if (wire_field_is(line, "key", WIRE_MAPPING_KEY))
        rank_socket_answer(rank, "cmd=get_result rc=0 value=" ONE_HOST "\n", launch->options.ranks);
    else
        rank_socket_answer(rank, "cmd=get_result rc=1 msg=no_such_key\n");
}

static void serve_fence(struct launch *launch, struct rank *rank)
{
    rank->phase = RANK_FENCING;
    if (++launch->fencing < launch->options.ranks) {
        launch_check_fence(launch);
        return;
    }
    launch->fencing = 0;
    /* No rank is still in the join before this one. */
    void **earlier = &launch->stores[(rank->joins + 1) % 2];
    tdestroy(*earlier, free);
    *earlier = NULL;
    for (uint32_t i = 0; i < launch->options.ranks; i++) {
        launch->ranks[i].phase = RANK_JOINED;
        rank_socket_answer(&launch->ranks[i], "cmd=barrier_out rc=0\n");
    }
}

static void serve_abort(struct launch *launch, struct rank *rank, const char *line)
{
    long code = wire_abort_code(line);
    launch_fail(launch, wire_exit_status(code), "%s aborted the job with code %ld",
                launch_name(launch, rank).text, code);
    rank_socket_close(rank);
}

static void serve_start_failed(struct launch *launch, const struct rank *rank, const char *line)
{
    int error = wire_number_field(line, "errno");
    char step[WIRE_KEY_MAX] = "";
    wire_field(line, "step", step, sizeof step);
    const struct program *program = &launch->options.programs[rank->program];
    bool is_directory = strcmp(step, "enter") == 0;
    launch_fail(launch, error == ENOENT && !is_directory ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN,
                "cannot %s '%s' as %s: %s", step,
                is_directory ? program->directory : program->arguments[0],
                launch_name(launch, rank).text, strerror(error));
}

static void serve_request(struct launch *launch, struct rank *rank, const char *line)
{
    char command[WIRE_KEY_MAX] = "";
    wire_field(line, "cmd", command, sizeof command);
    if (strcmp(command, "get") == 0) {
        serve_get(launch, rank, line);
    } else if (strcmp(command, "put") == 0) {
        serve_put(launch, rank, line);
    } else if (strcmp(command, "init") == 0) {
        serve_init(launch, rank, line);
    } else if (strcmp(command, "barrier_in") == 0 && rank->phase == RANK_JOINED) {
        serve_fence(launch, rank);
    } else if (strcmp(command, "finalize") == 0 && rank->phase == RANK_JOINED) {
        rank->phase = RANK_FINALIZED;
        rank_socket_answer(rank, "cmd=finalize_ack rc=0\n");
    } else if (strcmp(command, WIRE_SPAWN_WAIT) == 0 && launch->has_adopted) {
        rank->phase = RANK_FINALIZED;
        rank->waits_for_children = true;
    } else if (strcmp(command, "get_maxes") == 0) {
        rank_socket_answer(rank, "cmd=maxes rc=0 kvsname_max=%d keylen_max=%d vallen_max=%d\n",
                           WIRE_NAME_MAX, WIRE_KEY_MAX, WIRE_VALUE_MAX);
    } else if (strcmp(command, "get_appnum") == 0) {
        rank_socket_answer(rank, "cmd=appnum rc=0 appnum=%u\n", rank->program);
    } else if (strcmp(command, "get_universe_size") == 0) {
        rank_socket_answer(rank, "cmd=universe_size rc=0 size=%u\n", universe(launch));
    } else if (strcmp(command, "get_my_kvsname") == 0) {
        rank_socket_answer(rank, "cmd=my_kvsname rc=0 kvsname=" STORE_NAME "\n", launch->pid,
                           rank->joins);
    } else if (strcmp(command, "abort") == 0) {
        serve_abort(launch, rank, line);
    } else if (strcmp(command, SERVER_START_FAILED) == 0) {
        serve_start_failed(launch, rank, line);
    } else if (!child_jobs_serve(launch, rank, line)) {
        launch_fail(launch, EXIT_FAILURE, "%s sent a PMI request that is not served: '%.80s'",
                    launch_name(launch, rank).text, line);
    }
}

bool server_serve(struct launch *launch, struct rank *rank)
{
    if (!rank_socket_receive(rank))
        return false;
    char line[WIRE_LINE_MAX];
    while (rank_socket_take(rank, line))
        serve_request(launch, rank, line);
    if (rank->pending == sizeof rank->request) {
        launch_fail(launch, EXIT_FAILURE, "%s sent a PMI request of more than %d bytes",
                    launch_name(launch, rank).text, WIRE_LINE_MAX);
        rank_socket_close(rank);
    }
    return true;
}

void server_free(struct launch *launch)
{
    tdestroy(launch->stores[0], free);
    tdestroy(launch->stores[1], free);
}
