/* A server and its clients, which are jobs that were started apart.
 *
 *     apart serve CLIENTS       prints its port, and then a line for each client
 *     apart call PORT [FATE]    FATE is dies_connected or dies_disconnected */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 200000 };

static int rank;

/* Each group gets the sum of the other's contributions. */
static int talk(MPI_Comm inter)
{
    static int own[COUNT], sum[COUNT];
    int peers;
    MPI_Comm_remote_size(inter, &peers);
    for (int i = 0; i < COUNT; i++)
        own[i] = i + rank;
    int error = MPI_Allreduce(own, sum, COUNT, MPI_INT, MPI_SUM, inter);
    for (int i = 0; !error && i < COUNT; i++)
        if (sum[i] != peers * i + peers * (peers - 1) / 2)
            MPI_Abort(MPI_COMM_WORLD, 3);
    return error;
}

static void report(int error)
{
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(error, text, &(int){0});
    if (rank == 0)
        printf("%s\n", error ? text : "done");
    fflush(stdout);
}

static void serve_one(const char *port)
{
    MPI_Comm inter = MPI_COMM_NULL;
    int error = MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
    if (!error && !(error = talk(inter)))
        error = MPI_Recv(NULL, 0, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
    report(error);
    if (inter != MPI_COMM_NULL)
        MPI_Comm_disconnect(&inter);
    if (inter != MPI_COMM_NULL)
        MPI_Abort(MPI_COMM_WORLD, 4);
}

static void serve(long clients)
{
    char port[MPI_MAX_PORT_NAME];
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        printf("%s\n", port);
        fflush(stdout);
    }
    while (clients-- > 0)
        serve_one(port);
}

static void call(const char *port, const char *fate)
{
    MPI_Comm inter;
    int servers = 0, error = MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
    if (!error && !(error = talk(inter)))
        MPI_Comm_remote_size(inter, &servers);
    if (strcmp(fate, "dies_connected") == 0)
        raise(SIGKILL);
    for (int server = 0; rank == 0 && server < servers; server++)
        MPI_Send(NULL, 0, MPI_INT, server, 0, inter);
    if (!error)
        error = MPI_Comm_disconnect(&inter);
    if (strcmp(fate, "dies_disconnected") == 0)
        raise(SIGKILL);
    report(error);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (strcmp(argv[1], "serve") == 0)
        serve(strtol(argv[2], NULL, 10));
    else
        call(argv[2], argc > 3 ? argv[3] : "");
    return MPI_Finalize();
}
