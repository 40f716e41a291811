/* family COUNT HOST ENDING: spawns COUNT copies of itself on HOST, or anywhere if that is "any".
 * The children connect to a port that they look up by name, and each prints its host. Then the last
 * child ends as ENDING says: well, abort (with code 7), or wait (for a message that never comes).
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void meet(MPI_Comm others, int is_child)
{
    MPI_Comm all;
    int one = 1, sum = 0, size;
    MPI_Intercomm_merge(others, is_child, &all);
    MPI_Comm_size(all, &size);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, all);
    if (sum != size)
        MPI_Abort(all, EXIT_FAILURE);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&others);
}

static void be_parent(char **argv, int rank)
{
    char port[MPI_MAX_PORT_NAME] = "", service[32];
    snprintf(service, sizeof service, "family %d", getpid());
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name(service, MPI_INFO_NULL, port);
    }
    MPI_Info info;
    MPI_Info_create(&info);
    if (strcmp(argv[2], "any") != 0)
        MPI_Info_set(info, "host", argv[2]);
    MPI_Comm children, clients;
    int count = (int)strtol(argv[1], NULL, 10), class;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Comm_spawn("/none", MPI_ARGV_NULL, count, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                                   &children, MPI_ERRCODES_IGNORE),
                    &class);
    if (class != MPI_ERR_SPAWN)
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_spawn(argv[0], (char *[]){service, argv[3], NULL}, count, info, 0, MPI_COMM_WORLD,
                   &children, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &clients);
    meet(clients, 0);
    meet(children, 0);
}

static void be_child(char **argv, int rank, MPI_Comm parent)
{
    char port[MPI_MAX_PORT_NAME], host[MPI_MAX_PROCESSOR_NAME];
    int size, length;
    MPI_Comm server;
    MPI_Lookup_name(argv[1], MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server);
    meet(server, 1);
    MPI_Get_processor_name(host, &length);
    printf("child on %s\n", host);
    fflush(stdout);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == size - 1 && strcmp(argv[2], "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (rank == size - 1 && strcmp(argv[2], "wait") == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 42, parent, MPI_STATUS_IGNORE);
    meet(parent, 1);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL)
        be_parent(argv, rank);
    else
        be_child(argv, rank, parent);
    return MPI_Finalize();
}
