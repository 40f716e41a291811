#include "ompi/tools/launcher/search_path.h"

#include "ompi/tools/launcher/report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool search_path_is_program(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

char *search_path(const char *directories, const char *name, bool (*accepts)(const char *path))
{
    if (strchr(name, '/'))
        return accepts(name) ? format_or_exit("%s", name) : NULL;
    while (directories && *directories) {
        size_t length = strcspn(directories, ":");
        char *path = format_or_exit("%.*s/%s", (int)length, directories, name);
        if (length && accepts(path))
            return path;
        free(path);
        directories += length + (directories[length] == ':');
    }
    return NULL;
}

void search_path_resolve(const char *directories, char **command)
{
    char *path = directories ? search_path(directories, *command, search_path_is_program) : NULL;
    if (path)
        *command = path;
}
