/* For model.c: the plan of a *round*, which is one epoch on every rank. All ranks draw the same.
 *
 * A round divides the window into disjoint *areas*, each an array of one type, and has a list of
 * *steps*, each one origin's operation on one area. An area's use admits only steps whose outcome
 * is the same however the origins interleave, so the list's order can serve as the model's. */
#ifndef TEST_MPI_OSC_MODEL_PLAN_H
#define TEST_MPI_OSC_MODEL_PLAN_H

#include "test/mpi/osc/model_layouts.h"

enum { MOST_RANKS = 8, REGIONS = 4, MOST_AREAS = 24, MOST_STEPS = 1500, MOST_SHAPES = 100 };

/* A dynamic window has several for each rank, and any other has one. */
struct region {
    size_t bytes;
    bool is_attached;
    MPI_Aint address; /* 0 unless the window is dynamic */
};

struct geometry {
    int ranks;
    size_t region_count, units[MOST_RANKS];
    struct region regions[MOST_RANKS][REGIONS];
};

enum sync { FENCE, POST_START, ONE_LOCK_AT_A_TIME, SHARED_LOCKS, LOCK_ALL, SYNCS };

enum mix {
    VARIED,
    BURST, /* many short steps on few areas, to fill queues and to evict layouts from a target */
    BULK,  /* few long contiguous steps, so that a target leaves or unlocks in the middle of one */
};

enum use {
    ONE_PUT,
    READ_BY_ALL,
    ORDERED,  /* one origin's updates, with nothing between them. Their operations differ */
    COMBINED, /* any origin's accumulates, with one commutative operation */
    COUNTED,  /* the same, but they fetch and have one operand: the set of results is then known */
    FLUSHED,  /* one origin's operations of any kind, flushed where they conflict */
    GUARDED,  /* any origin's plain increments under an exclusive lock, and reads under a shared */
    USES
};

enum call { PUT, GET, ACCUMULATE, GET_ACCUMULATE, FETCH_AND_OP, COMPARE_AND_SWAP, INCREMENT };

struct area {
    enum use use;
    int target, origin; /* the second unless the use has many */
    size_t region, offset;
    const struct element *element;
    size_t longest; /* of its steps, in elements. It holds twice as many */
    size_t shapes;  /* how many target buffers its steps choose from */
    size_t steps_left;
    bool is_plain; /* its steps' buffers all have predefined types */
    uint64_t seed;
    MPI_Op op; /* if combined or counted. MPI_OP_NULL for compare-and-swap */
};

struct step {
    enum call call;
    int origin;
    size_t area, shape;
    MPI_Op op;
    uint64_t seed;
};

struct plan {
    enum sync sync;
    enum mix mix;
    bool may_access[MOST_RANKS][MOST_RANKS]; /* by origin and target */
    bool asserts, closes_early;
    int absent; /* the rank that leaves MPI once its epoch is open; or none */
    size_t area_count, step_count;
    struct area areas[MOST_AREAS];
    struct step steps[MOST_STEPS];
};

static size_t area_bytes(const struct area *area)
{
    return 2 * area->longest * area->element->extent;
}

static bool is_private(const struct area *area)
{
    return area->use == ORDERED || area->use == FLUSHED;
}

static bool is_updated(const struct area *area)
{
    return area->use != ONE_PUT && area->use != READ_BY_ALL;
}

/* Often within two elements of a length at which Tern changes its method. */
static size_t draw_length(const struct element *element, size_t most)
{
    static const size_t thresholds[] = {64,       2 << 10,   4 << 10, 8 << 10,
                                        64 << 10, 256 << 10, 1 << 20};
    const size_t size = element->index_at ? element->width + sizeof(int) : element->extent;
    const size_t threshold = thresholds[below(LENGTH_OF(thresholds))] / size;
    if (one_in(2) && threshold + 2 <= most)
        return threshold - 2 + below(5);
    return one_in(6) ? most : up_to(most);
}

static void draw_area(struct plan *plan, const struct geometry *geometry,
                      size_t used[MOST_RANKS][REGIONS])
{
    enum { BYTES_PER_AREA = 192 << 10, LONGEST_IN_BURST = 24 };
    struct area area = {0};
    area.use = (enum use)below(plan->sync == ONE_LOCK_AT_A_TIME ? USES
                               : plan->sync > POST_START        ? GUARDED
                                                                : FLUSHED);
    if (plan->mix == BULK && !one_in(4))
        area.use = plan->sync == ONE_LOCK_AT_A_TIME ? GUARDED : COMBINED;
    area.is_plain = plan->mix == BULK || area.use == GUARDED;
    area.target = (int)below((size_t)geometry->ranks);
    area.origin = (int)below((size_t)geometry->ranks);
    area.region = below(geometry->region_count);
    area.element = &elements[area.use == GUARDED ? 0 : below(LENGTH_OF(elements))];
    const size_t unit = geometry->units[area.target], extent = area.element->extent;
    const size_t grain = one_in(4) ? unit : unit * extent;
    const size_t bytes = geometry->regions[area.target][area.region].bytes;
    size_t *end = &used[area.target][area.region];
    area.offset = (*end + (one_in(2) ? 0 : below(40)) + grain - 1) / grain * grain;
    if (area.offset + 2 * extent > bytes)
        return;
    const size_t most = (bytes - area.offset) / extent / 2;
    area.longest = plan->mix == BULK
                       ? most - below(most) / 4
                       : draw_length(area.element,
                                     plan->mix == BURST ? smaller(most, LONGEST_IN_BURST) : most);
    area.longest += !area.longest;
    if (one_in(12))
        area.offset = (bytes - area_bytes(&area)) / unit * unit;
    *end = area.offset + area_bytes(&area);
    area.shapes = plan->mix == BURST && one_in(2) ? MOST_SHAPES : up_to(MOST_SHAPES);
    area.steps_left = area.use == ONE_PUT ? 1
                      : area.is_plain     ? 8
                                          : 3 + BYTES_PER_AREA / (area.longest * extent);
    area.seed = test_random();
    const bool swaps = area.use == COUNTED && is_integer(area.element) && one_in(4);
    area.op = swaps ? MPI_OP_NULL : draw_op(area.element);
    plan->areas[plan->area_count++] = area;
}

static enum call draw_call(const struct area *area)
{
    const size_t last = is_integer(area->element) ? COMPARE_AND_SWAP : FETCH_AND_OP;
    switch (area->use) {
    case ONE_PUT:
        return PUT;
    case READ_BY_ALL:
        return GET;
    case COMBINED:
        return ACCUMULATE;
    case COUNTED:
        return area->op == MPI_OP_NULL ? COMPARE_AND_SWAP
               : one_in(2)             ? GET_ACCUMULATE
                                       : FETCH_AND_OP;
    case GUARDED:
        return one_in(3) ? GET : INCREMENT;
    case ORDERED:
        return one_in(3) ? ACCUMULATE : (enum call)(ACCUMULATE + below(last + 1 - ACCUMULATE));
    default:
        return one_in(3) ? PUT : (enum call)below(last + 1);
    }
}

static void draw_step(struct plan *plan, size_t index, int ranks)
{
    struct area *area = &plan->areas[index];
    struct step step = {draw_call(area), area->origin, index, .op = area->op};
    if (!is_private(area))
        step.origin = (int)below((size_t)ranks);
    step.shape = below(area->shapes);
    step.seed = test_random();
    if (step.call <= GET)
        step.op = step.call == PUT ? MPI_REPLACE : MPI_NO_OP;
    else if (is_private(area) && step.call != ACCUMULATE && one_in(5))
        step.op = MPI_NO_OP;
    else if (is_private(area))
        step.op = one_in(3) ? MPI_REPLACE : draw_op(area->element);
    if (area->steps_left && plan->may_access[step.origin][area->target]) {
        area->steps_left--;
        plan->steps[plan->step_count++] = step;
    }
}

static void draw_plan(struct plan *plan, const struct geometry *geometry)
{
    size_t used[MOST_RANKS][REGIONS] = {0};
    plan->sync = (enum sync)below(SYNCS);
    plan->mix = one_in(8) ? BURST : one_in(5) ? BULK : VARIED;
    plan->asserts = one_in(2);
    plan->closes_early = one_in(2);
    plan->absent = (int)below(2 * (size_t)geometry->ranks);
    for (int origin = 0; origin < geometry->ranks; origin++)
        for (int target = 0; target < geometry->ranks; target++)
            plan->may_access[origin][target] = plan->sync != POST_START || !one_in(3);
    plan->area_count = plan->step_count = 0;
    for (size_t tries = 1 + below(plan->mix == VARIED ? MOST_AREAS : 4); tries; tries--)
        draw_area(plan, geometry, used);
    const size_t most = plan->mix == BURST && plan->sync != ONE_LOCK_AT_A_TIME ? MOST_STEPS : 80;
    for (size_t tries = below(most), area = 0; plan->area_count && tries; tries--) {
        if (one_in(2))
            area = below(plan->area_count);
        draw_step(plan, area, geometry->ranks);
    }
}

/* A step's target buffer, and its distance from the start of the area in elements. */
static struct layout draw_target(const struct area *area, const struct step *step, size_t unit,
                                 size_t *first)
{
    const bool is_single = step->call == FETCH_AND_OP || step->call == COMPARE_AND_SWAP;
    test_random_stream(area->seed + 2 + step->shape);
    const bool is_predefined = is_single || area->is_plain || one_in(area->shapes > 64 ? 8 : 2);
    const size_t length = is_single                     ? 1
                          : area->is_plain || one_in(2) ? area->longest
                          : one_in(16)                  ? 0
                                                        : up_to(area->longest);
    const struct layout layout = draw_layout(area->element, length, is_predefined);
    const size_t slack = 2 * area->longest - layout.span;
    *first = area->use == GUARDED || one_in(2) ? 0 : one_in(3) ? slack : below(slack + 1);
    if (is_single && *first * area->element->extent % unit)
        *first = 0;
    return layout;
}

#endif
