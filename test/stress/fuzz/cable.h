/* The only transport of the engine's fuzz target. It joins ranks 0 and 1 inside one process, leaves
 * their packets where the target can alter them, and checks how the engine uses it. */
#ifndef TEST_STRESS_FUZZ_CABLE_H
#define TEST_STRESS_FUZZ_CABLE_H

#include "btl/ring.h"
#include "opal/util/list.h"

enum { CABLE_PACKET = 1200, CABLE_WORDS = BTL_WORDS_FIXED + 2 };

enum cable_trait {
    CABLE_GETS = 1,
    CABLE_PUTS = 2,
    CABLE_SHARES_WORDS = 4,
    CABLE_DEFERS = 8,       /* gets and puts complete in a poll */
    CABLE_TWO_RAILS = 16,   /* unless it shares words */
    CABLE_LIKE_A_RING = 32, /* BTL_RING and BTL_IMMEDIATE, for padded packets and prefixes */
    CABLE_MAPS = 64,        /* each end maps the other's heap, if they share words */
};

enum cable_trouble {
    CABLE_FULL = 1,
    CABLE_CANNOT_REGISTER = 2,
    CABLE_ACCESS_BUSY = 4,
    CABLE_ACCESS_FAILS = 8,
    CABLE_LOSES_PEER = 16,
};

struct packet {
    struct link link;
    size_t bytes;
    _Alignas(8) uint8_t data[CABLE_PACKET];
};

struct cable_end {
    struct btl btl;
    struct ring_endpoint ring; /* never has room, so every packet is reserved */
    struct btl_endpoint second_rail;
    unsigned trouble;
    size_t deliveries; /* how many packets the next polls may deliver */
    struct link arriving;

    bool abandoned;
    struct link regions, accesses;
    uint64_t last_key;
    unsigned methods_given;
    void *reserved;
    size_t reserved_bytes;
    struct iovec stale; /* what it last mapped that the other end had not lent */
    _Atomic uint64_t words[CABLE_WORDS];
};

extern struct cable_end cable_ends[2];
extern bool cable_meddled; /* the target has changed what arrives */

/* Before the engines are opened. */
void cable_reset(unsigned traits);

/* Adds a packet to those arriving, before `place`. */
struct packet *cable_insert(struct link *place, const void *data, size_t bytes);

static inline bool lies_within(struct iovec inner, struct iovec outer)
{
    size_t offset = (uintptr_t)inner.iov_base - (uintptr_t)outer.iov_base;
    return offset <= outer.iov_len && inner.iov_len <= outer.iov_len - offset;
}

/* The target defines this: whether the range lies in a buffer that the rank has lent for `use`. */
bool is_lent(uint32_t rank, struct iovec range, enum btl_use use);

/* And this: whether it lies in memory that the rank may let its peer map. */
bool is_offered(uint32_t rank, struct iovec range);

#endif
