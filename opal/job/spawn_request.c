/* A request is a run of strings, each with its null. A list begins with its length, and a string
 * that may be absent begins with '=' if it is not. */
#include "opal/job/spawn_request.h"

#include "opal/job/wire.h"
#include "opal/util/prefix.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

bool spawn_request_omits(const char *variable)
{
    static const char *const omitted[] = {"PMI_",
                                          "PMIX_",
                                          "OMPI_COMM_WORLD_",
                                          "OMPI_UNIVERSE_SIZE=",
                                          "MPI_LOCAL",
                                          WIRE_JOINED_VARIABLE "=",
                                          WIRE_LIFELINE_VARIABLE "=",
                                          WIRE_MPIRUN_VARIABLE "=",
                                          WIRE_PROGRAM_VARIABLE "=",
                                          WIRE_PARENT_VARIABLE "=",
                                          WIRE_SLOTS_VARIABLE "=",
                                          WIRE_SPAWN_KEY "=",
                                          NULL};
    return prefix_find(variable, omitted) && !BEGINS_WITH(variable, "PMIX_MCA_", "PMIX_PREFIX=");
}

/* ---- Writing ---- */

#define PUT(stream, format, ...) fprintf(stream, format "%c", __VA_ARGS__, '\0')

static bool is_passed_on(const char *variable)
{
    return *variable != '=' && strchr(variable, '=') && !spawn_request_omits(variable);
}

static void put_variables(FILE *stream, const struct job *parent, const char *parent_port)
{
    size_t count = 1 + (parent->universe > 0);
    for (char **variable = environ; variable && *variable; variable++)
        count += is_passed_on(*variable);
    PUT(stream, "%zu", count);
    for (char **variable = environ; variable && *variable; variable++)
        if (is_passed_on(*variable))
            PUT(stream, "%s", *variable);
    PUT(stream, WIRE_PARENT_VARIABLE "=%s", parent_port);
    if (parent->universe > 0)
        PUT(stream, WIRE_UNIVERSE_VARIABLE "=%" PRId32, parent->universe);
}

static void put_program(FILE *stream, const struct job_program *program)
{
    size_t count = 0;
    while (program->arguments && program->arguments[count])
        count++;
    PUT(stream, "%" PRIu32, program->count);
    PUT(stream, "%zu", 1 + count);
    PUT(stream, "%s", program->command);
    for (size_t i = 0; i < count; i++)
        PUT(stream, "%s", program->arguments[i]);
    const char *const values[] = {program->directory, program->path, program->host,
                                  program->hostfile, program->environment};
    for (size_t i = 0; i < LENGTH_OF(values); i++)
        PUT(stream, "%s%s", values[i] ? "=" : "", values[i] ? values[i] : "");
}

enum tern_status spawn_request_write(const struct job *parent, const struct job_program programs[],
                                     size_t count, const char *parent_port,
                                     struct modex_blob *bytes)
{
    *bytes = (struct modex_blob){0};
    char *directory = get_current_dir_name();
    if (!directory)
        return status_fail(TERN_FAILED, "cannot name the working directory: %s", strerror(errno));
    struct rlimit open_files = {0};
    getrlimit(RLIMIT_NOFILE, &open_files);
    FILE *stream = open_memstream(&bytes->data, &bytes->bytes);
    bool is_written = false;
    if (stream) {
        PUT(stream, "%s", directory);
        PUT(stream, "%zu", size_min(open_files.rlim_cur, INT32_MAX));
        put_variables(stream, parent, parent_port);
        PUT(stream, "%zu", count);
        for (size_t i = 0; i < count; i++)
            put_program(stream, &programs[i]);
        is_written = !ferror(stream);
        is_written &= fclose(stream) == 0 && bytes->data;
    }
    free(directory);
    return is_written ? TERN_OK : status_fail(TERN_NO_MEMORY, "no memory to describe the spawn");
}

/* ---- Parsing ---- */

enum tern_status spawn_request_read(int descriptor, struct modex_blob *bytes)
{
    enum { STEP = 64 << 10 };
    *bytes = (struct modex_blob){0};
    for (;;) {
        char *data = realloc(bytes->data, bytes->bytes + STEP);
        if (!data)
            return status_fail(TERN_NO_MEMORY, "no memory to read the request to spawn");
        bytes->data = data;
        ssize_t got = read(descriptor, data + bytes->bytes, STEP);
        if (got == 0)
            return TERN_OK;
        if (got > 0)
            bytes->bytes += (size_t)got;
        else if (errno != EINTR)
            return status_fail(TERN_FAILED, "cannot read the request to spawn: %s",
                               strerror(errno));
    }
}

struct reader {
    char *at;
    size_t left;
    enum tern_status status;
};

static char *take(struct reader *reader)
{
    size_t length = reader->left ? strnlen(reader->at, reader->left) : 0;
    if (length == reader->left) {
        reader->status = TERN_BAD_VALUE;
        return NULL;
    }
    char *text = reader->at;
    reader->at += length + 1;
    reader->left -= length + 1;
    return text;
}

static const char *take_optional(struct reader *reader)
{
    const char *text = take(reader);
    return text && *text ? text + 1 : NULL;
}

/* 0 after an error. */
static uint32_t take_count(struct reader *reader, size_t most)
{
    int32_t count = wire_number(take(reader));
    if (count < 1 || (size_t)count > most)
        reader->status = TERN_BAD_VALUE;
    return reader->status == TERN_OK ? (uint32_t)count : 0;
}

static char **take_list(struct reader *reader)
{
    uint32_t count = take_count(reader, reader->left);
    char **list = (char **)calloc((size_t)count + 1, sizeof *list);
    if (!list)
        reader->status = TERN_NO_MEMORY;
    for (uint32_t i = 0; list && i < count; i++)
        list[i] = take(reader);
    return list;
}

static void take_program(struct reader *reader, struct spawn_request *request)
{
    struct job_program *program = &request->programs[request->program_count++];
    program->count = take_count(reader, INT32_MAX - request->size);
    request->size += program->count;
    program->arguments = take_list(reader);
    program->command = program->arguments ? program->arguments[0] : NULL;
    program->directory = take_optional(reader);
    program->path = take_optional(reader);
    program->host = take_optional(reader);
    program->hostfile = take_optional(reader);
    program->environment = take_optional(reader);
}

enum tern_status spawn_request_parse(struct modex_blob bytes, struct spawn_request *request)
{
    struct reader reader = {bytes.data, bytes.bytes, TERN_OK};
    *request = (struct spawn_request){.directory = take(&reader)};
    request->open_files = take_count(&reader, INT32_MAX);
    request->variables = take_list(&reader);
    uint32_t count = take_count(&reader, reader.left);
    if (count && !(request->programs = calloc(count, sizeof *request->programs)))
        reader.status = TERN_NO_MEMORY;
    while (reader.status == TERN_OK && request->program_count < count)
        take_program(&reader, request);
    if (reader.status == TERN_OK)
        return TERN_OK;
    return status_fail(reader.status, reader.status == TERN_NO_MEMORY
                                          ? "no memory to read the request to spawn"
                                          : "the request to spawn is malformed");
}

void spawn_request_free(struct spawn_request *request)
{
    for (uint32_t i = 0; i < request->program_count; i++)
        free((void *)request->programs[i].arguments);
    free(request->programs);
    free((void *)request->variables);
}
