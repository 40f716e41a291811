/* Jobs with sessions that end in the way that their argument names. */
#include "test/mpi/session/opened.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FAILURE = 3, A_WHILE = 300000, PAST_A_LIVENESS_CHECK = 2500000 };

/* Returns this process's rank. */
static int use_a_session(void)
{
    struct opened opened = open_session("once");
    if (sum_over(opened.comm, 1) != opened.size)
        abort();
    close_session(&opened);
    return opened.rank;
}

static int staggered(void)
{
    if (use_a_session() == 1) {
        usleep(PAST_A_LIVENESS_CHECK);
        puts("done");
    }
    return 0;
}

/* Each part of the library that keeps state for the whole process. */
static void use_every_part(MPI_Comm comm)
{
    MPI_Win window;
    MPI_File file;
    MPI_Request barrier;
    int *slot, rank, key;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(comm, key, &key);
    MPI_Win_allocate(sizeof *slot, 1, MPI_INFO_NULL, comm, &slot, &window);
    MPI_Win_fence(0, window);
    MPI_Accumulate(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_MAX, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(comm, "endings.tmp", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Ibarrier(comm, &barrier);
    MPI_Wait(&barrier, MPI_STATUS_IGNORE);
}

static int after_mpi_finalize(void)
{
    MPI_Init(NULL, NULL);
    use_every_part(MPI_COMM_WORLD);
    MPI_Finalize();
    struct opened opened = open_session("again");
    use_every_part(opened.comm);
    close_session(&opened);
    if (use_a_session() == 0)
        puts("done");
    return 0;
}

/* Neither job calls MPI_Init, and the children exit last. */
static int spawns(void)
{
    struct opened opened = open_session("spawning");
    MPI_Comm parent, inter;
    MPI_Comm_get_parent(&parent);
    inter = parent;
    if (parent == MPI_COMM_NULL)
        MPI_Comm_spawn(program_invocation_name, (char *[]){"spawns", NULL}, 3, MPI_INFO_NULL, 0,
                       opened.comm, &inter, MPI_ERRCODES_IGNORE);
    int others = sum_over(inter, 1);
    MPI_Comm_disconnect(&inter);
    close_session(&opened);
    if (parent != MPI_COMM_NULL && opened.rank == 0) {
        usleep(A_WHILE);
        printf("%d children of %d parents\n", opened.size, others);
    }
    return 0;
}

static int only_the_world(void)
{
    MPI_Init(NULL, NULL);
    MPI_Finalize();
    puts("done");
    return 0;
}

static int only_a_session(void)
{
    MPI_Session session = session_with("", NULL);
    return MPI_Session_finalize(&session);
}

static int fails_while_awaited(void)
{
    struct opened opened = open_session("failing");
    if (opened.rank != 1)
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, opened.comm, MPI_STATUS_IGNORE);
    close_session(&opened);
    return FAILURE;
}

static int fails_after_mpi_finalize(void)
{
    MPI_Init(NULL, NULL);
    int rank = use_a_session();
    MPI_Finalize();
    if (rank == 1)
        return FAILURE;
    usleep(A_WHILE);
    puts("done");
    return 0;
}

static int fails_after_another_has_exited(void)
{
    setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
    if (use_a_session() == 0)
        return puts("done") < 0;
    usleep(A_WHILE);
    return FAILURE;
}

static int exits_while_wanted(void)
{
    if (use_a_session() != 1)
        use_a_session();
    return 0;
}

static int deadlocks_with_a_rank_that_exits(void)
{
    struct opened opened = open_session("stuck");
    if (opened.rank == 0)
        MPI_Recv(NULL, 0, MPI_INT, 1, 7, opened.comm, MPI_STATUS_IGNORE);
    close_session(&opened);
    return 0;
}

static int world_before_mpi_init(void)
{
    session_with("", NULL);
    return MPI_Barrier(MPI_COMM_WORLD);
}

static int self_after_mpi_finalize(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    session_with("", NULL);
    MPI_Finalize();
    return MPI_Comm_rank(MPI_COMM_SELF, &(int){0}) == MPI_SUCCESS;
}

static int finalize_without_mpi_init(void)
{
    session_with("", NULL);
    return MPI_Finalize();
}

static int call_after_the_last_session(void)
{
    use_a_session();
    return MPI_Type_size(MPI_INT, &(int){0});
}

int main(int argc, char **argv)
{
    // clang-format off
#define ENDING(function) {#function, function}
    // clang-format on
    static const struct {
        const char *name;
        int (*run)(void);
    } endings[] = {ENDING(staggered),
                   ENDING(after_mpi_finalize),
                   ENDING(spawns),
                   ENDING(only_the_world),
                   ENDING(only_a_session),
                   ENDING(fails_while_awaited),
                   ENDING(fails_after_mpi_finalize),
                   ENDING(fails_after_another_has_exited),
                   ENDING(exits_while_wanted),
                   ENDING(deadlocks_with_a_rank_that_exits),
                   ENDING(world_before_mpi_init),
                   ENDING(self_after_mpi_finalize),
                   ENDING(finalize_without_mpi_init),
                   ENDING(call_after_the_last_session)};
    for (size_t i = 0; argc == 2 && i < sizeof endings / sizeof *endings; i++)
        if (strcmp(argv[1], endings[i].name) == 0)
            return endings[i].run();
    abort();
}
