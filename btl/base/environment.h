/* For modules that load a network library. Such a library takes its settings from the environment,
 * and its threads inherit the signal mask, so both are changed while it is set up. The program
 * then has them back as they were. */
#ifndef TERN_BTL_BASE_ENVIRONMENT_H
#define TERN_BTL_BASE_ENVIRONMENT_H

#include "btl/btl.h"
#include "opal/sys/thread.h"

#include <stdlib.h>
#include <string.h>

struct variable {
    const char *name;
    char value[24];
    bool overrides; /* the user's own value */
    bool removes;   /* the user's own value, and sets none */
    bool changed;
    char *previous;
};

static inline bool variable_set(struct variable *variable)
{
    const char *previous = getenv(variable->name);
    if (variable->removes ? !previous : previous && !variable->overrides)
        return true;
    if (previous && !(variable->previous = strdup(previous)))
        return false;
    if (variable->removes)
        return unsetenv(variable->name) == 0;
    return variable->changed = setenv(variable->name, variable->value, true) == 0;
}

/* Calls `set_up` with the variables set and all signals blocked. */
static inline enum tern_status environment_run(struct variable variables[], size_t count,
                                               enum tern_status (*set_up)(struct btl *btl),
                                               struct btl *btl)
{
    sigset_t program_mask;
    thread_block_signals(&program_mask);
    size_t set = 0;
    while (set < count && variable_set(&variables[set]))
        set++;
    enum tern_status status =
        set == count ? set_up(btl) : btl_fail(btl->host, TERN_NO_MEMORY, "out of memory");
    for (const struct variable *variable = variables; variable < variables + count; variable++) {
        if (variable->previous)
            setenv(variable->name, variable->previous, true);
        else if (variable->changed)
            unsetenv(variable->name);
        free(variable->previous);
    }
    pthread_sigmask(SIG_SETMASK, &program_mask, NULL);
    return status;
}

#endif
