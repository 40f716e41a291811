#include "test/unit/btl/uct/pair.h"

#include "opal/sys/clock.h"

#include <unistd.h>

enum { PATIENCE_SECONDS = 30, CLOSING = 50 * MILLISECOND };

struct node nodes[2];
size_t choices[2];

static struct {
    size_t bytes;
    unsigned char address[BTL_ADDRESS_MAX];
} published[JOB_SIZE];
static uint64_t deadline;

static unsigned char byte_at(uint32_t number, size_t offset)
{
    return (unsigned char)((number + offset) % 251);
}

static enum btl_verdict deliver(struct btl_host *host, uint32_t process, const void *packet,
                                size_t bytes)
{
    struct node *node = (struct node *)host;
    assert_int_equal(process, !node->exchange.rank);
    assert_int_equal((uintptr_t)packet % 8, 0);
    assert_int_equal(*(const uint32_t *)packet, node->received);
    for (size_t i = sizeof(uint32_t); i < bytes; i++)
        if (((const unsigned char *)packet)[i] != byte_at(node->received, i))
            fail_msg("byte %zu of packet %u is wrong", i, node->received);
    if (node->refusals) {
        node->refusals--;
        return BTL_REFUSED;
    }
    node->received++;
    node->last_packet = packet;
    return BTL_TAKEN;
}

static void lost(struct btl_host *host, uint32_t process, const char *reason)
{
    struct node *node = (struct node *)host;
    if (process >= LENGTH_OF(nodes)) {
        node->others_lost++;
        return;
    }
    assert_int_equal(process, !node->exchange.rank);
    assert_string_equal(node->loss, "");
    snprintf(node->loss, sizeof node->loss, "%s", reason ? reason : "in order");
}

static bool rules_out_stop(struct btl_host *host, uint32_t process, uint64_t silent_since)
{
    (void)host, (void)silent_since;
    return process >= LENGTH_OF(nodes) || !nodes[process].is_stopped;
}

static size_t choose_adapter(struct btl_host *host, const struct btl_adapter offers[], size_t count)
{
    struct node *node = (struct node *)host;
    for (char *end = node->offers; count-- > 0; offers++)
        end += sprintf(end, "%s%s/%u", end > node->offers ? " " : "", offers->device, offers->port);
    return choices[node->exchange.rank];
}

static void poll_within(struct btl_host *host, uint64_t nanoseconds)
{
    (void)host, (void)nanoseconds;
}

static PRINTF_LIKE(2, 3) void note(const struct btl_host *host, const char *format, ...)
{
    (void)host, (void)format;
}

static size_t address_of(struct btl *btl, uint32_t process, void *address)
{
    (void)btl;
    memcpy(address, published[process].address, published[process].bytes);
    return published[process].bytes;
}

void node_publish(uint32_t rank, const void *address, size_t bytes)
{
    memcpy(published[rank].address, address, bytes);
    published[rank].bytes = bytes;
}

enum tern_status node_open(uint32_t rank, bool hardware_only)
{
    struct node *node = &nodes[rank];
    deadline = clock_nanoseconds() + PATIENCE_SECONDS * (uint64_t)SECOND;
    *node = (struct node){.host = {.exchange = &node->exchange,
                                   .deliver = deliver,
                                   .lost = lost,
                                   .describe = status_describe,
                                   .note = note,
                                   .poll_within = poll_within,
                                   .read_params = param_read,
                                   .timeout = 10 * (uint64_t)SECOND,
                                   .hardware_only = hardware_only,
                                   .rules_out_stop = rules_out_stop,
                                   .choose_adapter = choose_adapter},
                          .exchange = {.rank = rank, .size = JOB_SIZE, .local_count = JOB_SIZE}};
    enum tern_status status = tern_btl_component.open(&node->host, &node->btl);
    if (status != TERN_OK)
        return status;
    node_publish(rank, node->btl->address, node->btl->address_bytes);
    return node->btl->ops->start(node->btl, address_of);
}

/* The other node cannot answer meanwhile, so this may take the whole timeout. */
void node_close(struct node *node)
{
    node->host.timeout = CLOSING;
    if (node->btl)
        node->btl->ops->close(node->btl);
    node->btl = NULL;
}

void node_connect(struct node *node)
{
    assert_int_equal(
        node->btl->ops->connect(node->btl, !node->exchange.rank, NULL, 0, &node->endpoint),
        TERN_OK);
}

bool node_poll(const struct node *node)
{
    return node->btl && node->btl->ops->poll(node->btl);
}

void *node_fill(struct node *node, size_t bytes)
{
    unsigned char *packet = node->endpoint->reserve(node->endpoint, bytes, BTL_ORDERED);
    if (!packet)
        return NULL;
    memcpy(packet, &node->sent, sizeof node->sent);
    for (size_t i = sizeof node->sent; i < bytes; i++)
        packet[i] = byte_at(node->sent, i);
    node->sent++;
    return packet;
}

bool node_send(struct node *node, size_t bytes)
{
    if (!node_fill(node, bytes))
        return false;
    node->endpoint->commit(node->endpoint, bytes);
    return true;
}

void pair_poll(void)
{
    node_poll(&nodes[0]);
    node_poll(&nodes[1]);
    if (clock_nanoseconds() > deadline)
        fail_msg("no end after %d seconds", PATIENCE_SECONDS);
}

void poll_until_received(void)
{
    while (receiver->received < sender->sent)
        pair_poll();
}

void watch_for(struct node *node, int rounds)
{
    for (int i = 0; i < rounds && !*node->loss; i++) {
        node->btl->ops->watch(node->endpoint);
        pair_poll();
        usleep(5000);
    }
}

int pair_open(void **state)
{
    setenv("TERN_MCA_btl_uct_transports", *state, true);
    setenv("TERN_MCA_btl_uct_force_single_copy", "true", true);
    for (uint32_t rank = 0; rank < 2; rank++)
        if (node_open(rank, false) != TERN_OK)
            fail_msg("%s", status_text());
    for (uint32_t rank = 0; rank < 2; rank++) {
        node_connect(&nodes[rank]);
        while (!node_send(&nodes[rank], 8))
            pair_poll();
        while (!nodes[!rank].received)
            pair_poll();
    }
    return 0;
}

int pair_close(void **state)
{
    (void)state;
    node_close(&nodes[0]);
    node_close(&nodes[1]);
    return 0;
}
