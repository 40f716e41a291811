/* Domains, on fake /sys trees. */
#include "opal/sys/domain.h"
#include "opal/sys/sysfs.h"
#include "test/support/fake_host.h"
#include "test/unit/unit.h"

static const struct fake_host
    epyc = {.cores = 64, .threads = 2, .package = 32, .node = 16, .l3 = 4, .l2 = 1},
    sub_numa = {.cores = 32, .threads = 2, .package = 16, .node = 8, .l3 = 16, .l2 = 1};

static char root[16];

static int make_root(void **state)
{
    (void)state;
    snprintf(root, sizeof root, "domain-XXXXXX");
    return !mkdtemp(root);
}

static int remove_root(void **state)
{
    (void)state;
    char command[32];
    snprintf(command, sizeof command, "rm -r %s", root);
    return system(command);
}

static struct processors mask_on(const struct fake_host *host, const char *list)
{
    struct processors mask;
    char system[64];
    snprintf(system, sizeof system, "%s/sys/devices/system", root);
    fake_text(root, "mask", list);
    sysfs_list(root, "mask", &mask);
    for (int cpu = 0; cpu < host->cores * host->threads; cpu++) {
        if (!CPU_ISSET_S((size_t)cpu, sizeof mask, mask.sets))
            continue;
        fake_host_write_cpu(host, system, cpu);
        if (cpu >= host->offline_below)
            break;
    }
    return mask;
}

static uint32_t domain(const struct fake_host *host, const char *list)
{
    struct processors mask = mask_on(host, list);
    return domain_of_mask(root, &mask);
}

/* The masks between two "<" have one domain, which is lower than that of the next ones. */
static void expect_order(const struct fake_host *host, const char *order)
{
    char *words = strdup(order), *rest = words;
    int64_t last = -1;
    bool rises = true;
    for (const char *word; (word = strsep(&rest, " "));) {
        if (*word != '<') {
            uint32_t own = domain(host, word);
            if (own == UINT32_MAX || (rises ? own <= last : own != last))
                fail_msg("%s has the domain %#x, after %#x", word, own, (uint32_t)last);
            last = own;
        }
        rises = *word == '<';
    }
    free(words);
}

static void a_node_with_several_caches_has_a_domain_for_each(void **state)
{
    (void)state;
    expect_order(&epyc, "3-4 0-15,64-79 < 0 3 64 0-3,64-67 < 4 71 < 12 < 16-31 < 16 83 < 63 127");
    assert_int_equal(domain(&epyc, "15-16"), UINT32_MAX);
    assert_int_equal(domain(&epyc, "0-127"), UINT32_MAX);
}

static void a_cache_that_spans_nodes_has_a_domain_for_each(void **state)
{
    (void)state;
    expect_order(&sub_numa, "0 7 0-7,32-39 < 8 47 < 16 < 24-31");
    assert_int_equal(domain(&sub_numa, "7-8"), UINT32_MAX);
}

/* Here the lists of the nodes have thousands of characters, too. */
static void the_node_counts_before_the_cache(void **state)
{
    (void)state;
    struct fake_host host = {2048, 1, .node = 1024, .l2 = 1, .alternates_nodes = true};
    expect_order(&host, "0,2046 < 0 < 2046 < 1,2047 < 1 < 2047");
}

static void without_caches_a_domain_is_a_node(void **state)
{
    (void)state;
    struct fake_host host = epyc;
    host.hides_caches = true;
    expect_order(&host, "0 15 0-15 < 16 95");
}

static void without_numa_the_host_is_one_node(void **state)
{
    (void)state;
    struct fake_host host = {8, 1, .package = 8, .l2 = 4};
    expect_order(&host, "0-7 < 0 3 < 4-7");
}

static void offline_processors_do_not_count(void **state)
{
    (void)state;
    struct fake_host host = epyc;
    host.offline_below = 5;
    expect_order(&host, "5 3-7 68 < 8 < 64 0,67");
    assert_int_equal(domain(&host, "0-4"), UINT32_MAX);
}

static void without_sysfs_nothing_is_known(void **state)
{
    (void)state;
    assert_int_equal(domain_of_this_process(root), UINT32_MAX);
    assert_int_equal(domain(&epyc, ""), UINT32_MAX);
}

static void this_process_has_the_domain_of_its_mask(void **state)
{
    (void)state;
    struct processors mask = {0};
    assert_int_equal(sched_getaffinity(0, sizeof mask, mask.sets), 0);
    assert_int_equal(domain_of_this_process(""), domain_of_mask("", &mask));
}

int main(void)
{
#define ON_A_TREE(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)
    const struct CMUnitTest tests[] = {
        ON_A_TREE(a_node_with_several_caches_has_a_domain_for_each),
        ON_A_TREE(a_cache_that_spans_nodes_has_a_domain_for_each),
        ON_A_TREE(the_node_counts_before_the_cache),
        ON_A_TREE(without_caches_a_domain_is_a_node),
        ON_A_TREE(without_numa_the_host_is_one_node),
        ON_A_TREE(offline_processors_do_not_count),
        ON_A_TREE(without_sysfs_nothing_is_known),
        cmocka_unit_test(this_process_has_the_domain_of_its_mask),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
