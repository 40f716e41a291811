/* Sleeping until a lane has something to poll. */
#include "btl/uct/transport.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

static bool rings_doorbell(const struct lane *lane)
{
    return lane->iface && lane_is_ud(lane) &&
           lane->attr.cap.event_flags & UCT_IFACE_FLAG_EVENT_ASYNC_CB;
}

void sleep_on_event(void *transport, unsigned flags)
{
    (void)flags;
    eventfd_write(((const struct transport *)transport)->doorbell, 1);
}

int sleep_descriptor_of(const struct transport *transport, const struct lane *lane)
{
    int descriptor;
    if (rings_doorbell(lane))
        return transport->doorbell;
    return lane->iface && lane->attr.cap.event_flags & UCT_IFACE_FLAG_EVENT_FD &&
                   ucx.uct_iface_event_fd_get(lane->iface, &descriptor) == UCS_OK
               ? descriptor
               : -1;
}

/* A lone descriptor is used as it is: an epoll set around it would slow every packet. */
bool sleep_open(struct transport *transport)
{
    if (sleep_descriptor_of(transport, &transport->lanes[MEMORY]) < 0 &&
        sleep_descriptor_of(transport, &transport->lanes[WIRE_UP]) < 0) {
        transport->descriptor = sleep_descriptor_of(transport, &transport->lanes[MESSAGES]);
        return true;
    }
    transport->descriptor = transport->epoll = epoll_create1(EPOLL_CLOEXEC);
    for (enum role role = MESSAGES; transport->epoll >= 0 && role < KEEPALIVE; role++) {
        int descriptor = sleep_descriptor_of(transport, &transport->lanes[role]);
        struct epoll_event event = {.events = EPOLLIN};
        if (descriptor >= 0 &&
            epoll_ctl(transport->epoll, EPOLL_CTL_ADD, descriptor, &event) != 0 && errno != EEXIST)
            return false;
    }
    return transport->epoll >= 0;
}

static uint64_t arm(const struct transport *transport, const struct lane *lane, bool receives)
{
    uint64_t offered = lane->attr.cap.event_flags;
    /* Shared memory has no event for room to send, and refuses to be armed for one when full. */
    bool sends = !lane_shares_memory(lane);
    if (!sends && !receives)
        return UINT64_MAX;
    if (sleep_descriptor_of(transport, lane) < 0 ||
        (sends && !(offered & UCT_IFACE_FLAG_EVENT_SEND_COMP)) ||
        (receives && !(offered & UCT_IFACE_FLAG_EVENT_RECV)))
        return MILLISECOND;
    /* What rang it before now makes the arming fail, or is found by the poll that follows. */
    if (rings_doorbell(lane))
        eventfd_read(transport->doorbell, &(eventfd_t){0});
    ucs_status_t status = ucx.uct_iface_event_arm(lane->iface, (sends ? UCT_EVENT_SEND_COMP : 0) |
                                                                   (receives ? UCT_EVENT_RECV : 0));
    return status == UCS_OK ? UINT64_MAX : status == UCS_ERR_BUSY ? 0 : MILLISECOND;
}

uint64_t sleep_arm(const struct transport *transport)
{
    uint64_t shortest = UINT64_MAX;
    for (enum role role = MESSAGES; role < KEEPALIVE; role++) {
        const struct lane *lane = &transport->lanes[role];
        uint64_t nanoseconds = lane->iface ? arm(transport, lane, role != MEMORY) : UINT64_MAX;
        shortest = nanoseconds < shortest ? nanoseconds : shortest;
    }
    return shortest;
}
