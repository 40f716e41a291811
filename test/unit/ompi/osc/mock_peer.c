#include "test/unit/ompi/osc/mock_peer.h"

#include "ompi/osc/osc.h"
#include "test/unit/unit.h"

struct mock_outbox mock_outbox;

static void *reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order)
{
    (void)endpoint, (void)order;
    assert_in_range(bytes, 1, MOCK_PACKET_BYTES);
    return mock_outbox.count < MOCK_MOST_PACKETS ? mock_outbox.packets[mock_outbox.count].data
                                                 : NULL;
}

static void commit(struct btl_endpoint *endpoint, size_t bytes)
{
    (void)endpoint;
    mock_outbox.packets[mock_outbox.count++].bytes = bytes;
}

static const struct btl_ops no_ops;
static struct btl transport = {
    .ops = &no_ops, .max_packet = MOCK_PACKET_BYTES, .min_fragment = MOCK_PACKET_BYTES / 2};
static struct btl_endpoint route = {.reserve = reserve, .commit = commit, .btl = &transport};
static struct bml_peer peer;
static struct osc_channel *channel;

void mock_connect(void)
{
    peer = (struct bml_peer){.endpoint = &route, .bml = &osc.engine->bml, .state = BML_CONNECTED};
    peer.client_state[CLIENT_OWNER] = (void *)&channel;
    list_init(&peer.queue);
    list_init(&peer.in_backlog);
    list_init(&peer.parked);
    list_init(&peer.controls);
    mock_outbox.count = 0;
    channel = NULL;
    assert_non_null(osc_channel_of(&peer));
}

/* The BML never runs the peer's queue: it would tell its other clients that this rank has failed.
 */
void mock_disconnect(void)
{
    peer.state = BML_FAILED;
    peer.status = TERN_UNREACHABLE;
    osc_client.failed(&peer);
    list_leave(&peer.in_backlog);
}

void mock_forget(void)
{
    osc_free_channel(channel);
}

void mock_stand_in(MPI_Win win)
{
    struct osc_target *target;
    assert_int_equal(osc_target_of((struct osc_window *)win, 0, &target), MPI_SUCCESS);
    target->is_direct = false;
    target->memory = NULL;
    target->channel = channel;
}

void mock_push(void)
{
    osc_close_batch(channel);
    osc_push(channel);
}

void mock_deliver(const void *packet, size_t bytes)
{
    const struct bml_handler *handler = osc_client.handlers;
    assert_true(bytes >= handler->least_bytes && !mock_failure());
    /* An exact copy, so that a sanitizer sees any read past its end. */
    void *copy = memcpy(malloc(bytes), packet, bytes);
    assert_int_not_equal(handler->handle(&peer, copy, bytes), BTL_REFUSED);
    free(copy);
}

const char *mock_failure(void)
{
    return bml_is_connected(&peer) ? NULL : peer.failure;
}

const struct osc_record *mock_find_record(enum osc_record_kind kind)
{
    for (size_t i = 0; i < mock_outbox.count; i++) {
        const struct mock_packet *packet = &mock_outbox.packets[i];
        const struct osc_record *record;
        for (size_t at = sizeof(struct osc_packet); at < packet->bytes;
             at += osc_record_bytes(record))
            if ((record = (const void *)(packet->data + at))->kind == kind)
                return record;
    }
    return NULL;
}
