/* Which GPU this process will use, where that can be known without starting CUDA's driver. Starting
 * it would fix CUDA_VISIBLE_DEVICES before the program has set it, and forbid the program to fork.
 */
#ifndef TERN_OPAL_ACCELERATOR_LOCATION_H
#define TERN_OPAL_ACCELERATOR_LOCATION_H

#include <stdbool.h>

enum { ACCELERATOR_BUS_ID_MAX = 32 };

/* The bus id, such as 0000:07:00.0, of the GPU of this thread's context, or else of the only one
 * that the process can see. `root` is a prefix for /proc and /dev; only tests pass other than "".
 */
bool accelerator_locate(const char *root, char bus_id[ACCELERATOR_BUS_ID_MAX]);

#endif
