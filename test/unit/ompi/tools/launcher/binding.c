/* Binding on a machine that this one need not be: 2 packages of 4 cores, where core N has the
 * processors N and N + 8. */
#include "ompi/tools/launcher/placement.h"
#include "ompi/tools/launcher/report.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { CORES = 8, PROCESSORS = 16 };

struct cpusets topology_scan(enum unit unit, const struct cpuset *allowed)
{
    (void)allowed;
    uint32_t count = unit == UNIT_HWTHREAD ? PROCESSORS : unit == UNIT_CORE ? CORES : 2;
    struct cpusets cpusets = {allocate_or_exit(count, sizeof *cpusets.at), count};
    for (size_t i = 0; i < PROCESSORS; i++)
        CPU_SET_S(i / 2 + i % 2 * CORES, sizeof *cpusets.at,
                  cpusets.at[i * count / PROCESSORS].sets);
    return cpusets;
}

static struct placement mapped_by(const char *policy)
{
    struct placement placement = PLACEMENT_DEFAULT;
    char *text = format_or_exit("%s", policy);
    placement_map_by(&placement, text);
    free(text);
    return placement;
}

static uint32_t mask_of(struct cpuset cpuset)
{
    uint32_t mask = 0;
    for (size_t i = 0; i < PROCESSORS; i++)
        mask |= (uint32_t)CPU_ISSET_S(i, sizeof cpuset, cpuset.sets) << i;
    return mask;
}

static struct binding plan(const struct placement *placement)
{
    struct binding binding = binding_plan(placement_binding(placement));
    if (binding.spread.count == 1)
        for (size_t processor = 0; processor < PROCESSORS; processor++)
            CPU_SET_S(processor, sizeof *binding.spread.at, binding.spread.at->sets);
    return binding;
}

/* 0 if the rank cannot be bound. */
static uint32_t bound_mask(const struct binding *binding, struct binding_rank rank)
{
    struct cpuset cpuset;
    return binding_cpuset(binding, rank, &cpuset) ? mask_of(cpuset) : 0;
}

static void each_rank_gets_the_processors_that_its_mapping_means(void **state)
{
    (void)state;
    static const struct {
        const char *map_by;
        enum unit bind_to;
        uint32_t masks[5];
    } cases[] = {
        {"slot", UNIT_CORE, {0x0101, 0x0202, 0x0404, 0x0808, 0x1010}},
        {"slot", UNIT_HWTHREAD, {0x0001, 0x0100, 0x0002, 0x0200, 0x0004}},
        {"core", UNIT_HWTHREAD, {0x0001, 0x0002, 0x0004, 0x0008, 0x0010}},
        {"core", UNIT_PACKAGE, {0x0f0f, 0x0f0f, 0x0f0f, 0x0f0f, 0xf0f0}},
        {"socket", UNIT_UNKNOWN, {0x0f0f, 0xf0f0, 0x0f0f, 0xf0f0, 0x0f0f}},
        {"socket", UNIT_CORE, {0x0101, 0x1010, 0x0202, 0x2020, 0x0404}},
        {"ppr:2:socket", UNIT_CORE, {0x0101, 0x0202, 0x1010, 0x2020, 0x0404}},
        {"ppr:2:socket:PE=2", UNIT_UNKNOWN, {0x0303, 0x0c0c, 0x3030, 0xc0c0, 0x0303}},
        {"numa:pe=2", UNIT_CORE, {0x0303, 0x3030, 0x0c0c, 0xc0c0, 0x0303}},
        {"slot:PE=3", UNIT_UNKNOWN, {0x0707, 0x3838, 0xc1c1, 0x0e0e, 0x7070}},
        {"core:PE=2", UNIT_UNKNOWN, {0x0303, 0x0c0c, 0x3030, 0xc0c0, 0x0303}},
        {"core:PE=2", UNIT_HWTHREAD, {0x0101, 0x0202, 0x0404, 0x0808, 0x1010}},
        {"node:PE=2,HWTCPUS", UNIT_UNKNOWN, {0x0101, 0x0202, 0x0404, 0x0808, 0x1010}},
        {"socket:PE=9", UNIT_UNKNOWN, {0x0f0f, 0xf0f0, 0x0f0f, 0xf0f0, 0x0f0f}},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct placement placement = mapped_by(cases[i].map_by);
        placement.bind_to = cases[i].bind_to;
        struct binding binding = plan(&placement);
        for (uint32_t rank = 0; rank < LENGTH_OF(cases[i].masks); rank++) {
            uint32_t mask = bound_mask(&binding, (struct binding_rank){rank, 5, NULL});
            if (mask != cases[i].masks[rank])
                fail_msg("case %zu, %s: rank %u has %#x, not %#x", i, cases[i].map_by, rank, mask,
                         cases[i].masks[rank]);
        }
        binding_free(&binding);
    }
}

static void the_numbering_says_which_ranks_share_a_package(void **state)
{
    (void)state;
    static const struct {
        const char *map_by;
        char rank_by[12], bind_to[12];
        uint32_t masks[5];
    } cases[] = {
        {"socket", "core", "core", {0x0101, 0x0202, 0x0404, 0x1010, 0x2020}},
        {"socket", "fill", "socket", {0x0f0f, 0x0f0f, 0x0f0f, 0xf0f0, 0xf0f0}},
        {"socket", "slot", "core", {0x0101, 0x1010, 0x0202, 0x2020, 0x0404}},
        {"ppr:3:socket", "socket", "core", {0x0101, 0x1010, 0x0202, 0x2020, 0x0404}},
        {"slot", "slot", "core:2", {0x0303, 0x0c0c, 0x3030, 0xc0c0, 0x0303}},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct placement placement = mapped_by(cases[i].map_by);
        char *rank_by = format_or_exit("%s", cases[i].rank_by),
             *bind_to = format_or_exit("%s", cases[i].bind_to);
        placement_rank_by(&placement, rank_by);
        placement_bind_to(&placement, bind_to);
        struct binding binding = plan(&placement);
        for (uint32_t rank = 0; rank < 5; rank++)
            assert_int_equal(bound_mask(&binding, (struct binding_rank){rank, 5, NULL}),
                             cases[i].masks[rank]);
        binding_free(&binding);
        free(rank_by);
        free(bind_to);
    }
}

static void a_rankfile_counts_cores_within_the_host_or_a_package(void **state)
{
    (void)state;
    static const struct {
        const char *list;
        uint32_t mask;
    } cases[] = {{"5", 0x2020},     {"0-1,7", 0x8383}, {"1:0,2", 0x5050},
                 {"1:*", 0xf0f0},   {"*", 0xffff},     {"0:3,1:0-1", 0x3838},
                 {"1:1;0", 0x2121}, {"0-1:0", 0x1111}, {"8", 0},
                 {"1:4", 0},        {"2:0", 0},        {"0-99999999999999999999", 0}};
    struct placement placement = mapped_by("slot");
    placement.rankfile = "file";
    struct binding binding = plan(&placement);
    for (size_t i = 0; i < LENGTH_OF(cases); i++)
        assert_int_equal(bound_mask(&binding, (struct binding_rank){0, 1, cases[i].list}),
                         cases[i].mask);
    binding_free(&binding);
}

static void shares_for_openmp_divide_the_host_or_the_ranks_package(void **state)
{
    (void)state;
    static const struct {
        const char *map_by;
        uint32_t ranks, masks[3];
    } cases[] = {
        {"slot", 3, {0x0303, 0x1c1c, 0xe0e0}},   {"core", 4, {0x0303, 0x0c0c, 0x3030}},
        {"slot", 16, {0x0001, 0x0100, 0x0002}},  {"slot", 32, {0x0001, 0x0001, 0x0100}},
        {"socket", 3, {0x0303, 0xf0f0, 0x0c0c}}, {"ppr:2:socket", 3, {0x0303, 0x0c0c, 0xf0f0}},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct placement placement = mapped_by(cases[i].map_by);
        struct binding binding = plan(&placement);
        for (uint32_t rank = 0; rank < LENGTH_OF(cases[i].masks); rank++)
            assert_int_equal(
                mask_of(binding_share(&binding, (struct binding_rank){rank, cases[i].ranks, NULL})),
                cases[i].masks[rank]);
        binding_free(&binding);
    }
}

static void a_mapping_alone_confines_no_rank_to_a_core(void **state)
{
    (void)state;
    static const char *const policies[] = {"slot", "node",    "hwthread",
                                           "core", "l2cache", "ppr:1:core"};
    for (size_t i = 0; i < LENGTH_OF(policies); i++) {
        struct placement placement = mapped_by(policies[i]);
        assert_int_equal(placement_binding(&placement).unit, UNIT_NONE);
    }
}

static void a_mapping_gives_the_number_of_ranks(void **state)
{
    (void)state;
    static const struct {
        const char *map_by;
        uint32_t ranks;
    } cases[] = {{"socket", 16},   {"ppr:3:socket", 6},  {"ppr:1:core", 8},
                 {"slot:PE=4", 2}, {":PE=4:HWTCPUS", 4}, {":PE=99", 1}};
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        struct placement placement = mapped_by(cases[i].map_by);
        struct host_list list = {0};
        placement_fit(&placement, &list, PROCESSORS);
        assert_int_equal(list.slots, cases[i].ranks);
        free(list.hosts);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rank_gets_the_processors_that_its_mapping_means),
        cmocka_unit_test(the_numbering_says_which_ranks_share_a_package),
        cmocka_unit_test(a_rankfile_counts_cores_within_the_host_or_a_package),
        cmocka_unit_test(shares_for_openmp_divide_the_host_or_the_ranks_package),
        cmocka_unit_test(a_mapping_alone_confines_no_rank_to_a_core),
        cmocka_unit_test(a_mapping_gives_the_number_of_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
