/* The mock's registrations. */
#include "test/unit/btl/ofi/mock/state.h"

#include <fcntl.h>
#include <unistd.h>

bool lock_memory(size_t bytes)
{
    if (bytes > mock.machine.lock_limit - mock.locked_bytes)
        return false;
    mock.locked_bytes += bytes;
    return true;
}

/* Where libfabric's cache holds the pages, the key outlives the registration. */
static int close_region(struct fid *fid)
{
    struct region *region = CONTAINER_OF(fid, struct region, mr.fid);
    const struct port *port = fid->context;
    assert_true(region->open);
    region->open = false;
    region->lingers = mock.caches && (port->provider == MOCK_VERBS ||
                                      (port->provider == MOCK_CXI && !mock.ends_cached_keys));
    mock.locked_bytes -= region->locked_bytes;
    mock.open_objects--;
    return 0;
}

static int bind_region(struct fid *fid, struct fid *endpoint, uint64_t flags)
{
    const struct port *port = fid->context;
    assert_true(port->model.mr_mode & FI_MR_ENDPOINT && endpoint->ops == &endpoint_ops && !flags);
    CONTAINER_OF(fid, struct region, mr.fid)->bound = true;
    return 0;
}

static int enable_region(struct fid *fid, int command, void *argument)
{
    struct region *region = CONTAINER_OF(fid, struct region, mr.fid);
    assert_true(command == FI_ENABLE && !argument && region->bound);
    region->enabled = true;
    region->mr.key = region->key;
    return 0;
}

struct region *find_region(struct port *port, uint64_t key)
{
    for (size_t i = 0; i < MOST_REGIONS; i++)
        if ((port->regions[i].open || port->regions[i].lingers) && port->regions[i].key == key)
            return &port->regions[i];
    return NULL;
}

bool mock_honours(size_t endpoint, uint64_t key)
{
    return find_region(&ports[endpoint], key) != NULL;
}

static struct iovec range_of_dmabuf(const struct port *port, const struct fi_mr_attr *wanted)
{
    const struct {
        int fd;
        uint64_t offset;
        size_t len;
        char *base_addr;
    } *buffer = (const void *)wanted->mr_iov;
    assert_true(port->api >= FI_VERSION(1, 20) && fcntl(buffer->fd, F_GETFD) >= 0);
    mock.dmabufs++;
    return (struct iovec){buffer->base_addr + buffer->offset, buffer->len};
}

static int register_region(struct fid *fid, const struct fi_mr_attr *wanted, uint64_t flags,
                           struct fid_mr **mr)
{
    enum { HMEM_DATA_AT = 80 };
    static struct fi_ops ops = {
        .close = close_region, .bind = bind_region, .control = enable_region};
    struct port *port = CONTAINER_OF(fid, struct port, domain.fid);
    assert_true(wanted->iov_count == 1 && !(flags & ~(UINT64_C(1) << 40)));
    if (port->api >= FI_VERSION(1, 19))
        assert_null(*(void *const *)((const char *)wanted + HMEM_DATA_AT));
    if (wanted->iface != FI_HMEM_SYSTEM) {
        assert_true(mock.has_devices && wanted->iface == FI_HMEM_CUDA);
        mock.last_device = wanted->device.cuda;
        if (!flags && mock.lacks_peer_memory)
            return -FI_EFAULT;
    }
    /* cxi 2.1 takes a dma-buf for an iovec. */
    const struct iovec range =
        flags && port->provider != MOCK_CXI ? range_of_dmabuf(port, wanted) : *wanted->mr_iov;
    uint64_t key =
        port->model.mr_mode & FI_MR_PROV_KEY ? draw(&mock.dice, INT32_MAX) : wanted->requested_key;
    assert_int_equal(key >> 8 * mock.key_bytes, 0);
    if (find_region(port, key))
        return -FI_ENOKEY;
    size_t page = (size_t)getpagesize(), lead = (uintptr_t)range.iov_base % page;
    size_t locked = flags ? 0 : size_round_up(lead + range.iov_len, page);
    if (mock.refuses_memory || !lock_memory(locked))
        return -FI_ENOMEM;
    struct region *region = port->regions;
    while (region->open || region->lingers)
        assert_true(++region < port->regions + MOST_REGIONS);
    bool enabled = !(port->model.mr_mode & FI_MR_ENDPOINT);
    *region = (struct region){
        .mr = {.fid.context = port, .mem_desc = region, .key = enabled ? key : FI_KEY_NOTAVAIL},
        .address = (uintptr_t)range.iov_base,
        .bytes = range.iov_len,
        .locked_bytes = locked,
        .rights = wanted->access,
        .key = key,
        .open = true,
        .enabled = enabled};
    *mr = opened(&region->mr.fid, &ops);
    return 0;
}

struct fi_ops_mr memory_ops = {.regattr = register_region};

static bool covers(const struct region *region, uintptr_t address, size_t bytes)
{
    return address >= region->address && address + bytes <= region->address + region->bytes;
}

void check_inside(const struct region *region, uintptr_t address, size_t bytes, uint64_t right)
{
    assert_true(region && region->enabled && region->rights & right &&
                covers(region, address, bytes));
}

static bool is_pinned(const struct port *port, const void *address, size_t bytes)
{
    for (const struct region *region = port->regions; region < port->regions + MOST_REGIONS;
         region++)
        if (region->open && covers(region, (uintptr_t)address, bytes))
            return true;
    return false;
}

/* cxi ignores descriptors, and pins whatever libfabric's cache does not have. */
void use_local(const struct port *port, const void *descriptor, const void *address, size_t bytes,
               uint64_t right)
{
    const struct region *region = descriptor;
    if (port->model.mr_mode & FI_MR_LOCAL) {
        assert_true(region && region->open);
        check_inside(region, (uintptr_t)address, bytes, right);
    }
    if (port->provider == MOCK_CXI)
        mock.kernel_pins += !mock.caches || !is_pinned(port, address, bytes);
}

bool mock_child_reads(const void *address, size_t bytes)
{
    for (const struct port *port = ports; port < ports + port_count; port++) {
        bool aborts = port->provider == MOCK_EFA && !mock.machine.copies_on_fork;
        if (mock.is_fork_safe ? is_pinned(port, address, bytes) : aborts)
            return false;
    }
    return true;
}
