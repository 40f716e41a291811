/* The barriers in which a job's ranks agree to close their engines.
 *
 * A rank comes here from MPI_Finalize, or as it exits. It calls ending_vote, and then ending_close
 * if all ranks were willing, or else ending_stay. Each pair is collective over the job. */
#ifndef TERN_OMPI_RUNTIME_ENDING_H
#define TERN_OMPI_RUNTIME_ENDING_H

#include <stdbool.h>

/* Leaves `*stays` true if any rank passed true. Once it returns, no rank posts another receive in
 * the world model. A lost peer is an error, and `*stays` then means nothing. */
int ending_vote(bool *stays);

/* After ending_vote has failed: waits for the ranks that are left. */
void ending_await_survivors(void);

/* Delivers or withdraws every send. Once it returns, nobody needs this process. A lost peer is an
 * error, but no reason to stop half way. */
int ending_close(bool has_voted);

/* The same for only what the world model has left under way. The engine goes on. */
int ending_stay(bool has_voted);

/* While a rank that is exiting with `status` waits for the vote: if another rank wants to make a
 * communicator with it, which could never finish, the job ends. */
void ending_watch_for_callers(int status);
void ending_stop_watching(void);

#endif
