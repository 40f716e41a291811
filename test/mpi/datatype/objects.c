/* Datatypes as objects: contents, names, attributes, lifetime, threads, and the older names. */
#include "test/support/harness.h"

#include <mpi_compat.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* `values` are the integers, the addresses and the large counts, in turn. Frees the type. */
static void expect_contents(MPI_Datatype type, int combiner, int integers, int addresses,
                            int larges, const MPI_Count *values)
{
    MPI_Count counts[4], got_larges[16];
    MPI_Aint got_addresses[16];
    int got_integers[16], got_combiner;
    MPI_Datatype old;
    test_context("combiner %d with %d large counts", combiner, larges);
    MPI_Type_get_envelope_c(type, &counts[0], &counts[1], &counts[2], &counts[3], &got_combiner);
    CHECK_EQUAL(got_combiner, combiner);
    CHECK_EQUAL(counts[0], integers);
    CHECK_EQUAL(counts[1], addresses);
    CHECK_EQUAL(counts[2], larges);
    CHECK_EQUAL(counts[3], 1);
    MPI_Type_get_contents_c(type, 16, 16, 16, 1, got_integers, got_addresses, got_larges, &old);
    CHECK_EQUAL(old, MPI_INT);
    for (int i = 0; i < integers; i++)
        CHECK_EQUAL(got_integers[i], *values++);
    for (int i = 0; i < addresses; i++)
        CHECK_EQUAL(got_addresses[i], *values++);
    for (int i = 0; i < larges; i++)
        CHECK_EQUAL(got_larges[i], *values++);
    CHECK_CLASS(MPI_Type_get_contents(type, 16, 16, 1, got_integers, got_addresses, &old),
                larges ? MPI_ERR_TYPE : MPI_SUCCESS);
    CHECK_CLASS(
        MPI_Type_get_contents_c(type, 16, 16, 16, 0, got_integers, got_addresses, got_larges, &old),
        MPI_ERR_ARG);
    MPI_Type_free(&type);
}

static void contents_are_the_arguments_in_the_form_that_made_the_type(void)
{
    MPI_Datatype type;
    const MPI_Count values[] = {1, 2, 3};
    MPI_Type_contiguous(1, MPI_INT, &type);
    expect_contents(type, MPI_COMBINER_CONTIGUOUS, 1, 0, 0, values);
    MPI_Type_vector_c(1, 2, 3, MPI_INT, &type);
    expect_contents(type, MPI_COMBINER_VECTOR, 0, 0, 3, values);
    MPI_Type_hvector(1, 2, 3, MPI_INT, &type);
    expect_contents(type, MPI_COMBINER_HVECTOR, 2, 1, 0, values);
    MPI_Type_indexed(1, (int[]){2}, (int[]){3}, MPI_INT, &type);
    expect_contents(type, MPI_COMBINER_INDEXED, 3, 0, 0, values);
    MPI_Type_hindexed(1, (int[]){2}, (MPI_Aint[]){3}, MPI_INT, &type);
    expect_contents(type, MPI_COMBINER_HINDEXED, 2, 1, 0, values);
    MPI_Type_create_hindexed_block_c(1, 2, values + 2, MPI_INT, &type);
    expect_contents(type, MPI_COMBINER_HINDEXED_BLOCK, 0, 0, 3, values);
    MPI_Type_create_struct_c(1, values + 1, values + 2, (MPI_Datatype[]){MPI_INT}, &type);
    expect_contents(type, MPI_COMBINER_STRUCT, 0, 0, 3, values);
    MPI_Type_create_resized(MPI_INT, 1, 2, &type);
    expect_contents(type, MPI_COMBINER_RESIZED, 0, 2, 0, values);
    MPI_Type_dup(MPI_INT, &type);
    expect_contents(type, MPI_COMBINER_DUP, 0, 0, 0, values);
    MPI_Type_create_subarray_c(1, values + 2, values + 1, values, MPI_ORDER_C, MPI_INT, &type);
    expect_contents(type, MPI_COMBINER_SUBARRAY, 2, 0, 3, (MPI_Count[]){1, MPI_ORDER_C, 3, 2, 1});
    MPI_Type_create_darray(4, 3, 1, (int[]){9}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){2},
                           (int[]){4}, MPI_ORDER_C, MPI_INT, &type);
    expect_contents(type, MPI_COMBINER_DARRAY, 8, 0, 0,
                    (MPI_Count[]){4, 3, 1, 9, MPI_DISTRIBUTE_CYCLIC, 2, 4, MPI_ORDER_C});
}

static int count_deletion(MPI_Datatype type, int keyval, void *value, void *extra)
{
    (void)type, (void)keyval, (void)extra;
    ++*(int *)value;
    return MPI_SUCCESS;
}

static void attributes_are_copied_by_dup_and_deleted_by_the_last_free(void)
{
    MPI_Datatype type, copy, part;
    int keyval, deletions = 0, *value, found;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_deletion, &keyval, NULL);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_set_attr(type, keyval, &deletions);
    MPI_Type_dup(type, &copy);
    MPI_Type_get_attr(copy, keyval, &value, &found);
    CHECK(found && value == &deletions, "found is %d", found);
    MPI_Type_get_contents(copy, 0, 0, 1, NULL, NULL, &part);
    MPI_Type_free(&part);
    CHECK_EQUAL(deletions, 0);
    part = type;
    MPI_Type_free(&type);
    CHECK_EQUAL(deletions, 1);
    CHECK_CLASS(MPI_Type_free(&part), MPI_ERR_TYPE);
    MPI_Type_delete_attr(copy, keyval);
    MPI_Type_free(&copy);
    CHECK_EQUAL(deletions, 2);
    MPI_Type_free_keyval(&keyval);
}

static void names_default_to_the_handles_and_are_cut_to_fit(void)
{
    char name[MPI_MAX_OBJECT_NAME], longer[2 * MPI_MAX_OBJECT_NAME] = "";
    int length;
    MPI_Datatype type;
    MPI_Type_get_name(MPI_UINT16_T, name, &length);
    CHECK(strcmp(name, "MPI_UINT16_T") == 0 && length == 12, "it is %s", name);
    MPI_Type_dup(MPI_UINT16_T, &type);
    MPI_Type_get_name(type, name, &length);
    CHECK_EQUAL(length, 0);
    memset(longer, 'x', sizeof longer - 1);
    MPI_Type_set_name(type, longer);
    MPI_Type_get_name(type, name, &length);
    CHECK_EQUAL(length, MPI_MAX_OBJECT_NAME - 1);
    MPI_Type_free(&type);
}

static void predefined_types_are_found_by_size_precision_and_members(void)
{
    MPI_Datatype type, again;
    int size, contents[2];
    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type);
    CHECK_EQUAL(type, MPI_COMPLEX16);
    CHECK_CLASS(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &type), MPI_ERR_ARG);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
    CHECK_EQUAL(type, MPI_DOUBLE_INT);
    MPI_Type_get_value_index(MPI_INT, MPI_DOUBLE, &type);
    CHECK_EQUAL(type, MPI_DATATYPE_NULL);
    MPI_Type_create_f90_integer(10, &type);
    MPI_Type_size(type, &size);
    CHECK_EQUAL(size, 8);
    MPI_Type_create_f90_complex(7, MPI_UNDEFINED, &type);
    MPI_Type_create_f90_complex(7, MPI_UNDEFINED, &again);
    CHECK_EQUAL(again, type);
    MPI_Type_size(type, &size);
    CHECK_EQUAL(size, 16);
    MPI_Type_get_contents(type, 2, 0, 0, contents, NULL, NULL);
    CHECK(contents[0] == 7 && contents[1] == MPI_UNDEFINED, "%d, %d", contents[0], contents[1]);
    CHECK_CLASS(MPI_Type_free(&type), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Type_create_f90_real(34, 1, &type), MPI_ERR_ARG);
}

static void older_names_describe_absolute_addresses(void)
{
    static double far = 2.5;
    int near = 7, packed[3], position = 0;
    MPI_Aint addresses[2], extent;
    MPI_Datatype type;
    MPI_Address(&near, &addresses[0]);
    MPI_Address(&far, &addresses[1]);
    MPI_Type_struct(2, (int[]){1, 1}, addresses, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &type);
    MPI_Type_commit(&type);
    MPI_Fint comm = MPI_Comm_c2f(MPI_COMM_SELF);
    MPI_Pack(MPI_BOTTOM, 1, type, packed, sizeof packed, &position, MPI_Comm_f2c(comm));
    far = near = 0;
    MPI_Unpack(packed, position, &(int){0}, MPI_BOTTOM, 1, type, MPI_COMM_SELF);
    CHECK(near == 7 && far == 2.5, "%d and %g", near, far);
    MPI_Type_free(&type);
    MPI_Type_extent(MPI_DOUBLE_INT, &extent);
    CHECK_EQUAL(extent, 16);
}

enum { CELLS = 100000 };

static void a_type_freed_in_flight_still_moves_its_data_to_another_layout(void)
{
    int *out = test_alloc(3 * sizeof(int) * CELLS), *in = test_alloc(3 * sizeof(int) * CELLS);
    int peer = world_size - 1 - world_rank;
    for (int i = 0; i < 3 * CELLS; i++)
        out[i] = i + 1;
    MPI_Datatype thirds, pairs;
    MPI_Request requests[2];
    MPI_Type_vector(CELLS, 1, 3, MPI_INT, &thirds);
    MPI_Type_vector(CELLS / 2, 2, 5, MPI_INT, &pairs);
    MPI_Type_commit(&thirds);
    MPI_Type_commit(&pairs);
    MPI_Isend(out, 1, thirds, peer, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Type_free(&thirds);
    MPI_Irecv(in, 1, pairs, peer, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Type_free(&pairs);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < CELLS / 2 * 5; i++)
        CHECK_EQUAL(in[i], i % 5 < 2 ? 3 * (i / 5 * 2 + i % 5) + 1 : 0);
    free(out);
    free(in);
}

static void *build_on(void *shared)
{
    for (int turn = 0; turn < 2000; turn++) {
        int data[6] = {turn, 1, 2, 3, 4, 5}, packed[4];
        MPI_Datatype type;
        MPI_Type_contiguous(2, shared, &type);
        MPI_Type_commit(&type);
        MPI_Pack(data, 1, type, packed, sizeof packed, &(int){0}, MPI_COMM_SELF);
        CHECK(packed[0] == turn && packed[3] == 5, "turn %d", turn);
        MPI_Type_free(&type);
        MPI_Type_set_name(shared, "shared");
        MPI_Type_create_f90_integer(turn % 18, &type);
    }
    return NULL;
}

static void threads_build_on_one_type_at_once(void)
{
    MPI_Datatype shared;
    pthread_t other;
    MPI_Type_vector(2, 1, 2, MPI_INT, &shared);
    CHECK_EQUAL(pthread_create(&other, NULL, build_on, shared), 0);
    build_on(shared);
    pthread_join(other, NULL);
    MPI_Type_free(&shared);
}

const struct test_case test_cases[] = {
    TEST(contents_are_the_arguments_in_the_form_that_made_the_type, 1),
    TEST(attributes_are_copied_by_dup_and_deleted_by_the_last_free, 1),
    TEST(names_default_to_the_handles_and_are_cut_to_fit, 1),
    TEST(predefined_types_are_found_by_size_precision_and_members, 1),
    TEST(older_names_describe_absolute_addresses, 1),
    TEST(a_type_freed_in_flight_still_moves_its_data_to_another_layout, 1),
    TEST(a_type_freed_in_flight_still_moves_its_data_to_another_layout, 2),
    TEST_THREADED(threads_build_on_one_type_at_once, 1),
    {0},
};
