#include "btl/sm/socket.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { DRAIN_AT_MOST = 64 };

struct descriptor_space {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
};

static socklen_t address_of(struct sm_socket_name name, struct sockaddr_un *address)
{
    size_t length = size_min(name.length, sizeof name.text);
    address->sun_family = AF_UNIX;
    memcpy(address->sun_path, name.text, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
}

enum tern_status sm_socket_open(int *own, struct sm_socket_name *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t length = sizeof address;
    *own = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (*own < 0 || bind(*own, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
        getsockname(*own, (struct sockaddr *)&address, &length) != 0)
        return status_fail(TERN_FAILED, "shared memory needs a local socket: %s", strerror(errno));
    name->length =
        (uint8_t)size_min(length - offsetof(struct sockaddr_un, sun_path), sizeof name->text);
    memcpy(name->text, address.sun_path, name->length);
    return TERN_OK;
}

bool sm_socket_grant(int own, struct sm_socket_name to, struct sm_grant grant, int descriptor,
                     bool may_wait)
{
    struct sockaddr_un address = {0};
    struct descriptor_space space = {0};
    struct msghdr message = {.msg_name = &address,
                             .msg_namelen = address_of(to, &address),
                             .msg_iov = &(struct iovec){&grant, sizeof grant},
                             .msg_iovlen = 1,
                             .msg_control = &space,
                             .msg_controllen = sizeof space};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    while (sendmsg(own, &message, MSG_NOSIGNAL | (may_wait ? 0 : MSG_DONTWAIT)) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool sm_socket_receive(int own, uint64_t secret, struct sm_grant *grant, int *descriptor)
{
    for (int i = 0; i < DRAIN_AT_MOST; i++) {
        struct sm_grant got = {0};
        struct descriptor_space space = {0};
        struct msghdr message = {.msg_iov = &(struct iovec){&got, sizeof got},
                                 .msg_iovlen = 1,
                                 .msg_control = &space,
                                 .msg_controllen = CMSG_LEN(sizeof *descriptor)};
        ssize_t bytes = recvmsg(own, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (bytes < 0)
            break;
        struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
        *descriptor = -1;
        if (rights && rights->cmsg_type == SCM_RIGHTS &&
            rights->cmsg_len == CMSG_LEN(sizeof *descriptor))
            memcpy(descriptor, CMSG_DATA(rights), sizeof *descriptor);
        if (bytes == sizeof got && got.secret == secret) {
            *grant = got;
            return true;
        }
        if (*descriptor >= 0)
            close(*descriptor);
    }
    return false;
}

enum tern_status sm_socket_accept(int own, struct sm_socket_name from, struct sm_grant *grant,
                                  int *descriptor)
{
    /* There is no deadline, as the sender may be stopped in a debugger. */
    for (bool is_gone = false; !sm_socket_receive(own, grant->secret, grant, descriptor);) {
        if (poll(&(struct pollfd){.fd = own, .events = POLLIN}, 1, is_gone ? 0 : 1000) != 0)
            continue;
        if (is_gone)
            return status_fail(TERN_FAILED,
                               "this host's first rank sent no shared memory: it has ended, or is "
                               "in another network namespace");
        is_gone = sm_socket_is_gone(from);
    }
    if (*descriptor < 0)
        return status_fail(TERN_FAILED,
                           "no file descriptor is left for shared memory; raise `ulimit -n`");
    return TERN_OK;
}

/* A wake-up that cannot be sent only delays the sleeper until its time limit. */
void sm_socket_wake(int own, struct sm_socket_name to)
{
    struct sockaddr_un address = {0};
    socklen_t length = address_of(to, &address);
    sendto(own, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL, (struct sockaddr *)&address, length);
}

bool sm_socket_is_gone(struct sm_socket_name name)
{
    struct sockaddr_un address = {0};
    socklen_t length = address_of(name, &address);
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    bool gone = connect(probe, (struct sockaddr *)&address, length) != 0 && errno == ECONNREFUSED;
    close(probe);
    return gone;
}

void sm_socket_drain(int own)
{
    char byte;
    for (int i = 0; i < DRAIN_AT_MOST && recv(own, &byte, 1, MSG_DONTWAIT) >= 0; i++)
        continue;
}
