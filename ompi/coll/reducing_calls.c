/* The bindings of the barrier and the reductions. */
#include "ompi/api/api.h"
#include "ompi/coll/algorithms.h"
#include "ompi/coll/schedule.h"

int api_barrier(MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error : coll_end(&coll, coll_barrier(&coll));
}

int api_ibarrier(MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error : schedule_end(coll, coll_barrier(coll), request);
}

int api_barrier_init(MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error : schedule_end(coll, coll_barrier(coll), request);
}

int api_reduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
               MPI_Op op, int root, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll,
                            coll_reduce(&coll,
                                        (struct reduction){sendbuf, recvbuf, count, datatype, op},
                                        root));
}

int api_ireduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                MPI_Op op, int root, MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(
                       coll,
                       coll_reduce(coll, (struct reduction){sendbuf, recvbuf, count, datatype, op},
                                   root),
                       request);
}

int api_reduce_init(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                    MPI_Op op, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(
                       coll,
                       coll_reduce(coll, (struct reduction){sendbuf, recvbuf, count, datatype, op},
                                   root),
                       request);
}

int api_allreduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                  MPI_Op op, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll, coll_allreduce(&coll, (struct reduction){sendbuf, recvbuf, count,
                                                                            datatype, op}));
}

int api_iallreduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                   MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(coll,
                                coll_allreduce(coll, (struct reduction){sendbuf, recvbuf, count,
                                                                        datatype, op}),
                                request);
}

int api_allreduce_init(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                       MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(coll,
                                coll_allreduce(coll, (struct reduction){sendbuf, recvbuf, count,
                                                                        datatype, op}),
                                request);
}

int api_reduce_scatter_block(const void *sendbuf, void *recvbuf, MPI_Count recvcount,
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll, coll_reduce_scatter_block(
                                       &coll, (struct reduction){sendbuf, recvbuf, recvcount,
                                                                 datatype, op}));
}

int api_ireduce_scatter_block(const void *sendbuf, void *recvbuf, MPI_Count recvcount,
                              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(
                       coll,
                       coll_reduce_scatter_block(
                           coll, (struct reduction){sendbuf, recvbuf, recvcount, datatype, op}),
                       request);
}

int api_reduce_scatter_block_init(const void *sendbuf, void *recvbuf, MPI_Count recvcount,
                                  MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info,
                                  MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(
                       coll,
                       coll_reduce_scatter_block(
                           coll, (struct reduction){sendbuf, recvbuf, recvcount, datatype, op}),
                       request);
}

int api_reduce_scatter(const void *sendbuf, void *recvbuf, struct integers recvcounts,
                       MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll, coll_reduce_scatter(
                                       &coll, (struct reduction){sendbuf, recvbuf, 0, datatype, op},
                                       recvcounts));
}

int api_ireduce_scatter(const void *sendbuf, void *recvbuf, struct integers recvcounts,
                        MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(
                       coll,
                       coll_reduce_scatter(
                           coll, (struct reduction){sendbuf, recvbuf, 0, datatype, op}, recvcounts),
                       request);
}

int api_reduce_scatter_init(const void *sendbuf, void *recvbuf, struct integers recvcounts,
                            MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info,
                            MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(
                       coll,
                       coll_reduce_scatter(
                           coll, (struct reduction){sendbuf, recvbuf, 0, datatype, op}, recvcounts),
                       request);
}

int api_scan(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
             MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll, coll_scan(&coll, (struct reduction){sendbuf, recvbuf, count,
                                                                       datatype, op}));
}

int api_iscan(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
              MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(
                       coll,
                       coll_scan(coll, (struct reduction){sendbuf, recvbuf, count, datatype, op}),
                       request);
}

int api_scan_init(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                  MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(
                       coll,
                       coll_scan(coll, (struct reduction){sendbuf, recvbuf, count, datatype, op}),
                       request);
}

int api_exscan(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
               MPI_Op op, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll, coll_exscan(&coll, (struct reduction){sendbuf, recvbuf, count,
                                                                         datatype, op}));
}

int api_iexscan(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(
                       coll,
                       coll_exscan(coll, (struct reduction){sendbuf, recvbuf, count, datatype, op}),
                       request);
}

int api_exscan_init(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                    MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(
                       coll,
                       coll_exscan(coll, (struct reduction){sendbuf, recvbuf, count, datatype, op}),
                       request);
}

int api_reduce_local(const void *inbuf, void *inoutbuf, MPI_Count count, MPI_Datatype datatype,
                     MPI_Op op)
{
    struct coll coll;
    int error = coll_begin(&coll, MPI_COMM_SELF);
    return error
               ? error
               : coll_end(&coll, coll_reduce_local(&coll, (struct reduction){inbuf, inoutbuf, count,
                                                                             datatype, op}));
}
