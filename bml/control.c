/* Control packets: short ones that belong to no request, and are kept if the transport is full. */
#include "bml/background.h"
#include "bml/failure.h"
#include "bml/memory.h"
#include "opal/util/copy.h"

#include <stdlib.h>
#include <string.h>

struct control {
    struct bml_work work;
    struct bml_peer *peer;
    size_t bytes;
    char packet[];
};

static bool write_packet(const struct bml_peer *peer, const void *packet, size_t bytes)
{
    struct btl_endpoint *endpoint = peer->endpoint;
    void *space = endpoint->reserve(endpoint, bytes, BTL_ORDERED);
    if (!space)
        return false;
    copy_bytes(space, packet, bytes);
    endpoint->commit(endpoint, bytes);
    return true;
}

static enum bml_outcome run_control(struct bml_work *work)
{
    struct control *control = CONTAINER_OF(work, struct control, work);
    if (bml_is_connected(control->peer) &&
        !write_packet(control->peer, control->packet, control->bytes))
        return BML_BLOCKED;
    free(control);
    return BML_FINISHED;
}

static enum bml_outcome run_controls(struct bml_work *work)
{
    struct link *controls = &CONTAINER_OF(work, struct bml_peer, send_controls)->controls;
    while (!list_is_empty(controls)) {
        struct bml_work *control = CONTAINER_OF(list_take_first(controls), struct bml_work, link);
        if (run_control(control) == BML_BLOCKED) {
            list_append(controls->next, &control->link);
            return BML_BLOCKED;
        }
    }
    return BML_FINISHED;
}

/* Without memory, the peer fails and the result is null. */
static struct bml_work *keep_control(struct bml_peer *peer, const void *packet, size_t bytes)
{
    struct control *control = bml_allocate(peer->bml, sizeof *control + bytes);
    if (!control) {
        bml_fail_for_memory(peer, "a packet to it");
        return NULL;
    }
    *control = (struct control){.work.run = run_control, .peer = peer, .bytes = bytes};
    memcpy(control->packet, packet, bytes);
    bml_leave_work(peer->bml, false);
    return &control->work;
}

NOINLINE void bml_send_control(struct bml_peer *peer, const void *packet, size_t bytes)
{
    peer->bml->background.controls++;
    if (!bml_accepts_work(peer) || (bml_is_connected(peer) && list_is_empty(&peer->controls) &&
                                    write_packet(peer, packet, bytes)))
        return;
    struct bml_work *work = keep_control(peer, packet, bytes);
    if (!work)
        return;
    if (list_is_empty(&peer->controls)) {
        peer->send_controls.run = run_controls;
        list_append(peer->queue.next, &peer->send_controls.link);
        bml_add_to_backlog(peer);
    }
    list_append(&peer->controls, &work->link);
}

void bml_hurry_controls(struct bml_peer *peer)
{
    if (!list_is_empty(&peer->controls) && run_controls(&peer->send_controls) == BML_FINISHED)
        bml_withdraw(&peer->send_controls);
}

void bml_queue_control(struct bml_peer *peer, const void *packet, size_t bytes)
{
    if (bml_is_connected(peer) && !peer->backlogged && write_packet(peer, packet, bytes))
        return;
    struct bml_work *work = keep_control(peer, packet, bytes);
    if (work)
        bml_enqueue(peer, work);
}
