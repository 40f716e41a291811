#include "bml/fallback.h"

#include "bml/junction.h"
#include "bml/modex.h"
#include "bml/notices.h"
#include "bml/process.h"

static bool has_tcp(const struct bml *bml)
{
    bool found = false;
    for (size_t i = 0; i < bml->mesh.carrier_count; i++)
        found = found || bml->mesh.transports[i]->capabilities & BTL_FALL_BACK;
    return found;
}

void fallback_check_start(struct bml *bml)
{
    if (*bml->mesh.excuse && bml->host.exchange->rank == 0 && has_tcp(bml))
        notices_blame(bml, 0);
}

void fallback_check_route(struct bml_peer *peer)
{
    struct bml *bml = peer->bml;
    if (bml_is_foreign(bml, peer->process) || (!bml->mesh.for_rdma && !*bml->mesh.excuse) ||
        notices_have_had(bml, NOTICE_USES_TCP) ||
        !(peer->endpoint->btl->capabilities & BTL_FALL_BACK) || bml_shares_host(peer))
        return;
    /* If both have the same transport, their bond has the reason. */
    struct modex_entry entry;
    if (*bml->mesh.excuse)
        notices_blame(bml, bml->host.exchange->rank);
    else if (modex_look_up(bml->mesh.for_rdma, peer->process, &entry) == TERN_OK &&
             !entry.address_bytes)
        notices_blame(bml, peer->process);
}

void fallback_on_news(struct btl_host *host, enum bond_news news, uint32_t rank, const char *reason)
{
    struct bml *bml = host->bml;
    struct bml_name far = bml_name_of(bml, junction_process_at(host, rank));
    host->note(host, "goes on with %s over %s: %s", far.text,
               news == BOND_USES_TCP ? "tcp" : "fewer rails", reason);
    notices_raise(bml, news == BOND_USES_TCP ? NOTICE_USES_TCP : NOTICE_LOST_RAIL,
                  "%s could not reach %s: %s", bml_name_of(bml, bml->host.exchange->rank).text,
                  far.text, reason);
}
