/* A collective access goes in passes, one for each batch. In a pass the processes swap summaries,
 * all draw the same conclusion, and either shuffle the data through aggregators or move their own.
 */
#include "ompi/io/collective.h"

#include "ompi/comm/raise.h"
#include "ompi/io/shuffle.h"
#include "ompi/request/request.h"

#include <stdlib.h>

struct task {
    struct access access;
    struct request *request;
    struct link queued; /* unless its runner blocks */
    struct runner runner;
    void (*after_step)(struct task *task);
    struct batch batch;
    struct shuffle *shuffle;
    bool has_more; /* in some process */
    struct failure failure;
};

/* ---- The request ---- */

static int read_result(const struct task *task, MPI_Status *status)
{
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG,
                task->failure.error ? 0 : task->access.stream.bytes, false);
    return failure_recall(&task->failure);
}

static int report(struct request *request, MPI_Status *status)
{
    const struct task *task = request->state;
    if (task->failure.error)
        error_blame_file((MPI_File)task->access.file);
    return read_result(task, status);
}

static int cancel(struct request *request)
{
    (void)request; /* an access that has started cannot be cancelled */
    return MPI_SUCCESS;
}

static int destroy(struct request *request)
{
    struct task *task = request->state;
    access_end(&task->access);
    free(task);
    return MPI_SUCCESS;
}

static const struct request_class task_class = {
    .cancel = cancel, .report = report, .destroy = destroy};

static struct task *task_new(const struct access *access, int error, MPI_Request *handle)
{
    struct task *task = calloc(1, sizeof *task);
    if (!task || !(task->request = request_new(&task_class, NULL))) {
        free(task);
        return NULL;
    }
    failure_note(&task->failure, error);
    task->access = *access;
    task->request->state = task;
    request_begin(task->request);
    *handle = request_handle(task->request);
    return task;
}

int independent_start(struct access *access, MPI_Request *request)
{
    struct task *task = task_new(access, MPI_SUCCESS, request);
    if (!task) {
        access_end(access);
        return error_no_memory();
    }
    failure_note(&task->failure, access_run(&task->access));
    request_finish(task->request, task->failure.error);
    return MPI_SUCCESS;
}

int collective_wait(MPI_Request *request, MPI_Status *status)
{
    struct request *pending = request_of(*request);
    *request = MPI_REQUEST_NULL;
    pml_wait(runtime.engine, &pending->pml);
    int error = read_result(pending->state, status);
    request_destroy(pending);
    return error;
}

/* ---- The end ---- */

static void go_on(struct pml_request *done)
{
    struct task *task = CONTAINER_OF(done, struct request, pml)->after_argument;
    task->after_step(task);
}

/* Has `then` run when a step of the file's agreement is over. */
static void follow(struct task *task, struct request *step, void (*then)(struct task *))
{
    task->after_step = then;
    if (step)
        step->after_argument = task;
    if (!step || !runner_when_done(&task->runner, &step->pml, go_on))
        then(task);
}

static void run(struct task *task);

/* Gives the task that is next in the queue. Once nothing is queued, the file may be closed at any
 * moment. */
static struct task *dequeue(struct task *task)
{
    struct file *file = task->access.file;
    pthread_mutex_lock(&file->mutex);
    list_remove(&task->queued);
    struct task *next =
        list_is_empty(&file->queue) ? NULL : CONTAINER_OF(file->queue.next, struct task, queued);
    pthread_mutex_unlock(&file->mutex);
    file->queued--;
    request_finish(task->request, task->failure.error);
    return next;
}

/* `error` replaces the task's own. After a loss, the tasks that are queued all fail here, since
 * running each from the one before would take stack for each. */
static void finish(struct task *task, int error)
{
    const struct failure *loss = &task->access.file->agreement.loss;
    task->failure.error = MPI_SUCCESS;
    failure_note(&task->failure, error);
    if (task->runner.blocks)
        return;
    while ((task = dequeue(task)) && loss->error)
        task->failure = *loss;
    if (task)
        run(task);
}

static void after_verdict(struct task *task)
{
    struct agreement *agreement = &task->access.file->agreement;
    int lost = agreement_end_step(agreement, STEP_VOTE);
    finish(task, lost ? lost : ballot_judge(&agreement->ballot, &task->failure, ""));
}

/* The vote on the outcome also holds every process until the aggregators have written. */
static void seek_verdict(struct task *task)
{
    struct file *file = task->access.file;
    struct ballot ballot = {0};
    ballot_sign(&ballot, file->comm->rank, task->failure.error, 0);
    follow(task, agreement_start_vote(&file->agreement, &ballot), after_verdict);
}

/* ---- Passes ---- */

static void begin_pass(struct task *task);

static void end_pass(void *argument, int error, size_t moved)
{
    struct task *task = argument;
    failure_note(&task->failure, error);
    if (!task->failure.error)
        failure_note(&task->failure, access_advance(&task->access, &task->batch, moved));
    shuffle_free(task->shuffle);
    if (task->has_more)
        begin_pass(task);
    else
        seek_verdict(task);
}

static int by_offset(const void *left, const void *right)
{
    const struct summary *a = left, *b = right;
    return (a->range.begin > b->range.begin) - (a->range.begin < b->range.begin);
}

/* Two-phase I/O pays unless the batches do not interleave, and average at least a stripe each. */
static bool shuffling_pays(const struct file *file)
{
    struct summary *summaries = file->agreement.summaries;
    qsort(summaries, (size_t)file->comm->size, sizeof *summaries, by_offset);
    size_t reached = 0, bytes = 0, active = 0;
    for (const struct summary *each = summaries; each < summaries + file->comm->size; each++) {
        if (!each->size)
            continue;
        if (each->range.begin < reached)
            return true;
        reached = each->range.end;
        bytes += each->size;
        active++;
    }
    return active > 1 && bytes / active < (size_t)file->hints.striping_unit;
}

static void after_summaries(struct task *task)
{
    struct file *file = task->access.file;
    const struct summary *summaries = file->agreement.summaries;
    const bool writes = task->access.writes;
    if (agreement_end_step(&file->agreement, STEP_GATHER)) {
        if (task->failure.error) /* then its summary has kept the others from shuffling */
            shuffle_free(task->shuffle);
        else
            shuffle_refuse(task->shuffle);
        finish(task, failure_recall(&file->agreement.loss));
        return;
    }
    bool failed = false, ascend = true, alike = true;
    task->has_more = false;
    for (int rank = 0; rank < file->comm->size; rank++) {
        failed |= summaries[rank].failed;
        ascend &= summaries[rank].ascends;
        alike &= summaries[rank].writes == writes;
        task->has_more |= summaries[rank].has_more;
    }
    size_t moved = 0;
    if (failed || !alike) {
        task->has_more = false;
        end_pass(task,
                 alike ? MPI_SUCCESS
                       : error_fail(MPI_ERR_NOT_SAME, "some processes read while others write"),
                 0);
    } else if (ascend && (file->hints.exchange[writes] == HINT_ENABLE || shuffling_pays(file))) {
        shuffle_start(task->shuffle, &task->runner, end_pass, task);
    } else {
        int error = sieve_move(file, writes, false, &task->batch, &moved);
        end_pass(task, error, moved);
    }
}

static void begin_pass(struct task *task)
{
    struct access *access = &task->access;
    struct file *file = access->file;
    task->shuffle = NULL;
    if (!task->failure.error)
        failure_note(&task->failure, access_next(access, &task->batch));
    if (!task->failure.error)
        failure_note(&task->failure,
                     shuffle_new(file, access->writes, &task->batch, &task->shuffle));
    const struct span positions = batch_positions(&task->batch);
    struct summary own = {.writes = access->writes,
                          .failed = task->failure.error,
                          .has_more = positions.end < access->left.end};
    own.size = own.failed ? 0 : span_bytes(positions);
    own.range = own.size ? file_view_hull(&file->view, positions) : (struct span){0};
    own.ascends = !own.size || file_view_ascends(&file->view, positions);
    follow(task, agreement_start_gather(&file->agreement, own), after_summaries);
}

static void run(struct task *task)
{
    const struct file *file = task->access.file;
    const int64_t *exchange = file->hints.exchange;
    if (file->agreement.loss.error) {
        finish(task, failure_recall(&file->agreement.loss));
    } else if (file->comm->size > 1 && !file->atomic &&
               exchange[task->access.writes] != HINT_DISABLE) {
        begin_pass(task);
    } else {
        if (!task->failure.error)
            failure_note(&task->failure, access_run(&task->access));
        seek_verdict(task);
    }
}

static void enqueue(struct task *task)
{
    struct file *file = task->access.file;
    file->queued++;
    pthread_mutex_lock(&file->mutex);
    bool first = list_is_empty(&file->queue);
    list_append(&file->queue, &task->queued);
    pthread_mutex_unlock(&file->mutex);
    if (first)
        run(task);
}

int collective_run(struct access *access, int error, MPI_Status *status)
{
    struct task task = {.access = *access, .runner.blocks = true};
    failure_note(&task.failure, error);
    file_drain(access->file);
    run(&task);
    runner_drive(&task.runner);
    access_end(&task.access);
    return read_result(&task, status);
}

int collective_start(struct access *access, int error, MPI_Request *request)
{
    struct task *task = task_new(access, error, request);
    /* Without memory for a task, the only way to tell the other processes is to take part at once.
     */
    if (!task)
        return collective_run(access, error ? error : error_no_memory(), MPI_STATUS_IGNORE);
    enqueue(task);
    return MPI_SUCCESS;
}
