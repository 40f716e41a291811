#include "btl/ofi/fabric.h"

static int open_completions(struct ofi_fabric *fabric, size_t count)
{
    struct fi_cq_attr wanted = {.size = count, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
    if (fi_cq_open(fabric->domain, &wanted, &fabric->completions, NULL) == 0) {
        if (fi_control(&fabric->completions->fid, FI_GETWAIT, &fabric->descriptor) != 0)
            fabric->descriptor = -1;
        return 0;
    }
    wanted.wait_obj = FI_WAIT_NONE;
    return fi_cq_open(fabric->domain, &wanted, &fabric->completions, NULL);
}

/* Without this queue efa aborts the process, as when its own handshake does not reach a peer, or a
 * lost peer uses a key that has ended. */
static int open_errors(struct ofi_fabric *fabric)
{
    struct fi_eq_attr wanted = {.wait_obj = FI_WAIT_NONE};
    int error = fi_eq_open(fabric->fabric, &wanted, &fabric->errors, NULL);
    return error ? error : fi_ep_bind(fabric->endpoint, &fabric->errors->fid, 0);
}

/* Returns the name of the call that failed, or null. */
static const char *open_objects(struct ofi_fabric *fabric, size_t completions, int *error)
{
    struct fi_av_attr addresses = {.type = fabric->info->domain_attr->av_type};
    if ((*error = fabric->library.fabric(fabric->info->fabric_attr, &fabric->fabric, NULL)))
        return "fi_fabric";
    if ((*error = fi_domain(fabric->fabric, fabric->info, &fabric->domain, NULL)))
        return "fi_domain";
    if ((*error = fi_av_open(fabric->domain, &addresses, &fabric->addresses, NULL)))
        return "fi_av_open";
    if ((*error = open_completions(fabric, completions)))
        return "fi_cq_open";
    if ((*error = fi_endpoint(fabric->domain, fabric->info, &fabric->endpoint, NULL)))
        return "fi_endpoint";
    if ((*error = fi_ep_bind(fabric->endpoint, &fabric->addresses->fid, 0)) ||
        (*error = fi_ep_bind(fabric->endpoint, &fabric->completions->fid, FI_TRANSMIT | FI_RECV)))
        return "fi_ep_bind";
    if (ofi_is_one_of("efa", fabric->info) && (*error = open_errors(fabric)))
        return "fi_eq_open";
    return (*error = fi_enable(fabric->endpoint)) ? "fi_enable" : NULL;
}

enum tern_status ofi_choose_fabric(struct ofi_fabric *fabric, struct btl_host *host,
                                   const struct ofi_preferences *preferences)
{
    enum tern_status status = ofi_choose(host, &fabric->library, preferences, &fabric->info);
    if (status != TERN_OK)
        return status;
    struct fi_info *info = fabric->info;
    fabric->medium = ofi_medium_of(info);
    if (preferences->forces_registration)
        fabric->forced_mr_mode =
            FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    fabric->mr_mode = info->domain_attr->mr_mode | fabric->forced_mr_mode;
    /* Only puts are to wait for delivery. */
    info->tx_attr->op_flags &= ~FI_DELIVERY_COMPLETE;
    /* efa would run its own shared memory, and then give no descriptor to sleep on. It still
     * reaches this host's ranks, through the adapter. */
    if (ofi_is_one_of("efa", info))
        info->caps = (info->caps | FI_REMOTE_COMM) & ~FI_LOCAL_COMM;
    return TERN_OK;
}

enum tern_status ofi_open_fabric(struct ofi_fabric *fabric, const struct btl_host *host,
                                 size_t completions)
{
    const struct fi_info *info = fabric->info;
    fabric->descriptor = -1;
    /* cxi sizes the adapter's event queue by this too, and unexpected packets take slots there. */
    if (ofi_is_one_of("cxi", info))
        completions = 0;
    int error;
    const char *failed = open_objects(fabric, completions, &error);
    if (!failed)
        return TERN_OK;
    return btl_fail(host, TERN_UNAVAILABLE, "%s failed for provider %s, domain %s: %s%s", failed,
                    info->fabric_attr->prov_name, info->domain_attr->name,
                    fabric->library.strerror(-error),
                    error == -FI_ENOMEM ? "; check `ulimit -l`" : "");
}

size_t ofi_longest_send(const struct ofi_fabric *fabric)
{
    size_t longest = fabric->info->ep_attr->max_msg_size, answer = 0, room = sizeof answer;
    /* No other provider has a lower limit for sends. */
    bool answers =
        ofi_is_one_of("efa", fabric->info) && fi_getopt(&fabric->endpoint->fid, FI_OPT_ENDPOINT,
                                                        OFI_OPT_MAX_MSG_SIZE, &answer, &room) == 0;
    return answers && answer ? size_min(answer, longest) : longest;
}

void ofi_close_endpoint(struct ofi_fabric *fabric)
{
    if (fabric->endpoint && fi_close(&fabric->endpoint->fid) == 0)
        fabric->endpoint = NULL;
}

void ofi_close_fabric(struct ofi_fabric *fabric)
{
    ofi_close_endpoint(fabric);
    if (fabric->errors)
        fi_close(&fabric->errors->fid);
    if (fabric->completions)
        fi_close(&fabric->completions->fid);
    if (fabric->addresses)
        fi_close(&fabric->addresses->fid);
    if (fabric->domain)
        fi_close(&fabric->domain->fid);
    if (fabric->fabric)
        fi_close(&fabric->fabric->fid);
    if (fabric->info)
        fabric->library.freeinfo(fabric->info);
}
