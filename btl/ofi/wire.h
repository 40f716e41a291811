/* What two ofi transports exchange.
 *
 * DATA and BYE are numbered, and the receiver takes them in that order. At most OFI_WINDOW may be
 * unacknowledged, which bounds what a receiver holds. The other kinds pass outside the window, so
 * they get through to a rank that is taking nothing. Counts wrap around. */
#ifndef TERN_BTL_OFI_WIRE_H
#define TERN_BTL_OFI_WIRE_H

#include "btl/btl.h"

enum { OFI_WINDOW = 64, OFI_NAME_MAX = 256, OFI_PROVIDER_MAX = 32 };
enum { OFI_LEAST_PACKET = 512 }; /* room for a PING, and for BTL_PACKET_MIN */

enum ofi_kind {
    OFI_DATA,  /* then the engine's packet */
    OFI_BYE,   /* the sender is closing; answered by ACK or BYE */
    OFI_ACK,   /* only brings `taken` */
    OFI_PING,  /* then the sender's address; answered once all earlier packets have arrived */
    OFI_PONG,  /* the answer */
    OFI_RESET, /* the sender has given up on the receiver */
};

struct ofi_header {
    uint64_t secret; /* the receiver's */
    uint32_t source, kind;
    uint32_t sequence; /* how many numbered packets were sent before this one */
    uint32_t taken;    /* how many of the receiver's the sender has taken */
};
_Static_assert(sizeof(struct ofi_header) == 24, "the engine's packet is aligned to 8 bytes");

/* It ends with the name's last byte. */
struct ofi_address {
    uint64_t secret;
    uint32_t packet_bytes;
    uint16_t format, has_virtual_addresses;
    char provider[OFI_PROVIDER_MAX];
    char name[OFI_NAME_MAX];
};

struct ofi_key {
    uint64_t key;
    struct btl_segment range;
};
_Static_assert(sizeof(struct ofi_key) <= 24, "the engine packs the keys of several rails in one");

#endif
