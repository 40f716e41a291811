/* Changing the collectives' rules in a parameter file, and keeping everything else. Any failure
 * ends the process. Text that is returned is from malloc. */
#ifndef TERN_OMPI_TOOLS_TUNER_RULES_FILE_H
#define TERN_OMPI_TOOLS_TUNER_RULES_FILE_H

#include "ompi/core/params.h"

struct shape {
    int ranks, hosts;
};

/* The parameter that holds a collective's rules. */
char *rules_parameter(enum collective_kind collective);

/* Its value in the file. Null if it has none, or if there is no such file. */
char *rules_file_read(const char *path, enum collective_kind collective);

/* The list without its rules for exactly that shape. */
char *rules_for_other_shapes(const char *rules, struct shape shape);

/* Either list may be empty. */
char *rules_join(const char *first, const char *second);

/* A comment on a collective and a shape, as a line. */
char *rules_note(enum collective_kind collective, struct shape shape, const char *text);

struct rules_change {
    char *notes; /* they replace the earlier ones; null to leave the collective alone */
    char *rules; /* null to leave those alone */
};

void rules_file_write(const char *path, struct shape shape,
                      const struct rules_change changes[COLLECTIVE_KINDS]);

#endif
