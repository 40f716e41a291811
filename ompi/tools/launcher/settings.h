/* Parameters from mpirun's command line. They go into its own environment, which all the ranks
 * inherit. A mistake ends mpirun with a message. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_SETTINGS_H
#define TERN_OMPI_TOOLS_LAUNCHER_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

/* As --mca does. */
void settings_set(const char *name, const char *text);

/* The same for a path, which is made absolute. */
void settings_set_path(const char *name, const char *path);

/* Whether NAME=VALUE would replace what --mca has set. */
bool settings_outrank(const char *assignment);

/* Adds files, separated by commas, after those of earlier calls. Cuts `paths` up in place. */
void settings_add_files(char *paths);

/* Reports a bad parameter file here, once, instead of in every rank. With `values`, also a bad
 * value. */
void settings_check(bool values);

/* The value of one of the engine's sizes or times. */
size_t settings_number(const char *name);

/* Whether a switch is on. A bad value counts as off, and is left for MPI_Init to report. */
bool settings_is_on(const char *name);

#endif
