/* The limits and operations that a bond shows the engine: those that all its active rails share. */
#include "btl/bond/state.h"

#include <stdlib.h>
#include <string.h>

void bond_update_pinning(struct bond_face *face)
{
    face->btl.pinning = BTL_PINS_NOTHING;
    for (size_t slot = 0; slot < BOND_SLOTS; slot++)
        if (face->members[slot] && face->members[slot]->btl->pinning > face->btl.pinning)
            face->btl.pinning = face->members[slot]->btl->pinning;
}

/* An adapter's packet may have to go again on any other member, tcp included. */
static void set_limits(struct bond_face *face, const struct bond_member *model)
{
    struct btl *btl = &face->btl;
    for (const struct bond_member *member = face->bonds->members; member; member = member->next) {
        const struct btl *other = member->btl;
        bool is_sibling = other && other->component == btl->component;
        if (is_sibling || (other && member->slot == BOND_TCP))
            btl->max_packet = size_min(btl->max_packet, other->max_packet);
        if (is_sibling) {
            btl->max_segments = size_min(btl->max_segments, other->max_segments);
            btl->max_access = size_min(btl->max_access, other->max_access);
        }
    }
    btl->min_fragment = size_min(model->btl->min_fragment, btl->max_packet);
}

static struct bond_face *make_face(struct bonds *bonds, struct bond_member *members[BOND_SLOTS],
                                   const struct bond_member *model)
{
    struct bond_face *face = malloc(sizeof *face);
    if (!face)
        return NULL;
    const struct btl *btl = model->btl;
    *face = (struct bond_face){
        .btl = {&face->ops, btl->component, bonds->btl.host, btl->capabilities & BTL_FALL_BACK,
                btl->cost, btl->eager_limit, btl->max_packet, .max_segments = btl->max_segments,
                .max_access = btl->max_access},
        .ops = {.watch = bond_watch,
                .abandon = bond_abandon,
                .register_memory = bond_register,
                .deregister_memory = bond_deregister,
                .get = bond_get,
                .put = bond_put},
        .bonds = bonds,
        .next = bonds->faces};
    memcpy(face->members, members, sizeof face->members);
    set_limits(face, model);
    bond_update_pinning(face);
    /* The engine asks once, and the bond may then come to this face from one that could. */
    for (const struct bond_member *member = bonds->members; member; member = member->next)
        if (member->btl && member->btl->ops->register_device_memory) {
            face->ops.register_device_memory = bond_register_device;
            face->ops.deregister_device_memory = bond_deregister;
        }
    return bonds->faces = face;
}

struct bond_face *bond_face_of(const struct bond *bond)
{
    struct bond_member *members[BOND_SLOTS] = {0};
    BOND_EACH_RAIL (rail, bond)
        if (rail == bond->first.rail ||
            (rail->tier == bond->first.rail->tier && bond_may_use(bond, rail)))
            members[rail->member->slot] = rail->member;
    for (struct bond_face *face = bond->bonds->faces; face; face = face->next)
        if (memcmp(face->members, members, sizeof members) == 0)
            return face;
    return make_face(bond->bonds, members, bond->first.rail->member);
}
