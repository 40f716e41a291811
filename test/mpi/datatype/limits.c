/* Huge, deep and erroneous datatypes. */
#include "test/support/harness.h"

#include <limits.h>
#include <stdlib.h>

static void sizes_past_an_int_are_undefined_only_in_the_int_forms(void)
{
    MPI_Datatype type;
    MPI_Count size, lb;
    int small;
    MPI_Type_vector(1000000000, 1, 3, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    MPI_Type_size(type, &small);
    CHECK_EQUAL(small, MPI_UNDEFINED);
    MPI_Pack_size(1, type, MPI_COMM_SELF, &small);
    CHECK_EQUAL(small, MPI_UNDEFINED);
    MPI_Type_size_c(type, &size);
    CHECK_EQUAL(size, 8000000000);
    MPI_Type_get_extent_x(type, &lb, &size);
    CHECK_EQUAL(size, 23999999984);
    MPI_Type_free(&type);
}

static void a_million_irregular_blocks_are_packed_in_order(void)
{
    enum { BLOCKS = 1000000 };
    int *lengths = test_alloc(BLOCKS * sizeof(int)), *starts = test_alloc(BLOCKS * sizeof(int));
    int *data = test_alloc(4 * sizeof(int) * BLOCKS),
        *packed = test_alloc(3 * sizeof(int) * BLOCKS);
    int position = 0, *next = packed;
    for (int i = 0; i < 4 * BLOCKS; i++)
        data[i] = i;
    for (int i = 0; i < BLOCKS; i++) {
        lengths[i] = (int)(test_random() % 4);
        starts[i] = 4 * (int)(test_random() % BLOCKS);
    }
    MPI_Datatype type;
    MPI_Type_indexed(BLOCKS, lengths, starts, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Pack(data, 1, type, packed, 3 * sizeof(int) * BLOCKS, &position, MPI_COMM_SELF);
    for (int i = 0; i < BLOCKS; i++)
        for (int k = 0; k < lengths[i]; k++)
            CHECK_EQUAL(*next++, starts[i] + k);
    CHECK_EQUAL(position, (char *)next - (char *)packed);
    MPI_Type_free(&type);
    free(lengths);
    free(starts);
    free(data);
    free(packed);
}

/* Each level puts one more char before the last, so no level can be merged away. */
static void nesting_works_to_the_limit_and_is_refused_past_it(void)
{
    enum { LIMIT = 1024 };
    MPI_Datatype type = MPI_INT8_T, outer;
    for (int depth = 1; depth <= LIMIT; depth++) {
        MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 2},
                               (MPI_Datatype[]){MPI_CHAR, type}, &outer);
        if (depth > 1)
            MPI_Type_free(&type);
        type = outer;
    }
    CHECK_CLASS(MPI_Type_dup(type, &outer), MPI_ERR_TYPE);
    char data[2 * LIMIT + 1], packed[LIMIT + 1];
    for (int i = 0; i <= 2 * LIMIT; i++)
        data[i] = (char)test_random();
    MPI_Type_commit(&type);
    MPI_Pack_external("external32", data, 1, type, packed, sizeof packed, &(MPI_Aint){0});
    for (int i = 0; i <= LIMIT; i++)
        CHECK_EQUAL(packed[i], data[2 * i]);
    MPI_Type_free(&type);
}

static void doubling_a_type_costs_nothing_until_it_overflows(void)
{
    MPI_Datatype type = MPI_SHORT_INT, outer = MPI_DATATYPE_NULL;
    MPI_Count size = 6;
    for (int depth = 0; depth < 60; depth++) {
        MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, depth},
                               (MPI_Datatype[]){type, type}, &outer);
        if (depth)
            MPI_Type_free(&type);
        type = outer;
    }
    MPI_Type_size_x(type, &size);
    CHECK_EQUAL(size, INT64_C(6) << 60);
    CHECK_CLASS(MPI_Type_contiguous(2, type, &outer), MPI_ERR_VALUE_TOO_LARGE);
    MPI_Type_free(&type);
}

static void overflowing_constructors_fail(void)
{
    const MPI_Count huge = INT64_MAX / 2;
    const int error = MPI_ERR_VALUE_TOO_LARGE;
    MPI_Datatype type, wide;
    CHECK_CLASS(MPI_Type_contiguous_c(huge, MPI_INT, &type), error);
    CHECK_CLASS(MPI_Type_vector_c(2, 1, huge, MPI_INT, &type), error);
    CHECK_CLASS(MPI_Type_create_hvector(4, 1, -huge, MPI_INT, &type), error);
    CHECK_CLASS(MPI_Type_create_indexed_block_c(1, 1, &huge, MPI_INT, &type), error);
    CHECK_CLASS(MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){-huge, huge}, MPI_INT, &type),
                error);
    CHECK_CLASS(MPI_Type_create_resized(MPI_INT, INT64_MAX, 1, &type), error);
    CHECK_CLASS(MPI_Type_create_subarray(3, (int[]){INT_MAX, INT_MAX, 4}, (int[]){1, 1, 1},
                                         (int[]){0, 0, 0}, MPI_ORDER_C, MPI_INT, &type),
                error);
    MPI_Type_create_resized(MPI_INT, 0, huge, &wide);
    MPI_Type_commit(&wide);
    CHECK_CLASS(MPI_Type_contiguous(3, wide, &type), error);
    CHECK_CLASS(MPI_Pack(&type, 4, wide, (int[4]){0}, 16, &(int){0}, MPI_COMM_SELF), MPI_ERR_COUNT);
    MPI_Type_free(&wide);
}

static void bad_constructor_arguments_are_refused(void)
{
    MPI_Datatype type;
    const int one[] = {1}, two[] = {2}, five[] = {5}, block[] = {MPI_DISTRIBUTE_BLOCK};
    CHECK_CLASS(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Type_vector(1, -1, 1, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_indexed(1, (int[]){-1}, one, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_indexed(1, one, NULL, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_create_struct(1, one, (MPI_Aint[]){0}, NULL, &type), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_create_subarray(1, two, two, one, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_create_subarray(1, two, one, one, 0, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_create_darray(2, 0, 1, five, block, two, two, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_create_darray(3, 0, 1, two, block, two, two, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_create_darray(2, 2, 1, two, block, two, two, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_RANK);
    CHECK_CLASS(MPI_Type_free(&(MPI_Datatype){MPI_INT}), MPI_ERR_TYPE);
    MPI_Type_dup(MPI_INT, &type);
    MPI_Type_free(&(MPI_Datatype){type});
    CHECK_CLASS(MPI_Type_commit(&type), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Type_contiguous(1, type, &type), MPI_ERR_TYPE);
}

static void a_refused_pack_changes_nothing(void)
{
    int data[4] = {1, 2, 3, 4}, packed[2] = {0}, position = 4;
    MPI_Comm self = MPI_COMM_SELF;
    MPI_Datatype type;
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    CHECK_CLASS(MPI_Pack(data, 1, type, packed, 8, &position, self), MPI_ERR_TYPE);
    MPI_Type_commit(&type);
    CHECK_CLASS(MPI_Pack(data, 1, type, packed, 8, &position, self), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Unpack(packed, 8, &position, data, 1, type, self), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Pack(data, 1, MPI_INT, packed, 3, &position, self), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Pack(NULL, 1, type, packed, 8, &position, self), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Pack(NULL, 1, MPI_INT, packed, 8, &position, self), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Pack(MPI_IN_PLACE, 1, MPI_INT, packed, 8, &position, self), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Pack(data, 1, MPI_INT, NULL, 8, &position, self), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Pack_external("native", data, 1, type, packed, 8, &(MPI_Aint){0}),
                MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK(position == 4 && !packed[0] && !packed[1] && data[0] == 1, "position %d", position);
    MPI_Type_free(&type);
}

const struct test_case test_cases[] = {
    TEST(sizes_past_an_int_are_undefined_only_in_the_int_forms, 1),
    TEST(a_million_irregular_blocks_are_packed_in_order, 1),
    TEST(nesting_works_to_the_limit_and_is_refused_past_it, 1),
    TEST(doubling_a_type_costs_nothing_until_it_overflows, 1),
    TEST(overflowing_constructors_fail, 1),
    TEST(bad_constructor_arguments_are_refused, 1),
    TEST(a_refused_pack_changes_nothing, 1),
    {0},
};
