/* The two routes of a spawn: to Tern's mpirun (spawn_mpirun.c), or to another launcher that starts
 * a relay for each child (spawn_relays.c). docs/contributing/spawning.md describes them. */
#ifndef TERN_OPAL_JOB_SPAWN_H
#define TERN_OPAL_JOB_SPAWN_H

#include "opal/job/client.h"
#include "opal/job/spawn_request.h"

struct job_spawn {
    struct job_client *client;
    const struct spawn_route *route;
    uint64_t check_at; /* the launcher is not asked again before then */
    uint64_t id;       /* the route's name for it */
    size_t request_bytes;
};

struct spawn_route {
    /* `bytes` are those of `request`. TERN_UNAVAILABLE if the launcher does not spawn. */
    enum tern_status (*start)(struct job_spawn *spawn, const struct spawn_request *request,
                              struct modex_blob bytes);
    enum tern_status (*check)(struct job_spawn *spawn);
    void (*end)(struct job_spawn *spawn, bool has_connected);
};

extern const struct spawn_route spawn_by_mpirun, spawn_by_relays;

/* As job_spawn, for a request that is written already. */
enum tern_status spawn_submit(struct job *job, struct modex_blob bytes, struct job_spawn **spawn);

/* ---- For a relay, which has joined the spawned job ---- */

enum spawn_verdict { SPAWN_UNDECIDED, SPAWN_CONNECTED, SPAWN_CANCELLED };

/* Gives the spawn's id, and its request, which the caller frees. TERN_NOT_FOUND, with the id, if
 * the parent has ended the spawn already. */
enum tern_status spawn_fetch_request(struct job *job, uint64_t *id, struct modex_blob *bytes);

/* Tells the parent why the children will not connect. Returns whether this relay was the first, and
 * so must call spawn_withdraw_failure after the verdict. */
bool spawn_post_failure(struct job *job, uint64_t id, const char *text);
void spawn_withdraw_failure(struct job *job, uint64_t id);

enum tern_status spawn_read_verdict(struct job *job, uint64_t id, enum spawn_verdict *verdict);

#endif
