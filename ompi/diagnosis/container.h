/* Reaching a rank that runs in namespaces of its own, from outside them. */
#ifndef TERN_OMPI_DIAGNOSIS_CONTAINER_H
#define TERN_OMPI_DIAGNOSIS_CONTAINER_H

#include <stdint.h>
#include <sys/types.h>

/* Names the process's namespace of that kind, such as "pid"; 0 if that cannot be told. */
uint64_t container_namespace(pid_t process, const char *kind);

/* The id that the process knows itself by. */
pid_t container_pid(pid_t process);

/* A query socket in the process's network namespace, or in ours if that cannot be entered; or -1.
 */
int container_query_socket(pid_t process);

#endif
