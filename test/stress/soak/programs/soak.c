/* Random traffic for as long as TERN_SOAK_MESSAGES says, checked against a model of MPI's matching.
 *
 * It goes in rounds. Every rank draws a round's whole plan, and takes its own steps of it in the
 * plan's order. A call may block only if what it needs comes earlier there, so none deadlocks.
 * Contents are a stretch of shared noise, so that filling and checking cost a memcpy and a memcmp.
 */
#include "test/stress/soak/programs/counters.h"
#include "test/support/harness.h"
#include "test/support/modes.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LETTERS = 256, MOST_GAMBLES = 16, TAGS = 5, THREADS = 3 };
enum { LONGEST = 2 << 20, ROUND_BYTES = 2 * LONGEST, NOISE = 2 * LONGEST, ARENA = 6 * ROUND_BYTES };
enum { SHORT_LETTERS = 4096 };
enum { BLANK = 0xa5, MARGIN = 16, GAP = 3 };
enum { MOST_GROWTH = 8 << 20 }; /* pools keep their high-water mark, which a late round may raise */
enum { MOST_EXTRA_MESSAGES = 200000 }; /* for a short run, until every counter has wrapped */

enum mode { STANDARD, SYNCHRONOUS, BUFFERED, READY, MODES };
enum form { BLOCKING, PERSISTENT, PROBED, MATCH_PROBED, NONBLOCKING, FORMS = 12 };

/* Blocks with GAP bytes between them, but for the first. */
static const int blocks[] = {1, 8, 13, 1000, 40001};
enum { LAYOUTS = sizeof blocks / sizeof *blocks };
static MPI_Datatype types[LAYOUTS] = {MPI_BYTE};
static unsigned char noise[NOISE], blank[MARGIN + GAP];

struct buffer {
    unsigned char *data; /* null if this rank has no part in it */
    int layout, count;
};

struct letter {
    int from, to, tag, bytes, layout;
    const unsigned char *contents;
    bool claimed;  /* by a receive */
    int posted_in; /* the epoch in which that was */
    struct buffer out;
    MPI_Request send;
};

struct receive {
    struct letter *letter; /* null if only the status can tell */
    int tag;
    struct buffer in;
};

/* A message whose send is cancelled while a receive may be taking it. */
struct gamble {
    struct letter letter;
    struct buffer in;
    MPI_Request receive;
    MPI_Status status;
    enum { UNSENT, SENT, CANCELLED } stage;
};

/* One thread's traffic with its namesakes in the other ranks. */
struct lane {
    int number;
    MPI_Comm comm, gambling;
    uint64_t round, messages, cancelled, too_late;
    unsigned char *arena; /* BLANK wherever no message is */
    size_t used;
    int longest, letter_count, sent, receive_count, gamble_count;
    int epoch; /* barriers so far in this round */
    struct letter letters[MOST_LETTERS];
    struct receive receives[MOST_LETTERS];
    MPI_Request requests[MOST_LETTERS];
    MPI_Status statuses[MOST_LETTERS];
    struct gamble gambles[MOST_GAMBLES];
};

static int draw(int bound)
{
    return (int)((test_random() >> 32) * (uint64_t)bound >> 32);
}

/* ---- Buffers ---- */

static int least(int a, int b)
{
    return a < b ? a : b;
}

static int draw_layout(int bytes)
{
    const int layout = draw(4) ? 0 : draw(LAYOUTS);
    return blocks[layout] <= bytes ? layout : 0;
}

static struct buffer take_buffer(struct lane *lane, int bytes, int layout)
{
    const int count = (bytes + blocks[layout] - 1) / blocks[layout];
    unsigned char *data = lane->arena + lane->used + MARGIN;
    lane->used += (size_t)count * (size_t)(blocks[layout] + (layout ? GAP : 0)) + 2 * MARGIN;
    CHECK(lane->used + MARGIN <= ARENA, "the test's arena is too small");
    return (struct buffer){data, layout, count};
}

static void fill(struct buffer buffer, const struct letter *letter)
{
    const int block = buffer.layout ? blocks[buffer.layout] : letter->bytes;
    for (int at = 0; at < letter->bytes; at += block, buffer.data += block + GAP)
        memcpy(buffer.data, letter->contents + at, (size_t)block);
}

/* Blanking a sender's buffer also shows up a send that was done too soon. */
static void check_and_blank(struct buffer buffer, const struct letter *letter)
{
    const int block = buffer.layout ? blocks[buffer.layout] : letter->bytes;
    bool right = !memcmp(buffer.data - MARGIN, blank, MARGIN);
    for (int at = 0; at < letter->bytes; at += block, buffer.data += block + GAP) {
        const size_t bytes = (size_t)least(block, letter->bytes - at);
        right &= !memcmp(buffer.data, letter->contents + at, bytes) &&
                 !memcmp(buffer.data + bytes, blank, GAP);
        memset(buffer.data, BLANK, bytes);
    }
    CHECK(right, "%d bytes from %d to %d with tag %d, from layout %d, are wrong in layout %d",
          letter->bytes, letter->from, letter->to, letter->tag, letter->layout, buffer.layout);
}

static void check_arrival(struct buffer in, const MPI_Status *status, const struct letter *letter)
{
    int bytes;
    MPI_Get_count(status, MPI_BYTE, &bytes);
    CHECK_EQUAL(status->MPI_SOURCE, letter->from);
    CHECK_EQUAL(status->MPI_TAG, letter->tag);
    CHECK_EQUAL(bytes, letter->bytes);
    check_and_blank(in, letter);
}

/* ---- The plan and the model ---- */

static struct letter draw_letter(struct lane *lane, int tag)
{
    struct letter letter = {.from = draw(world_size), .tag = tag, .send = MPI_REQUEST_NULL};
    letter.to = draw(8) ? (letter.from + 1 + draw(world_size - 1)) % world_size : letter.from;
    letter.bytes = draw((lane->longest >> draw(6)) + 1);
    letter.layout = draw_layout(letter.bytes);
    letter.bytes -= letter.bytes % blocks[letter.layout];
    letter.contents = noise + draw(NOISE - LONGEST);
    return letter;
}

static void draw_round(struct lane *lane)
{
    const int kind = draw(100);
    lane->longest = kind < 70 ? 128 : kind < 88 ? SHORT_LETTERS : kind < 98 ? 128 << 10 : LONGEST;
    const int most = least(MOST_LETTERS, ROUND_BYTES / lane->longest);
    lane->letter_count = 1 + draw(most);
    lane->gamble_count = draw(3) ? 0 : 1 + draw(least(MOST_GAMBLES, most / 2));
    lane->sent = lane->receive_count = lane->epoch = 0;
    lane->used = (size_t)draw(64);
    for (int i = 0; i < lane->letter_count; i++) {
        lane->letters[i] = draw_letter(lane, draw(TAGS));
        lane->messages += world_size == 1 || lane->letters[i].from != lane->letters[i].to;
    }
    /* A rank may begin the next round while another is still settling these. */
    for (int i = 0; i < lane->gamble_count; i++)
        lane->gambles[i] = (struct gamble){draw_letter(lane, 2 * i + (int)(lane->round % 2)),
                                           .receive = MPI_REQUEST_NULL};
}

/* The model: in the order of posting, a receive gets its source's earliest message that fits. */
static struct letter *claim(struct lane *lane, int from, int to, int tag)
{
    for (struct letter *it = lane->letters; it < lane->letters + lane->letter_count; it++)
        if (!it->claimed && it->from == from && it->to == to &&
            (tag == MPI_ANY_TAG || it->tag == tag)) {
            it->claimed = true;
            it->posted_in = lane->epoch;
            return it;
        }
    test_fail(__FILE__, __LINE__, "claim", "rank %d has no message left for tag %d", from, tag);
}

/* ---- Steps ---- */

static void start_send(struct lane *lane, struct letter *letter, enum mode mode, enum form form,
                       MPI_Comm comm)
{
    static __typeof__(MPI_Send) *const blocking[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    static __typeof__(MPI_Isend) *const starting[][MODES] = {
        {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend},
        {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init}};
    if (letter->from != world_rank)
        return;
    const struct buffer out = letter->out = take_buffer(lane, letter->bytes, letter->layout);
    fill(out, letter);
    if (form == BLOCKING)
        blocking[mode](out.data, out.count, types[out.layout], letter->to, letter->tag, comm);
    else
        starting[form == PERSISTENT][mode](out.data, out.count, types[out.layout], letter->to,
                                           letter->tag, comm, &letter->send);
    if (form == PERSISTENT)
        MPI_Start(&letter->send);
}

/* True if it was cancelled. */
static bool finish(MPI_Request *request, MPI_Status *status)
{
    int cancelled;
    MPI_Wait(request, status);
    MPI_Test_cancelled(status, &cancelled);
    if (*request != MPI_REQUEST_NULL)
        MPI_Request_free(request);
    return cancelled;
}

static bool finish_send(struct letter *letter)
{
    const bool cancelled = finish(&letter->send, &(MPI_Status){0});
    if (letter->out.data)
        check_and_blank(letter->out, letter);
    letter->out.data = NULL;
    return cancelled;
}

static void send_next(struct lane *lane)
{
    struct letter *letter = &lane->letters[lane->sent++];
    const bool is_expected = letter->claimed && letter->posted_in < lane->epoch;
    const enum mode mode = draw(2) ? STANDARD : (enum mode)draw(is_expected ? MODES : READY);
    enum form form = (enum form)draw(FORMS);
    if (form == BLOCKING && !letter->claimed && mode != BUFFERED)
        form = NONBLOCKING;
    start_send(lane, letter, mode, form, lane->comm);
    if (draw(16) == 0 && letter->claimed && letter->out.data)
        CHECK(!finish_send(letter), "a send was cancelled unasked");
}

/* `letter` is null for a receive from any source. */
static void post(struct lane *lane, int to, struct letter *letter, int tag, bool may_block)
{
    const int room = letter ? letter->bytes + draw(3) : lane->longest, layout = draw_layout(room);
    const enum form drawn = (enum form)draw(FORMS);
    if (to != world_rank)
        return;
    const enum form form = may_block || drawn == PERSISTENT ? drawn : NONBLOCKING;
    const struct buffer in = take_buffer(lane, room, layout);
    MPI_Request *request = &lane->requests[lane->receive_count];
    MPI_Status *status = &lane->statuses[lane->receive_count];
    lane->receives[lane->receive_count++] = (struct receive){letter, tag, in};
    const int from = letter ? letter->from : MPI_ANY_SOURCE;
    MPI_Message message;
    *request = MPI_REQUEST_NULL;
    if (form == BLOCKING) {
        MPI_Recv(in.data, in.count, types[layout], from, tag, lane->comm, status);
    } else if (form == PROBED) {
        MPI_Probe(from, tag, lane->comm, status);
        MPI_Recv(in.data, in.count, types[layout], status->MPI_SOURCE, status->MPI_TAG, lane->comm,
                 MPI_STATUS_IGNORE);
    } else if (form == MATCH_PROBED) {
        MPI_Mprobe(from, tag, lane->comm, &message, status);
        MPI_Imrecv(in.data, in.count, types[layout], &message, request);
    } else if (form == PERSISTENT) {
        MPI_Recv_init(in.data, in.count, types[layout], from, tag, lane->comm, request);
        MPI_Start(request);
    } else {
        MPI_Irecv(in.data, in.count, types[layout], from, tag, lane->comm, request);
    }
}

static void post_named(struct lane *lane, const struct letter *wish)
{
    if (wish->claimed)
        return;
    const int tag = draw(4) ? wish->tag : MPI_ANY_TAG;
    struct letter *letter = claim(lane, wish->from, wish->to, tag);
    post(lane, letter->to, letter, tag, letter < lane->letters + lane->sent);
}

/* Those that name a tag come first, so whichever way the senders' race goes, each is matched. */
static void post_wild(struct lane *lane)
{
    const int named_tags = draw(TAGS + 1);
    for (int any_tag = 0; any_tag < 2; any_tag++)
        for (const struct letter *it = lane->letters; it < lane->letters + lane->letter_count; it++)
            if (!it->claimed && any_tag == (it->tag >= named_tags))
                post(lane, it->to, NULL, any_tag ? MPI_ANY_TAG : it->tag,
                     lane->sent == lane->letter_count);
}

/* ---- Cancels ---- */

static void post_gamble(struct lane *lane, struct gamble *gamble)
{
    const struct letter *letter = &gamble->letter;
    if (!gamble->in.data)
        gamble->in = take_buffer(lane, letter->bytes, letter->layout);
    MPI_Irecv(gamble->in.data, gamble->in.count, types[letter->layout], letter->from, letter->tag,
              lane->gambling, &gamble->receive);
}

static void step_sender(struct lane *lane, struct gamble *gamble)
{
    if (gamble->stage == UNSENT) {
        const enum mode mode = (enum mode)draw(BUFFERED);
        start_send(lane, &gamble->letter, mode, draw(4) ? NONBLOCKING : PERSISTENT, lane->gambling);
    } else if (gamble->stage == SENT && gamble->letter.from == world_rank) {
        MPI_Cancel(&gamble->letter.send);
    }
    gamble->stage += gamble->stage != CANCELLED;
}

/* Posts the receive; or cancels it, and posts another if that worked. */
static void step_receiver(struct lane *lane, struct gamble *gamble)
{
    if (gamble->letter.to != world_rank)
        return;
    bool posts = !gamble->in.data;
    if (gamble->receive != MPI_REQUEST_NULL) {
        MPI_Cancel(&gamble->receive);
        posts = finish(&gamble->receive, &gamble->status);
    }
    if (posts)
        post_gamble(lane, gamble);
}

/* The two ends must agree on each outcome. This also keeps the rounds apart. */
static void settle_gambles(struct lane *lane)
{
    unsigned cancelled = 0;
    for (int i = 0; i < lane->gamble_count; i++)
        cancelled |= (unsigned)finish_send(&lane->gambles[i].letter) << i;
    MPI_Request agreement;
    MPI_Iallreduce(MPI_IN_PLACE, &cancelled, 1, MPI_UNSIGNED, MPI_BOR, lane->comm, &agreement);
    wander();
    MPI_Wait(&agreement, MPI_STATUS_IGNORE);
    for (int i = 0; i < lane->gamble_count; i++) {
        struct gamble *gamble = &lane->gambles[i];
        const bool gone = cancelled >> i & 1;
        lane->cancelled += gone;
        lane->too_late += !gone;
        if (gamble->letter.to != world_rank)
            continue;
        CHECK(gone || gamble->in.data, "a send that nothing matched was not cancelled");
        if (gone && !gamble->in.data)
            post_gamble(lane, gamble);
        if (gone && gamble->receive != MPI_REQUEST_NULL)
            MPI_Cancel(&gamble->receive);
        const bool empty =
            gamble->receive != MPI_REQUEST_NULL && finish(&gamble->receive, &gamble->status);
        CHECK(empty == gone, "the ends disagree on whether a send was cancelled");
        if (!gone)
            check_arrival(gamble->in, &gamble->status, &gamble->letter);
    }
}

/* ---- Rounds ---- */

static void finish_receives(struct lane *lane)
{
    MPI_Status statuses[MOST_LETTERS];
    const int count = lane->receive_count, manner = draw(3);
    for (int indices[MOST_LETTERS], done = manner ? 0 : MPI_UNDEFINED; done != MPI_UNDEFINED;) {
        (manner == 1 ? MPI_Waitsome : MPI_Testsome)(count, lane->requests, &done, indices,
                                                    statuses);
        for (int i = 0; i < done; i++) {
            lane->statuses[indices[i]] = statuses[i];
            if (lane->requests[indices[i]] != MPI_REQUEST_NULL)
                MPI_Request_free(&lane->requests[indices[i]]);
        }
    }
    for (int i = 0; i < count; i++) {
        const struct receive *receive = &lane->receives[i];
        MPI_Status *status = &lane->statuses[i];
        if (lane->requests[i] != MPI_REQUEST_NULL)
            CHECK(!finish(&lane->requests[i], status), "a receive was cancelled unasked");
        check_arrival(receive->in, status,
                      receive->letter ? receive->letter
                                      : claim(lane, status->MPI_SOURCE, world_rank, receive->tag));
    }
}

static void play_round(struct lane *lane)
{
    draw_round(lane);
    const int count = lane->letter_count, wishes = draw(4) ? count : draw(count);
    const int haste = 1 + draw(15), disorder = 1 << draw(8);
    for (int wished = 0; wished <= wishes || lane->sent < count;) {
        if (lane->sent < count && (wished > wishes || draw(16) < haste))
            send_next(lane);
        else if (wished++ < wishes)
            post_named(lane, &lane->letters[(wished - 1 + draw(disorder)) % count]);
        else
            post_wild(lane);
        if (lane->gamble_count && draw(count) < 2 * lane->gamble_count) {
            struct gamble *gamble = &lane->gambles[draw(lane->gamble_count)];
            (draw(2) ? step_sender : step_receiver)(lane, gamble);
        }
        if (lane->longest > SHORT_LETTERS)
            wander();
        if (draw(512) == 0) {
            MPI_Barrier(lane->comm);
            lane->epoch++;
        }
    }
    for (int i = 0; i < lane->gamble_count; i++)
        while (lane->gambles[i].stage != CANCELLED)
            step_sender(lane, &lane->gambles[i]);
    finish_receives(lane);
    for (int i = 0; i < count; i++)
        if (lane->letters[i].out.data)
            CHECK(!finish_send(&lane->letters[i]), "a send was cancelled unasked");
    settle_gambles(lane);

    /* Long enough for the others to fall asleep. */
    if (draw(512 * world_size) == world_rank)
        usleep(3000);
}

/* ---- The run ---- */

static uint64_t quota; /* of messages, for each lane */

static void *run_lane(void *argument)
{
    struct lane *lane = argument;
    test_random_stream(lane->round * THREADS + (uint64_t)lane->number);
    for (; lane->messages < quota; lane->round++) {
        test_context("thread %d, round %lu", lane->number, lane->round);
        play_round(lane);
    }
    for (size_t at = 0; at < ARENA; at += MARGIN)
        CHECK(!memcmp(lane->arena + at, blank, MARGIN), "a byte was written outside any message");
    return NULL;
}

/* Returns the resident bytes afterwards. */
static long run_lanes(struct lane *lanes, int count, uint64_t messages)
{
    pthread_t threads[THREADS];
    quota = (messages + (uint64_t)count - 1) / (uint64_t)count;
    for (int i = 1; i < count; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, run_lane, &lanes[i]), 0);
    run_lane(lanes);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);

    malloc_trim(0);
    char text[128], *resident;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(text, sizeof text, file) && (resident = strchr(text, ' ')), "no statm");
    fclose(file);
    return strtol(resident, NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void make_materials(void)
{
    memset(blank, BLANK, sizeof blank);
    for (size_t at = 0; at < NOISE; at += sizeof(uint64_t))
        memcpy(noise + at, &(uint64_t){test_random()}, sizeof(uint64_t));
    for (int i = 1; i < LAYOUTS; i++) {
        MPI_Datatype block;
        MPI_Type_contiguous(blocks[i], MPI_BYTE, &block);
        MPI_Type_create_resized(block, 0, blocks[i] + GAP, &types[i]);
        MPI_Type_commit(&types[i]);
        MPI_Type_free(&block);
    }
}

static void soak(int count)
{
    static struct lane lanes[THREADS];
    const char *wanted = getenv("TERN_SOAK_MESSAGES");
    CHECK(wanted, "TERN_SOAK_MESSAGES is not set");
    const uint64_t messages = strtoull(wanted, NULL, 10);
    make_materials();
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int i = 0; i < count; i++) {
        lanes[i].number = i;
        if (uses_mapped_memory())
            MPI_Alloc_mem(ARENA, MPI_INFO_NULL, &lanes[i].arena);
        else
            lanes[i].arena = test_alloc(ARENA);
        memset(lanes[i].arena, BLANK, ARENA);
        MPI_Comm_dup(MPI_COMM_WORLD, &lanes[i].comm);
        MPI_Comm_dup(MPI_COMM_WORLD, &lanes[i].gambling);
    }

    const long warm = run_lanes(lanes, count, messages / 4);
    counters_wind(lanes[0].comm);
    long growth = run_lanes(lanes, count, messages) - warm;
    uint64_t extra = 0;
    for (const char *counter; (counter = counters_unwrapped());) {
        CHECK(extra < MOST_EXTRA_MESSAGES, "%s did not wrap", counter);
        run_lanes(lanes, count, messages + (extra = 2 * extra + 1000));
    }
    MPI_Allreduce(MPI_IN_PLACE, &growth, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    /* A sanitizer keeps freed memory, and looks for leaks itself. */
#if !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__
    CHECK(growth < MOST_GROWTH, "a rank grew by %ld KiB", growth / 1024);
#endif

    uint64_t total = 0, cancelled = 0, too_late = 0;
    for (struct lane *lane = lanes; lane < lanes + count; lane++) {
        int left_over;
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, lane->gambling, &left_over, MPI_STATUS_IGNORE);
        CHECK(!left_over, "a cancelled message has arrived");
        total += lane->messages;
        cancelled += lane->cancelled;
        too_late += lane->too_late;
        MPI_Comm_free(&lane->comm);
        MPI_Comm_free(&lane->gambling);
        if (uses_mapped_memory())
            MPI_Free_mem(lane->arena);
        else
            free(lane->arena);
    }
    for (int i = 1; i < LAYOUTS; i++)
        MPI_Type_free(&types[i]);
    MPI_Buffer_detach(&(void *){NULL}, &(int){0});
    if (world_rank == 0)
        printf("%lu messages, %lu cancels in time and %lu too late, %ld KiB of growth\n", total,
               cancelled, too_late, growth / 1024);
}

static void one_thread(void)
{
    soak(1);
}

static void threads(void)
{
    soak(THREADS);
}

const struct test_case test_cases[] = {
    TEST_BACKGROUND(one_thread, 2), TEST_THREADED(threads, 2), {0}};
