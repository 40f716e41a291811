/* Fuzzes the TCP transport's handshake and frames, through socket pairs, with the input in the
 * place of the peer and of the engine.
 *
 * Nothing gets in without the secret, gets read only sources, puts write only targets, and every
 * get or put of our own is completed once. The sanitizer guards all memory that is not registered.
 */
#include "btl/tcp/tcp.h"

#include "btl/components.h"
#include "opal/sys/clock.h"
#include "test/stress/fuzz/fuzz.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CONNECTIONS = 2, REGIONS = 4, REGION_BYTES = 4000, GAP = 96, MOST_STEPS = 100 };
enum { SOURCE_FILL = 0x5c, TARGET_FILL = 0xc3 };

/* An input is one of these, and then steps. */
struct setting {
    uint8_t rank, dials;
};

struct step {
    uint8_t action, which; /* a connection or a region */
    uint16_t count;
};

enum action {
    FEED, /* the `count` bytes that follow the step */
    FEED_ZEROS,
    HANG_UP,
    READ_OUTPUT,
    POLL, /* count: the verdict on packets */
    GET,
    PUT,
    DEREGISTER,
    ACTIONS,
};

static const struct tcp_address published = {{{1, 2}}, {{3, 4}}, {{.ip_version = 4}}};

/* Even ones are sources. Its address is the same in every run, so that an input can name it. */
static _Alignas(8) char arena[REGIONS][REGION_BYTES + GAP];

static struct run {
    struct exchange exchange;
    struct btl_host host;
    struct btl *btl;
    struct btl_region *regions[REGIONS];
    enum btl_verdict verdict;
    size_t pending_gets, pending_puts;
    bool lost;
    struct connection {
        int socket;
        struct tcp_secret wanted, given;
        size_t fed;
    } connections[CONNECTIONS];
} run;

/* ---- No port and no dialling: the linker puts these in the place of the real ones ---- */

enum tern_status __wrap_tcp_ports_open(void);
enum tern_status __wrap_tcp_ports_open(void)
{
    return TERN_OK;
}

uint64_t __wrap_tcp_dial_advance(void);
uint64_t __wrap_tcp_dial_advance(void)
{
    return UINT64_MAX;
}

/* ---- In the place of the engine ---- */

static void watch_descriptor(struct btl_host *host, int descriptor, atomic_bool *readable)
{
    (void)host, (void)descriptor;
    *readable = true;
}

static bool secret_was_given(void)
{
    for (const struct connection *at = run.connections; at < run.connections + CONNECTIONS; at++)
        if (memcmp(&at->given, &at->wanted, sizeof at->given) == 0)
            return true;
    return false;
}

static enum btl_verdict deliver(struct btl_host *host, uint32_t process, const void *packet,
                                size_t bytes)
{
    REQUIRE(process == !host->exchange->rank && !run.lost && secret_was_given());
    REQUIRE((uintptr_t)packet % 8 == 0 && bytes <= run.btl->max_packet);
    REQUIRE(fuzz_is_readable(packet, bytes));
    return run.verdict;
}

static void lost(struct btl_host *host, uint32_t process, const char *reason)
{
    REQUIRE(process == !host->exchange->rank && (!reason || *reason) && !run.lost &&
            secret_was_given());
    REQUIRE(run.pending_gets == 0 && run.pending_puts == 0);
    run.lost = true;
}

static void get_done(struct btl_completion *completion, enum tern_status status)
{
    (void)completion, (void)status;
    REQUIRE(run.pending_gets-- > 0);
}

static void put_done(struct btl_completion *completion, enum tern_status status)
{
    (void)completion, (void)status;
    REQUIRE(run.pending_puts-- > 0);
}

static struct btl_endpoint *endpoint(void)
{
    struct tcp_peer *peer = tcp_of(run.btl)->peers.by_process[!run.exchange.rank];
    return peer ? &peer->first.endpoint : NULL;
}

static void start_access(size_t region, size_t bytes)
{
    static struct btl_completion completions[] = {{put_done}, {get_done}};
    bool gets = region % 2;
    struct btl_access access = {.local = &(struct iovec){arena[region], bytes},
                                .local_count = 1,
                                .local_region = run.regions[region],
                                .remote = &(struct btl_segment){0, bytes},
                                .remote_count = 1,
                                .key = &(struct tcp_key){0},
                                .key_bytes = sizeof(struct tcp_key),
                                .completion = &completions[gets]};
    if (endpoint() && run.regions[region] &&
        (gets ? run.btl->ops->get : run.btl->ops->put)(endpoint(), &access) == TERN_PENDING)
        ++*(gets ? &run.pending_gets : &run.pending_puts);
}

static void deregister(size_t region)
{
    if (!run.regions[region])
        return;
    run.btl->ops->deregister_memory(run.btl, run.regions[region]);
    run.regions[region] = NULL;
    if (region % 2 == 0)
        REQUIRE(arena[region][0] == SOURCE_FILL &&
                memcmp(arena[region], arena[region] + 1, REGION_BYTES - 1) == 0);
    ASAN_POISON_MEMORY_REGION(arena[region], REGION_BYTES);
}

static bool progress(enum btl_verdict verdict)
{
    run.verdict = verdict;
    run.btl->ops->arm(run.btl); /* so that the poll looks at every socket */
    return run.btl->ops->poll(run.btl);
}

/* ---- In the place of the peer ---- */

static void feed(struct connection *connection, const void *data, size_t bytes)
{
    ssize_t sent = send(connection->socket, data, bytes, MSG_NOSIGNAL);
    if (sent > 0 && connection->fed < sizeof connection->given)
        memcpy((char *)&connection->given + connection->fed, data,
               size_min((size_t)sent, sizeof connection->given - connection->fed));
    connection->fed += sent > 0 ? (size_t)sent : 0;
}

static void read_output(const struct connection *connection)
{
    static char output[1 << 16];
    char leak[16];
    memset(leak, TARGET_FILL, sizeof leak);
    for (ssize_t bytes; (bytes = recv(connection->socket, output, sizeof output, 0)) > 0;)
        REQUIRE(!memmem(output, (size_t)bytes, leak, sizeof leak));
}

static void take_step(struct input *input)
{
    static char data[UINT16_MAX];
    static const char zeros[UINT16_MAX];
    struct step step;
    input_take(input, &step, sizeof step);
    struct connection *connection = &run.connections[step.which % CONNECTIONS];
    size_t region = step.which % REGIONS, present = size_min(step.count, input->left);
    switch (step.action % ACTIONS) {
    case FEED:
        input_take(input, data, present);
        feed(connection, data, present);
        break;
    case FEED_ZEROS:
        feed(connection, zeros, step.count);
        break;
    case HANG_UP:
        shutdown(connection->socket, SHUT_WR);
        break;
    case READ_OUTPUT:
        read_output(connection);
        break;
    case POLL:
        progress(step.count % (BTL_REFUSED + 1));
        break;
    case GET:
        start_access(region | 1, 1 + step.count % REGION_BYTES);
        break;
    case PUT:
        start_access(region & ~(size_t)1, 1 + step.count % REGION_BYTES);
        break;
    default:
        if (!run.pending_gets) /* as in the engine */
            deregister(region);
    }
}

/* ---- A run ---- */

static void add_connection(struct connection *connection, bool dials)
{
    struct tcp *tcp = tcp_of(run.btl);
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    /* So little room that output has to be queued. */
    setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int));
    *connection = (struct connection){pair[1], .wanted = dials ? published.reply : published.hello};
    struct tcp_dial *dial = dials ? tcp_dial_new(tcp, !run.exchange.rank, &published, 1) : NULL;
    if (dial)
        list_append(&tcp->connector.dials, &dial->link);
    REQUIRE(tcp_handshake_begin(tcp, pair[0], dial, dial ? dial->candidates : NULL));
}

static void begin_run(struct setting setting)
{
    run = (struct run){.exchange = silent_exchange(setting.rank % 2),
                       .host = {.exchange = &run.exchange,
                                .deliver = deliver,
                                .lost = lost,
                                .timeout = SECOND,
                                .poll_within = fuzz_poll_within,
                                .watch_descriptor = watch_descriptor}};
    REQUIRE(btl_tcp_component.open(&run.host, &run.btl) == TERN_OK);
    struct tcp *tcp = tcp_of(run.btl);
    tcp->ports.address = published;
    tcp->next_secret = 0;
    tcp->settings.links = CONNECTIONS;
    ASAN_POISON_MEMORY_REGION(arena, sizeof arena);
    for (size_t i = 0; i < REGIONS; i++) {
        ASAN_UNPOISON_MEMORY_REGION(arena[i], REGION_BYTES);
        memset(arena[i], i % 2 ? TARGET_FILL : SOURCE_FILL, REGION_BYTES);
        run.regions[i] = run.btl->ops->register_memory(run.btl, arena[i], REGION_BYTES,
                                                       i % 2 ? BTL_TARGET : BTL_SOURCE);
    }
    for (size_t i = 0; i < CONNECTIONS; i++)
        add_connection(&run.connections[i], setting.dials >> i & 1);
    progress(BTL_TAKEN);
}

static void end_run(void)
{
    for (size_t i = 0; i < CONNECTIONS; i++) {
        read_output(&run.connections[i]);
        close(run.connections[i].socket);
    }
    while (progress(BTL_TAKEN))
        continue;
    if (endpoint())
        run.btl->ops->abandon(endpoint());
    progress(BTL_TAKEN);
    REQUIRE(run.pending_gets == 0 && run.pending_puts == 0);
    for (size_t i = 0; i < REGIONS; i++)
        deregister(i);
    run.btl->ops->close(run.btl);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct input input = {data, bytes};
    struct setting setting;
    input_take(&input, &setting, sizeof setting);
    begin_run(setting);
    for (int steps = 0; input.left && steps < MOST_STEPS; steps++)
        take_step(&input);
    end_run();
    return 0;
}

/* ---- Seeds ---- */

static void seed_step(enum action action, size_t which, size_t count)
{
    seed_add(&(struct step){action, (uint8_t)which, (uint16_t)count}, sizeof(struct step));
}

static void seed_feed(size_t connection, const void *data, size_t bytes, size_t zeros)
{
    seed_step(FEED, connection, bytes);
    seed_add(data, bytes);
    if (zeros)
        seed_step(FEED_ZEROS, connection, zeros);
    seed_step(POLL, 0, BTL_TAKEN);
}

static void seed_handshake(struct setting setting, uint8_t connection)
{
    struct tcp_greeting greeting = {.secret = run.connections[connection].wanted,
                                    .version = TCP_WIRE_VERSION,
                                    .is_big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
                                    .rail = connection,
                                    .from = !setting.rank,
                                    .to = setting.rank};
    for (int i = 0; i <= setting.rank; i++) /* the higher rank awaits a verdict too */
        seed_feed(connection, &greeting, sizeof greeting, 0);
}

/* A request reaches the region's very end, and every kind is tried on every use. */
static void seed_frame(enum tcp_kind kind, size_t region, uint32_t bytes)
{
    struct tcp_request request = {{.bytes = bytes, .kind = kind},
                                  .address = (uintptr_t)arena[region] + REGION_BYTES - bytes};
    memcpy(&request.key, run.regions[region]->key, sizeof request.key);
    if (kind == TCP_GOT || kind == TCP_PUT_ACK)
        seed_step(kind == TCP_GOT ? GET : PUT, region, bytes - 1);
    request.frame.bytes = kind == TCP_PUT_ACK ? 0 : bytes;
    seed_feed(0, &request,
              kind == TCP_GET || kind == TCP_PUT ? sizeof request : sizeof request.frame,
              kind == TCP_PACKET ? size_round_up(bytes, 8)
              : kind == TCP_PUT  ? bytes
              : kind == TCP_GOT  ? bytes + sizeof request.key.secret
                                 : 0);
}

void write_seeds(void)
{
    static const uint32_t lengths[] = {21, REGION_BYTES};
    for (int i = 0; i < 4 * (TCP_GOODBYE + 1); i++) {
        struct setting setting = {i % 2, i / 3 % 4};
        begin_run(setting);
        seed_add(&setting, sizeof setting);
        for (size_t connection = 0; connection <= (i % 3 == 0); connection++)
            seed_handshake(setting, (uint8_t)connection);
        seed_frame(i / 4, i % REGIONS, lengths[i / 2 % 2]);
        seed_frame(i / 4, i % REGIONS, lengths[0]);
        seed_frame(TCP_PACKET, 0, lengths[0]);
        seed_finish();
        end_run();
    }
}
