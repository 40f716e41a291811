/* Error handlers, error classes and codes, and their strings. */
#include "test/support/harness.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int calls, last_code;
static MPI_Comm last_comm;

// NOLINTNEXTLINE(readability-non-const-parameter): the standard fixes the signature
static void note_error(MPI_Comm *comm, int *code, ...)
{
    calls++;
    last_comm = *comm;
    last_code = *code;
}

static void set_noting_handler(MPI_Comm comm)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
}

static void check_noted(MPI_Comm comm, int code)
{
    CHECK_EQUAL(calls, 1);
    CHECK_EQUAL(last_comm, comm);
    CHECK_EQUAL(last_code, code);
    calls = 0;
}

static const char *string_of(int code)
{
    static char string[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, string, &length);
    CHECK_EQUAL(length, strlen(string));
    return string;
}

static void check_contains(const char *text, const char *part)
{
    CHECK(strstr(text, part), "'%s' lacks '%s'", text, part);
}

static void a_handler_is_inherited_and_outlives_its_handle(void)
{
    MPI_Comm parent, child, made;
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    set_noting_handler(parent);
    MPI_Comm_split(parent, 0, 0, &child);
    MPI_Comm_free(&parent);
    CHECK_EQUAL(MPI_Comm_split(child, -1, 0, &made), MPI_ERR_ARG);
    check_noted(child, MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Comm_call_errhandler(child, MPI_ERR_IO), MPI_SUCCESS);
    check_noted(child, MPI_ERR_IO);
    CHECK_EQUAL(MPI_Comm_set_errhandler(child, MPI_ERRHANDLER_NULL), MPI_ERR_ERRHANDLER);
    check_noted(child, MPI_ERR_ERRHANDLER);
    MPI_Comm_free(&child);
}

static void errors_of_no_communicator_go_to_self_once_it_has_a_handler(void)
{
    int size;
    MPI_Init(NULL, NULL);
    set_noting_handler(MPI_COMM_WORLD);
    MPI_Group_size(MPI_GROUP_NULL, &size);
    check_noted(MPI_COMM_WORLD, MPI_ERR_GROUP);
    set_noting_handler(MPI_COMM_SELF);
    MPI_Comm_size(MPI_COMM_NULL, &size);
    check_noted(MPI_COMM_SELF, MPI_ERR_COMM);
}

static void the_string_of_the_last_error_names_the_call_and_the_value(void)
{
    MPI_Comm made;
    int code = CHECK_CLASS(MPI_Comm_split(MPI_COMM_WORLD, -77, 0, &made), MPI_ERR_ARG);
    check_contains(string_of(code), "MPI_ERR_ARG");
    check_contains(string_of(code), "MPI_Comm_split");
    check_contains(string_of(code), "-77");
    CHECK(!strstr(string_of(MPI_ERR_RANK), "-77"), "%s", string_of(MPI_ERR_RANK));
}

static void predefined_strings_fit_in_256_bytes(void)
{
    char key[MPI_MAX_INFO_KEY] = "";
    memset(key, 'k', sizeof key - 1);
    MPI_Info info;
    MPI_Info_create(&info);
    CHECK_CLASS(MPI_Info_delete(info, key), MPI_ERR_INFO_NOKEY);
    MPI_Info_free(&info);
    for (int code = MPI_SUCCESS; code <= MPI_ERR_ABI; code++) {
        int class;
        MPI_Error_class(code, &class);
        CHECK_EQUAL(class, code);
        size_t length = strlen(string_of(code));
        CHECK(length > 0 && length < 256, "code %d has %zu characters", code, length);
    }
}

static void user_codes_keep_their_class_and_string_until_removed(void)
{
    int class, code, found;
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    CHECK(class > MPI_ERR_LASTCODE && code > class, "class %d, code %d", class, code);
    MPI_Error_class(code, &found);
    CHECK_EQUAL(found, class);
    CHECK_EQUAL(*string_of(code), '\0');
    MPI_Add_error_string(code, "first");
    MPI_Add_error_string(code, "second");
    CHECK(strcmp(string_of(code), "second") == 0, "%s", string_of(code));
    CHECK_CLASS(MPI_Add_error_code(code, &found), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Add_error_string(MPI_ERR_RANK, "mine"), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_class(class), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_code(class), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_code(code), MPI_ERR_ARG);
    MPI_Remove_error_string(code);
    CHECK_CLASS(MPI_Remove_error_string(code), MPI_ERR_ARG);
    MPI_Remove_error_code(code);
    MPI_Remove_error_class(class);
    CHECK_CLASS(MPI_Error_class(code, &found), MPI_ERR_ARG);
}

static void a_fatal_error_names_the_call_the_class_and_the_cause(void)
{
    FILE *output = tmpfile();
    CHECK(output, "no temporary file");
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(output), STDERR_FILENO);
        MPI_Info_set(MPI_INFO_NULL, "key", "value");
        _exit(0);
    }
    int status;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK_EQUAL(WEXITSTATUS(status), MPI_ERR_INFO);
    char text[1024] = "";
    CHECK(pread(fileno(output), text, sizeof text - 1, 0) > 0, "nothing was printed");
    fclose(output);
    check_contains(text, "MPI_Info_set");
    check_contains(text, "MPI_ERR_INFO");
    check_contains(text, "MPI_INFO_NULL");
    MPI_Init(NULL, NULL);
}

static void the_first_request_that_failed_chooses_the_handler(void)
{
    MPI_Comm comms[2];
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        set_noting_handler(comms[i]);
        MPI_Irecv(NULL, 0, MPI_INT, 0, 0, comms[i], &requests[i]);
        MPI_Send(&i, 1, MPI_INT, 0, 0, comms[i]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    check_noted(comms[0], MPI_ERR_IN_STATUS);
    check_contains(string_of(MPI_ERR_IN_STATUS), "request 0");

    MPI_Psend_init(NULL, 1, 0, MPI_INT, MPI_PROC_NULL, 0, comms[1], MPI_INFO_NULL, requests);
    MPI_Start(requests);
    MPI_Pready_list(-1, NULL, requests[0]);
    check_noted(comms[1], MPI_ERR_ARG);
    MPI_Pready(0, requests[0]);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Request_free(requests);
    for (int i = 0; i < 2; i++)
        MPI_Comm_free(&comms[i]);
}

/* Each refused collective leaves a message that nobody will receive. */
static void finalize_is_not_misled_by_collectives_that_some_refused(void)
{
    test_need_buffering();
    int values[2] = {0};
    const int count = world_rank == 0 ? 1 : -1;
    CHECK_CLASS(MPI_Bcast(values, count, MPI_INT, 0, MPI_COMM_WORLD),
                world_rank == 0 ? MPI_SUCCESS : MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Gather(values, -count, MPI_INT, values, 1, MPI_INT, 0, MPI_COMM_WORLD),
                world_rank == 0 ? MPI_ERR_COUNT : MPI_SUCCESS);
    CHECK_EQUAL(MPI_Finalize(), MPI_SUCCESS);
}

const struct test_case test_cases[] = {
    TEST(a_handler_is_inherited_and_outlives_its_handle, 1),
    TEST_BARE(errors_of_no_communicator_go_to_self_once_it_has_a_handler, 1),
    TEST(the_string_of_the_last_error_names_the_call_and_the_value, 1),
    TEST(predefined_strings_fit_in_256_bytes, 1),
    TEST(user_codes_keep_their_class_and_string_until_removed, 1),
    TEST_BARE(a_fatal_error_names_the_call_the_class_and_the_cause, 1),
    TEST(the_first_request_that_failed_chooses_the_handler, 1),
    TEST(finalize_is_not_misled_by_collectives_that_some_refused, 2),
    {0},
};
