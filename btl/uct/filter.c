#include "btl/uct/filter.h"

#include "btl/uct/library.h"
#include "opal/util/names.h"

#include <stdlib.h>

/* ---- Lists ---- */

typedef bool name_matches(const char *name, size_t length, const char *full);

static bool name_is(const char *name, size_t length, const char *full)
{
    return strncmp(name, full, length) == 0 && !full[length];
}

/* A name also stands for its family: mlx5_0 for mlx5_0:1. */
static bool name_covers(const char *name, size_t length, const char *full)
{
    return strncmp(name, full, length) == 0 && strchr("_:", full[length]);
}

/* The index of the first name that matches; or SIZE_MAX. */
static size_t list_find(const char *list, name_matches *matches, const char *full)
{
    list += *list == '^';
    for (size_t length = 0, index = 0; (length = names_next(&list, length)); index++)
        if (matches(list, length, full))
            return index;
    return SIZE_MAX;
}

static bool list_has(const char *list, name_matches *matches, const char *full)
{
    return list_find(list, matches, full) != SIZE_MAX;
}

static bool list_is_all(const char *list)
{
    return !names_next(&list, 0) || list_has(list, name_is, "all");
}

static bool list_allows(const char *list, name_matches *matches, const char *full)
{
    return list_is_all(list) || list_has(list, matches, full) != (*list == '^');
}

/* ---- Transports ---- */

/* UCX's rc_gda is for the kernels of a GPU. */
static bool covers_transport(const char *name, size_t length, const char *transport)
{
    return name_covers(name, length, transport) && strcmp(transport, "rc_gda") != 0;
}

/* What the names in UCX_TLS stand for. */
static const struct alias {
    const char *name, *transports, *to_connect;
} aliases[] = {
    {"mm", "posix,sysv,xpmem", ""},
    {"sm", "posix,sysv,xpmem,knem,cma", ""},
    {"shm", "posix,sysv,xpmem,knem,cma", ""},
    {"ib", "rc,ud,dc", ""},
    {"ud", "ud", ""},
    {"ud_v", "ud_verbs", ""},
    {"ud_x", "ud_mlx5", ""},
    {"rc", "rc", "ud"},
    {"rc_v", "rc_verbs", "ud_verbs"},
    {"rc_x", "rc_mlx5", "ud_mlx5"},
    {"dc", "dc", "ud_mlx5"},
    {"dc_x", "dc", "ud_mlx5"},
};

static const struct alias *alias_of(const char *name, size_t length)
{
    for (size_t i = 0; i < LENGTH_OF(aliases); i++)
        if (name_is(name, length, aliases[i].name))
            return &aliases[i];
    return NULL;
}

/* A backslash marks a name that is no alias. */
static bool stands_for(const char *name, size_t length, const char *transport)
{
    const struct alias *alias = alias_of(name, length);
    size_t escape = *name == '\\';
    return alias ? list_has(alias->transports, name_covers, transport)
                 : name_is(name + escape, length - escape, transport);
}

static bool lets_connect(const char *name, size_t length, const char *transport)
{
    const struct alias *alias = alias_of(name, length);
    size_t stem = strcspn(name, ":");
    return alias ? list_has(alias->to_connect, name_covers, transport)
                 : stem < length && stands_for(name, stem, transport);
}

size_t filter_rank(const struct filter *filter, const char *transport, bool only_to_connect)
{
    const char *list = filter->ucx_transports;
    bool is_allowed = list_allows(list, stands_for, transport) ||
                      (only_to_connect && *list != '^' && list_has(list, lets_connect, transport));
    return is_allowed ? list_find(filter->transports, covers_transport, transport) : SIZE_MAX;
}

/* The others' transports are named after them. Asking cuda for its domains would start the driver.
 */
static bool belongs_to(const char *name, size_t length, const char *component)
{
    size_t stem = size_min(strcspn(name, "_"), length);
    if (strcmp(component, "ib") != 0)
        return name_is(name, stem, component);
    return name_is(name, stem, "dc") || name_is(name, stem, "rc") || name_is(name, stem, "ud");
}

bool filter_allows_component(const struct filter *filter, const char *component)
{
    return list_has(filter->transports, belongs_to, component);
}

/* ---- Devices ---- */

bool filter_allows_domain(const struct filter *filter, const char *domain)
{
    return list_allows(filter->domains, name_covers, domain);
}

static bool has_port_of(const char *name, size_t length, const char *adapter)
{
    return name_covers(name, size_min(strcspn(name, ":"), length), adapter);
}

bool filter_allows_adapter(const struct filter *filter, const char *adapter)
{
    return list_allows(filter->devices, *filter->devices == '^' ? name_covers : has_port_of,
                       adapter);
}

bool filter_allows_device(const struct filter *filter, const char *device)
{
    return list_allows(filter->devices, name_covers, device);
}

bool filter_names_devices(const struct filter *filter)
{
    return !list_is_all(filter->devices) && *filter->devices != '^';
}

/* ---- UCX's own settings ---- */

/* UCP has no call that returns a setting, but it prints them all, with ranges expanded. */
static ucs_status_t print_settings(char **text)
{
    ucp_config_t *config;
    ucs_status_t status = ucx.ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return status;
    size_t bytes;
    FILE *stream = open_memstream(text, &bytes);
    if (stream)
        ucx.ucp_config_print(config, stream, NULL, UCS_CONFIG_PRINT_CONFIG);
    ucx.ucp_config_release(config);
    return stream && fclose(stream) == 0 && *text ? UCS_OK : UCS_ERR_NO_MEMORY;
}

static const char *value_in(const char *line, const char *prefix, const char *otherwise)
{
    return strncmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : otherwise;
}

enum tern_status filter_complete(struct filter *filter, const struct btl_host *host)
{
    ucs_status_t status = print_settings(&filter->ucx_settings);
    if (status != UCS_OK)
        return btl_fail(host, TERN_UNAVAILABLE, "UCX cannot read its settings: %s",
                        ucx.ucs_status_string(status));
    filter->ucx_transports = "all";
    for (char *rest = filter->ucx_settings, *line; (line = strsep(&rest, "\n"));) {
        if (!*filter->devices)
            filter->devices = value_in(line, "UCX_NET_DEVICES=", "");
        if (strcmp(filter->transports, DEFAULT_TRANSPORTS) == 0)
            filter->ucx_transports = value_in(line, "UCX_TLS=", filter->ucx_transports);
    }
    return TERN_OK;
}

void filter_free(struct filter *filter)
{
    free(filter->ucx_settings);
}
