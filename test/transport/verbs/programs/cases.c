/* Black-box stress and regression cases for an MPI library.
 *
 *     mpiexec -n N ./cases CASE    run one case; exit status 0 means it passed
 *     ./cases --list               print "CASE N" for every case
 *
 * A case checks what the MPI standard requires, unless its comment says "quality matter".
 */
#include <mpi.h>

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define WORLD MPI_COMM_WORLD

static int rank, ranks;

static void sleep_ms(int ms)
{
    struct timespec time = {ms / 1000, ms % 1000 * 1000000L};
    nanosleep(&time, NULL);
}

/* ---- Reporting ---- */

static const char *case_name;
static _Thread_local char context[200];

/* Names the variant under test, for the failure message. */
__attribute__((format(printf, 1, 2))) static void set_context(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
}

__attribute__((format(printf, 2, 3))) static _Noreturn void fail(int line, const char *format, ...)
{
    char text[300];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    fprintf(stderr, "FAIL %s, rank %d, line %d [%s]: %s\n", case_name, rank, line, context, text);
    sleep_ms(200); /* some launchers drop output that is still in flight at an abort */
    MPI_Abort(WORLD, 1);
    _Exit(1);
}

static void expect_equal(int line, const char *what, long long got, long long want)
{
    if (got != want)
        fail(line, "%s is %lld, expected %lld", what, got, want);
}

#define CHECK(condition, ...) ((condition) ? (void)0 : fail(__LINE__, __VA_ARGS__))
#define EXPECT(got, want) expect_equal(__LINE__, #got, (long long)(got), (long long)(want))

/* ---- Small tools ---- */

static void *allocate(size_t bytes)
{
    void *memory = calloc(bytes ? bytes : 1, 1);
    CHECK(memory, "cannot allocate %zu bytes", bytes);
    return memory;
}

static int count_of(const MPI_Status *status, MPI_Datatype type)
{
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}

static bool was_cancelled(const MPI_Status *status)
{
    int flag;
    MPI_Test_cancelled(status, &flag);
    return flag;
}

static void expect_bounds(MPI_Datatype type, MPI_Aint want_lb, MPI_Aint want_extent)
{
    MPI_Aint lb, extent;
    MPI_Type_get_extent(type, &lb, &extent);
    EXPECT(lb, want_lb);
    EXPECT(extent, want_extent);
}

static void expect_true_bounds(MPI_Datatype type, MPI_Aint want_lb, MPI_Aint want_extent)
{
    MPI_Aint true_lb, true_extent;
    MPI_Type_get_true_extent(type, &true_lb, &true_extent);
    EXPECT(true_lb, want_lb);
    EXPECT(true_extent, want_extent);
}

static int size_of(MPI_Datatype type)
{
    int size;
    MPI_Type_size(type, &size);
    return size;
}

/* ---- Guarded message buffers ---- */

enum { GUARD = 256, UNTOUCHED = 0xff };

/* Byte number `index` of the message named by `seed`; never equal to UNTOUCHED. */
static unsigned char pattern(unsigned seed, size_t index)
{
    uint32_t x = ((uint32_t)index + seed * 0x632be5abu + 1) * 0x9e3779b1u;
    x = (x ^ x >> 15) * 0x85ebca6bu;
    return (unsigned char)(x >> 25);
}

/* `bytes` bytes of payload, in blocks `stride` apart, between two guard zones. */
typedef struct {
    unsigned char *data;
    size_t bytes, block, stride, span;
    int count;
    MPI_Datatype type;
} Buffer;

/* The buffer, count and datatype arguments of an MPI call. */
#define MESSAGE(buffer) (buffer).data, (buffer).count, (buffer).type

static Buffer buffer_new(size_t bytes, bool strided)
{
    Buffer b = {NULL, bytes, bytes, bytes, bytes, (int)bytes, MPI_BYTE};
    if (strided) {
        b.block = bytes % 4 ? 1 : 4;
        b.stride = b.block + 3;
        b.span = bytes / b.block * b.stride;
        b.count = 1;
        MPI_Type_vector((int)(bytes / b.block), (int)b.block, (int)b.stride, MPI_BYTE, &b.type);
        MPI_Type_commit(&b.type);
    }
    unsigned char *memory = allocate(b.span + 2 * GUARD);
    memset(memory, UNTOUCHED, b.span + 2 * GUARD);
    b.data = memory + GUARD;
    return b;
}

static void buffer_free(Buffer *b)
{
    if (b->type != MPI_BYTE && b->type != MPI_DATATYPE_NULL)
        MPI_Type_free(&b->type);
    free(b->data - GUARD);
}

static void buffer_fill(Buffer *b, unsigned seed)
{
    for (size_t at = 0, index = 0; at < b->span; at += b->stride)
        for (size_t i = 0; i < b->block; i++)
            b->data[at + i] = pattern(seed, index++);
}

/* Nothing outside the type map may be written. */
static void buffer_check_guards(const Buffer *b)
{
    for (int i = 0; i < GUARD; i++) {
        CHECK(b->data[-1 - i] == UNTOUCHED, "write %d bytes before the buffer", i + 1);
        CHECK(b->data[b->span + i] == UNTOUCHED, "write at offset %d past the buffer", i);
    }
    for (size_t at = 0; at < b->span; at += b->stride)
        for (size_t i = b->block; i < b->stride; i++)
            CHECK(b->data[at + i] == UNTOUCHED, "write in the gap at offset %zu", at + i);
}

static void buffer_check(const Buffer *b, unsigned seed)
{
    for (size_t at = 0, index = 0; at < b->span; at += b->stride)
        for (size_t i = 0; i < b->block; i++, index++)
            CHECK(b->data[at + i] == pattern(seed, index), "byte %zu of %zu is %d, expected %d",
                  index, b->bytes, b->data[at + i], pattern(seed, index));
    buffer_check_guards(b);
}

/* ---- The sweep over protocols ---- */

/* Sizes that fall in the inline, eager and rendezvous ranges of common transports. */
enum { LARGEST = 3000000 };
static const size_t sizes[] = {0, 1, 100, 4096, 70000, LARGEST};

typedef struct {
    size_t bytes;
    bool strided;
    bool posted_first; /* the receive is posted before the message is sent */
    int peer;          /* the other of two ranks, or this rank itself */
    unsigned seed;     /* the same on both ranks, different for each shape */
} Shape;

/* Runs `body` on both of two ranks for every shape. */
static void for_each_shape(void (*body)(Shape))
{
    unsigned seed = 0;
    for (int self = 0; self < 2; self++)
        for (int strided = 0; strided < 2; strided++)
            for (int s = 0; s < LENGTH(sizes); s++)
                for (int first = 0; first < 2; first++) {
                    set_context("%s, %zu bytes, %s, receive posted %s", self ? "self" : "peer",
                                sizes[s], strided ? "strided" : "contiguous",
                                first ? "first" : "late");
                    body((Shape){sizes[s], strided, first, self ? rank : 1 - rank, seed += 16});
                    MPI_Barrier(WORLD);
                }
}

/* ---- Errors ---- */

static int class_of(int code)
{
    int error_class;
    MPI_Error_class(code, &error_class);
    return error_class;
}

static void return_errors(bool on)
{
    MPI_Comm_set_errhandler(WORLD, on ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL);
}

/* One ordinary exchange, to show that the pair still works. */
static void exchange(Shape shape, int tag)
{
    Buffer out = buffer_new(shape.bytes, shape.strided);
    Buffer in = buffer_new(shape.bytes, shape.strided);
    buffer_fill(&out, shape.seed + 8 + rank);
    MPI_Sendrecv(MESSAGE(out), shape.peer, tag, MESSAGE(in), shape.peer, tag, WORLD,
                 MPI_STATUS_IGNORE);
    buffer_check(&in, shape.seed + 8 + shape.peer);
    buffer_free(&out);
    buffer_free(&in);
}

static void truncate_into(Shape shape, size_t room)
{
    Buffer out = buffer_new(shape.bytes, shape.strided), in = buffer_new(room, shape.strided);
    MPI_Request send, receive;
    MPI_Status status;
    buffer_fill(&out, shape.seed);

    if (shape.posted_first)
        MPI_Irecv(MESSAGE(in), MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &receive);
    MPI_Barrier(WORLD);
    MPI_Isend(MESSAGE(out), shape.peer, 5, WORLD, &send);
    if (!shape.posted_first)
        MPI_Probe(shape.peer, 5, WORLD, MPI_STATUS_IGNORE);

    return_errors(true);
    int code = shape.posted_first
                   ? MPI_Wait(&receive, &status)
                   : MPI_Recv(MESSAGE(in), MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    CHECK(class_of(code) == MPI_ERR_TRUNCATE,
          "receive with room for %zu gave class %d, expected MPI_ERR_TRUNCATE", room,
          class_of(code));
    code = MPI_Wait(&send, MPI_STATUS_IGNORE);
    CHECK(code == MPI_SUCCESS, "the send failed with class %d", class_of(code));
    return_errors(false);

    EXPECT(status.MPI_SOURCE, shape.peer);
    EXPECT(status.MPI_TAG, 5);
    MPI_Barrier(WORLD);
    buffer_check_guards(&in);
    buffer_free(&out);
    buffer_free(&in);
    exchange(shape, 5);
}

static void truncation_shape(Shape shape)
{
    if (shape.bytes == 0)
        return;
    truncate_into(shape, shape.bytes - 1);
    truncate_into(shape, shape.bytes / 50);
}

/* A message longer than the receive buffer is an error of class MPI_ERR_TRUNCATE.
 * Quality matters: the status names source and tag, nothing outside the buffer is
 * written, the send succeeds and later messages still flow. */
static void truncation(void)
{
    for_each_shape(truncation_shape);
}

static void err_in_status_shape(Shape shape)
{
    enum { COUNT = 3, BAD = 1 };
    Buffer out[COUNT], in[COUNT];
    MPI_Request sends[COUNT], receives[COUNT];
    MPI_Status statuses[COUNT];
    if (shape.bytes < 2)
        return;

    for (int i = 0; i < COUNT; i++) {
        out[i] = buffer_new(shape.bytes, shape.strided);
        in[i] = buffer_new(i == BAD ? shape.bytes / 2 : shape.bytes, shape.strided);
        buffer_fill(&out[i], shape.seed + i);
        statuses[i].MPI_ERROR = MPI_ERR_OTHER;
    }
    return_errors(true);
    for (int i = 0; shape.posted_first && i < COUNT; i++)
        EXPECT(MPI_Irecv(MESSAGE(in[i]), shape.peer, i, WORLD, &receives[i]), MPI_SUCCESS);
    EXPECT(MPI_Barrier(WORLD), MPI_SUCCESS);
    for (int i = 0; i < COUNT; i++)
        EXPECT(MPI_Isend(MESSAGE(out[i]), shape.peer, i, WORLD, &sends[i]), MPI_SUCCESS);
    for (int i = 0; !shape.posted_first && i < COUNT; i++) {
        EXPECT(MPI_Probe(shape.peer, i, WORLD, MPI_STATUS_IGNORE), MPI_SUCCESS);
        EXPECT(MPI_Irecv(MESSAGE(in[i]), shape.peer, i, WORLD, &receives[i]), MPI_SUCCESS);
    }

    EXPECT(class_of(MPI_Waitall(COUNT, receives, statuses)), MPI_ERR_IN_STATUS);
    for (int i = 0; i < COUNT; i++) {
        int code = statuses[i].MPI_ERROR;
        if (class_of(code) == MPI_ERR_PENDING) {
            CHECK(i != BAD, "the failed request is reported as pending");
            CHECK(receives[i] != MPI_REQUEST_NULL, "pending request %d was freed", i);
            code = MPI_Wait(&receives[i], MPI_STATUS_IGNORE);
        }
        EXPECT(class_of(code), i == BAD ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        if (i != BAD) {
            CHECK(receives[i] == MPI_REQUEST_NULL, "completed request %d is not null", i);
            buffer_check(&in[i], shape.seed + i);
        }
    }
    /* What the sender is told is left to the truncation case. */
    for (int i = 0; i < COUNT; i++) {
        MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
        buffer_free(&out[i]);
        buffer_free(&in[i]);
    }
    return_errors(false);
}

/* When one request fails, MPI_Waitall returns MPI_ERR_IN_STATUS and sets every error
 * field: the error itself, MPI_SUCCESS, or MPI_ERR_PENDING for a request still active.
 * Carrying on after the error is a quality matter. */
static void err_in_status(void)
{
    for_each_shape(err_in_status_shape);
}

/* ---- Ordering and load ---- */

/* Mostly short messages, with long ones on both sides of each multiple of 65536. */
static int ordered_length(int number)
{
    if (number % 65536 == 65535 || number % 65536 == 1)
        return LARGEST / sizeof(int);
    if (number % 499 == 0)
        return 17500;
    if (number % 31 == 0)
        return 1024;
    return number % 7 == 0 ? 0 : 1 + number % 25;
}

/* Runs of messages share a tag, so that only their order tells them apart. */
static int ordered_tag(int number)
{
    return number / 37 % 1009;
}

/* Messages from one sender never overtake each other, whatever their size and send
 * mode, and receives are matched in the order posted, whatever their wildcards. */
static void order_wildcards(void)
{
    enum { TOTAL = 200000, WINDOW = 250 };
    int *data[WINDOW];
    MPI_Request requests[WINDOW];
    MPI_Status statuses[WINDOW];

    for (int base = 0; base < TOTAL; base += WINDOW) {
        set_context("messages %d to %d", base, base + WINDOW - 1);
        for (int w = 0; w < WINDOW; w++) {
            int number = base + w, length = ordered_length(number), tag = ordered_tag(number);
            data[w] = allocate(length * sizeof(int));
            if (rank == 1) {
                MPI_Irecv(data[w], length, MPI_INT, number % 2 ? 0 : MPI_ANY_SOURCE,
                          number % 3 ? MPI_ANY_TAG : tag, WORLD, &requests[w]);
                continue;
            }
            for (int i = 0; i < length; i++)
                data[w][i] = number + i + 1;
            if (number % 1013 == 0)
                MPI_Issend(data[w], length, MPI_INT, 1, tag, WORLD, &requests[w]);
            else
                MPI_Isend(data[w], length, MPI_INT, 1, tag, WORLD, &requests[w]);
        }
        MPI_Waitall(WINDOW, requests, statuses);
        for (int w = 0; w < WINDOW; w++) {
            int number = base + w, length = ordered_length(number);
            if (rank == 1) {
                EXPECT(statuses[w].MPI_SOURCE, 0);
                EXPECT(statuses[w].MPI_TAG, ordered_tag(number));
                EXPECT(count_of(&statuses[w], MPI_INT), length);
                for (int i = 0; i < length; i++)
                    EXPECT(data[w][i], number + i + 1);
            }
            free(data[w]);
        }
    }
}

typedef struct {
    int id;
    MPI_Comm own;
} Worker;

static void *worker_main(void *argument)
{
    enum { ROUNDS = 24, WINDOW = 48 };
    const Worker *worker = argument;

    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm comm = round % 2 ? worker->own : WORLD;
        int peer = round % 3 == 2 ? rank : 1 - rank;
        unsigned seed = (unsigned)(worker->id * ROUNDS + round) * WINDOW * 2;
        Buffer out[WINDOW], in[WINDOW];
        MPI_Request requests[2 * WINDOW];
        set_context("thread %d, round %d", worker->id, round);

        for (int w = 0; w < WINDOW; w++) {
            size_t bytes = round == w && w < 2 ? LARGEST : w % 16 ? sizes[w % 4] : 70000;
            out[w] = buffer_new(bytes, w % 5 == 1);
            in[w] = buffer_new(bytes, w % 3 == 1);
            buffer_fill(&out[w], seed + 2 * w + rank);
        }
        for (int w = 0; w < WINDOW; w++) {
            MPI_Isend(MESSAGE(out[w]), peer, worker->id, comm, &requests[w]);
            MPI_Irecv(MESSAGE(in[w]), peer, worker->id, comm, &requests[WINDOW + w]);
        }
        MPI_Status statuses[2 * WINDOW];
        MPI_Waitall(2 * WINDOW, requests, statuses);
        for (int w = 0; w < WINDOW; w++) {
            buffer_check(&in[w], seed + 2 * w + peer);
            buffer_free(&out[w]);
            buffer_free(&in[w]);
        }
    }
    return NULL;
}

static void *blocked_main(void *value)
{
    MPI_Recv(value, 1, MPI_INT, rank, 99, WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

/* Under MPI_THREAD_MULTIPLE each thread's messages keep their order, and a thread
 * blocked in a receive blocks no other. Offering that level is a quality matter. */
static void threads(void)
{
    enum { WORKERS = 4 };
    Worker workers[WORKERS];
    pthread_t handles[WORKERS], blocked;
    int level, sent = 42, received = 0;
    MPI_Query_thread(&level);
    EXPECT(level, MPI_THREAD_MULTIPLE);

    for (int t = 0; t < WORKERS; t++) {
        workers[t].id = t;
        MPI_Comm_dup(WORLD, &workers[t].own);
    }
    EXPECT(pthread_create(&blocked, NULL, blocked_main, &received), 0);
    for (int t = 0; t < WORKERS; t++)
        EXPECT(pthread_create(&handles[t], NULL, worker_main, &workers[t]), 0);
    for (int t = 0; t < WORKERS; t++)
        pthread_join(handles[t], NULL);
    MPI_Send(&sent, 1, MPI_INT, rank, 99, WORLD);
    pthread_join(blocked, NULL);
    EXPECT(received, sent);
    for (int t = 0; t < WORKERS; t++)
        MPI_Comm_free(&workers[t].own);
}

/* ---- Requests ---- */

/* Cancels a synchronous send that no receive will match. */
static void cancel_unmatched(Shape shape)
{
    Buffer out = buffer_new(shape.bytes, shape.strided);
    MPI_Request request;
    MPI_Status status;
    int done = 0;
    buffer_fill(&out, shape.seed);
    MPI_Issend(MESSAGE(out), shape.peer, 3, WORLD, &request);
    MPI_Cancel(&request);
    for (double start = MPI_Wtime(); !done && MPI_Wtime() - start < 2;)
        MPI_Test(&request, &done, &status);
    CHECK(done, "the cancelled send is still pending after 2 s");
    CHECK(was_cancelled(&status), "an unmatched synchronous send completed uncancelled");
    buffer_free(&out);
}

static void cancel_issend_shape(Shape shape)
{
    if (shape.posted_first)
        return;
    cancel_unmatched(shape);
    MPI_Barrier(WORLD);
    exchange(shape, 3);
}

/* An unmatched MPI_Issend can be cancelled, and no later receive sees any part of it.
 * Here the destination is inside MPI. Quality matter: cancelling sends is deprecated. */
static void cancel_issend(void)
{
    for_each_shape(cancel_issend_shape);
}

/* Completing a cancelled send is local: it needs no MPI call by the destination, which
 * here only watches a file. Quality matter: cancelling sends is deprecated. */
static void cancel_issend_local(void)
{
    char gate[] = "/tmp/mpi-gate-XXXXXX";
    if (rank == 0) {
        int fd = mkstemp(gate);
        CHECK(fd >= 0, "cannot create %s", gate);
        close(fd);
    }
    MPI_Bcast(gate, sizeof gate, MPI_CHAR, 0, WORLD);

    if (rank == 1) {
        for (int waited = 0; access(gate, F_OK) == 0; waited++) {
            if (waited == 1800) {
                unlink(gate);
                fail(__LINE__, "cancelled sends did not complete without this rank's help");
            }
            sleep_ms(1);
        }
    } else {
        sleep_ms(100);
        for (int s = 0; s < LENGTH(sizes); s++) {
            set_context("%zu bytes, destination outside MPI", sizes[s]);
            cancel_unmatched((Shape){.bytes = sizes[s], .peer = 1});
        }
        unlink(gate);
    }
    MPI_Barrier(WORLD);
    exchange((Shape){.bytes = 100, .peer = 1 - rank}, 3);
}

static void persistent_bsend_shape(Shape shape)
{
    enum { STARTS = 3 };
    Buffer out = buffer_new(shape.bytes, shape.strided), in[STARTS];
    MPI_Request send, receives[STARTS];
    int room;
    MPI_Pack_size(out.count, out.type, WORLD, &room);
    room = STARTS * (room + MPI_BSEND_OVERHEAD);
    void *attached = allocate(room);
    MPI_Buffer_attach(attached, room);
    MPI_Bsend_init(MESSAGE(out), shape.peer, 0, WORLD, &send);

    for (int i = 0; i < STARTS; i++) {
        in[i] = buffer_new(shape.bytes, shape.strided);
        if (shape.posted_first)
            MPI_Irecv(MESSAGE(in[i]), shape.peer, 0, WORLD, &receives[i]);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < STARTS; i++) {
        buffer_fill(&out, shape.seed + i);
        MPI_Start(&send);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
    }
    buffer_fill(&out, shape.seed + STARTS);
    MPI_Barrier(WORLD);
    for (int i = 0; i < STARTS; i++) {
        if (!shape.posted_first)
            MPI_Irecv(MESSAGE(in[i]), shape.peer, 0, WORLD, &receives[i]);
        MPI_Wait(&receives[i], MPI_STATUS_IGNORE);
        buffer_check(&in[i], shape.seed + i);
        buffer_free(&in[i]);
    }
    MPI_Request_free(&send);
    MPI_Buffer_detach(&attached, &room);
    free(attached);
    buffer_free(&out);
}

/* Each start of a persistent buffered send reads the buffer afresh, and completes
 * without a matching receive. */
static void persistent_bsend(void)
{
    for_each_shape(persistent_bsend_shape);
}

static void expect_no_message(MPI_Request *request, int source)
{
    MPI_Status status;
    memset(&status, 0x55, sizeof status);
    MPI_Wait(request, &status);
    EXPECT(status.MPI_SOURCE, source);
    EXPECT(status.MPI_TAG, MPI_ANY_TAG);
    EXPECT(count_of(&status, MPI_INT), 0);
    EXPECT(was_cancelled(&status), false);
    CHECK(*request != MPI_REQUEST_NULL, "waiting freed a persistent request");
}

/* Waiting on an inactive persistent request returns an empty status at once. A started
 * request with MPI_PROC_NULL completes at once, and a receive reports that source. */
static void inactive_requests(void)
{
    typedef int SendInit(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
    SendInit *const inits[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    static char attached[4 * (MPI_BSEND_OVERHEAD + 64)];
    MPI_Buffer_attach(attached, sizeof attached);

    for (int variant = 0; variant < 2 * LENGTH(inits); variant++) {
        int peer = variant < LENGTH(inits) ? 1 - rank : MPI_PROC_NULL;
        int mode = variant % LENGTH(inits), out = 0, in = -1;
        const char *who = peer == MPI_PROC_NULL ? "MPI_PROC_NULL" : "peer";
        MPI_Request send, receive;
        inits[mode](&out, 1, MPI_INT, peer, 7, WORLD, &send);
        MPI_Recv_init(&in, 1, MPI_INT, peer, 7, WORLD, &receive);

        for (int round = 0; round < 3; round++) {
            set_context("%s, mode %d, inactive after %d starts", who, mode, round);
            expect_no_message(&send, MPI_ANY_SOURCE);
            expect_no_message(&receive, MPI_ANY_SOURCE);

            set_context("%s, mode %d, start %d", who, mode, round + 1);
            out = round;
            MPI_Start(&receive);
            MPI_Barrier(WORLD);
            MPI_Start(&send);
            MPI_Wait(&send, MPI_STATUS_IGNORE);
            if (peer == MPI_PROC_NULL)
                expect_no_message(&receive, MPI_PROC_NULL);
            else
                MPI_Wait(&receive, MPI_STATUS_IGNORE);
            EXPECT(in, peer == MPI_PROC_NULL ? -1 : round);
        }
        MPI_Request_free(&send);
        MPI_Request_free(&receive);
    }
    void *address;
    int room;
    MPI_Buffer_detach(&address, &room);
}

static void mprobe_freed_send_shape(Shape shape)
{
    if (shape.posted_first)
        return;
    Buffer out = buffer_new(shape.bytes, shape.strided);
    Buffer in = buffer_new(shape.bytes, shape.strided);
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    int found;
    buffer_fill(&out, shape.seed + rank);
    MPI_Isend(MESSAGE(out), shape.peer, 4, WORLD, &request);
    MPI_Request_free(&request);

    MPI_Mprobe(MPI_ANY_SOURCE, 4, WORLD, &message, &status);
    EXPECT(status.MPI_SOURCE, shape.peer);
    EXPECT(count_of(&status, MPI_BYTE), shape.bytes);
    MPI_Iprobe(shape.peer, 4, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found, "a matched message can still be probed");
    MPI_Mrecv(MESSAGE(in), &message, &status);
    CHECK(message == MPI_MESSAGE_NULL, "the message handle was not reset");
    EXPECT(status.MPI_TAG, 4);
    buffer_check(&in, shape.seed + shape.peer);
    MPI_Barrier(WORLD);
    buffer_free(&out);
    buffer_free(&in);
}

/* A send whose request was freed is still delivered, also to the sender itself and
 * through a matched probe, which takes the message out of the queue. */
static void mprobe_freed_send(void)
{
    for_each_shape(mprobe_freed_send_shape);
}

/* Buffered sends are delivered although the sender calls MPI_Finalize without detaching
 * the buffer and the receives are posted later. */
static void bsend_finalize(void)
{
    static char attached[3 * LARGEST];
    if (rank == 0)
        MPI_Buffer_attach(attached, sizeof attached);
    else
        sleep_ms(700);

    for (int i = 0; i < 2 * LENGTH(sizes); i++) {
        Buffer b = buffer_new(sizes[i / 2], i % 2);
        set_context("%zu bytes, %s", b.bytes, i % 2 ? "strided" : "contiguous");
        if (rank == 0) {
            buffer_fill(&b, i);
            MPI_Bsend(MESSAGE(b), 1, i, WORLD);
            buffer_fill(&b, 99);
        } else {
            MPI_Recv(MESSAGE(b), 0, i, WORLD, MPI_STATUS_IGNORE);
            buffer_check(&b, i);
        }
        buffer_free(&b);
    }
}

/* ---- Datatypes ---- */

/* Checks that `count` items of `type` select the ints at the `n` offsets in `map`, in
 * that order: as a send type and, where no offset repeats, as a receive type. */
static void expect_int_map(MPI_Datatype type, int count, const int *map, int n)
{
    int low = 0, high = 0;
    for (int i = 0; i < n; i++) {
        low = map[i] < low ? map[i] : low;
        high = map[i] > high ? map[i] : high;
    }
    int span = high - low + 1 + 2 * GUARD, origin = GUARD - low;
    int *spread = allocate(span * sizeof(int)), *want = allocate(span * sizeof(int));
    int *dense = allocate(n * sizeof(int));
    bool overlaps = false;
    for (int i = 0; i < n; i++) {
        overlaps |= want[origin + map[i]] != 0;
        want[origin + map[i]] = origin + map[i];
    }
    MPI_Type_commit(&type);

    for (int self = 0; self < 2; self++) {
        int peer = self ? rank : 1 - rank;
        MPI_Status status;
        memset(dense, 0, n * sizeof(int));
        for (int i = 0; i < span; i++)
            spread[i] = i;
        MPI_Sendrecv(spread + origin, count, type, peer, 0, dense, n, MPI_INT, peer, 0, WORLD,
                     &status);
        EXPECT(count_of(&status, MPI_INT), n);
        for (int i = 0; i < n; i++)
            CHECK(dense[i] - origin == map[i], "int %d was read from offset %d, expected %d", i,
                  dense[i] - origin, map[i]);
        if (overlaps)
            continue;
        memset(spread, 0, span * sizeof(int));
        MPI_Sendrecv(dense, n, MPI_INT, peer, 0, spread + origin, count, type, peer, 0, WORLD,
                     &status);
        for (int i = 0; i < span; i++)
            CHECK(spread[i] == want[i], "offset %d holds %d after the receive, expected %d",
                  i - origin, spread[i], want[i]);
    }
    free(spread);
    free(want);
    free(dense);
}

#define INTS(n) ((MPI_Aint)(n) * (MPI_Aint)sizeof(int))

/* Bounds set by MPI_Type_create_resized carry through every later constructor, with no
 * alignment padding, until another resize replaces them. */
static void resized_nested(void)
{
    MPI_Datatype base, inner, middle, outer;

    set_context("four ints resized to one");
    MPI_Type_contiguous(4, MPI_INT, &base);
    MPI_Type_create_resized(base, 0, INTS(1), &inner);
    MPI_Type_contiguous(2, inner, &outer);
    expect_bounds(outer, 0, INTS(2));
    expect_true_bounds(outer, 0, INTS(5));
    expect_int_map(inner, 2, (const int[]){0, 1, 2, 3, 1, 2, 3, 4}, 8);
    expect_int_map(outer, 1, (const int[]){0, 1, 2, 3, 1, 2, 3, 4}, 8);
    MPI_Type_free(&base);
    MPI_Type_free(&inner);
    MPI_Type_free(&outer);

    set_context("an int resized to an unaligned extent");
    MPI_Type_create_resized(MPI_INT, 0, INTS(1) + 2, &inner);
    for (int n = 1; n <= 3; n++) {
        MPI_Type_contiguous(n, inner, &outer);
        expect_bounds(outer, 0, n * (INTS(1) + 2));
        MPI_Type_free(&outer);
    }
    MPI_Type_free(&inner);

    set_context("a resize of a vector of a resize");
    MPI_Type_create_resized(MPI_INT, INTS(-1), INTS(3), &inner);
    MPI_Type_vector(2, 2, 3, inner, &middle);
    expect_bounds(middle, INTS(-1), INTS(15));
    MPI_Type_create_resized(middle, INTS(2), INTS(1), &outer);
    expect_bounds(outer, INTS(2), INTS(1));
    expect_true_bounds(outer, 0, INTS(13));
    expect_int_map(outer, 2, (const int[]){0, 3, 9, 12, 1, 4, 10, 13}, 8);
    MPI_Type_free(&inner);
    MPI_Type_free(&middle);
    MPI_Type_free(&outer);

    static const int sides[] = {1, 5, 32, 133, 866};
    for (int s = 0; s < LENGTH(sides); s++) {
        int n = sides[s], *map = allocate(INTS(n * n));
        set_context("transpose of a %d by %d matrix", n, n);
        for (int i = 0; i < n * n; i++)
            map[i] = i % n * n + i / n;
        MPI_Type_vector(n, 1, n, MPI_INT, &base);
        MPI_Type_create_resized(base, 0, INTS(1), &inner);
        MPI_Type_contiguous(n, inner, &outer);
        expect_bounds(outer, 0, INTS(n));
        expect_int_map(inner, n, map, n * n);
        expect_int_map(outer, 1, map, n * n);
        MPI_Type_free(&base);
        MPI_Type_free(&inner);
        MPI_Type_free(&outer);
        free(map);
    }
}

/* Strides and extents may be negative: data moves in type-map order, and the bounds are
 * the least lower and the greatest upper bound of the parts. */
static void negative_stride(void)
{
    static const int counts[] = {1, 25, 1024, 17500, 750000};
    MPI_Datatype type, inner;

    for (int c = 0; c < LENGTH(counts); c++) {
        int n = counts[c], *map = allocate(INTS(2 * n));
        for (int i = 0; i < n; i++)
            map[i] = -i;

        set_context("vector of %d ints with stride -1", n);
        MPI_Type_vector(n, 1, -1, MPI_INT, &type);
        expect_bounds(type, INTS(1 - n), INTS(n));
        expect_int_map(type, 1, map, n);
        MPI_Type_free(&type);

        set_context("%d ints of negative extent", n);
        MPI_Type_create_resized(MPI_INT, 0, INTS(-1), &type);
        expect_int_map(type, n, map, n);
        MPI_Type_free(&type);

        set_context("hvector of %d pairs going down", n);
        for (int i = 0; i < 2 * n; i++)
            map[i] = -3 * (i / 2) + i % 2;
        MPI_Type_create_hvector(n, 2, INTS(-3), MPI_INT, &type);
        expect_bounds(type, INTS(3 - 3 * n), INTS(3 * n - 1));
        expect_int_map(type, 1, map, 2 * n);
        MPI_Type_free(&type);
        free(map);
    }

    set_context("three blocks with lower bound 6 and extent -9");
    MPI_Datatype block;
    MPI_Type_contiguous(4, MPI_BYTE, &block);
    MPI_Type_create_resized(block, 6, -9, &inner);
    MPI_Type_contiguous(3, inner, &type);
    expect_bounds(type, -12, 9);
    expect_true_bounds(type, -18, 22);
    MPI_Type_free(&block);
    MPI_Type_free(&inner);
    MPI_Type_free(&type);
}

/* Blocks of length zero add nothing to a type map, so they move no bound. An empty type
 * has size 0, and its count in an empty message is 0. Quality matter: the standard
 * leaves the bounds of a wholly empty map open, and the usual value, 0, is expected. */
static void empty_types(void)
{
    MPI_Datatype empty[6], type;
    MPI_Type_contiguous(0, MPI_INT, &empty[0]);
    MPI_Type_vector(0, 2, 3, MPI_INT, &empty[1]);
    MPI_Type_vector(3, 0, 5, MPI_INT, &empty[2]);
    MPI_Type_indexed(1, (const int[]){0}, (const int[]){7}, MPI_INT, &empty[3]);
    MPI_Type_indexed(0, NULL, NULL, MPI_INT, &empty[4]);
    MPI_Type_create_struct(0, NULL, NULL, NULL, &empty[5]);

    set_context("empty blocks around real ones");
    MPI_Type_indexed(5, (const int[]){0, 2, 0, 1, 0}, (const int[]){-50, 3, 4, 7, 90}, MPI_INT,
                     &type);
    expect_bounds(type, INTS(3), INTS(5));
    expect_true_bounds(type, INTS(3), INTS(5));
    expect_int_map(type, 2, (const int[]){3, 4, 7, 8, 9, 12}, 6);
    MPI_Type_free(&type);

    for (int i = 0; i < LENGTH(empty); i++) {
        int out = 1, in = -1;
        MPI_Status status;
        set_context("empty type %d", i);
        MPI_Type_commit(&empty[i]);
        EXPECT(size_of(empty[i]), 0);
        expect_bounds(empty[i], 0, 0);
        MPI_Sendrecv(&out, 1000, empty[i], 1 - rank, 0, &in, 1000, empty[i], 1 - rank, 0, WORLD,
                     &status);
        EXPECT(count_of(&status, empty[i]), 0);
        EXPECT(count_of(&status, MPI_BYTE), 0);
        EXPECT(in, -1);
    }
    /* Only the data is checked: common libraries let an empty member move the bounds. */
    for (int i = 0; i < LENGTH(empty); i++) {
        set_context("empty type %d as a struct member", i);
        MPI_Type_create_struct(2, (const int[]){3, 2}, (const MPI_Aint[]){INTS(40), INTS(1)},
                               (const MPI_Datatype[]){empty[i], MPI_INT}, &type);
        expect_int_map(type, 1, (const int[]){1, 2}, 2);
        MPI_Type_free(&type);
        MPI_Type_free(&empty[i]);
    }
}

/* Three pieces, named by absolute address. The first is on the heap; the caller places
 * the others. A strided shape uses all three, a contiguous one only the first. */
static MPI_Datatype absolute_type(Shape shape, const Buffer *heap, void *second, void *third)
{
    int lengths[] = {(int)shape.bytes, sizeof(int), sizeof(int)};
    MPI_Aint addresses[3];
    MPI_Datatype type;
    MPI_Get_address(heap->data, &addresses[0]);
    MPI_Get_address(second, &addresses[1]);
    MPI_Get_address(third, &addresses[2]);
    MPI_Type_create_hindexed(shape.strided ? 3 : 1, lengths, addresses, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    return type;
}

static void bottom_addresses_shape(Shape shape)
{
    static int static_out, static_in;
    int stack_out = 100 + rank, stack_in = -1;
    Buffer out = buffer_new(shape.bytes, false), in = buffer_new(shape.bytes, false);
    MPI_Datatype send_type = absolute_type(shape, &out, &stack_out, &static_out);
    MPI_Datatype receive_type = absolute_type(shape, &in, &static_in, &stack_in);
    MPI_Request send, receive;
    static_out = 200 + rank;
    static_in = -1;
    buffer_fill(&out, shape.seed + rank);

    if (shape.posted_first)
        MPI_Irecv(MPI_BOTTOM, 1, receive_type, shape.peer, 0, WORLD, &receive);
    MPI_Barrier(WORLD);
    MPI_Isend(MPI_BOTTOM, 1, send_type, shape.peer, 0, WORLD, &send);
    if (!shape.posted_first) {
        MPI_Probe(shape.peer, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(MPI_BOTTOM, 1, receive_type, shape.peer, 0, WORLD, &receive);
    }
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);

    buffer_check(&in, shape.seed + shape.peer);
    EXPECT(static_in, shape.strided ? 100 + shape.peer : -1);
    EXPECT(stack_in, shape.strided ? 200 + shape.peer : -1);
    MPI_Type_free(&send_type);
    MPI_Type_free(&receive_type);
    buffer_free(&out);
    buffer_free(&in);
}

/* With MPI_BOTTOM, displacements are absolute addresses, however far apart. */
static void bottom_addresses(void)
{
    for_each_shape(bottom_addresses_shape);
}

/* ---- Driver ---- */

typedef struct {
    const char *name;
    int ranks;
    void (*run)(void);
} Case;

#define CASE(function, ranks)                                                                      \
    {                                                                                              \
#function, ranks, function                                                                 \
    }

static const Case cases[] = {
    CASE(truncation, 2),       CASE(err_in_status, 2),     CASE(order_wildcards, 2),
    CASE(threads, 2),          CASE(cancel_issend, 2),     CASE(cancel_issend_local, 2),
    CASE(persistent_bsend, 2), CASE(inactive_requests, 2), CASE(mprobe_freed_send, 2),
    CASE(bsend_finalize, 2),   CASE(resized_nested, 2),    CASE(negative_stride, 2),
    CASE(empty_types, 2),      CASE(bottom_addresses, 2),
};

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (int i = 0; i < LENGTH(cases); i++)
            printf("%s %d\n", cases[i].name, cases[i].ranks);
        return 0;
    }

    const Case *chosen = NULL;
    for (int i = 0; argc == 2 && i < LENGTH(cases); i++)
        if (strcmp(argv[1], cases[i].name) == 0)
            chosen = &cases[i];
    if (!chosen) {
        fprintf(stderr, "usage: mpiexec -n N %s CASE\n       %s --list\n", argv[0], argv[0]);
        return 2;
    }
    case_name = chosen->name;

    int provided;
    if (chosen->run == threads)
        MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    else
        MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    CHECK(ranks == chosen->ranks, "needs %d ranks, has %d", chosen->ranks, ranks);
    chosen->run();
    MPI_Finalize();
    return 0;
}
