/* Deaths that are easy to miss, and an orderly end that is easy to take for one. */
#include "test/failure/survive.h"
#include "test/p2p/message.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static void await_loss_of(int victim, int source)
{
    char name[32], text[MPI_MAX_ERROR_STRING];
    const int code = CHECK_CLASS(MPI_Recv(NULL, 0, MPI_BYTE, source, 0, WORLD, MPI_STATUS_IGNORE),
                                 MPI_ERR_PROC_ABORTED);
    MPI_Error_string(code, text, &(int){0});
    snprintf(name, sizeof name, "rank %d on ", victim);
    CHECK(strstr(text, name), "the message is: %s", text);
}

static void a_forked_child_does_not_hide_a_death(void)
{
    MPI_Barrier(WORLD);
    if (world_rank == 1) {
        if (fork() == 0)
            _exit((int)sleep(100));
        raise(SIGKILL);
    }
    await_loss_of(1, 1);
    survive();
}

static int open_descriptors(void)
{
    struct dirent **entries;
    const int count = scandir("/proc/self/fd", &entries, NULL, NULL);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count;
}

/* Only rank 0 could be waiting for the victim, which has talked to nobody. */
static void any_source_notices_a_death_in_a_large_job(void)
{
    enum { VICTIM = 45 };
    if (world_rank == VICTIM)
        raise(SIGKILL);
    if (world_rank != 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, world_rank == 1 ? 2 : 1, 0, WORLD, MPI_STATUS_IGNORE);
        return;
    }
    await_loss_of(VICTIM, MPI_ANY_SOURCE);
    CHECK(open_descriptors() < world_size, "it connected to every rank");
    survive();
}

/* Rank 0 is stopped inside MPI_Finalize until rank 1 is gone. It then finds both rank 1's last
 * packet and its end. */
static void a_rank_that_finalized_first_is_not_lost(void)
{
    int first = getpid();
    const pid_t self = getpid();
    MPI_Bcast(&first, 1, MPI_INT, 0, WORLD);
    if (world_rank == 1) {
        usleep(300000);
        kill(first, SIGSTOP);
        if (fork() == 0) {
            for (int i = 0; i < 30 && (i < 15 || getppid() == self); i++)
                usleep(100000);
            _exit(kill(first, SIGCONT));
        }
    }
    MPI_Finalize();
}

static bool dies_at_sharing;

/* This takes the C library's place. A descriptor is passed only to share the host's memory. */
__attribute__((visibility("default"))) ssize_t sendmsg(int fd, const struct msghdr *message,
                                                       int flags)
{
    if (dies_at_sharing && message->msg_controllen)
        raise(SIGKILL);
    return syscall(SYS_sendmsg, fd, message, flags);
}

static void the_first_rank_dies_in_init(void)
{
    dies_at_sharing = true;
    MPI_Init(NULL, NULL);
}

const struct test_case test_cases[] = {
    TEST(a_forked_child_does_not_hide_a_death, 2),
    TEST(any_source_notices_a_death_in_a_large_job, 70),
    TEST(a_rank_that_finalized_first_is_not_lost, 2),
    TEST_BARE(the_first_rank_dies_in_init, 2),
    {0},
};
