/* A mistake gets its class and a message with the values, and writes nothing. */
#include "test/mpi/osc/windows.h"

static Window lenient_window(Flavour flavour, MPI_Aint bytes)
{
    Window window = window_open(flavour, bytes);
    MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
    return window;
}

#define SUCCEEDS(call) CHECK_EQUAL(call, MPI_SUCCESS)

static void check_message(int code, const char *part)
{
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    CHECK(strstr(text, part), "'%s' lacks '%s'", text, part);
}

static void close_untouched(Window *window, size_t bytes)
{
    MPI_Barrier(WORLD);
    begin_local(window);
    for (size_t i = 0; i < bytes; i++)
        CHECK(((const char *)window->base)[i] == 0, "byte %zu was written", i);
    end_local(window);
    window_close(window);
}

enum operation { PUT, GET, ACCUMULATE, GET_ACCUMULATE, OPERATIONS };

/* The error of the call, or else of the flush. */
static int try_access(MPI_Win win, enum operation operation, int rank, MPI_Aint there, int longs,
                      MPI_Datatype type)
{
    long *out = test_alloc(longs * sizeof(long)), *in = test_alloc(longs * sizeof(long));
    memset(out, 1, longs * sizeof(long));
    memset(in, 1, longs * sizeof(long));
    int error = operation == PUT   ? MPI_Put(out, longs, MPI_LONG, rank, there, 1, type, win)
                : operation == GET ? MPI_Get(in, longs, MPI_LONG, rank, there, 1, type, win)
                : operation == ACCUMULATE
                    ? MPI_Accumulate(out, longs, MPI_LONG, rank, there, 1, type, MPI_SUM, win)
                    : MPI_Get_accumulate(out, longs, MPI_LONG, in, longs, MPI_LONG, rank, there, 1,
                                         type, MPI_SUM, win);
    if (!error)
        error = MPI_Win_flush(rank, win);
    CHECK(memcmp(in, out, longs * sizeof(long)) == 0, "the result buffer was written");
    free(out);
    free(in);
    return error;
}

/* Each access lies in the window but for its first byte, or its last. */
static void an_access_outside_the_window_writes_nothing(void)
{
    enum { LONGS = 60000, BYTES = 2 * LONGS * sizeof(long) };
    static const int counts[] = {1, 100, LONGS};
    for (Flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        Window window = lenient_window(flavour, BYTES);
        MPI_Win_lock_all(0, window.win);
        for (int way = 0; way < 2 * 2 * LENGTH(counts) * OPERATIONS; way++) {
            int rank = way % 2, stride = 1 + way / 2 % 2, count = counts[way / 4 % LENGTH(counts)];
            enum operation operation = way / 4 / LENGTH(counts);
            MPI_Aint lb, span;
            MPI_Datatype type;
            test_context("%s window, way %d", flavour_names[flavour], way);
            MPI_Type_vector(count, 1, stride, MPI_LONG, &type);
            MPI_Type_commit(&type);
            MPI_Type_get_extent(type, &lb, &span);
            MPI_Aint start = window.start[rank];
            int code = CHECK_CLASS(
                try_access(window.win, operation, rank, start + BYTES - span + 1, count, type),
                MPI_ERR_RMA_RANGE);
            check_message(code, flavour == DYNAMIC ? "has not attached" : "has 960000");
            CHECK_CLASS(try_access(window.win, operation, rank, start - 1, count, type),
                        flavour == DYNAMIC ? MPI_ERR_RMA_RANGE : MPI_ERR_DISP);
            MPI_Type_free(&type);
        }
        SUCCEEDS(MPI_Win_unlock_all(window.win));
        close_untouched(&window, BYTES);
    }
}

static void each_rank_has_its_own_size_and_unit(void)
{
    int *base, value = 9;
    MPI_Win win;
    MPI_Win_allocate(world_rank ? 64 : 0, world_rank ? 16 : 1, MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, win);
    CHECK_CLASS(MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Put(&value, 1, MPI_INT, 1, 4, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Put(&value, 1, MPI_INT, 1, (MPI_Aint)1 << 60, 1, MPI_INT, win),
                MPI_ERR_RMA_RANGE);
    SUCCEEDS(MPI_Put(&value, 1, MPI_INT, 1, 2 + world_rank, 1, MPI_INT, win));
    SUCCEEDS(MPI_Win_fence(0, win));
    CHECK(!world_rank || (base[8] == 9 && base[12] == 9), "a put missed");
    MPI_Win_free(&win);
}

static void memory_that_was_detached_is_outside(void)
{
    enum { LONGS = 1000 };
    Window window = lenient_window(DYNAMIC, LONGS * sizeof(long));
    long *in = test_alloc(LONGS * sizeof(long));
    int peer = 1 - world_rank;
    CHECK_CLASS(MPI_Win_attach(window.win, (char *)window.base + 8, 8), MPI_ERR_RMA_ATTACH);
    CHECK_CLASS(MPI_Win_detach(window.win, (char *)window.base + 8), MPI_ERR_BASE);
    MPI_Win_lock_all(0, window.win);
    for (int round = 0; round < 2; round++) {
        MPI_Request request;
        SUCCEEDS(MPI_Rget(in, LONGS, MPI_LONG, peer, window.start[peer], LONGS, MPI_LONG,
                          window.win, &request));
        CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), round ? MPI_ERR_RMA_RANGE : MPI_SUCCESS);
        CHECK_CLASS(MPI_Win_flush(peer, window.win), round ? MPI_ERR_RMA_RANGE : MPI_SUCCESS);
        MPI_Barrier(WORLD);
        SUCCEEDS(round ? MPI_Win_attach(window.win, window.base, 8)
                       : MPI_Win_detach(window.win, window.base));
        MPI_Barrier(WORLD);
    }
    SUCCEEDS(MPI_Win_unlock_all(window.win));
    free(in);
    window_close(&window);
}

/* The put may still be under way when the region is detached, as nothing has flushed it. */
static void another_regions_transfer_keeps_no_key_alive(void)
{
    enum { SHORT = 1 << 20, LONG = 32 << 20 };
    Window window = lenient_window(DYNAMIC, LONG);
    char *other = test_alloc(SHORT), *out = test_alloc(LONG);
    MPI_Aint there;
    MPI_Win_attach(window.win, other, SHORT);
    MPI_Get_address(other, &there);
    MPI_Bcast(&there, 1, MPI_AINT, 1, WORLD);
    MPI_Win_lock_all(0, window.win);
    if (world_rank == 0)
        MPI_Put(out, LONG, MPI_BYTE, 1, window.start[1], LONG, MPI_BYTE, window.win);
    for (int round = 0; round < 2; round++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (world_rank == 0)
            MPI_Rget(other, SHORT, MPI_BYTE, 1, there, SHORT, MPI_BYTE, window.win, &request);
        CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE),
                    round && !world_rank ? MPI_ERR_RMA_RANGE : MPI_SUCCESS);
        MPI_Barrier(WORLD);
        if (round == 0)
            SUCCEEDS(MPI_Win_detach(window.win, other));
        MPI_Barrier(WORLD);
    }
    CHECK_CLASS(MPI_Win_unlock_all(window.win), world_rank ? MPI_SUCCESS : MPI_ERR_RMA_RANGE);
    free(other);
    free(out);
    window_close(&window);
}

/* The target sleeps in every second round, so that the origin searches the table itself. */
static void regions_come_and_go_in_any_order(void)
{
    enum { REGIONS = 300 };
    long words[2 * REGIONS];
    bool is_attached[REGIONS] = {0};
    MPI_Aint start;
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Get_address(words, &start);
    MPI_Bcast(&start, 1, MPI_AINT, 1, WORLD);
    for (int round = 0; round < 4; round++) {
        for (int change = 0; change < REGIONS; change++) {
            int i = (int)(test_random() % REGIONS);
            words[2 * i] = i;
            SUCCEEDS(is_attached[i] ? MPI_Win_detach(win, &words[2 * i])
                                    : MPI_Win_attach(win, &words[2 * i], sizeof(long)));
            is_attached[i] = !is_attached[i];
        }
        MPI_Barrier(WORLD);
        sleep_ms(world_rank == 1 && round % 2 ? 30 : 0);
        MPI_Win_lock_all(0, win);
        for (int turn = 0; turn < 2 * REGIONS; turn++) {
            int i = turn % REGIONS;
            long value = -1;
            if (is_attached[i] != (turn < REGIONS))
                continue;
            int error = MPI_Get(&value, 1, MPI_LONG, 1, start + 2 * i * (MPI_Aint)sizeof(long), 1,
                                MPI_LONG, win);
            CHECK_EQUAL(error ? error : MPI_Win_flush(1, win),
                        is_attached[i] ? MPI_SUCCESS : MPI_ERR_RMA_RANGE);
            CHECK_EQUAL(value, is_attached[i] ? i : -1);
        }
        SUCCEEDS(MPI_Win_unlock_all(win));
        MPI_Barrier(WORLD);
    }
    MPI_Win_free(&win);
}

static int put_one(const Window *window, int rank)
{
    static const long one = 1;
    return MPI_Put(&one, 1, MPI_LONG, rank, window->start[rank], 1, MPI_LONG, window->win);
}

/* An operation has been let through before each epoch ends, so a stale permission would show. */
static void an_access_outside_an_epoch_writes_nothing(void)
{
    for (Flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        Window window = lenient_window(flavour, sizeof(long));
        MPI_Win win = window.win;
        MPI_Group world, self;
        int peer = 1 - world_rank;
        long value;
        check_message(CHECK_CLASS(put_one(&window, peer), MPI_ERR_RMA_SYNC),
                      peer ? "to rank 1" : "to rank 0");

        MPI_Win_fence(0, win);
        MPI_Get(&value, 1, MPI_LONG, peer, window.start[peer], 1, MPI_LONG, win);
        CHECK_CLASS(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_flush(peer, win), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_free(&window.win), MPI_ERR_RMA_SYNC);
        SUCCEEDS(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
        CHECK_CLASS(put_one(&window, peer), MPI_ERR_RMA_SYNC);

        MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win);
        MPI_Win_lock(MPI_LOCK_SHARED, world_rank, 0, win);
        get_long(&window, peer, 0);
        CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
        SUCCEEDS(MPI_Win_unlock(peer, win));
        CHECK_CLASS(put_one(&window, peer), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_flush(peer, win), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_unlock(peer, win), MPI_ERR_RMA_SYNC);
        SUCCEEDS(MPI_Win_unlock(world_rank, win));

        MPI_Win_lock_all(0, win);
        get_long(&window, peer, 0);
        CHECK_CLASS(MPI_Win_unlock(peer, win), MPI_ERR_RMA_SYNC);
        SUCCEEDS(MPI_Win_unlock_all(win));
        CHECK_CLASS(put_one(&window, peer), MPI_ERR_RMA_SYNC);

        MPI_Comm_group(WORLD, &world);
        MPI_Group_incl(world, 1, &world_rank, &self);
        CHECK_CLASS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
        MPI_Win_post(self, 0, win);
        MPI_Win_start(self, 0, win);
        CHECK_CLASS(MPI_Win_post(self, 0, win), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_start(self, 0, win), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(put_one(&window, peer), MPI_ERR_RMA_SYNC);
        MPI_Get(&value, 1, MPI_LONG, world_rank, window.start[world_rank], 1, MPI_LONG, win);
        SUCCEEDS(MPI_Win_complete(win));
        CHECK_CLASS(put_one(&window, world_rank), MPI_ERR_RMA_SYNC);
        SUCCEEDS(MPI_Win_wait(win));
        MPI_Group_free(&self);
        MPI_Group_free(&world);
        close_untouched(&window, sizeof(long));
    }
}

static void never_called(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
    CHECK(false, "a user's operation was applied");
}

static void bad_arguments_get_their_classes(void)
{
    Window window = lenient_window(ALLOCATED, 64);
    MPI_Win win = window.win;
    MPI_Datatype loose, mixed;
    MPI_Op op;
    long data[4] = {1, 2, 3, 4};
    MPI_Type_contiguous(2, MPI_LONG, &loose);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8},
                           (MPI_Datatype[]){MPI_LONG, MPI_DOUBLE}, &mixed);
    MPI_Type_commit(&mixed);
    MPI_Op_create(never_called, true, &op);
    CHECK_CLASS(MPI_Win_lock(0, 0, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, MPI_ANY_SOURCE, 0, win), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Win_fence(1, win), MPI_ERR_ASSERT);
    CHECK_CLASS(MPI_Win_attach(win, data, 8), MPI_ERR_RMA_FLAVOR);
    CHECK_CLASS(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN);
    MPI_Win_lock_all(0, win);
    get_long(&window, 0, 0);
    CHECK_CLASS(MPI_Put(data, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Put(data, -1, MPI_LONG, 0, 0, -1, MPI_LONG, win), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Put(NULL, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Put(data, 2, MPI_LONG, 0, 0, 1, loose, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Put(data, 2, MPI_LONG, 0, 0, 1, MPI_LONG, win), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Get(data, 1, MPI_LONG, 0, 0, 2, MPI_LONG, win), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Accumulate(data, 1, MPI_LONG, 0, 0, 1, MPI_LONG, op, win), MPI_ERR_OP);
    CHECK_CLASS(MPI_Accumulate(data, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_NO_OP, win), MPI_ERR_OP);
    CHECK_CLASS(MPI_Accumulate(data, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, MPI_BOR, win), MPI_ERR_OP);
    CHECK_CLASS(MPI_Accumulate(data, 1, MPI_DOUBLE, 0, 0, 1, MPI_LONG, MPI_SUM, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Accumulate(data, 1, mixed, 0, 0, 1, mixed, MPI_REPLACE, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Fetch_and_op(data, data + 1, MPI_LONG, 0, 0, MPI_OP_NULL, win), MPI_ERR_OP);
    CHECK_CLASS(MPI_Compare_and_swap(data, data + 1, data + 2, MPI_DOUBLE, 0, 0, win),
                MPI_ERR_TYPE);
    SUCCEEDS(MPI_Win_unlock_all(win));
    CHECK_EQUAL(data[0] + data[1] + data[2], 6);
    MPI_Op_free(&op);
    MPI_Type_free(&loose);
    MPI_Type_free(&mixed);
    close_untouched(&window, 64);
}

static void a_creation_that_one_rank_refuses_fails_on_all(void)
{
    bool is_wrong = world_rank == 1;
    long memory;
    void *base;
    MPI_Win win;
    int code = CHECK_CLASS(
        MPI_Win_allocate(is_wrong ? -8 : 8, 1, MPI_INFO_NULL, WORLD, &base, &win), MPI_ERR_SIZE);
    check_message(code, is_wrong ? "-8" : "on rank 1");
    CHECK_EQUAL(win, MPI_WIN_NULL);
    CHECK_CLASS(MPI_Win_create(&memory, 8, !is_wrong, MPI_INFO_NULL, WORLD, &win), MPI_ERR_DISP);
    CHECK_CLASS(MPI_Win_create(is_wrong ? NULL : &memory, 8, 1, MPI_INFO_NULL, WORLD, &win),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, is_wrong ? NULL : &win), MPI_ERR_ARG);

    /* Where the test has several hosts, they cannot share a window. */
    MPI_Comm host;
    int neighbours;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &neighbours);
    MPI_Comm_free(&host);
    if (!CHECK_CLASS(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, WORLD, &base, &win),
                     neighbours < world_size ? MPI_ERR_RMA_SHARED : MPI_SUCCESS))
        MPI_Win_free(&win);
}

static MPI_Win handled;
static int handlings;

static void note_error(MPI_Win *win, int *code, ...)
{
    (void)code;
    handled = *win;
    handlings++;
}

static void errors_go_to_the_windows_handler(void)
{
    Window window = window_open(DYNAMIC, 8);
    MPI_Errhandler handler;
    MPI_Request request;
    int peer = 1 - world_rank;
    MPI_Win_get_errhandler(window.win, &handler);
    CHECK_EQUAL(handler, MPI_ERRORS_ARE_FATAL);
    MPI_Win_create_errhandler(note_error, &handler);
    CHECK_CLASS(MPI_Comm_set_errhandler(WORLD, handler), MPI_ERR_ERRHANDLER);
    MPI_Win_set_errhandler(window.win, handler);
    MPI_Errhandler_free(&handler);
    MPI_Win_unlock_all(window.win);
    MPI_Win_test(window.win, NULL);
    MPI_Win_call_errhandler(window.win, MPI_ERR_OTHER);
    MPI_Win_lock_all(0, window.win);
    MPI_Win_free(&window.win);
    MPI_Rget(&(long){0}, 1, MPI_LONG, peer, at(&window, peer, 1), 1, MPI_LONG, window.win,
             &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(handlings, 5);
    CHECK_EQUAL(handled, window.win);
    MPI_Win_unlock_all(window.win);
    window_close(&window);
}

const struct test_case test_cases[] = {
    TEST(an_access_outside_the_window_writes_nothing, 2),
    TEST(each_rank_has_its_own_size_and_unit, 2),
    TEST(memory_that_was_detached_is_outside, 2),
    TEST(another_regions_transfer_keeps_no_key_alive, 2),
    TEST(regions_come_and_go_in_any_order, 2),
    TEST(an_access_outside_an_epoch_writes_nothing, 2),
    TEST(bad_arguments_get_their_classes, 1),
    TEST(a_creation_that_one_rank_refuses_fails_on_all, 3),
    TEST(errors_go_to_the_windows_handler, 2),
    {0},
};
