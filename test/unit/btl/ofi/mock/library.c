/* The mock's offers, and its variables. The figures are from the providers' sources. */
#include "test/unit/btl/ofi/mock/state.h"

#include <arpa/inet.h>
#include <stdio.h>

struct mock mock;

void mock_reset(int mr_mode)
{
    mock = (struct mock){.offers = {{MOCK_TCP, "lo", .address = "127.0.0.1"},
                                    {MOCK_STRICT, "mlx5_0", .address = "192.0.2.1"},
                                    {MOCK_STRICT, "mlx5_1", .address = "192.0.2.2"}},
                         .machine = {.has_verbs = true,
                                     .has_shared_queues = true,
                                     .copies_on_fork = true,
                                     .lock_limit = SIZE_MAX},
                         .version = FI_VERSION(1, 17),
                         .mr_mode = mr_mode,
                         .key_bytes = 4,
                         .dice = 1};
    drop_flights(NULL, NULL);
    memset(ports, 0, sizeof ports);
    port_count = 0;
}

void mock_reset_to(enum mock_provider provider)
{
    mock_reset(0);
    mock.version = FI_VERSION(2, 1);
    mock.machine.has_slingshot = mock.machine.has_kdreg2 = provider == MOCK_CXI;
    mock.machine.has_verbs = provider != MOCK_CXI;
    memset(mock.offers + 1, 0, 2 * sizeof *mock.offers);
    mock.offers[1] = (struct mock_offer){provider, .domain = "mlx5_0"};
    if (provider == MOCK_EFA) {
        mock.offers[1] = (struct mock_offer){MOCK_EFA_DIRECT, "efa_0-rdm", .adapter = "efa_0"};
        mock.offers[2] = (struct mock_offer){MOCK_EFA, "efa_0-rdm", .adapter = "efa_0"};
    }
}

struct model model_of(enum mock_provider provider)
{
    enum { VERBS_MODES = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY };
    enum { CXI_MODES = FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT };
    static char *const names[] = {[MOCK_STRICT] = "verbs;ofi_rxm",
                                  [MOCK_TCP] = "tcp;ofi_rxm",
                                  [MOCK_RXD] = "verbs;ofi_rxd",
                                  [MOCK_PSM2] = "psm2",
                                  [MOCK_PSM3] = "psm3",
                                  [MOCK_OPX] = "opx",
                                  [MOCK_SOCKETS] = "sockets"};
    switch (provider) {
    case MOCK_VERBS:
        return (struct model){
            "verbs;ofi_rxm", "IB-0xfe80", VERBS_MODES, 2048, 2048, 16384, 1 << 30, 1};
    case MOCK_EFA:
        return (struct model){"efa", "efa", VERBS_MODES, 4096, 8192, 8808, SIZE_MAX, 1};
    case MOCK_EFA_DIRECT:
        return (struct model){"efa", "efa-direct", VERBS_MODES, 4096, 32768, 32, 1 << 30, 1};
    case MOCK_CXI:
        return (struct model){"cxi", "cxi", CXI_MODES, 512, 512, 192, UINT32_MAX, 1};
    default:
        return (struct model){names[provider], "mock",      mock.mr_mode,     MOCK_QUEUE,
                              MOCK_QUEUE,      MOCK_INJECT, MOCK_MAX_MESSAGE, MOCK_SEGMENTS};
    }
}

/* ---- Offers ---- */

struct offer {
    struct fi_info info;
    enum mock_provider provider;
    struct fi_tx_attr transmit;
    struct fi_rx_attr receive;
    struct fi_ep_attr endpoint;
    struct fi_domain_attr domain;
    struct fi_fabric_attr fabric;
    struct fid_nic nic;
    struct fi_device_attr device;
    union {
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } address;
};

enum mock_provider provider_of(const struct fi_info *info)
{
    return CONTAINER_OF(info, struct offer, info)->provider;
}

static struct fi_info *duplicate_info(const struct fi_info *info)
{
    struct offer *offer = malloc(sizeof *offer);
    *offer = info ? *CONTAINER_OF(info, struct offer, info) : (struct offer){0};
    offer->nic.device_attr = &offer->device;
    offer->info = (struct fi_info){.caps = offer->info.caps,
                                   .addr_format = offer->info.addr_format,
                                   .src_addr = offer->info.addr_format ? &offer->address : NULL,
                                   .tx_attr = &offer->transmit,
                                   .rx_attr = &offer->receive,
                                   .ep_attr = &offer->endpoint,
                                   .domain_attr = &offer->domain,
                                   .fabric_attr = &offer->fabric,
                                   .nic = &offer->nic};
    return &offer->info;
}

static void free_info(struct fi_info *info)
{
    if (info)
        free_info(info->next);
    free(info);
}

static struct fi_info *make_offer(const struct mock_offer *wanted, uint32_t api)
{
    const struct model model = model_of(wanted->provider);
    struct offer offer = {
        .info.caps = FI_LOCAL_COMM | FI_REMOTE_COMM,
        .provider = wanted->provider,
        .transmit = {.inject_size = model.inject_bytes,
                     .size = model.sends,
                     .iov_limit = model.segments + 1,
                     .rma_iov_limit = model.segments},
        .receive.size = model.receives,
        .endpoint.max_msg_size = model.message_bytes,
        .domain = {.name = wanted->domain, .mr_mode = model.mr_mode, .mr_key_size = mock.key_bytes},
        .fabric = {.name = model.fabric, .prov_name = model.provider, .api_version = api},
        .device = {.name = wanted->adapter, .vendor_id = wanted->vendor}};
    if (wanted->address && inet_pton(AF_INET, wanted->address, &offer.address.four.sin_addr)) {
        offer.address.four.sin_family = AF_INET;
        offer.info.addr_format = FI_SOCKADDR_IN;
    } else if (wanted->address) {
        assert_true(inet_pton(AF_INET6, wanted->address, &offer.address.six.sin6_addr));
        offer.address.six.sin6_family = AF_INET6;
        offer.info.addr_format = FI_SOCKADDR_IN6;
    }
    return duplicate_info(&offer.info);
}

/* ---- The library ---- */

static const char *variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value ? value : otherwise;
}

static size_t number(const char *name, const char *otherwise)
{
    return strtoull(variable(name, otherwise), NULL, 10);
}

static void read_variables(void)
{
    mock.has_read_variables = true;
    mock.shares_receives = number("FI_OFI_RXM_USE_SRX", "0");
    mock.rxm_receives = number("FI_OFI_RXM_MSG_RX_SIZE", mock.shares_receives ? "4096" : "128");
    mock.universe = number("FI_UNIVERSE_SIZE", "1024");
    snprintf(mock.monitor, sizeof mock.monitor, "%s", variable("FI_MR_CACHE_MONITOR", ""));
    mock.caches = number("FI_MR_CACHE_MAX_COUNT", "1024") && strcmp(mock.monitor, "disabled") != 0;
    mock.ends_cached_keys = number("FI_CXI_MR_MATCH_EVENTS", "0");
    mock.is_fork_safe = getenv("RDMAV_FORK_SAFE") || getenv("IBV_FORK_SAFE");
    snprintf(mock.opx_uuid, sizeof mock.opx_uuid, "%s", variable("FI_OPX_UUID", ""));
}

static int get_info(uint32_t version, const char *node, const char *service, uint64_t flags,
                    const struct fi_info *hints, struct fi_info **offers)
{
    (void)node, (void)service, (void)flags;
    if (!mock.has_read_variables)
        read_variables();
    if (version > mock.version)
        return -FI_ENOSYS;
    struct fi_info **end = offers;
    for (const struct mock_offer *offer = mock.offers; offer->provider; offer++) {
        assert_true(hints->mode & FI_CONTEXT2 &&
                    !(model_of(offer->provider).mr_mode & ~hints->domain_attr->mr_mode));
        bool takes_devices = mock.has_devices && strcmp(offer->domain, "mlx5_0") == 0;
        bool lacks_queue = mock.shares_receives && !mock.machine.has_shared_queues;
        bool lacks_memory = mock.machine.lock_limit < 1 << 20;
        if ((hints->caps & FI_HMEM && !takes_devices) ||
            (offer->provider == MOCK_VERBS && (lacks_queue || lacks_memory)))
            continue;
        assert_true(!(hints->caps & FI_HMEM) || hints->domain_attr->mr_mode & FI_MR_HMEM);
        *end = make_offer(offer, version);
        (*end)->caps |= hints->caps & FI_HMEM;
        end = &(*end)->next;
    }
    *end = NULL;
    return *offers ? 0 : -FI_ENODATA;
}

static const char *error_text(int error)
{
    return strerror(error);
}

static uint32_t library_version(void)
{
    return mock.version;
}

enum tern_status ofi_load(const struct btl_host *host, struct ofi_library *library)
{
    (void)host;
    *library = (struct ofi_library){get_info,    duplicate_info, free_info,
                                    open_fabric, error_text,     library_version};
    return TERN_OK;
}

struct ofi_machine ofi_survey(void)
{
    return mock.machine;
}
