#include "ompi/tools/launcher/callback.h"

#include "ompi/tools/launcher/server.h"
#include "opal/job/lineage.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A socket to the caller itself; or -1. */
static int connect_to(pid_t caller, uint32_t descriptor)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/%d/fd/%u", caller, descriptor);
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection < 0)
        return -1;
    struct ucred peer = {0};
    if (connect(connection, (struct sockaddr *)&address, sizeof address) == 0 &&
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        peer.pid == caller)
        return connection;
    close(connection);
    return -1;
}

static bool descends_from(pid_t process, pid_t ancestor)
{
    while (ancestor > 0 && (process = lineage_parent(process)) > 0)
        if (process == ancestor)
            return true;
    return false;
}

void callback_answer(struct launch *launch, pid_t caller, uint64_t value)
{
    const char *variable = getenv(WIRE_LIFELINE_VARIABLE);
    if (!variable || value >> 32 >= launch->options.ranks || launch->has_adopted)
        return;
    int lifeline = (int)strtol(variable, NULL, 10);
    struct rank *rank = &launch->ranks[value >> 32];
    server_serve(launch, rank); /* which finds out whether an earlier caller has gone */
    if (rank->callback >= 0 && rank->caller == caller)
        return; /* it has signalled again before it saw the answer */
    int connection = connect_to(caller, (uint32_t)value);
    if (connection < 0)
        return;
    if (descends_from(caller, rank->member)) {
        wire_send(connection, "cmd=" WIRE_CALL_ALONE "\n", lifeline);
    } else if (rank->phase == RANK_JOINED || rank->phase == RANK_FENCING) {
        wire_send(connection, "cmd=" WIRE_CALL_TAKEN "\n", lifeline);
    } else if (wire_send(connection, "cmd=" WIRE_CALL_WELCOME "\n", lifeline)) {
        if (rank->callback >= 0)
            close(rank->callback);
        rank->callback = connection;
        rank->caller = caller;
        return;
    }
    close(connection);
}
