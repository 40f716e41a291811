/* The calls that read or change a file's properties, view and pointers. */
#include "ompi/core/api.h"
#include "ompi/io/datarep.h"
#include "ompi/io/task.h"

#include <inttypes.h>

/* ---- Size ---- */

static int resize(MPI_File fh, MPI_Offset size, bool reserves)
{
    struct file *file;
    int error = file_of(fh, &file);
    if (error)
        return error;
    if (size < 0)
        error = error_fail(MPI_ERR_ARG, "the size is negative: %" PRId64, size);
    else if (!(error = file_check_seekable(file)))
        error = file_check_access(file, true);
    if ((error = file_vote(file, error, &(struct ballot){0}, "sizes", size)))
        return error;
    if (file->comm->rank == 0 && (size || !reserves)) {
        /* Where the file system cannot reserve space, the C library writes to each block. */
        struct range_lock lock;
        if (!(error = range_lock_take(&lock, &file->storage, (struct span){0, (size_t)size},
                                      reserves ? file_lock_mode(file, true) : RANGE_UNLOCKED)))
            error = storage_resize(&file->storage, (size_t)size, reserves);
        range_lock_drop(&lock);
    }
    return file_agree(file, error);
}

int api_file_set_size(MPI_File fh, MPI_Offset size)
{
    return resize(fh, size, false);
}

int api_file_preallocate(MPI_File fh, MPI_Offset size)
{
    return resize(fh, size, true);
}

int api_file_get_size(MPI_File fh, MPI_Offset *size)
{
    struct file *file;
    size_t bytes;
    int error = file_of(fh, &file);
    if (!error && !(error = file_size(file, &bytes)))
        *size = (MPI_Offset)bytes;
    return error;
}

/* ---- Consistency ---- */

int api_file_sync(MPI_File fh)
{
    struct file *file;
    int error = file_of(fh, &file);
    if (error)
        return error;
    file_drain(file);
    /* NFS drops what it has cached of other hosts' bytes when a lock is taken. */
    struct storage *storage = &file->storage;
    struct range_lock lock;
    if (!(error = storage_sync(storage)) && storage->kind == STORAGE_NFS && storage->lockable &&
        !(error = range_lock_take(&lock, storage, (struct span){0, 1}, RANGE_SHARED)))
        range_lock_drop(&lock);
    int earlier = task_take_unreported(file);
    return file_agree(file, earlier ? earlier : error);
}

int api_file_set_atomicity(MPI_File fh, int flag)
{
    struct file *file;
    int error = file_of(fh, &file);
    if (error)
        return error;
    if (flag && file->lacks_locks && !(file->amode & MPI_MODE_RDONLY))
        error = error_fail(MPI_ERR_UNSUPPORTED_OPERATION,
                           "atomic mode needs locks that hold between all processes, and the file "
                           "system of '%.200s' has none; mount Lustre with flock, NFS without "
                           "nolock or local_lock, and BeeGFS with tuneUseGlobalFileLocks",
                           file->storage.name);
    if (!(error = file_vote(file, error, &(struct ballot){0}, "flags", flag != 0)))
        file->atomic = flag;
    return error;
}

int api_file_get_atomicity(MPI_File fh, int *flag)
{
    struct file *file;
    int error = file_of(fh, &file);
    if (!error)
        *flag = file->atomic;
    return error;
}

/* ---- Properties ---- */

int api_file_get_amode(MPI_File fh, int *amode)
{
    struct file *file;
    int error = file_of(fh, &file);
    if (!error)
        *amode = file->amode;
    return error;
}

int api_file_get_group(MPI_File fh, MPI_Group *group)
{
    struct file *file;
    int error = file_of(fh, &file);
    return error ? error : api_comm_group(comm_handle(file->comm), group);
}

/* On Lustre the stripes are the file's own, and no hint changes them once it is open. */
static int revise_hints(const struct file *file, MPI_Info info, struct hints *hints)
{
    int error = hints_read(hints, info);
    if (file->storage.kind == STORAGE_LUSTRE) {
        hints->striping_unit = file->hints.striping_unit;
        hints->striping_factor = file->hints.striping_factor;
    }
    return error;
}

int api_file_set_info(MPI_File fh, MPI_Info info)
{
    struct file *file;
    int error = file_of(fh, &file);
    if (error)
        return error;
    struct ballot ballot = {.hints = file->hints};
    if (!(error = file_vote(file, revise_hints(file, info, &ballot.hints), &ballot, "", 0)))
        file_adopt_hints(file, &ballot.hints);
    return error;
}

int api_file_get_info(MPI_File fh, MPI_Info *info_used)
{
    struct file *file;
    int error = file_of(fh, &file);
    if (error)
        return error;
    const struct hints hints = file_hints_in_use(file);
    return hints_report(&hints, file->storage.name, session_memory_kinds(file->comm->session),
                        info_used);
}

/* ---- Views ---- */

/* With MPI_MODE_SEQUENTIAL a view may begin only at the shared pointer, once that has come to rest.
 */
static int find_displacement(struct file *file, MPI_Offset *displacement)
{
    bool sequential = file->amode & MPI_MODE_SEQUENTIAL;
    int error = sequential ? file_agree(file, MPI_SUCCESS) : MPI_SUCCESS;
    if (!error && sequential != (*displacement == MPI_DISPLACEMENT_CURRENT))
        return error_fail(MPI_ERR_ARG, "the displacement must be MPI_DISPLACEMENT_CURRENT with "
                                       "MPI_MODE_SEQUENTIAL, and only then");
    MPI_Offset position;
    if (error || !sequential || (error = pointer_advance(&file->shared, 0, &position)))
        return error;
    return file_view_offset(&file->view, position, displacement);
}

int api_file_set_view(MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
                      const char *datarep, MPI_Info info)
{
    struct file *file;
    int error = file_of(fh, &file);
    if (error)
        return error;
    file_drain(file);
    struct file_view view = {0};
    struct ballot ballot = {.moved_pointer = file->shared.moved, .hints = file->hints};
    if (!(error = find_displacement(file, &disp)) &&
        !(error = revise_hints(file, info, &ballot.hints)))
        error =
            file_view_make(&view, disp, etype, filetype, datarep, !(file->amode & MPI_MODE_RDONLY));
    if ((error = file_vote(file, error, &ballot, "", 0))) {
        file_view_release(&view);
        return error;
    }
    file_view_release(&file->view);
    file->view = view;
    file->position = 0;
    file_adopt_hints(file, &ballot.hints);
    if (!ballot.moved_pointer)
        return MPI_SUCCESS;
    pointer_reset(&file->shared, 0);
    return file_agree(file, MPI_SUCCESS);
}

static int give_out(const struct type *type, MPI_Datatype *handle)
{
    *handle = type->handle;
    return type->permanent ? MPI_SUCCESS : api_type_dup(type->handle, handle);
}

int api_file_get_view(MPI_File fh, MPI_Offset *disp, MPI_Datatype *etype, MPI_Datatype *filetype,
                      char *datarep)
{
    struct file *file;
    int error = file_of(fh, &file);
    if (error || (error = give_out(file->view.etype, etype)))
        return error;
    if ((error = give_out(file->view.filetype, filetype)) && !file->view.etype->permanent)
        api_type_free(etype);
    *disp = file->view.displacement;
    argument_copy_text(datarep, MPI_MAX_DATAREP_STRING, file->view.datarep->name);
    return error;
}

int api_file_get_type_extent(MPI_File fh, MPI_Datatype datatype, struct integers extent)
{
    struct file *file;
    struct type *type;
    struct dt_layout layout;
    int error = file_of(fh, &file);
    if (error || (error = type_of(datatype, &type)) ||
        (error = datarep_layout(file->view.datarep, type, &layout)))
        return error;
    integers_set(extent, 0, layout.extent);
    dt_layout_release(&layout);
    return MPI_SUCCESS;
}

int api_file_get_byte_offset(MPI_File fh, MPI_Offset offset, MPI_Offset *disp)
{
    struct file *file;
    int error = file_of(fh, &file);
    return error ? error : file_view_offset(&file->view, offset, disp);
}

/* ---- Pointers ---- */

/* Turns the present position into the new one. */
static int seek(struct file *file, MPI_Offset offset, int whence, MPI_Offset *position)
{
    size_t size = 0;
    int error = file_check_seekable(file);
    if (error || (whence == MPI_SEEK_END && (error = file_size(file, &size))))
        return error;
    if (whence != MPI_SEEK_SET && whence != MPI_SEEK_CUR && whence != MPI_SEEK_END)
        return error_fail(MPI_ERR_ARG, "%d is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END",
                          whence);
    MPI_Offset origin = whence == MPI_SEEK_CUR ? *position : file_view_end(&file->view, size);
    if (__builtin_add_overflow(origin, offset, position) || *position < 0)
        return error_fail(MPI_ERR_ARG,
                          "%" PRId64 " etypes from position %" PRId64 " is outside the view",
                          offset, origin);
    return MPI_SUCCESS;
}

int api_file_seek(MPI_File fh, MPI_Offset offset, int whence)
{
    struct file *file;
    int error = file_of(fh, &file);
    if (error)
        return error;
    MPI_Offset position = file->position;
    if (!(error = seek(file, offset, whence, &position)))
        file->position = position;
    return error;
}

int api_file_get_position(MPI_File fh, MPI_Offset *offset)
{
    struct file *file;
    int error = file_of(fh, &file);
    if (!error && !(error = file_check_seekable(file)))
        *offset = file->position;
    return error;
}

int api_file_seek_shared(MPI_File fh, MPI_Offset offset, int whence)
{
    struct file *file;
    int error = file_of(fh, &file);
    if (error || (error = file_vote(file, MPI_SUCCESS, &(struct ballot){0}, "offsets", offset)))
        return error;
    MPI_Offset position = 0;
    if (file->comm->rank == 0 && !(error = pointer_advance(&file->shared, 0, &position)) &&
        !(error = seek(file, offset, whence, &position)))
        pointer_reset(&file->shared, position);
    return file_agree(file, error);
}

int api_file_get_position_shared(MPI_File fh, MPI_Offset *offset)
{
    struct file *file;
    int error = file_of(fh, &file);
    if (error || (error = file_check_seekable(file)))
        return error;
    return file_advance_shared(file, 0, offset);
}
