#include "bml/survey.h"

#include "bml/components.h"
#include "bml/selection.h"
#include "opal/accelerator/accelerator.h"
#include "opal/sys/clock.h"

#include <stdio.h>
#include <string.h>

static PRINTF_LIKE(2, 3) void ignore_note(const struct btl_host *host, const char *format, ...)
{
    (void)host, (void)format;
}

static struct survey_finding *surveyed; /* while its transport opens */

static size_t choose_adapter(struct btl_host *host, const struct btl_adapter offers[], size_t count)
{
    surveyed->adapter_count =
        adapters_choose(host->exchange, bml_most_rails(), offers, count, surveyed->adapters);
    return surveyed->adapters[0].offer;
}

/* The first of two ranks, which are on two hosts or on this one. */
static struct btl_host *host_for(bool between_hosts)
{
    static const uint32_t ranks[] = {0, 1};
    static struct exchange exchange = {.size = 2, .local_ranks = ranks};
    static struct btl_caches caches;
    static struct btl_host host = {.exchange = &exchange,
                                   .describe = status_describe,
                                   .note = ignore_note,
                                   .read_params = param_read,
                                   .timeout = SECOND,
                                   .choose_adapter = choose_adapter,
                                   .caches = &caches};
    pinning_open(&caches);
    exchange.local_count = between_hosts ? 1 : 2;
    return &host;
}

static bool opens(const struct btl_component *component, bool between_hosts,
                  struct survey_finding *finding)
{
    struct btl *btl;
    if (component->scope == BTL_DEVICE && !accelerator_is_usable())
        return false;
    status_describe("it gave no reason");
    surveyed = finding;
    enum tern_status status = component->open(host_for(between_hosts), &btl);
    surveyed = NULL;
    if (status != TERN_OK) {
        finding->adapter_count = 0;
        return false;
    }
    pinning_describe(btl, finding->registration);
    btl->component = component;
    btl->ops->close(btl);
    return true;
}

static void try_out(const struct btl_component *component, struct survey_finding *finding)
{
    bool is_network = component->scope == BTL_NETWORK;
    finding->is_available = opens(component, is_network, finding);
    if (!finding->is_available) {
        char why[STATUS_TEXT_MAX];
        snprintf(why, sizeof why, "%s", status_text());
        finding->is_available = is_network && opens(component, false, finding);
        snprintf(finding->reason, sizeof finding->reason, "%s%.500s",
                 finding->is_available ? "only within this host: " : "", why);
    }
    const char *passed_over = bml_why_passed_over(host_for(true), component);
    finding->is_selected = finding->is_available && !passed_over;
    size_t used = strlen(finding->reason);
    if (finding->is_available && passed_over)
        snprintf(finding->reason + used, sizeof finding->reason - used, "%s%s", used ? "; " : "",
                 passed_over);
}

static void survey(const char *name, void (*found)(const struct survey_finding *))
{
    struct survey_finding finding = {.name = name};
    const struct btl_component *component;
    enum tern_status status = bml_find_component(name, bml_module_path(), &component);
    if (status == TERN_OK)
        try_out(component, &finding);
    else
        snprintf(finding.reason, sizeof finding.reason, "%s",
                 status == TERN_NOT_FOUND ? "its module was not built, or is not installed"
                                          : status_text());
    found(&finding);
}

static bool is_among(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

void survey_transports(const char *const *expected,
                       void (*found)(const struct survey_finding *finding))
{
    const struct btl_component *component;
    for (size_t i = 0; (component = bml_built_in(i)); i++)
        survey(component->name, found);
    for (const char *const *name = expected; *name; name++)
        survey(*name, found);
    for (size_t i = 0; (component = bml_module(i, bml_module_path())); i++)
        if (!is_among(expected, component->name))
            survey(component->name, found);
}

void survey_open_local_transports(void)
{
    const struct btl_component *component;
    for (size_t i = 0; (component = bml_built_in(i)); i++)
        if (component->scope == BTL_HOST)
            opens(component, false, &(struct survey_finding){0});
}
