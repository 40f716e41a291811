#include "ompi/io/runner.h"

#include "ompi/comm/comm.h"

bool runner_when_done(struct runner *runner, struct pml_request *request, pml_callback *callback)
{
    if (pml_is_done(request))
        return false;
    if (!runner->blocks)
        return pml_when_done_slow(runtime.engine, request, callback);
    runner->pending[runner->count++] = (struct continuation){request, callback};
    return true;
}

static bool either_is_done(const void *argument)
{
    const struct runner *runner = argument;
    return pml_is_done(runner->pending[0].request) || pml_is_done(runner->pending[1].request);
}

void runner_drive(struct runner *runner)
{
    while (runner->count) {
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
