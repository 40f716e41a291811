/* Files for the tests, and looking at them without MPI. */
#ifndef TEST_MPI_IO_FILES_H
#define TEST_MPI_IO_FILES_H

#include "test/support/harness.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NEW_FILE = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE };

/* The name that open_file uses. */
static char path[64];

/* Collective over the world. */
static inline void choose_path(void)
{
    (void)snprintf(path, sizeof path, "io-test-%d", (int)getpid());
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
}

/* Hands the error to the harness, which fails the case unless it is expected. */
// NOLINTNEXTLINE(readability-non-const-parameter): the standard fixes the signature
static inline void pass_to_harness(MPI_File *file, int *code, ...)
{
    (void)file;
    MPI_Comm_call_errhandler(MPI_COMM_SELF, *code);
}

static inline void begin_case(void)
{
    MPI_Errhandler handler;
    MPI_File_create_errhandler(pass_to_harness, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    choose_path();
}

/* From "KEY=VALUE KEY=VALUE". */
static inline MPI_Info hints_from(const char *pairs)
{
    MPI_Info info;
    MPI_Info_create(&info);
    char key[64], value[64];
    for (int used; sscanf(pairs, " %63[^=]=%63s%n", key, value, &used) == 2; pairs += used)
        MPI_Info_set(info, key, value);
    return info;
}

static inline MPI_File open_on(MPI_Comm comm, int amode, const char *hints)
{
    MPI_File file;
    MPI_Info info = hints_from(hints);
    MPI_File_open(comm, path, amode, info, &file);
    MPI_Info_free(&info);
    return file;
}

static inline MPI_File new_file(const char *hints)
{
    begin_case();
    return open_on(MPI_COMM_WORLD, NEW_FILE, hints);
}

/* Sets a view, and frees the filetype. */
static inline void set_view(MPI_File file, MPI_Offset at, MPI_Datatype etype, MPI_Datatype filetype,
                            const char *datarep)
{
    MPI_Type_commit(&filetype);
    MPI_File_set_view(file, at, etype, filetype, datarep, MPI_INFO_NULL);
    MPI_Type_free(&filetype);
}

/* Shows `block` bytes of every `period`, from `at` on. */
static inline void view_every(MPI_File file, MPI_Offset at, int block, int period)
{
    MPI_Datatype bytes, tile;
    MPI_Type_contiguous(block, MPI_BYTE, &bytes);
    MPI_Type_create_resized(bytes, 0, period, &tile);
    MPI_Type_free(&bytes);
    set_view(file, at, MPI_BYTE, tile, "native");
}

static inline void view_round_robin(MPI_File file, int block)
{
    view_every(file, (MPI_Offset)world_rank * block, block, world_size * block);
}

static inline size_t peek(off_t offset, void *to, size_t room)
{
    int descriptor = open(path, O_RDONLY);
    ssize_t bytes = pread(descriptor, to, room, offset);
    CHECK(bytes >= 0, "cannot read %s", path);
    close(descriptor);
    return (size_t)bytes;
}

static inline void check_bytes(const void *got, const void *want, size_t bytes)
{
    const unsigned char *a = got, *b = want;
    for (size_t i = 0; i < bytes; i++)
        CHECK(a[i] == b[i], "byte %zu of %zu is %d, not %d", i, bytes, a[i], b[i]);
}

static inline void check_file(const void *want, size_t bytes)
{
    char *found = test_alloc(bytes + 1);
    CHECK_EQUAL(peek(0, found, bytes + 1), bytes);
    check_bytes(found, want, bytes);
    free(found);
}

static inline MPI_Count count_of(const MPI_Status *status, MPI_Datatype type)
{
    MPI_Count count;
    MPI_Get_elements_c(status, type, &count);
    return count;
}

static inline void check_hint(MPI_File file, const char *key, const char *want)
{
    char value[MPI_MAX_INFO_VAL] = "";
    MPI_Info info;
    MPI_File_get_info(file, &info);
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &(int){0});
    MPI_Info_free(&info);
    CHECK(strcmp(value, want) == 0, "%s is '%s', not '%s'", key, value, want);
}

#endif
