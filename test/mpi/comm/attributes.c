/* Attributes on communicators: keys, and their copy and delete callbacks. */
#include "test/support/harness.h"

#include <limits.h>
#include <string.h>

/* Values point to letters. The delete callback notes each one that it sees. */
static char letters[] = "abcdef", deleted[16];
static int copy_result, delete_result;

static int copy_next_letter(MPI_Comm comm, int keyval, void *state, void *in, void *out, int *flag)
{
    (void)comm, (void)keyval, (void)state;
    *(char **)out = (char *)in + 1;
    *flag = 1;
    return copy_result;
}

static int note_deletion(MPI_Comm comm, int keyval, void *value, void *state)
{
    CHECK_EQUAL(state, deleted);
    void *still_there = NULL;
    int flag;
    if (copy_result == MPI_SUCCESS) {
        MPI_Comm_get_attr(comm, keyval, (void *)&still_there, &flag);
        CHECK_EQUAL(still_there, value);
    }
    if (delete_result == MPI_SUCCESS)
        deleted[strlen(deleted)] = *(char *)value;
    return delete_result;
}

static int set_new(MPI_Comm comm, MPI_Comm_copy_attr_function *copy, char letter)
{
    int keyval;
    MPI_Comm_create_keyval(copy, note_deletion, &keyval, deleted);
    MPI_Comm_set_attr(comm, keyval, strchr(letters, letter));
    return keyval;
}

static char letter_of(MPI_Comm comm, int keyval)
{
    char *value;
    int flag;
    MPI_Comm_get_attr(comm, keyval, (void *)&value, &flag);
    return *(flag ? value : "-");
}

static void check_deleted(const char *wanted)
{
    CHECK(strcmp(deleted, wanted) == 0, "deleted '%s', wanted '%s'", deleted, wanted);
    memset(deleted, 0, sizeof deleted);
}

static void duplicates_copy_as_each_key_says_at_the_time_of_the_call(void)
{
    int dropped = set_new(MPI_COMM_WORLD, MPI_COMM_NULL_COPY_FN, 'a');
    int shared = set_new(MPI_COMM_WORLD, MPI_COMM_DUP_FN, 'b');
    int copied = set_new(MPI_COMM_WORLD, copy_next_letter, 'c');
    MPI_Comm copies[2];
    MPI_Request request;
    MPI_Comm_dup(MPI_COMM_WORLD, &copies[0]);
    MPI_Comm_idup(MPI_COMM_WORLD, &copies[1], &request);
    MPI_Comm_set_attr(MPI_COMM_WORLD, shared, strchr(letters, 'f'));
    check_deleted("b");
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2; i++) {
        CHECK_EQUAL(letter_of(copies[i], dropped), '-');
        CHECK_EQUAL(letter_of(copies[i], shared), 'b');
        CHECK_EQUAL(letter_of(copies[i], copied), 'd');
        MPI_Comm_free(&copies[i]);
        check_deleted("db");
    }
}

/* The other ranks refuse the call, so the exchange is still pending in MPI_Finalize. */
static void a_failed_idup_that_nobody_answers_neither_hangs_nor_leaks(void)
{
    MPI_Comm copy;
    MPI_Request request;
    int keyval = set_new(MPI_COMM_WORLD, copy_next_letter, 'b');
    copy_result = MPI_ERR_QUOTA;
    if (world_rank == 0)
        CHECK_CLASS(MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request), MPI_ERR_QUOTA);
    else
        CHECK_CLASS(MPI_Comm_idup(MPI_COMM_WORLD, NULL, &request), MPI_ERR_ARG);
    MPI_Comm_delete_attr(MPI_COMM_WORLD, keyval);
    check_deleted("b");
}

static void a_failing_callback_passes_its_code_on_and_loses_nothing(void)
{
    MPI_Comm comm, copy;
    MPI_Request request;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    int keyval = set_new(comm, MPI_COMM_DUP_FN, 'a');
    set_new(comm, copy_next_letter, 'b');
    copy_result = MPI_ERR_QUOTA;
    CHECK_CLASS(MPI_Comm_dup(comm, &copy), MPI_ERR_QUOTA);
    CHECK_EQUAL(copy, MPI_COMM_NULL);
    CHECK_CLASS(MPI_Comm_idup(comm, &copy, &request), MPI_ERR_QUOTA);
    check_deleted("aa");
    copy_result = MPI_SUCCESS;
    MPI_Barrier(comm);

    delete_result = MPI_ERR_NAME;
    CHECK_CLASS(MPI_Comm_set_attr(comm, keyval, strchr(letters, 'f')), MPI_ERR_NAME);
    CHECK_CLASS(MPI_Comm_delete_attr(comm, keyval), MPI_ERR_NAME);
    CHECK_CLASS(MPI_Comm_free(&comm), MPI_ERR_NAME);
    CHECK_EQUAL(letter_of(comm, keyval), 'a');
    delete_result = MPI_SUCCESS;
    MPI_Comm_free(&comm);
    check_deleted("ba");
}

static void finalize_deletes_those_of_self_first_and_newest_first(void)
{
    set_new(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, 'a');
    set_new(MPI_COMM_WORLD, MPI_COMM_NULL_COPY_FN, 'b');
    int keyval = set_new(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, 'c');
    MPI_Comm_free_keyval(&keyval);
    CHECK_EQUAL(keyval, MPI_KEYVAL_INVALID);
    check_deleted("");
    MPI_Finalize();
    check_deleted("cab");
}

static int predefined(int keyval)
{
    int *value, flag;
    MPI_Comm_get_attr(MPI_COMM_WORLD, keyval, (void *)&value, &flag);
    CHECK(flag, "no attribute %d", keyval);
    return *value;
}

static void predefined_attributes_can_only_be_read(void)
{
    CHECK_EQUAL(predefined(MPI_TAG_UB), INT_MAX);
    CHECK_EQUAL(predefined(MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQUAL(predefined(MPI_HOST), MPI_PROC_NULL);
    CHECK_EQUAL(predefined(MPI_WTIME_IS_GLOBAL), 1);
    CHECK_EQUAL(predefined(MPI_LASTUSEDCODE), MPI_ERR_LASTCODE);
    int class;
    MPI_Add_error_class(&class);
    CHECK_EQUAL(predefined(MPI_LASTUSEDCODE), class);
    MPI_Remove_error_class(class);
    CHECK_EQUAL(predefined(MPI_LASTUSEDCODE), MPI_ERR_LASTCODE);
    CHECK_CLASS(MPI_Comm_set_attr(MPI_COMM_WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Comm_delete_attr(MPI_COMM_WORLD, MPI_TAG_UB), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Comm_free_keyval(&(int){MPI_TAG_UB}), MPI_ERR_KEYVAL);
}

static void keys_that_are_freed_or_of_another_kind_are_refused(void)
{
    int keyval;
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &keyval, NULL);
    CHECK_CLASS(MPI_Comm_set_attr(MPI_COMM_WORLD, keyval, NULL), MPI_ERR_KEYVAL);
    MPI_Type_free_keyval(&keyval);
    CHECK_CLASS(MPI_Comm_set_attr(MPI_COMM_WORLD, keyval, NULL), MPI_ERR_KEYVAL);
    MPI_Keyval_create(MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, &keyval, NULL);
    int stale = keyval;
    MPI_Keyval_free(&keyval);
    CHECK_CLASS(MPI_Attr_put(MPI_COMM_WORLD, stale, NULL), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Attr_delete(MPI_COMM_WORLD, INT_MIN), MPI_ERR_KEYVAL);
}

const struct test_case test_cases[] = {
    TEST(duplicates_copy_as_each_key_says_at_the_time_of_the_call, 2),
    TEST(a_failed_idup_that_nobody_answers_neither_hangs_nor_leaks, 3),
    TEST(a_failing_callback_passes_its_code_on_and_loses_nothing, 3),
    TEST(finalize_deletes_those_of_self_first_and_newest_first, 1),
    TEST(predefined_attributes_can_only_be_read, 1),
    TEST(keys_that_are_freed_or_of_another_kind_are_refused, 1),
    {0},
};
