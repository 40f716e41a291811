#include "opal/sys/local_socket.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { DRAIN_AT_MOST = 64 };

struct descriptor_space {
    _Alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
};

static socklen_t address_of(struct local_socket_name name, struct sockaddr_un *address)
{
    size_t length = size_min(name.length, sizeof name.text);
    address->sun_family = AF_UNIX;
    memcpy(address->sun_path, name.text, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
}

enum tern_status local_socket_open(int *own, struct local_socket_name *name)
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

bool local_socket_send(int own, struct local_socket_name to, struct iovec message, int descriptor,
                       bool may_wait)
{
    struct sockaddr_un address = {0};
    struct descriptor_space space = {0};
    struct msghdr header = {.msg_name = &address,
                            .msg_namelen = address_of(to, &address),
                            .msg_iov = &message,
                            .msg_iovlen = 1,
                            .msg_control = &space,
                            .msg_controllen = sizeof space};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    while (sendmsg(own, &header, MSG_NOSIGNAL | (may_wait ? 0 : MSG_DONTWAIT)) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool local_socket_receive(int own, uint64_t secret, struct iovec message, int *descriptor)
{
    for (int i = 0; i < DRAIN_AT_MOST; i++) {
        struct descriptor_space space = {0};
        struct msghdr header = {.msg_iov = &message,
                                .msg_iovlen = 1,
                                .msg_control = &space,
                                .msg_controllen = CMSG_LEN(sizeof *descriptor)};
        ssize_t bytes = recvmsg(own, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (bytes < 0)
            break;
        struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
        *descriptor = -1;
        if (rights && rights->cmsg_type == SCM_RIGHTS &&
            rights->cmsg_len == CMSG_LEN(sizeof *descriptor))
            memcpy(descriptor, CMSG_DATA(rights), sizeof *descriptor);
        if ((size_t)bytes == message.iov_len &&
            memcmp(message.iov_base, &secret, sizeof secret) == 0)
            return true;
        if (*descriptor >= 0)
            close(*descriptor);
    }
    return false;
}

void local_socket_wake(int own, struct local_socket_name to)
{
    struct sockaddr_un address = {0};
    socklen_t length = address_of(to, &address);
    sendto(own, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL, (struct sockaddr *)&address, length);
}

bool local_socket_is_gone(struct local_socket_name name)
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

void local_socket_drain(int own)
{
    char byte;
    for (int i = 0; i < DRAIN_AT_MOST && recv(own, &byte, 1, MSG_DONTWAIT) >= 0; i++)
        continue;
}
