/* MPI_Datatype, as the rest of the library sees it. */
#ifndef TERN_OMPI_TYPE_TYPE_H
#define TERN_OMPI_TYPE_TYPE_H

#include "datatype/view.h"
#include "ompi/core/attribute.h"
#include "ompi/core/error.h"
#include "ompi/core/object.h"
#include "opal/accelerator/host.h"

/* The classes of predefined type that the standard's reductions tell apart. */
enum type_kind {
    TYPE_DERIVED,
    TYPE_SIGNED, /* C and Fortran integers, MPI_AINT, MPI_COUNT and MPI_OFFSET */
    TYPE_UNSIGNED,
    TYPE_REAL, /* IEEE binary16, 32, 64 or 128 */
    TYPE_LONG_DOUBLE,
    TYPE_COMPLEX, /* two TYPE_REAL */
    TYPE_LONG_DOUBLE_COMPLEX,
    TYPE_LOGICAL,
    TYPE_BYTE,
    TYPE_CHARACTER, /* MPI_CHAR, MPI_WCHAR and MPI_CHARACTER */
    TYPE_PACKED,
    TYPE_PAIR,
};

/* What a named predefined type holds. */
struct type_element {
    enum type_kind kind;
    size_t width;              /* in bytes, without padding; both parts of a complex or a pair */
    MPI_Datatype value, index; /* TYPE_PAIR: its members, laid out as a C struct of the two */
};

/* The call that made a type, as MPI_Type_get_contents reports it. It references its types. */
struct type_recipe {
    int combiner;
    size_t integer_count, address_count, large_count, type_count;
    int *integers;
    MPI_Aint *addresses;
    MPI_Count *larges;
    struct type **types;
};

/* How deeply constructors may be nested. Packing and freeing recurse that far. */
enum { TYPE_DEPTH_MAX = 1024 };

struct type {
    struct object object;
    size_t size;
    ptrdiff_t lb, extent, true_lb, true_extent;
    MPI_Datatype handle;
    /* The named type that every element has, a pair being one; MPI_DATATYPE_NULL if mixed. */
    MPI_Datatype basic;
    struct type_element element; /* that of `basic`; TYPE_DERIVED if there is none */

    struct dt_layout layout;
    struct dt_on_device on_device; /* set when it is first used so */
    bool committed;
    bool permanent;     /* predefined, with or without a name */
    bool marked;        /* the bounds were set by a resize, and don't follow from the data */
    atomic_int handles; /* how often the user has yet to free it */
    int depth;
    size_t alignment;
    size_t elements;      /* as MPI_Get_elements counts them */
    size_t external_size; /* in external32 */
    struct type_recipe recipe;
    struct attributes attributes;
    struct type *next_spare;
    char name[MPI_MAX_OBJECT_NAME];
};

static inline MPI_Datatype type_handle(const struct type *type)
{
    return type->handle;
}

/* The ABI numbers the predefined types from MPI_DATATYPE_NULL up. */
enum { TYPE_PREDEFINED_FIRST = 0x200, TYPE_PREDEFINED_COUNT = 0x100 };

/* The size of each predefined type that has no gaps, and 0 for all others. */
extern uint8_t type_dense_sizes[TYPE_PREDEFINED_COUNT];

/* For MPI_Init and MPI_Finalize. */
int type_open(void);
void type_close(void);

/* The type behind any valid handle, committed or not. */
int type_of(MPI_Datatype handle, struct type **type);

/* The named type behind a handle; null if there is none. */
struct type *type_named(MPI_Datatype handle);

/* References keep a type, its layout and its handle alive past MPI_Type_free. */
void type_retain(struct type *type);
void type_release(struct type *type);

/* Fails if a message of `bytes` ends inside one of the type's basic elements, which shows that it
 * was sent with another signature. */
int type_check_received(const struct type *type, size_t bytes);

/* A type's signature is that of its parts in order, each repeated. A basic type has none. */
struct type_part {
    const struct type *type;
    size_t count;
};

size_t type_part_count(const struct type *type);
struct type_part type_part(const struct type *type, size_t index);

/* Converts `count` elements of a named type, not a pair, to or from external32. */
struct dt_conversion;
void type_convert_scalars(struct dt_conversion *conversion, const struct type *type, size_t count);

/* dt_convert_end, and the conversion's error. */
int type_convert_end(struct dt_conversion *conversion);

/* No object lies this low, so data there comes from a null pointer and not from MPI_BOTTOM. */
enum { NULL_PAGE_END = 4096 };

/* type_buffer for any case, and for memory that is known to be the host's. */
int type_buffer_general(const void *address, MPI_Count count, MPI_Datatype handle,
                        struct dt_buffer *buffer, struct type **owner);
int type_host_buffer(const void *address, MPI_Count count, MPI_Datatype handle,
                     struct dt_buffer *buffer, struct type **owner);

/* The usual case of type_buffer, which needs no owner. After false, the caller runs the full
 * checks. */
static ALWAYS_INLINE bool type_dense_buffer(const void *address, MPI_Count count,
                                            MPI_Datatype handle, struct dt_buffer *buffer)
{
    uintptr_t index = (uintptr_t)handle - TYPE_PREDEFINED_FIRST;
    /* No dense type is larger than 32 bytes, so this count cannot overflow. */
    if (UNLIKELY(index >= TYPE_PREDEFINED_COUNT || !type_dense_sizes[index] ||
                 (uint64_t)count > INT64_MAX / 32 ||
                 ((uintptr_t)address <= (uintptr_t)MPI_IN_PLACE && count != 0)))
        return false;
    if (UNLIKELY(accelerator_may_be_used()) && !accelerator_knows_host(address))
        return false;
    buffer->base = (void *)address;
    buffer->layout = NULL;
    buffer->bytes = (size_t)count * type_dense_sizes[index];
    return true;
}

/* Checks a call's (address, count, datatype) and turns it into a buffer. `*owner` is the type to
 * retain if the buffer is to outlive the call, or null if there is no need. */
static ALWAYS_INLINE int type_buffer(const void *address, MPI_Count count, MPI_Datatype handle,
                                     struct dt_buffer *buffer, struct type **owner)
{
    *owner = NULL;
    return LIKELY(type_dense_buffer(address, count, handle, buffer))
               ? MPI_SUCCESS
               : type_buffer_general(address, count, handle, buffer, owner);
}

#endif
