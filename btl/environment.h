/* For modules that load a network library. Such a library takes its settings from the environment,
 * and its threads inherit the signal mask, so both are changed while it is set up. The program
 * then has them back as they were. */
#ifndef TERN_BTL_ENVIRONMENT_H
#define TERN_BTL_ENVIRONMENT_H

#include "opal/sys/thread.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct variable {
    const char *name;
    char value[24];
    bool overrides; /* the user's own value */
    bool changed;
    char *previous;
};

struct environment {
    struct variable *variables;
    size_t count;
    sigset_t program_mask;
};

static inline bool variable_set(struct variable *variable)
{
    const char *previous = getenv(variable->name);
    if (previous && !variable->overrides)
        return true;
    if (previous && !(variable->previous = strdup(previous)))
        return false;
    return variable->changed = setenv(variable->name, variable->value, true) == 0;
}

/* A thread that starts from now on never takes a signal meant for the program. False without
 * memory; the caller leaves in either case. */
static inline bool environment_enter(struct environment *environment)
{
    thread_block_signals(&environment->program_mask);
    for (size_t i = 0; i < environment->count; i++)
        if (!variable_set(&environment->variables[i]))
            return false;
    return true;
}

static inline void environment_leave(const struct environment *environment)
{
    for (size_t i = 0; i < environment->count; i++) {
        const struct variable *variable = &environment->variables[i];
        if (variable->previous)
            setenv(variable->name, variable->previous, true);
        else if (variable->changed)
            unsetenv(variable->name);
        free(variable->previous);
    }
    pthread_sigmask(SIG_SETMASK, &environment->program_mask, NULL);
}

#endif
