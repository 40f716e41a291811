#include "test/stress/scale_model/record.h"

#include "ompi/coll/algorithms.h"
#include "test/stress/scale_model/machine.h"
#include "test/stress/scale_model/memory.h"

/* The library's own schedules, with the algorithms' steps diverted to the function below. */
void keep_step(struct schedule *schedule, const struct step *step);
#define schedule_record keep_step
#include "ompi/coll/schedule.c" // NOLINT(bugprone-suspicious-include)
#undef schedule_record

static void (*visitor)(const struct step *step);
static size_t steps_seen;

void schedule_record(struct schedule *schedule, const struct step *step)
{
    steps_seen++;
    if (visitor) {
        visitor(step);
        return;
    }
    scratch_count.is_for_steps = true;
    keep_step(schedule, step);
    scratch_count.is_for_steps = false;
}

static int take_steps(struct coll *coll, struct call call)
{
    MPI_Count count = (MPI_Count)(call.bytes / sizeof(double));
    void *in = nowhere(0), *out = nowhere(1);
    struct reduction reduction = {in, out, count, MPI_DOUBLE, MPI_SUM};
    struct blocks sent = blocks_regular(in, count, MPI_DOUBLE);
    struct blocks received = blocks_regular(out, count, MPI_DOUBLE);
    switch (call.collective) {
    case COLLECTIVE_BARRIER:
        return coll_barrier(coll);
    case COLLECTIVE_ALLREDUCE:
        return coll_allreduce(coll, reduction);
    case COLLECTIVE_REDUCE:
        return coll_reduce(coll, reduction, 0);
    case COLLECTIVE_REDUCE_SCATTER:
        return coll_reduce_scatter_block(coll, reduction);
    case COLLECTIVE_SCAN:
        return coll_scan(coll, reduction);
    case COLLECTIVE_BCAST:
        return coll_bcast(coll, out, count, MPI_DOUBLE, 0);
    case COLLECTIVE_GATHER:
        return coll_gather(coll, blocks_same(in, count, MPI_DOUBLE), received, 0);
    case COLLECTIVE_SCATTER:
        return coll_scatter(coll, sent, blocks_same(out, count, MPI_DOUBLE), 0);
    case COLLECTIVE_ALLGATHER:
        return coll_allgather(coll, blocks_same(in, count, MPI_DOUBLE), received);
    default:
        return coll_alltoall(coll, sent, received);
    }
}

struct recorded record(int rank, struct call call, void (*visit)(const struct step *step))
{
    struct coll *coll;
    machine_become(rank);
    visitor = visit;
    steps_seen = 0;
    scratch_count = (struct scratch_count){0};
    if (schedule_begin(&coll, MPI_COMM_WORLD) || take_steps(coll, call) || coll->error)
        give_up("rank %d: %s", rank, status_text());
    request_destroy(coll->recording->request);
    return (struct recorded){steps_seen, scratch_count.data,
                             sizeof(struct schedule) + scratch_count.steps};
}
