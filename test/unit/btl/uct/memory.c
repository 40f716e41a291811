/* Gets and puts. */
#include "test/unit/btl/uct/pair.h"

#include <sys/mman.h>

enum { BYTES = 256 << 10, TOO_LONG_FOR_A_SOCKET = 32 << 20, PAGE = 4096 };

struct move {
    struct btl_completion completion;
    enum tern_status status;
    struct btl_region *local, *remote;
    struct btl_segment segment;
};

static void on_done(struct btl_completion *completion, enum tern_status status)
{
    ((struct move *)completion)->status = status;
}

static char *map_filled(size_t bytes, char value)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    return memset(memory, value, bytes);
}

/* Node 0 acts on `overrun` more bytes than node 1 has registered. */
static void begin(struct move *move, bool put, char *local, char *remote, size_t bytes,
                  size_t overrun)
{
    struct btl *btl = nodes[0].btl, *other = nodes[1].btl;
    *move = (struct move){
        .completion.done = on_done,
        .local = btl->ops->register_memory(btl, local, bytes, put ? BTL_SOURCE : BTL_TARGET),
        .remote = other->ops->register_memory(other, remote, bytes, put ? BTL_TARGET : BTL_SOURCE),
        .segment = {(uintptr_t)remote + overrun, bytes}};
    struct btl_access access = {&(struct iovec){local, bytes},
                                1,
                                move->local,
                                &move->segment,
                                1,
                                move->remote->key,
                                move->remote->key_bytes,
                                &move->completion};
    move->status = (put ? btl->ops->put : btl->ops->get)(nodes[0].endpoint, &access);
}

static enum tern_status finish(struct move *move)
{
    while (move->status == TERN_PENDING)
        pair_poll();
    nodes[0].btl->ops->deregister_memory(nodes[0].btl, move->local);
    nodes[1].btl->ops->deregister_memory(nodes[1].btl, move->remote);
    return move->status;
}

void bytes_are_in_place_when_an_access_completes(void **state)
{
    (void)state;
    assert_true(nodes[0].endpoint->can_put);
    for (int put = !nodes[0].endpoint->can_get; put < 2; put++) {
        char *local = map_filled(BYTES, 'l'), *remote = map_filled(BYTES, 'r');
        struct move move;
        begin(&move, put, local, remote, BYTES, 0);
        for (int i = 0; i < 100; i++)
            node_poll(&nodes[0]);
        if (move.status != TERN_PENDING) /* without the target's help */
            assert_memory_equal(local, remote, BYTES);
        assert_int_equal(finish(&move), TERN_OK);
        assert_int_equal(*local, put ? 'l' : 'r');
        assert_memory_equal(local, remote, BYTES);
        munmap(local, BYTES);
        munmap(remote, BYTES);
    }
}

void a_put_does_not_land_after_its_target_has_abandoned_it(void **state)
{
    (void)state;
    char *local = map_filled(BYTES, 'l'), *remote = map_filled(BYTES, 'r');
    struct move move;
    begin(&move, true, local, remote, BYTES, 0);
    nodes[1].btl->ops->abandon(nodes[1].endpoint);
    assert_int_not_equal(finish(&move), TERN_OK);
    while (!*nodes[0].loss)
        pair_poll();
    assert_null(memchr(remote, 'l', BYTES));
    munmap(local, BYTES);
    munmap(remote, BYTES);
}

void a_get_fails_if_its_source_has_given_up(void **state)
{
    (void)state;
    char *local = map_filled(BYTES, 'l'), *remote = map_filled(BYTES, 'r');
    struct move move;
    begin(&move, false, local, remote, BYTES, 0);
    nodes[1].btl->ops->abandon(nodes[1].endpoint);
    node_poll(&nodes[1]);
    memset(remote, 'x', BYTES);
    assert_int_not_equal(finish(&move), TERN_OK);
    munmap(local, BYTES);
    munmap(remote, BYTES);
}

void abandoning_ends_pending_accesses(void **state)
{
    (void)state;
    char *local = map_filled(TOO_LONG_FOR_A_SOCKET, 0),
         *remote = map_filled(TOO_LONG_FOR_A_SOCKET, 0);
    struct move move;
    begin(&move, true, local, remote, TOO_LONG_FOR_A_SOCKET, 0);
    nodes[0].btl->ops->abandon(nodes[0].endpoint);
    munmap(local, TOO_LONG_FOR_A_SOCKET);
    assert_int_equal(move.status, TERN_PENDING);
    node_poll(&nodes[0]);
    assert_int_not_equal(move.status, TERN_PENDING);
    assert_int_not_equal(finish(&move), TERN_OK);
    while (!*nodes[1].loss)
        pair_poll();
    munmap(remote, TOO_LONG_FOR_A_SOCKET);
}

/* ---- A stand-in for an adapter, in front of CMA. A handle and a key both name a pin. ---- */

struct pin {
    uintptr_t address;
    size_t bytes;
    unsigned rights;
};

static struct {
    uct_iface_ops_t cma;
    int pins, keys, reads;
    bool full;
} adapter;

static ucs_status_t pin_memory(uct_md_h md, void *address, size_t bytes, unsigned rights,
                               uct_mem_h *handle)
{
    (void)md;
    *handle = memcpy(malloc(sizeof(struct pin)), &(struct pin){(uintptr_t)address, bytes, rights},
                     sizeof(struct pin));
    adapter.pins++;
    return UCS_OK;
}

static ucs_status_t unpin_memory(uct_md_h md, uct_mem_h handle)
{
    (void)md;
    free(handle);
    adapter.pins--;
    return UCS_OK;
}

static ucs_status_t pack_key(uct_md_h md, uct_mem_h handle, void *packed)
{
    (void)md;
    memcpy(packed, &handle, sizeof handle);
    return UCS_OK;
}

static ucs_status_t unpack_key(uct_component_h component, const void *packed,
                               uct_rkey_bundle_t *key)
{
    (void)component;
    memcpy(&key->rkey, packed, sizeof key->rkey);
    adapter.keys++;
    return UCS_OK;
}

static ucs_status_t release_key(uct_component_h component, const uct_rkey_bundle_t *key)
{
    (void)component, (void)key;
    adapter.keys--;
    return UCS_OK;
}

static void check_pin(const struct pin *pin, uintptr_t address, size_t bytes, unsigned right)
{
    assert_in_range(address, pin->address, pin->address + pin->bytes - bytes);
    assert_true(pin->rights & right);
}

static ucs_status_t checked_put(uct_ep_h ep, const uct_iov_t *local, size_t count, uint64_t remote,
                                uct_rkey_t key, uct_completion_t *completion)
{
    check_pin(local->memh, (uintptr_t)local->buffer, local->length, UCT_MD_MEM_ACCESS_LOCAL_READ);
    check_pin((void *)key, remote, local->length, UCT_MD_MEM_ACCESS_REMOTE_PUT);
    return adapter.cma.ep_put_zcopy(ep, local, count, remote, key, completion);
}

static ucs_status_t checked_get(uct_ep_h ep, const uct_iov_t *local, size_t count, uint64_t remote,
                                uct_rkey_t key, uct_completion_t *completion)
{
    check_pin(local->memh, (uintptr_t)local->buffer, local->length, UCT_MD_MEM_ACCESS_LOCAL_WRITE);
    check_pin((void *)key, remote, local->length, UCT_MD_MEM_ACCESS_REMOTE_GET);
    return adapter.full ? UCS_ERR_NO_RESOURCE
                        : adapter.cma.ep_get_zcopy(ep, local, count, remote, key, completion);
}

/* It has no room for the first try. */
static ucs_status_t checked_read(uct_ep_h ep, uct_unpack_callback_t unpack, void *argument,
                                 size_t bytes, uint64_t remote, uct_rkey_t key,
                                 uct_completion_t *completion)
{
    (void)ep, (void)completion;
    check_pin((void *)key, remote, bytes, UCT_MD_MEM_ACCESS_REMOTE_GET);
    unpack(argument, (const void *)remote, bytes);
    return adapter.reads++ ? UCS_OK : UCS_ERR_NO_RESOURCE;
}

static void install_adapter(struct transport *transport)
{
    struct lane *lane = &transport->lanes[MEMORY];
    uct_md_attr_t *attr = (uct_md_attr_t *)&lane->domain->attr;
    attr->cap.flags = UCT_MD_FLAG_REG | UCT_MD_FLAG_NEED_MEMH | UCT_MD_FLAG_NEED_RKEY;
    attr->cap.max_reg = BYTES;
    attr->rkey_packed_size = sizeof(uct_mem_h);
    lane->resource.dev_type = UCT_DEVICE_TYPE_NET;
    lane->attr.cap.flags |= UCT_IFACE_FLAG_GET_BCOPY;
    lane->attr.cap.get.min_zcopy = 65;
    lane->attr.cap.put.max_zcopy = BYTES;
    adapter.cma = lane->iface->ops;
    lane->iface->ops.ep_put_zcopy = checked_put;
    lane->iface->ops.ep_get_zcopy = checked_get;
    lane->iface->ops.ep_get_bcopy = checked_read;
    ucx.uct_md_mem_reg = pin_memory;
    ucx.uct_md_mem_dereg = unpin_memory;
    ucx.uct_md_mkey_pack = pack_key;
    ucx.uct_rkey_unpack = unpack_key;
    ucx.uct_rkey_release = release_key;
    assert_int_equal(memory_open(transport), TERN_OK);
}

void hardware_gets_handles_keys_and_a_read_after_each_put(void **state)
{
    install_adapter((struct transport *)nodes[0].btl);
    install_adapter((struct transport *)nodes[1].btl);
    struct btl *btl = nodes[0].btl;
    assert_int_equal(btl->max_access, BYTES);
    bytes_are_in_place_when_an_access_completes(state);
    assert_int_equal(adapter.reads, 2);

    char *memory = map_filled(4 * BYTES, 0);
    assert_null(btl->ops->register_memory(btl, memory, 2 * BYTES, BTL_TARGET));
    struct move move;
    begin(&move, true, memory, memory + 2 * BYTES, BYTES, PAGE);
    assert_int_equal(finish(&move), TERN_BAD_VALUE);
    begin(&move, false, memory, memory + 2 * BYTES, 64, 0);
    assert_int_equal(finish(&move), TERN_UNAVAILABLE);
    adapter.full = true;
    begin(&move, false, memory, memory + 2 * BYTES, BYTES, 0);
    assert_int_equal(finish(&move), TERN_RETRY);
    munmap(memory, 4 * BYTES);

    pair_close(state);
    assert_int_equal(adapter.keys, 0);
    assert_int_equal(adapter.pins, 0);
}

void device_memory_is_taken_only_where_the_domain_registers_it(void **state)
{
    (void)state;
    const struct domain *domain = ((struct transport *)nodes[1].btl)->lanes[MEMORY].domain;
    ((uct_md_attr_t *)&domain->attr)->cap.reg_mem_types |= UCS_BIT(UCS_MEMORY_TYPE_CUDA);
    install_adapter((struct transport *)nodes[0].btl);
    install_adapter((struct transport *)nodes[1].btl);
    assert_null(nodes[0].btl->ops->register_device_memory);

    struct btl *btl = nodes[1].btl;
    struct btl_device_memory memory = {(void *)PAGE, PAGE, .plain = false};
    assert_null(btl->ops->register_device_memory(btl, &memory));
    memory.plain = true;
    struct btl_region *region = btl->ops->register_device_memory(btl, &memory);
    assert_true(region && region->key_bytes && adapter.pins == 1);
    btl->ops->deregister_device_memory(btl, region);
    assert_int_equal(adapter.pins, 0);
}

void no_key_outlives_its_use_once_a_peer_is_lost(void **state)
{
    (void)state;
    struct btl *btl = nodes[0].btl;
    install_adapter((struct transport *)btl);
    char *memory = map_filled(BYTES, 0);
    struct btl_region *region = btl->ops->register_memory(btl, memory, BYTES, BTL_TARGET);
    btl->ops->abandon(nodes[0].endpoint);
    btl->ops->deregister_memory(btl, region);
    assert_int_equal(adapter.pins, 0);
    munmap(memory, BYTES);
}
