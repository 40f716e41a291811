/* The mock's interfaces and endpoints, and what is in flight between them. */
#ifndef TEST_UNIT_BTL_UCT_MOCK_WIRE_H
#define TEST_UNIT_BTL_UCT_MOCK_WIRE_H

#include "opal/util/list.h"
#include "test/unit/btl/uct/mock.h"
#include "test/unit/unit.h"

enum { SEGMENT = 8256, UCT_HEADER = 2, MAX_SHORT = 2046, INLINE_RESPONSE = 64, MESSAGE_IDS = 32 };

enum mode { DC, RC, UD };

struct interface {
    uct_iface_t base;
    struct link link, endpoints, arrivals;
    uct_worker_h worker;
    uct_iface_params_t params;
    uct_am_callback_t handlers[MESSAGE_IDS];
    void *argument;
    enum mode mode;
    uint32_t id;
    int descriptor;
    bool is_armed;
};

struct endpoint {
    uct_ep_t base;
    struct link link, operations;
    uct_pending_req_t *request;
    uint32_t id, target, target_endpoint; /* the last is for rc */
    unsigned in_flight, path;
    bool has_failed, is_reported;
};

struct operation {
    struct link link;
    enum { SEND, PUT, GET } kind;
    ucs_status_t status;
    uct_completion_t *completion;
    uint8_t id;
    void *local;
    size_t bytes;
    uintptr_t handle, remote, key; /* no handle: `local` is `copy` */
    char copy[];
};

extern struct link mock_interfaces;

static inline struct interface *interface_of(const struct endpoint *endpoint)
{
    return (struct interface *)endpoint->base.iface;
}

extern const uct_iface_ops_t mock_operations;
ucs_status_t mock_check(uct_ep_h ep, unsigned flags, uct_completion_t *completion);
unsigned mock_progress(void *worker);
/* Ends and reports all that is on an endpoint, which is about to be freed. */
void mock_purge(struct endpoint *endpoint);

#endif
