/* What the TCP transport publishes, and what it sends. A connection opens with greetings (see
 * handshake.c) and then carries frames. Gets and puts are answered in the order asked. */
#ifndef TERN_BTL_TCP_WIRE_H
#define TERN_BTL_TCP_WIRE_H

#include "btl/btl.h"

enum {
    TCP_WIRE_VERSION = 2,
    TCP_MAX_PORTS = 32,
    TCP_MAX_RAILS = BTL_MAX_RAILS,
    TCP_FRAGMENT = 64 << 10,
    TCP_MAX_PACKET = TCP_FRAGMENT + CACHE_LINE,
    TCP_MAX_ACCESS = 1 << 30,
};

struct tcp_secret {
    uint64_t words[2];
};

/* Where a process listens. */
struct tcp_port {
    uint8_t ip_version, prefix_bits;
    uint8_t interface; /* a number for it, below TCP_MAX_PORTS */
    uint8_t is_loopback;
    uint16_t number;
    uint16_t speed; /* in 100 Mbit/s; 0 if unknown */
    uint8_t ip[16];
};

/* Published only as far as there are ports. There are two secrets, so that another program that is
 * dialled by mistake cannot pass for the peer by echoing the first. */
struct tcp_address {
    struct tcp_secret hello, reply;
    struct tcp_port ports[TCP_MAX_PORTS];
};

/* How many ports an address of this length has; 0 if the length is not valid. */
static inline size_t tcp_port_count(size_t address_bytes)
{
    size_t bytes = address_bytes - offsetof(struct tcp_address, ports);
    size_t count = bytes / sizeof(struct tcp_port);
    return count > TCP_MAX_PORTS || bytes % sizeof(struct tcp_port) ? 0 : count;
}

enum { TCP_NO_INTERFACE = TCP_MAX_PORTS, TCP_NO_RAIL = UINT8_MAX };

struct tcp_greeting {
    struct tcp_secret secret;
    uint8_t version, is_big_endian;
    uint8_t interface; /* of the sender's end; or TCP_NO_INTERFACE */
    uint8_t rail;      /* in a verdict; or TCP_NO_RAIL */
    uint32_t from, to;
    uint32_t is_check; /* in a hello: a liveness check, which wants only the reply */
};

/* Each comment says what follows the frame's header. */
enum __attribute__((packed)) tcp_kind {
    TCP_PACKET,  /* the packet, padded to 8 bytes */
    TCP_GET,     /* the rest of a tcp_request */
    TCP_PUT,     /* the rest of a tcp_request, then the bytes */
    TCP_GOT,     /* the bytes, then the secret of the get's key: see `struct tcp_region` */
    TCP_PUT_ACK, /* nothing */
    TCP_GOODBYE, /* nothing; it is the last frame */
};

struct tcp_frame {
    uint32_t bytes; /* of the packet, get or put */
    enum tcp_kind kind;
    uint8_t wants_ack; /* Nagle's algorithm may hold later frames until TCP acknowledges this */
    uint8_t ends_late; /* the same for the last bytes of this frame */
    uint8_t unused;
};

struct tcp_key {
    uint64_t id, secret;
};

struct tcp_request {
    struct tcp_frame frame;
    struct tcp_key key;
    uint64_t address;
};

_Static_assert(sizeof(struct tcp_address) <= BTL_ADDRESS_MAX, "");
_Static_assert(sizeof(struct tcp_greeting) == 32 && sizeof(struct tcp_frame) == 8, "");

#endif
