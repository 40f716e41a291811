/* Writes what /sys/devices/system shows of a host with a regular shape. */
#ifndef TEST_SUPPORT_FAKE_HOST_H
#define TEST_SUPPORT_FAKE_HOST_H

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* As on x86, core C has the processors C, C + cores, and so on. */
struct fake_host {
    int cores, threads;
    int package, node, l3, l2; /* the cores in each; 0 if the kernel shows none */
    bool hides_caches;
    bool alternates_nodes; /* core C is on node C % nodes; `l3` and `package` are 0 */
    int offline_below;     /* the processors below this are offline */
};

static inline void fake_require(bool holds, const char *path)
{
    if (!holds) {
        perror(path);
        abort();
    }
}

static inline FILE *fake_create(const char *directory, const char *name)
{
    char path[1024];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "w");
    for (char *slash = path; !file && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        fake_require(mkdir(path, 0755) == 0 || errno == EEXIST, path);
    }
    fake_require(file || (file = fopen(path, "w")), path);
    return file;
}

static inline void fake_text(const char *directory, const char *name, const char *text)
{
    FILE *file = fake_create(directory, name);
    fprintf(file, "%s\n", text);
    fclose(file);
}

static inline int fake_group_of(const struct fake_host *host, int cpu, int cores)
{
    int core = cpu % host->cores;
    return host->alternates_nodes && cores == host->node ? core % (host->cores / cores)
                                                         : core / cores;
}

/* The online processors that are in the same group of `cores` as `cpu`. */
static inline void fake_list(const struct fake_host *host, const char *directory, const char *name,
                             int cpu, int cores)
{
    FILE *file = fake_create(directory, name);
    int group = fake_group_of(host, cpu, cores), count = host->cores * host->threads;
    const char *comma = "";
    for (int first = host->offline_below, end; first < count; first = end + 1) {
        for (end = first; end < count && fake_group_of(host, end, cores) == group;)
            end++;
        if (end > first)
            fprintf(file, "%s%d", comma, first);
        if (end > first + 1)
            fprintf(file, "-%d", end - 1);
        comma = end > first ? "," : comma;
    }
    fputc('\n', file);
    fclose(file);
}

/* `system` stands for /sys/devices/system. Files are slow to make, so a test may write only the
 * processors that its masks start with. */
static inline void fake_host_write_cpu(const struct fake_host *host, const char *system, int cpu)
{
    char own[512], name[600], target[64];
    snprintf(own, sizeof own, "%s/cpu/cpu%d", system, cpu);
    fake_list(host, system, "cpu/online", cpu, host->cores);
    fake_text(own, "online", cpu < host->offline_below ? "0" : "1");
    if (cpu < host->offline_below)
        return;
    fake_list(host, own, "topology/thread_siblings_list", cpu, 1);
    if (host->package)
        fake_list(host, own, "topology/core_siblings_list", cpu, host->package);
    if (host->node) {
        int node = fake_group_of(host, cpu, host->node);
        snprintf(name, sizeof name, "node/node%d/cpulist", node);
        fake_list(host, system, name, cpu, host->node);
        snprintf(name, sizeof name, "%s/node%d", own, node);
        snprintf(target, sizeof target, "../../node/node%d", node);
        fake_require(symlink(target, name) == 0 || errno == EEXIST, name);
    }
    /* The instruction cache is made wider than the data cache, to show which one is read. */
    const struct {
        const char *level, *type;
        int cores;
    } caches[] = {{"1", "Data", 1},
                  {"1", "Instruction", 2},
                  {"2", "Unified", host->l2},
                  {"3", "Unified", host->l3}};
    for (int i = 0; i < 4 && caches[i].cores && !host->hides_caches; i++) {
        snprintf(name, sizeof name, "%s/cache/index%d", own, i);
        fake_text(name, "level", caches[i].level);
        fake_text(name, "type", caches[i].type);
        fake_list(host, name, "shared_cpu_list", cpu, caches[i].cores);
    }
}

#endif
