/* A forked child has a snapshot of the heap, and neither process can reach the other's. */
#include "opal/heap/fork.h"
#include "test/unit/opal/heap/in_child.h"

#include <pthread.h>
#include <sys/syscall.h>

static void each_side_keeps_its_own_bytes(void)
{
    char *written = filled(MIB, 1), *freed = filled(20 * MIB, 2), *childs = filled(20 * MIB, 3);
    int go[2];
    REQUIRE(pipe(go) == 0);
    pid_t child = fork();
    if (child == 0) {
        REQUIRE(read(go[0], &(char){0}, 1) == 1);
        REQUIRE(all_are(written, MIB, 1) && all_are(freed, 20 * MIB, 2));
        REQUIRE(!is_located(written, 1) && heap_descriptor() == -1 && !heap_mappings(NULL));
        memset(written, 5, MIB);
        REQUIRE(heap_free(childs) && resident(childs, 20 * MIB) == 0);
        char *fresh = filled(500 * KIB, 6);
        REQUIRE(is_located(fresh, 500 * KIB));
        pid_t grandchild = fork();
        if (grandchild == 0)
            _exit(!all_are(written, MIB, 5) || !all_are(fresh, 500 * KIB, 6));
        _exit(status_of(grandchild));
    }
    memset(written, 4, MIB);
    heap_free(freed);
    char *fresh = filled(500 * KIB, 7);
    REQUIRE(write(go[1], "", 1) == 1 && status_of(child) == 0);
    REQUIRE(all_are(written, MIB, 4) && all_are(childs, 20 * MIB, 3) &&
            all_are(fresh, 500 * KIB, 7));
    REQUIRE(is_located(written, MIB));
}

static void untouched_pages_stay_so_and_the_parent_keeps_no_copy(void)
{
    char *block = heap_allocate(1000 * MIB, 4096);
    block[0] = block[500 * MIB] = block[1000 * MIB - 1] = 1;
    REQUIRE(mprotect(block, 4096, PROT_NONE) == 0);
    size_t pages = file_bytes(), space = address_space();
    pid_t child = fork();
    if (child == 0) {
        REQUIRE(resident(block, 1000 * MIB) <= 8 * MIB);
        _exit(!block[0] || !block[500 * MIB] || !block[1000 * MIB - 1] || block[300 * MIB]);
    }
    REQUIRE(status_of(child) == 0 && file_bytes() == pages && address_space() < space + 100 * MIB);
}

static void blocks_among_holes_and_freed_ones_are_all_copied(void)
{
    enum { BLOCKS = 300 };
    char *blocks[BLOCKS];
    size_t sizes[BLOCKS], touched[BLOCKS];
    uint64_t seed = 1;
    for (size_t i = 0; i < BLOCKS; i++) {
        sizes[i] = 4096 + draw(&seed, 60000);
        touched[i] = draw(&seed, 2) ? sizes[i] : draw(&seed, (uint32_t)sizes[i]);
        blocks[i] = heap_allocate(sizes[i], 0);
        memset(blocks[i] + sizes[i] - touched[i], (int)i | 1, touched[i]);
    }
    for (size_t i = 0; i < BLOCKS; i += 3)
        heap_free(blocks[i]);
    pid_t child = fork();
    if (child == 0) {
        for (size_t i = 0; i < BLOCKS; i++)
            REQUIRE(i % 3 == 0 ||
                    (all_are(blocks[i] + sizes[i] - touched[i], touched[i], (int)i | 1) &&
                     heap_free(blocks[i])));
        _exit(0);
    }
    REQUIRE(status_of(child) == 0);
}

static atomic_bool stop;

/* Large blocks only: a sanitizer's own malloc may not survive a fork. */
static void *churn(void *unused)
{
    for (uint64_t seed = 1; !stop;) {
        char *block = heap_allocate(4096 + draw(&seed, draw(&seed, 8) ? 100000 : 100 * MIB), 0);
        *block = 1;
        heap_free(block);
    }
    return unused;
}

static void other_threads_may_allocate_during_a_fork(void)
{
    char *kept = filled(100 * KIB, 9);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, churn, NULL) == 0);
    for (int i = 0; i < 30; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(!all_are(kept, 100 * KIB, 9) || !heap_free(filled(MIB, 1)) || !heap_free(kept));
        REQUIRE(status_of(child) == 0);
    }
    stop = true;
    pthread_join(thread, NULL);
}

static void without_room_for_a_copy_the_child_can_exec_and_do_no_harm(void)
{
    char *block = heap_allocate(300 * MIB, 0);
    *block = 1;
    rlim_t limit = address_space() + 200 * MIB;
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){limit, RLIM_INFINITY}) == 0);
    pid_t child = fork();
    if (child == 0) {
        *(volatile char *)block = 2;
        _exit(0);
    }
    REQUIRE(status_of(child) == 128 + SIGSEGV);
    if ((child = fork()) == 0) {
        REQUIRE(heap_free(block));
        execlp("true", "true", NULL);
        _exit(1);
    }
    REQUIRE(status_of(child) == 0 && *block == 1);
}

static void a_child_made_without_the_handlers_cannot_write_to_its_parent(void)
{
    char *block = filled(MIB, 1);
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        syscall(SYS_exit, (*(volatile char *)block = 2));
    REQUIRE(status_of(child) == 128 + SIGSEGV && *block == 1);
}

/* A peer's write to the file could be lost once a fork has made the stack private. */
static void a_stack_is_never_shown_to_peers(void)
{
    char *stack = filled(MIB, 1);
    REQUIRE(is_located(stack, MIB));
    heap_note_stack(stack);
    REQUIRE(!is_located(stack + MIB / 2, 1) && all_are(stack, MIB, 1));
    REQUIRE(heap_free(stack) && is_located(filled(MIB, 2), MIB));
}

static void system_and_popen_copy_nothing(void)
{
    filled(32 * MIB, 1);
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    // NOLINTNEXTLINE(cert-env33-c)
    REQUIRE(system("true") == 0 && pclose(popen("true", "r")) == 0);
    getrusage(RUSAGE_SELF, &after);
    REQUIRE(after.ru_maxrss < before.ru_maxrss + 8000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_CHILD(each_side_keeps_its_own_bytes),
        IN_CHILD(untouched_pages_stay_so_and_the_parent_keeps_no_copy),
        IN_CHILD(blocks_among_holes_and_freed_ones_are_all_copied),
        IN_CHILD(other_threads_may_allocate_during_a_fork),
        IN_CHILD(without_room_for_a_copy_the_child_can_exec_and_do_no_harm),
        IN_CHILD(a_child_made_without_the_handlers_cannot_write_to_its_parent),
        IN_CHILD(a_stack_is_never_shown_to_peers),
        IN_CHILD(system_and_popen_copy_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
