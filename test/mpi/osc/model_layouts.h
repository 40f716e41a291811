/* For model.c: random layouts, each both as a list of blocks and as a datatype. A layout repeats a
 * tile, which is dense or irregular. Positions count elements from the lowest address. */
#ifndef TEST_MPI_OSC_MODEL_LAYOUTS_H
#define TEST_MPI_OSC_MODEL_LAYOUTS_H

#include "test/mpi/osc/model_elements.h"

#include <stdlib.h>

enum { MOST_BLOCKS = 12000 }; /* enough for a description of over 64 KiB */

enum form { PREDEFINED, TILES_BY_COUNT, TILES_UPWARDS, TILES_DOWNWARDS, FORMS };

struct block {
    size_t at, length;
};

struct layout {
    const struct element *element;
    enum form form;
    size_t length, span; /* the second is at most twice the first */
    size_t start;        /* the position of the address that a call is given */
    size_t tiles, stride, tile_blocks, block_count;
    struct block *blocks; /* in the order of the data */
};

/* Returns its span. */
static size_t draw_tile(struct block *blocks, size_t count, size_t length)
{
    const bool is_shuffled = one_in(3);
    size_t end = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t mean = length / (count - i);
        blocks[i].length = i + 1 == count ? length : mean + below(mean + 1) - (mean + 1) / 2;
        blocks[i].at = end + (count > 1 ? below(blocks[i].length + 1) : 0);
        end = blocks[i].at + blocks[i].length;
        length -= blocks[i].length;
        const size_t other = is_shuffled ? below(i + 1) : i;
        const struct block moved = blocks[other];
        blocks[other] = blocks[i];
        blocks[i] = moved;
    }
    return end;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static struct layout draw_layout(const struct element *element, size_t length, bool is_predefined)
{
    struct layout layout = {element, PREDEFINED, length, .tiles = 1, .tile_blocks = 1};
    if (!is_predefined)
        layout.form = (enum form)(1 + below(FORMS - 1));
    if (!is_predefined && length) {
        layout.tiles = one_in(3) ? 1 : up_to(smaller(length, MOST_BLOCKS));
        while (length % layout.tiles)
            layout.tiles--;
        const size_t most = smaller(length, MOST_BLOCKS) / layout.tiles;
        if (one_in(layout.tiles > 1 ? 3 : 1))
            layout.tile_blocks = one_in(8) ? most : up_to(most);
    }
    layout.block_count = layout.tiles * layout.tile_blocks;
    layout.blocks = test_alloc(layout.block_count * sizeof *layout.blocks);
    const size_t tile_length = length / layout.tiles;
    const size_t tile_span = draw_tile(layout.blocks, layout.tile_blocks, tile_length);
    layout.stride = tile_span + below(2 * tile_length - tile_span + 1);
    layout.span = (layout.tiles - 1) * layout.stride + tile_span;
    layout.start = layout.form == TILES_DOWNWARDS ? layout.span - tile_span : 0;
    for (size_t i = layout.block_count; i--;) {
        const size_t distance = i / layout.tile_blocks * layout.stride;
        layout.blocks[i] = layout.blocks[i % layout.tile_blocks];
        layout.blocks[i].at += layout.form == TILES_DOWNWARDS ? layout.start - distance : distance;
    }
    return layout;
}

/* ---- As a datatype ---- */

struct typed {
    int count;
    MPI_Datatype type;
    bool is_owned; /* to be freed after one use */
};

static MPI_Datatype make_tile(const struct layout *layout)
{
    const struct element *element = layout->element;
    const int count = (int)layout->tile_blocks;
    int *lengths = test_alloc((size_t)count * sizeof *lengths);
    MPI_Aint *offsets = test_alloc((size_t)count * sizeof *offsets);
    MPI_Datatype *types = test_alloc((size_t)count * sizeof *types), tile;
    for (int i = 0; i < count; i++) {
        lengths[i] = (int)layout->blocks[i].length;
        offsets[i] = (MPI_Aint)((layout->blocks[i].at - layout->start) * element->extent);
        types[i] = element->type;
    }
    if (count == 1)
        MPI_Type_contiguous(lengths[0], element->type, &tile);
    else if (count % 3)
        MPI_Type_create_hindexed(count, lengths, offsets, element->type, &tile);
    else
        MPI_Type_create_struct(count, lengths, offsets, types, &tile);
    free(lengths);
    free(offsets);
    free(types);
    return tile;
}

/* The type's data lies `shift` bytes further on than the layout's. */
static struct typed make_type(const struct layout *layout, MPI_Aint shift)
{
    struct typed made = {(int)layout->length, layout->element->type, false};
    if (layout->form != PREDEFINED) {
        const MPI_Aint stride = (MPI_Aint)(layout->stride * layout->element->extent);
        MPI_Datatype tile = make_tile(layout);
        made = (struct typed){layout->form == TILES_BY_COUNT ? (int)layout->tiles : 1, NULL, true};
        if (layout->form == TILES_BY_COUNT)
            MPI_Type_create_resized(tile, 0, stride, &made.type);
        else
            MPI_Type_create_hvector((int)layout->tiles, 1,
                                    layout->form == TILES_UPWARDS ? stride : -stride, tile,
                                    &made.type);
        MPI_Type_free(&tile);
    }
    if (shift) {
        struct typed inner = made;
        made = (struct typed){1, NULL, true};
        MPI_Type_create_hindexed_block(1, inner.count, &shift, inner.type, &made.type);
        if (inner.is_owned)
            MPI_Type_free(&inner.type);
    }
    if (made.is_owned)
        MPI_Type_commit(&made.type);
    return made;
}

static void free_type(struct typed *typed)
{
    if (typed->is_owned)
        MPI_Type_free(&typed->type);
    typed->is_owned = false;
}

/* ---- As blocks ---- */

static void gather(const struct layout *layout, char *values, const char *memory)
{
    const size_t extent = layout->element->extent;
    for (const struct block *b = layout->blocks; b < layout->blocks + layout->block_count; b++) {
        copy_values(layout->element, values, memory + b->at * extent, b->length);
        values += b->length * extent;
    }
}

static void scatter(const struct layout *layout, MPI_Op op, char *memory, const char *operands)
{
    const size_t extent = layout->element->extent;
    for (const struct block *b = layout->blocks; b < layout->blocks + layout->block_count; b++) {
        apply_op(layout->element, op, memory + b->at * extent, operands, b->length);
        operands += b->length * extent;
    }
}

static void take_padding(const struct layout *layout, char *model, const char *memory)
{
    const size_t extent = layout->element->extent;
    for (const struct block *b = layout->blocks; b < layout->blocks + layout->block_count; b++)
        copy_padding(layout->element, model + b->at * extent, memory + b->at * extent, b->length);
}

/* The sum of a hash of each of the values with its position in the layout. */
static uint64_t hash_values(const struct layout *layout, const char *values, uint64_t first)
{
    uint64_t sum = 0;
    for (const struct block *b = layout->blocks; b < layout->blocks + layout->block_count; b++)
        for (size_t i = 0; i < b->length; i++, values += layout->element->extent)
            sum += hash_value(layout->element, values, (first + b->at + i) << 8);
    return sum;
}

#endif
