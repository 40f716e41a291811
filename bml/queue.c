/* Connecting to a peer, and the work that waits for it, in order. */
#include "bml/background.h"
#include "bml/failure.h"
#include "bml/memory.h"
#include "bml/process.h"
#include "bml/route.h"
#include "btl/ring.h"
#include "opal/util/copy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void bml_set_bypass_limit(struct bml_peer *peer, size_t limit)
{
    bool is_clear = bml_is_connected(peer) && peer->status == TERN_OK && !peer->backlogged &&
                    !peer->endpoint->is_connecting;
    peer->idle_limit = limit;
    peer->bypass_limit = is_clear ? limit : 0;
}

static void add_to_backlog(struct bml_peer *peer)
{
    if (!peer->backlogged)
        list_append(&peer->bml->backlog, &peer->in_backlog);
    peer->backlogged = true;
    peer->bypass_limit = 0;
}

/* ---- Connecting ---- */

static void finish_connecting(struct bml_peer *peer)
{
    static const struct ring_endpoint always_full;
    struct bml *bml = peer->bml;
    const struct btl *btl = peer->endpoint->btl;
    peer->ring = btl->capabilities & BTL_RING ? (void *)peer->endpoint : (void *)&always_full;
    peer->status = TERN_OK;
    bml_set_state(peer, BML_CONNECTED);
    BML_NOTIFY(bml, connected, peer);
}

static COLD void try_to_connect(struct bml_peer *peer, bool may_wait)
{
    enum tern_status status = bml_find_route(peer, may_wait);
    if (status == TERN_NO_MEMORY && bml_relieve(peer->bml, NULL))
        status = bml_find_route(peer, may_wait);
    if (status == TERN_OK) {
        finish_connecting(peer);
    } else if (status == TERN_PENDING) {
        bml_set_state(peer, BML_RESOLVING);
        add_to_backlog(peer); /* so that each poll tries again */
    } else {
        peer->bml->liveness.losses += status == TERN_UNREACHABLE && peer->status != status;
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
        try_to_connect(peer, false);
    return peer;
}

struct bml_peer *bml_connect_now(struct bml *bml, uint32_t process)
{
    struct bml_peer *peer = bml_make_peer(bml, process);
    if (peer && peer->state < BML_CONNECTED)
        try_to_connect(peer, true);
    return peer;
}

/* ---- The queue ---- */

void bml_enqueue(struct bml_peer *peer, struct bml_work *work)
{
    list_append(&peer->queue, &work->link);
    add_to_backlog(peer);
}

/* A peer that keeps up would let a long queue run to its end with no poll in between, and so with
 * no news from that peer, such as a request to slow down. */
enum { WORK_PER_TURN = 32 };

static bool run_queue(struct bml_peer *peer)
{
    if (UNLIKELY(peer->state == BML_RESOLVING))
        try_to_connect(peer, false);
    if (UNLIKELY(peer->state == BML_RESOLVING))
        return false;
    bool moved = false, stopped = false;
    size_t finished = 0;
    struct link deferred;
    list_init(&deferred);
    /* Many sends may wait for a slow connection, so they are not tried again until it ends. */
    bool is_connecting = bml_is_connected(peer) && peer->endpoint->is_connecting;
    if (!is_connecting && UNLIKELY(!list_is_empty(&peer->parked))) { /* to the front */
        list_move_all(&peer->parked, &peer->queue);
        list_move_all(&peer->queue, &peer->parked);
    }
    while (!stopped && !list_is_empty(&peer->queue)) {
        struct bml_work *work = CONTAINER_OF(list_take_first(&peer->queue), struct bml_work, link);
        switch (work->run(work)) {
        case BML_FINISHED:
            moved = true;
            stopped = ++finished == WORK_PER_TURN;
            break;
        case BML_BLOCKED:
            list_append(peer->queue.next, &work->link);
            stopped = true;
            break;
        case BML_YIELDED:
            list_append(&peer->queue, &work->link);
            moved = stopped = true;
            break;
        case BML_DEFERRED:
            list_append(is_connecting ? &peer->parked : &deferred, &work->link);
            break;
        }
    }
    list_move_all(&peer->queue, &deferred);
    if (list_is_empty(&peer->queue) && list_is_empty(&peer->parked)) {
        list_remove(&peer->in_backlog);
        peer->backlogged = false;
        bml_set_bypass_limit(peer, peer->idle_limit);
    }
    return moved;
}

void bml_submit(struct bml_peer *peer, struct bml_work *work)
{
    if (peer->backlogged) {
        /* A caller that only ever starts work must still push along what is ahead of it. */
        bml_enqueue(peer, work);
        run_queue(peer);
    } else if (work->run(work) != BML_FINISHED) {
        bml_enqueue(peer, work);
    } else if (UNLIKELY(!peer->bypass_limit)) { /* the endpoint may have finished connecting */
        bml_set_bypass_limit(peer, peer->idle_limit);
    }
}

NOINLINE bool bml_run_backlog(struct bml *bml)
{
    bool moved = false;
    LIST_EACH (struct bml_peer, peer, &bml->backlog, in_backlog)
        moved |= run_queue(peer);
    return moved;
}

/* ---- Control packets ---- */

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
        add_to_backlog(peer);
    }
    list_append(&peer->controls, &work->link);
}

void bml_queue_control(struct bml_peer *peer, const void *packet, size_t bytes)
{
    if (bml_is_connected(peer) && !peer->backlogged && write_packet(peer, packet, bytes))
        return;
    struct bml_work *work = keep_control(peer, packet, bytes);
    if (work)
        bml_enqueue(peer, work);
}
