/* All ranks say goodbye to each other at once in MPI_Finalize, over sockets that are slow by turns.
 * So a rank often reads a peer's last bytes only after the peer has closed. For test_uct.py, on
 * UCX's tcp. */
#include "test/support/harness.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { RANKS = 12, LONGEST_DELAY_US = 3000 };

/* UCX calls this in place of the C library's, for its puts and flushes. */
__attribute__((visibility("default"))) ssize_t sendmsg(int fd, const struct msghdr *message,
                                                       int flags)
{
    static _Thread_local unsigned seed;
    seed = seed ? seed : (unsigned)getpid();
    if (rand_r(&seed) % 4 == 0)
        usleep((unsigned)rand_r(&seed) % LONGEST_DELAY_US);
    return syscall(SYS_sendmsg, fd, message, flags);
}

static void ranks_that_part_at_once_all_end_well(void)
{
    int in[RANKS], out = 0;
    MPI_Request requests[RANKS];
    CHECK(dlsym(RTLD_DEFAULT, "sendmsg") == (void *)sendmsg, "UCX would not be delayed");
    for (int peer = 0; peer < RANKS; peer++)
        MPI_Irecv(&in[peer], 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[peer]);
    for (int peer = 0; peer < RANKS; peer++)
        MPI_Send(&out, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
    MPI_Waitall(RANKS, requests, MPI_STATUSES_IGNORE);
}

const struct test_case test_cases[] = {
    TEST(ranks_that_part_at_once_all_end_well, RANKS),
    {0},
};
