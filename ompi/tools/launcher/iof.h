/* I/O forwarding (IOF): copies the ranks' output from several sources to one of mpirun's own files,
 * the sink, so that no line mixes text from two sources. It runs in its own thread: a stalled
 * reader blocks the ranks' writes, but never mpirun's handling of signals, exits and timeouts. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_IOF_H
#define TERN_OMPI_TOOLS_LAUNCHER_IOF_H

#include "ompi/tools/launcher/pattern.h"

#include <stdbool.h>
#include <stdint.h>

struct iof;

struct iof *iof_new(int sink, uint32_t most_sources);

enum iof_source_kind {
    IOF_LINES,
    IOF_PROMPTS,  /* a partial line is shown after a short delay */
    IOF_AT_ONCE,  /* for a rank that shares neither the sink nor its file */
    IOF_MESSAGES, /* mpirun's own: after the others' earlier output; add it last */
};

struct iof_route {
    enum iof_source_kind kind;
    const char *prefix; /* the pattern of what goes before each line; or null */
    struct pattern_values values;
    int file;      /* gets the lines too, and is closed at the end; or -1 */
    bool is_shown; /* in the sink */
};

/* Returns a descriptor to write to, or -1 with errno set. */
int iof_add(struct iof *iof, struct iof_route route);

/* After the last iof_add and the last fork. */
void iof_start(struct iof *iof);

/* As iof_add, for whole lines with no prefix or file, but after iof_start. */
int iof_add_later(struct iof *iof);

/* Asks the thread to end when the last writer closes, or in a second. */
void iof_stop(struct iof *iof);

/* What becomes of writers that remain, such as processes that the ranks left behind. */
enum iof_ending {
    IOF_KEEP_FORWARDING, /* their output is still forwarded after mpirun exits */
    IOF_CLOSE,           /* they get a broken pipe */
    IOF_CLOSE_SOON,      /* the same, and mpirun does not wait for a stalled reader */
};

/* Waits for the thread, and frees the forwarder. Returns the errno with which output was lost, or
 * 0. */
int iof_finish(struct iof *iof, enum iof_ending ending);

#endif
