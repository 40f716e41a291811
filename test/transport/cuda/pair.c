#include "test/transport/cuda/pair.h"

#include <stdlib.h>

void init_with(const char *const *settings)
{
    for (; *settings; settings += 2)
        setenv(settings[0], settings[1], 1);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
}

void transfer(const struct buffer *buffer, unsigned message)
{
    if (world_rank == 0) {
        buffer_fill(buffer, message, buffer->bytes);
        MPI_Send(buffer->address, buffer->count, buffer->type, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(buffer->address, buffer->count, buffer->type, 0, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
        buffer_check(buffer, message, buffer->bytes);
    }
}

long summed(long value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return value;
}

long cost(const char *counter, struct end from, struct end to, size_t least)
{
    const struct end mine = world_rank == 0 ? from : to;
    struct buffer buffer = buffer_create(mine.kind, mine.shape, shape_bytes(from.shape, least));
    long change = 0;
    for (int use = 0; use < 2; use++) {
        change = -gpu_count(counter);
        if (world_rank == 0)
            MPI_Send(buffer.address, buffer.count, buffer.type, 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(buffer.address, buffer.count, buffer.type, 0, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        change += gpu_count(counter);
    }
    buffer_destroy(&buffer);
    return summed(change);
}
