/* What a program can ask of a communicator and tell it: rank and size, its name, its hints. */
#include "ompi/api/api.h"
#include "ompi/comm/creation.h"
#include "ompi/core/argument.h"
#include "ompi/core/info.h"

#include <pthread.h>

/* Guards every communicator's name. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* In the order of their bits. They are only kept and reported: matching costs the same without. */
static const char *const assertion_keys[] = {
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
};

int api_comm_rank(MPI_Comm handle, int *rank)
{
    struct comm *comm;
    int error = comm_of(handle, &comm);
    if (!error)
        *rank = comm->rank;
    return error;
}

int api_comm_size(MPI_Comm handle, int *size)
{
    struct comm *comm;
    int error = comm_of(handle, &comm);
    if (!error)
        *size = comm->size;
    return error;
}

int api_comm_remote_size(MPI_Comm handle, int *size)
{
    struct comm *comm;
    int error = comm_of_inter(handle, &comm);
    if (!error)
        *size = comm->peer_count;
    return error;
}

int api_comm_test_inter(MPI_Comm handle, int *flag)
{
    struct comm *comm;
    int error = comm_of(handle, &comm);
    if (!error)
        *flag = comm->local != NULL;
    return error;
}

int api_comm_get_parent(MPI_Comm *parent)
{
    *parent = MPI_COMM_NULL;
    return MPI_SUCCESS;
}

int api_comm_set_name(MPI_Comm handle, const char *name)
{
    struct comm *comm;
    int error = comm_of(handle, &comm);
    if (error)
        return error;
    pthread_mutex_lock(&mutex);
    int length = argument_copy_text(comm->name, sizeof comm->name, name);
    while (length && comm->name[length - 1] == ' ') /* the standard: not significant */
        comm->name[--length] = '\0';
    pthread_mutex_unlock(&mutex);
    return MPI_SUCCESS;
}

int api_comm_get_name(MPI_Comm handle, char *name, int *resultlen)
{
    struct comm *comm = NULL;
    int error = handle == MPI_COMM_NULL ? MPI_SUCCESS : comm_of(handle, &comm);
    if (error)
        return error;
    pthread_mutex_lock(&mutex);
    *resultlen = argument_copy_text(name, MPI_MAX_OBJECT_NAME, comm ? comm->name : "MPI_COMM_NULL");
    pthread_mutex_unlock(&mutex);
    return MPI_SUCCESS;
}

/* The standard lets spaces surround a boolean. */
static bool is_word(const char *text, const char *word)
{
    size_t length = strlen(word);
    text += strspn(text, " ");
    return strncmp(text, word, length) == 0 && !text[length + strspn(text + length, " ")];
}

int comm_read_assertions(MPI_Info info, unsigned *assertions)
{
    int error = info_check(info);
    if (error)
        return error;
    unsigned bits = *assertions;
    for (size_t i = 0; i < LENGTH_OF(assertion_keys); i++) {
        char value[MPI_MAX_INFO_VAL];
        if (!info_find(info, assertion_keys[i], value))
            continue;
        if (is_word(value, "true"))
            bits |= 1U << i;
        else if (is_word(value, "false"))
            bits &= ~(1U << i);
        else
            return error_fail(MPI_ERR_INFO_VALUE, "%s is '%s', not 'true' or 'false'",
                              assertion_keys[i], value);
    }
    *assertions = bits;
    return MPI_SUCCESS;
}

int api_comm_set_info(MPI_Comm handle, MPI_Info info)
{
    struct comm *comm;
    int error = comm_of(handle, &comm);
    if (error)
        return error;
    unsigned assertions = comm->assertions;
    error = comm_read_assertions(info, &assertions);
    comm->assertions = assertions;
    return error;
}

int api_comm_get_info(MPI_Comm handle, MPI_Info *info_used)
{
    struct comm *comm;
    int error = comm_of(handle, &comm);
    if (error)
        return error;
    unsigned assertions = comm->assertions;
    struct info_pair pairs[1 + LENGTH_OF(assertion_keys)] = {
        {"mpi_memory_alloc_kinds", INFO_MEMORY_KINDS}};
    for (size_t i = 0; i < LENGTH_OF(assertion_keys); i++)
        pairs[1 + i] =
            (struct info_pair){assertion_keys[i], assertions >> i & 1 ? "true" : "false"};
    return info_from_pairs(pairs, LENGTH_OF(pairs), info_used);
}
