/* A bond joins several connections to one peer, its rails, so that the engine sees one endpoint
 * that outlives the failure of any of them. No packet is then lost, doubled or reordered.
 *
 * The rails come from the bond's members: a transport that is open once for each adapter, and tcp.
 * Beside adapters, tcp is only the fall-back for a fabric that turns out never to work. */
#ifndef TERN_BTL_BOND_BOND_H
#define TERN_BTL_BOND_BOND_H

#include "btl/btl.h"

/* A member's slot is the number of its adapter, or BOND_TCP. */
enum { BOND_ADAPTERS = 4, BOND_TCP = BOND_ADAPTERS, BOND_SLOTS, BOND_NO_SLOT };

/* An open network transport. The engine hears from it only through this host. */
struct bond_member {
    struct btl_host host;
    struct bonds *bonds;
    struct bond_member *next;
    struct btl *btl; /* null while it is not open */
    uint8_t slot;
    const char *name; /* of its adapter */

    /* What is known of its fabric, so that not every peer has to time out. */
    bool has_worked;
    uint8_t failed_nodes; /* 0, 1, or 2 for more */
    uint32_t failed_node; /* the first */
};

enum bond_news { BOND_USES_TCP, BOND_LOST_RAIL };

/* What bonds ask of the engine, besides its `struct btl_host`. */
struct bond_hooks {
    /* The address of the peer's transport that this member's is paired with. */
    btl_address_of *address_of;
    /* Has the engine find its route to a process. If it has none, what to do with a packet. */
    bool (*admit)(struct btl_host *host, uint32_t process, enum btl_verdict *verdict);
    /* A rail has been abandoned, whichever end found its failure. A put may yet come by it, so no
     * region that the peer has a key to may serve a later message. */
    void (*revoke)(struct btl_host *host);
    /* A rail has failed, and the peer has answered on another. */
    void (*report)(struct btl_host *host, enum bond_news news, uint32_t process,
                   const char *reason);
};

/* Null without memory. */
struct bonds *bonds_open(struct btl_host *host, struct bond_hooks hooks);

/* To be polled after the members, and closed before them. It connects nothing. */
struct btl *bonds_transport(struct bonds *bonds);

/* Before its transport opens. Its host starts as a copy of the engine's. */
void bonds_add_member(struct bonds *bonds, struct bond_member *member);

/* Both ends plan the same rails, in the same order. */
struct bond_plan {
    size_t pair_count;
    struct bond_pair {
        struct bond_member *member;
        uint8_t far_slot;
        bool is_standby; /* it carries nothing while one of the others works */
    } pairs[BOND_ADAPTERS];
    struct bond_member *tcp;           /* or null */
    struct btl_endpoint *tcp_endpoint; /* if that is connected already */
    uint32_t node;                     /* the peer's */
};

/* Returns as `connect` in btl.h does. */
enum tern_status bond_connect(struct bonds *bonds, uint32_t process, const struct bond_plan *plan,
                              struct btl_endpoint **endpoint);

/* At the end, poll until this is true: each peer then has every packet, or is lost. */
bool bonds_finish(struct bonds *bonds);

/* After the members have closed. `bonds` may be null. */
void bonds_free(struct bonds *bonds);

#endif
