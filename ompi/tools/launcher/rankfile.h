/* Reads Open MPI's rankfile, whose lines are `rank N=HOST slot=CORES`. HOST may be +nI, the host
 * with index I in the hostfile or allocation. A mistake ends mpirun with a message. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_RANKFILE_H
#define TERN_OMPI_TOOLS_LAUNCHER_RANKFILE_H

#include "ompi/tools/launcher/rank_map.h"

struct rankfile {
    const char *path;
    uint32_t count; /* one more than its highest rank */
    struct rankfile_line *lines;
};

/* Adds the hosts that `list` lacks to it. */
struct rankfile rankfile_read(const char *path, struct host_list *list);

/* The map of the first `ranks`. Frees the file. */
struct rank_map rankfile_map(struct rankfile *file, const struct host_list *list, uint32_t ranks);

#endif
