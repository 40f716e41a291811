/* Where a rank is asked for its view: a stream socket in the abstract namespace, which leaves no
 * file. A connection is itself the query. The rank writes its view when it next waits or polls, and
 * closes. */
#ifndef TERN_OMPI_DIAGNOSIS_QUERY_SOCKET_H
#define TERN_OMPI_DIAGNOSIS_QUERY_SOCKET_H

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

static inline int query_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* `rank` is the pid that the rank knows itself by. Ranks in several PID namespaces may have the
 * same one, so a rank that finds the name taken with `pid_namespace` 0 uses that of its namespace.
 */
static inline socklen_t query_address(pid_t rank, uint64_t pid_namespace,
                                      struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                          "tern.view.%d.%" PRIu64, rank, pid_namespace);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* Anybody may bind or connect to any name, so each end checks the other. All -1 if unknown. */
static inline struct ucred query_peer(int connection)
{
    struct ucred other = {-1, (uid_t)-1, (gid_t)-1};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &other, &(socklen_t){sizeof other});
    return other;
}

#endif
