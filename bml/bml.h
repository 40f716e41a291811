/* Routes to peers: which transport reaches each, and the one queue of work that waits for it. */
#ifndef TERN_BML_BML_H
#define TERN_BML_BML_H

#include "bml/work.h"
#include "btl/btl.h"

#include <poll.h>

enum {
    BML_MAX_TRANSPORTS = 8,
    BML_WIRE_VERSION = 3, /* changes with the layout of any packet or shared structure */
};

struct bml {
    size_t count;
    struct btl *transports[BML_MAX_TRANSPORTS]; /* in the order of polling: nearest first */
    struct link backlog;                        /* the routes that have work */
    struct btl_host *host;
    struct btl *for_devices;            /* joins the others, as the last, once it is used */
    struct rcache *device_regions;      /* null until first used */
    struct btl *witness;                /* see witness.h; may be null */
    bool look_up_failed;                /* for a transport that was starting */
    char unopened[STATUS_TEXT_MAX / 2]; /* why selected transports are not among them */
};

struct bml_route {
    /* Messages shorter than this may bypass the queue. It is 0 while the queue has work, so that
     * the fast path needs no second test. */
    size_t bypass_limit;
    struct btl_endpoint *endpoint;
    size_t idle_limit; /* `bypass_limit` when the queue is empty */
    struct link queue;
    struct link in_backlog;
    bool backlogged;
    bool sought_device;
    struct btl_endpoint *device; /* see devices.h */
};

/* The BML's own table, then its built-in transports'; null past the last. */
const struct param_table *bml_param_table(size_t index);

/* The tables of the modules in the search path; null past the last. */
const struct param_table *bml_module_param_table(size_t index);

/* The same, for only the modules that bml_open would load for this job. */
const struct param_table *bml_chosen_module_param_table(struct exchange *exchange, size_t index);

/* Opens the transports that the parameters select. Collective over the job. The caller has set
 * the host's `exchange`, `deliver`, `lost` and `short_of_memory`, and this sets the rest. */
enum tern_status bml_open(struct bml *bml, struct btl_host *host);
void bml_close(struct bml *bml);

/* Finds the cheapest transport that reaches the process. After a failure it may be called again. */
enum tern_status bml_connect(struct bml *bml, uint32_t process, struct bml_route *route);

/* "rank 3 on node7", for a message. */
struct bml_name {
    char text[96];
};
struct bml_name bml_name_of(const struct bml *bml, uint32_t process);

/* Runs the work at once if nothing is ahead of it, and queues it unless that finishes it. */
void bml_submit(struct bml *bml, struct bml_route *route, struct bml_work *work);

/* Queues the work for a later bml_progress. */
void bml_enqueue(struct bml *bml, struct bml_route *route, struct bml_work *work);

/* The same, ahead of all that is queued. */
void bml_enqueue_first(struct bml *bml, struct bml_route *route, struct bml_work *work);

bool bml_run_backlog(struct bml *bml);

/* Prepares every transport for sleep. Fills one descriptor for each, and returns how many
 * nanoseconds the sleep may last. */
uint64_t bml_arm(struct bml *bml, struct pollfd descriptors[BML_MAX_TRANSPORTS]);

static inline void bml_set_bypass_limit(struct bml_route *route, size_t limit)
{
    route->idle_limit = limit;
    route->bypass_limit = !limit || route->backlogged || route->endpoint->is_connecting ? 0 : limit;
}

/* Takes work out of its queue. */
static inline void bml_withdraw(struct bml_work *work)
{
    list_remove(&work->link);
}

/* True if anything moved. */
static inline bool bml_progress(struct bml *bml)
{
    bool moved = false;
    for (size_t i = 0; i < bml->count; i++)
        moved |= bml->transports[i]->ops->poll(bml->transports[i]);
    if (UNLIKELY(!list_is_empty(&bml->backlog)))
        moved |= bml_run_backlog(bml);
    return moved;
}

#endif
