/* An address is a head, and then each lane's device address and interface address. */
#include "btl/uct/transport.h"

#include "btl/base/secret.h"

#include <errno.h>
#include <inttypes.h>

struct head {
    uint64_t secret;
    uint32_t max_packet;
    uint16_t ucx_version, connects_to_ep;
    struct {
        char transport[UCT_TL_NAME_MAX];
        uint16_t device_bytes, iface_bytes;
    } lanes[KEEPALIVE]; /* nobody connects to the keepalive lane */
};

enum tern_status address_publish(struct transport *transport)
{
    struct btl *btl = &transport->btl;
    if (!secret_draw(&transport->secret, sizeof transport->secret))
        return btl_fail(btl->host, TERN_UNAVAILABLE, "uct cannot draw a secret: %s",
                        strerror(errno));
    struct head head;
    memset(&head, 0, sizeof head);
    head.secret = transport->secret;
    head.max_packet = (uint32_t)btl->max_packet;
    head.ucx_version = UCT_VERNO_MINOR;
    head.connects_to_ep = transport->connects_to_ep;

    btl->address_bytes = sizeof head;
    for (enum role role = MESSAGES; role < KEEPALIVE; role++) {
        const struct lane *lane = transport->lane_for[role];
        if (!lane)
            continue;
        size_t device_bytes = size_round_up(lane->attr.device_addr_len, sizeof(uint64_t));
        size_t iface_bytes = size_round_up(lane->attr.iface_addr_len, sizeof(uint64_t));
        unsigned char *at = btl->address + btl->address_bytes;
        btl->address_bytes += device_bytes + iface_bytes;
        if (btl->address_bytes > BTL_ADDRESS_MAX ||
            ucx.uct_iface_get_device_address(lane->iface, (void *)at) != UCS_OK ||
            (iface_bytes &&
             ucx.uct_iface_get_address(lane->iface, (void *)(at + device_bytes)) != UCS_OK))
            return btl_fail(btl->host, TERN_UNAVAILABLE, "UCX's %s has no address that fits",
                            lane->resource.tl_name);
        memcpy(head.lanes[role].transport, lane->resource.tl_name, UCT_TL_NAME_MAX);
        head.lanes[role].device_bytes = (uint16_t)device_bytes;
        head.lanes[role].iface_bytes = (uint16_t)iface_bytes;
    }
    memcpy(btl->address, &head, sizeof head);
    return TERN_OK;
}

/* Returns why the peer cannot be reached, or null. */
static const char *parse(const struct transport *transport, struct address *address, size_t bytes)
{
    struct head head;
    memcpy(&head, address->bytes, sizeof head);
    if (bytes < sizeof head)
        return "it has no address";
    address->secret = head.secret;
    size_t used = sizeof head;
    for (enum role role = MESSAGES; role < KEEPALIVE; role++) {
        const struct lane *lane = transport->lane_for[role];
        size_t device_at = used, iface_at = used + head.lanes[role].device_bytes;
        used = iface_at + head.lanes[role].iface_bytes;
        if (used > bytes)
            return "its address is cut short";
        const void *device = address->bytes + device_at, *iface = address->bytes + iface_at;
        if (lane && head.ucx_version == UCT_VERNO_MINOR &&
            strncmp(head.lanes[role].transport, lane->resource.tl_name, UCT_TL_NAME_MAX) == 0 &&
            ucx.uct_iface_is_reachable(lane->iface, device, iface)) {
            address->lanes[role].device = device;
            address->lanes[role].iface = iface;
        }
    }
    address->lanes[KEEPALIVE] = address->lanes[MESSAGES];
    if (head.ucx_version != UCT_VERNO_MINOR)
        return "it has another version of UCX";
    if (!address->lanes[MESSAGES].device ||
        (transport->connects_to_ep && !address->lanes[WIRE_UP].device))
        return "it uses another transport or network";
    if (head.max_packet != transport->btl.max_packet ||
        head.connects_to_ep != transport->connects_to_ep)
        return "its transport has other settings";
    return NULL;
}

bool address_find(struct transport *transport, uint32_t rank, struct address *address)
{
    const struct btl_host *host = transport->btl.host;
    *address = (struct address){0};
    const char *obstacle =
        parse(transport, address, transport->address_of(&transport->btl, rank, address->bytes));
    if (obstacle)
        host->note(host, "uct does not reach rank %" PRIu32 ": %s", rank, obstacle);
    return !obstacle;
}
