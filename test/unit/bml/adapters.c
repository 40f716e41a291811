/* Which adapters each rank takes, on made-up copies of real nodes' /sys and /proc. */
#include "bml/adapters.h"

#include "bml/hardware.h"
#include "config.h"
#include "opal/accelerator/hmm.h"
#include "test/unit/unit.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST = 32, CORES = 16 /* in a NUMA node */, UNBOUND = -1 };

static char root[32];
static struct {
    int nodes, gpus;
    size_t count;
    char names[MOST][16];
    struct btl_adapter offers[MOST];
} host;

/* ---- Making a node ---- */

/* The path under the root, whose directory then exists. It lasts for two calls. */
static PRINTF_LIKE(1, 2) const char *at(const char *format, ...)
{
    static char paths[2][PATH_MAX];
    static unsigned turn;
    char *path = paths[turn++ % 2];
    int used = sprintf(path, "%s/", root);
    va_list arguments;
    va_start(arguments, format);
    vsprintf(path + used, format, arguments);
    va_end(arguments);
    for (char *slash = path + used; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    return path;
}

static PRINTF_LIKE(2, 3) void put(const char *path, const char *format, ...)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fclose(file);
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static int remove_node(void **state)
{
    (void)state;
    unsetenv("CUDA_VISIBLE_DEVICES");
    return nftw(root, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

static void make_node(int packages, int nodes_each)
{
    char synthetic[80];
    sprintf(synthetic, "package:%d group:%d [numa] pu:%d", packages, nodes_each, CORES);
    setenv("HWLOC_SYNTHETIC", synthetic, 1);
    assert_non_null(mkdtemp(strcpy(root, "/tmp/tern-node-XXXXXX")));
    memset(&host, 0, sizeof host);
    host.nodes = packages * nodes_each;
    put(at("sys/devices/system/node/has_cpu"), "0-%d\n", host.nodes - 1);
}

/* Devices with one `bridge` share a PCI switch. Returns its directory. */
static const char *add_device(int node, int bridge, int bus)
{
    static char path[128];
    sprintf(path, "sys/devices/pci0000:%02x/0000:%02x:01.0/0000:%02x:00.0", bridge, bridge, bus);
    put(at("%s/local_cpulist", path), "%d-%d\n", node * CORES, (node + 1) * CORES - 1);
    return path;
}

static const char *add_adapter(const char *class, const char *family, int node, int bridge)
{
    char *name = host.names[host.count];
    sprintf(name, "%s%zu", family, host.count);
    const char *device = add_device(node, bridge, 0x80 + (int)host.count);
    assert_int_equal(symlink(at("%s", device), at("sys/class/%s/%s/device", class, name)), 0);
    host.offers[host.count++] = (struct btl_adapter){name, strcmp(class, "cxi") != 0};
    return name;
}

static void set_port(const char *name, const char *file, const char *text)
{
    put(at("sys/class/infiniband/%s/ports/1/%s", name, file), "%s\n", text);
}

static const char *add_verbs(int node, int bridge, const char *rate, const char *layer)
{
    const char *name = add_adapter("infiniband", "mlx5_", node, bridge);
    set_port(name, "state", "4: ACTIVE");
    set_port(name, "rate", rate);
    set_port(name, "link_layer", layer);
    set_port(name, "gids/0", "fe80:0000:0000:0000:0002:c903:0000:0001");
    return name;
}

static const char *add_hdr(int node, int bridge)
{
    return add_verbs(node, bridge, "200 Gb/sec (4X HDR)", "InfiniBand");
}

static void add_gpu(int node, int bridge)
{
    int index = host.gpus++, bus = 0x40 + index;
    const char *device = add_device(node, bridge, bus);
    assert_int_equal(symlink(at("%s", device), at("sys/bus/pci/devices/0000:%02x:00.0", bus)), 0);
    put(at("proc/driver/nvidia/gpus/0000:%02x:00.0/information", bus),
        "Model: \t\t A100\nGPU UUID: \t GPU-%d%dab\nDevice Minor: \t %d\n", index, index,
        7 - index);
    put(at("dev/nvidia%d", 7 - index), "\n");
}

/* ---- Running a job ---- */

static struct adapter_choice chosen[BML_MAX_ADAPTERS];

/* The rank is bound to a core of that NUMA node. */
static size_t choose(uint32_t rank, uint32_t ranks, int node, size_t rails)
{
    static uint32_t local_ranks[256];
    for (uint32_t i = 0; i < ranks; i++)
        local_ranks[i] = 1000 + 3 * i;
    struct exchange exchange = {local_ranks[rank], 5000, ranks, .local_ranks = local_ranks};
    struct processors allowed = {0};
    for (int cpu = 0; cpu < host.nodes * CORES; cpu++)
        if (node == UNBOUND || cpu == node * CORES + 1)
            CPU_SET(cpu, allowed.sets);
    return adapters_choose_on(root, &allowed, &exchange, rails, host.offers, host.count, chosen);
}

static void expect(uint32_t rank, uint32_t ranks, int node, const char *offers)
{
    char found[32] = "";
    for (size_t i = 0, count = choose(rank, ranks, node, 2); i < count; i++)
        sprintf(found + strlen(found), "%s%zu",
                chosen[i].is_spare ? "+"
                : i                ? ","
                                   : "",
                chosen[i].offer);
    if (strcmp(found, offers) != 0)
        fail_msg("rank %u of %u on node %d takes %s, not %s", rank, ranks, node, found, offers);
}

enum placement { BLOCKS, BY_NODE, BY_PACKAGE, NOWHERE, PLACEMENTS };

static int place(enum placement placement, int rank, int ranks, int packages)
{
    int each = host.nodes / packages;
    return placement == BLOCKS       ? rank * host.nodes / ranks
           : placement == BY_NODE    ? rank % host.nodes
           : placement == BY_PACKAGE ? rank % packages * each + rank / packages * host.nodes / ranks
                                     : UNBOUND;
}

/* For the first rails, which carry the short messages, and for all. */
static void expect_even_load(int ranks, int packages, size_t adapters)
{
    for (enum placement placement = BLOCKS; placement < PLACEMENTS; placement++) {
        size_t first[MOST] = {0}, all[MOST] = {0};
        for (int rank = 0; rank < ranks; rank++) {
            size_t count =
                choose((uint32_t)rank, (uint32_t)ranks, place(placement, rank, ranks, packages), 2);
            first[chosen[0].offer]++;
            while (count--)
                all[chosen[count].offer]++;
        }
        for (size_t i = 0; i < adapters; i++)
            if (first[i] != (size_t)ranks / adapters || all[i] != all[0])
                fail_msg("%d ranks, placement %d: adapter %zu is the first of %zu, and has %zu",
                         ranks, placement, i, first[i], all[i]);
    }
}

static void needs_hwloc(void)
{
#ifndef HAVE_HWLOC
    skip();
#endif
}

/* ---- Nodes ---- */

/* Two GPUs and two adapters on each switch, and the switches on every other NUMA node. */
static void make_dgx_a100(void)
{
    make_node(2, 4);
    for (int i = 0; i < 8; i++) {
        add_hdr(i / 2 * 2 + 1, i / 2);
        add_gpu(i / 2 * 2 + 1, i / 2);
    }
    add_verbs(0, 8, "200 Gb/sec (4X HDR)", "Ethernet");
}

static void a_dgx_a100_loads_its_infiniband_evenly_and_leaves_its_storage_port(void **state)
{
    (void)state;
    make_dgx_a100();
    needs_hwloc();
    expect_even_load(32, 2, 8);
}

static void a_known_gpu_counts_and_the_cores_do_not(void **state)
{
    (void)state;
    make_dgx_a100();
    setenv("CUDA_VISIBLE_DEVICES", "6", 1);
    expect(6, 8, 1, "6,7");
    setenv("CUDA_VISIBLE_DEVICES", "GPU-77", 1);
    expect(7, 8, 1, "7,6");
    setenv("CUDA_VISIBLE_DEVICES", "6,7", 1);
    expect(0, 8, 1, "0,1");

    /* A cgroup leaves one GPU, which is then number 0. */
    for (int minor = 0; minor < 8; minor++)
        if (minor != 7 - 4)
            unlink(at("dev/nvidia%d", minor));
    setenv("CUDA_VISIBLE_DEVICES", "0", 1);
    expect(4, 8, 1, "4,5");
    unsetenv("CUDA_VISIBLE_DEVICES");
    expect(4, 8, 1, "4,5");
}

static void on_a_dgx_h100_the_nth_rank_starts_with_the_nth_gpus_adapter(void **state)
{
    (void)state;
    make_node(2, 1);
    for (int i = 0; i < 8; i++) {
        add_verbs(i / 4, i, "400 Gb/sec (4X NDR)", "InfiniBand");
        add_gpu(i / 4, i);
    }
    for (uint32_t rank = 0; rank < 16; rank++) {
        choose(rank % 8, 8, rank < 8 ? (int)rank / 4 : UNBOUND, 2);
        assert_int_equal(chosen[0].offer, rank % 8);
    }
    expect_even_load(8, 2, 8);
    expect_even_load(24, 2, 8);
    setenv("CUDA_VISIBLE_DEVICES", "5", 1);
    expect(0, 1, 0, "5");
}

/* Frontier and Perlmutter number their adapters and their NUMA nodes differently. */
static void on_slingshot_nodes_each_rank_takes_its_numa_nodes_adapter(void **state)
{
    (void)state;
    static const int nodes[] = {3, 1, 0, 2};
    make_node(1, 4);
    for (int i = 0; i < 4; i++)
        add_adapter("cxi", "cxi", nodes[i], i);
    for (uint32_t rank = 0; rank < 8; rank++) {
        assert_int_equal(choose(rank, 8, (int)rank / 2, 2), 1);
        assert_int_equal(nodes[chosen[0].offer], rank / 2);
    }
    assert_string_equal(chosen[0].name, "cxi0");
    expect_even_load(8, 1, 4);
    assert_int_equal(hardware_find_fabric(root), FABRIC_LIBFABRIC);
}

static void a_p5s_32_adapters_go_to_their_gpus_ranks(void **state)
{
    (void)state;
    make_node(2, 1);
    for (int i = 0; i < 32; i++)
        add_verbs(i / 16, i / 4, "100 Gb/sec (4X EDR)", "Unknown");
    for (int i = 0; i < 8; i++)
        add_gpu(i / 4, i);
    expect_even_load(32, 2, 32);
    setenv("CUDA_VISIBLE_DEVICES", "3", 1);
    assert_int_equal(choose(3, 8, 0, 100), BML_MAX_ADAPTERS);
    unsigned taken = 0;
    for (size_t i = 0; i < BML_MAX_ADAPTERS; i++)
        taken |= 1U << chosen[i].offer;
    assert_int_equal(taken, 0xf << 12);
}

static void two_adapters_a_socket_are_loaded_evenly_as_on_a_p4d(void **state)
{
    (void)state;
    make_node(2, 1);
    for (int i = 0; i < 4; i++)
        add_verbs(i / 2, i, "100 Gb/sec (4X EDR)", "Unknown");
    for (int ranks = 4; ranks <= 12; ranks += 4)
        expect_even_load(ranks, 2, 4);
}

static void a_far_adapter_serves_only_a_rank_that_is_alone(void **state)
{
    (void)state;
    make_node(2, 1);
    add_hdr(0, 0);
    expect(1, 2, 1, "0");
    assert_string_equal(chosen[0].name, "mlx5_0:1");
    add_hdr(1, 1);
    expect(1, 2, 1, "1");
    expect(0, 1, 1, "1,0");
    expect(1, 2, UNBOUND, "1,0");
}

static void a_numa_node_with_no_adapter_takes_its_sockets(void **state)
{
    (void)state;
    make_node(2, 4);
    needs_hwloc();
    add_hdr(6, 0);
    add_hdr(1, 1);
    for (int node = 0; node < 8; node++)
        expect((uint32_t)node, 8, node, node < 4 ? "1" : "0");
}

static void speed_counts_before_nearness_and_a_port_that_is_down_not_at_all(void **state)
{
    (void)state;
    make_node(2, 1);
    add_verbs(0, 0, "100 Gb/sec (4X EDR)", "InfiniBand");
    const char *ethernet = add_verbs(0, 1, "200 Gb/sec (4X HDR)", "Ethernet");
    const char *far = add_hdr(1, 2);
    expect(0, 2, 0, "2");
    set_port(far, "state", "1: DOWN");
    expect(0, 2, 0, "1+0");
    set_port(ethernet, "state", "2: INIT");
    expect(0, 2, 0, "0");
}

static void other_subnets_get_spares_unless_they_are_many(void **state)
{
    (void)state;
    make_node(2, 1);
    static const char *const expected[] = {"0", "0+1", "0+1+2", "0+1+2+3", "0"};
    for (int i = 0; i < 5; i++) {
        char gid[48];
        sprintf(gid, "fec0:0000:0000:%04x:0002:c903:0000:0001", i);
        set_port(add_hdr(i > 0, i), "gids/0", gid);
        expect(0, 8, 0, expected[i]);
        assert_int_equal(chosen[0].network, UINT64_C(0xfec0) << 48);
    }
}

static void ethernet_beside_infiniband_is_no_spare(void **state)
{
    (void)state;
    make_node(1, 1);
    add_hdr(0, 0);
    set_port(add_verbs(0, 1, "25 Gb/sec (1X EDR)", "Ethernet"), "gid_attrs/ndevs/0", "lo");
    expect(0, 8, 0, "0");
}

/* The made-up /sys has an interface of that name too, as one of another namespace might. */
static void an_interfaces_network_is_its_subnet_and_anothers_sys_is_ignored(void **state)
{
    (void)state;
    make_node(1, 1);
    put(at("sys/class/net/lo/speed"), "1000\n");
    put(at("sys/class/net/lo/ifindex"), "1\n");
    put(at("sys/class/net/lo/address"), "02:00:00:00:00:01\n");
    struct port port, roce;
    hardware_find_port(root, &(struct btl_adapter){"lo", 0}, &port);
    assert_true(port.is_loopback && !port.megabits);
    assert_int_equal(port.network, UINT64_C(0x7f000000ff000000));
    put(at("sys/class/net/lo/address"), "00:00:00:00:00:00\n");
    hardware_find_port(root, &(struct btl_adapter){"lo", 0}, &port);
    assert_int_equal(port.megabits, 1000);

    set_port(add_verbs(0, 0, "25 Gb/sec (1X EDR)", "Ethernet"), "gid_attrs/ndevs/3", "lo");
    hardware_find_port(root, &(struct btl_adapter){host.names[0], 0}, &roce);
    assert_true(roce.is_up && roce.network == port.network);
}

static void the_library_follows_the_driver_of_a_port_that_is_up(void **state)
{
    (void)state;
    make_node(1, 1);
    assert_int_equal(hardware_find_fabric(root), FABRIC_NONE);
    add_hdr(0, 0);
    static const char *const drivers[] = {"mlx5_core", "efa", "hfi1"};
    for (size_t i = 0; i < LENGTH_OF(drivers); i++) {
        const char *name = add_hdr(0, 0);
        assert_int_equal(symlink(at("sys/bus/pci/drivers/%s", drivers[i]),
                                 at("sys/class/infiniband/%s/device/driver", name)),
                         0);
        assert_int_equal(hardware_find_fabric(root), i ? FABRIC_LIBFABRIC : FABRIC_VERBS);
        set_port(name, "state", "1: DOWN");
    }
    set_port(host.names[0], "state", "1: DOWN");
    assert_int_equal(hardware_find_fabric(root), FABRIC_NONE);
    add_adapter("cxi", "cxi", 0, 0);
    set_port(host.names[0], "state", "4: ACTIVE");
    assert_int_equal(hardware_find_fabric(root), FABRIC_LIBFABRIC);
}

static void a_librarys_own_variable_puts_it_first_unless_it_only_excludes(void **state)
{
    (void)state;
    static const char *const variables[][2] = {
        {"FI_PROVIDER", "ofi"}, {"UCX_NET_DEVICES", "uct"}, {"UCX_TLS", "uct"}};
    const char *usual[2], *names[2];
    for (size_t i = 0; i < LENGTH_OF(variables); i++)
        unsetenv(variables[i][0]);
    adapters_order_libraries(usual);
    for (size_t i = 0; i < LENGTH_OF(variables); i++) {
        setenv(variables[i][0], "x", 1);
        adapters_order_libraries(names);
        assert_string_equal(names[0], variables[i][1]);
        assert_string_not_equal(names[1], names[0]);
        setenv(variables[i][0], "^x", 1);
        adapters_order_libraries(names);
        assert_string_equal(names[0], usual[0]);
    }
}

static void hmm_is_foreseen_from_the_kernels_files(void **state)
{
    (void)state;
    make_node(1, 1);
    assert_false(accelerator_hmm_is_possible(root));
    put(at("proc/driver/nvidia/version"), "NVRM version\n");
    assert_true(accelerator_hmm_is_possible(root));
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    assert_false(accelerator_hmm_is_possible(root));
    setenv("CUDA_VISIBLE_DEVICES", "0", 1);
    put(at("sys/module/nvidia_uvm/parameters/uvm_disable_hmm"), "N\n");
    assert_true(accelerator_hmm_is_possible(root));
    put(at("sys/module/nvidia_uvm/parameters/uvm_disable_hmm"), "Y\n");
    assert_false(accelerator_hmm_is_possible(root));
}

#define ON_NODE(test) cmocka_unit_test_teardown(test, remove_node)

int main(void)
{
    unsetenv("CUDA_VISIBLE_DEVICES");
    const struct CMUnitTest tests[] = {
        ON_NODE(a_dgx_a100_loads_its_infiniband_evenly_and_leaves_its_storage_port),
        ON_NODE(a_known_gpu_counts_and_the_cores_do_not),
        ON_NODE(on_a_dgx_h100_the_nth_rank_starts_with_the_nth_gpus_adapter),
        ON_NODE(on_slingshot_nodes_each_rank_takes_its_numa_nodes_adapter),
        ON_NODE(a_p5s_32_adapters_go_to_their_gpus_ranks),
        ON_NODE(two_adapters_a_socket_are_loaded_evenly_as_on_a_p4d),
        ON_NODE(a_far_adapter_serves_only_a_rank_that_is_alone),
        ON_NODE(a_numa_node_with_no_adapter_takes_its_sockets),
        ON_NODE(speed_counts_before_nearness_and_a_port_that_is_down_not_at_all),
        ON_NODE(other_subnets_get_spares_unless_they_are_many),
        ON_NODE(ethernet_beside_infiniband_is_no_spare),
        ON_NODE(an_interfaces_network_is_its_subnet_and_anothers_sys_is_ignored),
        ON_NODE(the_library_follows_the_driver_of_a_port_that_is_up),
        ON_NODE(hmm_is_foreseen_from_the_kernels_files),
        cmocka_unit_test(a_librarys_own_variable_puts_it_first_unless_it_only_excludes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
