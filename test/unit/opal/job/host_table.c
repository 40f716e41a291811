/* The host table, over a mock launcher that counts look-ups and can fail them. */
#include "opal/job/host_table.h"
#include "opal/job/modex.h"
#include "test/unit/unit.h"

#include <arpa/inet.h>

enum { MOST_RANKS = 1024 * 128, MOST_HOSTS = 1024 };

static struct launcher {
    uint32_t size, host_of[MOST_RANKS], local_ranks[MOST_RANKS];
    struct modex_blob published[MOST_RANKS];
    size_t look_ups, failures_left, longest;
    bool gives_nodes;
} launcher;

static enum tern_status put(struct exchange *self, const char *key, const void *value, size_t bytes)
{
    launcher.longest = size_max(launcher.longest, bytes);
    return modex_put(&launcher.published[self->rank], key, value, bytes);
}

static enum tern_status get(struct exchange *self, uint32_t rank, const char *key, void *value,
                            size_t *bytes)
{
    (void)self;
    launcher.look_ups++;
    if (!launcher.failures_left)
        return modex_get(launcher.published[rank], rank, key, value, bytes);
    launcher.failures_left--;
    return status_fail(TERN_FAILED, "the launcher is busy");
}

/* The ids descend, and many are equal modulo any small number. */
static void list_nodes(struct exchange *self, uint32_t *nodes)
{
    for (uint32_t rank = 0; rank < self->size; rank++)
        nodes[rank] = UINT32_MAX - 1 - launcher.host_of[rank] * 720720;
}

/* Valid until the next call. */
static struct exchange exchange_of(uint32_t rank)
{
    struct exchange exchange = {.rank = rank,
                                .size = launcher.size,
                                .local_ranks = launcher.local_ranks,
                                .put = put,
                                .get = get,
                                .list_nodes = launcher.gives_nodes ? list_nodes : NULL};
    for (uint32_t other = 0; other < launcher.size; other++)
        if (launcher.host_of[other] == launcher.host_of[rank])
            launcher.local_ranks[exchange.local_count++] = other;
    return exchange;
}

static int end_job(void **state)
{
    (void)state;
    for (uint32_t rank = 0; rank < launcher.size; rank++) {
        free(launcher.published[rank].data);
        launcher.published[rank] = (struct modex_blob){0};
    }
    launcher.size = 0;
    launcher.look_ups = launcher.failures_left = launcher.longest = 0;
    launcher.gives_nodes = false;
    return 0;
}

static uint32_t leader_of_host[MOST_HOSTS], host_count;

/* `launcher.host_of` has been filled in. In a large job only the leaders run, to save time. */
static void start_job(uint32_t size, bool gives_nodes)
{
    end_job(NULL);
    launcher.size = size;
    launcher.gives_nodes = gives_nodes;
    memset(leader_of_host, 0xff, sizeof leader_of_host);
    host_count = 0;
    for (uint32_t rank = 0; rank < size; rank++) {
        uint32_t *leader = &leader_of_host[launcher.host_of[rank]];
        if (*leader == UINT32_MAX) {
            *leader = rank;
            host_count++;
        }
        if (size < 100 || (*leader == rank && !gives_nodes)) {
            struct exchange exchange = exchange_of(rank);
            assert_int_equal(host_table_publish(&exchange), TERN_OK);
        }
        assert_true(!launcher.published[rank].bytes || (*leader == rank && !gives_nodes));
    }
}

/* A digit for each rank's host. */
static void start_small_job(const char *hosts, bool gives_nodes)
{
    for (size_t rank = 0; hosts[rank]; rank++)
        launcher.host_of[rank] = (uint32_t)(hosts[rank] - '0');
    start_job((uint32_t)strlen(hosts), gives_nodes);
}

static enum tern_status finish(struct host_table *table, struct exchange *exchange)
{
    enum tern_status status;
    while ((status = host_table_advance(table, exchange)) == TERN_PENDING)
        ;
    return status;
}

static void expect_right(const struct host_table *table)
{
    for (uint32_t rank = 0; rank < launcher.size; rank++)
        assert_int_equal(table->leaders[rank], leader_of_host[launcher.host_of[rank]]);
}

static void check_rank(uint32_t rank)
{
    struct exchange exchange = exchange_of(rank);
    struct host_table table = {0};
    launcher.look_ups = 0;
    assert_int_equal(finish(&table, &exchange), TERN_OK);
    assert_int_equal(host_table_advance(&table, &exchange), TERN_OK);
    assert_int_equal(launcher.look_ups, launcher.gives_nodes ? 0 : host_count - 1);
    expect_right(&table);
    host_table_free(&table);
}

static void every_rank_gets_the_same_table_with_one_look_up_for_each_other_host(void **state)
{
    (void)state;
    const char *placements[] = {"0",         "000",       "01",          "3210",
                                "000111222", "012012012", "0011001100",  "0111111112",
                                "01201202",  "100000001", "21120300213", "0010001000010"};
    for (size_t i = 0; i < 2 * LENGTH_OF(placements); i++) {
        start_small_job(placements[i / 2], i % 2);
        for (uint32_t rank = 0; rank < launcher.size; rank++)
            check_rank(rank);
    }
}

static void so_it_does_for_scattered_ranks(void **state)
{
    (void)state;
    for (uint64_t seed = 1, random = 1; seed <= 200; seed++) {
        uint32_t size = 1 + draw(&random, 90), hosts = 1 + draw(&random, 12);
        for (uint32_t rank = 0; rank < size; rank++)
            launcher.host_of[rank] = draw(&random, 1 + draw(&random, hosts));
        start_job(size, seed % 2);
        for (uint32_t rank = 0; rank < size; rank++)
            check_rank(rank);
    }
}

static void a_host_of_a_large_regular_job_publishes_one_run(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++) {
        for (uint32_t rank = 0; rank < MOST_RANKS; rank++)
            launcher.host_of[rank] = i / 2 ? rank % MOST_HOSTS : rank / (MOST_RANKS / MOST_HOSTS);
        start_job(MOST_RANKS, i % 2);
        assert_in_range(launcher.longest, 0, 3 * sizeof(uint32_t));
        check_rank(MOST_RANKS / 3);
    }
}

static void a_look_up_that_fails_once_is_repeated(void **state)
{
    (void)state;
    start_small_job("012012", false);
    struct exchange exchange = exchange_of(4);
    struct host_table table = {0};
    launcher.failures_left = 1;
    assert_int_equal(finish(&table, &exchange), TERN_OK);
    expect_right(&table);
    host_table_free(&table);
}

static void after_an_error_a_later_call_goes_on(void **state)
{
    (void)state;
    start_small_job("01230123", false);
    struct exchange exchange = exchange_of(5);
    struct host_table table = {0};
    while (!launcher.look_ups)
        assert_int_equal(host_table_advance(&table, &exchange), TERN_PENDING);
    launcher.failures_left = SIZE_MAX;
    assert_int_equal(finish(&table, &exchange), TERN_FAILED);
    assert_non_null(strstr(status_text(), "rank 2: the launcher is busy"));
    launcher.failures_left = launcher.look_ups = 0;
    assert_int_equal(finish(&table, &exchange), TERN_OK);
    assert_int_equal(launcher.look_ups, 2);
    expect_right(&table);
    host_table_free(&table);
}

static void a_list_that_does_not_fit_is_refused_and_leaves_no_trace(void **state)
{
    (void)state;
    /* The right list is {1, 2, 3}: first, count, stride. */
    static const struct {
        size_t words;
        uint32_t list[6];
    } wrong[] = {{0, {0}},
                 {4, {1, 2, 3, 0}},
                 {3, {4, 1, 1}},
                 {3, {1, 0, 1}},
                 {3, {1, 3, 3}},
                 {3, {1, 3, 1}},
                 {3, {1, UINT32_MAX, 0}},
                 {3, {1, 2, UINT32_MAX}},
                 {6, {1, 2, 3, 2, 1, 1}}};
    start_small_job("012012", false);
    struct exchange exchange = exchange_of(0), leader = {.rank = 1};
    struct host_table table = {0};
    size_t right_bytes = launcher.published[1].bytes;
    for (size_t i = 0; i < LENGTH_OF(wrong); i++) {
        uint32_t list[6];
        for (size_t word = 0; word < LENGTH_OF(list); word++)
            list[word] = htonl(wrong[i].list[word]);
        put(&leader, "host.ranks", list, wrong[i].words * sizeof *list);
        assert_int_equal(finish(&table, &exchange), TERN_FAILED);
        assert_non_null(strstr(status_text(), "rank 1's host does not agree"));
    }
    launcher.published[1].bytes = 0;
    assert_int_equal(finish(&table, &exchange), TERN_FAILED);
    launcher.published[1].bytes = right_bytes;
    assert_int_equal(finish(&table, &exchange), TERN_OK);
    expect_right(&table);
    host_table_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rank_gets_the_same_table_with_one_look_up_for_each_other_host),
        cmocka_unit_test(so_it_does_for_scattered_ranks),
        cmocka_unit_test(a_host_of_a_large_regular_job_publishes_one_run),
        cmocka_unit_test(a_look_up_that_fails_once_is_repeated),
        cmocka_unit_test(after_an_error_a_later_call_goes_on),
        cmocka_unit_test(a_list_that_does_not_fit_is_refused_and_leaves_no_trace),
    };
    return cmocka_run_group_tests(tests, NULL, end_job);
}
