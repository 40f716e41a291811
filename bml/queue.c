/* The work that waits for a peer, in order. */
#include "bml/bml.h"

void bml_set_bypass_limit(struct bml_peer *peer, size_t limit)
{
    bool is_clear = bml_is_connected(peer) && peer->status == TERN_OK && !peer->backlogged &&
                    !peer->bypass_is_paused && !peer->endpoint->is_connecting;
    peer->idle_limit = limit;
    peer->bypass_limit = is_clear ? limit : 0;
}

void bml_resume_bypass(struct bml_peer *peer)
{
    peer->bypass_is_paused = false;
    bml_set_bypass_limit(peer, peer->idle_limit);
}

void bml_add_to_backlog(struct bml_peer *peer)
{
    if (!peer->backlogged)
        list_append(&peer->bml->backlog, &peer->in_backlog);
    peer->backlogged = true;
    peer->bypass_limit = 0;
}

void bml_enqueue(struct bml_peer *peer, struct bml_work *work)
{
    list_append(&peer->queue, &work->link);
    bml_add_to_backlog(peer);
}

/* A peer that keeps up would let a long queue run to its end with no poll in between, and so with
 * no news from that peer, such as a request to slow down. */
enum { WORK_PER_TURN = 32, BYTES_PER_TURN = 256 << 10 };

static bool run_queue(struct bml_peer *peer)
{
    if (UNLIKELY(peer->state == BML_RESOLVING))
        bml_try_to_connect(peer, false);
    if (UNLIKELY(peer->state == BML_RESOLVING))
        return false;
    bool moved = false, stopped = false;
    size_t finished = peer->bytes_in_turn = 0;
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
            stopped = ++finished == WORK_PER_TURN || peer->bytes_in_turn >= BYTES_PER_TURN;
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
