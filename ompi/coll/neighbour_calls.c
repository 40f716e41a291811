/* The bindings of the neighbourhood collectives. */
#include "ompi/api/api.h"
#include "ompi/coll/algorithms.h"
#include "ompi/coll/schedule.h"

int api_neighbor_allgather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                           void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll, coll_neighbours(&coll, blocks_same(sendbuf, sendcount, sendtype),
                                                   blocks_regular(recvbuf, recvcount, recvtype)));
}

int api_ineighbor_allgather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                            void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                            MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(coll,
                                coll_neighbours(coll, blocks_same(sendbuf, sendcount, sendtype),
                                                blocks_regular(recvbuf, recvcount, recvtype)),
                                request);
}

int api_neighbor_allgather_init(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                                void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                                MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(coll,
                                coll_neighbours(coll, blocks_same(sendbuf, sendcount, sendtype),
                                                blocks_regular(recvbuf, recvcount, recvtype)),
                                request);
}

int api_neighbor_allgatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                            void *recvbuf, struct integers recvcounts, struct integers displs,
                            MPI_Datatype recvtype, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error
               ? error
               : coll_end(&coll, coll_neighbours(&coll, blocks_same(sendbuf, sendcount, sendtype),
                                                 blocks_v(recvbuf, recvcounts, displs, recvtype)));
}

int api_ineighbor_allgatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                             void *recvbuf, struct integers recvcounts, struct integers displs,
                             MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(coll,
                                coll_neighbours(coll, blocks_same(sendbuf, sendcount, sendtype),
                                                blocks_v(recvbuf, recvcounts, displs, recvtype)),
                                request);
}

int api_neighbor_allgatherv_init(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                                 void *recvbuf, struct integers recvcounts, struct integers displs,
                                 MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                                 MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(coll,
                                coll_neighbours(coll, blocks_same(sendbuf, sendcount, sendtype),
                                                blocks_v(recvbuf, recvcounts, displs, recvtype)),
                                request);
}

int api_neighbor_alltoall(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll,
                            coll_neighbours(&coll, blocks_regular(sendbuf, sendcount, sendtype),
                                            blocks_regular(recvbuf, recvcount, recvtype)));
}

int api_ineighbor_alltoall(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                           void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                           MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(coll,
                                coll_neighbours(coll, blocks_regular(sendbuf, sendcount, sendtype),
                                                blocks_regular(recvbuf, recvcount, recvtype)),
                                request);
}

int api_neighbor_alltoall_init(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                               void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                               MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(coll,
                                coll_neighbours(coll, blocks_regular(sendbuf, sendcount, sendtype),
                                                blocks_regular(recvbuf, recvcount, recvtype)),
                                request);
}

int api_neighbor_alltoallv(const void *sendbuf, struct integers sendcounts, struct integers sdispls,
                           MPI_Datatype sendtype, void *recvbuf, struct integers recvcounts,
                           struct integers rdispls, MPI_Datatype recvtype, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll,
                            coll_neighbours(&coll, blocks_v(sendbuf, sendcounts, sdispls, sendtype),
                                            blocks_v(recvbuf, recvcounts, rdispls, recvtype)));
}

int api_ineighbor_alltoallv(const void *sendbuf, struct integers sendcounts,
                            struct integers sdispls, MPI_Datatype sendtype, void *recvbuf,
                            struct integers recvcounts, struct integers rdispls,
                            MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(coll,
                                coll_neighbours(coll,
                                                blocks_v(sendbuf, sendcounts, sdispls, sendtype),
                                                blocks_v(recvbuf, recvcounts, rdispls, recvtype)),
                                request);
}

int api_neighbor_alltoallv_init(const void *sendbuf, struct integers sendcounts,
                                struct integers sdispls, MPI_Datatype sendtype, void *recvbuf,
                                struct integers recvcounts, struct integers rdispls,
                                MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                                MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(coll,
                                coll_neighbours(coll,
                                                blocks_v(sendbuf, sendcounts, sdispls, sendtype),
                                                blocks_v(recvbuf, recvcounts, rdispls, recvtype)),
                                request);
}

int api_neighbor_alltoallw(const void *sendbuf, struct integers sendcounts,
                           const MPI_Aint sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
                           struct integers recvcounts, const MPI_Aint rdispls[],
                           const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll,
                            coll_neighbours(
                                &coll, blocks_w(sendbuf, sendcounts, INTEGERS(sdispls), sendtypes),
                                blocks_w(recvbuf, recvcounts, INTEGERS(rdispls), recvtypes)));
}

int api_ineighbor_alltoallw(const void *sendbuf, struct integers sendcounts,
                            const MPI_Aint sdispls[], const MPI_Datatype sendtypes[], void *recvbuf,
                            struct integers recvcounts, const MPI_Aint rdispls[],
                            const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error
               ? error
               : schedule_end(coll,
                              coll_neighbours(
                                  coll, blocks_w(sendbuf, sendcounts, INTEGERS(sdispls), sendtypes),
                                  blocks_w(recvbuf, recvcounts, INTEGERS(rdispls), recvtypes)),
                              request);
}

int api_neighbor_alltoallw_init(const void *sendbuf, struct integers sendcounts,
                                const MPI_Aint sdispls[], const MPI_Datatype sendtypes[],
                                void *recvbuf, struct integers recvcounts, const MPI_Aint rdispls[],
                                const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Info info,
                                MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error
               ? error
               : schedule_end(coll,
                              coll_neighbours(
                                  coll, blocks_w(sendbuf, sendcounts, INTEGERS(sdispls), sendtypes),
                                  blocks_w(recvbuf, recvcounts, INTEGERS(rdispls), recvtypes)),
                              request);
}
