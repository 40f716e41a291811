/* The interface between job.c and its launcher clients (PMIx, PMI-1 and the singleton), and the
 * helpers that they share. */
#ifndef TERN_OPAL_JOB_CLIENT_H
#define TERN_OPAL_JOB_CLIENT_H

#include "opal/job/job.h"

#include <stdbool.h>
#include <sys/types.h>

/* The first member of each client's state. job.c allocates `bytes` zeroed bytes for that state and
 * frees them. */
struct job_client {
    struct job job;
    const struct job_protocol *protocol;
    pid_t owner;           /* a forked child shares the connection, and must not use it */
    uint32_t *local_ranks; /* from malloc, in any order; job.c sorts and frees them */
};

struct job_protocol {
    size_t bytes;
    /* Fills in `job`, except for its exchange's `local_ranks`. */
    enum tern_status (*join)(struct job_client *client);
    void (*leave)(struct job_client *client);
    /* Asks the launcher to end the job. The caller then exits. */
    void (*abort)(struct job_client *client, int code);
};

extern const struct job_protocol job_singleton, job_pmi1, job_pmix;

/* The number in an environment variable, or -1 if it holds none that is in 0..INT32_MAX. */
int32_t job_variable(const char *name);

/* Allocates `client->local_ranks`. */
enum tern_status job_reserve_local_ranks(struct job_client *client, size_t count);

/* Collective: finds the local ranks, in ascending order, through the exchange itself. It takes two
 * fences. */
enum tern_status job_compare_hosts(struct job_client *client);

/* FNV-1a: adds `text` and its terminator to a hash. */
#define JOB_HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t job_hash(uint64_t hash, const char *text);

#endif
