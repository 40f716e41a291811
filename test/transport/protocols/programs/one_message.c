/* one_message BYTES SEND_BLOCK RECEIVE_BLOCK: rank 0 sends one message to rank 1, each with its
 * data in blocks of the given length, with gaps between. Fails if a byte is wrong. */
#include <mpi.h>
#include <stdlib.h>

enum { GAP = 24 };

int main(int argc, char **argv)
{
    int rank, wrong = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    size_t bytes = strtoul(argv[1], NULL, 10), block = strtoul(argv[2 + rank], NULL, 10);
    unsigned char *data = calloc(bytes / block, block + GAP);
    MPI_Datatype type;
    MPI_Type_vector((int)(bytes / block), (int)block, (int)block + GAP, MPI_BYTE, &type);
    MPI_Type_commit(&type);

    for (size_t i = 0; rank == 0 && i < bytes; i++)
        data[i + i / block * GAP] = (unsigned char)(i % 251);
    if (rank == 0)
        MPI_Send(data, 1, type, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(data, 1, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (size_t i = 0; i < bytes; i++)
        wrong |= data[i + i / block * GAP] != i % 251;

    MPI_Type_free(&type);
    free(data);
    MPI_Finalize();
    return wrong;
}
