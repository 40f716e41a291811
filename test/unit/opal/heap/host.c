/* The heap on hosts that are short of memory, or strict about it. Each test shows its child another
 * file in /proc, in a mount namespace of its own. */
#include "test/unit/opal/heap/in_child.h"

#include <sched.h>
#include <sys/mount.h>

static bool enter_namespace(void)
{
    return (unshare(CLONE_NEWNS) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0) &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static void pretend(const char *path, const char *text)
{
    char name[] = "/tmp/tern-host-XXXXXX";
    int file = mkstemp(name);
    bool mounted = dprintf(file, "%s", text) > 0 && enter_namespace() &&
                   mount(name, path, NULL, MS_BIND, NULL) == 0;
    unlink(name);
    REQUIRE(mounted);
}

static void memory_is_private_under_strict_accounting(void)
{
    pretend("/proc/sys/vm/overcommit_memory", "2\n");
    REQUIRE(!is_shared(filled(MIB, 1)) && heap_descriptor() == -1);
}

static void fork_makes_no_copy_that_would_exhaust_the_host(void)
{
    pretend("/proc/meminfo", "MemAvailable: 20000 kB\n");
    volatile char *block = filled(30 * MIB, 1);
    pid_t child = fork();
    if (child == 0)
        _exit(*block = 2);
    REQUIRE(status_of(child) == 128 + SIGSEGV && *block == 1);
}

int main(void)
{
    pid_t probe = fork();
    if (probe == 0)
        _exit(!enter_namespace());
    if (status_of(probe)) {
        puts("mount namespaces cannot be created");
        return 77;
    }
    const struct CMUnitTest tests[] = {IN_CHILD(memory_is_private_under_strict_accounting),
                                       IN_CHILD(fork_makes_no_copy_that_would_exhaust_the_host)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
