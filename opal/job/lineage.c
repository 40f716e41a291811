#include "opal/job/lineage.h"

#include "opal/util/prefix.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The number that follows a label at the start of a record in a file about the process; or -1. */
static long number_in(pid_t process, const char *name, char separator, const char *const *labels,
                      int base)
{
    char path[64], *record = NULL;
    snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    long number = -1;
    for (size_t room = 0; number < 0 && getdelim(&record, &room, separator, file) > 0;) {
        const char *label = prefix_find(record, labels);
        if (label)
            number = strtol(record + strlen(label), NULL, base);
    }
    free(record);
    fclose(file);
    return number;
}

pid_t lineage_parent(pid_t process)
{
    long parent = number_in(process, "status", '\n', PREFIXES("PPid:"), 10);
    return parent < 0 ? 0 : (pid_t)parent;
}

long lineage_rank(pid_t process)
{
    return number_in(process, "environ", '\0', PREFIXES("PMI_RANK=", "PMIX_RANK="), 10);
}

bool lineage_shares_variable(pid_t process, const char *name)
{
    char label[64];
    snprintf(label, sizeof label, "%s=", name);
    const char *own = getenv(name);
    long theirs = number_in(process, "environ", '\0', PREFIXES(label), 10);
    return own && theirs >= 0 && theirs == strtol(own, NULL, 10);
}

bool lineage_closes_on_exec(pid_t process, int descriptor)
{
    char name[32];
    snprintf(name, sizeof name, "fdinfo/%d", descriptor);
    return number_in(process, name, '\n', PREFIXES("flags:"), 8) & O_CLOEXEC;
}
