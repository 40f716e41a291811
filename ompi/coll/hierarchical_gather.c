/* The hierarchical gather and scatter. One leader takes its group's blocks across, packed. */
#include "ompi/coll/stages.h"

struct rooted {
    struct stages stages;
    struct sorted_chunks sorted;
    enum direction direction;
    struct seat root;
    int leader;          /* its index in this group */
    void *vector, *part; /* all the blocks, sorted; and this group's */
    size_t total;
};

/* The root is no leader, so its group's leader stands in for it. */
static void rooted_with_root(struct coll *coll, const struct rooted *self)
{
    struct seat own = self->stages.split->own;
    struct dt_buffer all = dt_contiguous(self->vector, self->total);
    stage_within(coll, &self->stages);
    if (own.group != self->root.group || self->leader == self->root.index)
        return;
    if (own.index == self->root.index)
        coll_with_child(coll, self->direction, self->leader, all);
    else if (own.index == self->leader)
        coll_with_parent(coll, self->direction, self->root.index, all);
    coll_wait(coll);
}

static void rooted_across(struct coll *coll, const struct rooted *self)
{
    struct seat own = self->stages.split->own;
    if (own.index != self->leader)
        return;
    stage_across(coll, &self->stages);
    rooted_chunks(coll, self->direction, &self->sorted.groups, self->vector,
                  dt_contiguous(self->part, chunks_bytes(&self->sorted.groups, own.group)),
                  self->root.group);
}

static void rooted_within(struct coll *coll, const struct rooted *self, struct dt_buffer own)
{
    stage_within(coll, &self->stages);
    rooted_chunks(coll, self->direction, &self->sorted.members, self->part, own, self->leader);
}

void rooted_hierarchical(struct coll *coll, enum direction direction, struct dt_buffer own,
                         const struct blocks *all, size_t each, int root)
{
    struct rooted self = {.direction = direction};
    stages_begin(coll, &self.stages);
    const struct split *split = self.stages.split;
    int ranks = coll->team.size;
    struct chunks chunks = {.each = each};
    bool is_root = coll->team.rank == root;
    self.root = partition_seat(split->groups, root);
    int leader = split_leader_at(split, self.root);
    self.leader = leader > 0 ? split_own_leader(split, leader) : 0;
    self.total = each * (size_t)ranks;
    self.sorted = stages_sort(coll, &self.stages, &chunks);

    void *packed = is_root ? blocks_room(coll, all, ranks) : NULL;
    bool leads = split->own.index == self.leader,
         is_near_root = split->own.group == self.root.group;
    if (is_root)
        self.vector = stages_sorted_room(coll, &self.stages, packed, self.total);
    else if (leads && is_near_root)
        self.vector = coll_scratch(coll, self.total);
    if (leads)
        self.part = is_near_root ? packed_at(self.vector, self.sorted.own_at)
                                 : coll_scratch(coll, each * (size_t)split->within.size);

    if (direction == TOWARD_ROOT) {
        rooted_within(coll, &self, own);
        rooted_across(coll, &self);
        rooted_with_root(coll, &self);
        if (is_root) {
            stages_shuffle(coll, &self.stages, UNSORT, &chunks, packed, self.vector);
            blocks_unpack(coll, all, ranks, packed);
        }
    } else {
        if (is_root) {
            blocks_pack(coll, all, ranks, packed);
            stages_shuffle(coll, &self.stages, SORT, &chunks, packed, self.vector);
        }
        /* In place, the root's own block is in a buffer that it may only read. */
        struct dt_buffer slot = is_root ? blocks_at(all, root) : own;
        if (is_root && slot.base == own.base && slot.layout == own.layout)
            own = dt_contiguous(coll_scratch(coll, each), each);
        rooted_with_root(coll, &self);
        rooted_across(coll, &self);
        rooted_within(coll, &self, own);
    }
    stages_end(coll, &self.stages);
}
