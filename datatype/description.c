/* A description is a sequence of nodes, each after those that it refers to, and the root last. A
 * node is a `head` and its parts. Rebuilding hands the parts to the ordinary constructors, so it
 * can make nothing that they would not. */
#include "datatype/description.h"

#include "datatype/plan.h"
#include "opal/heap/heap.h"

#include <pthread.h>
#include <stdlib.h>

/* More than MPI's 1,024 nested constructors can reach. One adds further levels only by doubling the
 * size, as an array's dimensions do. */
enum { DEPTH_MAX = 1280 };

struct head {
    uint64_t are_blocks; /* the parts are each a dt_block, not a `repeat` */
    uint64_t parts;
};

struct repeat {
    uint64_t count;
    int64_t offset, extent;
    uint64_t node; /* its number in the description, from 1; 0 for a block */
    uint64_t size;
};

/* ---- Describing ---- */

/* Guards the last id, and every plan's `visit` and `number`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t last_id;

struct writer {
    char *bytes; /* null: only measure */
    size_t length;
    uint64_t visit, nodes;
};

static void put(struct writer *writer, const void *from, size_t bytes)
{
    if (writer->bytes)
        memcpy(writer->bytes + writer->length, from, bytes);
    writer->length += bytes;
}

static void put_repeat(struct writer *writer, const struct dt_layout *item, size_t count)
{
    struct repeat repeat = {count, item->offset, item->extent,
                            item->node ? dt_plan_of(item->node)->number : 0, item->size};
    put(writer, &repeat, sizeof repeat);
}

static void put_node(struct writer *writer, const struct dt_node *node)
{
    if (!node || dt_plan_of(node)->visit == writer->visit)
        return;
    put_node(writer, node->inner.node);
    for (size_t i = 0; node->entries && i < node->count; i++)
        put_node(writer, node->entries[i].node);
    dt_plan_of(node)->visit = writer->visit;
    dt_plan_of(node)->number = ++writer->nodes;

    struct head head = {node->offsets != NULL, node->form == DT_STRIDED ? 1 : node->count};
    put(writer, &head, sizeof head);
    if (node->form == DT_STRIDED)
        put_repeat(writer, &node->inner, node->count);
    for (size_t i = 0; node->form == DT_LIST && i < node->count; i++) {
        size_t size = node->starts[i + 1] - node->starts[i];
        if (node->offsets)
            put(writer, &(struct dt_block){node->offsets[i], size}, sizeof(struct dt_block));
        else if (node->entries)
            put_repeat(writer, &node->entries[i], size / node->entries[i].size);
    }
}

static uint64_t describe(struct dt_plan *plan)
{
    struct writer measure = {.visit = ++last_id};
    put_node(&measure, &plan->node);
    struct writer writer = {.visit = ++last_id};
    writer.bytes = measure.length <= DT_DESCRIPTION_SHORT
                       ? malloc(DT_DESCRIPTION_SHORT)
                       : heap_allocate(size_max(measure.length, HEAP_SMALLEST_SHARED), 0);
    if (!writer.bytes)
        return 0;
    put_node(&writer, &plan->node);
    plan->description = writer.bytes;
    plan->description_length = writer.length;
    atomic_store_explicit(&plan->description_id, writer.visit, memory_order_release);
    return writer.visit;
}

bool dt_describe(const struct dt_layout *layout, struct dt_description *out)
{
    if (!layout->node || layout->node->form >= DT_VIEW)
        return false;
    struct dt_plan *plan = dt_plan_of(layout->node);
    uint64_t id = atomic_load_explicit(&plan->description_id, memory_order_acquire);
    if (UNLIKELY(!id) && plan->depth <= DEPTH_MAX) {
        pthread_mutex_lock(&lock);
        id = atomic_load_explicit(&plan->description_id, memory_order_relaxed);
        if (!id)
            id = describe(plan);
        pthread_mutex_unlock(&lock);
    }
    if (id)
        *out = (struct dt_description){id, plan->description, plan->description_length};
    return id;
}

void dt_description_free(struct dt_plan *plan)
{
    if (plan->description_length <= DT_DESCRIPTION_SHORT)
        free(plan->description);
    else
        heap_free(plan->description);
}

/* ---- Rebuilding ---- */

struct reader {
    const char *bytes;
    size_t left;
    struct dt_layout *nodes; /* those rebuilt so far */
    size_t count, capacity;
};

static enum tern_status fail_malformed(void)
{
    return status_fail(TERN_BAD_VALUE, "the description of a datatype's layout is malformed");
}

static bool take(struct reader *reader, void *to, size_t bytes)
{
    if (reader->left < bytes)
        return false;
    memcpy(to, reader->bytes, bytes);
    /* Keeps the compiler from reading the source again in place of the copy. */
    atomic_signal_fence(memory_order_seq_cst);
    reader->bytes += bytes;
    reader->left -= bytes;
    return true;
}

static enum tern_status take_part(struct reader *reader, bool is_block, struct dt_list *list)
{
    struct repeat repeat;
    struct dt_block block;
    if (is_block ? !take(reader, &block, sizeof block) : !take(reader, &repeat, sizeof repeat))
        return fail_malformed();
    if (is_block)
        repeat = (struct repeat){.count = 1, .offset = block.offset, .size = block.size};
    if (repeat.node > reader->count || !repeat.count || !repeat.size)
        return fail_malformed();
    struct dt_layout item =
        repeat.node ? reader->nodes[repeat.node - 1] : dt_layout_block(repeat.size);
    if (item.size != repeat.size)
        return fail_malformed();
    item.offset = repeat.offset;
    item.extent = repeat.extent;
    enum tern_status status = dt_list_add(list, &item, repeat.count, 0);
    return status == TERN_OVERFLOW ? fail_malformed() : status;
}

static enum tern_status take_node(struct reader *reader)
{
    struct head head;
    if (!take(reader, &head, sizeof head) || !head.parts)
        return fail_malformed();
    if (reader->count == reader->capacity) {
        size_t capacity = 2 * reader->capacity + 4;
        struct dt_layout *nodes = reallocarray(reader->nodes, capacity, sizeof *nodes);
        if (!nodes)
            return dt_fail_memory();
        reader->nodes = nodes;
        reader->capacity = capacity;
    }
    struct dt_list list = {0};
    enum tern_status status = TERN_OK;
    for (uint64_t i = 0; i < head.parts && status == TERN_OK; i++)
        status = take_part(reader, head.are_blocks, &list);
    struct dt_layout *made = &reader->nodes[reader->count];
    if (status == TERN_OK)
        status = dt_list_finish(&list, made);
    dt_list_discard(&list);
    if (status != TERN_OK)
        return status;
    reader->count++;
    bool too_deep = made->node && dt_plan_of(made->node)->depth > DEPTH_MAX;
    return made->offset || too_deep ? fail_malformed() : TERN_OK;
}

enum tern_status dt_rebuild(const void *bytes, size_t length, struct dt_layout *layout)
{
    struct reader reader = {.bytes = bytes, .left = length};
    enum tern_status status;
    do
        status = take_node(&reader);
    while (status == TERN_OK && reader.left);

    layout->node = NULL;
    if (status == TERN_OK) {
        const struct dt_layout *root = &reader.nodes[reader.count - 1];
        if (root->size == layout->size && root->span == layout->span)
            layout->node = root->node;
        else
            status = fail_malformed();
    }
    dt_layout_retain(layout);
    while (reader.count)
        dt_layout_release(&reader.nodes[--reader.count]);
    free(reader.nodes);
    return status;
}

bool dt_is_sound(const struct dt_buffer *buffer)
{
    const struct dt_layout *layout = buffer->layout;
    if (!layout)
        return buffer->bytes <= PTRDIFF_MAX;
    if (!layout->size || !dt_has_addresses(buffer))
        return false;
    const struct dt_plan *plan = layout->node ? dt_plan_of(layout->node) : NULL;
    if (plan ? layout->size != plan->size || layout->span != plan->span
             : layout->size != layout->span)
        return false;
    ptrdiff_t low, high;
    size_t count = buffer->bytes ? (buffer->bytes - 1) / layout->size + 1 : 0;
    return dt_layout_bounds(layout, count, &low, &high);
}
