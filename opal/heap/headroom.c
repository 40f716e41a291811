#include "opal/heap/headroom.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char text[8192];

/* Fills `text`, with nothing if the file cannot be read. */
static void load(const char *directory, const char *name)
{
    static char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, sizeof text - 1);
    text[length > 0 ? length : 0] = '\0';
    if (file >= 0)
        close(file);
}

/* The number after `key` at the start of a line; 0 if there is none. */
static uint64_t number_after(const char *key)
{
    for (const char *at = text; (at = strstr(at, key)); at++)
        if (at == text || at[-1] == '\n')
            return strtoull(at + strlen(key), NULL, 10);
    return 0;
}

/* Cached files are not counted as used, since the kernel would drop them. */
static uint64_t left_in_group(const char *directory, bool unified)
{
    load(directory, unified ? "memory.max" : "memory.limit_in_bytes");
    uint64_t limit = strtoull(text, NULL, 10);
    if (!limit)
        return UINT64_MAX;
    load(directory, "memory.stat");
    uint64_t used = unified ? number_after("anon ") + number_after("shmem ")
                            : number_after("total_rss ") + number_after("total_shmem ");
    return limit > used ? limit - used : 0;
}

uint64_t heap_headroom(const char *root)
{
    static char groups[sizeof text], directory[PATH_MAX];
    load(root, "proc/meminfo");
    uint64_t least =
        *text ? (number_after("MemAvailable:") + number_after("SwapFree:")) * 1024 : UINT64_MAX;

    /* A line is "number:controllers:path". The unified hierarchy names no controller. */
    load(root, "proc/self/cgroup");
    memcpy(groups, text, sizeof text);
    for (char *rest = groups, *line; (line = strsep(&rest, "\n"));) {
        bool unified = strncmp(line, "0::", 3) == 0;
        char *path = strstr(line, ":/");
        if (!path || !(unified || strstr(line, ":memory:")))
            continue;
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = '\0';
            snprintf(directory, sizeof directory, "%s/sys/fs/cgroup%s%s", root,
                     unified ? "" : "/memory", path + 1);
            uint64_t left = left_in_group(directory, unified);
            least = left < least ? left : least;
        }
    }
    return least;
}
