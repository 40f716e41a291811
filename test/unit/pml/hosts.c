/* pml_hosts, in a job of which only rank 0 exists. Ranks R and R + HOSTS share a host. */
#include "opal/job/host_table.h"
#include "opal/job/modex.h"
#include "pml/pml.h"
#include "test/unit/unit.h"

#include <pthread.h>
#include <sched.h>

enum { HOSTS = 50, THREADS = 3 };

static struct modex_blob published[2 * HOSTS];
static bool launcher_fails;
static int look_ups;

static enum tern_status put(struct exchange *self, const char *key, const void *value, size_t bytes)
{
    return modex_put(&published[self->rank], key, value, bytes);
}

static enum tern_status fence(struct exchange *self)
{
    (void)self;
    return TERN_OK;
}

static enum tern_status get(struct exchange *self, uint32_t rank, const char *key, void *value,
                            size_t *bytes)
{
    (void)self;
    if (launcher_fails)
        return status_fail(TERN_FAILED, "the launcher is busy");
    look_ups++;
    sched_yield();
    return modex_get(published[rank], rank, key, value, bytes);
}

static void *ask(void *engine)
{
    const uint32_t *hosts;
    return pml_hosts(engine, &hosts) == TERN_OK ? (void *)hosts : NULL;
}

static void after_a_failure_threads_make_one_table_together(void **state)
{
    (void)state;
    uint32_t local[2];
    struct exchange exchange = {.size = 2 * HOSTS,
                                .local_count = 2,
                                .local_ranks = local,
                                .put = put,
                                .fence = fence,
                                .get = get};
    for (uint32_t leader = HOSTS; leader-- > 0;) {
        exchange.rank = local[0] = leader;
        local[1] = leader + HOSTS;
        assert_int_equal(host_table_publish(&exchange), TERN_OK);
    }
    struct pml *engine;
    setenv("TERN_MCA_btl", "self", 1);
    assert_int_equal(pml_open(&exchange, true, &engine), TERN_OK);
    launcher_fails = true;
    assert_null(ask(engine));
    assert_non_null(strstr(status_text(), "the launcher is busy"));

    launcher_fails = false;
    look_ups = 0;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, ask, engine), 0);
    const uint32_t *hosts = ask(engine);
    for (int i = 0; i < THREADS; i++) {
        void *theirs;
        pthread_join(threads[i], &theirs);
        assert_ptr_equal(theirs, hosts);
    }
    assert_int_equal(look_ups, HOSTS - 1);
    for (uint32_t rank = 0; rank < exchange.size; rank++)
        assert_int_equal(hosts[rank], rank % HOSTS);
    pml_close(engine);
    for (uint32_t rank = 0; rank < HOSTS; rank++)
        free(published[rank].data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(after_a_failure_threads_make_one_table_together)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
