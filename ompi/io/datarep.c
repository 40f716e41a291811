#include "ompi/io/datarep.h"

#include "datatype/external.h"
#include "ompi/core/api.h"
#include "ompi/core/argument.h"

#include <pthread.h>
#include <stdlib.h>

static const struct datarep predefined[] = {
    {"native", DATAREP_NATIVE, .next = &predefined[1]},
    {"internal", DATAREP_NATIVE, .next = &predefined[2]},
    {"external32", DATAREP_EXTERNAL32, .next = NULL},
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const struct datarep *registered = predefined;

/* ---- The register ---- */

static const struct datarep *look_up(const char *name)
{
    const struct datarep *datarep = registered;
    while (datarep && strcmp(datarep->name, name) != 0)
        datarep = datarep->next;
    return datarep;
}

int datarep_find(const char *name, const struct datarep **datarep)
{
    pthread_mutex_lock(&mutex);
    *datarep = look_up(name);
    pthread_mutex_unlock(&mutex);
    return *datarep ? MPI_SUCCESS
                    : error_fail(MPI_ERR_UNSUPPORTED_DATAREP,
                                 "the data representation \"%.128s\" is not registered", name);
}

static int enrol(const char *name, struct datarep model)
{
    if (!*name || strlen(name) >= sizeof model.name)
        return error_fail(MPI_ERR_ARG, "a representation's name has 1 to %zu characters",
                          sizeof model.name - 1);
    if (!model.extent)
        return argument_check_pointer("dtype_file_extent_fn", NULL);
    struct datarep *datarep = malloc(sizeof *datarep);
    if (!datarep)
        return error_no_memory();
    *datarep = model;
    datarep->kind = DATAREP_USER;
    argument_copy_text(datarep->name, sizeof datarep->name, name);
    pthread_mutex_lock(&mutex);
    bool taken = look_up(name);
    datarep->next = registered;
    if (!taken)
        registered = datarep;
    pthread_mutex_unlock(&mutex);
    if (!taken)
        return MPI_SUCCESS;
    free(datarep);
    return error_fail(MPI_ERR_DUP_DATAREP, "the data representation \"%s\" exists already", name);
}

int api_register_datarep(const char *datarep, MPI_Datarep_conversion_function *read_conversion_fn,
                         MPI_Datarep_conversion_function *write_conversion_fn,
                         MPI_Datarep_extent_function *dtype_file_extent_fn, void *extra_state)
{
    return enrol(datarep, (struct datarep){.convert = {read_conversion_fn, write_conversion_fn},
                                           .extent = dtype_file_extent_fn,
                                           .extra_state = extra_state});
}

int api_register_datarep_c(const char *datarep,
                           MPI_Datarep_conversion_function_c *read_conversion_fn,
                           MPI_Datarep_conversion_function_c *write_conversion_fn,
                           MPI_Datarep_extent_function *dtype_file_extent_fn, void *extra_state)
{
    return enrol(datarep,
                 (struct datarep){.convert_large = {read_conversion_fn, write_conversion_fn},
                                  .extent = dtype_file_extent_fn,
                                  .extra_state = extra_state});
}

void datarep_forget_all(void)
{
    while (registered != predefined) {
        const struct datarep *datarep = registered;
        registered = datarep->next;
        free((void *)datarep);
    }
}

/* ---- Sizes ---- */

/* Whether the type's elements are all of one named type, which is then `basic`. */
static bool is_uniform(const struct type *type)
{
    return type->element.kind != TYPE_DERIVED && type->element.kind != TYPE_PAIR;
}

static int ask_extent(const struct datarep *datarep, const struct type *named, size_t *size)
{
    MPI_Aint extent = 0;
    int code = datarep->extent(named->handle, &extent, datarep->extra_state);
    *size = (size_t)extent;
    if (!code && extent > 0)
        return MPI_SUCCESS;
    return error_fail(MPI_ERR_CONVERSION,
                      "the extent function of \"%s\" returned %d, and %td for %s", datarep->name,
                      code, (ptrdiff_t)extent, named->name);
}

int datarep_size(const struct datarep *datarep, const struct type *type, size_t *size)
{
    *size = datarep->kind == DATAREP_NATIVE ? type->size : type->external_size;
    if (datarep->kind != DATAREP_USER || !type->size)
        return MPI_SUCCESS;
    if (!type_part_count(type))
        return ask_extent(datarep, type, size);
    *size = 0;
    for (size_t i = 0; i < type_part_count(type); i++) {
        struct type_part part = type_part(type, i);
        size_t bytes = 0;
        int error = part.count ? datarep_size(datarep, part.type, &bytes) : MPI_SUCCESS;
        if (error)
            return error;
        if (__builtin_mul_overflow(bytes, part.count, &bytes) ||
            __builtin_add_overflow(*size, bytes, size))
            return error_fail(MPI_ERR_VALUE_TOO_LARGE, "the datatype's size in the file overflows");
    }
    return MPI_SUCCESS;
}

/* ---- Conversion ---- */

/* A walk along a signature that skips some elements, and takes the next until room runs out. */
struct walk {
    const struct datarep *datarep;
    size_t skip, room;
    struct dt_conversion *conversion; /* null: only count */
    size_t elements, bytes;           /* taken */
    int error;
};

/* These return whether the walk goes on. */
static bool take_elements(struct walk *walk, const struct type *named, size_t count)
{
    size_t size = named->external_size;
    if (walk->datarep->kind == DATAREP_USER &&
        (walk->error = ask_extent(walk->datarep, named, &size)))
        return false;
    size_t taken = size_min(count - walk->skip, walk->room / size);
    bool all = walk->skip + taken == count;
    if (walk->conversion)
        type_convert_scalars(walk->conversion, named, taken);
    walk->skip = 0;
    walk->room -= taken * size;
    walk->elements += taken;
    walk->bytes += taken * named->size;
    return all;
}

static bool take_items(struct walk *walk, const struct type *type, size_t count)
{
    size_t skipped = type->size ? size_min(count, walk->skip / type->elements) : count;
    walk->skip -= skipped * type->elements;
    count -= skipped;
    if (count && is_uniform(type))
        return take_elements(walk, type_named(type->basic), count * type->elements);
    for (; count; count--)
        for (size_t i = 0; i < type_part_count(type); i++) {
            struct type_part part = type_part(type, i);
            if (!take_items(walk, part.type, part.count))
                return false;
        }
    return true;
}

static struct walk walk_on(const struct datarep *datarep, const struct datarep_stream *stream,
                           struct dt_conversion *conversion, size_t *bytes)
{
    struct walk walk = {datarep, stream->elements, *bytes, .conversion = conversion};
    take_items(&walk, stream->type, stream->count);
    *bytes -= walk.room;
    return walk;
}

int datarep_measure(const struct datarep *datarep, const struct datarep_stream *stream,
                    size_t *bytes)
{
    return walk_on(datarep, stream, NULL, bytes).error;
}

static int call_user(const struct datarep *datarep, const struct datarep_stream *stream,
                     bool writes, const struct walk *walk, void *packed, size_t bytes)
{
    void *address = (void *)stream->address;
    MPI_Offset position = (MPI_Offset)stream->elements;
    int code = 0;
    if (datarep->convert[writes])
        code = datarep->convert[writes](address, stream->type->handle, (int)walk->elements, packed,
                                        position, datarep->extra_state);
    else if (datarep->convert_large[writes])
        code =
            datarep->convert_large[writes](address, stream->type->handle, (MPI_Count)walk->elements,
                                           packed, position, datarep->extra_state);
    else if (bytes != walk->bytes)
        return error_fail(MPI_ERR_CONVERSION,
                          "\"%s\" changes sizes, but has no function to convert with",
                          datarep->name);
    else if (!(writes ? dt_pack(&stream->memory, stream->bytes, packed, bytes)
                      : dt_unpack(&stream->memory, stream->bytes, packed, bytes)))
        return error_class_of(TERN_DEVICE);
    return code ? error_fail(MPI_ERR_CONVERSION, "the %s function of \"%s\" returned %d",
                             writes ? "write" : "read", datarep->name, code)
                : MPI_SUCCESS;
}

int datarep_convert(const struct datarep *datarep, struct datarep_stream *stream, bool writes,
                    void *packed, size_t *bytes)
{
    struct walk walk;
    if (datarep->kind == DATAREP_EXTERNAL32) {
        struct dt_conversion conversion;
        dt_convert_begin(&conversion, writes ? DT_PACK : DT_UNPACK, &stream->memory, packed);
        dt_convert_skip(&conversion, stream->bytes);
        walk = walk_on(datarep, stream, &conversion, bytes);
        walk.error = type_convert_end(&conversion);
    } else {
        walk = walk_on(datarep, stream, NULL, bytes);
        if (!walk.error && walk.elements)
            walk.error = call_user(datarep, stream, writes, &walk, packed, *bytes);
    }
    if (walk.error)
        return walk.error;
    stream->elements += walk.elements;
    stream->bytes += walk.bytes;
    return MPI_SUCCESS;
}
