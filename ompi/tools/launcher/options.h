/* mpirun's command line. --mca acts on mpirun's own environment, which all the ranks
 * inherit. A mistake ends mpirun with a message. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_OPTIONS_H
#define TERN_OMPI_TOOLS_LAUNCHER_OPTIONS_H

#include <stdint.h>

struct program {
    uint32_t ranks;
    char **arguments;          /* ends with a null */
    uint32_t assignment_count; /* how many of the job's hold for it */
};

struct options {
    struct program *programs;
    uint32_t program_count;
    char **assignments; /* the NAME=VALUE of each -x, in order */
    uint32_t assignment_count;
    uint32_t ranks;      /* of all programs */
    uint32_t processors; /* that mpirun may run on */
    const char *bind_to; /* null for no binding */
    uint32_t timeout;    /* in seconds; 0 for none */
};

/* Cuts `argv` up in place. The caller frees `programs` and `assignments`. */
struct options options_parse(int argc, char **argv);

#endif
