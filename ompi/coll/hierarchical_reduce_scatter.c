/* The hierarchical reduce-scatter. */
#include "ompi/coll/stages.h"

enum { LEAST_SLICE = 4 << 10 };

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
    int index = round_index(self->stages.split, segment / self->slices, leader);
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
            reduce_in_team(coll, &operands, split_own_leader(stages->split, leader));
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
    int serving = split->own.index - round_index(split, round, 0);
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
            coll_send(coll, round_index(split, round, self->leader), reduced);
    }
    if (wanted.bytes && serving != self->leader)
        coll_receive(coll, split_own_leader(split, serving), wanted);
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
    self->stages.segments = stages_rounds(split) * self->slices;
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
    if (stages_take_rounds(&self.stages, operands->given.bytes))
        reduce_scatter_long(coll, &self, operands, in_place);
    else
        reduce_scatter_short(coll, &self.stages, chunks, operands);
    stages_end(coll, &self.stages);
}
