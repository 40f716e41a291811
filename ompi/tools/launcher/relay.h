/* The relay: what Hydra or a PMIx launcher starts for each process of a spawned job. Those
 * launchers end the whole run when one of their processes fails, so the relay is that process. It
 * runs the real program as its child, and is that child's PMI-1 server. If the child fails before
 * it has connected, the relay tells the parent and exits normally. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_RELAY_H
#define TERN_OMPI_TOOLS_LAUNCHER_RELAY_H

#include "ompi/tools/launcher/rank_socket.h"
#include "opal/job/spawn.h"

struct relay {
    struct job *job;
    uint64_t id; /* of the spawn */
    enum spawn_verdict verdict;
    struct rank rank;
    const char *command;
    struct link spawns; /* that the child has begun and not ended */
    /* How the child ended; the message is empty while it runs. */
    char message[STATUS_TEXT_MAX];
    int status;
    bool ends_run;
};

/* Returns mpirun's exit status. */
int relay_run(void);

/* ---- Between the relay's files ---- */

/* Records why the child has ended or must, unless that is known already. */
PRINTF_LIKE(3, 4) void relay_fail(struct relay *relay, int status, const char *format, ...);

/* Forks the child. `signal_mask` is the one that it begins with. */
void relay_start_child(struct relay *relay, const struct spawn_request *request,
                       const sigset_t *signal_mask);

/* Answers what has arrived from the child. Returns false if nothing had. */
bool relay_serve(struct relay *relay);

/* Cancels the spawns that the child has begun and not ended. */
void relay_cancel_spawns(struct relay *relay);

/* A child that cannot run its program sends this, with status=N text=MESSAGE. */
#define RELAY_START_FAILED "start_failed"

#endif
