/* One read or write, as batches of bytes in the file's representation. A native access is one
 * batch, the user's buffer itself. Any other passes through a bounded buffer. */
#ifndef TERN_OMPI_IO_ACCESS_H
#define TERN_OMPI_IO_ACCESS_H

#include "ompi/io/datarep.h"
#include "ompi/io/file.h"

struct batch {
    struct dt_buffer memory;
    size_t position; /* of its first byte in the view */
};

struct access {
    struct file *file;
    bool writes;
    struct datarep_stream stream; /* its `bytes` are what the status reports */
    size_t bytes;                 /* in the file */
    struct span left;             /* the positions yet to be moved */
    char *staging;
};

static inline struct span batch_positions(const struct batch *batch)
{
    return (struct span){batch->position, batch->position + batch->memory.bytes};
}

/* Checks a call's arguments. The access holds its datatype until access_end, which follows even an
 * error. It stays empty until access_place. */
int access_begin(struct access *access, struct file *file, bool writes, const void *address,
                 MPI_Count count, MPI_Datatype datatype);
int access_place(struct access *access, MPI_Offset etypes);
void access_end(struct access *access);

static inline MPI_Offset access_etypes(const struct access *access)
{
    return access->bytes ? (MPI_Offset)(access->bytes / access->file->view.etype_size) : 0;
}

/* Those that it may touch, for comparing it with another access in the same view. */
struct span access_positions(const struct access *access);

bool access_is_one_batch(const struct access *access);

/* These go before and after the moving of each batch. A batch that falls short is the last. */
int access_next(struct access *access, struct batch *batch);
int access_advance(struct access *access, const struct batch *batch, size_t moved);

/* Moves a batch without the other processes. In atomic mode it must be the only one. */
int access_move(struct access *access, const struct batch *batch, size_t *moved);

/* Carries out the whole access without them. */
int access_run(struct access *access);

/* Moves a batch without them, and counts its bytes. `locked`: the caller has locked its range. */
int sieve_move(struct file *file, bool writes, bool locked, const struct batch *batch,
               size_t *moved);

#endif
