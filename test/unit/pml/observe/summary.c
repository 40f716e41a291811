/* The summary's data at a scale that no test job reaches. */
#include "pml/observe/report.h"
#include "test/unit/unit.h"

#include <unistd.h>

enum { RANKS = 100000, ROWS = 3 };

struct rank {
    struct rank_totals totals;
    struct pair_table table;
};

static void receive(struct rank *rank, int32_t from, uint64_t bytes)
{
    struct record record = {
        .kind = RECORD_RECEIVE, .protocol = PML_EAGER, .peer = from, .bytes = bytes};
    summary_count(&rank->totals, &rank->table, &record, false);
}

static void wait_for(struct rank *rank, int32_t from, uint64_t nanoseconds)
{
    struct record record = {
        .kind = RECORD_WAIT, .peer = from, .met = nanoseconds, .ended = nanoseconds};
    summary_count(&rank->totals, &rank->table, &record, false);
}

static void a_rank_reports_only_its_largest_pairs_and_its_late_senders(void **state)
{
    (void)state;
    struct rank rank = {0};
    wait_for(&rank, 7, 5);
    for (int round = 0; round < 2; round++)
        for (int32_t from = 0; from < RANKS; from++)
            receive(&rank, from, (uint64_t)from);
    summary_select(&rank.totals, &rank.table, ROWS);
    assert_int_equal(rank.totals.senders, RANKS);
    assert_int_equal(rank.totals.pairs, ROWS + 1);
    for (uint32_t i = 0; i < ROWS; i++) {
        assert_int_equal(rank.table.slots[i].from, RANKS - 1 - i);
        assert_int_equal(rank.table.slots[i].tally.bytes, 2 * (RANKS - 1 - i));
    }
    assert_int_equal(rank.table.slots[ROWS].from, 7);
    assert_int_equal(rank.table.slots[ROWS].late, 5);
    free(rank.table.slots);
}

static void a_rank_that_waited_for_all_reports_only_the_latest(void **state)
{
    (void)state;
    struct rank rank = {0};
    for (int32_t from = 0; from < RANKS; from++) {
        receive(&rank, from, (uint64_t)from);
        wait_for(&rank, from, (uint64_t)(RANKS - from));
    }
    summary_select(&rank.totals, &rank.table, ROWS);
    assert_int_equal(rank.totals.pairs, 2 * ROWS);
    assert_int_equal(rank.totals.late, (uint64_t)RANKS * (RANKS + 1) / 2);
    for (uint32_t i = 0; i < ROWS; i++) {
        assert_int_equal(rank.table.slots[i].from, RANKS - 1 - i);
        assert_int_equal(rank.table.slots[ROWS + i].from, i);
    }
    free(rank.table.slots);
}

static void print_into(struct summary *summary, char *text, size_t room)
{
    int ends[2], saved = dup(STDERR_FILENO);
    assert_int_equal(pipe(ends), 0);
    dup2(ends[1], STDERR_FILENO);
    summary_print(summary);
    dup2(saved, STDERR_FILENO);
    assert_true(read(ends[0], text, room - 1) > 0);
    close(saved);
    close(ends[0]);
    close(ends[1]);
}

static void a_ring_of_100000_ranks_costs_each_rank_a_few_slots(void **state)
{
    (void)state;
    struct summary *summary = summary_new(RANKS, ROWS);
    for (int32_t process = 0; process < RANKS; process++) {
        struct rank rank = {0};
        receive(&rank, (process + 1) % RANKS, process == 500 ? 1024 : 0);
        wait_for(&rank, 42, 1000000);
        assert_true(rank.table.capacity <= 8);
        summary_select(&rank.totals, &rank.table, ROWS);
        summary_add(summary, (uint32_t)process, &rank.totals, rank.table.slots);
        free(rank.table.slots);
    }
    char text[4096] = "";
    print_into(summary, text, sizeof text);
    summary_free(summary);
    assert_non_null(strstr(text, "sender late\n  501 -> 500 "));
    assert_non_null(strstr(text, "\n  0 -> 99999 "));
    assert_non_null(strstr(text, "and 99997 more pairs"));
    assert_non_null(strstr(text, "kept others waiting\n  42 "));
    assert_non_null(strstr(text, " 100.000 s\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_reports_only_its_largest_pairs_and_its_late_senders),
        cmocka_unit_test(a_rank_that_waited_for_all_reports_only_the_latest),
        cmocka_unit_test(a_ring_of_100000_ranks_costs_each_rank_a_few_slots),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
