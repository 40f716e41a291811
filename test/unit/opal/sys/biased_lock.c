#include "opal/sys/biased_lock.h"
#include "test/unit/unit.h"

#include <pthread.h>
#include <sched.h>

enum { VISITS = 2000 };

static struct biased_lock lock;
static uint64_t turns; /* under the lock */
static atomic_int guests_at_work;

static void take_turn(void)
{
    biased_lock_acquire(&lock);
    uint64_t seen = *(volatile uint64_t *)&turns;
    cpu_relax();
    *(volatile uint64_t *)&turns = seen + 1;
    biased_lock_release(&lock);
}

static void *visit(void *waits)
{
    for (int i = 0; i < VISITS; i++) {
        if (waits)
            biased_lock_await_admission(&lock);
        while (!waits && !biased_lock_admit(&lock))
            cpu_relax();
        take_turn();
        biased_lock_dismiss(&lock);
        for (int pauses = i % 64; pauses > 0; pauses--) /* for the owner to take the bias back */
            cpu_relax();
    }
    guests_at_work--;
    return NULL;
}

static void the_owner_and_its_guests_lose_no_update(void **state)
{
    (void)state;
    pthread_t guests[2];
    uint64_t own_turns = 0;
    biased_lock_expect_guests(&lock);
    guests_at_work = LENGTH_OF(guests);
    for (size_t i = 0; i < LENGTH_OF(guests); i++)
        assert_int_equal(pthread_create(&guests[i], NULL, visit, i ? &lock : NULL), 0);
    for (; guests_at_work; own_turns++) {
        take_turn();
        if (own_turns % 1024 == 0)
            sched_yield();
    }
    for (size_t i = 0; i < LENGTH_OF(guests); i++)
        pthread_join(guests[i], NULL);
    assert_int_equal(turns, own_turns + LENGTH_OF(guests) * VISITS);
}

static void the_bias_returns_when_the_last_guest_has_left(void **state)
{
    (void)state;
    lock = (struct biased_lock){0};
    biased_lock_expect_guests(&lock);
    if (lock.guests)
        skip(); /* there is no membarrier here */
    biased_lock_acquire(&lock);
    assert_false(biased_lock_admit(&lock));
    biased_lock_release(&lock);
    assert_true(biased_lock_admit(&lock));
    take_turn();
    biased_lock_acquire(&lock);
    assert_true(lock.by_exchange);
    biased_lock_release(&lock);
    biased_lock_dismiss(&lock);
    take_turn();
    biased_lock_acquire(&lock);
    assert_false(lock.by_exchange);
    biased_lock_release(&lock);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_owner_and_its_guests_lose_no_update),
        cmocka_unit_test(the_bias_returns_when_the_last_guest_has_left)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
