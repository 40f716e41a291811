#include "bml/fallback.h"

#include "bml/modex.h"
#include "bml/notices.h"
#include "bml/process.h"
#include "btl/components.h"

static void give_excuse(struct bml *bml, uint32_t process, const char *excuse)
{
    notices_raise(bml, NOTICE_USES_TCP, "for %s, %s", bml_name_of(bml, process).text, excuse);
}

static bool has_tcp(const struct bml *bml)
{
    bool found = false;
    for (size_t i = 0; i < bml->carrier_count; i++)
        found |= bml->transports[i]->component == &btl_tcp_component;
    return found;
}

void fallback_check_start(struct bml *bml)
{
    if (*bml->excuse && bml->host.exchange->rank == 0 && has_tcp(bml))
        give_excuse(bml, 0, bml->excuse);
}

void fallback_check_route(struct bml_peer *peer)
{
    struct bml *bml = peer->bml;
    if ((!bml->for_rdma && !*bml->excuse) || notices_have_had(bml, NOTICE_USES_TCP) ||
        peer->endpoint->btl->component != &btl_tcp_component || bml_shares_host(peer))
        return;
    if (*bml->excuse) {
        give_excuse(bml, bml->host.exchange->rank, bml->excuse);
        return;
    }
    struct modex_entry entry;
    char excuse[STATUS_TEXT_MAX];
    if (modex_look_up(bml->for_rdma, peer->process, &entry) != TERN_OK || entry.address_bytes)
        return; /* its bond has the reason */
    if (modex_find_excuse(bml, peer->process, excuse))
        give_excuse(bml, peer->process, excuse);
    else
        notices_raise(bml, NOTICE_USES_TCP, "%s has no RDMA device, or does not use %s for it",
                      bml_name_of(bml, peer->process).text, bml->for_rdma->component->name);
}

void fallback_on_news(struct btl_host *host, enum bond_news news, uint32_t process,
                      const char *reason)
{
    struct bml *bml = host->bml;
    struct bml_name far = bml_name_of(bml, process);
    host->note(host, "goes on with %s over %s: %s", far.text,
               news == BOND_USES_TCP ? "tcp" : "fewer rails", reason);
    notices_raise(bml, news == BOND_USES_TCP ? NOTICE_USES_TCP : NOTICE_LOST_RAIL,
                  "%s could not reach %s: %s", bml_name_of(bml, host->exchange->rank).text,
                  far.text, reason);
}
