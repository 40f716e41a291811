#include "ompi/osc/wait.h"

#include "bml/failure.h"
#include "bml/process.h"
#include "ompi/core/name.h"

#include <stdio.h>

void osc_wait(const struct osc_condition *condition, struct osc_target *target, uint64_t goal)
{
    struct osc_wait wait;
    wait.condition = condition;
    wait.target = target;
    wait.goal = goal;
    if (condition->holds(&wait))
        return;
    pml_begin(&wait.request);
    list_append(&osc.waits, &wait.link);
    osc_become_busy();
    pml_unlock(osc.engine);
    pml_wait(osc.engine, &wait.request);
    pml_lock(osc.engine);
}

bool osc_end_waits(void)
{
    bool has_ended = false;
    LIST_EACH (struct osc_wait, wait, &osc.waits, link)
        if (wait->condition->holds(wait)) {
            list_remove(&wait->link);
            pml_complete(osc.engine, &wait->request);
            has_ended = true;
        }
    return has_ended;
}

/* ---- Reports ---- */

/* A process is never the holder of a lock that it waits for. */
static bool knows_holder(const struct osc_wait *wait)
{
    return osc_awaits_mapped_lock(wait) &&
           wait->target->control->last_holder != wait->target->window->comm->rank;
}

static int awaited_rank(const struct osc_wait *wait)
{
    return knows_holder(wait) ? wait->target->control->last_holder : osc_rank_of(wait->target);
}

static void describe(const void *identity, char *text, size_t room)
{
    const struct osc_wait *wait = CONTAINER_OF(identity, struct osc_wait, request);
    char name[MPI_MAX_OBJECT_NAME], holder[48] = "";
    name_get(name, wait->target->window->comm->name);
    if (knows_holder(wait))
        snprintf(holder, sizeof holder, ", which rank %d took last", awaited_rank(wait));
    snprintf(text, room, "%s rank %d%s, on %s", wait->condition->text, osc_rank_of(wait->target),
             holder, name);
}

static bool is_stuck_here(const struct osc_wait *wait)
{
    const struct osc_target *target = wait->target;
    if (wait->condition->holds(wait) || wait->condition->awaited == OSC_AWAITS_ENGINE)
        return false;
    return wait->condition->awaited == OSC_AWAITS_HOLDER
               ? !target->window->spans_hosts
               : bml_is_local(&osc.engine->bml, target->process);
}

bool osc_each_wait(hangs_visitor *visit, void *argument)
{
    LIST_EACH (struct osc_wait, wait, &osc.waits, link) {
        struct hangs_operation operation = {
            .kind = HANGS_OWNERS,
            .identity = &wait->request,
            .process = comm_process(wait->target->window->comm, awaited_rank(wait)),
            .is_stuck_here = is_stuck_here(wait),
            .describe = describe};
        if (!visit(&operation, argument))
            return false;
    }
    return true;
}

/* ---- Liveness ---- */

void osc_watch(uint32_t process)
{
    if (!bml_is_self(&osc.engine->bml, process))
        bml_watch(bml_connect(&osc.engine->bml, process));
}

int osc_poll_for(struct osc_window *window, int rank)
{
    int error = MPI_SUCCESS;
    if (rank != MPI_PROC_NULL && rank != window->comm->rank) {
        uint32_t process = comm_process(window->comm, rank);
        pml_lock(osc.engine);
        osc.polled_process = process;
        if (osc_is_lost(process))
            error = osc_report_loss(process);
        pml_unlock(osc.engine);
    }
    if (!error)
        pml_poll(osc.engine);
    /* A rank that spins on its own part may have the processor that its writer needs. Then every
     * call polls and yields. */
    if (rank == window->comm->rank && backoff_is_crowded(&osc.engine->bml.waiters.backoff))
        atomic_store_explicit(&window->quiet_calls, OSC_CALLS_PER_POLL - 1, memory_order_relaxed);
    return error;
}
