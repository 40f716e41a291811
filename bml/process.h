/* The process table. A process is a rank of a job, and everything above the transports knows it by
 * its index in this table. Each job takes a run of indices; this process's own job comes first, so
 * there an index equals the rank. A process costs one pointer until it becomes a peer. */
#ifndef TERN_BML_PROCESS_H
#define TERN_BML_PROCESS_H

#include "bml/bml.h"

struct bml_job {
    struct exchange *exchange;
    uint32_t first; /* the index of its rank 0 */
};

struct bml_process {
    struct exchange *job;
    uint32_t rank;
};

/* Grows the table by a job's ranks, which get the indices from `bml->processes.count` on. */
enum tern_status bml_add_job(struct bml *bml, struct exchange *exchange);
void bml_free_processes(struct bml *bml);

struct bml_process bml_process_at(const struct bml *bml, uint32_t process);

static inline bool bml_is_self(const struct bml *bml, uint32_t process)
{
    return process == bml->host.exchange->rank;
}

/* Whether it is a rank of this job on this host. */
static inline bool bml_is_local(const struct bml *bml, uint32_t process)
{
    return exchange_find_local(bml->host.exchange, process, &(uint32_t){0});
}

static inline bool bml_shares_host(const struct bml_peer *peer)
{
    return peer->node == peer->bml->processes.own_node;
}

/* The process's peer, which is made if there is none; null without memory. */
struct bml_peer *bml_make_peer(struct bml *bml, uint32_t process);

void bml_set_state(struct bml_peer *peer, enum bml_peer_state state);

/* "rank 3 on node7", for a message. */
struct bml_name {
    char text[96];
};
struct bml_name bml_name_of(const struct bml *bml, uint32_t process);

/* Before the fence: publishes what bml_name_of looks up. */
enum tern_status bml_publish_name(const struct bml *bml);

#endif
