#include "ompi/coll/blocks.h"

int check_root(const struct comm *comm, int root)
{
    if ((root >= 0 && root < comm->peer_count) ||
        (comm->local && (root == MPI_ROOT || root == MPI_PROC_NULL)))
        return MPI_SUCCESS;
    return error_fail(MPI_ERR_ROOT, "root %d is not a rank of the %s, which has %d", root,
                      comm->local ? "remote group" : "communicator", comm->peer_count);
}

static COLD int too_large(void)
{
    return error_fail(MPI_ERR_COUNT, "the blocks together are larger than an address can span");
}

static MPI_Datatype type_at(const struct blocks *blocks, int index)
{
    return blocks->form == BLOCKS_W ? blocks->types[index] : blocks->type;
}

static int find_unit(struct blocks *blocks)
{
    blocks->unit = blocks->form == BLOCKS_W;
    /* A null datatype is refused later, by the first block that is not empty. */
    if (blocks->form == BLOCKS_W || blocks->form == BLOCKS_SAME ||
        blocks->type == MPI_DATATYPE_NULL)
        return MPI_SUCCESS;
    struct type *type;
    int error = type_of(blocks->type, &type);
    if (!error)
        blocks->unit = type->extent;
    return error;
}

static int check_regular(struct coll *coll, struct blocks *blocks, int count)
{
    /* Without neighbours there are no blocks, and the address doesn't matter. */
    int error = check_buffer(coll, blocks->address, count || blocks->count < 0 ? blocks->count : 0,
                             blocks->type, &blocks->first);
    if (error)
        return error;
    ptrdiff_t total, span;
    if (__builtin_mul_overflow(blocks->first.bytes, count, &total) ||
        __builtin_mul_overflow(blocks->count, blocks->unit, &span) ||
        __builtin_mul_overflow(span, count, &span))
        return too_large();
    blocks->largest = blocks->first.bytes;
    blocks->total = (size_t)total;
    return MPI_SUCCESS;
}

/* A block's own address tells what memory it is in. From MPI_BOTTOM, that may be its displacement;
 * otherwise the buffer may be null only if the datatype holds addresses, which is to be checked. */
static const void *address_to_check(const struct blocks *blocks, ptrdiff_t offset)
{
    const void *address = blocks->address;
    bool is_special = address == MPI_BOTTOM ? offset < NULL_PAGE_END : address == MPI_IN_PLACE;
    return is_special ? address : address_add(address, offset);
}

static int check_irregular(struct coll *coll, struct blocks *blocks, int count)
{
    if (count && (!blocks->counts.data || !blocks->displacements.data ||
                  (blocks->form == BLOCKS_W && !blocks->types)))
        return error_fail(MPI_ERR_ARG, "an array of counts, displacements or datatypes is null");
    blocks->total = blocks->largest = 0;
    for (int i = 0; i < count; i++) {
        MPI_Count elements = integers_get(blocks->counts, (size_t)i);
        if (elements == 0)
            continue; /* programs leave the datatypes of empty blocks unset */
        ptrdiff_t total, offset;
        if (__builtin_mul_overflow(integers_get(blocks->displacements, (size_t)i), blocks->unit,
                                   &offset))
            return too_large();
        struct dt_buffer block;
        int error = check_buffer(coll, address_to_check(blocks, offset), elements,
                                 type_at(blocks, i), &block);
        if (error)
            return error;
        if (__builtin_add_overflow(blocks->total, block.bytes, &total))
            return too_large();
        blocks->total = (size_t)total;
        blocks->largest = size_max(blocks->largest, block.bytes);
    }
    return MPI_SUCCESS;
}

int blocks_check(struct coll *coll, struct blocks *blocks, int count)
{
    int error = find_unit(blocks);
    if (error)
        return error;
    return blocks_are_regular(blocks) ? check_regular(coll, blocks, count)
                                      : check_irregular(coll, blocks, count);
}

int blocks_check_whole(struct coll *coll, struct blocks *blocks, int count)
{
    return check_buffer(coll, blocks->address, blocks->total ? blocks->count * count : 0,
                        blocks->type, &blocks->whole);
}

struct dt_buffer blocks_at(const struct blocks *blocks, int index)
{
    struct dt_buffer block = {0};
    if (blocks_are_regular(blocks)) {
        block = blocks->first;
        block.base = address_add(block.base, blocks->count * blocks->unit * index);
        return block;
    }
    MPI_Count count = integers_get(blocks->counts, (size_t)index);
    if (count) {
        struct type *owner;
        ptrdiff_t offset = integers_get(blocks->displacements, (size_t)index) * blocks->unit;
        const void *address = address_to_check(blocks, offset);
        type_buffer(address, count, type_at(blocks, index), &block, &owner);
        if (address == blocks->address)
            block.base = address_add(block.base, offset);
    }
    return block;
}

struct chunks blocks_chunks(struct coll *coll, const struct blocks *blocks, int count)
{
    if (blocks_are_regular(blocks))
        return (struct chunks){.each = blocks->largest};
    size_t *starts = coll_scratch(coll, ((size_t)count + 1) * sizeof *starts);
    if (starts) {
        starts[0] = 0;
        for (int i = 0; i < count; i++)
            starts[i + 1] = starts[i] + blocks_at(blocks, i).bytes;
    }
    return (struct chunks){.starts = starts};
}

/* The common case, which is known without a look at each block. */
static bool lie_packed(const struct blocks *blocks)
{
    return blocks->form == BLOCKS_REGULAR && !blocks->first.layout &&
           (size_t)(blocks->count * blocks->unit) == blocks->largest;
}

void *blocks_room(struct coll *coll, const struct blocks *blocks, int count)
{
    void *start = NULL;
    size_t offset = 0;
    if (lie_packed(blocks))
        return blocks->first.base;
    for (int i = 0; i < count; i++) {
        struct dt_buffer block = blocks_at(blocks, i);
        if (offset == 0)
            start = block.base;
        if (block.bytes && (block.layout || block.base != packed_at(start, offset)))
            return coll_scratch(coll, blocks->total);
        offset += block.bytes;
    }
    return start;
}

static void convert(struct coll *coll, const struct blocks *blocks, int count, const void *packed,
                    bool packing)
{
    if (lie_packed(blocks) && packed == blocks->first.base)
        return;
    for (int i = 0; i < count; i++) {
        struct dt_buffer block = blocks_at(blocks, i), flat = dt_contiguous(packed, block.bytes);
        if (block.bytes && (block.layout || block.base != packed))
            coll_copy(coll, packing ? flat : block, packing ? block : flat);
        packed = packed_at(packed, block.bytes);
    }
}

void blocks_pack(struct coll *coll, const struct blocks *blocks, int count, void *packed)
{
    convert(coll, blocks, count, packed, true);
}

void blocks_unpack(struct coll *coll, const struct blocks *blocks, int count, const void *packed)
{
    convert(coll, blocks, count, packed, false);
}

int check_own(struct coll *coll, const struct blocks *own, const struct blocks *all,
              struct dt_buffer *buffer)
{
    const struct comm *comm = coll->comm;
    if (all && is_in_place(comm, own->address)) {
        *buffer = blocks_at(all, comm->rank);
        return MPI_SUCCESS;
    }
    int error = check_buffer(coll, own->address, own->count, own->type, buffer);
    return error || !all || comm->local ? error
                                        : check_distinct(*buffer, blocks_at(all, comm->rank));
}
