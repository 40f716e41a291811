/* Sending without a copy: a buffer's pages go to a socket by way of a pipe. The kernel reads them
 * until the peer has the bytes, so the buffer must stay as it is until the peer says so. */
#ifndef TERN_BTL_TCP_PIPE_H
#define TERN_BTL_TCP_PIPE_H

#include <stdbool.h>
#include <sys/uio.h>

/* Starts as all zeros. */
struct tcp_pipe {
    enum { TCP_PIPE_CLOSED, TCP_PIPE_OPEN, TCP_PIPE_REFUSED } state;
    int ends[2];
    size_t held; /* bytes that the socket has yet to take */
};

/* Puts the front of the buffers into an empty pipe. False if these bytes have to be copied. */
bool tcp_pipe_fill(struct tcp_pipe *pipe, const struct iovec *buffers, size_t count);

/* Sends what it holds. The result and errno are as from `send` with MSG_NOSIGNAL. */
ssize_t tcp_pipe_send(struct tcp_pipe *pipe, int socket, bool more_follows);

/* Drops what it holds. It can be filled again. */
void tcp_pipe_close(struct tcp_pipe *pipe);

#endif
