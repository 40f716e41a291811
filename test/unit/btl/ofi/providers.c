/* What the ofi transport must do for particular providers, whose habits the mock copies. */
#include "test/unit/btl/ofi/ranks.h"

enum { MIB = 1 << 20 };

static void send_longest_packets(void)
{
    ranks[0].packet_words = ranks[1].packet_words = ranks[0].btl->max_packet / sizeof(uint32_t);
    deliver_packets(20);
    assert_string_equal(ranks[0].lost, "");
}

static void move_once(bool gets)
{
    struct result result;
    struct btl_region *local = register_area(0, BTL_TARGET), *remote = register_area(1, BTL_TARGET);
    assert_int_equal(move_area(0, gets, local, remote, &result), TERN_PENDING);
    poll_both(SETTLING_POLLS);
    assert_true(result.calls == 1 && result.status == TERN_OK);
    ofi_deregister_memory(ranks[0].btl, local);
    ofi_deregister_memory(ranks[1].btl, remote);
}

/* ---- verbs ---- */

static void verbs_opens_in_a_job_of_any_size_with_bounded_buffers(void **state)
{
    static const uint32_t sizes[] = {2, 64, 200, 1000, 100000};
    for (size_t i = 0; i < LENGTH_OF(sizes); i++) {
        mock_reset_to(MOCK_VERBS);
        job.size = sizes[i];
        open_pair();
        deliver_packets(100);
        assert_true(mock.shares_receives);
        assert_in_range(mock.rxm_receives, size_min((sizes[i] - 1) * OFI_WINDOW, 4096), 4096);
        /* Nothing else bounds the completions of injects. */
        assert_int_equal(mock.injects > 0, mock.universe >= sizes[i]);
        assert_int_equal(end(state), 0);
    }
}

static void tcp_gets_a_short_receive_queue(void **state)
{
    (void)state;
    mock_reset(0);
    job.size = 1000;
    set_variable("TERN_MCA_btl_ofi_provider_include", "tcp");
    assert_int_equal(open_rank(0, false), TERN_OK);
    assert_int_equal(mock.rxm_receives, 128);
}

/* The mock fails the test where rxm could crash. */
static void verbs_without_a_shared_queue_opens_and_closes_no_connection(void **state)
{
    mock_reset_to(MOCK_VERBS);
    mock.machine.has_shared_queues = false;
    job.size = 1000;
    open_pair();
    assert_true(mock.universe >= job.size && mock.rxm_receives == 128);
    deliver_packets(10);
    struct btl_region *region = register_area(0, BTL_TARGET);
    const uint64_t lost_peers_key = key_of(region);
    ofi_abandon(ranks[0].to_peer);
    ofi_deregister_memory(ranks[0].btl, region);
    assert_false(mock_honours(0, lost_peers_key));
    pass_ticks(TIMEOUT_TICKS / 4, false);
    assert_true(*ranks[0].lost && *ranks[1].lost);

    const uint64_t key = key_of(register_area(0, BTL_TARGET));
    struct ofi_fabric left[] = {ofi_of(ranks[0].btl)->fabric, ofi_of(ranks[1].btl)->fabric};
    const size_t set_aside = ofi_of(ranks[0].btl)->set_aside;
    assert_int_not_equal(end(state), 0);
    assert_false(mock_honours(0, key));

    mock.shares_receives = true;
    for (size_t i = 0; i < LENGTH_OF(left); i++) {
        ofi_close_fabric(&left[i]);
        ofi_unlock_bytes(set_aside);
    }
}

/* ---- Locked memory ---- */

static void a_lack_of_lockable_memory_is_explained(void **state)
{
    (void)state;
    mock_reset(MOCK_HARDWARE_MODES);
    mock.refuses_memory = true;
    assert_int_equal(open_rank(0, true), TERN_UNAVAILABLE);
    assert_non_null(strstr(status_text(), "ulimit -l"));
}

static void pin_all_that_fits(void)
{
    static char buffer[MIB];
    for (size_t bytes = MIB; bytes >= AREA; bytes /= 2)
        for (size_t skipped = 0; /* equal ranges would share a region */
             ofi_register_memory(ranks[0].btl, buffer + skipped, bytes - skipped, BTL_TARGET);)
            assert_in_range(++skipped, 1, bytes - 1);
}

static void any_limit_on_locked_memory_gives_packets_or_a_refusal_that_names_it(void **state)
{
    size_t refusals = 0, successes = 0;
    for (size_t limit = 64 << 10; limit < 100 * MIB; limit += size_min(limit, 3 * MIB)) {
        mock_reset_to(MOCK_VERBS);
        mock.machine.lock_limit = limit;
        if (open_rank(0, true) != TERN_OK || open_rank(1, true) != TERN_OK) {
            assert_non_null(strstr(status_text(), "`ulimit -l` is"));
            refusals++;
        } else {
            assert_true(connect_rank(0) == TERN_OK && connect_rank(1) == TERN_OK);
            pin_all_that_fits(); /* before the first send */
            deliver_packets(200);
            successes++;
        }
        assert_int_equal(end(state), 0);
    }
    assert_true(refusals > 0 && successes > 0);
}

static void the_programs_buffers_leave_room_for_later_connections(void **state)
{
    enum { QUEUE_PAIR = 72 << 10 }; /* mlx5's, for 128 sends with inline data */
    (void)state;
    mock_reset_to(MOCK_VERBS);
    mock.machine.lock_limit = 256 * MIB;
    job.size = 500;
    open_pair();
    deliver_packets(10);
    assert_true(send_next(&ranks[1]));
    poll_both(SETTLING_POLLS);
    const size_t before = mock.locked_bytes;
    pin_all_that_fits();
    assert_true(mock.locked_bytes > before);
    assert_true(mock.machine.lock_limit - mock.locked_bytes >= (size_t)job.size * QUEUE_PAIR);
}

/* ---- fork ---- */

static void a_forked_child_can_read_a_buffer_that_is_being_sent(void **state)
{
    for (unsigned trial = 0; trial < 8; trial++) {
        mock_reset_to(trial & 1 ? MOCK_EFA : MOCK_VERBS);
        mock.machine.copies_on_fork = trial & 2;
        if (trial & 4)
            set_variable("RDMAV_FORK_SAFE", "1");
        open_pair();
        assert_int_equal(getenv("RDMAV_FORK_SAFE") != NULL, trial >= 4);
        /* Otherwise a fork would part the parent from the pages of its packets. */
        assert_true(mock.machine.copies_on_fork || mock.is_fork_safe);
        bool is_pinned = ofi_register_memory(ranks[0].btl, areas[0], AREA, BTL_SOURCE);
        assert_int_equal(is_pinned, mock.machine.copies_on_fork);
        assert_int_equal(ranks[0].to_peer->can_get, is_pinned);
        assert_true(mock_child_reads(areas[0], AREA));
        assert_int_equal(end(state), 0);
    }
}

static void a_program_that_never_forks_may_have_rdma_on_an_old_kernel(void **state)
{
    (void)state;
    mock_reset_to(MOCK_VERBS);
    mock.machine.copies_on_fork = false;
    set_variable("TERN_MCA_btl_ofi_fork_safe", "false");
    open_pair();
    move_once(true);
}

/* ---- efa ---- */

static void efa_carries_whole_packets_although_efa_direct_is_offered_first(void **state)
{
    (void)state;
    mock_reset_to(MOCK_EFA);
    open_pair();
    assert_true(ranks[0].btl->max_packet > MOCK_EFA_MTU);
    send_longest_packets();
}

static void packets_fit_the_mtu_where_only_efa_direct_is_offered(void **state)
{
    (void)state;
    mock_reset_to(MOCK_EFA_DIRECT);
    open_pair();
    send_longest_packets();
    assert_true(ranks[0].btl->max_access > MOCK_EFA_MTU);
}

static void efa_reads_by_rdma_if_the_library_is_new_enough(void **state)
{
    static const uint32_t versions[] = {FI_VERSION(1, 17), FI_VERSION(1, 18), FI_VERSION(2, 6)};
    for (size_t i = 0; i < LENGTH_OF(versions); i++) {
        mock_reset_to(MOCK_EFA);
        mock.version = versions[i];
        open_pair();
        move_once(true);
        assert_int_equal(mock.emulated_reads, i == 0);
        assert_int_equal(end(state), 0);
    }
}

static void a_rank_on_efa_sleeps_until_it_is_woken(void **state)
{
    (void)state;
    mock_reset_to(MOCK_EFA);
    open_pair();
    struct btl_sleep sleep = ofi_arm(ranks[0].btl);
    assert_true(sleep.descriptor >= 0 && sleep.nanoseconds == UINT64_MAX);
}

static void an_error_of_efa_itself_does_not_end_the_process(void **state)
{
    (void)state;
    mock_reset_to(MOCK_EFA);
    open_pair();
    assert_true(mock_survives_stray_error(0) && mock_survives_stray_error(0));
    pass_ticks(1, false);
    assert_int_equal(mock.unread_events, 0);
    send_longest_packets();
}

static void a_send_that_efa_fails_piece_by_piece_ends_once(void **state)
{
    (void)state;
    mock_reset_to(MOCK_EFA);
    open_pair();
    struct ofi *ofi = ofi_of(ranks[0].btl);
    ranks[0].packet_words = ofi->btl.max_packet / sizeof(uint32_t);
    mock.send_error = FI_EHOSTUNREACH;
    void *kept = write_next(&ranks[0]);
    assert_true(ofi_keep(ranks[0].to_peer));
    commit_next(&ranks[0]);
    assert_true(send_next(&ranks[0]));
    poll_both(SETTLING_POLLS);
    assert_int_equal(ofi->outstanding, 0);
    pass_ticks(TIMEOUT_TICKS / 4, false);
    assert_non_null(strstr(ranks[0].lost, strerror(FI_EHOSTUNREACH)));
    check_packet(&ranks[0], kept, 0);
    ofi_release(&ofi->btl, kept);
    assert_int_equal(ofi->parked, 0);
}

/* ---- cxi ---- */

static void cxi_pins_nothing_for_a_packet_or_a_put(void **state)
{
    (void)state;
    mock_reset_to(MOCK_CXI);
    open_pair();
    assert_string_equal(mock.monitor, "kdreg2");
    assert_int_equal(ranks[0].btl->pinning, BTL_PINS_IN_LIBRARY);
    send_longest_packets();
    const size_t before = mock.open_objects;
    move_once(false);
    assert_int_equal(mock.kernel_pins, 0);
    assert_int_equal(mock.open_objects, before);
}

static void libfabrics_userfaultfd_monitor_never_gets_the_programs_memory(void **state)
{
    (void)state;
    mock_reset_to(MOCK_CXI);
    mock.machine.has_kdreg2 = false;
    mock.machine.userfaultfd = OFI_USER_FAULTS_ONLY;
    open_pair();
    assert_string_equal(mock.monitor, "userfaultfd");
    send_longest_packets();
    assert_int_equal(mock.kernel_pins, 0);
    assert_null(ofi_register_memory(ranks[0].btl, areas[0], AREA, BTL_TARGET));
    assert_false(ranks[0].to_peer->can_put);
}

static void libfabrics_cache_is_off_unless_it_is_needed_and_safe(void **state)
{
    for (size_t trial = 0; trial < 4; trial++) {
        mock_reset_to(trial == 0 ? MOCK_VERBS : MOCK_CXI);
        mock.machine.has_kdreg2 = trial != 1;
        mock.version = trial == 2 ? FI_VERSION(1, 22) : FI_VERSION(2, 6);
        if (trial == 3)
            set_variable("TERN_MCA_btl_ofi_rcache_max_regions", "0");
        open_pair();
        assert_false(mock.caches);
        assert_int_not_equal(ranks[0].btl->pinning, BTL_PINS_IN_LIBRARY);
        move_once(false);
        assert_int_equal(end(state), 0);
    }
}

static void cxi_opens_with_the_users_own_monitor(void **state)
{
    (void)state;
    mock_reset_to(MOCK_CXI);
    mock.version = FI_VERSION(2, 5);
    mock.machine.has_kdreg2 = false;
    set_variable("FI_MR_CACHE_MONITOR", "memhooks");
    open_pair();
    assert_true(mock.caches && strcmp(mock.monitor, "memhooks") == 0);
    assert_int_equal(ranks[0].btl->pinning, BTL_PINS_IN_LIBRARY);
    move_once(false);
}

static void a_key_on_cxi_ends_with_its_use_although_the_pages_are_cached(void **state)
{
    (void)state;
    mock_reset_to(MOCK_CXI);
    open_pair();
    struct btl_region *region = register_area(0, BTL_TARGET);
    const uint64_t key = key_of(region);
    ofi_deregister_memory(ranks[0].btl, region);
    assert_false(mock_honours(0, key));
}

static void the_event_queue_of_cxi_holds_a_window_from_each_of_many_peers(void **state)
{
    (void)state;
    mock_reset_to(MOCK_CXI);
    open_pair();
    assert_true(mock.event_slots >= 1000 * OFI_WINDOW);
}

/* ---- opx ---- */

/* opx takes at most 32 hexadecimal digits. */
static void each_job_has_its_own_key_on_opx(void **state)
{
    char keys[2][sizeof mock.opx_uuid];
    for (size_t i = 0; i < LENGTH_OF(keys); i++) {
        mock_reset_to(MOCK_OPX);
        job.id = 7000 + i;
        open_pair();
        size_t digits = strspn(mock.opx_uuid, "0123456789abcdef");
        assert_true(digits > 0 && digits <= 32 && !mock.opx_uuid[digits]);
        memcpy(keys[i], mock.opx_uuid, sizeof keys[i]);
        assert_int_equal(end(state), 0);
    }
    assert_string_not_equal(keys[0], keys[1]);
}

int test_providers(void)
{
    const struct CMUnitTest tests[] = {
        TEST(verbs_opens_in_a_job_of_any_size_with_bounded_buffers),
        TEST(tcp_gets_a_short_receive_queue),
        TEST(verbs_without_a_shared_queue_opens_and_closes_no_connection),
        TEST(a_lack_of_lockable_memory_is_explained),
        TEST(any_limit_on_locked_memory_gives_packets_or_a_refusal_that_names_it),
        TEST(the_programs_buffers_leave_room_for_later_connections),
        TEST(a_forked_child_can_read_a_buffer_that_is_being_sent),
        TEST(a_program_that_never_forks_may_have_rdma_on_an_old_kernel),
        TEST(efa_carries_whole_packets_although_efa_direct_is_offered_first),
        TEST(packets_fit_the_mtu_where_only_efa_direct_is_offered),
        TEST(efa_reads_by_rdma_if_the_library_is_new_enough),
        TEST(a_rank_on_efa_sleeps_until_it_is_woken),
        TEST(an_error_of_efa_itself_does_not_end_the_process),
        TEST(a_send_that_efa_fails_piece_by_piece_ends_once),
        TEST(cxi_pins_nothing_for_a_packet_or_a_put),
        TEST(libfabrics_userfaultfd_monitor_never_gets_the_programs_memory),
        TEST(libfabrics_cache_is_off_unless_it_is_needed_and_safe),
        TEST(cxi_opens_with_the_users_own_monitor),
        TEST(a_key_on_cxi_ends_with_its_use_although_the_pages_are_cached),
        TEST(the_event_queue_of_cxi_holds_a_window_from_each_of_many_peers),
        TEST(each_job_has_its_own_key_on_opx),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
