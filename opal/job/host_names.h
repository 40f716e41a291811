/* The names that this user's processes have published on this host. Each is a file in a directory
 * that only the user can enter. It counts while its publisher holds a lock on it, so it ends with
 * that process however that ends. */
#ifndef TERN_OPAL_JOB_HOST_NAMES_H
#define TERN_OPAL_JOB_HOST_NAMES_H

#include "opal/job/job.h"

/* `key` is the name's file. The lock is POSIX's, which a forked child does not share. But closing
 * any descriptor of the file drops it, so a process must not pass these a key that it holds. */

/* TERN_BAD_VALUE if another process holds the key. `*file` holds the lock. */
enum tern_status host_names_add(const char *key, const char *port, int *file);

enum tern_status host_names_find(const char *key, char port[JOB_PORT_MAX]);

void host_names_remove(const char *key, int file);

/* Removes the files of publishers that have died. Only for a process that holds no key. */
void host_names_sweep(void);

#endif
