/* io PATTERN FILE MEBIBYTES [KEY=VALUE]...: writes a new file collectively, reads it back and
 * checks it, several times. Prints the median MB/s of writing and of reading, from open to close,
 * and the most MiB that a rank's peak memory grew by. The pairs are hints. The patterns are:
 *
 *   slabs     a 3-D array of doubles in blocks, cut along the slowest axis first
 *   columns   the same, cut along the fastest axis first
 *   records   records of 1 KiB, dealt round-robin */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { REPEATS = 5, RECORD = 1024 / sizeof(double) };

static int rank, size;

static MPI_Datatype block_of_cube(double items, int reversed)
{
    int grid[3] = {0}, sizes[3], parts[3], starts[3], edge = (int)lround(cbrt(items));
    MPI_Dims_create(size, 3, grid);
    for (int axis = 2, rest = rank; axis >= 0; axis--) {
        int cuts = grid[reversed ? 2 - axis : axis], place = rest % cuts;
        rest /= cuts;
        sizes[axis] = edge;
        starts[axis] = edge * place / cuts;
        parts[axis] = edge * (place + 1) / cuts - starts[axis];
    }
    MPI_Datatype type;
    MPI_Type_create_subarray(3, sizes, parts, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
    return type;
}

static MPI_Datatype records(double items)
{
    int count = (int)(items / RECORD / size);
    MPI_Datatype type;
    MPI_Type_create_subarray(2, (int[]){count, RECORD * size}, (int[]){count, RECORD},
                             (int[]){0, RECORD * rank}, MPI_ORDER_C, MPI_DOUBLE, &type);
    return type;
}

static double seconds_for(int writes, const char *name, MPI_Info hints, MPI_Datatype view,
                          double *data, int count)
{
    MPI_File file;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    MPI_File_open(MPI_COMM_WORLD, name,
                  writes ? MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR : MPI_MODE_RDONLY, hints,
                  &file);
    MPI_File_set_view(file, 0, MPI_DOUBLE, view, "native", MPI_INFO_NULL);
    if (writes)
        MPI_File_write_all(file, data, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    else
        MPI_File_read_all(file, data, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime() - start;
}

static double peak_mebibytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss / 1024;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        fputs("usage: io slabs|columns|records FILE MEBIBYTES [KEY=VALUE]...\n", stderr);
        return 2;
    }
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Info hints;
    MPI_Info_create(&hints);
    for (int i = 4; i < argc; i++) {
        char *value = strchr(argv[i], '=');
        if (value) {
            *value = '\0';
            MPI_Info_set(hints, argv[i], value + 1);
        }
    }
    double items = strtod(argv[3], NULL) * (1 << 20) / sizeof(double);
    MPI_Datatype view = strcmp(argv[1], "records") == 0
                            ? records(items)
                            : block_of_cube(items, strcmp(argv[1], "columns") == 0);
    MPI_Type_commit(&view);
    MPI_Count bytes, total;
    MPI_Type_size_x(view, &bytes);
    MPI_Allreduce(&bytes, &total, 1, MPI_COUNT, MPI_SUM, MPI_COMM_WORLD);
    const int count = (int)(bytes / (MPI_Count)sizeof(double));
    double *data = malloc((size_t)bytes), times[2][REPEATS];
    if (!data)
        return MPI_Abort(MPI_COMM_WORLD, 1);
    for (int i = 0; i < count; i++)
        data[i] = (double)i * size + rank;

    double grown = -peak_mebibytes();
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        times[1][repeat] = seconds_for(1, argv[2], hints, view, data, count);
        memset(data, 0, (size_t)bytes);
        times[0][repeat] = seconds_for(0, argv[2], hints, view, data, count);
        for (int i = 0; i < count; i++)
            if (data[i] != (double)i * size + rank) {
                fprintf(stderr, "rank %d read a wrong item %d\n", rank, i);
                MPI_Abort(MPI_COMM_WORLD, 1);
            }
        if (rank == 0)
            MPI_File_delete(argv[2], MPI_INFO_NULL);
    }
    grown += peak_mebibytes();
    MPI_Allreduce(MPI_IN_PLACE, &grown, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    for (int writes = 1; rank == 0 && writes >= 0; writes--) {
        qsort(times[writes], REPEATS, sizeof(double), by_value);
        printf("%.0f ", (double)total / 1e6 / times[writes][REPEATS / 2]);
    }
    if (rank == 0)
        printf("%.1f\n", grown);
    free(data);
    MPI_Type_free(&view);
    MPI_Info_free(&hints);
    MPI_Finalize();
    return 0;
}
