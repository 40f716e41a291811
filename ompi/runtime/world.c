/* The world model: MPI_Init, MPI_Finalize, and the questions about them. */
#include "ompi/comm/comm.h"
#include "ompi/core/api.h"
#include "ompi/runtime/lifetime.h"
#include "opal/util/output.h"

#include <pthread.h>

static pthread_t main_thread;
static bool finalizing;

int api_init_thread(int *argc, char ***argv, int required, int *provided)
{
    (void)argc, (void)argv;
    if (runtime.world != RUNTIME_UNSTARTED)
        return error_fail(MPI_ERR_OTHER, "MPI can be initialised only once");
    if (required != MPI_THREAD_SINGLE && required != MPI_THREAD_FUNNELED &&
        required != MPI_THREAD_SERIALIZED && required != MPI_THREAD_MULTIPLE)
        return error_fail(MPI_ERR_ARG, "%d is no thread level", required);
    *provided = world_model.thread_level = required;
    main_thread = pthread_self();
    int error = lifetime_begin_world(required == MPI_THREAD_MULTIPLE);
    if (error)
        return error;
    comm_show_world(true);
    runtime.world = RUNTIME_RUNNING;
    return MPI_SUCCESS;
}

int api_init(int *argc, char ***argv)
{
    int provided;
    return api_init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

/* The entry points let these calls through while only a session is open. */
static int check_running(void)
{
    return runtime.world == RUNTIME_RUNNING
               ? MPI_SUCCESS
               : error_fail(MPI_ERR_OTHER, "called %s", runtime_outside_world());
}

int api_finalize(void)
{
    int error = check_running();
    if (error)
        return error;
    if (finalizing)
        return error_fail(MPI_ERR_OTHER, "called again from within MPI_Finalize");
    finalizing = true;
    if ((error = comm_delete_predefined_attributes())) {
        finalizing = false;
        return error;
    }
    return lifetime_end_world();
}

int api_abort(MPI_Comm comm, int errorcode)
{
    (void)comm; /* the whole job ends, as the standard allows */
    if (runtime.job && !runtime.job->reports_aborts)
        output_warning(runtime.job->exchange.rank, "MPI_Abort was called with code %d", errorcode);
    job_abort(runtime.job, errorcode);
}

int api_initialized(int *flag)
{
    *flag = runtime.world != RUNTIME_UNSTARTED;
    return MPI_SUCCESS;
}

int api_finalized(int *flag)
{
    *flag = runtime.world == RUNTIME_FINALIZED;
    return MPI_SUCCESS;
}

/* Libraries ask these two without knowing how the program started MPI. So before MPI_Init they
 * answer for the sessions, for which no thread is special. */
int api_query_thread(int *provided)
{
    *provided = runtime.world == RUNTIME_RUNNING ? world_model.thread_level
                : runtime.threaded               ? MPI_THREAD_MULTIPLE
                                                 : MPI_THREAD_SINGLE;
    return MPI_SUCCESS;
}

int api_is_thread_main(int *flag)
{
    *flag = runtime.world != RUNTIME_RUNNING || pthread_equal(pthread_self(), main_thread);
    return MPI_SUCCESS;
}
