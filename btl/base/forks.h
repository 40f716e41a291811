/* Keeps registered memory visible to a forked child, where the kernel gives the child its own copy
 * of pinned pages. Once anything in the process has called ibv_fork_init, libibverbs hides each
 * page that it registers even so. That is undone here, and no fork may fall in between: the
 * progress thread may be registering just as the program forks. */
#ifndef TERN_BTL_BASE_FORKS_H
#define TERN_BTL_BASE_FORKS_H

#include "btl/base/mappings.h"

/* At start-up, since a fork that has already begun would not run the handlers. A registration
 * allocates, so the allocator's own handlers must be older, and thus run later. */
void forks_follow(void);

/* Makes forks wait until `forks_resume`. False if one has begun. It never waits for that one, which
 * may itself be waiting for a lock of the caller's, in the program's own fork handler. */
bool forks_hold(void);

/* `registered` is what has been registered since, and may be empty. */
void forks_resume(struct extent registered);

#endif
