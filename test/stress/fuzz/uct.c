/* Fuzzes the uct transport's active messages, with no UCX beneath it. What is masked with the
 * secret must be taken once, in its sender's order, and no copy may leak. */
#include "btl/uct/transport.h"

#include "test/stress/fuzz/fuzz.h"

#include <stdlib.h>

enum { PACKET_BYTES = 200, FIRST = -3 /* counts wrap soon */ };
static const uint64_t secret = UINT64_C(0x5ec2e75ec2e75ec2);

/* An input is a series of these, each followed by its message. */
struct step {
    uint8_t kind, bytes, misalignment, refusals;
};

static struct transport receiver;
static struct peer sender;
static unsigned refusals;
static uint32_t expected;

/* Whether the peer has sent a message whose number ends in these bits. */
static bool sent[1 << 8];

/* ---- In the place of peer.c ---- */

enum tern_status peer_add(struct transport *transport, uint32_t rank)
{
    REQUIRE(rank < transport->size);
    return TERN_UNREACHABLE;
}

void peer_on_failure(struct btl_peer *base)
{
    ((struct peer *)base)->stage = STAGE_FAILED;
}

static void note_taken(void)
{
    REQUIRE(sender.in.next == expected && sent[expected % LENGTH_OF(sent)]);
    expected++;
}

void peer_on_control(struct peer *peer, const struct packet *packet)
{
    REQUIRE(peer == &sender && packet->item.number == expected);
    REQUIRE(fuzz_is_readable(packet->data, packet->bytes));
    note_taken();
}

/* ---- In the place of the engine and of UCX ---- */

static enum btl_verdict deliver(struct btl_host *host, uint32_t process, const void *packet,
                                size_t bytes)
{
    (void)host;
    REQUIRE(process == sender.base.process && (uintptr_t)packet % 8 == 0);
    REQUIRE(bytes <= PACKET_BYTES && fuzz_is_readable(packet, bytes));
    if (refusals > 0) {
        refusals--;
        return BTL_REFUSED;
    }
    note_taken();
    return BTL_TAKEN;
}

static void take_step(struct input *input)
{
    struct step step;
    input_take(input, &step, sizeof step);
    size_t offset = step.misalignment % 8;
    char *memory = malloc(offset + step.bytes + !step.bytes), *message = memory + offset;
    input_take(input, message, step.bytes);
    uint64_t header = secret;
    if (step.bytes >= HEADER_BYTES)
        memcpy(&header, message, HEADER_BYTES);
    if ((header ^ secret) >> 32 == sender.base.process)
        sent[(header ^ secret) % LENGTH_OF(sent)] = true;

    refusals = step.refusals % 4;
    REQUIRE(receive_handlers[step.kind % KINDS](&receiver, message, step.bytes, 0) == UCS_OK);
    free(memory);
    receive_held(&sender);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static struct exchange exchange;
    static struct btl_host host = {
        .exchange = &exchange, .deliver = deliver, .poll_within = fuzz_poll_within};
    static void *peers[] = {NULL, &sender};
    exchange = silent_exchange(0);
    receiver.btl = (struct btl){.host = &host, .max_packet = PACKET_BYTES};
    receiver.peers = (struct btl_peers){&host, peers, .on_failure = peer_on_failure};
    receiver.size = exchange.size;
    receiver.secret = secret;
    expected = (uint32_t)FIRST;
    sender = (struct peer){.base = {&receiver.peers, .process = 1},
                           .transport = &receiver,
                           .stage = STAGE_OPEN,
                           .in.next = expected};
    list_init(&receiver.peers.busy);
    list_init(&sender.base.in_busy);
    list_init(&sender.in.held);
    memset(sent, 0, sizeof sent);

    for (struct input input = {data, bytes}; input.left;)
        take_step(&input);
    packets_free(&sender.in.held);
    free(sender.base.failure);
    return 0;
}

void write_seeds(void)
{
    static const uint32_t order[] = {0, 2, 1, 4, 3, SEQUENCE_WINDOW + 4};
    for (size_t kind = KIND_PACKET; kind < KINDS; kind++) {
        for (size_t i = 0; i < LENGTH_OF(order); i++) {
            uint64_t message[2] = {secret ^ (UINT64_C(1) << 32 | ((uint32_t)FIRST + order[i]))};
            struct step step = {i == 3 ? (uint8_t)kind : KIND_PACKET, sizeof message, (uint8_t)kind,
                                i == 2};
            seed_add(&step, sizeof step);
            seed_add(message, sizeof message);
        }
        seed_finish();
    }
}
