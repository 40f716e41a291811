/* The eager protocol's tables. */
#include "bml/process.h"
#include "pml/eager/state.h"

void eager_update_fast_paths(struct pml *engine)
{
    engine->bml.host.deliver = engine->subscriber ? bml_deliver : eager_deliver;
    for (struct bml_peer *peer = engine->bml.processes.first_peer; peer; peer = peer->next)
        if (bml_is_connected(peer))
            eager_update_bypass(peer);
}

static enum tern_status open_eager(struct bml *bml)
{
    eager_update_fast_paths(pml_of(bml));
    return TERN_OK;
}

static void on_connected(struct bml_peer *peer)
{
    const struct btl_host *host = &peer->bml->host;
    eager_update_bypass(peer);
    if (host->verbose)
        host->note(host, "reaches %s by %s, eagerly up to %zu bytes",
                   bml_name_of(peer->bml, peer->process).text, peer->endpoint->btl->component->name,
                   eager_limit(peer, &(struct dt_buffer){0}));
}

static const struct bml_handler handlers[] = {
    {WIRE_EAGER, sizeof(struct wire_match), eager_on_whole},
    {WIRE_EAGER_FIRST, sizeof(struct wire_long_match), eager_on_first},
    {WIRE_EAGER_MORE, sizeof(struct wire_data), eager_on_more},
    {WIRE_EAGER_STOP, sizeof(struct wire_head), eager_on_stop},
    {WIRE_ACK, sizeof(struct wire_notice), eager_on_ack},
    {WIRE_THROTTLE, sizeof(struct wire_head), eager_on_flow_control},
    {WIRE_RESUME, sizeof(struct wire_head), eager_on_flow_control},
    {WIRE_CREDIT, sizeof(struct wire_head), eager_on_flow_control},
};

const struct bml_client eager_client = {.peer_bytes = sizeof(struct eager_peer),
                                        .handlers = handlers,
                                        .handler_count = LENGTH_OF(handlers),
                                        .open = open_eager,
                                        .connected = on_connected,
                                        .failed = eager_fail_partial};

const struct pml_protocol_ops eager_protocol = {.brings_data = true,
                                                .receive = eager_receive,
                                                .drop = eager_drop,
                                                .abort_send = eager_abort_send};
