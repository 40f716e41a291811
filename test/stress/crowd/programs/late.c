/* Ranks 0 and 1 share a host. The launcher answers no look-up of rank 2 until the file $ANSWER
 * exists. $SCENE says what happens meanwhile. */
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MESSAGES = 3, PAUSE = 500000 };

static void let_the_launcher_answer(void)
{
    const char *file = getenv("ANSWER");
    if (!file || close(open(file, O_CREAT | O_WRONLY, 0600)) != 0)
        abort();
}

static int receive_from(int rank)
{
    int value = -1;
    MPI_Recv(&value, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return value;
}

/* The queued sends keep their order, and one of them can be cancelled. */
static int send_early(int rank)
{
    int values[MESSAGES] = {0, 1, 2}, is_right = 1;
    if (rank == 0) {
        MPI_Request sends[MESSAGES];
        MPI_Status statuses[MESSAGES];
        for (int i = 0; i < MESSAGES; i++)
            MPI_Isend(&values[i], 1, MPI_INT, 2, 0, MPI_COMM_WORLD, &sends[i]);
        MPI_Cancel(&sends[1]);
        MPI_Ssend(&values[1], 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        let_the_launcher_answer();
        MPI_Waitall(MESSAGES, sends, statuses);
        MPI_Test_cancelled(&statuses[1], &is_right);
    } else {
        int first = receive_from(0);
        is_right = rank == 1 ? first == 1 : first == 0 && receive_from(0) == 2;
    }
    MPI_Finalize();
    return is_right;
}

/* The sender is away until rank 1 has heard from rank 2, and has made the file executable. */
static int send_and_leave(int rank)
{
    enum { LOOKS = 20000, LOOK_PAUSE = 1000 };
    const char *file = getenv("ANSWER");
    int is_right = file != NULL;
    if (file && rank == 0) {
        MPI_Request send;
        MPI_Isend(&rank, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, &send);
        let_the_launcher_answer();
        for (int looks = 0; is_right && access(file, X_OK) != 0; usleep(LOOK_PAUSE))
            is_right = looks++ < LOOKS;
        MPI_Wait(&send, MPI_STATUS_IGNORE);
    } else if (file && rank == 1) {
        is_right = receive_from(2) == 0 && chmod(file, 0700) == 0;
    } else {
        MPI_Send(&(int){receive_from(0)}, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return is_right;
}

/* No rank finalizes, since one has ended. */
static int end_early(int rank)
{
    if (rank == 0)
        return receive_from(2) == 2;
    if (rank == 2) {
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    } else {
        usleep(PAUSE);
        let_the_launcher_answer();
    }
    return 1;
}

int main(void)
{
    int rank = 0;
    const char *scene = getenv("SCENE");
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!scene)
        return EXIT_FAILURE;
    int (*play)(int) = strcmp(scene, "sending") == 0   ? send_early
                       : strcmp(scene, "leaving") == 0 ? send_and_leave
                                                       : end_early;
    _exit(play(rank) ? EXIT_SUCCESS : EXIT_FAILURE);
}
