/* The uct transport on the real UCX: packets, bad input, and the ends of a peer. */
#include "test/unit/btl/uct/move.h"

#include "btl/base/descriptors.h"
#include "opal/sys/clock.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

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

/* ---- Puts over tcp ---- */

enum { TOO_LONG_FOR_A_SOCKET = 32 << 20 };

static void a_put_does_not_land_after_its_target_has_abandoned_it(void **state)
{
    (void)state;
    char *local = map_filled(BYTES, 'l'), *remote = map_filled(BYTES, 'r');
    struct move move;
    move_begin(&move, true, local, remote, BYTES, 0);
    nodes[1].btl->ops->abandon(nodes[1].endpoint);
    assert_int_not_equal(move_finish(&move), TERN_OK);
    while (!*nodes[0].loss)
        pair_poll();
    assert_null(memchr(remote, 'l', BYTES));
    munmap(local, BYTES);
    munmap(remote, BYTES);
}

static void abandoning_ends_pending_accesses(void **state)
{
    (void)state;
    char *local = map_filled(TOO_LONG_FOR_A_SOCKET, 0),
         *remote = map_filled(TOO_LONG_FOR_A_SOCKET, 0);
    struct move move;
    move_begin(&move, true, local, remote, TOO_LONG_FOR_A_SOCKET, 0);
    nodes[0].btl->ops->abandon(nodes[0].endpoint);
    munmap(local, TOO_LONG_FOR_A_SOCKET);
    assert_int_equal(move.status, TERN_PENDING);
    node_poll(&nodes[0]);
    assert_int_not_equal(move.status, TERN_PENDING);
    assert_int_not_equal(move_finish(&move), TERN_OK);
    while (!*nodes[1].loss)
        pair_poll();
    munmap(remote, TOO_LONG_FOR_A_SOCKET);
}

/* ---- Descriptors ---- */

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

static unsigned count_sockets(void)
{
    unsigned count = 0;
    struct stat file;
    for (int descriptor = 0; descriptor < 256; descriptor++)
        count += fstat(descriptor, &file) == 0 && S_ISSOCK(file.st_mode);
    return count;
}

/* The program's epoll sets take the numbers that the closed instance's had. */
static void a_child_closes_the_sockets_of_instances_that_remain_and_no_others(void **state)
{
    (void)state;
    int ends[2], sets[32];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    node_close(receiver);
    for (size_t i = 0; i < LENGTH_OF(sets); i++) {
        sets[i] = epoll_create1(0);
        epoll_ctl(sets[i], EPOLL_CTL_ADD, ends[0], &(struct epoll_event){.events = EPOLLIN});
    }
    unsigned before = count_sockets();
    pid_t child = fork();
    if (child == 0)
        _exit(count_sockets() >= before || close(ends[0]));
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    for (size_t i = 0; i < LENGTH_OF(sets); i++)
        close(sets[i]);
    close(ends[0]);
    close(ends[1]);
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
        ON("posix", a_forked_child_lets_go_of_the_adapters_device_alone),
        ON("posix", the_soft_limit_is_raised_for_a_librarys_sockets),
        ON("posix,cma", a_get_fails_if_its_source_has_given_up),
        ON("tcp", a_kept_packet_stays_until_it_is_released),
        ON("tcp", a_child_closes_the_sockets_of_instances_that_remain_and_no_others),
        ON("tcp", a_put_does_not_land_after_its_target_has_abandoned_it),
        ON("tcp", abandoning_ends_pending_accesses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
