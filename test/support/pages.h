/* What the kernel says about this process's memory, for tests of the heap. */
#ifndef TEST_SUPPORT_PAGES_H
#define TEST_SUPPORT_PAGES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Counts the shared mappings of heaps: all of them, or those that hold `address`. */
static inline size_t heap_mappings(const void *address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    size_t count = 0;
    for (char line[512], *at; fgets(line, sizeof line, maps);) {
        uintptr_t start = strtoull(line, &at, 16), end = strtoull(at + 1, &at, 16);
        count += at[4] == 's' && strstr(at, "/memfd:tern-heap") &&
                 (!address || (start <= (uintptr_t)address && (uintptr_t)address < end));
    }
    fclose(maps);
    return count;
}

static inline bool is_shared(const void *address)
{
    return address && heap_mappings(address);
}

/* The bytes of the range that have pages; 0 if it is not mapped. */
static inline size_t resident(const void *address, size_t bytes)
{
    size_t page = (size_t)getpagesize(), skew = (uintptr_t)address % page, found = 0;
    size_t pages = (skew + bytes + page - 1) / page;
    unsigned char *present =
        mmap(NULL, pages, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mincore((char *)address - skew, pages * page, present) == 0)
        for (size_t i = 0; i < pages; i++)
            found += present[i] & 1 ? page : 0;
    munmap(present, pages);
    return found;
}

static inline size_t address_space(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    size_t pages = fgets(line, sizeof line, file) ? strtoull(line, NULL, 10) : 0;
    fclose(file);
    return pages * (size_t)getpagesize();
}

static inline long page_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

static inline bool all_are(const void *address, size_t bytes, int value)
{
    const unsigned char *at = address;
    return !bytes || (*at == (unsigned char)value && memcmp(at, at + 1, bytes - 1) == 0);
}

/* As a shell gives it. */
static inline int status_of(pid_t child)
{
    int status;
    if (waitpid(child, &status, 0) != child)
        return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

#endif
