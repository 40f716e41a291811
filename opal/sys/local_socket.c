#include "opal/sys/local_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { DRAIN_AT_MOST = 64, MOST_HELD = 32, LONGEST_HELD = 64 };

struct held_message {
    size_t length; /* 0 if the place is free */
    int descriptor;
    char bytes[LONGEST_HELD];
};

/* See local_socket_share. A process cannot make sockets in another namespace, so all exchanges use
 * this one, and messages wait in `held` for the exchange that has their secret. */
static struct {
    pthread_mutex_t mutex; /* guards the rest */
    const void *owner;
    int socket;
    ino_t inode;
    struct local_socket_name name;
    struct held_message held[MOST_HELD];
    size_t evictions;
} shared = {.mutex = PTHREAD_MUTEX_INITIALIZER, .socket = -1};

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

static enum tern_status fail_to_open(void)
{
    return status_fail(TERN_FAILED, "shared memory needs a local socket: %s", strerror(errno));
}

struct local_socket_name local_socket_name_from(uint64_t number)
{
    struct local_socket_name name = {.length = sizeof name.text};
    for (size_t i = 1; i < sizeof name.text; i++, number /= 16)
        name.text[i] = "0123456789abcdef"[number % 16];
    return name;
}

enum tern_status local_socket_bind(int *own, struct local_socket_name name)
{
    struct sockaddr_un address = {0};
    socklen_t length = address_of(name, &address);
    *own = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return *own >= 0 && bind(*own, (struct sockaddr *)&address, length) == 0 ? TERN_OK
                                                                             : fail_to_open();
}

enum tern_status local_socket_autobind(int *own, struct local_socket_name *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t length = sizeof address;
    /* Bound to an empty name, a socket gets one from the kernel. */
    if (local_socket_bind(own, (struct local_socket_name){0}) != TERN_OK ||
        getsockname(*own, (struct sockaddr *)&address, &length) != 0)
        return fail_to_open();
    name->length =
        (uint8_t)size_min(length - offsetof(struct sockaddr_un, sun_path), sizeof name->text);
    memcpy(name->text, address.sun_path, name->length);
    return TERN_OK;
}

static ino_t inode_of(int socket)
{
    struct stat file;
    return fstat(socket, &file) == 0 ? file.st_ino : 0;
}

static void drop(struct held_message *held)
{
    if (held->length && held->descriptor >= 0)
        close(held->descriptor);
    held->length = 0;
}

void local_socket_share(const void *owner, int socket, struct local_socket_name name)
{
    pthread_mutex_lock(&shared.mutex);
    if (!shared.owner) {
        shared.owner = owner;
        shared.socket = socket;
        shared.inode = socket >= 0 ? inode_of(socket) : 0;
        shared.name = name;
    } else if (socket >= 0) {
        close(socket);
    }
    pthread_mutex_unlock(&shared.mutex);
}

void local_socket_unshare(const void *owner)
{
    pthread_mutex_lock(&shared.mutex);
    if (shared.owner == owner) {
        for (size_t i = 0; i < MOST_HELD; i++)
            drop(&shared.held[i]);
        if (shared.socket >= 0)
            close(shared.socket);
        shared.owner = NULL;
        shared.socket = -1;
    }
    pthread_mutex_unlock(&shared.mutex);
}

enum tern_status local_socket_open(int *own, struct local_socket_name *name)
{
    enum tern_status status = TERN_OK;
    pthread_mutex_lock(&shared.mutex);
    if (shared.socket < 0)
        status = local_socket_autobind(own, name);
    else if ((*own = fcntl(shared.socket, F_DUPFD_CLOEXEC, 0)) < 0)
        status = fail_to_open();
    else
        *name = shared.name;
    pthread_mutex_unlock(&shared.mutex);
    return status;
}

bool local_socket_send(int own, struct local_socket_name to, struct iovec message, int descriptor,
                       bool may_wait)
{
    struct sockaddr_un address = {0};
    struct descriptor_space space = {0};
    struct msghdr header = {.msg_name = &address,
                            .msg_namelen = to.length ? address_of(to, &address) : 0,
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

ssize_t local_socket_take(int own, struct iovec message, int flags, int *descriptor)
{
    struct descriptor_space space = {0};
    struct msghdr header = {.msg_iov = &message,
                            .msg_iovlen = 1,
                            .msg_control = &space,
                            .msg_controllen = CMSG_LEN(sizeof *descriptor)};
    ssize_t bytes = recvmsg(own, &header, flags | MSG_CMSG_CLOEXEC);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
    *descriptor = -1;
    if (bytes >= 0 && rights && rights->cmsg_type == SCM_RIGHTS &&
        rights->cmsg_len == CMSG_LEN(sizeof *descriptor))
        memcpy(descriptor, CMSG_DATA(rights), sizeof *descriptor);
    return bytes;
}

static bool receive_alone(int own, uint64_t secret, struct iovec message, int *descriptor)
{
    for (int i = 0; i < DRAIN_AT_MOST; i++) {
        ssize_t bytes = local_socket_take(own, message, MSG_DONTWAIT, descriptor);
        if (bytes < 0)
            break;
        if ((size_t)bytes == message.iov_len &&
            memcmp(message.iov_base, &secret, sizeof secret) == 0)
            return true;
        if (*descriptor >= 0)
            close(*descriptor);
    }
    return false;
}

static bool claim_held(uint64_t secret, struct iovec message, int *descriptor)
{
    for (struct held_message *held = shared.held; held < shared.held + MOST_HELD; held++)
        if (held->length == message.iov_len && memcmp(held->bytes, &secret, sizeof secret) == 0) {
            memcpy(message.iov_base, held->bytes, held->length);
            *descriptor = held->descriptor;
            held->length = 0;
            return true;
        }
    return false;
}

/* False if no message has come. One that nobody claims, such as a stranger's, gives way in time. */
static bool hold_next(void)
{
    struct held_message next, *place = shared.held;
    ssize_t bytes = local_socket_take(shared.socket, (struct iovec){next.bytes, sizeof next.bytes},
                                      MSG_DONTWAIT, &next.descriptor);
    if (bytes < 0)
        return false;
    next.length = size_max((size_t)bytes, 1);
    while (place < shared.held + MOST_HELD && place->length)
        place++;
    if (place == shared.held + MOST_HELD)
        drop(place = &shared.held[shared.evictions++ % MOST_HELD]);
    *place = next;
    return true;
}

bool local_socket_receive(int own, uint64_t secret, struct iovec message, int *descriptor)
{
    pthread_mutex_lock(&shared.mutex);
    bool is_shared = shared.socket >= 0 && inode_of(own) == shared.inode, has_come = false;
    for (int i = 0; is_shared && i <= DRAIN_AT_MOST; i++)
        if ((has_come = claim_held(secret, message, descriptor)) || !hold_next())
            break;
    pthread_mutex_unlock(&shared.mutex);
    return is_shared ? has_come : receive_alone(own, secret, message, descriptor);
}

void local_socket_wake(int own, struct local_socket_name to)
{
    struct sockaddr_un address = {0};
    socklen_t length = address_of(to, &address);
    sendto(own, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL, (struct sockaddr *)&address, length);
}

bool local_socket_is_gone(int probe, struct local_socket_name name)
{
    struct sockaddr_un address = {0};
    socklen_t length = address_of(name, &address);
    int used = probe >= 0 ? probe : socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (used < 0)
        return false;
    bool gone = connect(used, (struct sockaddr *)&address, length) != 0 && errno == ECONNREFUSED;
    if (used != probe)
        close(used);
    return gone;
}

void local_socket_drain(int own)
{
    char byte;
    for (int i = 0; i < DRAIN_AT_MOST && recv(own, &byte, 1, MSG_DONTWAIT) >= 0; i++)
        continue;
}
