/* The hierarchical gather, scatter, allgather and reduce-scatter.
 *
 * Short blocks are packed, sorted by group, and taken across by one leader. Long ones go in rounds,
 * in each of which a leader takes the blocks of one index: that of its member in every group. */
#include "ompi/coll/stages.h"

enum { LONG_BLOCK = 8 << 10, LEAST_SLICE = 4 << 10 };

static bool has_long_blocks(const struct stages *stages, size_t total)
{
    return total / (size_t)stages->whole.size >=
           size_min(LONG_BLOCK, runtime.settings.coll.segment_bytes / 4);
}

static int leader_index(const struct split *split, int leader)
{
    return leader * split_leader_step(split, split->own.group);
}

static size_t count_rounds(const struct split *split)
{
    return ((size_t)split->groups->largest - 1) / (size_t)split->leaders + 1;
}

/* The index that a leader serves in a round. */
static int index_in(const struct split *split, size_t round, int leader)
{
    return (int)round * split->leaders + leader;
}

/* ---- Gather and scatter ---- */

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
    self.leader = leader > 0 ? leader_index(split, leader) : 0;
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

/* ---- Allgather ---- */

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

/* Long blocks go from one user's buffer to the next. As a list, this gives those of `index`. */
struct allgather {
    struct stages stages;
    struct block_list list;
    const struct blocks *all;
    int index;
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

static void share_block(struct coll *coll, struct stages *stages, struct dt_buffer block, int root)
{
    stage_within(coll, stages);
    if (block.bytes)
        bcast_intra(coll, block, root);
}

static void allgather_up(struct coll *coll, struct stages *stages, size_t round)
{
    const struct split *split = stages->split;
    for (int leader = 0; leader < split->leaders; leader++) {
        int index = index_in(split, round, leader);
        share_block(coll, stages, block_of(allgather_of(stages), split->own.group, index), index);
    }
}

static void allgather_across(struct coll *coll, struct stages *stages, size_t round)
{
    struct allgather *self = allgather_of(stages);
    const struct split *split = stages->split;
    self->index = index_in(split, round, split_leader_at(split, split->own));
    allgather_list(coll, &self->list, self->all->total / (size_t)stages->whole.size,
                   self->all->largest);
}

static void allgather_down(struct coll *coll, struct stages *stages, size_t round)
{
    const struct split *split = stages->split;
    for (int leader = 0; leader < split->leaders; leader++)
        for (int group = 0; group < split->groups->count; group++)
            if (group != split->own.group)
                share_block(coll, stages,
                            block_of(allgather_of(stages), group, index_in(split, round, leader)),
                            leader_index(split, leader));
}

void allgather_hierarchical(struct coll *coll, struct dt_buffer own, const struct blocks *all)
{
    struct allgather self;
    stages_begin(coll, &self.stages);
    if (has_long_blocks(&self.stages, all->total)) {
        coll_copy_unless_same(coll, blocks_at(all, coll->team.rank), own);
        self.list.at = block_in_list;
        self.all = all;
        self.stages.segments = count_rounds(self.stages.split);
        self.stages.leads = self.stages.split->across.size;
        self.stages.up = allgather_up;
        self.stages.across = allgather_across;
        self.stages.down = allgather_down;
        stages_run(coll, &self.stages);
    } else {
        allgather_short(coll, &self.stages, own, all);
    }
    stages_end(coll, &self.stages);
}

/* ---- Reduce-scatter ---- */

static void reduce_scatter_short(struct coll *coll, struct stages *stages,
                                 const struct chunks *chunks, const struct operands *operands)
{
    size_t total = operands->given.bytes, led = stages->split->own.index == 0 ? total : 0;
    struct sorted_chunks sorted = stages_sort(coll, stages, chunks);
    void *packed = coll_pack(coll, operands->given);
    void *in = stages_sorted_room(coll, stages, packed, total), *vector = coll_scratch(coll, led);
    stages_shuffle(coll, stages, SORT, chunks, packed, in);
    stage_within(coll, stages);
    reduce_in_team(coll, &(struct operands){dt_contiguous(in, total), dt_contiguous(vector, led)},
                   0);
    if (stages->split->own.index == 0) {
        stage_across(coll, stages);
        reduce_scatter_in_place(coll, &sorted.groups, vector, total);
    }
    stage_within(coll, stages);
    rooted_chunks(coll, FROM_ROOT, &sorted.members, packed_at(vector, sorted.own_at),
                  operands->result, 0);
}

/* Long blocks are also cut into slices, so that a leader's share of a round takes little memory. */
struct reduce_scatter {
    struct stages stages;
    struct chunks chunks; /* of a view */
    void *given;
    struct dt_buffer result; /* a view */
    size_t slice, slices;
    int leader; /* this process's number; or -1 */
    size_t *starts;
    void *in_room, *partials[2];
};

static struct reduce_scatter *reduce_scatter_of(struct stages *stages)
{
    return CONTAINER_OF(stages, struct reduce_scatter, stages);
}

static struct dt_buffer slice_of(const struct reduce_scatter *self, size_t segment, int leader,
                                 int group)
{
    const struct partition *groups = self->stages.split->groups;
    int index = index_in(self->stages.split, segment / self->slices, leader);
    if (index >= partition_size(groups, group))
        return dt_contiguous(NULL, 0);
    struct dt_buffer block =
        chunks_at(&self->chunks, self->given, partition_member(groups, group, index));
    size_t start = size_min(segment % self->slices * self->slice, block.bytes);
    return dt_view_part(block, start, size_min(self->slice, block.bytes - start));
}

/* The slices that this leader takes across, packed. It is valid until the next call. */
static struct chunks own_slices(const struct reduce_scatter *self, size_t segment, size_t *total)
{
    *total = 0;
    for (int group = 0; group < self->stages.split->groups->count; group++) {
        *total += slice_of(self, segment, self->leader, group).bytes;
        if (self->starts)
            self->starts[group + 1] = *total;
    }
    return (struct chunks){.starts = self->starts};
}

static void reduce_scatter_up(struct coll *coll, struct stages *stages, size_t segment)
{
    struct reduce_scatter *self = reduce_scatter_of(stages);
    for (int leader = 0; leader < stages->split->leaders; leader++) {
        size_t bytes = 0;
        for (int group = 0; group < stages->split->groups->count; group++) {
            struct dt_buffer slice = slice_of(self, segment, leader, group);
            if (slice.bytes)
                coll_copy(coll, dt_contiguous(packed_at(self->in_room, bytes), slice.bytes), slice);
            bytes += slice.bytes;
        }
        struct operands operands = {.given = dt_contiguous(self->in_room, bytes)};
        if (leader == self->leader)
            operands.result = dt_contiguous(self->partials[segment % 2], bytes);
        stage_within(coll, stages);
        if (bytes)
            reduce_in_team(coll, &operands, leader_index(stages->split, leader));
    }
}

static void reduce_scatter_across(struct coll *coll, struct stages *stages, size_t segment)
{
    struct reduce_scatter *self = reduce_scatter_of(stages);
    size_t total;
    struct chunks slices = own_slices(self, segment, &total);
    if (total)
        reduce_scatter_in_place(coll, &slices, self->partials[segment % 2], total);
}

static void reduce_scatter_down(struct coll *coll, struct stages *stages, size_t segment)
{
    struct reduce_scatter *self = reduce_scatter_of(stages);
    const struct split *split = stages->split;
    size_t round = segment / self->slices, total;
    int serving = split->own.index - index_in(split, round, 0);
    struct dt_buffer wanted = {0};
    stage_within(coll, stages);
    if (serving >= 0 && serving < split->leaders)
        wanted = dt_view_part(self->result, segment % self->slices * self->slice,
                              slice_of(self, segment, serving, split->own.group).bytes);
    if (self->leader >= 0) {
        struct chunks slices = own_slices(self, segment, &total);
        struct dt_buffer reduced = dt_contiguous(
            packed_at(self->partials[segment % 2], chunks_start(&slices, split->own.group)),
            slice_of(self, segment, self->leader, split->own.group).bytes);
        if (reduced.bytes && serving == self->leader)
            coll_copy(coll, wanted, reduced);
        else if (reduced.bytes)
            coll_send(coll, index_in(split, round, self->leader), reduced);
    }
    if (wanted.bytes && serving != self->leader)
        coll_receive(coll, leader_index(split, serving), wanted);
    coll_wait(coll);
}

static void reduce_scatter_long(struct coll *coll, struct reduce_scatter *self,
                                const struct operands *operands, bool in_place)
{
    const struct split *split = self->stages.split;
    size_t groups = (size_t)split->groups->count, largest = self->chunks.each;
    for (int rank = 0; self->chunks.starts && rank < coll->team.size; rank++)
        largest = size_max(largest, chunks_bytes(&self->chunks, rank));
    size_t segment = stages_segment_bytes(&self->stages, operands->given.bytes, 1);
    size_t least = size_min(LEAST_SLICE, segment);
    self->slice = size_round_up(size_max(segment / groups / (size_t)split->leaders, least),
                                coll->reducer.unit);
    self->slice = size_max(size_min(self->slice, largest), 1);
    self->slices = size_max((largest + self->slice - 1) / self->slice, 1);
    self->leader = split_leader_at(split, split->own);
    self->in_room = coll_scratch(coll, groups * self->slice);
    for (int turn = 0; self->leader >= 0 && turn < 2; turn++)
        self->partials[turn] = coll_scratch(coll, groups * self->slice);
    if (self->leader >= 0 && (self->starts = coll_scratch(coll, (groups + 1) * sizeof(size_t))))
        self->starts[0] = 0;

    /* In place, the result goes where another rank's block still lies. */
    struct dt_buffer given = coll_view(coll, operands->given), result = operands->result;
    self->given = given.base;
    self->chunks.layout = given.layout;
    self->result = in_place ? dt_contiguous(coll_scratch(coll, result.bytes), result.bytes)
                            : coll_view(coll, result);
    self->stages.segments = count_rounds(split) * self->slices;
    self->stages.leads = self->leader >= 0;
    self->stages.may_overlap = coll->reducer.kernel;
    self->stages.up = reduce_scatter_up;
    self->stages.across = reduce_scatter_across;
    self->stages.down = reduce_scatter_down;
    stages_run(coll, &self->stages);
    if (in_place)
        coll_copy(coll, result, self->result);
}

void reduce_scatter_hierarchical(struct coll *coll, const struct chunks *chunks,
                                 const struct operands *operands, bool in_place)
{
    struct reduce_scatter self = {.chunks = *chunks};
    stages_begin(coll, &self.stages);
    if (has_long_blocks(&self.stages, operands->given.bytes))
        reduce_scatter_long(coll, &self, operands, in_place);
    else
        reduce_scatter_short(coll, &self.stages, chunks, operands);
    stages_end(coll, &self.stages);
}
