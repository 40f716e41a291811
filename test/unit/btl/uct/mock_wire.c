/* What the mock's endpoints send, and how it arrives, fails and completes. */
#include "test/unit/btl/uct/mock_wire.h"

#include <sys/eventfd.h>

enum { QUEUE_LENGTH = 128 };

/* Puts that have been acknowledged, and have yet to reach memory. */
static struct link bus = {&bus, &bus};

static struct operation *copy_of(struct operation operation, const void *data)
{
    struct operation *copy = malloc(sizeof *copy + operation.bytes);
    *copy = operation;
    if (data)
        copy->local = memcpy(copy->copy, data, operation.bytes);
    return copy;
}

void mock_drain_bus(void)
{
    while (!list_is_empty(&bus)) {
        struct operation *put = (struct operation *)list_take_first(&bus);
        memcpy((void *)put->remote, put->copy, put->bytes);
        free(put);
    }
}

/* ---- Posting ---- */

static bool has_room(const struct endpoint *endpoint)
{
    unsigned initiators = 0;
    LIST_EACH (const struct endpoint, other, &interface_of(endpoint)->endpoints, link)
        initiators += other->in_flight > 0;
    if (interface_of(endpoint)->mode == DC && !endpoint->in_flight)
        return initiators < MOCK_INITIATORS;
    return endpoint->in_flight < QUEUE_LENGTH;
}

/* Null if it is closed, or on rc if the other endpoint is gone. */
static struct interface *target_of(const struct endpoint *endpoint)
{
    LIST_EACH (struct interface, target, &mock_interfaces, link) {
        bool listens = target->mode != RC;
        LIST_EACH (const struct endpoint, other, &target->endpoints, link)
            listens |= other->id == endpoint->target_endpoint && !other->has_failed;
        if (target->id == endpoint->target && listens)
            return target;
    }
    return NULL;
}

static ucs_status_t post(uct_ep_h ep, struct operation operation, const void *data)
{
    struct endpoint *endpoint = (struct endpoint *)ep;
    assert_true(endpoint->target && !endpoint->is_reported);
    if (!has_room(endpoint))
        return UCS_ERR_NO_RESOURCE;
    operation.status = endpoint->has_failed ? UCS_ERR_CANCELED : UCS_INPROGRESS;
    list_append(&endpoint->operations, &copy_of(operation, data)->link);
    endpoint->in_flight++;
    mock.sent_to_closed += operation.kind == SEND && !target_of(endpoint);
    return operation.completion ? UCS_INPROGRESS : UCS_OK;
}

static ucs_status_t send_short(uct_ep_h ep, uint8_t id, uint64_t header, const void *data,
                               unsigned bytes)
{
    char message[MAX_SHORT];
    assert_in_range(bytes, 0, sizeof message - sizeof header);
    memcpy(mempcpy(message, &header, sizeof header), data, bytes);
    return post(ep, (struct operation){.id = id, .bytes = sizeof header + bytes}, message);
}

static ssize_t send_copy(uct_ep_h ep, uint8_t id, uct_pack_callback_t pack, void *argument,
                         unsigned flags)
{
    (void)flags;
    char message[SEGMENT - UCT_HEADER];
    size_t bytes = pack(message, argument);
    mock.bytes_copied += bytes;
    ucs_status_t status = post(ep, (struct operation){.id = id, .bytes = bytes}, message);
    return status == UCS_OK ? (ssize_t)bytes : status;
}

static struct operation in_place(const uct_iov_t *local, size_t count, uct_completion_t *completion)
{
    assert_true(count == 1 && local->count == 1);
    assert_true(mock_key_covers((uintptr_t)local->memh, (uintptr_t)local->buffer, local->length));
    return (struct operation){.completion = completion,
                              .local = local->buffer,
                              .bytes = local->length,
                              .handle = (uintptr_t)local->memh};
}

static ucs_status_t send_in_place(uct_ep_h ep, uint8_t id, const void *header,
                                  unsigned header_bytes, const uct_iov_t *local, size_t count,
                                  unsigned flags, uct_completion_t *completion)
{
    (void)header, (void)flags;
    assert_true(!header_bytes && local->length <= SEGMENT - UCT_HEADER);
    struct operation send = in_place(local, count, completion);
    send.id = id;
    return post(ep, send, NULL);
}

static ucs_status_t post_access(uct_ep_h ep, struct operation access, bool is_put, uint64_t remote,
                                uct_rkey_t key)
{
    access.kind = is_put ? PUT : GET;
    access.remote = remote;
    access.key = key;
    mock.accesses_on_path[((struct endpoint *)ep)->path] += access.handle != 0;
    return post(ep, access, access.handle ? NULL : "");
}

static ucs_status_t put(uct_ep_h ep, const uct_iov_t *local, size_t count, uint64_t remote,
                        uct_rkey_t key, uct_completion_t *completion)
{
    return post_access(ep, in_place(local, count, completion), true, remote, key);
}

static ucs_status_t get(uct_ep_h ep, const uct_iov_t *local, size_t count, uint64_t remote,
                        uct_rkey_t key, uct_completion_t *completion)
{
    assert_true(local->length > INLINE_RESPONSE);
    return post_access(ep, in_place(local, count, completion), false, remote, key);
}

static ucs_status_t put_short(uct_ep_h ep, const void *data, unsigned bytes, uint64_t remote,
                              uct_rkey_t key)
{
    (void)data;
    assert_int_equal(bytes, 0);
    return post_access(ep, (struct operation){0}, true, remote, key);
}

static ucs_status_t get_copy(uct_ep_h ep, uct_unpack_callback_t unpack, void *argument,
                             size_t bytes, uint64_t remote, uct_rkey_t key,
                             uct_completion_t *completion)
{
    (void)unpack, (void)argument;
    assert_int_equal(bytes, 1);
    return post_access(ep, (struct operation){.bytes = 1, .completion = completion}, false, remote,
                       key);
}

/* A full queue has enough in it to fail. */
ucs_status_t mock_check(uct_ep_h ep, unsigned flags, uct_completion_t *completion)
{
    (void)flags, (void)completion;
    assert_int_not_equal(interface_of((struct endpoint *)ep)->mode, DC);
    put_short(ep, "", 0, 0, 0);
    return UCS_OK;
}

/* ---- Waiting, flushing and failing ---- */

static ucs_status_t add_request(uct_ep_h ep, uct_pending_req_t *request, unsigned flags)
{
    (void)flags;
    struct endpoint *endpoint = (struct endpoint *)ep;
    if (has_room(endpoint))
        return UCS_ERR_BUSY;
    endpoint->request = request;
    return UCS_OK;
}

static void purge_requests(uct_ep_h ep, uct_pending_purge_callback_t forget, void *argument)
{
    (void)forget, (void)argument;
    ((struct endpoint *)ep)->request = NULL;
}

static void fail_all(struct endpoint *endpoint, ucs_status_t status)
{
    LIST_EACH (struct operation, operation, &endpoint->operations, link)
        if (operation->status == UCS_INPROGRESS) {
            operation->status = endpoint->has_failed ? UCS_ERR_CANCELED : status;
            endpoint->has_failed = true;
        }
}

static ucs_status_t flush(uct_ep_h ep, unsigned flags, uct_completion_t *completion)
{
    struct endpoint *endpoint = (struct endpoint *)ep;
    assert_null(completion);
    bool cancels = flags & UCT_FLUSH_FLAG_CANCEL;
    if (!has_room(endpoint) && (endpoint->in_flight || !cancels))
        return UCS_ERR_NO_RESOURCE;
    if (cancels) {
        fail_all(endpoint, UCS_ERR_CANCELED);
        endpoint->is_reported = true;
    }
    return endpoint->in_flight ? UCS_INPROGRESS : UCS_OK;
}

void mock_time_out(void)
{
    LIST_EACH (struct interface, interface, &mock_interfaces, link)
        LIST_EACH (struct endpoint, endpoint, &interface->endpoints, link)
            if (interface->mode != UD)
                fail_all(endpoint, UCS_ERR_ENDPOINT_TIMEOUT);
}

/* ---- The adapters ---- */

static void wake(struct interface *interface)
{
    if (interface->is_armed && interface->mode != UD)
        eventfd_write(interface->descriptor, 1);
    else if (interface->is_armed &&
             interface->params.field_mask & UCT_IFACE_PARAM_FIELD_ASYNC_EVENT_CB)
        interface->params.async_event_cb(interface->params.async_event_arg, 0);
    interface->is_armed = false;
}

static ucs_status_t carry(const struct operation *operation, struct interface *target)
{
    if (operation->handle &&
        !mock_key_covers(operation->handle, (uintptr_t)operation->local, operation->bytes))
        return UCS_ERR_IO_ERROR;
    if (operation->kind == SEND) {
        list_append(&target->arrivals, &copy_of(*operation, operation->local)->link);
        wake(target);
    } else if (!operation->bytes) {
        return UCS_OK;
    } else if (!mock_key_covers(operation->key, operation->remote, operation->bytes)) {
        return UCS_ERR_CONNECTION_RESET;
    } else if (operation->kind == PUT) {
        list_append(&bus, &copy_of(*operation, operation->local)->link);
    } else {
        mock_drain_bus();
        memcpy(operation->local, (const void *)operation->remote, operation->bytes);
    }
    return UCS_OK;
}

static void run(struct endpoint *endpoint)
{
    struct interface *target = mock.is_link_down ? NULL : target_of(endpoint);
    LIST_EACH (struct operation, operation, &endpoint->operations, link) {
        if (!target || operation->status != UCS_INPROGRESS)
            continue;
        ucs_status_t status = carry(operation, target);
        if (status == UCS_OK)
            operation->status = UCS_OK;
        else
            fail_all(endpoint, status);
        wake(interface_of(endpoint));
    }
}

void mock_run(void)
{
    LIST_EACH (struct interface, interface, &mock_interfaces, link)
        LIST_EACH (struct endpoint, endpoint, &interface->endpoints, link)
            run(endpoint);
}

/* ---- Progress ---- */

static unsigned complete(struct endpoint *endpoint)
{
    const uct_iface_params_t *params = &interface_of(endpoint)->params;
    unsigned count = 0;
    LIST_EACH (struct operation, operation, &endpoint->operations, link) {
        if (operation->status == UCS_INPROGRESS)
            break;
        list_remove(&operation->link);
        endpoint->in_flight--;
        if (operation->completion) {
            operation->completion->status = operation->status;
            assert_int_equal(operation->completion->count--, 1);
            operation->completion->func(operation->completion);
        }
        if (operation->status != UCS_OK && !endpoint->is_reported) {
            endpoint->is_reported = true;
            mock_complain("send completion with error");
            assert_int_equal(
                params->err_handler(params->err_handler_arg, &endpoint->base, operation->status),
                UCS_OK);
        }
        free(operation);
        count++;
    }
    return count;
}

void mock_purge(struct endpoint *endpoint)
{
    fail_all(endpoint, UCS_ERR_CANCELED);
    endpoint->is_reported = true;
    complete(endpoint);
}

static void deliver(struct interface *interface, struct operation *arrival)
{
    static _Alignas(CACHE_LINE) char buffer[CACHE_LINE + SEGMENT];
    const uct_iface_params_t *params = &interface->params;
    char *message = buffer + (params->field_mask & UCT_IFACE_PARAM_FIELD_AM_ALIGNMENT
                                  ? (CACHE_LINE - params->am_align_offset) % params->am_alignment
                                  : UCT_HEADER);
    mock.last_delivered = memcpy(message, arrival->copy, arrival->bytes);
    interface->handlers[arrival->id](interface->argument, message, arrival->bytes, 0);
    free(arrival);
}

unsigned mock_progress(void *worker)
{
    unsigned count = 0;
    mock_run();
    LIST_EACH (struct interface, interface, &mock_interfaces, link) {
        if (interface->worker != worker)
            continue;
        for (; !list_is_empty(&interface->arrivals); count++)
            deliver(interface, (struct operation *)list_take_first(&interface->arrivals));
        LIST_EACH (struct endpoint, endpoint, &interface->endpoints, link) {
            count += complete(endpoint);
            if (endpoint->request && has_room(endpoint)) {
                endpoint->request->func(endpoint->request);
                endpoint->request = NULL;
            }
        }
    }
    return count;
}

static void enable_progress(uct_iface_h iface, unsigned flags)
{
    (void)iface, (void)flags;
}

const uct_iface_ops_t mock_operations = {.ep_am_short = send_short,
                                         .ep_am_bcopy = send_copy,
                                         .ep_am_zcopy = send_in_place,
                                         .ep_put_short = put_short,
                                         .ep_put_zcopy = put,
                                         .ep_get_bcopy = get_copy,
                                         .ep_get_zcopy = get,
                                         .ep_pending_add = add_request,
                                         .ep_pending_purge = purge_requests,
                                         .ep_flush = flush,
                                         .iface_progress_enable = enable_progress};
