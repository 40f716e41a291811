/* Windows of each flavour, zeroed, with displacements in bytes. */
#ifndef TEST_MPI_OSC_WINDOWS_H
#define TEST_MPI_OSC_WINDOWS_H

#include "test/support/harness.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define WORLD MPI_COMM_WORLD

static inline void sleep_ms(int ms)
{
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000L}, NULL);
}

typedef enum { ALLOCATED, CREATED, DYNAMIC, FLAVOURS } Flavour;
static const char *const flavour_names[] = {"allocated", "created", "dynamic"};

enum { MAX_RANKS = 4 };

typedef struct {
    MPI_Win win;
    Flavour flavour;
    void *base;
    MPI_Aint start[MAX_RANKS];
} Window;

/* Loads and stores in a rank's own window go between these two, which suits both memory models. */
static inline void begin_local(const Window *window)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank, 0, window->win);
}

static inline void end_local(const Window *window)
{
    MPI_Win_unlock(world_rank, window->win);
}

static inline Window window_open(Flavour flavour, MPI_Aint bytes)
{
    Window window = {.flavour = flavour};
    MPI_Aint start = 0;
    test_context("%s window", flavour_names[flavour]);
    if (flavour == ALLOCATED)
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &window.base, &window.win);
    else /* a library may refuse locks on memory from malloc */
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &window.base);
    if (flavour == CREATED)
        MPI_Win_create(window.base, bytes, 1, MPI_INFO_NULL, WORLD, &window.win);
    if (flavour == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window.win);
        MPI_Win_attach(window.win, window.base, bytes);
        MPI_Get_address(window.base, &start);
    }
    begin_local(&window);
    memset(window.base, 0, (size_t)bytes);
    end_local(&window);
    MPI_Allgather(&start, 1, MPI_AINT, window.start, 1, MPI_AINT, WORLD);
    return window;
}

static inline void window_close(Window *window)
{
    MPI_Barrier(WORLD);
    if (window->flavour == DYNAMIC)
        MPI_Win_detach(window->win, window->base);
    MPI_Win_free(&window->win);
    if (window->flavour != ALLOCATED)
        MPI_Free_mem(window->base);
}

/* The displacement of the target's long number `index`. */
static inline MPI_Aint at(const Window *window, int target, int index)
{
    return MPI_Aint_add(window->start[target], index * (MPI_Aint)sizeof(long));
}

static inline long fetch_and(const Window *window, MPI_Op op, long operand, int target, int index)
{
    long old;
    MPI_Fetch_and_op(&operand, &old, MPI_LONG, target, at(window, target, index), op, window->win);
    MPI_Win_flush(target, window->win);
    return old;
}

static inline void put_long(const Window *window, long value, int target, int index)
{
    MPI_Put(&value, 1, MPI_LONG, target, at(window, target, index), 1, MPI_LONG, window->win);
    MPI_Win_flush(target, window->win);
}

static inline long get_long(const Window *window, int target, int index)
{
    long value;
    MPI_Get(&value, 1, MPI_LONG, target, at(window, target, index), 1, MPI_LONG, window->win);
    MPI_Win_flush(target, window->win);
    return value;
}

#endif
