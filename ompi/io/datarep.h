/* Data representations: a type's size and layout in a file, and conversion to and from those. */
#ifndef TERN_OMPI_IO_DATAREP_H
#define TERN_OMPI_IO_DATAREP_H

#include "ompi/type/type.h"

enum datarep_kind { DATAREP_NATIVE, DATAREP_EXTERNAL32, DATAREP_USER };

/* Never changes once registered. */
struct datarep {
    char name[MPI_MAX_DATAREP_STRING];
    enum datarep_kind kind;
    const struct datarep *next;
    /* The user's functions, indexed by whether they serve writes. Any may be null. */
    MPI_Datarep_conversion_function *convert[2];
    MPI_Datarep_conversion_function_c *convert_large[2];
    MPI_Datarep_extent_function *extent;
    void *extra_state;
};

/* A user's buffer, and how far its conversion has come. */
struct datarep_stream {
    struct dt_buffer memory;
    const void *address;
    struct type *type;
    size_t count;
    size_t elements, bytes; /* done; the bytes are those of `memory` */
};

int datarep_find(const char *name, const struct datarep **datarep);
void datarep_forget_all(void);

/* The bytes that one item takes in a file. */
int datarep_size(const struct datarep *datarep, const struct type *type, size_t *size);

/* A new reference to the type's layout in a file. */
int datarep_layout(const struct datarep *datarep, const struct type *type,
                   struct dt_layout *layout);

/* Lowers `*bytes` to the size in a file of as many of the stream's next elements as fit in it. */
int datarep_measure(const struct datarep *datarep, const struct datarep_stream *stream,
                    size_t *bytes);

/* The same, and converts those elements to or from `packed`. */
int datarep_convert(const struct datarep *datarep, struct datarep_stream *stream, bool writes,
                    void *packed, size_t *bytes);

#endif
