/* The messages between two roots. */
#include "bml/bml.h"
#include "bml/port_call.h"

#include <stdlib.h>
#include <string.h>

/* In this process's byte order, so that the version shows a different order too. */
struct head {
    uint32_t version, code;
    uint64_t bytes;
};
static const uint32_t VERSION = UINT32_C(0x7465726e) + BML_WIRE_VERSION;

/* Steps past what a send or a receive has moved. */
static enum tern_status advance(struct iovec *rest, ssize_t moved)
{
    if (moved > 0)
        *rest = (struct iovec){(char *)rest->iov_base + moved, rest->iov_len - (size_t)moved};
    if (moved > 0 || is_temporary(moved))
        return TERN_PENDING;
    return status_fail(TERN_UNREACHABLE, "lost the connection to the other group: %s",
                       moved ? strerror(errno) : "its root has closed it, or has ended");
}

/* Both at once, as neither end reads while it is blocked in a write. */
static enum tern_status transfer(int socket, struct port_waiter *waiter, struct iovec out,
                                 struct iovec in)
{
    enum tern_status status = TERN_PENDING;
    while (status == TERN_PENDING && (out.iov_len || in.iov_len)) {
        short events = (short)((out.iov_len ? POLLOUT : 0) | (in.iov_len ? POLLIN : 0));
        if (poll(&(struct pollfd){socket, events, 0}, 1, TURN_MILLISECONDS) <= 0)
            status = waiter->check(waiter);
        if (status == TERN_PENDING && out.iov_len)
            status =
                advance(&out, send(socket, out.iov_base, out.iov_len, MSG_DONTWAIT | MSG_NOSIGNAL));
        if (status == TERN_PENDING && in.iov_len)
            status = advance(&in, recv(socket, in.iov_base, in.iov_len, MSG_DONTWAIT));
    }
    return status == TERN_PENDING ? TERN_OK : status;
}

enum tern_status port_swap(int socket, struct port_waiter *waiter, struct port_message out,
                           struct port_message *in)
{
    struct head own = {VERSION, out.code, out.body.bytes}, theirs = {0};
    *in = (struct port_message){0};
    enum tern_status status = transfer(socket, waiter, (struct iovec){&own, sizeof own},
                                       (struct iovec){&theirs, sizeof theirs});
    if (status != TERN_OK)
        return status;
    if (theirs.version != VERSION)
        return status_fail(TERN_FAILED,
                           "the other group does not run this version of Tern, in this byte order");
    if (theirs.bytes > PTRDIFF_MAX || !(in->body.data = malloc(theirs.bytes + 1)))
        return status_fail(TERN_NO_MEMORY, "out of memory");
    in->code = theirs.code;
    in->body.bytes = theirs.bytes;
    return transfer(socket, waiter, (struct iovec){out.body.data, out.body.bytes},
                    (struct iovec){in->body.data, in->body.bytes});
}
