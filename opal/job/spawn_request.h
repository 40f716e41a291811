/* All that a parent says about a job to be spawned, as bytes that travel to whichever mpirun starts
 * it. No launcher looks inside, so arguments and info values stay as they are. */
#ifndef TERN_OPAL_JOB_SPAWN_REQUEST_H
#define TERN_OPAL_JOB_SPAWN_REQUEST_H

#include "opal/job/job.h"
#include "opal/job/modex.h"

/* The strings point into the bytes. */
struct spawn_request {
    const char *directory; /* the parent's */
    char **variables;      /* the parent's NAME=VALUE, with the port; ends with a null */
    /* Here `arguments` is never null, and begins with the command. */
    struct job_program *programs;
    uint32_t program_count, size;
    uint32_t open_files; /* the parent's soft limit */
};

/* The caller frees the data of `bytes`. */
enum tern_status spawn_request_write(const struct job *parent, const struct job_program programs[],
                                     size_t count, const char *parent_port,
                                     struct modex_blob *bytes);

/* Reads a file or socket to its end. The caller frees the data, which has room for a further byte.
 */
enum tern_status spawn_request_read(int descriptor, struct modex_blob *bytes);

/* Call spawn_request_free afterwards, also after a failure. */
enum tern_status spawn_request_parse(struct modex_blob bytes, struct spawn_request *request);
void spawn_request_free(struct spawn_request *request);

/* Whether NAME=VALUE tells a process of its own place in a launch, and so is not for children. */
bool spawn_request_omits(const char *variable);

#endif
