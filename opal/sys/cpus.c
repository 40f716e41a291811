#include "opal/sys/cpus.h"

#include "opal/sys/sysfs.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

size_t cpus_allowed(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return (size_t)CPU_COUNT(&allowed);
    return (size_t)sysconf(_SC_NPROCESSORS_ONLN); /* more than a cpu_set_t holds */
}

bool cpus_of_openmp(cpu_set_t *cpus)
{
    if (!getenv("OMP_PROC_BIND") && !getenv("OMP_PLACES") && !getenv("GOMP_CPU_AFFINITY"))
        return false;
    void *library = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return false;
    int (*count_places)(void), (*count_cpus)(int place);
    void (*list_cpus)(int place, int *ids);
    *(void **)&count_places = dlsym(library, "omp_get_num_places");
    *(void **)&count_cpus = dlsym(library, "omp_get_place_num_procs");
    *(void **)&list_cpus = dlsym(library, "omp_get_place_proc_ids");
    int places =
        count_places && count_cpus && list_cpus && sched_getaffinity(0, sizeof *cpus, cpus) == 0
            ? count_places()
            : 0;
    for (int place = 0, ids[CPU_SETSIZE]; place < places; place++) {
        int count = count_cpus(place);
        if (count > CPU_SETSIZE)
            continue;
        list_cpus(place, ids);
        for (int i = 0; i < count; i++)
            CPU_SET((size_t)ids[i], cpus);
    }
    dlclose(library);
    return places > 0;
}

/* The number at index `position` on a file's first line; 0 if it is missing or is "max". */
static double read_number(const char *directory, const char *name, int position)
{
    char line[SYSFS_TEXT_MAX], *next = line;
    sysfs_line(directory, name, line);
    double number = 0;
    for (int i = 0; i <= position; i++)
        number = (double)strtoll(next, &next, 10);
    return number;
}

static double quota_of_group(const char *directory, bool unified)
{
    double quota = read_number(directory, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota <= 0)
        return HUGE_VAL;
    double period = unified ? read_number(directory, "cpu.max", 1)
                            : read_number(directory, "cpu.cfs_period_us", 0);
    return period > 0 ? quota / period : HUGE_VAL;
}

double cpus_quota(const char *root)
{
    char line[PATH_MAX / 2], directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%s/proc/self/cgroup", root);
    FILE *file = fopen(directory, "re");
    double least = HUGE_VAL;

    /* A line is "number:controllers:path". The unified hierarchy names no controller. */
    while (file && fgets(line, sizeof line, file)) {
        bool unified = strncmp(line, "0::", 3) == 0;
        char *path = strstr(line, ":/");
        if (!path || !(unified || strstr(line, ":cpu,") || strstr(line, ":cpu:")))
            continue;
        path[strcspn(path, "\n")] = '\0';
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = '\0';
            snprintf(directory, sizeof directory, "%s/sys/fs/cgroup%s%s", root,
                     unified ? "" : "/cpu", path + 1);
            double quota = quota_of_group(directory, unified);
            least = quota < least ? quota : least;
        }
    }
    if (file)
        fclose(file);
    return least;
}

bool cpus_are_amd(void)
{
#if defined(__x86_64__)
    __builtin_cpu_init();
    return __builtin_cpu_is("amd");
#else
    return false;
#endif
}

bool cpus_are_zen5(void)
{
#if defined(__x86_64__)
    return cpus_are_amd() && __builtin_cpu_supports("avx512vp2intersect");
#else
    return false;
#endif
}
