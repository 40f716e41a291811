/* A PMI-1 client over the socket PMI_FD, for Tern's mpirun, Hydra, Flux and srun --mpi=pmi2.
 * Every request is a line, and is answered by one. */
#include "opal/job/bundle.h"
#include "opal/job/client.h"
#include "opal/job/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Launchers cut or reject values well short of the 1024 characters that they advertise. So a value
 * travels as chunks of hexadecimal digits, each after a letter that says if it is the last. */
enum { CHUNK_BYTES = 256, MORE_CHUNKS = 'm', LAST_CHUNK = 'z' };
#define CHUNK_KEY "%s-%" PRIu32 "-%zu"
static const char hex_digits[] = "0123456789abcdef";

enum { ABORT_PATIENCE_MILLISECONDS = 1000 };

struct pmi1 {
    struct job_client client;
    int socket;
    char store[WIRE_NAME_MAX];
    char *reply; /* from malloc; it grows to the longest so far */
    size_t reply_room;
    /* Launchers refuse an absent key and a look-up that went wrong alike. To tell them apart, each
     * rank publishes at each fence the keys that it has put since joining. */
    struct bundle keys;
    uint32_t fences;
    bool has_joined;
};

static struct pmi1 *pmi1_of(struct exchange *exchange)
{
    return CONTAINER_OF(exchange, struct pmi1, client.job.exchange);
}

/* After a failed send or receive: whether to try again. A launcher may leave the socket
 * non-blocking. */
static bool worth_retrying(int socket, short event)
{
    if (errno != EAGAIN)
        return errno == EINTR;
    poll(&(struct pollfd){.fd = socket, .events = event}, 1, -1);
    return true;
}

static bool send_line(int socket, const char *line)
{
    for (size_t left = strlen(line); left;) {
        ssize_t sent = send(socket, line, left, MSG_NOSIGNAL);
        if (sent >= 0) {
            line += sent;
            left -= (size_t)sent;
        } else if (!worth_retrying(socket, POLLOUT)) {
            return false;
        }
    }
    return true;
}

static bool grow_reply(struct pmi1 *self)
{
    size_t room = size_max(WIRE_LINE_MAX, 2 * self->reply_room);
    char *reply = realloc(self->reply, room);
    if (reply) {
        self->reply = reply;
        self->reply_room = room;
    }
    return reply != NULL;
}

/* Reads to the line's end even if that can't be kept, so that the next answer is in step. */
static enum tern_status receive_line(struct pmi1 *self)
{
    enum tern_status status = TERN_OK;
    size_t length = 0;
    while (!length || self->reply[length - 1] != '\n') {
        if (length == self->reply_room && !grow_reply(self)) {
            status = TERN_NO_MEMORY;
            length = 0;
        }
        ssize_t got = recv(self->socket, self->reply + length, self->reply_room - length, 0);
        if (got > 0)
            length += (size_t)got;
        else if (got == 0 || !worth_retrying(self->socket, POLLIN))
            return TERN_UNREACHABLE;
    }
    self->reply[length - 1] = '\0';
    return status;
}

/* Leaves the answer in self->reply. An answer that says no gives TERN_NOT_FOUND. */
static PRINTF_LIKE(3, 4) enum tern_status
    request(struct pmi1 *self, const char *answer, const char *format, ...)
{
    char line[WIRE_LINE_MAX], code[WIRE_KEY_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    int command_length = (int)strcspn(line, " \n");

    enum tern_status status = send_line(self->socket, line) ? receive_line(self) : TERN_UNREACHABLE;
    if (status != TERN_OK)
        return status_fail(status, "%s the launcher during PMI %.*s",
                           status == TERN_NO_MEMORY ? "no memory for the answer of"
                                                    : "lost the connection to",
                           command_length, line);
    bool understood = wire_field_is(self->reply, "cmd", answer);
    bool refused = wire_field(self->reply, "rc", code, sizeof code) && strcmp(code, "0") != 0;
    if (understood && !refused)
        return TERN_OK;
    return status_fail(understood ? TERN_NOT_FOUND : TERN_FAILED,
                       "the launcher answered PMI %.*s with '%.200s'", command_length, line,
                       self->reply);
}

static enum tern_status publish(struct pmi1 *self, const char *key, const void *value, size_t bytes)
{
    const unsigned char *data = value;
    for (size_t chunk = 0, at = 0;; chunk++) {
        size_t end = size_min(bytes, at + CHUNK_BYTES);
        char text[2 * CHUNK_BYTES + 1] = "";
        for (char *digit = text; at < end; at++) {
            *digit++ = hex_digits[data[at] >> 4];
            *digit++ = hex_digits[data[at] & 0xf];
        }
        enum tern_status status =
            request(self, "put_result", "cmd=put kvsname=%s key=" CHUNK_KEY " value=%c%s\n",
                    self->store, key, self->client.job.exchange.rank, chunk,
                    at < bytes ? MORE_CHUNKS : LAST_CHUNK, text);
        if (status != TERN_OK || at == bytes)
            return status == TERN_NOT_FOUND ? TERN_FAILED : status;
    }
}

static enum tern_status pmi1_put(struct exchange *exchange, const char *key, const void *value,
                                 size_t bytes)
{
    struct pmi1 *self = pmi1_of(exchange);
    enum tern_status status = publish(self, key, value, bytes);
    return status == TERN_OK && self->has_joined ? bundle_put(&self->keys, key, NULL, 0) : status;
}

static void name_key_list(const struct pmi1 *self, char name[WIRE_KEY_MAX])
{
    snprintf(name, WIRE_KEY_MAX, "keys.%" PRIu32, self->fences);
}

static enum tern_status pmi1_fence(struct exchange *exchange)
{
    struct pmi1 *self = pmi1_of(exchange);
    enum tern_status status = TERN_OK;
    if (self->has_joined) {
        char name[WIRE_KEY_MAX];
        self->fences++;
        name_key_list(self, name);
        status = publish(self, name, self->keys.data, self->keys.bytes);
    }
    return status == TERN_OK ? request(self, "barrier_out", "cmd=barrier_in\n") : status;
}

/* Turns a chunk's text into its bytes. False if the text is not one that publish makes. */
static bool decode_chunk(const char *text, unsigned char data[CHUNK_BYTES], size_t *length)
{
    if (*text != MORE_CHUNKS && *text != LAST_CHUNK)
        return false;
    size_t digits = strspn(++text, hex_digits);
    if (text[digits] || digits % 2 || digits / 2 > CHUNK_BYTES)
        return false;
    *length = digits / 2;
    for (size_t at = 0; at < *length; at++, text += 2)
        data[at] = (unsigned char)((strchr(hex_digits, text[0]) - hex_digits) << 4 |
                                   (strchr(hex_digits, text[1]) - hex_digits));
    return true;
}

/* The caller frees `value->data`, also after a failure. A refusal gives TERN_NOT_FOUND. */
static enum tern_status fetch(struct pmi1 *self, uint32_t rank, const char *key,
                              struct bundle *value)
{
    char text[WIRE_VALUE_MAX] = {MORE_CHUNKS};
    for (size_t chunk = 0; text[0] == MORE_CHUNKS; chunk++) {
        enum tern_status status =
            request(self, "get_result", "cmd=get kvsname=%s key=" CHUNK_KEY "\n", self->store, key,
                    rank, chunk);
        if (status != TERN_OK)
            return status;
        char *data = realloc(value->data, value->bytes + CHUNK_BYTES);
        if (!data)
            return status_fail(TERN_NO_MEMORY, "no memory to look up '%s'", key);
        value->data = data;
        size_t length = 0;
        if (!wire_field(self->reply, "value", text, sizeof text) ||
            !decode_chunk(text, (unsigned char *)data + value->bytes, &length))
            return status_fail(TERN_FAILED, "the launcher garbled rank %" PRIu32 "'s '%s'", rank,
                               key);
        value->bytes += length;
    }
    return TERN_OK;
}

/* False also if that can't be learnt. While joining, only keys that exist are asked for. */
static bool was_never_put(struct pmi1 *self, uint32_t rank, const char *key)
{
    if (!self->fences)
        return self->has_joined;
    char name[WIRE_KEY_MAX];
    name_key_list(self, name);
    struct bundle keys = {0};
    bool is_absent = fetch(self, rank, name, &keys) == TERN_OK &&
                     bundle_get(keys, rank, key, NULL, &(size_t){0}) == TERN_NOT_FOUND;
    free(keys.data);
    return is_absent;
}

static enum tern_status pmi1_get(struct exchange *exchange, uint32_t rank, const char *key,
                                 void *value, size_t *bytes)
{
    struct pmi1 *self = pmi1_of(exchange);
    struct bundle found = {0};
    enum tern_status status = fetch(self, rank, key, &found);
    if (status == TERN_OK)
        status = job_return_value(key, found.data, found.bytes, value, bytes);
    else if (status == TERN_NOT_FOUND && !was_never_put(self, rank, key))
        status = status_fail(TERN_FAILED, "the launcher failed to look up rank %" PRIu32 "'s '%s'",
                             rank, key);
    free(found.data);
    return status;
}

/* A fact about the job. Tern's mpirun gives each in its greeting; others must be asked. */
static bool learn(struct pmi1 *self, const char *greeting, const char *fact, const char *field,
                  char *value, size_t room)
{
    return wire_field(greeting, field, value, room) ||
           (request(self, fact, "cmd=get_%s\n", fact) == TERN_OK &&
            wire_field(self->reply, field, value, room));
}

static int32_t learn_number(struct pmi1 *self, const char *greeting, const char *fact,
                            const char *field)
{
    char text[WIRE_KEY_MAX];
    return learn(self, greeting, fact, field, text, sizeof text) ? wire_number(text) : -1;
}

/* A launcher whose mapping is too long for it gives none, or an empty one, to every rank alike. */
static enum tern_status learn_locality(struct pmi1 *self, const char *greeting)
{
    struct exchange *exchange = &self->client.job.exchange;
    const char *answer = greeting;
    if (!strstr(greeting, WIRE_MAPPING_KEY "=")) {
        enum tern_status status = request(
            self, "get_result", "cmd=get kvsname=%s key=" WIRE_MAPPING_KEY "\n", self->store);
        if (status != TERN_OK && status != TERN_NOT_FOUND)
            return status;
        answer = self->reply;
    }
    size_t room = strlen(answer) + 1;
    char *mapping = calloc(1, room);
    if (!mapping)
        return status_fail(TERN_NO_MEMORY, "no memory for " WIRE_MAPPING_KEY);
    wire_field(answer, answer == greeting ? WIRE_MAPPING_KEY : "value", mapping, room);
    uint32_t count = wire_local_ranks(mapping, exchange->rank, exchange->size, NULL);
    enum tern_status status =
        count ? job_reserve_local_ranks(&self->client, count) : job_compare_hosts(&self->client);
    if (count && status == TERN_OK)
        exchange->local_count =
            wire_local_ranks(mapping, exchange->rank, exchange->size, self->client.local_ranks);
    free(mapping);
    return status;
}

static enum tern_status greet(struct pmi1 *self)
{
    struct job *job = &self->client.job;
    enum tern_status status =
        request(self, "response_to_init", "cmd=init pmi_version=1 pmi_subversion=1\n");
    if (status != TERN_OK)
        return status;
    char greeting[WIRE_LINE_MAX];
    snprintf(greeting, sizeof greeting, "%s", self->reply);
    if (!learn(self, greeting, "my_kvsname", "kvsname", self->store, sizeof self->store))
        return status_fail(TERN_FAILED, "the launcher does not name its PMI store");
    job->reports_aborts = wire_field_is(greeting, WIRE_ABORTS_KEY, "1");
    job->application = learn_number(self, greeting, "appnum", "appnum");
    job->universe = learn_number(self, greeting, "universe_size", "size");
    return learn_locality(self, greeting);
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
                                      .get = pmi1_get};
    self->socket = job_variable("PMI_FD");
    fcntl(self->socket, F_SETFD, FD_CLOEXEC);

    enum tern_status status =
        grow_reply(self) ? greet(self) : status_fail(TERN_NO_MEMORY, "out of memory");
    self->has_joined = status == TERN_OK;
    if (!self->has_joined)
        free(self->reply);
    return status;
}

static void pmi1_leave(struct job_client *client)
{
    struct pmi1 *self = pmi1_of(&client->job.exchange);
    request(self, "finalize_ack", "cmd=finalize\n");
    close(self->socket);
    free(self->keys.data);
    free(self->reply);
}

static void pmi1_abort(struct job_client *client, int code)
{
    int socket = pmi1_of(&client->job.exchange)->socket;
    char line[WIRE_KEY_MAX];
    snprintf(line, sizeof line, "cmd=abort exitcode=%d\n", code);
    /* Exiting at once would race with the request, and a launcher might report a crash. */
    if (send_line(socket, line))
        poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, ABORT_PATIENCE_MILLISECONDS);
}

const struct job_protocol job_pmi1 = {sizeof(struct pmi1), pmi1_join, pmi1_leave, pmi1_abort};
