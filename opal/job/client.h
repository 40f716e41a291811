/* The interface between job.c and its launcher clients (PMIx, PMI-1 and the singleton), and the
 * helpers that they share. */
#ifndef TERN_OPAL_JOB_CLIENT_H
#define TERN_OPAL_JOB_CLIENT_H

#include "opal/job/board.h"
#include "opal/job/job.h"
#include "opal/job/pmi1_socket.h"
#include "opal/util/list.h"

#include <stdbool.h>
#include <sys/types.h>

/* The first member of each client's state. job.c allocates `bytes` zeroed bytes for that state and
 * frees them. */
struct job_client {
    struct job job;
    const struct job_protocol *protocol;
    pid_t owner;           /* a forked child shares the connection, and must not use it */
    uint32_t *local_ranks; /* from malloc, in any order; job.c sorts and frees them */
    uint32_t joins;        /* how many times this process has joined before */
    bool has_mpirun;       /* the launcher is Tern's */
    bool follows_another;  /* a script ran another MPI program as this rank first */
    bool is_last;          /* the launcher allows no later join */
    /* Each is null if the launcher has none. One that has a spawner has a board. */
    struct board *board;
    const struct job_spawner *spawner;
    struct link names;          /* that this process has published */
    struct pmi1_socket adopter; /* to an mpirun that this process has started; else no `reply` */
};

static inline struct job_client *job_client_of(struct job *job)
{
    return CONTAINER_OF(job, struct job_client, job);
}

enum { JOB_SPAWN_ID_MAX = 17 };

/* How another launcher is made to spawn. */
struct job_spawner {
    /* Starts a job of `count` relays. `hosts` is HOST:COUNT,... in the order of the ranks, or null
     * to leave that to the launcher. It may be cut up in place. */
    enum tern_status (*start_relays)(struct job_client *client, const char *id, uint32_t count,
                                     char *hosts);
    /* In one of those relays. */
    bool (*read_id)(struct job_client *client, char id[JOB_SPAWN_ID_MAX]);
};

struct job_protocol {
    size_t bytes;
    /* Fills in `job`, except for its exchange's `local_ranks`. */
    enum tern_status (*join)(struct job_client *client);
    void (*leave)(struct job_client *client);
    /* Asks the launcher to end the job. The caller then exits. */
    void (*abort)(struct job_client *client, int code);
    /* PMI-1 only: waits until no request is unanswered, so that the caller may make one. */
    struct pmi1_socket *(*idle_socket)(struct job_client *client);
};

extern const struct job_protocol job_singleton, job_pmi1, job_pmix;

/* The number in an environment variable, or -1 if it holds none that is in 0..INT32_MAX. */
int32_t job_variable(const char *name);

/* Whether the descriptor is the pipe that WIRE_LIFELINE_VARIABLE describes. */
bool job_is_lifeline(int descriptor);

/* Steps of leaving. In a forked child they only free. */
void job_unpublish_all(struct job_client *client);
void job_leave_adopter(struct job_client *client);

/* Allocates `client->local_ranks`. */
enum tern_status job_reserve_local_ranks(struct job_client *client, size_t count);

/* Collective: finds the local ranks, in ascending order, through the exchange itself. It takes two
 * fences. */
enum tern_status job_compare_hosts(struct job_client *client);

/* FNV-1a: adds `text` and its terminator to a hash. */
#define JOB_HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t job_hash(uint64_t hash, const char *text);

#endif
