#include "bml/standing.h"

#include <stdlib.h>

struct bml_standing {
    struct link link; /* among the claimed or the idle */
    struct btl *btl;
    struct iovec buffer;
    uint64_t pool;
    enum btl_use use;
    struct btl_region *region; /* null until a get or put needs it */
    size_t loans;
    bool is_revoked;
};

static void drop(struct bml_standing *standing)
{
    if (standing->region)
        standing->btl->ops->deregister_memory(standing->btl, standing->region);
    list_remove(&standing->link);
    free(standing);
}

static void drop_idle(struct bml *bml)
{
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what is dropped has left the list
    LIST_EACH (struct bml_standing, standing, &bml->standing.idle, link)
        drop(standing);
}

struct bml_standing *bml_claim_standing(const struct bml_peer *peer, struct iovec buffer,
                                        uint64_t pool, enum btl_use use)
{
    struct bml *bml = peer->bml;
    struct btl *btl = peer->endpoint->btl;
    if (!btl->ops->register_memory)
        return NULL;
    /* An older pool may have gone with its context, and its regions would keep its pages. */
    if (pool > bml->standing.newest_pool) {
        bml->standing.newest_pool = pool;
        drop_idle(bml);
    }
    LIST_EACH (struct bml_standing, idle, &bml->standing.idle, link)
        if (idle->buffer.iov_base == buffer.iov_base && idle->pool == pool && idle->btl == btl &&
            idle->use == use) {
            list_remove(&idle->link);
            list_append(&bml->standing.claimed, &idle->link);
            return idle;
        }
    struct bml_standing *standing = malloc(sizeof *standing);
    if (standing) {
        *standing = (struct bml_standing){.btl = btl, .buffer = buffer, .pool = pool, .use = use};
        list_append(&bml->standing.claimed, &standing->link);
    }
    return standing;
}

void bml_release_standing(struct bml *bml, struct bml_standing *standing)
{
    if (!standing)
        return;
    list_remove(&standing->link);
    LIST_EACH (struct bml_standing, other, &bml->standing.claimed, link)
        if (other->region == standing->region) { /* see bml_return_standing */
            other->loans += standing->loans;
            break;
        }
    standing->loans = 0;
    list_append(&bml->standing.idle, &standing->link);
    if (standing->is_revoked || !standing->region)
        drop(standing);
}

static bool holds(struct iovec buffer, struct iovec range)
{
    size_t offset = (uintptr_t)range.iov_base - (uintptr_t)buffer.iov_base;
    return offset < buffer.iov_len && range.iov_len <= buffer.iov_len - offset;
}

struct btl_region *bml_borrow_standing(struct bml *bml, struct btl *btl, struct iovec range,
                                       enum btl_use use)
{
    LIST_EACH (struct bml_standing, standing, &bml->standing.claimed, link) {
        struct iovec buffer = standing->buffer;
        if (!holds(buffer, range) || standing->btl != btl || standing->use != use ||
            standing->is_revoked)
            continue;
        if (!standing->region)
            standing->region = btl->ops->register_memory(btl, buffer.iov_base, buffer.iov_len, use);
        standing->loans += standing->region != NULL;
        return standing->region;
    }
    return NULL;
}

/* A transport's cache may give one region for several ranges, so this may settle another's loan.
 * Only the sum of a region's loans has to be right. */
bool bml_return_standing(struct bml *bml, const struct btl_region *region)
{
    LIST_EACH (struct bml_standing, standing, &bml->standing.claimed, link)
        if (standing->region == region && standing->loans) {
            standing->loans--;
            return true;
        }
    return false;
}

void bml_revoke_standing(struct bml *bml)
{
    drop_idle(bml);
    LIST_EACH (struct bml_standing, standing, &bml->standing.claimed, link)
        standing->is_revoked = true;
}
