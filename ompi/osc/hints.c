#include "ompi/core/api.h"
#include "ompi/core/info.h"
#include "ompi/core/memory.h"
#include "ompi/osc/window.h"

#include <stdio.h>
#include <stdlib.h>

static const char *const flag_keys[OSC_FLAGS] = {[OSC_NO_LOCKS] = "no_locks",
                                                 [OSC_SAME_SIZE] = "same_size",
                                                 [OSC_SAME_UNIT] = "same_disp_unit",
                                                 [OSC_NONCONTIGUOUS] = "alloc_shared_noncontig"};
static const char *const orders[] = {"rar", "raw", "war", "waw"};
static const char ORDERING[] = "accumulate_ordering", OPS[] = "accumulate_ops",
                  GRANULARITY[] = "mpi_accumulate_granularity";

/* Tern keeps every order whatever these say, so a value that it does not know is ignored. */
static void read_accumulate_hints(MPI_Info info, struct osc_hints *hints)
{
    char value[MPI_MAX_INFO_VAL];
    if (info_find(info, ORDERING, value)) {
        unsigned unordered = 0;
        for (size_t i = 0; i < LENGTH_OF(orders); i++)
            unordered |= (unsigned)!strstr(value, orders[i]) << i;
        if (unordered != (1U << LENGTH_OF(orders)) - 1 || strstr(value, "none"))
            hints->unordered = unordered;
    }
    if (info_find(info, OPS, value) && strstr(value, "same_op"))
        hints->has_same_op = !strstr(value, "same_op_no_op");
    if (info_find(info, GRANULARITY, value))
        hints->granularity = strtoull(value, NULL, 10);
}

int osc_read_hints(MPI_Info info, struct osc_hints *hints)
{
    int error = info_check(info);
    for (size_t i = 0; !error && i < OSC_FLAGS; i++)
        error = info_read_boolean(info, flag_keys[i], &hints->flags[i]);
    if (error)
        return error;
    read_accumulate_hints(info, hints);
    return alloc_mem_read_alignment(info, &hints->alignment);
}

static struct osc_hints hints_of(const struct osc_window *window)
{
    pml_lock(osc.engine);
    struct osc_hints hints = window->hints;
    pml_unlock(osc.engine);
    return hints;
}

int api_win_set_info(MPI_Win win, MPI_Info info)
{
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    if (error)
        return error;
    const struct osc_hints before = hints_of(window);
    struct osc_hints hints = before;
    if ((error = osc_read_hints(info, &hints)))
        return error;
    hints.alignment = before.alignment; /* the memory stays where it is */
    pml_lock(osc.engine);
    window->hints = hints;
    pml_unlock(osc.engine);
    return MPI_SUCCESS;
}

int api_win_get_info(MPI_Win win, MPI_Info *info_used)
{
    enum { NUMBER_MAX = 24, OTHER_KEYS = 5 };
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    if (error)
        return error;
    const struct osc_hints hints = hints_of(window);
    char ordering[sizeof "rar,raw,war,waw"] = "none", granularity[NUMBER_MAX],
                         alignment[NUMBER_MAX];
    for (size_t i = 0, at = 0; i < LENGTH_OF(orders); i++)
        if (!(hints.unordered >> i & 1))
            at += (size_t)snprintf(ordering + at, sizeof ordering - at, "%s%s", at ? "," : "",
                                   orders[i]);
    snprintf(granularity, sizeof granularity, "%zu", hints.granularity);
    snprintf(alignment, sizeof alignment, "%zu", hints.alignment);
    struct info_pair pairs[OTHER_KEYS + OSC_FLAGS] = {
        {ORDERING, ordering},
        {OPS, hints.has_same_op ? "same_op" : "same_op_no_op"},
        {GRANULARITY, granularity},
        {"mpi_minimum_memory_alignment", osc_allocates(window->flavor) ? alignment : NULL},
        {"mpi_memory_alloc_kinds", session_memory_kinds(window->comm->session)}};
    for (size_t i = 0; i < OSC_FLAGS; i++)
        pairs[OTHER_KEYS + i] = (struct info_pair){flag_keys[i], hints.flags[i] ? "true" : "false"};
    return info_from_pairs(pairs, LENGTH_OF(pairs), info_used);
}
