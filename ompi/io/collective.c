/* A collective access goes in passes, one for each batch. In a pass the processes swap summaries,
 * all draw the same conclusion, and either shuffle the data through aggregators or move their own.
 */
#include "ompi/io/collective.h"

#include "ompi/io/shuffle.h"
#include "ompi/request/request.h"

#include <stdlib.h>

struct collective {
    struct task task;
    struct link queued; /* unless its runner blocks */
    bool is_ordered;
    MPI_Offset etypes_before; /* if so, those of the lower ranks */
    struct pml_request fence; /* done once it may follow the earlier independent accesses */
    struct shuffle *shuffle;
    bool has_more; /* in some process */
};

static struct collective *collective_of(struct task *task)
{
    return CONTAINER_OF(task, struct collective, task);
}

static void go_on(struct pml_request *done)
{
    struct task *task = CONTAINER_OF(done, struct request, pml)->after_argument;
    task->then(task);
}

/* Has `then` run when a step of the file's agreement is over. */
static void follow(struct task *task, struct request *step, task_step *then)
{
    task->then = then;
    if (step)
        step->after_argument = task;
    if (!step || !runner_when_done(&task->runner, &step->pml, go_on))
        then(task);
}

/* ---- The end ---- */

static void run(struct task *task);

/* Gives the task that is next in the queue. Once nothing is queued, the file may be closed at any
 * moment. */
static struct task *dequeue(struct task *task)
{
    struct file *file = task->access.file;
    task_end(task);
    if (task->entry.request)
        queue_remove(&file->independent, &task->entry);
    pthread_mutex_lock(&file->mutex);
    list_remove(&collective_of(task)->queued);
    struct task *next = list_is_empty(&file->queue)
                            ? NULL
                            : &CONTAINER_OF(file->queue.next, struct collective, queued)->task;
    pthread_mutex_unlock(&file->mutex);
    file->queued_ordered -= collective_of(task)->is_ordered;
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

static void after_pass(struct task *task)
{
    if (collective_of(task)->has_more)
        begin_pass(task);
    else
        seek_verdict(task);
}

static void end_pass(struct task *task)
{
    shuffle_free(collective_of(task)->shuffle);
    task_settle_batch(task, after_pass);
}

static void after_shuffle(void *argument, int error, size_t moved)
{
    struct task *task = argument;
    failure_note(&task->failure, error);
    task->moved = moved;
    end_pass(task);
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
    struct collective *collective = collective_of(task);
    struct file *file = task->access.file;
    const struct summary *summaries = file->agreement.summaries;
    const bool writes = task->access.writes;
    if (agreement_end_step(&file->agreement, STEP_GATHER)) {
        if (task->failure.error) /* then its summary has kept the others from shuffling */
            shuffle_free(collective->shuffle);
        else
            shuffle_refuse(collective->shuffle);
        finish(task, failure_recall(&file->agreement.loss));
        return;
    }
    bool failed = false, ascend = true, alike = true;
    collective->has_more = false;
    for (int rank = 0; rank < file->comm->size; rank++) {
        failed |= summaries[rank].failed;
        ascend &= summaries[rank].ascends;
        alike &= summaries[rank].writes == writes;
        collective->has_more |= summaries[rank].has_more;
    }
    if (!alike)
        failure_note(&task->failure,
                     error_fail(MPI_ERR_NOT_SAME, "some processes read while others write"));
    if (failed || !alike) {
        collective->has_more = false;
        end_pass(task);
    } else if (ascend && (file->hints.exchange[writes] == HINT_ENABLE || shuffling_pays(file))) {
        shuffle_start(collective->shuffle, &task->runner, after_shuffle, task);
    } else {
        task_move_batch(task, end_pass);
    }
}

static void swap_summaries(struct task *task)
{
    struct access *access = &task->access;
    struct file *file = access->file;
    struct shuffle **shuffle = &collective_of(task)->shuffle;
    *shuffle = NULL;
    if (!task->failure.error)
        failure_note(&task->failure, shuffle_new(file, access->writes, &task->batch, shuffle));
    const struct span positions = batch_positions(&task->batch);
    struct summary own = {.writes = access->writes,
                          .failed = task->failure.error,
                          .has_more = positions.end < access->left.end};
    own.size = own.failed ? 0 : span_bytes(positions);
    own.range = own.size ? file_view_hull(&file->view, positions) : (struct span){0};
    own.ascends = !own.size || file_view_ascends(&file->view, positions);
    follow(task, agreement_start_gather(&file->agreement, own), after_summaries);
}

static void begin_pass(struct task *task)
{
    task_prepare_batch(task, swap_summaries);
}

static void move(struct task *task)
{
    const struct file *file = task->access.file;
    if (file->comm->size > 1 && !file->atomic &&
        file->hints.exchange[task->access.writes] != HINT_DISABLE)
        begin_pass(task);
    else
        task_move_alone(task, seek_verdict);
}

/* ---- The place of an ordered access ---- */

/* True if the step has failed, and the task with it. */
static bool ends_by_loss(struct task *task, enum step step)
{
    int lost = agreement_end_step(&task->access.file->agreement, step);
    if (lost)
        finish(task, lost);
    return lost;
}

static void after_origin(struct task *task)
{
    if (ends_by_loss(task, STEP_VOTE))
        return;
    MPI_Offset offset = task->access.file->agreement.ballot.offset;
    if (__builtin_add_overflow(offset, collective_of(task)->etypes_before, &offset))
        offset = -1;
    if (!task->failure.error)
        failure_note(&task->failure, access_place(&task->access, offset));
    move(task);
}

/* Rank 0 moves the pointer for all. It learns the sum only when all have come, and so have finished
 * with the pointer. */
static void after_counts(struct task *task)
{
    struct file *file = task->access.file;
    if (ends_by_loss(task, STEP_GATHER))
        return;
    MPI_Offset total = 0;
    bool overflows = false;
    for (int rank = 0; rank < file->comm->size; rank++) {
        if (rank == file->comm->rank)
            collective_of(task)->etypes_before = total;
        overflows |= __builtin_add_overflow(total, file->agreement.summaries[rank].size, &total);
    }
    struct ballot ballot = {0};
    if (overflows)
        failure_note(&task->failure,
                     error_fail(MPI_ERR_COUNT, "the sum of the processes' counts overflows"));
    else if (file->comm->rank == 0)
        ballot.offset = pointer_add(&file->shared, total);
    follow(task, agreement_start_vote(&file->agreement, &ballot), after_origin);
}

/* ---- The start ---- */

static void after_fence(struct pml_request *fence)
{
    struct collective *collective = CONTAINER_OF(fence, struct collective, fence);
    struct task *task = &collective->task;
    const struct summary own = {.size = (size_t)access_etypes(&task->access)};
    if (collective->is_ordered)
        follow(task, agreement_start_gather(&task->access.file->agreement, own), after_counts);
    else
        move(task);
}

static void run(struct task *task)
{
    const struct failure *loss = &task->access.file->agreement.loss;
    struct pml_request *fence = &collective_of(task)->fence;
    if (loss->error)
        finish(task, failure_recall(loss));
    else if (!task->entry.request || !runner_when_done(&task->runner, fence, after_fence))
        after_fence(fence);
}

static struct span positions_of(const struct collective *collective)
{
    return collective->is_ordered ? ALL_POSITIONS : access_positions(&collective->task.access);
}

static void enqueue(void *argument)
{
    struct collective *collective = argument;
    struct task *task = &collective->task;
    struct file *file = task->access.file;
    task->entry = (struct queue_entry){positions_of(collective), task->access.writes,
                                       .request = &collective->fence};
    if (!queue_add_fence(&file->independent, &task->entry))
        task->entry.request = NULL;
    file->queued++;
    file->queued_ordered += collective->is_ordered;
    pthread_mutex_lock(&file->mutex);
    bool first = list_is_empty(&file->queue);
    list_append(&file->queue, &collective->queued);
    pthread_mutex_unlock(&file->mutex);
    if (first)
        run(task);
}

int collective_run(struct access *access, bool is_ordered, int error, MPI_Status *status)
{
    struct collective collective = {.task = {.access = *access, .runner.blocks = true},
                                    .is_ordered = is_ordered};
    struct task *task = &collective.task;
    failure_note(&task->failure, error);
    file_drain_collectives(access->file);
    queue_await(&access->file->independent, positions_of(&collective), access->writes);
    run(task);
    runner_drive(&task->runner);
    access_end(&task->access);
    return task_result(task, status);
}

int collective_start(struct access *access, bool is_ordered, int error, MPI_Request *request)
{
    struct task *task = task_new(sizeof(struct collective), access, error, request);
    /* Without memory for a task, the only way to tell the other processes is to take part at once.
     */
    if (!task)
        return collective_run(access, is_ordered, error ? error : error_no_memory(),
                              MPI_STATUS_IGNORE);
    collective_of(task)->is_ordered = is_ordered;
    runner_start(&task->runner, enqueue, collective_of(task));
    return MPI_SUCCESS;
}
