#include "test/unit/btl/ofi/mock.h"

#include <netinet/in.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>

enum { PORTS = 2, MOST_FLIGHTS = PORTS * MOCK_QUEUE, MOST_COMPLETIONS = 1024, MOST_REGIONS = 256 };

struct region {
    struct fid_mr mr;
    uintptr_t address;
    size_t bytes;
    uint64_t rights, key;
    bool open, bound, enabled;
};

/* All the objects behind one endpoint. */
struct port {
    struct fid_fabric fabric;
    struct fid_domain domain;
    struct fid_av av;
    struct fid_cq cq;
    struct fid_ep ep;
    struct region regions[MOST_REGIONS];
    struct {
        void *buffer, *context;
        size_t bytes;
    } receives[MOCK_QUEUE];
    struct fi_cq_err_entry completions[MOST_COMPLETIONS];
    size_t receive_count, completion_count, flight_count;
};

struct flight {
    struct port *from, *to;
    enum ofi_role role;
    void *context; /* null for an inject */
    struct iovec local[MOCK_SEGMENTS];
    struct fi_rma_iov remote[MOCK_SEGMENTS];
    size_t count;
    unsigned char copy[MOCK_MAX_MESSAGE];
};

struct mock mock;
static struct port ports[PORTS];
static struct flight flights[MOST_FLIGHTS + 1];
static size_t port_count, flight_count;

void mock_reset(int mr_mode)
{
    mock = (struct mock){.has_hardware = true, .mr_mode = mr_mode, .key_bytes = 4, .dice = 1};
    memset(ports, 0, sizeof ports);
    port_count = flight_count = 0;
}

/* ---- Objects ---- */

static int close_object(struct fid *fid)
{
    (void)fid;
    mock.open_objects--;
    return 0;
}

static int close_endpoint(struct fid *fid)
{
    struct port *port = CONTAINER_OF(fid, struct port, ep.fid);
    for (size_t i = 0; i < MOST_REGIONS; i++)
        if (port->regions[i].open && port->regions[i].bound)
            return -FI_EBUSY;
    for (size_t i = flight_count; i-- > 0;)
        if (flights[i].from == port)
            flights[i] = flights[--flight_count];
    port->receive_count = 0;
    return close_object(fid);
}

static int bind_object(struct fid *fid, struct fid *other, uint64_t flags)
{
    (void)fid, (void)other, (void)flags;
    return 0;
}

static int control_object(struct fid *fid, int command, void *argument)
{
    (void)fid, (void)argument;
    return command == FI_ENABLE ? 0 : -FI_ENOSYS;
}

static struct fi_ops object_ops = {.close = close_object, .control = control_object};
static struct fi_ops endpoint_ops = {
    .close = close_endpoint, .bind = bind_object, .control = control_object};

static void *opened(struct fid *fid, struct fi_ops *ops)
{
    fid->ops = ops;
    mock.open_objects++;
    return fid;
}

/* ---- Memory ---- */

static int close_region(struct fid *fid)
{
    CONTAINER_OF(fid, struct region, mr.fid)->open = false;
    return close_object(fid);
}

static int bind_region(struct fid *fid, struct fid *endpoint, uint64_t flags)
{
    assert_true(mock.mr_mode & FI_MR_ENDPOINT && endpoint->ops == &endpoint_ops && !flags);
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

static struct region *find_region(struct port *port, uint64_t key)
{
    for (size_t i = 0; i < MOST_REGIONS; i++)
        if (port->regions[i].open && port->regions[i].key == key)
            return &port->regions[i];
    return NULL;
}

static int register_region(struct fid *fid, const void *address, size_t bytes, uint64_t rights,
                           uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr,
                           void *context)
{
    static struct fi_ops ops = {
        .close = close_region, .bind = bind_region, .control = enable_region};
    (void)offset, (void)flags, (void)context;
    struct port *port = CONTAINER_OF(fid, struct port, domain.fid);
    if (mock.mr_mode & FI_MR_PROV_KEY)
        key = draw(&mock.dice, INT32_MAX);
    assert_int_equal(key >> 8 * mock.key_bytes, 0);
    if (mock.refuses_memory || find_region(port, key))
        return mock.refuses_memory ? -FI_ENOMEM : -FI_ENOKEY;
    struct region *region = port->regions;
    while (region->open)
        assert_true(++region < port->regions + MOST_REGIONS);
    bool enabled = !(mock.mr_mode & FI_MR_ENDPOINT);
    *region = (struct region){.mr = {.mem_desc = region, .key = enabled ? key : FI_KEY_NOTAVAIL},
                              .address = (uintptr_t)address,
                              .bytes = bytes,
                              .rights = rights,
                              .key = key,
                              .open = true,
                              .enabled = enabled};
    *mr = opened(&region->mr.fid, &ops);
    return 0;
}

static int register_on_device(struct fid *fid, const struct fi_mr_attr *wanted, uint64_t flags,
                              struct fid_mr **mr)
{
    assert_true((mock.has_devices || wanted->iface == FI_HMEM_SYSTEM) && wanted->iov_count == 1);
    mock.last_device = wanted->device.cuda;
    return register_region(fid, wanted->mr_iov->iov_base, wanted->mr_iov->iov_len, wanted->access,
                           wanted->offset, wanted->requested_key, flags, mr, NULL);
}

static void check_inside(const struct region *region, uintptr_t address, size_t bytes,
                         uint64_t right)
{
    assert_true(region && region->open && region->enabled && region->rights & right &&
                address >= region->address && address + bytes <= region->address + region->bytes);
}

static void check_local(const void *descriptor, const void *address, size_t bytes, uint64_t right)
{
    if (mock.mr_mode & FI_MR_LOCAL)
        check_inside(descriptor, (uintptr_t)address, bytes, right);
}

/* ---- Starting operations ---- */

/* Null when busy. */
static struct flight *add_flight(struct fid_ep *ep, fi_addr_t to, enum ofi_role role, void *context)
{
    struct port *port = CONTAINER_OF(ep, struct port, ep);
    assert_true(to < PORTS);
    if (port->flight_count == MOCK_QUEUE || draw(&mock.dice, 8) == 0)
        return NULL;
    if (context)
        memset(context, 0xee, sizeof(struct fi_context2));
    port->flight_count++;
    flights[flight_count] =
        (struct flight){.from = port, .to = &ports[to], .role = role, .context = context};
    return &flights[flight_count++];
}

static ssize_t send_packet(struct fid_ep *ep, const void *buffer, size_t bytes, void *descriptor,
                           fi_addr_t to, void *context)
{
    assert_true(bytes <= (context ? MOCK_MAX_MESSAGE : MOCK_INJECT));
    if (context)
        check_local(descriptor, buffer, bytes, FI_SEND);
    struct flight *flight = add_flight(ep, to, OFI_SEND, context);
    if (!flight)
        return -FI_EAGAIN;
    flight->local[0] = (struct iovec){(void *)buffer, bytes};
    memcpy(flight->copy, buffer, bytes);
    return 0;
}

static ssize_t send_message(struct fid_ep *ep, const struct fi_msg *message, uint64_t flags)
{
    (void)flags;
    return send_packet(ep, message->msg_iov->iov_base, message->msg_iov->iov_len, *message->desc,
                       message->addr, message->context);
}

static ssize_t inject(struct fid_ep *ep, const void *buffer, size_t bytes, fi_addr_t to)
{
    return send_packet(ep, buffer, bytes, NULL, to, NULL);
}

void mock_send(size_t endpoint, const void *packet, size_t bytes)
{
    flights[flight_count] =
        (struct flight){.to = &ports[endpoint], .role = OFI_SEND, .local = {{NULL, bytes}}};
    memcpy(flights[flight_count++].copy, packet, bytes);
}

static ssize_t receive(struct fid_ep *ep, void *buffer, size_t bytes, void *descriptor,
                       fi_addr_t from, void *context)
{
    struct port *port = CONTAINER_OF(ep, struct port, ep);
    assert_true(port->receive_count < MOCK_QUEUE && from == FI_ADDR_UNSPEC);
    check_local(descriptor, buffer, bytes, FI_RECV);
    memset(context, 0xee, sizeof(struct fi_context2));
    port->receives[port->receive_count].buffer = buffer;
    port->receives[port->receive_count].context = context;
    port->receives[port->receive_count++].bytes = bytes;
    return 0;
}

/* The tests give both lists the same shape. */
static ssize_t start_access(struct fid_ep *ep, const struct fi_msg_rma *message, enum ofi_role role)
{
    assert_true(message->iov_count <= MOCK_SEGMENTS);
    for (size_t i = 0; i < message->iov_count; i++)
        check_local(message->desc[i], message->msg_iov[i].iov_base, message->msg_iov[i].iov_len,
                    role == OFI_GET ? FI_READ : FI_WRITE);
    struct flight *flight = add_flight(ep, message->addr, role, message->context);
    if (!flight)
        return -FI_EAGAIN;
    flight->count = message->iov_count;
    memcpy(flight->local, message->msg_iov, flight->count * sizeof *flight->local);
    memcpy(flight->remote, message->rma_iov, flight->count * sizeof *flight->remote);
    return 0;
}

static ssize_t start_read(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags)
{
    (void)flags;
    return start_access(ep, message, OFI_GET);
}

static ssize_t start_write(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags)
{
    assert_true(flags & FI_DELIVERY_COMPLETE);
    return start_access(ep, message, OFI_PUT);
}

/* ---- Carrying them out ---- */

static void complete(struct port *port, void *context, size_t bytes, int error)
{
    assert_true(port->completion_count < MOST_COMPLETIONS);
    port->completions[port->completion_count++] =
        (struct fi_cq_err_entry){.op_context = context, .len = bytes, .err = error};
}

static void land_packet(const struct flight *flight)
{
    struct port *to = flight->to;
    size_t bytes = flight->local->iov_len, last = --to->receive_count;
    if (flight->context)
        assert_memory_equal(flight->local->iov_base, flight->copy, bytes);
    bool fits = bytes <= to->receives[last].bytes;
    memcpy(to->receives[last].buffer, flight->copy, fits ? bytes : to->receives[last].bytes);
    complete(to, to->receives[last].context, bytes, fits ? 0 : FI_ETRUNC);
}

static void land_access(const struct flight *flight)
{
    for (size_t i = 0; i < flight->count; i++) {
        const struct fi_rma_iov *remote = &flight->remote[i];
        const struct region *region = find_region(flight->to, remote->key);
        uintptr_t address =
            remote->addr + (mock.mr_mode & FI_MR_VIRT_ADDR || !region ? 0 : region->address);
        bool reads = flight->role == OFI_GET;
        check_inside(region, address, remote->len, reads ? FI_REMOTE_READ : FI_REMOTE_WRITE);
        void *ends[] = {(void *)address, flight->local[i].iov_base};
        memcpy(ends[reads], ends[!reads], remote->len);
    }
}

static void land_one(void)
{
    struct flight *flight = &flights[draw(&mock.dice, (uint32_t)flight_count)];
    int error = flight->role == OFI_SEND ? 0 : mock.access_error;
    if (flight->role != OFI_SEND) {
        if (!error)
            land_access(flight);
    } else if (mock.packets_to_lose) {
        mock.packets_to_lose--;
    } else if (flight->to->receive_count) {
        land_packet(flight);
    } else {
        return;
    }
    if (flight->context)
        complete(flight->from, flight->context, 0, error);
    if (error && mock.fails_twice)
        complete(flight->from, flight->context, 0, error);
    if (flight->from)
        flight->from->flight_count--;
    *flight = flights[--flight_count];
}

static struct fi_cq_err_entry take_completion(struct port *port)
{
    struct fi_cq_err_entry first = port->completions[0];
    memmove(port->completions, port->completions + 1, --port->completion_count * sizeof first);
    return first;
}

static ssize_t read_completions(struct fid_cq *cq, void *room, size_t most)
{
    struct port *port = CONTAINER_OF(cq, struct port, cq);
    if (mock.meanwhile && port == ports)
        mock.meanwhile();
    for (size_t left = draw(&mock.dice, 4); left && flight_count && !mock.link_is_down; left--)
        land_one();
    size_t count = 0;
    for (; count < most && port->completion_count && !port->completions->err; count++) {
        struct fi_cq_err_entry entry = take_completion(port);
        ((struct fi_cq_msg_entry *)room)[count] =
            (struct fi_cq_msg_entry){entry.op_context, 0, entry.len};
    }
    return count ? (ssize_t)count : port->completion_count ? -FI_EAVAIL : -FI_EAGAIN;
}

static ssize_t read_error(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags)
{
    (void)flags;
    *entry = take_completion(CONTAINER_OF(cq, struct port, cq));
    return 1;
}

/* ---- Opening. An endpoint's name is one byte, its number ---- */

static int get_name(fid_t fid, void *name, size_t *bytes)
{
    *(unsigned char *)name = (unsigned char)(CONTAINER_OF(fid, struct port, ep.fid) - ports);
    *bytes = 1;
    return 0;
}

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
    (void)av, (void)address, (void)flags;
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

static int open_cq(struct fid_domain *domain, struct fi_cq_attr *wanted, struct fid_cq **cq,
                   void *context)
{
    static struct fi_ops_cq ops = {.read = read_completions, .readerr = read_error};
    (void)wanted, (void)context;
    *cq = opened(&CONTAINER_OF(domain, struct port, domain)->cq.fid, &object_ops);
    (*cq)->ops = &ops;
    return 0;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
                         void *context)
{
    static struct fi_ops_cm names = {.getname = get_name};
    static struct fi_ops_msg messages = {
        .recv = receive, .send = send_packet, .sendmsg = send_message, .inject = inject};
    static struct fi_ops_rma accesses = {.readmsg = start_read, .writemsg = start_write};
    (void)info, (void)context;
    *ep = &CONTAINER_OF(domain, struct port, domain)->ep;
    **ep = (struct fid_ep){.cm = &names, .msg = &messages, .rma = &accesses};
    opened(&(*ep)->fid, &endpoint_ops);
    return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
                       void *context)
{
    static struct fi_ops_domain ops = {
        .av_open = open_av, .cq_open = open_cq, .endpoint = open_endpoint};
    static struct fi_ops_mr memory = {.reg = register_region, .regattr = register_on_device};
    (void)info, (void)context;
    *domain = opened(&CONTAINER_OF(fabric, struct port, fabric)->domain.fid, &object_ops);
    (*domain)->ops = &ops;
    (*domain)->mr = &memory;
    return 0;
}

static int open_fabric(struct fi_fabric_attr *wanted, struct fid_fabric **fabric, void *context)
{
    static struct fi_ops_fabric ops = {.domain = open_domain};
    (void)wanted, (void)context;
    assert_true(port_count < PORTS);
    *fabric = opened(&ports[port_count++].fabric.fid, &object_ops);
    (*fabric)->ops = &ops;
    return 0;
}

/* ---- The library ---- */

struct offer {
    struct fi_info info;
    struct fi_tx_attr transmit;
    struct fi_rx_attr receive;
    struct fi_ep_attr endpoint;
    struct fi_domain_attr domain;
    struct fi_fabric_attr fabric;
    struct sockaddr_in address;
};

static struct fi_info *duplicate_info(const struct fi_info *info)
{
    struct offer *offer = malloc(sizeof *offer);
    *offer = info ? *CONTAINER_OF(info, struct offer, info) : (struct offer){0};
    offer->info = (struct fi_info){.caps = offer->info.caps,
                                   .addr_format = FI_SOCKADDR_IN,
                                   .src_addr = &offer->address,
                                   .tx_attr = &offer->transmit,
                                   .rx_attr = &offer->receive,
                                   .ep_attr = &offer->endpoint,
                                   .domain_attr = &offer->domain,
                                   .fabric_attr = &offer->fabric};
    return &offer->info;
}

static void free_info(struct fi_info *info)
{
    if (info)
        free_info(info->next);
    free(info);
}

static struct fi_info *make_offer(char *provider, char *domain)
{
    const struct offer offer = {
        .transmit = {.inject_size = MOCK_INJECT,
                     .size = MOCK_QUEUE,
                     .iov_limit = MOCK_SEGMENTS + 1,
                     .rma_iov_limit = MOCK_SEGMENTS},
        .receive.size = MOCK_QUEUE,
        .endpoint.max_msg_size = MOCK_MAX_MESSAGE,
        .domain = {.name = domain, .mr_mode = mock.mr_mode, .mr_key_size = mock.key_bytes},
        .fabric = {.name = "mock", .prov_name = provider},
        .address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}};
    return duplicate_info(&offer.info);
}

static int get_info(uint32_t version, const char *node, const char *service, uint64_t flags,
                    const struct fi_info *hints, struct fi_info **offers)
{
    (void)version, (void)node, (void)service, (void)flags;
    assert_true(hints->mode & FI_CONTEXT2 && !(mock.mr_mode & ~hints->domain_attr->mr_mode));
    *offers = make_offer("tcp;ofi_rxm", "lo");
    if (mock.has_hardware) {
        (*offers)->next = make_offer("verbs;ofi_rxm", "mlx5_0");
        (*offers)->next->next = make_offer("verbs;ofi_rxm", "mlx5_1");
    }
    if (hints->caps & FI_HMEM && mock.has_hardware && mock.has_devices) {
        assert_true(hints->domain_attr->mr_mode & FI_MR_HMEM);
        (*offers)->next->caps = FI_HMEM;
    }
    return 0;
}

static const char *error_text(int error)
{
    return strerror(error);
}

static uint32_t library_version(void)
{
    return FI_VERSION(1, 17);
}

struct ofi_machine ofi_survey(void)
{
    return (struct ofi_machine){.lock_limit = SIZE_MAX};
}

enum tern_status ofi_load(const struct btl_host *host, struct ofi_library *library)
{
    (void)host;
    *library = (struct ofi_library){get_info,    duplicate_info, free_info,
                                    open_fabric, error_text,     library_version};
    return TERN_OK;
}
