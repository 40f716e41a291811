#include "btl/tcp/pipe.h"
#include "test/unit/unit.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BYTES = 1 << 20 };
static unsigned char out[BYTES], in[BYTES];

static void connect_pair(int ends[2])
{
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
}

static void fill_or_skip(struct tcp_pipe *pipe, struct iovec buffer)
{
    if (!tcp_pipe_fill(pipe, &buffer, 1) && pipe->state == TCP_PIPE_REFUSED)
        skip();
    assert_in_range(pipe->held, 1, buffer.iov_len);
}

static void an_unaligned_buffer_arrives_through_a_full_socket(void **state)
{
    (void)state;
    struct tcp_pipe pipe = {0};
    int ends[2];
    connect_pair(ends);
    setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){8192}, sizeof(int));
    for (size_t i = 0; i < BYTES; i++)
        out[i] = (unsigned char)(i % 251);
    for (size_t sent = 1, got = 1; got < BYTES;) {
        if (!pipe.held && sent < BYTES)
            fill_or_skip(&pipe, (struct iovec){out + sent, BYTES - sent});
        ssize_t moved = pipe.held ? tcp_pipe_send(&pipe, ends[0], false) : 0;
        assert_true(moved >= 0 || errno == EAGAIN);
        sent += moved > 0 ? (size_t)moved : 0;
        moved = read(ends[1], in + got, 5000);
        got += moved > 0 ? (size_t)moved : 0;
    }
    assert_memory_equal(in, out, BYTES);
    tcp_pipe_close(&pipe);
}

static void memory_that_cannot_be_pinned_is_left_to_be_copied(void **state)
{
    (void)state;
    struct tcp_pipe pipe = {0};
    void *closed = mmap(NULL, BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_false(tcp_pipe_fill(&pipe, &(struct iovec){closed, BYTES}, 1));
    fill_or_skip(&pipe, (struct iovec){out, BYTES});
    tcp_pipe_close(&pipe);
    assert_int_equal(pipe.held, 0);
}

static bool has_sigpipe(int (*get)(sigset_t *))
{
    sigset_t set;
    get(&set);
    return sigismember(&set, SIGPIPE);
}

static int get_mask(sigset_t *set)
{
    return sigprocmask(SIG_BLOCK, NULL, set);
}

static void a_broken_socket_leaves_the_programs_signals_as_they_were(void **state)
{
    (void)state;
    struct tcp_pipe pipe = {0};
    int ends[2];
    connect_pair(ends);
    close(ends[1]);
    fill_or_skip(&pipe, (struct iovec){out, BYTES});
    sigset_t broken;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    signal(SIGPIPE, SIG_DFL);
    enum { UNBLOCKED, BLOCKED, PENDING };
    for (int before = UNBLOCKED; before <= PENDING; before++) {
        sigprocmask(before == UNBLOCKED ? SIG_UNBLOCK : SIG_BLOCK, &broken, NULL);
        if (before == PENDING)
            raise(SIGPIPE);
        assert_int_equal(tcp_pipe_send(&pipe, ends[0], false), -1);
        assert_int_equal(errno, EPIPE);
        assert_int_equal(has_sigpipe(get_mask), before != UNBLOCKED);
        assert_int_equal(has_sigpipe(sigpending), before == PENDING);
    }
    tcp_pipe_close(&pipe);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unaligned_buffer_arrives_through_a_full_socket),
        cmocka_unit_test(memory_that_cannot_be_pinned_is_left_to_be_copied),
        cmocka_unit_test(a_broken_socket_leaves_the_programs_signals_as_they_were),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
