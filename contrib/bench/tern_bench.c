/* Point-to-point and one-sided benchmarks with the output and options of the OSU suite, for any
 * MPI:
 *
 *     mpicc -O2 tern_bench.c -o tern_bench && mpirun -n 2 ./tern_bench latency bw -m 64:1M
 *
 * A test is a step that the two ranks of a pair take together. Steps run in timed batches, and
 * whatever else there is to do, such as mapping and checking buffers, happens between batches. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <mpi.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char usage[] =
    "Usage: mpirun -n 2 tern_bench TEST [OPTION]... [TEST [OPTION]...]...\n"
    "\n"
    "  latency, bw, bibw    Ping-pong; bandwidth one way; bandwidth both ways\n"
    "  multi_lat, mbw_mr    Latency, and bandwidth with message rate, of many pairs at once\n"
    "  latency_dt           Ping-pong of a derived datatype, by default vct:16:8\n"
    "  match_posted, match_unexpected, match_any_source\n"
    "                       As many messages as the size meet their receives in reverse order\n"
    "  put_latency, get_latency, acc_latency, fop_latency\n"
    "                       One put, get, accumulate or 8-byte fetch-and-add, and its completion\n"
    "  put_bw, get_bw       Many puts or gets, and their completion\n"
    "\n"
    "  -m, --message-size [MIN:]MAX  Bytes of payload. Numbers may end in K, M or G\n"
    "  -i, --iterations N            Timed steps for each size\n"
    "  -x, --warmup N                Steps before those\n"
    "  -W, --window-size N           Messages in flight, for bandwidth (64)\n"
    "  -p, --num-pairs N             Pairs of ranks at work (all)\n"
    "  -b, --buffer-num KIND         single; multiple: one for each message of the window;\n"
    "                                fresh: none is used twice\n"
    "  -M, --mem-limit BYTES         The most that a rank's buffers may take (1G)\n"
    "  -D, --ddt TYPE                cont; vct:STRIDE:BLOCK, in bytes; mesh: irregular blocks\n"
    "  -w, --win-options KIND        The window: allocate (the default), create or dynamic\n"
    "  -s, --sync-option KIND        What completes: flush (the default), lock, fence or pscw\n"
    "  -c, --validation              Check the data\n"
    "      --distance                Add a cache line's time between two ranks of one host,\n"
    "                                before and after each size\n"
    "      --offset BYTES            Start buffers this far past a page boundary\n"
    "      --steps N                 Sizes for each doubling (1)\n"
    "      --neighbours              Add the sizes one below and one above each doubling\n"
    "      --milliseconds N          Take the median of batches that last about this long in\n"
    "                                all, in place of -i and -x, and print more digits\n";

#define WORLD MPI_COMM_WORLD
enum { PAGE = 4096, LINE = 64, LARGE = 8192, BATCHES = 5, DATA_TAG = 1, REPLY_TAG = 2 };
enum kind { LATENCY, BANDWIDTH, MATCHING };
enum buffers { SINGLE, MULTIPLE, FRESH };
enum shape { CONTIGUOUS, VECTOR, MESH };
enum access { MESSAGES, PUT, GET, ACCUMULATE, FETCH_AND_OP };
enum flavor { ALLOCATE, CREATE, DYNAMIC };
enum sync { FLUSH, LOCK, FENCE, PSCW };

struct work;

struct test {
    const char *name, *title;
    void (*step)(struct work *);
    enum kind kind;
    int directions; /* 1 if only the first rank of a pair sends. */
    bool many_pairs;
    enum access access;
};

struct options {
    const struct test *test;
    long min, max, iterations, warmup, window, pairs, memory, offset, steps, milliseconds;
    long stride, block;
    enum buffers buffers;
    enum shape shape;
    enum flavor flavor;
    enum sync sync;
    bool neighbours, validate, distance;
};

/* One size of one test. */
struct work {
    const struct options *options;
    int peer;   /* MPI_PROC_NULL on a rank that has no part. */
    bool first; /* Of its pair. */
    int messages, bytes;
    int count;
    MPI_Datatype type;
    int blocks, *lengths; /* Where the payload lies in a buffer. */
    MPI_Aint *starts;
    size_t pitch; /* From one buffer to the next. */
    size_t slots; /* Buffers that a step uses, each way. */
    unsigned char *memory, *out, *in;
    size_t mapped;
    MPI_Request *requests;

    /* For one-sided tests. The first rank of a pair is the origin, and the second the target. */
    MPI_Comm pair;
    MPI_Group other;
    MPI_Win window;
    unsigned char *exposed;
    MPI_Aint displacement; /* Of the target's memory. */
};

static int rank, ranks;

/* For mistakes that every rank finds. */
static _Noreturn void refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (rank == 0) {
        fputs("tern_bench: ", stderr);
        vfprintf(stderr, format, arguments);
        fputs("; see --help\n", stderr);
    }
    va_end(arguments);
    MPI_Barrier(WORLD);
    MPI_Finalize();
    exit(2);
}

static void *allocated(void *memory)
{
    if (memory)
        return memory;
    fprintf(stderr, "tern_bench: rank %d is out of memory; lower -m or -M\n", rank);
    MPI_Abort(WORLD, 1);
    exit(1);
}

/* ---- Steps ---- */

static size_t place(const struct work *w, int message)
{
    return w->slots > 1 ? (size_t)message * w->pitch : 0;
}

static void ping_pong(struct work *w)
{
    if (w->first)
        MPI_Send(w->out, w->count, w->type, w->peer, DATA_TAG, WORLD);
    MPI_Recv(w->in, w->count, w->type, w->peer, DATA_TAG, WORLD, MPI_STATUS_IGNORE);
    if (!w->first)
        MPI_Send(w->out, w->count, w->type, w->peer, DATA_TAG, WORLD);
}

static void reply(const struct work *w)
{
    if (w->first)
        MPI_Recv(NULL, 0, MPI_BYTE, w->peer, REPLY_TAG, WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, w->peer, REPLY_TAG, WORLD);
}

static void stream(struct work *w)
{
    const bool both = w->options->test->directions == 2;
    int n = 0;
    for (int i = 0; (both || !w->first) && i < w->messages; i++)
        MPI_Irecv(w->in + place(w, i), w->count, w->type, w->peer, DATA_TAG, WORLD,
                  &w->requests[n++]);
    for (int i = 0; (both || w->first) && i < w->messages; i++)
        MPI_Isend(w->out + place(w, i), w->count, w->type, w->peer, DATA_TAG, WORLD,
                  &w->requests[n++]);
    MPI_Waitall(n, w->requests, MPI_STATUSES_IGNORE);
    if (!both)
        reply(w);
}

static void match_posted(struct work *w)
{
    for (int tag = 0; !w->first && tag < w->messages; tag++)
        MPI_Irecv(w->in + place(w, tag), w->count, w->type, w->peer, tag, WORLD, &w->requests[tag]);
    reply(w);
    for (int tag = w->messages - 1; w->first && tag >= 0; tag--)
        MPI_Send(w->out + place(w, tag), w->count, w->type, w->peer, tag, WORLD);
    if (!w->first)
        MPI_Waitall(w->messages, w->requests, MPI_STATUSES_IGNORE);
}

/* The first receive is for the last message, so all the others arrive unexpected. */
static void match_late(struct work *w, int source)
{
    for (int tag = 0; w->first && tag < w->messages; tag++)
        MPI_Isend(w->out + place(w, tag), w->count, w->type, w->peer, tag, WORLD,
                  &w->requests[tag]);
    for (int tag = w->messages - 1; !w->first && tag >= 0; tag--)
        MPI_Recv(w->in + place(w, tag), w->count, w->type, source, tag, WORLD, MPI_STATUS_IGNORE);
    if (w->first)
        MPI_Waitall(w->messages, w->requests, MPI_STATUSES_IGNORE);
    reply(w);
}

static void match_unexpected(struct work *w)
{
    match_late(w, w->peer);
}

static void match_any_source(struct work *w)
{
    match_late(w, MPI_ANY_SOURCE);
}

static void access_once(const struct work *w, size_t at)
{
    const MPI_Aint there = w->displacement + (MPI_Aint)at;
    const enum access access = w->options->test->access;
    if (access == PUT)
        MPI_Put(w->out + at, w->count, w->type, 1, there, w->count, w->type, w->window);
    else if (access == GET)
        MPI_Get(w->in + at, w->count, w->type, 1, there, w->count, w->type, w->window);
    else if (access == ACCUMULATE)
        MPI_Accumulate(w->out + at, w->count, w->type, 1, there, w->count, w->type, MPI_BXOR,
                       w->window);
    else
        MPI_Fetch_and_op(w->out + at, w->in + at, MPI_INT64_T, 1, there, MPI_SUM, w->window);
}

static void epoch(struct work *w)
{
    const enum sync sync = w->options->sync;
    if (sync == LOCK && w->first)
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, w->window);
    else if (sync == PSCW)
        (w->first ? MPI_Win_start : MPI_Win_post)(w->other, 0, w->window);
    for (int i = 0; w->first && i < w->messages; i++)
        access_once(w, place(w, i));
    if (sync == FENCE)
        MPI_Win_fence(0, w->window);
    else if (sync == PSCW)
        (w->first ? MPI_Win_complete : MPI_Win_wait)(w->window);
    else if (w->first)
        (sync == LOCK ? MPI_Win_unlock : MPI_Win_flush)(1, w->window);
}

static const struct test tests[] = {
    {"latency", "Latency", ping_pong, LATENCY, 2, false, MESSAGES},
    {"latency_dt", "Datatype Latency", ping_pong, LATENCY, 2, false, MESSAGES},
    {"multi_lat", "Multi Latency", ping_pong, LATENCY, 2, true, MESSAGES},
    {"bw", "Bandwidth", stream, BANDWIDTH, 1, false, MESSAGES},
    {"bibw", "Bi-Directional Bandwidth", stream, BANDWIDTH, 2, false, MESSAGES},
    {"mbw_mr", "Multiple Bandwidth / Message Rate", stream, BANDWIDTH, 1, true, MESSAGES},
    {"match_posted", "Posted Queue", match_posted, MATCHING, 1, false, MESSAGES},
    {"match_unexpected", "Unexpected Queue", match_unexpected, MATCHING, 1, false, MESSAGES},
    {"match_any_source", "Any-Source Queue", match_any_source, MATCHING, 1, false, MESSAGES},
    {"put_latency", "Put Latency", epoch, LATENCY, 1, false, PUT},
    {"get_latency", "Get Latency", epoch, LATENCY, 1, false, GET},
    {"acc_latency", "Accumulate Latency", epoch, LATENCY, 1, false, ACCUMULATE},
    {"fop_latency", "Fetch-and-op Latency", epoch, LATENCY, 1, false, FETCH_AND_OP},
    {"put_bw", "Put Bandwidth", epoch, BANDWIDTH, 1, false, PUT},
    {"get_bw", "Get Bandwidth", epoch, BANDWIDTH, 1, false, GET},
};

/* ---- Buffers ---- */

/* Places the blocks and makes their datatype, unless they would pass the memory limit. */
static bool lay_out(struct work *w)
{
    const struct options *o = w->options;
    const long least = o->shape == MESH ? 8 : o->shape == VECTOR ? o->block : LONG_MAX;
    const size_t most = (size_t)(w->bytes / least) + 1;
    w->lengths = allocated(malloc(most * sizeof *w->lengths));
    w->starts = allocated(malloc(most * sizeof *w->starts));
    MPI_Aint next = 0, end = 0;
    uint32_t seed = 1;
    for (long left = w->bytes; left > 0; w->blocks++) {
        seed = seed * 1664525U + 1013904223U;
        const long length = o->shape == MESH ? 8 * (1 + (long)(seed >> 16) % 3) : least;
        w->lengths[w->blocks] = (int)(length < left ? length : left);
        w->starts[w->blocks] = next;
        left -= w->lengths[w->blocks];
        end = next + w->lengths[w->blocks];
        next = o->shape == MESH ? end + 8 * (1 + (long)(seed >> 24) % 6) : next + o->stride;
    }
    /* At least one byte is left over, to show a write past the end. */
    const size_t unit = end < PAGE ? LINE : PAGE;
    w->pitch = ((size_t)end / unit + 1) * unit;
    if (w->pitch > (size_t)o->memory / 2 / w->slots)
        return false;

    MPI_Datatype type = MPI_BYTE;
    w->count = o->shape == CONTIGUOUS ? w->bytes : 1;
    if (o->shape == VECTOR && w->bytes % o->block == 0)
        MPI_Type_vector(w->blocks, (int)o->block, (int)o->stride, MPI_BYTE, &type);
    else if (o->shape != CONTIGUOUS)
        MPI_Type_create_hindexed(w->blocks, w->lengths, w->starts, MPI_BYTE, &type);
    if (type != MPI_BYTE)
        MPI_Type_commit(&type);
    w->type = type;
    return true;
}

/* Points at buffers for that many steps. Unless they must be fresh, those are the same for all. */
static void map_buffers(struct work *w, long steps)
{
    const bool fresh = w->options->buffers == FRESH;
    const size_t bytes = (fresh ? (size_t)steps : 1) * w->slots * w->pitch;
    const size_t half = ((bytes + (size_t)w->options->offset) / PAGE + 1) * PAGE;
    if (fresh || !w->memory) {
        if (w->memory)
            munmap(w->memory, w->mapped);
        w->mapped = 2 * half;
        void *pages =
            mmap(NULL, w->mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        w->memory = allocated(pages == MAP_FAILED ? NULL : pages);
        memset(w->memory, 1, w->mapped);
    }
    w->out = w->memory + w->options->offset;
    w->in = w->out + half;
}

/* Writes a sender's payload into each buffer of a step, and `gap` round it. */
static void paint(const struct work *w, unsigned char *buffer, int sender, unsigned char gap)
{
    memset(buffer, gap, w->slots * w->pitch);
    uint64_t state = (uint64_t)sender + 1;
    for (size_t slot = 0; slot < w->slots; slot++, buffer += w->pitch)
        for (int block = 0; block < w->blocks; block++) {
            unsigned char *byte = buffer + w->starts[block];
            for (int left = w->lengths[block]; left > 0; left -= 8, byte += 8) {
                state = state * 6364136223846793005U + 1442695040888963407U;
                const uint64_t word = state | 0x8080808080808080U; /* Never like a gap. */
                memcpy(byte, &word, left < 8 ? (size_t)left : 8);
            }
        }
}

/* One more step, untimed, that must deliver the peer's payload and change nothing else. */
static bool delivers(struct work *w)
{
    const size_t bytes = w->slots * w->pitch;
    map_buffers(w, 1);
    paint(w, w->out, rank, 1);
    memset(w->in, 0, bytes);
    w->options->test->step(w);
    if (w->first && w->options->test->directions == 1)
        return true;
    paint(w, w->out, w->peer, 0);
    return memcmp(w->in, w->out, bytes) == 0;
}

/* ---- Windows ---- */

static void open_window(struct work *w)
{
    const struct options *o = w->options;
    const MPI_Aint bytes = (MPI_Aint)(w->slots * w->pitch);
    MPI_Comm_split(WORLD, w->peer == MPI_PROC_NULL ? MPI_UNDEFINED : 0, rank, &w->pair);
    if (w->pair == MPI_COMM_NULL)
        return;
    if (o->flavor == ALLOCATE)
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, w->pair, (void *)&w->exposed, &w->window);
    else
        w->exposed = allocated(aligned_alloc(PAGE, ((size_t)bytes / PAGE + 1) * PAGE));
    memset(w->exposed, 0, (size_t)bytes);
    if (o->flavor == CREATE)
        MPI_Win_create(w->exposed, bytes, 1, MPI_INFO_NULL, w->pair, &w->window);
    if (o->flavor == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, w->pair, &w->window);
        MPI_Win_attach(w->window, w->exposed, bytes);
        MPI_Get_address(w->exposed, &w->displacement);
        MPI_Bcast(&w->displacement, 1, MPI_AINT, 1, w->pair);
    }
    MPI_Group both;
    MPI_Comm_group(w->pair, &both);
    MPI_Group_incl(both, 1, &(int){w->first}, &w->other);
    MPI_Group_free(&both);
    if (o->sync == FENCE)
        MPI_Win_fence(0, w->window);
    else if (o->sync == FLUSH && w->first)
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, w->window);
}

static void close_window(struct work *w)
{
    const struct options *o = w->options;
    if (o->sync == FLUSH && w->first)
        MPI_Win_unlock(1, w->window);
    MPI_Win_free(&w->window);
    if (o->flavor != ALLOCATE)
        free(w->exposed);
    MPI_Group_free(&w->other);
    MPI_Comm_free(&w->pair);
}

/* As `delivers`. The data lands on zeros, so an accumulate too leaves a copy of it. */
static bool epoch_delivers(struct work *w)
{
    const size_t bytes = w->slots * w->pitch;
    const bool gets = w->options->test->access == GET, receives = w->first == gets;
    const int messages = w->messages;
    map_buffers(w, 1);
    unsigned char *landing = gets ? w->in : w->exposed;
    if (receives)
        memset(landing, 0, bytes);
    else
        paint(w, gets ? w->exposed : w->out, rank, 1);
    MPI_Barrier(w->pair);
    w->messages = (int)w->slots; /* Operations of one epoch may not overlap. */
    epoch(w);
    w->messages = messages;
    MPI_Barrier(w->pair);
    if (receives)
        paint(w, w->out, w->peer, 0);
    return !receives || memcmp(landing, w->out, bytes) == 0;
}

/* ---- Timing ---- */

/* Seconds for that many steps: the pairs' mean for a latency, and else the slowest's. */
static double time_steps(struct work *w, long steps)
{
    const struct options *o = w->options;
    const size_t advance = o->buffers == FRESH ? w->slots * w->pitch : 0;
    const long most = advance ? o->memory / 2 / (long)advance : steps;
    const bool mean = o->test->kind == LATENCY;
    double total = 0;
    for (long batch; steps > 0; steps -= batch) {
        batch = steps < most ? steps : most;
        if (w->peer != MPI_PROC_NULL)
            map_buffers(w, batch);
        MPI_Barrier(WORLD);
        const double start = MPI_Wtime();
        for (long i = 0; w->peer != MPI_PROC_NULL && i < batch; i++) {
            o->test->step(w);
            w->out += advance;
            w->in += advance;
        }
        double seconds = w->first || !mean ? MPI_Wtime() - start : 0;
        MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, mean ? MPI_SUM : MPI_MAX, WORLD);
        total += mean ? seconds / (double)o->pairs : seconds;
    }
    /* Ranks choose their counts by this, so not even rounding may make them differ. */
    MPI_Bcast(&total, 1, MPI_DOUBLE, 0, WORLD);
    return total;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static atomic_long *share_page(void)
{
    char name[32];
    snprintf(name, sizeof name, "/tern_bench.%ld", (long)getpid());
    int file = rank == 0 ? shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600) : -1;
    int shared = rank != 0 || (file >= 0 && ftruncate(file, PAGE) == 0);
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, WORLD);
    file = rank == 0 ? file : shm_open(name, O_RDWR, 0);
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    shared = shared && page != MAP_FAILED;
    MPI_Allreduce(MPI_IN_PLACE, &shared, 1, MPI_INT, MPI_LAND, WORLD);
    if (rank == 0 && file >= 0)
        shm_unlink(name);
    if (!shared)
        refuse("--distance needs both ranks on one host, and room in /dev/shm");
    close(file);
    return page;
}

/* Microseconds. In a virtual machine, the cores may share a cache one moment and not the next. */
static double distance(void)
{
    enum { TRIPS = 100, PATIENCE = 100000 };
    static atomic_long *page;
    static long turn;
    page = page ? page : share_page();
    atomic_long *own = page + (size_t)rank * LINE, *other = page + (size_t)!rank * LINE;
    double seconds[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        const double start = MPI_Wtime();
        for (int trip = 0; trip < TRIPS; trip++) {
            turn++;
            if (rank == 0)
                atomic_store_explicit(own, turn, memory_order_release);
            for (long spins = 0; atomic_load(other) != turn; spins++)
                if (spins > PATIENCE)
                    sched_yield();
            if (rank == 1)
                atomic_store_explicit(own, turn, memory_order_release);
        }
        seconds[batch] = MPI_Wtime() - start;
    }
    qsort(seconds, BATCHES, sizeof *seconds, by_value);
    return 1e6 * seconds[BATCHES / 2] / (2 * TRIPS);
}

static double seconds_per_step(struct work *w)
{
    const struct options *o = w->options;
    if (!o->milliseconds) {
        const bool large = w->bytes > LARGE;
        const long usual = o->test->kind == LATENCY ? (large ? 1000 : 10000) : (large ? 20 : 100);
        const long steps = o->iterations ? o->iterations : usual;
        time_steps(w, o->warmup >= 0 ? o->warmup : usual / (o->test->kind == LATENCY ? 100 : 10));
        return time_steps(w, steps) / (double)steps;
    }
    const double wanted = 1e-3 * (double)o->milliseconds / BATCHES;
    long steps = 1;
    /* One batch may be long because of a first touch or an interruption. */
    for (int long_enough = 0; long_enough < 2;)
        if (time_steps(w, steps) >= wanted / 1.5)
            long_enough++;
        else
            steps *= 2;
    double seconds[BATCHES];
    for (int i = 0; i < BATCHES; i++)
        seconds[i] = time_steps(w, steps);
    qsort(seconds, BATCHES, sizeof *seconds, by_value);
    return seconds[BATCHES / 2] / (double)steps;
}

static void print_figures(const struct work *w, long size, double seconds)
{
    const struct options *o = w->options;
    const int digits = o->milliseconds ? 4 : 2;
    const int in_turn = o->test->kind == LATENCY ? o->test->directions : w->messages;
    const double rate = (double)o->pairs * o->test->directions * w->messages / seconds;
    printf("%-10ld%18.*f", size, digits,
           o->test->kind == BANDWIDTH ? 1e-6 * rate * w->bytes : 1e6 * seconds / in_turn);
    if (o->test->kind == BANDWIDTH && o->test->many_pairs)
        printf("%18.*f", digits, rate);
}

/* Prints a size's line, and says whether its data was right. */
static bool run_size(const struct options *o, long size)
{
    const enum kind kind = o->test->kind;
    const int half = ranks / 2;
    const bool active = rank < 2 * half && rank % half < o->pairs;
    struct work w = {
        .options = o,
        .peer = active ? (rank + half) % (2 * half) : MPI_PROC_NULL,
        .first = active && rank < half,
        .messages = (int)(kind == MATCHING    ? size
                          : kind == BANDWIDTH ? o->window
                                              : 1),
        .bytes = (int)(kind == MATCHING ? 8 : size),
    };
    w.slots = o->buffers == SINGLE && kind != MATCHING ? 1 : (size_t)w.messages;
    if (!lay_out(&w))
        refuse("size %ld needs more than the %ld bytes that -M allows", size, o->memory);
    w.requests = allocated(malloc(2 * (size_t)w.messages * sizeof *w.requests));
    if (o->test->access != MESSAGES)
        open_window(&w);

    const double before = o->distance ? distance() : 0;
    const double seconds = seconds_per_step(&w);
    const double after = o->distance ? distance() : 0;
    int right = !o->validate || !active || (w.exposed ? epoch_delivers(&w) : delivers(&w));
    MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_LAND, WORLD);
    if (rank == 0) {
        print_figures(&w, size, seconds);
        if (o->distance)
            printf("%18.4f%18.4f", before, after);
        printf("%*s\n", o->validate ? 18 : 0, !o->validate ? "" : right ? "Pass" : "Fail");
        fflush(stdout);
    }

    if (w.exposed)
        close_window(&w);
    if (w.type != MPI_BYTE)
        MPI_Type_free(&w.type);
    if (w.memory)
        munmap(w.memory, w.mapped);
    free(w.requests);
    free(w.lengths);
    free(w.starts);
    return right;
}

static long next_size(const struct options *o, long size)
{
    long low = o->min ? o->min : 1;
    while (2 * low <= size)
        low *= 2;
    if (size < low || (o->neighbours && size == low))
        return size + 1;
    long next = size;
    for (long step = 1; next <= size; step++)
        next = low + low * step / o->steps;
    return o->neighbours && next == 2 * low && size < next - 1 ? next - 1 : next;
}

static bool run_test(const struct options *o)
{
    const struct test *test = o->test;
    const bool rate = test->kind == BANDWIDTH && test->many_pairs;
    if (rank == 0) {
        printf("# OSU-style MPI %s Test\n", test->title);
        if (rate)
            printf("# [ pairs: %ld ] [ window size: %ld ]\n", o->pairs, o->window);
        printf("%-10s%18s", test->kind == MATCHING ? "# Depth" : "# Size",
               rate                      ? "MB/s"
               : test->kind == BANDWIDTH ? "Bandwidth (MB/s)"
                                         : "Latency (us)");
        printf("%s%s%s\n", rate ? "        Messages/s" : "",
               o->distance ? "   Distance before    Distance after" : "",
               o->validate ? "        Validation" : "");
    }
    bool right = true;
    for (long size = o->min; size <= o->max; size = next_size(o, size))
        right &= run_size(o, size);
    return right;
}

/* ---- The command line ---- */

/* Reads a number that ends at the character `stop`. */
static long number(const char *text, char stop, long least, long most)
{
    char *end;
    const long value = strtol(text, &end, 10);
    const bool digits = end != text;
    const int shift = *end == 'K' ? 10 : *end == 'M' ? 20 : *end == 'G' ? 30 : 0;
    if (!digits || end[shift > 0] != stop || value < 0 || value > most >> shift ||
        value << shift < least)
        refuse("'%s' is not a number from %ld to %ld", text, least, most);
    return value << shift;
}

static void parse_sizes(struct options *o, const char *text)
{
    const char *colon = strchr(text, ':');
    if (colon && colon != text)
        o->min = number(text, ':', o->test->kind == MATCHING, INT_MAX);
    if (!colon || colon[1])
        o->max = number(colon ? colon + 1 : text, 0, 0, INT_MAX);
}

static void parse_shape(struct options *o, const char *text)
{
    const char *colon = strncmp(text, "vct:", 4) == 0 ? strchr(text + 4, ':') : NULL;
    o->shape = colon ? VECTOR : strcmp(text, "mesh") == 0 ? MESH : CONTIGUOUS;
    if (colon) {
        o->block = number(colon + 1, 0, 1, INT_MAX);
        o->stride = number(text + 4, ':', o->block, INT_MAX);
    } else if (o->shape == CONTIGUOUS && strcmp(text, "cont") != 0) {
        refuse("there is no datatype '%s'", text);
    }
}

/* The index of the word among the first `count` names. */
static int choice(const char *word, const char *const names[], int count, const char *kind)
{
    for (int i = 0; i < count; i++)
        if (strcmp(word, names[i]) == 0)
            return i;
    refuse("there is no kind of %s '%s'", kind, word);
}

static void parse_option(struct options *o, int letter, const char *word)
{
    switch (letter) {
    case 'm':
        parse_sizes(o, optarg);
        break;
    case 'D':
        parse_shape(o, optarg);
        break;
    case 'b':
        o->buffers =
            choice(optarg, (const char *[]){"single", "multiple", "fresh"}, FRESH + 1, "buffer");
        break;
    case 'w':
        o->flavor = choice(optarg, (const char *[]){"allocate", "create", "dynamic"}, DYNAMIC + 1,
                           "window");
        break;
    case 's':
        o->sync = choice(optarg, (const char *[]){"flush", "lock", "fence", "pscw"}, PSCW + 1,
                         "synchronisation");
        break;
    case 'i':
        o->iterations = number(optarg, 0, 1, LONG_MAX);
        break;
    case 'x':
        o->warmup = number(optarg, 0, 0, LONG_MAX);
        break;
    case 'W':
        o->window = number(optarg, 0, 1, INT_MAX / 2);
        break;
    case 'p':
        o->pairs = number(optarg, 0, 1, o->pairs);
        break;
    case 'M':
        o->memory = number(optarg, 0, 1, LONG_MAX / 4);
        break;
    case 'o':
        o->offset = number(optarg, 0, 0, PAGE - 1);
        break;
    case 'S':
        o->steps = number(optarg, 0, 1, 1024);
        break;
    case 't':
        o->milliseconds = number(optarg, 0, 1, INT_MAX);
        break;
    case 'n':
        o->neighbours = true;
        break;
    case 'd':
        o->distance = true;
        if (ranks != 2)
            refuse("--distance needs just 2 ranks");
        break;
    case 'c':
        o->validate = true;
        break;
    default:
        refuse("the option '%s' is unknown or lacks its value", word);
    }
}

/* Reads the test at argv[optind], and its options. */
static struct options parse_test(int argc, char **argv)
{
    static const struct option names[] = {
        {"message-size", 1, NULL, 'm'}, {"iterations", 1, NULL, 'i'}, {"warmup", 1, NULL, 'x'},
        {"window-size", 1, NULL, 'W'},  {"num-pairs", 1, NULL, 'p'},  {"buffer-num", 1, NULL, 'b'},
        {"mem-limit", 1, NULL, 'M'},    {"ddt", 1, NULL, 'D'},        {"validation", 0, NULL, 'c'},
        {"offset", 1, NULL, 'o'},       {"steps", 1, NULL, 'S'},      {"neighbours", 0, NULL, 'n'},
        {"milliseconds", 1, NULL, 't'}, {"distance", 0, NULL, 'd'},   {"win-options", 1, NULL, 'w'},
        {"sync-option", 1, NULL, 's'},  {NULL, 0, NULL, 0},
    };
    struct options o = {.min = 1, .warmup = -1, .window = 64, .memory = 1 << 30, .steps = 1};
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++)
        if (strcmp(argv[optind], tests[i].name) == 0)
            o.test = &tests[i];
    if (!o.test)
        refuse("there is no test '%s'", argv[optind]);
    o.max = o.test->kind == MATCHING ? 4096 : 4 << 20;
    o.pairs = o.test->many_pairs ? ranks / 2 : 1;
    if (strcmp(argv[optind++], "latency_dt") == 0)
        parse_shape(&o, "vct:16:8");
    if (ranks < 2)
        refuse("%s needs at least 2 ranks", o.test->name);

    opterr = 0;
    for (int at = optind, letter;
         (letter = getopt_long(argc, argv, "+m:i:x:W:p:b:M:D:w:s:c", names, NULL)) != -1;
         at = optind)
        parse_option(&o, letter, argv[at]);

    if (o.test->access == FETCH_AND_OP) {
        o.min = o.max = sizeof(int64_t);
        o.shape = CONTIGUOUS;
    }
    if (o.min > o.max)
        refuse("the least size, %ld, is above the greatest, %ld", o.min, o.max);
    int *greatest_tag, found;
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &greatest_tag, &found);
    if (o.test->kind == MATCHING && o.max - 1 > *greatest_tag)
        refuse("this MPI has tags for a depth of at most %ld", *greatest_tag + 1L);
    return o;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    bool help = false;
    for (int i = 1; i < argc; i++)
        help |= strcmp(argv[i], "-h") == 0 || strcmp(argv[i], "--help") == 0;
    if (help && rank == 0)
        fputs(usage, stdout);
    if (argc < 2)
        refuse("name a test");

    /* The whole line is read before the first test takes its time. */
    struct options plan[argc];
    int count = 0;
    while (!help && optind < argc)
        plan[count++] = parse_test(argc, argv);
    bool right = true;
    for (int i = 0; i < count; i++)
        right &= run_test(&plan[i]);
    MPI_Finalize();
    return !right;
}
