/* A window of the flavor that TERN_TEST_FLAVOR names, for programs that treat all flavors alike. */
#ifndef TEST_MPI_OSC_PROGRAMS_FLAVOR_H
#define TEST_MPI_OSC_PROGRAMS_FLAVOR_H

#include "test/support/harness.h"

#include <stdlib.h>
#include <string.h>

enum flavor { ALLOCATED, CREATED, DYNAMIC, SHARED, FLAVORS };
enum { MOST_RANKS = 5 };

/* Its displacement unit is a byte. */
struct window {
    MPI_Win win;
    enum flavor flavor;
    void *base;
    MPI_Aint starts[MOST_RANKS]; /* the displacement of each rank's first byte */
};

static inline enum flavor chosen_flavor(void)
{
    static const char *const names[] = {"allocated", "created", "dynamic", "shared"};
    const char *name = getenv("TERN_TEST_FLAVOR");
    enum flavor flavor = ALLOCATED;
    while (name && strcmp(name, names[flavor]) != 0)
        CHECK(++flavor < FLAVORS, "there is no flavor %s", name);
    return flavor;
}

/* Only the collective call, whose code it returns. `*base` is the memory of a created window. */
static inline int make_window(enum flavor flavor, MPI_Aint bytes, MPI_Comm comm, void **base,
                              MPI_Win *win)
{
    if (flavor == ALLOCATED)
        return MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, comm, (void *)base, win);
    if (flavor == SHARED)
        return MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, comm, (void *)base, win);
    return flavor == CREATED ? MPI_Win_create(*base, bytes, 1, MPI_INFO_NULL, comm, win)
                             : MPI_Win_create_dynamic(MPI_INFO_NULL, comm, win);
}

/* The memory is zeroed, and errors are fatal. */
static inline struct window open_window(MPI_Comm comm, size_t bytes)
{
    struct window window = {.flavor = chosen_flavor()};
    MPI_Aint start = 0;
    if (window.flavor == CREATED || window.flavor == DYNAMIC)
        window.base = test_alloc(bytes);
    CHECK_EQUAL(make_window(window.flavor, (MPI_Aint)bytes, comm, &window.base, &window.win),
                MPI_SUCCESS);
    memset(window.base, 0, bytes);
    if (window.flavor == DYNAMIC) {
        MPI_Win_attach(window.win, window.base, (MPI_Aint)bytes);
        MPI_Get_address(window.base, &start);
    }
    MPI_Allgather(&start, 1, MPI_AINT, window.starts, 1, MPI_AINT, comm);
    return window;
}

/* Returns the code of MPI_Win_free, which must end the window even if it fails. */
static inline int close_window(struct window *window)
{
    const int code = MPI_Win_free(&window->win);
    CHECK(window->win == MPI_WIN_NULL, "the window was not freed, with code %d", code);
    if (window->flavor == CREATED || window->flavor == DYNAMIC)
        free(window->base);
    return code;
}

/* The group of one of the window's ranks, for the caller to free. */
static inline MPI_Group group_of_rank(MPI_Win win, int rank)
{
    MPI_Group all, one;
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &rank, &one);
    MPI_Group_free(&all);
    return one;
}

/* Calls MPI_Win_post or MPI_Win_start for one rank. */
static inline int begin_with(int (*call)(MPI_Group, int, MPI_Win), int rank, MPI_Win win)
{
    MPI_Group group = group_of_rank(win, rank);
    const int code = call(group, 0, win);
    MPI_Group_free(&group);
    return code;
}

#endif
