/* A port: where a process of another job, which has no transport to this one yet, can call. It is a
 * TCP socket on each interface that the tcp transport would use. Its name lists those, and holds
 * the secret that a caller must show. The connection serves only to arrange a meeting.
 *
 * None of this needs the engine's lock. Any number of threads may accept on one port. */
#ifndef TERN_BML_PORT_H
#define TERN_BML_PORT_H

#include "opal/job/job.h"
#include "opal/job/modex.h"

struct bml_port;

/* Asked every few milliseconds while a call waits. Anything but TERN_PENDING ends the call. */
struct port_waiter {
    enum tern_status (*check)(struct port_waiter *waiter);
};

enum tern_status port_open(struct bml_port **opened, char name[JOB_PORT_MAX]);
/* Callers that still wait are refused. No thread may be accepting. */
void port_close(struct bml_port *port);

/* Both give a connection, which the caller closes. A caller waits until it is accepted. `timeout`
 * is in nanoseconds, for a host that does not answer. TERN_NOT_FOUND: there is no such port. */
enum tern_status port_accept(struct bml_port *port, uint64_t timeout, struct port_waiter *waiter,
                             int *socket);
enum tern_status port_connect(const char *name, uint64_t timeout, struct port_waiter *waiter,
                              int *socket);

struct port_message {
    uint32_t code;
    struct modex_blob body;
};

/* Sends one message and receives one, on any stream socket, and reads nothing beyond it. The caller
 * frees the body in any case. */
enum tern_status port_swap(int socket, struct port_waiter *waiter, struct port_message out,
                           struct port_message *in);

#endif
