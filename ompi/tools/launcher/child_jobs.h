/* The jobs that this mpirun's ranks have spawned. Each is run by a further mpirun, a child of this
 * one, which may hand over to another launcher as any mpirun does.
 *
 * Until the parent says that the children have connected, a failure is only kept for the parent to
 * ask about. From then on it is a failure of this mpirun's job. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_CHILD_JOBS_H
#define TERN_OMPI_TOOLS_LAUNCHER_CHILD_JOBS_H

#include "ompi/tools/launcher/launch.h"

#include <poll.h>

/* The further mpirun gets this, then its job's number, then ordinary options. Its standard input is
 * the spawn_request. */
#define CHILD_JOB_OPTION "--run-spawned"

/* Its descriptor for a hostfile, which serves the programs that name no hosts. */
enum { FREE_SLOTS_DESCRIPTOR = 4 };

/* Its descriptor for a socket to this mpirun, which sends nothing, and shuts down its own end to
 * have the job ended. Each message is one of these commands, or else a line that would have gone to
 * standard error before the ranks started. */
enum { UPLINK_DESCRIPTOR = 3 };
#define UPLINK_FAILED "failed"           /* status=N text=MESSAGE */
#define UPLINK_ENDING "ending"           /* the whole run must end */
#define UPLINK_UNFINALIZED "unfinalized" /* text=RANK_NAME */

/* Answers the request, if it is one of those to spawn. */
bool child_jobs_serve(struct launch *launch, struct rank *rank, const char *line);

/* Fills in `launch->child_count` entries, and reads from those that poll has marked. The jobs must
 * not change in between. */
void child_jobs_watch(const struct launch *launch, struct pollfd *watched);
void child_jobs_listen(struct launch *launch, const struct pollfd *watched);

/* Does nothing unless `pid` ran a child job. `wait_status` is waitpid's. */
void child_jobs_reap(struct launch *launch, pid_t pid, int wait_status);

void child_jobs_signal(const struct launch *launch, int signal);

/* Ends the jobs for which `parent` has given no verdict; with a null `parent`, all. */
void child_jobs_end(struct launch *launch, const struct rank *parent);

/* Kills the mpirun of a job that has not ended in time, and frees those that are done with. Returns
 * the next deadline, or 0. */
uint64_t child_jobs_tidy(struct launch *launch, uint64_t now);

/* Fills in `launch->child_count` entries; 0 for a job that has ended. */
void child_jobs_list(const struct launch *launch, pid_t *pids);

#endif
