/* A type's life from commit to free, and its use as a buffer. */
#include "datatype/device.h"
#include "ompi/core/api.h"
#include "ompi/type/build.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

/* Freed types are kept for reuse, so that a stale handle is checked against valid memory. */
static struct type *spares;
static pthread_mutex_t spares_mutex = PTHREAD_MUTEX_INITIALIZER;

struct type *type_allocate(void)
{
    pthread_mutex_lock(&spares_mutex);
    struct type *type = spares;
    if (type)
        spares = type->next_spare;
    pthread_mutex_unlock(&spares_mutex);
    return type ? memset(type, 0, sizeof *type) : calloc(1, sizeof *type);
}

void type_close_spares(void)
{
    while (spares) {
        struct type *type = spares;
        spares = type->next_spare;
        free(type);
    }
}

int type_of(MPI_Datatype handle, struct type **type)
{
    *type = handle_is_predefined(handle) ? type_named(handle) : object_of(handle, OBJECT_TYPE);
    if (LIKELY(*type))
        return MPI_SUCCESS;
    if (handle == MPI_DATATYPE_NULL)
        return error_fail(MPI_ERR_TYPE, "the datatype is MPI_DATATYPE_NULL");
    return error_fail(MPI_ERR_TYPE, "%p is not a datatype, or it has been freed", (void *)handle);
}

void type_retain(struct type *type)
{
    if (!type->permanent)
        object_retain(&type->object);
}

NOINLINE void type_release(struct type *type)
{
    if (type->permanent || !object_release(&type->object))
        return;
    attribute_discard_all(&type->attributes);
    dt_layout_release(&type->layout);
    type_recipe_clear(&type->recipe);
    object_end(&type->object);
    pthread_mutex_lock(&spares_mutex);
    type->next_spare = spares;
    spares = type;
    pthread_mutex_unlock(&spares_mutex);
}

/* The constructors have already normalised the layout, each from those of its arguments. */
int api_type_commit(MPI_Datatype *datatype)
{
    struct type *type;
    int error = type_of(*datatype, &type);
    if (!error && !type->committed)
        type->committed = true;
    return error;
}

int api_type_free(MPI_Datatype *datatype)
{
    struct type *type;
    int error = type_of(*datatype, &type);
    if (error)
        return error;
    if (type->permanent)
        return error_fail(MPI_ERR_TYPE, "a predefined datatype cannot be freed");
    int handles = atomic_fetch_sub(&type->handles, 1);
    if (handles < 1)
        error = error_fail(MPI_ERR_TYPE, "the datatype has already been freed");
    else if (handles == 1)
        error = attribute_delete_all(&type->attributes, type->handle);
    if (error) {
        atomic_fetch_add(&type->handles, 1);
        return error;
    }
    *datatype = MPI_DATATYPE_NULL;
    type_release(type);
    return MPI_SUCCESS;
}

int type_host_buffer(const void *address, MPI_Count count, MPI_Datatype handle,
                     struct dt_buffer *buffer, struct type **owner)
{
    if (count < 0)
        return error_fail(MPI_ERR_COUNT, "the count is negative: %" PRId64, count);
    if (count == 0 && handle == MPI_DATATYPE_NULL) /* programs written for MPICH do this */
        handle = MPI_BYTE;
    struct type *type;
    int error = type_of(handle, &type);
    if (error)
        return error;
    if (!type->committed)
        return error_fail(MPI_ERR_TYPE, "the datatype needs MPI_Type_commit before it is used");
    ptrdiff_t low, high;
    if (!dt_layout_bounds(&type->layout, (size_t)count, &low, &high))
        return error_fail(MPI_ERR_COUNT,
                          "%" PRId64 " items of size %zu and extent %td overflow the address space",
                          count, type->size, type->extent);
    size_t bytes = (size_t)count * type->size;
    if (bytes && address == MPI_IN_PLACE)
        return error_fail(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed for this buffer");
    if (bytes && !address && low < NULL_PAGE_END)
        return error_fail(MPI_ERR_BUFFER, "the buffer is null, but should hold %zu bytes", bytes);

    if (!bytes || dt_layout_is_contiguous(&type->layout, (size_t)count)) {
        *buffer = dt_contiguous(address_add(address, low), bytes);
        *owner = NULL;
    } else {
        *buffer = (struct dt_buffer){(void *)address, &type->layout, bytes};
        *owner = type->permanent ? NULL : type;
    }
    return MPI_SUCCESS;
}

static NOINLINE int mark_if_on_device(struct dt_buffer *buffer)
{
    bool on_device;
    enum tern_status status = dt_device_classify(buffer, &on_device);
    if (status != TERN_OK)
        return status == TERN_BAD_VALUE ? MPI_ERR_BUFFER : error_class_of(status);
    if (on_device && !buffer->layout) {
        *buffer = dt_device_contiguous(buffer->base, buffer->bytes);
    } else if (on_device) {
        static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
        struct type *type = CONTAINER_OF(buffer->layout, struct type, layout);
        pthread_mutex_lock(&mutex);
        if (type->on_device.layout != &type->layout)
            type->on_device = dt_on_device(&type->layout);
        pthread_mutex_unlock(&mutex);
        buffer->layout = &type->on_device.mark;
    }
    return MPI_SUCCESS;
}

NOINLINE int type_buffer_general(const void *address, MPI_Count count, MPI_Datatype handle,
                                 struct dt_buffer *buffer, struct type **owner)
{
    int error = type_host_buffer(address, count, handle, buffer, owner);
    return !error && UNLIKELY(accelerator_may_be_used()) && buffer->bytes
               ? mark_if_on_device(buffer)
               : error;
}
