#include "ompi/osc/flush.h"

#include "bml/memory.h"
#include "ompi/osc/rdma.h"
#include "ompi/osc/wait.h"

#include <stdlib.h>

static bool transfers_have_ended(const struct osc_wait *wait)
{
    return osc_transfers_have_ended(wait->target->channel, wait->goal);
}

static bool is_acknowledged(const struct osc_wait *wait)
{
    const struct osc_channel *channel = wait->target->channel;
    return channel->acknowledged >= wait->goal || channel->has_failed;
}

static const char COMPLETION[] = "the completion of operations on";
static const struct osc_condition transfers_end = {transfers_have_ended, OSC_AWAITS_ENGINE,
                                                   COMPLETION};
static const struct osc_condition acknowledgement = {is_acknowledged, OSC_AWAITS_ENGINE,
                                                     COMPLETION};

static void ask_up_to(const struct osc_target *target, uint64_t number)
{
    if (target->channel->acknowledged < number && !target->channel->has_failed)
        osc_ask_for_ack(target->channel);
}

/* A transfer that fails becomes a request, so the transfers come first. */
static void await_transfers(struct osc_target *target)
{
    if (!target->channel->transfer_count)
        return;
    ask_up_to(target, target->last_item);
    osc_wait(&transfers_end, target, target->channel->last_transfer);
}

static void await_ack(struct osc_target *target, uint64_t number)
{
    ask_up_to(target, number);
    osc_wait(&acknowledgement, target, number);
}

void osc_drain_channel(struct osc_target *target)
{
    await_transfers(target);
    await_ack(target, target->channel->issued);
}

/* A batch has copies of its data. Only fetches and streams still use the program's buffers. */
static bool needs_ack(const struct osc_channel *channel, enum osc_completion completion)
{
    if (completion == OSC_IN_ORDER)
        return channel->late_reads > 0;
    bool has_only_batch = channel->item_count == (channel->open != NULL);
    return completion == OSC_REMOTELY || channel->fetch_count || !has_only_batch;
}

int osc_flush(struct osc_target *target, enum osc_completion completion)
{
    if (list_is_empty(&target->in_unflushed))
        return MPI_SUCCESS;
    const struct osc_channel *channel = target->channel;
    await_transfers(target);
    if (!needs_ack(channel, completion)) {
        if (completion == OSC_LOCALLY && !channel->transfer_count)
            list_leave(&target->in_borrowing);
        return MPI_SUCCESS;
    }
    uint64_t goal = target->last_item;
    await_ack(target, goal);
    /* Another thread may have started more meanwhile. */
    if ((target->last_item == goal || channel->has_failed) && !channel->transfer_count) {
        list_leave(&target->in_unflushed);
        list_leave(&target->in_borrowing);
    }
    return channel->acknowledged >= goal ? MPI_SUCCESS : osc_report_loss(target->process);
}

/* Counts the targets that a flush has to look at. It stores them, or without room asks each. */
static size_t list_targets(struct osc_window *window, enum osc_completion completion,
                           struct osc_target **targets)
{
    struct link *list = completion == OSC_LOCALLY ? &window->borrowing : &window->unflushed;
    size_t offset = completion == OSC_LOCALLY ? offsetof(struct osc_target, in_borrowing)
                                              : offsetof(struct osc_target, in_unflushed);
    size_t count = 0;
    for (struct link *link = list->next; link != list; link = link->next, count++) {
        struct osc_target *target = (struct osc_target *)((char *)link - offset);
        if (targets)
            targets[count] = target;
        else if (needs_ack(target->channel, completion))
            ask_up_to(target, target->last_item);
    }
    return count;
}

/* All targets are asked before any is waited for. They are copied, as other threads change the list
 * during a wait. */
int osc_flush_all(struct osc_window *window, enum osc_completion completion)
{
    enum { FEW = 64 };
    struct osc_target *few[FEW], **targets = few;
    size_t count = list_targets(window, completion, NULL);
    if (count > FEW &&
        !(targets = bml_allocate(&osc.engine->bml, count * sizeof(struct osc_target *))))
        return error_no_memory();
    count = list_targets(window, completion, targets);
    const struct osc_target *lost = NULL;
    for (size_t i = 0; i < count; i++)
        if (osc_flush(targets[i], completion))
            lost = targets[i];
    if (targets != few)
        free((void *)targets);
    return lost ? osc_report_loss(lost->process) : MPI_SUCCESS;
}
