#include "ompi/tools/launcher/rank_socket.h"

#include "opal/util/escape.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct rank_name rank_name(uint32_t number, const char *spawned_command)
{
    struct rank_name name;
    if (spawned_command)
        snprintf(name.text, sizeof name.text, "spawned rank %u ('%.200s')", number,
                 spawned_command);
    else
        snprintf(name.text, sizeof name.text, "rank %u", number);
    return name;
}

void rank_socket_init(struct rank *rank)
{
    rank->socket = rank->callback = rank->file = -1;
}

static void close_end(int *end)
{
    if (*end >= 0)
        close(*end);
    *end = -1;
}

void rank_socket_close(struct rank *rank)
{
    close_end(rank->spoke_by_callback ? &rank->callback : &rank->socket);
}

static bool receive(struct rank *rank, int *end)
{
    if (*end < 0)
        return false;
    ssize_t got = wire_receive(*end, rank->request + rank->pending,
                               sizeof rank->request - rank->pending, MSG_DONTWAIT, &rank->file);
    if (got <= 0) {
        if (got == 0 || errno != EAGAIN)
            close_end(end);
        return false;
    }
    rank->pending += (size_t)got;
    rank->spoke_by_callback = end == &rank->callback;
    return true;
}

bool rank_socket_receive(struct rank *rank)
{
    return receive(rank, &rank->callback) || receive(rank, &rank->socket);
}

bool rank_socket_take(struct rank *rank, char line[WIRE_LINE_MAX])
{
    const char *end = memchr(rank->request, '\n', rank->pending);
    if (!end)
        return false;
    size_t length = (size_t)(end - rank->request);
    memcpy(line, rank->request, length);
    line[length] = '\0';
    rank->pending -= length + 1;
    memmove(rank->request, end + 1, rank->pending);
    return true;
}

void rank_socket_answer(struct rank *rank, const char *format, ...)
{
    char line[WIRE_LINE_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    /* A rank that reads its answers always has room for one. */
    if (send(rank->spoke_by_callback ? rank->callback : rank->socket, line, (size_t)length,
             MSG_NOSIGNAL | MSG_DONTWAIT) != length)
        rank_socket_close(rank);
}

void rank_socket_answer_spawn(struct rank *rank, int32_t id, const char *failure)
{
    close_end(&rank->file);
    if (failure && *failure)
        rank_socket_answer(rank, "cmd=" WIRE_SPAWN_STATE " rc=0 id=%d text=%s\n", id,
                           ESCAPED(failure));
    else
        rank_socket_answer(rank, "cmd=" WIRE_SPAWN_STATE " rc=0 id=%d\n", id);
}
