/* A communicator's hints. */
#include "ompi/comm/assembly.h"
#include "ompi/core/api.h"
#include "ompi/core/info.h"

/* In the order of their bits. They are only kept and reported: matching costs the same without. */
static const char *const assertion_keys[] = {
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
};

int comm_read_assertions(MPI_Info info, unsigned *assertions)
{
    int error = info_check(info);
    if (error)
        return error;
    unsigned bits = *assertions;
    for (size_t i = 0; i < LENGTH_OF(assertion_keys); i++) {
        bool holds = bits >> i & 1;
        if ((error = info_read_boolean(info, assertion_keys[i], &holds)))
            return error;
        bits = (bits & ~(1U << i)) | (unsigned)holds << i;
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
        {"mpi_memory_alloc_kinds", session_memory_kinds(self->session)}};
    for (size_t i = 0; i < LENGTH_OF(assertion_keys); i++)
        pairs[1 + i] =
            (struct info_pair){assertion_keys[i], assertions >> i & 1 ? "true" : "false"};
    return info_from_pairs(pairs, LENGTH_OF(pairs), info_used);
}
