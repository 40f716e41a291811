/* A host of 256 ends of the shared-memory transport, all in one thread. */
#include <sys/resource.h>
#include <sys/stat.h>

enum { ENDS = 256, SENDER = 100, MIB = 1 << 20, NEIGHBOURS = 6 };

#include "test/unit/btl/sm/ends.h"

static struct btl_endpoint *to[ENDS];
static uint64_t sent[ENDS], taken[ENDS];
static size_t shortages;

static enum btl_verdict take(struct btl_host *host, uint32_t process, const void *packet,
                             size_t bytes)
{
    const uint64_t *words = packet;
    uint64_t wanted = taken[host - hosts]++ * ENDS + (uint64_t)(host - hosts);
    assert_int_equal(process, SENDER);
    assert_int_equal(words[0], wanted);
    assert_int_equal(words[bytes / sizeof *words - 1], wanted);
    return BTL_TAKEN;
}

static void count_shortage(struct btl_host *host, uint32_t process)
{
    (void)host, (void)process;
    shortages++;
}

static int open_ends(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < ENDS; i++)
        sent[i] = taken[i] = 0;
    start_ends((struct btl_host){.deliver = take, .short_of_memory = count_shortage});
    for (uint32_t i = 0; i < ENDS; i++)
        if (i != SENDER)
            assert_int_equal(ends[SENDER]->ops->connect(ends[SENDER], i, NULL, 0, &to[i]), TERN_OK);
    return 0;
}

/* As long a packet as the endpoint takes now. */
static bool send_to(uint32_t receiver)
{
    struct btl_endpoint *endpoint = to[receiver];
    size_t count = size_max(endpoint->btl->max_packet, endpoint->long_packet) / sizeof(uint64_t);
    uint64_t *words = sm_reserve(endpoint, count * sizeof *words, BTL_ORDERED);
    if (words) {
        words[0] = words[count - 1] = sent[receiver]++ * ENDS + receiver;
        sm_commit(endpoint, count * sizeof *words);
    }
    return words != NULL;
}

static void fill(uint32_t receiver)
{
    while (send_to(receiver))
        continue;
}

static void drain(uint32_t receiver)
{
    while (sm_poll(ends[receiver]))
        continue;
    assert_int_equal(taken[receiver], sent[receiver]);
}

static void fill_and_drain(uint32_t first, uint32_t past)
{
    for (uint32_t i = first; i < past; i++)
        if (i != SENDER)
            fill(i);
    for (uint32_t i = first; i < past; i++)
        drain(i);
}

static void let_time_pass(void)
{
    sm_of(ends[SENDER])->pool.epoch_began = 0;
}

static size_t bytes_in_use(void)
{
    struct stat file;
    assert_int_equal(fstat(sm_of(ends[0])->segment.descriptor, &file), 0);
    return (size_t)file.st_blocks * 512;
}

static uint32_t ring_size(uint32_t receiver)
{
    return sm_endpoint_of(to[receiver])->ring.writer.size;
}

static void a_short_message_takes_one_page(void **state)
{
    (void)state;
    size_t before = bytes_in_use();
    for (uint32_t i = 0; i < SENDER; i++) {
        uint64_t *word = sm_reserve(to[i], sizeof *word, BTL_ORDERED);
        *word = sent[i]++ * ENDS + i;
        sm_commit(to[i], sizeof *word);
        drain(i);
    }
    assert_in_range(bytes_in_use() - before, 1, SENDER * sm_of(ends[0])->segment.page);
}

static void a_sender_to_all_stays_within_8_mib(void **state)
{
    (void)state;
    size_t before = bytes_in_use();
    for (int round = 0; round < 4; round++, let_time_pass()) {
        fill_and_drain(0, ENDS);
        assert_in_range(bytes_in_use() - before, 2 * MIB, 8 * MIB);
    }
}

static void absent_readers_starve_nobody(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < SENDER; i++)
        fill(i);
    for (int round = 0; round < 100; round++, let_time_pass()) {
        assert_true(send_to(ENDS - 1));
        fill_and_drain(ENDS - 1, ENDS);
    }
    fill_and_drain(0, SENDER);
}

static void neighbours_get_whole_rings_after_an_all_to_all(void **state)
{
    (void)state;
    fill_and_drain(0, ENDS);
    assert_true(ring_size(ENDS - 1) < ring_size(0));
    for (int round = 0; round < 4; round++) {
        let_time_pass();
        fill_and_drain(ENDS - NEIGHBOURS, ENDS);
        for (uint32_t i = 0; i < ENDS; i++)
            drain(i);
    }
    for (uint32_t i = ENDS - NEIGHBOURS; i < ENDS; i++)
        assert_int_equal(ring_size(i), sm_of(ends[SENDER])->settings.ring_size);
}

static void packets_stay_in_order_while_rings_come_and_go(void **state)
{
    (void)state;
    uint64_t seed = 1;
    size_t shrunk = 0;
    for (uint32_t step = 0; step < 20000; step++) {
        uint32_t receiver = (step / 1000 * 7 + draw(&seed, 24)) % SENDER;
        uint32_t before = ring_size(0);
        if (draw(&seed, 100) == 0)
            let_time_pass();
        if (draw(&seed, 4) == 0)
            drain(draw(&seed, 2) ? receiver : draw(&seed, SENDER));
        for (uint32_t more = draw(&seed, 8); more > 0 && send_to(receiver); more--)
            continue;
        shrunk += ring_size(0) < before;
    }
    assert_true(shrunk > 0);
    fill_and_drain(0, SENDER);
}

static void a_ring_that_cannot_be_mapped_is_read_later(void **state)
{
    (void)state;
    struct sm_segment *segment = &sm_of(ends[0])->segment;
    int descriptor = segment->descriptor;
    fill(0);
    segment->descriptor = -1;
    shortages = 0;
    while (sm_poll(ends[0]))
        continue;
    assert_true(shortages > 0 && taken[0] < sent[0]);
    assert_false(sm_is_drained(ends[0]));
    segment->descriptor = descriptor;
    drain(0);
    assert_true(sm_is_drained(ends[0]));
}

static void a_ring_is_not_followed_once_its_sender_has_been_given_up(void **state)
{
    (void)state;
    struct btl_endpoint *from;
    fill(0);
    assert_int_equal(ends[0]->ops->connect(ends[0], SENDER, NULL, 0, &from), TERN_OK);
    sm_abandon(from);
    while (sm_poll(ends[0]))
        continue;
    assert_true(taken[0] < sent[0]);
    assert_true(sm_is_drained(ends[0]));
}

static void address_space_grows_with_the_ranks_not_their_square(void **state)
{
    (void)state;
    const struct sm_geometry geometry = sm_of(ends[0])->segment.geometry;
    for (uint32_t processes = 2; processes <= 1024; processes += 1 + processes / 4) {
        struct sm_segment segment = {.geometry = geometry, .local_rank = processes - 1};
        segment.geometry.processes = processes;
        assert_int_equal(sm_segment_create(&segment), TERN_OK);
        /* The areas have their own bound: they shrink to fit `ulimit -v`. */
        size_t others = segment.mapped_bytes - processes * (size_t)geometry.area_bytes;
        assert_in_range(others, 1, 16 * (size_t)MIB + processes * (size_t)MIB / 7);
        assert_true(ring_max_packet(segment.home_bytes) >= BTL_PACKET_MIN);
        sm_segment_close(&segment);
    }
}

static void areas_shrink_to_a_sixteenth_of_the_address_space(void **state)
{
    (void)state;
    const struct sm_settings settings = {.slots_size = MIB};
    struct rlimit before;
    getrlimit(RLIMIT_AS, &before);
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){512 * (size_t)MIB, before.rlim_max}), 0);
    size_t of_few = sm_settings_area_bytes(&settings, 2);
    size_t of_many = sm_settings_area_bytes(&settings, ENDS);
    setrlimit(RLIMIT_AS, &before);
    assert_int_equal(of_few, MIB);
    assert_int_equal(of_many * ENDS, 32 * (size_t)MIB);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, open_ends, close_ends)

int main(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    const struct CMUnitTest tests[] = {
        TEST(a_short_message_takes_one_page),
        TEST(a_sender_to_all_stays_within_8_mib),
        TEST(absent_readers_starve_nobody),
        TEST(neighbours_get_whole_rings_after_an_all_to_all),
        TEST(packets_stay_in_order_while_rings_come_and_go),
        TEST(a_ring_that_cannot_be_mapped_is_read_later),
        TEST(a_ring_is_not_followed_once_its_sender_has_been_given_up),
        TEST(address_space_grows_with_the_ranks_not_their_square),
        TEST(areas_shrink_to_a_sixteenth_of_the_address_space)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
