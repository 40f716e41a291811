#include "ompi/coll/schedule.h"
#include "ompi/coll/post.h"
#include "ompi/core/info.h"
#include "ompi/core/status.h"
#include "ompi/request/request.h"
#include "opal/sys/fpu.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct kept_type {
    struct kept_type *next;
    struct type *type;
};

/* At most one callback is arranged at a time, so one thread at a time plays a schedule. */
struct schedule {
    struct request *request; /* null for a branch */
    struct kept_type *types;
    struct step *steps;
    size_t length, capacity;
    size_t next, end;   /* the step to play, and the one after the last */
    bool is_midway;     /* that step has begun, and waits */
    size_t finished;    /* how many of the pending transfers have been checked */
    size_t slow_end;    /* the steps from here on call no function of the user's */
    uint64_t fpu_modes; /* of the thread that started it */
    char error_text[STATUS_TEXT_MAX];
    struct step first_steps[12];
    struct coll coll;
};

struct branch {
    struct schedule schedule;
    struct transfer finished; /* done once its steps are */
    bool is_running;
    struct spares spares;
};

static struct branch *branch_of(struct schedule *schedule)
{
    return CONTAINER_OF(schedule, struct branch, schedule);
}

static void init(struct schedule *schedule, struct request *request, struct comm *comm, int tag)
{
    schedule->request = request;
    schedule->types = NULL;
    schedule->steps = schedule->first_steps;
    schedule->length = schedule->slow_end = 0;
    schedule->capacity = LENGTH_OF(schedule->first_steps);
    coll_init(&schedule->coll, comm, tag, schedule);
}

/* ---- Recording ---- */

static bool reserve_steps(struct schedule *schedule, size_t capacity)
{
    if (capacity <= schedule->capacity)
        return true;
    struct step *more = coll_scratch(&schedule->coll, capacity * sizeof *more);
    if (!more)
        return false;
    schedule->steps = memcpy(more, schedule->steps, schedule->length * sizeof *more);
    schedule->capacity = capacity;
    return true;
}

/* Once it has started, an operation has to take all its steps. So the room for a continuation's is
 * taken beforehand, while the call can still be refused. */
static size_t most_continuation_steps(const struct comm *comm)
{
    enum { FIXED_STEPS = 48, STEPS_PER_ROUND = 10 };
    unsigned size = (unsigned)comm->size;
    return FIXED_STEPS + STEPS_PER_ROUND * (CHAR_BIT * sizeof size - (size_t)__builtin_clz(size));
}

void schedule_record(struct schedule *schedule, const struct step *step)
{
    if (schedule->length == schedule->capacity &&
        (schedule->coll.error || !reserve_steps(schedule, 4 * schedule->length)))
        return;
    if (step->kind == STEP_THEN &&
        !reserve_steps(schedule, most_continuation_steps(schedule->request->comm)))
        return;
    schedule->steps[schedule->length++] = *step;
    if (step->kind == STEP_COMBINE && step->combine.bytes && !schedule->coll.reducer.kernel)
        schedule->slow_end = schedule->length;
}

void schedule_keep(struct schedule *schedule, struct type *type)
{
    if (schedule->types && schedule->types->type == type)
        return;
    struct kept_type *kept = coll_scratch(&schedule->coll, sizeof *kept);
    if (!kept)
        return;
    type_retain(type);
    *kept = (struct kept_type){schedule->types, type};
    schedule->types = kept;
}

/* ---- Playing ---- */

static void play(struct schedule *schedule);

static void play_from(struct schedule *schedule, size_t begin, size_t end)
{
    schedule->next = begin;
    schedule->end = end;
    schedule->finished = 0;
    schedule->is_midway = false;
    schedule->fpu_modes = fpu_modes();
    schedule->error_text[0] = '\0';
    play(schedule);
}

/* A reduction gives the same bits whichever thread does it. */
static void resume(struct pml_request *request)
{
    struct schedule *schedule = CONTAINER_OF(request, struct transfer, request)->schedule;
    uint64_t own = fpu_modes();
    bool differs = own != schedule->fpu_modes;
    if (UNLIKELY(differs))
        fpu_set_modes(schedule->fpu_modes);
    play(schedule);
    if (UNLIKELY(differs))
        fpu_set_modes(own);
}

/* An error's message is thread-local, so it is saved before another thread can take over. */
static void save_error(struct schedule *schedule)
{
    if (UNLIKELY(schedule->coll.error) && !schedule->error_text[0])
        (void)snprintf(schedule->error_text, sizeof schedule->error_text, "%s", status_text());
}

/* False when a callback has been arranged: the schedule may then be another thread's already. */
static bool await(struct schedule *schedule, struct transfer *transfer)
{
    struct pml_request *request = &transfer->request;
    transfer->schedule = schedule;
    return pml_is_done(request) || !(schedule->next < schedule->slow_end
                                         ? pml_when_done_slow(runtime.engine, request, resume)
                                         : pml_when_done_anywhere(runtime.engine, request, resume));
}

static bool finish_transfers(struct schedule *schedule)
{
    struct coll *coll = &schedule->coll;
    /* A slow callback may have to wait for the program, but the other transfers need not. */
    bool is_slow = schedule->next < schedule->slow_end;
    for (size_t i = 1; is_slow && schedule->finished == 0 && i < coll->pending; i++)
        pml_leave(runtime.engine, &coll->transfers[i].request);
    for (; schedule->finished < coll->pending; schedule->finished++) {
        struct transfer *transfer = &coll->transfers[schedule->finished];
        if (!await(schedule, transfer))
            return false;
        coll_check(coll, transfer);
        save_error(schedule);
    }
    schedule->finished = coll->pending = 0;
    return true;
}

/* The steps that have been played are not needed again, so the new ones take their place. */
static void record_continuation(struct schedule *schedule, struct step step)
{
    schedule->next = schedule->length = schedule->slow_end = 0;
    schedule->coll.recording = schedule;
    step.then.function(&schedule->coll, step.then.argument);
    schedule->coll.recording = NULL;
    schedule->end = schedule->length;
    save_error(schedule);
}

static bool play_post(struct schedule *schedule, const struct post_step *step)
{
    do
        if (!finish_transfers(schedule))
            return false;
    while (!post_try(&schedule->coll, step));
    return true;
}

static bool play_read(struct schedule *schedule, const struct read_step *step)
{
    if (!schedule->is_midway)
        read_begin(&schedule->coll, step);
    schedule->is_midway = true;
    if (!await(schedule, &schedule->coll.reading.transfer))
        return false;
    schedule->is_midway = false;
    read_end(&schedule->coll, step);
    save_error(schedule);
    return true;
}

/* A branch passes on a failure that its operation has met, and the other way round. */
static void start_branch(struct coll *coll, size_t begin, size_t end)
{
    struct coll *forked = &coll->branch->coll;
    forked->error = coll->error;
    forked->origin = coll->origin;
    forked->state = coll->state;
    branch_of(coll->branch)->is_running = true;
    pml_begin(&branch_of(coll->branch)->finished.request);
    play_from(coll->branch, begin, end);
}

static void end_branch(struct coll *coll)
{
    const struct schedule *branch = coll->branch;
    branch_of(coll->branch)->is_running = false;
    if (branch->coll.error && !coll->error) {
        coll_fail(coll, error_fail(branch->coll.error, "%s", branch->error_text));
        coll->origin = branch->coll.origin;
    }
}

static void play(struct schedule *schedule)
{
    struct coll *coll = &schedule->coll;
    while (schedule->next < schedule->end) {
        const struct step *step = &schedule->steps[schedule->next];
        switch (step->kind) {
        case STEP_SEND:
            coll->comm = step->message.comm;
            coll_start_send(coll, step->message.peer, step->message.data, step->message.mode);
            break;
        case STEP_RECEIVE:
            coll->comm = step->message.comm;
            coll_start_receive(coll, step->message.peer, step->message.data);
            break;
        case STEP_WAIT:
            if (!finish_transfers(schedule))
                return;
            break;
        case STEP_COPY:
            coll_copy(coll, step->copy.to, step->copy.from);
            save_error(schedule);
            break;
        case STEP_COMBINE:
            coll_combine(coll, step->combine.out, step->combine.left, step->combine.right,
                         step->combine.bytes);
            break;
        case STEP_DELIVER:
            coll_deliver(coll, step->delivery);
            break;
        case STEP_COMPARE:
            coll_compare(coll, step->digests);
            save_error(schedule);
            break;
        case STEP_THEN:
            record_continuation(schedule, *step);
            continue;
        case STEP_CALL:
            if (!coll->error)
                step->call.function(step->call.argument);
            break;
        case STEP_POST:
            if (!play_post(schedule, &step->post))
                return;
            break;
        case STEP_READ:
            if (!play_read(schedule, &step->read))
                return;
            break;
        case STEP_FORK:
            start_branch(coll, step->fork.begin, step->fork.end);
            break;
        case STEP_JOIN:
            if (!await(schedule, &branch_of(coll->branch)->finished))
                return;
            end_branch(coll);
            save_error(schedule);
            break;
        }
        schedule->next++;
    }
    if (schedule->request)
        request_finish(schedule->request, coll->error);
    else
        pml_finish(runtime.engine, &branch_of(schedule)->finished.request);
}

/* ---- Branches ---- */

/* False without memory, which is no failure of the operation. */
static bool make_branch(struct coll *coll)
{
    struct branch *branch = scratch_take(&coll->scratch, sizeof *branch);
    if (!branch)
        return false;
    init(&branch->schedule, NULL, coll->comm, coll->tag);
    spares_init(&branch->spares);
    branch->is_running = false;
    branch->schedule.coll.spares = &branch->spares;
    branch->schedule.coll.is_users = coll->is_users;
    branch->schedule.coll.reducer = coll->reducer;
    coll->branch = &branch->schedule;
    return true;
}

/* A blocking call plays each fork's steps as soon as it has them, and then needs them no more. */
static bool record_branch(struct coll *coll, coll_continuation *function, void *argument,
                          size_t *begin)
{
    if (!coll->branch && !make_branch(coll))
        return false;
    struct schedule *branch = coll->branch;
    if (!coll->recording)
        branch->length = 0;
    *begin = branch->length;
    coll_reset(&branch->coll);
    branch->coll.recording = branch;
    function(&branch->coll, argument);
    branch->coll.recording = NULL;
    return !branch->coll.error;
}

void coll_fork(struct coll *coll, coll_continuation *function, void *argument)
{
    size_t begin;
    bool is_recorded = !coll->error && record_branch(coll, function, argument, &begin);
    if (is_recorded && coll->recording)
        schedule_record(coll->recording,
                        &(struct step){STEP_FORK, .fork = {begin, coll->branch->length}});
    else if (is_recorded)
        start_branch(coll, begin, coll->branch->length);
    else if (coll->recording)
        coll_lack_memory(coll, sizeof(struct branch));
    else
        function(coll, argument);
}

void coll_join(struct coll *coll)
{
    if (coll->recording) {
        schedule_record(coll->recording, &(struct step){.kind = STEP_JOIN});
    } else if (coll->branch && branch_of(coll->branch)->is_running) {
        pml_wait(runtime.engine, &branch_of(coll->branch)->finished.request);
        end_branch(coll);
    }
}

void schedule_release_branch(struct schedule *branch)
{
    scratch_end(&branch->coll.scratch);
}

/* ---- The request ---- */

static int start(struct request *request)
{
    struct schedule *schedule = request->state;
    coll_reset(&schedule->coll);
    schedule->coll.runs++;
    request_begin(request);
    play_from(schedule, 0, schedule->length);
    return MPI_SUCCESS;
}

static int report(struct request *request, MPI_Status *status)
{
    const struct schedule *schedule = request->state;
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, false);
    return request->error ? error_fail(request->error, "%s", schedule->error_text) : MPI_SUCCESS;
}

static int destroy(struct request *request)
{
    struct schedule *schedule = request->state;
    if (!schedule)
        return MPI_SUCCESS;
    for (struct kept_type *kept = schedule->types; kept; kept = kept->next)
        type_release(kept->type);
    coll_release(&schedule->coll);
    free(schedule);
    return MPI_SUCCESS;
}

static const struct request_class nonblocking = {
    .report = report, .destroy = destroy, .may_drop = true};
static const struct request_class persistent = {
    .start = start, .report = report, .destroy = destroy};

static int begin(struct coll **coll, MPI_Comm handle, enum collective_form form, MPI_Info info,
                 bool is_users)
{
    struct comm *comm;
    int error = comm_of(handle, &comm);
    if (error)
        return error;
    int tag = coll_next_tag(comm, form);
    if ((error = info_check(info)))
        return error;
    struct request *request =
        request_new(form == COLLECTIVE_PERSISTENT ? &persistent : &nonblocking, comm);
    if (!request)
        return MPI_ERR_NO_MEM;
    struct schedule *schedule = request->state = malloc(sizeof *schedule);
    if (!schedule) {
        request_destroy(request);
        return error_no_memory();
    }
    init(schedule, request, comm, tag);
    *coll = &schedule->coll;
    if (is_users && (error = coll_locate(*coll, form)))
        request_destroy(request);
    return error;
}

int schedule_begin(struct coll **coll, MPI_Comm comm)
{
    return begin(coll, comm, COLLECTIVE_NONBLOCKING, MPI_INFO_NULL, true);
}

int schedule_begin_own(struct coll **coll, MPI_Comm comm)
{
    return begin(coll, comm, COLLECTIVE_NONBLOCKING, MPI_INFO_NULL, false);
}

int schedule_begin_persistent(struct coll **coll, MPI_Comm comm, MPI_Info info)
{
    return begin(coll, comm, COLLECTIVE_PERSISTENT, info, true);
}

int schedule_end(struct coll *coll, int error, MPI_Request *handle)
{
    struct request *request = coll->recording->request;
    error = error ? error : coll->error;
    if (error || (error = argument_check_pointer("request", handle))) {
        request_destroy(request);
        return error;
    }
    coll->recording = NULL;
    *handle = request_handle(request);
    return request->class == &persistent ? MPI_SUCCESS : start(request);
}
