#include "ompi/osc/window.h"

#include <stdlib.h>

struct osc osc;

int osc_check_rank(const struct osc_window *window, int rank)
{
    if (rank == MPI_PROC_NULL || (rank >= 0 && rank < window->comm->size))
        return MPI_SUCCESS;
    return error_fail(MPI_ERR_RANK, "there is no rank %d in a window of %d ranks", rank,
                      window->comm->size);
}

int osc_check_assertions(int assertions, int allowed)
{
    if (assertions & ~allowed)
        return error_fail(MPI_ERR_ASSERT,
                          "the assertion %d has bits that this call does not take: %d", assertions,
                          assertions & ~allowed);
    return MPI_SUCCESS;
}

struct osc_target *osc_find_target(const struct osc_window *window, int rank)
{
    return (struct osc_target *)osc_table_find(&window->targets, (uint32_t)rank);
}

static char *memory_of(const struct osc_window *window, const struct osc_control *control)
{
    if (control == window->control)
        return control->is_on_device ? NULL : window->base;
    return control && window->maps_parts ? (char *)window->segment.controls + control->offset
                                         : NULL;
}

int osc_target_of(struct osc_window *window, int rank, struct osc_target **target)
{
    if ((*target = osc_find_target(window, rank)))
        return MPI_SUCCESS;
    struct osc_target *made = malloc(sizeof *made);
    if (!made)
        return error_no_memory();
    struct comm_peer peer = comm_peer(window->comm, rank);
    struct osc_control *control = osc_segment_find(&window->segment, rank);
    *made = (struct osc_target){.entry.key = (uint32_t)rank,
                                .memory = memory_of(window, control),
                                .shape = osc_shape_of(window, rank),
                                .control = control,
                                .process = peer.process,
                                .context = peer.context,
                                .window = window};
    made->is_direct = made->memory || control == window->control;
    list_init(&made->in_unflushed);
    list_init(&made->in_borrowing);
    list_init(&made->own.link);
    list_init(&made->guest.link);
    list_init(&made->in_applicants);
    if (!osc_table_add(&window->targets, &made->entry)) {
        free(made);
        return error_no_memory();
    }
    *target = made;
    return MPI_SUCCESS;
}

bool osc_is_lost(uint32_t process)
{
    const struct bml_peer *peer = bml_peer_at(&osc.engine->bml, process);
    return peer->state >= BML_FAILING || peer->status == TERN_UNREACHABLE;
}

int osc_report_loss(uint32_t process)
{
    const struct bml_peer *peer = bml_peer_at(&osc.engine->bml, process);
    return error_fail(error_class_of(peer->status), "%s", peer->failure);
}

void osc_note_fault(struct osc_window *window, int error)
{
    if (!window->has_unreported_fault)
        window->fault.error = MPI_SUCCESS;
    failure_note(&window->fault, error);
    window->has_unreported_fault = true;
}

int osc_take_fault(struct osc_window *window)
{
    if (LIKELY(!window->has_unreported_fault))
        return MPI_SUCCESS;
    window->has_unreported_fault = false;
    return failure_recall(&window->fault);
}

void osc_release_window(struct osc_window *window)
{
    if (object_release(&window->head.object))
        free(window);
}
