#include "btl/tcp/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* A larger one gains nothing, and counts against the user's limit on all pipes. */
enum { PIPE_BYTES = 256 << 10, LEAST_PIPE_BYTES = 64 << 10 };

static void open_pipe(struct tcp_pipe *pipe)
{
    if (pipe2(pipe->ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return;
    pipe->state = TCP_PIPE_OPEN;
    fcntl(pipe->ends[0], F_SETPIPE_SZ, PIPE_BYTES);
    if (fcntl(pipe->ends[0], F_GETPIPE_SZ) < LEAST_PIPE_BYTES) {
        tcp_pipe_close(pipe);
        pipe->state = TCP_PIPE_REFUSED;
    }
}

void tcp_pipe_close(struct tcp_pipe *pipe)
{
    if (pipe->state != TCP_PIPE_OPEN)
        return;
    close(pipe->ends[0]);
    close(pipe->ends[1]);
    *pipe = (struct tcp_pipe){0};
}

bool tcp_pipe_fill(struct tcp_pipe *pipe, const struct iovec *buffers, size_t count)
{
    if (pipe->state == TCP_PIPE_CLOSED)
        open_pipe(pipe);
    if (pipe->state != TCP_PIPE_OPEN)
        return false;
    ssize_t taken = vmsplice(pipe->ends[1], buffers, count, SPLICE_F_NONBLOCK);
    if (taken > 0) {
        pipe->held = (size_t)taken;
    } else if (errno == EPERM || errno == ENOSYS) { /* as in some containers */
        tcp_pipe_close(pipe);
        pipe->state = TCP_PIPE_REFUSED;
    }
    return taken > 0;
}

/* splice has no MSG_NOSIGNAL, and may raise SIGPIPE even when it has sent a part. */
ssize_t tcp_pipe_send(struct tcp_pipe *pipe, int socket, bool more_follows)
{
    sigset_t broken, before, pending;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken, &before);
    bool was_blocked = sigismember(&before, SIGPIPE);
    bool was_pending = was_blocked && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE);

    ssize_t sent = splice(pipe->ends[0], NULL, socket, NULL, pipe->held,
                          SPLICE_F_NONBLOCK | (more_follows ? SPLICE_F_MORE : 0));
    int error = errno;
    pipe->held -= sent > 0 ? (size_t)sent : 0;
    if (pipe->held && !was_pending && (sent >= 0 || error == EPIPE))
        sigtimedwait(&broken, NULL, &(struct timespec){0});
    if (!was_blocked)
        pthread_sigmask(SIG_UNBLOCK, &broken, NULL);
    errno = error;
    return sent;
}
