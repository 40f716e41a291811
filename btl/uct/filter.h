/* Which of UCX's transports and devices may be used. Tern's parameters decide if they are set.
 * Otherwise UCX_TLS and UCX_NET_DEVICES do, from the environment or UCX's files: they belong to
 * UCP, so UCT itself ignores them. */
#ifndef TERN_BTL_UCT_FILTER_H
#define TERN_BTL_UCT_FILTER_H

#include "btl/btl.h"

#define DEFAULT_TRANSPORTS "posix,dc,rc,ud"

/* Each is a list of names. All but the first may be "all", or begin with ^ to exclude names. */
struct filter {
    const char *transports; /* in order of preference */
    const char *domains, *devices, *ucx_transports;
    char *ucx_settings; /* the text that UCX's lists lie in */
};

/* Fills in what the parameters have left open. UCX must be loaded. */
enum tern_status filter_complete(struct filter *filter, const struct btl_host *host);
void filter_free(struct filter *filter);

/* The transport's place in the order of preference; SIZE_MAX if it may not be used. UCX_TLS allows
 * some only for connecting the endpoints of others. */
size_t filter_rank(const struct filter *filter, const char *transport, bool only_to_connect);
/* Whether a component of UCT, such as ib or posix, could have a transport that is listed. */
bool filter_allows_component(const struct filter *filter, const char *component);
bool filter_allows_domain(const struct filter *filter, const char *domain);
/* Whether some port of a verbs device could be allowed. */
bool filter_allows_adapter(const struct filter *filter, const char *adapter);
bool filter_allows_device(const struct filter *filter, const char *device);
/* False if devices are only excluded, or all allowed. */
bool filter_names_devices(const struct filter *filter);

#endif
