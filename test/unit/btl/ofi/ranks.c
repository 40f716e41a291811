#include "test/unit/btl/ofi/ranks.h"

#include <stdio.h>

extern const struct btl_component tern_btl_component;
struct job job;
struct rank ranks[4];
unsigned char areas[2][AREA];
static const char *variables[8];
static size_t variable_count;

/* ---- The host ---- */

/* A packet is its number, again and again. */
static size_t words_in(const struct rank *rank, uint32_t number)
{
    if (rank->packet_words)
        return rank->packet_words;
    return number % 3 ? 1 + number % 5 : 1 + number % 400;
}

void check_packet(const struct rank *rank, const void *packet, uint32_t number)
{
    size_t right = 0, words = words_in(rank, number);
    while (right < words && ((const uint32_t *)packet)[right] == number)
        right++;
    assert_int_equal(right, words);
}

static enum btl_verdict deliver(struct btl_host *host, uint32_t process, const void *packet,
                                size_t bytes)
{
    struct rank *rank = CONTAINER_OF(host, struct rank, host);
    assert_true(process == 1 - rank->exchange.rank && (uintptr_t)packet % 8 == 0 && !*rank->lost);
    if (rank->refuses_all || draw(&mock.dice, 100) < rank->refusal_percent)
        return BTL_REFUSED;
    assert_int_equal(bytes, words_in(rank, rank->received) * sizeof(uint32_t));
    check_packet(rank, packet, rank->received++);
    rank->copied_packets += CONTAINER_OF(packet, struct ofi_buffer, payload)->is_copy;
    return BTL_TAKEN;
}

static void lost(struct btl_host *host, uint32_t process, const char *reason)
{
    struct rank *rank = CONTAINER_OF(host, struct rank, host);
    assert_true(process == 1 - rank->exchange.rank && !*rank->lost);
    snprintf(rank->lost, sizeof rank->lost, "%s", reason ? reason : "in order");
}

static void note(const struct btl_host *host, const char *format, ...)
{
    (void)host, (void)format;
}

static void poll_within(struct btl_host *host, uint64_t nanoseconds)
{
    (void)nanoseconds;
    CONTAINER_OF(host, struct rank, host)->has_asked_for_a_poll = true;
}

static bool rules_out_stop(struct btl_host *host, uint32_t process, uint64_t silent_since)
{
    (void)host, (void)silent_since;
    return !ranks[process].is_stopped;
}

static void on_new_keys(struct btl_host *host)
{
    CONTAINER_OF(host, struct rank, host)->has_new_keys = true;
}

/* The second rail takes the second offer. */
static size_t choose_adapter(struct btl_host *host, const struct btl_adapter offers[], size_t count)
{
    struct rank *rank = CONTAINER_OF(host, struct rank, host);
    for (size_t i = 0, used = 0; i < count; i++)
        used += (size_t)snprintf(rank->offers + used, sizeof rank->offers - used, "%s%s",
                                 i ? "," : "", offers[i].device);
    return (size_t)(rank - ranks) / 2;
}

/* ---- Opening and closing ---- */

void set_variable(const char *name, const char *value)
{
    assert_true(variable_count < LENGTH_OF(variables));
    variables[variable_count++] = name;
    setenv(name, value, true);
}

enum tern_status open_rank(uint32_t number, bool hardware_only)
{
    struct rank *rank = &ranks[number];
    uint32_t size = job.size ? job.size : 2;
    *rank = (struct rank){.exchange = {.rank = number % 2,
                                       .size = size,
                                       .local_count = size - job.remote_ranks,
                                       .id = job.id},
                          .host = {&rank->exchange, deliver, lost, status_describe, note,
                                   param_read, .timeout = (uint64_t)TIMEOUT_TICKS * OFI_TICK,
                                   .hardware_only = hardware_only, .rules_out_stop = rules_out_stop,
                                   .poll_within = poll_within, .choose_adapter = choose_adapter,
                                   .on_new_keys = on_new_keys, .export_dmabuf = job.export_dmabuf}};
    enum tern_status status = tern_btl_component.open(&rank->host, &rank->btl);
    if (status == TERN_OK) /* ticks pass only by hand */
        ofi_of(rank->btl)->next_tick = UINT64_MAX;
    return status;
}

enum tern_status connect_rank(uint32_t number)
{
    const struct btl *peer = ranks[number ^ 1].btl;
    return ranks[number].btl->ops->connect(ranks[number].btl, 1 - number % 2, peer->address,
                                           peer->address_bytes, &ranks[number].to_peer);
}

void open_pair(void)
{
    for (uint32_t i = 0; i < 2; i++)
        if (open_rank(i, true) != TERN_OK)
            fail_msg("%s", status_text());
    for (uint32_t i = 0; i < 2; i++)
        assert_int_equal(connect_rank(i), TERN_OK);
}

void begin(int mr_mode)
{
    mock_reset(mr_mode);
    open_pair();
}

void close_rank(struct rank *rank)
{
    if (rank->btl)
        rank->btl->ops->close(rank->btl);
    rank->btl = NULL;
}

int end(void **state)
{
    (void)state;
    mock.meanwhile = NULL;
    for (size_t i = 0; i < LENGTH_OF(ranks); i++) {
        ranks[i].host.timeout = 0;
        close_rank(&ranks[i]);
    }
    while (variable_count)
        unsetenv(variables[--variable_count]);
    job = (struct job){0};
    return mock.open_objects != 0;
}

/* ---- Packets and time ---- */

void *write_next(struct rank *rank)
{
    size_t words = words_in(rank, rank->sent);
    uint32_t *packet = rank->to_peer->reserve(rank->to_peer, words * sizeof *packet, BTL_ORDERED);
    for (size_t i = 0; packet && i < words; i++)
        packet[i] = rank->sent;
    return packet;
}

void commit_next(struct rank *rank)
{
    rank->to_peer->commit(rank->to_peer, words_in(rank, rank->sent++) * sizeof(uint32_t));
}

bool send_next(struct rank *rank)
{
    if (!write_next(rank))
        return false;
    commit_next(rank);
    return true;
}

void deliver_packets(uint32_t count)
{
    const uint32_t last = ranks[0].sent + count;
    for (size_t turn = 0; ranks[1].received < last; turn++) {
        assert_true(turn < (size_t)count * SETTLING_POLLS);
        while (ranks[0].sent < last && send_next(&ranks[0]))
            continue;
        poll_both(1);
    }
}

void poll_both(size_t times)
{
    for (size_t i = 0; i < LENGTH_OF(ranks) * times; i++) {
        const struct rank *rank = &ranks[i % LENGTH_OF(ranks)];
        if (rank->btl && !rank->is_stopped)
            ofi_poll(rank->btl);
    }
}

void pass_ticks(size_t ticks, bool watching)
{
    for (size_t tick = 0; tick < ticks; tick++) {
        if (watching)
            ofi_watch(ranks[0].to_peer);
        for (size_t i = 0; i < LENGTH_OF(ranks); i++)
            if (ranks[i].btl && !ranks[i].is_stopped)
                ofi_of(ranks[i].btl)->ticks++;
        poll_both(SETTLING_POLLS / 10);
    }
}

/* ---- Gets and puts ---- */

static void done(struct btl_completion *completion, enum tern_status status)
{
    struct result *result = CONTAINER_OF(completion, struct result, completion);
    result->status = status;
    result->calls++;
}

struct btl_region *register_area(uint32_t number, enum btl_use use)
{
    memset(areas[number], (int)number + 1, AREA);
    struct btl_region *region = ofi_register_memory(ranks[number].btl, areas[number], AREA, use);
    assert_non_null(region);
    return region;
}

uint64_t key_of(const struct btl_region *region)
{
    struct ofi_key key;
    assert_int_equal(region->key_bytes, sizeof key);
    memcpy(&key, region->key, sizeof key);
    return key.key;
}

static enum tern_status start(uint32_t number, bool gets, struct btl_access access,
                              const struct btl_region *remote, struct result *result)
{
    *result = (struct result){.completion.done = done};
    access.remote_count = access.local_count;
    access.key = remote->key;
    access.key_bytes = remote->key_bytes;
    access.completion = &result->completion;
    enum tern_status status = TERN_RETRY;
    for (size_t tries = 0; status == TERN_RETRY && tries < SETTLING_POLLS; tries++)
        status = (gets ? ofi_get : ofi_put)(ranks[number].to_peer, &access);
    return status;
}

enum tern_status start_access(bool gets, size_t second, struct result *result)
{
    const struct iovec local[] = {{areas[0] + 10, 5}, {areas[0] + 500, 100}};
    const struct btl_segment remote[] = {{(uintptr_t)areas[1] + 10, 5},
                                         {(uintptr_t)areas[1] + second, 100}};
    const struct btl_access access = {local, 2, register_area(0, gets ? BTL_TARGET : BTL_SOURCE),
                                      .remote = remote};
    return start(0, gets, access, register_area(1, gets ? BTL_SOURCE : BTL_TARGET), result);
}

enum tern_status move_area(uint32_t number, bool gets, struct btl_region *local,
                           const struct btl_region *remote, struct result *result)
{
    const struct btl_access access = {
        &(struct iovec){areas[number], AREA}, 1, local,
        .remote = &(struct btl_segment){(uintptr_t)areas[1 - number], AREA}};
    return start(number, gets, access, remote, result);
}
