#include "ompi/osc/free.h"

#include "ompi/comm/raise.h"
#include "ompi/core/api.h"
#include "ompi/osc/epoch.h"
#include "ompi/osc/keys.h"
#include "opal/heap/heap.h"

#include <stdlib.h>

static void free_target(struct osc_entry *entry, void *unused)
{
    (void)unused;
    struct osc_target *target = (struct osc_target *)entry;
    osc_forget_keys(target);
    list_remove(&target->guest.link);
    free(target);
}

/* Under the lock. From now on no other rank reaches the window through this process. */
static void withdraw(struct osc_window *window)
{
    osc_table_clear(&window->targets, free_target);
    list_leave(&window->in_contested);
    if (window->keeps_thread_alert)
        bml_remove_pending(&osc.engine->bml);
}

static void end_handle(struct osc_window *window)
{
    attribute_discard_all(&window->attributes);
    errhandler_release(window->head.errhandler);
    object_end(&window->head.object);
}

static void destroy(struct osc_window *window)
{
    if (!window->is_abandoned)
        end_handle(window);
    group_release(window->access_group);
    group_release(window->exposure_group);
    osc_segment_close(&window->segment);
    free(window->shapes);
    free(window->regions);
    osc_release_window(window);
}

static void end_keys(struct osc_entry *entry, void *unused)
{
    (void)unused;
    osc_forget_keys((struct osc_target *)entry);
}

/* After a death, other survivors may still use a window that has ended here, and their packets must
 * not count as a breach of the protocol. So it stays known until MPI_Finalize, with no memory, and
 * refuses their operations. */
static void abandon(struct osc_window *window)
{
    struct failure loss = {0};
    failure_note(&loss, MPI_ERR_PROC_ABORTED);
    window->is_abandoned = true;
    window->control->is_abandoned = true;
    osc_await_neighbours(&window->segment, OSC_COPYING);
    osc_table_each(&window->targets, end_keys, NULL);
    heap_free(window->segment.private_memory);
    window->segment.private_memory = NULL;
    failure_recall(&loss);
}

void osc_end_window(struct osc_window *window, int error)
{
    struct comm *comm = window->comm;
    pml_lock(osc.engine);
    bool is_known = osc_table_find(&osc.windows, window->entry.key);
    bool stays = is_known && window->control && error == MPI_ERR_PROC_ABORTED;
    if (error)
        osc_void_answers(window);
    if (is_known && !stays)
        osc_table_remove(&osc.windows, &window->entry);
    (stays ? abandon : withdraw)(window);
    pml_unlock(osc.engine);
    (stays ? end_handle : destroy)(window);
    if (!stays)
        comm_release(comm);
}

int api_win_free(MPI_Win *win)
{
    struct osc_window *window;
    int error = osc_window_of(*win, &window);
    if (error)
        return error;
    pml_lock(osc.engine);
    error = osc_check_no_epoch(window);
    pml_unlock(osc.engine);
    if (error || (error = attribute_delete_all(&window->attributes, *win))) {
        error_blame_holder(*win, OBJECT_WINDOW);
        return error;
    }
    /* A lost rank is an error, but the window is freed all the same. */
    if ((error = api_barrier(comm_handle(window->comm))))
        error_blame_holder(*win, OBJECT_WINDOW);
    *win = MPI_WIN_NULL;
    osc_end_window(window, error);
    return error;
}

/* The program may still read the memory, so that is left as it is. */
static void drop(struct osc_entry *entry, void *unused)
{
    (void)unused;
    struct osc_window *window = CONTAINER_OF(entry, struct osc_window, entry);
    withdraw(window);
    if (osc_allocates(window->flavor))
        window->segment.private_memory = NULL;
    if (window->segment.mapped_bytes)
        window->segment = (struct osc_segment){0};
    window->head.object.references = 1;
    destroy(window);
}

void osc_drop_windows(void)
{
    osc_table_clear(&osc.windows, drop);
}
