/* What a session offers: process sets, hints, error handlers, and the objects made from it. */
#include "test/mpi/session/opened.h"
#include "test/support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Frees the info. */
static void check_hint(MPI_Info info, const char *key, const char *wanted)
{
    char value[MPI_MAX_INFO_VAL] = "";
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &(int){0});
    CHECK(strcmp(value, wanted) == 0, "%s is '%s', not '%s'", key, value, wanted);
    MPI_Info_free(&info);
}

static int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

static void every_listed_set_makes_a_communicator_of_its_size(void)
{
    static const char *const names[] = {"mpi://WORLD", "mpi://SELF", "tern://HOST"};
    struct opened opened = open_session("sets");
    MPI_Comm host;
    MPI_Comm_split_type(opened.comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    int count, sizes[] = {3, 1, size_of(host)};
    MPI_Session_get_num_psets(opened.session, MPI_INFO_NULL, &count);
    CHECK_EQUAL(count, 3);
    for (int n = 0; n < 3; n++) {
        char name[MPI_MAX_PSET_NAME_LEN], size[16];
        MPI_Session_get_nth_pset(opened.session, MPI_INFO_NULL, n, &(int){sizeof name}, name);
        CHECK(strcmp(name, names[n]) == 0, "set %d is %s", n, name);
        MPI_Comm comm = comm_of_pset(opened.session, name, name);
        CHECK_EQUAL(sum_over(comm, 1), sizes[n]);
        MPI_Info info;
        MPI_Session_get_pset_info(opened.session, name, &info);
        snprintf(size, sizeof size, "%d", sizes[n]);
        check_hint(info, "mpi_size", size);
        MPI_Comm_free(&comm);
    }
    MPI_Comm_free(&host);
    close_session(&opened);
}

static void a_sets_name_is_cut_to_the_room_and_its_whole_length_is_told(void)
{
    MPI_Session session = session_with("", NULL);
    char name[8] = "1234567";
    int length = 0;
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, NULL);
    CHECK_EQUAL(length, sizeof "mpi://WORLD");
    length = 4;
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, name);
    CHECK_EQUAL(length, sizeof "mpi://WORLD");
    CHECK(memcmp(name, "mpi\000567", sizeof name) == 0, "the name is '%s'", name);
    MPI_Session_finalize(&session);
}

static void a_session_gets_the_thread_level_it_asks_for_or_else_the_highest(void)
{
    static const char *const levels[] = {"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", NULL,
                                         "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"};
    for (int i = 0; i < 5; i++) {
        MPI_Session session = session_with("thread_level", levels[i]);
        MPI_Info info;
        MPI_Session_get_info(session, &info);
        check_hint(info, "thread_level", levels[i] ? levels[i] : "MPI_THREAD_MULTIPLE");
        MPI_Session_finalize(&session);
    }
}

static MPI_File open_scratch_file(MPI_Comm comm)
{
    char path[64];
    int id = getpid();
    MPI_File file;
    MPI_Bcast(&id, 1, MPI_INT, 0, comm);
    snprintf(path, sizeof path, "session-%d.tmp", id);
    CHECK_EQUAL(MPI_File_open(comm, path,
                              MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                              MPI_INFO_NULL, &file),
                MPI_SUCCESS);
    return file;
}

static void the_memory_kinds_granted_show_on_all_that_derives_from_the_session(void)
{
    static const char key[] = "mpi_memory_alloc_kinds", granted[] = "mpi:alloc_mem,system,mpi";
    setenv("TERN_MCA_accelerator", "null", 1);
    MPI_Session session = session_with(key, "rocm, mpi:alloc_mem,mpi:tape,,system,system");
    MPI_Comm comm = comm_of_pset(session, "mpi://WORLD", "kinds");
    MPI_File file = open_scratch_file(comm);
    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window);
    MPI_Info infos[4];
    MPI_Session_get_info(session, &infos[0]);
    MPI_Comm_get_info(comm, &infos[1]);
    MPI_File_get_info(file, &infos[2]);
    MPI_Win_get_info(window, &infos[3]);
    for (int i = 0; i < 4; i++)
        check_hint(infos[i], key, granted);
    MPI_Win_free(&window);
    MPI_File_close(&file);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

static void windows_files_and_intercommunicators_work_without_mpi_init(void)
{
    struct opened opened = open_session("objects");
    int *slot, other = 1 - opened.rank, read = -1;
    MPI_Win window;
    MPI_Win_allocate(sizeof *slot, 1, MPI_INFO_NULL, opened.comm, &slot, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&(int){40 + opened.rank}, 1, MPI_INT, other, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK_EQUAL(*slot, 40 + other);
    MPI_Win_free(&window);

    MPI_File file = open_scratch_file(opened.comm);
    MPI_File_write_ordered(file, &(int){50 + opened.rank}, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(opened.comm);
    MPI_File_read_at_all(file, other * (int)sizeof read, &read, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(read, 50 + other);
    MPI_File_close(&file);

    MPI_Group all, own, remote;
    MPI_Comm inter;
    MPI_Comm_group(opened.comm, &all);
    MPI_Group_incl(all, 1, &opened.rank, &own);
    MPI_Group_difference(all, own, &remote);
    MPI_Intercomm_create_from_groups(own, 0, remote, 0, "inter", MPI_INFO_NULL,
                                     MPI_ERRORS_ARE_FATAL, &inter);
    CHECK_EQUAL(sum_over(inter, 60 + opened.rank), 60 + other);
    MPI_Comm_disconnect(&inter);
    MPI_Group_free(&all);
    MPI_Group_free(&own);
    MPI_Group_free(&remote);
    close_session(&opened);
}

static void a_session_converts_to_an_integer_and_back_until_it_ends(void)
{
    MPI_Session first = session_with("", NULL), second = session_with("", NULL);
    int number = MPI_Session_toint(first);
    CHECK_EQUAL(MPI_Session_fromint(number), first);
    CHECK_EQUAL(MPI_Session_fromint(MPI_Session_toint(second)), second);
    MPI_Session_finalize(&first);
    CHECK_EQUAL(first, MPI_SESSION_NULL);
    CHECK_EQUAL(MPI_Session_fromint(number), MPI_SESSION_NULL);
    MPI_Session_finalize(&second);
}

/* ---- Errors ---- */

static MPI_Session blamed;
static int calls;

// NOLINTNEXTLINE(readability-non-const-parameter): the standard fixes the signature
static void note_error(MPI_Session *session, int *code, ...)
{
    (void)code;
    blamed = *session;
    calls++;
}

#define CHECK_RAISED(session, call, error_class)                                                   \
    (calls = 0, CHECK_CLASS(call, error_class), CHECK_EQUAL(calls, 1), CHECK_EQUAL(blamed, session))

static void an_error_in_session_init_goes_to_the_handler_given(void)
{
    MPI_Errhandler handler;
    MPI_Session session;
    MPI_Info info;
    MPI_Session_create_errhandler(note_error, &handler);
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "many");
    CHECK_RAISED(MPI_SESSION_NULL, MPI_Session_init(info, handler, &session), MPI_ERR_INFO_VALUE);
    CHECK_EQUAL(session, MPI_SESSION_NULL);
    CHECK_RAISED(MPI_SESSION_NULL, MPI_Session_init(MPI_INFO_NULL, handler, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Session_init(info, MPI_ERRORS_RETURN, &session), MPI_ERR_INFO_VALUE);
    MPI_Info_free(&info);
    MPI_Errhandler_free(&handler);
    session = session_with("", NULL);
    MPI_Session_finalize(&session);
}

static void a_session_that_cannot_start_returns_its_error_each_time(void)
{
    MPI_Session session;
    setenv("TERN_MCA_pml_ob1_protocol", "pigeon", 1);
    CHECK_CLASS(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session), MPI_ERR_OTHER);
}

static void errors_of_a_session_and_of_its_groups_go_to_its_handler(void)
{
    struct opened opened = open_session("errors");
    MPI_Session session = opened.session;
    MPI_Errhandler handler, held;
    MPI_Session_create_errhandler(note_error, &handler);
    MPI_Session_set_errhandler(session, handler);
    MPI_Session_get_errhandler(session, &held);
    CHECK_EQUAL(held, handler);
    MPI_Errhandler_free(&held);
    MPI_Errhandler_free(&handler);

    MPI_Group all, own, made;
    MPI_Comm copy;
    MPI_Info info;
    CHECK_RAISED(session, MPI_Session_call_errhandler(session, MPI_ERR_OTHER), MPI_SUCCESS);
    CHECK_RAISED(session, MPI_Group_from_session_pset(session, "mpi://MOON", &made), MPI_ERR_ARG);
    CHECK_RAISED(session, MPI_Session_get_pset_info(session, "", &info), MPI_ERR_ARG);
    CHECK_RAISED(session, MPI_Session_get_num_psets(session, MPI_INFO_NULL, NULL), MPI_ERR_ARG);
    CHECK_RAISED(session, MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 3, &(int){0}, NULL),
                 MPI_ERR_ARG);
    MPI_Comm_dup(opened.comm, &copy);
    MPI_Comm_group(copy, &all);
    MPI_Group_union(MPI_GROUP_EMPTY, all, &own);
    CHECK_RAISED(session, MPI_Group_incl(all, 1, &(int){9}, &made), MPI_ERR_RANK);
    CHECK_RAISED(session, MPI_Group_size(own, NULL), MPI_ERR_ARG);
    CHECK_RAISED(session, MPI_Group_union(MPI_GROUP_NULL, own, &made), MPI_ERR_GROUP);
    MPI_Group_free(&all);
    MPI_Group_free(&own);
    MPI_Comm_free(&copy);
    close_session(&opened);
}

static void a_handler_serves_only_the_kind_of_object_it_was_made_for(void)
{
    MPI_Errhandler of_world, of_session;
    MPI_Session session;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &of_world);
    MPI_Session_create_errhandler(note_error, &of_session);
    CHECK_CLASS(MPI_Session_init(MPI_INFO_NULL, of_world, &session), MPI_ERR_ERRHANDLER);
    CHECK_CLASS(MPI_Comm_set_errhandler(MPI_COMM_WORLD, of_session), MPI_ERR_ERRHANDLER);
    CHECK_CLASS(MPI_Session_finalize(&(MPI_Session){MPI_SESSION_NULL}), MPI_ERR_SESSION);
    MPI_Errhandler_free(&of_world);
    MPI_Errhandler_free(&of_session);
}

/* ---- Buffers ---- */

static void a_buffered_send_uses_the_communicators_buffer_then_the_sessions_then_the_processs(void)
{
    struct opened opened = open_session("buffers");
    MPI_Comm_set_errhandler(opened.comm, MPI_ERRORS_RETURN);
    char data[301] = {0}, in[301], buffers[3][300];
    void *detached;
    int size;
    MPI_Comm_attach_buffer(opened.comm, buffers[0], 100);
    MPI_Session_attach_buffer(opened.session, buffers[1], 200);
    MPI_Buffer_attach(buffers[2], 300);
    for (int room = 100; room <= 300; room += 100) {
        CHECK_CLASS(MPI_Bsend(data, room + 1, MPI_CHAR, 0, 0, opened.comm), MPI_ERR_BUFFER);
        CHECK_CLASS(MPI_Bsend(data, room, MPI_CHAR, 0, 0, opened.comm), MPI_SUCCESS);
        MPI_Recv(in, room, MPI_CHAR, 0, 0, opened.comm, MPI_STATUS_IGNORE);
        if (room == 100)
            MPI_Comm_detach_buffer(opened.comm, &detached, &size);
        else if (room == 200)
            MPI_Session_detach_buffer(opened.session, &detached, &size);
        else
            MPI_Buffer_detach(&detached, &size);
        CHECK(detached == buffers[room / 100 - 1] && size == room, "another buffer was detached");
    }
    close_session(&opened);
}

static void flushing_a_sessions_buffer_waits_for_its_messages(void)
{
    enum { BYTES = 4 << 20 };
    struct opened opened = open_session("flush");
    char *data = test_alloc(BYTES);
    MPI_Request flush;
    int is_done;
    MPI_Session_attach_buffer(opened.session, MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(data, BYTES, MPI_CHAR, 0, 0, opened.comm);
    MPI_Session_iflush_buffer(opened.session, &flush);
    MPI_Test(&flush, &is_done, MPI_STATUS_IGNORE);
    CHECK_EQUAL(is_done, 0);
    MPI_Recv(data, BYTES, MPI_CHAR, 0, 0, opened.comm, MPI_STATUS_IGNORE);
    MPI_Session_flush_buffer(opened.session);
    MPI_Test(&flush, &is_done, MPI_STATUS_IGNORE);
    CHECK_EQUAL(is_done, 1);
    free(data);
    close_session(&opened);
}

/* The last rank takes no part. */
static int size_after_split(struct opened opened, MPI_Comm comm, const char *pset)
{
    MPI_Info info;
    MPI_Comm part;
    int size = 0, type = opened.rank == 3 ? MPI_UNDEFINED : MPI_COMM_TYPE_RESOURCE_GUIDED;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_pset_name", pset);
    MPI_Comm_split_type(comm, type, 0, info, &part);
    MPI_Info_free(&info);
    if (part != MPI_COMM_NULL) {
        MPI_Comm_size(part, &size);
        CHECK_EQUAL(sum_over(part, 1), size);
        MPI_Comm_free(&part);
    }
    return size;
}

static void a_sessions_communicator_splits_by_process_set(void)
{
    struct opened opened = open_session("split");
    CHECK_EQUAL(size_after_split(opened, opened.comm, "mpi://WORLD"), opened.rank < 3 ? 3 : 0);
    CHECK_EQUAL(size_after_split(opened, opened.comm, "mpi://SELF"), opened.rank < 3);
    CHECK_EQUAL(size_after_split(opened, opened.comm, "mpi://NOWHERE"), 0);
    CHECK_EQUAL(size_after_split(opened, MPI_COMM_WORLD, "mpi://WORLD"), 0);
    close_session(&opened);
}

const struct test_case test_cases[] = {
    TEST_BARE(every_listed_set_makes_a_communicator_of_its_size, 3),
    TEST_BARE(a_sets_name_is_cut_to_the_room_and_its_whole_length_is_told, 1),
    TEST_BARE(a_session_gets_the_thread_level_it_asks_for_or_else_the_highest, 1),
    TEST_BARE(the_memory_kinds_granted_show_on_all_that_derives_from_the_session, 1),
    TEST_BARE(windows_files_and_intercommunicators_work_without_mpi_init, 2),
    TEST_BARE(a_session_converts_to_an_integer_and_back_until_it_ends, 1),
    TEST_BARE(an_error_in_session_init_goes_to_the_handler_given, 1),
    TEST_BARE(a_session_that_cannot_start_returns_its_error_each_time, 1),
    TEST_BARE(errors_of_a_session_and_of_its_groups_go_to_its_handler, 1),
    TEST(a_handler_serves_only_the_kind_of_object_it_was_made_for, 1),
    TEST_BARE(a_buffered_send_uses_the_communicators_buffer_then_the_sessions_then_the_processs, 1),
    TEST_BARE(flushing_a_sessions_buffer_waits_for_its_messages, 1),
    TEST(a_sessions_communicator_splits_by_process_set, 4),
    {0},
};
