/* A send's or receive's arguments, checked and translated for the engine. Blocking, nonblocking
 * and persistent calls all make one of these and then start it. */
#ifndef TERN_OMPI_P2P_OPERATION_H
#define TERN_OMPI_P2P_OPERATION_H

#include "ompi/comm/comm.h"
#include "ompi/core/api.h"
#include "ompi/request/request.h"
#include "ompi/type/type.h"

struct operation {
    struct dt_buffer data;
    struct pml_envelope envelope; /* or a receive's match bits */
    uint32_t process;             /* a send's destination */
    bool is_null;                 /* the peer is MPI_PROC_NULL */
    struct comm *comm;
    struct type *type; /* to be kept alive while the operation is pending; or null */
};

int operation_check_source(struct operation *operation, int source, int tag, MPI_Comm comm);
int operation_check_send(struct operation *operation, const void *buf, MPI_Count count,
                         MPI_Datatype datatype, int dest, int tag, MPI_Comm comm);
int operation_check_receive(struct operation *operation, void *buf, MPI_Count count,
                            MPI_Datatype datatype, int source, int tag, MPI_Comm comm);

static ALWAYS_INLINE void operation_address(struct operation *operation, int dest, int tag)
{
    struct comm_address to = comm_address(operation->comm, CHANNEL_USER, dest, tag);
    operation->envelope = to.envelope;
    operation->process = to.process;
}

static ALWAYS_INLINE void operation_expect(struct operation *operation, int source, int tag)
{
    _Static_assert((int)MPI_ANY_SOURCE == (int)MATCH_ANY, "a source needs no translation");
    operation->envelope = comm_match_bits(operation->comm, CHANNEL_USER, source,
                                          tag == MPI_ANY_TAG ? MATCH_ANY : tag);
}

/* The usual case of the checks: sound arguments, a real peer and a predefined type. These make no
 * calls, so the operation can stay in registers. After false, the caller runs the full checks. */
static ALWAYS_INLINE bool operation_is_plain(struct operation *operation, const void *buf,
                                             MPI_Count count, MPI_Datatype datatype, MPI_Comm comm)
{
    operation->is_null = false;
    operation->type = NULL;
    operation->comm = comm_find(comm);
    return LIKELY(operation->comm) && type_dense_buffer(buf, count, datatype, &operation->data);
}

static ALWAYS_INLINE bool operation_is_plain_send(struct operation *operation, const void *buf,
                                                  MPI_Count count, MPI_Datatype datatype, int dest,
                                                  int tag, MPI_Comm comm)
{
    if (UNLIKELY(!operation_is_plain(operation, buf, count, datatype, comm) || tag < 0 ||
                 !comm_has_peer(operation->comm, dest)))
        return false;
    operation_address(operation, dest, tag);
    return true;
}

static ALWAYS_INLINE bool operation_is_plain_receive(struct operation *operation, void *buf,
                                                     MPI_Count count, MPI_Datatype datatype,
                                                     int source, int tag, MPI_Comm comm)
{
    if (UNLIKELY(!operation_is_plain(operation, buf, count, datatype, comm) ||
                 (tag < 0 && tag != MPI_ANY_TAG) || source < MPI_ANY_SOURCE ||
                 source >= operation->comm->peer_count))
        return false;
    operation_expect(operation, source, tag);
    return true;
}

/* Makes a request that is done, as one with MPI_PROC_NULL is at once. */
COLD void operation_start_null(struct pml_request *request);

static ALWAYS_INLINE void operation_start_send(const struct operation *operation,
                                               struct pml_request *request, unsigned mode)
{
    if (UNLIKELY(operation->is_null))
        operation_start_null(request);
    else
        pml_send(runtime.engine, request, operation->process, operation->envelope, &operation->data,
                 mode);
}

static ALWAYS_INLINE void operation_start_receive(const struct operation *operation,
                                                  struct pml_request *request)
{
    if (UNLIKELY(operation->is_null))
        operation_start_null(request);
    else
        pml_receive(runtime.engine, request, &operation->comm->sources, operation->envelope,
                    &operation->data);
}

/* The same for a call that returns with the receive pending. */
static ALWAYS_INLINE void operation_post_receive(const struct operation *operation,
                                                 struct pml_request *request)
{
    if (UNLIKELY(operation->is_null))
        operation_start_null(request);
    else
        pml_start_receive(runtime.engine, request, &operation->comm->sources, operation->envelope,
                          &operation->data);
}

/* True if the send needed no request and is complete. */
static ALWAYS_INLINE bool operation_send_now(const struct operation *operation)
{
    return UNLIKELY(operation->is_null) ||
           pml_send_now(runtime.engine, operation->process, operation->envelope, &operation->data);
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

/* An active request for a nonblocking send or receive; null without memory. */
static ALWAYS_INLINE struct request *operation_new_transfer(const struct operation *operation)
{
    struct request *request = operation_new_request(operation, &request_transfer_class);
    if (LIKELY(request)) {
        request->active = true;
        request->plain = !operation->type;
    }
    return request;
}

/* An inactive request whose state is `bytes` from calloc, which begin with the operation. */
int operation_keep(const struct operation *operation, const struct request_class *class,
                   size_t bytes, struct request **request);

/* Around a blocking call, whose type or communicator another thread may free meanwhile. */
static ALWAYS_INLINE void operation_retain(const struct operation *operation)
{
    if (UNLIKELY(operation->type))
        type_retain(operation->type);
    comm_retain(operation->comm);
}

static ALWAYS_INLINE void operation_release(const struct operation *operation)
{
    if (UNLIKELY(operation->type))
        type_release(operation->type);
    comm_release(operation->comm);
}

#endif
