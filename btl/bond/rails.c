/* Which of a bond's rails carry packets, and closing those that fail. */
#include "btl/bond/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const rail_set ALL_RAILS = (UINT32_C(1) << BOND_RAILS) - 1;

/* ---- Adding ---- */

struct bond_rail *bond_add_rail(struct bond *bond, unsigned number, struct bond_member *member,
                                enum bond_tier tier)
{
    struct bond_rail *rail = malloc(sizeof *rail);
    if (!rail)
        return NULL;
    *rail = (struct bond_rail){member, NULL, (uint8_t)number, BOND_TCP, tier, .sent = 0};
    list_init(&rail->log);
    if (!bond->by_slot[member->slot])
        bond->by_slot[member->slot] = rail;
    return bond->rails[number] = rail;
}

/* A rail that there is no memory for is closed, since the peer may send on it. */
void bond_find_tcp_rails(struct bond *bond)
{
    const struct bond_rail *first = bond->by_slot[BOND_TCP];
    if (!first->endpoint || !first->endpoint->may_gain_rails)
        return;
    for (struct btl_endpoint *found = first->endpoint->next_rail; found; found = found->next_rail) {
        unsigned number = BOND_ADAPTERS + found->rail;
        if (bond->rails[number])
            continue;
        struct bond_rail *rail = bond_add_rail(bond, number, first->member, TIER_TCP);
        if (rail)
            rail->endpoint = found;
        else
            bond_close_rails(bond, UINT32_C(1) << number, NULL);
        bond->abandoned &= ~(UINT32_C(1) << number);
        bond_mark_busy(bond);
    }
}

bool bond_attach(struct bond *bond, struct bond_rail *rail)
{
    if (rail->endpoint)
        return true;
    struct btl *btl = rail->member->btl;
    unsigned char address[BTL_ADDRESS_MAX];
    size_t bytes = bond->bonds->hooks.address_of(btl, bond->process, address);
    struct btl_endpoint *endpoint;
    status_describe("it is on another network, or has other settings");
    if (btl->ops->connect(btl, bond->process, address, bytes, &endpoint) != TERN_OK) {
        bond_close_rails(bond, bond_rails_of(rail), status_text());
        return false;
    }
    rail->endpoint = endpoint;
    bond->abandoned &= ~bond_bit(rail);
    if (bond->closed)
        bond_tell_all(bond);
    if (rail->tier == TIER_TCP)
        bond_find_tcp_rails(bond);
    return true;
}

/* ---- Closing ---- */

rail_set bond_rails_of(const struct bond_rail *rail)
{
    return rail->tier == TIER_TCP ? ALL_RAILS << BOND_ADAPTERS & ALL_RAILS : bond_bit(rail);
}

/* The first failure is the likeliest cause of the rest. */
static void record_reason(struct bond *bond, const struct bond_rail *rail, const char *reason)
{
    const char *adapter = rail && rail->member->name ? rail->member->name : "";
    if (reason && !bond->reason &&
        asprintf(&bond->reason, "%s%s%s%s", reason, *adapter ? " (on " : "", adapter,
                 *adapter ? ")" : "") < 0)
        bond->reason = NULL;
}

void bond_close_rails(struct bond *bond, rail_set rails, const char *reason)
{
    rails &= ALL_RAILS & ~bond->closed;
    if (!rails)
        return;
    const struct bond_rail *rail = bond->rails[__builtin_ctz(rails)];
    if (rail && bond_may_use(bond, rail))
        record_reason(bond, rail, reason);
    bond->closed |= rails;
    bond->is_flowing = false;
    bond_tell_all(bond);
}

void bond_end(struct bond *bond, const char *reason)
{
    record_reason(bond, NULL, reason);
    bond->is_dead = true;
    bond->is_flowing = bond->keeps = false;
    bond->closed = ALL_RAILS;
    bond->to_tell = 0;
    bond_drop_packets(bond);
    bond_mark_busy(bond);
}

void bond_abandon_closed(struct bond *bond)
{
    if (bond->closed == bond->abandoned)
        return;
    BOND_EACH_RAIL (rail, bond) {
        if (!rail->endpoint || !(bond->closed & ~bond->abandoned & bond_bit(rail)))
            continue;
        const struct btl_ops *ops = rail->member->btl->ops;
        if (bond_rails_of(rail) & ~bond->closed && ops->abandon_rail)
            ops->abandon_rail(rail->endpoint);
        else if (ops->abandon)
            ops->abandon(rail->endpoint);
    }
    bond->abandoned = bond->closed;
    bond->bonds->hooks.revoke(bond->bonds->btl.host);
}

/* The peer must also have closed a rail on which nothing is kept: a put may be stuck on it. */
rail_set bond_awaited(const struct bond *bond)
{
    rail_set unconfirmed = bond->closed & ~bond->confirmed, used = 0;
    if (!unconfirmed)
        return 0;
    BOND_EACH_RAIL (rail, bond)
        used |= rail->endpoint && rail->tier <= bond->first.rail->tier ? bond_bit(rail) : 0;
    return unconfirmed & used;
}

/* ---- Choosing ---- */

/* The ordered packets stay on their rail for as long as it works. */
static bool choose_first(struct bond *bond)
{
    struct bond_rail *rail = bond->first.rail;
    if (!bond_may_use(bond, rail))
        rail = bond_rail_from(bond, 0);
    while (rail && !(bond_may_use(bond, rail) && bond_attach(bond, rail)))
        rail = bond_rail_from(bond, rail->number + 1);
    if (!rail)
        return false;
    bond->first.rail = rail;
    bond->first.endpoint.is_connecting &= rail->endpoint->is_connecting;
    return true;
}

/* The lane after this one, which is made if need be. Null without memory. */
static struct bond_lane *next_lane(struct bond_lane *lane)
{
    if (!lane->endpoint.next_rail) {
        struct bond_lane *next = malloc(sizeof *next);
        if (!next)
            return NULL;
        *next = *lane;
        next->endpoint.is_connecting = false;
        lane->endpoint.next_rail = &next->endpoint;
    }
    return (struct bond_lane *)lane->endpoint.next_rail;
}

/* The engine may hold any lane, so those that are left over share the first one's rail. */
static void assign_lanes(struct bond *bond)
{
    struct bond_lane *lane = &bond->first;
    BOND_EACH_RAIL (rail, bond) {
        struct bond_lane *next;
        if (rail != bond->first.rail && rail->tier == bond->first.rail->tier &&
            bond_may_use(bond, rail) && bond_attach(bond, rail) && (next = next_lane(lane)))
            (lane = next)->rail = rail;
    }
    while ((lane = (struct bond_lane *)lane->endpoint.next_rail))
        lane->rail = bond->first.rail;

    /* Without memory the old face serves, at the price of copies. */
    struct bond_face *face = bond_face_of(bond);
    for (lane = &bond->first; face && lane; lane = (struct bond_lane *)lane->endpoint.next_rail)
        lane->endpoint.btl = &face->btl;
    bond_update_access(bond);
}

void bond_arrange(struct bond *bond)
{
    if (bond->is_dead)
        return;
    if (!choose_first(bond) || (bond->has_left && bond_awaited(bond))) {
        bond_end(bond, NULL);
        return;
    }
    assign_lanes(bond);
    size_t usable = 0;
    BOND_EACH_RAIL (rail, bond)
        usable += bond_may_use(bond, rail);
    bond->keeps = !bond->has_left && (usable > 1 || bond_may_gain_rails(bond));
    if (!bond->keeps)
        bond_trim_log(bond, bond->first.rail, 0);
    bond->is_flowing = !bond_awaited(bond) && list_is_empty(&bond->replay);
}
