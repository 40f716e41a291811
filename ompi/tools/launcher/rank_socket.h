/* A PMI-1 server's end of its connection to a rank. It never blocks on the rank. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_RANK_SOCKET_H
#define TERN_OMPI_TOOLS_LAUNCHER_RANK_SOCKET_H

#include "opal/job/wire.h"
#include "opal/util/compiler.h"

enum rank_phase {
    RANK_STARTED, /* not in MPI yet, and perhaps no MPI program */
    RANK_JOINED,
    RANK_FENCING,
    RANK_FINALIZED, /* it may now join again, or a script may start another MPI program */
};

struct rank {
    uint32_t number, program;
    pid_t pid; /* 0 unless running */
    enum rank_phase phase;
    uint32_t joins;
    pid_t member; /* the process that joined last, which may be behind a wrapper */
    /* The socket that the rank inherited, and one to `caller`, which has lost that. Each is -1
     * unless open. */
    int socket, callback;
    pid_t caller;
    bool waits_for_children; /* see WIRE_SPAWN_WAIT */
    bool spoke_by_callback;
    int file;       /* the descriptor that came with the last request; or -1 */
    size_t pending; /* bytes that have been received and not yet served */
    char request[WIRE_LINE_MAX];
};

/* How messages call a rank. */
struct rank_name {
    char text[256];
};

/* `spawned_command` is null for a rank that was not spawned. */
struct rank_name rank_name(uint32_t number, const char *spawned_command);

void rank_socket_init(struct rank *rank);

/* Returns false if nothing had arrived. */
bool rank_socket_receive(struct rank *rank);

/* Takes the next whole request, without its newline. If there is none and `pending` fills
 * `request`, the rank's request is too long. */
bool rank_socket_take(struct rank *rank, char line[WIRE_LINE_MAX]);

PRINTF_LIKE(2, 3) void rank_socket_answer(struct rank *rank, const char *format, ...);

/* The answer to each request to spawn. `failure` is null or empty while there is none. */
void rank_socket_answer_spawn(struct rank *rank, int32_t id, const char *failure);

/* Closes the socket on which the rank last spoke. */
void rank_socket_close(struct rank *rank);

#endif
