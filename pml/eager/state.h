/* The private state of pml/eager/. */
#ifndef TERN_PML_EAGER_STATE_H
#define TERN_PML_EAGER_STATE_H

#include "pml/base/packet.h"
#include "pml/eager/eager.h"

/* See flow.c. */
enum { TINY_BYTES = 256 };

/* A message that is arriving in several packets. The rest of it goes to a receive, to an unexpected
 * message, or nowhere. */
struct eager_partial {
    size_t offset, remaining;
    struct pml_request *receive;
    struct pml_message *message;
};

struct eager_peer {
    /* As the sender. */
    ptrdiff_t until_poll; /* bytes */
    bool is_throttled;    /* by the peer */
    uint32_t credits;

    /* As the receiver. */
    uint32_t credits_owed, held_on_credit;
    struct eager_partial partial;
};

extern const struct pml_protocol_ops eager_protocol;

static inline struct eager_peer *eager_peer_of(const struct bml_peer *peer)
{
    return peer->client_state[CLIENT_EAGER];
}

/* send.c */
void eager_update_bypass(struct bml_peer *peer);
void eager_abort_send(struct pml_request *send);
enum btl_verdict eager_on_ack(struct bml_peer *peer, const void *packet, size_t bytes);

/* flow.c */
enum btl_verdict eager_on_flow_control(struct bml_peer *peer, const void *packet, size_t bytes);
/* For the match of a message that has a `send_id`. */
void eager_acknowledge(struct bml_peer *peer, uint64_t send_id);

/* receive.c */
enum btl_verdict eager_deliver(struct btl_host *host, uint32_t process, const void *packet,
                               size_t bytes);
enum btl_verdict eager_on_whole(struct bml_peer *peer, const void *packet, size_t bytes);
enum btl_verdict eager_on_first(struct bml_peer *peer, const void *packet, size_t bytes);
enum btl_verdict eager_on_more(struct bml_peer *peer, const void *packet, size_t bytes);
enum btl_verdict eager_on_stop(struct bml_peer *peer, const void *packet, size_t bytes);
void eager_receive(struct pml_request *receive, struct pml_message *message);
void eager_drop(struct pml_message *message, bool acknowledge);
void eager_fail_partial(struct bml_peer *peer);

#endif
