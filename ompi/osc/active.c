/* Synchronisation in which the target takes part: fences, and post-start-complete-wait. */
#include "ompi/core/api.h"
#include "ompi/osc/channel.h"
#include "ompi/osc/epoch.h"
#include "ompi/osc/flush.h"
#include "ompi/osc/wait.h"

/* ---- Fences ---- */

/* The barrier is needed whatever the assertions: it also keeps the next epoch's operations from a
 * rank that has yet to get here. */
static int fence(struct osc_window *window, int assertions)
{
    struct failure failure;
    failure.error = MPI_SUCCESS;
    pml_lock(osc.engine);
    int error = osc_check_only_fence(window);
    if (!error) {
        failure_note(&failure, osc_flush_all(window, OSC_REMOTELY));
        failure_note(&failure, osc_take_fault(window));
        osc_change_epoch(window, OSC_NO_EPOCH);
        window->is_fenced = !(assertions & MPI_MODE_NOSUCCEED);
    }
    pml_unlock(osc.engine);
    if (error)
        return error;
    failure_note(&failure, api_barrier(comm_handle(window->comm)));
    return failure_recall(&failure);
}

int api_win_fence(int assert, MPI_Win win)
{
    enum {
        ALLOWED = MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED |
                  MPI_MODE_NOCHECK
    };
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    if (error || (error = osc_check_assertions(assert, ALLOWED)))
        return error;
    struct pml_call_start start = osc_call_begins(window);
    error = fence(window, assert);
    osc_call_ends(window, start, PML_CALL_FENCE, MPI_PROC_NULL, 0);
    return error;
}

/* ---- Notices between the ranks of an epoch ---- */

/* Each member of a checked group has a target. */
static struct osc_target *member_of(const struct osc_window *window, const struct group *group,
                                    int index)
{
    return osc_find_target(window, group_rank(window->comm->peers, group_process(group, index)));
}

static int check_group(struct osc_window *window, const struct group *group)
{
    int error = MPI_SUCCESS;
    for (int i = 0; !error && i < group->size; i++) {
        int rank = group_rank(window->comm->peers, group_process(group, i));
        error = rank == MPI_UNDEFINED
                    ? error_fail(MPI_ERR_GROUP, "rank %d of the group is not in the window", i)
                    : osc_target_of(window, rank, &(struct osc_target *){0});
    }
    return error;
}

/* Within a host, a notice goes as a reply, which needs no acknowledgement and so summons nobody.
 * Between hosts it follows the epoch's operations, and need not wait for them. */
static int notify(struct osc_target *target, enum osc_record_kind kind)
{
    if (target->control == target->window->control) {
        ++*(kind == OSC_POST ? &target->posts : &target->completions);
        return MPI_SUCCESS;
    }
    int error = osc_connect(target);
    if (!error && kind == OSC_COMPLETE)
        error = osc_flush(target, target->channel->is_local ? OSC_REMOTELY : OSC_IN_ORDER);
    if (error || (error = osc_connect(target)))
        return error;
    struct osc_record record = {kind, .context = target->context};
    if (!target->channel->is_local)
        return osc_send_request(target, record, NULL);
    if (!osc_add_reply(target->channel, &record))
        return osc_report_loss(target->process);
    osc_push(target->channel);
    return MPI_SUCCESS;
}

static int notify_all(struct osc_window *window, const struct group *group,
                      enum osc_record_kind kind)
{
    struct failure failure;
    failure.error = MPI_SUCCESS;
    for (int i = 0; i < group->size; i++)
        failure_note(&failure, notify(member_of(window, group, i), kind));
    return failure_recall(&failure);
}

static bool has_posted(const struct osc_wait *wait)
{
    return wait->target->posts || osc_is_lost(wait->target->process);
}

static bool has_completed(const struct osc_wait *wait)
{
    return wait->target->completions || osc_is_lost(wait->target->process);
}

/* ---- Access epochs ---- */

static int start(struct osc_window *window, struct group *group, int assertions)
{
    static const struct osc_condition post = {has_posted, OSC_AWAITS_PROGRAM, "MPI_Win_post by"};
    int error = osc_check_no_access(window);
    if (error || (error = check_group(window, group)))
        return error;
    bool awaits_posts = !(assertions & MPI_MODE_NOCHECK);
    for (int i = 0; awaits_posts && i < group->size; i++) {
        struct osc_target *target = member_of(window, group, i);
        osc_wait(&post, target, 0);
        if (!target->posts)
            return osc_report_loss(target->process);
    }
    for (int i = 0; awaits_posts && i < group->size; i++)
        member_of(window, group, i)->posts--;
    window->access_group = group_retain(group);
    osc_change_epoch(window, OSC_STARTED);
    return MPI_SUCCESS;
}

static int complete(struct osc_window *window)
{
    struct group *group = window->access_group;
    if (!group)
        return error_fail(MPI_ERR_RMA_SYNC, "no epoch from MPI_Win_start is open");
    struct failure failure;
    failure.error = MPI_SUCCESS;
    failure_note(&failure, notify_all(window, group, OSC_COMPLETE));
    failure_note(&failure, osc_flush_all(window, OSC_REMOTELY));
    failure_note(&failure, osc_take_fault(window));
    window->access_group = NULL;
    group_release(group);
    osc_change_epoch(window, OSC_NO_EPOCH);
    return failure_recall(&failure);
}

/* ---- Exposure epochs ---- */

static int post(struct osc_window *window, struct group *group, int assertions)
{
    if (window->exposure_group)
        return error_fail(MPI_ERR_RMA_SYNC,
                          "an epoch from MPI_Win_post is open; end it with MPI_Win_wait first");
    int error = check_group(window, group);
    if (error)
        return error;
    window->exposure_group = group_retain(group);
    window->completed_origins = 0;
    return assertions & MPI_MODE_NOCHECK ? MPI_SUCCESS : notify_all(window, group, OSC_POST);
}

/* The epoch ends if all its origins have completed or are lost. */
static int end_exposure(struct osc_window *window, bool blocks, int *has_ended)
{
    static const struct osc_condition completion = {has_completed, OSC_AWAITS_PROGRAM,
                                                    "MPI_Win_complete by"};
    struct group *group = window->exposure_group;
    *has_ended = false;
    if (!group)
        return error_fail(MPI_ERR_RMA_SYNC, "no epoch from MPI_Win_post is open");
    for (; window->completed_origins < group->size; window->completed_origins++) {
        struct osc_target *origin = member_of(window, group, window->completed_origins);
        if (blocks)
            osc_wait(&completion, origin, 0);
        osc.polled_process = origin->process;
        if (!origin->completions && !osc_is_lost(origin->process))
            return MPI_SUCCESS;
    }
    int error = MPI_SUCCESS;
    for (int i = 0; i < group->size; i++) {
        struct osc_target *origin = member_of(window, group, i);
        if (origin->completions)
            origin->completions--;
        else
            error = osc_report_loss(origin->process);
    }
    window->exposure_group = NULL;
    group_release(group);
    *has_ended = true;
    return error;
}

/* ---- The calls ---- */

static int begin_epoch(enum pml_window_call call, MPI_Group handle, int assertions, MPI_Win win)
{
    enum { ALLOWED = MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT };
    struct osc_window *window;
    struct group *group;
    int error = osc_window_of(win, &window);
    if (error || (error = group_of(handle, &group)) ||
        (error = osc_check_assertions(assertions, ALLOWED)))
        return error;
    struct pml_call_start began = osc_call_begins(window);
    pml_lock(osc.engine);
    error =
        call == PML_CALL_POST ? post(window, group, assertions) : start(window, group, assertions);
    pml_unlock(osc.engine);
    osc_call_ends(window, began, call, MPI_PROC_NULL, 0);
    return error;
}

int api_win_post(MPI_Group group, int assert, MPI_Win win)
{
    return begin_epoch(PML_CALL_POST, group, assert, win);
}

int api_win_start(MPI_Group group, int assert, MPI_Win win)
{
    return begin_epoch(PML_CALL_START, group, assert, win);
}

static int end_epoch(enum pml_window_call call, MPI_Win win)
{
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    if (error)
        return error;
    struct pml_call_start began = osc_call_begins(window);
    pml_lock(osc.engine);
    error = call == PML_CALL_COMPLETE ? complete(window) : end_exposure(window, true, &(int){0});
    pml_unlock(osc.engine);
    osc_call_ends(window, began, call, MPI_PROC_NULL, 0);
    return error;
}

int api_win_complete(MPI_Win win)
{
    return end_epoch(PML_CALL_COMPLETE, win);
}

int api_win_wait(MPI_Win win)
{
    return end_epoch(PML_CALL_WAIT, win);
}

int api_win_test(MPI_Win win, int *flag)
{
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    if (error)
        return error;
    pml_poll(osc.engine);
    pml_lock(osc.engine);
    error = end_exposure(window, false, flag);
    pml_unlock(osc.engine);
    return error;
}
