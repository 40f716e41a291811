#include "bml/modex.h"

#include "bml/networks.h"
#include "bml/process.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { TYPICAL_MESSAGE = 1024, KEY_BYTES = 33, LOOK_UP_TRIES = 3 };

static const char excuse_key[] = "tern.excuse";

/* As published: the networks of `count` adapters follow, and then the address. */
struct head {
    float cost;
    uint16_t count, spares;
};

struct published {
    struct head head;
    unsigned char rest[BOND_ADAPTERS * sizeof(uint64_t) + BTL_ADDRESS_MAX];
};

/* Of a typical message. A transport may not know its longest packet until it has started. */
static float cost_of(const struct btl *btl)
{
    return (float)(btl->cost.latency + TYPICAL_MESSAGE / btl->cost.bandwidth + btl->cost.overhead);
}

static unsigned slot_of(const struct btl *btl)
{
    const struct bond_member *member = networks_member_of(btl);
    return member && member->slot < BOND_ADAPTERS ? member->slot : 0;
}

/* The key holds the wire's version and byte order, so ranks that would misread each other never
 * connect. */
static const char *key_of(const struct btl *btl, unsigned slot, char key[KEY_BYTES])
{
    snprintf(key, KEY_BYTES, "tern.%d%c%c.%.23s", BML_WIRE_VERSION,
             __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 'l' : 'b', '0' + slot,
             btl->component->name);
    return key;
}

/* ---- Publishing ---- */

static enum tern_status publish_one(const struct btl *btl)
{
    struct exchange *exchange = btl->host->exchange;
    struct pairing_end end = networks_end_of(btl);
    struct published published = {{cost_of(btl), (uint16_t)end.count, (uint16_t)end.spares}, {0}};
    size_t network_bytes = end.count * sizeof *end.networks;
    memcpy(published.rest, end.networks, network_bytes);
    memcpy(published.rest + network_bytes, btl->address, btl->address_bytes);
    char key[KEY_BYTES];
    return exchange->put(exchange, key_of(btl, slot_of(btl), key), &published,
                         sizeof published.head + network_bytes + btl->address_bytes);
}

enum tern_status modex_publish(const struct bml_mesh *mesh)
{
    struct exchange *exchange = mesh->host->exchange;
    enum tern_status status = bml_publish_name(mesh->host);
    if (status == TERN_OK && *mesh->excuse)
        status = exchange->put(exchange, excuse_key, mesh->excuse, strlen(mesh->excuse));
    for (size_t i = 0; status == TERN_OK && i < mesh->count; i++)
        if (mesh->transports[i]->address_bytes)
            status = publish_one(mesh->transports[i]);
    return status;
}

/* ---- Looking up ---- */

void modex_assume(const struct btl *btl, uint32_t process, struct modex_entry *entry)
{
    entry->cost = 2.0 * cost_of(btl);
    entry->adapters = (struct pairing_end){0};
    entry->address_bytes = process == btl->host->exchange->rank ? btl->address_bytes : 0;
    memcpy(entry->address, btl->address, entry->address_bytes);
}

static void read_entry(const struct btl *btl, const struct published *published, size_t bytes,
                       struct modex_entry *entry)
{
    const struct head *head = &published->head;
    size_t network_bytes = head->count * sizeof *entry->adapters.networks;
    if (head->count > BOND_ADAPTERS || bytes <= sizeof *head + network_bytes ||
        bytes - sizeof *head - network_bytes > BTL_ADDRESS_MAX)
        return;
    entry->cost = (double)cost_of(btl) + head->cost;
    entry->adapters = (struct pairing_end){head->count, head->spares, {0}};
    memcpy(entry->adapters.networks, published->rest, network_bytes);
    entry->address_bytes = bytes - sizeof *head - network_bytes;
    memcpy(entry->address, published->rest + network_bytes, entry->address_bytes);
}

/* A failure must not be taken for absence: the two ends would choose different transports. */
static enum tern_status look_up(const struct btl *btl, uint32_t process, unsigned slot,
                                struct modex_entry *entry)
{
    struct exchange *exchange = btl->host->exchange;
    modex_assume(btl, process, entry);
    if (!btl->address_bytes || process == btl->host->exchange->rank)
        return TERN_OK;
    for (int tries = 0; tries < LOOK_UP_TRIES; tries++) {
        struct published published;
        published.head = (struct head){0};
        size_t bytes = sizeof published;
        char key[KEY_BYTES];
        enum tern_status status =
            exchange->get(exchange, process, key_of(btl, slot, key), &published, &bytes);
        if (status == TERN_OK)
            read_entry(btl, &published, bytes, entry);
        if (status == TERN_OK || status == TERN_NOT_FOUND || status == TERN_TRUNCATED)
            return TERN_OK;
    }
    return status_fail(TERN_FAILED, "the launcher did not give the address of rank %" PRIu32 ": %s",
                       process, status_text());
}

enum tern_status modex_look_up(const struct btl *btl, uint32_t process, struct modex_entry *entry)
{
    return look_up(btl, process, 0, entry);
}

void modex_pair(const struct btl *btl, uint32_t process, const struct modex_entry *entry,
                struct bond_plan *plan)
{
    size_t own = btl->host->exchange->rank > process, far = !own;
    struct pairing_end ends[2];
    ends[own] = networks_end_of(btl);
    ends[far] = entry->adapters;
    struct pairing pairing = pairing_of(ends);
    plan->pair_count = pairing.count;
    for (size_t i = 0; i < pairing.count; i++)
        plan->pairs[i] =
            (struct bond_pair){networks_sibling(btl, pairing.pairs[i].slots[own]),
                               pairing.pairs[i].slots[far], pairing.pairs[i].is_standby};
}

size_t modex_address_of(struct btl *btl, uint32_t process, void *address)
{
    struct modex_entry entry;
    enum tern_status status = modex_look_up(btl, process, &entry);
    const struct bond_member *member = networks_member_of(btl);
    if (member && member->slot < BOND_ADAPTERS && entry.adapters.count) {
        struct bond_plan plan;
        modex_pair(btl, process, &entry, &plan);
        const struct bond_pair *pair = plan.pairs, *end = pair + plan.pair_count;
        while (pair < end && pair->member != member)
            pair++;
        if (pair == end)
            entry.address_bytes = 0;
        else if (pair->far_slot)
            status = look_up(btl, process, pair->far_slot, &entry);
    }
    btl->host->mesh->look_up_failed |= status != TERN_OK;
    memcpy(address, entry.address, entry.address_bytes);
    return entry.address_bytes;
}

bool modex_find_excuse(const struct bml_mesh *mesh, uint32_t process, char excuse[STATUS_TEXT_MAX])
{
    struct exchange *exchange = mesh->host->exchange;
    size_t bytes = STATUS_TEXT_MAX - 1;
    bool is_found = exchange->get(exchange, process, excuse_key, excuse, &bytes) == TERN_OK;
    excuse[is_found ? bytes : 0] = '\0';
    return is_found;
}
