/* The ofi transport on a mock provider, with two ranks in one process. */
#include "test/unit/btl/ofi/mock.h"

#include <stdio.h>

enum { TIMEOUT_TICKS = 3ULL * SECOND / OFI_TICK, SETTLING_POLLS = 200, AREA = 1000 };

struct rank {
    struct btl_host host;
    struct exchange exchange;
    struct btl *btl;
    struct btl_endpoint *to_peer;
    uint32_t sent, received, refusal_percent;
    bool refuses_all, is_stopped, has_asked_for_a_poll;
    char lost[200];
};

struct result {
    struct btl_completion completion;
    enum tern_status status;
    int calls;
};

extern const struct btl_component tern_btl_component;
static struct rank ranks[2];

/* ---- The engine's part ---- */

/* A packet is its number, again and again. */
static size_t words_in(uint32_t number)
{
    return number % 3 ? 1 + number % 5 : 1 + number % 400;
}

static enum btl_verdict deliver(struct btl_host *host, uint32_t process, const void *packet,
                                size_t bytes)
{
    struct rank *rank = CONTAINER_OF(host, struct rank, host);
    assert_true(process == 1 - rank->exchange.rank && (uintptr_t)packet % 8 == 0 && !*rank->lost);
    if (rank->refuses_all || draw(&mock.dice, 100) < rank->refusal_percent)
        return BTL_REFUSED;
    assert_int_equal(bytes, words_in(rank->received) * sizeof(uint32_t));
    for (size_t i = 0; i < words_in(rank->received); i++)
        assert_int_equal(((const uint32_t *)packet)[i], rank->received);
    rank->received++;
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

static enum tern_status open_rank(uint32_t number, bool hardware_only)
{
    struct rank *rank = &ranks[number];
    *rank = (struct rank){.exchange = {.rank = number, .size = 2, .local_count = 2},
                          .host = {&rank->exchange, deliver, lost, status_describe, note,
                                   param_read, .timeout = (uint64_t)TIMEOUT_TICKS * OFI_TICK,
                                   .hardware_only = hardware_only, .rules_out_stop = rules_out_stop,
                                   .poll_within = poll_within}};
    enum tern_status status = tern_btl_component.open(&rank->host, &rank->btl);
    if (status == TERN_OK) /* ticks pass only by hand */
        ofi_of(rank->btl)->next_tick = UINT64_MAX;
    return status;
}

static enum tern_status connect_rank(uint32_t number)
{
    const struct btl *peer = ranks[1 - number].btl;
    return ranks[number].btl->ops->connect(ranks[number].btl, 1 - number, peer->address,
                                           peer->address_bytes, &ranks[number].to_peer);
}

static void begin(int mr_mode)
{
    mock_reset(mr_mode);
    for (uint32_t i = 0; i < 2; i++)
        assert_int_equal(open_rank(i, true), TERN_OK);
    for (uint32_t i = 0; i < 2; i++)
        assert_int_equal(connect_rank(i), TERN_OK);
}

static void close_rank(struct rank *rank)
{
    if (rank->btl)
        rank->btl->ops->close(rank->btl);
    rank->btl = NULL;
}

static int end(void **state)
{
    (void)state;
    mock.meanwhile = NULL;
    for (size_t i = 0; i < 2; i++) {
        ranks[i].host.timeout = 0;
        close_rank(&ranks[i]);
    }
    return mock.open_objects != 0;
}

static bool send_next(struct rank *rank)
{
    size_t words = words_in(rank->sent);
    uint32_t *packet = rank->to_peer->reserve(rank->to_peer, words * sizeof *packet, BTL_ORDERED);
    if (!packet)
        return false;
    for (size_t i = 0; i < words; i++)
        packet[i] = rank->sent;
    rank->to_peer->commit(rank->to_peer, words * sizeof *packet);
    rank->sent++;
    return true;
}

static void poll_both(size_t times)
{
    for (size_t i = 0; i < 2 * times; i++)
        if (!ranks[i % 2].is_stopped && ranks[i % 2].btl)
            ofi_poll(ranks[i % 2].btl);
}

static void pass_ticks(size_t ticks, bool watching)
{
    for (size_t tick = 0; tick < ticks; tick++) {
        if (watching)
            ofi_watch(ranks[0].to_peer);
        for (size_t i = 0; i < 2; i++)
            if (ranks[i].btl && !ranks[i].is_stopped)
                ofi_of(ranks[i].btl)->ticks++;
        poll_both(SETTLING_POLLS / 10);
    }
}

static void done(struct btl_completion *completion, enum tern_status status)
{
    struct result *result = CONTAINER_OF(completion, struct result, completion);
    result->status = status;
    result->calls++;
}

/* Rank 0 moves two pieces between areas[0] and rank 1's areas[1], at offsets 10 and `second`. */
static unsigned char areas[2][AREA];
static enum tern_status start_access(bool gets, size_t second, struct result *result)
{
    struct btl_region *regions[2];
    for (size_t i = 0; i < 2; i++) {
        memset(areas[i], (int)i + 1, AREA);
        regions[i] =
            ofi_register_memory(ranks[i].btl, areas[i], AREA, gets == i ? BTL_SOURCE : BTL_TARGET);
        assert_non_null(regions[i]);
    }
    *result = (struct result){.completion.done = done};
    const struct iovec local[] = {{areas[0] + 10, 5}, {areas[0] + 500, 100}};
    const struct btl_segment remote[] = {{(uintptr_t)areas[1] + 10, 5},
                                         {(uintptr_t)areas[1] + second, 100}};
    const struct btl_access access = {local,
                                      2,
                                      regions[0],
                                      remote,
                                      2,
                                      regions[1]->key,
                                      regions[1]->key_bytes,
                                      &result->completion};
    enum tern_status status = TERN_RETRY;
    while (status == TERN_RETRY)
        status = (gets ? ofi_get : ofi_put)(ranks[0].to_peer, &access);
    return status;
}

/* ---- Opening ---- */

static void hardware_is_preferred_and_its_limits_are_obeyed(void **state)
{
    (void)state;
    mock_reset(MOCK_HARDWARE_MODES);
    assert_int_equal(open_rank(0, false), TERN_OK);
    setenv("TERN_MCA_btl_ofi_domain_exclude", "mlx5, mlx5_0", 1);
    assert_int_equal(open_rank(1, false), TERN_OK);
    unsetenv("TERN_MCA_btl_ofi_domain_exclude");
    assert_string_equal(ofi_of(ranks[0].btl)->fabric.info->domain_attr->name, "mlx5_0");
    assert_string_equal(ofi_of(ranks[1].btl)->fabric.info->domain_attr->name, "mlx5_1");

    const struct btl *btl = ranks[0].btl;
    assert_true(btl->cost.latency < 15 && btl->cost.bandwidth > 1000);
    assert_int_equal(btl->max_packet, MOCK_MAX_MESSAGE - sizeof(struct ofi_header));
    assert_int_equal(btl->max_access, MOCK_MAX_MESSAGE);
    assert_int_equal(btl->max_segments, MOCK_SEGMENTS);
}

static void software_is_used_only_when_asked_for(void **state)
{
    (void)state;
    mock_reset(0);
    mock.has_hardware = false;
    assert_int_equal(open_rank(0, true), TERN_UNAVAILABLE);
    assert_int_equal(open_rank(0, false), TERN_OK);
    mock.has_hardware = true;
    assert_int_equal(open_rank(1, false), TERN_OK);
    assert_int_equal(connect_rank(0), TERN_UNREACHABLE);
}

static void a_lack_of_lockable_memory_is_explained(void **state)
{
    (void)state;
    mock_reset(MOCK_HARDWARE_MODES);
    mock.refuses_memory = true;
    assert_int_equal(open_rank(0, true), TERN_UNAVAILABLE);
    assert_non_null(strstr(status_text(), "ulimit -l"));
}

/* ---- Packets ---- */

static void packets_keep_their_order_through_shuffles_refusals_and_wrapping(void **state)
{
    (void)state;
    enum { PACKETS = 5000 };
    begin(MOCK_HARDWARE_MODES);
    for (size_t i = 0; i < 2; i++) {
        struct ofi_peer *peer = ofi_peer_of(ranks[i].to_peer);
        peer->out.next = peer->out.acknowledged = UINT32_MAX - PACKETS / 2;
        peer->in.next = peer->last_ack = peer->out.next;
        ranks[i].refusal_percent = 20;
    }
    for (size_t turn = 0; ranks[0].received + ranks[1].received < 2 * PACKETS; turn++) {
        assert_true(turn < 100 * PACKETS);
        struct rank *rank = &ranks[draw(&mock.dice, 2)];
        for (size_t burst = draw(&mock.dice, 9); burst && rank->sent < PACKETS; burst--)
            send_next(rank);
        rank->refuses_all = draw(&mock.dice, 4) == 0;
        poll_both(1);
    }
}

static void a_rank_that_takes_nothing_holds_one_window_and_is_never_lost(void **state)
{
    (void)state;
    begin(MOCK_HARDWARE_MODES);
    ranks[1].refuses_all = true;
    for (size_t tick = 0; tick < 5 * TIMEOUT_TICKS; tick++) {
        send_next(&ranks[0]);
        pass_ticks(1, true);
    }
    assert_int_equal(ranks[0].sent, OFI_WINDOW);
    ranks[1].refuses_all = false;
    poll_both(SETTLING_POLLS);
    assert_int_equal(ranks[1].received, OFI_WINDOW);
    assert_true(send_next(&ranks[0]) && !*ranks[0].lost);
}

/* Or a PING would wait behind them until its sender gave up. */
static void a_rank_that_seldom_polls_reads_all_that_came_at_each_tick(void **state)
{
    (void)state;
    begin(0);
    for (size_t i = 0; i < SETTLING_POLLS; i++)
        if (ranks[0].sent == MOCK_QUEUE || !send_next(&ranks[0]))
            ofi_poll(ranks[0].btl);
    ofi_of(ranks[1].btl)->ticks++;
    ofi_poll(ranks[1].btl);
    assert_int_equal(ranks[1].received, MOCK_QUEUE);
}

static void output_that_is_left_behind_asks_for_a_poll(void **state)
{
    (void)state;
    begin(0);
    mock.link_is_down = true;
    while (send_next(&ranks[0]))
        continue;
    assert_false(list_is_empty(&ofi_of(ranks[0].btl)->backlogged));
    assert_true(ranks[0].has_asked_for_a_poll);
}

static void a_suspension_counts_as_only_a_few_ticks(void **state)
{
    (void)state;
    begin(0);
    struct ofi *ofi = ofi_of(ranks[0].btl);
    ofi->next_tick = 0;
    assert_in_range(ofi_now(ofi), 1, 3);
}

static void poll_rank_1(void)
{
    ofi_poll(ranks[1].btl);
}

static void closing_delivers_what_was_committed(void **state)
{
    (void)state;
    begin(MOCK_HARDWARE_MODES);
    while (send_next(&ranks[0]))
        continue;
    mock.meanwhile = poll_rank_1;
    close_rank(&ranks[0]);
    assert_int_equal(ranks[1].received, ranks[0].sent);
    assert_int_equal(ofi_peer_of(ranks[1].to_peer)->state, OFI_DEPARTED);
}

static void poll_rank_0(void)
{
    ofi_poll(ranks[0].btl);
}

static void a_departure_is_reported_soon_to_who_waits_and_without_a_reason(void **state)
{
    (void)state;
    begin(0);
    send_next(&ranks[1]);
    mock.meanwhile = poll_rank_0;
    close_rank(&ranks[1]);
    mock.meanwhile = NULL;
    pass_ticks(TIMEOUT_TICKS / 3, false);
    assert_string_equal(ranks[0].lost, "");
    pass_ticks(TIMEOUT_TICKS / 3, true);
    assert_string_equal(ranks[0].lost, "in order");
    assert_int_equal(ranks[0].received, 1);
}

static void closing_gives_up_at_the_timeout(void **state)
{
    (void)state;
    begin(0);
    send_next(&ranks[0]);
    mock.link_is_down = true;
    ranks[0].host.timeout = 20 * MILLISECOND;
    close_rank(&ranks[0]);
}

/* ---- Bad packets ---- */

static void packets_from_outside_the_job_are_dropped(void **state)
{
    (void)state;
    begin(0);
    const uint64_t secret = ofi_of(ranks[0].btl)->secret;
    const struct ofi_header wrong_secret = {secret ^ 1, 1, OFI_RESET, 0, 0};
    const struct ofi_header wrong_rank = {secret, 2, OFI_RESET, 0, 0};
    mock_send(0, &wrong_secret, sizeof wrong_secret);
    mock_send(0, &wrong_rank, sizeof wrong_rank);
    mock_send(0, &(struct ofi_header){secret, 1, OFI_RESET, 0, 0}, sizeof wrong_rank - 1);
    send_next(&ranks[1]);
    pass_ticks(TIMEOUT_TICKS, true);
    assert_string_equal(ranks[0].lost, "");
    assert_int_equal(ranks[0].received, 1);
}

static void a_peer_that_breaks_the_protocol_is_lost(void **state)
{
    static const struct {
        uint32_t kind, sequence, taken, payload, times;
        const char *reason;
    } faults[] = {
        {OFI_RESET + 1, 0, 0, 0, 1, "no known kind"}, {OFI_ACK, 0, 0, 8, 1, "wrong length"},
        {OFI_ACK, 0, 1, 0, 1, "never sent"},          {OFI_DATA, OFI_WINDOW, 0, 8, 1, "window"},
        {OFI_DATA, UINT32_MAX, 0, 8, 1, "window"},    {OFI_DATA, 5, 0, 8, 2, "twice"},
    };
    for (size_t i = 0; i < LENGTH_OF(faults); i++) {
        begin(0);
        const struct ofi_header packet[2] = {
            {ofi_of(ranks[0].btl)->secret, 1, faults[i].kind, faults[i].sequence, faults[i].taken}};
        for (size_t time = 0; time < faults[i].times; time++)
            mock_send(0, packet, sizeof *packet + faults[i].payload);
        pass_ticks(TIMEOUT_TICKS / 4, false);
        assert_non_null(strstr(ranks[0].lost, faults[i].reason));
        assert_non_null(strstr(ranks[1].lost, "given up"));
        assert_int_equal(end(state), 0);
    }
}

/* ---- Gets and puts ---- */

static void accesses_obey_every_mix_of_registration_modes(void **state)
{
    for (int mode = MOCK_HARDWARE_MODES, last = -1; last != 0;
         last = mode, mode = (mode - 1) & MOCK_HARDWARE_MODES) {
        for (size_t gets = 0; gets < 2; gets++) {
            begin(mode);
            struct result result;
            assert_int_equal(start_access(gets, AREA - 100, &result), TERN_PENDING);
            poll_both(SETTLING_POLLS);
            assert_true(result.calls == 1 && result.status == TERN_OK);
            const size_t second = gets ? 500 : AREA - 100;
            for (size_t i = 0; i < AREA; i++) {
                bool moved = (i >= 10 && i < 15) || (i >= second && i < second + 100);
                assert_int_equal(areas[!gets][i], moved == gets ? 2 : 1);
            }
            assert_int_equal(end(state), 0);
        }
    }
}

static void device_memory_is_taken_only_where_wanted_and_offered(void **state)
{
    static const struct {
        const char *wish, *excluded;
        bool offered, taken;
    } trials[] = {{"true", "", true, true},
                  {"true", "", false, false},
                  {"true", "mlx5_0", true, false},
                  {"auto", "", true, false},
                  {"false", "", true, false}};
    for (size_t i = 0; i < LENGTH_OF(trials); i++) {
        mock_reset(MOCK_HARDWARE_MODES);
        mock.has_devices = trials[i].offered;
        setenv("TERN_MCA_btl_ofi_device_memory", trials[i].wish, 1);
        setenv("TERN_MCA_btl_ofi_domain_exclude", trials[i].excluded, 1);
        assert_int_equal(open_rank(0, true), TERN_OK);
        unsetenv("TERN_MCA_btl_ofi_device_memory");
        unsetenv("TERN_MCA_btl_ofi_domain_exclude");
        struct btl *btl = ranks[0].btl;
        assert_int_equal(btl->ops->register_device_memory != NULL, trials[i].taken);
        if (btl->ops->register_device_memory) {
            struct btl_device_memory memory = {areas[0], AREA, 1, 3, .plain = false};
            assert_null(btl->ops->register_device_memory(btl, &memory));
            memory.plain = true;
            struct btl_region *region = btl->ops->register_device_memory(btl, &memory);
            assert_true(region && region->key_bytes && mock.last_device == 3);
            btl->ops->deregister_device_memory(btl, region);
        }
        assert_int_equal(end(state), 0);
    }
}

static void short_keys_are_drawn_until_one_is_free(void **state)
{
    (void)state;
    mock_reset(0);
    mock.key_bytes = 1;
    assert_int_equal(open_rank(0, true), TERN_OK);
    for (size_t i = 0; i < 64; i++)
        assert_non_null(ofi_register_memory(ranks[0].btl, &areas[0][i], 1, BTL_TARGET));
}

static void an_access_outside_its_region_never_starts(void **state)
{
    (void)state;
    begin(0);
    struct result result;
    assert_int_equal(start_access(false, AREA - 99, &result), TERN_FAILED);
    assert_int_equal(start_access(false, SIZE_MAX, &result), TERN_FAILED);
}

static void a_failed_access_is_reported_and_not_offered_again(void **state)
{
    (void)state;
    begin(0);
    struct result result;
    mock.access_error = FI_EPERM;
    assert_int_equal(start_access(true, 500, &result), TERN_PENDING);
    poll_both(SETTLING_POLLS);
    assert_true(result.calls == 1 && result.status == TERN_FAILED);
    assert_true(!ranks[0].to_peer->can_get && ranks[0].to_peer->can_put && !*ranks[0].lost);
}

/* ---- Faults ---- */

static void an_access_that_the_provider_fails_twice_is_reported_once(void **state)
{
    (void)state;
    begin(0);
    struct result result;
    mock.access_error = FI_ECANCELED;
    mock.fails_twice = true;
    assert_int_equal(start_access(true, 500, &result), TERN_PENDING);
    poll_both(SETTLING_POLLS);
    assert_true(result.calls == 1 && result.status == TERN_FAILED);
    assert_int_equal(ofi_of(ranks[0].btl)->outstanding, 0);
}

static void a_lost_link_fails_accesses_once_and_in_time(void **state)
{
    (void)state;
    begin(MOCK_HARDWARE_MODES);
    struct result result;
    mock.link_is_down = true;
    assert_int_equal(start_access(true, 500, &result), TERN_PENDING);
    pass_ticks(TIMEOUT_TICKS, false);
    assert_non_null(strstr(ranks[0].lost, "does not answer"));
    assert_true(result.calls == 1 && result.status == TERN_FAILED && mock.removed_addresses == 1);
    mock.link_is_down = false;
    mock.access_error = FI_ECANCELED;
    poll_both(SETTLING_POLLS);
    assert_int_equal(result.calls, 1);
}

static void one_lost_packet_is_noticed_although_the_link_works(void **state)
{
    (void)state;
    begin(0);
    mock.packets_to_lose = 1;
    send_next(&ranks[0]);
    poll_both(SETTLING_POLLS);
    send_next(&ranks[0]);
    pass_ticks(TIMEOUT_TICKS, true);
    assert_true(*ranks[0].lost && *ranks[1].lost && ranks[1].received == 0);
}

static void an_abandoned_peer_finds_out(void **state)
{
    (void)state;
    begin(0);
    struct result result;
    assert_int_equal(start_access(false, 500, &result), TERN_PENDING);
    ofi_abandon(ranks[0].to_peer);
    assert_false(send_next(&ranks[0]));
    pass_ticks(TIMEOUT_TICKS / 4, false);
    assert_true(result.calls == 1 && result.status == TERN_FAILED);
    assert_non_null(strstr(ranks[1].lost, "given up"));
}

static void abandoning_closes_the_connection_at_once_if_memory_is_exposed(void **state)
{
    (void)state;
    begin(0);
    assert_non_null(ofi_register_memory(ranks[0].btl, areas[0], AREA, BTL_TARGET));
    ofi_abandon(ranks[0].to_peer);
    assert_int_equal(mock.removed_addresses, 1);
}

static void only_accesses_that_can_be_stopped_are_offered(void **state)
{
    static const struct {
        char *provider;
        int mr_mode;
        bool gets, puts;
    } trials[] = {{"verbs;ofi_rxm", 0, true, true}, {"efa", FI_MR_LOCAL, true, true},
                  {"cxi", 0, false, true},          {"psm3", 0, false, false},
                  {"shm", 0, false, false},         {"tcp", FI_MR_LOCAL, false, false}};
    (void)state;
    for (size_t i = 0; i < LENGTH_OF(trials); i++) {
        const struct fi_info info = {
            .fabric_attr = &(struct fi_fabric_attr){.name = "", .prov_name = trials[i].provider},
            .domain_attr = &(struct fi_domain_attr){.mr_mode = trials[i].mr_mode}};
        assert_int_equal(ofi_may_read(&info), trials[i].gets);
        assert_int_equal(ofi_may_write(&info), trials[i].puts);
    }
}

static void a_stopped_rank_is_never_lost(void **state)
{
    (void)state;
    begin(0);
    ranks[1].is_stopped = true;
    send_next(&ranks[0]);
    pass_ticks(3 * TIMEOUT_TICKS, true);
    ranks[1].is_stopped = false;
    poll_both(SETTLING_POLLS);
    pass_ticks(TIMEOUT_TICKS, true);
    assert_true(!*ranks[0].lost && !*ranks[1].lost && ranks[1].received == 1);
}

static void no_key_outlives_its_use_once_a_peer_is_lost(void **state)
{
    (void)state;
    begin(0);
    const size_t before = mock.open_objects;
    struct btl_region *region = ofi_register_memory(ranks[0].btl, areas[0], AREA, BTL_TARGET);
    ofi_deregister_memory(ranks[0].btl,
                          ofi_register_memory(ranks[0].btl, areas[1], AREA, BTL_TARGET));
    ofi_abandon(ranks[0].to_peer);
    assert_int_equal(mock.open_objects, before + 1);
    ofi_deregister_memory(ranks[0].btl, region);
    assert_int_equal(mock.open_objects, before);
}

static void a_process_past_the_table_is_unreachable(void **state)
{
    (void)state;
    begin(0);
    struct btl *btl = ranks[0].btl, *peer = ranks[1].btl;
    struct btl_endpoint *endpoint;
    const uint32_t processes[] = {btl->host->exchange->size, UINT32_MAX - 1};
    for (size_t i = 0; i < LENGTH_OF(processes); i++)
        assert_int_equal(
            btl->ops->connect(btl, processes[i], peer->address, peer->address_bytes, &endpoint),
            TERN_UNREACHABLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(hardware_is_preferred_and_its_limits_are_obeyed, end),
        cmocka_unit_test_teardown(software_is_used_only_when_asked_for, end),
        cmocka_unit_test_teardown(a_lack_of_lockable_memory_is_explained, end),
        cmocka_unit_test_teardown(packets_keep_their_order_through_shuffles_refusals_and_wrapping,
                                  end),
        cmocka_unit_test_teardown(a_rank_that_takes_nothing_holds_one_window_and_is_never_lost,
                                  end),
        cmocka_unit_test_teardown(a_rank_that_seldom_polls_reads_all_that_came_at_each_tick, end),
        cmocka_unit_test_teardown(output_that_is_left_behind_asks_for_a_poll, end),
        cmocka_unit_test_teardown(a_suspension_counts_as_only_a_few_ticks, end),
        cmocka_unit_test_teardown(closing_delivers_what_was_committed, end),
        cmocka_unit_test_teardown(a_departure_is_reported_soon_to_who_waits_and_without_a_reason,
                                  end),
        cmocka_unit_test_teardown(a_process_past_the_table_is_unreachable, end),
        cmocka_unit_test_teardown(closing_gives_up_at_the_timeout, end),
        cmocka_unit_test_teardown(packets_from_outside_the_job_are_dropped, end),
        cmocka_unit_test_teardown(a_peer_that_breaks_the_protocol_is_lost, end),
        cmocka_unit_test_teardown(accesses_obey_every_mix_of_registration_modes, end),
        cmocka_unit_test_teardown(device_memory_is_taken_only_where_wanted_and_offered, end),
        cmocka_unit_test_teardown(short_keys_are_drawn_until_one_is_free, end),
        cmocka_unit_test_teardown(an_access_outside_its_region_never_starts, end),
        cmocka_unit_test_teardown(a_failed_access_is_reported_and_not_offered_again, end),
        cmocka_unit_test_teardown(an_access_that_the_provider_fails_twice_is_reported_once, end),
        cmocka_unit_test_teardown(a_lost_link_fails_accesses_once_and_in_time, end),
        cmocka_unit_test_teardown(one_lost_packet_is_noticed_although_the_link_works, end),
        cmocka_unit_test_teardown(an_abandoned_peer_finds_out, end),
        cmocka_unit_test_teardown(abandoning_closes_the_connection_at_once_if_memory_is_exposed,
                                  end),
        cmocka_unit_test(only_accesses_that_can_be_stopped_are_offered),
        cmocka_unit_test_teardown(a_stopped_rank_is_never_lost, end),
        cmocka_unit_test_teardown(no_key_outlives_its_use_once_a_peer_is_lost, end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
