/* Two bonded ranks in one process, joined by a wire for each member. A wire is a short queue in
 * each direction, which moves only when the test says so. */
#ifndef TERN_TEST_UNIT_BTL_BOND_WIRES_H
#define TERN_TEST_UNIT_BTL_BOND_WIRES_H

#include "btl/bond/bond.h"
#include "test/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIRES = 4, TCP_WIRE = WIRES - 1, QUEUE = 8, LONGEST_PACKET = 1024 };

struct buffer {
    size_t bytes, holders;
    uint64_t words[LONGEST_PACKET / sizeof(uint64_t)];
};

/* One rank's end of a wire. */
struct port {
    struct btl btl;
    struct btl_endpoint endpoint;
    struct bond_member member;
    struct rank *rank;
    struct port *far;
    struct buffer *reserved, *queue[QUEUE]; /* on their way to the far end */
    size_t queued, carried, regions, gets, watches;
    struct btl_completion *access;
    bool is_connected, is_cut, is_abandoned, is_reported, is_unreachable, refuses_memory;
};

struct rank {
    struct btl_host host;
    struct exchange exchange;
    struct bonds *bonds;
    struct bond_plan plan;
    struct btl_endpoint *endpoint;
    struct port ports[WIRES];
    enum btl_verdict (*take)(struct rank *rank, const uint64_t *words, size_t bytes);
    size_t losses, revocations, news[2];
    char reason[200];
};

static struct rank ranks[2];
static size_t live_buffers;

static inline struct port *port_of(struct btl_endpoint *endpoint)
{
    return (struct port *)endpoint->btl;
}

static inline void let_go(struct buffer *buffer)
{
    if (buffer && --buffer->holders == 0) {
        free(buffer);
        live_buffers--;
    }
}

/* ---- The members ---- */

static inline void *port_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    struct port *port = port_of(endpoint);
    assert_true(bytes <= LONGEST_PACKET && order == BTL_ORDERED && !port->is_abandoned);
    if (port->queued == QUEUE)
        return NULL;
    if (!port->reserved) {
        port->reserved = calloc(1, sizeof *port->reserved);
        port->reserved->holders = 1;
        live_buffers++;
    }
    return port->reserved->words;
}

static inline void port_commit(struct btl_endpoint *endpoint, size_t bytes)
{
    struct port *port = port_of(endpoint);
    port->reserved->bytes = bytes;
    port->queue[port->queued++] = port->reserved;
    port->reserved = NULL;
}

static inline bool port_keep(struct btl_endpoint *endpoint)
{
    return port_of(endpoint)->reserved->holders++;
}

static inline void port_release(struct btl *btl, void *packet)
{
    (void)btl;
    let_go(CONTAINER_OF(packet, struct buffer, words));
}

static inline enum tern_status port_connect(struct btl *btl, uint32_t process, const void *address,
                                            size_t bytes, struct btl_endpoint **endpoint)
{
    (void)process, (void)address, (void)bytes;
    struct port *port = (struct port *)btl;
    assert_false(port->is_connected);
    port->is_connected = !port->is_unreachable;
    *endpoint = &port->endpoint;
    return port->is_connected ? TERN_OK : TERN_UNREACHABLE;
}

static inline void port_watch(struct btl_endpoint *endpoint)
{
    port_of(endpoint)->watches++;
}

static inline void port_abandon(struct btl_endpoint *endpoint)
{
    port_of(endpoint)->is_abandoned = true;
}

/* A key is the address of the port that made it. */
static inline struct btl_region *port_register(struct btl *btl, void *address, size_t bytes,
                                               enum btl_use use)
{
    (void)address, (void)bytes, (void)use;
    struct port *port = (struct port *)btl;
    struct btl_region *region = port->refuses_memory ? NULL : malloc(sizeof *region);
    if (region) {
        uintptr_t key = (uintptr_t)port;
        memcpy(region->key, &key, region->key_bytes = sizeof key);
        port->regions++;
    }
    return region;
}

static inline void port_deregister(struct btl *btl, struct btl_region *region)
{
    ((struct port *)btl)->regions--;
    free(region);
}

static inline enum tern_status port_get(struct btl_endpoint *endpoint,
                                        const struct btl_access *access)
{
    struct port *port = port_of(endpoint);
    assert_int_equal(access->key_bytes, sizeof(uintptr_t));
    assert_memory_equal(access->key, &(uintptr_t){(uintptr_t)port->far}, sizeof(uintptr_t));
    assert_memory_equal(access->local_region->key, &(uintptr_t){(uintptr_t)port},
                        sizeof(uintptr_t));
    port->gets++;
    port->access = access->completion;
    return TERN_PENDING;
}

/* ---- The engine ---- */

static inline enum btl_verdict rank_deliver(struct btl_host *host, uint32_t process,
                                            const void *packet, size_t bytes)
{
    struct rank *rank = (struct rank *)host;
    assert_int_equal(process, 1 - rank->exchange.rank);
    return rank->take(rank, packet, bytes);
}

static inline void rank_lost(struct btl_host *host, uint32_t process, const char *reason)
{
    (void)process;
    struct rank *rank = (struct rank *)host;
    rank->losses++;
    snprintf(rank->reason, sizeof rank->reason, "%s", reason ? reason : "in order");
}

static inline void rank_revoke(struct btl_host *host)
{
    ((struct rank *)host)->revocations++;
}

static inline void rank_report(struct btl_host *host, enum bond_news news, uint32_t process,
                               const char *reason)
{
    (void)process;
    struct rank *rank = (struct rank *)host;
    rank->news[news]++;
    snprintf(rank->reason, sizeof rank->reason, "%s", reason);
}

static inline bool rank_admit(struct btl_host *host, uint32_t process, enum btl_verdict *verdict)
{
    struct rank *rank = (struct rank *)host;
    *verdict = BTL_TAKEN;
    return rank->endpoint ||
           bond_connect(rank->bonds, process, &rank->plan, &rank->endpoint) == TERN_OK;
}

static inline size_t no_address(struct btl *btl, uint32_t process, void *address)
{
    (void)btl, (void)process, (void)address;
    return 0;
}

static inline void ignore_hurry(struct btl_host *host, uint64_t nanoseconds)
{
    (void)host, (void)nanoseconds;
}

/* ---- For the tests ---- */

/* Rank 1 numbers its adapters the other way round, as ranks that share them out do. */
static inline void wires_open(size_t adapters, size_t standbys, bool has_tcp)
{
    static const struct btl_component rdma = {.name = "rdma"}, tcp = {.name = "tcp"};
    static const struct btl_ops ops = {.connect = port_connect,
                                       .watch = port_watch,
                                       .abandon = port_abandon,
                                       .register_memory = port_register,
                                       .deregister_memory = port_deregister,
                                       .get = port_get,
                                       .keep = port_keep,
                                       .release = port_release};
    for (uint32_t r = 0; r < 2; r++) {
        struct rank *rank = &ranks[r];
        *rank =
            (struct rank){.host = {&rank->exchange, rank_deliver, rank_lost,
                                   .timeout = UINT64_C(30000000000), .poll_within = ignore_hurry},
                          .exchange = {.rank = r, .size = 2},
                          .plan.pair_count = adapters};
        rank->bonds = bonds_open(
            &rank->host, (struct bond_hooks){no_address, rank_admit, rank_revoke, rank_report});
        for (size_t wire = 0; wire < WIRES; wire++) {
            struct port *port = &rank->ports[wire];
            *port = (struct port){
                .btl = {&ops, wire == TCP_WIRE ? &tcp : &rdma, .max_packet = LONGEST_PACKET},
                .endpoint = {port_reserve, port_commit, &port->btl, .can_get = true},
                .rank = rank,
                .far = &ranks[1 - r].ports[wire]};
            bonds_add_member(rank->bonds, &port->member);
            uint8_t slots[] = {(uint8_t)wire, (uint8_t)(TCP_WIRE - 1 - wire)};
            port->member.btl = &port->btl;
            port->member.slot = wire == TCP_WIRE ? BOND_TCP : slots[r];
            if (wire < adapters)
                rank->plan.pairs[wire] =
                    (struct bond_pair){&port->member, slots[1 - r], wire >= adapters - standbys};
        }
        rank->plan.tcp = has_tcp ? &rank->ports[TCP_WIRE].member : NULL;
    }
}

static inline struct btl_endpoint *wires_endpoint(struct rank *rank)
{
    assert_true(rank_admit(&rank->host, 1 - rank->exchange.rank, &(enum btl_verdict){BTL_TAKEN}));
    return rank->endpoint;
}

static inline bool wires_poll(struct rank *rank)
{
    struct btl *btl = bonds_transport(rank->bonds);
    return btl->ops->poll(btl);
}

/* Offers the far end this port's oldest packet. False if there is none that can go. */
static inline bool wires_carry(struct port *port)
{
    struct btl_host *host = &port->far->member.host;
    struct buffer *buffer = port->queued && !port->is_cut ? port->queue[0] : NULL;
    if (!buffer)
        return false;
    if (host->deliver(host, port->rank->exchange.rank, buffer->words, buffer->bytes) == BTL_REFUSED)
        return true;
    memmove(port->queue, port->queue + 1, --port->queued * sizeof(struct buffer *));
    port->carried++;
    let_go(buffer);
    return true;
}

/* Until nothing moves. */
static inline void wires_run(void)
{
    for (bool moved = true; moved;) {
        moved = false;
        for (struct rank *rank = ranks; rank < ranks + 2; rank++) {
            moved |= wires_poll(rank);
            for (size_t wire = 0; wire < WIRES; wire++)
                moved |= wires_carry(&rank->ports[wire]);
        }
    }
}

static inline void wires_cut(size_t wire)
{
    ranks[0].ports[wire].is_cut = ranks[1].ports[wire].is_cut = true;
}

/* The member at this end notices. */
static inline void wires_report(struct port *port)
{
    struct btl_host *host = &port->member.host;
    if (!port->is_reported)
        host->lost(host, 1 - port->rank->exchange.rank, "its wire is cut");
    port->is_reported = true;
}

static inline void wires_close(void)
{
    for (struct rank *rank = ranks; rank < ranks + 2; rank++) {
        struct btl *btl = bonds_transport(rank->bonds);
        btl->ops->close(btl);
        for (struct port *port = rank->ports; port < rank->ports + WIRES; port++) {
            let_go(port->reserved);
            while (port->queued)
                let_go(port->queue[--port->queued]);
            assert_int_equal(port->regions, 0);
        }
        bonds_free(rank->bonds);
    }
    assert_int_equal(live_buffers, 0);
}

#endif
