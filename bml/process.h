/* The process table. A process is a rank of a job, and everything above the transports knows it by
 * its index in this table. Each job takes a run of indices; this process's own job comes first, so
 * there an index equals the rank. A process costs one pointer until it becomes a peer.
 *
 * A *foreign* process is one of another job. Its index differs from process to process, and is used
 * again once that job has ended: see junction.h. */
#ifndef TERN_BML_PROCESS_H
#define TERN_BML_PROCESS_H

#include "bml/bml.h"

/* Another job, of which this process has met some ranks. */
struct bml_job {
    struct link in_table;
    uint64_t id;
    uint32_t first, size; /* of its run of indices */
    size_t junctions;     /* how many have a rank of it on their far side */
    size_t meetings;      /* how many of those are still being made */
    bool has_ended;       /* a rank of it is gone, and a job ends as a whole */
    bool is_unused;       /* the engine's owner no longer names any of its ranks */
    struct bml_foreigner {
        struct bml_junction *junction; /* the one that leads to it; or null */
        uint32_t mesh_rank;
        uint32_t leader; /* the job's lowest rank on its host */
    } ranks[];
};

/* Before the fence. */
enum tern_status bml_open_processes(struct bml *bml);
void bml_free_processes(struct bml *bml);

/* Sets `own_job`. It may wait for the launcher. */
enum tern_status bml_identify_job(struct bml *bml);

/* The job with that id, which is added to the table if need be; null without memory. */
struct bml_job *bml_add_job(struct bml *bml, uint64_t id, uint32_t size);

/* Frees the job and its peers. No client may have work with them. */
void bml_remove_job(struct bml *bml, struct bml_job *job);

static inline bool bml_is_foreign(const struct bml *bml, uint32_t process)
{
    return process >= bml->host.exchange->size;
}

/* Of a foreign process. */
struct bml_job *bml_job_of(const struct bml *bml, uint32_t process);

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

/* Frees a peer that has failed or was never connected, and has nothing in its queue. */
void bml_forget_peer(struct bml *bml, uint32_t process);

void bml_set_state(struct bml_peer *peer, enum bml_peer_state state);

/* "rank 3 on node7", for a message. */
struct bml_name {
    char text[112];
};
struct bml_name bml_name_of(const struct bml *bml, uint32_t process);

/* Before the fence: publishes what bml_name_of looks up. */
enum tern_status bml_publish_name(const struct btl_host *host);

#endif
