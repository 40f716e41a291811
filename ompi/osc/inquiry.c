/* A window's attributes, name and group, and the addresses of its parts. */
#include "ompi/core/api.h"
#include "ompi/core/name.h"
#include "ompi/osc/window.h"

static bool is_predefined(int keyval)
{
    return keyval >= MPI_WIN_BASE && keyval <= MPI_WIN_MODEL;
}

static void *predefined_value(struct osc_window *window, int keyval)
{
    switch (keyval) {
    case MPI_WIN_BASE:
        return window->base;
    case MPI_WIN_DISP_UNIT:
        return &window->unit;
    case MPI_WIN_SIZE:
        return &window->size;
    case MPI_WIN_CREATE_FLAVOR:
        return &window->flavor;
    default:
        return &window->model;
    }
}

static int check_changeable(int keyval)
{
    if (is_predefined(keyval))
        return error_fail(MPI_ERR_KEYVAL, "key %d is predefined, and can only be read", keyval);
    return MPI_SUCCESS;
}

int api_win_create_keyval(MPI_Win_copy_attr_function *win_copy_attr_fn,
                          MPI_Win_delete_attr_function *win_delete_attr_fn, int *win_keyval,
                          void *extra_state)
{
    (void)win_copy_attr_fn; /* no call copies a window */
    struct attribute_callbacks callbacks = {.delete_window = win_delete_attr_fn,
                                            .extra_state = extra_state};
    return attribute_create_key(ATTRIBUTE_WINDOW, callbacks, win_keyval);
}

int api_win_free_keyval(int *win_keyval)
{
    int error = check_changeable(*win_keyval);
    return error ? error : attribute_free_key(ATTRIBUTE_WINDOW, win_keyval);
}

int api_win_set_attr(MPI_Win win, int win_keyval, void *attribute_val)
{
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    if (error || (error = check_changeable(win_keyval)))
        return error;
    return attribute_set(&window->attributes, ATTRIBUTE_WINDOW, win, win_keyval, attribute_val);
}

int api_win_get_attr(MPI_Win win, int win_keyval, void *attribute_val, int *flag)
{
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    if (error)
        return error;
    if (!is_predefined(win_keyval))
        return attribute_get(&window->attributes, ATTRIBUTE_WINDOW, win_keyval, attribute_val,
                             flag);
    if ((error = argument_check_pointer("attribute_val", attribute_val)))
        return error;
    void *value = predefined_value(window, win_keyval);
    memcpy(attribute_val, (const void *)&value, sizeof value);
    *flag = true;
    return MPI_SUCCESS;
}

int api_win_delete_attr(MPI_Win win, int win_keyval)
{
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    if (error || (error = check_changeable(win_keyval)))
        return error;
    return attribute_delete(&window->attributes, ATTRIBUTE_WINDOW, win, win_keyval);
}

int api_win_set_name(MPI_Win win, const char *win_name)
{
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    if (error)
        return error;
    name_set(window->name, win_name);
    if (*win_name) /* so that a report of a fence shows it */
        name_set(window->comm->name, win_name);
    return MPI_SUCCESS;
}

int api_win_get_name(MPI_Win win, char *win_name, int *resultlen)
{
    struct osc_window *window = NULL;
    int error = win == MPI_WIN_NULL ? MPI_SUCCESS : osc_window_of(win, &window);
    if (!error)
        *resultlen = name_get(win_name, window ? window->name : "MPI_WIN_NULL");
    return error;
}

int api_win_get_group(MPI_Win win, MPI_Group *group)
{
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    return error ? error
                 : group_publish(group_retain(window->comm->peers), window->comm->session, group);
}

/* The first rank whose part is not empty; or else 0. */
static int first_with_memory(const struct osc_window *window)
{
    for (int rank = 0; window->shapes && rank < window->comm->size; rank++)
        if (window->shapes[rank].size)
            return rank;
    return 0;
}

int api_win_shared_query(MPI_Win win, int rank, MPI_Aint *size, struct integers disp_unit,
                         void *baseptr)
{
    struct osc_window *window;
    int error = osc_window_of(win, &window);
    if (error || (error = osc_check_rank(window, rank)) ||
        (error = argument_check_pointer("baseptr", baseptr)))
        return error;
    if (window->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return error_fail(MPI_ERR_RMA_FLAVOR, "a dynamic window has no memory to share");
    if (rank == MPI_PROC_NULL)
        rank = first_with_memory(window);
    const struct osc_control *control = osc_segment_find(&window->segment, rank);
    bool is_own = control == window->control, is_mapped = control && window->maps_parts;
    void *base = is_own      ? window->base
                 : is_mapped ? (char *)window->segment.controls + control->offset
                             : NULL;
    if (is_mapped && !is_own)
        window->shows_addresses = true;
    *size = is_own || is_mapped ? (MPI_Aint)osc_shape_of(window, rank).size : 0;
    if (!*size &&
        !window->has_adjacent_parts) /* programs test the address, as other MPIs let them */
        base = NULL;
    integers_set(disp_unit, 0, (MPI_Count)osc_shape_of(window, rank).unit);
    memcpy(baseptr, (const void *)&base, sizeof base);
    return MPI_SUCCESS;
}
