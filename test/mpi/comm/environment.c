/* Info objects, hints, names, handles as integers, and memory. */
#include "test/support/harness.h"

#include <string.h>

static void check_text(const char *got, const char *wanted)
{
    CHECK(strcmp(got, wanted) == 0, "got '%s', wanted '%s'", got, wanted);
}

static void check_value(MPI_Info info, const char *key, const char *wanted)
{
    char value[MPI_MAX_INFO_VAL] = "absent";
    int flag;
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &flag);
    check_text(value, wanted);
}

static MPI_Info info_with(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

static void use_info(void)
{
    MPI_Info info = info_with("first", "1"), copy;
    MPI_Info_set(info, "second", "2");
    MPI_Info_set(info, "third", "3");
    MPI_Info_set(info, "first", "replaced");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(copy, "second");
    check_value(info, "second", "2");
    MPI_Info_free(&info);
    check_value(copy, "first", "replaced");
    check_value(copy, "second", "absent");
    char text[MPI_MAX_INFO_KEY];
    int number, flag;
    MPI_Info_get_nkeys(copy, &number);
    CHECK_EQUAL(number, 2);
    MPI_Info_get_nthkey(copy, 1, text);
    check_text(text, "third");
    MPI_Info_get(copy, "first", 3, text, &flag);
    check_text(text, "rep");
    number = 3;
    MPI_Info_get_string(copy, "first", &number, text, &flag);
    check_text(text, "re");
    CHECK_EQUAL(number, sizeof "replaced");
    MPI_Info_free(&copy);

    MPI_Info_create_env(3, (char *[]){"program", "-a", "b", NULL}, &info);
    check_value(info, "command", "program");
    check_value(info, "argv", "-a b");
    MPI_Info_free(&info);
}

static void info_objects_work_before_during_and_after_mpi(void)
{
    use_info();
    MPI_Init(NULL, NULL);
    use_info();
    check_value(MPI_INFO_ENV, "maxprocs", "2");
    check_value(MPI_INFO_ENV, "argv", __func__);
    MPI_Finalize();
    use_info();
}

static void bad_keys_and_values_are_refused(void)
{
    char text[MPI_MAX_INFO_VAL + 1] = "";
    memset(text, 'x', MPI_MAX_INFO_VAL);
    MPI_Info info = info_with("longest", text + 1), environment = MPI_INFO_ENV;
    check_value(info, "longest", text + 1);
    CHECK_CLASS(MPI_Info_set(info, "key", text), MPI_ERR_INFO_VALUE);
    CHECK_CLASS(MPI_Info_set(info, text, "value"), MPI_ERR_INFO_KEY);
    CHECK_CLASS(MPI_Info_set(info, "", "value"), MPI_ERR_INFO_KEY);
    CHECK_CLASS(MPI_Info_delete(info, "key"), MPI_ERR_INFO_NOKEY);
    CHECK_CLASS(MPI_Info_get_nthkey(info, 1, text), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Info_get_nthkey(info, -1, text), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Info_free(&environment), MPI_ERR_INFO);
    MPI_Info_free(&info);
}

static void check_hint(MPI_Comm comm, const char *key, const char *wanted)
{
    MPI_Info info;
    MPI_Comm_get_info(comm, &info);
    check_value(info, key, wanted);
    MPI_Info_free(&info);
}

static void assertions_are_checked_reported_and_not_inherited(void)
{
    static const char any_tag[] = "mpi_assert_no_any_tag", exact[] = "mpi_assert_exact_length";
    MPI_Info info = info_with(any_tag, " true ");
    MPI_Info_set(info, "unknown", "true");
    MPI_Comm comm, copy;
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    MPI_Info_free(&info);
    check_hint(comm, exact, "false");
    check_hint(comm, "unknown", "absent");

    info = info_with(exact, "true");
    MPI_Comm_set_info(comm, info);
    MPI_Info_set(info, any_tag, "false");
    MPI_Info_set(info, exact, "perhaps");
    CHECK_CLASS(MPI_Comm_set_info(comm, info), MPI_ERR_INFO_VALUE);
    MPI_Info_free(&info);
    check_hint(comm, any_tag, "true");
    check_hint(comm, exact, "true");

    MPI_Comm_dup(comm, &copy);
    check_hint(copy, any_tag, "false");
    MPI_Comm_free(&copy);
    MPI_Comm_free(&comm);
}

static const char *name_of(MPI_Comm comm)
{
    static char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Comm_get_name(comm, name, &length);
    CHECK_EQUAL(length, strlen(name));
    return name;
}

static void names_are_trimmed_and_not_inherited(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    check_text(name_of(MPI_COMM_SELF), "MPI_COMM_SELF");
    check_text(name_of(MPI_COMM_NULL), "MPI_COMM_NULL");
    check_text(name_of(comm), "");
    MPI_Comm_set_name(comm, " a name  ");
    check_text(name_of(comm), " a name");
    char long_name[2 * MPI_MAX_OBJECT_NAME] = "";
    memset(long_name, 'n', sizeof long_name - 1);
    MPI_Comm_set_name(comm, long_name);
    CHECK_EQUAL(strlen(name_of(comm)), MPI_MAX_OBJECT_NAME - 1);
    MPI_Comm_free(&comm);
}

static void handles_survive_conversion_to_integers(void)
{
    CHECK_EQUAL(MPI_Comm_toint(MPI_COMM_WORLD), MPI_COMM_WORLD);
    CHECK_EQUAL(MPI_Type_fromint(MPI_Type_toint(MPI_INT)), MPI_INT);
    CHECK_EQUAL(MPI_Win_fromint(MPI_Win_toint(MPI_WIN_NULL)), MPI_WIN_NULL);

    MPI_Datatype type;
    MPI_Request request;
    MPI_Message message;
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Isend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Mprobe(0, 0, MPI_COMM_SELF, &message, MPI_STATUS_IGNORE);
    int integer = MPI_Type_toint(type);
    CHECK_EQUAL(MPI_Request_fromint(MPI_Request_toint(request)), request);
    CHECK_EQUAL(MPI_Message_fromint(MPI_Message_toint(message)), message);
    CHECK_EQUAL(MPI_Type_toint(type), integer);
    CHECK_EQUAL(MPI_Type_fromint(integer), type);
    CHECK_EQUAL(MPI_Comm_fromint(integer), MPI_COMM_NULL);
    MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
    CHECK_EQUAL(MPI_Type_fromint(integer), MPI_DATATYPE_NULL);
    CHECK_EQUAL(MPI_Group_fromint(-1), MPI_GROUP_NULL);
}

static void memory_is_aligned_as_hinted(void)
{
    static const char key[] = "mpi_minimum_memory_alignment";
    MPI_Info info = info_with(key, "65536");
    void *memory;
    MPI_Alloc_mem(10, info, (void *)&memory);
    CHECK_EQUAL((uintptr_t)memory % 65536, 0);
    MPI_Free_mem(memory);
    MPI_Info_set(info, key, "48");
    CHECK_CLASS(MPI_Alloc_mem(10, info, (void *)&memory), MPI_ERR_INFO_VALUE);
    CHECK_CLASS(MPI_Alloc_mem(-1, MPI_INFO_NULL, (void *)&memory), MPI_ERR_SIZE);
    MPI_Info_free(&info);
}

const struct test_case test_cases[] = {
    TEST_BARE(info_objects_work_before_during_and_after_mpi, 2),
    TEST(bad_keys_and_values_are_refused, 1),
    TEST(assertions_are_checked_reported_and_not_inherited, 1),
    TEST(names_are_trimmed_and_not_inherited, 1),
    TEST(handles_survive_conversion_to_integers, 1),
    TEST(memory_is_aligned_as_hinted, 1),
    {0},
};
