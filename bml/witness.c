#include "bml/witness.h"

#include "bml/networks.h"
#include "btl/components.h"

static const char key[] = "tern.witness";

static size_t address_of(struct btl *witness, uint32_t process, void *address)
{
    struct exchange *exchange = witness->host->exchange;
    size_t bytes = BTL_ADDRESS_MAX;
    enum tern_status status = exchange->get(exchange, process, key, address, &bytes);
    return status == TERN_OK ? bytes : status == TERN_NOT_FOUND ? 0 : BTL_ADDRESS_UNKNOWN;
}

bool witness_rules_out_stop(struct btl_host *host, uint32_t process, uint64_t silent_since)
{
    struct btl *witness = host->mesh->witness;
    return !witness || witness->ops->rules_out_stop(witness, process, silent_since, address_of);
}

enum tern_status witness_open(struct bml_mesh *mesh, bool may_open)
{
    struct btl_host *host = mesh->host;
    if (!host->wants_witness)
        return TERN_OK;
    for (size_t i = 0; i < mesh->count; i++)
        if (mesh->transports[i]->ops->rules_out_stop)
            mesh->witness = mesh->transports[i];
    if (!mesh->witness && may_open && mesh->count < BML_MAX_TRANSPORTS &&
        btl_tcp_component.open(host, &mesh->witness) != TERN_OK)
        host->note(host, "a stopped rank will count as lost: %s", status_text());
    const struct btl *witness = mesh->witness;
    return witness
               ? host->exchange->put(host->exchange, key, witness->address, witness->address_bytes)
               : TERN_OK;
}

void witness_start(struct bml_mesh *mesh)
{
    if (mesh->witness && !mesh->witness->component) {
        mesh->witness->component = &btl_tcp_component;
        mesh->transports[mesh->count++] = mesh->witness;
    }
}

void witness_close(struct bml_mesh *mesh)
{
    if (mesh->witness)
        networks_close_one(mesh->witness);
    mesh->witness = NULL;
}
