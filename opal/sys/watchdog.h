/* Open MPI's launchers end a job by telling every host, and wait for each answer for as long as TCP
 * retransmits: about 15 minutes on a dead link. A watchdog cuts that short. */
#ifndef TERN_OPAL_SYS_WATCHDOG_H
#define TERN_OPAL_SYS_WATCHDOG_H

#include <stdint.h>
#include <sys/types.h>

/* Starts a watchdog that ends the launcher `process` once one of its connections has gone
 * unanswered for `patience` nanoseconds, and that itself ends with the launcher. It is nobody's
 * child here. */
void watchdog_start(pid_t process, uint64_t patience);

#endif
