/* The memory that is left, as the host and both kinds of control group report it. */
#include "opal/heap/headroom.h"
#include "test/unit/unit.h"

#include <stdio.h>

static char root[] = "/tmp/tern-headroom-XXXXXX";

static void shell(const char *script)
{
    char command[1024];
    snprintf(command, sizeof command, "set -e; cd %s; %s", root, script);
    assert_int_equal(system(command), 0); // NOLINT(cert-env33-c)
}

static void the_tightest_limit_counts_and_cached_files_do_not(void **state)
{
    (void)state;
    assert_non_null(mkdtemp(root));
    assert_int_equal(heap_headroom(root), UINT64_MAX);
    shell("mkdir -p proc/self sys/fs/cgroup/job/step sys/fs/cgroup/memory/job;"
          "printf 'MemFree: 1 kB\\nMemAvailable:  90 kB\\nSwapFree: 10 kB\\n' >proc/meminfo");
    assert_int_equal(heap_headroom(root), 100 * 1024);
    shell("echo 0::/job/step >proc/self/cgroup; cd sys/fs/cgroup/job; echo max >step/memory.max;"
          "echo 9000 >memory.max;"
          "printf 'inactive_anon 7\\nanon 1000\\nfile 7000\\nshmem 2000\\n' >memory.stat");
    assert_int_equal(heap_headroom(root), 6000);
    shell("printf '5:cpu:/job\\n4:memory:/job\\n' >proc/self/cgroup; cd sys/fs/cgroup/memory/job;"
          "echo 500 >memory.limit_in_bytes;"
          "printf 'total_cache 400\\ntotal_rss 100\\ntotal_shmem 50\\n' >memory.stat");
    assert_int_equal(heap_headroom(root), 350);
    shell("echo 100 >sys/fs/cgroup/memory/job/memory.limit_in_bytes");
    assert_int_equal(heap_headroom(root), 0);
    shell("rm -r \"$PWD\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_limit_counts_and_cached_files_do_not)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
