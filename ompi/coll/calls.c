/* The bindings of the collectives. */
#include "ompi/coll/algorithms.h"
#include "ompi/coll/schedule.h"
#include "ompi/core/api.h"

#define UNWRAP(...) __VA_ARGS__

/* Defines api_NAME, api_iNAME and api_NAME_init. `parameters` are those of the first, and end with
 * `comm`. `algorithm` is an expression of them and of `coll`. */
#define THREE_FORMS(name, parameters, algorithm)                                                   \
    int api_##name(UNWRAP parameters)                                                              \
    {                                                                                              \
        struct coll blocking, *coll = &blocking;                                                   \
        int error = coll_begin(coll, comm);                                                        \
        return error ? error : coll_end(coll, algorithm);                                          \
    }                                                                                              \
    int api_i##name(UNWRAP parameters, MPI_Request *request)                                       \
    {                                                                                              \
        struct coll *coll;                                                                         \
        int error = schedule_begin(&coll, comm);                                                   \
        return error ? error : schedule_end(coll, algorithm, request);                             \
    }                                                                                              \
    int api_##name##_init(UNWRAP parameters, MPI_Info info, MPI_Request *request)                  \
    {                                                                                              \
        struct coll *coll;                                                                         \
        int error = schedule_begin_persistent(&coll, comm, info);                                  \
        return error ? error : schedule_end(coll, algorithm, request);                             \
    }

/* ---- Moving data ---- */

THREE_FORMS(bcast, (void *buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm),
            coll_bcast(coll, buffer, count, datatype, root))

THREE_FORMS(gather,
            (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
             MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm),
            coll_gather(coll, blocks_same(sendbuf, sendcount, sendtype),
                        blocks_regular(recvbuf, recvcount, recvtype), root))

THREE_FORMS(gatherv,
            (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
             struct integers recvcounts, struct integers displs, MPI_Datatype recvtype, int root,
             MPI_Comm comm),
            coll_gather(coll, blocks_same(sendbuf, sendcount, sendtype),
                        blocks_v(recvbuf, recvcounts, displs, recvtype), root))

THREE_FORMS(scatter,
            (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
             MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm),
            coll_scatter(coll, blocks_regular(sendbuf, sendcount, sendtype),
                         blocks_same(recvbuf, recvcount, recvtype), root))

THREE_FORMS(scatterv,
            (const void *sendbuf, struct integers sendcounts, struct integers displs,
             MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
             int root, MPI_Comm comm),
            coll_scatter(coll, blocks_v(sendbuf, sendcounts, displs, sendtype),
                         blocks_same(recvbuf, recvcount, recvtype), root))

THREE_FORMS(allgather,
            (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
             MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm),
            coll_allgather(coll, blocks_same(sendbuf, sendcount, sendtype),
                           blocks_regular(recvbuf, recvcount, recvtype)))

THREE_FORMS(allgatherv,
            (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
             struct integers recvcounts, struct integers displs, MPI_Datatype recvtype,
             MPI_Comm comm),
            coll_allgather(coll, blocks_same(sendbuf, sendcount, sendtype),
                           blocks_v(recvbuf, recvcounts, displs, recvtype)))

THREE_FORMS(alltoall,
            (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
             MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm),
            coll_alltoall(coll, blocks_regular(sendbuf, sendcount, sendtype),
                          blocks_regular(recvbuf, recvcount, recvtype)))

THREE_FORMS(alltoallv,
            (const void *sendbuf, struct integers sendcounts, struct integers sdispls,
             MPI_Datatype sendtype, void *recvbuf, struct integers recvcounts,
             struct integers rdispls, MPI_Datatype recvtype, MPI_Comm comm),
            coll_alltoall(coll, blocks_v(sendbuf, sendcounts, sdispls, sendtype),
                          blocks_v(recvbuf, recvcounts, rdispls, recvtype)))

THREE_FORMS(alltoallw,
            (const void *sendbuf, struct integers sendcounts, struct integers sdispls,
             const MPI_Datatype sendtypes[], void *recvbuf, struct integers recvcounts,
             struct integers rdispls, const MPI_Datatype recvtypes[], MPI_Comm comm),
            coll_alltoall(coll, blocks_w(sendbuf, sendcounts, sdispls, sendtypes),
                          blocks_w(recvbuf, recvcounts, rdispls, recvtypes)))

/* ---- Neighbourhoods ---- */

THREE_FORMS(neighbor_allgather,
            (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
             MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm),
            coll_neighbours(coll, blocks_same(sendbuf, sendcount, sendtype),
                            blocks_regular(recvbuf, recvcount, recvtype)))

THREE_FORMS(neighbor_allgatherv,
            (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
             struct integers recvcounts, struct integers displs, MPI_Datatype recvtype,
             MPI_Comm comm),
            coll_neighbours(coll, blocks_same(sendbuf, sendcount, sendtype),
                            blocks_v(recvbuf, recvcounts, displs, recvtype)))

THREE_FORMS(neighbor_alltoall,
            (const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
             MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm),
            coll_neighbours(coll, blocks_regular(sendbuf, sendcount, sendtype),
                            blocks_regular(recvbuf, recvcount, recvtype)))

THREE_FORMS(neighbor_alltoallv,
            (const void *sendbuf, struct integers sendcounts, struct integers sdispls,
             MPI_Datatype sendtype, void *recvbuf, struct integers recvcounts,
             struct integers rdispls, MPI_Datatype recvtype, MPI_Comm comm),
            coll_neighbours(coll, blocks_v(sendbuf, sendcounts, sdispls, sendtype),
                            blocks_v(recvbuf, recvcounts, rdispls, recvtype)))

THREE_FORMS(neighbor_alltoallw,
            (const void *sendbuf, struct integers sendcounts, const MPI_Aint sdispls[],
             const MPI_Datatype sendtypes[], void *recvbuf, struct integers recvcounts,
             const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm),
            coll_neighbours(coll, blocks_w(sendbuf, sendcounts, INTEGERS(sdispls), sendtypes),
                            blocks_w(recvbuf, recvcounts, INTEGERS(rdispls), recvtypes)))

/* ---- Reducing ---- */

THREE_FORMS(barrier, (MPI_Comm comm), coll_barrier(coll))

THREE_FORMS(reduce,
            (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
             int root, MPI_Comm comm),
            coll_reduce(coll, (struct reduction){sendbuf, recvbuf, count, datatype, op}, root))

THREE_FORMS(allreduce,
            (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
             MPI_Comm comm),
            coll_allreduce(coll, (struct reduction){sendbuf, recvbuf, count, datatype, op}))

THREE_FORMS(reduce_scatter_block,
            (const void *sendbuf, void *recvbuf, MPI_Count recvcount, MPI_Datatype datatype,
             MPI_Op op, MPI_Comm comm),
            coll_reduce_scatter_block(coll, (struct reduction){sendbuf, recvbuf, recvcount,
                                                               datatype, op}))

THREE_FORMS(reduce_scatter,
            (const void *sendbuf, void *recvbuf, struct integers recvcounts, MPI_Datatype datatype,
             MPI_Op op, MPI_Comm comm),
            coll_reduce_scatter(coll, (struct reduction){sendbuf, recvbuf, 0, datatype, op},
                                recvcounts))

THREE_FORMS(scan,
            (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
             MPI_Comm comm),
            coll_scan(coll, (struct reduction){sendbuf, recvbuf, count, datatype, op}))

THREE_FORMS(exscan,
            (const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
             MPI_Comm comm),
            coll_exscan(coll, (struct reduction){sendbuf, recvbuf, count, datatype, op}))

int api_reduce_local(const void *inbuf, void *inoutbuf, MPI_Count count, MPI_Datatype datatype,
                     MPI_Op op)
{
    struct reduction call = {inbuf, inoutbuf, count, datatype, op};
    struct coll coll;
    coll_init(&coll, &comm_self, 0, NULL); /* no collective, so it takes no tag */
    return coll_end(&coll, coll_reduce_local(&coll, call));
}
