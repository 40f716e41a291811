#include "ompi/core/error_code.h"

#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "opal/util/ids.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* Programs written for other libraries give MPI_Error_string as little room as this. */
enum { PREDEFINED_STRING_ROOM = 256 };

enum { FIRST_USER_CODE = MPI_ERR_LASTCODE + 1 };

#define CLASS(name, meaning)                                                                       \
    {                                                                                              \
        name, #name ": " meaning                                                                   \
    }

static const struct {
    int code;
    const char *string;
} predefined[] = {
    CLASS(MPI_SUCCESS, "no error"),
    CLASS(MPI_ERR_BUFFER, "invalid buffer"),
    CLASS(MPI_ERR_COUNT, "invalid count"),
    CLASS(MPI_ERR_TYPE, "invalid datatype"),
    CLASS(MPI_ERR_TAG, "invalid tag"),
    CLASS(MPI_ERR_COMM, "invalid communicator"),
    CLASS(MPI_ERR_RANK, "invalid rank"),
    CLASS(MPI_ERR_REQUEST, "invalid request"),
    CLASS(MPI_ERR_ROOT, "invalid root"),
    CLASS(MPI_ERR_GROUP, "invalid group"),
    CLASS(MPI_ERR_OP, "invalid reduction operation"),
    CLASS(MPI_ERR_TOPOLOGY, "invalid topology"),
    CLASS(MPI_ERR_DIMS, "invalid dimensions"),
    CLASS(MPI_ERR_ARG, "invalid argument"),
    CLASS(MPI_ERR_UNKNOWN, "unknown error"),
    CLASS(MPI_ERR_TRUNCATE, "message truncated"),
    CLASS(MPI_ERR_OTHER, "error of no other class"),
    CLASS(MPI_ERR_INTERN, "internal error"),
    CLASS(MPI_ERR_PENDING, "request still pending"),
    CLASS(MPI_ERR_IN_STATUS, "the errors are in the statuses"),
    CLASS(MPI_ERR_ACCESS, "permission denied"),
    CLASS(MPI_ERR_AMODE, "invalid file access mode"),
    CLASS(MPI_ERR_ASSERT, "invalid assertion"),
    CLASS(MPI_ERR_BAD_FILE, "invalid file name"),
    CLASS(MPI_ERR_BASE, "invalid base address"),
    CLASS(MPI_ERR_CONVERSION, "data conversion failed"),
    CLASS(MPI_ERR_DISP, "invalid displacement"),
    CLASS(MPI_ERR_DUP_DATAREP, "data representation already defined"),
    CLASS(MPI_ERR_FILE_EXISTS, "file exists"),
    CLASS(MPI_ERR_FILE_IN_USE, "file in use"),
    CLASS(MPI_ERR_FILE, "invalid file handle"),
    CLASS(MPI_ERR_INFO_KEY, "invalid info key"),
    CLASS(MPI_ERR_INFO_NOKEY, "no such info key"),
    CLASS(MPI_ERR_INFO_VALUE, "invalid info value"),
    CLASS(MPI_ERR_INFO, "invalid info object"),
    CLASS(MPI_ERR_IO, "input or output failed"),
    CLASS(MPI_ERR_KEYVAL, "invalid attribute key"),
    CLASS(MPI_ERR_LOCKTYPE, "invalid lock type"),
    CLASS(MPI_ERR_NAME, "no such service name"),
    CLASS(MPI_ERR_NO_MEM, "out of memory"),
    CLASS(MPI_ERR_NOT_SAME, "processes disagree on a collective call"),
    CLASS(MPI_ERR_NO_SPACE, "no space left"),
    CLASS(MPI_ERR_NO_SUCH_FILE, "no such file"),
    CLASS(MPI_ERR_PORT, "invalid port name"),
    CLASS(MPI_ERR_QUOTA, "quota exceeded"),
    CLASS(MPI_ERR_READ_ONLY, "file is read-only"),
    CLASS(MPI_ERR_RMA_ATTACH, "memory cannot be attached"),
    CLASS(MPI_ERR_RMA_CONFLICT, "conflicting accesses to a window"),
    CLASS(MPI_ERR_RMA_RANGE, "access outside the window"),
    CLASS(MPI_ERR_RMA_SHARED, "memory cannot be shared"),
    CLASS(MPI_ERR_RMA_SYNC, "window wrongly synchronised"),
    CLASS(MPI_ERR_SERVICE, "invalid service name"),
    CLASS(MPI_ERR_SIZE, "invalid size"),
    CLASS(MPI_ERR_SPAWN, "processes could not be started"),
    CLASS(MPI_ERR_UNSUPPORTED_DATAREP, "data representation not supported"),
    CLASS(MPI_ERR_UNSUPPORTED_OPERATION, "operation not supported"),
    CLASS(MPI_ERR_WIN, "invalid window"),
    CLASS(MPI_ERR_RMA_FLAVOR, "wrong flavour of window"),
    CLASS(MPI_ERR_PROC_ABORTED, "a peer has ended, or cannot be reached"),
    CLASS(MPI_ERR_VALUE_TOO_LARGE, "value too large to store"),
    CLASS(MPI_ERR_SESSION, "invalid session"),
    CLASS(MPI_ERR_ERRHANDLER, "invalid error handler"),
    CLASS(MPI_ERR_ABI, "ABI error"),
    CLASS(MPI_ERR_LASTCODE, "last predefined error code"),
    CLASS(MPI_T_ERR_CANNOT_INIT, "tool interface cannot be initialised"),
    CLASS(MPI_T_ERR_NOT_ACCESSIBLE, "not accessible now"),
    CLASS(MPI_T_ERR_NOT_INITIALIZED, "tool interface not initialised"),
    CLASS(MPI_T_ERR_NOT_SUPPORTED, "not supported by the tool interface"),
    CLASS(MPI_T_ERR_MEMORY, "out of memory"),
    CLASS(MPI_T_ERR_INVALID, "invalid use of the tool interface"),
    CLASS(MPI_T_ERR_INVALID_INDEX, "invalid index"),
    CLASS(MPI_T_ERR_INVALID_ITEM, "invalid item"),
    CLASS(MPI_T_ERR_INVALID_SESSION, "invalid tool session"),
    CLASS(MPI_T_ERR_INVALID_HANDLE, "invalid tool handle"),
    CLASS(MPI_T_ERR_INVALID_NAME, "invalid name"),
    CLASS(MPI_T_ERR_OUT_OF_HANDLES, "no tool handles left"),
    CLASS(MPI_T_ERR_OUT_OF_SESSIONS, "no tool sessions left"),
    CLASS(MPI_T_ERR_CVAR_SET_NOT_NOW, "variable cannot be set now"),
    CLASS(MPI_T_ERR_CVAR_SET_NEVER, "variable can never be set"),
    CLASS(MPI_T_ERR_PVAR_NO_WRITE, "variable cannot be written or reset"),
    CLASS(MPI_T_ERR_PVAR_NO_STARTSTOP, "variable cannot be started or stopped"),
    CLASS(MPI_T_ERR_PVAR_NO_ATOMIC, "variable cannot be read and reset at once"),
};

struct user_code {
    int class;    /* its own code, if it is a class */
    int members;  /* of a class: the other codes in it */
    char *string; /* may be null */
};

/* Guards the user's codes. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct ids user_codes;

int error_last_used_class = MPI_ERR_LASTCODE;

static _Thread_local struct {
    int code;
    char text[PREDEFINED_STRING_ROOM];
} last_error;

static const char *predefined_string(int code)
{
    for (size_t i = 0; i < LENGTH_OF(predefined); i++) {
        if (predefined[i].code == code)
            return predefined[i].string;
    }
    return NULL;
}

static struct user_code *user_code_of(int code)
{
    return ids_find_index(&user_codes, (int64_t)code - FIRST_USER_CODE);
}

static bool is_user_class(int code)
{
    const struct user_code *user = user_code_of(code);
    return user && user->class == code;
}

static int not_added(int code, const char *kind)
{
    return error_fail(MPI_ERR_ARG, "%d is not an error %s that this program added", code, kind);
}

static int not_a_code(int code)
{
    return error_fail(MPI_ERR_ARG, "%d is not an error code", code);
}

/* Adds a code to `class`, or a new class for MPI_UNDEFINED. */
static int add(int class, int *code)
{
    struct user_code *user = calloc(1, sizeof *user);
    int number = user ? ids_add_index(&user_codes, user) : -1;
    if (number < 0) {
        free(user);
        return error_no_memory();
    }
    *code = FIRST_USER_CODE + number;
    user->class = class == MPI_UNDEFINED ? *code : class;
    if (is_user_class(class))
        user_code_of(class)->members++;
    if (user->class > error_last_used_class)
        error_last_used_class = user->class;
    return MPI_SUCCESS;
}

static int remove_code(int code, bool as_class)
{
    struct user_code *user = user_code_of(code);
    if (!user || is_user_class(code) != as_class)
        return not_added(code, as_class ? "class" : "code");
    if (user->members)
        return error_fail(MPI_ERR_ARG, "error class %d still has %d codes", code, user->members);
    if (user->string)
        return error_fail(MPI_ERR_ARG, "error code %d still has a string", code);
    ids_release(&user_codes, (uint32_t)(code - FIRST_USER_CODE));
    if (is_user_class(user->class))
        user_code_of(user->class)->members--;
    while (error_last_used_class > MPI_ERR_LASTCODE && !is_user_class(error_last_used_class))
        error_last_used_class--;
    free(user);
    return MPI_SUCCESS;
}

/* A null `string` removes the one that is there. */
static int replace_string(int code, const char *string)
{
    struct user_code *user = user_code_of(code);
    if (!user)
        return not_added(code, "code");
    if (!string && !user->string)
        return error_fail(MPI_ERR_ARG, "error code %d has no string", code);
    char *copy = string ? strdup(string) : NULL;
    if (string && !copy)
        return error_no_memory();
    free(user->string);
    user->string = copy;
    return MPI_SUCCESS;
}

static int unlocking(int error)
{
    pthread_mutex_unlock(&mutex);
    return error;
}

bool error_code_string(int code, char string[static MPI_MAX_ERROR_STRING])
{
    pthread_mutex_lock(&mutex);
    const struct user_code *user = user_code_of(code);
    const char *found = user ? user->string : predefined_string(code);
    argument_copy_text(string, MPI_MAX_ERROR_STRING, found ? found : "");
    pthread_mutex_unlock(&mutex);
    return user || found;
}

void error_code_remember(int code, const char *call)
{
    const char *string = predefined_string(code);
    last_error.code = string ? code : MPI_SUCCESS;
    if (string)
        snprintf(last_error.text, sizeof last_error.text, "%s; %s: %s", string, call,
                 status_text());
}

int api_error_string(int errorcode, char *string, int *resultlen)
{
    if (errorcode != MPI_SUCCESS && errorcode == last_error.code)
        argument_copy_text(string, sizeof last_error.text, last_error.text);
    else if (!error_code_string(errorcode, string))
        return not_a_code(errorcode);
    *resultlen = (int)strlen(string);
    return MPI_SUCCESS;
}

int api_error_class(int errorcode, int *errorclass)
{
    pthread_mutex_lock(&mutex);
    const struct user_code *user = user_code_of(errorcode);
    if (!user && !predefined_string(errorcode))
        return unlocking(not_a_code(errorcode));
    *errorclass = user ? user->class : errorcode;
    return unlocking(MPI_SUCCESS);
}

int api_add_error_class(int *errorclass)
{
    pthread_mutex_lock(&mutex);
    return unlocking(add(MPI_UNDEFINED, errorclass));
}

int api_add_error_code(int errorclass, int *errorcode)
{
    pthread_mutex_lock(&mutex);
    if (errorclass == MPI_SUCCESS || !(predefined_string(errorclass) || is_user_class(errorclass)))
        return unlocking(error_fail(MPI_ERR_ARG, "%d is not an error class", errorclass));
    return unlocking(add(errorclass, errorcode));
}

int api_add_error_string(int errorcode, const char *string)
{
    if (strnlen(string, MPI_MAX_ERROR_STRING) == MPI_MAX_ERROR_STRING)
        return error_fail(MPI_ERR_ARG, "the string for code %d is longer than %d characters",
                          errorcode, MPI_MAX_ERROR_STRING - 1);
    pthread_mutex_lock(&mutex);
    return unlocking(replace_string(errorcode, string));
}

int api_remove_error_class(int errorclass)
{
    pthread_mutex_lock(&mutex);
    return unlocking(remove_code(errorclass, true));
}

int api_remove_error_code(int errorcode)
{
    pthread_mutex_lock(&mutex);
    return unlocking(remove_code(errorcode, false));
}

int api_remove_error_string(int errorcode)
{
    pthread_mutex_lock(&mutex);
    return unlocking(replace_string(errorcode, NULL));
}
