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

/* Where a view's tiles overlap, different positions may be the same byte. */
struct span access_positions(const struct access *access)
{
    return !span_bytes(access->left) || file_view_ascends(&access->file->view, ALL_POSITIONS)
               ? access->left
               : ALL_POSITIONS;
}

static size_t staging_room(const struct file *file)
{
    return size_max(STAGING_LEAST, size_min((size_t)file->hints.cb_buffer_size, STAGING_MOST));
}

bool access_is_one_batch(const struct access *access)
{
    return access->file->view.datarep->kind == DATAREP_NATIVE ||
           access->bytes <= staging_room(access->file);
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
    size_t room = staging_room(access->file);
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

/* Locks what is left of the access. */
static int lock_if_atomic(const struct access *access, struct range_lock *lock)
{
    struct file *file = access->file;
    *lock = (struct range_lock){0};
    if (!file->atomic || !file->storage.lockable || !span_bytes(access->left))
        return MPI_SUCCESS;
    return range_lock_take(lock, &file->storage, file_view_hull(&file->view, access->left),
                           access->writes ? RANGE_EXCLUSIVE : RANGE_SHARED);
}

int access_move(struct access *access, const struct batch *batch, size_t *moved)
{
    struct range_lock lock;
    int error = lock_if_atomic(access, &lock);
    if (!error)
        error = sieve_move(access->file, access->writes, lock.storage, batch, moved);
    range_lock_drop(&lock);
    return error;
}

int access_run(struct access *access)
{
    struct range_lock lock;
    int error = lock_if_atomic(access, &lock);
    while (!error && span_bytes(access->left)) {
        struct batch batch;
        size_t moved = 0;
        if (!(error = access_next(access, &batch)) &&
            !(error = sieve_move(access->file, access->writes, lock.storage, &batch, &moved)))
            error = access_advance(access, &batch, moved);
    }
    range_lock_drop(&lock);
    return error;
}
