#include "bml/mesh.h"

#include "bml/modex.h"
#include "bml/networks.h"
#include "bml/selection.h"
#include "bml/witness.h"

enum tern_status mesh_open(struct bml_mesh *mesh)
{
    mesh->host->mesh = mesh;
    enum tern_status status = bml_open_selected(mesh);
    return status == TERN_OK ? modex_publish(mesh) : status;
}

static enum tern_status start(struct bml_mesh *mesh, bool networks)
{
    enum tern_status status = TERN_OK;
    for (size_t i = 0; status == TERN_OK && i < mesh->count; i++) {
        struct btl *btl = mesh->transports[i];
        if (btl->ops->start && (btl->component->scope == BTL_NETWORK) == networks)
            status = btl->ops->start(btl, modex_address_of);
    }
    /* A transport has taken a peer for absent, which might wait for it for ever. */
    if (status == TERN_OK && mesh->look_up_failed)
        return status_fail(TERN_FAILED, "the launcher keeps failing to look up a rank's address");
    return status;
}

enum tern_status mesh_start_on_host(struct bml_mesh *mesh)
{
    return start(mesh, false);
}

enum tern_status mesh_start_networks(struct bml_mesh *mesh)
{
    enum tern_status status = start(mesh, true);
    mesh->carrier_count = mesh->count;
    witness_start(mesh);
    if (mesh->bonds)
        mesh->transports[mesh->count++] = bonds_transport(mesh->bonds);
    return status;
}

bool mesh_has_delivered(struct bml_mesh *mesh)
{
    return !mesh->bonds || bonds_finish(mesh->bonds);
}

void mesh_close(struct bml_mesh *mesh)
{
    while (mesh->count) {
        struct btl *btl = mesh->transports[--mesh->count];
        if (btl != mesh->witness)
            networks_close_one(btl);
    }
    mesh->carrier_count = 0;
    witness_close(mesh);
    networks_free(mesh);
}
