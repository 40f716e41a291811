/* Spawning through Hydra or PMIx. They start `mpirun --relay` for each child, and are told nothing
 * else but the hosts. The rest goes over the launcher's board, under the spawn's id:
 *
 *   request    by the parent, until it ends the spawn
 *   failure    by the first relay whose child ends before then
 *   cancelled  by the parent, before it withdraws the request, if the children have not connected
 *
 * The last stays, as the parent cannot know when every relay has seen it. */
#include "opal/job/own_mpirun.h"
#include "opal/job/spawn.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

static struct board_key key_of(uint64_t id, const char *what)
{
    return board_key("tern.spawn.%" PRIx64 ".%s", id, what);
}

/* ---- The parent ---- */

static bool names_hosts(const struct spawn_request *request)
{
    for (uint32_t i = 0; i < request->program_count; i++)
        if (request->programs[i].host || request->programs[i].hostfile)
            return true;
    return false;
}

/* mpirun reads the hosts as it does for its own options. Its last line is a list for a spawner, or
 * the reason why there is none. `*hosts` is from malloc. */
static enum tern_status place(struct modex_blob bytes, char **hosts)
{
    int connection = -1;
    enum tern_status status = own_mpirun_start(WIRE_PLACE_OPTION, &connection);
    if (status != TERN_OK)
        return status;
    for (size_t done = 0; done < bytes.bytes;) {
        ssize_t sent = send(connection, bytes.data + done, bytes.bytes - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            break;
        done += sent < 0 ? 0 : (size_t)sent;
    }
    shutdown(connection, SHUT_WR);
    struct modex_blob answer;
    status = spawn_request_read(connection, &answer);
    close(connection);
    if (status == TERN_OK) {
        answer.data[answer.bytes - (answer.bytes > 0)] = '\0';
        const char *last = strrchr(answer.data, '\n');
        last = last ? last + 1 : answer.data;
        const char *reason = strstr(last, ": ");
        if (strncmp(last, WIRE_HOSTS_PREFIX, strlen(WIRE_HOSTS_PREFIX)) != 0)
            status = status_fail(TERN_FAILED, "%s",
                                 reason ? reason + 2 : "mpirun did not list the hosts");
        else if (!(*hosts = strdup(last + strlen(WIRE_HOSTS_PREFIX))))
            status = status_fail(TERN_NO_MEMORY, "no memory to list the hosts");
    }
    free(answer.data);
    return status;
}

static void end(struct job_spawn *spawn, bool has_connected)
{
    struct board *board = spawn->client->board;
    if (!has_connected)
        board_post(board, key_of(spawn->id, "cancelled"), NULL, 0);
    board_withdraw(board, key_of(spawn->id, "request"), spawn->request_bytes);
}

static enum tern_status start(struct job_spawn *spawn, const struct spawn_request *request,
                              struct modex_blob bytes)
{
    struct job_client *client = spawn->client;
    if (getrandom(&spawn->id, sizeof spawn->id, 0) != sizeof spawn->id)
        return status_fail(TERN_FAILED, "cannot name the spawn: %s", strerror(errno));
    char id[JOB_SPAWN_ID_MAX], *hosts = NULL;
    snprintf(id, sizeof id, "%" PRIx64, spawn->id);
    enum tern_status status =
        board_post(client->board, key_of(spawn->id, "request"), bytes.data, bytes.bytes);
    if (status != TERN_OK)
        return status;
    /* The launcher would end the whole run if it did not find the relay. */
    if (access(own_mpirun_path, X_OK) != 0)
        status = status_fail(TERN_FAILED, "cannot run %s, which starts spawned jobs: %s",
                             own_mpirun_path, strerror(errno));
    if (status == TERN_OK && names_hosts(request))
        status = place(bytes, &hosts);
    if (status == TERN_OK)
        status = client->spawner->start_relays(client, id, request->size, hosts);
    free(hosts);
    if (status != TERN_OK)
        end(spawn, false);
    return status;
}

static enum tern_status check(struct job_spawn *spawn)
{
    struct modex_blob text;
    enum tern_status status = board_read(spawn->client->board, key_of(spawn->id, "failure"), &text);
    if (status == TERN_OK)
        status = status_fail(TERN_FAILED, "%.*s", (int)text.bytes, text.data);
    free(text.data);
    return status == TERN_NOT_FOUND ? TERN_PENDING : status;
}

const struct spawn_route spawn_by_relays = {start, check, end};

/* ---- A relay ---- */

enum tern_status spawn_fetch_request(struct job *job, uint64_t *id, struct modex_blob *bytes)
{
    struct job_client *client = job_client_of(job);
    char text[JOB_SPAWN_ID_MAX];
    if (!client->spawner || !client->spawner->read_id(client, text))
        return status_fail(TERN_FAILED, "no process has spawned this one");
    *id = strtoull(text, NULL, 16);
    return board_read(client->board, key_of(*id, "request"), bytes);
}

bool spawn_post_failure(struct job *job, uint64_t id, const char *text)
{
    struct board *board = job_client_of(job)->board;
    struct board_key key = key_of(id, "failure");
    return board_find(board, key) == TERN_NOT_FOUND &&
           board_post(board, key, text, strnlen(text, CHUNK_BYTES)) == TERN_OK;
}

void spawn_withdraw_failure(struct job *job, uint64_t id)
{
    board_withdraw(job_client_of(job)->board, key_of(id, "failure"), CHUNK_BYTES);
}

enum tern_status spawn_read_verdict(struct job *job, uint64_t id, enum spawn_verdict *verdict)
{
    struct board *board = job_client_of(job)->board;
    enum tern_status status = board_find(board, key_of(id, "request"));
    *verdict = SPAWN_UNDECIDED;
    if (status != TERN_NOT_FOUND)
        return status;
    status = board_find(board, key_of(id, "cancelled"));
    if (status != TERN_OK && status != TERN_NOT_FOUND)
        return status;
    *verdict = status == TERN_OK ? SPAWN_CANCELLED : SPAWN_CONNECTED;
    return TERN_OK;
}
