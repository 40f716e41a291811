/* A PMI-1 client over the socket PMI_FD, for Tern's mpirun, Hydra, Flux and srun --mpi=pmi2.
 * Every request is a line, and is answered by one. */
#include "opal/job_client.h"
#include "opal/job_wire.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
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
    char reply[WIRE_LINE_MAX];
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

static bool receive_line(int socket, char line[WIRE_LINE_MAX])
{
    size_t length = 0;
    while (!length || line[length - 1] != '\n') {
        ssize_t got = recv(socket, line + length, WIRE_LINE_MAX - 1 - length, 0);
        if (got > 0)
            length += (size_t)got;
        else if (got == 0 || !worth_retrying(socket, POLLIN))
            return false;
    }
    line[length - 1] = '\0';
    return true;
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

    if (!send_line(self->socket, line) || !receive_line(self->socket, self->reply))
        return status_fail(TERN_UNREACHABLE, "lost the connection to the launcher during PMI %.*s",
                           command_length, line);
    bool understood = wire_field_is(self->reply, "cmd", answer);
    bool refused = wire_field(self->reply, "rc", code, sizeof code) && strcmp(code, "0") != 0;
    if (understood && !refused)
        return TERN_OK;
    return status_fail(understood ? TERN_NOT_FOUND : TERN_FAILED,
                       "the launcher answered PMI %.*s with '%.200s'", command_length, line,
                       self->reply);
}

static enum tern_status pmi1_put(struct exchange *exchange, const char *key, const void *value,
                                 size_t bytes)
{
    struct pmi1 *self = pmi1_of(exchange);
    const unsigned char *data = value;
    for (size_t chunk = 0, at = 0;; chunk++) {
        size_t end = size_min(bytes, at + CHUNK_BYTES);
        char text[2 * CHUNK_BYTES + 1] = "";
        for (char *digit = text; at < end; at++) {
            *digit++ = hex_digits[data[at] >> 4];
            *digit++ = hex_digits[data[at] & 0xf];
        }
        enum tern_status status = request(
            self, "put_result", "cmd=put kvsname=%s key=" CHUNK_KEY " value=%c%s\n", self->store,
            key, exchange->rank, chunk, at < bytes ? MORE_CHUNKS : LAST_CHUNK, text);
        if (status != TERN_OK || at == bytes)
            return status == TERN_NOT_FOUND ? TERN_FAILED : status;
    }
}

static enum tern_status pmi1_fence(struct exchange *exchange)
{
    return request(pmi1_of(exchange), "barrier_out", "cmd=barrier_in\n");
}

/* Turns a chunk's text into its bytes. False if the text is not one that pmi1_put makes. */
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

static enum tern_status pmi1_get(struct exchange *exchange, uint32_t rank, const char *key,
                                 void *value, size_t *bytes)
{
    struct pmi1 *self = pmi1_of(exchange);
    char text[WIRE_VALUE_MAX] = {MORE_CHUNKS};
    size_t total = 0;
    for (size_t chunk = 0; text[0] == MORE_CHUNKS; chunk++) {
        enum tern_status status =
            request(self, "get_result", "cmd=get kvsname=%s key=" CHUNK_KEY "\n", self->store, key,
                    rank, chunk);
        if (status != TERN_OK)
            return status == TERN_NOT_FOUND ? job_key_not_found(rank, key) : status;
        unsigned char data[CHUNK_BYTES];
        size_t length = 0, room = *bytes - total;
        if (!wire_field(self->reply, "value", text, sizeof text) ||
            !decode_chunk(text, data, &length))
            return status_fail(TERN_FAILED, "the launcher garbled rank %" PRIu32 "'s '%s'", rank,
                               key);
        status = job_return_value(key, data, length, address_add(value, (ptrdiff_t)total), &room);
        if (status != TERN_OK)
            return status;
        total += length;
    }
    *bytes = total;
    return TERN_OK;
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

static enum tern_status learn_locality(struct pmi1 *self, const char *greeting)
{
    struct exchange *exchange = &self->client.job.exchange;
    char mapping[WIRE_VALUE_MAX] = "";
    if (!wire_field(greeting, WIRE_MAPPING_KEY, mapping, sizeof mapping) &&
        request(self, "get_result", "cmd=get kvsname=%s key=" WIRE_MAPPING_KEY "\n", self->store) ==
            TERN_OK)
        wire_field(self->reply, "value", mapping, sizeof mapping);
    exchange->local_count = wire_local_ranks(mapping, exchange->rank, exchange->size, NULL);
    if (!exchange->local_count)
        return status_fail(TERN_FAILED,
                           "the launcher does not say which ranks share a host: " WIRE_MAPPING_KEY
                           " is '%.200s'",
                           mapping);
    enum tern_status status = job_reserve_local_ranks(&self->client, exchange->local_count);
    if (status == TERN_OK)
        wire_local_ranks(mapping, exchange->rank, exchange->size, self->client.local_ranks);
    return status;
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
        request(self, "response_to_init", "cmd=init pmi_version=1 pmi_subversion=1\n");
    if (status != TERN_OK)
        return status;
    char greeting[WIRE_LINE_MAX];
    memcpy(greeting, self->reply, sizeof greeting);
    if (!learn(self, greeting, "my_kvsname", "kvsname", self->store, sizeof self->store))
        return status_fail(TERN_FAILED, "the launcher does not name its PMI store");
    job->reports_aborts = wire_field_is(greeting, WIRE_ABORTS_KEY, "1");
    job->application = learn_number(self, greeting, "appnum", "appnum");
    job->universe = learn_number(self, greeting, "universe_size", "size");
    return learn_locality(self, greeting);
}

static void pmi1_leave(struct job_client *client)
{
    struct pmi1 *self = pmi1_of(&client->job.exchange);
    request(self, "finalize_ack", "cmd=finalize\n");
    close(self->socket);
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
