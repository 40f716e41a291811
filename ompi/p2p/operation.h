/* A send's or receive's arguments, checked and translated for the engine. Blocking, nonblocking
 * and persistent calls all make one of these and then start it. */
#ifndef TERN_OMPI_P2P_OPERATION_H
#define TERN_OMPI_P2P_OPERATION_H

#include "ompi/api/api.h"
#include "ompi/comm/comm.h"
#include "ompi/core/request.h"
#include "ompi/type/type.h"

struct operation {
    struct dt_buffer data;
    struct match_label label; /* a receive's pattern */
    uint32_t process;         /* a send's destination */
    bool is_null;             /* the peer is MPI_PROC_NULL */
    struct comm *comm;
    struct type *type; /* to be kept alive while the operation is pending; or null */
};

COLD int operation_bad_rank(const struct comm *comm, const char *role, int rank);
COLD int operation_bad_tag(int tag);

static ALWAYS_INLINE int operation_check_destination(struct operation *operation, int dest, int tag,
                                                     MPI_Comm handle)
{
    int error = comm_of(handle, &operation->comm);
    if (UNLIKELY(error))
        return error;
    const struct comm *comm = operation->comm;
    if (UNLIKELY(tag < 0))
        return operation_bad_tag(tag);
    operation->is_null = (unsigned)dest >= (unsigned)comm->peer_count;
    if (UNLIKELY(operation->is_null))
        return dest == MPI_PROC_NULL ? MPI_SUCCESS : operation_bad_rank(comm, "destination", dest);
    operation->label = comm_label(comm, CHANNEL_USER, dest, tag);
    operation->process = comm->peers[dest].process;
    return MPI_SUCCESS;
}

static ALWAYS_INLINE int operation_check_source(struct operation *operation, int source, int tag,
                                                MPI_Comm handle)
{
    _Static_assert((int)MPI_ANY_SOURCE == (int)MATCH_ANY, "a source needs no translation");
    int error = comm_of(handle, &operation->comm);
    if (UNLIKELY(error))
        return error;
    const struct comm *comm = operation->comm;
    if (UNLIKELY(tag < 0 && tag != MPI_ANY_TAG))
        return operation_bad_tag(tag);
    operation->is_null = source < MPI_ANY_SOURCE || source >= comm->peer_count;
    if (UNLIKELY(operation->is_null && source != MPI_PROC_NULL))
        return operation_bad_rank(comm, "source", source);
    operation->label = comm_pattern(comm, CHANNEL_USER, source, tag < 0 ? MATCH_ANY : tag);
    return MPI_SUCCESS;
}

static ALWAYS_INLINE int operation_check_send(struct operation *operation, const void *buf,
                                              MPI_Count count, MPI_Datatype datatype, int dest,
                                              int tag, MPI_Comm comm)
{
    int error = operation_check_destination(operation, dest, tag, comm);
    return error ? error : type_buffer(buf, count, datatype, &operation->data, &operation->type);
}

static ALWAYS_INLINE int operation_check_receive(struct operation *operation, void *buf,
                                                 MPI_Count count, MPI_Datatype datatype, int source,
                                                 int tag, MPI_Comm comm)
{
    int error = operation_check_source(operation, source, tag, comm);
    return error ? error : type_buffer(buf, count, datatype, &operation->data, &operation->type);
}

/* Makes a request that is done, as one with MPI_PROC_NULL is at once. */
COLD void operation_start_null(struct pml_request *request);

static ALWAYS_INLINE void operation_start_send(const struct operation *operation,
                                               struct pml_request *request, unsigned mode)
{
    if (UNLIKELY(operation->is_null))
        operation_start_null(request);
    else
        pml_send(runtime.engine, request, operation->process, operation->label, &operation->data,
                 mode);
}

static ALWAYS_INLINE void operation_start_receive(const struct operation *operation,
                                                  struct pml_request *request)
{
    if (UNLIKELY(operation->is_null))
        operation_start_null(request);
    else
        pml_receive(runtime.engine, request, operation->label, &operation->data);
}

/* True if the send needed no request and is complete. */
static ALWAYS_INLINE bool operation_send_now(const struct operation *operation)
{
    return UNLIKELY(operation->is_null) ||
           pml_send_now(runtime.engine, operation->process, operation->label, &operation->data);
}

/* A request that keeps the operation's communicator and type alive; null without memory. */
static ALWAYS_INLINE struct request *operation_new_request(const struct operation *operation,
                                                           const struct request_class *class)
{
    struct request *request = request_new(class, operation->comm);
    if (UNLIKELY(operation->type) && request)
        type_retain(request->type = operation->type);
    return request;
}

/* An inactive request whose state is `bytes` from calloc, which begin with the operation. */
int operation_keep(const struct operation *operation, const struct request_class *class,
                   size_t bytes, struct request **request);
int operation_free_state(struct request *request);

/* Around a blocking call, whose type or communicator another thread may free meanwhile. */
static ALWAYS_INLINE void operation_hold(const struct operation *operation)
{
    if (UNLIKELY(operation->type))
        type_retain(operation->type);
    comm_retain(operation->comm);
}

static ALWAYS_INLINE void operation_let_go(const struct operation *operation)
{
    if (UNLIKELY(operation->type))
        type_release(operation->type);
    comm_release(operation->comm);
}

#endif
