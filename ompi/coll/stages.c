#include "ompi/coll/stages.h"

#include "ompi/coll/rules.h"
#include "ompi/coll/schedule.h"
#include "ompi/coll/shared.h"

enum {
    LEAST_SEGMENTS = 4,             /* for a pipeline to be worth filling */
    LEAST_SEGMENT_PER_GROUP = 4096, /* each segment costs a round or two for each doubling */
    STRIPE_BETWEEN_HOSTS = 32 << 10,
    STRIPE_WITHIN_HOST = 2 << 10,
};

void stages_begin(struct coll *coll, struct stages *stages)
{
    stages->split = coll->team.split;
    stages->whole = coll->team;
    stages->outer_spares = coll->spares;
    stages->may_overlap = true;
    if (!coll->spares) {
        spares_init(&stages->spares);
        coll->spares = &stages->spares;
    }
}

void stages_end(struct coll *coll, struct stages *stages)
{
    coll->team = stages->whole;
    coll->spares = stages->outer_spares;
}

void stage_within(struct coll *coll, const struct stages *stages)
{
    coll_enter_stage(coll, &stages->split->within);
}

void stage_across(struct coll *coll, const struct stages *stages)
{
    coll_enter_stage(coll, &stages->split->across);
}

struct crossing {
    struct stages *stages;
    size_t segment;
};

static void cross(struct coll *coll, void *argument)
{
    struct crossing *crossing = argument;
    stage_across(coll, crossing->stages);
    crossing->stages->across(coll, crossing->stages, crossing->segment);
}

/* Within a host every stage needs the same cores, so nothing would be gained by overlap. */
void stages_run(struct coll *coll, struct stages *stages)
{
    size_t count = stages->segments;
    size_t lag = count > 1 && stages->may_overlap && stages->split->is_by_host;
    for (size_t segment = 0; segment < count + lag; segment++) {
        struct crossing crossing = {stages, segment};
        if (segment < count)
            stages->up(coll, stages, segment);
        if (stages->leads && lag && segment > 0)
            coll_join(coll);
        if (stages->leads && lag && segment < count)
            coll_fork(coll, cross, &crossing);
        else if (stages->leads && !lag)
            cross(coll, &crossing);
        if (segment >= lag)
            stages->down(coll, stages, segment - lag);
    }
}

/* ---- Vectors ---- */

size_t stages_segment_bytes(const struct stages *stages, size_t bytes, size_t unit)
{
    size_t segment = COLL_POST_BYTES;
    if (stages->split->is_by_host)
        segment = size_max(size_max(segment, bytes / LEAST_SEGMENTS),
                           (size_t)stages->split->groups->count * LEAST_SEGMENT_PER_GROUP);
    segment = size_min(segment, runtime.settings.coll.segment_bytes);
    return bytes <= segment ? bytes : size_round_up(segment, unit);
}

struct stripes stages_stripes(struct stages *stages, size_t segment_bytes, const struct seat *root,
                              int *own)
{
    const struct split *split = stages->split;
    size_t least = size_min(split->is_by_host ? STRIPE_BETWEEN_HOSTS : STRIPE_WITHIN_HOST,
                            runtime.settings.coll.segment_bytes / LEAST_SEGMENTS);
    int count = (int)size_max(size_min(segment_bytes / least, (size_t)split->leaders), 1);
    int first = count == 1 && root ? split_leader_at(split, *root) : 0;
    int step = split_leader_step(split, split->own.group);
    struct stripes stripes = {first > 0 ? first * step : 0, step * (split->leaders / count), count,
                              0};
    int offset = split->own.index - stripes.first;
    stages->leads = offset >= 0 && offset % stripes.step == 0 && offset / stripes.step < count;
    *own = stages->leads ? offset / stripes.step : -1;
    return stripes;
}

void stage_spread(struct coll *coll, const struct stages *stages, const struct stripes *stripes,
                  struct dt_buffer vector)
{
    stage_within(coll, stages);
    if (stripes->count > 1 &&
        coll_choose(coll, COLLECTIVE_BCAST, stripes->each, 0) == ALGORITHM_SHARED) {
        shared_gather_stripes(coll, stripes, vector, EVERY_RANK);
        return;
    }
    for (int stripe = 0; stripe < stripes->count; stripe++) {
        stage_within(coll, stages);
        bcast_intra(coll, stripes_at(stripes, vector, stripe), stripes_owner(stripes, stripe));
    }
}

/* ---- Blocks ---- */

static size_t group_bytes(const struct partition *groups, const struct chunks *chunks, int group)
{
    int size = partition_size(groups, group);
    size_t bytes = 0;
    if (!chunks->starts)
        return (size_t)size * chunks->each;
    for (int index = 0; index < size; index++)
        bytes += chunks_bytes(chunks, partition_member(groups, group, index));
    return bytes;
}

struct sorted_chunks stages_sort(struct coll *coll, const struct stages *stages,
                                 const struct chunks *chunks)
{
    const struct partition *groups = stages->split->groups;
    int own = stages->split->own.group, size = stages->split->within.size;
    struct sorted_chunks sorted = {.groups.each = (size_t)size * chunks->each,
                                   .members.each = chunks->each};
    size_t *starts;
    if (chunks->starts && (starts = coll_scratch(coll, ((size_t)size + 1) * sizeof *starts))) {
        starts[0] = 0;
        for (int index = 0; index < size; index++)
            starts[index + 1] =
                starts[index] + chunks_bytes(chunks, partition_member(groups, own, index));
        sorted.members.starts = starts;
    }
    if ((chunks->starts || groups->smallest != groups->largest) &&
        (starts = coll_scratch(coll, ((size_t)groups->count + 1) * sizeof *starts))) {
        starts[0] = 0;
        for (int group = 0; group < groups->count; group++)
            starts[group + 1] = starts[group] + group_bytes(groups, chunks, group);
        sorted.groups.starts = starts;
    }
    sorted.own_at = chunks_start(&sorted.groups, own);
    return sorted;
}

struct shuffle {
    const struct partition *groups;
    struct chunks chunks;
    enum sorting sorting;
    char *vector, *sorted;
};

static void shuffle(const void *argument)
{
    const struct shuffle *job = argument;
    char *sorted = job->sorted;
    for (int position = 0; position < job->groups->starts[job->groups->count]; position++) {
        struct dt_buffer chunk =
            chunks_at(&job->chunks, job->vector, job->groups->members[position]);
        copy_bytes(job->sorting == SORT ? sorted : chunk.base,
                   job->sorting == SORT ? chunk.base : sorted, chunk.bytes);
        sorted = packed_at(sorted, chunk.bytes);
    }
}

void stages_shuffle(struct coll *coll, const struct stages *stages, enum sorting sorting,
                    const struct chunks *chunks, void *vector, void *sorted)
{
    const struct partition *groups = stages->split->groups;
    if (groups->members)
        coll_call(coll, shuffle, &(struct shuffle){groups, *chunks, sorting, vector, sorted},
                  sizeof(struct shuffle));
}

void *stages_sorted_room(struct coll *coll, const struct stages *stages, void *vector, size_t bytes)
{
    return stages->split->groups->members ? coll_scratch(coll, bytes) : vector;
}
