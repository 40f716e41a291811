/* The component: selection, adding and deleting processes and communicators, and finalizing. */
#include "contrib/openmpi/jobs.h"
#include "contrib/openmpi/request.h"

#include "../../opal/util/output.h" /* Open MPI has an opal/util/output.h too */
#include "pml/observe/inspect.h"

#include <ompi/mca/bml/base/base.h>
#include <ompi/mca/pml/base/base.h>

enum { PRIORITY = 50 };

EXPORTED extern mca_pml_base_component_t mca_pml_tern_component;

struct adapter adapter;
static bool params_are_valid;
static struct mca_pml_comm_t *ended_groups;

int adapter_report(enum tern_status status)
{
    output_warning(OPAL_PROC_MY_NAME.vpid, "%s", status_text());
    return status == TERN_NO_MEMORY ? MPI_ERR_NO_MEM : MPI_ERR_OTHER;
}

/* ---- Processes and communicators ---- */

/* Open MPI's one-sided components use its own transports, and count on the PML to set those up.
 * Any that are left out here are set up on first use. That suits other jobs' processes: the
 * launcher may not know their addresses, if MPI_Intercomm_create joins jobs that never met. */
static int add_procs(ompi_proc_t **procs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (procs[i]->super.proc_name.jobid != OPAL_PROC_MY_NAME.jobid)
            return OMPI_SUCCESS;
    if (!count)
        return OMPI_SUCCESS;
    opal_bitmap_t reachable;
    OBJ_CONSTRUCT(&reachable, opal_bitmap_t);
    int error = mca_pml_base_pml_check_selected("tern", procs, count);
    if (!error)
        error = opal_bitmap_init(&reachable, (int)count);
    if (!error && (error = mca_bml.bml_add_procs(count, procs, &reachable)) == OMPI_ERR_UNREACH)
        error = OMPI_SUCCESS;
    OBJ_DESTRUCT(&reachable);
    return error;
}

static int del_procs(ompi_proc_t **procs, size_t count)
{
    return mca_bml.bml_del_procs(count, procs);
}

static bool process_of(const struct pml_group *sources, int32_t source, uint32_t *process)
{
    const struct mca_pml_comm_t *group = CONTAINER_OF(sources, struct mca_pml_comm_t, sources);
    if (source >= group->count)
        return false;
    *process = group->processes[source];
    return true;
}

static int add_comm(ompi_communicator_t *comm)
{
    int count = comm->c_remote_group->grp_proc_count;
    struct mca_pml_comm_t *group = malloc(sizeof *group + (size_t)count * sizeof(uint32_t));
    if (!group)
        return OMPI_ERR_OUT_OF_RESOURCE;
    *group = (struct mca_pml_comm_t){
        .sources.process_of = process_of, .context = 2 * host_context(comm), .count = count};
    int error = jobs_add_comm(comm, group);
    if (error) {
        free(group);
        return error;
    }
    /* The farewells replace Open MPI's own parting of jobs. Its MPI_Finalize waits for an answer
     * that a process with only one such communicator never gives, and its MPI_Comm_disconnect hangs
     * on an intracommunicator. Without the flag, that call is a barrier and a free. */
    comm->c_flags &= ~(uint32_t)OMPI_COMM_DYNAMIC;
    comm->c_pml_comm = group;
    return OMPI_SUCCESS;
}

/* Requests hold a reference to their communicator, so none is pending here, except in MPI_Finalize.
 * That deletes the predefined communicators first. */
static int del_comm(ompi_communicator_t *comm)
{
    struct mca_pml_comm_t *group = comm->c_pml_comm;
    comm->c_pml_comm = NULL;
    if (OMPI_COMM_IS_INTRINSIC(comm))
        adapter.ending = true;
    if (!group)
        return OMPI_SUCCESS;
    if (group->is_mixed)
        jobs_del_comm(comm, group);
    if (!adapter.engine) {
        free(group);
    } else if (adapter.ending) {
        group->next_ended = ended_groups;
        ended_groups = group;
    } else {
        pml_forget_context(adapter.engine, group->context);
        pml_forget_context(adapter.engine, group->context + 1);
        free(group);
    }
    return OMPI_SUCCESS;
}

static int enable(bool on)
{
    (void)on;
    return OMPI_SUCCESS;
}

static int dump(ompi_communicator_t *comm, int verbose)
{
    (void)comm, (void)verbose;
    return OMPI_ERR_NOT_SUPPORTED;
}

static mca_pml_base_module_t module = {
    .pml_add_procs = add_procs,
    .pml_del_procs = del_procs,
    .pml_enable = enable,
    .pml_progress = adapter_progress,
    .pml_add_comm = add_comm,
    .pml_del_comm = del_comm,
    .pml_irecv_init = adapter_irecv_init,
    .pml_irecv = adapter_irecv,
    .pml_recv = adapter_recv,
    .pml_isend_init = adapter_isend_init,
    .pml_isend = adapter_isend,
    .pml_send = adapter_send,
    .pml_iprobe = adapter_iprobe,
    .pml_probe = adapter_probe,
    .pml_start = request_start_all,
    .pml_improbe = adapter_improbe,
    .pml_mprobe = adapter_mprobe,
    .pml_imrecv = adapter_imrecv,
    .pml_mrecv = adapter_mrecv,
    .pml_dump = dump,
    .pml_max_contextid = ADAPTER_MAX_CONTEXT_ID,
    .pml_max_tag = INT_MAX,
};

/* ---- Initialising ---- */

/* Until this has passed, nothing may touch a structure of Open MPI. */
static bool host_is_right(void)
{
    char host[MPI_MAX_LIBRARY_VERSION_STRING], wanted[32];
    PMPI_Get_library_version(host, &(int){0});
    int length =
        snprintf(wanted, sizeof wanted, "Open MPI v%d.%d.", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION);
    if (strncmp(host, wanted, (size_t)length) == 0)
        return true;
    fprintf(stderr,
            "pml tern: this mca_pml_tern.so was built for %sx and cannot work in %.*s; build one "
            "with configure --with-openmpi=PREFIX\n",
            wanted, (int)strcspn(host, ","), host);
    return false;
}

static int register_params(void)
{
    if (!host_is_right())
        return OMPI_ERR_NOT_AVAILABLE;
    params_are_valid = adapter_register_params(&mca_pml_tern_component.pmlm_version);
    return OMPI_SUCCESS;
}

static bool is_internal(uint32_t context)
{
    return context % 2 || context == ADAPTER_OWN_CONTEXT;
}

static enum tern_status open_engine(bool threaded)
{
    /* Open MPI would then take every request for one of ob1's. */
    if (host_tolerates_faults())
        return status_fail(TERN_UNAVAILABLE, "pml tern does not work with --with-ft");
    enum tern_status status = adapter_open_exchange(&adapter.exchange);
    if (status != TERN_OK)
        return status;
    if (!adapter_register_module_params(&mca_pml_tern_component.pmlm_version, &adapter.exchange))
        return status_fail(TERN_BAD_VALUE, "pml tern cannot start with that value");
    status = pml_open(&adapter.exchange, threaded, &adapter.engine);
    if (status != TERN_OK)
        return status;
    pml_report_begin(adapter.engine, is_internal);
    /* Completions still reach Open MPI only from opal_progress: see pml_when_done. */
    return pml_start_background(adapter.engine);
}

/* Open MPI calls this only if the user named the component. The engine's fence comes here, before
 * Open MPI's own, which may go on in the background. */
static mca_pml_base_module_t *init(int *priority, bool progress_threads, bool multiple)
{
    /* After one fence, a launcher no longer waits for what a process has yet to publish. */
    if (!params_are_valid || mca_bml_base_init(progress_threads, multiple) ||
        mca_pml_base_pml_selected("tern"))
        return NULL;
    adapter = (struct adapter){.lock.enabled = host_is_threaded(multiple)};
    enum tern_status status = open_engine(adapter.lock.enabled);
    if (status != TERN_OK) {
        adapter_report(status);
        adapter_close_exchange(&adapter.exchange);
        return NULL;
    }
    *priority = PRIORITY;
    return &module;
}

/* ---- Finalizing ---- */

static bool process_of_job(const struct pml_group *sources, int32_t source, uint32_t *process)
{
    (void)sources;
    *process = (uint32_t)source;
    return *process < adapter.exchange.size;
}

/* A dissemination barrier through the engine, which would not make progress during the launcher's
 * fence. A failed peer only ends its round. */
static void barrier(void)
{
    static const struct pml_group job = {.process_of = process_of_job};
    const struct dt_buffer nothing = dt_contiguous(NULL, 0);
    uint64_t rank = adapter.exchange.rank, size = adapter.exchange.size;
    for (uint64_t step = 1; step < size; step *= 2) {
        struct pml_envelope mine = {ADAPTER_OWN_CONTEXT, (int32_t)rank, 0};
        struct pml_envelope theirs = {ADAPTER_OWN_CONTEXT, (int32_t)((rank + size - step) % size),
                                      0};
        struct pml_request send, receive;
        pml_receive(adapter.engine, &receive, &job, theirs, &nothing);
        pml_send(adapter.engine, &send, (uint32_t)((rank + step) % size), mine, &nothing,
                 PML_STANDARD);
        pml_wait(adapter.engine, &send);
        pml_wait(adapter.engine, &receive);
    }
}

/* After the first barrier no new receive can be posted, and after the second no peer needs this
 * process. Open MPI's own barrier can be turned off. */
static int finalize(void)
{
    if (!adapter.engine)
        return OMPI_SUCCESS;
    adapter.ending = true;
    pml_drop_taken(adapter.engine);
    pml_report_stop(adapter.engine);
    jobs_leave_all();
    barrier();
    pml_resolve_sends(adapter.engine);
    barrier();
    pml_report_end(adapter.engine);
    pml_close(adapter.engine);
    adapter.engine = NULL;
    for (struct mca_pml_comm_t *group; (group = ended_groups); free(group))
        ended_groups = group->next_ended;
    jobs_close();
    request_close();
    types_close();
    adapter_close_exchange(&adapter.exchange);
    return OMPI_SUCCESS;
}

mca_pml_base_component_t mca_pml_tern_component = {
    .pmlm_version = {HOST_PML_VERSION, .mca_component_name = "tern",
                     MCA_BASE_MAKE_VERSION(component, OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION,
                                           OMPI_RELEASE_VERSION),
                     .mca_register_component_params = register_params},
    .pmlm_init = init,
    .pmlm_finalize = finalize,
};
