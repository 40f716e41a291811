/* Each of mpirun's options: its names, its help and what it does. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_OPTION_TABLE_H
#define TERN_OMPI_TOOLS_LAUNCHER_OPTION_TABLE_H

#include "ompi/tools/launcher/options.h"

/* Takes the option that `words` begin with, and returns the words after its values. */
char **option_parse(struct options *options, char **words);

/* Ends mpirun with a message about `what` unless `text` is such a number. */
uint32_t option_number(const char *what, const char *text, int32_t min, int32_t max);

/* The same for a time, which may end in s, m or h. */
uint32_t option_seconds(const char *what, const char *text);

#endif
