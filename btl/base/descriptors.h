/* For modules that load a network library. Programs that the rank starts would inherit the
 * library's descriptors, and its sockets would then outlive the rank and hide its death. */
#ifndef TERN_BTL_BASE_DESCRIPTORS_H
#define TERN_BTL_BASE_DESCRIPTORS_H

#include <stdbool.h>
#include <stddef.h>

/* The descriptors that were open before the library was set up, and so are the program's. */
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

/* Ends one claim, and with the last all that a forked child would do. Call it before the library
 * is closed. */
void descriptors_disown(void);

#endif
