/* Making bonds, driving them, and ending them. */
#include "btl/bond/state.h"
#include "opal/sys/clock.h"

#include <stdlib.h>

/* After this much silence the standby rails are tried too. Were they tried only once the others had
 * timed out, a dead host would take a timeout for each tier. */
static const uint64_t STANDBY_AFTER = UINT64_C(2) * SECOND;

/* ---- Connecting ---- */

static void destroy(struct bond *bond)
{
    for (struct btl_endpoint *lane = bond->first.endpoint.next_rail, *next; lane; lane = next) {
        next = lane->next_rail;
        free(lane);
    }
    for (size_t number = 0; number < BOND_RAILS; number++)
        free(bond->rails[number]);
    list_remove(&bond->in_all);
    list_remove(&bond->in_busy);
    list_remove(&bond->in_timed);
    free(bond->reason);
    free(bond);
}

static bool is_known_to_fail(const struct bond_member *member, uint32_t node)
{
    return !member->has_worked &&
           (member->failed_nodes > 1 || (member->failed_nodes && member->failed_node == node));
}

static bool add_rails(struct bond *bond, const struct bond_plan *plan)
{
    for (unsigned number = 0; number < plan->pair_count; number++) {
        const struct bond_pair *pair = &plan->pairs[number];
        struct bond_rail *rail =
            bond_add_rail(bond, number, pair->member, pair->is_standby ? TIER_STANDBY : TIER_NEAR);
        if (!rail)
            return false;
        rail->far_slot = pair->far_slot;
        if (plan->tcp && is_known_to_fail(pair->member, plan->node))
            bond_close_rails(bond, bond_bit(rail), NULL);
    }
    if (!plan->tcp)
        return true;
    struct bond_rail *rail = bond_add_rail(bond, BOND_ADAPTERS, plan->tcp, TIER_TCP);
    if (!rail)
        return false;
    rail->endpoint = plan->tcp_endpoint;
    bond->first.endpoint.is_connecting = rail->endpoint && rail->endpoint->is_connecting;
    bond_find_tcp_rails(bond);
    return true;
}

/* Made before any member is connected, so that the engine can try again after a failure. */
static bool make_first_face(struct bond *bond)
{
    bond->first.rail = bond_rail_from(bond, 0);
    struct bond_face *face = bond_face_of(bond);
    bond->first.endpoint.btl = face ? &face->btl : NULL;
    return face;
}

enum tern_status bond_connect(struct bonds *bonds, uint32_t process, const struct bond_plan *plan,
                              struct btl_endpoint **endpoint)
{
    struct bond *bond = malloc(sizeof *bond);
    if (!bond)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    *bond = (struct bond){.first = {{bond_reserve, bond_commit, .btl = NULL}, bond, NULL},
                          .bonds = bonds,
                          .process = process,
                          .node = plan->node};
    list_init(&bond->replay);
    list_init(&bond->in_busy);
    list_init(&bond->in_timed);
    list_append(&bonds->all, &bond->in_all);
    if (!add_rails(bond, plan) || !make_first_face(bond)) {
        destroy(bond);
        return status_fail(TERN_NO_MEMORY, "out of memory");
    }
    bond_arrange(bond);
    if (bond->is_dead) {
        destroy(bond);
        return TERN_UNREACHABLE;
    }
    bonds->by_process[process] = bond;
    *endpoint = &bond->first.endpoint;
    return TERN_OK;
}

/* ---- Liveness ---- */

/* One call covers all of a member's rails. */
static void watch_members(const struct bond *bond)
{
    const struct bond_member *last = NULL;
    BOND_EACH_RAIL (rail, bond)
        if (rail->endpoint && bond_may_use(bond, rail) && rail->member != last) {
            last = rail->member;
            if (last->btl->ops->watch)
                last->btl->ops->watch(rail->endpoint);
        }
}

/* Asks for the peer's status, and has the members look for a loss. */
static void probe(struct bond *bond, uint64_t now)
{
    if (!bond->silent_since)
        bond->silent_since = now;
    if (now - bond->silent_since >= STANDBY_AFTER) {
        BOND_EACH_RAIL (rail, bond)
            if (bond_may_use(bond, rail))
                bond_attach(bond, rail);
    }
    bond->wants_answer = true;
    bond_tell_all(bond);
    watch_members(bond);
}

static bool has_standby(const struct bond *bond)
{
    bool found = false;
    BOND_EACH_RAIL (rail, bond)
        found |= !rail->endpoint && bond_may_use(bond, rail);
    return found;
}

void bond_watch(struct btl_endpoint *endpoint)
{
    struct bond *bond = ((struct bond_lane *)endpoint)->bond;
    if (!bond->has_left && (!bond->is_settled || has_standby(bond)))
        probe(bond, clock_coarse_nanoseconds());
    else
        watch_members(bond);
}

void bond_abandon(struct btl_endpoint *endpoint)
{
    struct bond *bond = ((struct bond_lane *)endpoint)->bond;
    bond_end(bond, NULL);
    bond->is_reported = true;
    bond_abandon_closed(bond);
}

void bond_start_timer(struct bond *bond)
{
    struct bonds *bonds = bond->bonds;
    if (list_is_empty(&bonds->timed))
        bonds->next_tick = clock_coarse_nanoseconds() + SECOND;
    list_join(&bonds->timed, &bond->in_timed);
    bonds->btl.host->poll_within(bonds->btl.host, SECOND);
}

static bool has_packets_out(const struct bond *bond)
{
    bool found = !list_is_empty(&bond->replay);
    BOND_EACH_RAIL (rail, bond)
        found |= rail->kept > 0;
    return found;
}

/* Whether it has packets, gets or puts out, and has finished none since the last tick. */
static bool has_stalled(const struct bond *bond, struct bond_rail *rail)
{
    uint32_t before = rail->finished_at_tick;
    rail->finished_at_tick = rail->sent - rail->kept + rail->finished_accesses;
    return rail->tier != TIER_TCP && (rail->kept || (rail->accesses && bond->keeps)) &&
           rail->finished_at_tick == before;
}

/* A link that pauses its sender for good drops nothing, so its adapter never times out. It shows
 * in that the peer keeps answering on another rail, while this one finishes nothing. */
static bool is_stuck(const struct bond *bond, const struct bond_rail *rail)
{
    return rail->stuck_ticks > bond->bonds->btl.host->timeout / SECOND;
}

/* A send may be long complete when its packet turns out to be lost, so no operation would have the
 * engine watch the peer. */
static void tick(struct bond *bond, uint64_t now)
{
    bool is_late = bond_awaited(bond) || bond->to_tell || !list_is_empty(&bond->replay);
    BOND_EACH_RAIL (rail, bond) {
        is_late |= rail->kept > rail->sent - rail->sent_at_tick;
        rail->sent_at_tick = rail->sent;
        bool stalled = has_stalled(bond, rail);
        is_late |= stalled && rail->accesses;
        rail->stuck_ticks = stalled ? rail->stuck_ticks + bond->has_answered : 0;
        if (is_stuck(bond, rail))
            bond_close_rails(bond, bond_bit(rail), "nothing has arrived for btl_base_timeout");
    }
    bond->has_answered = false;
    if (!is_late && bond_may_gain_rails(bond) && !bond->first.rail->endpoint->is_connecting) {
        bond->age++;
        bond_mark_busy(bond);
    }
    if (bond->is_dead || !(is_late || has_packets_out(bond) || (bond->accesses && bond->keeps)))
        list_leave(&bond->in_timed);
    else if (is_late)
        probe(bond, now);
}

/* ---- Polling ---- */

static bool report_loss(struct bond *bond)
{
    struct btl_host *host = bond->bonds->btl.host;
    if (bond->is_reported || bond->accesses)
        return false;
    bond->is_reported = true;
    const char *reason = bond->reason ? bond->reason : "it has closed every connection";
    host->lost(host, bond->process, bond->has_left ? NULL : reason);
    return true;
}

static bool serve(struct bond *bond)
{
    bond_arrange(bond);
    bond_abandon_closed(bond);
    bool moved = bond->is_dead ? report_loss(bond) : bond_tell(bond);
    if (!list_is_empty(&bond->replay))
        moved |= bond_replay(bond);
    bond_arrange(bond);
    if (!bond->to_tell && (list_is_empty(&bond->replay) || bond_awaited(bond)) &&
        bond->closed == bond->abandoned)
        list_leave(&bond->in_busy);
    if (!bond->is_dead && (bond->to_tell || !bond->is_flowing))
        bond_start_timer(bond);
    return moved;
}

static NOINLINE bool poll_bonds(struct bonds *bonds)
{
    struct btl_host *host = bonds->btl.host;
    uint64_t now = clock_coarse_nanoseconds();
    if (now >= bonds->next_tick) {
        bonds->next_tick = now + SECOND;
        LIST_EACH (struct bond, bond, &bonds->timed, in_timed)
            tick(bond, now);
    }
    bool moved = false;
    LIST_EACH (struct bond, bond, &bonds->busy, in_busy)
        moved |= serve(bond);
    if (!list_is_empty(&bonds->busy))
        host->poll_within(host, UINT64_C(2) * MILLISECOND);
    else if (!list_is_empty(&bonds->timed))
        host->poll_within(host, SECOND);
    return moved;
}

static bool bonds_poll(struct btl *btl)
{
    struct bonds *bonds = (struct bonds *)btl;
    return (!list_is_empty(&bonds->busy) || !list_is_empty(&bonds->timed)) && poll_bonds(bonds);
}

static struct btl_sleep bonds_arm(struct btl *btl)
{
    const struct bonds *bonds = (struct bonds *)btl;
    return (struct btl_sleep){-1, !list_is_empty(&bonds->busy)    ? MILLISECOND
                                  : !list_is_empty(&bonds->timed) ? SECOND / 2
                                                                  : UINT64_MAX};
}

/* ---- Opening and closing ---- */

bool bonds_finish(struct bonds *bonds)
{
    bool is_done = true;
    LIST_EACH (struct bond, bond, &bonds->timed, in_timed) {
        if (!has_packets_out(bond))
            continue;
        is_done = false;
        if (!bonds->is_finishing) {
            bond->wants_answer = true;
            bond_tell_at_end(bond);
        }
    }
    bonds->is_finishing = true;
    return is_done;
}

/* The last status spares a peer the wait for an answer that would not come. */
static void bonds_close(struct btl *btl)
{
    struct bonds *bonds = (struct bonds *)btl;
    bonds->is_closed = true;
    LIST_EACH (struct bond, bond, &bonds->all, in_all) {
        if (bond->has_heard && !bond->has_left && (bond->keeps || bond->to_tell)) {
            bond_tell_at_end(bond);
            bond_tell(bond);
        }
        bond_abandon_closed(bond);
        bond_drop_packets(bond);
    }
}

struct bonds *bonds_open(struct btl_host *host, struct bond_hooks hooks)
{
    static const struct btl_ops ops = {.poll = bonds_poll, .arm = bonds_arm, .close = bonds_close};
    static const struct btl_component component = {BTL_INTERFACE_VERSION, BTL_NETWORK, "bond", NULL,
                                                   NULL};
    struct bonds *bonds = malloc(sizeof *bonds);
    void **by_process = calloc(host->exchange->size, sizeof *by_process);
    if (!bonds || !by_process) {
        free(bonds);
        free(by_process);
        return NULL;
    }
    *bonds = (struct bonds){.btl = {&ops, &component, host, .eager_limit = SIZE_MAX / 2},
                            .hooks = hooks,
                            .by_process = by_process};
    list_init(&bonds->all);
    list_init(&bonds->busy);
    list_init(&bonds->timed);
    list_init(&bonds->accesses);
    list_init(&bonds->device_regions);
    return bonds;
}

struct btl *bonds_transport(struct bonds *bonds)
{
    return &bonds->btl;
}

void bonds_free(struct bonds *bonds)
{
    if (!bonds)
        return;
    LIST_EACH (struct bond, bond, &bonds->all, in_all)
        destroy(bond);
    for (struct bond_face *face = bonds->faces, *next; face; face = next) {
        next = face->next;
        free(face);
    }
    bond_free_accesses(bonds);
    free(bonds->by_process);
    free(bonds);
}
