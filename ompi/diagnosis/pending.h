/* Asking running ranks, from outside, what they wait for. pending.c is one of mpirun's sources. */
#ifndef TERN_OMPI_DIAGNOSIS_PENDING_H
#define TERN_OMPI_DIAGNOSIS_PENDING_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* Prints the view of each rank, or of its descendants if it is a wrapper. An entry
 * of 0 is passed over. Takes at most about 1.5 seconds, and calls `serve` all the while, as a rank
 * may first need an answer from its launcher. With `are_launchers`, each entry runs a whole job. */
void pending_print(const pid_t *ranks, size_t count, bool are_launchers, FILE *to,
                   void (*serve)(void *), void *argument);

/* Prints the view of every rank below a launcher of any kind, and returns an exit status. */
int pending_command(pid_t launcher);

#endif
