#include "ompi/io/task.h"

#include "ompi/comm/raise.h"
#include "ompi/request/request.h"
#include "opal/util/output.h"

#include <stdlib.h>
#include <sys/resource.h>

/* Waking a worker costs about a tenth of the time that the page cache takes for this much. */
enum { URGENT_BYTES = 256 << 10 };

static const struct datarep *datarep_of(const struct task *task)
{
    return task->access.file->view.datarep;
}

/* ---- Errors whose requests were freed ---- */

/* One for all files, since a request may outlive its file. */
static pthread_mutex_t unreported_mutex = PTHREAD_MUTEX_INITIALIZER;

#define FREED_AND_FAILED "a file access whose request was freed failed: %s"

static void warn_of(const struct failure *failure)
{
    if (failure->error)
        output_warning(runtime.job->exchange.rank, FREED_AND_FAILED, failure->text);
}

static void unlist(struct task *task)
{
    if (task->is_listed)
        list_remove(&task->listed);
    task->is_listed = false;
}

/* Under the mutex. The later of a task's end and MPI_Request_free passes its error to the file. */
static void pass_on_if_freed(struct task *task)
{
    if (!task->is_listed || !task->is_freed || task->is_reported)
        return;
    struct failure *first = &task->access.file->unreported.first;
    if (!first->error)
        *first = task->failure;
    task->is_reported = true;
}

void task_end(struct task *task)
{
    if (!task->failure.error)
        return;
    struct unreported *unreported = &task->access.file->unreported;
    pthread_mutex_lock(&unreported_mutex);
    if ((task->is_listed = !unreported->is_closed))
        list_append(&unreported->tasks, &task->listed);
    pass_on_if_freed(task);
    pthread_mutex_unlock(&unreported_mutex);
}

int task_take_unreported(struct file *file)
{
    struct failure *first = &file->unreported.first;
    pthread_mutex_lock(&unreported_mutex);
    int error =
        first->error ? error_fail(first->error, FREED_AND_FAILED, first->text) : MPI_SUCCESS;
    first->error = MPI_SUCCESS;
    pthread_mutex_unlock(&unreported_mutex);
    return error;
}

void task_close_unreported(struct file *file)
{
    struct unreported *unreported = &file->unreported;
    pthread_mutex_lock(&unreported_mutex);
    LIST_EACH (struct task, task, &unreported->tasks, listed)
        unlist(task);
    if (!unreported->is_closed)
        warn_of(&unreported->first);
    unreported->is_closed = true;
    pthread_mutex_unlock(&unreported_mutex);
}

/* ---- The request ---- */

int task_result(struct task *task, MPI_Status *status)
{
    task->is_reported = true;
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG,
                task->failure.error ? 0 : task->access.stream.bytes, false);
    return failure_recall(&task->failure);
}

static int report(struct request *request, MPI_Status *status)
{
    struct task *task = request->state;
    if (task->failure.error)
        error_blame_file((MPI_File)task->access.file);
    return task_result(task, status);
}

static int cancel(struct request *request)
{
    (void)request; /* an access that has started cannot be cancelled */
    return MPI_SUCCESS;
}

static int abandon(struct request *request)
{
    struct task *task = request->state;
    pthread_mutex_lock(&unreported_mutex);
    task->is_freed = true;
    pass_on_if_freed(task);
    pthread_mutex_unlock(&unreported_mutex);
    request_detach(request, NULL, NULL);
    return MPI_SUCCESS;
}

static int destroy(struct request *request)
{
    struct task *task = request->state;
    if (task->failure.error) {
        pthread_mutex_lock(&unreported_mutex);
        unlist(task);
        pthread_mutex_unlock(&unreported_mutex);
    }
    if (!task->is_reported)
        warn_of(&task->failure);
    access_end(&task->access);
    free(task);
    return MPI_SUCCESS;
}

/* A write past this limit raises SIGXFSZ, which ends the program unless the thread is a worker. */
static bool file_size_is_limited(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

static void await(struct request *request)
{
    struct task *task = request->state;
    if (task->entry.begin)
        queue_promote(&task->access.file->independent, &task->entry);
    if (task->access.writes && file_size_is_limited())
        pml_wait(runtime.engine, &request->pml);
    else
        runner_help(&task->runner, &request->pml);
}

static const struct request_class task_class = {
    .cancel = cancel, .report = report, .destroy = destroy, .abandon = abandon, .wait = await};

struct task *task_new(size_t bytes, const struct access *access, int error, MPI_Request *request)
{
    struct task *task = calloc(1, bytes);
    if (!task || !(task->request = request_new(&task_class, NULL))) {
        free(task);
        return NULL;
    }
    failure_note(&task->failure, error);
    task->is_reported = error; /* by the call that starts it */
    task->access = *access;
    runner_init(&task->runner, datarep_of(task)->kind == DATAREP_USER,
                access->bytes >= URGENT_BYTES || access->file->storage.kind != STORAGE_LOCAL);
    task->request->state = task;
    request_begin(task->request);
    *request = request_handle(task->request);
    return task;
}

int task_wait(MPI_Request *request, MPI_Status *status)
{
    struct request *pending = request_of(*request);
    *request = MPI_REQUEST_NULL;
    request_wait(pending);
    int error = task_result(pending->state, status);
    request_destroy(pending);
    return error;
}

/* ---- Batches ---- */

static void convert_by(struct task *task, void (*step)(void *), bool has_bytes)
{
    const enum datarep_kind kind = datarep_of(task)->kind;
    if (kind == DATAREP_NATIVE)
        step(task);
    else
        runner_defer(&task->runner, kind == DATAREP_USER && has_bytes ? WORK_USER : WORK_FILE, step,
                     task);
}

static void prepare(void *argument)
{
    struct task *task = argument;
    if (!task->failure.error)
        failure_note(&task->failure, access_next(&task->access, &task->batch));
    task->then(task);
}

void task_prepare_batch(struct task *task, task_step *then)
{
    task->then = then;
    task->moved = 0;
    convert_by(task, prepare, !task->failure.error && span_bytes(task->access.left));
}

static void move(void *argument)
{
    struct task *task = argument;
    if (!task->failure.error)
        failure_note(&task->failure, access_move(&task->access, &task->batch, &task->moved));
    task->then(task);
}

void task_move_batch(struct task *task, task_step *then)
{
    task->then = then;
    runner_defer(&task->runner, WORK_FILE, move, task);
}

static void settle(void *argument)
{
    struct task *task = argument;
    if (!task->failure.error)
        failure_note(&task->failure, access_advance(&task->access, &task->batch, task->moved));
    task->then(task);
}

void task_settle_batch(struct task *task, task_step *then)
{
    task->then = then;
    if (task->access.writes || task->failure.error || !task->moved)
        settle(task);
    else
        convert_by(task, settle, true);
}

/* ---- Moving alone ---- */

static void move_at_once(void *argument)
{
    struct task *task = argument;
    if (!task->failure.error)
        failure_note(&task->failure, access_run(&task->access));
    task->after_moving_alone(task);
}

static void begin_batch(struct task *task);

static void after_moving(struct task *task)
{
    task_settle_batch(task, begin_batch);
}

static void after_preparing(struct task *task)
{
    task_move_batch(task, after_moving);
}

static void begin_batch(struct task *task)
{
    if (!task->failure.error && span_bytes(task->access.left))
        task_prepare_batch(task, after_preparing);
    else
        task->after_moving_alone(task);
}

/* Only the user's functions need a thread other than the one that uses the file. But atomic mode's
 * lock covers all the batches, and must not be held while a step waits for the program. */
void task_move_alone(struct task *task, task_step *then)
{
    const struct access *access = &task->access;
    task->after_moving_alone = then;
    if (datarep_of(task)->kind != DATAREP_USER || task->failure.error || !span_bytes(access->left))
        runner_defer(&task->runner, WORK_FILE, move_at_once, task);
    else if (access->file->atomic && !access_is_one_batch(access))
        runner_defer(&task->runner, WORK_BOTH, move_at_once, task);
    else
        begin_batch(task);
}

/* ---- Independent accesses ---- */

static void leave_queue(struct task *task)
{
    task_end(task);
    queue_remove(&task->access.file->independent, &task->entry);
}

static void begin_queued(struct queue_entry *entry)
{
    task_move_alone(CONTAINER_OF(entry, struct task, entry), leave_queue);
}

static void join_queue(void *argument)
{
    struct task *task = argument;
    task->entry = (struct queue_entry){access_positions(&task->access), task->access.writes,
                                       &task->request->pml, .begin = begin_queued};
    queue_add(&task->access.file->independent, &task->entry);
}

int independent_start(struct access *access, MPI_Request *request)
{
    struct task *task = task_new(sizeof *task, access, MPI_SUCCESS, request);
    if (!task) {
        access_end(access);
        return error_no_memory();
    }
    if (task->runner.has_workers && span_bytes(access->left)) {
        runner_start(&task->runner, join_queue, task);
    } else {
        failure_note(&task->failure, access_run(&task->access));
        task_end(task);
        request_finish(task->request, task->failure.error);
    }
    return MPI_SUCCESS;
}
