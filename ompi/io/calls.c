/* The calls that read and write. They differ in how they find their position, whether they are
 * collective, and when they return. */
#include "ompi/core/api.h"
#include "ompi/io/collective.h"
#include "ompi/request/request.h"

enum manner {
    READ = 0,
    WRITE = 1,
    AT = 2,     /* at an explicit offset */
    SHARED = 4, /* at the shared pointer; with neither, at the individual one */
    ALL = 8,
    ORDERED = SHARED | ALL,
};

struct call {
    unsigned manner;
    MPI_File handle;
    MPI_Offset offset;
    const void *address;
    MPI_Count count;
    MPI_Datatype datatype;
};

static bool is_ordered(const struct call *call)
{
    return (call->manner & ORDERED) == ORDERED;
}

/* An ordered access finds its place later. access_end must follow. */
static int place(struct file *file, const struct call *call, struct access *access)
{
    struct failure failure;
    failure.error = MPI_SUCCESS;
    failure_note(&failure, access_begin(access, file, call->manner & WRITE, call->address,
                                        call->count, call->datatype));
    MPI_Offset offset = call->offset, etypes = access_etypes(access);
    if (is_ordered(call))
        return failure_recall(&failure);
    if (call->manner & SHARED)
        failure_note(&failure, file_advance_shared(file, etypes, &offset));
    else
        failure_note(&failure, file_check_seekable(file));
    if (!(call->manner & (AT | SHARED)))
        offset = atomic_fetch_add(&file->position, etypes);
    return failure.error ? failure_recall(&failure) : access_place(access, offset);
}

static int blocking(struct call call, MPI_Status *status)
{
    struct file *file;
    struct access access;
    int error = file_of(call.handle, &file);
    if (error)
        return error;
    error = place(file, &call, &access);
    if (call.manner & ALL)
        return collective_run(&access, is_ordered(&call), error, status);
    if (!error) {
        queue_await(&file->independent, access_positions(&access), access.writes);
        error = access_run(&access);
    }
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, access.stream.bytes, false);
    access_end(&access);
    return error;
}

static int nonblocking(struct call call, MPI_Request *request)
{
    *request = MPI_REQUEST_NULL;
    struct file *file;
    struct access access;
    struct failure failure = {0};
    int error = file_of(call.handle, &file);
    if (error)
        return error;
    failure_note(&failure, error = place(file, &call, &access));
    if (!error)
        return call.manner & ALL
                   ? collective_start(&access, is_ordered(&call), MPI_SUCCESS, request)
                   : independent_start(&access, request);
    MPI_Request notice;
    if (!(call.manner & ALL))
        access_end(&access);
    else if (!collective_start(&access, is_ordered(&call), error, &notice))
        request_detach(request_of(notice), NULL, NULL);
    return failure_recall(&failure);
}

static int begin_split(struct call call)
{
    struct file *file;
    int error = file_of(call.handle, &file);
    if (error)
        return error;
    if (file->split != MPI_REQUEST_NULL)
        return error_fail(MPI_ERR_IO, "the file has a split collective under way already");
    file->split_kind = (int)call.manner;
    return nonblocking(call, &file->split);
}

static int end_split(unsigned manner, MPI_File handle, const void *address, MPI_Status *status)
{
    (void)address; /* it is there for Fortran's compilers */
    struct file *file;
    int error = file_of(handle, &file);
    if (error)
        return error;
    if (file->split == MPI_REQUEST_NULL || file->split_kind != (int)manner)
        return error_fail(MPI_ERR_IO, "the file has no split collective of this kind under way");
    return task_wait(&file->split, status);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations

/* Each form of call, for one direction. */
#define CALLS(verb, direction, qualifier)                                                          \
    int api_file_##verb(MPI_File fh, qualifier void *buf, MPI_Count count, MPI_Datatype datatype,  \
                        MPI_Status *status)                                                        \
    {                                                                                              \
        return blocking((struct call){direction, fh, 0, buf, count, datatype}, status);            \
    }                                                                                              \
    int api_file_i##verb(MPI_File fh, qualifier void *buf, MPI_Count count, MPI_Datatype datatype, \
                         MPI_Request *request)                                                     \
    {                                                                                              \
        return nonblocking((struct call){direction, fh, 0, buf, count, datatype}, request);        \
    }                                                                                              \
    int api_file_##verb##_at(MPI_File fh, MPI_Offset offset, qualifier void *buf, MPI_Count count, \
                             MPI_Datatype datatype, MPI_Status *status)                            \
    {                                                                                              \
        return blocking((struct call){direction | AT, fh, offset, buf, count, datatype}, status);  \
    }                                                                                              \
    int api_file_i##verb##_at(MPI_File fh, MPI_Offset offset, qualifier void *buf,                 \
                              MPI_Count count, MPI_Datatype datatype, MPI_Request *request)        \
    {                                                                                              \
        return nonblocking((struct call){direction | AT, fh, offset, buf, count, datatype},        \
                           request);                                                               \
    }                                                                                              \
    int api_file_##verb##_shared(MPI_File fh, qualifier void *buf, MPI_Count count,                \
                                 MPI_Datatype datatype, MPI_Status *status)                        \
    {                                                                                              \
        return blocking((struct call){direction | SHARED, fh, 0, buf, count, datatype}, status);   \
    }                                                                                              \
    int api_file_i##verb##_shared(MPI_File fh, qualifier void *buf, MPI_Count count,               \
                                  MPI_Datatype datatype, MPI_Request *request)                     \
    {                                                                                              \
        return nonblocking((struct call){direction | SHARED, fh, 0, buf, count, datatype},         \
                           request);                                                               \
    }                                                                                              \
    int api_file_##verb##_all(MPI_File fh, qualifier void *buf, MPI_Count count,                   \
                              MPI_Datatype datatype, MPI_Status *status)                           \
    {                                                                                              \
        return blocking((struct call){direction | ALL, fh, 0, buf, count, datatype}, status);      \
    }                                                                                              \
    int api_file_i##verb##_all(MPI_File fh, qualifier void *buf, MPI_Count count,                  \
                               MPI_Datatype datatype, MPI_Request *request)                        \
    {                                                                                              \
        return nonblocking((struct call){direction | ALL, fh, 0, buf, count, datatype}, request);  \
    }                                                                                              \
    int api_file_##verb##_all_begin(MPI_File fh, qualifier void *buf, MPI_Count count,             \
                                    MPI_Datatype datatype)                                         \
    {                                                                                              \
        return begin_split((struct call){direction | ALL, fh, 0, buf, count, datatype});           \
    }                                                                                              \
    int api_file_##verb##_all_end(MPI_File fh, qualifier void *buf, MPI_Status *status)            \
    {                                                                                              \
        return end_split(direction | ALL, fh, buf, status);                                        \
    }                                                                                              \
    int api_file_##verb##_at_all(MPI_File fh, MPI_Offset offset, qualifier void *buf,              \
                                 MPI_Count count, MPI_Datatype datatype, MPI_Status *status)       \
    {                                                                                              \
        return blocking((struct call){direction | AT | ALL, fh, offset, buf, count, datatype},     \
                        status);                                                                   \
    }                                                                                              \
    int api_file_i##verb##_at_all(MPI_File fh, MPI_Offset offset, qualifier void *buf,             \
                                  MPI_Count count, MPI_Datatype datatype, MPI_Request *request)    \
    {                                                                                              \
        return nonblocking((struct call){direction | AT | ALL, fh, offset, buf, count, datatype},  \
                           request);                                                               \
    }                                                                                              \
    int api_file_##verb##_at_all_begin(MPI_File fh, MPI_Offset offset, qualifier void *buf,        \
                                       MPI_Count count, MPI_Datatype datatype)                     \
    {                                                                                              \
        return begin_split((struct call){direction | AT | ALL, fh, offset, buf, count, datatype}); \
    }                                                                                              \
    int api_file_##verb##_at_all_end(MPI_File fh, qualifier void *buf, MPI_Status *status)         \
    {                                                                                              \
        return end_split(direction | AT | ALL, fh, buf, status);                                   \
    }                                                                                              \
    int api_file_##verb##_ordered(MPI_File fh, qualifier void *buf, MPI_Count count,               \
                                  MPI_Datatype datatype, MPI_Status *status)                       \
    {                                                                                              \
        return blocking((struct call){direction | ORDERED, fh, 0, buf, count, datatype}, status);  \
    }                                                                                              \
    int api_file_##verb##_ordered_begin(MPI_File fh, qualifier void *buf, MPI_Count count,         \
                                        MPI_Datatype datatype)                                     \
    {                                                                                              \
        return begin_split((struct call){direction | ORDERED, fh, 0, buf, count, datatype});       \
    }                                                                                              \
    int api_file_##verb##_ordered_end(MPI_File fh, qualifier void *buf, MPI_Status *status)        \
    {                                                                                              \
        return end_split(direction | ORDERED, fh, buf, status);                                    \
    }
// NOLINTEND(bugprone-macro-parentheses)

CALLS(read, READ, )
CALLS(write, WRITE, const)
