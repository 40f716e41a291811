/* How much more memory this process could touch before the kernel kills something. */
#ifndef TERN_OPAL_HEAP_HEADROOM_H
#define TERN_OPAL_HEAP_HEADROOM_H

#include <stdint.h>

/* In bytes: the least that the host and the process's control groups have left, or UINT64_MAX if
 * none says. `root` is put before /proc and /sys. It calls no malloc and needs little stack, so it
 * is not reentrant. */
uint64_t heap_headroom(const char *root);

#endif
