/* Which adapter and which transport are opened, and when none is. */
#include "test/unit/btl/uct/hardware.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static void fit(const char *first, const char *second, const char *third)
{
    static const char *const names[] = {"mlx5_10", "mlx5_1", "mlx5_2"};
    const char *const transports[] = {first, second, third};
    for (size_t i = 0; i < LENGTH_OF(names); i++) {
        mock.devices[i].name = names[i];
        mock.devices[i].transports = transports[i];
    }
}

/* Such as "rc_mlx5 ud_mlx5 mlx5_1:1", for packets and for connecting; or empty. */
static const char *opened_by(uint32_t rank)
{
    static char text[128];
    if (node_open(rank, true) != TERN_OK)
        return "";
    const struct transport *transport = (struct transport *)nodes[rank].btl;
    const struct lane *lane = transport->lane_for[MESSAGES], *other = transport->lane_for[WIRE_UP];
    if (other)
        assert_string_equal(other->resource.dev_name, lane->resource.dev_name);
    sprintf(text, "%s %s %s", lane->resource.tl_name, other ? other->resource.tl_name : "-",
            lane->resource.dev_name);
    return text;
}

static void only_the_engines_choice_is_opened_even_if_another_has_dc(void **state)
{
    (void)state;
    fit(CONNECTX, CONNECTX, "rc_verbs,rc_mlx5,ud_verbs,ud_mlx5");
    choices[0] = 1;
    assert_string_equal(opened_by(0), "rc_mlx5 ud_mlx5 mlx5_2:1");
    assert_string_equal(sender->offers, "mlx5_1/1 mlx5_2/1 mlx5_10/1");
    assert_int_equal(mock.interfaces_opened, 2);
    assert_false(sender->host.is_makeshift);
}

static void a_further_instance_has_the_same_offers_and_opens_one_domain(void **state)
{
    (void)state;
    fit(CONNECTX, CONNECTX, CONNECTX);
    choices[1] = 2;
    assert_string_equal(opened_by(0), "dc_mlx5 - mlx5_1:1");
    mock.devices[2].transports = ""; /* its port has gone down */
    mock.domains_opened = 0;
    assert_string_equal(opened_by(1), "dc_mlx5 - mlx5_10:1");
    assert_string_equal(receiver->offers, sender->offers);
    assert_int_equal(mock.domains_opened, 1);
}

static void an_adapter_with_only_ud_is_a_makeshift(void **state)
{
    (void)state;
    fit("ud_verbs", "ud_verbs", CONNECTX);
    assert_string_equal(opened_by(0), "dc_mlx5 - mlx5_2:1");
    assert_string_equal(sender->offers, "mlx5_2/1");
    node_close(sender);
    fit("ud_verbs", "ud_verbs", "");
    assert_string_equal(opened_by(0), "ud_verbs - mlx5_1:1");
    assert_true(sender->host.is_makeshift);
}

static void ucx_net_devices_decides_unless_the_parameter_is_set(void **state)
{
    (void)state;
    static const struct {
        const char *variable, *parameter, *offers;
        unsigned domains;
    } cases[] = {
        {"all", "", "mlx5_1/1 mlx5_2/1 mlx5_10/1", 3},
        {"mlx5_1:1", "", "mlx5_1/1", 1},
        {"eth0,mlx5_10,mlx5_2:1", "", "mlx5_2/1 mlx5_10/1", 2},
        {"^mlx5_1:1,mlx5_2", "", "mlx5_10/1", 2},
        {"mlx5_1:2", "", "", 1},
        {"mlx5_1:1", "mlx5_2", "mlx5_2/1", 1},
        {"mlx5_1:1", "^mlx5_1", "mlx5_2/1 mlx5_10/1", 2},
    };
    fit(CONNECTX, CONNECTX, CONNECTX);
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        setenv("UCX_NET_DEVICES", cases[i].variable, true);
        setenv("TERN_MCA_btl_uct_devices", cases[i].parameter, true);
        mock.domains_opened = 0;
        assert_int_equal(*opened_by(0) != 0, *cases[i].offers != 0);
        assert_string_equal(sender->offers, cases[i].offers);
        assert_int_equal(mock.domains_opened, cases[i].domains);
        node_close(sender);
    }
    unsetenv("UCX_NET_DEVICES");
    unsetenv("TERN_MCA_btl_uct_devices");
}

static void ucx_tls_narrows_the_default_transports(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"ib,sm,self", "dc_mlx5 - mlx5_0:1"},
        {"rc,cuda", "rc_mlx5 ud_mlx5 mlx5_0:1"},
        {"rc_v", "rc_verbs ud_verbs mlx5_0:1"},
        {"\\rc_verbs,ud_mlx5:aux", "rc_verbs ud_mlx5 mlx5_0:1"},
        {"ud_verbs:aux", ""},
        {"^dc", "rc_mlx5 ud_mlx5 mlx5_0:1"},
        {"^dc_x,rc,ud_x", "ud_verbs - mlx5_0:1"},
        {"^ib", ""},
        {"tcp,sm", ""},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        setenv("UCX_TLS", cases[i][0], true);
        assert_string_equal(opened_by(0), cases[i][1]);
        node_close(sender);
    }
    assert_non_null(strstr(status_text(), "UCX_TLS"));
    setenv("TERN_MCA_btl_uct_transports", "ud", true);
    assert_string_equal(opened_by(0), "ud_mlx5 - mlx5_0:1");
    unsetenv("UCX_TLS");
}

static void ucxs_first_error_is_the_reason_and_none_is_printed(void **state)
{
    (void)state;
    mock.fails_to_open = true;
    assert_string_equal(opened_by(0), "");
    assert_non_null(strstr(status_text(), "cannot open mlx5_0:1: ibv_create_cq failed"));
}

/* The transport asks the kernel whether the limit holds for this process. */
static void limit_locked_memory(size_t bytes)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2];
    assert_int_equal(syscall(SYS_capget, &header, sets), 0);
    sets[0].effective &= ~(1U << CAP_IPC_LOCK);
    assert_int_equal(syscall(SYS_capset, &header, sets), 0);
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, 0});
    mock.locked_limit = bytes;
}

static void too_little_locked_memory_is_a_refusal_that_names_the_limit(void **state)
{
    (void)state;
    limit_locked_memory(64 << 10);
    assert_string_equal(opened_by(0), "");
    assert_non_null(strstr(status_text(), "(ulimit -l) is 64 KiB"));
    assert_int_equal(mock.interfaces_opened, 0);
}

static void little_locked_memory_shortens_the_queues_and_keeps_their_share(void **state)
{
    (void)state;
    enum { LIMIT = 8 << 20 };
    limit_locked_memory(LIMIT);
    assert_string_not_equal(opened_by(0), "");
    assert_in_range(mock.receive_queue * 8256, 1 << 20, LIMIT / 4);
    struct btl *btl = sender->btl;
    char *memory = map_filled(LIMIT / 2, 0);
    assert_null(btl->ops->register_memory(btl, memory, LIMIT / 2, BTL_TARGET));
    for (size_t offset = 0; offset < LIMIT / 2; offset += LIMIT / 4) {
        struct btl_region *region =
            btl->ops->register_memory(btl, memory + offset, LIMIT / 4, BTL_TARGET);
        assert_non_null(region);
        btl->ops->deregister_memory(btl, region);
    }
    assert_string_equal(opened_by(1), "");
    munmap(memory, LIMIT / 2);
}

#define CHOOSING(test) BEFORE(DEFAULT_TRANSPORTS, test)

int test_choosing(void)
{
    const struct CMUnitTest tests[] = {
        CHOOSING(only_the_engines_choice_is_opened_even_if_another_has_dc),
        CHOOSING(a_further_instance_has_the_same_offers_and_opens_one_domain),
        CHOOSING(an_adapter_with_only_ud_is_a_makeshift),
        CHOOSING(ucx_net_devices_decides_unless_the_parameter_is_set),
        CHOOSING(ucx_tls_narrows_the_default_transports),
        CHOOSING(ucxs_first_error_is_the_reason_and_none_is_printed),
        CHOOSING(too_little_locked_memory_is_a_refusal_that_names_the_limit),
        CHOOSING(little_locked_memory_shortens_the_queues_and_keeps_their_share),
    };
    return cmocka_run_group_tests_name("choosing", tests, NULL, NULL);
}
