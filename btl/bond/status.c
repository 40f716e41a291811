/* The one packet that two bonds exchange. It gives the sender's whole state, and each field only
 * ever grows. So it may go on any rail, be lost with it, come twice or be overtaken. It is not
 * counted among the rail's packets. */
#include "btl/bond/state.h"

#include <stdlib.h>
#include <string.h>

enum { WANTS_ANSWER = 1, HAS_HEARD = 2, IS_LEAVING = 4 };

struct status {
    uint8_t kind, flags;
    uint16_t unused;
    rail_set closed;
    uint32_t received[BOND_RAILS]; /* the packet ends after the last that is not 0 */
};

/* ---- Sending ---- */

void bond_tell_all(struct bond *bond)
{
    BOND_EACH_RAIL (rail, bond)
        bond->to_tell |= rail->endpoint && bond_may_use(bond, rail) ? bond_bit(rail) : 0;
    bond_mark_busy(bond);
}

/* The peer may be gone before a new connection is made, which its adapter would then wait for. */
void bond_tell_at_end(struct bond *bond)
{
    BOND_EACH_RAIL (rail, bond)
        if (rail->endpoint && bond_may_use(bond, rail) &&
            (rail == bond->first.rail || rail->received || rail->tier == TIER_TCP))
            bond->to_tell |= bond_bit(rail);
    bond_mark_busy(bond);
}

static size_t write_status(const struct bond *bond, struct status *status)
{
    size_t count = 0;
    *status = (struct status){BOND_STATUS_KIND,
                              (bond->wants_answer ? WANTS_ANSWER : 0) |
                                  (bond->has_heard ? HAS_HEARD : 0) |
                                  (bond->bonds->is_closed ? IS_LEAVING : 0),
                              0, bond->closed & bond->abandoned, .received = {0}};
    BOND_EACH_RAIL (rail, bond)
        if ((status->received[rail->number] = rail->received))
            count = rail->number + 1;
    return offsetof(struct status, received) + count * sizeof *status->received;
}

bool bond_tell(struct bond *bond)
{
    rail_set due = bond->to_tell &= ~bond->closed;
    if (!due)
        return false;
    struct status status;
    size_t bytes = write_status(bond, &status);
    BOND_EACH_RAIL (rail, bond) {
        void *space = due & bond_bit(rail)
                          ? rail->endpoint->reserve(rail->endpoint, bytes, BTL_ORDERED)
                          : NULL;
        if (!space)
            continue;
        memcpy(space, &status, bytes);
        rail->endpoint->commit(rail->endpoint, bytes);
        bond->to_tell &= ~bond_bit(rail);
        rail->unreported = 0;
    }
    bond->wants_answer &= bond->to_tell != 0;
    return bond->to_tell != due;
}

/* ---- Receiving ---- */

static void remember_failure(const struct bond *bond, struct bond_member *member)
{
    if (!member->failed_nodes)
        member->failed_node = bond->node;
    if (member->failed_nodes < 2)
        member->failed_nodes = member->failed_node == bond->node ? 1 : 2;
}

/* The peer has closed the rail, and never got what is left in its log. */
static void take_back(struct bond *bond, struct bond_rail *rail, uint32_t missing)
{
    if (missing != rail->kept) {
        bond_end(bond, "a connection to it failed, and took packets with it");
        return;
    }
    if (rail->tier != TIER_TCP && !bond->has_heard)
        remember_failure(bond, rail->member);
    list_move_all(&rail->log, &bond->replay);
    list_move_all(&bond->replay, &rail->log);
    rail->kept = 0;
}

static void report_recovery(struct bond *bond)
{
    struct btl_host *host = bond->bonds->btl.host;
    bool uses_tcp = bond_has_adapters(bond) && bond->first.rail->tier == TIER_TCP;
    bond->bonds->hooks.report(host, uses_tcp ? BOND_USES_TCP : BOND_LOST_RAIL, bond->process,
                              bond->reason);
    free(bond->reason);
    bond->reason = NULL;
}

void bond_on_status(struct bond *bond, struct bond_rail *rail, const void *packet, size_t bytes)
{
    struct status status = {0};
    if (bytes < offsetof(struct status, received) || bytes > sizeof status) {
        bond_end(bond, "it sent a status of the wrong length");
        return;
    }
    memcpy(&status, packet, bytes);
    bond->has_answered = true;
    rail_set newly = status.closed & ~bond->confirmed;
    bool settles = status.flags & HAS_HEARD && bond->has_heard && !bond->is_settled &&
                   (!bond_has_adapters(bond) ||
                    (bond->first.rail->tier != TIER_TCP && bond_may_use(bond, bond->first.rail)));
    bond_close_rails(bond, status.closed, NULL);
    bond->confirmed |= status.closed;
    BOND_EACH_RAIL (counted, bond) {
        uint32_t missing = counted->sent - status.received[counted->number];
        bond_trim_log(bond, counted, missing);
        if (newly & bond_bit(counted) && !bond->is_dead)
            take_back(bond, counted, missing);
    }
    if (bond->is_dead)
        return;
    if (status.flags & WANTS_ANSWER) {
        bond->to_tell |= bond_bit(rail);
        bond_mark_busy(bond);
    }
    if (status.flags & IS_LEAVING) {
        bond->has_left = true;
        bond_drop_packets(bond);
    }
    if (!newly && !settles && !bond->has_left)
        return;
    bond->is_settled |= settles && !newly;
    bond_mark_busy(bond);
    bond_arrange(bond);
    /* An answer over tcp does not show that another adapter works. */
    if (bond->reason && !bond->is_dead && !(bond->closed & ~bond->confirmed) &&
        (bond->has_heard || bond->first.rail->tier == TIER_TCP))
        report_recovery(bond);
}
