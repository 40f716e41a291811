#include "bml/suspects.h"

#include "bml/failure.h"

#include <stdlib.h>

static struct bml_peer *neighbour_at(struct bml *bml, uint64_t distance)
{
    const struct exchange *job = bml->host.exchange;
    return bml_connect(bml, (uint32_t)((job->rank + distance) % job->size));
}

static void tell_neighbours(struct bml *bml, uint32_t rank)
{
    const struct suspect_packet packet = {.kind = BML_SUSPECT_KIND, .rank = rank};
    for (uint64_t distance = 1; distance < bml->host.exchange->size; distance *= 2) {
        struct bml_peer *neighbour = neighbour_at(bml, distance);
        if (neighbour)
            bml_send_control(neighbour, &packet, sizeof packet);
    }
}

/* Once this rank is in MPI_Finalize, its neighbours may have ended in good order. */
static bool is_helping(const struct bml *bml)
{
    return bml->liveness.suspects && !bml->liveness.is_leaving;
}

static void suspect(struct bml *bml, uint32_t rank)
{
    if (!is_helping(bml) || rank >= bml->host.exchange->size || bml->liveness.suspects[rank])
        return;
    bml->liveness.suspects[rank] = true;
    tell_neighbours(bml, rank);
}

void suspects_join(struct bml *bml)
{
    if (bml->liveness.suspects || bml->liveness.is_leaving)
        return;
    bml->liveness.suspects = calloc(bml->host.exchange->size, sizeof(bool));
    if (bml->liveness.suspects)
        tell_neighbours(bml, SUSPECT_NOBODY);
}

void suspects_check(struct bml *bml)
{
    if (!is_helping(bml))
        return;
    for (uint64_t distance = 1; distance < bml->host.exchange->size; distance *= 2)
        bml_watch(neighbour_at(bml, distance));
    for (const struct bml_peer *peer = bml->processes.first_peer; peer; peer = peer->next)
        if (peer->state == BML_FAILED)
            suspect(bml, peer->process);
}

static enum btl_verdict on_suspect(struct bml_peer *peer, const void *packet, size_t bytes)
{
    (void)bytes;
    uint32_t rank = ((const struct suspect_packet *)packet)->rank;
    if (rank != SUSPECT_NOBODY && rank >= peer->bml->host.exchange->size)
        return bml_reject(peer, "news of a rank that the job does not have");
    suspects_join(peer->bml);
    suspect(peer->bml, rank);
    return BTL_TAKEN;
}

const struct bml_handler suspects_handler = {BML_SUSPECT_KIND, sizeof(struct suspect_packet),
                                             on_suspect};
