/* Each process's area: see struct btl_ops. */
#include "btl/sm/sm.h"

bool sm_has_areas(struct btl *btl)
{
    const struct sm_segment *segment = &sm_of(btl)->segment;
    for (uint32_t local_rank = 0; local_rank < segment->geometry.processes; local_rank++)
        if (!sm_mailbox_of(segment, local_rank)->address.pid)
            return false;
    return true;
}

uint32_t sm_domain_of(struct btl *btl, uint32_t local_rank)
{
    return sm_mailbox_of(&sm_of(btl)->segment, local_rank)->address.domain;
}

void *sm_area_head(struct btl *btl, uint32_t local_rank)
{
    return sm_mailbox_of(&sm_of(btl)->segment, local_rank)->area_head;
}

void *sm_area(struct btl *btl, uint32_t local_rank)
{
    return sm_area_of(&sm_of(btl)->segment, local_rank);
}

bool sm_reserve_area(struct btl *btl, uint32_t local_rank, size_t offset, size_t bytes)
{
    return sm_segment_reserve_area(&sm_of(btl)->segment, local_rank, offset, bytes);
}
