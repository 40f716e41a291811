/* What the two ends of a call to a port share.
 *
 * A caller dials all the addresses at once, and sends the first secret on each connection. The port
 * answers on one with the second, and the caller confirms with a byte. So a caller that has given
 * up meanwhile, or has been accepted by another address, does not use up an accept. */
#ifndef TERN_BML_PORT_CALL_H
#define TERN_BML_PORT_CALL_H

#include "bml/port.h"
#include "btl/tcp/ports.h"
#include "btl/tcp/sockets.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>

enum { TURN_MILLISECONDS = 4 }; /* between calls of the waiter's check */

/* A connection, and as much of the other end's secret as has come. */
struct call {
    int socket;
    size_t received;
    struct tcp_secret secret;
};

static inline void tune(int socket, uint64_t timeout)
{
    int seconds = (int)size_max(timeout / SECOND / 4, 1);
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPCNT, &(int){3}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_SYNCNT, &(int){4}, sizeof(int));
}

static inline bool is_temporary(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

/* TERN_PENDING until the whole secret has come. After a failure, errno says why. */
static inline enum tern_status hear_secret(struct call *call, struct tcp_secret expected)
{
    ssize_t got = recv(call->socket, (char *)&call->secret + call->received,
                       sizeof call->secret - call->received, MSG_DONTWAIT);
    if (is_temporary(got) || (got > 0 && (call->received += (size_t)got) < sizeof call->secret))
        return TERN_PENDING;
    if (got >= 0)
        errno = ECONNREFUSED;
    return got > 0 && !((call->secret.words[0] ^ expected.words[0]) |
                        (call->secret.words[1] ^ expected.words[1]))
               ? TERN_OK
               : TERN_FAILED;
}

static inline bool say(int socket, const void *data, size_t bytes)
{
    return send(socket, data, bytes, MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)bytes;
}

#endif
