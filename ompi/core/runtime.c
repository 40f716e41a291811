/* Starting and ending MPI. */
#include "ompi/core/runtime.h"

#include "ompi/api/api.h"
#include "ompi/coll/scratch.h"
#include "ompi/comm/comm.h"
#include "ompi/core/request.h"
#include "ompi/p2p/bsend.h"
#include "ompi/type/type.h"
#include "opal/output.h"

#include <pthread.h>

struct runtime runtime;

static int thread_level;
static pthread_t main_thread;
static bool finalizing;

int api_init_thread(int *argc, char ***argv, int required, int *provided)
{
    (void)argc, (void)argv;
    if (runtime.phase != RUNTIME_UNSTARTED)
        return error_fail(MPI_ERR_OTHER, "MPI can be initialised only once");
    if (required != MPI_THREAD_SINGLE && required != MPI_THREAD_FUNNELED &&
        required != MPI_THREAD_SERIALIZED && required != MPI_THREAD_MULTIPLE)
        return error_fail(MPI_ERR_ARG, "%d is no thread level", required);
    *provided = thread_level = required;
    main_thread = pthread_self();
    runtime.threaded = required == MPI_THREAD_MULTIPLE;

    enum tern_status status = job_join(&runtime.job);
    if (status == TERN_OK)
        status = pml_open(&runtime.job->exchange, runtime.threaded, &runtime.engine);
    if (status != TERN_OK)
        return error_class_of(status);
    request_open();
    bsend_open();
    int error = type_open();
    if (!error)
        error = comm_open();
    if (!error)
        runtime.phase = RUNTIME_RUNNING;
    return error;
}

int api_init(int *argc, char ***argv)
{
    int provided;
    return api_init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

/* After the first barrier no new receive can appear, so the sends that are still owed can all be
 * delivered or withdrawn. After the second, nobody needs this process. A lost peer is an error,
 * but no reason to stop half way. */
static int settle_accounts(void)
{
    comm_seclude_world();
    int error = api_barrier(MPI_COMM_WORLD);
    if (error)
        error_raise_early("MPI_Finalize", error);
    pml_resolve_sends(runtime.engine);
    int second_error = api_barrier(MPI_COMM_WORLD);
    if (second_error && !error)
        error_raise_early("MPI_Finalize", second_error);
    return error ? error : second_error;
}

int api_finalize(void)
{
    if (finalizing)
        return error_fail(MPI_ERR_OTHER, "called again from within MPI_Finalize");
    finalizing = true;
    int error = comm_delete_predefined_attributes();
    if (error) {
        finalizing = false;
        return error;
    }

    error = settle_accounts();
    pml_close(runtime.engine);
    runtime.engine = NULL;
    runtime.phase = RUNTIME_FINALIZED;
    bsend_close();
    comm_close();
    scratch_close();
    type_close();
    request_close();
    job_leave(runtime.job);
    runtime.job = NULL;
    return error;
}

int api_abort(MPI_Comm comm, int errorcode)
{
    (void)comm; /* the whole job ends, as the standard allows */
    if (runtime.job)
        output_warning(runtime.job->exchange.rank, "MPI_Abort was called with code %d", errorcode);
    job_abort(runtime.job, errorcode);
}

int api_initialized(int *flag)
{
    *flag = runtime.phase != RUNTIME_UNSTARTED;
    return MPI_SUCCESS;
}

int api_finalized(int *flag)
{
    *flag = runtime.phase == RUNTIME_FINALIZED;
    return MPI_SUCCESS;
}

int api_query_thread(int *provided)
{
    *provided = thread_level;
    return MPI_SUCCESS;
}

int api_is_thread_main(int *flag)
{
    *flag = pthread_equal(pthread_self(), main_thread) != 0;
    return MPI_SUCCESS;
}
