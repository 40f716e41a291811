/* Making and describing the mock's workers, interfaces and endpoints. */
#include "test/unit/btl/uct/mock_wire.h"

#include <sys/eventfd.h>
#include <unistd.h>

struct link mock_interfaces = {&mock_interfaces, &mock_interfaces};
static uint32_t last_id;

/* ---- Workers ---- */

static ucs_status_t create_context(ucs_async_mode_t mode, ucs_async_context_t **context)
{
    (void)mode;
    *context = malloc(1);
    return UCS_OK;
}

static void destroy_context(ucs_async_context_t *context)
{
    free(context);
}

static ucs_status_t create_worker(ucs_async_context_t *context, ucs_thread_mode_t mode,
                                  uct_worker_h *worker)
{
    (void)context, (void)mode;
    *worker = calloc(1, sizeof **worker);
    (*worker)->progress_q.fast_elems[0].cb = mock_progress;
    (*worker)->progress_q.fast_elems[0].arg = *worker;
    return UCS_OK;
}

static void destroy_worker(uct_worker_h worker)
{
    free(worker);
}

/* ---- Interfaces ---- */

static ucs_status_t read_settings(uct_md_h md, const char *transport, const char *prefix,
                                  const char *file, uct_iface_config_t **config)
{
    (void)md, (void)transport, (void)prefix, (void)file;
    const char *length = getenv("UCX_IB_RX_QUEUE_LEN");
    mock.receive_queue = length ? strtoul(length, NULL, 10) : 4095;
    *config = malloc(1);
    return UCS_OK;
}

static ucs_status_t open_interface(uct_md_h md, uct_worker_h worker,
                                   const uct_iface_params_t *params,
                                   const uct_iface_config_t *config, uct_iface_h *iface)
{
    (void)md, (void)config;
    const char *name = params->mode.device.tl_name;
    assert_string_not_equal(name, "rc_gda");
    if (mock.fails_to_open) {
        mock_complain("ibv_create_cq failed: Cannot allocate memory");
        return UCS_ERR_IO_ERROR;
    }
    struct interface *interface = malloc(sizeof *interface);
    *interface = (struct interface){.base.ops = mock_operations,
                                    .worker = worker,
                                    .params = *params,
                                    .mode = (enum mode)strcspn("dru", (char[]){*name, 0}),
                                    .id = ++last_id,
                                    .descriptor = eventfd(0, EFD_NONBLOCK)};
    list_init(&interface->endpoints);
    list_init(&interface->arrivals);
    list_append(&mock_interfaces, &interface->link);
    mock.interfaces_opened++;
    *iface = &interface->base;
    return UCS_OK;
}

static void close_interface(uct_iface_h iface)
{
    struct interface *interface = (struct interface *)iface;
    assert_true(list_is_empty(&interface->endpoints));
    LIST_EACH (struct operation, arrival, &interface->arrivals, link)
        free(arrival);
    close(interface->descriptor);
    list_remove(&interface->link);
    free(interface);
}

static ucs_status_t query_interface(uct_iface_h iface, uct_iface_attr_t *attr)
{
    static const uint64_t memory = UCT_IFACE_FLAG_PUT_SHORT | UCT_IFACE_FLAG_PUT_ZCOPY |
                                   UCT_IFACE_FLAG_GET_BCOPY | UCT_IFACE_FLAG_GET_ZCOPY;
    static const uint64_t flags[] = {[DC] = memory | UCT_IFACE_FLAG_CONNECT_TO_IFACE,
                                     [RC] = memory | UCT_IFACE_FLAG_CONNECT_TO_EP |
                                            UCT_IFACE_FLAG_EP_CHECK,
                                     [UD] = UCT_IFACE_FLAG_CONNECT_TO_IFACE |
                                            UCT_IFACE_FLAG_CONNECT_TO_EP | UCT_IFACE_FLAG_EP_CHECK};
    enum mode mode = ((struct interface *)iface)->mode;
    *attr = (uct_iface_attr_t){.device_addr_len = 17,
                               .iface_addr_len = sizeof(uint32_t),
                               .ep_addr_len = 2 * sizeof(uint32_t),
                               .dev_num_paths = (uint8_t)mock.paths,
                               .bandwidth.shared = 25e9};
    attr->cap.flags = flags[mode] | UCT_IFACE_FLAG_AM_SHORT | UCT_IFACE_FLAG_AM_BCOPY |
                      UCT_IFACE_FLAG_AM_ZCOPY | UCT_IFACE_FLAG_PENDING | UCT_IFACE_FLAG_CB_SYNC;
    attr->cap.event_flags = UCT_IFACE_FLAG_EVENT_SEND_COMP | UCT_IFACE_FLAG_EVENT_RECV |
                            (mode == UD ? UCT_IFACE_FLAG_EVENT_ASYNC_CB : UCT_IFACE_FLAG_EVENT_FD);
    attr->cap.am.max_short = mode == UD ? 180 : MAX_SHORT;
    attr->cap.am.max_bcopy = attr->cap.am.max_zcopy = mode == UD ? 4088 : SEGMENT - UCT_HEADER;
    attr->cap.get.min_zcopy = INLINE_RESPONSE + 1;
    attr->cap.get.max_zcopy = attr->cap.put.max_zcopy = 1 << 30;
    return UCS_OK;
}

static ucs_status_t set_handler(uct_iface_h iface, uint8_t id, uct_am_callback_t handler,
                                void *argument, uint32_t flags)
{
    (void)flags;
    ((struct interface *)iface)->handlers[id] = handler;
    ((struct interface *)iface)->argument = argument;
    return UCS_OK;
}

static ucs_status_t get_device_address(uct_iface_h iface, uct_device_addr_t *address)
{
    (void)iface, (void)address;
    return UCS_OK;
}

static ucs_status_t get_interface_address(uct_iface_h iface, uct_iface_addr_t *address)
{
    memcpy(address, &((struct interface *)iface)->id, sizeof(uint32_t));
    return UCS_OK;
}

static int is_reachable(uct_iface_h iface, const uct_device_addr_t *device,
                        const uct_iface_addr_t *address)
{
    (void)iface, (void)device, (void)address;
    return true;
}

static ucs_status_t get_descriptor(uct_iface_h iface, int *descriptor)
{
    *descriptor = ((struct interface *)iface)->descriptor;
    return UCS_OK;
}

static ucs_status_t arm(uct_iface_h iface, unsigned events)
{
    (void)events;
    struct interface *interface = (struct interface *)iface;
    eventfd_read(interface->descriptor, &(eventfd_t){0});
    interface->is_armed = true;
    return list_is_empty(&interface->arrivals) ? UCS_OK : UCS_ERR_BUSY;
}

/* ---- Endpoints ---- */

static ucs_status_t create_endpoint(const uct_ep_params_t *params, uct_ep_h *ep)
{
    struct endpoint *endpoint = malloc(sizeof *endpoint);
    *endpoint = (struct endpoint){.base.iface = params->iface, .id = ++last_id};
    if (params->field_mask & UCT_EP_PARAM_FIELD_IFACE_ADDR)
        memcpy(&endpoint->target, params->iface_addr, sizeof endpoint->target);
    if (params->field_mask & UCT_EP_PARAM_FIELD_PATH_INDEX)
        endpoint->path = params->path_index;
    assert_in_range(endpoint->path, 0, mock.paths - 1);
    mock.endpoints_on_path[endpoint->path] += interface_of(endpoint)->mode != UD;
    list_init(&endpoint->operations);
    list_append(&interface_of(endpoint)->endpoints, &endpoint->link);
    *ep = &endpoint->base;
    return UCS_OK;
}

static void destroy_endpoint(uct_ep_h ep)
{
    struct endpoint *endpoint = (struct endpoint *)ep;
    assert_null(endpoint->request);
    mock_purge(endpoint);
    list_remove(&endpoint->link);
    free(endpoint);
}

static ucs_status_t get_endpoint_address(uct_ep_h ep, uct_ep_addr_t *address)
{
    const struct endpoint *endpoint = (struct endpoint *)ep;
    const uint32_t ids[] = {interface_of(endpoint)->id, endpoint->id};
    memcpy(address, ids, sizeof ids);
    return UCS_OK;
}

static ucs_status_t connect_endpoint(uct_ep_h ep, const uct_device_addr_t *device,
                                     const uct_ep_addr_t *address)
{
    (void)device;
    uint32_t ids[2];
    memcpy(ids, address, sizeof ids);
    ((struct endpoint *)ep)->target = ids[0];
    ((struct endpoint *)ep)->target_endpoint = ids[1];
    return UCS_OK;
}

void mock_install_interfaces(void)
{
    ucx.ucs_async_context_create = create_context;
    ucx.ucs_async_context_destroy = destroy_context;
    ucx.uct_worker_create = create_worker;
    ucx.uct_worker_destroy = destroy_worker;
    ucx.uct_md_iface_config_read = read_settings;
    ucx.uct_iface_open = open_interface;
    ucx.uct_iface_close = close_interface;
    ucx.uct_iface_query = query_interface;
    ucx.uct_iface_set_am_handler = set_handler;
    ucx.uct_iface_get_device_address = get_device_address;
    ucx.uct_iface_get_address = get_interface_address;
    ucx.uct_iface_is_reachable = is_reachable;
    ucx.uct_iface_event_fd_get = get_descriptor;
    ucx.uct_iface_event_arm = arm;
    ucx.uct_ep_create = create_endpoint;
    ucx.uct_ep_destroy = destroy_endpoint;
    ucx.uct_ep_get_address = get_endpoint_address;
    ucx.uct_ep_connect_to_ep = connect_endpoint;
    ucx.uct_ep_check = mock_check;
}
