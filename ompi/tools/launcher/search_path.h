/* Finding a program before it is run, where execvp's own search will not do. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_SEARCH_PATH_H
#define TERN_OMPI_TOOLS_LAUNCHER_SEARCH_PATH_H

#include <stdbool.h>

/* Whether this is a regular file that may be run. */
bool search_path_is_program(const char *path);

/* The path, from malloc, of the first `name` in `directories` that `accepts` agrees to; or null.
 * Colons separate the directories, which may be null. A name with a slash is its own path. */
char *search_path(const char *directories, const char *name, bool (*accepts)(const char *path));

/* Makes the command name its program's path, if that is in one of these directories. */
void search_path_resolve(const char *directories, char **command);

#endif
