/* A peer's life: first contact, its limits, and packets that belong to no request. */
#include "opal/sys/cpus.h"
#include "pml/exhaustion.h"
#include "pml/failure.h"

#include <stdio.h>
#include <stdlib.h>

/* Enough fragments that filling and draining the pipeline is a small part of the time. */
enum { FRAGMENTS_PER_MESSAGE = 8 };

/* Each of these ends by waiting for memory. */
enum { LEAST_UNCACHED_FRAGMENT = 16 << 10 };

/* Between AMD's core complexes, a line comes sooner from memory than from the writer's cache. */
static void choose_fillings(struct pml_peer *peer)
{
    bool is_shared = peer->route.endpoint->outgoing.count, on_amd = is_shared && cpus_are_amd();
    enum pml_uncached setting = peer->engine->settings.uncached;
    if (is_shared && setting == PML_UNCACHED_ALWAYS) {
        peer->copying = peer->packing = filling_among(1U << FILL_UNCACHED);
        return;
    }
    unsigned uncached = on_amd && setting == PML_UNCACHED_AUTO ? 1U << FILL_UNCACHED : 0;
    peer->copying = filling_among(1U << (on_amd ? FILL_IN_PIECES : FILL_PLAIN) | uncached);
    peer->packing = filling_among(1U << FILL_PLAIN | 1U << FILL_CLEARED | uncached);
}

static struct pml_peer *add_peer(struct pml *engine, uint32_t process)
{
    struct pml_peer *peer = calloc(1, sizeof *peer);
    if (!peer && !(exhaustion_relieve(engine) && (peer = calloc(1, sizeof *peer))))
        return NULL;
    peer->engine = engine;
    peer->process = process;
    peer->may_connect = true;
    list_init(&peer->controls);
    list_init(&peer->asks);
    list_init(&peer->pulls);
    peer->next = engine->first_peer;
    return engine->peers[process] = engine->first_peer = peer;
}

struct pml_peer *pml_connect(struct pml *engine, uint32_t process)
{
    struct pml_peer *peer = engine->peers[process];
    if (peer == &engine->stranger)
        peer = add_peer(engine, process);
    if (!peer || !peer->may_connect)
        return peer;

    enum tern_status status = bml_connect(&engine->bml, process, &peer->route);
    if (status == TERN_NO_MEMORY && exhaustion_relieve(engine))
        status = bml_connect(&engine->bml, process, &peer->route);
    if (status != TERN_OK) {
        engine->losses += status == TERN_UNREACHABLE && peer->status != status;
        peer->status =
            status == TERN_UNREACHABLE || status == TERN_NO_MEMORY ? status : TERN_FAILED;
        snprintf(peer->failure, sizeof peer->failure, "%s", status_text());
        return peer;
    }
    peer->usable = true;
    peer->may_connect = false;
    peer->status = TERN_OK;
    choose_fillings(peer);
    pml_update_bypass(peer);
    if (engine->host.verbose)
        engine->host.note(&engine->host, "reaches %s by %s, eagerly up to %zu bytes",
                          bml_name_of(&engine->bml, process).text,
                          peer->route.endpoint->btl->component->name, pml_eager_limit(peer));
    return peer;
}

size_t pml_eager_limit(const struct pml_peer *peer)
{
    enum pml_protocol protocol = peer->engine->settings.protocol;
    return protocol == PML_AUTO    ? peer->route.endpoint->btl->eager_limit
           : protocol == PML_EAGER ? SIZE_MAX
                                   : 0;
}

size_t pml_fragment_bytes(const struct pml_peer *peer, size_t bytes)
{
    const struct btl *btl = peer->route.endpoint->btl;
    size_t wanted = size_round_up(bytes / FRAGMENTS_PER_MESSAGE + 1, btl->min_fragment);
    if (bytes && peer->copying.favourite == FILL_UNCACHED)
        wanted = size_max(wanted, LEAST_UNCACHED_FRAGMENT);
    return size_min(wanted, btl->max_packet - WIRE_DATA_AT);
}

void pml_update_bypass(struct pml_peer *peer)
{
    bool open = peer->usable && peer->status == TERN_OK && !peer->must_announce &&
                !peer->engine->observed && !peer->engine->forced_mode;
    bml_set_bypass_limit(
        &peer->route, open ? size_min(pml_eager_limit(peer), pml_fragment_bytes(peer, 0)) + 1 : 0);
}

/* ---- Control packets ---- */

struct control {
    struct bml_work work;
    struct pml_peer *peer;
    size_t bytes;
    char packet[];
};

static bool write_packet(const struct pml_peer *peer, const void *packet, size_t bytes)
{
    struct btl_endpoint *endpoint = peer->route.endpoint;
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
    if (control->peer->usable && !write_packet(control->peer, control->packet, control->bytes))
        return BML_BLOCKED;
    free(control);
    return BML_FINISHED;
}

static enum bml_outcome run_controls(struct bml_work *work)
{
    struct link *controls = &CONTAINER_OF(work, struct pml_peer, send_controls)->controls;
    for (struct link *link = controls->next, *next; link != controls; link = next) {
        next = link->next;
        list_remove(link);
        if (run_control(CONTAINER_OF(link, struct bml_work, link)) == BML_BLOCKED) {
            list_append(next, link);
            return BML_BLOCKED;
        }
    }
    return BML_FINISHED;
}

/* Without memory, the peer fails and the result is null. */
static struct bml_work *keep_control(struct pml_peer *peer, const void *packet, size_t bytes)
{
    struct control *control = malloc(sizeof *control + bytes);
    if (!control && exhaustion_relieve(peer->engine))
        control = malloc(sizeof *control + bytes);
    if (!control) {
        failure_of_memory(peer, "a packet to it");
        return NULL;
    }
    *control = (struct control){.work.run = run_control, .peer = peer, .bytes = bytes};
    memcpy(control->packet, packet, bytes);
    return &control->work;
}

void pml_send_control(struct pml_peer *peer, const void *packet, size_t bytes)
{
    bool first = list_is_empty(&peer->controls);
    if (!peer->usable || (first && write_packet(peer, packet, bytes)))
        return;
    struct bml_work *work = keep_control(peer, packet, bytes);
    if (!work)
        return;
    list_append(&peer->controls, &work->link);
    if (first) {
        peer->send_controls.run = run_controls;
        bml_enqueue_first(&peer->engine->bml, &peer->route, &peer->send_controls);
    }
}

void pml_queue_control(struct pml_peer *peer, const void *packet, size_t bytes)
{
    struct bml_work *work = keep_control(peer, packet, bytes);
    if (work)
        bml_submit(&peer->engine->bml, &peer->route, work);
}

NOINLINE void pml_send_notice(struct pml_peer *peer, enum wire_kind kind, uint8_t flags,
                              uint64_t send_id, uint64_t ticket)
{
    struct wire_notice notice = {.head = {kind, flags, 0}, .send_id = send_id, .ticket = ticket};
    pml_send_control(peer, &notice, sizeof notice);
}
