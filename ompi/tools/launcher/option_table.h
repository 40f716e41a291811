/* Each of mpirun's options: its names, its help and what it does. They are in a table for each
 * topic, which ends with an option that has no names. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_OPTION_TABLE_H
#define TERN_OMPI_TOOLS_LAUNCHER_OPTION_TABLE_H

#include "ompi/tools/launcher/options.h"

struct option {
    const char *names, *values; /* each between spaces; a name may have one dash or two */
    const char *help;
    /* At most one of these says what it does. */
    void (*take)(struct options *options, char **values);
    void (*take_flag)(struct options *options);
    void (*take_variable)(struct options *options, const char *assignment); /* or NAME VALUE */
    const char *switches_on;                                                /* a parameter */
    const char *maps_by; /* a value of --map-by, in which N stands for its own */
    enum unit binds_to;
    bool is_ignored;

    bool is_hydras; /* so the script was written for a launcher that passes on every variable */
};

extern const struct option option_hosts[], option_variables[], option_output[];

/* Takes the option that `words` begin with, and returns the words after its values. */
char **option_parse(struct options *options, char **words);

/* The program whose options are being parsed. */
static inline struct program *option_program(const struct options *options)
{
    return &options->programs[options->program_count];
}

/* Ends mpirun with a message about `what` unless `text` is such a number. */
uint32_t option_number(const char *what, const char *text, int32_t min, int32_t max);

/* The same for a time, which may end in s, m or h. */
uint32_t option_seconds(const char *what, const char *text);

/* Call after each program's options. Gives the program its list of hosts. */
void option_hosts_end_program(struct options *options);

/* Call these after the last program. The first counts the ranks and gives each its host. The second
 * settles which variables and parameters each program gets. */
void option_hosts_resolve(struct options *options);
void option_variables_resolve(struct options *options);

#endif
