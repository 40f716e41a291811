/* mpirun's command line. A mistake ends mpirun with a message. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_OPTIONS_H
#define TERN_OMPI_TOOLS_LAUNCHER_OPTIONS_H

#include "ompi/tools/launcher/placement.h"

struct program {
    uint32_t ranks;
    char **arguments;          /* ends with a null */
    char *directory;           /* absolute; null for mpirun's own */
    uint32_t assignment_count; /* how many of the job's -x assignments apply to it */
};

struct options {
    struct program *programs;
    uint32_t program_count;
    char **assignments; /* the NAME=VALUE of each -x, in order */
    uint32_t assignment_count;
    char **exports; /* the NAME of each -x that has no value */
    uint32_t export_count;
    struct host_list *host_lists; /* each serves one program, or several in a row */
    uint32_t host_list_count;
    const char *host_option; /* how the program being parsed has named hosts; else null */
    bool names_hosts, leaves_this_host;
    const char *launcher; /* for a job that does; null for the first installed */
    uint32_t ranks;       /* of all programs */
    uint32_t processors;  /* that mpirun may run on */
    struct placement placement;
    enum unit bind_to;                    /* UNIT_UNKNOWN unless given */
    struct binding_policy binding;        /* what follows from those two */
    bool has_numbering, alternates_hosts; /* whether --rank-by is given, and asks for that */
    uint32_t input_rank;                  /* RANKS_MAX for none */
    uint32_t timeout;                     /* in seconds; 0 for none */
    uint32_t debugged_rank;               /* RANKS_MAX for none */
    bool tags_output, reports_bindings, prints_stacks;
};

/* Cuts `argv` up in place. */
struct options options_parse(int argc, char **argv);
void options_free(struct options *options);

#endif
