/* The process's allowance of pinned memory, `ulimit -l`. UCX takes its buffers late, and stalls or
 * aborts if it then gets none. So each instance of the transport sets aside what UCX will need,
 * with queues that are shortened to fit, and the program's buffers get only the rest. */
#ifndef TERN_BTL_UCT_MEMLOCK_H
#define TERN_BTL_UCT_MEMLOCK_H

#include "btl/btl.h"

enum { FULL_QUEUE = 4096 }; /* UCX's own choice */

/* How many receive buffers a further instance can afford for each lane, up to FULL_QUEUE. It may
 * have a quarter as many of each kind for sending. */
size_t memlock_queue_length(void);
/* Sets aside the memory for such an instance, and stores how much. It raises the soft limit. */
enum tern_status memlock_set_aside(const struct btl_host *host, size_t queue_length, size_t *bytes);
/* False if the allowance does not have that much left. */
bool memlock_take(size_t bytes);
void memlock_return(size_t bytes);

#endif
