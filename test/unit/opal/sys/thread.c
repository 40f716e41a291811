/* Starting Tern's own threads. */
#include "opal/sys/thread.h"
#include "test/unit/unit.h"

#include <semaphore.h>

static void *await(void *semaphore)
{
    sem_wait(semaphore);
    return NULL;
}

static void a_thread_has_its_name_as_soon_as_it_is_started(void **state)
{
    (void)state;
    sem_t may_end;
    pthread_t thread;
    char name[16];
    sem_init(&may_end, 0, 0);
    assert_int_equal(thread_start_small(&thread, "tern-test", await, &may_end), 0);
    assert_int_equal(pthread_getname_np(thread, name, sizeof name), 0);
    sem_post(&may_end);
    pthread_join(thread, NULL);
    assert_string_equal(name, "tern-test");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_has_its_name_as_soon_as_it_is_started)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
