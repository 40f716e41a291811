/* A list of strings, of any length, that is passed in the environment. It cannot go on the command
 * line, because launchers take some arguments for their own. The kernel limits the length of one
 * variable, so the list is split over several. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_ENV_BLOB_H
#define TERN_OMPI_TOOLS_LAUNCHER_ENV_BLOB_H

#include <stdint.h>
#include <stdio.h>

/* The names of those variables begin with this. */
#define ENV_BLOB_PREFIX "TERN_JOB_PART_"

struct env_blob {
    FILE *stream; /* while it is written */
    char *text;
    size_t length, at;
};

void env_blob_begin(struct env_blob *blob);
void env_blob_put(struct env_blob *blob, const char *string);
void env_blob_put_number(struct env_blob *blob, uint32_t number);
void env_blob_put_optional(struct env_blob *blob, const char *string); /* null is the same as "" */
void env_blob_put_strings(struct env_blob *blob, char *const *words, uint32_t count);

/* A string for each rank, of which each takes only its own. Null gives all the empty string. */
void env_blob_put_for_each_rank(struct env_blob *blob, const char *const *strings, uint32_t ranks);

/* Sets the variables, and frees the blob. */
void env_blob_export(struct env_blob *blob);

/* Reads the variables and unsets them. The blob and its strings are never freed. */
struct env_blob env_blob_import(void);

/* These end mpirun with a message if the launcher has lost or changed a variable. */
char *env_blob_take(struct env_blob *blob);
uint32_t env_blob_take_number(struct env_blob *blob);
char *env_blob_take_optional(struct env_blob *blob);
char **env_blob_take_strings(struct env_blob *blob); /* from malloc; it ends with a null */
const char *env_blob_take_for_rank(struct env_blob *blob, uint32_t rank);

#endif
