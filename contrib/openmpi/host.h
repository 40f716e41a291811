/* Open MPI's headers, and what differs between its 4.1 and 5.0 series. In this directory's
 * identifiers, `host` means the Open MPI that has loaded the component.
 *
 * A component built for one series must load under the other, far enough to print why it cannot
 * run. Functions are bound lazily, but a variable that only one series has must be weak. */
#ifndef TERN_OPENMPI_HOST_H
#define TERN_OPENMPI_HOST_H

#include <ompi_config.h>

#include <ompi/communicator/communicator.h>
#include <ompi/datatype/ompi_datatype.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/request/request.h>
#include <ompi/runtime/params.h>
#include <opal/runtime/opal_progress.h>

#include "opal/job/modex.h"

#if OMPI_MAJOR_VERSION == 4
#include <opal/mca/pmix/pmix.h>
#pragma weak opal_pmix
#pragma weak opal_pmix_pdata_t_class
#pragma weak opal_value_t_class

#define HOST_PML_VERSION MCA_PML_BASE_VERSION_2_0_0
#define HOST_GLOBAL OPAL_PMIX_GLOBAL
#define HOST_LOCAL_PEERS OPAL_PMIX_LOCAL_PEERS
#define HOST_STRING OPAL_STRING
#define HOST_BYTE_OBJECT OPAL_BYTE_OBJECT

typedef opal_value_t host_value;

/* Null unless this process's own store has the key. It never asks the launcher. */
static inline host_value *host_get_if_local(opal_process_name_t *name, const char *key)
{
    opal_list_t directives;
    OBJ_CONSTRUCT(&directives, opal_list_t);
    opal_value_t *optional = OBJ_NEW(opal_value_t), *value = NULL;
    if (!optional)
        return NULL;
    optional->key = strdup(OPAL_PMIX_OPTIONAL);
    optional->type = OPAL_BOOL;
    optional->data.flag = true;
    opal_list_append(&directives, &optional->super);
    int error = optional->key ? opal_pmix.get(name, key, &directives, &value) : OPAL_ERROR;
    OPAL_LIST_DESTRUCT(&directives);
    return error ? NULL : value;
}

static inline void host_release(host_value *value)
{
    OBJ_RELEASE(value);
}

/* `done` is called unless this returns an error. */
static inline int host_get_nb(opal_process_name_t *name, const char *key,
                              void (*done)(int error, host_value *value, void *context),
                              void *context)
{
    return opal_pmix.get_nb ? opal_pmix.get_nb(name, key, NULL, done, context)
                            : OPAL_ERR_NOT_SUPPORTED;
}

/* Publishes `own` for one lookup, and waits for what is published under `far_key`. The result is
 * empty if that fails. */
static inline struct modex_blob host_swap(char *own_key, struct modex_blob own, const char *far_key,
                                          int seconds)
{
    opal_value_t out;
    OBJ_CONSTRUCT(&out, opal_value_t); /* never destructed, as it owns nothing */
    out.key = own_key;
    out.type = OPAL_BYTE_OBJECT;
    out.data.bo = (opal_byte_object_t){.size = (int32_t)own.bytes, .bytes = (uint8_t *)own.data};
    opal_pmix_pdata_t in;
    OBJ_CONSTRUCT(&in, opal_pmix_pdata_t);
    struct modex_blob far = {0};
    if ((in.value.key = strdup(far_key)) && !opal_pmix_base_exchange(&out, &in, seconds) &&
        in.value.type == OPAL_BYTE_OBJECT) {
        far = (struct modex_blob){(char *)in.value.data.bo.bytes, (size_t)in.value.data.bo.size};
        in.value.data.bo.bytes = NULL;
    }
    OBJ_DESTRUCT(&in);
    return far;
}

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
#include <opal/mca/pmix/base/base.h>
#include <opal/mca/pmix/pmix-internal.h>
#if OPAL_ENABLE_FT_MPI
#pragma weak ompi_ftmpi_enabled
#endif

#define HOST_PML_VERSION MCA_PML_BASE_VERSION_2_1_0
#define HOST_GLOBAL PMIX_GLOBAL
#define HOST_LOCAL_PEERS PMIX_LOCAL_PEERS
#define HOST_STRING PMIX_STRING
#define HOST_BYTE_OBJECT PMIX_BYTE_OBJECT

typedef pmix_value_t host_value;

static inline host_value *host_get_if_local(opal_process_name_t *name, const char *key)
{
    pmix_proc_t process;
    OPAL_PMIX_CONVERT_NAME(&process, name);
    pmix_info_t optional = {.key = PMIX_OPTIONAL, .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_value_t *value = NULL;
    return PMIx_Get(&process, key, &optional, 1, &value) == PMIX_SUCCESS ? value : NULL;
}

static inline void host_release(host_value *value)
{
    PMIX_VALUE_RELEASE(value);
}

static inline int host_get_nb(opal_process_name_t *name, const char *key,
                              void (*done)(int error, host_value *value, void *context),
                              void *context)
{
    pmix_proc_t process;
    OPAL_PMIX_CONVERT_NAME(&process, name);
    return PMIx_Get_nb(&process, key, NULL, 0, done, context);
}

static inline struct modex_blob host_swap(char *own_key, struct modex_blob own, const char *far_key,
                                          int seconds)
{
    pmix_info_t out = {.value = {.type = PMIX_BYTE_OBJECT, .data.bo = {own.data, own.bytes}}};
    pmix_pdata_t in = {0};
    PMIX_LOAD_KEY(out.key, own_key);
    PMIX_LOAD_KEY(in.key, far_key);
    if (opal_pmix_base_exchange(&out, &in, seconds) || in.value.type != PMIX_BYTE_OBJECT)
        return (struct modex_blob){0};
    return (struct modex_blob){in.value.data.bo.bytes, in.value.data.bo.size};
}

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

/* A session's thread level shows only in opal_using_threads. */
static inline bool host_is_threaded(bool multiple)
{
    return multiple || opal_using_threads();
}
#endif

#endif
