/* Deaths that are easy to miss, and an orderly exit that is easy to mistake for a death. */
#include "test/mpi/failure/programs/survive.h"
#include "test/support/message.h"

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

static void a_rank_that_copies_its_descriptors_is_not_lost(void)
{
    for (int descriptor = 0; world_rank == 1 && descriptor < 100; descriptor++)
        close(dup(descriptor));
    if (world_rank == 1)
        sleep(3);
    MPI_Barrier(WORLD);
}

static MPI_Comm comm = WORLD;
static MPI_File file = MPI_FILE_NULL;

static void stop_at_the_first_error(int (*round)(void))
{
    int code = MPI_SUCCESS, class;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; code == MPI_SUCCESS; i++) {
        if (i == 2 && world_rank == world_size - 1)
            raise(SIGKILL);
        code = round();
    }
    MPI_Error_class(code, &class);
    CHECK_EQUAL(class, MPI_ERR_PROC_ABORTED);
    if (file != MPI_FILE_NULL)
        MPI_File_close(&file);
    if (comm != WORLD) {
        for (int i = 0; i < 100; i++, usleep(1000)) /* takes in what the others sent meanwhile */
            MPI_Iprobe(0, 0, comm, &(int){0}, MPI_STATUS_IGNORE);
        MPI_Comm_free(&comm);
    }
    MPI_Finalize();
    survive();
}

/* Only the ranks between the victim and the root fail in the reduction. */
static int reduce(void)
{
    return MPI_Reduce(&(int){1}, &(int){0}, 1, MPI_INT, MPI_SUM, 0, WORLD);
}

static int reduce_and_broadcast(void)
{
    const int code = reduce();
    return code ? code : MPI_Bcast(&(int){0}, 1, MPI_INT, 0, WORLD);
}

/* All but the root only send. */
static int reduce_and_gather(void)
{
    static char blocks[8][MIB];
    const int code = reduce();
    return code ? code : MPI_Gather(blocks[7], MIB, MPI_BYTE, blocks, MIB, MPI_BYTE, 0, comm);
}

static int reduce_and_make_a_communicator(void)
{
    MPI_Group group;
    MPI_Comm made;
    MPI_Comm_group(WORLD, &group);
    const int code = reduce();
    return code ? code : MPI_Comm_create_group(WORLD, group, 0, &made);
}

static void receivers_do_not_wait_for_those_who_stopped(void)
{
    stop_at_the_first_error(reduce_and_broadcast);
}

static void senders_do_not_wait_for_those_who_stopped(void)
{
    stop_at_the_first_error(reduce_and_gather);
}

static void senders_on_a_freed_communicator_do_not_wait_for_those_who_stopped(void)
{
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    stop_at_the_first_error(reduce_and_gather);
}

static int reduce_and_broadcast_among_survivors(void)
{
    const int code = reduce();
    return code ? code : MPI_Bcast(&(int){0}, 1, MPI_INT, 0, comm);
}

static void broadcast_receivers_do_not_wait_for_those_who_stopped(void)
{
    MPI_Request standing;
    MPI_Comm_split(WORLD, world_rank == world_size - 1, 0, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 1, comm, &standing);
    stop_at_the_first_error(reduce_and_broadcast_among_survivors);
}

static void closers_of_a_file_do_not_wait_for_those_who_stopped(void)
{
    CHECK_EQUAL(MPI_File_open(WORLD, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &file),
                MPI_SUCCESS);
    stop_at_the_first_error(reduce_and_broadcast);
}

static void constructors_do_not_wait_for_those_who_stopped(void)
{
    stop_at_the_first_error(reduce_and_make_a_communicator);
}

static bool dies_at_sharing;

/* Overrides the C library's sendmsg. Tern passes a descriptor only to set up shared memory. */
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
    TEST(a_rank_that_copies_its_descriptors_is_not_lost, 2),
    TEST(receivers_do_not_wait_for_those_who_stopped, 5),
    TEST(senders_do_not_wait_for_those_who_stopped, 5),
    TEST(constructors_do_not_wait_for_those_who_stopped, 5),
    TEST(senders_on_a_freed_communicator_do_not_wait_for_those_who_stopped, 5),
    TEST(broadcast_receivers_do_not_wait_for_those_who_stopped, 5),
    TEST(closers_of_a_file_do_not_wait_for_those_who_stopped, 5),
    TEST_BARE(the_first_rank_dies_in_init, 2),
    {0},
};
