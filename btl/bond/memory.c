/* Registering memory with several members at once, and getting and putting over any of them. */
#include "btl/bond/state.h"

#include <stdlib.h>
#include <string.h>

/* A remote key starts with this, and the members' own keys follow, each padded to 8 bytes. */
struct key_index {
    uint8_t lengths[sizeof(uint64_t)]; /* by slot: 1 more than the key's; 0 if there is none */
};
_Static_assert(BOND_SLOTS <= sizeof(struct key_index) && BTL_KEY_MAX < UINT8_MAX, "");

struct region {
    struct btl_region region;
    const struct bond_face *face;
    bool on_device;
    struct link in_devices;
    struct btl_region *parts[BOND_SLOTS];
};

struct access {
    struct btl_completion completion;
    struct link link;
    struct btl_completion *engine;
    struct bond *bond;
    struct bond_rail *rail;
};

static size_t padded(size_t bytes)
{
    return size_round_up(bytes, sizeof(uint64_t));
}

/* ---- Registration ---- */

static void add_part(struct region *region, size_t slot, struct btl_region *part)
{
    struct btl_region *whole = &region->region;
    region->parts[slot] = part;
    if (whole->key_bytes + padded(part->key_bytes) > BTL_KEY_MAX)
        return;
    whole->key[offsetof(struct key_index, lengths) + slot] = (uint8_t)(part->key_bytes + 1);
    memcpy(whole->key + whole->key_bytes, part->key, part->key_bytes);
    whole->key_bytes += padded(part->key_bytes);
}

/* It succeeds if any member does: the others' rails then leave this buffer alone. */
static struct btl_region *register_all(struct btl *btl, struct iovec range, enum btl_use use,
                                       const struct btl_device_memory *device)
{
    struct bond_face *face = (struct bond_face *)btl;
    struct region *region = malloc(sizeof *region);
    if (!region)
        return NULL;
    *region = (struct region){{.key_bytes = sizeof(struct key_index)}, face, .on_device = device};
    bool has_any = false;
    for (size_t slot = 0; slot < BOND_SLOTS; slot++) {
        struct btl *member = face->members[slot] ? face->members[slot]->btl : NULL;
        struct btl_region *part = NULL;
        if (member && device && member->ops->register_device_memory)
            part = member->ops->register_device_memory(member, device);
        else if (member && !device && member->ops->register_memory)
            part = member->ops->register_memory(member, range.iov_base, range.iov_len, use);
        if (part)
            add_part(region, slot, part);
        has_any |= part != NULL;
    }
    bond_update_pinning(face);
    list_init(&region->in_devices);
    if (has_any && device)
        list_append(&face->bonds->device_regions, &region->in_devices);
    if (has_any)
        return &region->region;
    free(region);
    return NULL;
}

struct btl_region *bond_register(struct btl *btl, void *address, size_t bytes, enum btl_use use)
{
    return register_all(btl, (struct iovec){address, bytes}, use, NULL);
}

struct btl_region *bond_register_device(struct btl *btl, const struct btl_device_memory *memory)
{
    return register_all(btl, (struct iovec){0}, BTL_TARGET, memory);
}

/* The bond may have had another face when the region was made. */
void bond_deregister(struct btl *btl, struct btl_region *registered)
{
    (void)btl;
    struct region *region = (struct region *)registered;
    for (size_t slot = 0; slot < BOND_SLOTS; slot++) {
        struct btl *member = region->parts[slot] ? region->face->members[slot]->btl : NULL;
        if (member && region->on_device)
            member->ops->deregister_device_memory(member, region->parts[slot]);
        else if (member)
            member->ops->deregister_memory(member, region->parts[slot]);
    }
    list_remove(&region->in_devices);
    free(region);
}

void bond_on_new_keys(struct btl_host *host)
{
    const struct bonds *bonds = ((struct bond_member *)host)->bonds;
    LIST_EACH (struct region, region, &bonds->device_regions, in_devices) {
        region->region = (struct btl_region){.key_bytes = sizeof(struct key_index)};
        for (size_t slot = 0; slot < BOND_SLOTS; slot++)
            if (region->parts[slot])
                add_part(region, slot, region->parts[slot]);
    }
}

/* ---- Gets and puts ---- */

void bond_update_access(struct bond *bond)
{
    bool can_get = false, can_put = false;
    BOND_EACH_RAIL (rail, bond) {
        can_get |= bond_is_active(bond, rail) && rail->endpoint->can_get;
        can_put |= bond_is_active(bond, rail) && rail->endpoint->can_put;
    }
    for (struct btl_endpoint *lane = &bond->first.endpoint; lane; lane = lane->next_rail) {
        lane->can_get = can_get;
        lane->can_put = can_put;
    }
}

/* Gives the access the rail's own region and key. False if either end has none for it. */
static bool translate(const struct bond_rail *rail, struct btl_access *access)
{
    const struct region *local = (const struct region *)access->local_region;
    struct key_index index;
    if (access->key_bytes < sizeof index ||
        local->face->members[rail->member->slot] != rail->member)
        return false;
    memcpy(&index, access->key, sizeof index);
    size_t at = sizeof index, length = index.lengths[rail->far_slot];
    for (size_t slot = 0; slot < rail->far_slot; slot++)
        at += index.lengths[slot] ? padded(index.lengths[slot] - 1) : 0;
    if (!length || at + length - 1 > access->key_bytes || !local->parts[rail->member->slot])
        return false;
    access->local_region = local->parts[rail->member->slot];
    access->key = address_add(access->key, (ptrdiff_t)at);
    access->key_bytes = length - 1;
    return true;
}

static bool suits(const struct bond *bond, const struct bond_rail *rail, bool is_put,
                  struct btl_access *access)
{
    return bond_is_active(bond, rail) &&
           (is_put ? rail->endpoint->can_put : rail->endpoint->can_get) && translate(rail, access);
}

static bool has_other_rail(const struct bond *bond, const struct bond_rail *one)
{
    bool found = false;
    BOND_EACH_RAIL (rail, bond)
        found |= rail != one && bond_is_active(bond, rail);
    return found;
}

/* The engine moves a failed range another way, and then the program has its buffer back. Closing
 * the rail first makes sure that no rest of the access lands after that. */
static void on_completion(struct btl_completion *completion, enum tern_status status)
{
    struct access *access = (struct access *)completion;
    struct bond *bond = access->bond;
    struct btl_completion *engine = access->engine;
    if (status != TERN_OK && access->rail->tier != TIER_TCP && has_other_rail(bond, access->rail))
        bond_close_rails(bond, bond_bit(access->rail), "a get or put failed");
    access->rail->accesses--;
    access->rail->finished_accesses++;
    if (--bond->accesses == 0 && bond->is_dead)
        bond_mark_busy(bond);
    list_remove(&access->link);
    free(access);
    if (!bond->bonds->is_closed)
        engine->done(engine, status);
}

static enum tern_status start(struct btl_endpoint *endpoint, const struct btl_access *wanted,
                              bool is_put)
{
    const struct bond_lane *lane = (struct bond_lane *)endpoint;
    struct bond *bond = lane->bond;
    if (!bond->is_flowing)
        return bond->is_dead ? TERN_UNREACHABLE : TERN_RETRY;
    struct btl_access own = *wanted;
    struct bond_rail *rail = lane->rail;
    for (unsigned next = 0; rail && !suits(bond, rail, is_put, &own);)
        if ((rail = bond_rail_from(bond, next)))
            next = rail->number + 1U;
    if (!rail) {
        bond_update_access(bond);
        return TERN_UNAVAILABLE;
    }
    struct access *access = malloc(sizeof *access);
    if (!access)
        return TERN_NO_MEMORY;
    *access = (struct access){{on_completion}, .engine = wanted->completion, bond, rail};
    own.completion = &access->completion;
    const struct btl_ops *ops = rail->member->btl->ops;
    enum tern_status status = (is_put ? ops->put : ops->get)(rail->endpoint, &own);
    if (status != TERN_PENDING) {
        free(access);
        return status;
    }
    list_append(&bond->bonds->accesses, &access->link);
    bond->accesses++;
    rail->accesses++;
    if (bond->keeps && list_is_empty(&bond->in_timed))
        bond_start_timer(bond);
    return status;
}

enum tern_status bond_get(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start(endpoint, access, false);
}

enum tern_status bond_put(struct btl_endpoint *endpoint, const struct btl_access *access)
{
    return start(endpoint, access, true);
}

void bond_free_accesses(struct bonds *bonds)
{
    LIST_EACH (struct access, access, &bonds->accesses, link)
        free(access);
}
