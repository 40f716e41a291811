/* external32, and representations that the user registers. */
#include "test/mpi/io/files.h"

#include <endian.h>

enum { ITEMS = 3000 };

/* A long has 4 bytes in external32. */
static void external32_is_big_endian_and_scales_the_view(void)
{
    static long values[ITEMS], got[ITEMS + 1];
    static uint32_t want[2 * ITEMS];
    for (int i = 0; i < 2 * ITEMS; i++) {
        want[i] = htobe32((uint32_t)-i);
        if (i % 2 == world_rank)
            values[i / 2] = -i;
    }
    MPI_File file = new_file("cb_buffer_size=4096 striping_unit=1001");
    MPI_Datatype column;
    MPI_Type_create_subarray(2, (int[]){100, 2}, (int[]){100, 1}, (int[]){0, world_rank},
                             MPI_ORDER_C, MPI_LONG, &column);
    set_view(file, 0, MPI_LONG, column, "external32");
    MPI_Status status;
    MPI_File_write_all(file, values, ITEMS, MPI_LONG, &status);
    CHECK_EQUAL(count_of(&status, MPI_LONG), ITEMS);
    check_file(want, sizeof want);

    /* The ranks need different numbers of passes, and rank 0 meets the end of the file. */
    const int count = world_rank ? 10 : ITEMS;
    MPI_File_read_at_all(file, 0, got, count + !world_rank, MPI_LONG, &status);
    CHECK_EQUAL(count_of(&status, MPI_LONG), count);
    check_bytes(got, values, (size_t)count * sizeof *got);
    CHECK_EQUAL(got[count], 0);
    MPI_File_close(&file);
}

static void one_item_may_exceed_the_buffer_and_mix_types(void)
{
    static struct record {
        char letter;
        long number;
        long double real;
    } records[ITEMS], got[ITEMS];
    for (int i = 0; i < ITEMS; i++)
        records[i] = (struct record){(char)i, -7L * i, i / 4.0L};
    MPI_Datatype record, all;
    MPI_Type_create_struct(
        3, (int[]){1, 1, 1},
        (MPI_Aint[]){0, offsetof(struct record, number), offsetof(struct record, real)},
        (MPI_Datatype[]){MPI_CHAR, MPI_LONG, MPI_LONG_DOUBLE}, &record);
    MPI_Type_contiguous(ITEMS, record, &all);
    MPI_Type_commit(&all);
    static char packed[ITEMS * 21];
    MPI_Pack_external("external32", records, 1, all, packed, sizeof packed, &(MPI_Aint){0});

    MPI_File file = new_file("cb_buffer_size=4096");
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL);
    MPI_File_write(file, records, 1, all, MPI_STATUS_IGNORE);
    check_file(packed, sizeof packed);
    MPI_File_read_at(file, 0, got, 1, all, MPI_STATUS_IGNORE);
    for (int i = 0; i < ITEMS; i++)
        CHECK(got[i].letter == (char)i && got[i].number == -7L * i && got[i].real == i / 4.0L,
              "record %d", i);
    MPI_File_close(&file);
    MPI_Type_free(&record);
    MPI_Type_free(&all);
}

static void a_value_that_external32_cannot_hold_is_not_written(void)
{
    MPI_File file = new_file("");
    MPI_File_set_view(file, 0, MPI_LONG, MPI_LONG, "external32", MPI_INFO_NULL);
    CHECK_CLASS(MPI_File_write(file, &(long){5000000000}, 1, MPI_LONG, MPI_STATUS_IGNORE),
                MPI_ERR_CONVERSION);
    CHECK_CLASS(MPI_File_write_at_all(file, world_rank, &(long){5000000000 * world_rank}, 1,
                                      MPI_LONG, MPI_STATUS_IGNORE),
                MPI_ERR_CONVERSION);
    check_file("", 0);
    MPI_File_close(&file);
}

static void check_extent(MPI_File file, MPI_Datatype *type, MPI_Aint want)
{
    MPI_Aint extent;
    MPI_File_get_type_extent(file, *type, &extent);
    CHECK_EQUAL(extent, want);
    MPI_Type_free(type);
}

static void distances_in_items_scale_and_those_in_bytes_stay(void)
{
    MPI_File file = new_file("");
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL);
    MPI_Datatype type;
    const int lengths[] = {1, 2}, displs[] = {0, 5}, cyclic = MPI_DISTRIBUTE_CYCLIC;
    const MPI_Aint bytes[] = {0, 50};
    MPI_Type_dup(MPI_LONG_INT, &type);
    check_extent(file, &type, 8);
    MPI_Type_vector_c(2, 1, 3, MPI_LONG, &type);
    check_extent(file, &type, 16);
    MPI_Type_create_hvector(2, 1, 30, MPI_LONG, &type);
    check_extent(file, &type, 34);
    MPI_Type_indexed(2, lengths, displs, MPI_LONG, &type);
    check_extent(file, &type, 28);
    MPI_Type_create_hindexed(2, lengths, bytes, MPI_LONG, &type);
    check_extent(file, &type, 58);
    MPI_Type_create_indexed_block(2, 3, displs, MPI_LONG, &type);
    check_extent(file, &type, 32);
    MPI_Type_create_hindexed_block(2, 3, bytes, MPI_LONG, &type);
    check_extent(file, &type, 62);
    MPI_Type_create_struct(2, lengths, bytes, (MPI_Datatype[]){MPI_DOUBLE, MPI_LONG}, &type);
    check_extent(file, &type, 58);
    MPI_Type_create_resized(MPI_LONG, 0, 24, &type);
    check_extent(file, &type, 24);
    MPI_Type_create_darray(2, 1, 1, (int[]){9}, &cyclic, (int[]){2}, (int[]){2}, MPI_ORDER_C,
                           MPI_LONG, &type);
    check_extent(file, &type, 36);
    MPI_Type_create_darray_c(2, 1, 1, (MPI_Count[]){7}, &cyclic, (int[]){2}, (int[]){2},
                             MPI_ORDER_C, MPI_LONG, &type);
    check_extent(file, &type, 28);
    MPI_File_close(&file);
}

/* ---- A representation in which an int is five digits ---- */

enum { DIGITS = 5, BUFFER = 4096 };

static int digits_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    (void)state;
    *extent = DIGITS;
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int write_digits(void *user, MPI_Datatype type, int count, void *file, MPI_Offset position,
                        void *fails)
{
    CHECK(type == MPI_INT && count * DIGITS <= BUFFER, "%d elements at once", count);
    for (ptrdiff_t i = 0; i < count; i++) {
        char text[16];
        (void)snprintf(text, sizeof text, "%05d", ((int *)user)[position + i]);
        memcpy((char *)file + i * DIGITS, text, DIGITS);
    }
    return *(bool *)fails && position ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static int read_digits(void *user, MPI_Datatype type, MPI_Count count, void *file,
                       MPI_Offset position, void *state)
{
    (void)type, (void)state;
    for (ptrdiff_t i = 0; i < count; i++) {
        char text[DIGITS + 1] = "";
        memcpy(text, (char *)file + i * DIGITS, DIGITS);
        ((int *)user)[position + i] = (int)strtol(text, NULL, 10);
    }
    return MPI_SUCCESS;
}

static void a_registered_representation_converts_through_a_bounded_buffer(void)
{
    static int values[ITEMS], got[ITEMS];
    static char want[2 * ITEMS * DIGITS + 16];
    static bool fails;
    for (int i = 0; i < 2 * ITEMS; i++) {
        (void)snprintf(want + (ptrdiff_t)i * DIGITS, 16, "%05d", i);
        if (i % 2 == world_rank)
            values[i / 2] = i;
    }
    MPI_File file = new_file("cb_buffer_size=4096");
    MPI_Register_datarep("digits", MPI_CONVERSION_FN_NULL, write_digits, digits_extent, &fails);
    MPI_Register_datarep_c("digits back", read_digits, MPI_CONVERSION_FN_NULL_C, digits_extent,
                           NULL);
    CHECK_CLASS(MPI_Register_datarep("digits", NULL, NULL, digits_extent, NULL),
                MPI_ERR_DUP_DATAREP);
    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_FLOAT, MPI_FLOAT, "digits", MPI_INFO_NULL),
                MPI_ERR_CONVERSION);

    MPI_Datatype every_other;
    MPI_Type_vector(ITEMS, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    MPI_File_set_view(file, (MPI_Offset)DIGITS * world_rank, MPI_INT, every_other, "digits",
                      MPI_INFO_NULL);
    fails = world_rank == 1;
    CHECK_CLASS(MPI_File_write_at_all(file, 0, values, ITEMS, MPI_INT, MPI_STATUS_IGNORE),
                MPI_ERR_CONVERSION);
    fails = false;
    MPI_File_write_all(file, values, ITEMS, MPI_INT, MPI_STATUS_IGNORE);
    check_file(want, sizeof want - 16);
    CHECK_CLASS(MPI_File_read_at(file, 0, got, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_CONVERSION);

    set_view(file, (MPI_Offset)DIGITS * world_rank, MPI_INT, every_other, "digits back");
    MPI_File_read(file, got, ITEMS, MPI_INT, MPI_STATUS_IGNORE);
    check_bytes(got, values, sizeof got);
    MPI_File_close(&file);
}

const struct test_case test_cases[] = {
    TEST(external32_is_big_endian_and_scales_the_view, 2),
    TEST(one_item_may_exceed_the_buffer_and_mix_types, 1),
    TEST(distances_in_items_scale_and_those_in_bytes_stay, 1),
    TEST(a_registered_representation_converts_through_a_bounded_buffer, 2),
    TEST(a_value_that_external32_cannot_hold_is_not_written, 2),
    {0},
};
