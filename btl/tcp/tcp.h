/* The TCP transport's private state. */
#ifndef TERN_BTL_TCP_TCP_H
#define TERN_BTL_TCP_TCP_H

#include "btl/base/peers.h"
#include "btl/tcp/connector.h"
#include "btl/tcp/pipe.h"
#include "opal/util/ids.h"

#include <netinet/tcp.h>

/* A get is answered without a copy: the kernel borrows the buffer's pages, may read them as late as
 * the peer's recv, and cannot be made to return them. So a seal, `key.secret`, is sent the same way
 * after the data, and wiped when the region ends. A peer that finds the seal intact has read data
 * from before that. A put needs no seal, since the engine reports it only once it is answered. */
struct tcp_region {
    struct btl_region region;
    struct tcp_key key;
    struct btl_segment range;
    enum btl_use use;
    size_t readers; /* chunks that borrow from it */
    size_t writers; /* puts that are landing in it */
};

enum { BORROWED_PARTS = 2 }; /* the data, and for a get its seal */

/* Output: bytes of its own, and then perhaps some of a registered buffer. */
struct tcp_chunk {
    struct link link;
    size_t begin, end, capacity;
    struct iovec borrowed[BORROWED_PARTS];
    struct tcp_region *lender;
    bool by_pipe; /* the borrowed bytes are not to be copied */
    _Alignas(8) char bytes[];
};

/* A get or put that awaits its answer. */
struct tcp_access {
    struct link link;
    enum tcp_kind answer;
    struct iovec local;
    uint64_t seal;
    struct btl_completion *completion;
};

enum tcp_state {
    TCP_UNCONNECTED, /* what is sent is queued */
    TCP_OPEN,
    TCP_LEFT, /* the peer said goodbye; what is sent is dropped */
    TCP_DEAD,
};

/* One connection to a peer. */
struct tcp_rail {
    struct btl_endpoint endpoint;
    struct tcp_peer *peer;
    enum tcp_state state;
    int socket;       /* -1 unless it is open */
    char *failure;    /* of this rail alone, until the engine has been told; or null */
    bool awaits_room; /* epoll reports room in the socket too */

    /* Output. */
    struct link chunks;
    struct link in_sending; /* while there are any */
    size_t queued;          /* of their own bytes */
    int send_error;
    bool has_piped;

    /* Input. */
    char *buffer;
    size_t begin, end;
    struct iovec landing;      /* where the rest of a put's or a get's bytes go */
    struct tcp_region *target; /* of that put */
    struct link in_stalled;    /* while there may be frames that were not taken */
    bool awaits_seal;          /* of the oldest access, a get whose bytes have come */
    bool owes_ack;
    uint64_t stuck_since; /* when a frame that ends late last grew */
    struct link accesses;
    size_t access_count;
};

struct tcp_peer {
    struct btl_peer base;
    struct tcp_rail first; /* carries the ordered packets, unless the engine bonds the rails */
    struct tcp_contact contact;

    /* For tcp_rules_out_stop. */
    unsigned failed_look_ups;
    bool is_being_checked;
    uint64_t checked_from; /* when the latest check began; or 0 */
};

/* Packets that are longer than a segment, and follow each other closely on one rail. */
struct tcp_stream {
    struct tcp_rail *rail;
    size_t packets;
    uint64_t sent_at;
    unsigned polls_left; /* until the kernel is told to send what it holds; 0 if it holds nothing */
};

struct tcp {
    struct btl btl;
    unsigned active_polls;       /* idle polls left that still make a system call */
    atomic_bool has_input;       /* the progress thread saw some: a hint, which guards no memory */
    bool batching;               /* a poll is running, and will send what is queued when it ends */
    struct tcp_rail *last_input; /* the rail that had the latest input */
    unsigned streak;             /* how many times in a row it had, up to a limit */
    uint64_t rests_until;        /* it is not read again before then */
    struct tcp_rail *favourite;  /* that rail, while it is out of the epoll set; or null */
    unsigned direct_reads;       /* of that rail, since epoll was last asked */
    uint64_t asked_at;           /* when epoll was last asked */
    struct tcp_rail *bursting;   /* the rail of the latest short packets with no poll between */
    size_t burst;                /* how many of those there were */
    struct tcp_stream stream;
    int epoll;
    struct tcp_chunk *spare; /* where the next packet is made */
    struct link stalled;
    struct btl_peers peers; /* the busy ones have failed, or a rail of theirs has */
    struct ids regions;
    size_t region_count, rail_count;
    uint64_t next_secret;

    struct link sending; /* rails with chunks */
    size_t queued;       /* the sum of theirs */
    struct tcp_pipe pipe;
    struct tcp_rail *piping; /* the rail whose bytes are in the pipe */
    struct tcp_connector connector;

    /* Constant. */
    struct tcp_settings settings;
    struct tcp_ports ports;
};

enum { TCP_ACTIVE_POLLS = 4096 };

static inline struct tcp *tcp_of(struct btl *btl)
{
    return (struct tcp *)btl;
}

static inline struct tcp_rail *tcp_rail_of(struct btl_endpoint *endpoint)
{
    return (struct tcp_rail *)endpoint;
}

static inline struct tcp_rail *tcp_next_rail(const struct tcp_rail *rail)
{
    return tcp_rail_of(rail->endpoint.next_rail);
}

static inline void tcp_set_option(int socket, int option, uint64_t value)
{
    setsockopt(socket, IPPROTO_TCP, option, &(int){(int)value}, sizeof(int));
}

/* ---- peer.c ---- */

/* Made on first use; null without memory. */
struct tcp_peer *tcp_peer_of(struct tcp *tcp, uint32_t process);
/* Takes over a socket whose handshake has succeeded. What is queued leaves at the next push. */
void tcp_add_rail(struct tcp_peer *peer, int socket, uint8_t number);
/* Adds an open rail to the epoll set. If that fails, so has the peer. */
bool tcp_listen_to(struct tcp_rail *rail);
/* Closes one connection, and drops what it had to send and receive. */
void tcp_end_rail(struct tcp_rail *rail, enum tcp_state state);
/* Closes all of a peer's connections. A later poll tells the engine. */
void tcp_on_failure(struct btl_peer *base);
/* Fails the rail alone if the peer can do without it, and else the peer. */
COLD PRINTF_LIKE(2, 3) void tcp_fail_rail(struct tcp_rail *rail, const char *format, ...);
/* For a read that failed, or found the end of the stream: then `error` is 0. */
COLD void tcp_fail_connection(struct tcp_rail *rail, int error);
void tcp_report_failures(struct tcp *tcp);
void tcp_watch(struct btl_endpoint *endpoint);
void tcp_abandon(struct btl_endpoint *endpoint);
void tcp_abandon_rail(struct btl_endpoint *endpoint);
/* Lets queued packets get their connections, closes the connector, says goodbye to every peer
 * whose host answers, and frees the peers. */
void tcp_close_peers(struct tcp *tcp);

/* ---- output.c ---- */

void *tcp_reserve(struct btl_endpoint *endpoint, size_t bytes, enum btl_order order);
void tcp_commit(struct btl_endpoint *endpoint, size_t bytes);
/* Sends a header and then `borrowed`, however much is queued already. False without memory. */
bool tcp_send(struct tcp_rail *rail, const struct tcp_frame *header, size_t header_bytes,
              struct tcp_region *lender, struct iovec borrowed);
/* Has the kernel send what it holds of a burst. */
void tcp_end_burst(struct tcp *tcp);
/* The same for a stream. */
void tcp_end_stream(struct tcp *tcp);
/* Sends what is queued and fits. True if anything went. */
bool tcp_push(struct tcp *tcp);
void tcp_drop_output(struct tcp_rail *rail);

/* ---- input.c ---- */

/* Handles the frames that have come. True if there were any, or any bytes of one. */
bool tcp_receive(struct tcp_rail *rail);

/* ---- remote.c ---- */

struct btl_region *tcp_register(struct btl *btl, void *address, size_t bytes, enum btl_use use);
void tcp_deregister(struct btl *btl, struct btl_region *registered);
enum tern_status tcp_get(struct btl_endpoint *endpoint, const struct btl_access *access);
enum tern_status tcp_put(struct btl_endpoint *endpoint, const struct btl_access *access);
/* The region that a peer's request lies in, if it was registered for that; or null. */
struct tcp_region *tcp_find_region(const struct tcp *tcp, const struct tcp_request *request);
/* Completes the rail's oldest access. */
void tcp_complete_access(struct tcp_rail *rail, enum tern_status status);

/* ---- poll.c ---- */

/* Returns that rail, if there is one, to the epoll set. */
void tcp_drop_favourite(struct tcp *tcp);
bool tcp_poll(struct btl *btl);
struct btl_sleep tcp_arm(struct btl *btl);

#endif
