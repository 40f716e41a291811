#include "opal/job/pmi1_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static bool grow_reply(struct pmi1_socket *socket)
{
    size_t room = size_max(WIRE_LINE_MAX, 2 * socket->room);
    char *reply = realloc(socket->reply, room);
    if (reply) {
        socket->reply = reply;
        socket->room = room;
    }
    return reply != NULL;
}

enum tern_status pmi1_socket_open(struct pmi1_socket *socket, int descriptor)
{
    *socket = (struct pmi1_socket){.descriptor = descriptor};
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    return grow_reply(socket) ? TERN_OK : status_fail(TERN_NO_MEMORY, "out of memory");
}

/* After a failed send or receive: whether to try again. A launcher may leave the socket
 * non-blocking. */
static bool worth_retrying(const struct pmi1_socket *socket, short event)
{
    if (errno != EAGAIN)
        return errno == EINTR;
    poll(&(struct pollfd){.fd = socket->descriptor, .events = event}, 1, -1);
    return true;
}

/* The socket's buffer holds at most one short request, so this does not wait for the server. */
bool pmi1_socket_write(const struct pmi1_socket *socket, const char *line)
{
    for (size_t left = strlen(line); left;) {
        ssize_t sent = send(socket->descriptor, line, left, MSG_NOSIGNAL);
        if (sent >= 0) {
            line += sent;
            left -= (size_t)sent;
        } else if (!worth_retrying(socket, POLLOUT)) {
            return false;
        }
    }
    return true;
}

static enum tern_status connection_lost(const struct pmi1_socket *socket)
{
    return status_fail(TERN_UNREACHABLE, "lost the connection to the launcher during PMI %s",
                       socket->command);
}

static PRINTF_LIKE(2, 0) enum tern_status
    send_formatted(struct pmi1_socket *socket, const char *format, va_list arguments)
{
    char usual[WIRE_LINE_MAX], *line = usual;
    va_list again;
    va_copy(again, arguments);
    bool is_whole = vsnprintf(usual, sizeof usual, format, arguments) < WIRE_LINE_MAX ||
                    vasprintf(&line, format, again) >= 0;
    va_end(again);
    if (!is_whole)
        return status_fail(TERN_NO_MEMORY, "no memory for a request to the launcher");
    snprintf(socket->command, sizeof socket->command, "%.*s", (int)strcspn(line, " \n"), line);
    bool is_sent = pmi1_socket_write(socket, line);
    if (line != usual)
        free(line);
    return is_sent ? TERN_OK : connection_lost(socket);
}

enum tern_status pmi1_send(struct pmi1_socket *socket, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    enum tern_status status = send_formatted(socket, format, arguments);
    va_end(arguments);
    return status;
}

/* Reads to the end of the line even without memory for it, so that the next reply is in step. */
static enum tern_status receive_line(struct pmi1_socket *socket, bool wait)
{
    while (!socket->received || socket->reply[socket->received - 1] != '\n') {
        if (socket->received == socket->room && !grow_reply(socket)) {
            socket->overflowed = true;
            socket->received = 0;
        }
        ssize_t got = recv(socket->descriptor, socket->reply + socket->received,
                           socket->room - socket->received, wait ? 0 : MSG_DONTWAIT);
        if (got > 0)
            socket->received += (size_t)got;
        else if (got < 0 && errno == EAGAIN && !wait)
            return TERN_PENDING;
        else if (got == 0 || !worth_retrying(socket, POLLIN))
            return connection_lost(socket);
    }
    socket->reply[socket->received - 1] = '\0';
    socket->received = 0;
    if (!socket->overflowed)
        return TERN_OK;
    socket->overflowed = false;
    return status_fail(TERN_NO_MEMORY, "no memory for the answer of the launcher during PMI %s",
                       socket->command);
}

enum tern_status pmi1_receive(struct pmi1_socket *socket, const char *expected, bool wait)
{
    enum tern_status status = receive_line(socket, wait);
    if (status != TERN_OK)
        return status;
    char code[WIRE_KEY_MAX];
    bool understood = wire_field_is(socket->reply, "cmd", expected);
    bool refused = wire_field(socket->reply, "rc", code, sizeof code) && strcmp(code, "0") != 0;
    if (understood && !refused)
        return TERN_OK;
    return status_fail(understood ? TERN_NOT_FOUND : TERN_FAILED,
                       "the launcher answered PMI %s with '%.200s'", socket->command,
                       socket->reply);
}

enum tern_status pmi1_request(struct pmi1_socket *socket, const char *expected, const char *format,
                              ...)
{
    va_list arguments;
    va_start(arguments, format);
    enum tern_status status = send_formatted(socket, format, arguments);
    va_end(arguments);
    return status == TERN_OK ? pmi1_receive(socket, expected, true) : status;
}
