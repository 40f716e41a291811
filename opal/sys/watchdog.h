/* Open MPI's launchers end a job by telling every host, and wait for each answer for as long as TCP
 * retransmits: about 15 minutes on a dead link. And PMIx 5.0.8 can deadlock in them, if they kill a
 * rank that is looking up another host's. A watchdog cuts both short. */
#ifndef TERN_OPAL_SYS_WATCHDOG_H
#define TERN_OPAL_SYS_WATCHDOG_H

#include <stdint.h>
#include <sys/types.h>

/* Starts a process that kills the launcher `process` once one of its TCP connections has gone
 * unanswered for `timeout` nanoseconds, or each look in that time has found all its threads waiting
 * for locks. The watchdog exits when the launcher does. It is detached, so the caller has no child
 * to wait for. */
void watchdog_start(pid_t process, uint64_t timeout);

#endif
