#include "ompi/io/runner.h"

#include "ompi/comm/comm.h"

/* A thread in runner_help. */
struct waiter {
    const struct runner *runner;
    const struct pml_request *request;
    struct pml_request has_step; /* done once this same thread has deferred one */
};

static _Thread_local struct waiter *waiter_here;

/* The runner that this thread is starting, until it has deferred a step. */
static _Thread_local const struct runner *starting;

static void run_step(struct runner *runner)
{
    runner->step(runner->argument);
}

static void run_job(struct file_job *job)
{
    run_step(CONTAINER_OF(job, struct runner, job));
}

static void run_due(struct pml_request *due)
{
    run_step(CONTAINER_OF(due, struct runner, due));
}

void runner_init(struct runner *runner, bool calls_user, bool is_urgent)
{
    runner->has_workers = pml_works_in_background(runtime.engine);
    runner->is_urgent = is_urgent;
    runner->keeps_its_thread = runtime.threaded && (calls_user || !runner->has_workers);
    runner->job.run = run_job;
}

void runner_start(struct runner *runner, void (*step)(void *), void *argument)
{
    starting = runner;
    step(argument);
    starting = NULL;
}

bool runner_when_done(struct runner *runner, struct pml_request *request, pml_callback *callback)
{
    if (pml_is_done(request))
        return false;
    if (runner->keeps_its_thread)
        return pml_when_done_slow(runtime.engine, request, callback);
    if (!runner->blocks)
        return pml_when_done_anywhere(runtime.engine, request, callback);
    runner->pending[runner->count++] = (struct continuation){request, callback};
    return true;
}

/* For a step that no worker may run. The starting call takes the first, unless that can go on in
 * the background: it would otherwise wait for the program's next call, and the rest with it. */
static void defer_to_program(struct runner *runner, enum runner_work work)
{
    if (starting == runner && (!runner->has_workers || (work == WORK_USER && !runtime.threaded))) {
        starting = NULL;
        run_step(runner);
        return;
    }
    pml_begin(&runner->due);
    (runtime.threaded ? pml_when_done_slow : pml_when_done)(runtime.engine, &runner->due, run_due);
    pml_finish(runtime.engine, &runner->due);
}

void runner_defer(struct runner *runner, enum runner_work work, void (*step)(void *),
                  void *argument)
{
    runner->step = step;
    runner->argument = argument;
    if (runner->blocks)
        return;
    if (work & WORK_USER || !runner->has_workers)
        defer_to_program(runner, work);
    else if (waiter_here && waiter_here->runner == runner)
        pml_finish(runtime.engine, &waiter_here->has_step);
    else
        file_job_submit(&runner->job, runner->is_urgent);
}

static bool either_is_done(const void *argument)
{
    const struct runner *runner = argument;
    return pml_is_done(runner->pending[0].request) || pml_is_done(runner->pending[1].request);
}

void runner_drive(struct runner *runner)
{
    while (runner->step || runner->count) {
        void (*step)(void *) = runner->step;
        if (step) {
            runner->step = NULL;
            step(runner->argument);
            continue;
        }
        if (runner->count == 1)
            pml_wait(runtime.engine, runner->pending[0].request);
        else
            pml_wait_until(runtime.engine, either_is_done, runner);
        const size_t index = pml_is_done(runner->pending[0].request) ? 0 : 1;
        const struct continuation next = runner->pending[index];
        runner->pending[index] = runner->pending[--runner->count];
        next.callback(next.request);
    }
}

static bool has_news(const void *argument)
{
    const struct waiter *waiter = argument;
    return pml_is_done(waiter->request) || pml_is_done(&waiter->has_step);
}

/* The steps run here, not in the callbacks that defer them, where this thread may be polling for
 * others. */
void runner_help(struct runner *runner, struct pml_request *request)
{
    struct waiter waiter = {.runner = runner, .request = request}, *outer = waiter_here;
    waiter_here = &waiter;
    pml_begin(&waiter.has_step);
    while (!pml_is_done(request)) {
        if (pml_is_done(&waiter.has_step) || file_job_claim(&runner->job)) {
            pml_begin(&waiter.has_step);
            run_step(runner);
        } else {
            pml_wait_until(runtime.engine, has_news, &waiter);
        }
    }
    waiter_here = outer;
}
