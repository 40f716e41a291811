/* The mock's components, settings and memory domains. */
#include "test/unit/btl/uct/mock.h"

#include "opal/util/names.h"
#include "test/unit/unit.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

struct ucx ucx;
struct mock mock;

/* ---- The system, by the linker's --wrap ---- */

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __wrap_uname(struct utsname *system);
int __wrap_getrlimit(int resource, struct rlimit *limit);
int __real_getrlimit(int resource, struct rlimit *limit);

int __wrap_uname(struct utsname *system)
{
    snprintf(system->release, sizeof system->release, "%s", mock.kernel);
    return 0;
}

int __wrap_getrlimit(int resource, struct rlimit *limit)
{
    *limit = (struct rlimit){mock.locked_limit, mock.locked_limit};
    return resource == RLIMIT_MEMLOCK ? 0 : __real_getrlimit(resource, limit);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* ---- Messages and settings ---- */

static ucs_log_func_t log_handler;

static void push_handler(ucs_log_func_t handler)
{
    log_handler = handler;
}

static void log_error(const char *function, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    mock.printed += !log_handler || log_handler("", 0, function, UCS_LOG_LEVEL_ERROR, NULL, format,
                                                arguments) == UCS_LOG_FUNC_RC_CONTINUE;
    va_end(arguments);
}

void mock_complain(const char *text)
{
    log_error("uct_ib", "%s", text);
}

void mock_fail_to_grow_pool(void)
{
    log_error("ucs_mpool_grow", "Failed to allocate memory pool chunk: Out of memory");
}

static const char *status_string(ucs_status_t status)
{
    return status == UCS_ERR_ENDPOINT_TIMEOUT ? "Endpoint timeout" : "Error";
}

static ucs_status_t read_ucp(const char *prefix, const char *file, ucp_config_t **config)
{
    (void)prefix, (void)file;
    *config = malloc(1);
    return UCS_OK;
}

static void print_ucp(const ucp_config_t *config, FILE *stream, const char *title,
                      ucs_config_print_flags_t flags)
{
    (void)config, (void)title, (void)flags;
    static const char *const names[] = {"UCX_NET_DEVICES", "UCX_TLS"};
    for (size_t i = 0; i < LENGTH_OF(names); i++)
        fprintf(stream, "%s=%s\n", names[i], getenv(names[i]) ? getenv(names[i]) : "all");
}

static void release_ucp(ucp_config_t *config)
{
    free(config);
}

/* A domain's settings are one flag: that FORK_INIT is off. */
static ucs_status_t read_domain(uct_component_h component, const char *prefix, const char *file,
                                uct_md_config_t **config)
{
    (void)component, (void)prefix, (void)file;
    *config = calloc(1, 1);
    return UCS_OK;
}

static ucs_status_t modify(void *config, const char *name, const char *value)
{
    if (strcmp(name, mock.fork_setting) != 0)
        return UCS_ERR_NO_ELEM;
    *(bool *)config = *value == 'n';
    return UCS_OK;
}

/* ---- Components ---- */

static char component_names[][16] = {"cuda_cpy", "ib"};

static ucs_status_t query_components(uct_component_h **components, unsigned *count)
{
    *count = LENGTH_OF(component_names);
    *components = calloc(*count, sizeof(uct_component_h));
    for (unsigned i = 0; i < *count; i++)
        (*components)[i] = (uct_component_h)component_names[i];
    return UCS_OK;
}

static void release_components(uct_component_h *components)
{
    free(components);
}

static ucs_status_t query_component(uct_component_h component, uct_component_attr_t *attr)
{
    snprintf(attr->name, sizeof attr->name, "%s", (const char *)component);
    if (attr->field_mask == UCT_COMPONENT_ATTR_FIELD_NAME)
        return UCS_OK;
    assert_string_equal(attr->name, "ib"); /* cuda would start the driver */
    unsigned count = 0;
    for (; count < MOCK_DEVICES && mock.devices[count].name; count++)
        if (attr->field_mask & UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES)
            snprintf(attr->md_resources[count].md_name, UCT_MD_NAME_MAX, "%s",
                     mock.devices[count].name);
    attr->md_resource_count = count;
    return UCS_OK;
}

/* ---- Domains ---- */

struct domain {
    uint64_t reserved[8];
    size_t device;
    bool keeps_from_children;
};

static ucs_status_t open_domain(uct_component_h component, const char *name,
                                const uct_md_config_t *config, uct_md_h *md)
{
    (void)component;
    struct domain *domain = calloc(1, sizeof *domain);
    *md = (uct_md_h)domain;
    while (strcmp(mock.devices[domain->device].name, name) != 0)
        domain->device++;
    domain->keeps_from_children = !*(const bool *)config || mock.was_fork_initialized;
    mock.domains_opened++;
    return UCS_OK;
}

static void close_domain(uct_md_h md)
{
    free(md);
}

static ucs_status_t query_domain(uct_md_h md, uct_md_attr_t *attr)
{
    (void)md;
    *attr = (uct_md_attr_t){.cap.max_reg = SIZE_MAX, .rkey_packed_size = sizeof(uint64_t)};
    attr->cap.flags = UCT_MD_FLAG_REG | UCT_MD_FLAG_NEED_MEMH | UCT_MD_FLAG_NEED_RKEY |
                      (mock.takes_dmabufs ? DOMAIN_TAKES_DMABUFS : 0);
    attr->cap.reg_mem_types =
        UCS_BIT(UCS_MEMORY_TYPE_HOST) | (mock.has_peer_memory ? UCS_BIT(UCS_MEMORY_TYPE_CUDA) : 0);
    return UCS_OK;
}

static ucs_status_t query_resources(uct_md_h md, uct_tl_resource_desc_t **list, unsigned *count)
{
    const char *name = mock.devices[((const struct domain *)md)->device].transports;
    *list = calloc(8, sizeof **list);
    *count = 0;
    for (size_t length = 0; (length = names_next(&name, length));) {
        uct_tl_resource_desc_t *resource = &(*list)[(*count)++];
        memcpy(resource->tl_name, name, length);
        sprintf(resource->dev_name, "%s:1", mock.devices[((const struct domain *)md)->device].name);
        resource->dev_type = UCT_DEVICE_TYPE_NET;
    }
    return UCS_OK;
}

static void release_resources(uct_tl_resource_desc_t *list)
{
    free(list);
}

/* ---- Registration. No key is used twice. ---- */

static struct iovec pins[1 << 12];
static uintptr_t last_key;

bool mock_key_covers(uintptr_t key, uintptr_t address, size_t bytes)
{
    return key <= last_key && address >= (uintptr_t)pins[key].iov_base &&
           address + bytes <= (uintptr_t)pins[key].iov_base + pins[key].iov_len;
}

static ucs_status_t add_pin(void *address, size_t bytes, uct_mem_h *handle)
{
    assert_in_range(++last_key, 1, LENGTH_OF(pins) - 1);
    pins[last_key] = (struct iovec){address, bytes};
    *handle = (void *)last_key;
    mock.pins++;
    return UCS_OK;
}

static bool is_writable(void *address)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    bool result = write(ends[1], address, 1) == 1 && read(ends[0], address, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return result;
}

/* UCX 1.13 prints its error whatever the flags. */
static ucs_status_t pin(uct_md_h md, void *address, size_t bytes, unsigned flags, uct_mem_h *handle)
{
    (void)flags;
    if (!is_writable(address)) {
        mock_complain("ibv_reg_mr failed: Bad address");
        return UCS_ERR_IO_ERROR;
    }
    size_t before = (uintptr_t)address % (size_t)getpagesize();
    if (((const struct domain *)md)->keeps_from_children) {
        madvise((char *)address - before, before + bytes, MADV_DONTFORK);
        if (mock.after_hiding)
            mock.after_hiding();
    }
    return add_pin(address, bytes, handle);
}

static ucs_status_t pin_dmabuf(uct_md_h md, void *address, size_t bytes,
                               const struct dmabuf_registration *params, uct_mem_h *handle)
{
    (void)md;
    assert_true(mock.takes_dmabufs && fcntl(params->descriptor, F_GETFD) >= 0);
    mock.last_dmabuf_offset = params->offset;
    return add_pin(address, bytes, handle);
}

static ucs_status_t unpin(uct_md_h md, uct_mem_h handle)
{
    (void)md;
    mock_drain_bus();
    assert_non_null(pins[(uintptr_t)handle].iov_base);
    pins[(uintptr_t)handle] = (struct iovec){0};
    mock.pins--;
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
    mock.keys++;
    return UCS_OK;
}

static ucs_status_t release_key(uct_component_h component, const uct_rkey_bundle_t *key)
{
    (void)component, (void)key;
    mock.keys--;
    return UCS_OK;
}

/* ---- Setting up ---- */

void mock_reset(void)
{
    mock = (struct mock){.devices = {{"mlx5_0", CONNECTX}},
                         .paths = 1,
                         .kernel = "6.1.0",
                         .fork_setting = "IB_FORK_INIT",
                         .locked_limit = RLIM_INFINITY};
}

enum tern_status library_load(const struct btl_host *host, const char *directory)
{
    (void)host, (void)directory;
    ucx = (struct ucx){.ucp_config_print = print_ucp,
                       .ucp_config_read = read_ucp,
                       .ucp_config_release = release_ucp,
                       .ucs_log_push_handler = push_handler,
                       .ucs_status_string = status_string,
                       .uct_component_query = query_component,
                       .uct_config_modify = modify,
                       .uct_config_release = free,
                       .uct_md_close = close_domain,
                       .uct_md_config_read = read_domain,
                       .uct_md_mem_dereg = unpin,
                       .uct_md_mem_reg = pin,
                       .uct_md_mem_reg_v2 = pin_dmabuf,
                       .uct_md_mkey_pack = pack_key,
                       .uct_md_open = open_domain,
                       .uct_md_query = query_domain,
                       .uct_md_query_tl_resources = query_resources,
                       .uct_query_components = query_components,
                       .uct_release_component_list = release_components,
                       .uct_release_tl_resource_list = release_resources,
                       .uct_rkey_release = release_key,
                       .uct_rkey_unpack = unpack_key};
    mock_install_interfaces();
    return TERN_OK;
}
