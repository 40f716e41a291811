/* A meeting makes two groups of processes known to each other, and opens a junction between them
 * unless every pair can already reach each other. Each group may have ranks of any jobs. It is
 * collective over both, and any number of threads may be in meetings at once. */
#ifndef TERN_BML_MEETING_H
#define TERN_BML_MEETING_H

#include "opal/job/modex.h"

struct bml;

enum { MEETING_NEAR, MEETING_FAR };

struct bml_meeting {
    uint32_t rank; /* in this process's group, the near one */
    /* Gives every process the `own` of all, joined in rank order for each group, in memory from
     * malloc. If any passes an error, whose message is set, it fails in all. */
    enum tern_status (*allgather)(struct bml_meeting *meeting, enum tern_status status,
                                  struct modex_blob own, struct modex_blob groups[2]);
    /* Whether the caller still names any of these foreign processes. It is asked now and then,
     * under the engine's lock, for as long as the engine lasts. */
    bool (*is_in_use)(uint32_t first, uint32_t count);

    /* The result: the far group's processes, by rank. */
    uint32_t *processes, count;
    struct bml_junction *junction;
};

/* Without the lock. In any case the caller ends the meeting, after it has made `is_in_use` true of
 * the processes. */
enum tern_status bml_meet(struct bml *bml, struct bml_meeting *meeting);
void bml_end_meeting(struct bml *bml, struct bml_meeting *meeting);

#endif
