/* Answers the child's PMI-1 requests from the job that the relay has joined. */
#include "ompi/tools/launcher/relay.h"
#include "ompi/tools/launcher/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void serve_init(struct relay *relay)
{
    struct rank *rank = &relay->rank;
    if (rank->phase == RANK_JOINED) {
        relay_fail(relay, EXIT_FAILURE,
                   "%s started a second MPI program before its first called MPI_Finalize",
                   rank_name(rank->number, relay->command).text);
        return;
    }
    rank->phase = RANK_JOINED;
    rank->joins++;
    /* Without a mapping, the ranks compare their hosts themselves. */
    rank_socket_answer(rank,
                       "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1 "
                       "kvsname=relay-%" PRIx64 "-%u appnum=%u size=%d " WIRE_JOINS_KEY
                       "=%u " WIRE_ABORTS_KEY "=1 " WIRE_BOARD_KEY "=1 " WIRE_MAPPING_KEY "=\n",
                       relay->job->exchange.id, rank->joins, rank->program, relay->job->universe,
                       rank->joins);
}

/* ---- The store ---- */

/* Turns the client's NAME-RANK-CHUNK into an exchange's key, and returns the rank; or -1. */
static int32_t take_key(const char *line, char key[WIRE_KEY_MAX])
{
    char full[WIRE_KEY_MAX], *rest = full;
    if (!wire_field(line, "key", full, sizeof full))
        return -1;
    const char *name = strsep(&rest, "-"), *rank = strsep(&rest, "-");
    snprintf(key, WIRE_KEY_MAX, "%.21s.%.10s", name, rest ? rest : "");
    return wire_number(rank);
}

static void serve_put(struct relay *relay, const char *line)
{
    struct exchange *exchange = &relay->job->exchange;
    char key[WIRE_KEY_MAX], value[WIRE_VALUE_MAX];
    bool is_done = take_key(line, key) == (int32_t)exchange->rank &&
                   wire_field(line, "value", value, sizeof value) &&
                   exchange->put(exchange, key, value, strlen(value)) == TERN_OK;
    rank_socket_answer(&relay->rank, "cmd=put_result rc=%d\n", !is_done);
}

/* Then other relays have killed their children, and this child's complaint would only be noise. */
static bool is_cancelled(struct relay *relay)
{
    return relay->verdict != SPAWN_CONNECTED &&
           spawn_read_verdict(relay->job, relay->id, &relay->verdict) == TERN_OK &&
           relay->verdict == SPAWN_CANCELLED;
}

static void serve_get(struct relay *relay, const char *line)
{
    struct exchange *exchange = &relay->job->exchange;
    char key[WIRE_KEY_MAX], value[WIRE_VALUE_MAX];
    size_t bytes = sizeof value;
    uint32_t rank = (uint32_t)take_key(line, key);
    if (rank < exchange->size && exchange->get(exchange, rank, key, value, &bytes) == TERN_OK)
        rank_socket_answer(&relay->rank, "cmd=get_result rc=0 value=%.*s\n", (int)bytes, value);
    else if (!is_cancelled(relay))
        rank_socket_answer(&relay->rank, "cmd=get_result rc=1\n");
}

static void serve_fence(struct relay *relay)
{
    struct exchange *exchange = &relay->job->exchange;
    rank_socket_answer(&relay->rank, "cmd=barrier_out rc=%d\n",
                       exchange->fence(exchange) != TERN_OK);
}

static bool serve_board(struct relay *relay, const char *command, const char *line)
{
    struct board *board = job_client_of(relay->job)->board;
    struct board_key key;
    struct chunk chunk;
    if (!wire_field(line, "service", key.text, sizeof key.text))
        return false;
    if (strcmp(command, "lookup_name") == 0) {
        bool is_found = board->read(board, key.text, &chunk) == TERN_OK;
        rank_socket_answer(&relay->rank, "cmd=lookup_result rc=%d port=%s\n", !is_found,
                           is_found ? chunk.text : "");
    } else if (strcmp(command, "unpublish_name") == 0) {
        board->withdraw(board, key.text);
        rank_socket_answer(&relay->rank, "cmd=unpublish_result rc=0\n");
    } else if (wire_field(line, "port", chunk.text, sizeof chunk.text)) {
        rank_socket_answer(&relay->rank, "cmd=publish_result rc=%d\n",
                           board->post(board, key.text, chunk.text) != TERN_OK);
    } else {
        return false;
    }
    return true;
}

/* ---- The child's own spawns ---- */

struct relayed_spawn {
    struct link link;
    int32_t id;
    struct job_spawn *spawn;
};

static void serve_spawn(struct relay *relay)
{
    static int32_t last_id;
    struct relayed_spawn *relayed = allocate_or_exit(1, sizeof *relayed);
    relayed->id = last_id = (last_id + 1) % INT32_MAX;
    struct modex_blob bytes;
    enum tern_status status = spawn_request_read(relay->rank.file, &bytes);
    if (status == TERN_OK)
        status = spawn_submit(relay->job, bytes, &relayed->spawn);
    free(bytes.data);
    rank_socket_answer_spawn(&relay->rank, last_id, status == TERN_OK ? NULL : status_text());
    if (status == TERN_OK)
        list_append(&relay->spawns, &relayed->link);
    else
        free(relayed);
}

static void end_spawn(struct relayed_spawn *relayed, bool has_connected)
{
    job_spawn_end(relayed->spawn, has_connected);
    list_remove(&relayed->link);
    free(relayed);
}

void relay_cancel_spawns(struct relay *relay)
{
    LIST_EACH (struct relayed_spawn, relayed, &relay->spawns, link)
        end_spawn(relayed, false);
}

static bool serve_begun_spawn(struct relay *relay, const char *command, const char *line)
{
    int32_t id = wire_number_field(line, "id");
    LIST_EACH (struct relayed_spawn, relayed, &relay->spawns, link) {
        if (relayed->id != id)
            continue;
        enum tern_status status = TERN_PENDING;
        if (strcmp(command, WIRE_SPAWN_END) == 0)
            end_spawn(relayed, wire_field_is(line, "connected", "1"));
        else
            status = job_spawn_check(relayed->spawn);
        rank_socket_answer_spawn(&relay->rank, id, status == TERN_PENDING ? NULL : status_text());
        return true;
    }
    return false;
}

/* ---- Any request ---- */

static void serve_request(struct relay *relay, const char *line)
{
    struct rank *rank = &relay->rank;
    char command[WIRE_KEY_MAX] = "";
    wire_field(line, "cmd", command, sizeof command);
    if (strcmp(command, "get") == 0) {
        serve_get(relay, line);
    } else if (strcmp(command, "put") == 0) {
        serve_put(relay, line);
    } else if (strcmp(command, "init") == 0) {
        serve_init(relay);
    } else if (strcmp(command, "barrier_in") == 0) {
        serve_fence(relay);
    } else if (strcmp(command, "finalize") == 0) {
        rank->phase = RANK_FINALIZED;
        rank_socket_answer(rank, "cmd=finalize_ack rc=0\n");
    } else if (strcmp(command, "abort") == 0) {
        long code = wire_abort_code(line);
        relay_fail(relay, wire_exit_status(code), "%s aborted the job with code %ld",
                   rank_name(rank->number, relay->command).text, code);
        rank_socket_close(rank);
    } else if (strcmp(command, RELAY_START_FAILED) == 0 && wire_text(line)) {
        relay_fail(relay, wire_number_field(line, "status"), "%s", wire_text(line));
    } else if (strcmp(command, WIRE_SPAWN) == 0) {
        serve_spawn(relay);
    } else if (!serve_begun_spawn(relay, command, line) && !serve_board(relay, command, line)) {
        relay_fail(relay, EXIT_FAILURE, "%s sent a PMI request that is not served: '%.80s'",
                   rank_name(rank->number, relay->command).text, line);
    }
}

bool relay_serve(struct relay *relay)
{
    struct rank *rank = &relay->rank;
    if (!rank_socket_receive(rank))
        return false;
    char line[WIRE_LINE_MAX];
    while (rank_socket_take(rank, line))
        serve_request(relay, line);
    if (rank->pending == sizeof rank->request) {
        relay_fail(relay, EXIT_FAILURE, "%s sent a PMI request of more than %d bytes",
                   rank_name(rank->number, relay->command).text, WIRE_LINE_MAX);
        rank_socket_close(rank);
    }
    return true;
}
