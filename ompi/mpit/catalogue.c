/* What variables and events have in common: names, enumerations, and categories.
 *
 * An enumeration is a parameter, whose choices are its items. A category is the start of a name:
 * btl_tcp_links is in btl_tcp, which is in btl. */
#include "ompi/mpit/mpit.h"
#include "opal/param/names.h"

#include <stdio.h>

enum { MOST_CATEGORIES = 64 };

static struct param_name categories[MOST_CATEGORIES];
static int category_count;

static int count_of(mpit_names *names)
{
    int count = 0;
    while (names(count))
        count++;
    return count;
}

static int enter_with(const void *needed)
{
    int error = mpit_enter();
    return error || needed ? error : MPI_T_ERR_INVALID;
}

int mpit_get_num(mpit_names *names, int *count)
{
    int error = enter_with(count);
    if (!error)
        *count = count_of(names);
    return mpit_leave(error);
}

int mpit_get_index(mpit_names *names, const char *name, int *index)
{
    int error = enter_with(name ? index : NULL);
    for (int i = 0; !error && names(i); i++)
        if (strcmp(names(i), name) == 0) {
            *index = i;
            return mpit_leave(MPI_SUCCESS);
        }
    return mpit_leave(error ? error : MPI_T_ERR_INVALID_NAME);
}

int mpit_enter_at(mpit_names *names, int index)
{
    int error = mpit_enter();
    return error || names(index) ? error : MPI_T_ERR_INVALID_INDEX;
}

void mpit_give_text(const char *text, char *buffer, int *length)
{
    if (!length)
        return;
    bool copies = buffer && *length > 0;
    if (copies)
        snprintf(buffer, (size_t)*length, "%s", text);
    *length = (int)strlen(copies ? buffer : text) + 1;
}

void mpit_give(int value, int *to)
{
    if (to)
        *to = value;
}

void mpit_give_type(MPI_Datatype type, const struct param *choices, MPI_Datatype *datatype,
                    MPI_T_enum *enumtype)
{
    if (datatype)
        *datatype = type;
    if (enumtype)
        *enumtype = (MPI_T_enum)choices;
}

/* ---- Enumerations ---- */

static int enter_with_enum(MPI_T_enum enumtype, const struct param **param)
{
    int error = mpit_enter();
    *param = (const struct param *)enumtype;
    return error || *param == &event_elements || control_has_enum(enumtype)
               ? error
               : MPI_T_ERR_INVALID_HANDLE;
}

/* The list from that item on; or null. */
static const char *item_at(const struct param *param, int index)
{
    const char *items = param->type == PARAM_BOOL ? "false,true" : param->choices;
    for (; items && index > 0; index--)
        items = (items = strchr(items, ',')) ? items + 1 : NULL;
    return index ? NULL : items;
}

int api_t_enum_get_info(MPI_T_enum enumtype, int *num, char *name, int *name_len)
{
    const struct param *param;
    int error = enter_with_enum(enumtype, &param), count = 0;
    if (error)
        return mpit_leave(error);
    while (item_at(param, count))
        count++;
    mpit_give(count, num);
    mpit_give_text(param->name, name, name_len);
    return mpit_leave(MPI_SUCCESS);
}

int api_t_enum_get_item(MPI_T_enum enumtype, int indx, int *value, char *name, int *name_len)
{
    const struct param *param;
    int error = enter_with_enum(enumtype, &param);
    const char *item = error ? NULL : item_at(param, indx);
    if (!item)
        return mpit_leave(error ? error : MPI_T_ERR_INVALID_ITEM);
    char word[PARAM_NAME_MAX];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(item, ","), item);
    mpit_give(indx, value);
    mpit_give_text(word, name, name_len);
    return mpit_leave(MPI_SUCCESS);
}

/* ---- Categories ---- */

/* The category is a name's first word, or its first two for a transport and for pml_ob1. */
static struct param_name category_of(const char *name)
{
    size_t length = strcspn(name, "_");
    if ((!strncmp(name, "btl_", 4) || !strncmp(name, "pml_ob1_", 8)) && strchr(name + 4, '_'))
        length = 4 + strcspn(name + 4, "_");
    struct param_name category;
    snprintf(category.text, sizeof category.text, "%.*s", (int)length, name);
    return category;
}

static void note_category(struct param_name category)
{
    int slot = 0;
    while (slot < category_count && strcmp(categories[slot].text, category.text) != 0)
        slot++;
    if (slot == category_count && slot < MOST_CATEGORIES)
        categories[category_count++] = category;
}

/* Returns how many items have categories. It grows if MPI_Init opens a transport of a new name.
 */
static int update_categories(void)
{
    static mpit_names *const kinds[] = {control_name, event_name, performance_name};
    static int noted[LENGTH_OF(kinds)];
    int total = 0;
    for (size_t kind = 0; kind < LENGTH_OF(kinds); total += noted[kind++])
        for (const char *name; (name = kinds[kind](noted[kind])); noted[kind]++) {
            note_category(category_of(category_of(name).text));
            note_category(category_of(name));
        }
    return total;
}

static const char *category_name(int index)
{
    update_categories();
    return index >= 0 && index < category_count ? categories[index].text : NULL;
}

/* Counts a category's members of one kind, and lists as many as there is room for. */
static int find_members(int category, mpit_names *names, int room, int indices[])
{
    int count = 0;
    for (int i = 0; names(i); i++)
        if ((names != category_name || i != category) &&
            strcmp(category_of(names(i)).text, categories[category].text) == 0 && count++ < room)
            indices[count - 1] = i;
    return count;
}

static int list_members(int category, mpit_names *names, int room, int indices[])
{
    int error = mpit_enter_at(category_name, category);
    if (!error && (room < 0 || (room && !indices)))
        error = MPI_T_ERR_INVALID;
    if (!error)
        find_members(category, names, room, indices);
    return mpit_leave(error);
}

int api_t_category_get_num(int *num_cat)
{
    return mpit_get_num(category_name, num_cat);
}

int api_t_category_get_index(const char *name, int *cat_index)
{
    return mpit_get_index(category_name, name, cat_index);
}

int api_t_category_get_info(int cat_index, char *name, int *name_len, char *desc, int *desc_len,
                            int *num_cvars, int *num_pvars, int *num_categories)
{
    int error = mpit_enter_at(category_name, cat_index);
    if (error)
        return mpit_leave(error);
    char text[2 * PARAM_NAME_MAX];
    snprintf(text, sizeof text, "The variables and events whose names begin with %s_.",
             categories[cat_index].text);
    mpit_give_text(categories[cat_index].text, name, name_len);
    mpit_give_text(text, desc, desc_len);
    mpit_give(find_members(cat_index, control_name, 0, NULL), num_cvars);
    mpit_give(find_members(cat_index, performance_name, 0, NULL), num_pvars);
    mpit_give(find_members(cat_index, category_name, 0, NULL), num_categories);
    return mpit_leave(MPI_SUCCESS);
}

int api_t_category_get_num_events(int cat_index, int *num_events)
{
    int error = mpit_enter_at(category_name, cat_index);
    if (!error && !num_events)
        error = MPI_T_ERR_INVALID;
    if (!error)
        *num_events = find_members(cat_index, event_name, 0, NULL);
    return mpit_leave(error);
}

int api_t_category_get_cvars(int cat_index, int len, int indices[])
{
    return list_members(cat_index, control_name, len, indices);
}

int api_t_category_get_pvars(int cat_index, int len, int indices[])
{
    return list_members(cat_index, performance_name, len, indices);
}

int api_t_category_get_events(int cat_index, int len, int indices[])
{
    return list_members(cat_index, event_name, len, indices);
}

int api_t_category_get_categories(int cat_index, int len, int indices[])
{
    return list_members(cat_index, category_name, len, indices);
}

int api_t_category_changed(int *update_number)
{
    int error = enter_with(update_number);
    if (!error)
        *update_number = update_categories();
    return mpit_leave(error);
}
