/* The rendezvous protocols as a client of the BML. */
#include "opal/sys/clock.h"
#include "pml/rndv/buffered.h"
#include "pml/rndv/receive.h"
#include "pml/rndv/staging.h"

/* A transport that refused a get, or a GPU, has no descriptor to say that it is ready. */
enum { SLEEP_WHILE_POLLING = 100 * MICROSECOND };
enum { SENDS_PER_SLAB = 64 };
enum { BUFFERED_BATCH = 64, LONG_BATCH = 12 }; /* messages: see period.h */

static enum tern_status open_rndv(struct bml *bml)
{
    struct rndv *rndv = rndv_of(bml);
    pool_init(&rndv->send_pool, sizeof(struct rndv_send), SENDS_PER_SLAB);
    registrations_init(&rndv->registrations);
    list_init(&rndv->getting);
    list_init(&rndv->buffering);
    list_init(&rndv->moved);
    list_init(&rndv->outbound);
    list_init(&rndv->inbound);
    list_init(&rndv->requesting);
    return TERN_OK;
}

static void close_rndv(struct bml *bml)
{
    struct rndv *rndv = rndv_of(bml);
    for (uint32_t i = 0; i < rndv->receives.capacity; i++)
        if (rndv->receives.slots[i].item)
            rndv_receive_free(rndv->receives.slots[i].item);
    buffered_free_all_moved(bml);
    pool_destroy(&rndv->send_pool);
    staging_close(rndv);
    ids_destroy(&rndv->sends);
    ids_destroy(&rndv->receives);
}

static void on_connected(struct bml_peer *peer)
{
    struct rndv_peer *state = rndv_peer_of(peer);
    state->peer = peer;
    list_init(&state->requests);
    list_init(&state->gets);
    list_init(&state->unopened);
    list_init(&state->in_buffering);
    state->buffered_period = period_make(BUFFERED_BATCH);
    for (size_t i = 0; i < RNDV_PERIOD_CLASSES; i++)
        state->periods[i] = period_make(LONG_BATCH);
}

static bool progress(struct bml *bml)
{
    struct rndv *rndv = rndv_of(bml);
    bool moved = rndv_get_progress(rndv);
    if (UNLIKELY(staging_has_work(rndv)))
        moved |= staging_progress(rndv);
    if (!list_is_empty(&rndv->buffering))
        moved |= buffered_progress(rndv);
    if (list_is_empty(&rndv->getting) && list_is_empty(&rndv->buffering) && !staging_has_work(rndv))
        bml->busy &= ~(1U << CLIENT_RNDV);
    return moved;
}

static uint64_t before_sleep(struct bml *bml, uint64_t idle_since)
{
    (void)idle_since;
    const struct rndv *rndv = rndv_of(bml);
    return rndv_get_needs_polling(rndv) || !list_is_empty(&rndv->buffering) ||
                   staging_has_work(rndv)
               ? SLEEP_WHILE_POLLING
               : UINT64_MAX;
}

/* Only a direction that has carried an RTS is sure to have memory behind its words. */
static bool revoke_access(struct bml_peer *peer)
{
    const struct rndv *rndv = rndv_of(peer->bml);
    /* The sends of data that has moved are over, but their receiver may have yet to read it. */
    bool is_quiet = !rndv_peer_of(peer)->moved || bml_close_gates(&peer->endpoint->outgoing);
    for (uint32_t i = 0; i < rndv->sends.capacity; i++) {
        const struct rndv_send *send = rndv->sends.slots[i].item;
        if (send && send->request->peer == peer && send->state != SEND_QUEUED)
            is_quiet &= bml_close_gates(&peer->endpoint->outgoing);
    }
    for (uint32_t i = 0; i < rndv->receives.capacity; i++) {
        const struct rndv_receive *receive = rndv->receives.slots[i].item;
        if (receive && receive->peer == peer)
            is_quiet &= bml_close_gates(&peer->endpoint->incoming);
    }
    return is_quiet;
}

/* Its sends have been aborted, like those of any protocol. */
static void fail_receives(struct bml_peer *peer)
{
    const struct ids *receives = &rndv_of(peer->bml)->receives;
    for (uint32_t i = 0; i < receives->capacity; i++) {
        struct rndv_receive *receive = receives->slots[i].item;
        if (receive && receive->peer == peer && receive->state != RECEIVE_UNMATCHED)
            rndv_advance(receive);
    }
    buffered_free_moved(rndv_peer_of(peer));
    pinned_forget(rndv_of(peer->bml), peer);
}

static void forget_peer(struct bml_peer *peer)
{
    if (rndv_peer_of(peer)->peer)
        list_leave(&rndv_peer_of(peer)->in_buffering);
}

static const struct bml_handler handlers[] = {
    {WIRE_RTS, sizeof(struct wire_long_match), rndv_on_rts},
    {WIRE_BUFFERED_RTS, sizeof(struct wire_buffered), buffered_on_rts},
    {WIRE_CHUNK_RTS, sizeof(struct wire_long_match), rndv_on_rts},
    {WIRE_FAILURE, sizeof(struct wire_long_match), rndv_on_rts},
    {WIRE_CTS, sizeof(struct wire_cts), rndv_on_cts},
    {WIRE_CTS_SHARED, sizeof(struct wire_cts), rndv_on_cts},
    {WIRE_CTS_CHUNK, sizeof(struct wire_cts), staging_on_cts},
    {WIRE_CTS_CHUNK_READ, sizeof(struct wire_cts), staging_on_cts},
    {WIRE_CTS_CHUNK_WRITE, sizeof(struct wire_chunk_cts), staging_on_cts},
    {WIRE_CHUNK_READY, sizeof(struct wire_chunk_ready), staging_on_ready},
    {WIRE_CHUNK_READ, sizeof(struct wire_chunk), staging_on_answer},
    {WIRE_CHUNK_REFUSED, sizeof(struct wire_chunk), staging_on_answer},
    {WIRE_CHUNK_WRITTEN, sizeof(struct wire_chunk), staging_on_written},
    {WIRE_FRAGMENT, sizeof(struct wire_data), rndv_on_data},
    {WIRE_PREFIX, sizeof(struct wire_data), rndv_on_data},
    {WIRE_PUT_DONE, sizeof(struct wire_range), rndv_on_data},
    {WIRE_FAULT, sizeof(struct wire_range), rndv_on_data},
    {WIRE_FIN, sizeof(struct wire_notice), rndv_on_fin},
};

const struct bml_client rndv_client = {.state_bytes = sizeof(struct rndv),
                                       .peer_bytes = sizeof(struct rndv_peer),
                                       .handlers = handlers,
                                       .handler_count = LENGTH_OF(handlers),
                                       .open = open_rndv,
                                       .close = close_rndv,
                                       .connected = on_connected,
                                       .progress = progress,
                                       .tick = buffered_free_all_moved,
                                       .before_sleep = before_sleep,
                                       .revoke = revoke_access,
                                       .failed = fail_receives,
                                       .forget = forget_peer};

const struct pml_protocol_ops rndv_protocol_ops = {
    .receive = rndv_receive_message, .drop = rndv_drop_message, .abort_send = rndv_abort_send};
