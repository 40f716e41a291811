/* The connection to a PMI-1 server. Every request is one line and is answered by one line. Servers
 * do not accept a second request before they have answered the first. */
#ifndef TERN_OPAL_JOB_PMI1_SOCKET_H
#define TERN_OPAL_JOB_PMI1_SOCKET_H

#include "opal/job/wire.h"
#include "opal/util/status.h"

struct pmi1_socket {
    int descriptor;
    char command[WIRE_KEY_MAX]; /* of the last request, for error messages */
    char *reply;                /* from malloc; it grows to the longest so far */
    size_t room, received;      /* `received` is 0 unless a reply has arrived in part */
    bool overflowed;            /* there was no memory for all of that reply */
};

/* The caller frees `reply`. */
enum tern_status pmi1_socket_open(struct pmi1_socket *socket, int descriptor);

/* Touches only the descriptor, so any thread may call it. */
bool pmi1_socket_write(const struct pmi1_socket *socket, const char *line);

PRINTF_LIKE(2, 3) enum tern_status pmi1_send(struct pmi1_socket *socket, const char *format, ...);

/* Leaves the reply, whose command must be `expected`, in `socket->reply`. TERN_NOT_FOUND if the
 * server refused. Without `wait`, TERN_PENDING until the whole line has arrived. */
enum tern_status pmi1_receive(struct pmi1_socket *socket, const char *expected, bool wait);

/* Sends a request and waits for its reply. */
PRINTF_LIKE(3, 4)
enum tern_status pmi1_request(struct pmi1_socket *socket, const char *expected, const char *format,
                              ...);

#endif
