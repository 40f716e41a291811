/* Cores as Open MPI's rankfiles and --cpu-set name them: 0-3,8 for the host's cores, 1:0-2 for
 * cores of package 1, or 0:*;1:0 for several such lists. The numbers are logical ones, which count
 * only what the affinity mask allows. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_CPU_LIST_H
#define TERN_OMPI_TOOLS_LAUNCHER_CPU_LIST_H

#include "ompi/tools/launcher/string_list.h"
#include "ompi/tools/launcher/topology.h"

#include <stdbool.h>

/* Whether it is written correctly. */
bool cpu_list_is_valid(const char *text);

/* False if this host lacks one of the cores or packages. */
bool cpu_list_resolve(const char *text, const struct cpusets *cores, const struct cpusets *packages,
                      struct cpuset *cpuset);

/* Binds the calling process to them. `core` is the unit that the list counts. */
bool cpu_list_confine(const char *text, enum unit core);

/* For each number of a list of plain cores, in the order written: the number that the core has once
 * the process is confined to the list. The list is empty if the text has packages or `*`. */
struct string_list cpu_list_order(const char *text);

#endif
