/* Random windows, epochs and operations, against a serial model of every byte of the windows and of
 * the result buffers. model_plan.h explains rounds, areas and steps. TERN_TEST_WINDOWS sets the
 * number of windows. */
#include "test/mpi/osc/model_plan.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { GUARD = 32, ALL = -1, THREADS = 2 };

/* Memory, and what it should hold. Both have `guard` more bytes at each end. */
struct modelled {
    char *memory, *model;
    size_t bytes, guard;
};

struct buffer {
    struct layout layout;
    struct modelled data;
    struct typed typed;
    char *address;
};

/* A step of this rank's. */
struct operation {
    const struct step *step; /* null once it is complete and checked */
    struct buffer origin, result;
    struct layout there;
    size_t first;
    struct typed target;
    MPI_Aint displacement;
    char compared[sizeof(uint64_t)];
    MPI_Request request;
};

struct trial {
    MPI_Comm comm;
    MPI_Win win;
    int rank, flavor;
    bool is_threaded;
    size_t number, round, largest;
    struct geometry geometry;
    struct modelled parts[REGIONS];
    struct allocation {
        char *memory;
        bool is_from_mpi;
    } allocations[REGIONS];
    _Atomic uint64_t balance; /* hashes of what counted areas gave, less those of the model */

    struct plan plan;
    struct operation operations[MOST_STEPS];
    struct typed kept_types[MOST_AREAS][MOST_SHAPES];
};

/* ---- Comparing ---- */

/* The area and the step may be null. */
__attribute__((nonnull(1))) static void describe(const struct trial *trial, const struct area *area,
                                                 const struct step *step)
{
    static const char *const syncs[] = {"fence", "post-start", "one lock", "shared locks", "all"};
    static const char *const uses[] = {"one put", "read",    "ordered", "combined",
                                       "counted", "flushed", "guarded"};
    static const char *const calls[] = {"put",          "get",  "accumulate", "get-accumulate",
                                        "fetch-and-op", "swap", "increment"};
    char text[200] = "no area";
    if (area)
        snprintf(text, sizeof text, "%s area of 2 * %zu %s at byte %zu of rank %d's region %zu",
                 uses[area->use], area->longest, area->element->name, area->offset, area->target,
                 area->region);
    test_context("window %zu of flavor %d, round %zu (%s), %s, step %td (%s)", trial->number,
                 trial->flavor, trial->round, syncs[trial->plan.sync], text,
                 step ? step - trial->plan.steps : -1, step ? calls[step->call] : "none");
}

static struct modelled begin_model(char *memory, size_t bytes, size_t guard)
{
    char *model = test_alloc(bytes + 2 * guard);
    fill_randomly(model, bytes + 2 * guard);
    if (bytes + guard)
        memcpy(memory - guard, model, bytes + 2 * guard);
    return (struct modelled){memory, model + guard, bytes, guard};
}

static bool differs(const struct modelled *data, ptrdiff_t *at)
{
    *at = -(ptrdiff_t)data->guard;
    if (!(data->bytes + data->guard) ||
        memcmp(data->memory + *at, data->model + *at, data->bytes + 2 * data->guard) == 0)
        return false;
    while (*at + 1 < (ptrdiff_t)(data->bytes + data->guard) &&
           data->memory[*at] == data->model[*at])
        ++*at;
    return true;
}

static void compare(const struct modelled *data, const char *name)
{
    ptrdiff_t at;
    CHECK(!differs(data, &at), "byte %td of the %s's %zu is %#x, and the model's %#x", at, name,
          data->bytes, (unsigned char)data->memory[at], (unsigned char)data->model[at]);
}

static void check_window(const struct trial *trial)
{
    const struct area *areas = trial->plan.areas, *end = areas + trial->plan.area_count;
    for (size_t region = 0; region < trial->geometry.region_count; region++) {
        const struct modelled *part = &trial->parts[region];
        for (const struct area *area = areas; area < end; area++)
            if (area->target == trial->rank && area->region == region && is_updated(area))
                copy_padding(area->element, part->model + area->offset, part->memory + area->offset,
                             2 * area->longest);
        ptrdiff_t at;
        if (!part->model || !differs(part, &at))
            continue;
        describe(trial, NULL, NULL);
        for (const struct area *area = areas; area < end; area++)
            if (area->target == trial->rank && area->region == region &&
                (size_t)at - area->offset < area_bytes(area))
                describe(trial, area, NULL);
        compare(part, "window");
        CHECK(false, "the window was still changing after its epoch");
    }
}

/* ---- The model, which runs before the epoch ---- */

static bool fetches(enum call call)
{
    return call != PUT && call != ACCUMULATE;
}

static struct buffer make_buffer(const struct layout *there, bool is_predefined, const char *values)
{
    const size_t extent = there->element->extent, guard = GUARD + (one_in(4) ? below(16) : 0);
    struct buffer buffer = {.layout = draw_layout(there->element, there->length, is_predefined)};
    const size_t bytes = buffer.layout.span * extent;
    buffer.data = begin_model((char *)test_alloc(bytes + 2 * guard) + guard, bytes, guard);
    scatter(&buffer.layout, MPI_REPLACE, buffer.data.model, values);
    buffer.typed = make_type(&buffer.layout, 0);
    buffer.address = buffer.data.memory + buffer.layout.start * extent;
    return buffer;
}

static void prepare_operation(struct trial *trial, struct operation *operation,
                              const char *operands, const char *results)
{
    const struct step *step = operation->step;
    const struct area *area = &trial->plan.areas[step->area];
    const bool is_plain = step->call >= FETCH_AND_OP || area->is_plain;
    operation->origin = make_buffer(&operation->there, is_plain || one_in(2), operands);
    memcpy(operation->origin.data.memory, operation->origin.data.model,
           operation->origin.data.bytes);
    if (fetches(step->call))
        operation->result = make_buffer(&operation->there, is_plain || one_in(2), results);

    const size_t unit = trial->geometry.units[area->target];
    const size_t offset =
        area->offset + (operation->first + operation->there.start) * area->element->extent;
    operation->displacement =
        trial->geometry.regions[area->target][area->region].address + (MPI_Aint)(offset / unit);
    struct typed *kept = &trial->kept_types[step->area][step->shape];
    if (is_plain || one_in(4)) {
        operation->target = make_type(&operation->there, (MPI_Aint)(offset % unit));
        return;
    }
    if (!kept->is_owned)
        *kept = make_type(&operation->there, (MPI_Aint)(offset % unit));
    operation->target = (struct typed){kept->count, kept->type, false};
}

static void model_step(struct trial *trial, size_t index, char *values, const char *initial)
{
    const struct step *step = &trial->plan.steps[index];
    const struct area *area = &trial->plan.areas[step->area];
    const struct element *element = area->element;
    struct operation operation = {step, .request = MPI_REQUEST_NULL};
    operation.there =
        draw_target(area, step, trial->geometry.units[area->target], &operation.first);
    const size_t length = operation.there.length, extent = element->extent;
    char *operands = test_alloc(length * extent), *results = test_alloc(length * extent);
    values += operation.first * extent;
    initial += operation.first * extent;

    test_random_stream(area->use == COUNTED ? area->seed + 1 : step->seed);
    draw_values(element, operands, area->use == COUNTED ? length > 0 : length);
    for (size_t i = 1; area->use == COUNTED && i < length; i++)
        memcpy(operands + i * extent, operands, extent);
    if (fetches(step->call))
        gather(&operation.there, results, area->use == GUARDED ? initial : values);
    if (area->use == COUNTED && area->target == trial->rank)
        trial->balance -= hash_values(&operation.there, results, area->seed + operation.first);

    if (step->call == COMPARE_AND_SWAP) {
        memcpy(operation.compared, area->use == COUNTED || one_in(3) ? initial : values, extent);
        if (memcmp(operation.compared, values, extent) == 0)
            memcpy(values, operands, extent);
    } else if (step->call == INCREMENT) {
        for (size_t i = 0; i < length; i++)
            values[i]++;
    } else {
        scatter(&operation.there, step->op, values, operands);
    }
    if (step->origin == trial->rank) {
        test_random_stream(step->seed + 1);
        prepare_operation(trial, &operation, operands, results);
        trial->operations[index] = operation;
    } else {
        free(operation.there.blocks);
    }
    free(operands);
    free(results);
}

/* An area gets new values in each round, so a rank models only the areas that it has to do with. */
static void model_area(struct trial *trial, size_t index)
{
    const struct plan *plan = &trial->plan;
    const struct area *area = &plan->areas[index];
    bool is_involved = area->target == trial->rank;
    for (size_t i = 0; i < plan->step_count; i++)
        is_involved |= plan->steps[i].area == index && plan->steps[i].origin == trial->rank;
    if (!is_involved)
        return;
    const size_t bytes = area_bytes(area);
    char *initial = test_alloc(bytes), *values = test_alloc(bytes);
    test_random_stream(area->seed);
    draw_values(area->element, initial, 2 * area->longest);
    memcpy(values, initial, bytes);
    for (size_t i = 0; i < plan->step_count; i++)
        if (plan->steps[i].area == index &&
            (area->target == trial->rank || plan->steps[i].origin == trial->rank))
            model_step(trial, i, values, initial);
    if (area->target == trial->rank) {
        memcpy(trial->parts[area->region].memory + area->offset, initial, bytes);
        memcpy(trial->parts[area->region].model + area->offset, values, bytes);
    }
    free(initial);
    free(values);
}

/* ---- Operations ---- */

static void start_operation(const struct trial *trial, struct operation *operation, int rank)
{
    const struct buffer *in = &operation->origin, *out = &operation->result;
    const struct typed from = in->typed, to = out->typed, at = operation->target;
    const MPI_Aint where = operation->displacement;
    const MPI_Op op = operation->step->op;
    const MPI_Win win = trial->win;
    const enum call call = operation->step->call;
    MPI_Request *request = trial->plan.sync > POST_START && one_in(3) ? &operation->request : NULL;
    if (call == PUT && request)
        MPI_Rput(in->address, from.count, from.type, rank, where, at.count, at.type, win, request);
    else if (call == PUT)
        MPI_Put(in->address, from.count, from.type, rank, where, at.count, at.type, win);
    else if (call == GET && request)
        MPI_Rget(out->address, to.count, to.type, rank, where, at.count, at.type, win, request);
    else if (call == GET || call == INCREMENT)
        MPI_Get(out->address, to.count, to.type, rank, where, at.count, at.type, win);
    else if (call == ACCUMULATE && request)
        MPI_Raccumulate(in->address, from.count, from.type, rank, where, at.count, at.type, op, win,
                        request);
    else if (call == ACCUMULATE)
        MPI_Accumulate(in->address, from.count, from.type, rank, where, at.count, at.type, op, win);
    else if (call == GET_ACCUMULATE && request)
        MPI_Rget_accumulate(in->address, from.count, from.type, out->address, to.count, to.type,
                            rank, where, at.count, at.type, op, win, request);
    else if (call == GET_ACCUMULATE)
        MPI_Get_accumulate(in->address, from.count, from.type, out->address, to.count, to.type,
                           rank, where, at.count, at.type, op, win);
    else if (call == FETCH_AND_OP)
        MPI_Fetch_and_op(in->address, out->address, at.type, rank, where, op, win);
    else
        MPI_Compare_and_swap(in->address, operation->compared, out->address, at.type, rank, where,
                             win);
    free_type(&operation->origin.typed);
    free_type(&operation->result.typed);
    free_type(&operation->target);
}

static void check_result(struct trial *trial, const struct operation *operation)
{
    const struct area *area = &trial->plan.areas[operation->step->area];
    const struct buffer *result = &operation->result;
    if (area->use == COUNTED) {
        char *values = test_alloc(result->layout.length * area->element->extent);
        gather(&result->layout, values, result->data.memory);
        scatter(&result->layout, MPI_REPLACE, result->data.model, values);
        trial->balance += hash_values(&operation->there, values, area->seed + operation->first);
        free(values);
    } else if (area->use == GUARDED) { /* every byte must have had the same number of increments */
        const char increments = (char)(result->data.memory[0] - result->data.model[0]);
        for (size_t i = 0; i < result->data.bytes; i++)
            result->data.model[i] = (char)(result->data.model[i] + increments);
    }
    if (is_updated(area))
        take_padding(&result->layout, result->data.model, result->data.memory);
    compare(&result->data, "result buffer");
}

/* Spoils the memory first, for any read that comes late. */
static void free_buffer(const struct buffer *buffer)
{
    if (!buffer->address)
        return;
    explicit_bzero(buffer->data.memory, buffer->data.bytes);
    free(buffer->data.memory - buffer->data.guard);
    free(buffer->data.model - buffer->data.guard);
    free(buffer->layout.blocks);
}

/* For one that is locally complete. */
static void end_operation(struct trial *trial, struct operation *operation)
{
    describe(trial, &trial->plan.areas[operation->step->area], operation->step);
    compare(&operation->origin.data, "origin buffer");
    if (fetches(operation->step->call))
        check_result(trial, operation);
    free_buffer(&operation->origin);
    free_buffer(&operation->result);
    free(operation->there.blocks);
    MPI_Wait(&operation->request, MPI_STATUS_IGNORE);
    operation->step = NULL;
}

/* ---- One thread's steps ---- */

enum { HAS_READ = 1, HAS_WRITTEN = 2, HAS_UPDATED = 4 };

struct worker {
    struct trial *trial;
    size_t index, count; /* among the threads that share the epoch */
    uint64_t seed;
    bool is_locked[MOST_RANKS];
    unsigned unflushed[MOST_AREAS];
    size_t pending_count;
    struct operation *pending[MOST_STEPS];
};

static void leave_mpi(size_t most_microseconds)
{
    const long microseconds = (long)up_to(most_microseconds);
    struct timespec began, now;
    if (one_in(2)) {
        usleep((useconds_t)microseconds);
        return;
    }
    clock_gettime(CLOCK_MONOTONIC, &began);
    do
        clock_gettime(CLOCK_MONOTONIC, &now);
    while ((now.tv_sec - began.tv_sec) * 1000000 + (now.tv_nsec - began.tv_nsec) / 1000 <
           microseconds);
}

/* Serves a few packets at a time, so that origins recall offers which are partly taken. */
static void come_and_go(const struct trial *trial)
{
    for (size_t visits = 1 + below(16); visits; visits--) {
        MPI_Iprobe(MPI_ANY_SOURCE, 0, trial->comm, &(int){0}, MPI_STATUS_IGNORE);
        leave_mpi(300);
    }
}

static void end_operations(struct worker *worker, int target)
{
    size_t kept = 0;
    for (size_t i = 0; i < worker->pending_count; i++) {
        struct operation *operation = worker->pending[i];
        if (!operation->step)
            continue;
        if (target == ALL || worker->trial->plan.areas[operation->step->area].target == target)
            end_operation(worker->trial, operation);
        else
            worker->pending[kept++] = operation;
    }
    worker->pending_count = kept;
}

static void flush(struct worker *worker, int target, bool is_local)
{
    if (one_in(3))
        target = ALL;
    if (target == ALL)
        (is_local ? MPI_Win_flush_local_all : MPI_Win_flush_all)(worker->trial->win);
    else
        (is_local ? MPI_Win_flush_local : MPI_Win_flush)(target, worker->trial->win);
    end_operations(worker, target);
}

static void unlock_each(struct worker *worker)
{
    for (int target = 0; target < MOST_RANKS; target++) {
        if (!worker->is_locked[target])
            continue;
        MPI_Win_unlock(target, worker->trial->win);
        worker->is_locked[target] = false;
        end_operations(worker, target);
    }
    memset(worker->unflushed, 0, sizeof worker->unflushed);
}

static void lock_for(struct worker *worker, const struct step *step)
{
    const struct plan *plan = &worker->trial->plan;
    const struct area *area = &plan->areas[step->area];
    const bool is_alone = plan->sync == ONE_LOCK_AT_A_TIME;
    if (worker->is_locked[area->target] && area->use != GUARDED)
        return;
    if (is_alone)
        unlock_each(worker);
    const bool excludes = area->use == GUARDED ? step->call == INCREMENT : is_alone && one_in(2);
    MPI_Win_lock(excludes ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, area->target,
                 !is_alone && plan->asserts ? MPI_MODE_NOCHECK : 0, worker->trial->win);
    worker->is_locked[area->target] = true;
}

static void flush_conflicts(struct worker *worker, const struct step *step, int target)
{
    const unsigned access = step->call == GET   ? HAS_READ
                            : step->call == PUT ? HAS_WRITTEN
                                                : HAS_UPDATED;
    unsigned *unflushed = &worker->unflushed[step->area];
    if (*unflushed && (*unflushed != access || access == HAS_WRITTEN))
        flush(worker, target, *unflushed == HAS_READ);
    *unflushed = access;
}

static void finish_increment(const struct trial *trial, const struct operation *operation, int rank)
{
    const struct modelled *sum = &operation->origin.data;
    MPI_Win_flush_local(rank, trial->win);
    for (size_t i = 0; i < sum->bytes; i++)
        sum->memory[i] = sum->model[i] = (char)(operation->result.address[i] + 1);
    MPI_Put(sum->memory, (int)sum->bytes, MPI_BYTE, rank, operation->displacement, (int)sum->bytes,
            MPI_BYTE, trial->win);
}

static void finish_some_request(struct worker *worker)
{
    struct operation *operation =
        worker->pending[worker->pending_count - up_to(worker->pending_count)];
    int is_done = true;
    if (!operation->step || operation->request == MPI_REQUEST_NULL)
        return;
    if (one_in(2))
        MPI_Wait(&operation->request, MPI_STATUS_IGNORE);
    else
        MPI_Test(&operation->request, &is_done, MPI_STATUS_IGNORE);
    if (is_done)
        end_operation(worker->trial, operation);
}

static void *take_steps(void *argument)
{
    struct worker *worker = argument;
    struct trial *trial = worker->trial;
    const struct plan *plan = &trial->plan;
    test_random_stream(worker->seed);
    const size_t patience = 1 + up_to(2 * plan->step_count + 1);
    for (size_t i = 0; i < plan->step_count; i++) {
        const struct step *step = &plan->steps[i];
        const struct area *area = &plan->areas[step->area];
        if (step->origin != trial->rank ||
            (is_private(area) ? step->area : i) % worker->count != worker->index)
            continue;
        test_random_stream(step->seed + 2);
        if (plan->sync == ONE_LOCK_AT_A_TIME || plan->sync == SHARED_LOCKS)
            lock_for(worker, step);
        if (area->use == FLUSHED)
            flush_conflicts(worker, step, area->target);
        start_operation(trial, &trial->operations[i], area->target);
        worker->pending[worker->pending_count++] = &trial->operations[i];
        if (step->call == INCREMENT)
            finish_increment(trial, &trial->operations[i], area->target);
        if (one_in(plan->step_count))
            leave_mpi(400);
        if (one_in(patience))
            finish_some_request(worker);
        if (plan->sync > POST_START && one_in(2 * patience))
            flush(worker, area->target, one_in(2));
    }
    return NULL;
}

/* ---- Epochs ---- */

static void open_for_groups(const struct trial *trial)
{
    const struct plan *plan = &trial->plan;
    MPI_Group all, group;
    MPI_Win_get_group(trial->win, &all);
    for (int starts = 0; starts < 2; starts++) {
        int ranks[MOST_RANKS], count = 0;
        for (int i = 0; i < trial->geometry.ranks; i++) {
            const int rank = (i + (int)trial->round) % trial->geometry.ranks;
            if (starts ? plan->may_access[trial->rank][rank] : plan->may_access[rank][trial->rank])
                ranks[count++] = rank;
        }
        MPI_Group_incl(all, count, ranks, &group);
        if (starts && plan->asserts)
            MPI_Barrier(trial->comm);
        (starts ? MPI_Win_start : MPI_Win_post)(group, plan->asserts ? MPI_MODE_NOCHECK : 0,
                                                trial->win);
        MPI_Group_free(&group);
    }
    MPI_Group_free(&all);
}

static void open_epoch(const struct trial *trial)
{
    const struct plan *plan = &trial->plan;
    if (plan->sync == FENCE)
        MPI_Win_fence(plan->asserts ? MPI_MODE_NOPRECEDE : 0, trial->win);
    else if (plan->sync == POST_START)
        open_for_groups(trial);
    else
        MPI_Barrier(trial->comm);
    if (plan->sync == LOCK_ALL)
        MPI_Win_lock_all(plan->asserts ? MPI_MODE_NOCHECK : 0, trial->win);
}

/* Memory is checked as soon as the standard promises its contents. */
static void close_epoch(struct worker *worker)
{
    const struct trial *trial = worker->trial;
    const struct plan *plan = &trial->plan;
    const bool checks_in_epoch = plan->sync == LOCK_ALL && plan->closes_early;
    if (plan->sync == FENCE)
        MPI_Win_fence(plan->closes_early ? MPI_MODE_NOSUCCEED : 0, trial->win);
    else if (plan->sync == POST_START)
        MPI_Win_complete(trial->win);
    else if (plan->sync == LOCK_ALL)
        (checks_in_epoch ? MPI_Win_flush_all : MPI_Win_unlock_all)(trial->win);
    unlock_each(worker);
    end_operations(worker, ALL);
    if (plan->sync > POST_START)
        MPI_Barrier(trial->comm);
    else if (plan->sync == POST_START && plan->closes_early)
        MPI_Win_wait(trial->win);
    else if (plan->sync == POST_START)
        for (int is_done = false; !is_done;)
            MPI_Win_test(trial->win, &is_done);
    if (checks_in_epoch)
        MPI_Win_sync(trial->win);
    check_window(trial);
    if (checks_in_epoch) {
        MPI_Win_unlock_all(trial->win);
        MPI_Barrier(trial->comm);
    }
}

static void run_round(struct trial *trial)
{
    const struct plan *plan = &trial->plan;
    draw_plan(&trial->plan, &trial->geometry);
    const uint64_t seed = test_random() + (uint64_t)trial->rank * THREADS;
    describe(trial, NULL, NULL);
    for (size_t area = 0; area < plan->area_count; area++)
        model_area(trial, area);

    const size_t count =
        trial->is_threaded && plan->sync != ONE_LOCK_AT_A_TIME && plan->sync != SHARED_LOCKS
            ? THREADS
            : 1;
    struct worker workers[THREADS];
    pthread_t threads[THREADS];
    open_epoch(trial);
    test_random_stream(~seed);
    if (plan->absent == trial->rank)
        leave_mpi(4000);
    else if (plan->mix == BULK && one_in(2))
        come_and_go(trial);
    for (size_t i = count; i--;) {
        workers[i] = (struct worker){trial, i, count, .seed = seed + i};
        if (i)
            CHECK_EQUAL(pthread_create(&threads[i], NULL, take_steps, &workers[i]), 0);
    }
    take_steps(workers);
    for (size_t i = 1; i < count; i++) {
        pthread_join(threads[i], NULL);
        for (size_t j = 0; j < workers[i].pending_count; j++)
            workers->pending[workers->pending_count++] = workers[i].pending[j];
    }
    for (size_t area = 0; area < plan->area_count; area++)
        for (size_t shape = 0; shape < MOST_SHAPES; shape++)
            free_type(&trial->kept_types[area][shape]);
    close_epoch(workers);
}

/* ---- Windows ---- */

static size_t draw_size(const struct trial *trial)
{
    return one_in(8) ? 0 : one_in(4) ? up_to(trial->largest) : 1 + below(trial->largest);
}

static void allocate_part(struct trial *trial, size_t region, uint64_t choices)
{
    const size_t bytes = trial->geometry.regions[trial->rank][region].bytes;
    const size_t guard = GUARD + (choices % 4 ? 0 : choices / 4 % 16);
    struct allocation *allocation = &trial->allocations[region];
    if ((allocation->is_from_mpi = choices / 64 % 3 == 0))
        MPI_Alloc_mem((MPI_Aint)(bytes + 2 * guard), MPI_INFO_NULL, &allocation->memory);
    else
        allocation->memory = test_alloc(bytes + 2 * guard);
    trial->parts[region] = begin_model(allocation->memory + guard, bytes, guard);
}

static void free_part(struct trial *trial, size_t region)
{
    struct allocation *allocation = &trial->allocations[region];
    if (trial->parts[region].model)
        free(trial->parts[region].model - trial->parts[region].guard);
    if (allocation->is_from_mpi)
        MPI_Free_mem(allocation->memory);
    else
        free(allocation->memory);
    *allocation = (struct allocation){0};
    trial->parts[region] = (struct modelled){0};
}

static void change_regions(struct trial *trial)
{
    struct geometry *geometry = &trial->geometry;
    MPI_Aint addresses[MOST_RANKS][REGIONS];
    const uint64_t seed = test_random();
    for (size_t index = 0; index < REGIONS; index++) {
        for (int rank = 0; rank < geometry->ranks; rank++) {
            struct region *region = &geometry->regions[rank][index];
            test_random_stream(seed + index * MOST_RANKS + (size_t)rank);
            if (region->is_attached && !one_in(3))
                continue;
            if (region->is_attached && rank == trial->rank) {
                MPI_Win_detach(trial->win, trial->parts[index].memory);
                free_part(trial, index);
            }
            region->is_attached = !one_in(4);
            region->bytes = region->is_attached ? draw_size(trial) / 2 : 0;
            if (region->is_attached && rank == trial->rank) {
                allocate_part(trial, index, test_random());
                MPI_Win_attach(trial->win, trial->parts[index].memory, (MPI_Aint)region->bytes);
            }
        }
        MPI_Get_address(trial->parts[index].memory, &addresses[trial->rank][index]);
    }
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_AINT, addresses, REGIONS, MPI_AINT, trial->comm);
    for (int rank = 0; rank < geometry->ranks; rank++)
        for (size_t index = 0; index < REGIONS; index++)
            geometry->regions[rank][index].address = addresses[rank][index];
    test_random_stream(~seed);
}

static void create_window(struct trial *trial, bool is_on_one_host)
{
    static const int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_DYNAMIC,
                                  MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_CREATE,
                                  MPI_WIN_FLAVOR_SHARED};
    static const size_t units[] = {1, 1, 2, 3, 4, 8, 8, 24};
    struct geometry *geometry = &trial->geometry;
    trial->flavor = flavors[trial->number % (LENGTH_OF(flavors) - !is_on_one_host)];
    trial->largest = one_in(12) ? 6 << 20 : one_in(3) ? 600 << 10 : 40 << 10;
    const bool is_dynamic = trial->flavor == MPI_WIN_FLAVOR_DYNAMIC, is_uniform = one_in(4);
    geometry->region_count = is_dynamic ? REGIONS : 1;
    for (int rank = 0; rank < geometry->ranks; rank++) {
        const bool is_copy = is_uniform && rank > 0;
        geometry->units[rank] = is_dynamic ? 1
                                : is_copy  ? geometry->units[0]
                                           : units[below(LENGTH_OF(units))];
        if (!is_dynamic)
            geometry->regions[rank]->bytes =
                is_copy ? geometry->regions[0]->bytes : draw_size(trial);
    }
    const MPI_Aint bytes = (MPI_Aint)geometry->regions[trial->rank]->bytes;
    const int unit = (int)geometry->units[trial->rank];
    test_random_stream(test_random() + (uint64_t)trial->rank);
    if (is_dynamic) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, trial->comm, &trial->win);
    } else if (trial->flavor == MPI_WIN_FLAVOR_CREATE) {
        allocate_part(trial, 0, test_random());
        MPI_Win_create(trial->parts->memory, bytes, unit, MPI_INFO_NULL, trial->comm, &trial->win);
    } else {
        char *memory;
        (trial->flavor == MPI_WIN_FLAVOR_SHARED ? MPI_Win_allocate_shared : MPI_Win_allocate)(
            bytes, unit, MPI_INFO_NULL, trial->comm, &memory, &trial->win);
        trial->parts[0] = begin_model(memory, (size_t)bytes, 0);
    }
}

// NOLINTNEXTLINE(readability-non-const-parameter): the standard fixes the signature
static void fail_on_error(MPI_Win *win, int *code, ...)
{
    (void)win;
    CHECK_CLASS(*code, MPI_SUCCESS);
}

static void run_trial(struct trial *trial)
{
    const uint64_t seed = test_random();
    MPI_Comm host;
    MPI_Errhandler handler;
    int neighbours;
    MPI_Comm_rank(trial->comm, &trial->rank);
    MPI_Comm_size(trial->comm, &trial->geometry.ranks);
    MPI_Comm_split_type(trial->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &neighbours);
    MPI_Comm_free(&host);
    create_window(trial, neighbours == trial->geometry.ranks);
    MPI_Win_create_errhandler(fail_on_error, &handler);
    MPI_Win_set_errhandler(trial->win, handler);
    MPI_Errhandler_free(&handler);

    for (; trial->round < (trial->largest > 1 << 20 ? 3 : 10); trial->round++) {
        test_random_stream(seed + trial->round);
        if (trial->flavor == MPI_WIN_FLAVOR_DYNAMIC && (!trial->round || one_in(2)))
            change_regions(trial);
        run_round(trial);
    }
    MPI_Win_free(&trial->win);
    for (size_t region = 0; region < REGIONS; region++)
        free_part(trial, region);
    uint64_t balance = trial->balance;
    MPI_Allreduce(MPI_IN_PLACE, &balance, 1, MPI_UINT64_T, MPI_SUM, trial->comm);
    test_context("window %zu of flavor %d", trial->number, trial->flavor);
    CHECK(!balance, "concurrent updates have fetched values that no serial order gives");
}

/* ---- Cases ---- */

/* One thread's windows. */
struct series {
    MPI_Comm comm;
    size_t first, step, end;
    bool is_threaded;
};

static void *run_series(void *argument)
{
    const struct series *series = argument;
    CHECK(world_size <= MOST_RANKS, "the job has %d ranks", world_size);
    for (size_t number = series->first; number < series->end; number += series->step) {
        struct trial *trial = test_alloc(sizeof *trial);
        trial->number = number;
        trial->is_threaded = series->is_threaded;
        test_random_stream(number);
        const int border = one_in(4) ? (int)below((size_t)world_size) : 0;
        MPI_Comm_split(series->comm, world_rank < border, one_in(2) ? world_rank : -world_rank,
                       &trial->comm);
        run_trial(trial);
        MPI_Comm_free(&trial->comm);
        free(trial);
    }
    return NULL;
}

static size_t window_count(size_t usual)
{
    const char *chosen = getenv("TERN_TEST_WINDOWS");
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
    usual /= 4;
#endif
    return chosen ? strtoul(chosen, NULL, 0) : usual;
}

static void epochs_match_a_serial_model(void)
{
    run_series(&(struct series){MPI_COMM_WORLD, 0, 1, window_count(40), false});
}

/* Each thread has windows of its own, and shares some of their epochs with another thread. */
static void epochs_of_threads_match_a_serial_model(void)
{
    struct series series[THREADS];
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        series[i] = (struct series){NULL, i, THREADS, window_count(16), true};
        MPI_Comm_dup(MPI_COMM_WORLD, &series[i].comm);
        CHECK_EQUAL(pthread_create(&threads[i], NULL, run_series, &series[i]), 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&series[i].comm);
    }
}

const struct test_case test_cases[] = {
    TEST(epochs_match_a_serial_model, 4),
    TEST_THREADED(epochs_of_threads_match_a_serial_model, 3),
    {0},
};
