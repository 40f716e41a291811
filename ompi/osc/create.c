/* Making windows. What fails on one rank fails on all. */
#include "ompi/construct/creation.h"
#include "ompi/core/api.h"
#include "ompi/core/name.h"
#include "ompi/osc/free.h"
#include "ompi/type/type.h"

#include <stdlib.h>
#include <unistd.h>

struct wish {
    int flavor;
    void *base;
    MPI_Aint size, unit;
    MPI_Info info;
    void *baseptr;
    MPI_Win *win;
};

/* Each field is reduced to its maximum over the ranks. */
struct census {
    int64_t failure; /* the error's class times 2^32, plus the rank that has it; or 0 */
    int64_t size, negated_size, unit, negated_unit;
    int64_t wants_gaps, cannot_share;
};

/* Returns this rank's error if it has one, and otherwise any other rank's. A loss comes first, as
 * it may be the cause of those. */
static int agree(struct comm *comm, int error, struct census *census)
{
    struct failure own = {0};
    failure_note(&own, error);
    census->failure = error ? (int64_t)error << 32 | comm->rank : 0;
    if ((error = api_allreduce(MPI_IN_PLACE, census, sizeof *census / sizeof(int64_t), MPI_INT64_T,
                               MPI_MAX, comm_handle(comm))))
        return error;
    if (own.error || !census->failure)
        return failure_recall(&own);
    return error_fail((int)(census->failure >> 32), "the call failed on rank %d",
                      (int)(uint32_t)census->failure);
}

static int check_wish(const struct wish *wish, bool *is_on_device)
{
    if (wish->size < 0)
        return error_fail(MPI_ERR_SIZE, "the size is negative: %lld", (long long)wish->size);
    if (wish->unit <= 0)
        return error_fail(MPI_ERR_DISP, "the displacement unit is %lld, but must be positive",
                          (long long)wish->unit);
    int error = argument_check_pointer("win", wish->win);
    if (error || osc_allocates(wish->flavor))
        return error ? error : argument_check_pointer("baseptr", wish->baseptr);
    if (wish->size && !wish->base)
        return error_fail(MPI_ERR_ARG, "the base is null, but should hold %lld bytes",
                          (long long)wish->size);
    struct dt_buffer memory;
    if (!(error = type_buffer(wish->base, wish->size, MPI_BYTE, &memory, &(struct type *){0})))
        *is_on_device = dt_is_on_device(&memory);
    return error;
}

static struct osc_window *new_window(const struct wish *wish, struct comm *comm)
{
    struct osc_window *window = malloc(sizeof *window);
    if (!window)
        return NULL;
    *window = (struct osc_window){.head.errhandler = MPI_ERRORS_ARE_FATAL,
                                  .is_observed = osc.engine->timed_wait != NULL,
                                  .stamp = 1,
                                  .entry.key = comm->context,
                                  .comm = comm,
                                  .flavor = wish->flavor,
                                  .model = MPI_WIN_UNIFIED,
                                  .unit = wish->unit > INT_MAX ? MPI_UNDEFINED : (int)wish->unit,
                                  .size = wish->size,
                                  .base = wish->base,
                                  .shape = {(uint64_t)wish->size, (uint64_t)wish->unit}};
    object_init(&window->head.object, OBJECT_WINDOW);
    list_init(&window->claims);
    list_init(&window->unflushed);
    list_init(&window->borrowing);
    list_init(&window->applicants);
    list_init(&window->applicants_at_gate);
    list_init(&window->in_contested);
    return window;
}

/* A user who has turned the host's transport off means ranks to share no memory. */
static bool uses_shared_memory(void)
{
    const struct bml *bml = &osc.engine->bml;
    bool found = false;
    for (size_t i = 0; i < bml->carrier_count; i++)
        found |= bml->carriers[i]->scope == BTL_HOST;
    return found;
}

static int gather_shapes(struct osc_window *window)
{
    window->shapes = calloc((size_t)window->comm->size, sizeof *window->shapes);
    int error =
        agree(window->comm, window->shapes ? MPI_SUCCESS : error_no_memory(), &(struct census){0});
    return error ? error
                 : api_allgather(&window->shape, 2, MPI_UINT64_T, window->shapes, 2, MPI_UINT64_T,
                                 comm_handle(window->comm));
}

/* Makes the segment, and lets other ranks reach the window. Collective over the neighbours if
 * `shares`. */
static int open_window(struct osc_window *window, const struct osc_neighbours *neighbours,
                       bool shares, bool is_on_device)
{
    struct osc_segment *segment = &window->segment;
    struct comm *comm = window->comm;
    bool has_memory = osc_allocates(window->flavor);
    struct osc_part part = {has_memory ? (size_t)window->size : 0,
                            has_memory ? window->hints.alignment : CACHE_LINE};
    void *memory = NULL;
    int error = shares ? osc_segment_share(segment, comm, neighbours, part,
                                           window->has_adjacent_parts, &memory)
                       : osc_segment_make_private(segment, comm->rank, part, &memory);
    if (error)
        return error;
    if (has_memory)
        window->base = memory;
    window->maps_parts = shares && has_memory;
    window->shows_addresses = window->flavor == MPI_WIN_FLAVOR_SHARED;
    window->control = osc_segment_find(segment, comm->rank);
    window->control->base = (uintptr_t)window->base;
    window->control->is_on_device = is_on_device;
    window->control->pid = getpid();
    window->control->pid_namespace = osc.pid_namespace;

    pml_lock(osc.engine);
    bool is_known = osc_table_find(&osc.windows, window->entry.key) ||
                    osc_table_add(&osc.windows, &window->entry);
    if (neighbours->count > 1 && !window->maps_parts)
        bml_expect_summonses(&osc.engine->bml);
    pml_unlock(osc.engine);
    return is_known ? MPI_SUCCESS : error_no_memory();
}

/* Only a shared window cannot do without shared memory. If that fails anywhere, every rank takes
 * private memory instead. */
static int open_everywhere(struct osc_window *window, const struct osc_neighbours *neighbours,
                           bool may_share, bool is_on_device)
{
    bool must_share = window->flavor == MPI_WIN_FLAVOR_SHARED;
    bool shares = neighbours->count > 1 && (must_share || may_share);
    int error = open_window(window, neighbours, shares, is_on_device);
    struct census census = {.cannot_share = error && shares && !must_share};
    if ((error = agree(window->comm, census.cannot_share ? MPI_SUCCESS : error, &census)) ||
        !census.cannot_share)
        return error;
    osc_segment_close(&window->segment);
    window->control = NULL;
    return agree(window->comm, open_window(window, neighbours, false, is_on_device), &census);
}

/* A transport without summonses cannot tell the progress thread that an origin waits. So the thread
 * looks whether the program has left MPI as often as for a pending operation. */
static void alert_thread(struct osc_window *window)
{
    const struct bml *bml = &osc.engine->bml;
    pml_lock(osc.engine);
    for (size_t i = 0; (window->spans_hosts || !window->maps_parts) && i < bml->mesh.carrier_count;
         i++)
        window->keeps_thread_alert |= bml->mesh.transports[i]->component->scope != BTL_PROCESS &&
                                      !bml->mesh.transports[i]->ops->summon;
    window->keeps_thread_alert |= comm_is_mixed(window->comm) && bml->junctions.hubs[true];
    if (window->keeps_thread_alert)
        bml_add_pending(&osc.engine->bml, false);
    pml_unlock(osc.engine);
}

static int build(struct osc_window *window, const struct wish *wish, struct comm *comm)
{
    struct osc_neighbours neighbours = {0};
    bool is_on_device = false;
    int error = osc_find_neighbours(comm, &neighbours);
    if (!error && !(error = window ? check_wish(wish, &is_on_device) : error_no_memory()))
        error = osc_read_hints(wish->info, &window->hints);
    if (!error && (window->spans_hosts = neighbours.count < (size_t)comm->size) &&
        wish->flavor == MPI_WIN_FLAVOR_SHARED)
        error = error_fail(MPI_ERR_RMA_SHARED,
                           "only %zu of the communicator's %d ranks are on this host; split it by "
                           "MPI_COMM_TYPE_SHARED first",
                           neighbours.count, comm->size);
    struct census census = {0};
    if (!error)
        census = (struct census){.size = wish->size,
                                 .negated_size = -wish->size,
                                 .unit = wish->unit,
                                 .negated_unit = -wish->unit,
                                 .wants_gaps = window->hints.flags[OSC_NONCONTIGUOUS],
                                 .cannot_share = neighbours.count > 1 && !uses_shared_memory()};
    int agreed = agree(comm, error, &census);
    if (!error && !(error = agreed)) {
        window->has_adjacent_parts = wish->flavor == MPI_WIN_FLAVOR_SHARED && !census.wants_gaps;
        if (census.size != -census.negated_size || census.unit != -census.negated_unit)
            error = gather_shapes(window);
    }
    if (!error)
        error = open_everywhere(window, &neighbours, !census.cannot_share, is_on_device);
    osc_free_neighbours(&neighbours);
    return error;
}

static int create(const struct wish *wish, MPI_Comm handle)
{
    struct comm *parent;
    MPI_Comm copy;
    if (wish->win)
        *wish->win = MPI_WIN_NULL;
    int error = comm_of_intra(handle, &parent);
    if (error || (error = comm_private_copy(parent, &copy)))
        return error;
    struct comm *comm = comm_find(copy);
    api_comm_set_errhandler(copy, MPI_ERRORS_RETURN); /* the parent's is not to be kept alive */
    comm->freed = true;                               /* the program has no handle of it */
    name_set(comm->name, "an unnamed window");
    /* After a death, a survivor may give up on the window at a step that succeeds in others. */
    comm->sources.needs_all = true;
    struct osc_window *window = new_window(wish, comm);
    error = build(window, wish, comm);
    if (error) {
        if (window)
            osc_end_window(window, error);
        else
            comm_release(comm);
        return error;
    }
    if (comm->size > 1)
        alert_thread(window);
    if (osc_allocates(wish->flavor))
        memcpy(wish->baseptr, (const void *)&window->base, sizeof window->base);
    *wish->win = (MPI_Win)window;
    return MPI_SUCCESS;
}

int api_win_create(void *base, MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm,
                   MPI_Win *win)
{
    return create(&(struct wish){MPI_WIN_FLAVOR_CREATE, base, size, disp_unit, info, NULL, win},
                  comm);
}

int api_win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
    return create(&(struct wish){MPI_WIN_FLAVOR_DYNAMIC, MPI_BOTTOM, 0, 1, info, NULL, win}, comm);
}

int api_win_allocate(MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr,
                     MPI_Win *win)
{
    return create(
        &(struct wish){MPI_WIN_FLAVOR_ALLOCATE, NULL, size, disp_unit, info, baseptr, win}, comm);
}

int api_win_allocate_shared(MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm,
                            void *baseptr, MPI_Win *win)
{
    return create(&(struct wish){MPI_WIN_FLAVOR_SHARED, NULL, size, disp_unit, info, baseptr, win},
                  comm);
}
