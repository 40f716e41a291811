#include "ompi/coll/schedule.h"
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
    struct request *request;
    struct kept_type *types;
    struct step *steps;
    size_t length, capacity;
    size_t next;        /* the step to play */
    size_t finished;    /* how many of the pending transfers have been checked */
    size_t slow_end;    /* the steps from here on call no function of the user's */
    uint64_t fpu_modes; /* of the thread that started it */
    char error_text[STATUS_TEXT_MAX];
    struct step first_steps[16];
    struct coll coll;
};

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
static bool finish_transfers(struct schedule *schedule)
{
    struct coll *coll = &schedule->coll;
    /* A slow callback may have to wait for the program, but the other transfers need not. */
    bool is_slow = schedule->next < schedule->slow_end;
    for (size_t i = 1; is_slow && schedule->finished == 0 && i < coll->pending; i++)
        pml_leave(runtime.engine, &coll->transfers[i].request);
    for (; schedule->finished < coll->pending; schedule->finished++) {
        struct transfer *transfer = &coll->transfers[schedule->finished];
        transfer->schedule = schedule;
        if (!pml_is_done(&transfer->request) &&
            (is_slow ? pml_when_done_slow(runtime.engine, &transfer->request, resume)
                     : pml_when_done_anywhere(runtime.engine, &transfer->request, resume)))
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
    save_error(schedule);
}

static void play(struct schedule *schedule)
{
    struct coll *coll = &schedule->coll;
    while (schedule->next < schedule->length) {
        const struct step *step = &schedule->steps[schedule->next];
        switch (step->kind) {
        case STEP_SEND:
            coll->comm = step->message.comm;
            coll_send_as(coll, step->message.peer, step->message.data, step->message.mode);
            break;
        case STEP_RECEIVE:
            coll->comm = step->message.comm;
            coll_receive(coll, step->message.peer, step->message.data);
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
        }
        schedule->next++;
    }
    request_finish(schedule->request, coll->error);
}

/* ---- The request ---- */

static int start(struct request *request)
{
    struct schedule *schedule = request->state;
    schedule->next = schedule->finished = 0;
    schedule->fpu_modes = fpu_modes();
    coll_reset(&schedule->coll);
    schedule->error_text[0] = '\0';
    request_begin(request);
    play(schedule);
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

static const struct request_class nonblocking = {.report = report, .destroy = destroy};
static const struct request_class persistent = {
    .start = start, .report = report, .destroy = destroy};

static int begin(struct coll **coll, MPI_Comm handle, enum collective_form form, MPI_Info info)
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
    schedule->request = request;
    schedule->types = NULL;
    schedule->steps = schedule->first_steps;
    schedule->length = schedule->slow_end = 0;
    schedule->capacity = LENGTH_OF(schedule->first_steps);
    *coll = &schedule->coll;
    coll_init(*coll, comm, tag, schedule);
    return MPI_SUCCESS;
}

int schedule_begin(struct coll **coll, MPI_Comm comm)
{
    return begin(coll, comm, COLLECTIVE_NONBLOCKING, MPI_INFO_NULL);
}

int schedule_begin_persistent(struct coll **coll, MPI_Comm comm, MPI_Info info)
{
    return begin(coll, comm, COLLECTIVE_PERSISTENT, info);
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
