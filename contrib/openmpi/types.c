/* A derived type is translated at its first use. The layout is kept in the field that Open MPI
 * leaves to the PML, and an attribute frees it with the type. */
#include "contrib/openmpi/types.h"

#include "datatype/layout.h"

#include <ompi/attribute/attribute.h>
#include <opal/datatype/opal_datatype_internal.h>
#include <pthread.h>

static pthread_mutex_t translating = PTHREAD_MUTEX_INITIALIZER;
static int keyval = MPI_KEYVAL_INVALID;

/* Open MPI describes a type as strided runs of one basic type, and loops around those. A loop's
 * `items` count its body and its end. All displacements are from the type's origin. */
static enum tern_status translate(const dt_elem_desc_t *entries, size_t count,
                                  struct dt_layout *result)
{
    struct dt_list list = {0};
    enum tern_status status = TERN_OK;
    for (size_t i = 0; i < count && status == TERN_OK; i++) {
        const ddt_elem_desc_t *run = &entries[i].elem;
        const ddt_loop_desc_t *loop = &entries[i].loop;
        if (run->common.type == OPAL_DATATYPE_LOOP) {
            struct dt_layout body;
            if ((status = translate(&entries[i + 1], loop->items - 1, &body)) != TERN_OK)
                break;
            body.extent = loop->extent;
            status = dt_list_add(&list, &body, loop->loops, 0);
            dt_layout_release(&body);
            i += loop->items;
        } else if (run->common.flags & OPAL_DATATYPE_FLAG_DATA) {
            struct dt_layout block = dt_layout_block(
                run->blocklen * opal_datatype_basicDatatypes[run->common.type]->size);
            block.extent = run->extent;
            status = dt_list_add(&list, &block, run->count, run->disp);
        }
    }
    if (status == TERN_OK)
        return dt_list_finish(&list, result);
    dt_list_discard(&list);
    return status;
}

static int copy_nothing(MPI_Datatype type, int key, void *state, void *value, void *copy, int *flag)
{
    (void)type, (void)key, (void)state, (void)value, (void)copy;
    *flag = 0;
    return MPI_SUCCESS;
}

static int free_layout(MPI_Datatype type, int key, void *layout, void *state)
{
    (void)key, (void)state;
    type->pml_data = 0;
    dt_layout_release(layout);
    free(layout);
    return MPI_SUCCESS;
}

/* A predefined type keeps its layout for good. */
static bool tie_to(ompi_datatype_t *type, struct dt_layout *layout)
{
    if (ompi_datatype_is_predefined(type))
        return true;
    /* One series passes a further argument, which this callback may ignore. */
    ompi_attribute_fn_ptr_union_t copy, delete = {.attr_datatype_delete_fn = free_layout};
    copy.attr_datatype_copy_fn =
        (__typeof__(copy.attr_datatype_copy_fn))(void (*)(void))copy_nothing;
    return (keyval != MPI_KEYVAL_INVALID ||
            !ompi_attr_create_keyval(TYPE_ATTR, copy, delete, &keyval, NULL, 0, NULL)) &&
           !ompi_attr_set_c(TYPE_ATTR, type, &type->d_keyhash, keyval, layout, false);
}

static enum tern_status make_layout(ompi_datatype_t *type)
{
    const opal_datatype_t *shape = &type->super;
    const dt_type_desc_t *description = shape->opt_desc.used ? &shape->opt_desc : &shape->desc;
    struct dt_layout *layout = calloc(1, sizeof *layout);
    if (!layout)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    enum tern_status status = translate(description->desc, description->used, layout);
    layout->extent = shape->ub - shape->lb;
    if (status == TERN_OK && layout->size != shape->size)
        status = status_fail(TERN_FAILED, "Open MPI describes %zu bytes of a datatype of %zu",
                             layout->size, shape->size);
    if (status == TERN_OK && !tie_to(type, layout))
        status = status_fail(TERN_NO_MEMORY, "cannot cache a layout on a datatype");
    if (status == TERN_OK)
        __atomic_store_n(&type->pml_data, (uintptr_t)layout, __ATOMIC_RELEASE);
    else
        free_layout(type, keyval, layout, NULL);
    return status;
}

static const struct dt_layout *layout_of(const ompi_datatype_t *type)
{
    return (void *)(uintptr_t)__atomic_load_n(&type->pml_data, __ATOMIC_ACQUIRE);
}

int types_describe(struct dt_buffer *data, const void *buf, size_t count, ompi_datatype_t *type)
{
    if (types_describe_dense(data, buf, count, type) || !count || !type->super.size ||
        (count == 1 && type->super.flags & OPAL_DATATYPE_FLAG_CONTIGUOUS))
        return OMPI_SUCCESS;
    if (UNLIKELY(!layout_of(type))) {
        pthread_mutex_lock(&translating);
        enum tern_status status = layout_of(type) ? TERN_OK : make_layout(type);
        pthread_mutex_unlock(&translating);
        if (status != TERN_OK)
            return adapter_report(status);
    }
    const struct dt_layout *layout = layout_of(type);
    ptrdiff_t low, high;
    if (!dt_layout_bounds(layout, count, &low, &high))
        return MPI_ERR_COUNT;
    *data = dt_layout_is_contiguous(layout, count)
                ? dt_contiguous(address_add(buf, layout->offset), count * layout->size)
                : (struct dt_buffer){
                      .base = (void *)buf, .layout = layout, .bytes = count * layout->size};
    return OMPI_SUCCESS;
}

void types_close(void)
{
    if (keyval != MPI_KEYVAL_INVALID)
        ompi_attr_free_keyval(TYPE_ATTR, &keyval, false);
    keyval = MPI_KEYVAL_INVALID;
}
