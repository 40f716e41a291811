/* A list of words of any length that travels in the environment. Launchers take some arguments for
 * their own, and the kernel limits the length of one string, so the list is cut into variables. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_PARCEL_H
#define TERN_OMPI_TOOLS_LAUNCHER_PARCEL_H

#include <stdint.h>
#include <stdio.h>

/* The names of those variables begin with this. */
#define PARCEL_PREFIX "TERN_JOB_PART_"

struct parcel {
    FILE *stream; /* while it is written */
    char *text;
    size_t length, at;
};

void parcel_begin(struct parcel *parcel);
void parcel_put(struct parcel *parcel, const char *word);
void parcel_put_number(struct parcel *parcel, uint32_t number);

/* Sets the variables, and frees the parcel. */
void parcel_export(struct parcel *parcel);

/* Takes the variables out of the environment. The parcel and its words are never freed. */
struct parcel parcel_import(void);

/* These end mpirun with a message if the launcher has lost or changed a variable. */
char *parcel_take(struct parcel *parcel);
uint32_t parcel_take_number(struct parcel *parcel);

#endif
