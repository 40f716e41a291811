/* What /proc says of the processes between a launcher and a rank. */
#ifndef TERN_OPAL_JOB_LINEAGE_H
#define TERN_OPAL_JOB_LINEAGE_H

#include <stdbool.h>
#include <sys/types.h>

/* 0 if it cannot be told. */
pid_t lineage_parent(pid_t process);

/* As its launcher numbers it; -1 if it cannot be told. */
long lineage_rank(pid_t process);

/* Whether the process started with the number that this one has for the variable. */
bool lineage_shares_variable(pid_t process, const char *name);

bool lineage_closes_on_exec(pid_t process, int descriptor);

#endif
