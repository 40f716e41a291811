/* UCT's memory domains. Each lists the transports and devices that it has. */
#include "btl/uct/transport.h"

#include <stdlib.h>

static void close_domain(struct domain *domain)
{
    if (domain->resources)
        ucx.uct_release_tl_resource_list(domain->resources);
    if (domain->md)
        ucx.uct_md_close(domain->md);
    list_remove(&domain->link);
    free(domain);
}

/* ibv_fork_init keeps every registered page from a child, and fails on huge pages. Older releases
 * of libibverbs do so even where the kernel has made it needless. Each release of UCX knows the
 * setting by one of two names, and 1.13 takes no pattern. */
static void prepare_for_forks(struct transport *transport, uct_md_config_t *config)
{
    transport->fork_copies_pinned_pages = verbs_fork_copies_pinned_pages();
    if (transport->fork_copies_pinned_pages) {
        complaints_drop_fork_warning();
        ucx.uct_config_modify(config, "FORK_INIT", "n");
        ucx.uct_config_modify(config, "IB_FORK_INIT", "n");
    }
}

static void open_domain(struct transport *transport, uct_component_h component, const char *name,
                        bool is_verbs)
{
    struct domain *domain = calloc(1, sizeof *domain);
    if (!domain)
        return;
    list_append(&transport->domains, &domain->link);
    domain->component = component;
    uct_md_config_t *config;
    ucs_status_t status = ucx.uct_md_config_read(component, NULL, NULL, &config);
    if (status == UCS_OK) {
        if (is_verbs)
            prepare_for_forks(transport, config);
        status = ucx.uct_md_open(component, name, config, &domain->md);
        ucx.uct_config_release(config);
    }
    if (status == UCS_OK)
        status = ucx.uct_md_query(domain->md, &domain->attr);
    if (status == UCS_OK)
        status =
            ucx.uct_md_query_tl_resources(domain->md, &domain->resources, &domain->resource_count);
    if (status != UCS_OK) {
        transport->btl.host->note(transport->btl.host, "uct cannot open memory domain %s: %s", name,
                                  ucx.ucs_status_string(status));
        close_domain(domain);
    }
}

/* Under Yama, cma lets every process of the user trace this one as soon as it is asked for its
 * domains. */
static bool may_ask(const struct transport *transport, const char *component)
{
    return filter_allows_component(&transport->settings.filter, component) &&
           (strcmp(component, "cma") != 0 || transport->settings.force_single_copy);
}

static void open_domains_of(struct transport *transport, uct_component_h component,
                            const char *only_adapter)
{
    const struct filter *filter = &transport->settings.filter;
    uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
    if (ucx.uct_component_query(component, &attr) != UCS_OK || !may_ask(transport, attr.name))
        return;
    bool is_verbs = strcmp(attr.name, "ib") == 0;
    attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT;
    if (ucx.uct_component_query(component, &attr) != UCS_OK || !attr.md_resource_count)
        return;
    attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    attr.md_resources = calloc(attr.md_resource_count, sizeof *attr.md_resources);
    bool listed = attr.md_resources && ucx.uct_component_query(component, &attr) == UCS_OK;
    for (unsigned i = 0; listed && i < attr.md_resource_count; i++) {
        const char *name = attr.md_resources[i].md_name;
        bool is_wanted = !is_verbs || (only_adapter ? strcmp(name, only_adapter) == 0
                                                    : filter_allows_adapter(filter, name));
        if (is_wanted && filter_allows_domain(filter, name))
            open_domain(transport, component, name, is_verbs);
    }
    free(attr.md_resources);
}

void domains_open(struct transport *transport, const char *only_adapter)
{
    uct_component_h *components;
    unsigned count;
    if (ucx.uct_query_components(&components, &count) != UCS_OK)
        return;
    for (unsigned i = 0; i < count; i++)
        open_domains_of(transport, components[i], only_adapter);
    ucx.uct_release_component_list(components);
}

void domains_close_unused(struct transport *transport)
{
    LIST_EACH (struct domain, domain, &transport->domains, link) {
        bool used = false;
        for (enum role role = MESSAGES; role < ROLES; role++)
            used |= transport->lanes[role].domain == domain;
        if (!used)
            close_domain(domain);
    }
}
