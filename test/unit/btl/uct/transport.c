/* The uct transport against the contract in btl.h: packets, bad input, and the ends of a peer. */
#include "test/unit/btl/uct/pair.h"

#include "btl/base/descriptors.h"
#include "opal/sys/clock.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct node *const sender = &nodes[0], *const receiver = &nodes[1];

static void poll_until_received(void)
{
    while (receiver->received < sender->sent)
        pair_poll();
}

static void packets_of_any_length_keep_their_order_through_refusals_and_a_wrap(void **state)
{
    (void)state;
    uint64_t seed = 1;
    poll_until_received();
    peer_of(sender->endpoint)->out.next = peer_of(receiver->endpoint)->in.next = UINT32_MAX - 500;
    while (sender->sent < 1000) {
        size_t most = draw(&seed, 4) ? 200 : sender->btl->max_packet;
        if (!node_send(sender, most - draw(&seed, (uint32_t)most - 4)) || !draw(&seed, 30)) {
            receiver->refusals = draw(&seed, 4);
            pair_poll();
        }
    }
    while (!node_send(sender, sender->btl->max_packet))
        pair_poll();
    poll_until_received();
}

static void a_long_refusal_holds_the_sender_back(void **state)
{
    (void)state;
    receiver->refusals = UINT32_MAX;
    for (int i = 0; i < 4 * HELD_MAX; i++) {
        node_send(sender, 8);
        pair_poll();
    }
    assert_in_range(sender->sent, HELD_MAX, 2 * HELD_MAX);
    receiver->refusals = 0;
    poll_until_received();
}

static void a_committed_packet_needs_no_later_poll_by_its_sender(void **state)
{
    (void)state;
    for (int round = 0; round < 5; round++) {
        assert_true(node_send(sender, 8));
        while (node_send(sender, 8))
            continue;
        while (node_poll(receiver))
            continue;
        assert_int_equal(receiver->received, sender->sent);
    }
}

static void a_packet_whose_room_was_taken_is_sent_later(void **state)
{
    (void)state;
    while (node_send(sender, 8))
        continue;
    struct transport *transport = (struct transport *)sender->btl;
    memcpy(transport->outgoing, &sender->sent, sizeof sender->sent);
    sender->endpoint->commit(sender->endpoint, sizeof sender->sent);
    sender->sent++;
    assert_false(node_send(sender, 8));
    poll_until_received();
}

static void a_sleeper_is_woken_by_a_packet(void **state)
{
    (void)state;
    struct btl_sleep sleep;
    do
        pair_poll();
    while ((sleep = receiver->btl->ops->arm(receiver->btl)).nanoseconds != UINT64_MAX);
    struct pollfd descriptor = {sleep.descriptor, POLLIN, 0};
    assert_int_equal(poll(&descriptor, 1, 0), 0);
    assert_true(node_send(sender, 8));
    assert_int_equal(poll(&descriptor, 1, 10000), 1);
    poll_until_received();
}

/* ---- Bad input, handed to the receiver as UCX would ---- */

/* The packet that is `ahead` of the next one, in a message of `length` bytes. */
static void inject(enum kind kind, uint64_t flipped_bits, uint32_t ahead, size_t length)
{
    static char message[HEADER_BYTES + PACKET_MAX + 1];
    const struct peer *peer = peer_of(sender->endpoint);
    uint64_t header = peer->mask ^ (peer->out.next + ahead) ^ flipped_bits;
    uint32_t number = sender->sent + ahead;
    memcpy(message, &header, HEADER_BYTES);
    memcpy(message + HEADER_BYTES, &number, sizeof number);
    assert_int_equal(receive_handlers[kind](receiver->btl, message, length, 0), UCS_OK);
}

enum { NUMBER_ONLY = HEADER_BYTES + sizeof(uint32_t) };

static void packets_that_overtake_are_put_back_in_order(void **state)
{
    (void)state;
    static const uint32_t order[] = {3, 1, 4, 0, 2, 6, 5};
    for (size_t i = 0; i < LENGTH_OF(order); i++) {
        inject(KIND_PACKET, 0, order[i], NUMBER_ONLY);
        node_poll(receiver);
    }
    assert_int_equal(receiver->received, sender->sent + LENGTH_OF(order));
}

static void a_message_without_the_secret_is_dropped(void **state)
{
    (void)state;
    for (enum kind kind = KIND_PACKET; kind < KINDS; kind++) {
        for (unsigned bit = 32; bit < 64; bit++)
            inject(kind, UINT64_C(1) << bit, 0, NUMBER_ONLY);
        inject(kind, ((struct transport *)receiver->btl)->secret, 0, NUMBER_ONLY);
        inject(kind, 0, 0, HEADER_BYTES - 1);
    }
    pair_poll();
    assert_int_equal(receiver->received, sender->sent);
    assert_true(node_send(sender, 8));
    poll_until_received();
    assert_string_equal(receiver->loss, "");
}

static void a_peer_that_breaks_the_protocol_is_lost_and_told(void **state)
{
    static const struct {
        enum kind kind;
        uint32_t ahead;
        size_t length;
        const char *reason;
    } faults[] = {
        {KIND_PACKET, UINT32_MAX, NUMBER_ONLY, "out of sequence"},
        {KIND_PACKET, SEQUENCE_WINDOW, NUMBER_ONLY, "out of sequence"},
        {KIND_PACKET, 5, NUMBER_ONLY, "out of sequence"}, /* the second time */
        {KIND_PACKET, 0, HEADER_BYTES + PACKET_MAX + 1, "too long"},
        {KIND_OFFER, 0, HEADER_BYTES + ENDPOINT_ADDRESS_MAX, "rules of connecting"},
        {KIND_READY, 0, HEADER_BYTES, "rules of connecting"},
    };
    for (size_t i = 0; i < LENGTH_OF(faults); i++) {
        inject(KIND_PACKET, 0, 5, NUMBER_ONLY);
        inject(faults[i].kind, 0, faults[i].ahead, faults[i].length);
        while (!*receiver->loss || !*sender->loss)
            pair_poll();
        assert_non_null(strstr(receiver->loss, faults[i].reason));
        assert_int_equal(receiver->received, sender->sent);
        pair_close(state);
        pair_open(state);
    }
}

static void a_process_past_the_table_is_unreachable(void **state)
{
    (void)state;
    struct btl_endpoint *endpoint;
    const uint32_t processes[] = {sender->exchange.size, UINT32_MAX - 1};
    for (size_t i = 0; i < LENGTH_OF(processes); i++)
        assert_int_equal(sender->btl->ops->connect(sender->btl, processes[i], NULL, 0, &endpoint),
                         TERN_UNREACHABLE);
}

static void a_short_address_is_unreachable(void **state)
{
    pair_close(state);
    assert_int_equal(node_open(0, false), TERN_OK);
    for (size_t bytes = 0; bytes < sender->btl->address_bytes; bytes++) {
        node_publish(1, sender->btl->address, bytes);
        assert_int_equal(sender->btl->ops->connect(sender->btl, 1, NULL, 0, &sender->endpoint),
                         TERN_UNREACHABLE);
    }
}

static void software_is_refused_where_only_hardware_will_do(void **state)
{
    pair_close(state);
    assert_int_equal(node_open(0, true), TERN_UNAVAILABLE);
    assert_non_null(strstr(status_text(), "no hardware transport"));
}

/* ---- Ends ---- */

static void watch_for(struct node *node, int rounds)
{
    for (int i = 0; i < rounds && !*node->loss; i++) {
        node->btl->ops->watch(node->endpoint);
        pair_poll();
        usleep(5000);
    }
}

static void a_peer_that_closes_is_lost_only_to_who_waits_for_it(void **state)
{
    (void)state;
    assert_true(node_send(sender, 8));
    uint64_t began = clock_nanoseconds();
    node_close(sender);
    assert_true(clock_nanoseconds() - began < 5 * (uint64_t)SECOND);
    poll_until_received();
    while (node_poll(receiver))
        continue;
    assert_string_equal(receiver->loss, "");
    watch_for(receiver, 1);
    assert_string_equal(receiver->loss, "in order");
}

static void an_abandoned_peer_finds_out_even_if_it_had_no_room(void **state)
{
    (void)state;
    while (node_send(sender, 4000))
        continue;
    sender->btl->ops->abandon(sender->endpoint);
    while (!*receiver->loss)
        pair_poll();
    assert_string_equal(sender->loss, "");
}

static _Noreturn void publish_and_stay_away(int pipe)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (node_open(1, false) == TERN_OK &&
        write(pipe, receiver->btl->address, receiver->btl->address_bytes) > 0)
        pause();
    _exit(1);
}

static void a_watched_peer_is_lost_when_dead_and_not_when_away(void **state)
{
    pair_close(state);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0)
        publish_and_stay_away(ends[1]);
    close(ends[1]);
    unsigned char address[BTL_ADDRESS_MAX];
    ssize_t bytes = read(ends[0], address, sizeof address);
    close(ends[0]);
    assert_true(bytes > 0);
    node_publish(1, address, (size_t)bytes);
    assert_int_equal(node_open(0, false), TERN_OK);
    node_connect(sender);
    watch_for(sender, 30);
    assert_string_equal(sender->loss, "");

    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    watch_for(sender, 10);
    assert_string_not_equal(sender->loss, "");
}

/* ---- A stand-in for an adapter whose peer has died ---- */

static ucs_status_t fail_check(uct_ep_h ep, unsigned flags, uct_completion_t *completion)
{
    (void)flags, (void)completion;
    return peer_on_error(sender->btl, ep, UCS_ERR_ENDPOINT_TIMEOUT);
}

static ucs_status_t fail_put(uct_ep_h ep, const void *data, unsigned bytes, uint64_t address,
                             uct_rkey_t key)
{
    (void)data, (void)address, (void)key;
    assert_int_equal(bytes, 0);
    return fail_check(ep, 0, NULL);
}

static struct lane *pretend_hardware(const struct node *node)
{
    struct lane *lane = &((struct transport *)node->btl)->lanes[MESSAGES];
    lane->resource.dev_type = UCT_DEVICE_TYPE_NET;
    lane->iface->ops.ep_check = fail_check;
    lane->iface->ops.ep_put_short = fail_put;
    peer_of(node->endpoint)->channels[MESSAGES].shares_memory = false;
    return lane;
}

static void hardware_without_an_endpoint_check_is_still_probed(void **state)
{
    (void)state;
    pretend_hardware(sender)->attr.cap.flags &= ~UCT_IFACE_FLAG_EP_CHECK;
    watch_for(sender, 2);
    assert_non_null(strstr(sender->loss, "it has ended"));
}

static void hardware_that_waits_for_credit_is_still_probed(void **state)
{
    (void)state;
    pretend_hardware(sender);
    while (node_send(sender, 8))
        continue;
    assert_true(peer_of(sender->endpoint)->channels[MESSAGES].waiting);
    sender->btl->ops->watch(sender->endpoint);
    node_poll(sender);
    assert_non_null(strstr(sender->loss, "it has ended"));
}

static ucs_status_t never_flush(uct_ep_h ep, unsigned flags, uct_completion_t *completion)
{
    (void)ep, (void)flags, (void)completion;
    return UCS_INPROGRESS;
}

static void on_ud_a_silent_peer_is_lost_only_if_it_is_not_stopped(void **state)
{
    (void)state;
    struct lane *lane = pretend_hardware(sender);
    strcpy(lane->resource.tl_name, "ud_verbs");
    lane->attr.cap.flags &= ~(UCT_IFACE_FLAG_EP_CHECK | UCT_IFACE_FLAG_PUT_SHORT);
    sender->host.timeout = 20 * MILLISECOND;
    watch_for(sender, 10);
    lane->iface->ops.ep_flush = never_flush;
    receiver->is_stopped = true;
    watch_for(sender, 10);
    assert_string_equal(sender->loss, "");
    receiver->is_stopped = false;
    watch_for(sender, 2);
    assert_non_null(strstr(sender->loss, "does not answer over ud"));
}

static void dc_sends_nothing_to_a_peer_that_has_closed(void **state)
{
    (void)state;
    pretend_hardware(receiver);
    const struct peer *peer = peer_of(receiver->endpoint);
    uint32_t sent = peer->out.next;
    node_close(sender);
    while (peer->stage != STAGE_ENDED)
        pair_poll();
    assert_int_equal(peer->out.next, sent);
}

static bool holds(int descriptor, void *mapping)
{
    return fcntl(descriptor, F_GETFD) >= 0 || msync(mapping, 1, MS_ASYNC) == 0;
}

static void a_forked_child_lets_go_of_the_adapters_device_alone(void **state)
{
    (void)state;
    const int files[] = {memfd_create("uverbs0", 0), memfd_create("other", 0)};
    void *mappings[LENGTH_OF(files)];
    for (size_t i = 0; i < LENGTH_OF(files); i++)
        mappings[i] = mmap(NULL, 1, PROT_READ, MAP_SHARED, files[i], 0);
    descriptors_withhold("/memfd:uverbs");
    pid_t child = fork();
    if (child == 0)
        _exit(holds(files[0], mappings[0]) || close(files[1]) || !holds(-1, mappings[1]));
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    for (size_t i = 0; i < LENGTH_OF(files); i++)
        assert_true(close(files[i]) == 0 && holds(-1, mappings[i]));
}

static void the_soft_limit_is_raised_for_a_librarys_sockets(void **state)
{
    (void)state;
    struct rlimit before, after;
    getrlimit(RLIMIT_NOFILE, &before);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, before.rlim_max}), 0);
    descriptors_claim(descriptors_list(), 300);
    descriptors_disown();
    getrlimit(RLIMIT_NOFILE, &after);
    setrlimit(RLIMIT_NOFILE, &before);
    assert_int_equal(after.rlim_cur, size_min(500, before.rlim_max));
}

// clang-format off
#define ON(transports, test) {#test "/" transports, test, pair_open, pair_close, transports}
#define ON_BOTH(test) ON("posix,cma", test), ON("tcp", test)
// clang-format on

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(packets_of_any_length_keep_their_order_through_refusals_and_a_wrap),
        ON("posix", a_long_refusal_holds_the_sender_back),
        ON("posix", a_committed_packet_needs_no_later_poll_by_its_sender),
        ON("posix", a_packet_whose_room_was_taken_is_sent_later),
        ON_BOTH(a_sleeper_is_woken_by_a_packet),
        ON("posix", packets_that_overtake_are_put_back_in_order),
        ON_BOTH(a_message_without_the_secret_is_dropped),
        ON_BOTH(a_peer_that_breaks_the_protocol_is_lost_and_told),
        ON("posix,cma", a_process_past_the_table_is_unreachable),
        ON("posix,cma", a_short_address_is_unreachable),
        ON("posix,cma,tcp", software_is_refused_where_only_hardware_will_do),
        ON_BOTH(a_peer_that_closes_is_lost_only_to_who_waits_for_it),
        ON_BOTH(an_abandoned_peer_finds_out_even_if_it_had_no_room),
        ON_BOTH(a_watched_peer_is_lost_when_dead_and_not_when_away),
        ON_BOTH(bytes_are_in_place_when_an_access_completes),
        ON("posix,cma", hardware_gets_handles_keys_and_a_read_after_each_put),
        ON("posix,cma", device_memory_is_taken_only_where_the_domain_registers_it),
        ON("posix", hardware_without_an_endpoint_check_is_still_probed),
        ON("posix", hardware_that_waits_for_credit_is_still_probed),
        ON("posix", on_ud_a_silent_peer_is_lost_only_if_it_is_not_stopped),
        ON("posix", a_forked_child_lets_go_of_the_adapters_device_alone),
        ON("posix", the_soft_limit_is_raised_for_a_librarys_sockets),
        ON("posix", dc_sends_nothing_to_a_peer_that_has_closed),
        ON("posix,cma", a_get_fails_if_its_source_has_given_up),
        ON("posix,cma", no_key_outlives_its_use_once_a_peer_is_lost),
        ON("tcp", a_put_does_not_land_after_its_target_has_abandoned_it),
        ON("tcp", abandoning_ends_pending_accesses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
