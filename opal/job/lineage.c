#include "opal/job/lineage.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The number that follows `label` at the start of a record in a file about the process; or -1. */
static long number_in(pid_t process, const char *name, char separator, const char *label, int base)
{
    char path[64], *record = NULL;
    snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    long number = -1;
    for (size_t room = 0; number < 0 && getdelim(&record, &room, separator, file) > 0;)
        if (strncmp(record, label, strlen(label)) == 0)
            number = strtol(record + strlen(label), NULL, base);
    free(record);
    fclose(file);
    return number;
}

pid_t lineage_parent(pid_t process)
{
    long parent = number_in(process, "status", '\n', "PPid:", 10);
    return parent < 0 ? 0 : (pid_t)parent;
}

bool lineage_shares_variable(pid_t process, const char *name)
{
    char label[64];
    snprintf(label, sizeof label, "%s=", name);
    const char *own = getenv(name);
    long theirs = number_in(process, "environ", '\0', label, 10);
    return own && theirs >= 0 && theirs == strtol(own, NULL, 10);
}

bool lineage_closes_on_exec(pid_t process, int descriptor)
{
    char name[32];
    snprintf(name, sizeof name, "fdinfo/%d", descriptor);
    return number_in(process, name, '\n', "flags:", 8) & O_CLOEXEC;
}
