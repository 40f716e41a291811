/* What the members tell the engine. For a peer that has no bond, it is passed on as it is. */
#include "btl/bond/state.h"

/* A status goes back after this much, each packet weighing its length and a constant. */
enum { PACKET_WEIGHT = 2 << 10, REPORT_AFTER = 256 << 10 };

static char no_bond;

static struct bond_member *member_of(struct btl_host *host)
{
    return (struct bond_member *)host;
}

/* Null if the peer has no bond, or the member is no part of it. */
static struct bond_rail *first_rail_of(const struct bond_member *member, const void *entry)
{
    const struct bond *bond = entry == &no_bond ? NULL : entry;
    struct bond_rail *rail = bond ? bond->by_slot[member->slot] : NULL;
    return rail && rail->member == member ? rail : NULL;
}

/* Whether there is a bond depends on the route, so that has to be found before the first packet. */
static COLD void *find_route(struct bonds *bonds, uint32_t process, enum btl_verdict *verdict)
{
    if (!bonds->hooks.admit(bonds->btl.host, process, verdict))
        return NULL;
    if (!bonds->by_process[process])
        bonds->by_process[process] = &no_bond;
    return bonds->by_process[process];
}

/* ---- Packets ---- */

static void note_arrival(struct bond *bond, struct bond_rail *rail)
{
    bond->silent_since = 0;
    if (LIKELY(bond->has_heard) || (rail->tier == TIER_TCP && bond_has_adapters(bond)))
        return;
    bond->has_heard = rail->member->has_worked = true;
    bond->to_tell |= bond_bit(rail);
    bond_mark_busy(bond);
}

static enum btl_verdict take(struct bond *bond, struct bond_rail *rail, const void *packet,
                             size_t bytes)
{
    struct btl_host *engine = bond->bonds->btl.host;
    /* The peer sends again whatever a closed rail had not delivered. */
    if (UNLIKELY(!rail || !bond_attach(bond, rail) || bond->closed & bond_bit(rail)))
        return BTL_TAKEN;
    note_arrival(bond, rail);
    if (UNLIKELY(bytes && *(const uint8_t *)packet == BOND_STATUS_KIND)) {
        bond_on_status(bond, rail, packet, bytes);
        return BTL_TAKEN;
    }
    enum btl_verdict verdict = engine->deliver(engine, bond->process, packet, bytes);
    if (UNLIKELY(verdict == BTL_REFUSED))
        return verdict;
    rail->received++;
    bool peer_may_keep = bond->keeps || rail->endpoint->may_gain_rails;
    if (peer_may_keep && (rail->unreported += bytes + PACKET_WEIGHT) >= REPORT_AFTER) {
        bond->to_tell |= bond_bit(rail);
        bond_mark_busy(bond);
    }
    return verdict;
}

static enum btl_verdict on_packet(struct btl_host *host, uint32_t process, const void *packet,
                                  size_t bytes)
{
    const struct bond_member *member = member_of(host);
    struct bonds *bonds = member->bonds;
    struct btl_host *engine = bonds->btl.host;
    enum btl_verdict verdict = BTL_TAKEN;
    if (UNLIKELY(bonds->is_closed))
        return verdict;
    void *entry = member->slot == BOND_NO_SLOT ? &no_bond : bonds->by_process[process];
    if (UNLIKELY(!entry) && !(entry = find_route(bonds, process, &verdict)))
        return verdict;
    struct bond_rail *rail = first_rail_of(member, entry);
    if (!rail)
        return engine->deliver(engine, process, packet, bytes);
    struct bond *bond = entry;
    if (UNLIKELY(host->rail) && bond_attach(bond, rail))
        rail = bond->rails[rail->number + host->rail];
    return take(bond, rail, packet, bytes);
}

/* ---- Rails that come and go ---- */

static void on_lost(struct btl_host *host, uint32_t process, const char *reason)
{
    const struct bond_member *member = member_of(host);
    struct bonds *bonds = member->bonds;
    if (bonds->is_closed)
        return;
    void *entry = member->slot == BOND_NO_SLOT ? NULL : bonds->by_process[process];
    /* The peer may have given up one adapter before any of its packets came. */
    if (!entry && reason && member->slot < BOND_ADAPTERS)
        entry = find_route(bonds, process, &(enum btl_verdict){BTL_TAKEN});
    const struct bond_rail *rail = first_rail_of(member, entry);
    struct bond *bond = entry;
    if (!rail) {
        bonds->btl.host->lost(bonds->btl.host, process, reason);
    } else if (!reason && bond_may_use(bond, rail->tier == TIER_TCP && !bond_has_adapters(bond)
                                                 ? bond->first.rail
                                                 : rail)) {
        bond->has_left = true;
        bond_end(bond, NULL);
    } else {
        bond_close_rails(bond, bond_rails_of(rail), reason);
    }
}

static void on_rail(struct btl_host *host, uint32_t process, const struct btl_endpoint *endpoint,
                    const char *failure)
{
    const struct bond_member *member = member_of(host);
    struct bond *bond = member->bonds->by_process[process];
    if (member->bonds->is_closed || !first_rail_of(member, bond))
        return;
    bond_find_tcp_rails(bond);
    if (failure)
        bond_close_rails(bond, UINT32_C(1) << (BOND_ADAPTERS + endpoint->rail), failure);
    else if (bond->closed)
        bond_tell_all(bond);
    bond_mark_busy(bond);
}

/* Two ranks may close their adapters in different orders, each waiting for the other's answer. */
static void poll_others(struct btl_host *host)
{
    const struct bond_member *closing = member_of(host);
    for (struct bond_member *other = closing->bonds->members; other; other = other->next)
        if (other != closing && other->btl && other->slot < BOND_ADAPTERS &&
            closing->bonds->is_closed && other->btl->component == closing->btl->component)
            other->btl->ops->poll(other->btl);
}

void bonds_add_member(struct bonds *bonds, struct bond_member *member)
{
    *member = (struct bond_member){*bonds->btl.host, bonds, bonds->members, .slot = BOND_NO_SLOT};
    bonds->members = member;
    member->host.deliver = on_packet;
    member->host.lost = on_lost;
    member->host.on_rail = on_rail;
    member->host.on_new_keys = bond_on_new_keys;
    member->host.poll_others = poll_others;
}
