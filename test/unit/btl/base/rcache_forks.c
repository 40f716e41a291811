/* Registration and fork neither deadlock nor take pages from the child. */
#include "test/unit/btl/base/rcache_mock.h"

#include <pthread.h>
#include <sys/wait.h>

static struct mock mock;
static char *memory;

/* As libibverbs does after ibv_fork_init. */
static struct btl_region *hide_and_pin(void *context, void *address, size_t bytes, enum btl_use use)
{
    assert_int_equal(madvise(memory, 2 * PAGE, MADV_DONTFORK), 0);
    return mock_pin(context, address, bytes, use);
}

static int set_up(void **state)
{
    (void)state;
    memory = map(NULL, 2 * PAGE);
    mock = (struct mock){.capacity = SIZE_MAX};
    mock.cache = rcache_open((struct rcache_driver){&mock, hide_and_pin, mock_unpin},
                             (struct rcache_limits){0});
    rcache_show_to_children(mock.cache);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    mock_close(&mock);
    return munmap(memory, 2 * PAGE);
}

static struct btl_region *acquire(void)
{
    return rcache_acquire(mock.cache, memory + PAGE - 1, 2, BTL_TARGET);
}

static bool descendants_have_the_memory(int generations)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(msync(memory, 2 * PAGE, MS_ASYNC) != 0 ||
              (generations > 1 && !descendants_have_the_memory(generations - 1)));
    return waitpid(child, &status, 0) == child && status == 0;
}

static void a_child_and_its_child_have_every_registered_page(void **state)
{
    (void)state;
    assert_non_null(acquire());
    assert_true(descendants_have_the_memory(2));
}

static bool registers_in_handler, was_refused;

static void programs_handler(void)
{
    if (registers_in_handler)
        was_refused = !acquire();
}

static void a_registration_is_refused_during_a_fork_and_does_not_wait(void **state)
{
    (void)state;
    registers_in_handler = true;
    assert_true(descendants_have_the_memory(1));
    registers_in_handler = false;
    assert_true(was_refused);
    assert_non_null(acquire());
}

int main(void)
{
    /* The older handler runs later. */
    pthread_atfork(programs_handler, NULL, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_registration_is_refused_during_a_fork_and_does_not_wait,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_child_and_its_child_have_every_registered_page, set_up,
                                        tear_down)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
