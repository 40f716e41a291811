#include "contrib/openmpi/jobs.h"

#include "contrib/openmpi/meeting.h"

#include <pthread.h>

struct other_job {
    struct link in_all;
    opal_jobid_t id;
    uint32_t first;       /* the index of its rank 0 */
    size_t holders;       /* one for each of its ranks in each communicator */
    size_t farewells;     /* sends and receives that are pending */
    struct link partners; /* those that are still owed a farewell */
    bool is_paired;       /* the meeting that is being entered has given it partners */
};

struct partner {
    struct link in_job;
    struct other_job *job;
    uint32_t rank;
    struct pml_group as_source;
    struct pml_request send, receive;
    int pending;
};

/* Taken after the engine's lock, so nothing calls the engine under it. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct link jobs = {&jobs, &jobs}, intercomms = {&intercomms, &intercomms};

/* ---- The table, under the mutex ---- */

static struct other_job *find(opal_jobid_t id)
{
    LIST_EACH (struct other_job, job, &jobs, in_all)
        if (job->id == id)
            return job;
    return NULL;
}

/* The engine may then give its indices to another job. */
static void forget_if_unused(struct other_job *job)
{
    if (job->holders || job->farewells)
        return;
    list_remove(&job->in_all);
    free(job);
}

/* Moves its partners to `due`, for say_farewells. */
static void take_partners(struct other_job *job, struct link *due)
{
    LIST_EACH (struct partner, partner, &job->partners, in_job)
        job->farewells += 2;
    list_move_all(due, &job->partners);
}

static void release(struct other_job *job, struct link *due)
{
    if (--job->holders)
        return;
    take_partners(job, due);
    forget_if_unused(job);
}

/* ---- What the engine asks ---- */

static bool is_in_use(uint32_t first, uint32_t count)
{
    bool found = false;
    pthread_mutex_lock(&mutex);
    LIST_EACH (struct other_job, job, &jobs, in_all)
        found |= job->first - first < count;
    pthread_mutex_unlock(&mutex);
    return found;
}

static bool process_of_partner(const struct pml_group *sources, int32_t source, uint32_t *process)
{
    const struct partner *partner = CONTAINER_OF(sources, struct partner, as_source);
    *process = partner->job->first + partner->rank;
    return (uint32_t)source == partner->rank;
}

static bool farewells_are_over(const void *unused)
{
    (void)unused;
    bool are_over = true;
    pthread_mutex_lock(&mutex);
    LIST_EACH (struct other_job, job, &jobs, in_all)
        are_over &= !job->farewells;
    pthread_mutex_unlock(&mutex);
    return are_over;
}

/* ---- Farewells. One that fails has lost its partner, which ends it just as well ---- */

static void end_half(struct partner *partner)
{
    pthread_mutex_lock(&mutex);
    struct other_job *job = partner->job;
    if (--partner->pending == 0)
        free(partner);
    job->farewells--;
    forget_if_unused(job);
    pthread_mutex_unlock(&mutex);
    pml_wake_waiters(adapter.engine);
}

static void on_sent(struct pml_request *send)
{
    end_half(CONTAINER_OF(send, struct partner, send));
}

static void on_received(struct pml_request *receive)
{
    end_half(CONTAINER_OF(receive, struct partner, receive));
}

/* The tag is never the barrier's 0, nor MATCH_ANY: no job has that id. */
static struct pml_envelope farewell_from(opal_jobid_t job, uint32_t rank)
{
    return (struct pml_envelope){ADAPTER_OWN_CONTEXT, (int32_t)rank, (int32_t)job};
}

static void say_farewells(struct link *due)
{
    const struct dt_buffer nothing = dt_contiguous(NULL, 0);
    LIST_EACH (struct partner, partner, due, in_job) {
        const struct other_job *job = partner->job;
        pml_receive(adapter.engine, &partner->receive, &partner->as_source,
                    farewell_from(job->id, partner->rank), &nothing);
        pml_send(adapter.engine, &partner->send, job->first + partner->rank,
                 farewell_from(OPAL_PROC_MY_NAME.jobid, adapter.exchange.rank), &nothing,
                 PML_STANDARD);
        if (!pml_when_done_anywhere(adapter.engine, &partner->send, on_sent))
            end_half(partner);
        if (!pml_when_done(adapter.engine, &partner->receive, on_received))
            end_half(partner); // NOLINT(clang-analyzer-unix.Malloc): only the second half frees it
    }
}

/* ---- Meetings ---- */

static bool is_foreign(opal_process_name_t name)
{
    return name.jobid != OPAL_PROC_MY_NAME.jobid;
}

static bool has_foreign(ompi_group_t *group)
{
    for (int rank = 0; rank < group->grp_proc_count; rank++)
        if (is_foreign(ompi_group_get_proc_name(group, rank)))
            return true;
    return false;
}

/* How many of the group's first `ranks` are of the job. */
static int count_of_job(ompi_group_t *group, int ranks, opal_jobid_t id)
{
    int count = 0;
    for (int rank = 0; rank < ranks; rank++)
        count += ompi_group_get_proc_name(group, rank).jobid == id;
    return count;
}

/* The ranks that this job has in the near group, and those that the other has in the far one, are
 * paired in turn until each has a partner. The other end comes to the same pairs. */
static bool add_partners(struct other_job *job, const ompi_communicator_t *comm)
{
    ompi_group_t *near = comm->c_local_group, *far = comm->c_remote_group;
    int own = count_of_job(near, comm->c_my_rank, OPAL_PROC_MY_NAME.jobid);
    int near_count = count_of_job(near, near->grp_proc_count, OPAL_PROC_MY_NAME.jobid);
    int far_count = count_of_job(far, far->grp_proc_count, job->id);
    int fewer = near_count < far_count ? near_count : far_count;
    for (int rank = 0, other = 0; fewer && rank < far->grp_proc_count; rank++) {
        opal_process_name_t name = ompi_group_get_proc_name(far, rank);
        if (name.jobid != job->id || other++ % fewer != own % fewer)
            continue;
        struct partner *partner = malloc(sizeof *partner);
        if (!partner)
            return false;
        *partner = (struct partner){.job = job,
                                    .rank = name.vpid,
                                    .as_source.process_of = process_of_partner,
                                    .pending = 2};
        list_append(&job->partners, &partner->in_job);
    }
    return true;
}

static struct other_job *find_or_add(opal_process_name_t name, uint32_t process)
{
    struct other_job *job = find(name.jobid);
    if (!job && (job = malloc(sizeof *job))) {
        *job = (struct other_job){.id = name.jobid, .first = process - name.vpid};
        list_init(&job->partners);
        list_append(&jobs, &job->in_all);
    }
    return job;
}

/* Holds the job of one rank of the remote group. After a meeting, `met` has that group's processes.
 * The new partners then replace a job's old ones, which would otherwise pile up. */
static enum tern_status hold(const ompi_communicator_t *comm, int rank, const uint32_t *met,
                             uint32_t *process, struct link *due)
{
    opal_process_name_t name = ompi_group_get_proc_name(comm->c_remote_group, rank);
    *process = name.vpid;
    if (!is_foreign(name))
        return TERN_OK;
    struct other_job *job = met ? find_or_add(name, met[rank]) : find(name.jobid);
    if (!job)
        return met ? status_fail(TERN_NO_MEMORY, "out of memory")
                   : status_fail(TERN_UNREACHABLE, "a communicator has a process of a job that "
                                                   "this one is not connected to");
    *process += job->first;
    if (met && *process != met[rank])
        return status_fail(TERN_FAILED, "Open MPI has given two jobs the same id, %u", job->id);
    job->holders++;
    if (!met || job->is_paired)
        return TERN_OK;
    job->is_paired = true;
    take_partners(job, due);
    if (add_partners(job, comm))
        return TERN_OK;
    release(job, due);
    return status_fail(TERN_NO_MEMORY, "out of memory");
}

static void release_ranks(const ompi_communicator_t *comm, int ranks, struct link *due)
{
    for (int rank = 0; rank < ranks; rank++) {
        opal_process_name_t name = ompi_group_get_proc_name(comm->c_remote_group, rank);
        if (is_foreign(name))
            release(find(name.jobid), due);
    }
}

static enum tern_status hold_all(const ompi_communicator_t *comm, struct mca_pml_comm_t *group,
                                 const uint32_t *met)
{
    struct link due = {&due, &due};
    enum tern_status status = TERN_OK;
    int held = 0;
    pthread_mutex_lock(&mutex);
    LIST_EACH (struct other_job, job, &jobs, in_all)
        job->is_paired = false;
    while (held < group->count &&
           (status = hold(comm, held, met, &group->processes[held], &due)) == TERN_OK)
        held++;
    if (status != TERN_OK)
        release_ranks(comm, held, &due);
    else if (OMPI_COMM_IS_INTER(comm))
        list_append(&intercomms, &group->in_intercomms);
    pthread_mutex_unlock(&mutex);
    say_farewells(&due);
    return status;
}

/* A duplicate shares its parent's group objects, and every other constructor makes a new remote
 * group. So all members get the same answer. */
static bool is_duplicate(const ompi_communicator_t *comm)
{
    bool found = false;
    pthread_mutex_lock(&mutex);
    LIST_EACH (struct mca_pml_comm_t, group, &intercomms, in_intercomms)
        found |= group->remote_group == comm->c_remote_group;
    pthread_mutex_unlock(&mutex);
    return found;
}

static int report(enum tern_status status)
{
    return status == TERN_OK ? OMPI_SUCCESS : adapter_report(status);
}

/* Only a new intercommunicator can have pairs that never met. A duplicate must not wait, because
 * MPI_Comm_idup adds it from within opal_progress. */
int jobs_add_comm(ompi_communicator_t *comm, struct mca_pml_comm_t *group)
{
    group->remote_group = comm->c_remote_group;
    group->is_mixed =
        group->count && (has_foreign(comm->c_remote_group) ||
                         (OMPI_COMM_IS_INTER(comm) && has_foreign(comm->c_local_group)));
    if (!group->is_mixed || OMPI_COMM_IS_INTRA(comm) || is_duplicate(comm))
        return report(hold_all(comm, group, NULL));
    struct meeting meeting = {.engine.is_in_use = is_in_use, .comm = comm};
    enum tern_status status = meeting_hold(&meeting);
    if (status == TERN_OK)
        status = hold_all(comm, group, meeting.engine.processes);
    int error = report(status); /* ending the meeting may set another message */
    pml_end_meeting(adapter.engine, &meeting.engine);
    return error;
}

/* MPI_Finalize may leave receives posted that name the processes, so it releases nothing. */
void jobs_del_comm(ompi_communicator_t *comm, struct mca_pml_comm_t *group)
{
    struct link due = {&due, &due};
    pthread_mutex_lock(&mutex);
    if (OMPI_COMM_IS_INTER(comm))
        list_remove(&group->in_intercomms);
    if (!adapter.ending)
        release_ranks(comm, group->count, &due);
    pthread_mutex_unlock(&mutex);
    say_farewells(&due);
}

/* ---- The end ---- */

void jobs_leave_all(void)
{
    struct link due = {&due, &due};
    pthread_mutex_lock(&mutex);
    adapter.has_left_jobs = !list_is_empty(&jobs);
    LIST_EACH (struct other_job, job, &jobs, in_all)
        take_partners(job, &due);
    pthread_mutex_unlock(&mutex);
    say_farewells(&due);
    if (adapter.has_left_jobs)
        pml_wait_until(adapter.engine, farewells_are_over, NULL);
}

void jobs_close(void)
{
    LIST_EACH (struct other_job, job, &jobs, in_all)
        free(job);
    list_init(&jobs);
}
