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

int api_comm_rank(MPI_Comm comm, int *rank)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (!error)
        *rank = self->rank;
    return error;
}

int api_comm_size(MPI_Comm comm, int *size)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (!error)
        *size = self->size;
    return error;
}

int api_comm_remote_size(MPI_Comm comm, int *size)
{
    struct comm *self;
    int error = comm_of_inter(comm, &self);
    if (!error)
        *size = self->peer_count;
    return error;
}

int api_comm_test_inter(MPI_Comm comm, int *flag)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (!error)
        *flag = self->local != NULL;
    return error;
}

int api_comm_get_parent(MPI_Comm *parent)
{
    *parent = MPI_COMM_NULL;
    return MPI_SUCCESS;
}

int api_comm_set_name(MPI_Comm comm, const char *comm_name)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (error)
        return error;
    pthread_mutex_lock(&mutex);
    int length = argument_copy_text(self->name, sizeof self->name, comm_name);
    while (length && self->name[length - 1] == ' ') /* the standard: not significant */
        self->name[--length] = '\0';
    pthread_mutex_unlock(&mutex);
    return MPI_SUCCESS;
}

int api_comm_get_name(MPI_Comm comm, char *comm_name, int *resultlen)
{
    struct comm *self = NULL;
    int error = comm == MPI_COMM_NULL ? MPI_SUCCESS : comm_of(comm, &self);
    if (error)
        return error;
    pthread_mutex_lock(&mutex);
    *resultlen =
        argument_copy_text(comm_name, MPI_MAX_OBJECT_NAME, self ? self->name : "MPI_COMM_NULL");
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

int api_comm_set_info(MPI_Comm comm, MPI_Info info)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (error)
        return error;
    unsigned assertions = self->assertions;
    error = comm_read_assertions(info, &assertions);
    self->assertions = assertions;
    return error;
}

int api_comm_get_info(MPI_Comm comm, MPI_Info *info_used)
{
    struct comm *self;
    int error = comm_of(comm, &self);
    if (error)
        return error;
    unsigned assertions = self->assertions;
    struct info_pair pairs[1 + LENGTH_OF(assertion_keys)] = {
        {"mpi_memory_alloc_kinds", info_memory_kinds()}};
    for (size_t i = 0; i < LENGTH_OF(assertion_keys); i++)
        pairs[1 + i] =
            (struct info_pair){assertion_keys[i], assertions >> i & 1 ? "true" : "false"};
    return info_from_pairs(pairs, LENGTH_OF(pairs), info_used);
}
