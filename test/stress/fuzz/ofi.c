/* Fuzzes what the ofi transport receives, with no provider beneath it. The engine must get only
 * packets that carry the secret, each once and in its sender's order, and no buffer may leak. */
#include "btl/ofi/ofi.h"

#include "test/stress/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

enum { SECRET = 0x5ec2e7, PACKET_BYTES = 600, SENT = 5, FIRST = -3 /* counts wrap soon */ };

/* An input is a series of these, each followed by its packet. */
struct step {
    uint16_t bytes;
    uint8_t refusals, leaves_held;
};

static const struct ofi_address address = {SECRET, PACKET_BYTES, 0, 0, "fuzz", "name"};
static uint32_t expected[2];
static struct btl_peers *peers;
static unsigned refusals;

/* ---- In the place of buffers.c, send.c, the cache and the provider ---- */

void ofi_release_buffer(struct ofi *ofi, struct ofi_buffer *buffer)
{
    (void)ofi;
    free(buffer);
}

void ofi_send_control(struct ofi *ofi, struct ofi_peer *peer, enum ofi_kind kind)
{
    (void)ofi, (void)peer;
    REQUIRE(kind == OFI_ACK || kind == OFI_PONG);
}

void rcache_end_keys(struct rcache *cache)
{
    (void)cache;
}

bool ofi_park_buffer(struct ofi *ofi, struct ofi_buffer *buffer)
{
    (void)ofi;
    return buffer->bytes % 2;
}

static int insert_address(struct fid_av *table, const void *name, size_t count, fi_addr_t *inserted,
                          uint64_t flags, void *context)
{
    (void)table, (void)flags, (void)context;
    REQUIRE(count == 1 && memchr(name, 0, OFI_NAME_MAX));
    *inserted = 0;
    return *(const char *)name != 0;
}

/* ---- In the place of the engine ---- */

static enum btl_verdict deliver(struct btl_host *host, uint32_t process, const void *packet,
                                size_t bytes)
{
    const struct ofi_header *header = (const struct ofi_header *)packet - 1;
    REQUIRE(process < host->exchange->size && header->source == process);
    REQUIRE(header->secret == SECRET && header->kind == OFI_DATA);
    /* A BYE takes a number too. */
    REQUIRE(header->sequence == expected[process] ||
            ((struct ofi_peer *)peers->by_process[process])->state == OFI_DEPARTED);
    REQUIRE(bytes <= PACKET_BYTES - sizeof *header && fuzz_is_readable(packet, bytes));
    if (refusals > 0) {
        refusals--;
        return BTL_REFUSED;
    }
    expected[process] = header->sequence + 1;
    return BTL_TAKEN;
}

static void take_step(struct ofi *ofi, struct input *input)
{
    struct step step;
    input_take(input, &step, sizeof step);
    size_t bytes = step.bytes % (PACKET_BYTES + 2);
    struct ofi_buffer *buffer = calloc(1, offsetof(struct ofi_buffer, header) + bytes);
    buffer->bytes = bytes;
    input_take(input, &buffer->header, bytes);
    refusals = step.refusals % 4;
    ofi_accept(ofi, buffer);
    for (size_t rank = 0; step.leaves_held % 2 == 0 && rank < LENGTH_OF(expected); rank++) {
        struct ofi_peer *peer = peers->by_process[rank];
        if (peer && peer->state == OFI_ALIVE)
            ofi_deliver_held(ofi, peer);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct exchange exchange = silent_exchange(0);
    struct fid_av table = {.ops = &(struct fi_ops_av){.insert = insert_address}};
    struct ofi ofi = {.btl.host = &(struct btl_host){.exchange = &exchange, .deliver = deliver},
                      .fabric.addresses = &table,
                      .secret = SECRET,
                      .packet_bytes = PACKET_BYTES};
    peers = &ofi.peers;
    REQUIRE(btl_peers_init(peers, ofi.btl.host, ofi_on_failure));
    memcpy(ofi.btl.address, &address, sizeof address);
    list_init(&ofi.backlogged);
    list_init(&ofi.finished);
    list_init(&ofi.failed);
    struct ofi_peer *peer = ofi_find_peer(&ofi, 1);
    peer->out.next = SENT;
    expected[0] = 0;
    expected[1] = peer->in.next = peer->last_ack = (uint32_t)FIRST;

    for (struct input input = {data, bytes}; input.left;)
        take_step(&ofi, &input);
    ofi_free_peers(&ofi);
    return 0;
}

void write_seeds(void)
{
    static const uint32_t order[] = {0, 2, 1, 4, 3, OFI_WINDOW + 4};
    for (uint32_t kind = OFI_DATA; kind <= OFI_RESET; kind++) {
        for (size_t i = 0; i < LENGTH_OF(order); i++) {
            struct ofi_header header = {SECRET, 1, i == 3 ? kind : OFI_DATA,
                                        (uint32_t)FIRST + order[i], (uint32_t)i};
            size_t payload = header.kind == OFI_PING   ? offsetof(struct ofi_address, name) + 4
                             : header.kind == OFI_DATA ? 8
                                                       : 0;
            seed_add(&(struct step){(uint16_t)(sizeof header + payload), i == 2, i == 1},
                     sizeof(struct step));
            seed_add(&header, sizeof header);
            seed_add(&address, payload);
        }
        seed_finish();
    }
}
