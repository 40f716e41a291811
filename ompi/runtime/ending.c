#include "ompi/runtime/ending.h"

#include "ompi/coll/algorithms.h"
#include "ompi/comm/comm.h"
#include "ompi/core/api.h"
#include "ompi/p2p/bsend.h"
#include "ompi/request/request.h"
#include "opal/util/output.h"
#include "pml/runtime/users.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* With no placement, so that it needs no help from the launcher. */
static int any_rank(bool *flag)
{
    struct comm *comm = comm_for_ending();
    struct coll coll;
    bool own = *flag;
    coll_init(&coll, comm, coll_next_tag(comm, COLLECTIVE_BLOCKING), NULL);
    allreduce_unchecked(&coll, flag, &own, sizeof own, MPI_C_BOOL, MPI_LOR);
    return coll_end(&coll, MPI_SUCCESS);
}

static int barrier(void)
{
    return any_rank(&(bool){false});
}

int ending_vote(bool *stays)
{
    return any_rank(stays);
}

/* The leader's part: waits until every other rank has reported or is lost, and then releases them.
 */
static void lead_survivors(struct comm *comm)
{
    MPI_Request *reports = malloc((size_t)comm->size * sizeof(MPI_Request));
    int count = 0;
    for (int rank = 0; reports && rank < comm->size; rank++)
        if (rank != comm->rank)
            count += !api_irecv(NULL, 0, MPI_BYTE, rank, 0, comm_handle(comm), &reports[count]);
    api_waitall(count, reports, MPI_STATUSES_IGNORE);
    free(reports);
    for (int rank = 0; rank < comm->size; rank++)
        if (rank != comm->rank)
            api_send(NULL, 0, MPI_BYTE, rank, 1, comm_handle(comm));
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
void ending_await_survivors(void)
{
    struct comm *comm = comm_for_ending();
    MPI_Comm handle = comm_handle(comm);
    barrier(); /* for any process whose vote passed */
    for (uint32_t turn = 0;; turn++) {
        int leader = (int)reverse_bits(turn, (uint32_t)comm->size);
        if (leader >= comm->size)
            continue;
        if (leader == comm->rank) {
            lead_survivors(comm);
            return;
        }
        if (!api_send(NULL, 0, MPI_BYTE, leader, 0, handle) &&
            !api_recv(NULL, 0, MPI_BYTE, leader, 1, handle, MPI_STATUS_IGNORE))
            return;
    }
}

int ending_close(bool has_voted)
{
    pml_resolve_sends(runtime.engine);
    if (!has_voted)
        return MPI_SUCCESS;
    comm_forget_sources();
    return barrier();
}

static bool is_of_world_model(const struct pml_request *request)
{
    return request_lingers_in(request, &world_model) || bsend_lingers_in(request, &world_model);
}

int ending_stay(bool has_voted)
{
    pml_withdraw_sends(runtime.engine, is_of_world_model);
    int error = has_voted ? barrier() : MPI_SUCCESS;
    pml_withdraw_receives(runtime.engine, is_of_world_model);
    session_await_lingering(&world_model);
    bsend_leave_comm(&comm_self);
    bsend_leave_comm(&comm_world);
    return error;
}

/* ---- Ranks that still want this one ---- */

static struct pml_request watch;
static int exit_status;

static void end_job_for_caller(struct pml_request *receive)
{
    if (receive->result.cancelled)
        return;
    output_warning(runtime_own_process(),
                   "exited while rank %" PRId32 " waits to make a communicator with it; the job "
                   "ends here",
                   receive->result.source);
    fflush(stdout);
    job_abort(runtime.job, exit_status ? exit_status : MPI_ERR_OTHER);
}

static bool has_no_source(const struct pml_group *group, int32_t source, uint32_t *process)
{
    (void)group, (void)source, (void)process;
    return false;
}

/* Some member of a new group sends to each other member before it waits for anything. The receive
 * names no sources, so that watching them connects to nobody. */
void ending_watch_for_callers(int status)
{
    static const struct pml_group nobody = {.process_of = has_no_source};
    struct dt_buffer nowhere = dt_contiguous(NULL, 0);
    exit_status = status;
    pml_receive(runtime.engine, &watch, &nobody,
                comm_match_bits(&comm_world, CHANNEL_CREATION, MATCH_ANY, MATCH_ANY), &nowhere);
    if (!pml_when_done_passively(runtime.engine, &watch, end_job_for_caller))
        end_job_for_caller(&watch);
}

void ending_stop_watching(void)
{
    pml_cancel(runtime.engine, &watch);
}
