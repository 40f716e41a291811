/* Which provider and adapter the ofi transport opens. */
#include "test/unit/btl/ofi/ranks.h"

static void hardware_is_preferred_and_its_limits_are_obeyed(void **state)
{
    (void)state;
    mock_reset(MOCK_HARDWARE_MODES);
    assert_int_equal(open_rank(0, false), TERN_OK);
    setenv("TERN_MCA_btl_ofi_domain_exclude", "mlx5, mlx5_0", 1);
    assert_int_equal(open_rank(1, false), TERN_OK);
    unsetenv("TERN_MCA_btl_ofi_domain_exclude");
    assert_string_equal(ofi_of(ranks[0].btl)->fabric.info->domain_attr->name, "mlx5_0");
    assert_string_equal(ofi_of(ranks[1].btl)->fabric.info->domain_attr->name, "mlx5_1");

    const struct btl *btl = ranks[0].btl;
    assert_true(btl->cost.latency < 15 && btl->cost.bandwidth > 1000);
    assert_int_equal(btl->max_packet, MOCK_MAX_MESSAGE - sizeof(struct ofi_header));
    assert_int_equal(btl->max_access, MOCK_MAX_MESSAGE);
    assert_int_equal(btl->max_segments, MOCK_SEGMENTS);
}

static void software_is_used_only_when_asked_for(void **state)
{
    (void)state;
    mock_reset(0);
    mock.offers[1].provider = 0;
    assert_int_equal(open_rank(0, true), TERN_UNAVAILABLE);
    assert_int_equal(open_rank(0, false), TERN_OK);
    mock.offers[1].provider = MOCK_STRICT;
    assert_int_equal(open_rank(1, false), TERN_OK);
    assert_int_equal(connect_rank(0), TERN_UNREACHABLE);
}

struct trial {
    struct mock_offer offers[MOCK_OFFERS];
    const char *variable, *value;
    const char *provider, *adapters; /* that are expected; or null if it is not to open */
};

static void try_all(const struct trial trials[], size_t count)
{
    for (const struct trial *trial = trials; trial < trials + count; trial++) {
        mock_reset(0);
        memcpy(mock.offers, trial->offers, sizeof mock.offers);
        job.remote_ranks = 1;
        if (trial->variable)
            set_variable(trial->variable, trial->value);
        assert_int_equal(open_rank(0, false), trial->provider ? TERN_OK : TERN_UNAVAILABLE);
        if (trial->provider) {
            assert_string_equal(info_of(0)->fabric_attr->prov_name, trial->provider);
            assert_string_equal(ranks[0].offers, trial->adapters);
        }
        assert_int_equal(end(NULL), 0);
    }
}

#define ON(kind, name, ...)                                                                        \
    {                                                                                              \
        MOCK_##kind, .domain = (name), __VA_ARGS__                                                 \
    }

/* The offers are in libfabric's order. */
static void the_provider_suits_the_adapter(void **state)
{
    (void)state;
    static const struct trial trials[] = {
        {{ON(PSM3, "mlx5_0", .vendor = "0x02c9"), ON(VERBS, "mlx5_0"), ON(RXD, "mlx5_0-dgram")},
         .provider = "verbs;ofi_rxm",
         "mlx5_0"},
        {{ON(PSM3, "irdma0", .vendor = "0x8086"), ON(VERBS, "irdma0")},
         .provider = "psm3",
         "irdma0"},
        {{ON(RXD, "mlx5_0-dgram"), ON(PSM3, "mlx5_0")}, .provider = "psm3", "mlx5_0"},
        {{ON(PSM2, "hfi1_0"), ON(OPX, "hfi1_0"), ON(OPX, "hfi1_1"), ON(VERBS, "hfi1_0")},
         .provider = "opx",
         "hfi1_0"},
        {{ON(PSM3, "hfi1_0", .vendor = "0x8086"), ON(PSM2, "hfi1_0")},
         .provider = "psm2",
         "hfi1_0"},
        {{ON(VERBS, "mlx5_0"), ON(CXI, "cxi0"), ON(CXI, "cxi1")}, .provider = "cxi", "cxi0,cxi1"},
    };
    try_all(trials, LENGTH_OF(trials));
}

static void each_adapter_is_offered_once(void **state)
{
    (void)state;
    static const struct trial trials[] = {
        {{ON(VERBS, "mlx5_0", .address = "fe80::1"), ON(VERBS, "mlx5_0", .address = "192.0.2.1"),
          ON(VERBS, "mlx5_0", .address = "192.0.2.2"),
          ON(VERBS, "mlx5_0-xrc", .address = "192.0.2.1", .adapter = "mlx5_0"),
          ON(VERBS, "mlx5_1", .address = "fe80::2"), ON(VERBS, "mlx5_2", .address = "192.0.2.3")},
         .provider = "verbs;ofi_rxm",
         "mlx5_0,mlx5_2"},
        {{ON(EFA, "efa_0-rdm", .adapter = "efa_0"), ON(EFA, "efa_1-rdm", .adapter = "efa_1"),
          ON(EFA, "efa_2-rdm", .adapter = "efa_2")},
         "TERN_MCA_btl_ofi_domain_include",
         "efa_0-rdm,efa_2",
         "efa",
         "efa_0,efa_2"},
    };
    try_all(trials, LENGTH_OF(trials));
}

static void software_has_several_rails_only_if_they_are_named(void **state)
{
    (void)state;
    struct trial trial = {
        {ON(TCP, "lo", .address = "127.0.0.1"), ON(TCP, "eth0", .address = "192.0.2.1"),
         ON(TCP, "eth0", .address = "2001:db8::1"), ON(TCP, "eth1", .address = "192.0.2.2")},
        .provider = "tcp;ofi_rxm",
        "eth0"};
    try_all(&trial, 1);
    trial.variable = "TERN_MCA_btl_ofi_domain_include";
    trial.value = trial.adapters = "eth0,eth1";
    try_all(&trial, 1);
}

static void fi_provider_is_heeded_even_for_an_excluded_provider(void **state)
{
    (void)state;
    struct trial trial = {{ON(SOCKETS, "eth0", .address = "192.0.2.1")}, .provider = NULL};
    try_all(&trial, 1);
    trial = (struct trial){
        {trial.offers[0], ON(VERBS, "mlx5_0")}, "FI_PROVIDER", "sockets", "sockets", "eth0"};
    try_all(&trial, 1);
    trial.value = "SOCKETS";
    try_all(&trial, 1);
    trial.value = "^verbs";
    trial.provider = NULL;
    try_all(&trial, 1);
    assert_non_null(strstr(status_text(), "FI_PROVIDER"));
}

static void two_instances_work_side_by_side_and_fail_apart(void **state)
{
    (void)state;
    begin(MOCK_HARDWARE_MODES);
    for (uint32_t i = 2; i < 4; i++)
        assert_int_equal(open_rank(i, true), TERN_OK);
    for (uint32_t i = 2; i < 4; i++)
        assert_int_equal(connect_rank(i), TERN_OK);
    assert_string_equal(info_of(0)->domain_attr->name, "mlx5_0");
    assert_string_equal(info_of(2)->domain_attr->name, "mlx5_1");
    deliver_packets(10);
    ofi_abandon(ranks[0].to_peer);
    assert_true(send_next(&ranks[2]));
    pass_ticks(TIMEOUT_TICKS / 4, false);
    assert_true(*ranks[1].lost && !*ranks[2].lost && !*ranks[3].lost && ranks[3].received == 1);
}

int test_choice(void)
{
    const struct CMUnitTest tests[] = {
        TEST(hardware_is_preferred_and_its_limits_are_obeyed),
        TEST(software_is_used_only_when_asked_for),
        TEST(the_provider_suits_the_adapter),
        TEST(each_adapter_is_offered_once),
        TEST(software_has_several_rails_only_if_they_are_named),
        TEST(fi_provider_is_heeded_even_for_an_excluded_provider),
        TEST(two_instances_work_side_by_side_and_fail_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
