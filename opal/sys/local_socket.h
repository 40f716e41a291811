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
    char text[15]; /* a zero byte, and digits */
};

/* A name that is free in every network namespace, if the number is random. */
struct local_socket_name local_socket_name_from(uint64_t number);

/* These two make a socket in this process's network namespace. */
enum tern_status local_socket_bind(int *own, struct local_socket_name name);
enum tern_status local_socket_autobind(int *own, struct local_socket_name *name);

/* Gives a socket that can reach those of the job's other ranks on this host, for one exchange of
 * descriptors. Only the secret keeps its messages apart from those of other exchanges. */
enum tern_status local_socket_open(int *own, struct local_socket_name *name);

/* Takes over a socket of the network namespace where the job's ranks meet, which local_socket_open
 * then hands out. With -1, that namespace is this process's own. Until its owner unshares, the
 * first call holds: a job starts before it connects to others, whose ranks may meet elsewhere. */
void local_socket_share(const void *owner, int socket, struct local_socket_name name);
void local_socket_unshare(const void *owner);

/* A connected socket, of any type, takes an empty name. False with errno set. */
bool local_socket_send(int own, struct local_socket_name to, struct iovec message, int descriptor,
                       bool may_wait);

/* As recv, on any type of socket. `*descriptor` is the one that came with the bytes, or -1. */
ssize_t local_socket_take(int own, struct iovec message, int flags, int *descriptor);

/* Takes the next message that has this length and starts with this secret, if one has come.
 * `*descriptor` is -1 if there was no room for it. After false, the message's bytes are garbage. */
bool local_socket_receive(int own, uint64_t secret, struct iovec message, int *descriptor);

/* Sends a byte. If that fails, the sleeper is only delayed until its time limit. */
void local_socket_wake(int own, struct local_socket_name to);
void local_socket_drain(int own);

/* Whether its owner has closed it or died. This wakes nobody. `probe` is a spare socket of the
 * name's network namespace, or -1 if that is this process's. */
bool local_socket_is_gone(int probe, struct local_socket_name name);

#endif
