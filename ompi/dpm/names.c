/* Published names. The launcher is asked under the engine's lock, as for any look-up. */
#include "ompi/core/api.h"
#include "ompi/core/error.h"
#include "ompi/core/info.h"
#include "ompi/core/state.h"
#include "pml/base/engine.h"

#include <string.h>

/* `expected` is the status that the standard has a class for. */
static int class_of(enum tern_status status, enum tern_status expected, int error_class)
{
    return status == TERN_OK    ? MPI_SUCCESS
           : status == expected ? error_class
                                : error_class_of(status);
}

int api_publish_name(const char *service_name, MPI_Info info, const char *port_name)
{
    int error = info_check(info);
    if (error)
        return error;
    if (strnlen(port_name, MPI_MAX_PORT_NAME) == MPI_MAX_PORT_NAME)
        return error_fail(MPI_ERR_PORT, "the port's name is longer than MPI_MAX_PORT_NAME allows");
    pml_lock(runtime.engine);
    enum tern_status status = job_publish_name(runtime.job, service_name, port_name);
    pml_unlock(runtime.engine);
    return class_of(status, TERN_BAD_VALUE, MPI_ERR_SERVICE);
}

int api_lookup_name(const char *service_name, MPI_Info info, char *port_name)
{
    int error = info_check(info);
    if (error)
        return error;
    pml_lock(runtime.engine);
    enum tern_status status =
        job_look_up_name(runtime.job, service_name, port_name, MPI_MAX_PORT_NAME);
    pml_unlock(runtime.engine);
    return class_of(status, TERN_NOT_FOUND, MPI_ERR_NAME);
}

int api_unpublish_name(const char *service_name, MPI_Info info, const char *port_name)
{
    int error = info_check(info);
    if (error)
        return error;
    pml_lock(runtime.engine);
    enum tern_status status = job_unpublish_name(runtime.job, service_name, port_name);
    pml_unlock(runtime.engine);
    return class_of(status, TERN_NOT_FOUND, MPI_ERR_SERVICE);
}
