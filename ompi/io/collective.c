/* A collective access goes in passes, one for each batch. In a pass the processes swap summaries,
 * all draw the same conclusion, and either shuffle the data through aggregators or move their own.
 */
#include "ompi/io/collective.h"

#include "ompi/api/api.h"
#include "ompi/core/request.h"
#include "ompi/io/shuffle.h"

#include <stdlib.h>

struct task {
    struct access access;
    struct request *request;
    struct link queued;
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
    (void)request; /* it is always too late */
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

static void task_begin(struct task *task, const struct access *access, int error)
{
    failure_note(&task->failure, error);
    task->access = *access;
    task->request->state = task;
    request_begin(task->request);
}

static struct task *task_new(const struct access *access, int error, MPI_Request *handle)
{
    struct task *task = calloc(1, sizeof *task);
    if (!task || !(task->request = request_new(&task_class, NULL))) {
        free(task);
        return NULL;
    }
    task_begin(task, access, error);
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

/* ---- The file's persistent collectives ---- */

int collective_open(struct file *file)
{
    MPI_Comm comm = comm_handle(file->comm);
    MPI_Request gather = MPI_REQUEST_NULL, vote = MPI_REQUEST_NULL;
    if (!(file->summaries = calloc((size_t)file->comm->size, sizeof *file->summaries)))
        return error_no_memory();
    int error = api_allgather_init(MPI_IN_PLACE, 0, MPI_BYTE, file->summaries,
                                   sizeof *file->summaries, MPI_BYTE, comm, MPI_INFO_NULL, &gather);
    if (!error)
        error = api_allreduce_init(MPI_IN_PLACE, &file->verdict, 1, MPI_INT64_T, MPI_MAX, comm,
                                   MPI_INFO_NULL, &vote);
    file->gather = request_of(gather);
    file->vote = request_of(vote);
    return error;
}

void collective_close(struct file *file)
{
    if (file->gather)
        request_destroy(file->gather);
    if (file->vote)
        request_destroy(file->vote);
    free(file->summaries);
}

static void go_on(struct pml_request *done)
{
    struct request *request = CONTAINER_OF(done, struct request, pml);
    request->active = false;
    request->after(request->after_argument, request_report(request, MPI_STATUS_IGNORE));
}

/* Starts one of them. Like request_detach, but the request stays. */
static void follow(struct task *task, struct request *request, void (*then)(void *, int))
{
    request->after = then;
    request->after_argument = task;
    int error = request->class->start(request);
    if (error)
        then(task, error);
    else if (!pml_when_done(runtime.engine, &request->pml, go_on))
        go_on(&request->pml);
}

/* ---- The end ---- */

static void run(struct task *task);

/* Once nothing is queued, the file may be closed at any moment. */
static void finish(struct task *task)
{
    struct file *file = task->access.file;
    pthread_mutex_lock(&file->mutex);
    list_remove(&task->queued);
    struct task *next =
        list_is_empty(&file->queue) ? NULL : CONTAINER_OF(file->queue.next, struct task, queued);
    pthread_mutex_unlock(&file->mutex);
    file->queued--;
    request_finish(task->request, task->failure.error);
    if (next)
        run(next);
}

static void after_verdict(void *argument, int lost)
{
    struct task *task = argument;
    int error =
        lost ? lost : file_judge(failure_recall(&task->failure), task->access.file->verdict);
    task->failure.error = MPI_SUCCESS;
    failure_note(&task->failure, error);
    finish(task);
}

/* This also keeps every process until the aggregators have written. */
static void seek_verdict(struct task *task)
{
    struct file *file = task->access.file;
    file->verdict = file_verdict(file, task->failure.error);
    follow(task, file->vote, after_verdict);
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

/* It does unless the batches lie apart, and are a stripe each on average. */
static bool shuffling_pays(const struct file *file)
{
    qsort(file->summaries, (size_t)file->comm->size, sizeof *file->summaries, by_offset);
    size_t reached = 0, bytes = 0, active = 0;
    for (const struct summary *each = file->summaries; each < file->summaries + file->comm->size;
         each++) {
        if (!each->bytes)
            continue;
        if (each->range.begin < reached)
            return true;
        reached = each->range.end;
        bytes += each->bytes;
        active++;
    }
    return active > 1 && bytes / active < (size_t)file->hints.striping_unit;
}

static void after_summaries(void *argument, int lost)
{
    struct task *task = argument;
    struct file *file = task->access.file;
    const bool writes = task->access.writes;
    if (lost) {
        shuffle_free(task->shuffle);
        after_verdict(task, lost);
        return;
    }
    bool failed = false, ascend = true, alike = true;
    task->has_more = false;
    for (int rank = 0; rank < file->comm->size; rank++) {
        failed |= file->summaries[rank].failed;
        ascend &= file->summaries[rank].ascends;
        alike &= file->summaries[rank].writes == writes;
        task->has_more |= file->summaries[rank].has_more;
    }
    size_t moved = 0;
    if (failed || !alike) {
        task->has_more = false;
        end_pass(task,
                 alike ? MPI_SUCCESS
                       : error_fail(MPI_ERR_NOT_SAME, "some processes read while others write"),
                 0);
    } else if (ascend && (file->hints.exchange[writes] == HINT_ENABLE || shuffling_pays(file))) {
        shuffle_start(task->shuffle, end_pass, task);
    } else {
        int error = sieve_move(file, writes, false, &task->batch, &moved);
        end_pass(task, error, moved);
    }
}

static void begin_pass(struct task *task)
{
    struct access *access = &task->access;
    struct file *file = access->file;
    struct summary *own = &file->summaries[file->comm->rank];
    task->shuffle = NULL;
    if (!task->failure.error)
        failure_note(&task->failure, access_next(access, &task->batch));
    if (!task->failure.error)
        failure_note(&task->failure,
                     shuffle_new(file, access->writes, &task->batch, &task->shuffle));
    const struct span positions = batch_positions(&task->batch);
    own->rank = file->comm->rank;
    own->writes = access->writes;
    own->failed = task->failure.error;
    own->bytes = own->failed ? 0 : span_bytes(positions);
    own->range = own->bytes ? file_view_hull(&file->view, positions) : (struct span){0};
    own->ascends = !own->bytes || file_view_ascends(&file->view, positions);
    own->has_more = positions.end < access->left.end;
    follow(task, file->gather, after_summaries);
}

static void run(struct task *task)
{
    const struct file *file = task->access.file;
    const int64_t *exchange = file->hints.exchange;
    if (file->comm->size > 1 && !file->atomic && exchange[task->access.writes] != HINT_DISABLE) {
        begin_pass(task);
        return;
    }
    if (!task->failure.error)
        failure_note(&task->failure, access_run(&task->access));
    seek_verdict(task);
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
    struct request request = {.class = &task_class};
    struct task task = {.request = &request};
    task_begin(&task, access, error);
    enqueue(&task);
    pml_wait(runtime.engine, &request.pml);
    access_end(&task.access);
    return read_result(&task, status);
}

int collective_start(struct access *access, int error, MPI_Request *request)
{
    struct task *task = task_new(access, error, request);
    /* Waiting for the other processes is then the only way to tell them. */
    if (!task)
        return collective_run(access, error ? error : error_no_memory(), MPI_STATUS_IGNORE);
    enqueue(task);
    return MPI_SUCCESS;
}
