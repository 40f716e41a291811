/* The engine's small parts, each alone. */
#include "opal/param/param.h"
#include "opal/sys/cpus.h"
#include "opal/util/ids.h"
#include "opal/util/spans.h"
#include "pml/chooser.h"
#include "pml/claim.h"
#include "test/engine/unit.h"

#include <math.h>
#include <stdio.h>

static void spans_agree_with_a_bitmap(void **state)
{
    (void)state;
    enum { RANGE = 300 };
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        struct spans spans = {0};
        char present[RANGE + 12] = {0};
        for (int step = 0; step < 150; step++) {
            size_t begin = draw(&seed, RANGE), bytes = draw(&seed, 12);
            struct span span = {begin, begin + bytes};
            assert_int_equal(spans_cover(&spans, span), !memchr(present + begin, 0, bytes));
            assert_true(spans_add(&spans, span));
            memset(present + begin, 1, bytes);
            if (spans.count && draw(&seed, 8) == 0) {
                span = spans_first(&spans);
                assert_ptr_equal(present + span.begin, memchr(present, 1, sizeof present));
                assert_int_equal(span_bytes(span), strlen(present + span.begin));
                bytes = 1 + draw(&seed, (uint32_t)span_bytes(span));
                spans_drop_first(&spans, bytes);
                memset(present + span.begin, 0, bytes);
            }
        }
        spans_destroy(&spans);
    }
}

static void a_released_id_finds_nothing(void **state)
{
    (void)state;
    struct ids ids = {0};
    int items[100];
    uint64_t names[100];
    assert_null(ids_find(&ids, 0));
    for (size_t i = 0; i < 100; i++)
        names[i] = ids_add(&ids, &items[i]);
    ids.slots[0].generation = UINT32_MAX;
    names[0] = (uint64_t)UINT32_MAX << 32;
    for (size_t i = 0; i < 100; i++) {
        assert_ptr_equal(ids_find(&ids, names[i]), &items[i]);
        ids_release(&ids, names[i]);
        assert_int_not_equal(ids_add(&ids, &items[i]), 0);
        assert_null(ids_find(&ids, names[i]));
    }
    assert_null(ids_find(&ids, UINT64_MAX));
    ids_destroy(&ids);
}

static void each_chunk_is_claimed_once(void **state)
{
    (void)state;
    const size_t lengths[] = {1, 4096, 4097, 1000000, (size_t)5 << 32};
    _Atomic uint64_t word = (uint64_t)(CLAIM_GENERATIONS - 3) << 2 * CLAIM_BITS;
    struct claim earlier = claim_begin(&word, 1, 1);
    uint64_t seed = 1;
    for (size_t i = 0; i < LENGTH_OF(lengths); i++) {
        struct claim claim = claim_begin(&word, lengths[i], 4096);
        assert_int_equal(span_bytes(claim_take(&earlier, CLAIM_FRONT, 0)), 0);
        for (struct span left = {0, lengths[i]}; span_bytes(left);) {
            enum claim_end end = draw(&seed, 2) ? CLAIM_FRONT : CLAIM_BACK;
            struct span taken = claim_take(&claim, end, draw(&seed, 200000));
            assert_in_range(span_bytes(taken), 1, span_bytes(left));
            assert_true(end == CLAIM_FRONT ? taken.begin == left.begin : taken.end == left.end);
            left = end == CLAIM_FRONT ? (struct span){taken.end, left.end}
                                      : (struct span){left.begin, taken.begin};
        }
        assert_int_equal(span_bytes(claim_take(&claim, CLAIM_BACK, SIZE_MAX)), 0);
        earlier = claim;
    }
}

/* The time that windows of transfers take, over what the better way alone would take. Direct
 * transfers that follow each other are seen to finish `burst` at a time. */
static double regret(struct chooser *chooser, uint64_t copy, uint64_t direct, size_t window,
                     size_t burst)
{
    enum { TRANSFERS = 64000, BYTES = 1 << 20 };
    uint64_t began = chooser->last_finish, now = began;
    for (size_t done = 0; done < TRANSFERS; done += window) {
        enum way ways[64];
        uint64_t posted = now;
        for (size_t i = 0; i < window; i++)
            ways[i] = chooser_pick(chooser, BYTES);
        for (size_t first = 0, end; first < window; first = end) {
            end = first + 1;
            while (ways[first] == WAY_DIRECT && end < size_min(window, first + burst) &&
                   ways[end] == WAY_DIRECT)
                end++;
            now += (end - first) * (ways[first] == WAY_COPY ? copy : direct);
            for (size_t i = first; i < end; i++)
                chooser_record(chooser, ways[i], BYTES, posted, now);
        }
    }
    return (double)(now - began) / TRANSFERS / (double)size_min(copy, direct);
}

static void the_chooser_follows_the_faster_way_as_it_changes(void **state)
{
    (void)state;
    const struct {
        size_t window, burst;
    } loads[] = {{1, 1}, {8, 1}, {64, 1}, {8, 4}, {64, 4}, {64, 8}};
    for (size_t i = 0; i < LENGTH_OF(loads); i++) {
        struct chooser chooser = {0};
        for (int change = 0; change < 6; change++) {
            double ratio = regret(&chooser, change % 2 ? 200000 : 30000, 50000, loads[i].window,
                                  loads[i].burst);
            if (ratio > 1.05)
                fail_msg("window %zu, burst %zu, change %d: %g times the best", loads[i].window,
                         loads[i].burst, change, ratio);
        }
    }
}

static void advice_is_the_way_of_the_transfer_that_crosses(void **state)
{
    (void)state;
    enum { BYTES = 1 << 20 };
    struct chooser chooser = {0};
    enum way advice, picked;
    size_t used[WAYS] = {0};
    assert_false(chooser_advise(&chooser, BYTES, &advice));
    for (uint64_t round = 0; round < 100; round++) {
        bool sends_first = round % 2;
        assert_true(!sends_first || chooser_advise(&chooser, BYTES, &advice));
        used[picked = chooser_pick(&chooser, BYTES)]++;
        assert_true(sends_first || chooser_advise(&chooser, BYTES, &advice));
        assert_int_equal(advice, picked);
        chooser_record(&chooser, picked, BYTES, round * 1000, round * 1000 + 500);
    }
    assert_true(used[WAY_COPY] && used[WAY_DIRECT]);
    assert_true(chooser_advise(&chooser, BYTES, &advice));
    assert_false(chooser_advise(&chooser, BYTES, &advice));
}

struct settings {
    size_t size;
    bool flag;
    int choice;
};

static const struct param params[] = {
    {"t_size", PARAM_SIZE, offsetof(struct settings, size), "2k", .min = 1, .max = (size_t)4 << 30},
    {"t_flag", PARAM_BOOL, offsetof(struct settings, flag), "no", .help = ""},
    {"t_choice", PARAM_CHOICE, offsetof(struct settings, choice), "b", .choices = "a,b,bc"},
};
static const struct param_table table = {params, LENGTH_OF(params)};

static enum tern_status read_with(const char *variable, const char *text, struct settings *settings)
{
    setenv(variable, text, 1);
    enum tern_status status = param_read(&table, settings);
    unsetenv(variable);
    return status;
}

static void parameters_parse_and_take_precedence(void **state)
{
    (void)state;
    struct settings settings;
    static const struct {
        const char *text;
        size_t value;
    } sizes[] = {{"010", 10},   {"0x10", 16},      {"8K", 8192},
                 {"1 k", 1024}, {"3MiB", 3 << 20}, {"4g", (size_t)4 << 30}};
    for (size_t i = 0; i < LENGTH_OF(sizes); i++) {
        assert_int_equal(read_with("OMPI_MCA_t_size", sizes[i].text, &settings), TERN_OK);
        assert_int_equal(settings.size, sizes[i].value);
    }
    const char *bad[] = {"", "0", "-1", "5g", "1.5k", "k", "1 0k", "17179869185g"};
    for (size_t i = 0; i < LENGTH_OF(bad); i++) {
        assert_int_equal(read_with("TERN_MCA_t_size", bad[i], &settings), TERN_BAD_VALUE);
        assert_non_null(strstr(status_text(), "TERN_MCA_t_size"));
    }
    assert_int_equal(read_with("TERN_MCA_t_flag", "True", &settings), TERN_OK);
    assert_true(settings.flag && settings.size == 2048 && settings.choice == 1);
    setenv("OMPI_MCA_t_choice", "a", 1);
    assert_int_equal(read_with("TERN_MCA_t_choice", "bc", &settings), TERN_OK);
    assert_true(!settings.flag && settings.choice == 2);
    assert_int_equal(read_with("OMPI_MCA_t_choice", "c", &settings), TERN_BAD_VALUE);
}

static double quota_given(const char *files)
{
    char root[] = "quota-XXXXXX", command[1000];
    assert_non_null(mkdtemp(root));
    snprintf(command, sizeof command,
             "cd %s && mkdir -p proc/self sys/fs/cgroup/a/b sys/fs/cgroup/cpu/a && "
             "cd sys/fs/cgroup && self=../../../proc/self/cgroup && %s",
             root, files);
    assert_int_equal(system(command), 0);
    double quota = cpus_quota(root);
    snprintf(command, sizeof command, "rm -r %s", root);
    assert_int_equal(system(command), 0);
    return quota;
}

static void the_tightest_quota_above_the_process_counts(void **state)
{
    (void)state;
    assert_true(isinf(quota_given("true")));
    assert_true(isinf(quota_given("echo 0::/ >$self; echo max 100000 >cpu.max")));
    assert_true(quota_given("echo 0::/ >$self; echo 50000 100000 >cpu.max") == 0.5);
    assert_true(quota_given("echo 0::/a/b >$self; echo 300000 100000 >a/b/cpu.max; "
                            "echo 150000 100000 >a/cpu.max") == 1.5);
    assert_true(quota_given("printf '5:cpuset:/\\n4:cpu,cpuacct:/a\\n' >$self; cd cpu; "
                            "echo -1 >cpu.cfs_quota_us; echo 200000 >a/cpu.cfs_quota_us; "
                            "echo 100000 >a/cpu.cfs_period_us") == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_agree_with_a_bitmap),
        cmocka_unit_test(a_released_id_finds_nothing),
        cmocka_unit_test(each_chunk_is_claimed_once),
        cmocka_unit_test(the_chooser_follows_the_faster_way_as_it_changes),
        cmocka_unit_test(advice_is_the_way_of_the_transfer_that_crosses),
        cmocka_unit_test(parameters_parse_and_take_precedence),
        cmocka_unit_test(the_tightest_quota_above_the_process_counts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
