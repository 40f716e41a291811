/* The connector makes and accepts connections, and turns them into rails. All that it waits for,
 * deadlines included, makes one epoll set readable. The engine's progress thread watches that set,
 * so no peer waits for this program's next MPI call. It never reads a frame. */
#ifndef TERN_BTL_TCP_CONNECTOR_H
#define TERN_BTL_TCP_CONNECTOR_H

#include "btl/tcp/ports.h"
#include "opal/util/list.h"

#include <sys/epoll.h>

struct tcp;

/* One of a peer's ports, and how dialling it has gone. */
struct tcp_candidate {
    struct tcp_port port;
    uint32_t score; /* the highest is dialled first */
    bool is_direct; /* it is on one of our networks, and is not our own address */
    uint8_t dialled, hang_ups;
    int error;         /* why it failed, from errno */
    const char *fault; /* or why, as text */
};

/* An attempt to connect to a peer, at any of its ports. */
struct tcp_dial {
    struct link link;
    uint32_t process;
    struct tcp_secret hello, reply;
    size_t count, next;    /* candidates; and the next to dial */
    uint64_t next_at;      /* when that one is due */
    size_t pending;        /* handshakes */
    bool has_dialled_rest; /* for further rails, after the first connection */
    struct tcp_check {
        bool is_wanted;                       /* for tcp_rules_out_stop: it makes no rail */
        unsigned prompt_answers;              /* in a row */
        const struct tcp_candidate *answerer; /* since the dial was last advanced */
    } check;
    struct tcp_candidate candidates[];
};

enum tcp_phase { TCP_CONNECTING, TCP_AWAITS_HELLO, TCP_AWAITS_REPLY, TCP_AWAITS_VERDICT };

/* A connection that is not yet a rail. */
struct tcp_handshake {
    struct link link;
    int socket;
    enum tcp_phase phase;
    uint32_t process;
    uint8_t rail;
    uint64_t began;
    struct tcp_dial *dial; /* null if the connection was accepted */
    struct tcp_candidate *candidate;
    size_t received;
    struct tcp_greeting greeting;
};

/* The rails that have been agreed with a peer. */
struct tcp_contact {
    bool reached;
    uint8_t rails, per_own_interface[TCP_NO_INTERFACE + 1], per_far_interface[TCP_NO_INTERFACE + 1];
};

struct tcp_connector {
    struct link dials, handshakes;
    int epoll;
    atomic_bool is_unwatched; /* the flag for `watch_descriptor`. It guards no memory */
    int timer;
    uint64_t due; /* when the timer expires; or UINT64_MAX */
    int spare;    /* to close when no descriptor is left, so as to accept and refuse a connection */
    uint64_t shortage_since, paused_until;
    bool warned;
};

/* ---- connector.c ---- */

/* Both are false, with errno, if they fail. The connector can be closed even then. */
bool tcp_connector_init(struct tcp_connector *connector);
bool tcp_connector_listen(struct tcp *tcp);
void tcp_connector_close(struct tcp *tcp);

/* Takes a dial over, and starts it. */
void tcp_connector_dial(struct tcp *tcp, struct tcp_dial *dial);
/* Does what is ready or due, without blocking. True if there was anything. */
bool tcp_connector_serve(struct tcp *tcp);

/* ---- dial.c ---- */

/* Null without memory. */
struct tcp_dial *tcp_dial_new(const struct tcp *tcp, uint32_t process,
                              const struct tcp_address *address, size_t port_count);
/* Starts what is due, and may end the dial. Returns when it next needs a call. */
uint64_t tcp_dial_advance(struct tcp *tcp, struct tcp_dial *dial, uint64_t now);
/* For a check's handshake that has been answered. */
void tcp_dial_note_answer(const struct tcp *tcp, const struct tcp_handshake *handshake);

/* ---- handshake.c ---- */

/* Has the kernel end a connection whose other host stays silent for the timeout. */
void tcp_set_timeouts(int socket, uint64_t timeout);
/* Takes the socket. `dial` and `candidate` are null for an accepted connection. False, with
 * errno, if it fails. */
bool tcp_handshake_begin(struct tcp *tcp, int socket, struct tcp_dial *dial,
                         struct tcp_candidate *candidate);
/* For when its socket is ready. It may be gone afterwards. */
void tcp_handshake_advance(struct tcp *tcp, struct tcp_handshake *handshake);
/* Drops all that a dial has under way. */
void tcp_handshakes_cancel(struct tcp *tcp, const struct tcp_dial *dial);
/* Whether a connection with this process is authenticated, and may yet become a rail. */
bool tcp_awaits_verdict(const struct tcp *tcp, uint32_t process);
void tcp_handshake_drop(struct tcp *tcp, struct tcp_handshake *handshake, int error,
                        const char *fault);

#endif
