/* Registration, forks, a GPU's memory, and gets and puts that must stop. */
#include "test/unit/btl/uct/hardware.h"

#include "opal/sys/clock.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static char *local, *remote;

static int map_both(void **state)
{
    (void)state;
    local = map_filled(BYTES, 'l');
    remote = map_filled(BYTES, 'r');
    return 0;
}

static void refill(void)
{
    memset(local, 'l', BYTES);
    memset(remote, 'r', BYTES);
}

static void an_access_that_the_adapter_would_fault_on_is_refused(void **state)
{
    (void)state;
    struct move move;
    move_begin(&move, true, local, remote, BYTES, 1);
    assert_int_equal(move_finish(&move), TERN_BAD_VALUE);
    move_begin(&move, false, local, remote, 64, 0);
    assert_int_equal(move_finish(&move), TERN_UNAVAILABLE);
    assert_in_range(sender->btl->max_access, BYTES, 1 << 30);
}

static void keys_fit_a_bond_of_four(void **state)
{
    (void)state;
    struct move move;
    move_begin(&move, true, local, remote, BYTES, 0);
    assert_in_range(move.remote->key_bytes, 1, 24);
    assert_int_equal(move_finish(&move), TERN_OK);
    assert_int_not_equal(sender->btl->pinning, BTL_PINS_NOTHING);
}

static void a_read_only_source_is_refused_quietly_and_evicts_nothing(void **state)
{
    (void)state;
    struct btl *btl = sender->btl;
    btl->ops->deregister_memory(btl, btl->ops->register_memory(btl, local, BYTES, BTL_TARGET));
    unsigned pins = mock.pins;
    char *constant = map_filled(BYTES, 'c');
    mprotect(constant, BYTES, PROT_READ);
    assert_null(btl->ops->register_memory(btl, constant, BYTES, BTL_SOURCE));
    assert_int_equal(mock.pins, pins);
    munmap(constant, BYTES);
}

static void no_key_outlives_its_use_once_a_peer_is_lost(void **state)
{
    (void)state;
    struct btl *btl = sender->btl;
    struct btl_region *region = btl->ops->register_memory(btl, local, BYTES, BTL_TARGET);
    btl->ops->abandon(sender->endpoint);
    btl->ops->deregister_memory(btl, region);
    assert_int_equal(mock.pins, 0);
}

static void on_dc_accesses_take_the_paths_in_turn(void **state)
{
    mock.paths = 2;
    pair_open(state);
    assert_in_range(sender->btl->max_access, BYTES, 1 << 20);
    for (int i = 0; i < 6; i++) {
        struct move move;
        move_begin(&move, i < 2, local, remote, BYTES, 0);
        assert_int_equal(move_finish(&move), TERN_OK);
    }
    assert_int_equal(mock.accesses_on_path[0], 3);
    assert_int_equal(mock.accesses_on_path[1], 3);
}

/* ---- Pools that cannot grow ---- */

/* The exit status of a child in which UCX finds no memory for four times the timeout. */
static int status_after_pool_failures(void)
{
    enum { TIMEOUT_MILLISECONDS = 50 };
    pid_t child = fork();
    if (child == 0) {
        struct btl_host impatient = sender->host;
        impatient.timeout = TIMEOUT_MILLISECONDS * (uint64_t)MILLISECOND;
        complaints_hush(&impatient);
        complaints_resume(&impatient);
        for (int i = 0; i < 4 * TIMEOUT_MILLISECONDS; i++) {
            mock_fail_to_grow_pool();
            usleep(1000);
        }
        _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

/* The program may go on to use UCX itself. */
static void a_lack_of_buffers_ends_the_rank_only_while_the_transport_is_open(void **state)
{
    (void)state;
    assert_int_equal(node_open(0, true), TERN_OK);
    assert_int_equal(status_after_pool_failures(), EXIT_FAILURE);
    node_close(sender);
    assert_int_equal(status_after_pool_failures(), 0);
}

/* ---- Fork ---- */

/* Returns whether it was registered. */
static bool check_that_a_child_has(char *memory)
{
    struct btl *btl = sender->btl;
    struct btl_region *region = btl->ops->register_memory(btl, memory + 8, BYTES - 8, BTL_TARGET);
    pid_t child = fork();
    if (child == 0)
        _exit(msync(memory, BYTES, MS_ASYNC) != 0);
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    if (region)
        btl->ops->deregister_memory(btl, region);
    node_close(sender);
    return region;
}

static void a_child_has_registered_memory_where_the_kernel_copies_it(void **state)
{
    (void)state;
    for (int by_another = 0; by_another < 2; by_another++) {
        mock.kernel = "5.14.0-362.el9";
        mock.was_fork_initialized = by_another;
        assert_int_equal(node_open(0, true), TERN_OK);
        assert_true(check_that_a_child_has(local));
    }
}

static void fail_for_hiding(void)
{
    fail_msg("UCX has called ibv_fork_init, though %s could stop it", mock.fork_setting);
}

static void no_release_of_ucx_hides_pages_where_the_kernel_copies_them(void **state)
{
    (void)state;
    const char *const names[] = {"FORK_INIT", "IB_FORK_INIT"};
    mock.after_hiding = fail_for_hiding;
    for (size_t i = 0; i < LENGTH_OF(names); i++) {
        mock.fork_setting = names[i];
        assert_int_equal(node_open(0, true), TERN_OK);
        assert_true(check_that_a_child_has(local));
    }
}

static pthread_t forker;
static int forkers_status = -1;

static void *fork_and_look(void *memory)
{
    pid_t child = fork();
    if (child == 0)
        _exit(msync(memory, BYTES, MS_ASYNC) != 0);
    waitpid(child, &forkers_status, 0);
    return NULL;
}

/* The pause lets a fork that is not held up come too early. */
static void fork_in_another_thread(void)
{
    mock.after_hiding = NULL;
    assert_int_equal(pthread_create(&forker, NULL, fork_and_look, local), 0);
    usleep(100000);
}

static void a_child_has_memory_that_another_thread_was_registering(void **state)
{
    (void)state;
    mock.was_fork_initialized = true;
    assert_int_equal(node_open(0, true), TERN_OK);
    mock.after_hiding = fork_in_another_thread;
    struct btl *btl = sender->btl;
    struct btl_region *region = btl->ops->register_memory(btl, local, BYTES, BTL_TARGET);
    assert_null(mock.after_hiding);
    pthread_join(forker, NULL);
    assert_int_equal(forkers_status, 0);
    btl->ops->deregister_memory(btl, region);
}

static void an_older_kernel_gets_copies_unless_the_user_gives_up_on_children(void **state)
{
    (void)state;
    mock.kernel = "5.4.0-150-generic";
    assert_int_equal(node_open(0, true), TERN_OK);
    assert_false(check_that_a_child_has(local));

    setenv("TERN_MCA_btl_uct_fork_safe", "false", true);
    assert_int_equal(node_open(0, true), TERN_OK);
    unsetenv("TERN_MCA_btl_uct_fork_safe");
    char *memory = map_filled(BYTES, 0);
    assert_non_null(sender->btl->ops->register_memory(sender->btl, memory, BYTES, BTL_TARGET));
    /* Otherwise the parent's next store would move its page away from the adapter. */
    pid_t child = fork();
    if (child == 0)
        _exit(msync(memory, 1, MS_ASYNC) == 0);
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    munmap(memory, BYTES);
}

/* ---- A GPU's memory ---- */

enum { DMABUF_OFFSET = 1 << 16 };
static int dmabuf;

static int export_dmabuf(const struct btl_device_memory *memory, uint64_t *offset)
{
    *offset = DMABUF_OFFSET;
    return dmabuf = memory->id ? open("/dev/null", O_RDONLY) : -1;
}

/* The driver exports it unless its id is 0. */
static struct btl_region *register_on(const struct node *node, char *memory, bool plain,
                                      uint64_t id)
{
    return node->btl->ops->register_device_memory(
        node->btl, &(struct btl_device_memory){memory, BYTES, id, .plain = plain});
}

static bool is_taken(bool plain, uint64_t id)
{
    struct btl_region *region = register_on(sender, local, plain, id);
    if (region) {
        assert_int_not_equal(region->key_bytes, 0);
        sender->btl->ops->deregister_device_memory(sender->btl, region);
    }
    return region;
}

static void without_dmabufs_only_plain_device_memory_is_taken_by_the_module(void **state)
{
    (void)state;
    assert_int_equal(node_open(0, true), TERN_OK);
    assert_null(sender->btl->ops->register_device_memory);
    node_close(sender);
    mock.has_peer_memory = true;
    assert_int_equal(node_open(0, true), TERN_OK);
    sender->host.export_dmabuf = export_dmabuf;
    assert_true(is_taken(true, 1));
    assert_false(is_taken(false, 1));
}

static void any_device_memory_is_taken_through_a_dmabuf(void **state)
{
    (void)state;
    mock.takes_dmabufs = true;
    for (int has_module = 0; has_module < 2; has_module++) {
        mock.has_peer_memory = has_module;
        assert_int_equal(node_open(0, true), TERN_OK);
        assert_int_equal(is_taken(true, 1), has_module);
        sender->host.export_dmabuf = export_dmabuf;
        assert_true(is_taken(false, 1));
        assert_int_equal(mock.last_dmabuf_offset, DMABUF_OFFSET);
        assert_int_equal(fcntl(dmabuf, F_GETFD), -1);
        assert_false(is_taken(false, 0));
        assert_int_equal(is_taken(true, 0), has_module);
        node_close(sender);
    }
}

static struct move open_on_devices(void **state)
{
    mock.has_peer_memory = true;
    pair_open(state);
    refill();
    return (struct move){.local = register_on(sender, local, true, 1),
                         .remote = register_on(receiver, remote, true, 1)};
}

static void deregister_on_devices(const struct move *move)
{
    sender->btl->ops->deregister_device_memory(sender->btl, move->local);
    receiver->btl->ops->deregister_device_memory(receiver->btl, move->remote);
}

/* The engine keeps the regions, and nobody polls before the program has its buffer back. */
static void nothing_moves_to_or_from_a_gpu_once_either_end_has_abandoned_it(void **state)
{
    for (int round = 0; round < 4; round++) {
        const struct node *quitter = &nodes[round % 2];
        struct move move = open_on_devices(state);
        move_start(&move, round / 2, local, remote, BYTES);
        assert_int_equal(move.status, TERN_PENDING);
        quitter->btl->ops->abandon(quitter->endpoint);
        mock_run();
        mock_drain_bus();
        assert_true(!memchr(local, 'r', BYTES) && !memchr(remote, 'l', BYTES));
        assert_int_not_equal(move_await(&move), TERN_OK);
        deregister_on_devices(&move);
        pair_close(state);
    }
}

static void on_dc_a_key_that_was_ended_for_one_peer_loses_no_other(void **state)
{
    struct move move = open_on_devices(state);
    struct btl_endpoint *third;
    /* With another secret, nobody heeds what is sent there. */
    memset(sender->btl->address, 0, sizeof(uint64_t));
    node_publish(2, sender->btl->address, sender->btl->address_bytes);
    assert_int_equal(receiver->btl->ops->connect(receiver->btl, 2, NULL, 0, &third), TERN_OK);
    peer_of(third)->out.next++; /* as if it had been sent the key */
    move_start(&move, true, local, remote, BYTES);
    assert_true(node_send(sender, 8));
    receiver->btl->ops->abandon(third);
    assert_int_equal(move_await(&move), TERN_FAILED);
    poll_until_received();

    move_start(&move, true, local, remote, BYTES); /* with the new key */
    assert_int_equal(move_await(&move), TERN_OK);
    assert_memory_equal(local, remote, BYTES);
    deregister_on_devices(&move);
    assert_string_equal(sender->loss, "");
}

int test_memory(void)
{
    const struct CMUnitTest tests[] = {
        ON_DC_AND_RC(bytes_are_in_place_when_an_access_completes),
        ON_DC_AND_RC(a_get_fails_if_its_source_has_given_up),
        ON_DC_AND_RC(an_access_that_the_adapter_would_fault_on_is_refused),
        ON("dc", keys_fit_a_bond_of_four),
        ON("dc", a_read_only_source_is_refused_quietly_and_evicts_nothing),
        ON("dc", no_key_outlives_its_use_once_a_peer_is_lost),
        BEFORE("dc", on_dc_accesses_take_the_paths_in_turn),
        BEFORE("dc", a_lack_of_buffers_ends_the_rank_only_while_the_transport_is_open),
        BEFORE("dc", a_child_has_registered_memory_where_the_kernel_copies_it),
        BEFORE("dc", no_release_of_ucx_hides_pages_where_the_kernel_copies_them),
        BEFORE("dc", a_child_has_memory_that_another_thread_was_registering),
        BEFORE("dc", an_older_kernel_gets_copies_unless_the_user_gives_up_on_children),
        BEFORE("dc", without_dmabufs_only_plain_device_memory_is_taken_by_the_module),
        BEFORE("dc", any_device_memory_is_taken_through_a_dmabuf),
        BEFORE("dc", nothing_moves_to_or_from_a_gpu_once_either_end_has_abandoned_it),
        BEFORE("rc,ud", nothing_moves_to_or_from_a_gpu_once_either_end_has_abandoned_it),
        BEFORE("dc", on_dc_a_key_that_was_ended_for_one_peer_loses_no_other),
    };
    return cmocka_run_group_tests_name("memory", tests, map_both, NULL);
}
