/* Info objects, as the calls that take hints see them. They work at any time, from any thread. */
#ifndef TERN_OMPI_CORE_INFO_H
#define TERN_OMPI_CORE_INFO_H

#include <mpi.h>
#include <stdbool.h>

/* Succeeds for an info object and for MPI_INFO_NULL, which stands for no hints. */
int info_check(MPI_Info hints);

/* Copies the value of `key`, if checked `hints` have one. */
bool info_find(MPI_Info hints, const char *key, char value[static MPI_MAX_INFO_VAL]);

/* Leaves `*value` as it is if checked `hints` lack the key. */
int info_read_boolean(MPI_Info hints, const char *key, bool *value);

struct info_pair {
    const char *key, *value;
};

/* A new object with these pairs, but for those whose value is null. */
int info_from_pairs(const struct info_pair *pairs, int count, MPI_Info *info);

/* The kinds of memory that buffers may be in, as "mpi_memory_alloc_kinds" reports them. To know,
 * this may load the GPU's driver. */
const char *info_memory_kinds(void);

/* Those kinds, after the ones in the list `wanted` that are among them or narrower. */
void info_grant_memory_kinds(const char *wanted, char granted[static MPI_MAX_INFO_VAL]);

/* MPI_Info_create_env, but for that key. */
int info_describe_process(int argc, char *argv[], MPI_Info *info);

/* Make and free what MPI_INFO_ENV stands for. */
int info_open(int process_count);
void info_close(void);

#endif
