/* The hierarchical broadcast, reduce, allreduce and scan. */
#include "ompi/coll/rules.h"
#include "ompi/coll/shared.h"
#include "ompi/coll/stages.h"

struct vector_stages {
    struct stages stages;
    size_t bytes, most, unit; /* of the vector, of a segment, and of what cannot be cut */
    struct stripes leaders;
    int own; /* stripe; or -1 */
    struct seat root;
    bool has_root, is_root, is_in_roots_group;
    struct dt_buffer given, result; /* views */
    void *in_room, *out_rooms[2];
};

static struct vector_stages *vector_of(struct stages *stages)
{
    return CONTAINER_OF(stages, struct vector_stages, stages);
}

static void begin(struct coll *coll, struct vector_stages *self, size_t bytes, size_t unit,
                  int root)
{
    stages_begin(coll, &self->stages);
    const struct split *split = self->stages.split;
    self->bytes = bytes;
    self->unit = unit;
    self->most = stages_segment_bytes(&self->stages, bytes, unit);
    self->stages.segments = bytes > self->most ? (bytes + self->most - 1) / self->most : 1;
    self->has_root = root != EVERY_RANK;
    self->is_root = root == coll->team.rank;
    self->root = self->has_root ? partition_seat(split->groups, root) : (struct seat){-1, -1};
    self->is_in_roots_group = self->root.group == split->own.group;
    self->leaders =
        stages_stripes(&self->stages, self->most, self->has_root ? &self->root : NULL, &self->own);
}

static struct dt_buffer segment_of(const struct vector_stages *self, struct dt_buffer vector,
                                   size_t segment)
{
    size_t start = segment * self->most;
    return dt_view_part(vector, start, size_min(self->most, self->bytes - start));
}

static struct stripes stripes_of(const struct vector_stages *self, size_t segment)
{
    return stripes_cut(self->leaders, segment_of(self, self->given, segment).bytes, self->unit);
}

/* ---- Broadcast ---- */

/* A root that is the only leader sends across first, as that takes longest. */
static bool begins_at_root(const struct vector_stages *self)
{
    return self->is_in_roots_group &&
           (self->leaders.count > 1 || self->leaders.first != self->root.index);
}

static void bcast_up(struct coll *coll, struct stages *stages, size_t segment)
{
    struct vector_stages *self = vector_of(stages);
    stage_within(coll, stages);
    if (begins_at_root(self))
        bcast_intra(coll, segment_of(self, self->given, segment), self->root.index);
}

static void bcast_across(struct coll *coll, struct stages *stages, size_t segment)
{
    struct vector_stages *self = vector_of(stages);
    struct stripes stripes = stripes_of(self, segment);
    bcast_intra(coll, stripes_at(&stripes, segment_of(self, self->given, segment), self->own),
                self->root.group);
}

static void bcast_down(struct coll *coll, struct stages *stages, size_t segment)
{
    struct vector_stages *self = vector_of(stages);
    struct stripes stripes = stripes_of(self, segment);
    if (!begins_at_root(self))
        stage_spread(coll, stages, &stripes, segment_of(self, self->given, segment));
}

void bcast_hierarchical(struct coll *coll, struct dt_buffer data, int root)
{
    struct vector_stages self;
    begin(coll, &self, data.bytes, 1, root);
    self.given = coll_view(coll, data);
    self.stages.up = bcast_up;
    self.stages.across = bcast_across;
    self.stages.down = bcast_down;
    stages_run(coll, &self.stages);
    stages_end(coll, &self.stages);
}

/* ---- Reduce and allreduce ---- */

static bool gets_result(const struct vector_stages *self)
{
    return self->is_root || !self->has_root;
}

/* Only for a process that gets the result. */
static struct dt_buffer packed_result(const struct vector_stages *self, size_t segment)
{
    struct dt_buffer part = segment_of(self, self->result, segment);
    return part.layout ? dt_contiguous(self->out_rooms[segment % 2], part.bytes) : part;
}

/* Where a leader reduces its stripe. */
static struct dt_buffer partial_result(const struct vector_stages *self, size_t segment)
{
    struct stripes stripes = stripes_of(self, segment);
    if (self->own < 0)
        return dt_contiguous(NULL, 0);
    if (gets_result(self))
        return stripes_at(&stripes, packed_result(self, segment), self->own);
    return dt_contiguous(
        self->out_rooms[segment % 2],
        stripes_at(&stripes, segment_of(self, self->given, segment), self->own).bytes);
}

static void reduce_up(struct coll *coll, struct stages *stages, size_t segment)
{
    struct vector_stages *self = vector_of(stages);
    struct stripes stripes = stripes_of(self, segment);
    struct dt_buffer in = segment_of(self, self->given, segment);
    struct dt_buffer partial = partial_result(self, segment);
    if (in.layout) {
        coll_copy(coll, dt_contiguous(self->in_room, in.bytes), in);
        in = dt_contiguous(self->in_room, in.bytes);
    }
    stage_within(coll, stages);
    if (stripes.count > 1 && algorithm_is_shared(coll_choose(coll, COLLECTIVE_REDUCE, stripes.each,
                                                             unfit_for_order(coll)))) {
        void *spare = coll_spare(coll, size_min(stripes.each, COLL_POST_BYTES + self->unit));
        shared_reduce_stripes(coll, &stripes, partial.base, in.base, in.bytes, spare);
        return;
    }
    for (int stripe = 0; stripe < stripes.count; stripe++) {
        struct operands operands = {.given = stripes_at(&stripes, in, stripe)};
        if (stripe == self->own)
            operands.result = partial;
        stage_within(coll, stages);
        reduce_in_team(coll, &operands, stripes_owner(&stripes, stripe));
    }
}

static void reduce_across(struct coll *coll, struct stages *stages, size_t segment)
{
    struct vector_stages *self = vector_of(stages);
    struct operands operands = {.given = partial_result(self, segment)};
    if (self->is_in_roots_group || !self->has_root)
        operands.result = operands.given;
    reduce_in_team(coll, &operands, self->has_root ? self->root.group : EVERY_RANK);
}

static void hand_to_root(struct coll *coll, const struct vector_stages *self, size_t segment)
{
    struct stripes stripes = stripes_of(self, segment);
    if (!self->is_root && self->own >= 0)
        coll_send(coll, self->root.index, partial_result(self, segment));
    for (int stripe = 0; self->is_root && stripe < stripes.count; stripe++) {
        if (stripe != self->own)
            coll_receive(coll, stripes_owner(&stripes, stripe),
                         stripes_at(&stripes, packed_result(self, segment), stripe));
        if ((stripe + 1) % COLL_WINDOW == 0)
            coll_wait(coll);
    }
    coll_wait(coll);
}

static void reduce_down(struct coll *coll, struct stages *stages, size_t segment)
{
    struct vector_stages *self = vector_of(stages);
    struct stripes stripes = stripes_of(self, segment);
    stage_within(coll, stages);
    if (!self->has_root)
        stage_spread(coll, stages, &stripes, packed_result(self, segment));
    else if (self->is_in_roots_group)
        hand_to_root(coll, self, segment);
    if (gets_result(self))
        coll_unpack(coll, segment_of(self, self->result, segment),
                    packed_result(self, segment).base);
}

void reduce_hierarchical(struct coll *coll, const struct operands *operands, int root)
{
    struct vector_stages self;
    size_t room = 0;
    begin(coll, &self, operands->given.bytes, coll->reducer.unit, root);
    self.given = coll_view(coll, operands->given);
    self.result = coll_view(coll, operands->result);
    if (gets_result(&self) && self.result.layout)
        room = self.most;
    else if (!gets_result(&self) && self.own >= 0)
        room = stripes_of(&self, 0).each;
    self.in_room = self.given.layout ? coll_spare(coll, self.most) : NULL;
    self.out_rooms[0] = coll_spare(coll, room);
    self.out_rooms[1] = self.stages.segments > 1 ? coll_spare(coll, room) : NULL;
    self.stages.may_overlap =
        coll->reducer.kernel; /* a user's function runs in one stage at a time */
    self.stages.up = reduce_up;
    self.stages.across = reduce_across;
    self.stages.down = reduce_down;
    stages_run(coll, &self.stages);
    stages_end(coll, &self.stages);
}

/* ---- Scan ---- */

/* The groups are consecutive. Each one's first member learns the reduction of all groups before it,
 * and takes that into its own operand for a scan of the group. */
void scan_hierarchical(struct coll *coll, const struct operands *operands, bool exclusive)
{
    struct stages stages;
    stages_begin(coll, &stages);
    struct seat own = stages.split->own;
    size_t bytes = operands->given.bytes, led = own.index == 0 ? bytes : 0;
    struct dt_buffer in = dt_contiguous(coll_pack(coll, operands->given), bytes);
    struct dt_buffer total = dt_contiguous(coll_scratch(coll, led), led);
    struct dt_buffer before = dt_contiguous(coll_scratch(coll, led), led);
    stage_within(coll, &stages);
    if (own.group + 1 < stages.split->groups->count)
        reduce_in_team(coll, &(struct operands){in, total}, 0);
    else if (own.index == 0) /* nobody uses the last group's */
        total = in;
    if (own.index == 0) {
        stage_across(coll, &stages);
        scan_in_team(coll, &(struct operands){total, before}, true);
    }
    bool follows = own.index == 0 && own.group > 0;
    if (follows) {
        void *joined = coll_scratch(coll, bytes);
        coll_combine(coll, joined, before.base, in.base, bytes);
        in.base = joined;
    }
    stage_within(coll, &stages);
    scan_in_team(coll, &(struct operands){in, operands->result}, exclusive);
    if (follows && exclusive)
        coll_copy(coll, operands->result, before);
    stages_end(coll, &stages);
}
