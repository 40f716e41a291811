/* The receiver's end of a rendezvous, and the protocols that move its data. Only receive.c changes
 * its state, its protocol and its spans: a protocol reports through the functions below. */
#ifndef TERN_PML_RNDV_RECEIVE_H
#define TERN_PML_RNDV_RECEIVE_H

#include "bml/rails.h"
#include "pml/rndv/claim.h"
#include "pml/rndv/state.h"

enum rndv_receive_state { RECEIVE_UNMATCHED, RECEIVE_MOVING, RECEIVE_DRAINING };

struct rndv_receive;

struct rndv_protocol {
    const char *name;
    enum pml_protocol counts_as;
    /* Sets as much of `unrequested` moving as its pipeline allows. Called at the start, and after
     * anything has arrived or failed. False if the next protocol has to take over. */
    bool (*advance)(struct rndv_receive *receive);
    /* Optional. It is to start nothing more, and to give back what it has taken but not started. */
    void (*stop)(struct rndv_receive *receive);
};

extern const struct rndv_protocol rndv_get, rndv_mapped_get, rndv_put, rndv_mapped_put, rndv_copy,
    rndv_staged;

/* The get protocol's own state: see get.c. */
struct rndv_getting {
    struct link link; /* among the peer's gets, while `is_listed` */
    bool is_listed, has_failed;
    bool may_share;            /* the sender may yet be asked to help */
    struct claim claim;        /* once it has been */
    struct btl_region *region; /* the whole buffer, for the sender's puts */
};

/* It is made when the RTS arrives, so that a match never fails for want of memory. */
struct rndv_receive {
    enum rndv_receive_state state;
    struct bml_peer *peer;
    uint64_t id, send_id; /* the second is 0 if the send has failed */
    uint32_t failure;     /* the code that came in place of a message; or 0 */
    struct wire_head rts; /* its kind and its flags */

    /* From the match on. */
    struct pml_request *request;
    size_t bytes;                                    /* clamped to the buffer */
    bool on_device;                                  /* the buffer is on a GPU */
    const struct rndv_protocol *plan[3], **protocol; /* each is the fall-back of the one before */
    bool takes_prefix;                               /* see prefix.h */
    bool is_mapped;                                  /* the sender can map the buffer */
    enum btl_method method; /* that is thought faster, where the transport has a view */
    uint64_t began;         /* if the transport wants to hear how long that took; else 0 */
    uint64_t matched;       /* if the sender wants to: see registration.h; else 0 */
    struct period *period;  /* that has chosen `option`; or null */
    enum period_option option;
    struct spans unrequested, arrived;
    size_t writers; /* gets and chunks that are under way */

    struct link pieces; /* see piece.c */
    size_t piece_count;
    bool has_tried_whole;
    struct btl_region *whole;   /* the buffer, if all pieces share one registration */
    struct btl_region *refused; /* that of a get which is to be tried again; or null */
    struct span refused_range;
    struct rndv_getting get;
    struct staged_receive *staged; /* if it may be staged */

    struct bml_remote source; /* not reachable if the sender offers no gets */
    uint64_t source_memory[];
};

/* ---- receive.c: packets, and what the rest of the PML calls ---- */

enum btl_verdict rndv_on_rts(struct bml_peer *peer, const void *packet, size_t bytes);
enum btl_verdict rndv_on_data(struct bml_peer *peer, const void *packet, size_t bytes);
void rndv_receive_message(struct pml_request *request, struct pml_message *message);
void rndv_drop_message(struct pml_message *message, bool acknowledge);
void rndv_receive_free(struct rndv_receive *receive);
/* Goes on with a buffered RTS that has met its receive, if the sender could share the copy. False
 * if it has done nothing. */
bool rndv_share_buffered(struct pml_request *request, const struct pml_arrival *arrival,
                         const struct wire_buffered *buffered);

/* ---- receive.c: what the protocols call ---- */

/* The first `bytes` of what was unrequested are now on their way. */
void rndv_mark_requested(struct rndv_receive *receive, size_t bytes);
/* A range is not on its way after all. */
void rndv_mark_unrequested(struct rndv_receive *receive, struct span range);
void rndv_mark_arrived(struct rndv_receive *receive, struct span range);

/* A get or a chunk starts to write the buffer, and stops. The second calls rndv_advance. */
void rndv_receive_hold(struct rndv_receive *receive);
void rndv_receive_release(struct rndv_receive *receive);

/* Takes the next step that the state allows. The receive may then be gone. */
enum btl_verdict rndv_advance(struct rndv_receive *receive);

/* ---- plan.c ---- */

/* Chooses the protocols, at the match. */
void rndv_plan(struct rndv_receive *receive);

/* ---- piece.c ---- */

/* A range that is on its way: by a get, by the sender's put, or by a copy over a network. */
struct piece {
    struct link link;
    struct bml_rdma get; /* with no `done` for the others */
    struct rndv_receive *receive;
    struct span range;
    struct btl_region *region; /* null for a copy */
    struct bml_flight flight;
};

/* The rail and the range for the next piece of what is unrequested. False if enough are on their
 * way. */
bool piece_plan(struct rndv_receive *receive, struct bml_flight *flight, struct span *range);

/* With `local`, it registers that, and the piece ends where that does. Null if the registration or
 * memory cannot be had. */
struct piece *piece_add(struct rndv_receive *receive, struct span range,
                        const struct bml_iovec *local, const struct bml_flight *flight);
void piece_drop(struct piece *piece, bool arrived);
/* Drops a get that the transport has no room for, but keeps its registration for the next try. */
void piece_postpone(struct piece *piece);

/* Drops all pieces, once no get or put can come any more. */
void piece_deregister_all(struct rndv_receive *receive);

/* Drops the pieces that the sender has delivered, or all of them. */
void piece_drop_finished(struct rndv_receive *receive, bool all);

/* Sends a CTS whose kind, range and rail are set. With a region, it asks for a put to `local`. */
void rndv_send_cts(const struct rndv_receive *receive, struct wire_cts cts,
                   const struct bml_iovec *local, const struct btl_region *region);

/* The same, for a put to the mapped buffer. */
void rndv_send_mapped_cts(const struct rndv_receive *receive, struct wire_cts cts);

/* ---- get.c ---- */

/* For a shorter message between mapped buffers, one core is done before the other could help. */
enum { RNDV_LEAST_SHARED = 48 << 10 };

/* Starts one get for each peer that has any to start. True if it did. */
bool rndv_get_progress(struct rndv *rndv);

/* Whether some peer has gets to start, and none under way whose end would wake a sleeper. */
bool rndv_get_needs_polling(const struct rndv *rndv);

#endif
