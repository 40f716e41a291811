/* For modules that load a network library. Such a library leaves its descriptors to the programs
 * that the rank starts, and its sockets would then outlive the rank and hide its death. */
#ifndef TERN_BTL_DESCRIPTORS_H
#define TERN_BTL_DESCRIPTORS_H

#include <stdbool.h>
#include <stddef.h>

/* Those that are the program's. */
struct descriptors {
    size_t count;
    bool *is_open; /* by number */
};

/* Call this before the library is set up, and descriptors_claim afterwards. */
struct descriptors descriptors_list(void);

/* Makes the new ones close on exec. For a library that will make `sockets` more, it raises the
 * soft limit if need be, and has a forked child close all that the library polls. */
void descriptors_claim(struct descriptors before, size_t sockets);

/* Makes the sockets that such a library has made since then close on exec. */
void descriptors_sweep(void);

/* Has a forked child close and unmap every file whose path begins so. An adapter goes on answering
 * for a dead rank as long as any process holds its device. */
void descriptors_withhold(const char *path_prefix);

/* Before the library is closed. */
void descriptors_disown(void);

#endif
