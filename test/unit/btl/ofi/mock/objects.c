/* Opening and closing the mock's objects. An endpoint's name is one byte, its number. */
#include "test/unit/btl/ofi/mock/state.h"

#include <rdma/fi_cm.h>

struct port ports[PORTS];
size_t port_count;

static int close_object(struct fid *fid)
{
    (void)fid;
    mock.open_objects--;
    return 0;
}

static struct fi_ops object_ops = {.close = close_object};

void *opened(struct fid *fid, struct fi_ops *ops)
{
    fid->ops = ops;
    mock.open_objects++;
    return fid;
}

/* ---- Endpoints ---- */

/* rxm crashes if a packet has just arrived, as one of its own may at any time. */
static bool crashes_on_closing(const struct port *port)
{
    return port->provider == MOCK_VERBS && port->has_send_pool && !mock.shares_receives;
}

static int close_endpoint(struct fid *fid)
{
    struct port *port = CONTAINER_OF(fid, struct port, ep.fid);
    for (size_t i = 0; i < MOST_REGIONS; i++)
        if (port->regions[i].open && port->regions[i].bound)
            return -FI_EBUSY;
    assert_false(crashes_on_closing(port));
    drop_flights(port, NULL);
    port->receive_count = 0;
    mock.locked_bytes -= port->pool_bytes;
    return close_object(fid);
}

static int bind_object(struct fid *fid, struct fid *other, uint64_t flags)
{
    struct port *port = CONTAINER_OF(fid, struct port, ep.fid);
    (void)flags;
    port->has_eq |= other == &port->eq.fid;
    return 0;
}

static int enable_endpoint(struct fid *fid, int command, void *argument)
{
    enum { RXM_SENDS = 128, LONGEST_ON_RXE = 32767, LONGEST_ON_ADAPTER = (1 << 20) - 1 };
    struct port *port = CONTAINER_OF(fid, struct port, ep.fid);
    assert_true(command == FI_ENABLE && !argument);
    if (port->provider != MOCK_VERBS)
        return 0;
    size_t entries =
        mock.rxm_receives * (mock.shares_receives ? 1 : mock.universe) + RXM_SENDS * mock.universe;
    if (entries > (mock.machine.has_shared_queues ? LONGEST_ON_RXE : LONGEST_ON_ADAPTER))
        return -FI_EINVAL;
    size_t pool = (mock.rxm_receives + RXM_CHUNK - 1) / RXM_CHUNK * RXM_CHUNK_BYTES;
    if (!lock_memory(pool))
        return -FI_ENOMEM;
    port->pool_bytes = pool;
    return 0;
}

struct fi_ops endpoint_ops = {
    .close = close_endpoint, .bind = bind_object, .control = enable_endpoint};

static int get_name(fid_t fid, void *name, size_t *bytes)
{
    *(unsigned char *)name = (unsigned char)(CONTAINER_OF(fid, struct port, ep.fid) - ports);
    *bytes = 1;
    return 0;
}

static int get_option(fid_t fid, int level, int name, void *value, size_t *bytes)
{
    enum { MAX_MSG_SIZE = 12 };
    if (CONTAINER_OF(fid, struct port, ep.fid)->provider != MOCK_EFA_DIRECT ||
        level != FI_OPT_ENDPOINT || name != MAX_MSG_SIZE)
        return -FI_ENOPROTOOPT;
    *(size_t *)value = MOCK_EFA_MTU;
    *bytes = sizeof(size_t);
    return 0;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
                         void *context)
{
    static struct fi_ops_ep options = {.getopt = get_option};
    static struct fi_ops_cm names = {.getname = get_name};
    (void)info, (void)context;
    *ep = &CONTAINER_OF(domain, struct port, domain)->ep;
    **ep = (struct fid_ep){.ops = &options, .cm = &names, .msg = &message_ops, .rma = &access_ops};
    opened(&(*ep)->fid, &endpoint_ops);
    return 0;
}

/* ---- Addresses ---- */

static int insert_address(struct fid_av *av, const void *name, size_t count, fi_addr_t *address,
                          uint64_t flags, void *context)
{
    (void)av, (void)flags, (void)context;
    *address = *(const unsigned char *)name;
    return (int)count;
}

// NOLINTNEXTLINE(readability-non-const-parameter): libfabric fixes the signature
static int remove_address(struct fid_av *av, fi_addr_t *address, size_t count, uint64_t flags)
{
    (void)flags;
    struct port *port = CONTAINER_OF(av, struct port, av);
    /* rxm would close the endpoint of a connection that it could not start. */
    assert_false(port->provider == MOCK_VERBS && mock.has_no_route);
    assert_false(crashes_on_closing(port));
    if (port->provider == MOCK_VERBS)
        drop_flights(port, &ports[*address]);
    mock.removed_addresses += count;
    return 0;
}

static int open_av(struct fid_domain *domain, struct fi_av_attr *wanted, struct fid_av **av,
                   void *context)
{
    static struct fi_ops_av ops = {.insert = insert_address, .remove = remove_address};
    (void)wanted, (void)context;
    *av = opened(&CONTAINER_OF(domain, struct port, domain)->av.fid, &object_ops);
    (*av)->ops = &ops;
    return 0;
}

/* ---- Queues, domains and fabrics ---- */

/* Only efa has a descriptor, which nothing waits on. */
static int get_wait(struct fid *fid, int command, void *descriptor)
{
    if (command != FI_GETWAIT || CONTAINER_OF(fid, struct port, cq.fid)->provider != MOCK_EFA)
        return -FI_ENOSYS;
    *(int *)descriptor = INT32_MAX;
    return 0;
}

static int try_wait(struct fid_fabric *fabric, struct fid **objects, int count)
{
    (void)objects, (void)count;
    return CONTAINER_OF(fabric, struct port, fabric)->completion_count ? -FI_EAGAIN : 0;
}

static int open_cq(struct fid_domain *domain, struct fi_cq_attr *wanted, struct fid_cq **cq,
                   void *context)
{
    enum { CXI_DEFAULT = 131072 };
    static struct fi_ops ops = {.close = close_object, .control = get_wait};
    (void)context;
    struct port *port = CONTAINER_OF(domain, struct port, domain);
    if (port->has_shared_memory && wanted->wait_obj != FI_WAIT_NONE)
        return -FI_ENOSYS;
    if (port->provider == MOCK_CXI)
        mock.event_slots =
            size_max(wanted->size ? wanted->size : CXI_DEFAULT, 2 * port->model.receives);
    *cq = opened(&port->cq.fid, &ops);
    (*cq)->ops = &completion_ops;
    return 0;
}

bool mock_survives_stray_error(size_t endpoint)
{
    mock.unread_events += ports[endpoint].has_eq;
    return ports[endpoint].has_eq;
}

static ssize_t read_event_error(struct fid_eq *eq, struct fi_eq_err_entry *entry, uint64_t flags)
{
    (void)eq, (void)flags;
    if (!mock.unread_events)
        return -FI_EAGAIN;
    mock.unread_events--;
    entry->err = FI_EHOSTUNREACH;
    return sizeof *entry;
}

static int open_eq(struct fid_fabric *fabric, struct fi_eq_attr *wanted, struct fid_eq **eq,
                   void *context)
{
    static struct fi_ops_eq ops = {.readerr = read_event_error};
    (void)wanted, (void)context;
    *eq = opened(&CONTAINER_OF(fabric, struct port, fabric)->eq.fid, &object_ops);
    (*eq)->ops = &ops;
    return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
                       void *context)
{
    static struct fi_ops_domain ops = {
        .av_open = open_av, .cq_open = open_cq, .endpoint = open_endpoint};
    (void)context;
    struct port *port = CONTAINER_OF(fabric, struct port, fabric);
    port->provider = provider_of(info);
    port->model = model_of(port->provider);
    port->has_shared_memory = port->provider == MOCK_EFA &&
                              (info->caps & FI_LOCAL_COMM || !(info->caps & FI_REMOTE_COMM));
    /* From 2.5, cxi insists that a monitor that was named is running. */
    if (port->provider == MOCK_CXI && mock.version >= FI_VERSION(2, 5) && !mock.caches &&
        *mock.monitor && strcmp(mock.monitor, "disabled") != 0)
        return -FI_EINVAL;
    *domain = opened(&port->domain.fid, &object_ops);
    (*domain)->ops = &ops;
    (*domain)->mr = &memory_ops;
    return 0;
}

int open_fabric(struct fi_fabric_attr *wanted, struct fid_fabric **fabric, void *context)
{
    static struct fi_ops_fabric ops = {
        .domain = open_domain, .eq_open = open_eq, .trywait = try_wait};
    (void)context;
    assert_true(port_count < PORTS);
    ports[port_count].api = wanted->api_version;
    *fabric = opened(&ports[port_count++].fabric.fid, &object_ops);
    (*fabric)->ops = &ops;
    return 0;
}
