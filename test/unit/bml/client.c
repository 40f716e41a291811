/* The BML with a client that is not the PML, in a job of one. */
#include "bml/process.h"
#include "bml/progress.h"
#include "bml/wait.h"
#include "opal/job/job.h"
#include "test/unit/unit.h"

enum { KIND = BML_PACKET_KINDS - 1, OTHER_JOB_SIZE = 1000 };

struct counts {
    unsigned connections, packets, failures;
};

static struct counts *counts_of(const struct bml_peer *peer)
{
    return peer->client_state[1];
}

static enum btl_verdict on_packet(struct bml_peer *peer, const void *packet, size_t bytes)
{
    assert_int_equal(bytes, 2);
    assert_int_equal(((const uint8_t *)packet)[1], counts_of(peer)->packets++);
    bml_count_event(&peer->bml->completions);
    return BTL_TAKEN;
}

static void on_connected(struct bml_peer *peer)
{
    counts_of(peer)->connections++;
}

static void on_failed(struct bml_peer *peer)
{
    counts_of(peer)->failures++;
    bml_count_event(&peer->bml->completions);
}

static const struct bml_handler handler = {KIND, 2, on_packet};
static const struct bml_client idle = {.peer_bytes = 3};
static const struct bml_client counting = {.peer_bytes = sizeof(struct counts),
                                           .handlers = &handler,
                                           .handler_count = 1,
                                           .connected = on_connected,
                                           .failed = on_failed};

static struct job *job;
static struct bml bml;

static int open_bml(void **state)
{
    (void)state;
    static const struct bml_client *const clients[] = {&idle, &counting};
    bml = (struct bml){0};
    return job_join(&job) || bml_open(&bml, &job->exchange, false, clients, LENGTH_OF(clients));
}

static int close_bml(void **state)
{
    (void)state;
    bml_close(&bml);
    job_leave(job);
    return 0;
}

static bool has_failed(const void *peer)
{
    return counts_of(peer)->failures;
}

static void a_client_gets_its_packets_in_order_until_one_is_too_short(void **state)
{
    (void)state;
    struct bml_peer *peer = bml_connect(&bml, 0);
    for (uint8_t number = 0; number < 100; number++)
        bml_send_control(peer, (uint8_t[]){KIND, number}, 2);
    bml_send_control(peer, (uint8_t[]){KIND}, 1);
    bml_send_control(peer, (uint8_t[]){KIND, 100}, 2);
    bml_wait_until(&bml, has_failed, peer);
    assert_memory_equal(counts_of(peer), (&(struct counts){1, 100, 1}), sizeof(struct counts));
    assert_int_equal(peer->state, BML_FAILED);
}

static unsigned runs;

static enum bml_outcome count_run(struct bml_work *work)
{
    (void)work;
    runs++;
    return BML_FINISHED;
}

static void a_long_queue_lets_packets_in_before_it_is_empty(void **state)
{
    (void)state;
    static struct bml_work works[1000];
    struct bml_peer *peer = bml_connect(&bml, 0);
    for (size_t i = 0; i < LENGTH_OF(works); i++) {
        works[i].run = count_run;
        bml_enqueue(peer, &works[i]);
    }
    assert_true(bml_progress(&bml));
    bml_send_control(peer, (uint8_t[]){KIND, 0}, 2);
    assert_true(bml_progress(&bml));
    assert_int_equal(counts_of(peer)->packets, 1);
    assert_in_range(runs, 1, 100);
    bml_drain(&bml, NULL, NULL);
    assert_int_equal(runs, LENGTH_OF(works));
}

static void the_table_grows_by_a_job_and_keeps_its_peers(void **state)
{
    (void)state;
    struct bml_peer *self = bml_connect(&bml, 0);
    struct bml_job *other = bml_add_job(&bml, 2, OTHER_JOB_SIZE);
    assert_non_null(other);
    assert_ptr_equal(bml_add_job(&bml, 2, OTHER_JOB_SIZE), other);
    assert_int_equal(other->first, 1);
    assert_ptr_equal(bml_peer_at(&bml, 0), self);
    assert_false(bml_is_foreign(&bml, 0));
    for (uint32_t rank = 0; rank < OTHER_JOB_SIZE; rank++) {
        assert_ptr_equal(bml_job_of(&bml, 1 + rank), other);
        assert_ptr_equal(bml_peer_at(&bml, 1 + rank), &bml.unconnected);
    }
    assert_true(bml_shares_host(self));
    assert_false(bml_shares_host(bml_make_peer(&bml, OTHER_JOB_SIZE)));
}

static void a_job_takes_the_first_gap_that_fits(void **state)
{
    (void)state;
    struct bml_job *gone = bml_add_job(&bml, 2, 4);
    assert_int_equal(bml_add_job(&bml, 4, 2)->first, 5);
    bml_make_peer(&bml, 2);
    bml_remove_job(&bml, gone);
    assert_ptr_equal(bml_peer_at(&bml, 2), &bml.unconnected);
    assert_int_equal(bml_add_job(&bml, 6, 5)->first, 7);
    assert_int_equal(bml_add_job(&bml, 8, 3)->first, 1);
    assert_int_equal(bml_add_job(&bml, 10, 2)->first, 12);
    assert_int_equal(bml_add_job(&bml, 12, 1)->first, 4);
    assert_int_equal(bml_job_of(&bml, 6)->id, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_client_gets_its_packets_in_order_until_one_is_too_short,
                                        open_bml, close_bml),
        cmocka_unit_test_setup_teardown(a_long_queue_lets_packets_in_before_it_is_empty, open_bml,
                                        close_bml),
        cmocka_unit_test_setup_teardown(a_job_takes_the_first_gap_that_fits, open_bml, close_bml),
        cmocka_unit_test_setup_teardown(the_table_grows_by_a_job_and_keeps_its_peers, open_bml,
                                        close_bml)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
