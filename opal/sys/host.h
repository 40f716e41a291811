/* Telling whether two processes that no launcher has placed share a host. */
#ifndef TERN_OPAL_SYS_HOST_H
#define TERN_OPAL_SYS_HOST_H

#include <stdint.h>

/* The same for processes that have the same kernel, host name, network namespace and user. They can
 * reach each other's local sockets and loopback, and may be trusted with each other's memory. */
uint64_t host_identity(void);

#endif
