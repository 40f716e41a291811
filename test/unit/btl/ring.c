#include "btl/ring.h"
#include "test/unit/unit.h"

#include <pthread.h>
#include <sched.h>

enum { SIZE = 4096, PACKETS = 100000 };

struct pair {
    _Alignas(CACHE_LINE) char memory[SIZE];
    _Atomic uint64_t consumed;
    struct ring writer, reader;
    uint64_t written, read; /* the states of the two ends' sequences of lengths */
};

static struct pair pair;

static void start_at_lap(uint32_t lap)
{
    memset(&pair, 0, sizeof pair);
    pair.writer = pair.reader = ring_make(pair.memory, SIZE, &pair.consumed);
    pair.writer.lap = pair.reader.lap = lap;
}

static size_t next_length(uint64_t *state)
{
    return draw(state, 2) ? draw(state, 80) : draw(state, (uint32_t)ring_max_packet(SIZE) + 1);
}

/* Every word of the payload is what a stamp will look like one lap later. */
static bool write_one(void)
{
    uint64_t state = pair.written;
    size_t bytes = next_length(&state);
    if (!ring_has_room(&pair.writer, bytes) && !ring_find_room(&pair.writer, bytes))
        return false;
    uint64_t *words = ring_space(&pair.writer);
    for (size_t i = 0; i < bytes / 8; i++)
        words[i] = (uint64_t)(pair.writer.lap + 1) << 32 | bytes;
    ring_commit(&pair.writer, bytes);
    pair.written = state;
    return true;
}

static bool read_one(void)
{
    uint32_t bytes;
    const uint64_t *words = ring_peek(&pair.reader, &bytes);
    if (!words)
        return false;
    assert_int_equal(bytes, next_length(&pair.read));
    for (size_t i = 0; i < bytes / 8; i++)
        assert_int_equal(words[i], (uint64_t)(pair.reader.lap + 1) << 32 | bytes);
    ring_consume(&pair.reader, bytes);
    return true;
}

static void old_payload_never_passes_for_a_stamp(void **state)
{
    (void)state;
    const uint32_t first_laps[] = {RING_FIRST_LAP, UINT32_MAX - 3, UINT32_MAX};
    for (size_t i = 0; i < LENGTH_OF(first_laps); i++) {
        uint64_t seed = i;
        start_at_lap(first_laps[i]);
        for (size_t round = 0; round < PACKETS / 10; round++) {
            assert_true(write_one()); /* a drained ring always has room */
            size_t count = 1;
            for (size_t more = draw(&seed, 20); more > 0 && write_one(); more--)
                count++;
            while (read_one())
                count--;
            assert_int_equal(count, 0);
        }
    }
}

static void *write_all(void *unused)
{
    for (size_t i = 0; i < PACKETS; i++)
        while (!write_one())
            sched_yield();
    return unused;
}

static void packets_cross_between_threads_whole_and_in_order(void **state)
{
    (void)state;
    pthread_t writer;
    start_at_lap(RING_FIRST_LAP);
    assert_int_equal(pthread_create(&writer, NULL, write_all, NULL), 0);
    for (size_t i = 0; i < PACKETS; i++)
        while (!read_one())
            sched_yield();
    pthread_join(writer, NULL);
    assert_false(read_one());
}

static char other_memory[2][4 * SIZE] __attribute__((aligned(CACHE_LINE)));
static bool may_follow;

static bool follow(struct ring *ring, struct ring_place place)
{
    if (may_follow)
        ring_follow(ring, other_memory[place.where], place.size);
    return may_follow;
}

/* Memory that the ring comes back to still has its old payload. */
static void a_reader_follows_a_ring_that_moves_even_when_it_is_full(void **state)
{
    (void)state;
    uint64_t seed = 1;
    start_at_lap(UINT32_MAX - 50);
    pair.reader.on_move = follow;
    for (size_t round = 0; round < PACKETS / 50; round++) {
        size_t count = 0, after = 0;
        for (size_t more = draw(&seed, 200); more > 0 && write_one(); more--)
            count++;
        struct ring_place place = {round % 2, SIZE << draw(&seed, 3)};
        ring_move(&pair.writer, other_memory[place.where], place);
        while (write_one())
            after++;
        assert_true(after >= 3);
        for (may_follow = false; read_one();)
            count--;
        assert_int_equal(count, 0);
        assert_true(pair.consumed < pair.writer.moved_at);
        for (may_follow = true; read_one();)
            after--;
        assert_int_equal(after, 0);
        assert_true(pair.consumed >= pair.writer.moved_at);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_payload_never_passes_for_a_stamp),
        cmocka_unit_test(packets_cross_between_threads_whole_and_in_order),
        cmocka_unit_test(a_reader_follows_a_ring_that_moves_even_when_it_is_full)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
