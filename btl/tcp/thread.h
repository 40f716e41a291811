/* The progress thread does what must not wait for the program's next MPI call. It makes and
 * accepts connections, sends what a full socket left behind, and watches idle sockets so that a
 * poll needs no system call. It never reads a frame, and never calls the engine. */
#ifndef TERN_BTL_TCP_THREAD_H
#define TERN_BTL_TCP_THREAD_H

#include "btl/tcp/ports.h"
#include "opal/util/list.h"

#include <poll.h>
#include <pthread.h>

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

/* An attempt to connect to a peer, at any of its ports. The engine's thread makes it, and gets it
 * back if it fails. */
struct tcp_dial {
    struct link link;
    uint32_t process;
    struct tcp_secret hello, reply;
    size_t count, next;    /* candidates; and the next to dial */
    uint64_t next_at;      /* when that one is due */
    size_t pending;        /* handshakes */
    bool has_dialled_rest; /* for further rails, after the first connection */
    struct tcp_check {
        bool is_wanted; /* for tcp_rules_out_stop: it makes no rail, and always comes back */
        unsigned prompt_answers;              /* in a row */
        const struct tcp_candidate *answerer; /* since the dial was last advanced */
    } check;
    struct tcp_candidate candidates[];
};

enum tcp_phase { TCP_CONNECTING, TCP_AWAITS_HELLO, TCP_AWAITS_REPLY, TCP_AWAITS_VERDICT };

/* A connection that is not yet a rail. The engine's thread gets it when it is. */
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
    bool reached, has_first_rail;
    uint8_t rails, per_own_interface[TCP_NO_INTERFACE + 1], per_far_interface[TCP_NO_INTERFACE + 1];
};

struct tcp_thread {
    /* Under the transport's lock. */
    struct link requested, failed; /* dials */
    struct link agreed;            /* handshakes */
    bool stopping;
    bool ticking;  /* it looks for unsent output every few milliseconds */
    bool watching; /* it sets `has_input` when there is input */

    /* Its own. */
    struct link dials, handshakes;
    size_t handshake_count;
    struct tcp_contact **contacts; /* by process */
    struct pollfd *descriptors;
    size_t descriptor_room;
    int spare; /* a descriptor to close when none is left, so as to accept and refuse a connection
                */
    uint64_t shortage_since, paused_until, tick, next_tick;
    unsigned polls_at_tick;
    bool warned;

    /* Constant. */
    int wake_event;   /* an eventfd that wakes it */
    int report_event; /* an eventfd that says that `failed` or `agreed` has something */
    pthread_t handle;
    bool running;
};

/* ---- thread.c ---- */

void tcp_thread_init(struct tcp_thread *thread);
enum tern_status tcp_thread_start(struct tcp *tcp);
/* Handshakes that were agreed stay in `agreed`. */
void tcp_thread_stop(struct tcp *tcp);

/* From the engine's thread: hands a dial over. */
void tcp_thread_request(struct tcp *tcp, struct tcp_dial *dial);
/* Under the lock: passes a dial or a handshake to the engine's thread. */
void tcp_thread_report(struct tcp *tcp, struct link *list, struct link *item);

/* ---- dial.c ---- */

/* Null without memory. */
struct tcp_dial *tcp_dial_new(const struct tcp *tcp, uint32_t process,
                              const struct tcp_address *address, size_t port_count);
/* Starts what is due, and may end the dial. Returns when it next needs a call. */
uint64_t tcp_dial_advance(struct tcp *tcp, struct tcp_dial *dial, uint64_t now);
/* For a check's handshake that has been answered. */
void tcp_dial_note_answer(const struct tcp *tcp, const struct tcp_handshake *handshake);
void tcp_dial_describe(const struct tcp_dial *dial, char *text, size_t room);

/* ---- handshake.c ---- */

/* Has the kernel end a connection whose other host stays silent for the timeout. */
void tcp_set_timeouts(int socket, uint64_t timeout);
/* Takes the socket. `dial` and `candidate` are null for an accepted connection. */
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
