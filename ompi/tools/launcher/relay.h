/* Carries the ranks' output to one of mpirun's own files, so that no line has text from two
 * writers. It has a thread of its own: a reader that stalls holds the writers up, but never
 * mpirun's care of signals, exits and time. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_RELAY_H
#define TERN_OMPI_TOOLS_LAUNCHER_RELAY_H

#include <stdbool.h>
#include <stdint.h>

struct relay;

struct relay *relay_new(int sink, uint32_t most_inlets);

enum relay_inlet_kind {
    RELAY_LINES,
    RELAY_PROMPTS,  /* a line's beginning is shown before its end has come */
    RELAY_COMMENTS, /* as lines, but after what the others wrote earlier; at most one, added last */
};

/* Returns a descriptor to write to, or -1 with errno set. `tag` goes before each line. */
int relay_add(struct relay *relay, enum relay_inlet_kind kind, const char *tag);

/* After the last relay_add and the last fork. */
void relay_start(struct relay *relay);

/* Asks it to end with the last writer, or a second from now. */
void relay_stop(struct relay *relay);

/* What becomes of writers that remain, such as processes that the ranks left behind. */
enum relay_ending {
    RELAY_CARRY_ON, /* their output is still passed on, after mpirun has gone */
    RELAY_CLOSE,    /* they meet a broken pipe */
    RELAY_HURRY,    /* the same, and a stalled reader is given up on */
};

/* Waits for that, and frees it. Returns the errno that lost output, or 0. */
int relay_finish(struct relay *relay, enum relay_ending ending);

#endif
