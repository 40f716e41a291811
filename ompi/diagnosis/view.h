/* A rank's view of its pending operations, and the reports that are made of it. */
#ifndef TERN_OMPI_DIAGNOSIS_VIEW_H
#define TERN_OMPI_DIAGNOSIS_VIEW_H

#include "pml/observe/hangs.h"

struct comm;

/* Short enough for one write to a pipe, and for a page of the host's shared memory. Longer text is
 * cut off. */
struct text {
    size_t length;
    char bytes[HANGS_PAGE - 64];
};

static const uint32_t NO_PROCESS = UINT32_MAX;

struct view {
    uint32_t awaited; /* a process that this one waits for, or NO_PROCESS */
    bool finalizing;
    struct text text;
};

/* ---- view.c ---- */

PRINTF_LIKE(2, 3) void text_add(struct text *text, const char *format, ...);
void text_add_comm(struct text *text, struct comm *comm);

/* Adds to the view's text, and sets `awaited`. */
void view_make(struct pml *engine, struct view *view);

/* A line for each of the first few unexpected messages. */
void view_list_messages(const struct pml *engine, struct text *text);

void view_name_call(char name[HANGS_NAME_MAX]);

/* ---- deadlock.c ---- */

/* Hands the view to the host's first rank, which prints them all, and ends the job unless
 * something could still act in it. */
void deadlock_report(struct pml *engine, const struct view *view);

/* ---- leaks.c ---- */

/* Nothing if there are none. */
void leaks_list(struct pml *engine, struct text *text);

#endif
