#include "bml/networks.h"

#include "bml/adapters.h"
#include "bml/fallback.h"
#include "bml/junction.h"
#include "bml/modex.h"
#include "bml/standing.h"

#include <stdio.h>
#include <stdlib.h>

_Static_assert((int)BML_MAX_ADAPTERS == (int)BOND_ADAPTERS, "");

/* The witness, the bonds, the transport for devices and the two hubs join later. */
enum { MOST_CARRIERS = BML_MAX_TRANSPORTS - 5 };

/* One component's adapters, while they are being opened. */
struct opening {
    size_t most_rails, count, next;
    struct adapter_choice choices[BML_MAX_ADAPTERS];
};

struct bml_network {
    struct bond_member member;
    struct bml_network *next;
    struct opening *opening;
    struct adapter_choice adapter;
};

static size_t choose_adapter(struct btl_host *host, const struct btl_adapter offers[], size_t count)
{
    struct bml_network *network = CONTAINER_OF(host, struct bml_network, member.host);
    struct opening *opening = network->opening;
    if (!opening->count) /* for a junction too, a job's ranks share out the adapters */
        opening->count = adapters_choose(host->bml->host.exchange, opening->most_rails, offers,
                                         count, opening->choices);
    network->adapter = opening->choices[opening->next];
    network->member.name = network->adapter.name;
    return size_min(network->adapter.offer, count - 1);
}

static void revoke_standing(struct btl_host *host)
{
    bml_revoke_standing(host->bml);
}

static bool admit(struct btl_host *host, uint32_t rank, enum btl_verdict *verdict)
{
    return bml_admit(host, junction_process_at(host, rank), verdict);
}

static struct bml_network *add_network(struct bml_mesh *mesh, struct opening *opening)
{
    if (!mesh->bonds)
        mesh->bonds =
            bonds_open(mesh->host, (struct bond_hooks){modex_address_of, admit, revoke_standing,
                                                       fallback_on_news});
    struct bml_network *network = mesh->bonds ? calloc(1, sizeof *network) : NULL;
    if (!network)
        return NULL;
    bonds_add_member(mesh->bonds, &network->member);
    network->member.host.choose_adapter = choose_adapter;
    network->opening = opening;
    network->next = mesh->networks;
    return mesh->networks = network;
}

enum tern_status networks_open(struct bml_mesh *mesh, const struct btl_component *component,
                               size_t most_rails,
                               enum tern_status (*open)(const struct btl_component *component,
                                                        struct btl_host *host, struct btl **btl))
{
    struct opening opening = {.most_rails = most_rails};
    char first_failure[STATUS_TEXT_MAX] = "too many transports are open";
    uint8_t opened = 0;
    do {
        if (mesh->count >= MOST_CARRIERS)
            break;
        struct bml_network *network = add_network(mesh, &opening);
        if (!network)
            return status_fail(TERN_NO_MEMORY, "out of memory");
        struct bond_member *member = &network->member;
        struct btl *btl;
        enum tern_status status = open(component, &member->host, &btl);
        network->opening = NULL;
        if (status == TERN_OK) {
            btl->component = component;
            mesh->transports[mesh->count++] = member->btl = btl;
            mesh->host->wants_witness |= member->host.wants_witness;
            member->slot = member->name                        ? opened
                           : btl->capabilities & BTL_FALL_BACK ? BOND_TCP
                                                               : BOND_NO_SLOT;
            opened++;
        } else if (status != TERN_UNAVAILABLE) {
            return status;
        } else if (opening.next == 0) {
            snprintf(first_failure, sizeof first_failure, "%s", status_text());
        }
        if (status != TERN_OK && opening.count > 1)
            mesh->host->note(mesh->host, "%s does not use %s: %s", component->name, member->name,
                             status_text());
    } while (++opening.next < opening.count);
    return opened ? TERN_OK : status_fail(TERN_UNAVAILABLE, "%s", first_failure);
}

struct bond_member *networks_member_of(const struct btl *btl)
{
    for (struct bml_network *network = btl->host->mesh->networks; network; network = network->next)
        if (network->member.btl == btl)
            return &network->member;
    return NULL;
}

void networks_close_one(struct btl *btl)
{
    struct bond_member *member = networks_member_of(btl);
    btl->ops->close(btl);
    if (member)
        member->btl = NULL;
}

void networks_free(struct bml_mesh *mesh)
{
    bonds_free(mesh->bonds);
    mesh->bonds = NULL;
    for (struct bml_network *network; (network = mesh->networks); free(network))
        mesh->networks = network->next;
}

static struct bml_network *find_sibling(const struct btl *btl, size_t slot)
{
    struct bml_network *network = btl->host->mesh->networks;
    while (network && !(network->member.btl && network->member.btl->component == btl->component &&
                        network->member.slot == slot))
        network = network->next;
    return network;
}

struct bond_member *networks_sibling(const struct btl *btl, size_t slot)
{
    return &find_sibling(btl, slot)->member;
}

struct pairing_end networks_end_of(const struct btl *btl)
{
    struct pairing_end end = {0};
    for (const struct bml_network *network;
         end.count < BOND_ADAPTERS && (network = find_sibling(btl, end.count)); end.count++) {
        end.networks[end.count] = network->adapter.network;
        end.spares |= (uint32_t)network->adapter.is_spare << end.count;
    }
    return end;
}
