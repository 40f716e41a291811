/* mpirun's command line. A mistake ends mpirun with a message. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_OPTIONS_H
#define TERN_OMPI_TOOLS_LAUNCHER_OPTIONS_H

#include "ompi/tools/launcher/placement.h"
#include "ompi/tools/launcher/rank_map.h"
#include "ompi/tools/launcher/string_list.h"

enum { STREAM_OUTPUT, STREAM_ERRORS, STREAMS };

#define OUTPUT_RANK_PREFIX "[%r] "

/* Its strings are patterns (pattern.h), or null. */
struct output_policy {
    const char *prefix; /* of each line */
    bool has_tags, has_timestamps;
    const char *spawned_number; /* the parent job's number with a further part; null if no parent */
    bool merges;                /* the errors with the output */
    char *files[STREAMS];       /* absolute */
    bool shows_files;           /* what goes there goes to mpirun's own too */
};

/* How much of mpirun's environment goes to other hosts. On this one, ranks inherit it all. */
enum forwarding { FORWARD_DEFAULT, FORWARD_ALL, FORWARD_NAMED };

struct program {
    uint32_t ranks;
    char **arguments;             /* ends with a null */
    char *directory;              /* absolute; null for mpirun's own */
    char *path;                   /* absolute directories to search before PATH; or null */
    uint32_t assignment_count;    /* how many of the job's assignments apply to it */
    struct string_list variables; /* NAME=VALUE for it alone, which outrank those */
    enum forwarding forwarding;
    uint32_t host_list;
};

struct options {
    struct program *programs;
    uint32_t program_count;
    struct program defaults;        /* what -gwdir, -genv and the like give every program */
    struct string_list assignments; /* the NAME=VALUE of each -x, in order */
    struct string_list exports;     /* the NAME of each -x that has no value */
    bool expects_environment;       /* on every host, as Hydra and batch systems pass it on */

    const char *appfile; /* once it is named */
    bool is_open_mpis_appfile;
    struct string_list appfile_words;
    char **appfile_line; /* points to those */

    struct host_list *host_lists; /* each serves one program, or several in a row */
    uint32_t host_list_count;
    struct host_list named_hosts; /* by --host, for the program being parsed */
    struct host_list file_hosts;  /* by the last program that had a hostfile */
    bool has_hostfile;            /* whether the program being parsed has */
    struct placement placement;
    struct binding_policy binding; /* what follows from it */
    struct rank_map map;
    bool leaves_this_host;
    const char *launcher;  /* for a job that does; null for the first installed */
    const char *ssh;       /* what that launcher runs in place of ssh; or null */
    const char *interface; /* the network that it uses; or null */

    uint32_t ranks;         /* of all programs */
    uint32_t processors;    /* that mpirun may run on */
    uint32_t input_rank;    /* RANKS_MAX for none */
    uint32_t debugged_rank; /* RANKS_MAX for none */
    uint32_t timeout;       /* in seconds; 0 for none */
    struct output_policy output;
    bool reports_bindings, prints_stacks;
};

/* Cuts `argv` up in place. */
struct options options_parse(int argc, char **argv);
void options_free(struct options *options);

#endif
