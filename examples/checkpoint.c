/* Each rank has a block of a grid. Together they write it to grid.dat, row by row and in a form
 * that any machine can read, with one collective call. */
#include <mpi.h>
#include <stdio.h>

enum { EDGE = 120 };

int main(void)
{
    int rank, size, grid[2] = {0, 0};
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 2, grid);

    int place[2] = {rank / grid[1], rank % grid[1]}, first[2], length[2], count = 0;
    for (int axis = 0; axis < 2; axis++) {
        first[axis] = EDGE * place[axis] / grid[axis];
        length[axis] = EDGE * (place[axis] + 1) / grid[axis] - first[axis];
    }
    static int cells[EDGE * EDGE];
    for (int row = first[0]; row < first[0] + length[0]; row++)
        for (int column = first[1]; column < first[1] + length[1]; column++)
            cells[count++] = row * EDGE + column;

    MPI_Datatype block;
    MPI_Type_create_subarray(2, (int[]){EDGE, EDGE}, length, first, MPI_ORDER_C, MPI_INT, &block);
    MPI_Type_commit(&block);

    /* Unlike those of communicators, the errors of files are returned by default. */
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "grid.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                  &file);
    MPI_File_set_view(file, 0, MPI_INT, block, "external32", MPI_INFO_NULL);
    MPI_File_write_all(file, cells, count, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    if (rank == 0)
        printf("%d ranks wrote grid.dat\n", size);
    MPI_Type_free(&block);
    MPI_Finalize();
    return 0;
}
