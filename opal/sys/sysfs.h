/* Reads the kernel's small files under /sys. One that is missing counts as empty. */
#ifndef TERN_OPAL_SYS_SYSFS_H
#define TERN_OPAL_SYS_SYSFS_H

#include <sched.h>

enum { SYSFS_TEXT_MAX = 1024, PROCESSORS_MAX = 8192 /* as many as Linux can have */ };

struct processors {
    cpu_set_t sets[PROCESSORS_MAX / CPU_SETSIZE];
};

/* The file's first line. Returns `text`. */
const char *sysfs_line(const char *directory, const char *name, char text[SYSFS_TEXT_MAX]);

/* The members of a list of any length, such as 0-15,128-143. Returns their count. */
int sysfs_list(const char *directory, const char *name, struct processors *set);

/* The highest N for which the directory has an entry named PREFIX and N; -1 if there is none. */
int sysfs_highest(const char *directory, const char *prefix);

#endif
