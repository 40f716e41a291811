/* Starting and ending MPI: opens every other part of ompi/ in order, and closes them again. */
#include "ompi/coll/algorithms.h"
#include "ompi/coll/rules.h"
#include "ompi/coll/scratch.h"
#include "ompi/coll/tag.h"
#include "ompi/comm/comm.h"
#include "ompi/comm/raise.h"
#include "ompi/construct/mailbox.h"
#include "ompi/core/api.h"
#include "ompi/core/info.h"
#include "ompi/core/memory.h"
#include "ompi/core/params.h"
#include "ompi/diagnosis/diagnosis.h"
#include "ompi/io/io.h"
#include "ompi/mpit/attach.h"
#include "ompi/osc/osc.h"
#include "ompi/p2p/bsend.h"
#include "ompi/p2p/pairing.h"
#include "ompi/request/request.h"
#include "ompi/type/type.h"
#include "opal/accelerator/accelerator.h"
#include "opal/param/names.h"
#include "opal/util/output.h"

#include <pthread.h>
#include <stdlib.h>

static int thread_level;
static pthread_t main_thread;
static bool finalizing;

static void warn_once_for_the_job(const char *line)
{
    output_warning(0, "%s", line);
}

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

    diagnosis_begin_init();
    bool is_prepared = pml_prepare_environment() == TERN_OK;
    accelerator_open();
    enum tern_status status = job_join(&runtime.job);
    /* Hydra ends the job for a rank's failure only once that rank has joined. */
    if (status == TERN_OK && !is_prepared)
        status = pml_prepare_environment();
    if (status == TERN_OK && runtime.job->exchange.rank == 0)
        param_report_unknown(library_param_table, pml_module_param_table, warn_once_for_the_job);
    if (status == TERN_OK)
        status = param_check(library_param_table);
    if (status == TERN_OK)
        status = param_read(library_param_table(0), &runtime.settings);
    if (status == TERN_OK)
        status = rules_publish();
    if (status == TERN_OK)
        status = pml_open_with_client(&runtime.job->exchange, runtime.threaded, &osc_client,
                                      &runtime.engine);
    if (status != TERN_OK)
        return error_class_of(status);
    int error = rules_open();
    if (error)
        return error;
    accelerator_ignore_own_libraries();
    pml_set_sequence(runtime.engine, &coll_sequence);
    osc_show_operations();
    alloc_mem_open();
    request_open();
    bsend_open();
    error = type_open();
    if (!error)
        error = comm_open();
    if (!error)
        error = info_open(comm_world.size);
    if (!error)
        error = diagnosis_open();
    if (!error)
        error = mpit_attach();
    if (!error && (status = pml_start_background(runtime.engine)) != TERN_OK)
        error = error_class_of(status);
    if (!error)
        runtime.phase = RUNTIME_RUNNING;
    return error;
}

int api_init(int *argc, char ***argv)
{
    int provided;
    return api_init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

/* The leader's part: waits until every other rank has reported or is lost, and then releases them.
 */
static void lead_survivors(void)
{
    MPI_Request *reports = malloc((size_t)comm_world.size * sizeof(MPI_Request));
    int count = 0;
    for (int rank = 0; reports && rank < comm_world.size; rank++)
        if (rank != comm_world.rank)
            count += !api_irecv(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD, &reports[count]);
    api_waitall(count, reports, MPI_STATUSES_IGNORE);
    free(reports);
    for (int rank = 0; rank < comm_world.size; rank++)
        if (rank != comm_world.rank)
            api_send(NULL, 0, MPI_BYTE, rank, 1, MPI_COMM_WORLD);
}

static uint32_t reverse_bits(uint32_t number, uint32_t limit)
{
    uint32_t reversed = 0;
    for (uint32_t bit = 1; bit < limit; bit *= 2)
        reversed = 2 * reversed + !!(number & bit);
    return reversed;
}

/* A barrier that failed has not waited for the ranks whose arrival the lost process was to forward.
 * So all report to a leader, the first rank that is still there. Each that is lost may cost a
 * timeout, so the ranks are tried in bit-reversed order, which soon leaves a host that has failed.
 */
static void await_survivors(void)
{
    for (uint32_t turn = 0;; turn++) {
        int leader = (int)reverse_bits(turn, (uint32_t)comm_world.size);
        if (leader == comm_world.rank) {
            lead_survivors();
            return;
        }
        if (leader < comm_world.size && !api_send(NULL, 0, MPI_BYTE, leader, 0, MPI_COMM_WORLD) &&
            !api_recv(NULL, 0, MPI_BYTE, leader, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE))
            return;
    }
}

/* After the first barrier no new receive can appear, so the outstanding sends can all be
 * delivered or withdrawn. After the second, nobody needs this process. A lost peer is an error,
 * but no reason to stop half way. */
static int quiesce(void)
{
    comm_isolate_world();
    pml_begin_ending(runtime.engine);
    int error = barrier_by_messages(MPI_COMM_WORLD);
    if (error) {
        error_raise_early("MPI_Finalize", error);
        barrier_by_messages(MPI_COMM_WORLD); /* for any process whose first one passed */
        await_survivors();
    }
    pml_resolve_sends(runtime.engine);
    if (!error && (error = barrier_by_messages(comm_last())))
        error_raise_early("MPI_Finalize", error);
    return error;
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

    io_begin_close();
    osc_begin_close();
    pml_drop_taken(runtime.engine);
    diagnosis_begin_finalize();
    mpit_begin_finalize();
    error = quiesce();
    io_close();
    pairing_leave_comm(NULL);
    diagnosis_close();
    mpit_detach();
    pml_close(runtime.engine);
    request_drop_detached();
    accelerator_close();
    runtime.engine = NULL;
    runtime.phase = RUNTIME_FINALIZED;
    bsend_close();
    mailbox_close();
    comm_close();
    scratch_close();
    rules_close();
    type_close();
    attribute_close();
    info_close();
    request_close();
    job_leave(runtime.job);
    runtime.job = NULL;
    return error;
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
