#include "ompi/io/access.h"

#include <stdlib.h>

/* The bounds within which the buffer for conversions follows cb_buffer_size. */
enum { STAGING_LEAST = 4096, STAGING_MOST = 4 << 20 };

int access_begin(struct access *access, struct file *file, bool writes, const void *address,
                 MPI_Count count, MPI_Datatype datatype)
{
    *access = (struct access){file, writes, .stream = {.address = address, .count = (size_t)count}};
    struct datarep_stream *stream = &access->stream;
    const struct file_view *view = &file->view;
    size_t size, bytes;
    int error = file_check_access(file, writes);
    if (error ||
        (error = type_buffer(address, count, datatype, &stream->memory, &(struct type *){0})) ||
        !stream->memory.bytes || (error = type_of(datatype, &stream->type)))
        return error;
    type_retain(stream->type);
    if ((error = datarep_size(view->datarep, stream->type, &size)))
        return error;
    if (__builtin_mul_overflow(size, count, &bytes) || bytes > PTRDIFF_MAX)
        return error_fail(MPI_ERR_COUNT, "the data's size in the file overflows");
    if (!view->etype_size || bytes % view->etype_size)
        return error_fail(MPI_ERR_TYPE,
                          "%zu bytes are no whole number of the view's etypes, of %zu", bytes,
                          view->etype_size);
    access->bytes = bytes;
    return MPI_SUCCESS;
}

int access_place(struct access *access, MPI_Offset etypes)
{
    return file_view_range(&access->file->view, etypes, access->bytes, &access->left);
}

void access_end(struct access *access)
{
    free(access->staging);
    if (access->stream.type)
        type_release(access->stream.type);
}

int access_next(struct access *access, struct batch *batch)
{
    const struct datarep *datarep = access->file->view.datarep;
    *batch = (struct batch){.position = access->left.begin};
    if (!span_bytes(access->left))
        return MPI_SUCCESS;
    if (datarep->kind == DATAREP_NATIVE) {
        batch->memory = access->stream.memory;
        return MPI_SUCCESS;
    }
    size_t room =
        size_max(STAGING_LEAST, size_min((size_t)access->file->hints.cb_buffer_size, STAGING_MOST));
    size_t bytes = size_min(room, span_bytes(access->left));
    if (!access->staging && !(access->staging = malloc(bytes)))
        return error_no_memory();
    int error = access->writes
                    ? datarep_convert(datarep, &access->stream, true, access->staging, &bytes)
                    : datarep_measure(datarep, &access->stream, &bytes);
    if (!error && !bytes)
        return error_fail(MPI_ERR_CONVERSION,
                          "an element of \"%s\" exceeds the buffer of %zu bytes", datarep->name,
                          room);
    batch->memory = dt_contiguous(access->staging, bytes);
    return error;
}

int access_advance(struct access *access, const struct batch *batch, size_t moved)
{
    const struct datarep *datarep = access->file->view.datarep;
    access->left.begin =
        moved < batch->memory.bytes ? access->left.end : access->left.begin + moved;
    if (datarep->kind == DATAREP_NATIVE)
        access->stream.bytes += moved;
    else if (!access->writes && moved)
        return datarep_convert(datarep, &access->stream, false, access->staging, &moved);
    return MPI_SUCCESS;
}

int access_run(struct access *access)
{
    struct file *file = access->file;
    const bool locks = file->atomic && file->storage.lockable && span_bytes(access->left);
    struct range_lock lock = {0};
    int error =
        locks ? range_lock_take(&lock, &file->storage, file_view_hull(&file->view, access->left),
                                access->writes ? RANGE_EXCLUSIVE : RANGE_SHARED)
              : MPI_SUCCESS;
    while (!error && span_bytes(access->left)) {
        struct batch batch;
        size_t moved = 0;
        if (!(error = access_next(access, &batch)) &&
            !(error = sieve_move(file, access->writes, locks, &batch, &moved)))
            error = access_advance(access, &batch, moved);
    }
    range_lock_drop(&lock);
    return error;
}
