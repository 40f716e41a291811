/* A driver for the registration cache that only counts, and memory to register with it. */
#ifndef TEST_UNIT_BTL_BASE_RCACHE_MOCK_H
#define TEST_UNIT_BTL_BASE_RCACHE_MOCK_H

#include "btl/base/rcache.h"
#include "test/unit/unit.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define PAGE ((size_t)sysconf(_SC_PAGESIZE))

struct mock_region {
    struct btl_region region;
    char *address;
    size_t bytes;
    enum btl_use use;
    uint64_t serial; /* the number of pins before this one */
};

struct mock {
    struct rcache *cache;
    uint64_t pins;
    size_t regions, bytes; /* pinned now */
    bool refuses_all;
    size_t capacity; /* in regions */
};

static inline struct btl_region *mock_pin(void *context, void *address, size_t bytes,
                                          enum btl_use use)
{
    struct mock *mock = context;
    if (mock->regions == mock->capacity || mock->refuses_all)
        return NULL;
    struct mock_region *made = malloc(sizeof *made);
    *made = (struct mock_region){
        .address = address, .bytes = bytes, .use = use, .serial = mock->pins++};
    mock->regions++;
    mock->bytes += bytes;
    return &made->region;
}

static inline void mock_unpin(void *context, struct btl_region *region)
{
    struct mock *mock = context;
    mock->regions--;
    mock->bytes -= ((struct mock_region *)region)->bytes;
    free(region);
}

static inline void mock_open(struct mock *mock, size_t regions, size_t bytes)
{
    *mock = (struct mock){.capacity = SIZE_MAX};
    mock->cache = rcache_open((struct rcache_driver){mock, mock_pin, mock_unpin},
                              (struct rcache_limits){regions, bytes});
    assert_non_null(mock->cache);
}

static inline void mock_close(struct mock *mock)
{
    rcache_close(mock->cache);
    assert_int_equal(mock->regions, 0);
}

/* Acquires and releases. True if that took no new registration. */
static inline bool hits(struct mock *mock, void *address, size_t bytes, enum btl_use use)
{
    uint64_t pins = mock->pins;
    struct btl_region *region = rcache_acquire(mock->cache, address, bytes, use);
    assert_non_null(region);
    rcache_release(mock->cache, region);
    return mock->pins == pins;
}

/* After a discard, nothing is kept from its range until every other thread has been seen outside
 * madvise, and ThreadSanitizer has a thread too. With no such thread, the first try must hit. */
static inline bool hits_after_grace(struct mock *mock, void *address, size_t bytes,
                                    enum btl_use use)
{
    enum { LINKS_WITH_CALLER_AND_WATCHER = 4, MOST_RETRIES = 20000 };
    struct stat threads;
    assert_int_equal(stat("/proc/self/task", &threads), 0);
    for (int retries = 0; !hits(mock, address, bytes, use); retries++) {
        if (threads.st_nlink <= LINKS_WITH_CALLER_AND_WATCHER || retries == MOST_RETRIES)
            return false;
        usleep(1000);
    }
    return true;
}

/* At `address` if that is not null. */
static inline char *map(void *address, size_t bytes)
{
    char *memory = mmap(address, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    return memory;
}

/* Fails this thread's system calls whose struct seccomp_data has `value` at `offset`. */
static inline bool deny(uint32_t offset, uint32_t value)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {.len = LENGTH_OF(steps), .filter = steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
           prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) == 0;
}

/* Asks the kernel, not the cache: a cache that never kept anything must fail, not be skipped. */
static inline bool kernel_can_watch(void)
{
    struct utsname system;
    int descriptor = (int)syscall(SYS_userfaultfd, 1 /* UFFD_USER_MODE_ONLY */);
    return descriptor >= 0 && close(descriptor) == 0 && uname(&system) == 0 &&
           strverscmp(system.release, "5.15") >= 0;
}

#endif
