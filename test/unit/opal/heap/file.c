/* The heap works under any limit that malloc works under, and touches no file but its own. */
#include "test/unit/btl/base/rcache_mock.h"
#include "test/unit/opal/heap/in_child.h"

#include <fcntl.h>

static void check_private_memory(void)
{
    char *block = filled(20 * MIB, 1);
    REQUIRE(!is_located(block, 1) && !is_shared(block) && heap_descriptor() == -1);
    pid_t child = fork();
    if (child == 0)
        _exit(!all_are(block, 20 * MIB, 1) || !heap_free(block));
    REQUIRE(status_of(child) == 0 && all_are(block, 20 * MIB, 1));
    REQUIRE(heap_free(block) && resident(block, 20 * MIB) == 0);
}

static void memory_is_private_under_a_limit_on_file_size(void)
{
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100 * MIB, 100 * MIB}) == 0);
    check_private_memory();
}

static void memory_is_private_without_memfd(void)
{
    REQUIRE(deny(offsetof(struct seccomp_data, nr), SYS_memfd_create));
    check_private_memory();
}

static void memory_is_private_while_no_descriptor_is_free(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}) == 0);
    REQUIRE(!is_located(filled(MIB, 1), 1));
    REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    REQUIRE(is_located(filled(3 * MIB, 1), 3 * MIB));
}

static void a_size_that_malloc_refuses_is_refused(void)
{
    for (size_t bytes = 1024 * MIB; bytes; bytes *= 16) {
        void *mapped =
            mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mapped == MAP_FAILED)
            REQUIRE(!heap_allocate(bytes, 0));
        else
            munmap(mapped, bytes);
    }
    REQUIRE(!heap_allocate(SIZE_MAX - 4096, 0) && !heap_allocate(MIB, SIZE_MAX / 2 + 1));
}

static void the_cache_makes_way_when_address_space_is_short(void)
{
    heap_free(filled(7 * MIB, 1));
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){address_space() + 100 * MIB, RLIM_INFINITY}) ==
            0);
    REQUIRE(is_located(heap_allocate(101 * MIB, 0), 101 * MIB));
}

static void a_file_that_takes_the_descriptor_is_left_alone(void)
{
    char *kept = filled(MIB, 1), *freed = filled(20 * MIB, 2);
    int number = heap_descriptor(), other = memfd_create("other", 0);
    off_t offset = (off_t)(uintptr_t)freed;
    REQUIRE(pwrite(other, "x", 1, offset) == 1 && dup2(other, number) == number);
    struct stat before, after;
    fstat(other, &before);

    REQUIRE(heap_descriptor() == -1 && heap_free(freed));
    REQUIRE(!is_located(filled(30 * MIB, 3), 1));
    pid_t child = fork();
    if (child == 0)
        _exit(!all_are(kept, MIB, 1) || fcntl(number, F_GETFD) < 0);
    REQUIRE(status_of(child) == 0 && fstat(other, &after) == 0);
    REQUIRE(after.st_size == before.st_size && after.st_blocks == before.st_blocks);
    REQUIRE(lseek(other, 0, SEEK_CUR) == 0);
}

static void the_file_is_no_standard_stream_and_closes_on_exec(void)
{
    close(STDOUT_FILENO);
    filled(MIB, 1);
    REQUIRE(heap_descriptor() > STDERR_FILENO && fcntl(heap_descriptor(), F_GETFD) == FD_CLOEXEC);
}

int main(void)
{
    const struct CMUnitTest tests[] = {IN_CHILD(memory_is_private_under_a_limit_on_file_size),
                                       IN_CHILD(memory_is_private_without_memfd),
                                       IN_CHILD(memory_is_private_while_no_descriptor_is_free),
                                       IN_CHILD(a_size_that_malloc_refuses_is_refused),
                                       IN_CHILD(the_cache_makes_way_when_address_space_is_short),
                                       IN_CHILD(a_file_that_takes_the_descriptor_is_left_alone),
                                       IN_CHILD(the_file_is_no_standard_stream_and_closes_on_exec)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
