/* The CPU quota, read from a mock cgroup tree. */
#include "opal/sys/cpus.h"
#include "test/unit/unit.h"

#include <math.h>
#include <stdio.h>

static double quota_given(const char *files)
{
    char root[] = "quota-XXXXXX", command[1000];
    assert_non_null(mkdtemp(root));
    snprintf(command, sizeof command,
             "cd %s && mkdir -p proc/self sys/fs/cgroup/a/b sys/fs/cgroup/cpu/a && "
             "cd sys/fs/cgroup && self=../../../proc/self/cgroup && %s",
             root, files);
    assert_int_equal(system(command), 0);
    double quota = cpus_quota(root);
    snprintf(command, sizeof command, "rm -r %s", root);
    assert_int_equal(system(command), 0);
    return quota;
}

static void the_tightest_quota_above_the_process_counts(void **state)
{
    (void)state;
    assert_true(isinf(quota_given("true")));
    assert_true(isinf(quota_given("echo 0::/ >$self; echo max 100000 >cpu.max")));
    assert_true(quota_given("echo 0::/ >$self; echo 50000 100000 >cpu.max") == 0.5);
    assert_true(quota_given("echo 0::/a/b >$self; echo 300000 100000 >a/b/cpu.max; "
                            "echo 150000 100000 >a/cpu.max") == 1.5);
    assert_true(quota_given("printf '5:cpuset:/\\n4:cpu,cpuacct:/a\\n' >$self; cd cpu; "
                            "echo -1 >cpu.cfs_quota_us; echo 200000 >a/cpu.cfs_quota_us; "
                            "echo 100000 >a/cpu.cfs_period_us") == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_quota_above_the_process_counts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
