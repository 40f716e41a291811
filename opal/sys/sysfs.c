#include "opal/sys/sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From malloc, or null. */
static char *first_line(const char *directory, const char *name)
{
    char path[PATH_MAX], *line = NULL;
    int length = snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = length < (int)sizeof path ? fopen(path, "re") : NULL;
    if (!file)
        return NULL;
    if (getline(&line, &(size_t){0}, file) < 0) {
        free(line);
        line = NULL;
    }
    fclose(file);
    return line;
}

const char *sysfs_line(const char *directory, const char *name, char text[SYSFS_TEXT_MAX])
{
    char *line = first_line(directory, name);
    snprintf(text, SYSFS_TEXT_MAX, "%s", line ? line : "");
    text[strcspn(text, "\n")] = '\0';
    free(line);
    return text;
}

int sysfs_list(const char *directory, const char *name, struct processors *set)
{
    char *line = first_line(directory, name);
    *set = (struct processors){0};
    for (char *next = line; next && isdigit((unsigned char)*next); next += *next == ',') {
        size_t first = strtoul(next, &next, 10);
        size_t last = *next == '-' ? strtoul(next + 1, &next, 10) : first;
        for (size_t at = first; at <= last && at < PROCESSORS_MAX; at++)
            CPU_SET_S(at, sizeof *set, set->sets);
    }
    free(line);
    return CPU_COUNT_S(sizeof *set, set->sets);
}

int sysfs_highest(const char *directory, const char *prefix)
{
    DIR *entries = opendir(directory);
    if (!entries)
        return -1;
    long highest = -1;
    size_t length = strlen(prefix);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const char *name = entry->d_name;
        if (strncmp(name, prefix, length) != 0 || !isdigit((unsigned char)name[length]))
            continue;
        long number = strtol(name + length, NULL, 10);
        highest = number > highest && number <= INT_MAX ? number : highest;
    }
    closedir(entries);
    return (int)highest;
}
