/* The mock's sends, reads and writes. */
#include "test/unit/btl/ofi/mock/state.h"

enum { MOST_FLIGHTS = 1024, LONGEST_INLINE = 192 };

struct flight {
    struct port *from, *to;
    enum ofi_role role;
    void *context; /* null for an inject */
    struct iovec local[MOCK_SEGMENTS];
    struct fi_rma_iov remote[MOCK_SEGMENTS];
    size_t count;
    void *copy;           /* of a packet, or of the bytes of a write that is acknowledged */
    bool is_acknowledged; /* a write that has completed, but has not reached memory */
};

static struct flight flights[MOST_FLIGHTS + 1];
static size_t flight_count;

static void end_flight(struct flight *flight)
{
    if (flight->from)
        flight->from->flight_count--;
    free(flight->copy);
    *flight = flights[--flight_count];
}

void drop_flights(const struct port *from, const struct port *to)
{
    for (size_t i = flight_count; i-- > 0;)
        if ((!from || flights[i].from == from) && (!to || flights[i].to == to))
            end_flight(&flights[i]);
}

static void *copy_of(const void *bytes, size_t count)
{
    return memcpy(malloc(count + 1), bytes, count);
}

/* ---- Starting operations ---- */

/* rxm registers its send buffers at the first send, and is busy for as long as it cannot. */
static bool has_send_buffers(struct port *port)
{
    if (port->provider == MOCK_VERBS && !port->has_send_pool && lock_memory(RXM_CHUNK_BYTES)) {
        port->pool_bytes += RXM_CHUNK_BYTES;
        port->has_send_pool = true;
    }
    return port->provider != MOCK_VERBS || port->has_send_pool;
}

/* Null when busy. */
static struct flight *add_flight(struct port *port, fi_addr_t to, enum ofi_role role, void *context)
{
    assert_true(to < PORTS && flight_count < MOST_FLIGHTS);
    if (port->flight_count == port->model.sends || draw(&mock.dice, 8) == 0 ||
        !has_send_buffers(port))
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
    struct port *port = CONTAINER_OF(ep, struct port, ep);
    assert_true(bytes <= (context ? port->model.message_bytes : port->model.inject_bytes));
    if (mock.has_no_route)
        return -FI_ENETUNREACH;
    struct flight *flight = add_flight(port, to, OFI_SEND, context);
    if (!flight)
        return -FI_EAGAIN;
    if (context)
        use_local(port, descriptor, buffer, bytes, FI_SEND);
    mock.injects += !context;
    mock.copied_bytes += !context && bytes > LONGEST_INLINE ? bytes : 0;
    flight->local[0] = (struct iovec){(void *)buffer, bytes};
    flight->copy = copy_of(buffer, bytes);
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
    flights[flight_count++] = (struct flight){.to = &ports[endpoint],
                                              .role = OFI_SEND,
                                              .local = {{NULL, bytes}},
                                              .copy = copy_of(packet, bytes)};
}

static ssize_t receive(struct fid_ep *ep, void *buffer, size_t bytes, void *descriptor,
                       fi_addr_t from, void *context)
{
    struct port *port = CONTAINER_OF(ep, struct port, ep);
    assert_true(port->receive_count < size_min(port->model.receives, MOST_RECEIVES));
    assert_true(from == FI_ADDR_UNSPEC);
    use_local(port, descriptor, buffer, bytes, FI_RECV);
    memset(context, 0xee, sizeof(struct fi_context2));
    port->receives[port->receive_count].buffer = buffer;
    port->receives[port->receive_count].context = context;
    port->receives[port->receive_count++].bytes = bytes;
    return 0;
}

struct fi_ops_msg message_ops = {
    .recv = receive, .send = send_packet, .sendmsg = send_message, .inject = inject};

/* The tests give both lists the same shape. */
static ssize_t start_access(struct fid_ep *ep, const struct fi_msg_rma *message, enum ofi_role role)
{
    struct port *port = CONTAINER_OF(ep, struct port, ep);
    assert_true(message->iov_count <= port->model.segments);
    struct flight *flight = add_flight(port, message->addr, role, message->context);
    if (!flight)
        return -FI_EAGAIN;
    for (size_t i = 0; i < message->iov_count; i++)
        use_local(port, message->desc[i], message->msg_iov[i].iov_base, message->msg_iov[i].iov_len,
                  role == OFI_GET ? FI_READ : FI_WRITE);
    mock.emulated_reads +=
        role == OFI_GET && port->provider == MOCK_EFA && port->api < FI_VERSION(1, 18);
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

struct fi_ops_rma access_ops = {.readmsg = start_read, .writemsg = start_write};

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

/* Returns the error. */
static int land_access(const struct flight *flight)
{
    for (size_t i = 0; i < flight->count; i++) {
        const struct fi_rma_iov *remote = &flight->remote[i];
        const struct region *region = find_region(flight->to, remote->key);
        if (!region)
            return FI_EACCES;
        uintptr_t address =
            remote->addr + (flight->to->model.mr_mode & FI_MR_VIRT_ADDR ? 0 : region->address);
        bool reads = flight->role == OFI_GET;
        check_inside(region, address, remote->len, reads ? FI_REMOTE_READ : FI_REMOTE_WRITE);
        void *ends[] = {(void *)address, flight->copy ? flight->copy : flight->local[i].iov_base};
        memcpy(ends[reads], ends[!reads], remote->len);
    }
    return 0;
}

/* On verbs, only a read or a packet that follows a write is sure to push it into memory. */
static bool pushes_a_write(const struct flight *follower)
{
    for (struct flight *write = flights; write < flights + flight_count; write++)
        if (write->is_acknowledged && write->from == follower->from && write->to == follower->to) {
            land_access(write);
            end_flight(write);
            return true;
        }
    return false;
}

static int error_of(const struct flight *flight)
{
    if (flight->role != OFI_SEND)
        return mock.access_error;
    bool is_too_long = flight->from && flight->from->provider == MOCK_EFA_DIRECT &&
                       flight->local->iov_len > MOCK_EFA_MTU;
    return is_too_long ? FI_EIO : mock.send_error;
}

static void land_one(void)
{
    struct flight *flight = &flights[draw(&mock.dice, (uint32_t)flight_count)];
    int error = error_of(flight);
    if (flight->is_acknowledged || (flight->role != OFI_SEND && mock.holds_accesses) ||
        (flight->role != OFI_PUT && pushes_a_write(flight)))
        return;
    if (!error && flight->role == OFI_PUT && flight->from->provider == MOCK_VERBS) {
        flight->is_acknowledged = true;
        flight->copy = copy_of(flight->local->iov_base, flight->local->iov_len);
        complete(flight->from, flight->context, 0, 0);
        return;
    }
    if (!error && flight->role != OFI_SEND)
        error = land_access(flight);
    else if (!error && mock.packets_to_lose)
        mock.packets_to_lose--;
    else if (!error && flight->to->receive_count)
        land_packet(flight);
    else if (!error)
        return;
    if (flight->context)
        complete(flight->from, flight->context, 0, error);
    bool is_cut_up = flight->context && flight->role == OFI_SEND &&
                     flight->from->provider == MOCK_EFA && flight->local->iov_len > MOCK_EFA_MTU;
    if (error && (mock.fails_twice || is_cut_up))
        complete(flight->from, flight->context, 0, error);
    end_flight(flight);
}

/* ---- Completions ---- */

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
    enum { SOURCE_AT = 80 };
    (void)flags;
    struct port *port = CONTAINER_OF(cq, struct port, cq);
    *entry = take_completion(port);
    if (port->api >= FI_VERSION(1, 20))
        memset((char *)entry + SOURCE_AT, 0xff, sizeof(fi_addr_t));
    return 1;
}

struct fi_ops_cq completion_ops = {.read = read_completions, .readerr = read_error};
