/* Fuzzes the engine's packets. Two engines exchange messages as the input says, which reaches every
 * state of every protocol, and the input alters, repeats, drops and forges packets between them.
 *
 * Whatever arrives, an engine must touch only the buffers of operations under way, end them all
 * when the peer is lost, and leak nothing. If no packet was meddled with, the data must be right,
 * and a receive that has been matched must finish. */
#include "datatype/layout.h"
#include "opal/heap/arena.h"
#include "pml/match/state.h"
#include "pml/pml.h"
#include "pml/rndv/state.h"
#include "test/stress/fuzz/cable.h"
#include "test/stress/fuzz/fuzz.h"

#include <stdlib.h>

enum { OPERATIONS = 8, MOST_STEPS = 200, LONGEST = 70000, GAP = 8, GUARD = 0xa5 };
enum { IN_HEAP = 128 }; /* in a layout's number */

/* An input is one of these, and then steps. */
struct setting {
    uint8_t traits, protocol, depth, frugal;
};

struct step {
    uint8_t action, a, b, c; /* the action's lowest bit is the rank */
};

enum action {
    SEND,    /* a: length; b: layout; c: tag, and above it the mode */
    RECEIVE, /* a: length; b: layout; c: tag, and above it whether to probe or take any tag */
    CANCEL,  /* a: which operation */
    FORGET,
    PROGRESS, /* a: packets */
    EXCHANGE, /* a: rounds in which each rank gets a packet */
    TROUBLE,  /* a: enum cable_trouble */
    /* These act on the rank's next packet. */
    SET_BYTE, /* a: which; b: value */
    ADD,      /* a: which word; b: a signed amount; c: its shift */
    RESIZE,   /* a, b: length */
    REPEAT,
    DELAY,
    DROP,
    FORGE, /* a: length; the packet follows the step */
    ACTIONS,
};

static const size_t lengths[] = {0, 8, 100, 600, 2900, 5000, 9000, 1000, 50000, LONGEST};
static const size_t blocks[] = {0, 0, 24, 1000};

struct operation {
    struct pml_request request;
    struct dt_layout layout;
    bool receives, in_heap;
    size_t bytes, block; /* GAP guard bytes follow each block */
    struct iovec memory; /* freed as soon as the request is done */
};

static struct pml *engines[2];
static struct operation *operations[2][OPERATIONS];
static uint8_t message[LONGEST]; /* every message is a start of this */

/* ---- Operations ---- */

bool is_lent(uint32_t rank, struct iovec range, enum btl_use use)
{
    for (size_t i = 0; i < OPERATIONS; i++) {
        const struct operation *operation = operations[rank][i];
        if (operation && operation->receives == (use == BTL_TARGET) &&
            lies_within(range, operation->memory))
            return true;
    }
    return false;
}

bool is_offered(uint32_t rank, struct iovec range)
{
    const struct bml_peer *peer = bml_peer_at(&engines[rank]->bml, !rank);
    const struct rndv_peer *state = bml_is_connected(peer) ? rndv_peer_of(peer) : NULL;
    return is_lent(rank, range, BTL_SOURCE) || is_lent(rank, range, BTL_TARGET) ||
           (state && state->moved &&
            lies_within(range, (struct iovec){state->moved, state->moved_bytes}));
}

/* Under a sanitizer the real one gives private memory. */
// NOLINTBEGIN(bugprone-reserved-identifier)
void *__wrap_heap_allocate(size_t bytes, size_t alignment);
void *__wrap_heap_allocate(size_t bytes, size_t alignment)
// NOLINTEND(bugprone-reserved-identifier)
{
    return heap_arena_allocate(bytes, size_max(alignment, CACHE_LINE), false);
}

static uint8_t *block_at(const struct operation *operation, size_t offset)
{
    return (uint8_t *)operation->memory.iov_base + offset + offset / operation->block * GAP;
}

static struct operation *add_operation(uint32_t rank, struct step step, struct dt_buffer *buffer)
{
    size_t slot = 0;
    while (slot < OPERATIONS && operations[rank][slot])
        slot++;
    if (slot == OPERATIONS)
        return NULL;
    struct operation *operation = operations[rank][slot] = malloc(sizeof *operation);
    size_t bytes = lengths[step.a % LENGTH_OF(lengths)], block = blocks[step.b % LENGTH_OF(blocks)];
    block = bytes > 100 * block ? 0 : block; /* for speed */
    bytes -= block ? bytes % block : 0;
    size_t extent = bytes + (block ? bytes / block * GAP : 0);
    bool in_heap = step.b & IN_HEAP && extent;
    void *memory =
        in_heap ? heap_arena_allocate(extent, CACHE_LINE, false) : malloc(extent + !extent);
    *operation = (struct operation){.layout = dt_layout_block(block),
                                    .receives = step.action / 2 % ACTIONS == RECEIVE,
                                    .in_heap = in_heap,
                                    .bytes = bytes,
                                    .block = block ? block : bytes,
                                    .memory = {memset(memory, GUARD, extent), extent}};
    operation->layout.extent += GAP;
    for (size_t at = 0; !operation->receives && at < bytes; at += operation->block)
        memcpy(block_at(operation, at), message + at, operation->block);
    *buffer = (struct dt_buffer){operation->memory.iov_base,
                                 block && bytes ? &operation->layout : NULL, bytes};
    return operation;
}

static void check(const struct operation *operation)
{
    static const uint8_t guard[GAP] = {GUARD, GUARD, GUARD, GUARD, GUARD, GUARD, GUARD, GUARD};
    const struct pml_result *result = &operation->request.result;
    if (cable_meddled && cable_ends[0].btl.ops->map)
        return; /* a packet can name any mapped buffer as the target of a put */
    bool arrived = !cable_meddled && !result->cancelled &&
                   (result->status == TERN_OK || result->status == TERN_TRUNCATED);
    size_t known = !operation->receives ? operation->bytes : arrived ? result->bytes : 0;
    /* A put may land anywhere in a region, and one region spans a buffer's gaps too. */
    bool guarded = operation->memory.iov_len > operation->bytes &&
                   !(cable_meddled && operation->receives && cable_ends[0].ring.endpoint.can_put);
    for (size_t at = 0, block = operation->block; at < operation->bytes; at += block) {
        const uint8_t *start = block_at(operation, at);
        REQUIRE(at >= known || memcmp(start, message + at, size_min(block, known - at)) == 0);
        REQUIRE(!guarded || memcmp(start + block, guard, GAP) == 0);
    }
}

/* A cancellable send may be cancelled after it is done, so those stay until the end. */
static void reap(uint32_t rank, bool finally)
{
    for (size_t i = 0; i < OPERATIONS; i++) {
        struct operation *operation = operations[rank][i];
        if (!operation || !pml_is_done(&operation->request))
            continue;
        if (!finally && !operation->receives && operation->request.mode & PML_CANCELLABLE)
            continue;
        check(operation);
        if (operation->in_heap)
            heap_arena_free(operation->memory.iov_base);
        else
            free(operation->memory.iov_base);
        free(operation);
        operations[rank][i] = NULL;
    }
}

static void start_send(uint32_t rank, struct step step)
{
    struct dt_buffer buffer;
    struct operation *operation = add_operation(rank, step, &buffer);
    if (operation)
        pml_send(engines[rank], &operation->request, !rank,
                 (struct pml_envelope){0, (int32_t)rank, step.c % 2}, &buffer, step.c / 2 % 4);
}

static bool process_of(const struct pml_group *group, int32_t source, uint32_t *process)
{
    (void)group;
    *process = (uint32_t)source;
    return *process < LENGTH_OF(engines);
}

static void start_receive(uint32_t rank, struct step step)
{
    static const struct pml_group both = {.process_of = process_of};
    struct pml_envelope bits = {0, !rank, step.c % 2};
    if (step.c & 2)
        bits = (struct pml_envelope){0, MATCH_ANY, MATCH_ANY};
    struct dt_buffer buffer;
    struct pml_message *taken;
    struct operation *operation = add_operation(rank, step, &buffer);
    if (!operation)
        return;
    if (step.c & 4 && !list_is_empty(match_unexpected(engines[rank])) &&
        pml_probe(engines[rank], &both, bits, false, &(struct pml_result){0}, &taken) == TERN_OK)
        pml_receive_message(engines[rank], &operation->request, taken, &buffer);
    else
        pml_receive(engines[rank], &operation->request, &both, bits, &buffer);
}

static void progress(uint32_t rank, size_t packets)
{
    cable_ends[rank].deliveries = packets;
    do {
        pml_progress(engines[rank]);
        reap(rank, false);
    } while (packets-- > 1);
    cable_ends[rank].deliveries = 0;
}

/* ---- Steps ---- */

static void meddle(struct link *arriving, enum action action, struct step step)
{
    if (list_is_empty(arriving))
        return;
    struct packet *packet = (struct packet *)arriving->next;
    uint64_t *words = (uint64_t *)packet->data;
    cable_meddled = true;
    if (action == SET_BYTE)
        packet->data[step.a % 96] = step.b;
    else if (action == ADD)
        words[step.a % 16] += (uint64_t)(int8_t)step.b << step.c % 8 * 8;
    else if (action == RESIZE)
        packet->bytes = (step.a + 256U * (step.b % 8)) % CABLE_PACKET;
    if (action == REPEAT || action == DELAY)
        cable_insert(arriving, packet->data, packet->bytes);
    if (action == DELAY || action == DROP) {
        list_remove(&packet->link);
        free(packet);
    }
}

static void take_step(struct input *input)
{
    struct step step;
    input_take(input, &step, sizeof step);
    uint32_t rank = step.action % 2;
    enum action action = step.action / 2 % ACTIONS;
    struct cable_end *end = &cable_ends[rank];
    switch (action) {
    case SEND:
        start_send(rank, step);
        break;
    case RECEIVE:
        start_receive(rank, step);
        break;
    case CANCEL:
        if (operations[rank][step.a % OPERATIONS])
            pml_cancel(engines[rank], &operations[rank][step.a % OPERATIONS]->request);
        break;
    case FORGET:
        pml_forget_context(engines[rank], 0);
        break;
    case PROGRESS:
        progress(rank, step.a % 8);
        break;
    case EXCHANGE:
        for (uint32_t turn = 0; turn < 2U * (step.a % 64); turn++)
            progress((rank + turn) % 2, 1);
        break;
    case TROUBLE:
        end->trouble = step.a;
        break;
    case FORGE:
        input_take(input, cable_insert(end->arriving.next, message, step.a)->data, step.a);
        cable_meddled = true;
        break;
    default:
        meddle(&end->arriving, action, step);
    }
    reap(rank, false);
}

/* ---- The engines ---- */

static void open_engine(uint32_t rank, struct setting setting)
{
    static struct exchange exchanges[2];
    exchanges[rank] = silent_exchange(rank);
    REQUIRE(pml_open(&exchanges[rank], false, &engines[rank]) == TERN_OK);
    struct pml_settings *settings = &engines[rank]->settings;
    settings->protocol = setting.protocol % (PML_PUT + 1);
    settings->pipeline_depth = 1 + setting.depth % 4;
    settings->rdma_chunk = 4 << 10;
    settings->rdma_min_block = 100;
    match_of(&engines[rank]->bml)->budget = settings->unexpected_budget =
        setting.frugal % 2 ? 1000 : 1 << 20;
}

static bool is_receiving(uint32_t rank)
{
    for (size_t i = 0; i < OPERATIONS; i++) {
        const struct operation *operation = operations[rank][i];
        if (operation && operation->receives && !pml_is_done(&operation->request) &&
            operation->request.stage == PML_RECEIVING)
            return true;
    }
    return false;
}

static void finish_receives(void)
{
    enum { MOST_TURNS = 100000 };
    cable_ends[0].trouble = cable_ends[1].trouble = 0;
    for (uint32_t turn = 0; !cable_meddled && !cable_ends[0].abandoned &&
                            !cable_ends[1].abandoned && (is_receiving(0) || is_receiving(1));
         turn++) {
        REQUIRE(turn < MOST_TURNS);
        progress(turn % 2, 1);
    }
}

static void end_operations(uint32_t rank)
{
    cable_ends[rank].trouble = CABLE_LOSES_PEER;
    while (pml_progress(engines[rank]))
        continue;
    for (size_t i = 0; i < OPERATIONS; i++)
        REQUIRE(!operations[rank][i] || pml_is_done(&operations[rank][i]->request));
    reap(rank, true);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    for (size_t i = message[1] ? LONGEST : 0; i < LONGEST; i++)
        message[i] = (uint8_t)(i % 251);
    struct input input = {data, bytes};
    struct setting setting;
    input_take(&input, &setting, sizeof setting);
    cable_reset(setting.traits);
    open_engine(0, setting);
    open_engine(1, setting);
    for (int steps = 0; input.left && steps < MOST_STEPS; steps++)
        take_step(&input);
    finish_receives();
    end_operations(0);
    end_operations(1);
    pml_close(engines[0]);
    pml_close(engines[1]);
    return 0;
}

/* ---- Seeds ---- */

static void seed_step(enum action action, uint32_t rank, size_t a, size_t b, size_t c)
{
    struct step step = {(uint8_t)(2 * action + rank), (uint8_t)a, (uint8_t)b, (uint8_t)c};
    seed_add(&step, sizeof step);
}

enum story { EXPECTED, UNEXPECTED, CANCELLED, STORIES };
enum { TURNS = 6 };
enum { MIDDLING = 4, SHORT_RENDEZVOUS, BUFFERED, PADDED, SHARED, PREFIXED }; /* in `lengths` */
enum { DIRECT = CABLE_GETS | CABLE_PUTS, MAPS = CABLE_SHARES_WORDS | CABLE_MAPS };

/* Where the cable maps, either buffer or both are in the heap. */
static size_t place_of(const struct setting *setting, size_t variety, uint32_t rank)
{
    return setting->traits & CABLE_MAPS && variety % 3 != 1 + rank ? IN_HEAP : 0;
}

/* After it, the sender guesses that its next message should have a prefix. */
static void seed_introduction(size_t length)
{
    seed_step(RECEIVE, 1, length, 0, 0);
    seed_step(SEND, 0, length, 0, 0);
    seed_step(EXCHANGE, 0, 20, 0, 0);
}

/* One message, and at the given turn, a fault in the packet that is next. */
static void seed_story(const struct setting *setting, enum story story, size_t length,
                       size_t variety, uint32_t faulty_turn, struct step fault)
{
    size_t mode = (story == CANCELLED ? PML_CANCELLABLE : 0) | (variety % 2 ? PML_SYNCHRONOUS : 0);
    seed_add(setting, sizeof *setting);
    if (setting->traits & CABLE_LIKE_A_RING)
        seed_introduction(SHORT_RENDEZVOUS);
    if (story == EXPECTED)
        seed_step(RECEIVE, 1, length, variety / 2 + place_of(setting, variety, 1), 0);
    seed_step(SEND, 0, length, variety / 3 + place_of(setting, variety, 0), 2 * mode);
    for (uint32_t turn = 1; turn <= TURNS; turn++) {
        if (turn == faulty_turn)
            seed_step(fault.action, turn % 2, fault.a, fault.b, fault.c);
        seed_step(PROGRESS, turn % 2, story == UNEXPECTED && turn == 1 ? 7 : 1, 0, 0);
        if (turn == 2 && story == CANCELLED)
            seed_step(CANCEL, 0, 0, 0, 0);
        if (turn == 2 && story == UNEXPECTED)
            seed_step(RECEIVE, 1, length - variety % 2, variety / 2 + place_of(setting, variety, 1),
                      4);
    }
    seed_step(EXCHANGE, 0, 50, 0, 0);
    seed_finish();
}

/* The sender moves the data of two buffered messages, and perhaps gives up on their receiver. */
static void seed_moved_data(enum cable_trouble trouble)
{
    seed_add(&(struct setting){MAPS, PML_AUTO, 0, 0}, sizeof(struct setting));
    for (int i = 0; i < 2; i++) {
        seed_step(RECEIVE, 1, BUFFERED, 0, 0);
        seed_step(SEND, 0, BUFFERED, IN_HEAP, 0);
    }
    for (int i = 0; i < 10; i++)
        seed_step(PROGRESS, 0, 7, 0, 0);
    seed_step(TROUBLE, 0, trouble, 0, 0);
    seed_step(EXCHANGE, 0, 10, 0, 0);
    seed_finish();
}

/* The prefix has arrived when a get fails, so the puts that follow have less to move. */
static void seed_fall_back_after_prefix(void)
{
    seed_add(&(struct setting){DIRECT | CABLE_SHARES_WORDS | CABLE_LIKE_A_RING, PML_AUTO, 0, 0},
             sizeof(struct setting));
    seed_introduction(SHORT_RENDEZVOUS);
    seed_step(TROUBLE, 1, CABLE_ACCESS_FAILS, 0, 0);
    seed_step(RECEIVE, 1, PREFIXED, 0, 0);
    seed_step(SEND, 0, PREFIXED, 0, 0);
    for (int i = 0; i < 40; i++)
        seed_step(PROGRESS, 1, 7, 0, 0);
    seed_finish();
}

void write_seeds(void)
{
    static const struct setting settings[] = {
        {0, PML_EAGER, 0, 1},
        {CABLE_TWO_RAILS, PML_COPY, 0, 0},
        {DIRECT | CABLE_DEFERS | CABLE_TWO_RAILS, PML_GET, 1, 0},
        {DIRECT | CABLE_DEFERS | CABLE_TWO_RAILS, PML_PUT, 1, 0},
        {DIRECT | CABLE_DEFERS, PML_PUT, 1, 0},
        {DIRECT | CABLE_SHARES_WORDS, PML_AUTO, 3, 0},
        {DIRECT | CABLE_SHARES_WORDS | CABLE_DEFERS, PML_GET, 3, 1},
        {CABLE_SHARES_WORDS | CABLE_LIKE_A_RING, PML_AUTO, 0, 0},
        {DIRECT | MAPS, PML_AUTO, 1, 0},
        {MAPS, PML_GET, 1, 0}};
    /* Lengths, offsets and ids that are a little too small or too large. */
    static const struct step faults[] = {{ADD, 1, 1, 0}, {ADD, 2, 0xf0, 0}, {ADD, 2, 12, 1},
                                         {ADD, 3, 1, 0}, {ADD, 5, 1, 0},    {REPEAT, 0, 0, 0}};
    size_t variety = 0;
    for (const struct setting *at = settings; at < settings + LENGTH_OF(settings); at++)
        for (enum story story = 0; story < STORIES; story++) {
            for (size_t length = 0; length < LENGTH_OF(lengths); length++)
                seed_story(at, story, length, variety++ % 11, 0, (struct step){0});
            size_t length = at->traits & CABLE_MAPS          ? SHARED
                            : at->traits & CABLE_LIKE_A_RING ? PREFIXED
                                                             : MIDDLING;
            for (uint32_t i = 0; i < TURNS * LENGTH_OF(faults); i++)
                seed_story(at, story, length, i % 2, 1 + i / LENGTH_OF(faults),
                           faults[i % LENGTH_OF(faults)]);
        }
    seed_moved_data(0);
    seed_moved_data(CABLE_LOSES_PEER);
    seed_fall_back_after_prefix();
}
