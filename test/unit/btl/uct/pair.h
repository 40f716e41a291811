/* Two ranks of the transport in one process, on the real UCX, with the test as their engine. */
#ifndef TEST_UNIT_BTL_UCT_PAIR_H
#define TEST_UNIT_BTL_UCT_PAIR_H

#include "btl/uct/transport.h"
#include "test/unit/unit.h"

struct node {
    struct btl_host host;
    struct exchange exchange;
    struct btl *btl;
    struct btl_endpoint *endpoint; /* to the other */
    uint32_t sent, received;       /* packets are numbered */
    unsigned refusals;             /* of the coming deliveries */
    bool is_stopped;               /* or so the witness says */
    char loss[128];
};

extern struct node nodes[2];
extern const struct btl_component tern_btl_component;

enum tern_status node_open(uint32_t rank, bool hardware_only);
void node_close(struct node *node);
void node_connect(struct node *node);
/* From now on, the other node finds this address. */
void node_publish(uint32_t rank, const void *address, size_t bytes);
bool node_poll(const struct node *node);
/* False if there is no room. */
bool node_send(struct node *node, size_t bytes);

/* cmocka's set-up and tear-down. The state is the list of transports. */
int pair_open(void **state);
int pair_close(void **state);
/* Polls whichever are open, and fails the test once it has taken too long. */
void pair_poll(void);

void bytes_are_in_place_when_an_access_completes(void **state);
void hardware_gets_handles_keys_and_a_read_after_each_put(void **state);
void a_put_does_not_land_after_its_target_has_abandoned_it(void **state);
void a_get_fails_if_its_source_has_given_up(void **state);
void device_memory_is_taken_only_where_the_domain_registers_it(void **state);
void no_key_outlives_its_use_once_a_peer_is_lost(void **state);
void abandoning_ends_pending_accesses(void **state);

#endif
