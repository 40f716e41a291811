/* Handles as integers. A predefined handle is its own value; an object is numbered when first
 * asked, until it is freed. What is invalid converts to the null handle of its kind. */
#include "ompi/core/api.h"
#include "ompi/core/object.h"
#include "opal/util/ids.h"

#include <pthread.h>

struct object_census object_census;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct ids objects;

void object_forget_integer(struct object *object)
{
    pthread_mutex_lock(&mutex);
    ids_release(&objects, (uint32_t)(object->integer - OBJECT_PREDEFINED_END));
    object->integer = 0;
    pthread_mutex_unlock(&mutex);
}

static int predefined_integer(const void *handle, const void *null)
{
    return (int)(uintptr_t)(handle_is_predefined(handle) ? handle : null);
}

static void *predefined_handle(int integer, void *null)
{
    return integer >= 0 && integer < OBJECT_PREDEFINED_END ? address_add(NULL, integer) : null;
}

static int integer_of(void *handle, enum object_kind kind, const void *null)
{
    struct object *object = object_of(handle, kind);
    if (!object)
        return predefined_integer(handle, null);
    pthread_mutex_lock(&mutex);
    if (!object->integer) {
        int number = ids_add_index(&objects, object);
        object->integer = number < 0 ? 0 : OBJECT_PREDEFINED_END + number;
    }
    int integer = object->integer;
    pthread_mutex_unlock(&mutex);
    return integer ? integer : predefined_integer(handle, null);
}

static void *handle_of(int integer, enum object_kind kind, void *null)
{
    pthread_mutex_lock(&mutex);
    void *object =
        object_of(ids_find_index(&objects, (int64_t)integer - OBJECT_PREDEFINED_END), kind);
    pthread_mutex_unlock(&mutex);
    return object ? object : predefined_handle(integer, null);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names in declarations
#define CONVERSIONS(name, parameter, type, kind, null)                                             \
    int api_##name##_toint(type parameter)                                                         \
    {                                                                                              \
        return integer_of(parameter, kind, null);                                                  \
    }                                                                                              \
    type api_##name##_fromint(int parameter)                                                       \
    {                                                                                              \
        return handle_of(parameter, kind, null);                                                   \
    }
// NOLINTEND(bugprone-macro-parentheses)

CONVERSIONS(comm, comm, MPI_Comm, OBJECT_COMM, MPI_COMM_NULL)
CONVERSIONS(errhandler, errhandler, MPI_Errhandler, OBJECT_ERRHANDLER, MPI_ERRHANDLER_NULL)
CONVERSIONS(file, file, MPI_File, OBJECT_FILE, MPI_FILE_NULL)
CONVERSIONS(group, group, MPI_Group, OBJECT_GROUP, MPI_GROUP_NULL)
CONVERSIONS(info, info, MPI_Info, OBJECT_INFO, MPI_INFO_NULL)
CONVERSIONS(message, message, MPI_Message, OBJECT_MESSAGE, MPI_MESSAGE_NULL)
CONVERSIONS(op, op, MPI_Op, OBJECT_OP, MPI_OP_NULL)
CONVERSIONS(request, request, MPI_Request, OBJECT_REQUEST, MPI_REQUEST_NULL)
CONVERSIONS(session, session, MPI_Session, OBJECT_SESSION, MPI_SESSION_NULL)
CONVERSIONS(type, datatype, MPI_Datatype, OBJECT_TYPE, MPI_DATATYPE_NULL)
CONVERSIONS(win, win, MPI_Win, OBJECT_WINDOW, MPI_WIN_NULL)
