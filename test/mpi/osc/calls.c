/* A window as an object, and operations that the random model does not make. */
#include "test/mpi/osc/windows.h"

#include <sys/mman.h>

static void *attribute_of(MPI_Win win, int keyval)
{
    void *value;
    int found;
    MPI_Win_get_attr(win, keyval, &value, &found);
    CHECK(found, "key %d has no value", keyval);
    return value;
}

static void a_window_tells_how_it_was_made(void)
{
    static const int flavors[] = {MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_CREATE,
                                  MPI_WIN_FLAVOR_DYNAMIC};
    for (Flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        Window window = window_open(flavour, 24 + world_rank);
        bool is_dynamic = flavour == DYNAMIC;
        CHECK_EQUAL(attribute_of(window.win, MPI_WIN_BASE), is_dynamic ? MPI_BOTTOM : window.base);
        CHECK_EQUAL(*(MPI_Aint *)attribute_of(window.win, MPI_WIN_SIZE),
                    is_dynamic ? 0 : 24 + world_rank);
        CHECK_EQUAL(*(int *)attribute_of(window.win, MPI_WIN_DISP_UNIT), 1);
        CHECK_EQUAL(*(int *)attribute_of(window.win, MPI_WIN_CREATE_FLAVOR), flavors[flavour]);
        CHECK_EQUAL(*(int *)attribute_of(window.win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
        CHECK_EQUAL(MPI_Win_fromint(MPI_Win_toint(window.win)), window.win);

        char name[MPI_MAX_OBJECT_NAME];
        int length, likeness;
        MPI_Win_get_name(window.win, name, &length);
        CHECK_EQUAL(length, 0);
        MPI_Win_set_name(window.win, "halo");
        MPI_Win_get_name(window.win, name, &length);
        CHECK(strcmp(name, "halo") == 0 && length == 4, "the name is '%s'", name);

        MPI_Group own, world;
        MPI_Win_get_group(window.win, &own);
        MPI_Comm_group(WORLD, &world);
        MPI_Group_compare(own, world, &likeness);
        CHECK_EQUAL(likeness, MPI_IDENT);
        MPI_Group_free(&own);
        MPI_Group_free(&world);
        window_close(&window);
        CHECK_EQUAL(window.win, MPI_WIN_NULL);
    }
}

static int count_deletion(MPI_Win win, int keyval, void *value, void *extra)
{
    (void)keyval;
    CHECK_EQUAL(*(int *)attribute_of(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    ++*(int *)value;
    return *(int *)extra;
}

static void attributes_are_deleted_while_the_window_still_works(void)
{
    int keyval, deletions = 0, verdict = MPI_ERR_OTHER;
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &keyval, &verdict);
    MPI_Win_set_attr(win, keyval, &deletions);
    CHECK_CLASS(MPI_Comm_set_attr(WORLD, keyval, NULL), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Win_set_attr(win, MPI_WIN_SIZE, NULL), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Win_free(&win), MPI_ERR_OTHER);
    CHECK_EQUAL(attribute_of(win, keyval), &deletions);
    verdict = MPI_SUCCESS;
    MPI_Win_free_keyval(&keyval);
    CHECK_EQUAL(MPI_Win_free(&win), MPI_SUCCESS);
    CHECK_EQUAL(deletions, 2);
}

static void check_hint(MPI_Win win, const char *key, const char *wanted)
{
    char value[64] = "";
    MPI_Info info;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &(int){0});
    CHECK(strcmp(value, wanted) == 0, "%s is '%s', not '%s'", key, value, wanted);
    MPI_Info_free(&info);
}

static void hints_are_kept_and_memory_is_aligned_as_they_ask(void)
{
    enum { ALIGNMENT = 1 << 21 };
    for (int shared = 0; shared < 2; shared++) {
        MPI_Info info;
        MPI_Comm host;
        MPI_Win win;
        void *base;
        MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
        MPI_Info_create(&info);
        MPI_Info_set(info, "mpi_minimum_memory_alignment", "2097152");
        MPI_Info_set(info, "alloc_shared_noncontig", "true");
        MPI_Info_set(info, "accumulate_ordering", "waw,rar");
        (shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(100, 1, info, host, &base, &win);
        MPI_Info_free(&info);
        CHECK_EQUAL((uintptr_t)base % ALIGNMENT, 0);
        check_hint(win, "accumulate_ordering", "rar,waw");
        check_hint(win, "accumulate_ops", "same_op_no_op");
        check_hint(win, "no_locks", "false");
        MPI_Info_create(&info);
        MPI_Info_set(info, "no_locks", "true");
        MPI_Win_set_info(win, info);
        MPI_Info_free(&info);
        check_hint(win, "no_locks", "true");
        check_hint(win, "mpi_minimum_memory_alignment", "2097152");
        MPI_Win_free(&win);
        MPI_Comm_free(&host);
    }
}

/* A query gives either memory that works, or none. */
static void any_window_but_a_dynamic_one_can_be_queried(void)
{
    for (Flavour flavour = 0; flavour < DYNAMIC; flavour++) {
        Window window = window_open(flavour, sizeof(long));
        *(long *)window.base = 50 + world_rank;
        MPI_Win_fence(0, window.win);
        for (int rank = 0; rank < world_size; rank++) {
            long *base;
            MPI_Aint size, unit;
            MPI_Win_shared_query_c(window.win, rank, &size, &unit, &base);
            CHECK(size == sizeof(long) || (size == 0 && rank != world_rank), "size %ld",
                  (long)size);
            CHECK_EQUAL(size ? *base : (long)base, size ? 50 + rank : 0);
        }
        window_close(&window);
    }
}

/* The pages between the two blocks are never touched. */
static void a_layout_may_span_more_than_four_gigabytes(void)
{
    const MPI_Aint far = (MPI_Aint)5 << 30;
    char *base = mmap(NULL, (size_t)far + 4096, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(base != MAP_FAILED, "no address space");
    long out[2] = {1 + world_rank, 3 + world_rank}, in[2];
    MPI_Datatype ends;
    MPI_Win win;
    MPI_Type_create_hvector_c(2, 1, far, MPI_LONG, &ends);
    MPI_Type_commit(&ends);
    MPI_Win_create_c(base, far + 4096, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Accumulate_c(out, 2, MPI_LONG, 1 - world_rank, 8, 1, ends, MPI_SUM, win);
    MPI_Get_accumulate_c(NULL, 0, MPI_DATATYPE_NULL, in, 2, MPI_LONG, 1 - world_rank, 8, 1, ends,
                         MPI_NO_OP, win);
    MPI_Fetch_and_op(out, &(long){0}, MPI_LONG, 1 - world_rank, far + 16, MPI_REPLACE, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK_EQUAL(in[1], out[1]);
    CHECK_EQUAL(*(long *)(base + far + 8), 4 - world_rank);
    CHECK_EQUAL(*(long *)(base + far + 16), 2 - world_rank);
    MPI_Win_free(&win);
    MPI_Type_free(&ends);
    munmap(base, (size_t)far + 4096);
}

/* More are started than a channel keeps under way. */
static void many_requests_complete_in_any_order(void)
{
    enum { COUNT = 3000 };
    for (Flavour flavour = 0; flavour < FLAVOURS; flavour++) {
        Window window = window_open(flavour, sizeof(long));
        MPI_Request *requests = test_alloc(COUNT * sizeof(MPI_Request));
        long *tickets = test_alloc(COUNT * sizeof(long)), one = 1;
        int peer = 1 - world_rank;
        MPI_Win_lock_all(0, window.win);
        for (int i = 0; i < COUNT; i++)
            MPI_Rget_accumulate(&one, 1, MPI_LONG, &tickets[i], 1, MPI_LONG, peer,
                                at(&window, peer, 0), 1, MPI_LONG, MPI_SUM, window.win,
                                &requests[i]);
        MPI_Request_free(&requests[0]);
        for (int i = COUNT - 1; i > COUNT / 2; i--) {
            for (int done = 0; !done;)
                MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
            CHECK_EQUAL(tickets[i], i);
        }
        MPI_Win_unlock_all(window.win);
        window_close(&window);
        CHECK_EQUAL(MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
        for (int i = 0; i < COUNT; i++)
            CHECK_EQUAL(tickets[i], i);
        free(requests);
        free(tickets);
    }
}

static void nothing_happens_at_proc_null_or_in_an_empty_group(void)
{
    Window window = window_open(CREATED, sizeof(long));
    long value = 7;
    MPI_Request request;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, MPI_PROC_NULL, 0, window.win);
    MPI_Rget(&value, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, window.win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Fetch_and_op(&(long){1}, &value, MPI_LONG, MPI_PROC_NULL, 0, MPI_SUM, window.win);
    MPI_Win_flush(MPI_PROC_NULL, window.win);
    MPI_Win_flush_all(window.win);
    MPI_Win_unlock(MPI_PROC_NULL, window.win);
    CHECK_EQUAL(value, 7);
    int ended;
    MPI_Win_post(MPI_GROUP_EMPTY, 0, window.win);
    MPI_Win_start(MPI_GROUP_EMPTY, 0, window.win);
    MPI_Win_complete(window.win);
    MPI_Win_test(window.win, &ended);
    CHECK_EQUAL(ended, true);
    window_close(&window);
}

const struct test_case test_cases[] = {
    TEST(a_window_tells_how_it_was_made, 2),
    TEST(attributes_are_deleted_while_the_window_still_works, 1),
    TEST(hints_are_kept_and_memory_is_aligned_as_they_ask, 3),
    TEST(any_window_but_a_dynamic_one_can_be_queried, 3),
    TEST(a_layout_may_span_more_than_four_gigabytes, 2),
    TEST(many_requests_complete_in_any_order, 2),
    TEST(nothing_happens_at_proc_null_or_in_an_empty_group, 1),
    {0},
};
