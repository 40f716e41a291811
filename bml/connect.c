/* Connecting to a peer at its first use. */
#include "bml/failure.h"
#include "bml/fallback.h"
#include "bml/memory.h"
#include "bml/process.h"
#include "bml/route.h"
#include "btl/ring.h"

#include <stdio.h>

static void finish_connecting(struct bml_peer *peer)
{
    static const struct ring_endpoint always_full;
    struct bml *bml = peer->bml;
    const struct btl *btl = peer->endpoint->btl;
    peer->ring = btl->capabilities & BTL_RING ? (void *)peer->endpoint : (void *)&always_full;
    peer->status = TERN_OK;
    bml_set_state(peer, BML_CONNECTED);
    BML_NOTIFY(bml, connected, peer);
    fallback_check_route(peer);
}

void bml_try_to_connect(struct bml_peer *peer, bool may_wait)
{
    enum tern_status status = bml_find_route(peer, may_wait);
    if (status == TERN_NO_MEMORY && bml_relieve(peer->bml, NULL))
        status = bml_find_route(peer, may_wait);
    if (status == TERN_OK) {
        finish_connecting(peer);
    } else if (status == TERN_PENDING) {
        bml_set_state(peer, BML_RESOLVING);
        bml_add_to_backlog(peer); /* so that each poll tries again */
    } else {
        if (status == TERN_UNREACHABLE && peer->status != status)
            bml_count_loss(peer);
        peer->status =
            status == TERN_UNREACHABLE || status == TERN_NO_MEMORY ? status : TERN_FAILED;
        peer->endpoint = NULL;
        snprintf(peer->failure, sizeof peer->failure, "%s", status_text());
        bml_set_state(peer, BML_UNCONNECTED);
    }
}

struct bml_peer *bml_connect(struct bml *bml, uint32_t process)
{
    struct bml_peer *peer = bml_make_peer(bml, process);
    if (peer && peer->state == BML_UNCONNECTED)
        bml_try_to_connect(peer, false);
    return peer;
}

struct bml_peer *bml_connect_now(struct bml *bml, uint32_t process)
{
    struct bml_peer *peer = bml_make_peer(bml, process);
    if (peer && peer->state < BML_CONNECTED)
        bml_try_to_connect(peer, true);
    return peer;
}
