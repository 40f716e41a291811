#include "ompi/tools/tuner/collectives.h"

#include "ompi/coll/catalogue.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/tuner/output.h"
#include "ompi/tools/tuner/rules_file.h"
#include "ompi/tools/tuner/timed_call.h"
#include "ompi/tools/tuner/verdict.h"
#include "opal/sys/clock.h"

#include <math.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum {
    SIZES = 10, /* from 8 bytes to 2 MiB, by factors of 4 */
    MOST_BUFFER = 32 << 20,
    MOST_CALLS = 100,
    RULES_ROOM = 4096, /* as much as MPI_T takes */
};
static const double seconds_per_timing = 0.002, least_gain = 0.1, hopeless = 3;

/* One collective at one size. Candidate 0 forces nothing. */
struct contest {
    struct timed_call call;
    int calls; /* in a timing */
    struct timings timings;
    size_t finalist; /* 0 until a candidate has won once */
    bool is_decided;
};

static struct subject {
    MPI_T_cvar_handle variable;
    char *earlier;         /* the rules before this run; only in rank 0 */
    char kept[RULES_ROOM]; /* those of them that are for other shapes */
    enum algorithm candidates[VERDICT_VALUES];
    size_t candidate_count;
    size_t sizes_done;
    struct verdict verdicts[SIZES];
} subjects[COLLECTIVE_KINDS];

static struct collectives_plan plan;
static struct shape shape;
static int rank;

static size_t bytes_at(size_t size)
{
    return (size_t)8 << 2 * size;
}

static bool is_wanted(enum collective_kind collective)
{
    return !plan.only || plan.only >> collective & 1;
}

/* Rank 0's clock decides for all. */
static bool has_come(uint64_t time)
{
    int answer = clock_nanoseconds() >= time;
    MPI_Bcast(&answer, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return answer;
}

/* ---- Setting up ---- */

static void find_shape(void)
{
    MPI_Comm host;
    int local_rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &shape.ranks);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &local_rank);
    MPI_Comm_free(&host);
    MPI_Allreduce(&(int){local_rank == 0}, &shape.hosts, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static char *rule_for(enum algorithm algorithm)
{
    return format_or_exit("%s:ranks=%d:hosts=%d", algorithm_name(algorithm), shape.ranks,
                          shape.hosts);
}

/* The rule fits only the whole job, so the stages of a hierarchical algorithm choose as usual. */
static void force(const struct subject *subject, size_t candidate)
{
    char *rule = candidate ? rule_for(subject->candidates[candidate]) : NULL;
    char *rules = rules_join(rule ? rule : "", subject->kept);
    if (MPI_T_cvar_write(subject->variable, rules) != MPI_SUCCESS)
        report_fatal(EXIT_FAILURE, "the library refuses the rules '%s'", rules);
    free(rules);
    free(rule);
}

/* The file's line will hide any other source, so it begins as a copy of what is in force. */
static void read_earlier(struct subject *subject, enum collective_kind collective, int room)
{
    enum { ROOM_FOR_ONE = 64 };
    if (!(subject->earlier = rules_file_read(plan.path, collective))) {
        subject->earlier = allocate_or_exit((size_t)room, 1);
        MPI_T_cvar_read(subject->variable, subject->earlier);
    }
    char *kept = rules_for_other_shapes(subject->earlier, shape);
    const char *name = collective_entry(collective).name;
    if (snprintf(subject->kept, RULES_ROOM, "%s", kept) >= RULES_ROOM - ROOM_FOR_ONE)
        report_fatal(EXIT_FAILURE, "coll_%s_algorithm has too many rules; remove some", name);
    if (MPI_T_cvar_write(subject->variable, kept) != MPI_SUCCESS)
        report_fatal(EXIT_FAILURE, "%s has bad rules in coll_%s_algorithm: '%s'", plan.path, name,
                     kept);
    free(kept);
}

static void prepare(enum collective_kind collective)
{
    struct subject *subject = &subjects[collective];
    char *name = rules_parameter(collective);
    int index, room;
    if (MPI_T_cvar_get_index(name, &index) ||
        MPI_T_cvar_handle_alloc(index, NULL, &subject->variable, &room))
        report_fatal(EXIT_FAILURE, "the library has no parameter %s", name);
    free(name);
    unsigned algorithms = collective_entry(collective).algorithms;
    if (shape.hosts > 1)
        algorithms &= ~(unsigned)SHARED_ALGORITHMS;
    if (shape.hosts == shape.ranks || shape.ranks == 2)
        algorithms &= ~ONLY(HIERARCHICAL);
    subject->candidate_count = 1;
    for (enum algorithm each = 0; each < ALGORITHMS; each++)
        if (algorithms >> each & 1 && subject->candidate_count < VERDICT_VALUES)
            subject->candidates[subject->candidate_count++] = each;

    /* Rank 0 has other rules than the rest until all have written them, so it must not choose. */
    MPI_Request request;
    MPI_Bcast_init(subject->kept, RULES_ROOM, MPI_CHAR, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    if (rank == 0)
        read_earlier(subject, collective, room);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
    MPI_Request_free(&request);
    force(subject, 0);
}

/* ---- Measuring ---- */

/* The checked call also makes the connections and the memory that the algorithm needs. */
static double measure(struct contest *contest, size_t candidate)
{
    const struct timed_call *call = &contest->call;
    const struct subject *subject = &subjects[call->collective];
    int root = (int)(contest->timings.rounds * (size_t)shape.ranks / VERDICT_LEAST_ROUNDS %
                     (size_t)shape.ranks);
    force(subject, candidate);
    if (!timed_call_is_right(call, root))
        report_fatal(
            EXIT_FAILURE,
            "%s of %zu bytes by %s gave rank %d a wrong result, so nothing is written",
            collective_entry(call->collective).name, call->bytes,
            candidate ? algorithm_name(subject->candidates[candidate]) : "the usual choice", rank);
    if (!contest->calls)
        contest->calls =
            (int)fmin(MOST_CALLS, 1 + seconds_per_timing / timed_call_seconds(call, root, 1));
    double seconds = timed_call_seconds(call, root, contest->calls);
    force(subject, 0);
    return seconds;
}

/* Whether it was far slower in both of the last two rounds. */
static bool is_hopeless(const struct timings *timings, size_t candidate)
{
    for (size_t back = 1; back <= 2; back++)
        if (timings->rounds < back || timings->times[timings->rounds - back][candidate] <=
                                          hopeless * timings->times[timings->rounds - back][0])
            return false;
    return true;
}

/* False if the time ran out. Each round begins with another candidate. */
static bool run_round(struct contest *contest, uint64_t deadline)
{
    struct timings *timings = &contest->timings;
    for (size_t step = 0; step < timings->values; step++) {
        size_t candidate = (timings->rounds + step) % timings->values;
        if (has_come(deadline))
            return false;
        bool is_out = contest->finalist ? candidate && candidate != contest->finalist
                                        : is_hopeless(timings, candidate);
        timings->times[timings->rounds][candidate] =
            is_out ? INFINITY : measure(contest, candidate);
    }
    timings->rounds++;
    return true;
}

/* False if the collective is not to be timed at this size. */
static bool open_contest(struct contest *contest, enum collective_kind collective, size_t size)
{
    bool is_barrier = collective == COLLECTIVE_BARRIER;
    struct timed_call call = {collective, is_barrier ? 0 : bytes_at(size), rank,
                              .ranks = shape.ranks};
    size_t room = timed_call_room(&call);
    if (!is_wanted(collective) || (is_barrier && size) || room > MOST_BUFFER)
        return false;
    call.in = allocate_or_exit(room + 1, 1);
    call.out = allocate_or_exit(room + 1, 1);
    *contest = (struct contest){call, .timings.values = subjects[collective].candidate_count};
    return true;
}

/* The best of many candidates may just have been lucky, so it has to win again in new rounds. */
static void judge(struct contest *contest, size_t size)
{
    struct subject *subject = &subjects[contest->call.collective];
    struct verdict verdict = verdict_reach(&contest->timings);
    if (contest->timings.rounds < VERDICT_LEAST_ROUNDS)
        return;
    if (verdict.gain >= least_gain && !contest->finalist) {
        contest->finalist = verdict.value;
        contest->timings.rounds = 0;
        return;
    }
    subject->verdicts[size] = verdict.gain >= least_gain ? verdict : (struct verdict){0};
    subject->sizes_done = size + 1;
    contest->is_decided = true;
}

/* The rounds stop at `enough`, once there are as many as a verdict needs. False at the deadline. */
static bool run_rounds(struct contest contests[], size_t count, uint64_t enough, uint64_t deadline)
{
    for (size_t round = 0;
         round < VERDICT_ROUNDS && (round < VERDICT_LEAST_ROUNDS || !has_come(enough)); round++)
        for (size_t i = 0; i < count; i++)
            if (!contests[i].is_decided && !run_round(&contests[i], deadline))
                return false;
    return true;
}

static bool run_size(size_t size, uint64_t share, uint64_t deadline)
{
    static struct contest contests[COLLECTIVE_KINDS];
    size_t count = 0;
    bool is_in_time = true;
    for (enum collective_kind each = 0; each < COLLECTIVE_KINDS; each++)
        count += open_contest(&contests[count], each, size);
    for (int pass = 0; is_in_time && pass < 2; pass++) {
        is_in_time = run_rounds(contests, count, clock_nanoseconds() + share / 2, deadline);
        for (size_t i = 0; i < count; i++)
            if (!contests[i].is_decided)
                judge(&contests[i], size);
    }
    for (size_t i = 0; i < count; i++) {
        free(contests[i].call.in);
        free(contests[i].call.out);
    }
    return is_in_time;
}

static void run_sizes(void)
{
    uint64_t began = clock_nanoseconds(), deadline = began + (uint64_t)plan.seconds * SECOND;
    size_t sizes = 1;
    while (sizes < SIZES && (!plan.most_bytes || bytes_at(sizes) <= plan.most_bytes))
        sizes++;
    for (size_t size = 0; size < sizes; size++) {
        uint64_t now = clock_nanoseconds(), left = deadline > now ? deadline - now : 0;
        bool is_in_time = run_size(size, left / (sizes - size), deadline);
        if (rank == 0)
            report(is_in_time ? "%zu bytes done after %.0f s"
                              : "the time ran out at %zu bytes, after %.0f s; raise --seconds",
                   bytes_at(size), (double)(clock_nanoseconds() - began) / SECOND);
        if (!is_in_time)
            return;
    }
}

/* ---- Results ---- */

/* Frees `more`. */
static void append(char **text, char *more)
{
    char *both = format_or_exit("%s%s", *text ? *text : "", more);
    free(*text);
    free(more);
    *text = both;
}

/* A size stands for those from half of it to just below twice it. */
static void add_rule(struct rules_change *change, enum collective_kind collective, size_t first,
                     size_t last, double gain)
{
    const struct subject *subject = &subjects[collective];
    enum algorithm algorithm = subject->candidates[subject->verdicts[first].value];
    char range[64] = "", note[160];
    if (collective != COLLECTIVE_BARRIER)
        snprintf(range, sizeof range, ":bytes=%zu-%zu", first ? bytes_at(first) / 2 : 0,
                 2 * bytes_at(last) - 1);
    char *rule = rule_for(algorithm), *rules = rules_join(change->rules, rule);
    append(&rules, format_or_exit("%s", range));
    free(rule);
    free(change->rules);
    change->rules = rules;
    snprintf(note, sizeof note, "%s%s took %.0f%% less time", algorithm_name(algorithm), range,
             100 * gain);
    append(&change->notes, rules_note(collective, shape, note));
}

static struct rules_change change_of(enum collective_kind collective)
{
    const struct subject *subject = &subjects[collective];
    const struct verdict *verdicts = subject->verdicts;
    struct rules_change change = {.rules = format_or_exit("%s", "")};
    for (size_t first = 0, last; first < subject->sizes_done; first = last + 1) {
        double gain = verdicts[first].gain;
        for (last = first;
             last + 1 < subject->sizes_done && verdicts[last + 1].value == verdicts[first].value;)
            gain = fmin(gain, verdicts[++last].gain);
        if (verdicts[first].value)
            add_rule(&change, collective, first, last, gain);
    }
    if (!change.notes)
        change.notes = rules_note(collective, shape, "no other algorithm was clearly faster");
    char *rules = rules_join(change.rules, subject->kept);
    free(change.rules);
    change.rules = strcmp(rules, subject->earlier) != 0 ? rules : NULL;
    if (!change.rules)
        free(rules);
    return change;
}

static void write_results(void)
{
    struct rules_change changes[COLLECTIVE_KINDS] = {0};
    for (enum collective_kind each = 0; each < COLLECTIVE_KINDS; each++) {
        if (subjects[each].sizes_done) {
            changes[each] = change_of(each);
            fputs(changes[each].notes, stdout);
        } else if (is_wanted(each)) {
            report("%s is unchanged: too few rounds to tell", collective_entry(each).name);
        }
    }
    fflush(stdout);
    rules_file_write(plan.path, shape, changes);
    report("wrote %s", plan.path);
    for (enum collective_kind each = 0; each < COLLECTIVE_KINDS; each++) {
        free(changes[each].notes);
        free(changes[each].rules);
    }
}

int collectives_tune(struct collectives_plan wanted)
{
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    MPI_Init(NULL, NULL);
    find_shape();
    if (shape.ranks == 1) {
        report("--collectives times the job that it runs in: mpirun -n N tern_tune --collectives");
        MPI_Finalize();
        return EXIT_USAGE;
    }
    plan = wanted;
    MPI_Bcast(&plan, sizeof plan, MPI_BYTE, 0, MPI_COMM_WORLD);
    plan.path = wanted.path;
    if (rank == 0)
        output_check(plan.path);
    for (enum collective_kind each = 0; each < COLLECTIVE_KINDS; each++)
        prepare(each);
    if (rank == 0)
        report("timing collectives on ranks=%d hosts=%d for at most %u s", shape.ranks, shape.hosts,
               plan.seconds);
    run_sizes();
    if (rank == 0)
        write_results();
    MPI_T_finalize();
    return MPI_Finalize();
}
