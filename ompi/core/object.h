/* What every MPI object begins with. A handle is the object's address or, for a predefined
 * object, a small constant from the ABI. */
#ifndef TERN_OMPI_CORE_OBJECT_H
#define TERN_OMPI_CORE_OBJECT_H

#include "ompi/core/state.h"

#include <mpi.h>

/* The ABI keeps every predefined handle below this. */
enum { OBJECT_PREDEFINED_END = 4096 };

/* Values that stray memory is unlikely to hold. */
enum object_kind {
    OBJECT_FREED = 0x7e124e00,
    OBJECT_COMM,
    OBJECT_GROUP,
    OBJECT_TYPE,
    OBJECT_OP,
    OBJECT_INFO,
    OBJECT_ERRHANDLER,
    OBJECT_REQUEST,
    OBJECT_MESSAGE,
    OBJECT_FILE,
    OBJECT_WINDOW,
    OBJECT_SESSION,
};

struct object {
    int references; /* see object_count */
    int integer;    /* what MPI_*_toint gave out, or 0 */
    enum object_kind kind;
};

/* What a file, a window or a session begins with. */
struct errhandler_holder {
    struct object object;
    MPI_Errhandler errhandler; /* owned by ompi/comm/errhandler.c */
};

/* For the report of leaks: once it is on, how many more objects of each kind have been made than
 * ended. Requests are left out, to spare the fast path. */
enum { OBJECT_MOST_KINDS = 16 };
extern struct object_census {
    bool is_on;
    atomic_int living[OBJECT_MOST_KINDS]; /* by the kind's distance from OBJECT_FREED */
} object_census;

static inline void object_tally(enum object_kind kind, int change)
{
    if (kind != OBJECT_REQUEST && UNLIKELY(object_census.is_on))
        atomic_fetch_add(&object_census.living[kind % OBJECT_MOST_KINDS], change);
}

/* Frees the object's number for MPI_*_fromint. */
COLD void object_forget_integer(struct object *object);

static inline bool handle_is_predefined(const void *handle)
{
    return (uintptr_t)handle < OBJECT_PREDEFINED_END;
}

/* The object behind a handle that is not predefined; null if it is no live object of that kind. */
static inline void *object_of(void *handle, enum object_kind kind)
{
    return !handle_is_predefined(handle) && ((const struct object *)handle)->kind == kind ? handle
                                                                                          : NULL;
}

static inline void object_init(struct object *object, enum object_kind kind)
{
    object->references = 1;
    object->integer = 0;
    object->kind = kind;
    object_tally(kind, 1);
}

static inline void object_end_as(struct object *object, enum object_kind kind)
{
    object_tally(kind, -1);
    if (UNLIKELY(object->integer))
        object_forget_integer(object);
    *(volatile enum object_kind *)&object->kind = OBJECT_FREED; /* must survive a free() */
}

/* Call before freeing the object's memory. */
static inline void object_end(struct object *object)
{
    object_end_as(object, object->kind);
}

/* The count is a plain int because only then can the compiler change it in one instruction. */
static inline int object_count(struct object *object, int change)
{
    if (UNLIKELY(runtime.threaded))
        return __atomic_add_fetch(&object->references, change, __ATOMIC_ACQ_REL);
    return object->references += change;
}

static inline void object_retain(struct object *object)
{
    object_count(object, 1);
}

/* For an object that was found in a list. False if another thread has let go of it for good. */
static inline bool object_try_retain(struct object *object)
{
    int count = __atomic_load_n(&object->references, __ATOMIC_RELAXED);
    while (count && !__atomic_compare_exchange_n(&object->references, &count, count + 1, true,
                                                 __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
        continue;
    return count;
}

/* True when that was the last reference. */
static inline bool object_release(struct object *object)
{
    return object_count(object, -1) == 0;
}

#endif
