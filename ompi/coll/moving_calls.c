/* The bindings of the collectives that move data. */
#include "ompi/api/api.h"
#include "ompi/coll/algorithms.h"
#include "ompi/coll/schedule.h"

int api_bcast(void *buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error : coll_end(&coll, coll_bcast(&coll, buffer, count, datatype, root));
}

int api_ibcast(void *buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm,
               MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(coll, coll_bcast(coll, buffer, count, datatype, root), request);
}

int api_bcast_init(void *buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm,
                   MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(coll, coll_bcast(coll, buffer, count, datatype, root), request);
}

int api_gather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
               MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll, coll_gather(&coll, blocks_same(sendbuf, sendcount, sendtype),
                                               blocks_regular(recvbuf, recvcount, recvtype), root));
}

int api_igather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(coll,
                                coll_gather(coll, blocks_same(sendbuf, sendcount, sendtype),
                                            blocks_regular(recvbuf, recvcount, recvtype), root),
                                request);
}

int api_gather_init(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                    MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                    MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(coll,
                                coll_gather(coll, blocks_same(sendbuf, sendcount, sendtype),
                                            blocks_regular(recvbuf, recvcount, recvtype), root),
                                request);
}

int api_gatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                struct integers recvcounts, struct integers displs, MPI_Datatype recvtype, int root,
                MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll,
                            coll_gather(&coll, blocks_same(sendbuf, sendcount, sendtype),
                                        blocks_v(recvbuf, recvcounts, displs, recvtype), root));
}

int api_igatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                 struct integers recvcounts, struct integers displs, MPI_Datatype recvtype,
                 int root, MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(coll,
                                coll_gather(coll, blocks_same(sendbuf, sendcount, sendtype),
                                            blocks_v(recvbuf, recvcounts, displs, recvtype), root),
                                request);
}

int api_gatherv_init(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                     struct integers recvcounts, struct integers displs, MPI_Datatype recvtype,
                     int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(coll,
                                coll_gather(coll, blocks_same(sendbuf, sendcount, sendtype),
                                            blocks_v(recvbuf, recvcounts, displs, recvtype), root),
                                request);
}

int api_scatter(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll, coll_scatter(&coll, blocks_regular(sendbuf, sendcount, sendtype),
                                                blocks_same(recvbuf, recvcount, recvtype), root));
}

int api_iscatter(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                 MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                 MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(coll,
                                coll_scatter(coll, blocks_regular(sendbuf, sendcount, sendtype),
                                             blocks_same(recvbuf, recvcount, recvtype), root),
                                request);
}

int api_scatter_init(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                     MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(coll,
                                coll_scatter(coll, blocks_regular(sendbuf, sendcount, sendtype),
                                             blocks_same(recvbuf, recvcount, recvtype), root),
                                request);
}

int api_scatterv(const void *sendbuf, struct integers sendcounts, struct integers displs,
                 MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                 int root, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll,
                            coll_scatter(&coll, blocks_v(sendbuf, sendcounts, displs, sendtype),
                                         blocks_same(recvbuf, recvcount, recvtype), root));
}

int api_iscatterv(const void *sendbuf, struct integers sendcounts, struct integers displs,
                  MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                  int root, MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(coll,
                                coll_scatter(coll, blocks_v(sendbuf, sendcounts, displs, sendtype),
                                             blocks_same(recvbuf, recvcount, recvtype), root),
                                request);
}

int api_scatterv_init(const void *sendbuf, struct integers sendcounts, struct integers displs,
                      MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount,
                      MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info,
                      MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(coll,
                                coll_scatter(coll, blocks_v(sendbuf, sendcounts, displs, sendtype),
                                             blocks_same(recvbuf, recvcount, recvtype), root),
                                request);
}

int api_allgather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                  MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll, coll_allgather(&coll, blocks_same(sendbuf, sendcount, sendtype),
                                                  blocks_regular(recvbuf, recvcount, recvtype)));
}

int api_iallgather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                   MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(coll,
                                coll_allgather(coll, blocks_same(sendbuf, sendcount, sendtype),
                                               blocks_regular(recvbuf, recvcount, recvtype)),
                                request);
}

int api_allgather_init(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                       void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                       MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(coll,
                                coll_allgather(coll, blocks_same(sendbuf, sendcount, sendtype),
                                               blocks_regular(recvbuf, recvcount, recvtype)),
                                request);
}

int api_allgatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                   struct integers recvcounts, struct integers displs, MPI_Datatype recvtype,
                   MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll, coll_allgather(&coll, blocks_same(sendbuf, sendcount, sendtype),
                                                  blocks_v(recvbuf, recvcounts, displs, recvtype)));
}

int api_iallgatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                    struct integers recvcounts, struct integers displs, MPI_Datatype recvtype,
                    MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(coll,
                                coll_allgather(coll, blocks_same(sendbuf, sendcount, sendtype),
                                               blocks_v(recvbuf, recvcounts, displs, recvtype)),
                                request);
}

int api_allgatherv_init(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                        void *recvbuf, struct integers recvcounts, struct integers displs,
                        MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(coll,
                                coll_allgather(coll, blocks_same(sendbuf, sendcount, sendtype),
                                               blocks_v(recvbuf, recvcounts, displs, recvtype)),
                                request);
}

int api_alltoall(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                 MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error
               ? error
               : coll_end(&coll, coll_alltoall(&coll, blocks_regular(sendbuf, sendcount, sendtype),
                                               blocks_regular(recvbuf, recvcount, recvtype)));
}

int api_ialltoall(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                  MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error ? error
                 : schedule_end(coll,
                                coll_alltoall(coll, blocks_regular(sendbuf, sendcount, sendtype),
                                              blocks_regular(recvbuf, recvcount, recvtype)),
                                request);
}

int api_alltoall_init(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                      void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                      MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error ? error
                 : schedule_end(coll,
                                coll_alltoall(coll, blocks_regular(sendbuf, sendcount, sendtype),
                                              blocks_regular(recvbuf, recvcount, recvtype)),
                                request);
}

int api_alltoallv(const void *sendbuf, struct integers sendcounts, struct integers sdispls,
                  MPI_Datatype sendtype, void *recvbuf, struct integers recvcounts,
                  struct integers rdispls, MPI_Datatype recvtype, MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll,
                            coll_alltoall(&coll, blocks_v(sendbuf, sendcounts, sdispls, sendtype),
                                          blocks_v(recvbuf, recvcounts, rdispls, recvtype)));
}

int api_ialltoallv(const void *sendbuf, struct integers sendcounts, struct integers sdispls,
                   MPI_Datatype sendtype, void *recvbuf, struct integers recvcounts,
                   struct integers rdispls, MPI_Datatype recvtype, MPI_Comm comm,
                   MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error
               ? error
               : schedule_end(coll,
                              coll_alltoall(coll, blocks_v(sendbuf, sendcounts, sdispls, sendtype),
                                            blocks_v(recvbuf, recvcounts, rdispls, recvtype)),
                              request);
}

int api_alltoallv_init(const void *sendbuf, struct integers sendcounts, struct integers sdispls,
                       MPI_Datatype sendtype, void *recvbuf, struct integers recvcounts,
                       struct integers rdispls, MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                       MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error
               ? error
               : schedule_end(coll,
                              coll_alltoall(coll, blocks_v(sendbuf, sendcounts, sdispls, sendtype),
                                            blocks_v(recvbuf, recvcounts, rdispls, recvtype)),
                              request);
}

int api_alltoallw(const void *sendbuf, struct integers sendcounts, struct integers sdispls,
                  const MPI_Datatype sendtypes[], void *recvbuf, struct integers recvcounts,
                  struct integers rdispls, const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    struct coll coll;
    int error = coll_begin(&coll, comm);
    return error ? error
                 : coll_end(&coll,
                            coll_alltoall(&coll, blocks_w(sendbuf, sendcounts, sdispls, sendtypes),
                                          blocks_w(recvbuf, recvcounts, rdispls, recvtypes)));
}

int api_ialltoallw(const void *sendbuf, struct integers sendcounts, struct integers sdispls,
                   const MPI_Datatype sendtypes[], void *recvbuf, struct integers recvcounts,
                   struct integers rdispls, const MPI_Datatype recvtypes[], MPI_Comm comm,
                   MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin(&coll, comm);
    return error
               ? error
               : schedule_end(coll,
                              coll_alltoall(coll, blocks_w(sendbuf, sendcounts, sdispls, sendtypes),
                                            blocks_w(recvbuf, recvcounts, rdispls, recvtypes)),
                              request);
}

int api_alltoallw_init(const void *sendbuf, struct integers sendcounts, struct integers sdispls,
                       const MPI_Datatype sendtypes[], void *recvbuf, struct integers recvcounts,
                       struct integers rdispls, const MPI_Datatype recvtypes[], MPI_Comm comm,
                       MPI_Info info, MPI_Request *request)
{
    struct coll *coll;
    int error = schedule_begin_persistent(&coll, comm, info);
    return error
               ? error
               : schedule_end(coll,
                              coll_alltoall(coll, blocks_w(sendbuf, sendcounts, sdispls, sendtypes),
                                            blocks_w(recvbuf, recvcounts, rdispls, recvtypes)),
                              request);
}
