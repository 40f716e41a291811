/* The work that waits for a peer, in order. */
#include "bml/bml.h"

static void note_backlog(struct bml *bml, struct bml_route *route)
{
    if (!route->backlogged)
        list_append(&bml->backlog, &route->in_backlog);
    route->backlogged = true;
    route->bypass_limit = 0;
}

void bml_enqueue(struct bml *bml, struct bml_route *route, struct bml_work *work)
{
    list_append(&route->queue, &work->link);
    note_backlog(bml, route);
}

void bml_enqueue_first(struct bml *bml, struct bml_route *route, struct bml_work *work)
{
    list_append(route->queue.next, &work->link);
    note_backlog(bml, route);
}

static bool run_queue(struct bml_route *route)
{
    bool moved = false, stopped = false;
    struct link deferred;
    list_init(&deferred);
    while (!stopped && !list_is_empty(&route->queue)) {
        struct bml_work *work = CONTAINER_OF(list_take_first(&route->queue), struct bml_work, link);
        switch (work->run(work)) {
        case BML_FINISHED:
            moved = true;
            break;
        case BML_BLOCKED:
            list_append(route->queue.next, &work->link);
            stopped = true;
            break;
        case BML_YIELDED:
            list_append(&route->queue, &work->link);
            moved = stopped = true;
            break;
        case BML_DEFERRED:
            list_append(&deferred, &work->link);
            break;
        }
    }
    list_move_all(&route->queue, &deferred);
    if (list_is_empty(&route->queue)) {
        list_remove(&route->in_backlog);
        route->backlogged = false;
        bml_set_bypass_limit(route, route->idle_limit);
    }
    return moved;
}

void bml_submit(struct bml *bml, struct bml_route *route, struct bml_work *work)
{
    if (route->backlogged) {
        /* A caller that only ever starts work must still push along what is ahead of it. */
        bml_enqueue(bml, route, work);
        run_queue(route);
    } else if (work->run(work) != BML_FINISHED) {
        bml_enqueue(bml, route, work);
    } else if (UNLIKELY(!route->bypass_limit)) { /* the endpoint may have finished connecting */
        bml_set_bypass_limit(route, route->idle_limit);
    }
}

bool bml_run_backlog(struct bml *bml)
{
    bool moved = false;
    for (struct link *link = bml->backlog.next, *next; link != &bml->backlog; link = next) {
        next = link->next;
        moved |= run_queue(CONTAINER_OF(link, struct bml_route, in_backlog));
    }
    return moved;
}
