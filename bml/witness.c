#include "bml/witness.h"

#include "bml/networks.h"
#include "bml/process.h"
#include "btl/components.h"

static const char key[] = "tern.witness";

static size_t address_of(struct btl *witness, uint32_t process, void *address)
{
    struct bml_process it = bml_process_at(witness->host->bml, process);
    size_t bytes = BTL_ADDRESS_MAX;
    enum tern_status status = it.job->get(it.job, it.rank, key, address, &bytes);
    return status == TERN_OK ? bytes : status == TERN_NOT_FOUND ? 0 : BTL_ADDRESS_UNKNOWN;
}

bool witness_rules_out_stop(struct btl_host *host, uint32_t process, uint64_t silent_since)
{
    struct btl *witness = host->bml->witness;
    return !witness || witness->ops->rules_out_stop(witness, process, silent_since, address_of);
}

enum tern_status witness_open(struct bml *bml, bool may_open)
{
    struct btl_host *host = &bml->host;
    if (!host->wants_witness)
        return TERN_OK;
    for (size_t i = 0; i < bml->count; i++)
        if (bml->transports[i]->ops->rules_out_stop)
            bml->witness = bml->transports[i];
    if (!bml->witness && may_open && bml->count < BML_MAX_TRANSPORTS &&
        btl_tcp_component.open(host, &bml->witness) != TERN_OK)
        host->note(host, "a stopped rank will count as lost: %s", status_text());
    const struct btl *witness = bml->witness;
    return witness
               ? host->exchange->put(host->exchange, key, witness->address, witness->address_bytes)
               : TERN_OK;
}

void witness_start(struct bml *bml)
{
    if (bml->witness && !bml->witness->component) {
        bml->witness->component = &btl_tcp_component;
        bml->transports[bml->count++] = bml->witness;
    }
}

void witness_close(struct bml *bml)
{
    if (bml->witness)
        networks_close_one(bml->witness);
    bml->witness = NULL;
}
