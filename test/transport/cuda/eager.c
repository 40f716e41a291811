/* Short messages to and from a GPU, whose copies are asynchronous. */
#include "test/support/turns.h"
#include "test/transport/cuda/pair.h"

#include <pthread.h>

enum { WINDOW = 32, SHORT = 600, BUFFERED = 7 * KIB };

struct window {
    struct buffer buffers[WINDOW];
    MPI_Request requests[WINDOW];
    unsigned first_message;
};

static void window_create(struct window *window, enum kind kind, size_t bytes)
{
    window->first_message = 0;
    for (int i = 0; i < WINDOW; i++)
        window->buffers[i] = buffer_create(kind, LINE, bytes);
}

static void window_destroy(struct window *window)
{
    for (int i = 0; i < WINDOW; i++)
        buffer_destroy(&window->buffers[i]);
}

/* Rank 0 sends and rank 1 receives. */
static void begin(const struct buffer *buffer, int tag, MPI_Request *request)
{
    if (world_rank == 0)
        MPI_Isend(buffer->address, buffer->count, buffer->type, 1, tag, MPI_COMM_WORLD, request);
    else
        MPI_Irecv(buffer->address, buffer->count, buffer->type, 0, tag, MPI_COMM_WORLD, request);
}

/* Passes the window, and returns what that adds to this rank's counter. */
static long window_pass(struct window *window, const char *counter, bool unexpected)
{
    window->first_message += WINDOW;
    for (unsigned i = 0; world_rank == 0 && i < WINDOW; i++)
        buffer_fill(&window->buffers[i], window->first_message + i, window->buffers[i].bytes);
    const long before = gpu_count(counter);
    const int first = unexpected ? 0 : 1;
    if (world_rank != first)
        MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < WINDOW; i++)
        begin(&window->buffers[i], 0, &window->requests[i]);
    if (world_rank == first)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Waitall(WINDOW, window->requests, MPI_STATUSES_IGNORE);
    const long change = gpu_count(counter) - before;
    for (unsigned i = 0; i < WINDOW; i++)
        buffer_check(&window->buffers[i], window->first_message + i, window->buffers[i].bytes);
    return change;
}

static void a_window_overlaps_its_copies_and_blocks_on_none(void)
{
    INIT_WITH("CUDA_STANDIN_DELAY", "300");
    gpu_needs_standin();
    gpu_start();
    struct window window;
    window_create(&window, DEVICE, SHORT);
    window_pass(&window, "cu", false);
    for (int unexpected = 0; unexpected < 2; unexpected++) {
        gpu_count("most in flight");
        CHECK_EQUAL(window_pass(&window, "cuStreamSynchronize", unexpected), 0);
        const long most = gpu_count("most in flight");
        if (world_rank == 0 || unexpected) /* otherwise that depends on the sender's pace */
            CHECK(most >= WINDOW / 2, "at most %ld copies were under way", most);
    }
    window_destroy(&window);
}

/* These arrive in several packets, or are read from the sender's heap. */
static void longer_eager_messages_from_the_host_block_no_receiver(void)
{
    gpu_start();
    for (size_t bytes = BUFFERED; bytes <= 28 * KIB; bytes *= 2) {
        struct window window;
        window_create(&window, world_rank ? DEVICE : HOST, bytes);
        window_pass(&window, "cu", false);
        char *data;
        MPI_Alloc_mem(64 * KIB, MPI_INFO_NULL, &data);
        for (int unexpected = 0; unexpected < 2; unexpected++)
            CHECK_COUNT(window_pass(&window, "cuStreamSynchronize", unexpected), 0);

        struct buffer *buffer = &window.buffers[0];
        for (unsigned message = 1; message <= 4; message++) {
            const long waits = gpu_count("cuStreamSynchronize");
            if (world_rank == 0) {
                buffer_fill(buffer, message, bytes);
                MPI_Send(memcpy(data, buffer->address, bytes), (int)bytes, MPI_BYTE, 1, 0,
                         MPI_COMM_WORLD);
            } else {
                MPI_Recv(buffer->address, (int)bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
            }
            CHECK_COUNT(gpu_count("cuStreamSynchronize"), waits);
            buffer_check(buffer, message, bytes);
            MPI_Barrier(MPI_COMM_WORLD);
        }
        MPI_Free_mem(data);
        window_destroy(&window);
    }
}

static void a_short_message_takes_few_driver_calls(void)
{
    /* Two about the buffer, a push and a pop, the copy and its event. The rest ask whether the
     * copy has ended, or only set the thread's mode for graph captures. */
    enum { MOST_CALLS = 6 };
    INIT_WITH("CUDA_STANDIN_DELAY", "1", "TERN_MCA_mpi_background_progress", "false");
    gpu_needs_standin();
    gpu_start();
    struct window window;
    window_create(&window, DEVICE, SHORT);
    window_pass(&window, "cu", true);
    long queries = -gpu_count("cuEventQuery"), modes = -gpu_count("cuThreadExchange");
    const long all = window_pass(&window, "cu", true);
    queries += gpu_count("cuEventQuery");
    modes += gpu_count("cuThreadExchange");
    CHECK(all - queries - modes <= MOST_CALLS * WINDOW && queries <= 3 * WINDOW &&
              modes <= 2 * (queries + WINDOW),
          "%ld calls for %d messages, with %ld queries and %ld changes of mode", all, WINDOW,
          queries, modes);
    CHECK_EQUAL(window_pass(&window, "copies", false), WINDOW);
    CHECK_EQUAL(window_pass(&window, "cuMemHost", false), 0);
    window_destroy(&window);
}

/* All have one tag, so only their order says which receive gets which. There are more than the
 * slots hold. */
static void messages_of_any_memory_and_length_keep_their_order(void)
{
    enum { COUNT = 400 };
    static const enum kind kinds[] = {HOST, DEVICE, DEVICE, DEVICE, MANAGED, OTHER_CONTEXT};
    static struct buffer buffers[COUNT];
    static MPI_Request requests[COUNT];
    gpu_start();
    for (int unexpected = 0; unexpected < 2; unexpected++) {
        for (unsigned i = 0; i < COUNT; i++) {
            const enum kind ends[] = {kinds[test_random() % 6], kinds[test_random() % 6]};
            const size_t bytes = 1 + test_random() % (i % 50 ? 16 * KIB : 200 * KIB);
            const enum kind kind = gpu_offers(ends[world_rank]) ? ends[world_rank] : DEVICE;
            buffers[i] = buffer_create(kind, LINE, bytes);
            buffer_fill(&buffers[i], i, world_rank == 0 ? bytes : 0);
        }
        if (world_rank == unexpected)
            MPI_Barrier(MPI_COMM_WORLD);
        for (int i = 0; i < COUNT; i++)
            begin(&buffers[i], 0, &requests[i]);
        if (world_rank != unexpected)
            MPI_Barrier(MPI_COMM_WORLD);
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
        for (unsigned i = 0; i < COUNT; i++) {
            buffer_check(&buffers[i], i, buffers[i].bytes);
            buffer_destroy(&buffers[i]);
        }
    }
}

/* Each message has a part of one allocation, and is the number of that part. */
static void a_window_may_be_longer_than_the_slots(void)
{
    enum { COUNT = 1500 };
    static int numbers[COUNT];
    static MPI_Request requests[COUNT];
    INIT_WITH("CUDA_STANDIN_DELAY", "50");
    gpu_start();
    int *items = gpu_allocate(DEVICE, sizeof numbers);
    for (int i = 0; i < COUNT; i++)
        numbers[i] = world_rank == 0 ? i : -1;
    gpu_copy(DEVICE, items, numbers, sizeof numbers);
    const long waits = gpu_count("cuStreamSynchronize");
    if (world_rank == 1)
        MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < COUNT; i++)
        begin(&(struct buffer){.address = items + i, .count = 1, .type = MPI_INT}, 0, &requests[i]);
    if (world_rank == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    /* A receive cannot leave its packet waiting, but one synchronous copy frees every slot. */
    CHECK(gpu_count("cuStreamSynchronize") - waits <= 4 * world_rank, "%ld copies blocked",
          gpu_count("cuStreamSynchronize") - waits);
    gpu_copy(DEVICE, numbers, items, sizeof numbers);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(numbers[i], i);
    gpu_free(DEVICE, items, sizeof numbers);
}

static void a_send_can_be_cancelled_while_it_is_copied(void)
{
    INIT_WITH("CUDA_STANDIN_DELAY", "100000", "TERN_MCA_mpi_background_progress", "false");
    gpu_start();
    struct window window;
    window_create(&window, DEVICE, SHORT);
    for (unsigned i = 0; world_rank == 0 && i < WINDOW; i++)
        buffer_fill(&window.buffers[i], i, SHORT);
    for (int i = 0; world_rank == 0 && i < WINDOW; i++)
        begin(&window.buffers[i], i, &window.requests[i]);
    for (int i = 0, cancelled; world_rank == 0 && i < WINDOW; i += 2) {
        MPI_Status status;
        MPI_Cancel(&window.requests[i]);
        MPI_Wait(&window.requests[i], &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled, "send %d was not cancelled", i);
        buffer_fill(&window.buffers[i], 0, 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        MPI_Waitall(WINDOW, window.requests, MPI_STATUSES_IGNORE);
    for (int i = 1; world_rank == 1 && i < WINDOW; i += 2) {
        MPI_Status status;
        MPI_Probe(0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        CHECK_EQUAL(status.MPI_TAG, i);
        begin(&window.buffers[i], i, &window.requests[i]);
    }
    /* It is too late for these, although their data has not landed. */
    for (int i = 1, cancelled; world_rank == 1 && i < WINDOW; i += 2) {
        MPI_Status status;
        MPI_Cancel(&window.requests[i]);
        CU(cuCtxSynchronize());
        MPI_Wait(&window.requests[i], &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(!cancelled, "receive %d was cancelled", i);
        buffer_check(&window.buffers[i], (unsigned)i, SHORT);
    }
    window_destroy(&window);
}

static void a_send_leaves_while_its_sender_computes(void)
{
    need_background();
    gpu_start();
    struct buffer buffer = buffer_create(DEVICE, LINE, SHORT);
    MPI_Request request;
    buffer_fill(&buffer, 1, world_rank == 0 ? SHORT : 0);
    const pid_t peer = begin_turns();
    begin(&buffer, 1, &request);
    if (world_rank == 0)
        await_turn();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (world_rank == 1)
        give_turn(peer);
    buffer_check(&buffer, 1, SHORT);
    buffer_destroy(&buffer);
}

static void *await_answer(void *unused)
{
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return unused;
}

/* The progress thread is parked while another sleeps in MPI, so that one has to do the work. */
static void a_window_leaves_while_another_thread_sleeps_in_mpi(void)
{
    gpu_start();
    struct window window;
    window_create(&window, DEVICE, SHORT);
    for (unsigned i = 0; world_rank == 0 && i < WINDOW; i++)
        buffer_fill(&window.buffers[i], i, SHORT);
    pthread_t sleeper = {0};
    if (world_rank == 0) {
        CHECK_EQUAL(pthread_create(&sleeper, NULL, await_answer, NULL), 0);
        usleep(100000);
    }
    for (int i = 0; i < WINDOW; i++)
        begin(&window.buffers[i], 1, &window.requests[i]);
    if (world_rank == 0)
        pthread_join(sleeper, NULL);
    MPI_Waitall(WINDOW, window.requests, MPI_STATUSES_IGNORE);
    if (world_rank == 1)
        MPI_Send(NULL, 0, MPI_BYTE, 0, 2, MPI_COMM_WORLD);
    for (unsigned i = 0; i < WINDOW; i++)
        buffer_check(&window.buffers[i], i, SHORT);
    window_destroy(&window);
}

static void finalize_ends_the_copies_of_freed_requests(void)
{
    INIT_WITH("CUDA_STANDIN_DELAY", "300");
    gpu_start();
    struct window window;
    window_create(&window, DEVICE, SHORT);
    for (unsigned i = 0; i < WINDOW; i++) {
        buffer_fill(&window.buffers[i], i, world_rank == 0 ? SHORT : 0);
        begin(&window.buffers[i], 0, &window.requests[i]);
        MPI_Request_free(&window.requests[i]);
    }
    MPI_Finalize();
    for (unsigned i = 0; i < WINDOW; i++)
        buffer_check(&window.buffers[i], i, SHORT);
    window_destroy(&window);
}

static void a_receive_above_the_eager_limit_of_devices_goes_on_in_the_background(void)
{
    INIT_WITH("TERN_MCA_accelerator_eager_limit", "100");
    need_background();
    gpu_start();
    struct buffer buffer = buffer_create(DEVICE, LINE, SHORT);
    MPI_Request request;
    buffer_fill(&buffer, 1, world_rank == 0 ? SHORT : 0);
    const pid_t peer = begin_turns();
    begin(&buffer, 1, &request);
    if (world_rank == 1)
        await_turn();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (world_rank == 0)
        give_turn(peer);
    buffer_check(&buffer, 1, SHORT);
    buffer_destroy(&buffer);
}

static void the_eager_limit_of_devices_is_their_own(void)
{
    INIT_WITH("TERN_MCA_accelerator_eager_limit", "1000");
    gpu_start();
    for (int i = 0; i < 4; i++) {
        const bool on_device = i / 2, is_long = i % 2;
        struct buffer buffer = buffer_create(on_device ? DEVICE : HOST, LINE, 1000 + is_long);
        MPI_Request request;
        int done = 0;
        if (world_rank == 0)
            begin(&buffer, 0, &request);
        MPI_Barrier(MPI_COMM_WORLD);
        if (world_rank == 0) {
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
            CHECK_EQUAL(done, !(on_device && is_long));
        }
        MPI_Barrier(MPI_COMM_WORLD);
        if (world_rank == 1)
            begin(&buffer, 0, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        buffer_destroy(&buffer);
    }
}

static void managed_memory_that_is_wanted_on_the_host_needs_no_copy_engine(void)
{
#if CUDA_VERSION >= 12020
    static const CUmemLocation host = {.type = CU_MEM_LOCATION_TYPE_HOST},
                               device = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    enum { NO_HINT, ADVISED, PREFETCHED, ADVISED_BUT_ON_DEVICE, HINTS };
    gpu_start();
    for (int hint = NO_HINT; hint < HINTS; hint++) {
        struct window window;
        window_create(&window, MANAGED, SHORT);
        for (int i = 0; i < WINDOW; i++) {
            const CUdeviceptr memory = (CUdeviceptr)window.buffers[i].memory;
            const size_t size = window.buffers[i].size;
            if (hint == ADVISED || hint == ADVISED_BUT_ON_DEVICE)
                CU(cuMemAdvise_v2(memory, size, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, host));
            if (hint >= PREFETCHED)
                CU(cuMemPrefetchAsync_v2(memory, size, hint == PREFETCHED ? host : device, 0,
                                         NULL));
        }
        test_context("hint %d", hint);
        CHECK_COUNT(window_pass(&window, "copies", false),
                    hint == ADVISED || hint == PREFETCHED ? 0 : WINDOW);
        window_destroy(&window);
    }
#else
    test_skip("this toolkit has older calls for hints");
#endif
}

const struct test_case test_cases[] = {
    TEST_BARE(a_window_overlaps_its_copies_and_blocks_on_none, 2),
    TEST(longer_eager_messages_from_the_host_block_no_receiver, 2),
    TEST_BARE(a_short_message_takes_few_driver_calls, 2),
    TEST(messages_of_any_memory_and_length_keep_their_order, 2),
    TEST_BARE(a_window_may_be_longer_than_the_slots, 2),
    TEST_BARE(a_send_can_be_cancelled_while_it_is_copied, 2),
    TEST_BACKGROUND(a_send_leaves_while_its_sender_computes, 2),
    TEST_THREADED(a_window_leaves_while_another_thread_sleeps_in_mpi, 2),
    TEST_BARE(finalize_ends_the_copies_of_freed_requests, 2),
    TEST_BARE(a_receive_above_the_eager_limit_of_devices_goes_on_in_the_background, 2),
    TEST_BARE(the_eager_limit_of_devices_is_their_own, 2),
    TEST(managed_memory_that_is_wanted_on_the_host_needs_no_copy_engine, 2),
    {0},
};
