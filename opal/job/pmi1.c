/* A PMI-1 client over the socket PMI_FD, for Tern's mpirun, Hydra, Flux and srun --mpi=pmi2. */
#include "opal/job/client.h"
#include "opal/job/hydra.h"
#include "opal/job/pmi1_kvs.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { ABORT_TIMEOUT_MILLISECONDS = 1000 };

struct pmi1 {
    struct job_client client;
    struct pmi1_kvs kvs;
    char *mapping; /* the launcher's PMI_process_mapping; null if it gave none that is usable */
    struct hydra_board board;
};

/* The socket of the last join, which Tern's servers keep open for another. */
static int kept_socket = -1;

static struct pmi1 *pmi1_of(struct exchange *exchange)
{
    return CONTAINER_OF(exchange, struct pmi1, client.job.exchange);
}

static enum tern_status pmi1_put(struct exchange *exchange, const char *key, const void *value,
                                 size_t bytes)
{
    return pmi1_kvs_put(&pmi1_of(exchange)->kvs, key, value, bytes);
}

static enum tern_status pmi1_fence(struct exchange *exchange)
{
    return pmi1_kvs_fence(&pmi1_of(exchange)->kvs);
}

static enum tern_status pmi1_get(struct exchange *exchange, uint32_t rank, const char *key,
                                 void *value, size_t *bytes)
{
    return pmi1_kvs_get(&pmi1_of(exchange)->kvs, rank, key, value, bytes);
}

static enum tern_status pmi1_fetch(struct exchange *exchange, uint32_t rank)
{
    return pmi1_kvs_fetch(&pmi1_of(exchange)->kvs, rank);
}

static uint32_t pmi1_node_of(struct exchange *exchange, uint32_t rank)
{
    return (uint32_t)wire_node_of(pmi1_of(exchange)->mapping, rank);
}

static void pmi1_list_nodes(struct exchange *exchange, uint32_t *nodes)
{
    wire_list_nodes(pmi1_of(exchange)->mapping, exchange->size, nodes);
}

/* Reads an attribute of the job. Tern's mpirun gives each in its reply to init; other launchers
 * must be asked. */
static bool query(struct pmi1_socket *socket, const char *init_reply, const char *attribute,
                  const char *field, char *value, size_t room)
{
    return wire_field(init_reply, field, value, room) ||
           (pmi1_request(socket, attribute, "cmd=get_%s\n", attribute) == TERN_OK &&
            wire_field(socket->reply, field, value, room));
}

static int32_t query_number(struct pmi1_socket *socket, const char *init_reply,
                            const char *attribute, const char *field)
{
    char text[WIRE_KEY_MAX];
    return query(socket, init_reply, attribute, field, text, sizeof text) ? wire_number(text) : -1;
}

static enum tern_status query_mapping(struct pmi1 *self, const char *init_reply)
{
    const char *reply = init_reply;
    if (!strstr(init_reply, WIRE_MAPPING_KEY "=")) {
        enum tern_status status =
            pmi1_request(&self->kvs.socket, "get_result",
                         "cmd=get kvsname=%s key=" WIRE_MAPPING_KEY "\n", self->kvs.name);
        if (status != TERN_OK && status != TERN_NOT_FOUND)
            return status;
        reply = self->kvs.socket.reply;
    }
    size_t room = strlen(reply) + 1;
    if (!(self->mapping = calloc(1, room)))
        return status_fail(TERN_NO_MEMORY, "no memory for " WIRE_MAPPING_KEY);
    wire_field(reply, reply == init_reply ? WIRE_MAPPING_KEY : "value", self->mapping, room);
    return TERN_OK;
}

/* A launcher whose mapping is too long for it gives none, or an empty one, to every rank alike. */
static enum tern_status find_local_ranks(struct pmi1 *self)
{
    struct exchange *exchange = &self->client.job.exchange;
    uint32_t count = wire_local_ranks(self->mapping, exchange->rank, exchange->size, NULL);
    if (!count || getenv(WIRE_NO_MAPPING_VARIABLE)) {
        free(self->mapping);
        self->mapping = NULL;
        exchange->node_of = modex_node_of;
        return job_compare_hosts(&self->client);
    }
    exchange->list_nodes = pmi1_list_nodes;
    enum tern_status status = job_reserve_local_ranks(&self->client, count);
    if (status == TERN_OK)
        exchange->local_count = wire_local_ranks(self->mapping, exchange->rank, exchange->size,
                                                 self->client.local_ranks);
    return status;
}

static void identify_server(struct pmi1 *self, const char *init_reply)
{
    struct job_client *client = &self->client;
    int32_t joins = wire_number_field(init_reply, WIRE_JOINS_KEY);
    bool is_hydra = strncmp(self->kvs.name, "kvs_", strlen("kvs_")) == 0;
    client->has_mpirun = joins > 0;
    client->follows_another = joins > 0 && (uint32_t)joins > client->joins + 1;
    client->is_last = !client->has_mpirun;
    self->board = hydra_board_of(client);
    if (is_hydra || wire_field_is(init_reply, WIRE_BOARD_KEY, "1"))
        client->board = &self->board.board;
    if (is_hydra)
        client->spawner = &hydra_spawner;
}

static enum tern_status handshake(struct pmi1 *self)
{
    struct job *job = &self->client.job;
    struct pmi1_socket *socket = &self->kvs.socket;
    char pid[WIRE_KEY_MAX] = "";
    if (self->client.joins || getenv(WIRE_LIFELINE_VARIABLE))
        snprintf(pid, sizeof pid, " pid=%d", self->client.owner);
    enum tern_status status = pmi1_request(socket, "response_to_init",
                                           "cmd=init pmi_version=1 pmi_subversion=1%s\n", pid);
    if (status != TERN_OK)
        return status;
    char init_reply[WIRE_LINE_MAX];
    snprintf(init_reply, sizeof init_reply, "%s", socket->reply);
    if (!query(socket, init_reply, "my_kvsname", "kvsname", self->kvs.name, sizeof self->kvs.name))
        return status_fail(TERN_FAILED, "the launcher does not name its PMI store");
    job->exchange.id = job_hash(JOB_HASH_START, self->kvs.name);
    identify_server(self, init_reply);
    job->reports_aborts = wire_field_is(init_reply, WIRE_ABORTS_KEY, "1");
    job->application = query_number(socket, init_reply, "appnum", "appnum");
    job->universe = query_number(socket, init_reply, "universe_size", "size");
    return query_mapping(self, init_reply);
}

static enum tern_status pmi1_join(struct job_client *client)
{
    struct job *job = &client->job;
    struct pmi1 *self = pmi1_of(&job->exchange);
    int32_t rank = job_variable("PMI_RANK"), size = job_variable("PMI_SIZE");
    if (rank < 0 || rank >= size)
        return status_fail(TERN_BAD_VALUE, "PMI_FD is set, but PMI_RANK and PMI_SIZE name no rank");
    job->exchange = (struct exchange){.rank = (uint32_t)rank,
                                      .size = (uint32_t)size,
                                      .put = pmi1_put,
                                      .fence = pmi1_fence,
                                      .get = pmi1_get,
                                      .fetch = pmi1_fetch,
                                      .node_of = pmi1_node_of};
    self->kvs.rank = (uint32_t)rank;

    if (!client->joins)
        kept_socket = job_variable("PMI_FD");
    enum tern_status status = pmi1_socket_open(&self->kvs.socket, kept_socket);
    if (status == TERN_OK)
        status = handshake(self);
    if (status == TERN_OK)
        status = find_local_ranks(self);
    self->kvs.has_joined = true;
    if (status != TERN_OK) {
        free(self->kvs.socket.reply);
        free(self->mapping);
    }
    return status;
}

static void pmi1_leave(struct job_client *client)
{
    struct pmi1 *self = pmi1_of(&client->job.exchange);
    pmi1_kvs_close(&self->kvs);
    pmi1_request(&self->kvs.socket, "finalize_ack", "cmd=finalize\n");
    if (client->is_last)
        close(self->kvs.socket.descriptor);
    free(self->kvs.socket.reply);
    free(self->mapping);
}

static bool wait_for_input(int descriptor)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1,
                ABORT_TIMEOUT_MILLISECONDS) > 0;
}

/* Another thread may be using the exchange, so this changes none of its state. */
static void pmi1_abort(struct job_client *client, int code)
{
    const struct pmi1_kvs *kvs = &pmi1_of(&client->job.exchange)->kvs;
    int descriptor = kvs->socket.descriptor;
    char line[WIRE_LINE_MAX];
    /* Discards the reply to a look-up, as the server takes one request at a time. */
    for (bool unanswered = kvs->awaits_reply; unanswered && wait_for_input(descriptor);) {
        ssize_t got = recv(descriptor, line, sizeof line, MSG_DONTWAIT);
        unanswered = got > 0 && line[got - 1] != '\n';
    }
    snprintf(line, sizeof line, "cmd=abort exitcode=%d\n", code);
    /* Exiting at once would race with the request, and a launcher might report a crash. */
    if (pmi1_socket_write(&kvs->socket, line))
        wait_for_input(descriptor);
}

static struct pmi1_socket *pmi1_idle_socket(struct job_client *client)
{
    struct pmi1_kvs *kvs = &pmi1_of(&client->job.exchange)->kvs;
    pmi1_kvs_settle(kvs);
    return &kvs->socket;
}

const struct job_protocol job_pmi1 = {sizeof(struct pmi1), pmi1_join, pmi1_leave, pmi1_abort,
                                      pmi1_idle_socket};
