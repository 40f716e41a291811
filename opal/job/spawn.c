#include "opal/job/spawn.h"

#include "opal/sys/clock.h"

#include <stdlib.h>
#include <unistd.h>

/* A check costs the launcher a round trip, and only a failure is delayed by a pause. */
enum { CHECK_INTERVAL = 10 * MILLISECOND };

static enum tern_status start(struct job_spawn *spawn, const struct spawn_request *request,
                              struct modex_blob bytes)
{
    enum tern_status status = TERN_UNAVAILABLE;
    if (spawn->client->spawner) {
        spawn->route = &spawn_by_relays;
        status = spawn->route->start(spawn, request, bytes);
    }
    if (status == TERN_UNAVAILABLE) {
        spawn->route = &spawn_by_mpirun;
        status = spawn->route->start(spawn, request, bytes);
    }
    return status;
}

enum tern_status spawn_submit(struct job *job, struct modex_blob bytes, struct job_spawn **spawn)
{
    struct job_client *client = job_client_of(job);
    if (client->owner != getpid())
        return status_fail(TERN_FAILED, "a process that a rank has forked cannot spawn");
    if (!(*spawn = malloc(sizeof **spawn)))
        return status_fail(TERN_NO_MEMORY, "no memory to spawn");
    **spawn = (struct job_spawn){.client = client, .request_bytes = bytes.bytes};
    struct spawn_request request;
    enum tern_status status = spawn_request_parse(bytes, &request);
    if (status == TERN_OK)
        status = start(*spawn, &request, bytes);
    spawn_request_free(&request);
    if (status != TERN_OK) {
        free(*spawn);
        *spawn = NULL;
    }
    return status;
}

enum tern_status job_spawn(struct job *job, const struct job_program programs[], size_t count,
                           const char *parent_port, struct job_spawn **spawn)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; size += programs[i++].count)
        if (!programs[i].count)
            return status_fail(TERN_BAD_VALUE, "cannot spawn 0 processes of '%.200s'",
                               programs[i].command);
    if (!size || size > WIRE_SPAWN_MAX)
        return status_fail(TERN_BAD_VALUE, "a spawn starts from 1 to %d processes", WIRE_SPAWN_MAX);
    struct modex_blob bytes;
    enum tern_status status = spawn_request_write(job, programs, count, parent_port, &bytes);
    if (status == TERN_OK)
        status = spawn_submit(job, bytes, spawn);
    free(bytes.data);
    return status;
}

enum tern_status job_spawn_check(struct job_spawn *spawn)
{
    if (clock_nanoseconds() < spawn->check_at)
        return TERN_PENDING;
    enum tern_status status = spawn->route->check(spawn);
    if (status == TERN_PENDING)
        spawn->check_at = clock_nanoseconds() + CHECK_INTERVAL;
    return status;
}

void job_spawn_end(struct job_spawn *spawn, bool has_connected)
{
    spawn->route->end(spawn, has_connected);
    free(spawn);
}
