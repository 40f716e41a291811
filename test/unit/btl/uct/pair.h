/* Two ranks of the transport in one process, on UCX or its mock, with the test as their engine.
 * The job has further ranks, for which a test may publish addresses. */
#ifndef TEST_UNIT_BTL_UCT_PAIR_H
#define TEST_UNIT_BTL_UCT_PAIR_H

#include "btl/uct/transport.h"
#include "test/unit/unit.h"

enum { JOB_SIZE = 40 };

struct node {
    struct btl_host host;
    struct exchange exchange;
    struct btl *btl;
    struct btl_endpoint *endpoint; /* to the other */
    uint32_t sent, received;       /* packets are numbered */
    unsigned refusals;             /* of the coming deliveries */
    bool is_stopped;               /* or so the witness says */
    char loss[128];
    unsigned others_lost;
    const void *last_packet;
    char offers[128]; /* as the transport gave them to choose from */
};

extern struct node nodes[2];
extern size_t choices[2]; /* of adapter, by rank */
static struct node *const sender = &nodes[0], *const receiver = &nodes[1];
extern const struct btl_component tern_btl_component;

enum tern_status node_open(uint32_t rank, bool hardware_only);
void node_close(struct node *node);
void node_connect(struct node *node);
/* From now on, the other node finds this address. */
void node_publish(uint32_t rank, const void *address, size_t bytes);
bool node_poll(const struct node *node);
/* Has the next packet written in reserved space, which it returns; null if there is no room. */
void *node_fill(struct node *node, size_t bytes);
/* False if there is no room. */
bool node_send(struct node *node, size_t bytes);

/* cmocka's set-up and tear-down. The state is the list of transports. */
int pair_open(void **state);
int pair_close(void **state);
/* Polls whichever are open, and fails the test once it has taken too long. */
void pair_poll(void);

void poll_until_received(void);
/* Checks on the other node a few milliseconds apart, until it is lost. */
void watch_for(struct node *node, int rounds);

/* ---- contract.c: the tests that hold on UCX and on its mock ---- */

void packets_of_any_length_keep_their_order_through_refusals_and_a_wrap(void **state);
void a_sleeper_is_woken_by_a_packet(void **state);
void a_kept_packet_stays_until_it_is_released(void **state);
void a_peer_that_closes_is_lost_only_to_who_waits_for_it(void **state);
void an_abandoned_peer_finds_out_even_if_it_had_no_room(void **state);
void bytes_are_in_place_when_an_access_completes(void **state);
void a_get_fails_if_its_source_has_given_up(void **state);

#endif
