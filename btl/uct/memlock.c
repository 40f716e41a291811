#include "btl/uct/memlock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    SHORTEST_QUEUE = 128,
    BYTES_PER_ENTRY = 20 << 10, /* buffers to receive and send, on rc and ud */
    FIXED_BYTES = 3 << 20,      /* the adapter's queues */
    ROOM_PER_ENTRY = 64 << 10,  /* which leaves two thirds to the program */
};

static size_t allowance; /* changed only while nothing is taken */
static atomic_size_t taken;

/* CAP_IPC_LOCK counts only outside a user namespace, so the kernel is asked. No page is touched. */
static bool is_exempt(size_t limit)
{
    size_t bytes = limit + (1 << 20);
    void *probe = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    return probe != MAP_FAILED && munmap(probe, bytes) == 0;
}

static size_t pinned_by_others(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    size_t kilobytes = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmPin:", strlen("VmPin:")) == 0)
            kilobytes = strtoull(line + strlen("VmPin:"), NULL, 10);
    if (status)
        fclose(status);
    return kilobytes << 10;
}

static struct rlimit raised_limit(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return (struct rlimit){limit.rlim_max, limit.rlim_max};
}

size_t memlock_queue_length(void)
{
    if (!taken) {
        rlim_t limit = raised_limit().rlim_max;
        allowance = limit > SIZE_MAX / 2 || is_exempt(limit)
                        ? SIZE_MAX
                        : limit - size_min(limit, pinned_by_others());
    }
    return size_max(SHORTEST_QUEUE, size_min((allowance - taken) / ROOM_PER_ENTRY, FULL_QUEUE));
}

enum tern_status memlock_set_aside(const struct btl_host *host, size_t queue_length, size_t *bytes)
{
    struct rlimit limit = raised_limit();
    size_t needed = FIXED_BYTES + queue_length * BYTES_PER_ENTRY;
    if (!memlock_take(needed))
        return btl_fail(host, TERN_UNAVAILABLE,
                        "UCX needs %zu KiB of locked memory for each adapter, and the limit "
                        "(ulimit -l) is %zu KiB; raise it, best to unlimited",
                        needed >> 10, (size_t)limit.rlim_max >> 10);
    if (allowance != SIZE_MAX)
        setrlimit(RLIMIT_MEMLOCK, &limit);
    *bytes = needed;
    return TERN_OK;
}

bool memlock_take(size_t bytes)
{
    if (atomic_fetch_add(&taken, bytes) + bytes <= allowance)
        return true;
    taken -= bytes;
    return false;
}

void memlock_return(size_t bytes)
{
    taken -= bytes;
}
