#include "opal/sys/local_socket.h"

#include "test/unit/unit.h"

#include <unistd.h>

static const char job, other_job;
static int sender;

static void send_to(struct local_socket_name name, uint64_t secret)
{
    assert_true(
        local_socket_send(sender, name, (struct iovec){&secret, sizeof secret}, sender, false));
}

static bool receives(int own, uint64_t secret)
{
    uint64_t message;
    int descriptor;
    return local_socket_receive(own, secret, (struct iovec){&message, sizeof message},
                                &descriptor) &&
           close(descriptor) == 0;
}

static struct local_socket_name share(const void *owner)
{
    int made;
    struct local_socket_name name;
    assert_int_equal(local_socket_autobind(&made, &name), TERN_OK);
    local_socket_share(owner, made, name);
    return name;
}

static void exchanges_on_the_shared_socket_get_their_own_messages(void **state)
{
    (void)state;
    int own;
    struct local_socket_name shared = share(&job), name;
    assert_int_equal(local_socket_open(&own, &name), TERN_OK);
    assert_memory_equal(&name, &shared, sizeof name);
    /* However many messages nobody has claimed. */
    for (uint64_t secret = 100; secret < 200; secret++) {
        send_to(name, secret);
        assert_false(receives(own, 1));
    }
    send_to(name, 1);
    send_to(name, 2);
    assert_true(receives(own, 2));
    assert_true(receives(own, 1));
    assert_false(receives(own, 1));
    close(own);
    local_socket_unshare(&job);
    assert_true(local_socket_is_gone(-1, shared));
}

static void meeting_another_job_does_not_move_this_ones_exchanges(void **state)
{
    (void)state;
    local_socket_share(&job, -1, (struct local_socket_name){0});
    assert_true(local_socket_is_gone(-1, share(&other_job)));
    local_socket_unshare(&other_job);
    assert_true(local_socket_is_gone(-1, share(&other_job)));
    local_socket_unshare(&job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exchanges_on_the_shared_socket_get_their_own_messages),
        cmocka_unit_test(meeting_another_job_does_not_move_this_ones_exchanges),
    };
    if (local_socket_autobind(&sender, &(struct local_socket_name){0}) != TERN_OK)
        return 1;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
