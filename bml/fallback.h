/* Telling the user why a job that has RDMA devices runs on tcp, or on fewer rails than it had. */
#ifndef TERN_BML_FALLBACK_H
#define TERN_BML_FALLBACK_H

#include "bml/bml.h"
#include "btl/bond/bond.h"

/* Once the transports are open. Rank 0 gives its own excuse, whoever its peers turn out to be. */
void fallback_check_start(struct bml *bml);

/* Once the peer is connected. */
void fallback_check_route(struct bml_peer *peer);

/* The bonds' `report`. */
void fallback_on_news(struct btl_host *host, enum bond_news news, uint32_t rank,
                      const char *reason);

#endif
