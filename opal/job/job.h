/* Joining the job that a launcher started: by PMIx, by PMI-1, or alone as a singleton. And what a
 * process may ask of that launcher: to start another job, and to keep published names. Calls on
 * one job never overlap, with each other or with those of its exchange, except for job_abort. */
#ifndef TERN_OPAL_JOB_JOB_H
#define TERN_OPAL_JOB_JOB_H

#include "opal/job/exchange.h"

#include <stdbool.h>

struct job {
    struct exchange exchange;
    int32_t application; /* which program of the launch this is; -1 if unknown */
    int32_t universe;    /* how many processes could usefully run; -1 if unknown */
    bool reports_aborts; /* the launcher prints the aborting rank and its code */
    /* In a spawned job, what its parent gave to job_spawn; else null. */
    const char *parent_port;
};

/* Fails under a launcher that cannot be joined, rather than make each process a job of its own.
 * After job_leave a process may join again, unless its launcher forbids that. */
enum tern_status job_join(struct job **job);

/* Tells the launcher that this process ends normally, and frees the job. */
void job_leave(struct job *job);

/* Ends the whole job with `code`. `job` is null before joining and after leaving. */
_Noreturn void job_abort(struct job *job, int code);

/* ---- Spawning ---- */

/* A port's name is printable and has no blanks. This counts its terminating null. */
enum { JOB_PORT_MAX = 1024 };

struct job_program {
    const char *command;
    char *const *arguments; /* after the command; ends with a null, or is null */
    uint32_t count;         /* of processes */
    /* The info keys wdir, path, host, hostfile and env (lines of NAME=VALUE); null if not given. */
    const char *directory, *path, *host, *hostfile, *environment;
};

struct job_spawn;

/* Has the programs started as one job, without waiting for them. After TERN_OK the caller must call
 * job_spawn_end, before job_leave. */
enum tern_status job_spawn(struct job *job, const struct job_program programs[], size_t count,
                           const char *parent_port, struct job_spawn **spawn);

/* Does not wait for the children. TERN_PENDING while they may still connect; once they cannot, an
 * error that says why. */
enum tern_status job_spawn_check(struct job_spawn *spawn);

/* Frees `spawn`. Children that have connected are from now on part of the run. Others are ended,
 * and their failure is no failure of the run. */
void job_spawn_end(struct job_spawn *spawn, bool has_connected);

/* ---- Published names ---- */

/* The name is seen by all jobs under this launcher, and by this user's other jobs on this host,
 * until this process unpublishes it, leaves or dies. TERN_BAD_VALUE if it is published already. */
enum tern_status job_publish_name(struct job *job, const char *service, const char *port);

/* TERN_NOT_FOUND if the name is not published. */
enum tern_status job_look_up_name(struct job *job, const char *service, char *port, size_t room);

/* TERN_NOT_FOUND unless this process has published that name with that port. */
enum tern_status job_unpublish_name(struct job *job, const char *service, const char *port);

#endif
