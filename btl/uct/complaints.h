/* UCX's warnings and errors. It would print one on every rank for each thing that the transport
 * recovers from or reports itself, so they are dropped while a transport is open. UCP's are not, as
 * those are the program's own. Setting UCX_LOG_LEVEL or btl_base_verbose shows them all. */
#ifndef TERN_BTL_UCT_COMPLAINTS_H
#define TERN_BTL_UCT_COMPLAINTS_H

#include "btl/btl.h"

struct complaint {
    char text[160];
};

/* UCX must be loaded. Each call of the first needs one of the second. */
void complaints_hush(const struct btl_host *host);
void complaints_resume(const struct btl_host *host);
/* Keeps this thread's first error there, until called with null. */
void complaints_keep_first(struct complaint *complaint);
/* UCX warns at every fork that it has not prepared for, even where there is no need to. */
void complaints_drop_fork_warning(void);

/* Set by each poll that moves anything. If UCX keeps failing to make buffers and nothing moves for
 * the whole timeout while a transport is open, the process ends with a message. */
extern atomic_bool complaints_has_moved;

#endif
