/* The private state of btl/bond/.
 *
 * A rail delivers packets in order, so both ends can count them and no packet needs a number. The
 * sender keeps each one until a status packet shows that the receiver has taken it. When a rail
 * fails, each end closes it and tells the other its final count. The sender then sends the rest
 * again on another rail, before anything new. */
#ifndef TERN_BTL_BOND_STATE_H
#define TERN_BTL_BOND_STATE_H

#include "btl/bond/bond.h"
#include "opal/util/list.h"

/* The adapters' rails are numbered first, and then tcp's. */
enum { BOND_RAILS = BOND_ADAPTERS + BTL_MAX_RAILS };
typedef uint32_t rail_set; /* a bit for each */

/* Only the rails of the first tier that has any carry packets. */
enum __attribute__((packed)) bond_tier { TIER_NEAR, TIER_STANDBY, TIER_TCP };

struct bond_rail {
    struct bond_member *member;
    struct btl_endpoint *endpoint; /* the member's; null until it is needed */
    uint8_t number, far_slot;
    enum bond_tier tier;

    uint32_t sent, sent_at_tick;
    uint32_t kept; /* the latest of those, in `log` */
    struct link log;
    uint32_t accesses, finished_accesses;
    uint32_t finished_at_tick, stuck_ticks; /* see is_stuck */

    uint32_t received;
    size_t unreported; /* the weight of those that no status has counted yet */
};

/* What the engine takes for a rail. It lasts as long as the bond, whichever rail is behind it. */
struct bond_lane {
    struct btl_endpoint endpoint;
    struct bond *bond;
    struct bond_rail *rail;
};

/* What the engine takes for the transport of the bonds whose rails come from these members. */
struct bond_face {
    struct btl btl;
    struct btl_ops ops;
    struct bonds *bonds;
    struct bond_member *members[BOND_SLOTS];
    struct bond_face *next;
};

struct bond {
    struct bond_lane first; /* its rail carries the ordered packets */
    struct bonds *bonds;
    uint32_t process, node;
    struct bond_rail *rails[BOND_RAILS];
    struct bond_rail *by_slot[BOND_SLOTS]; /* for tcp, its first */

    bool is_flowing; /* new packets may be sent */
    bool keeps;      /* there is another rail to send them again on, or may yet be */
    uint8_t age;     /* in ticks at which the peer had answered, up to BOND_GAINING_TICKS */
    void *space;     /* last reserved */
    struct link replay;

    rail_set closed;    /* here: nothing more is sent or taken on these */
    rail_set abandoned; /* their members have been told */
    rail_set confirmed; /* the peer has closed them too, and has given its counts */
    rail_set to_tell;   /* a status is to go on these */
    bool wants_answer;
    bool has_answered; /* a status has come since the last tick */

    bool has_heard;        /* from the peer, on an adapter's rail if there is one */
    bool is_settled;       /* the peer has said the same, so tcp is no longer a fall-back */
    uint64_t silent_since; /* the first probe since anything came; or 0 */

    bool has_left, is_dead, is_reported;
    char *reason;    /* of a failure found here, until the peer answers; or null */
    size_t accesses; /* under way */
    struct link in_all, in_busy, in_timed;
};

struct bonds {
    struct btl btl;
    struct bond_hooks hooks;
    void **by_process; /* a bond, `bond_none`, or null until the engine has a route */
    struct bond_member *members;
    struct bond_face *faces;
    struct link all;
    struct link busy;  /* those that the next poll has work for */
    struct link timed; /* those that wait for the peer's status */
    struct link accesses, device_regions;
    uint64_t next_tick;
    size_t kept_bytes;
    size_t borrowed; /* kept packets that are still in their members' buffers */
    bool is_finishing, is_closed;
};

/* tcp's further rails come a few round trips after its first, which may fail in between. */
enum { BOND_GAINING_TICKS = 2 };

/* No packet of the engine's starts with this byte. */
enum { BOND_STATUS_KIND = UINT8_MAX };

static inline rail_set bond_bit(const struct bond_rail *rail)
{
    return UINT32_C(1) << rail->number;
}

/* A loop over the rails that the bond has. */
// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name
#define BOND_EACH_RAIL(rail, bond)                                                                 \
    for (struct bond_rail *rail = bond_rail_from(bond, 0); rail;                                   \
         (rail) = bond_rail_from(bond, (rail)->number + 1))
// NOLINTEND(bugprone-macro-parentheses)

static inline struct bond_rail *bond_rail_from(const struct bond *bond, unsigned number)
{
    while (number < BOND_RAILS && !bond->rails[number])
        number++;
    return number < BOND_RAILS ? bond->rails[number] : NULL;
}

static inline bool bond_has_adapters(const struct bond *bond)
{
    return bond->rails[0];
}

/* Whether the rail carries packets, or could. */
static inline bool bond_may_use(const struct bond *bond, const struct bond_rail *rail)
{
    return !(bond->closed & bond_bit(rail)) &&
           (rail->tier != TIER_TCP || !bond->is_settled || !bond_has_adapters(bond));
}

static inline bool bond_is_active(const struct bond *bond, const struct bond_rail *rail)
{
    return rail->endpoint && bond_may_use(bond, rail) && rail->tier == bond->first.rail->tier;
}

static inline bool bond_may_gain_rails(const struct bond *bond)
{
    return bond->first.rail->endpoint->may_gain_rails && bond->age < BOND_GAINING_TICKS;
}

static inline void bond_mark_busy(struct bond *bond)
{
    list_join(&bond->bonds->busy, &bond->in_busy);
}

/* ---- bond.c ---- */

/* Has the bond looked at each second, until it waits for nothing from the peer. */
void bond_start_timer(struct bond *bond);
void bond_watch(struct btl_endpoint *endpoint);
void bond_abandon(struct btl_endpoint *endpoint);

/* ---- rails.c ---- */

/* Null without memory. */
struct bond_rail *bond_add_rail(struct bond *bond, unsigned number, struct bond_member *member,
                                enum bond_tier tier);
/* Adds the rails that tcp has gained. */
void bond_find_tcp_rails(struct bond *bond);
/* Connects the rail's member if need be. If that fails, it closes the rail and returns false. */
bool bond_attach(struct bond *bond, struct bond_rail *rail);
/* The reason is null unless the failure was found here. */
void bond_close_rails(struct bond *bond, rail_set rails, const char *reason);
rail_set bond_rails_of(const struct bond_rail *rail); /* all of its member's */
/* Nothing more goes to the peer or comes from it. */
void bond_end(struct bond *bond, const char *reason);
/* After any change: chooses the rails that carry packets, and whether they may. */
void bond_arrange(struct bond *bond);
void bond_abandon_closed(struct bond *bond);
/* The closed rails whose final counts have yet to come. */
rail_set bond_awaited(const struct bond *bond);

/* ---- packets.c ---- */

void *bond_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order);
void bond_commit(struct btl_endpoint *endpoint, size_t bytes);
/* Frees the kept packets but for the latest `left`. */
void bond_trim_log(struct bond *bond, struct bond_rail *rail, uint32_t left);
void bond_drop_packets(struct bond *bond);
/* True if any packet left. */
bool bond_replay(struct bond *bond);

/* ---- status.c ---- */

/* Sends the status on the rails that are due for one. True if any left. */
bool bond_tell(struct bond *bond);
void bond_tell_all(struct bond *bond);
/* Leaves out the further adapters that no packet has come by. */
void bond_tell_at_end(struct bond *bond);
void bond_on_status(struct bond *bond, struct bond_rail *rail, const void *packet, size_t bytes);

/* ---- face.c and memory.c ---- */

/* For the bond's active rails. Null without memory. */
struct bond_face *bond_face_of(const struct bond *bond);
void bond_update_pinning(struct bond_face *face);

struct btl_region *bond_register(struct btl *btl, void *address, size_t bytes, enum btl_use use);
void bond_on_new_keys(struct btl_host *host);
struct btl_region *bond_register_device(struct btl *btl, const struct btl_device_memory *memory);
void bond_deregister(struct btl *btl, struct btl_region *registered);
enum tern_status bond_get(struct btl_endpoint *endpoint, const struct btl_access *access);
enum tern_status bond_put(struct btl_endpoint *endpoint, const struct btl_access *access);
/* Shows on the lanes whether any active rail can get, and put. */
void bond_update_access(struct bond *bond);
void bond_free_accesses(struct bonds *bonds);

#endif
