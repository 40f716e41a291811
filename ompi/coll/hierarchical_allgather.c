/* The hierarchical allgather. */
#include "ompi/coll/stages.h"

/* Below this mean, among this many groups, the blocks of a round travel packed, as one. */
enum { PACKED_BLOCK_BELOW = 32 << 10, PACKED_GROUPS_FROM = 8 };

static void allgather_short(struct coll *coll, struct stages *stages, struct dt_buffer own,
                            const struct blocks *all)
{
    int ranks = stages->whole.size;
    struct chunks chunks = blocks_chunks(coll, all, ranks);
    struct sorted_chunks sorted = stages_sort(coll, stages, &chunks);
    void *packed = blocks_room(coll, all, ranks);
    void *vector = stages_sorted_room(coll, stages, packed, all->total);
    stage_within(coll, stages);
    rooted_chunks(coll, TOWARD_ROOT, &sorted.members, packed_at(vector, sorted.own_at), own, 0);
    if (stages->split->own.index == 0) {
        stage_across(coll, stages);
        allgather_chunks(coll, &sorted.groups, vector, all->total);
    }
    stage_within(coll, stages);
    bcast_intra(coll, dt_contiguous(vector, all->total), 0);
    stages_shuffle(coll, stages, UNSORT, &chunks, packed, vector);
    blocks_unpack(coll, all, ranks, packed);
}

/* As a list, this gives the blocks of `index`. */
struct allgather {
    struct stages stages;
    struct block_list list;
    const struct blocks *all;
    int index;

    bool is_packed;
    size_t *starts;
    void *crossing[2], *passing; /* room for this leader's blocks of a round, and another's */
};

static struct allgather *allgather_of(struct stages *stages)
{
    return CONTAINER_OF(stages, struct allgather, stages);
}

static struct dt_buffer block_of(const struct allgather *self, int group, int index)
{
    const struct partition *groups = self->stages.split->groups;
    return index < partition_size(groups, group)
               ? blocks_at(self->all, partition_member(groups, group, index))
               : dt_contiguous(NULL, 0);
}

static struct dt_buffer block_in_list(const struct block_list *list, int group)
{
    const struct allgather *self = CONTAINER_OF(list, struct allgather, list);
    return block_of(self, group, self->index);
}

/* How the blocks of an index lie when packed. It is valid until the next call. */
static struct chunks packed_blocks(const struct allgather *self, int index, size_t *total)
{
    *total = 0;
    for (int group = 0; group < self->stages.split->groups->count; group++) {
        *total += block_of(self, group, index).bytes;
        if (self->starts)
            self->starts[group + 1] = *total;
    }
    return (struct chunks){.starts = self->starts};
}

static void share(struct coll *coll, struct stages *stages, struct dt_buffer data, int root)
{
    stage_within(coll, stages);
    if (data.bytes)
        bcast_intra(coll, data, root);
}

static void allgather_up(struct coll *coll, struct stages *stages, size_t round)
{
    const struct split *split = stages->split;
    for (int leader = 0; leader < split->leaders; leader++) {
        int index = round_index(split, round, leader);
        share(coll, stages, block_of(allgather_of(stages), split->own.group, index), index);
    }
}

static void allgather_across(struct coll *coll, struct stages *stages, size_t round)
{
    struct allgather *self = allgather_of(stages);
    const struct split *split = stages->split;
    size_t total;
    self->index = round_index(split, round, split_leader_at(split, split->own));
    if (!self->is_packed) {
        allgather_list(coll, &self->list, self->all->total / (size_t)stages->whole.size,
                       self->all->largest);
        return;
    }
    struct chunks chunks = packed_blocks(self, self->index, &total);
    coll_copy(coll, chunks_at(&chunks, self->crossing[round % 2], split->own.group),
              block_of(self, split->own.group, self->index));
    allgather_chunks(coll, &chunks, self->crossing[round % 2], total);
}

static void allgather_down(struct coll *coll, struct stages *stages, size_t round)
{
    struct allgather *self = allgather_of(stages);
    const struct split *split = stages->split;
    for (int leader = 0; leader < split->leaders; leader++) {
        int index = round_index(split, round, leader), root = split_own_leader(split, leader);
        void *packed = root == split->own.index ? self->crossing[round % 2] : self->passing;
        size_t total;
        if (self->is_packed) {
            packed_blocks(self, index, &total);
            share(coll, stages, dt_contiguous(packed, total), root);
        }
        for (int group = 0; group < split->groups->count; group++) {
            struct dt_buffer block = block_of(self, group, index);
            if (group != split->own.group && !self->is_packed)
                share(coll, stages, block, root);
            else if (group != split->own.group && block.bytes)
                coll_copy(coll, block, dt_contiguous(packed, block.bytes));
            packed = packed_at(packed, block.bytes);
        }
    }
}

static void allgather_in_rounds(struct coll *coll, struct allgather *self, struct dt_buffer own,
                                const struct blocks *all)
{
    const struct split *split = self->stages.split;
    size_t groups = (size_t)split->groups->count,
           room = size_min(groups * all->largest, all->total);
    size_t mean = all->total / (size_t)coll->team.size;
    coll_copy_unless_same(coll, blocks_at(all, coll->team.rank), own);
    self->list.at = block_in_list;
    self->all = all;
    self->stages.leads = split->across.size;
    self->is_packed =
        mean < PACKED_BLOCK_BELOW && (groups >= PACKED_GROUPS_FROM || mean < STAGES_LONG_BLOCK);
    if (self->is_packed) {
        self->passing = coll_scratch(coll, room);
        for (int turn = 0; self->stages.leads && turn < 2; turn++)
            self->crossing[turn] = coll_scratch(coll, room);
        if ((self->starts = coll_scratch(coll, (groups + 1) * sizeof(size_t))))
            self->starts[0] = 0;
    }
    self->stages.segments = stages_rounds(split);
    self->stages.up = allgather_up;
    self->stages.across = allgather_across;
    self->stages.down = allgather_down;
    stages_run(coll, &self->stages);
}

void allgather_hierarchical(struct coll *coll, struct dt_buffer own, const struct blocks *all)
{
    struct allgather self = {0};
    stages_begin(coll, &self.stages);
    if (stages_take_rounds(&self.stages, all->total))
        allgather_in_rounds(coll, &self, own, all);
    else
        allgather_short(coll, &self.stages, own, all);
    stages_end(coll, &self.stages);
}
