/* The ranks of a job, and the modex through which they exchange addresses. The engine is given one
 * of these and knows nothing of the launcher behind it. */
#ifndef TERN_OPAL_JOB_EXCHANGE_H
#define TERN_OPAL_JOB_EXCHANGE_H

#include "opal/util/status.h"

#include <stdbool.h>

struct exchange {
    uint32_t rank, size;
    uint32_t local_count;        /* processes on this host, this one included */
    const uint32_t *local_ranks; /* their ranks, ascending */

    /* Publishes `bytes` under a key of at most 32 letters, digits and dots. */
    enum tern_status (*put)(struct exchange *self, const char *key, const void *value,
                            size_t bytes);
    /* Collective: makes every earlier put visible to all. */
    enum tern_status (*fence)(struct exchange *self);
    /* `*bytes` is the room at `value` on entry and the length on return. A key that `rank` did
     * not put gives TERN_NOT_FOUND at once. A look-up that the launcher fails gives another error,
     * and may be tried again. Calls never overlap. */
    enum tern_status (*get)(struct exchange *self, uint32_t rank, const char *key, void *value,
                            size_t *bytes);

    /* Optional. It never waits. TERN_OK: a `get` of that rank's keys now answers at once.
     * TERN_PENDING: call again; a fetch may move on only inside this call. After an error it may be
     * tried again. Any number of ranks may be pending, and any other operation may come in between.
     * A fence forgets all fetches. */
    enum tern_status (*fetch)(struct exchange *self, uint32_t rank);
    /* Optional. A number that the processes of one host share, and no others. It does not wait
     * after a successful `fetch` of that rank. EXCHANGE_NO_NODE if the launcher does not say. */
    uint32_t (*node_of)(struct exchange *self, uint32_t rank);

    uint64_t id; /* a hash of the job's name, the same in all its processes; or 0 */

    /* Optional. Stores every rank's `node_of` in `nodes`, without asking the launcher. */
    void (*list_nodes)(struct exchange *self, uint32_t *nodes);
};

static const uint32_t EXCHANGE_NO_NODE = UINT32_MAX;

/* Finds a process's local rank: its index in `local_ranks`. False if it is on another host. */
static inline bool exchange_find_local(const struct exchange *exchange, uint32_t process,
                                       uint32_t *local_rank)
{
    *local_rank = 0;
    for (uint32_t left = exchange->local_count; left > 1; left -= left / 2)
        *local_rank += exchange->local_ranks[*local_rank + left / 2] <= process ? left / 2 : 0;
    return exchange->local_count && exchange->local_ranks[*local_rank] == process;
}

#endif
