/* Datagram sockets in the abstract namespace, which leave no file behind. They pass descriptors
 * between a host's processes where /proc or pidfd_getfd may be forbidden. Anyone in the network
 * namespace can send to one, so a message starts with a secret of its recipient's. */
#ifndef TERN_OPAL_SYS_LOCAL_SOCKET_H
#define TERN_OPAL_SYS_LOCAL_SOCKET_H

#include "opal/util/status.h"

#include <stdbool.h>
#include <sys/uio.h>

struct local_socket_name {
    uint8_t length;
    char text[7]; /* the kernel chooses a zero byte and five digits */
};

enum tern_status local_socket_open(int *own, struct local_socket_name *name);

/* False with errno set. */
bool local_socket_send(int own, struct local_socket_name to, struct iovec message, int descriptor,
                       bool may_wait);

/* Takes the next message that has this length and starts with this secret, if one has come.
 * `*descriptor` is -1 if there was no room for it. After false, the message's bytes are garbage. */
bool local_socket_receive(int own, uint64_t secret, struct iovec message, int *descriptor);

/* Sends a byte. If that fails, the sleeper is only delayed until its time limit. */
void local_socket_wake(int own, struct local_socket_name to);
void local_socket_drain(int own);

/* Whether its owner has closed it or died. This wakes nobody. */
bool local_socket_is_gone(struct local_socket_name name);

#endif
