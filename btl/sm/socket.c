#include "btl/sm/socket.h"

#include <poll.h>

bool sm_socket_grant(int own, struct local_socket_name to, struct sm_grant grant, int descriptor,
                     bool may_wait)
{
    return local_socket_send(own, to, (struct iovec){&grant, sizeof grant}, descriptor, may_wait);
}

bool sm_socket_receive(int own, uint64_t secret, struct sm_grant *grant, int *descriptor)
{
    struct sm_grant got;
    bool has_come = local_socket_receive(own, secret, (struct iovec){&got, sizeof got}, descriptor);
    if (has_come)
        *grant = got;
    return has_come;
}

enum tern_status sm_socket_accept(int own, int probe, struct local_socket_name from,
                                  struct sm_grant *grant, int *descriptor)
{
    /* There is no deadline, as the sender may be stopped in a debugger. */
    for (bool is_gone = false; !sm_socket_receive(own, grant->secret, grant, descriptor);) {
        if (poll(&(struct pollfd){.fd = own, .events = POLLIN}, 1, is_gone ? 0 : 1000) != 0)
            continue;
        if (is_gone)
            return status_fail(TERN_FAILED,
                               "this host's first rank sent no shared memory: it has ended, or is "
                               "in another network namespace and /proc is not mounted");
        is_gone = local_socket_is_gone(probe, from);
    }
    if (*descriptor < 0)
        return status_fail(TERN_FAILED,
                           "no file descriptor is left for shared memory; raise `ulimit -n`");
    return TERN_OK;
}
