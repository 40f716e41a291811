/* Sending packets, keeping them until the peer has them, and sending them again. */
#include "btl/bond/state.h"

#include <stdlib.h>
#include <string.h>

/* A short packet is copied faster than its buffer is spared, and buffers may be pinned memory. */
enum { LEAST_BORROWED = 512, MOST_BORROWED = 512 };

/* Past this, for all peers together, each packet asks for a status at once. */
enum { KEPT_BUDGET = 16 << 20 };

struct kept {
    struct link link;
    struct btl *lender; /* whose buffer holds it; or null for a copy */
    void *packet;
    size_t bytes;
    uint64_t copy[];
};

static void free_kept(struct bonds *bonds, struct link *link)
{
    struct kept *kept = CONTAINER_OF(link, struct kept, link);
    if (kept->lender) {
        kept->lender->ops->release(kept->lender, kept->packet);
        bonds->borrowed--;
    }
    bonds->kept_bytes -= sizeof *kept + kept->bytes;
    free(kept);
}

void bond_trim_log(struct bond *bond, struct bond_rail *rail, uint32_t left)
{
    for (; rail->kept > left; rail->kept--)
        free_kept(bond->bonds, list_take_first(&rail->log));
}

void bond_drop_packets(struct bond *bond)
{
    BOND_EACH_RAIL (rail, bond)
        bond_trim_log(bond, rail, 0);
    while (!list_is_empty(&bond->replay))
        free_kept(bond->bonds, list_take_first(&bond->replay));
}

static struct kept *borrow(struct bond *bond, struct btl_endpoint *endpoint, size_t bytes)
{
    struct btl *btl = endpoint->btl;
    if (bytes < LEAST_BORROWED || !btl->ops->keep || bond->bonds->borrowed >= MOST_BORROWED)
        return NULL;
    struct kept *kept = malloc(sizeof *kept);
    if (!kept || !btl->ops->keep(endpoint)) {
        free(kept);
        return NULL;
    }
    bond->bonds->borrowed++;
    *kept = (struct kept){.lender = btl, .packet = bond->space, .bytes = bytes};
    return kept;
}

/* Without memory the packet still leaves. The peer is then lost if it needs it again. */
static NOINLINE void keep(struct bond *bond, struct bond_rail *rail, size_t bytes)
{
    struct kept *kept = borrow(bond, rail->endpoint, bytes);
    if (!kept && (kept = malloc(sizeof *kept + bytes))) {
        *kept = (struct kept){.packet = kept->copy, .bytes = bytes};
        memcpy(kept->copy, bond->space, bytes);
    }
    if (!kept) {
        bond_trim_log(bond, rail, 0);
        return;
    }
    list_append(&rail->log, &kept->link);
    rail->kept++;
    if ((bond->bonds->kept_bytes += sizeof *kept + bytes) > KEPT_BUDGET) {
        bond->wants_answer = true;
        bond->to_tell |= bond_bit(rail);
        bond_mark_busy(bond);
    }
    if (list_is_empty(&bond->in_timed))
        bond_start_timer(bond);
}

/* Every packet is ordered within its rail, or the counts would not say which have come. */
static void *reserve_on(struct bond *bond, const struct bond_rail *rail, size_t bytes)
{
    return bond->space = rail->endpoint->reserve(rail->endpoint, bytes, BTL_ORDERED);
}

static void commit_on(struct bond *bond, struct bond_rail *rail, size_t bytes)
{
    rail->sent++;
    if (bond->keeps)
        keep(bond, rail, bytes);
    rail->endpoint->commit(rail->endpoint, bytes);
}

void *bond_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)order;
    const struct bond_lane *lane = (struct bond_lane *)endpoint;
    return LIKELY(lane->bond->is_flowing) ? reserve_on(lane->bond, lane->rail, bytes) : NULL;
}

void bond_commit(struct btl_endpoint *endpoint, size_t bytes)
{
    const struct bond_lane *lane = (struct bond_lane *)endpoint;
    commit_on(lane->bond, lane->rail, bytes);
}

/* It waits for every count, as a rail that failed later may hold packets that come first. */
bool bond_replay(struct bond *bond)
{
    bool moved = false;
    for (; !list_is_empty(&bond->replay) && !bond_awaited(bond); moved = true) {
        const struct kept *kept = CONTAINER_OF(bond->replay.next, struct kept, link);
        void *space = reserve_on(bond, bond->first.rail, kept->bytes);
        if (!space)
            break;
        memcpy(space, kept->packet, kept->bytes);
        commit_on(bond, bond->first.rail, kept->bytes);
        free_kept(bond->bonds, list_take_first(&bond->replay));
    }
    return moved;
}
