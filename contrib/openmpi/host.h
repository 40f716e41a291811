/* Open MPI, the host: its headers, and what differs between its series.
 *
 * The other series must get as far as being refused. Functions are bound lazily, but a variable
 * that only one series has must be weak. */
#ifndef TERN_OPENMPI_HOST_H
#define TERN_OPENMPI_HOST_H

#include <ompi_config.h>

#include <ompi/communicator/communicator.h>
#include <ompi/datatype/ompi_datatype.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/request/request.h>
#include <ompi/runtime/params.h>
#include <opal/runtime/opal_progress.h>

#if OMPI_MAJOR_VERSION == 4
#include <opal/mca/pmix/pmix.h>
#pragma weak opal_pmix
#pragma weak opal_value_t_class

#define HOST_PML_VERSION MCA_PML_BASE_VERSION_2_0_0
#define HOST_GLOBAL OPAL_PMIX_GLOBAL
#define HOST_LOCAL_PEERS OPAL_PMIX_LOCAL_PEERS
#define HOST_STRING OPAL_STRING

static inline uint32_t host_context(const ompi_communicator_t *comm)
{
    return comm->c_contextid;
}

static inline bool host_commit_and_fence(void)
{
    return opal_pmix.commit() == OPAL_SUCCESS && opal_pmix.fence(NULL, true) == OPAL_SUCCESS;
}

static inline bool host_tolerates_faults(void)
{
    return false;
}

/* This series says that it uses threads at every level above MPI_THREAD_SINGLE. */
static inline bool host_is_threaded(bool multiple)
{
    return multiple;
}

#else
#include <opal/mca/pmix/pmix-internal.h>
#if OPAL_ENABLE_FT_MPI
#pragma weak ompi_ftmpi_enabled
#endif

#define HOST_PML_VERSION MCA_PML_BASE_VERSION_2_1_0
#define HOST_GLOBAL PMIX_GLOBAL
#define HOST_LOCAL_PEERS PMIX_LOCAL_PEERS
#define HOST_STRING PMIX_STRING

/* The same on every member, for a PML that does not offer extended context ids. */
static inline uint32_t host_context(const ompi_communicator_t *comm)
{
    return ompi_comm_get_local_cid(comm);
}

static inline bool host_commit_and_fence(void)
{
    pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                           .value = {.type = PMIX_BOOL, .data.flag = true}};
    return PMIx_Commit() == PMIX_SUCCESS && PMIx_Fence(NULL, 0, &collect, 1) == PMIX_SUCCESS;
}

static inline bool host_tolerates_faults(void)
{
#if OPAL_ENABLE_FT_MPI
    return ompi_ftmpi_enabled;
#else
    return false;
#endif
}

/* A session's thread level shows only in the second. */
static inline bool host_is_threaded(bool multiple)
{
    return multiple || opal_using_threads();
}
#endif

#endif
