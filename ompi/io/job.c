#include "ompi/io/job.h"

#include "ompi/core/state.h"
#include "pml/pml.h"

#include <pthread.h>

/* The task of a worker that runs jobs until none is left. It spares each job the start of a task,
 * which interrupts the program's thread. */
struct job_loop {
    struct bml_task task;
    bool is_offloaded;
};

static struct {
    pthread_mutex_t mutex; /* guards the rest, and each job's link and `is_queued` */
    struct link queue;
    size_t length;
    struct job_loop loops[4];
    size_t starting; /* loops that are offloaded, and have yet to take a job */
    bool is_reminder_due;
    struct pml_request reminder; /* its callback hands the jobs over */
} jobs = {PTHREAD_MUTEX_INITIALIZER, .queue = {&jobs.queue, &jobs.queue}};

/* Whether this thread will look for another job once it has ended this one. */
static _Thread_local bool runs_jobs;

static void unqueue(struct file_job *job)
{
    list_remove(&job->link);
    job->is_queued = false;
    jobs.length--;
}

/* Starts and ends with the mutex. */
static void run_all(void)
{
    const bool is_nested = runs_jobs;
    runs_jobs = true;
    while (jobs.length) {
        struct file_job *job = CONTAINER_OF(jobs.queue.next, struct file_job, link);
        unqueue(job);
        pthread_mutex_unlock(&jobs.mutex);
        job->run(job);
        pthread_mutex_lock(&jobs.mutex);
    }
    runs_jobs = is_nested;
}

static void run_loop(struct bml_task *task)
{
    pthread_mutex_lock(&jobs.mutex);
    jobs.starting--;
    run_all();
    CONTAINER_OF(task, struct job_loop, task)->is_offloaded = false;
    pthread_mutex_unlock(&jobs.mutex);
}

/* Under the mutex. Finds a worker for each job, so that a slow file holds up no other. False if the
 * engine has none. */
static bool offload(void)
{
    for (size_t i = 0; i < LENGTH_OF(jobs.loops) && jobs.starting < jobs.length; i++) {
        struct job_loop *loop = &jobs.loops[i];
        if (loop->is_offloaded)
            continue;
        loop->task.run = run_loop;
        if (!pml_offload(runtime.engine, &loop->task))
            return false;
        loop->is_offloaded = true;
        jobs.starting++;
    }
    return true;
}

static void hand_over(struct pml_request *reminder)
{
    (void)reminder;
    pthread_mutex_lock(&jobs.mutex);
    jobs.is_reminder_due = false;
    if (!offload())
        run_all();
    pthread_mutex_unlock(&jobs.mutex);
}

void file_job_submit(struct file_job *job, bool is_urgent)
{
    pthread_mutex_lock(&jobs.mutex);
    list_append(&jobs.queue, &job->link);
    job->is_queued = true;
    jobs.length++;
    const bool has_worker =
        (runs_jobs && jobs.length == 1) || ((is_urgent || runs_jobs) && offload());
    const bool reminds = !has_worker && !jobs.is_reminder_due;
    jobs.is_reminder_due |= reminds;
    pthread_mutex_unlock(&jobs.mutex);
    if (!reminds)
        return;
    pml_begin(&jobs.reminder);
    pml_when_done_anywhere(runtime.engine, &jobs.reminder, hand_over);
    pml_finish(runtime.engine, &jobs.reminder);
}

bool file_job_claim(struct file_job *job)
{
    pthread_mutex_lock(&jobs.mutex);
    const bool was_queued = job->is_queued;
    if (was_queued)
        unqueue(job);
    pthread_mutex_unlock(&jobs.mutex);
    return was_queued;
}
