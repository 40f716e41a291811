/* Control variables: one for each parameter. MPI_Init reads them all, so they can be written only
 * before it. The exception is the rules of the collectives, which tern_tune changes as it goes. */
#include "ompi/core/params.h"
#include "ompi/core/state.h"
#include "ompi/mpit/mpit.h"
#include "opal/param/value.h"

#include <stdio.h>
#include <stdlib.h>

enum { TEXT_ROOM = 4096 };

struct handle {
    struct link link;
    const struct param *param;
    int count;
};

static struct link handles = {&handles, &handles};

static struct {
    const struct param **params;
    size_t count, tables, modules;
    bool complete;
} known;

/* The modules come last, so that they are loaded only if the caller looks that far. */
static void learn_table(void)
{
    const struct param_table *table = library_param_table(known.tables);
    known.tables += table != NULL;
    if (!table)
        table = pml_module_param_table(known.modules++);
    const struct param **more =
        table ? reallocarray(known.params, known.count + table->count + 1, sizeof(void *)) : NULL;
    known.complete = !more;
    for (size_t i = 0; more && i < table->count; i++)
        more[known.count++] = &table->params[i];
    known.params = more ? more : known.params;
}

const char *control_name(int index)
{
    while (index >= 0 && (size_t)index >= known.count && !known.complete)
        learn_table();
    return index >= 0 && (size_t)index < known.count ? known.params[index]->name : NULL;
}

static bool has_enum(const struct param *param)
{
    return param->type == PARAM_BOOL || param->type == PARAM_CHOICE;
}

bool control_has_enum(const void *handle)
{
    for (size_t i = 0; i < known.count; i++)
        if (known.params[i] == handle)
            return has_enum(handle);
    return false;
}

static bool is_too_late(void)
{
    return mpit_engine || runtime.phase != RUNTIME_UNSTARTED;
}

/* The collective whose rules that is, if they can be replaced now; else COLLECTIVE_KINDS. */
static enum collective_kind replaceable_rules(const struct param *param)
{
    const struct param_table *table = library_param_table(0);
    size_t index = (param->offset - COLL_AT(algorithms)) / sizeof(const char *);
    for (size_t i = 0; replace_coll_rules && index < COLLECTIVE_KINDS && i < table->count; i++)
        if (param == &table->params[i])
            return (enum collective_kind)index;
    return COLLECTIVE_KINDS;
}

static bool is_writable(const struct param *param)
{
    return !is_too_late() || replaceable_rules(param) != COLLECTIVE_KINDS;
}

static const char *text_of(const struct param *param)
{
    const char *source;
    return param_text(param, &source);
}

int api_t_cvar_get_num(int *num_cvar)
{
    return mpit_get_num(control_name, num_cvar);
}

int api_t_cvar_get_index(const char *name, int *cvar_index)
{
    return mpit_get_index(control_name, name, cvar_index);
}

int api_t_cvar_get_info(int cvar_index, char *name, int *name_len, int *verbosity,
                        MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len,
                        int *bind, int *scope)
{
    int error = mpit_enter_at(control_name, cvar_index);
    if (error)
        return mpit_leave(error);
    const struct param *param = known.params[cvar_index];
    bool is_number = param_is_number(param);
    mpit_give_text(param->name, name, name_len);
    mpit_give_text(param->help, desc, desc_len);
    mpit_give(is_number ? MPI_T_VERBOSITY_TUNER_BASIC : MPI_T_VERBOSITY_USER_BASIC, verbosity);
    if (has_enum(param))
        mpit_give_type(MPI_INT, param, datatype, enumtype);
    else
        mpit_give_type(is_number ? MPI_UNSIGNED_LONG : MPI_CHAR, NULL, datatype, enumtype);
    mpit_give(MPI_T_BIND_NO_OBJECT, bind);
    mpit_give(is_writable(param) ? MPI_T_SCOPE_ALL_EQ : MPI_T_SCOPE_READONLY, scope);
    return mpit_leave(MPI_SUCCESS);
}

/* ---- Handles ---- */

int api_t_cvar_handle_alloc(int cvar_index, void *obj_handle, MPI_T_cvar_handle *handle, int *count)
{
    (void)obj_handle;
    int error = mpit_enter_at(control_name, cvar_index);
    if (error || !handle || !count)
        return mpit_leave(error ? error : MPI_T_ERR_INVALID);
    struct handle *made = malloc(sizeof *made);
    if (!made)
        return mpit_leave(MPI_T_ERR_MEMORY);
    made->param = known.params[cvar_index];
    made->count = *count = made->param->type == PARAM_TEXT
                               ? (int)size_max(TEXT_ROOM, strlen(text_of(made->param)) + 1)
                               : 1;
    list_append(&handles, &made->link);
    *handle = (MPI_T_cvar_handle)made;
    return mpit_leave(MPI_SUCCESS);
}

static int enter_with(MPI_T_cvar_handle handle, const void *needed)
{
    int error = mpit_enter();
    if (error || !needed)
        return error ? error : MPI_T_ERR_INVALID;
    return mpit_holds(&handles, handle) ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE;
}

int api_t_cvar_handle_free(MPI_T_cvar_handle *handle)
{
    int error = enter_with(handle ? *handle : NULL, handle);
    if (error)
        return mpit_leave(error);
    list_remove((struct link *)*handle);
    free(*handle);
    *handle = MPI_T_CVAR_HANDLE_NULL;
    return mpit_leave(MPI_SUCCESS);
}

void control_free_handles(void)
{
    while (!list_is_empty(&handles))
        free(list_take_first(&handles));
}

static int read_value(const struct handle *handle, void *buf)
{
    union param_value value;
    if (param_in_force(handle->param, &value) != TERN_OK)
        return MPI_T_ERR_NOT_ACCESSIBLE;
    if (handle->param->type == PARAM_TEXT)
        snprintf(buf, size_min((size_t)handle->count, strlen(value.text) + 1), "%s", value.text);
    else if (param_is_number(handle->param))
        *(unsigned long *)buf = value.number;
    else
        *(int *)buf = handle->param->type == PARAM_BOOL ? value.truth : value.choice;
    return MPI_SUCCESS;
}

int api_t_cvar_read(MPI_T_cvar_handle handle, void *buf)
{
    int error = enter_with(handle, buf);
    return mpit_leave(error ? error : read_value((struct handle *)handle, buf));
}

static int write_value(const struct param *param, const void *buf)
{
    char text[TEXT_ROOM];
    if (param_is_number(param))
        snprintf(text, sizeof text, "%lu", *(const unsigned long *)buf);
    else if (has_enum(param) ? api_t_enum_get_item((MPI_T_enum)param, *(const int *)buf, NULL, text,
                                                   &(int){sizeof text})
                             : !memccpy(text, buf, '\0', sizeof text))
        return MPI_T_ERR_INVALID;
    if (param_parse(param, text, &(union param_value){0}) != TERN_OK)
        return MPI_T_ERR_INVALID;
    enum collective_kind collective = replaceable_rules(param);
    enum tern_status status =
        collective == COLLECTIVE_KINDS ? TERN_OK : replace_coll_rules(collective, text);
    if (status != TERN_OK)
        return status == TERN_NO_MEMORY ? MPI_T_ERR_MEMORY : MPI_T_ERR_INVALID;
    return param_override(param->name, text, "MPI_T") ? MPI_SUCCESS : MPI_T_ERR_MEMORY;
}

int api_t_cvar_write(MPI_T_cvar_handle handle, const void *buf)
{
    int error = enter_with(handle, buf);
    if (!error && !is_writable(((struct handle *)handle)->param))
        error = MPI_T_ERR_CVAR_SET_NEVER;
    return mpit_leave(error ? error : write_value(((struct handle *)handle)->param, buf));
}
