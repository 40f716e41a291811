/* Reads the programs of a job from a file: Open MPI's appfile, or Hydra's configfile. Each line is
 * a part of the command line. A mistake ends mpirun with a message. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_APPFILE_H
#define TERN_OMPI_TOOLS_LAUNCHER_APPFILE_H

#include "ompi/tools/launcher/string_list.h"

#include <stdbool.h>

/* The file's words, with ":" after each line but the last. In Open MPI's files, // too begins a
 * comment. */
struct string_list appfile_read(const char *path, bool is_open_mpis);

#endif
