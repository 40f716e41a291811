/* Kills a rank at each step of a call. A step is the start or the end of one of the rank's sends
 * and receives, Tern's own included. test/support/death.py runs the jobs. */
#ifndef TEST_SUPPORT_DEATH_H
#define TEST_SUPPORT_DEATH_H

#include "test/support/harness.h"

/* This process gets SIGKILL after that many more steps; for 0, at once. */
void death_after(int steps);

/* Runs each of `scenes` scenes many times, on a communicator of `ranks` processes that returns its
 * errors. One of them is the victim: each rank in turn, dying after 0, 1, 2... steps, until it
 * outlives the scene. `play` sets up, calls death_arm, makes the calls under test and cleans up.
 *
 * The world's first `ranks` - 1 processes always survive, and the others are victims one after
 * another, so a death costs one process rather than a job. This never returns. */
_Noreturn void death_sweep(int ranks, int scenes, void (*play)(MPI_Comm comm, int scene));

/* For every process of a scene: waits until all have set up. The victim's steps count from here. */
void death_arm(void);

/* The victim's rank in the scene's communicator. */
int death_victim(void);

/* Checks that a call succeeded or gave MPI_ERR_PROC_ABORTED, and is true if it succeeded. A failure
 * is an error too if the victim then outlives the scene. */
#define CHECK_SURVIVED(call) death_check(__FILE__, __LINE__, #call, (call))

bool death_check(const char *file, int line, const char *what, int code);

#endif
